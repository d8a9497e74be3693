package agent

import (
	"cmp"
	"context"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// whileAway reports whether a replica set's work was deleted while the hub had this cluster down as
// unavailable. OCM does that to every cluster that it can't reach, and sends a new work when it returns.
func (d deletion) whileAway(ctx context.Context) (bool, error) {
	appliedWork, state := d.inventory.Latest(d.name), d.state()
	if manifest.ReplicaSetOf(d.work) == "" || appliedWork == nil || appliedWork.DeletionTimestamp != nil || state.releasing == d.work.UID {
		return false, nil
	}
	if appliedWork.Record.Away {
		return true, nil
	}
	cluster, err := d.hub.FetchCluster(ctx)
	if refused(err) {
		// A hub that has just started refuses everything for a moment. One that goes on refusing has answered.
		if state.refusedSince.IsZero() {
			state.refusedSince = d.clock.Now()
		}
		if d.clock.Since(state.refusedSince) >= d.config.ReadGrace {
			// If it has shown the cluster before, something is wrong with it, and the objects are better kept.
			return d.hub.LastSeenCluster() != nil, nil
		}
	}
	if err != nil {
		return false, err
	}
	// A cluster that is leaving gets no successor.
	if cluster != nil && !liveness.Leaving(cluster) && prune.WasAway(cluster, d.work.DeletionTimestamp.Time) {
		return true, nil
	}
	state.releasing = d.work.UID
	return false, nil
}

// keepObjects removes the work's finalizer and keeps its objects, as those of a work that has vanished.
func (d deletion) keepObjects(ctx context.Context) error {
	subject := d.subject(ctx)
	for _, appliedWork := range d.inventory.With(d.name, true) {
		pending := d.inventory.Edit(appliedWork)
		d.inventory.Adopt(pending)
		d.applier.RecordPolicy(subject, pending)
		pending.Record.Away, pending.Record.Executor = true, manifest.ExecutorOf(d.work)
		if err := pending.Save(ctx); err != nil {
			return err
		}
	}
	if err := d.hub.RemoveFinalizer(ctx, d.work); err != nil {
		return err
	}
	d.log.Info("Work deleted while the cluster was away; its objects wait for its successor", "work", d.name)
	d.planner.WorkChanged(d.name)
	for successor := range d.planner.Snapshot().WorksOf(manifest.ReplicaSetOf(d.work)) {
		d.queue.Add(successor.Name)
	}
	return nil
}

// predecessorsOf returns the AppliedManifestWorks of the works that the hub deleted while the cluster was
// away, and whose place a replica set's work takes.
func predecessorsOf(store *inventory.Store, work *workv1.ManifestWork) []*inventory.AppliedWork {
	set := manifest.ReplicaSetOf(work)
	if set == "" {
		return nil
	}
	return slices.DeleteFunc(store.AwayFrom(set), func(appliedWork *inventory.AppliedWork) bool {
		return appliedWork.Record.Executor != manifest.ExecutorOf(work) || appliedWork.Spec.ManifestWorkName == work.Name
	})
}

// inherit takes over the predecessors' objects and records. A work that has no past of its own gets their stored revisions
// too, which would otherwise go with them.
func (s *syncPass) inherit(ctx context.Context) error {
	last := s.pending.Inherit(s.subject.Predecessors)
	if last == nil || s.dryRun {
		return nil
	}
	entries, err := s.revisions.EntriesFor(ctx, last.UID, s.name)
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := s.pending.Save(ctx); err != nil {
		return err
	}
	for _, entry := range entries {
		entry.Owner = s.pending.Saved.Owner()
		s.revisions.Keep(entry)
	}
	return nil
}

// wakePredecessors has them evicted, once the work's saved inventory lists their objects.
func (s *syncPass) wakePredecessors() {
	for _, predecessor := range predecessorsOf(s.inventory, s.work) {
		s.queue.Add(predecessor.Spec.ManifestWorkName)
	}
}

// successorOf returns the AppliedManifestWork that has inherited another's objects, or nil.
func successorOf(store *inventory.Store, appliedWork *inventory.AppliedWork) *inventory.AppliedWork {
	if !appliedWork.Record.Away {
		return nil
	}
	return cmp.Or(store.Successors(appliedWork.UID)...)
}
