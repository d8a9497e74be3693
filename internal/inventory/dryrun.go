package inventory

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// DryRun returns a copy of the Store as it is now. Its writes change only the copy.
func (s *Store) DryRun() *Store {
	dry := &Store{identity: s.identity, log: s.log, clock: s.clock, mirror: s.mirror.Copy(), dryRun: true, index: newIndex()}
	dry.formerIDs.Store(s.formerIDs.Load())
	for _, appliedWork := range dry.All() {
		dry.index.add(appliedWork)
	}
	return dry
}

// Hide has a DryRun go on as if an AppliedManifestWork didn't exist.
func (s *Store) Hide(appliedWork *AppliedWork) {
	s.mirror.Untrack(types.NamespacedName{Name: appliedWork.Name})
	s.unindex(appliedWork.Name)
}

// keep stores an AppliedManifestWork in a DryRun, as it is after a change.
func (s *Store) keep(appliedWork *AppliedWork, change func(*AppliedWork)) *AppliedWork {
	next := *appliedWork
	change(&next)
	s.mirror.Set(types.NamespacedName{Name: next.Name}, &next)
	s.index.add(&next)
	return &next
}

// keepRecord is saveRecord for a DryRun.
func (u *PendingUpdate) keepRecord(text string) error {
	saved := u.Saved
	if saved != nil && text == saved.Annotations[RecordKey] && u.spec == saved.Spec {
		return nil
	}
	record, err := decodeRecord(text)
	if err != nil {
		return err
	}
	if saved == nil {
		saved = &AppliedWork{ObjectMeta: metav1.ObjectMeta{
			Name: u.store.nameFor(u.spec.ManifestWorkName), Labels: u.labels, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(u.store.clock.Now()),
		}, Items: map[manifest.Key]Item{}}
	}
	u.Saved = u.store.keep(saved, func(next *AppliedWork) {
		next.Annotations, next.Record, next.Spec, next.FinalizerMissingSince = map[string]string{RecordKey: text}, record, u.spec, nil
		if !slices.Contains(next.Finalizers, workv1.AppliedManifestWorkFinalizer) {
			next.Finalizers = append(slices.Clone(next.Finalizers), workv1.AppliedManifestWorkFinalizer)
		}
	})
	return nil
}

// keepItems is the second write of a save, for a DryRun.
func (u *PendingUpdate) keepItems() *AppliedWork {
	return u.store.keep(u.Saved, func(next *AppliedWork) { next.Items, next.EvictionStart = maps.Clone(u.Items), u.EvictionStart })
}
