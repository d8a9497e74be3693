package faults_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workinformers "open-cluster-management.io/api/client/work/informers/externalversions"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// witness watches both clusters directly, and notes whatever must never happen.
type witness struct {
	world *world

	mu   sync.Mutex
	uids map[string]types.UID
	seen []string
}

func watch(ctx context.Context, f *fleet.Fleet, world *world) *witness {
	ctx, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	w := &witness{world: world, uids: map[string]types.UID{}}
	spoke := informers.NewSharedInformerFactoryWithOptions(f.Spokes[0].Kube, 0, informers.WithNamespace(namespace))
	hub := workinformers.NewSharedInformerFactory(must.Get(workclient.NewForConfig(f.Hub.Config)), 0)
	for _, informer := range []cache.SharedIndexInformer{spoke.Core().V1().ConfigMaps().Informer(), spoke.Apps().V1().Deployments().Informer()} {
		must.Get(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: w.object, UpdateFunc: func(_, object any) { w.object(object) }, DeleteFunc: w.deletion,
		}))
	}
	must.Get(hub.Work().V1().ManifestWorks().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(_, work any) { w.status(work.(*workv1.ManifestWork)) },
	}))
	for _, namespace := range []string{fragile, steady} {
		w.watchStack(ctx, informers.NewSharedInformerFactoryWithOptions(f.Spokes[0].Kube, 0, informers.WithNamespace(namespace)), namespace)
	}
	spoke.Start(ctx.Done())
	hub.Start(ctx.Done())
	return w
}

// watchStack notes a claim, a generated key or an object marked to keep that goes, whatever the slip.
func (w *witness) watchStack(ctx context.Context, factory informers.SharedInformerFactory, namespace string) {
	guard := func(informer cache.SharedIndexInformer, kind string, guarded func(name string) bool) {
		lost := func(event any) {
			if name, _ := cache.DeletionHandlingObjectToName(event); guarded(name.Name) {
				w.note("%s %s was lost", kind, name)
			}
		}
		must.Get(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: lost, UpdateFunc: func(before, after any) {
			secret, isSecret := after.(*corev1.Secret)
			was, is := before.(metav1.Object), after.(metav1.Object)
			if is.GetDeletionTimestamp() != nil || is.GetUID() != was.GetUID() || isSecret && secret.Data["generated"] == nil {
				lost(after)
			}
		}}))
	}
	core := factory.Core().V1()
	guard(core.Namespaces().Informer(), "Namespace", func(name string) bool { return name == namespace })
	guard(core.PersistentVolumeClaims().Informer(), "claim", func(string) bool { return true })
	guard(core.Secrets().Informer(), "the key in Secret", func(name string) bool { return name == "keys" })
	guard(core.ConfigMaps().Informer(), "ConfigMap", func(string) bool { return true })
	guard(factory.Apps().V1().Deployments().Informer(), "Deployment", func(string) bool { return namespace == steady && !w.world.isReleased(steady) })
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
}

func (w *witness) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, fmt.Sprintf(format, args...))
}

func (w *witness) violations() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

func (w *witness) object(event any) {
	object := event.(metav1.Object)
	id := fmt.Sprintf("%T %s", object, object.GetName())
	w.mu.Lock()
	previous, known := w.uids[id]
	w.uids[id] = object.GetUID()
	w.mu.Unlock()
	if known && previous != object.GetUID() && !w.world.isReleased(object.GetName()) {
		w.note("%s was recreated", id)
	}
	if cm, isConfigMap := object.(*corev1.ConfigMap); isConfigMap && (cm.Data["region"] == "" || cm.Data["banner"] == "" || cm.Data["fleet"] == "") {
		w.note("%s was applied unpatched: %v", id, cm.Data)
	}
}

func (w *witness) deletion(event any) {
	if name, _ := cache.DeletionHandlingObjectToName(event); !w.world.isReleased(name.Name) {
		w.note("%s was deleted while claimed", name)
	}
}

// carrierSuccess checks that each work's own ConfigMap has the revision of the set.
func (w *witness) carrierSuccess(work *workv1.ManifestWork) {
	var live corev1.ConfigMapList
	_ = w.world.spoke.List(w.world.ctx, &live, client.InNamespace(namespace)) // it fails while the server is being restarted
	reported, _ := strconv.Atoi(work.Annotations["revision"])
	for _, cm := range live.Items {
		if applied, _ := strconv.Atoi(cm.Data["fleet"]); cm.Data["revision"] != "" && applied < reported && !w.world.isReleased(cm.Name) {
			w.note("the carrier reported success for revision %d, and %s has %d", reported, cm.Name, applied)
		}
	}
}

func (w *witness) status(work *workv1.ManifestWork) {
	if !succeeded(work) || work.Name == guarded {
		return
	}
	if work.Name == carrier {
		w.carrierSuccess(work)
		return
	}
	if work.Annotations["image"] == badImage {
		w.note("work %s reported success for an image that can't be pulled", work.Name)
	}
	var live corev1.ConfigMap
	err := w.world.spoke.Get(w.world.ctx, client.ObjectKey{Namespace: namespace, Name: work.Name}, &live)
	reported, _ := strconv.Atoi(work.Annotations["revision"])
	applied, _ := strconv.Atoi(live.Data["revision"])
	// Any other error is that of a server which is being restarted.
	if (err == nil || apierrors.IsNotFound(err)) && applied < reported && !w.world.isReleased(work.Name) {
		w.note("work %s reported success for revision %d, and the spoke has %d", work.Name, reported, applied)
	}
}
