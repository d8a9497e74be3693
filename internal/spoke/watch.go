// Package spoke reads, watches and writes objects of any kind on the managed cluster.
//
// There is one cluster-wide watch per resource in use. It keeps only the objects that some work
// follows, so watches don't multiply with namespaces and memory doesn't grow with other people's objects.
// The watches on Secrets and ConfigMaps bring only metadata.
package spoke

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/mirror"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// firstListPatience is how long reads wait for a new watch before they ask for single objects.
const firstListPatience = 10 * time.Second

// Ref is an object in one API version.
type Ref struct {
	manifest.Key
	Version string
}

func (r Ref) resource() schema.GroupVersionResource { return r.GroupResource().WithVersion(r.Version) }

func (r Ref) compare(other Ref) int {
	return cmp.Or(r.Compare(other.Key), cmp.Compare(r.Version, other.Version))
}

func (r Ref) name() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// Follower is one of a work's reasons to watch objects.
type Follower struct {
	Work, For string
}

// Objects is the spoke's objects, as far as works follow them.
type Objects struct {
	log          logr.Logger
	client       *kube.Client
	pollInterval time.Duration
	dependents   *wake.Index
	// overlay is set for a dry run, which has no watches of its own.
	overlay *Overlay
	texts   manifestTexts

	mu sync.RWMutex
	// followed has sorted lists, which take less memory than sets.
	followed map[Follower][]*tracked
	watches  map[schema.GroupVersionResource]*watch
	// launch is nil until Start.
	launch  func(*watch)
	running sync.WaitGroup
}

type watch struct {
	*mirror.Mirror[cached]
	resource schema.GroupResource
	tracked  map[types.NamespacedName]*tracked
	stop     context.CancelFunc
	began    time.Time
}

// tracked is an object that has followers.
type tracked struct {
	Ref
	followers int
}

// NewObjects returns Objects that wake the works which follow an object when it changes.
// Objects that can't be watched are read again every pollInterval.
func NewObjects(log logr.Logger, config *rest.Config, pollInterval time.Duration, dependents *wake.Index) (*Objects, error) {
	client, err := kube.NewConfirmingClient(config, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("spoke client: %w", err)
	}
	return &Objects{
		log: log, client: client, pollInterval: pollInterval, dependents: dependents,
		followed: map[Follower][]*tracked{}, watches: map[schema.GroupVersionResource]*watch{},
	}, nil
}

// Start begins to watch until the context ends. Objects followed before it are all read by the
// watches' first lists, without a request each.
func (o *Objects) Start(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.launch = func(w *watch) {
		watchCtx, stop := context.WithCancel(ctx)
		w.stop, w.began = stop, time.Now()
		o.running.Go(func() { w.Run(watchCtx) })
		o.running.Go(func() { o.poll(watchCtx, w) })
	}
	for _, w := range o.watches {
		o.launch(w)
	}
}

// Wait returns once all watches have ended.
func (o *Objects) Wait() { o.running.Wait() }

// Follow replaces the objects that a follower follows. It reorders refs.
func (o *Objects) Follow(follower Follower, refs []Ref) {
	slices.SortFunc(refs, Ref.compare)
	refs = slices.Compact(refs)
	o.mu.Lock()
	defer o.mu.Unlock()
	before, now := o.followed[follower], make([]*tracked, len(refs))
	for i, ref := range refs {
		if at, found := slices.BinarySearchFunc(before, ref, (*tracked).compare); found {
			now[i] = before[at]
		} else {
			now[i] = o.track(follower, ref)
		}
	}
	for _, object := range before {
		if _, found := slices.BinarySearchFunc(refs, object.Ref, Ref.compare); !found {
			o.untrack(follower, object)
		}
	}
	o.followed[follower] = now
	if len(now) == 0 {
		delete(o.followed, follower)
	}
	for _, w := range o.watches {
		if w.stop == nil && o.launch != nil {
			o.launch(w)
		}
	}
}

