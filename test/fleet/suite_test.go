package fleet_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const deadline = time.Minute

func TestFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(deadline)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Fleet")
}

// errorOf drops the empty result that typed clients return beside an error.
func errorOf[T any](_ T, err error) error { return err }

func unique(prefix string) string { return prefix + "-" + utilrand.String(6) }

// The specs share one fleet, since starting it takes longer than all of them.
var _ = Describe("A fleet", Ordered, ContinueOnFailure, func() {
	f := new(running)

	BeforeAll(func(ctx SpecContext) {
		f.Fleet = must.Get(fleet.Start(ctx, fleet.Options{
			Spokes:   []fleet.SpokeOptions{{Name: "spoke", Controllers: fleet.WorkloadControllers(), Node: true}},
			Progress: GinkgoWriter,
		}))
		DeferCleanup(f.Stop)
	})

	Describe("users", f.userSpecs)
	Describe("a proxy", f.proxySpecs)
	Describe("the simulated node", f.nodeSpecs)
	Describe("an agent", f.agentSpecs)
	Describe("stopping", f.stopSpecs)
})

// running carries the fleet to specs that are declared before it starts.
type running struct {
	*fleet.Fleet
}
