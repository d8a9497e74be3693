package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/hub/placement"
	"github.com/bespoke-agent/bespoke/hub/rollout"
)

// batch bounds the writes of each kind that one plan stands for, so that a failure stops a large step midway.
const batch = 100

// pass is one reconcile of one set. Every write in it queues the next, which reports what the write did.
type pass struct {
	*roller
	set    *replicaSet
	memory *memory
}

func (p *pass) roll(ctx context.Context) (time.Time, error) {
	if !slices.Contains(p.set.Finalizers, workv1alpha1.ManifestWorkReplicaSetFinalizer) {
		return time.Time{}, p.setFinalizers(ctx, append(slices.Clone(p.set.Finalizers), workv1alpha1.ManifestWorkReplicaSetFinalizer))
	}
	plan := p.plan(p.cachedPlacements())
	if p.memory.doubtSoaked(plan) {
		return time.Now(), nil
	}
	p.metrics.observe(nameOf(p.set), plan)
	if err := p.confirmSet(ctx, plan); err != nil {
		return plan.Next, err
	}
	failed := cmp.Or(
		each(limited(plan.Record), func(record rollout.Record) error { return p.record(ctx, record) }),
		each(limited(plan.Start), func(c *rollout.Cluster) error { return p.start(ctx, c) }),
		p.prune(ctx, plan),
	)
	next, err := p.report(ctx, plan)
	if len(plan.Start) > 0 && failed == nil {
		// A refusal changes the plan without changing any object.
		next = time.Now().Add(gather)
	}
	return earliest(next, plan.Next), cmp.Or(failed, err)
}

func limited[T any](items []T) []T { return items[:min(len(items), batch)] }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (p *pass) plan(selection func(string) (placement.Selection, error)) *rollout.Plan {
	return rollout.Make(rollout.Input{Set: p.set.Set, Select: selection, Works: p.worksOf(p.set), Refusals: p.memory.refusals, Now: time.Now()})
}

func (p *pass) cachedPlacements() func(string) (placement.Selection, error) {
	var names []string
	for _, ref := range p.set.Spec.PlacementRefs {
		names = append(names, ref.Name)
	}
	v, err := p.cached(p.set.Namespace, names...)
	if err != nil {
		return func(string) (placement.Selection, error) {
			return placement.Selection{}, fmt.Errorf("can't be read: %w", err)
		}
	}
	return v.selection
}

// confirmSet keeps a revision that has just been reverted, or a placement that has just been put back,
// from being acted on.
func (p *pass) confirmSet(ctx context.Context, plan *rollout.Plan) error {
	if len(plan.Start)+len(plan.Delete) == 0 {
		return nil
	}
	live, err := p.sets.refresh(ctx, nameOf(p.set))
	if err == nil && (live == nil || live.ResourceVersion != p.set.ResourceVersion) {
		return errStale
	}
	return err
}

// prune deletes the works that a plan from the server's own placements and fleet would delete too.
func (p *pass) prune(ctx context.Context, plan *rollout.Plan) error {
	if len(plan.Delete) == 0 {
		return nil
	}
	v, err := p.live(ctx, p.set.Namespace)
	if err != nil {
		return err
	}
	confirmed := p.plan(v.selection).Delete
	if len(confirmed) == 0 {
		return errStale
	}
	return each(limited(confirmed), func(w *rollout.Work) error { return p.remove(ctx, w) })
}

// finalize deletes a deleted set's works and lets the set go, at once or after them.
func (p *pass) finalize(ctx context.Context) (time.Time, error) {
	if !slices.Contains(p.set.Finalizers, workv1alpha1.ManifestWorkReplicaSetFinalizer) {
		return time.Time{}, nil
	}
	works := p.worksOf(p.set)
	if !slices.ContainsFunc(works, p.holdsUp) {
		// A work that the mirror has yet to see would be left behind for good.
		var err error
		if works, err = p.works.fetch(ctx, "", rollout.OwnerLabel+"="+p.set.owner()); err != nil {
			return time.Time{}, err
		}
	}
	if !slices.ContainsFunc(works, p.holdsUp) {
		return time.Time{}, p.setFinalizers(ctx, slices.DeleteFunc(slices.Clone(p.set.Finalizers), func(finalizer string) bool {
			return finalizer == workv1alpha1.ManifestWorkReplicaSetFinalizer
		}))
	}
	living := slices.DeleteFunc(slices.Clone(works), func(w *rollout.Work) bool { return w.DeletionTimestamp != nil })
	failed := each(limited(living), func(w *rollout.Work) error { return p.remove(ctx, w) })
	if len(living) > 0 && failed == nil {
		return time.Now().Add(gather), nil
	}
	next, err := p.writeStatus(ctx, p.set.Deleting(works, time.Now()))
	return next, cmp.Or(failed, err)
}

func (p *pass) holdsUp(w *rollout.Work) bool {
	return w.DeletionTimestamp == nil || p.set.Spec.CascadeDeletionPolicy == workv1alpha1.Foreground
}

func (p *pass) setFinalizers(ctx context.Context, finalizers []string) error {
	_, err := p.sets.patch(ctx, p.set, []change{put("/metadata/finalizers", finalizers)})
	return err
}
