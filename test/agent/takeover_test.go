package agent_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/apply/ignore"
	"github.com/bespoke-agent/bespoke/test/must"
)

// stockAgent writes what OCM's work agent would have, by its documented behaviour.
type stockAgent struct {
	*scene
	appliedWork *workv1.AppliedManifestWork
}

func (s *scene) asStockAgent(work *workv1.ManifestWork) stockAgent {
	s.amend(work, "{metadata: {finalizers: ["+workv1.ManifestWorkFinalizer+"]}}")
	appliedWork := &workv1.AppliedManifestWork{
		ObjectMeta: metav1.ObjectMeta{Name: hubHash(s.hub.URL) + "-" + work.Name, Finalizers: []string{workv1.AppliedManifestWorkFinalizer}},
		Spec:       workv1.AppliedManifestWorkSpec{HubHash: hubHash(s.hub.URL), AgentID: "the-klusterlet", ManifestWorkName: work.Name},
	}
	Expect(s.spoke.Client.Create(s.ctx, appliedWork)).To(Succeed())
	return stockAgent{s, appliedWork}
}

func (a stockAgent) owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: workv1.GroupVersion.String(), Kind: "AppliedManifestWork", Name: a.appliedWork.Name, UID: a.appliedWork.UID}
}

func (a stockAgent) put(manager, resource, manifest string) {
	object := a.object(manifest)
	object.SetOwnerReferences([]metav1.OwnerReference{a.owner()})
	Expect(a.spoke.Client.Create(a.ctx, object, client.FieldOwner(manager))).To(Succeed())
	a.list(resource, object)
}

func (a stockAgent) apply(resource string, object *unstructured.Unstructured) {
	Expect(a.spoke.Client.Apply(a.ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("work-agent"))).To(Succeed())
	a.edit("work-agent", string(must.Get(object.MarshalJSON())), fmt.Sprintf(
		"{metadata: {ownerReferences: [{apiVersion: %s, kind: AppliedManifestWork, name: %s, uid: %s}]}}", workv1.GroupVersion, a.appliedWork.Name, a.appliedWork.UID))
	a.list(resource, object)
}

func (a stockAgent) list(resource string, object *unstructured.Unstructured) {
	a.appliedWork.Status.AppliedResources = append(a.appliedWork.Status.AppliedResources, workv1.AppliedManifestResourceMeta{
		ResourceIdentifier: workv1.ResourceIdentifier{Group: object.GroupVersionKind().Group, Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName()},
		Version:            object.GroupVersionKind().Version, UID: string(object.GetUID()),
	})
	Expect(a.spoke.Client.Status().Update(a.ctx, a.appliedWork)).To(Succeed())
}

func (s *scene) takeoverSpecs() {
	It("adopts what OCM's agent left, can drop a field later, and leaves what that agent can take back", func() {
		s.stop()
		app := workload("Deployment", "web", "app:1", "replicas: 2, minReadySeconds: 1")
		service := manifest("v1", "Service", "web", "spec: {selector: {app: web}, ports: [{port: 80}]}")
		old, run, leftover := with(configMap("old", "a: x, b: x"), "labels: {dropped: x}"), job("run", "app:1", ""), configMap("leftover", "")
		work := s.submit("w", app, service, old, run)
		stock := s.asStockAgent(work)
		stock.put("work-agent", "deployments", app)
		stock.put("work-agent", "services", with(service, "annotations: {operator.openshift.io/spec-hash: abc}"))
		stock.put("work", "configmaps", old)
		stock.put("work-agent", "jobs", run)
		stock.put("work-agent", "configmaps", leftover)
		s.edit("kubectl-rollout", app, "{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: then}}}}}")
		s.scale("kube-controller-manager", app, 1)
		same := s.unmoved(uid+"{.spec.template}{.spec.clusterIP}{.metadata.ownerReferences}"+replicas, app, service, old, run)

		s.start()
		s.succeeds(work)
		s.goes(leftover)
		s.revise(work, deployment("web", "app:1", 2), service, configMap("old", "a: x"), run)
		s.succeeds(work)
		Expect(s.field(old, data+"{.metadata.labels}")() + s.field(app, "{.spec.minReadySeconds}")()).To(Equal(`{"a":"x"}`))
		same()

		// OCM's agent finds its AppliedManifestWork by name, and needs its finalizer and a full inventory to release the objects.
		appliedWork := s.appliedWorks(work)()[0]
		Expect(appliedWork).To(And(HaveField("UID", stock.appliedWork.UID), HaveField("Spec.AgentID", s.ns), HaveField("Finalizers", stock.appliedWork.Finalizers)))
		Expect(appliedWork.Status.AppliedResources).To(ConsistOf(stock.appliedWork.Status.AppliedResources[:4]))
		Expect(s.field(old, "{.metadata.managedFields[*].manager} {.metadata.managedFields[*].operation}")()).To(Equal("work-agent Update"))
	})

	It("shares an object with a work that was Complete before", func() {
		s.stop()
		cm, run := configMap("a", "v: x"), job("run", "app:1", "")
		done := s.submit("done", cm, run, configured("jobs.batch", "conditionRules: [{condition: Complete, type: WellKnownConditions}]"))
		stock := s.asStockAgent(done)
		stock.put("work-agent", "configmaps", cm)
		stock.put("work-agent", "jobs", run)
		s.becomes(run, "{.status.succeeded}", "1")
		status := `{status: {conditions: [{type: Complete, status: "True", reason: ConditionRulesAggregated, message: "", observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`
		Expect(s.hub.Client.Status().Patch(s.ctx, done, client.RawPatch(types.MergePatchType, s.json(status)))).To(Succeed())
		s.start()
		s.applied("live", cm)
	})

	It("adopts a server-side object without writing what OCM's hash says is unchanged", func() {
		s.stop()
		cm := configMap("a", "tuned: base, fixed: x")
		strategy := serverSide("configmaps", "force: true, ignoreFields: [{condition: OnSpokeChange, jsonPaths: [.data.tuned]}]")
		work := s.submit("w", cm, strategy)
		stock, object := s.asStockAgent(work), s.object(cm)
		const hashKey = "open-cluster-management.io/config-spec-hash"
		hash := ignore.Hash(object)
		object.SetAnnotations(map[string]string{hashKey: hash})
		stock.apply("configmaps", object)
		s.edit("operator", cm, "{data: {tuned: local}}")
		same := s.unmoved(uid+data+owners, cm)

		s.start()
		s.succeeds(work)
		same()
		Expect(s.live(cm).GetAnnotations()).To(HaveKeyWithValue(hashKey, hash))
		s.revise(work, configMap("a", "tuned: base"), strategy)
		s.becomes(cm, data, `{"tuned":"base"}`)
	})
}
