package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	// quickRelease is how many objects are deleted within about a second.
	quickRelease = 50
	// finalizerGrace outlasts the pods of a Klusterlet that is being deleted, which have 30 s to stop.
	finalizerGrace = 2 * time.Minute
)

// deletion is a pass over a work that is deleted on the hub.
type deletion struct {
	*pass
	work *workv1.ManifestWork
}

// run releases the work's objects, and then lets the work go.
func (d deletion) run(ctx context.Context) error {
	if !slices.Contains(d.work.Finalizers, workv1.ManifestWorkFinalizer) || !d.hub.Connected() {
		return nil
	}
	away, err := d.whileAway(ctx)
	if err != nil {
		return err
	}
	if away {
		return d.keepObjects(ctx)
	}
	// A work that is gone in a moment isn't worth a write to say that it is going.
	lingers := len(d.work.Finalizers) > 1 || len(d.work.Status.ResourceStatus.Manifests) > quickRelease
	if lingers && !meta.IsStatusConditionTrue(d.work.Status.Conditions, workv1.WorkDeleting) {
		if d.work, err = d.hub.WriteStatus(ctx, d.work, health.Deleting(d.work.Status, d.work.Generation, nil, d.clock.Now())); err != nil {
			return err
		}
	}
	blockers, err := d.release(ctx, d.subject(ctx))
	if err != nil {
		return err
	}
	if len(blockers) > 0 {
		return d.writeStatus(ctx, d.work, health.Deleting(d.work.Status, d.work.Generation, blockers, d.clock.Now()), nil)
	}
	if err := d.inventory.Err(); err != nil {
		// An AppliedManifestWork that was created without a reply may not have been seen.
		return err
	}
	if err := d.hub.RemoveFinalizer(ctx, d.work); err != nil {
		return err
	}
	d.log.Info("Work deleted", "work", d.name)
	d.forget(d.name)
	return nil
}

// release returns what the deletion waits for: its dependents, its hooks, or its objects.
func (d deletion) release(ctx context.Context, subject apply.Work) (blockers []string, err error) {
	if blockers = d.awaitDependents(); len(blockers) > 0 {
		return blockers, nil
	}
	if blockers, err = d.runHooks(ctx, subject); len(blockers) > 0 || err != nil {
		return blockers, err
	}
	// AppliedManifestWorks from earlier hubs go too. Left to eviction, they would keep the work's objects for a while
	// and then delete them without knowing its last policy. The newest goes first, as it knows the most.
	for _, appliedWork := range d.inventory.With(d.name, true) {
		report, err := d.releaseAll(ctx, subject, appliedWork)
		if err != nil || len(report.Blockers) > 0 {
			d.next.Merge(report.Requeue)
			return report.Blockers, err
		}
	}
	return nil, nil
}

// subject returns the work with what its manifests name, which may be newer than what was applied.
func (d deletion) subject(ctx context.Context) apply.Work {
	return apply.Work{ManifestWork: d.work, OrphanAll: d.keepsWorkloads(), Listed: render.Listed(ctx, render.Input{Work: d.work, Kinds: d.kinds})}
}

// releaseAll deletes an AppliedManifestWork and releases its objects. The report has no blockers once the AppliedManifestWork is gone.
func (p *pass) releaseAll(ctx context.Context, work apply.Work, appliedWork *inventory.AppliedWork) (apply.Report, error) {
	pending := p.inventory.Edit(appliedWork)
	report, err := p.releaseWith(ctx, work, pending, p.applier.Release)
	if err != nil || len(report.Blockers) > 0 || pending.Saved == nil {
		return report, err
	}
	return report, p.inventory.Finish(ctx, pending.Saved)
}

// releaseWith marks an AppliedManifestWork as deleted, and then releases some or all of its objects. The
// update has nothing saved if the AppliedManifestWork is gone by then.
func (p *pass) releaseWith(ctx context.Context, work apply.Work, pending *inventory.PendingUpdate,
	release func(context.Context, apply.Work, *inventory.PendingUpdate) apply.Report,
) (apply.Report, error) {
	if pending.Saved.DeletionTimestamp == nil {
		report := p.applier.Orphan(ctx, work, pending)
		p.account(report)
		// Saving also makes the AppliedManifestWork this agent's, with the finalizer that keeps the garbage collector off.
		p.inventory.Adopt(pending)
		pending.RestoreFinalizer = true
		if err := pending.Save(ctx); err != nil || len(report.Blockers) > 0 {
			return report, err
		}
		var err error
		pending.Saved, err = p.inventory.Delete(ctx, pending.Saved)
		if err != nil || pending.Saved == nil {
			return report, err
		}
	}
	p.planner.WorkWritten(p.name)
	report := release(ctx, work, pending)
	p.account(report)
	p.state().awaitsOthers.Store(report.AwaitsOthers)
	if len(report.Blockers) > 0 || ctx.Err() != nil {
		return report, errors.Join(ctx.Err(), pending.Save(ctx))
	}
	return report, nil
}

// restoreFinalizers puts back the finalizers that a work's AppliedManifestWorks have lacked for finalizerGrace. OCM's operator
// removes them while it deletes a Klusterlet, and no agent would be left to remove one that was put back then.
func (p *pass) restoreFinalizers(ctx context.Context) error {
	for _, appliedWork := range p.inventory.Of(p.name) {
		if appliedWork.FinalizerMissingSince == nil || appliedWork.DeletionTimestamp != nil {
			continue
		}
		if wait := finalizerGrace - p.clock.Since(*appliedWork.FinalizerMissingSince); wait > 0 {
			p.next.Within(wait)
			continue
		}
		pending := p.inventory.Edit(appliedWork)
		pending.RestoreFinalizer = true
		if err := pending.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}
