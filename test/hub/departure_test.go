package hub_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin"
)

func (s *scene) removals() string { return s.describe(s.status().Conditions, "RemovalsPending") }

// restartWithGrace gives this hub, and every later one of the spec, a departure grace.
func (s *scene) restartWithGrace(grace time.Duration) {
	s.grace = grace
	s.restart()
}

func (s *scene) relabel(clusters, ring string) {
	for cluster := range strings.FieldsSeq(clusters) {
		s.patch(s.cluster(cluster), "metadata: {labels: {ring: "+ring+"}}")
	}
}

// identities tell whether the works are the same objects, with the same spec.
func (s *scene) identities() map[types.UID]int64 {
	generations := map[types.UID]int64{}
	for _, w := range s.works() {
		generations[w.UID] = w.Generation
	}
	return generations
}

// departed lists the clusters whose works carry a departure.
func (s *scene) departed() string {
	var clusters []string
	for _, w := range s.works() {
		if _, has := w.Annotations[rollout.DepartureAnnotation]; has {
			clusters = append(clusters, s.short(w.Namespace))
		}
	}
	return strings.Join(clusters, " ")
}

// awaitHold waits until the hub has recorded and reported that just these clusters await approval.
func (s *scene) awaitHold(clusters string) {
	GinkgoHelper()
	Eventually(s.removals).Should(And(HavePrefix("True AwaitingApproval"), ContainSubstring(": "+strings.ReplaceAll(clusters, " ", ", ")+".")))
	Eventually(s.departed).Should(Equal(clusters))
	Eventually(s.works).Should(HaveEach(HaveField("Annotations", Or(
		Not(HaveKey(rollout.DepartureAnnotation)), HaveKeyWithValue(rollout.DepartureAnnotation, ContainSubstring(`"held":true`))))))
}

// awaitReturn waits until nothing tells that a cluster had left.
func (s *scene) awaitReturn() {
	GinkgoHelper()
	Eventually(s.departed).Should(BeEmpty())
	Eventually(s.status).Should(HaveField("Conditions", And(
		Not(ContainElement(HaveField("Type", "RemovalsPending"))), ContainElement(HaveField("Reason", "Complete")))))
}

func (s *scene) approve() {
	GinkgoHelper()
	streams := genericiooptions.IOStreams{Out: GinkgoWriter, ErrOut: GinkgoWriter}
	args := []string{"approve", s.set, "--removals", "--namespace=" + s.namespace, "--kubeconfig=" + s.fleet.Hub.Kubeconfig, "--cache-dir=" + s.fleet.Dir}
	Expect(new(plugin.Plugin).Run(s.ctx, args, streams)).To(BeZero())
}

func (s *scene) setAnnotations() map[string]string {
	set := s.replicaSet()
	Expect(s.client.Get(s.ctx, types.NamespacedName{Namespace: s.namespace, Name: s.set}, set)).To(Succeed())
	return set.GetAnnotations()
}

