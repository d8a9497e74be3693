package agent

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
			state.refusedSince = time.Now()
		}
		if time.Since(state.refusedSince) >= a.config.ReadGrace {
			err = nil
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
		draft.Record.Away = true
		if err := draft.Save(ctx); err != nil {
			return err
		}
	}
	if err := a.hub.RemoveFinalizer(ctx, work); err != nil {
		return err
	}
	a.log.Info("Work deleted while the cluster was away; its objects wait for its successor", "work", work.Name)
	if len(a.planner.TargetsOf(work.Name)) > 0 {
		a.planner.TouchAll()
	}
	a.workChanged(work.Name)
	return nil
}

// succeeded reports whether the replica set of a work that was deleted while the cluster was away has sent
// another, which is healthy. That one has adopted all that it needs, and no old pod needs the rest.
func (a *Agent) succeeded(sheet *inventory.Sheet) bool {
	if !sheet.Record.Away {
		return false
	}
	successor := a.hub.WorkOfSet(manifest.ReplicaSetOf(sheet))
	if successor == nil {
		return false
	}
	progressing := meta.FindStatusCondition(successor.Status.Conditions, workv1.WorkProgressing)
	return progressing != nil && progressing.Status == metav1.ConditionFalse && progressing.ObservedGeneration == successor.Generation
}

// wakePredecessors queues the works that wait for a replica set's work to be healthy.
func (a *Agent) wakePredecessors(work *workv1.ManifestWork) {
	set := manifest.ReplicaSetOf(work)
	if set == "" {
		return
	}
	for _, sheet := range a.sheets.All() {
		if sheet.Record.Away && manifest.ReplicaSetOf(sheet) == set {
			a.queue.Add(sheet.Spec.ManifestWorkName)
		}
	}
}
