package hub_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

type summary = workv1alpha1.ManifestWorkReplicaSetSummary

func (s *scene) rolloutSpecs() {
	It("goes everywhere at once by default, and counts every state", func() {
		s.join("a b c", "")
		s.place("p", "")
		s.deploy(allAtOnce, manifests("v1"))
		s.await("a=v1 b=v1 c=v1")
		s.report(healthy, "a")
		s.report(degraded, "b")
		want := summary{Total: 3, DesiredTotal: 3, Updated: 1, Applied: 1, Available: 1, Progressing: 1, Degraded: 1}
		Eventually(s.status).Should(And(HaveField("Summary", want),
			HaveField("PlacementsSummary", ConsistOf(workv1alpha1.PlacementSummary{Name: "p", AvailableDecisionGroups: "0/1", Summary: want}))))
		Expect(s.applied()).To(And(HavePrefix("False NotAsExpected"), HaveSuffix("b (Failed): the pod says no")))
		Expect(s.value("bespoke_rollout_clusters", s.namespace, "Failed")).To(Equal(1.0))
		Expect(s.value("bespoke_rollouts", "Rolling")).To(Equal(1.0))

		s.report(healthy, "b c")
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		Expect([]string{s.verified(), s.applied()}).To(HaveEach(HavePrefix("True AsExpected")))

		s.delete(s.replicaSet())
		Eventually(func() int { _, series := s.metric("bespoke_rollout_clusters", s.namespace); return series }).Should(BeZero())
		Eventually(s.value).WithArguments("bespoke_rollouts").Should(BeZero())
	})

	It("goes group by group, the mandatory ones first", func() {
		s.join("a b c d e", "")
		s.join("z", "ring: canary")
		s.place("p", withCanary("2"))
		s.deploy(`{name: p, rolloutStrategy: {type: ProgressivePerGroup, progressivePerGroup: {
			mandatoryDecisionGroups: [{groupName: canary, groupIndex: 1}, {groupIndex: 3}]}}}`, manifests("v1"))
		s.await("z=v1")
		s.report(healthy, "z")
		s.await("e=v1 z=v1")
		s.report(healthy, "e")
		s.await("a=v1 b=v1 e=v1 z=v1")
		s.report(healthy, "a")
		s.rests("a=v1 b=v1 e=v1 z=v1", "rolling out. b (Progressing)")
		Expect(s.status().PlacementsSummary[0].AvailableDecisionGroups).To(Equal("2/4"))
	})

	It("tolerates no failure in a mandatory group, and goes on when it recovers", func() {
		s.join("a b c", "")
		s.join("z", "ring: canary")
		s.place("p", withCanary("100%"))
		s.deploy(progressive("maxFailures: 100%, maxConcurrency: 50%, "+canaryFirst), manifests("v1"))
		s.await("z=v1")
		s.report(degraded, "z")
		s.rests("z=v1", "halted: 1 failed in mandatory group canary, where 0 may. z (Failed): the pod says no")
		s.report(healthy, "z")
		s.await("a=v1 b=v1 z=v1")
	})

	It("starts no cluster while a mandatory group is empty", func() {
		s.join("a b", "")
		s.place("p", withCanary("100%"))
		s.deploy(progressive(canaryFirst), manifests("v1"))
		s.rests("", "halted: mandatory group canary has no cluster")
		Expect(s.value("bespoke_rollouts", "Halted")).To(Equal(1.0))
		s.relabel("b", "canary")
		s.rests("b=v1", "b (Progressing)")
	})

	It("times silent clusters out, until there are more than maxFailures", func() {
		s.join("a b c", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1, maxFailures: 1, progressDeadline: 1s"), manifests("v1"))
		s.rests("a=v1 b=v1", "halted: 2 failed, where 1 may. a (TimedOut): its agent has not reported on this revision; b (TimedOut)")
	})

	It("soaks by its own clock", func() {
		s.join("a b", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1, minSuccessTime: 1s"), manifests("v1"))
		s.await("a=v1")
		reported := time.Now()
		s.report(healthy, "a")
		s.await("a=v1 b=v1")
		Expect(time.Since(reported)).To(BeNumerically(">=", time.Second))
	})

	It("restarts without a write, and with its clocks where they were", func() {
		s.join("a b c", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 2, minSuccessTime: 1h, progressDeadline: 1h"), manifests("v1"))
		s.await("a=v1 b=v1")
		s.report(healthy, "a")
		s.rests("a=v1 b=v1", "a (Soaking until")
		said, before := s.rolledOut(), s.works()
		s.stop()
		writes := s.countWrites()
		s.start()
		Eventually(s.value).WithArguments("bespoke_rollout_clusters", s.namespace, "Soaking").Should(Equal(1.0))
		Eventually(s.log).Should(gbytes.Say(`(?s)"Serving.*"Serving.*"Rollout"`))
		s.stop()
		Expect(writes.Load()).To(BeZero())
		Expect(s.works()).To(Equal(before))
		Expect(s.rolledOut()).To(Equal(said))
	})

	It("takes a new revision and a revert in mid-rollout", func() {
		s.established("a b c")
		s.release(manifests("v2"))
		s.rests("a=v2 b=v1 c=v1", "a (Progressing)")
		s.release(manifests("v3"))
		s.await("a=v3 b=v1 c=v1")
		s.report(healthy, "a")
		s.await("a=v3 b=v3 c=v1")
		s.report(degraded, "b")

		s.release(manifests("v1"))
		s.await("a=v3 b=v1 c=v1")
		s.report(healthy, "b")
		s.await("a=v1 b=v1 c=v1")
		Expect(s.work("c").Generation).To(BeEquivalentTo(1))
	})

	It("rolls a label out, and waits for a verdict on it", func() {
		s.established("a b")
		spec := s.work("a").Spec
		s.patch(s.replicaSet(), `metadata: {labels: {bespoke.dev/tier: "10"}}`)
		s.rests("a=v1 b=v1", "a (Progressing): its agent has not reported on this revision")
		Expect(s.work("a")).To(And(HaveField("Labels", HaveKeyWithValue("bespoke.dev/tier", "10")), HaveField("Spec", spec)))
		Expect(s.work("b").Labels).NotTo(HaveKey("bespoke.dev/tier"))
		s.report(healthy, "a")
		Eventually(s.work).WithArguments("b").Should(HaveField("Labels", HaveKey("bespoke.dev/tier")))
	})

	It("lets clusters join and leave in mid-rollout", func() {
		s.join("b c", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1"), manifests("v1"))
		s.await("b=v1")
		s.join("a", "")
		Eventually(s.status).Should(HaveField("Summary.DesiredTotal", 3))
		Expect(s.versions()).To(Equal("b=v1"))
		s.delete(s.cluster("b"))
		s.await("a=v1")
	})

	It("gives one work to a cluster of several placements, and keeps it as the cluster moves", func() {
		s.join("a b", "ring: one")
		s.join("c", "ring: two")
		s.place("p", inRing("one"))
		s.place("q", inRing("two"))
		s.place("r", "numberOfClusters: 1")
		s.deploy("{name: p}, {name: q}, {name: r}", manifests("v1"))
		Eventually(s.status).Should(And(HaveField("Summary.Total", 3), HaveField("PlacementsSummary", HaveExactElements(
			HaveField("Summary.Total", 2), HaveField("Summary.Total", 1), HaveField("Summary.Total", 1)))))
		Expect(s.versions()).To(Equal("a=v1 b=v1 c=v1"))

		since := s.requests()
		for _, move := range [][2]string{{"two", "q"}, {"one", "p"}, {"two", "q"}} {
			s.patch(s.cluster("b"), "metadata: {labels: {ring: "+move[0]+"}}")
			Eventually(s.work).WithArguments("b").Should(HaveField("Labels", HaveKeyWithValue(rollout.PlacementLabel, move[1])))
		}
		Expect(s.writes(since)).NotTo(ContainElement(And(HaveField("Verb", "delete"), HaveField("Resource", "manifestworks"))))
	})

	It("refuses a strategy that it can't follow, and serves the other sets", func() {
		s.join("a", "")
		s.place("p", "")
		s.deploy("{name: p, rolloutStrategy: {progressive: {maxConcurrency: 1}}}", manifests("v1"))
		s.rests("", "rolloutStrategy.progressive is set, but the type is All")

		s.set = "unreadable"
		unreadable := s.deploy(progressive("minSuccessTime: 1d"), manifests("v1"))
		s.rests("", `unknown unit "d"`)
		s.restart()
		s.set = "sound"
		s.deploy(allAtOnce, manifests("v1"))
		s.await("a=v1")
		s.delete(unreadable)
		Eventually(s.exists).WithArguments(unreadable).Should(BeFalse())
	})
}