func (s *scene) departureSpecs() {
	It("deletes a work once the grace period has passed", func() {
		s.restartWithGrace(time.Second)
		s.established("a b")
		left := time.Now()
		s.relabel("b", "two")
		s.await("a=v1")
		Expect(time.Since(left)).To(BeNumerically(">=", time.Second))
		s.awaitReturn()
	})

	It("keeps the clock through a restart, and leaves no trace on a cluster that returns", func() {
		s.restartWithGrace(time.Hour)
		s.established("a b")
		before := s.work("b")
		s.relabel("b", "two")
		Eventually(s.removals).Should(And(HavePrefix("True GracePeriod"), ContainSubstring("b until 20")))
		Eventually(s.status).Should(HaveField("Summary", And(HaveField("Total", 2), HaveField("DesiredTotal", 1))))
		departure := s.work("b").Annotations
		Expect(departure).To(HaveKey(rollout.DepartureAnnotation))

		s.restart()
		Eventually(s.value).WithArguments("bespoke_rollout_departures", s.namespace, "Waiting").Should(Equal(1.0))
		Expect(s.work("b").Annotations).To(Equal(departure))

		s.relabel("b", "one")
		s.awaitReturn()
		Expect(s.work("b")).To(And(HaveField("UID", before.UID), HaveField("Generation", before.Generation),
			HaveField("Labels", before.Labels), HaveField("Annotations", before.Annotations)))
	})

	DescribeTable("keeps every work when most clusters leave", func(slip, repair func()) {
		s.restartWithGrace(time.Hour)
		s.established("a b c")
		before := s.identities()
		slip()
		s.awaitHold("a b c")
		Expect(s.removals()).To(HaveSuffix("kubectl bespoke approve shop --namespace " + s.namespace + " --removals"))

		// Without a grace period, only the hold keeps the works.
		s.restartWithGrace(0)
		Eventually(s.value).WithArguments("bespoke_rollout_departures", s.namespace, "Held").Should(Equal(3.0))
		repair()
		s.awaitReturn()
		Expect(s.identities()).To(Equal(before))
	},
		Entry("by their labels", func() { s.relabel("a b c", "two") }, func() { s.relabel("a b c", "one") }),
		Entry("by a typo in the Placement",
			func() { s.patch(s.placement(), "spec: {"+inRing("eno")+"}") }, func() { s.patch(s.placement(), "spec: {"+inRing("one")+"}") }),
		Entry("by a wrong placementRef", func() {
			s.place("q", inRing("two"))
			s.patch(s.replicaSet(), "spec: {placementRefs: [{name: q}]}")
		}, func() { s.patch(s.replicaSet(), "spec: {placementRefs: [{name: p}]}") }),
		Entry("by a deleted binding", func() { s.delete(s.object(clusterAPI+"v1beta2", "ManagedClusterSetBinding", s.namespace)) },
			func() { s.bind(s.full("again")) }),
		Entry("by a deleted cluster set", func() { s.delete(s.object(clusterAPI+"v1beta2", "ManagedClusterSet", s.namespace)) },
			func() { s.bind(s.full("again")) }),
		Entry("by deleted ManagedClusters", func() {
			for _, cluster := range []string{"a", "b", "c"} {
				s.delete(s.cluster(cluster))
			}
		}, func() {
			for _, cluster := range []string{"a", "b", "c"} {
				s.register(cluster, "ring: one")
			}
		}),
	)

	It("keeps them though the typo selects even more clusters, and then writes nothing", func() {
		s.established("a b")
		s.join("x y z", "ring: two")
		s.patch(s.replicaSet(), "spec: {placementRefs: ["+allAtOnce+"]}")
		s.patch(s.placement(), "spec: {"+inRing("two")+"}")
		s.await("a=v1 b=v1 x=v1 y=v1 z=v1")
		s.report(healthy, "x y z")
		s.awaitHold("a b")
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		Eventually(s.applied).Should(HavePrefix("True"))

		s.stop()
		writes := s.countWrites()
		s.start()
		Eventually(s.value).WithArguments("bespoke_rollout_departures", s.namespace, "Held").Should(Equal(2.0))
		Consistently(writes.Load).Should(BeZero())
	})

	It("deletes what was approved, and nothing that left later", func() {
		s.restartWithGrace(time.Hour)
		s.established("a b c d e")
		s.relabel("c d e", "two")
		s.awaitHold("c d e")
		s.stop()
		s.approve()
		s.relabel("a b", "two")
		s.start()
		s.await("a=v1 b=v1")
		s.awaitHold("a b")
		Eventually(s.setAnnotations).ShouldNot(HaveKey(rollout.ApprovalAnnotation))

		s.approve()
		s.await("")
	})

	DescribeTable("gives a cluster its place back after a wrong label", func(prepare func(), during, after string) {
		s.restartWithGrace(time.Hour)
		s.established("b")
		before := s.work("b")
		prepare()
		// A replacement's work is told by its later time of creation, which counts in seconds.
		Eventually(func() time.Duration { return time.Since(before.CreationTimestamp.Time) }).Should(BeNumerically(">", time.Second))
		s.relabel("b", "two")
		Eventually(s.departed).Should(Equal("b"))
		s.await(during)

		// The hub comes back when the grace period is over, and must decide the placement before it deletes.
		s.stop()
		s.relabel("b", "one")
		s.restartWithGrace(0)
		Eventually(s.decided).Should(Equal("0: b"))
		s.await(after)
		s.awaitReturn()
		Expect(s.work("b").UID).To(Equal(before.UID))
	},
		Entry("though it is tainted", func() { s.patch(s.cluster("b"), "spec: {taints: [{key: maintenance, effect: NoSelect}]}") }, "b=v1", "b=v1"),
		Entry("though another has filled numberOfClusters", func() {
			s.patch(s.placement(), "spec: {numberOfClusters: 1}")
			s.join("a", "ring: one")
		}, "a=v1 b=v1", "b=v1"),
	)
}
