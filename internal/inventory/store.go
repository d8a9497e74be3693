// Package inventory keeps the AppliedManifestWorks: for each work, the objects that it has on the
// spoke, and the record that lets a restarted agent carry on without moving anything.
package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

const (
	requestTimeout = 30 * time.Second
	// Kind is the kind of the owner reference on applied objects.
	Kind = "AppliedManifestWork"
)

// Item is one object in an inventory. Without a UID it is an intent: the object may or may not exist.
type Item struct {
	Version string
	UID     types.UID
}

// AppliedWork is an AppliedManifestWork as it was read. It must not be changed.
type AppliedWork struct {
	metav1.ObjectMeta
	Spec          workv1.AppliedManifestWorkSpec
	EvictionStart *metav1.Time
	Items         map[manifest.Key]Item
	Record        Record
	// FinalizerMissingSince is when this agent first saw it without its finalizer, or nil while it has that.
	FinalizerMissingSince *time.Time
}

// Owner returns the reference that marks an object as this AppliedManifestWork's.
func (s *AppliedWork) Owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: workv1.GroupVersion.String(), Kind: Kind, Name: s.Name, UID: s.UID}
}

// Store is the spoke's AppliedManifestWorks.
type Store struct {
	identity Identity
	log      logr.Logger
	clock    clock.PassiveClock
	api      kube.Collection
	mirror   *mirror.Mirror[*AppliedWork]
	// dryRun says that the mirror is a copy, which takes the writes in the server's place.
	dryRun bool
	// formerIDs are those that the agent had while the hub had other addresses.
	formerIDs atomic.Pointer[[]string]
	index     *index
}

// NewStore returns a Store that calls changed for the work of each AppliedManifestWork that another writer changes.
func NewStore(log logr.Logger, clock clock.PassiveClock, config *rest.Config, identity Identity, changed func(work string)) (*Store, error) {
	client, err := kube.NewConfirmingClient(config, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("spoke client: %w", err)
	}
	api := client.Collection(schema.GroupVersion(workv1.GroupVersion).WithResource("appliedmanifestworks"), "")
	s := &Store{identity: identity, log: log, clock: clock, api: api, index: newIndex()}
	s.mirror = mirror.New(mirror.Config[*AppliedWork]{
		Client: client.REST, Path: api.Path(), Decode: s.decode,
		Changed: func(name types.NamespacedName) { changed(s.unindex(name.Name)) },
		Synced: func(err error) {
			if apierrors.IsNotFound(err) {
				log.Info("The cluster lacks the AppliedManifestWork CRD; install the bespoke-agent chart with installCRD=Always")
			} else if err != nil {
				log.Info("Cannot read AppliedManifestWorks; retrying", "cause", err.Error())
			}
		},
	})
	return s, nil
}

// Run follows the AppliedManifestWorks until the context ends.
func (s *Store) Run(ctx context.Context) { s.mirror.Run(ctx) }

// Err is nil while the AppliedManifestWorks are being followed.
func (s *Store) Err() error { return s.mirror.Err() }

// All returns the AppliedManifestWorks of every agent.
func (s *Store) All() []*AppliedWork { return s.mirror.List() }

// WorkOf returns the name of the work behind an owner, or "" unless that is one of this agent's AppliedManifestWorks.
func (s *Store) WorkOf(owner metav1.OwnerReference) string {
	if appliedWork := s.get(owner.Name); appliedWork != nil && s.Ours(appliedWork) {
		return appliedWork.Spec.ManifestWorkName
	}
	return ""
}

// IsCurrent reports whether the AppliedManifestWork is for a work on the present hub.
func (s *Store) IsCurrent(appliedWork *AppliedWork) bool {
	return appliedWork.Name == s.nameFor(appliedWork.Spec.ManifestWorkName)
}

// Current returns the AppliedManifestWork of a work on the present hub, whichever agent wrote it, or nil.
func (s *Store) Current(work string) *AppliedWork { return s.get(s.nameFor(work)) }

