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

// Draft is a sheet being edited.
type Draft struct {
	Record        Record
	Items         map[manifest.Key]Item
	EvictionStart *metav1.Time
	// Sheet is what was last saved. It is nil until a new draft is first saved.
	Sheet *Sheet

	store  *Store
	spec   workv1.AppliedManifestWorkSpec
	labels map[string]string
	// inherited goes into the record only once the inventory that it vouches for is saved.
	inherited *[]types.UID
}

// Edit returns a draft of a sheet.
func (s *Store) Edit(sheet *Sheet) *Draft {
	d := &Draft{
		Record: sheet.Record, Items: maps.Clone(sheet.Items), EvictionStart: sheet.EvictionStart,
		Sheet: sheet, store: s, spec: sheet.Spec,
	}
	if s.Ours(sheet) {
		s.Adopt(d)
	}
	d.Record.Notes = maps.Clone(d.Record.Notes)
	return d
}

// Open returns a draft of the sheet of a work that is on the hub. If the work has none yet, it starts
// from the predecessor, which may be nil.
func (s *Store) Open(work *workv1.ManifestWork, predecessor *Sheet) *Draft {
	current := s.Current(work.Name)
	d := &Draft{Record: Record{Tier: v1alpha1.DefaultTier, Notes: map[ID]Note{}}, Items: map[manifest.Key]Item{}, store: s}
	if current != nil {
		d = s.Edit(current)
	} else if predecessor != nil {
		d = s.Edit(predecessor)
	}
	if d.Record.Away {
		// The work was made anew, so its generations start again.
		d.Record.Generation, d.Record.Executor = 0, ""
	}
	d.Sheet, d.labels, d.EvictionStart, d.Record.Braked, d.Record.Away = current, work.Labels, nil, false, false
	d.Record.observe(work.Generation)
	d.spec = workv1.AppliedManifestWorkSpec{HubHash: s.identity.HubHash, ManifestWorkName: work.Name}
	s.Adopt(d)
	return d
}

// Inherit adds the objects of earlier works, with what is recorded about them, so that this work prunes
// those that it doesn't list like its own.
func (d *Draft) Inherit(predecessors []*Sheet) {
	var uids []types.UID
	for _, sheet := range predecessors {
		uids = append(uids, sheet.UID)
		if slices.Contains(d.Record.Predecessors, sheet.UID) {
			continue
		}
		for key, item := range sheet.Items {
			if _, listed := d.Items[key]; !listed {
				d.Items[key] = item
			}
		}
		for id, note := range sheet.Record.Notes {
			if _, noted := d.Record.Notes[id]; !noted {
				d.Record.Notes[id] = note
			}
		}
	}
	slices.Sort(uids)
	d.inherited = &uids
}

// Adopt makes the draft this agent's.
func (s *Store) Adopt(d *Draft) {
	d.spec.AgentID, d.Record.Agent = s.identity.id(), ""
	if s.identity.AgentID == "" {
		d.Record.Agent = s.identity.Installation
	}
}

// Note returns what is recorded about an object.
func (d *Draft) Note(key manifest.Key) Note { return d.Record.Notes[IDOf(key)] }

// Amend changes what is recorded about an object.
func (d *Draft) Amend(key manifest.Key, change func(*Note)) {
	id := IDOf(key)
	note := d.Record.Notes[id]
	change(&note)
	d.Record.Notes[id] = note
}

// Forget drops an object from the inventory and the record.
func (d *Draft) Forget(key manifest.Key) {
	delete(d.Items, key)
	delete(d.Record.Notes, IDOf(key))
}

// Save writes what has changed: the record first, then the inventory.
func (d *Draft) Save(ctx context.Context) error {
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

func (d *Draft) save(ctx context.Context) error {
	if err := d.saveRecord(ctx); err != nil {
		return fmt.Errorf("write the AppliedManifestWork: %w", err)
	}
	if maps.Equal(d.Items, d.Sheet.Items) && d.EvictionStart.Equal(d.Sheet.EvictionStart) {
		return nil
	}
	if size := sizeOf(d.Items); size > maxInventoryBytes && size > sizeOf(d.Sheet.Items) {
		return &RefusedError{fmt.Errorf("the work's inventory, with the objects that it has yet to prune, would pass the limit of %d KiB; "+
			"shorten their names, split the work, or drop objects in a revision of their own", maxInventoryBytes>>10)}
	}
	status := &statusPatch{AppliedResources: listOf(d.Items), EvictionStartTime: d.EvictionStart}
	sheet, err := d.store.patch(ctx, d.Sheet, patch{Status: status}, "status")
	if err != nil {
		return fmt.Errorf("write the AppliedManifestWork's inventory: %w", err)
	}
	d.Sheet, d.EvictionStart = sheet, sheet.EvictionStart
	return nil
}

func (d *Draft) saveRecord(ctx context.Context) error {
	text, err := d.Record.encode()
	if err != nil {
		return err
	}
	annotations := map[string]string{RecordKey: text}
	var sheet *Sheet
	if d.Sheet == nil {
		request := d.store.api.Create(workv1.AppliedManifestWork{
			TypeMeta: metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: Kind},
			ObjectMeta: metav1.ObjectMeta{
				Name: d.store.nameFor(d.spec.ManifestWorkName), Labels: d.labels, Annotations: annotations,
				Finalizers: []string{workv1.AppliedManifestWorkFinalizer},
			},
			Spec: d.spec,
		})
		sheet, err = kube.Observe(ctx, request.WithoutWarnings(), d.store.sheets)
	} else {
		finalizers := d.Sheet.Finalizers
		if d.Sheet.DeletionTimestamp == nil && !slices.Contains(finalizers, workv1.AppliedManifestWorkFinalizer) {
			finalizers = append(slices.Clone(finalizers), workv1.AppliedManifestWorkFinalizer)
		}
		if text == d.Sheet.Annotations[RecordKey] && d.spec == d.Sheet.Spec && len(finalizers) == len(d.Sheet.Finalizers) {
			return nil
		}
		sheet, err = d.store.patch(ctx, d.Sheet, patch{Metadata: kube.Metadata{Annotations: annotations, Finalizers: &finalizers}, Spec: &d.spec})
	}
	if err == nil {
		d.Sheet = sheet
	}
	return err
}
