// Package hub_test tests the standalone hub on a real API server, with only the rights that it asks for.
package hub_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func TestHub(t *testing.T) {
	RegisterFailHandler(Fail)
	klog.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)

	s := new(scene)
	BeforeSuite(func(ctx SpecContext) {
		controllers := append(fleet.DefaultControllers(), "deployment", "replicaset")
		s.fleet = must.Get(fleet.Start(ctx, fleet.Options{Progress: GinkgoWriter, Spokes: []fleet.SpokeOptions{
			{Name: "first", Controllers: controllers, Node: true},
			{Name: "second", Controllers: controllers, Node: true},
		}}))
		DeferCleanup(s.fleet.Stop)
		s.user = hubUser(ctx, s.fleet.Hub.Cluster)
	})
	Describe("The standalone hub", s.specs)
	RunSpecs(t, "Hub")
}

func hubUser(ctx context.Context, cluster *fleet.Cluster) *fleet.User {
	user := must.Get(cluster.NewUser("bespoke-hub"))
	Expect(user.Grant(ctx, fleet.Rights{
		{Name: "hub", Rules: fleet.StandaloneHubRules()},
		{Name: "election", Namespace: "default", Rules: fleet.ElectionRules(hub.Lease)},
	})).To(Succeed())
	return user
}

func (s *scene) specs() {
	BeforeEach(func() {
		s.begin()
		DeferCleanup(s.end)
	})

	Describe("placements", s.placementSpecs)
	Describe("rollouts", s.rolloutSpecs)
	Describe("windows and approvals", s.gateSpecs)
	Describe("works", s.workSpecs)
	Describe("a change of hub", s.adoptionSpecs)
	Describe("departures", s.departureSpecs)
	Describe("deleting a set", s.orphanSpecs)
	Describe("faults", s.faultSpecs)
	Describe("liveness", s.livenessSpecs)
	Describe("pauses and readiness", s.pauseSpecs)
	Describe("history", s.historySpecs)
	Describe("its own outages", s.outageSpecs)
	Describe("slips", s.slipSpecs)
	Describe("the process", s.processSpecs)
	Describe("with real agents", s.agentSpecs)
}
