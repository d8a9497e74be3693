package rollout_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

func (s *sim) pause(value string) {
	metav1.SetMetaDataAnnotation(&s.set.ObjectMeta, v1alpha1.PausedKey, value)
}

func TestReadyAndStalled(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(*sim)
		ready, stalled string
	}{
		"complete":        {func(*sim) {}, "True Complete", "False"},
		"paused when so":  {func(s *sim) { s.pause("true") }, "True Complete", "False"},
		"a release":       {func(s *sim) { s.release("2") }, "False Progressing", "False"},
		"a paused one":    {func(s *sim) { s.release("2"); s.pause("yes") }, "False Paused", "False"},
		"an approval":     {func(s *sim) { s.release("2"); s.report(awaiting, s.step()) }, "False AwaitingApproval", "False"},
		"a window":        {func(s *sim) { s.release("2"); s.report(windowed, s.step()) }, "False Progressing", "False"},
		"a failure":       {func(s *sim) { s.report(degraded, "b") }, "False Halted", "True Halted"},
		"undecided":       {func(s *sim) { s.undecided = "p" }, "False Progressing", "False"},
		"no placement":    {func(s *sim) { delete(s.placements, "p") }, "False Unverified", "True Unverified"},
		"none so far":     {func(s *sim) { delete(s.placements, "p"); s.set.CreationTimestamp.Time = s.now }, "False Progressing", "False"},
		"no manifest":     {func(s *sim) { s.set.Spec.ManifestWorkTemplate.Workload.Manifests = nil }, "False Unverified", "True Unverified"},
		"no cluster":      {func(s *sim) { s.place("p"); clear(s.works) }, "False NoClusters", "True NoClusters"},
		"most have left":  {func(s *sim) { s.place("p", "a") }, "False RemovalsHeld", "True RemovalsHeld"},
		"just one leaves": {func(s *sim) { s.place("p", "a b") }, "True Complete", "False"},
	} {
		s, g := newSim(progressive("maxConcurrency: 1"), "a b c"), NewWithT(t)
		s.finish()
		c.change(s)
		g.Expect(s.condition("Ready")).To(HavePrefix(c.ready), name)
		g.Expect(s.condition("Stalled")).To(HavePrefix(c.stalled), name)
	}
}

func TestAPauseStartsAndDeletesNothing(t *testing.T) {
	s, g := newSim(progressive("maxConcurrency: 1"), "a b c"), NewWithT(t)
	s.finish()
	s.completed = rollout.ReadSet(s.set.DeepCopy()).AsCompleted()
	s.release("2")
	g.Expect(s.step()).To(Equal("a"))
	s.pause("true")
	s.place("p", "a b d")
	for _, verdict := range []string{degraded, healthy} {
		s.report(verdict, "a")
		s.wait(time.Hour)
		g.Expect(s.step()).To(BeEmpty())
		g.Expect(s.works).To(And(HaveKey("c"), Not(HaveKey("d"))))
	}
	g.Expect(s.condition("Ready")).To(HaveSuffix("kubectl bespoke resume shop --namespace apps"))
	s.pause("false")
	g.Expect(s.finish()).To(Equal([]string{"b", "d"}))
	g.Expect(s.works).NotTo(HaveKey("c"))
}

func TestAHaltedRolloutGivesNewcomersWhatLastCompleted(t *testing.T) {
	s, g := newSim(progressive("maxConcurrency: 1, "+canaryFirst), "canary: a", "b"), NewWithT(t)
	s.finish()
	s.completed = rollout.ReadSet(s.set.DeepCopy()).AsCompleted()
	s.release("2")
	s.report(applying, s.step())
	delete(s.works, "b")
	s.place("p", "canary: a", "b c d e")
	g.Expect(s.step()).To(BeEmpty())

	s.report(degraded, "a")
	g.Expect(s.step()).To(Equal("b"))
	g.Expect(s.works["b"].Spec).To(Equal(template(`"v1"`)))
	g.Expect(s.step()).To(BeEmpty())
	// The agent of b says nothing.
	s.now = s.plan.Next
	g.Expect(s.step()).To(Equal("c"))
	s.report(applying, "c")
	s.wait(time.Hour)
	g.Expect(s.step()).To(BeEmpty())
	s.report(healthy, "c")
	s.report(degraded, s.step())
	g.Expect(s.step()).To(BeEmpty())
	g.Expect(s.works).To(And(HaveKey("d"), Not(HaveKey("e"))))

	s.report(healthy, "a")
	g.Expect(strings.Fields(strings.Join(s.finish(), " "))).To(ConsistOf("b", "c", "d", "e"))
}

