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
	d := &PendingUpdate{
		Record: appliedWork.Record, Items: maps.Clone(appliedWork.Items), EvictionStart: appliedWork.EvictionStart,
		Saved: appliedWork, store: s, spec: appliedWork.Spec,
	}
	if s.Ours(appliedWork) {
		s.Adopt(d)
	}
	d.Record.Objects = maps.Clone(d.Record.Objects)
	return d
}

// Open starts an update of the AppliedManifestWork of a work that is on the hub. If the work has none yet, it starts
// from the predecessor, which may be nil.
func (s *Store) Open(work *workv1.ManifestWork, predecessor *AppliedWork) *PendingUpdate {
	current := s.Current(work.Name)
	d := &PendingUpdate{Record: Record{Tier: v1alpha1.DefaultTier, Objects: map[ID]*ObjectState{}}, Items: map[manifest.Key]Item{}, store: s}
	if current != nil {
		d = s.Edit(current)
	} else if predecessor != nil {
		d = s.Edit(predecessor)
	}
	if d.Record.Away {
		// The work was made anew, so its generations start again.
		d.Record.Generation, d.Record.Executor = 0, ""
	}
	d.Saved, d.labels, d.EvictionStart, d.Record.EvictionStopped, d.Record.Away = current, work.Labels, nil, false, false
	d.Record.observe(work.Generation)
	d.Record.RunsAs = manifest.ExecutorOf(work)
	d.spec = workv1.AppliedManifestWorkSpec{HubHash: s.identity.HubHash, ManifestWorkName: work.Name}
	s.Adopt(d)
	return d
}

// Inherit adds the objects of earlier works, with what is recorded about them, so that this work prunes
// those that it doesn't list like its own. If the work has started no revision, it goes on from the latest of
// them, which is returned.
func (d *PendingUpdate) Inherit(predecessors []*AppliedWork) (continued *AppliedWork) {
	unstarted := d.Record.Order.Revision == ""
	var uids []types.UID
	for _, appliedWork := range predecessors {
		uids = append(uids, appliedWork.UID)
		if slices.Contains(d.Record.Predecessors, appliedWork.UID) {
			continue
		}
		// The hooks' runs come along with the objects' states, so their serials must not be used again.
		if appliedWork.Record.Order.Serial > d.Record.Order.Serial {
			d.Record.Order = appliedWork.Record.Order
		}
		if unstarted && (continued == nil || continued.CreationTimestamp.Before(&appliedWork.CreationTimestamp)) {
			continued = appliedWork
		}
		for key, item := range appliedWork.Items {
			if _, listed := d.Items[key]; !listed {
				d.Items[key] = item
			}
		}
		for id, state := range appliedWork.Record.Objects {
			if _, recorded := d.Record.Objects[id]; !recorded {
				d.Record.Objects[id] = state
			}
		}
	}
	slices.Sort(uids)
	d.inherited = &uids
	if continued != nil {
		last, serial := continued.Record, d.Record.Order.Serial
		d.Record.Order, d.Record.Tier, d.Record.Runs, d.Record.Rollback, d.Record.Releases = last.Order, last.Tier, last.Runs, last.Rollback, last.Releases
		d.Record.Order.Serial = serial
	}
	return continued
}

// Adopt makes the AppliedManifestWork this agent's.
func (s *Store) Adopt(d *PendingUpdate) {
	d.spec.AgentID, d.Record.Agent = s.identity.id(), ""
	if s.identity.AgentID == "" {
		d.Record.Agent = s.identity.Installation
	}
}

// State returns what is recorded about an object.
func (d *PendingUpdate) State(key manifest.Key) ObjectState { return d.Record.State(key) }

// Update changes what is recorded about an object.
func (d *PendingUpdate) Update(key manifest.Key, change func(*ObjectState)) {
	state := d.State(key)
	change(&state)
	d.Record.Objects[IDOf(key)] = &state
}

// Forget drops an object from the inventory and the record.
func (d *PendingUpdate) Forget(key manifest.Key) {
	delete(d.Items, key)
	delete(d.Record.Objects, IDOf(key))
}

// Save writes what has changed: the record first, then the inventory.
func (d *PendingUpdate) Save(ctx context.Context) error {
	err := d.save(ctx)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return &RefusedError{err}
	}
	if err != nil {
		return err
	}
	if d.inherited != nil {
		d.Record.Predecessors, d.inherited = *d.inherited, nil
	}
	return nil
}

func (d *PendingUpdate) save(ctx context.Context) error {
	if err := d.saveRecord(ctx); err != nil {
		return fmt.Errorf("write the AppliedManifestWork: %w", err)
	}
	if maps.Equal(d.Items, d.Saved.Items) && d.EvictionStart.Equal(d.Saved.EvictionStart) {
		return nil
	}
	if size := sizeOf(d.Items); size > maxInventoryBytes && size > sizeOf(d.Saved.Items) {
		return &RefusedError{fmt.Errorf("the work's inventory, with the objects that it has yet to prune, would pass the limit of %d KiB; "+
			"shorten their names, split the work, or drop objects in a revision of their own", maxInventoryBytes>>10)}
	}
	if d.store.dryRun {
		d.Saved = d.keepItems()
		return nil
	}
	status := &statusPatch{AppliedResources: listOf(d.Items), EvictionStartTime: d.EvictionStart}
	appliedWork, err := d.store.patch(ctx, d.Saved, patch{Status: status}, "status")
	if err != nil {
		return fmt.Errorf("write the AppliedManifestWork's inventory: %w", err)
	}
	d.Saved, d.EvictionStart = appliedWork, appliedWork.EvictionStart
	return nil
}

func (d *PendingUpdate) saveRecord(ctx context.Context) error {
	text, err := d.Record.encode()
	if err != nil {
		return err
	}
	if d.store.dryRun {
		return d.keepRecord(text)
	}
	annotations := map[string]string{RecordKey: text}
	var appliedWork *AppliedWork
	if d.Saved == nil {
		request := d.store.api.Create(workv1.AppliedManifestWork{
			TypeMeta: metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: Kind},
			ObjectMeta: metav1.ObjectMeta{
				Name: d.store.nameFor(d.spec.ManifestWorkName), Labels: d.labels, Annotations: annotations,
				Finalizers: []string{workv1.AppliedManifestWorkFinalizer},
			},
			Spec: d.spec,
		})
		appliedWork, err = kube.Observe(ctx, request.WithoutWarnings(), d.store.mirror)
	} else {
		finalizers := d.Saved.Finalizers
		restore := d.RestoreFinalizer || d.spec.AgentID != d.Saved.Spec.AgentID
		if restore && d.Saved.DeletionTimestamp == nil && d.Saved.FinalizerMissingSince != nil {
			finalizers = append(slices.Clone(finalizers), workv1.AppliedManifestWorkFinalizer)
		}
		if text == d.Saved.Annotations[RecordKey] && d.spec == d.Saved.Spec && len(finalizers) == len(d.Saved.Finalizers) {
			return nil
		}
		appliedWork, err = d.store.patch(ctx, d.Saved, patch{Metadata: kube.Metadata{Annotations: annotations, Finalizers: &finalizers}, Spec: &d.spec})
	}
	if err == nil {
		d.Saved = appliedWork
	}
	return err
}
