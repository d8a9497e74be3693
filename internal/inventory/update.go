package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// maxInventoryBytes leaves room for the record within etcd's 1.5 MiB.
const maxInventoryBytes = 1200 << 10

// RefusedError reports an AppliedManifestWork that can't be written as it is, however often that is tried.
type RefusedError struct{ error }

func (e *RefusedError) Unwrap() error { return e.error }

// sizeOf counts an intent as if it had its UID, so that an object which was created can always be recorded.
func sizeOf(items map[manifest.Key]Item) (size int) {
	const fixed = len(`{"group":"","name":"","namespace":"","resource":"","uid":"00000000-0000-0000-0000-000000000000","version":""},`)
	for key, item := range items {
		size += fixed + len(key.Group) + len(key.Resource) + len(key.Namespace) + len(key.Name) + len(item.Version)
	}
	return size
}

// PendingUpdate is a change to an AppliedManifestWork that has yet to be saved.
type PendingUpdate struct {
	Record        Record
	Items         map[manifest.Key]Item
	EvictionStart *metav1.Time
	// RestoreFinalizer puts back a finalizer that was removed. Without it, only a change of agent ID does.
	RestoreFinalizer bool
	// Saved is the AppliedManifestWork as last written. It is nil until a new one is first saved.
	Saved *AppliedWork

	store  *Store
	spec   workv1.AppliedManifestWorkSpec
	labels map[string]string
	// inherited goes into the record only once the inventory that it vouches for is saved.
	inherited *[]types.UID
}

// Edit starts an update of an AppliedManifestWork.
func (s *Store) Edit(appliedWork *AppliedWork) *PendingUpdate {
	u := &PendingUpdate{
		Record: appliedWork.Record, Items: maps.Clone(appliedWork.Items), EvictionStart: appliedWork.EvictionStart,
		Saved: appliedWork, store: s, spec: appliedWork.Spec,
	}
	if s.Ours(appliedWork) {
		s.Adopt(u)
	}
	u.Record.Objects = maps.Clone(u.Record.Objects)
	return u
}

// Open starts an update of the AppliedManifestWork of a work that is on the hub. If the work has none yet, it starts
// from the predecessor, which may be nil.
func (s *Store) Open(work *workv1.ManifestWork, predecessor *AppliedWork) *PendingUpdate {
	current := s.Current(work.Name)
	u := &PendingUpdate{Record: Record{Tier: v1alpha1.DefaultTier, Objects: map[ID]*ObjectState{}}, Items: map[manifest.Key]Item{}, store: s}
	if current != nil {
		u = s.Edit(current)
	} else if predecessor != nil {
		u = s.Edit(predecessor)
	}
	if u.Record.Away {
		// The work was made anew, so its generations start again.
		u.Record.Generation, u.Record.Executor = 0, ""
	}
	u.Saved, u.labels, u.EvictionStart, u.Record.EvictionStopped, u.Record.Away = current, work.Labels, nil, false, false
	u.Record.observe(work.Generation)
	u.Record.RunsAs = manifest.ExecutorOf(work)
	u.spec = workv1.AppliedManifestWorkSpec{HubHash: s.identity.HubHash, ManifestWorkName: work.Name}
	s.Adopt(u)
	return u
}

// Inherit adds the objects of earlier works, with what is recorded about them, so that this work prunes
// those that it doesn't list like its own. If the work has started no revision, it goes on from the latest of
// them, which is returned.
func (u *PendingUpdate) Inherit(predecessors []*AppliedWork) (continued *AppliedWork) {
	unstarted := u.Record.Order.Revision == ""
	var uids []types.UID
	for _, appliedWork := range predecessors {
		uids = append(uids, appliedWork.UID)
		if slices.Contains(u.Record.Predecessors, appliedWork.UID) {
			continue
		}
		// The hooks' runs come along with the objects' states, so their serials must not be used again.
		if appliedWork.Record.Order.Serial > u.Record.Order.Serial {
			u.Record.Order = appliedWork.Record.Order
		}
		if unstarted && (continued == nil || continued.CreationTimestamp.Before(&appliedWork.CreationTimestamp)) {
			continued = appliedWork
		}
		for key, item := range appliedWork.Items {
			if _, listed := u.Items[key]; !listed {
				u.Items[key] = item
			}
		}
		for id, state := range appliedWork.Record.Objects {
			if _, recorded := u.Record.Objects[id]; !recorded {
				u.Record.Objects[id] = state
			}
		}
	}
	slices.Sort(uids)
	u.inherited = &uids
	if continued != nil {
		last, serial := continued.Record, u.Record.Order.Serial
		u.Record.Order, u.Record.Tier, u.Record.Runs, u.Record.Rollback, u.Record.Releases = last.Order, last.Tier, last.Runs, last.Rollback, last.Releases
		u.Record.Order.Serial = serial
	}
	return continued
}

