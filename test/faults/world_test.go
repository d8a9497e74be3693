package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	namespace = "apps"
	// All works want other content for shared, and the same for common.
	shared, common = "shared", "common"
	// carrier is a work with a set that patches all others.
	carrier  = "carrier"
	badImage = "unpullable:1"
	slots    = 5
	// The work in the last slot has so many ServiceAccounts more, which is enough for the agent to pace its passes.
	accounts = 50
)

// app is one work. Its own objects have names that are never used again, so each has one UID for life.
type app struct {
	name, extra string
	// dropped are its earlier extra ConfigMaps.
	dropped          []string
	revision, tier   int
	image            string
	serverSide, held bool
	accounts         int
	// patched says that the hub's set is known to have patched the work. Until then the work requires it:
	// an agent that is forbidden to read sets applies a new work without them.
	patched bool
}

// world is what the hub has been told, and so what the spoke must come to.
type world struct {
	ctx        context.Context
	hub, spoke client.Client
	random     *rand.Rand

	apps                  map[int]*app
	serial                int
	region, banner, fleet int

	mu sync.Mutex
	// released are the objects that no work claims any more.
	released map[string]bool
}

func newWorld(ctx context.Context, f *fleet.Fleet, random *rand.Rand) *world {
	w := &world{ctx: ctx, hub: f.Hub.Client, spoke: f.Spokes[0].Client, random: random, apps: map[int]*app{}, released: map[string]bool{}}
	Expect(w.spoke.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	Expect(w.spoke.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "executor"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "executor"}},
	})).To(Succeed())
	w.putSet()
	w.putCarrier()
	for slot := range slots {
		w.revise(slot)
	}
	return w
}

func (w *world) put(manifest string) {
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(must.Get(yaml.YAMLToJSON([]byte(manifest))))).To(Succeed())
	Expect(w.hub.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("world"), client.ForceOwnership)).To(Succeed())
}

func (w *world) putSet() {
	w.put(fmt.Sprintf(`{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: banner, namespace: %s}, spec: {overrides: [
 {name: all, resources: [{resource: configmaps, namespace: %s, name: "*"}], patches: [{type: JSONMergePatch, patch: '{data: {banner: b%d}}'}]}]}}`,
		cluster, namespace, w.banner))
}

func (w *world) putCarrier() {
	w.fleet++
	w.put(fmt.Sprintf(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork,
 metadata: {name: %[1]s, namespace: %[2]s, annotations: {revision: "%[4]d"}}, spec: {workload: {manifests: [
  {apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: fleet}, spec: {works: {}, overrides: [
   {name: all, resources: [{resource: configmaps, namespace: %[3]s, name: "*"}], patches: [{type: JSONMergePatch, patch: '{data: {fleet: "%[4]d"}}'}]}]}}]}}}`,
		carrier, cluster, namespace, w.fleet))
}

// hold breaks a work's tier until its next revision.
func (w *world) hold(a *app) {
	malformed := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"bespoke.dev/tier":"x"}}}`))
	Expect(w.hub.Patch(w.ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: a.name}}, malformed)).To(Succeed())
	a.held = true
}

// mend revises the works that are held.
func (w *world) mend() {
	for _, slot := range slices.Sorted(maps.Keys(w.apps)) {
		if w.apps[slot].held {
			w.revise(slot)
		}
	}
}

func (w *world) release(names ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		w.released[name] = true
	}
}

func (w *world) isReleased(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.released[name]
}