func TestAWiderPlacementStillHaltsAtItsFirstFailure(t *testing.T) {
	s, g := newSim(progressive("maxConcurrency: 1"), "a"), NewWithT(t)
	s.finish()
	s.completed = rollout.ReadSet(s.set.DeepCopy()).AsCompleted()
	s.place("p", "a b c")
	s.report(degraded, s.step())
	g.Expect(s.step()).To(BeEmpty())

	// The failure of a cluster on which the revision had succeeded is no sign that it can't be installed.
	s.report(healthy, "b")
	s.report(degraded, "a")
	g.Expect(s.step()).To(Equal("c"))
}

func TestANewcomerThatMissesItsDeadlineIsTheLastToBeRestored(t *testing.T) {
	strategy := progressive("maxConcurrency: 2, progressDeadline: 10m, " + canaryFirst)
	s, g := newSim(strategy, "canary: a"), NewWithT(t)
	s.finish()
	s.completed = rollout.ReadSet(s.set.DeepCopy()).AsCompleted()
	s.refer("q", strategy)
	s.place("q", "canary: b", "c d")
	s.report(applying, s.step())
	s.wait(10 * time.Minute)
	g.Expect(s.step()).To(BeEmpty())
	g.Expect(s.condition("Stalled")).To(ContainSubstring("1 failed in mandatory group canary"))

	// The same holds while the set has a later revision.
	s.release("2")
	s.report(degraded, s.step())
	s.place("p", "canary: a", "e f g")
	g.Expect(s.step()).To(Equal("e f c d"))
	s.report(applying, "e")
	s.report(healthy, "f")
	s.wait(10 * time.Minute)
	g.Expect(s.step()).To(BeEmpty())
}

func TestANewPlacementGetsNothingWithoutItsCanary(t *testing.T) {
	s, g := newSim("{}", "a"), NewWithT(t)
	s.finish()
	s.completed = rollout.ReadSet(s.set.DeepCopy()).AsCompleted()
	s.refer("q", progressive(canaryFirst))
	s.place("q", "canary:", "b c")
	g.Expect(s.step()).To(BeEmpty())
	g.Expect(s.plan.Phase).To(Equal(rollout.Halted))
}

func TestAJumpOfTheClockCutsNoWaitShort(t *testing.T) {
	s, g := newSim(progressive("maxConcurrency: 2, minSuccessTime: 10m, progressDeadline: 10m"), "a b c d e"), NewWithT(t)
	s.grace = 10 * time.Minute
	s.report(healthy, s.step())
	s.step()
	s.wait(10 * time.Minute)
	g.Expect(s.step()).To(Equal("c d"))
	s.report(healthy, "c")
	s.place("p", "b c d e")
	s.step()

	s.wait(time.Minute)
	s.jump = rollout.ClockJump{From: s.now, To: s.now.Add(24 * time.Hour)}
	s.now = s.jump.To
	// The second step is by a hub that has restarted, and so has forgotten the jump.
	for range 2 {
		g.Expect(s.step()).To(BeEmpty())
		g.Expect(s.plan.Clusters).To(HaveExactElements(
			HaveField("State", rollout.Succeeded), HaveField("State", rollout.Soaking), HaveField("State", rollout.Progressing), HaveField("State", rollout.Pending)))
		g.Expect(s.works).To(HaveKey("a"))
		s.jump = rollout.ClockJump{}
	}
	s.report(healthy, "d")
	s.step()
	s.wait(10 * time.Minute)
	g.Expect(s.step()).To(Equal("e"))
	g.Expect(s.works).NotTo(HaveKey("a"))
}

func TestPlacementsRollOutSideBySide(t *testing.T) {
	s, g := newSim(progressive("maxConcurrency: 1"), "a b"), NewWithT(t)
	s.refer("q", progressive("maxConcurrency: 1"))
	s.place("q", "c d")
	g.Expect(s.step()).To(Equal("a c"))
	s.report(degraded, "a")
	s.report(healthy, "c")
	g.Expect(s.step()).To(Equal("d"))
}

func TestAnEmptyPlacementIsNamedAndBlocksNoOther(t *testing.T) {
	s, g := newSim("{}", "a"), NewWithT(t)
	s.refer("q", "{}")
	s.place("q")
	s.finish()
	g.Expect(s.condition("Ready")).To(And(HavePrefix("True Complete"), HaveSuffix("on every cluster. Placement q selects no cluster")))

	s.refer("r", progressive(canaryFirst))
	s.place("r", "canary:")
	g.Expect(s.condition("Ready")).To(HavePrefix("True Complete"), "an empty canary has no cluster to hold back")
	s.place("r", "canary:", "b")
	g.Expect(s.condition("Ready")).To(HavePrefix("False Halted"))
}
