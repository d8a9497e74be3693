package agent

import (
	"context"
	"errors"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// deletedWhileAway reports whether a replica set's work was deleted while the hub had this cluster down as
// unavailable. OCM does that to every cluster that it can't reach, and sends a new work when it returns.
func (a *Agent) deletedWhileAway(ctx context.Context, work *workv1.ManifestWork) (bool, error) {
	sheet, state := a.sheets.Latest(work.Name), a.stateOf(work.Name)
	if manifest.ReplicaSetOf(work) == "" || sheet == nil || sheet.DeletionTimestamp != nil || state.releasing == work.UID {
		return false, nil
	}
	if sheet.Record.Away {
		return true, nil
	}
	cluster, err := a.hub.FetchCluster(ctx)
	if unreadable, failed := errors.AsType[*hubclient.UnreadableError](err); failed && unreadable.Refused() {
		// A hub that has just started refuses everything for a moment. One that goes on refusing has answered.
		if state.refusedSince.IsZero() {
			state.refusedSince = a.clock.Now()
		}
		if a.clock.Since(state.refusedSince) >= a.config.ReadGrace {
			// If it has shown the cluster before, something is wrong with it, and the objects are better kept.
			return a.hub.HasSeenCluster(), nil
		}
	}
	if err != nil {
		return false, err
	}
	if cluster != nil && prune.WasAway(cluster, work.DeletionTimestamp.Time) {
		return true, nil
	}
	state.releasing = work.UID
	return false, nil
}

// letGo removes the finalizer of a deleted work and keeps its objects, as those of a work that has vanished.
func (a *Agent) letGo(ctx context.Context, work *workv1.ManifestWork) error {
	subject := a.deleted(work)
	for _, sheet := range a.sheets.With(work.Name, true) {
		draft := a.sheets.Edit(sheet)
		a.sheets.Adopt(draft)
		a.applier.RecordPolicy(subject, draft)
		draft.Record.Away, draft.Record.Executor = true, manifest.ExecutorOf(work)
		if err := draft.Save(ctx); err != nil {
			return err
		}
	}
	if err := a.hub.RemoveFinalizer(ctx, work); err != nil {
		return err
	}
	a.log.Info("Work deleted while the cluster was away; its objects wait for its successor", "work", work.Name)
	a.planner.WorkChanged(work.Name)
	if successor := a.hub.WorkOfSet(manifest.ReplicaSetOf(work)); successor != nil {
		a.queue.Add(successor.Name)
	}
	return nil
}

// predecessorsOf returns the AppliedManifestWorks of the works that the hub deleted while the cluster was
// away, and whose place a replica set's work takes.
func (a *Agent) predecessorsOf(work *workv1.ManifestWork) []*inventory.Sheet {
	set := manifest.ReplicaSetOf(work)
	if set == "" {
		return nil
	}
	return slices.DeleteFunc(a.sheets.Away(), func(sheet *inventory.Sheet) bool {
		return manifest.ReplicaSetOf(sheet) != set || sheet.Record.Executor != manifest.ExecutorOf(work) || sheet.Spec.ManifestWorkName == work.Name
	})
}

// wakePredecessors has them evicted, once the work's saved inventory lists their objects.
func (a *Agent) wakePredecessors(work *workv1.ManifestWork) {
	for _, predecessor := range a.predecessorsOf(work) {
		a.queue.Add(predecessor.Spec.ManifestWorkName)
	}
}

// successorOf returns the AppliedManifestWork that has inherited another's objects, or nil.
func (a *Agent) successorOf(sheet *inventory.Sheet) *inventory.Sheet {
	if !sheet.Record.Away {
		return nil
	}
	for _, other := range a.sheets.All() {
		if other.DeletionTimestamp == nil && slices.Contains(other.Record.Predecessors, sheet.UID) {
			return other
		}
	}
	return nil
}