// Of returns this agent's AppliedManifestWorks for works of this name, from any hub, the newest first.
func (s *Store) Of(work string) []*AppliedWork {
	appliedWorks := s.named(s.index.ofWork(work), s.Ours)
	slices.SortFunc(appliedWorks, func(a, b *AppliedWork) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return appliedWorks
}

// Latest returns the AppliedManifestWork that tells how a work last stood: the current one or, after a move to
// another hub, the one from before. It is nil if there is none.
func (s *Store) Latest(work string) *AppliedWork {
	if current := s.Current(work); current != nil {
		return current
	}
	for _, appliedWork := range s.Of(work) {
		if appliedWork.DeletionTimestamp == nil {
			return appliedWork
		}
	}
	return nil
}

// Superseded reports whether an AppliedManifestWork is from an earlier hub, and its work has had a later one since.
func (s *Store) Superseded(appliedWork *AppliedWork) bool {
	latest := s.Latest(appliedWork.Spec.ManifestWorkName)
	return latest != nil && latest.UID != appliedWork.UID
}

// With returns the AppliedManifestWorks that go by a name: those of Of and, if the work is on the hub, the current one
// even if another agent wrote it. The current one comes first.
func (s *Store) With(work string, onHub bool) []*AppliedWork {
	appliedWorks := slices.DeleteFunc(s.Of(work), s.IsCurrent)
	if current := s.Current(work); current != nil && (onHub || s.Ours(current)) {
		appliedWorks = slices.Insert(appliedWorks, 0, current)
	}
	return appliedWorks
}

func (s *Store) nameFor(work string) string { return s.identity.HubHash + "-" + work }

func (s *Store) get(name string) *AppliedWork {
	appliedWork, _ := s.mirror.Get(types.NamespacedName{Name: name})
	return appliedWork
}

func (s *Store) decode(raw []byte, previous *AppliedWork) (*AppliedWork, error) {
	var applied workv1.AppliedManifestWork
	if err := mirror.Unmarshal(raw, &applied); err != nil {
		return nil, fmt.Errorf("decode AppliedManifestWork: %w", err)
	}
	applied.ManagedFields = nil
	appliedWork := &AppliedWork{ObjectMeta: applied.ObjectMeta, Spec: applied.Spec, EvictionStart: applied.Status.EvictionStartTime, Items: map[manifest.Key]Item{}}
	for _, r := range applied.Status.AppliedResources {
		appliedWork.Items[manifest.Key(r.ResourceIdentifier)] = Item{Version: r.Version, UID: types.UID(r.UID)}
	}
	if !slices.Contains(applied.Finalizers, workv1.AppliedManifestWorkFinalizer) {
		appliedWork.FinalizerMissingSince = new(s.clock.Now())
		if previous != nil && previous.FinalizerMissingSince != nil {
			appliedWork.FinalizerMissingSince = previous.FinalizerMissingSince
		}
	}
	text, recorded := applied.Annotations[RecordKey]
	var err error
	if appliedWork.Record, err = decodeRecord(text); err != nil {
		if recorded {
			s.log.Error(err, "Rebuilding an unreadable record from the inventory", "appliedManifestWork", appliedWork.Name)
		}
		// OCM's agent keeps no record. Whatever it lists, it has won.
		appliedWork.Record = Record{Tier: v1alpha1.DefaultTier, Objects: map[ID]*ObjectState{}}
		for key := range appliedWork.Items {
			appliedWork.Record.Objects[IDOf(key)] = &ObjectState{Standing: Wins}
		}
	}
	s.index.add(appliedWork)
	return appliedWork, nil
}

// Delete starts the deletion of an AppliedManifestWork, and returns the AppliedManifestWork if it lingers.
func (s *Store) Delete(ctx context.Context, appliedWork *AppliedWork) (*AppliedWork, error) {
	if appliedWork.DeletionTimestamp != nil {
		return appliedWork, nil
	}
	if s.dryRun {
		return s.keep(appliedWork, func(next *AppliedWork) { next.DeletionTimestamp = new(metav1.NewTime(s.clock.Now())) }), nil
	}
	sent := s.mirror.Now()
	raw, err := s.api.Delete(appliedWork.Name, appliedWork, nil).Do(ctx)
	if err != nil {
		return nil, fmt.Errorf("delete the AppliedManifestWork: %w", err)
	}
	var gone metav1.Status
	if json.Unmarshal(raw, &gone) == nil && gone.Kind == "Status" && gone.Details != nil {
		s.mirror.ObserveDeleted(types.NamespacedName{Name: appliedWork.Name}, gone.Details.UID)
		return nil, nil
	}
	return s.mirror.Observe(raw, sent)
}

// Finish removes the finalizer of an AppliedManifestWork that is being deleted.
func (s *Store) Finish(ctx context.Context, appliedWork *AppliedWork) error {
	if s.dryRun {
		s.Hide(appliedWork)
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(appliedWork.Finalizers), func(f string) bool { return f == workv1.AppliedManifestWorkFinalizer })
	if len(others) == len(appliedWork.Finalizers) {
		return nil
	}
	_, err := s.patch(ctx, appliedWork, patch{Metadata: kube.Metadata{Finalizers: &others}})
	if err != nil && !kube.Gone(err) {
		return fmt.Errorf("remove the AppliedManifestWork's finalizer: %w", err)
	}
	if len(others) == 0 {
		s.mirror.ObserveDeleted(types.NamespacedName{Name: appliedWork.Name}, appliedWork.UID)
	}
	return nil
}

// patch is a merge patch on an AppliedManifestWork.
type patch struct {
	Metadata kube.Metadata                   `json:"metadata"`
	Spec     *workv1.AppliedManifestWorkSpec `json:"spec,omitempty"`
	Status   *statusPatch                    `json:"status,omitempty"`
}

type statusPatch struct {
	AppliedResources  []workv1.AppliedManifestResourceMeta `json:"appliedResources"`
	EvictionStartTime *metav1.Time                         `json:"evictionStartTime"`
}

func listOf(items map[manifest.Key]Item) []workv1.AppliedManifestResourceMeta {
	keys := slices.SortedFunc(maps.Keys(items), func(a, b manifest.Key) int {
		// OCM sorts by version before resource.
		if a.Group == b.Group && items[a].Version != items[b].Version {
			return slices.Compare([]byte(items[a].Version), []byte(items[b].Version))
		}
		return a.Compare(b)
	})
	var list []workv1.AppliedManifestResourceMeta
	for _, key := range keys {
		list = append(list, workv1.AppliedManifestResourceMeta{
			ResourceIdentifier: workv1.ResourceIdentifier(key), Version: items[key].Version, UID: string(items[key].UID),
		})
	}
	return list
}

// patch fails with a conflict unless the AppliedManifestWork is still as it was read.
func (s *Store) patch(ctx context.Context, appliedWork *AppliedWork, body patch, subresource ...string) (*AppliedWork, error) {
	body.Metadata.UID, body.Metadata.ResourceVersion = appliedWork.UID, appliedWork.ResourceVersion
	return kube.Observe(ctx, s.api.Patch(appliedWork.Name, types.MergePatchType, body, subresource...).WithoutWarnings(), s.mirror)
}