// Followed returns the object in a version in which some work follows it.
func (o *Objects) Followed(key manifest.Key) (ref Ref, found bool) {
	if o.overlay != nil {
		if ref, found := o.overlay.cluster.Followed(key); found {
			return ref, true
		}
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	for resource, w := range o.watches {
		ref = Ref{Key: key, Version: resource.Version}
		if resource == ref.resource() && w.tracked[ref.name()] != nil {
			return ref, true
		}
	}
	return Ref{}, false
}

func (o *Objects) track(follower Follower, ref Ref) *tracked {
	w := o.watches[ref.resource()]
	if w == nil {
		w = o.newWatch(ref.resource())
		o.watches[ref.resource()] = w
	}
	o.dependents.Add(follower.Work, wake.Object(ref.Key))
	object := w.tracked[ref.name()]
	if object == nil {
		object = &tracked{Ref: ref}
		w.tracked[ref.name()] = object
		w.Track(ref.name())
	}
	object.followers++
	return object
}

func (o *Objects) untrack(follower Follower, object *tracked) {
	ref := object.Ref
	w, name := o.watches[ref.resource()], ref.name()
	o.dependents.Remove(follower.Work, wake.Object(ref.Key))
	object.followers--
	if object.followers > 0 {
		return
	}
	delete(w.tracked, name)
	w.Untrack(name)
	if len(w.tracked) == 0 {
		delete(o.watches, ref.resource())
		if w.stop != nil {
			w.stop()
		}
	}
}

func (o *Objects) newWatch(resource schema.GroupVersionResource) *watch {
	w := &watch{resource: resource.GroupResource(), tracked: map[types.NamespacedName]*tracked{}}
	store := new(compressor)
	if isBulky(w.resource) {
		store.texts = &o.texts
	}
	w.Mirror = mirror.New(mirror.Config[cached]{
		Client: o.client.REST, Path: o.client.Collection(resource, "").Path(), Tracked: true, WatchMetadata: isBulky(w.resource),
		Decode:  notingStatus(store.compress),
		Changed: func(name types.NamespacedName) { o.notify(w, name) },
		Synced: func(err error) {
			if err != nil {
				o.log.Info("Cannot watch a resource; polling it", "resource", resource.GroupResource().String(), "cause", err.Error())
			}
		},
	})
	return w
}

func (o *Objects) notify(w *watch, name types.NamespacedName) {
	changed := wake.Object(manifest.Key{Group: w.resource.Group, Resource: w.resource.Resource, Namespace: name.Namespace, Name: name.Name})
	if object, presence := w.Get(name); presence == mirror.Present && object.statusOnly {
		o.dependents.StatusChanged(changed)
	} else {
		o.dependents.Changed(changed)
	}
}

// observe takes in a reply. The watch event that follows will then be no news, so if other works follow
// the object, they are told here.
func (o *Objects) observe(w *watch, ref Ref, raw []byte, sent mirror.Tick) error {
	before, _ := w.Get(ref.name())
	if _, err := w.Observe(raw, sent); err != nil {
		return err
	}
	if !o.dependents.Shared(wake.Object(ref.Key)) {
		return nil
	}
	if last, err := before.json(); err != nil || !bytes.Equal(last, raw) {
		o.notify(w, ref.name())
	}
	return nil
}

// poll has the followed objects read again for as long as the watch isn't working.
func (o *Objects) poll(ctx context.Context, w *watch) {
	ticker := time.NewTicker(o.pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if w.Err() == nil {
			continue
		}
		o.mu.RLock()
		names := slices.Collect(maps.Keys(w.tracked))
		o.mu.RUnlock()
		for _, name := range names {
			w.Invalidate(name)
			o.notify(w, name)
		}
	}
}

// watchOf returns the watch on the object's resource, or an idle one that knows and keeps nothing.
func (o *Objects) watchOf(ref Ref) *watch {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if w := o.watches[ref.resource()]; w != nil {
		return w
	}
	return o.newWatch(ref.resource())
}

func (w *watch) awaitFirstList(ctx context.Context) {
	patience := time.Until(w.began.Add(firstListPatience))
	if patience <= 0 {
		return
	}
	select {
	case <-w.Tried():
	case <-ctx.Done():
	case <-time.After(patience):
	}
}
