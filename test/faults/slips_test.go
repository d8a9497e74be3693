package faults_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// stackPrefix begins the names of the stacks' namespaces and works.
	stackPrefix = "stack-"
	// The slips that hit the fragile stack may delete what holds no data. Those that hit the steady one may delete nothing.
	fragile, steady = stackPrefix + "fragile", stackPrefix + "steady"
)

// stack is a replica set's work with a Namespace, a claim, a Secret that a controller fills, a ConfigMap
// that is marked to keep, and a Deployment.
type stack struct {
	*world
	namespace string
	set, work int
}

func (s *stack) workName() string { return fmt.Sprint(s.namespace, "-", s.work) }

func (s *stack) object() *workv1.ManifestWork {
	return &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: s.workName()}}
}

// send writes the work, with its Bundle's text changed by the given pairs of old and new.
func (s *stack) send(typos ...string) {
	text := strings.NewReplacer(typos...).Replace(`
{apiVersion: v1, kind: Namespace, metadata: {name: $ns}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: $ns}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: $ns}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: $ns, annotations: {helm.sh/resource-policy: keep}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: db, namespace: $ns}, spec: {replicas: 0, selector: {matchLabels: {app: db}},
 template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}}}`)
	s.sendBundle(strings.ReplaceAll(text, "$ns", s.namespace))
}

func (s *stack) sendBundle(text string) {
	s.put(fmt.Sprintf(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork,
 metadata: {name: %s, namespace: %s, labels: {work.open-cluster-management.io/manifestworkreplicaset: default.%s-%d}}, spec: {workload: {manifests: [
  {apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: b}, spec: {manifests: %q}},
  {apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: diskless}, spec: {overrides: [
   {name: none, clusterSelector: {matchLabels: {diskless: %[3]s}}, omit: true, resources: [{resource: persistentvolumeclaims, namespace: "*", name: "*"},
    {resource: secrets, namespace: "*", name: "*"}, {resource: configmaps, namespace: "*", name: "*"}, {resource: namespaces, name: "*"}]}]}}]}}}`,
		s.workName(), cluster, s.namespace, s.set, text))
}

// withdraw deletes the work, and gives the next one another name, as OCM does.
func (s *stack) withdraw() {
	Expect(client.IgnoreNotFound(s.hub.Delete(s.ctx, s.object()))).To(Succeed())
	s.work++
}

// slips makes the mistakes that people and hubs make. Each lasts until the next one, or until mend.
type slips struct {
	*world
	fragile, steady *stack
	deck            []slip
	made            map[string]int
}

type slip struct {
	name string
	make func()
}

// newSlips returns once the stacks are installed and hold data.
func newSlips(w *world) *slips {
	s := &slips{world: w, fragile: &stack{world: w, namespace: fragile}, steady: &stack{world: w, namespace: steady}, made: map[string]int{}}
	s.mend()
	for _, namespace := range []string{fragile, steady} {
		in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
		Eventually(func(g Gomega) {
			g.Expect(w.spoke.Patch(w.ctx, &corev1.Secret{ObjectMeta: in("keys")}, merging(`{"stringData":{"generated":"x"}}`), client.FieldOwner("db"))).To(Succeed())
			g.Expect(w.spoke.Status().Patch(w.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: in("data")}, merging(`{"status":{"phase":"Bound"}}`))).To(Succeed())
		}).Should(Succeed())
	}
	return s
}

func merging(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func (s *slips) all() []slip {
	return []slip{
		{"a wrong label deselects the cluster", s.fragile.withdraw},
		{"a wrong label selects a rule that omits", func() {
			s.labelDiskless(`"` + fragile + `"`)
			s.fragile.send("db:1", "db:2")
		}},
		{"the set is renamed", func() {
			s.fragile.withdraw()
			s.fragile.set++
			s.fragile.send()
		}},
		{"names are misspelt", func() {
			s.fragile.send("name: data", "name: dta", "name: keys", "name: kyes", "name: kept", "name: kpet")
		}},
		{"the hub is restored from before the data came", s.restore},
		{"a namespace is misspelt", func() { s.steady.send("namespace: $ns", "namespace: no-such-namespace") }},
		{"the source comes out empty", func() { s.steady.sendBundle("# nothing\n") }},
		{"the cluster is away", func() {
			s.available(metav1.ConditionUnknown, time.Now())
			s.steady.withdraw()
			s.available(metav1.ConditionTrue, time.Now())
		}},
	}
}

// next draws from a deck, so that a short run has every slip.
func (s *slips) next() {
	if len(s.deck) == 0 {
		s.deck = s.all()
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	s.deck[0].make()
	s.made[s.deck[0].name]++
	s.deck = s.deck[1:]
}

// restore has the work vanish, and come back at its first generation with only its Namespace.
func (s *slips) restore() {
	work := s.fragile.object()
	Expect(client.IgnoreNotFound(s.hub.Patch(s.ctx, work, merging(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
	Expect(client.IgnoreNotFound(s.hub.Delete(s.ctx, work))).To(Succeed())
	// The agent may have put its finalizer back in between, which makes this an ordinary deletion.
	if s.hub.Get(s.ctx, client.ObjectKeyFromObject(work), work) == nil {
		s.fragile.work++
	}
	s.fragile.sendBundle("{apiVersion: v1, kind: Namespace, metadata: {name: " + fragile + "}}")
}

func (s *slips) labelDiskless(value string) {
	patch := merging(`{"metadata":{"labels":{"diskless":` + value + `}}}`)
	Expect(s.hub.Patch(s.ctx, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}}, patch)).To(Succeed())
}

func (s *slips) available(status metav1.ConditionStatus, since time.Time) {
	patch := merging(fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":%q,"reason":"Lease","message":"","lastTransitionTime":%q}]}}`,
		clusterv1.ManagedClusterConditionAvailable, status, since.UTC().Format(time.RFC3339)))
	Expect(s.hub.Status().Patch(s.ctx, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}}, patch)).To(Succeed())
}

