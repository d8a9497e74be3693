package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/hub/placement"
	"github.com/bespoke-agent/bespoke/hub/rollout"
	"github.com/bespoke-agent/bespoke/mirror"
)

const (
	// batch bounds the writes of each kind that one plan stands for, so that a failure stops a large step midway.
	batch = 100
	// statusInterval spaces the status writes that bring only new counts and messages.
	statusInterval = time.Second
	// settling is how long a placement may be undecided, as it is at every change, before a status says so.
	settling = 2 * time.Second
)

// roller carries out the plans of ManifestWorkReplicaSets.
type roller struct {
	*store
	log     logr.Logger
	metrics *metrics

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

func newRoller(s *store, log logr.Logger, metrics *metrics) *roller {
	return &roller{store: s, log: log, metrics: metrics, memories: map[types.NamespacedName]*memory{}}
}

func (r *roller) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	set, presence := r.sets.Get(name)
	if presence == mirror.Absent {
		r.forget(name)
	}
	if presence != mirror.Present || r.sets.Err() != nil || r.works.Err() != nil {
		return time.Time{}, nil //nolint:nilerr // The mirror has logged it, and queues every set once it recovers.
	}
	p := &pass{roller: r, set: set, memory: r.recall(set)}
	if err := p.resolveDoubts(ctx); err != nil {
		return time.Time{}, err
	}
	if set.DeletionTimestamp != nil {
		r.metrics.forget(name)
		return p.finalize(ctx)
	}
	return p.roll(ctx)
}

func (r *roller) recall(set *replicaSet) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.memories[nameOf(set)]
	if m == nil {
		m = &memory{doubts: sets.New[types.NamespacedName]()}
		r.memories[nameOf(set)] = m
	}
	m.follow(set.Revision)
	return m
}

func (r *roller) forget(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, name)
	r.metrics.forget(name)
}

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
		return unreadable(err)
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

// report returns when to come back, if it puts the write off or the placements are in flux.
func (p *pass) report(ctx context.Context, plan *rollout.Plan) (time.Time, error) {
	now, m := time.Now(), p.memory
	var recheck time.Time
	if slices.ContainsFunc(plan.Placements, func(planned *rollout.Placement) bool { return errors.Is(planned.Err, placement.ErrUndecided) }) {
		// The fleet may change back, and then no decision is written that would queue the set.
		m.undecided, recheck = cmp.Or(m.undecided, now), now.Add(settling)
		if end := m.undecided.Add(settling); now.Before(end) {
			return end, nil
		}
	} else {
		m.undecided = time.Time{}
	}
	if news := string(plan.Phase) + " " + p.set.Revision; news != m.announced {
		m.announced = news
		p.log.Info("Rollout", "set", nameOf(p.set).String(), "revision", p.set.Revision, "phase", plan.Phase)
	}
	next, err := p.writeStatus(ctx, plan.Status(now))
	return earliest(next, recheck), err
}

func (p *pass) writeStatus(ctx context.Context, status workv1alpha1.ManifestWorkReplicaSetStatus) (time.Time, error) {
	if equality.Semantic.DeepEqual(p.set.Status, status) {
		return time.Time{}, nil
	}
	sameVerdicts := slices.EqualFunc(p.set.Status.Conditions, status.Conditions, func(a, b metav1.Condition) bool {
		return a.Reason == b.Reason && a.ObservedGeneration == b.ObservedGeneration
	})
	if due := p.memory.reported.Add(statusInterval); sameVerdicts && time.Now().Before(due) {
		return due, nil
	}
	p.memory.reported = time.Now()
	_, err := p.sets.writeStatus(ctx, p.set, status)
	return time.Time{}, err
}
