package hub

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// batch bounds the writes of each kind that follow from one plan, so that a failure stops a large step midway.
const batch = 100

// pass is one reconcile of one set. Every write in it queues the next, which reports what the write did.
type pass struct {
	*rolloutReconciler
	set    *replicaSet
	state  *setState
	writer *workWriter
	status *statusWriter
}

func (p *pass) roll(ctx context.Context) (time.Time, error) {
	if !p.set.hasFinalizer() {
		return time.Time{}, p.addFinalizer(ctx)
	}
	kept := p.state.history
	unread := kept.read(ctx, p.set)
	plan := p.cachedPlan()
	if p.state.markSoakedStale(plan) {
		return time.Now(), unread
	}
	p.metrics.observe(nameOf(p.set), plan)
	// A revision that has just been reverted or paused, or a placementRef that has just been put back, must not be acted on.
	starts := len(plan.Start)+len(plan.Restore) > 0
	if starts || len(plan.Depart)+len(plan.Delete) > 0 {
		if err := p.confirmSet(ctx); err != nil {
			return p.clock.local(plan.Next), err
		}
	}
	unrecorded := kept.write(ctx, p.set, plan, p.clock.now())
	failed := cmp.Or(
		p.ensureMarker(ctx),
		each(limited(plan.Return), func(w *rollout.Work) error { return p.writer.clearDeparture(ctx, w) }),
		each(limited(plan.Depart), func(departure rollout.Annotation) error { return p.writer.recordDeparture(ctx, departure) }),
		each(limited(plan.Record), func(stamp rollout.Annotation) error {
			return p.writer.annotate(ctx, stamp.Work, rollout.StampAnnotation, stamp.Value)
		}),
		each(limited(plan.Start), func(c *rollout.Cluster) error { return p.starter().start(ctx, c) }),
		each(limited(plan.Restore), func(c *rollout.Cluster) error { return p.writer.of(kept.completed).start(ctx, c) }),
		p.prune(ctx, plan),
	)
	next, err := p.status.report(ctx, plan)
	if starts && failed == nil {
		// A refusal changes the plan without changing any object.
		next = time.Now().Add(debounce)
	}
	return requeue.Earliest(next, p.clock.local(plan.Next), kept.nextAttempt()), cmp.Or(failed, err, p.clearApproval(ctx, plan), unread, unrecorded)
}

// starter writes the set's revision, as one that has completed if it has.
func (p *pass) starter() *workWriter {
	if completed := p.state.history.completed; completed != nil && completed.Revision == p.set.Revision {
		return p.writer.of(completed)
	}
	return p.writer
}

func limited[T any](items []T) []T { return items[:min(len(items), batch)] }

func (p *pass) plan(selection func(string) (placement.Selection, error), clusters []*clusterv1.ManagedCluster) *rollout.Plan {
	in := rollout.Input{Set: p.set.Set, Select: selection, Works: p.worksOf(p.set), Fleet: p.monitor.fleet(clusters), DepartureGrace: p.departureGrace}
	in.Now, in.Jump = p.clock.read()
	in.Refusals = p.state.refusalsBy(in.Now)
	if completed := p.state.history.completed; completed != nil {
		in.Completed = completed.Set
	}
	return rollout.Make(in)
}

// cachedPlan plans from the mirrors.
func (p *pass) cachedPlan() *rollout.Plan {
	var names []string
	for _, ref := range p.set.Spec.PlacementRefs {
		names = append(names, ref.Name)
	}
	v, err := p.cached(p.set.Namespace, names...)
	if err != nil {
		return p.plan(func(string) (placement.Selection, error) {
			return placement.Selection{}, fmt.Errorf("can't be read: %w", err)
		}, p.clusters.List())
	}
	return p.plan(v.selection, v.fleet.Clusters)
}

// confirmSet returns errStale unless the server has the same version of the set as the pass.
func (p *pass) confirmSet(ctx context.Context) error {
	live, err := p.sets.refresh(ctx, nameOf(p.set))
	if err == nil && (live == nil || live.ResourceVersion != p.set.ResourceVersion) {
		return errStale
	}
	return err
}

// prune plans again from placements and clusters read from the server, and deletes only what that plan deletes.
func (p *pass) prune(ctx context.Context, plan *rollout.Plan) error {
	if len(plan.Delete) == 0 {
		return nil
	}
	v, err := p.live(ctx, p.set.Namespace)
	if err != nil {
		return err
	}
	confirmed := p.plan(func(name string) (placement.Selection, error) { return p.finalSelection(v, name) }, v.fleet.Clusters).Delete
	if len(confirmed) == 0 {
		return errStale
	}
	return each(limited(confirmed), func(w *rollout.Work) error { return p.writer.remove(ctx, w) })
}

// finalSelection takes a placement as undecided if the scheduler is about to give a cluster its place back.
func (p *pass) finalSelection(v *view, name string) (placement.Selection, error) {
	selection, err := v.selection(name)
	if err != nil {
		return selection, err
	}
	scheduled, outcome, err := v.decide(name, p.incumbents(v, types.NamespacedName{Namespace: p.set.Namespace, Name: name}))
	if scheduled != nil && !outcome.Clusters().Equal(selection.Clusters()) {
		return placement.Selection{}, placement.ErrUndecided
	}
	return selection, err
}

// clearApproval removes an approval that covers no work any more.
func (p *pass) clearApproval(ctx context.Context, plan *rollout.Plan) error {
	if _, has := p.set.Annotations[rollout.ApprovalAnnotation]; !has || len(plan.Departures.In(rollout.Approved)) > 0 {
		return nil
	}
	return p.sets.annotate(ctx, p.set, rollout.ApprovalAnnotation, "")
}
