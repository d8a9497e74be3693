// Package agent_test runs the agent between real API servers. Unless a spec says otherwise, the agent
// has exactly the rights of OCM's work agent, on the hub and on the spoke.
package agent_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// Specs that show something doesn't happen watch for this long, after they have seen the agent act.
const aWhile = 700 * time.Millisecond

func TestAgent(t *testing.T) {
	RegisterFailHandler(Fail)
	// The race detector makes a slow render take half a minute.
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(aWhile)
	SetDefaultConsistentlyPollingInterval(25 * time.Millisecond)

	// The specs of one process share a fleet. Each has a cluster name, a namespace and an agent of its own.
	s := &scene{}
	BeforeSuite(func(ctx SpecContext) {
		s.fleet = must.Get(fleet.Start(ctx, fleet.Options{
			Spokes:       []fleet.SpokeOptions{{Name: "spoke", Controllers: append(fleet.WorkloadControllers(), "disruption"), Node: true}},
			OverrideSets: true, Progress: GinkgoWriter,
		}))
		DeferCleanup(s.fleet.Stop)
		s.engine.Path = must.Get(fleet.Build(ctx, engine.ProgramName))
		s.hub, s.spoke = s.fleet.Hub, s.fleet.Spokes[0]
	})
	Describe("The agent", s.specs)
	RunSpecs(t, "Agent")
}

func (s *scene) specs() {
	BeforeEach(s.begin)

	Describe("applying", s.applyingSpecs)
	Describe("under Update", s.updateSpecs)
	Describe("adopting", s.adoptionSpecs)
	Describe("with finalizers", s.finalizerSpecs)
	Describe("under the other strategies", s.strategySpecs)
	Describe("with an immutable field", s.immutableSpecs)
	Describe("under admission control", s.admissionSpecs)
	Describe("on drift", s.driftSpecs)
	Describe("beside a platform's controllers", func() { underEachStrategy(s.platformSpecs) })
	Describe("with either-or fields", func() { underEachStrategy(s.unionSpecs) })
	Describe("with a field that the server drops", s.droppedFieldSpecs)
	Describe("when settings change", s.restartSpecs)
	Describe("with waves", s.waveSpecs)
	Describe("with dependencies", s.dependencySpecs)
	Describe("with hooks", s.hookSpecs)
	Describe("with hooks for its deletion", s.deleteHookSpecs)
	Describe("deleting", s.deletingSpecs)
	Describe("with objects that hold data", s.dataSpecs)
	Describe("with objects that are marked", s.markSpecs)
	Describe("pruning", s.pruningSpecs)
	Describe("with operators and webhooks", s.servingSpecs)
	Describe("when its cluster was away", s.awaySpecs)
	Describe("with a Namespace that has contents", s.containerSpecs)
	Describe("with Secrets", s.secretSpecs)
	Describe("evicting", s.evictionSpecs)
	Describe("with an executor", s.executorSpecs)
	Describe("when rights change", s.rightsSpecs)
	Describe("when a request is refused for a moment", s.refusalSpecs)
	Describe("reporting", s.statusSpecs)
	Describe("with Jobs", s.jobSpecs)
	Describe("when the hub misbehaves", s.outageSpecs)
	Describe("when sets and works arrive apart", s.earlierSetsSpecs)
	Describe("taking over", s.takeoverSpecs)
	Describe("with a policy for takeovers", s.takeoverPolicySpecs)
	Describe("making previews", s.previewSpecs)
	Describe("in a dry run", s.dryRunSpecs)
	Describe("in a Klusterlet", s.klusterletSpecs)
	Describe("with overrides", s.overrideSpecs)
	Describe("with values of the spoke", s.valueSpecs)
	Describe("with charts", s.chartSpecs)
	Describe("with generated values", s.generatedSpecs)
	Describe("with artifacts", s.artifactSpecs)
	Describe("storing revisions", s.storeSpecs)
	Describe("repairing from the store", s.storedRepairSpecs)
	Describe("rolling back", s.rollbackSpecs)
	Describe("with windows", s.windowSpecs)
	Describe("with an approval", s.approvalSpecs)
	Describe("with carriers", s.carrierSpecs)
	Describe("with node pools", s.poolSpecs)
	Describe("shrinking a StatefulSet's pool", s.shrinkSpecs)
	Describe("recreating a StatefulSet", s.keepPodsSpecs)
	Describe("with tiers", s.tierSpecs)
	Describe("in a tie without a holder", s.tieSpecs)
	Describe("under random changes", s.randomSpecs)
	Describe("judging health", s.healthSpecs)
	Describe("with well-known custom kinds", s.wellKnownSpecs)
	Describe("with something that has yet to arrive", s.awaitingSpecs)
	Describe("after its clock ran ahead", s.clockSpecs)
	Describe("with a work that is slow to render", s.slowSpecs)
	Describe("with a work that misbehaves", s.isolationSpecs)
	Describe("on a joined cluster", func() {
		Describe("renewing its lease", s.leaseSpecs)
		Describe("renewing its token", s.tokenSpecs)
		Describe("that leaves", s.leaveSpecs)
	})
	Describe("at rest", s.restSpecs)
	Describe("as a process", s.processSpecs)
}
