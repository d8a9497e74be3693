package faults_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workinformers "open-cluster-management.io/api/client/work/informers/externalversions"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// guarded names a work with a rollback policy, its namespace and its ConfigMap. No set patches it, so its
// generations are its revisions.
const guarded = "guarded"

// releases sends that work good revisions, and bad ones that fail after they have written the ConfigMap. A
// fault can fail a good one too, which would then succeed if it were tried again.
type releases struct {
	*world
	witness *witness

	mu sync.Mutex
	// bad has every revision that was sent.
	bad map[int64]bool
	// reported are the revisions that the hub was told were rolled back, and undone those that the spoke has gone back from.
	reported, undone map[int64]bool
	live             int64
}

// newReleases sends a first revision, which is good.
func newReleases(ctx context.Context, f *fleet.Fleet, w *world, witness *witness) *releases {
	ctx, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	r := &releases{world: w, witness: witness, bad: map[int64]bool{}, reported: map[int64]bool{}, undone: map[int64]bool{}}
	Expect(w.spoke.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: guarded}})).To(Succeed())
	spoke := informers.NewSharedInformerFactoryWithOptions(f.Spokes[0].Kube, 0, informers.WithNamespace(guarded))
	hub := workinformers.NewSharedInformerFactory(must.Get(workclient.NewForConfig(f.Hub.Config)), 0)
	must.Get(spoke.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(cm any) { r.seeObject(cm.(*corev1.ConfigMap)) }, UpdateFunc: func(_, cm any) { r.seeObject(cm.(*corev1.ConfigMap)) },
	}))
	must.Get(hub.Work().V1().ManifestWorks().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(_, work any) { r.seeStatus(work.(*workv1.ManifestWork)) },
	}))
	spoke.Start(ctx.Done())
	hub.Start(ctx.Done())
	r.send(false)
	return r
}

func (r *releases) send(bad bool) {
	r.mu.Lock()
	revision := int64(len(r.bad) + 1)
	r.bad[revision] = bad
	r.mu.Unlock()
	refused := ""
	if bad {
		refused = ", {apiVersion: v1, kind: Service, metadata: {name: refused, namespace: " + guarded + "}, spec: {type: Nonsense}}"
	}
	r.put(fmt.Sprintf(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: %[1]s, namespace: %[2]s}, spec: {workload: {manifests: [
  {apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: policy}, spec: {rollback: OnFailure}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: %[1]s}, data: {revision: "%[3]d"}}%[4]s]}}}`, guarded, cluster, revision, refused))
}

func (r *releases) next() { r.send(r.random.IntN(3) > 0) }

func (r *releases) object() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: guarded, Name: guarded}}
}

func (r *releases) work() *workv1.ManifestWork {
	return &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: guarded}}
}

func revisionOf(cm *corev1.ConfigMap) int64 {
	revision, _ := strconv.ParseInt(cm.Data["revision"], 10, 64) // other ConfigMaps have none
	return revision
}

func (r *releases) seeObject(cm *corev1.ConfigMap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	revision := revisionOf(cm)
	switch {
	case cm.Name != guarded || revision == r.live:
		return
	case revision < r.live && r.bad[revision]:
		r.witness.note("revision %d was rolled back to %d, which was never healthy", r.live, revision)
	case revision < r.live:
		r.undone[r.live] = true
	case r.undone[revision]:
		r.witness.note("revision %d was rolled back, and then applied again", revision)
	}
	r.live = revision
}

func (r *releases) seeStatus(work *workv1.ManifestWork) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if work.Name != guarded {
		return
	}
	if reports(work, v1alpha1.ConditionRolledBack, metav1.ConditionTrue) {
		r.reported[work.Generation] = true
	}
	if succeeded(work) && (r.bad[work.Generation] || r.reported[work.Generation] || r.undone[work.Generation]) {
		r.witness.note("revision %d is bad or was rolled back, and was reported as a success: %+v", work.Generation, work.Status.Conditions)
	}
}

// expectSettled checks that the latest revision has succeeded, or that an earlier good one runs in its place.
func (r *releases) expectSettled(g Gomega) {
	work, cm := r.work(), r.object()
	g.Expect(r.hub.Get(r.ctx, client.ObjectKeyFromObject(work), work)).To(Succeed())
	g.Expect(r.spoke.Get(r.ctx, client.ObjectKeyFromObject(cm), cm)).To(Succeed())
	r.mu.Lock()
	defer r.mu.Unlock()
	g.Expect(work.Generation).To(BeEquivalentTo(len(r.bad)))
	if succeeded(work) {
		g.Expect(revisionOf(cm)).To(Equal(work.Generation))
		return
	}
	rolledBack := reports(work, v1alpha1.ConditionRolledBack, metav1.ConditionTrue) && reports(work, workv1.WorkDegraded, metav1.ConditionTrue)
	g.Expect(rolledBack).To(BeTrue(), "%+v", work.Status.Conditions)
	g.Expect(revisionOf(cm)).To(BeNumerically("<", work.Generation))
	g.Expect(r.bad).To(HaveKeyWithValue(revisionOf(cm), false))
}

// rollbacks counts those that the hub was told of.
func (r *releases) rollbacks() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.reported)
}

// clear waits until the work is gone, with its ConfigMap.
func (r *releases) clear() {
	Expect(r.hub.Delete(r.ctx, r.work())).To(Succeed())
	Eventually(func(g Gomega) {
		g.Expect(r.hub.Get(r.ctx, client.ObjectKeyFromObject(r.work()), r.work())).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		g.Expect(r.spoke.Get(r.ctx, client.ObjectKeyFromObject(r.object()), r.object())).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}).Should(Succeed())
}