func (s *slips) mend() {
	s.labelDiskless("null")
	s.fragile.send()
	s.steady.send()
}

// expectSeen checks that the agent has acted on the latest state of every stack's work.
func (s *slips) expectSeen(g Gomega) {
	var works workv1.ManifestWorkList
	g.Expect(s.hub.List(s.ctx, &works)).To(Succeed())
	for _, work := range works.Items {
		if strings.HasPrefix(work.Name, stackPrefix) {
			g.Expect(work.DeletionTimestamp).To(BeNil())
			g.Expect(work.Status.Conditions).To(ContainElement(HaveField("ObservedGeneration", work.Generation)))
		}
	}
}

// expectAdopted checks that the stacks are healthy again, with their data owned and no longer marked as left.
func (s *slips) expectAdopted(g Gomega) {
	for _, stack := range []*stack{s.fragile, s.steady} {
		work := stack.object()
		g.Expect(s.hub.Get(s.ctx, client.ObjectKeyFromObject(work), work)).To(Succeed())
		g.Expect(succeeded(work)).To(BeTrue(), "%s: %+v", work.Name, work.Status.Conditions)
		for name, object := range map[string]client.Object{"data": &corev1.PersistentVolumeClaim{}, "keys": &corev1.Secret{}, "kept": &corev1.ConfigMap{}} {
			g.Expect(s.spoke.Get(s.ctx, client.ObjectKey{Namespace: stack.namespace, Name: name}, object)).To(Succeed())
			g.Expect(object.GetOwnerReferences()).To(ContainElement(HaveField("Name", HaveSuffix(work.Name))))
			g.Expect(object.GetLabels()).NotTo(HaveKey("bespoke.dev/left"))
		}
	}
}

// clear deletes the stacks' works, and evicts those that still wait for a successor.
func (s *slips) clear() {
	s.release(steady)
	s.fragile.withdraw()
	s.steady.withdraw()
	Eventually(func(g Gomega) {
		var works workv1.ManifestWorkList
		g.Expect(s.hub.List(s.ctx, &works)).To(Succeed())
		g.Expect(works.Items).NotTo(ContainElement(HaveField("Name", HavePrefix(stackPrefix))))
		var applied workv1.AppliedManifestWorkList
		g.Expect(s.spoke.List(s.ctx, &applied)).To(Succeed())
		for i := range applied.Items {
			if strings.HasPrefix(applied.Items[i].Spec.ManifestWorkName, stackPrefix) {
				g.Expect(client.IgnoreNotFound(s.spoke.Delete(s.ctx, &applied.Items[i]))).To(Succeed())
			}
		}
		g.Expect(applied.Items).NotTo(ContainElement(HaveField("Spec.ManifestWorkName", HavePrefix(stackPrefix))))
	}).Should(Succeed())
}