func (w *world) change() {
	switch slot, dice := w.random.IntN(slots), w.random.IntN(12); {
	case dice == 0:
		w.banner++
		w.putSet()
	case dice == 1:
		w.region++
		w.put(fmt.Sprintf("{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: %s, labels: {region: r%d}}}", cluster, w.region))
	case dice == 2 && w.apps[slot] != nil && len(w.apps) > 1:
		w.remove(slot)
	case dice == 4 && len(w.apps) > 1:
		// The holder's going is the most dangerous moment for the shared object.
		w.remove(slices.MinFunc(slices.Collect(maps.Keys(w.apps)), func(a, b int) int { return w.apps[a].tier - w.apps[b].tier }))
	case dice == 3:
		drift := client.RawPatch(types.MergePatchType, []byte(`{"data":{"holder":"drifted"}}`))
		err := w.spoke.Patch(w.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: shared}}, drift)
		Expect(client.IgnoreNotFound(err)).To(Succeed()) // a loss is the witness's to report
	case dice == 5:
		w.putCarrier()
	case dice == 6 && w.apps[slot] != nil:
		w.hold(w.apps[slot])
	default:
		w.revise(slot)
	}
}

func (w *world) revise(slot int) {
	w.serial++
	if w.apps[slot] == nil {
		w.apps[slot] = &app{name: fmt.Sprint("app-", w.serial)}
	}
	a := w.apps[slot]
	w.release(a.extra)
	a.held, a.dropped = false, append(a.dropped, a.extra)
	// No two works have one tier, so the holder follows from the tiers alone.
	a.revision, a.tier, a.extra = w.serial, 1+slot+slots*w.random.IntN(4), fmt.Sprint("extra-", w.serial)
	a.image, a.serverSide = []string{"app:1", "app:2", badImage}[w.random.IntN(3)], w.random.IntN(3) == 0
	requires := "fleet"
	if !a.patched {
		requires += ",banner"
	}
	strategy := "{type: Update}"
	if a.serverSide {
		strategy = "{type: ServerSideApply, serverSideApply: {force: true}}"
	}
	executor := ""
	if slot%2 == 1 {
		executor = "executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: " + namespace + ", name: executor}}},"
	}
	if slot == slots-1 {
		a.accounts = accounts
	}
	var more strings.Builder
	for i := range a.accounts {
		fmt.Fprintf(&more, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s-%d, namespace: %s}}, ", a.name, i, namespace)
	}
	w.put(fmt.Sprintf(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork,
 metadata: {name: %[1]s, namespace: %[2]s, labels: {bespoke.dev/tier: "%[4]d"}, annotations: {bespoke.dev/requires: %[9]q, revision: "%[5]d", image: %[6]q}},
 spec: {%[10]s manifestConfigs: [{resourceIdentifier: {resource: configmaps, namespace: %[3]s, name: "*"}, updateStrategy: %[8]s}], workload: {manifests: [%[11]s
  {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: %[3]s}, data: {revision: "%[5]d"}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: %[7]s, namespace: %[3]s}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: %[3]s}, data: {holder: %[1]s, %[1]s: x}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: common, namespace: %[3]s}},
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: %[3]s}, spec: {revisionHistoryLimit: 0, selector: {matchLabels: {app: %[1]s}},
   template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[6]q}]}}}},
  {apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: region}, spec: {overrides: [
   {name: all, resources: [{resource: configmaps, namespace: %[3]s, name: "*"}],
    patches: [{type: JSONMergePatch, patch: '{data: {region: "${{ cluster.labels.region }}"}}'}]}]}}]}}}`,
		a.name, cluster, namespace, a.tier, a.revision, a.image, a.extra, strategy, requires, executor, more.String()))
}

func (w *world) remove(slot int) {
	a := w.apps[slot]
	delete(w.apps, slot)
	w.release(a.name, a.extra)
	if len(w.apps) == 0 {
		w.release(shared, common)
	}
	Expect(w.hub.Delete(w.ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: a.name}})).To(Succeed())
}

func (w *world) clear() {
	for slot := range w.apps {
		w.remove(slot)
	}
	Expect(w.hub.Delete(w.ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: carrier}})).To(Succeed())
}

// expectConverged checks that the spoke has what the works render to and nothing else, and that the hub knows.
func (w *world) expectConverged(g Gomega) {
	want, got := map[string]string{}, map[string]string{}
	patched := func(data map[string]string) string {
		data["region"], data["banner"], data["fleet"] = fmt.Sprint("r", w.region), fmt.Sprint("b", w.banner), strconv.Itoa(w.fleet)
		return string(must.Get(json.Marshal(data)))
	}
	for _, a := range slices.SortedFunc(maps.Values(w.apps), func(a, b *app) int { return b.tier - a.tier }) {
		want["configmap "+a.name] = patched(map[string]string{"revision": strconv.Itoa(a.revision)})
		want["configmap "+a.extra] = patched(map[string]string{})
		want["configmap "+shared] = patched(map[string]string{"holder": a.name, a.name: "x"})
		want["deployment "+a.name] = a.image
		for i := range a.accounts {
			want[fmt.Sprintf("account %s-%d", a.name, i)] = "present"
		}
		want["configmap "+common] = patched(map[string]string{})
		want["work "+carrier], want["appliedWork "+carrier] = "applied true, healthy true", "0 objects"
		want["work "+a.name] = fmt.Sprint("applied true, healthy ", a.image != badImage)
	}
	var (
		configMaps      corev1.ConfigMapList
		deployments     appsv1.DeploymentList
		serviceAccounts corev1.ServiceAccountList
		appliedWorks    workv1.AppliedManifestWorkList
		works           workv1.ManifestWorkList
	)
	g.Expect(w.spoke.List(w.ctx, &configMaps, client.InNamespace(namespace))).To(Succeed())
	g.Expect(w.spoke.List(w.ctx, &deployments, client.InNamespace(namespace))).To(Succeed())
	g.Expect(w.spoke.List(w.ctx, &serviceAccounts, client.InNamespace(namespace))).To(Succeed())
	g.Expect(w.spoke.List(w.ctx, &appliedWorks)).To(Succeed())
	g.Expect(w.hub.List(w.ctx, &works)).To(Succeed())
	for _, cm := range configMaps.Items {
		got["configmap "+cm.Name] = string(must.Get(json.Marshal(cm.Data)))
	}
	for _, deployment := range deployments.Items {
		got["deployment "+deployment.Name] = deployment.Spec.Template.Spec.Containers[0].Image
	}
	for _, account := range serviceAccounts.Items {
		got["account "+account.Name] = "present"
	}
	delete(got, "account default")
	for _, appliedWork := range appliedWorks.Items {
		got["appliedWork "+appliedWork.Spec.ManifestWorkName] = fmt.Sprint(len(appliedWork.Status.AppliedResources), " objects")
	}
	for _, work := range works.Items {
		got["work "+work.Name] = fmt.Sprint("applied ", reports(&work, workv1.WorkApplied, metav1.ConditionTrue), ", healthy ", succeeded(&work))
	}
	// A rollout that is stuck may still have old pods, for which the dropped ConfigMaps stay.
	for _, a := range w.apps {
		kept := slices.DeleteFunc(slices.Clone(a.dropped), func(name string) bool { return a.image != badImage || got["configmap "+name] == "" })
		for _, name := range kept {
			delete(got, "configmap "+name)
		}
		want["appliedWork "+a.name] = fmt.Sprint(5+a.accounts+len(kept), " objects")
	}
	// These works have checks of their own.
	for _, prefix := range []string{stackPrefix, guarded, hooked, charted, requestPrefix} {
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.Contains(name, " "+prefix) })
	}
	g.Expect(got).To(Equal(want))
	for _, a := range w.apps {
		a.patched = true
	}
}

func reports(work *workv1.ManifestWork, kind string, status metav1.ConditionStatus) bool {
	condition := meta.FindStatusCondition(work.Status.Conditions, kind)
	return condition != nil && condition.Status == status && condition.ObservedGeneration == work.Generation
}

func succeeded(work *workv1.ManifestWork) bool {
	return reports(work, workv1.WorkProgressing, metav1.ConditionFalse)
}
