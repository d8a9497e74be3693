package hub_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

func (s *scene) exists(object *unstructured.Unstructured) bool {
	err := s.client.Get(s.ctx, client.ObjectKeyFromObject(object), object.DeepCopy())
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

// byOCM creates a work as an OCM hub does.
func (s *scene) byOCM(cluster, name, placement, version string) {
	s.create(workAPI+"v1", "ManifestWork", name, fmt.Sprintf("metadata: {namespace: %s, labels: {%s: %s.shop, %s: %s}}, spec: {%s}",
		s.full(cluster), rollout.OwnerLabel, s.namespace, rollout.PlacementLabel, placement, manifests(version)))
}

func (s *scene) workSpecs() {
	const held = "metadata: {finalizers: [example.com/agent]}"

	It("labels works as OCM does, and passes no annotation on", func() {
		s.join("a", "")
		s.place("p", "")
		s.patch(s.deploy(allAtOnce, manifests("v1")), "metadata: {labels: {app: shop}, annotations: {bespoke.dev/tier: '5'}}")
		Eventually(s.works).Should(ConsistOf(HaveField("Labels", Equal(map[string]string{
			"app": "shop", workAPI + "manifestworkreplicaset": s.namespace + ".shop", workAPI + "placementname": "p",
		}))))
		Expect(s.work("a").Annotations).To(And(HaveLen(1), HaveKey(rollout.StampAnnotation)))
	})

	It("keeps a Complete work past its ttlSecondsAfterFinished, as OCM does for a set's works", func() {
		s.join("a b", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1"), manifests("v1")+", deleteOption: {ttlSecondsAfterFinished: 0}")
		s.await("a=v1")
		first := s.work("a")
		first.Status.Conditions = append(healthy.conditions(first), metav1.Condition{
			Type: workv1.WorkComplete, Status: metav1.ConditionTrue, Reason: "Simulated", ObservedGeneration: first.Generation, LastTransitionTime: first.CreationTimestamp,
		})
		Expect(s.client.Status().Update(s.ctx, first)).To(Succeed())
		s.await("a=v1 b=v1")
		s.report(healthy, "b")
		s.rests("a=v1 b=v1", "True Complete")
		Expect(s.work("a").UID).To(Equal(first.UID))
	})

	It("adopts the works of an OCM hub, and drops a duplicate once it is safe to", func() {
		s.join("a b", "")
		s.place("p", "")
		s.byOCM("a", "shop-x7k2p", "p", "v2")
		s.byOCM("b", "shop-m4q9z", "p", "v1")
		s.report(healthy, "a b")
		s.byOCM("b", "shop-twin", "q", "v1")
		s.restart()
		s.deploy(progressive("maxConcurrency: 1"), manifests("v2"))
		Eventually(s.rolledOut).Should(ContainSubstring("b (Progressing)"))
		Expect(s.works()).To(HaveLen(3))
		s.report(healthy, "b")
		s.await("a=v2 b=v2")
		Expect(s.works()).To(HaveExactElements(
			And(HaveField("Name", "shop-x7k2p"), HaveField("Generation", int64(1))), HaveField("Name", "shop-m4q9z")))
	})

	It("keeps nulls and what others added, and writes a defaulted template once", func() {
		template := func(version string) string {
			return manifests(version+", debug: null") + ", deleteOption: {}, manifestConfigs: [{resourceIdentifier: {resource: configmaps, name: shop}}]"
		}
		s.join("a", "")
		s.place("p", "")
		s.deploy(allAtOnce, template("v1"))
		s.await("a=v1")
		s.patch(s.work("a"), "metadata: {labels: {backup: daily}, annotations: {note: hello}, finalizers: [example.com/agent]}")
		s.release(template("v2"))
		s.await("a=v2")
		s.report(healthy, "a")
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		w := s.work("a")
		Expect(string(w.Spec.Workload.Manifests[0].Raw)).To(ContainSubstring(`"debug":null`))
		Expect(w).To(And(HaveField("Generation", int64(2)), HaveField("Labels", HaveKey("backup")),
			HaveField("Annotations", HaveKey("note")), HaveField("Finalizers", HaveLen(1))))
	})

	It("restores a work that was edited or deleted, under the longest name", func() {
		s.set = strings.Repeat("long-name.", 25) + "app"
		s.established("a")
		s.patch(s.work("a"), "spec: {"+manifests("edited")+"}")
		s.await("a=v1")
		s.delete(s.work("a"))
		s.await("a=v1")
	})

	It("reports a cluster that it can't write to, goes on, and comes back to it", func() {
		s.register("a", "")
		s.join("b c", "")
		foreign := s.create(workAPI+"v1", "ManifestWork", rollout.WorkName(s.namespace, s.set),
			"metadata: {namespace: "+s.full("b")+"}, spec: {"+manifests("foreign")+"}")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1"), manifests("v1"))
		s.await("c=v1")
		s.report(healthy, "c")
		s.rests("c=v1", "halted: every other cluster has the revision. a (Undeliverable): its namespace doesn't exist on the hub; b (Undeliverable)")
		Expect(s.exists(foreign)).To(BeTrue())
		refused := func() string { return s.describe(s.status().Conditions, "WorksRefused") }
		Expect(refused()).To(HavePrefix("True Halted: a (Undeliverable): its namespace"))
		s.create("v1", "Namespace", s.full("a"), "")
		s.await("a=v1 c=v1")
		Eventually(refused).Should(HavePrefix("True Rolling: b (Undeliverable)"))
		s.delete(foreign)
		s.report(healthy, "a")
		Eventually(refused).Should(BeEmpty())
	})

	It("deletes a set before its works, leaving what the latest template orphans", func() {
		s.established("a b")
		s.patch(s.work("a"), held)
		s.stop()
		s.release(manifests("v1") + ", deleteOption: {propagationPolicy: Orphan}")
		s.delete(s.replicaSet())
		s.start()
		Eventually(s.exists).WithArguments(s.replicaSet()).Should(BeFalse())
		Expect(s.works()).To(ConsistOf(And(HaveField("DeletionTimestamp", Not(BeNil())),
			HaveField("Spec.DeleteOption.PropagationPolicy", workv1.DeletePropagationPolicyTypeOrphan))))
	})

	It("deletes a set after its works if it says Foreground", func() {
		s.established("a b")
		s.patch(s.work("a"), held)
		s.patch(s.replicaSet(), "spec: {cascadeDeletionPolicy: Foreground}")
		s.delete(s.replicaSet())
		s.rests("a=v1", "waits for the works a/shop-")
		s.patch(s.work("a"), "metadata: {finalizers: null}")
		Eventually(s.exists).WithArguments(s.replicaSet()).Should(BeFalse())
	})
}