// Adopt makes the AppliedManifestWork this agent's.
func (s *Store) Adopt(u *PendingUpdate) {
	u.spec.AgentID, u.Record.Agent = s.identity.id(), ""
	if s.identity.AgentID == "" {
		u.Record.Agent = s.identity.Installation
	}
}

// State returns what is recorded about an object.
func (u *PendingUpdate) State(key manifest.Key) ObjectState { return u.Record.State(key) }

// Update changes what is recorded about an object.
func (u *PendingUpdate) Update(key manifest.Key, change func(*ObjectState)) {
	state := u.State(key)
	change(&state)
	u.Record.Objects[IDOf(key)] = &state
}

// Forget drops an object from the inventory and the record.
func (u *PendingUpdate) Forget(key manifest.Key) {
	delete(u.Items, key)
	delete(u.Record.Objects, IDOf(key))
}

// Save writes what has changed: the record first, then the inventory.
func (u *PendingUpdate) Save(ctx context.Context) error {
	err := u.save(ctx)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return &RefusedError{err}
	}
	if err != nil {
		return err
	}
	if u.inherited != nil {
		u.Record.Predecessors, u.inherited = *u.inherited, nil
	}
	return nil
}

func (u *PendingUpdate) save(ctx context.Context) error {
	if err := u.saveRecord(ctx); err != nil {
		return fmt.Errorf("write the AppliedManifestWork: %w", err)
	}
	if maps.Equal(u.Items, u.Saved.Items) && u.EvictionStart.Equal(u.Saved.EvictionStart) {
		return nil
	}
	if size := sizeOf(u.Items); size > maxInventoryBytes && size > sizeOf(u.Saved.Items) {
		return &RefusedError{fmt.Errorf("the work's inventory, with the objects that it has yet to prune, would pass the limit of %d KiB; "+
			"shorten their names, split the work, or drop objects in a revision of their own", maxInventoryBytes>>10)}
	}
	if u.store.dryRun {
		u.Saved = u.keepItems()
		return nil
	}
	status := &statusPatch{AppliedResources: listOf(u.Items), EvictionStartTime: u.EvictionStart}
	appliedWork, err := u.store.patch(ctx, u.Saved, patch{Status: status}, "status")
	if err != nil {
		return fmt.Errorf("write the AppliedManifestWork's inventory: %w", err)
	}
	u.Saved, u.EvictionStart = appliedWork, appliedWork.EvictionStart
	return nil
}

func (u *PendingUpdate) saveRecord(ctx context.Context) error {
	text, err := u.Record.encode()
	if err != nil {
		return err
	}
	if u.store.dryRun {
		return u.keepRecord(text)
	}
	annotations := map[string]string{RecordKey: text}
	var appliedWork *AppliedWork
	if u.Saved == nil {
		request := u.store.api.Create(workv1.AppliedManifestWork{
			TypeMeta: metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: Kind},
			ObjectMeta: metav1.ObjectMeta{
				Name: u.store.nameFor(u.spec.ManifestWorkName), Labels: u.labels, Annotations: annotations,
				Finalizers: []string{workv1.AppliedManifestWorkFinalizer},
			},
			Spec: u.spec,
		})
		appliedWork, err = kube.Observe(ctx, request.WithoutWarnings(), u.store.mirror)
	} else {
		finalizers := u.Saved.Finalizers
		restore := u.RestoreFinalizer || u.spec.AgentID != u.Saved.Spec.AgentID
		if restore && u.Saved.DeletionTimestamp == nil && u.Saved.FinalizerMissingSince != nil {
			finalizers = append(slices.Clone(finalizers), workv1.AppliedManifestWorkFinalizer)
		}
		if text == u.Saved.Annotations[RecordKey] && u.spec == u.Saved.Spec && len(finalizers) == len(u.Saved.Finalizers) {
			return nil
		}
		appliedWork, err = u.store.patch(ctx, u.Saved, patch{Metadata: kube.Metadata{Annotations: annotations, Finalizers: &finalizers}, Spec: &u.spec})
	}
	if err == nil {
		u.Saved = appliedWork
	}
	return err
}
