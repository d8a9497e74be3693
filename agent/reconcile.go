package agent

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// errSuperseded ends a pass whose work has changed on the hub. The next pass is already queued.
var errSuperseded = errors.New("the work has changed")

// stale reports whether a pass failed only because something moved on while it ran.
func stale(err error) bool {
	return errors.Is(err, errSuperseded) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// pass is one reconcile of everything that goes by one work's name.
type pass struct {
	*reconciler
	name string
	// next is when the work needs another pass, even if nothing happens to it.
	next *requeue.Schedule
	// unanswered tells of a failed request that is tried again in a later pass, for which a dry run can't wait.
	unanswered string
}

func (r *reconciler) newPass(name string) *pass {
	return &pass{reconciler: r, name: name, next: &requeue.Schedule{}}
}

func (p *pass) state() *workState { return p.stateOf(p.name) }

// reconcile evicts, deletes or syncs, by whether the hub has the work.
func (p *pass) reconcile(ctx context.Context) error {
	work, previous := p.hub.Work(p.name), p.inventory.Latest(p.name)
	defer p.tellPlanner(work, p.inventory.With(p.name, true))

	if err := p.restoreFinalizers(ctx); err != nil {
		return err
	}
	if err := (eviction{p, work}).run(ctx); err != nil {
		return err
	}
	switch {
	case work == nil:
		p.forget(p.name)
		return nil
	case work.DeletionTimestamp != nil:
		p.endRepair()
		p.pacer.forget(p.name)
		return deletion{p, work}.run(ctx)
	case p.keepsWorkloads():
		return nil
	}
	return p.sync(ctx, work, previous)
}

// sync is the pass over a work that is on the hub. By now the planner has rendered it and entered its claims.
func (p *pass) sync(ctx context.Context, work *workv1.ManifestWork, previous *inventory.AppliedWork) error {
	s, err := p.openSync(ctx, work, previous)
	if s == nil || err != nil {
		return err
	}
	dependencies := s.dependencies()
	if s.rendersAgain(ctx, dependencies) {
		return nil
	}
	if replaced, err := s.rollsBack(ctx); replaced {
		return err
	}
	sequence := s.openSequence(ctx, dependencies)
	s.noteCharts()
	ofTargets, targetsAssessed := s.assessTargets()

	last, err := s.takeSteps(ctx, sequence, ofTargets)
	if err != nil {
		return err
	}
	if last.interrupted {
		return s.pending.Save(ctx)
	}

	outcome := outcomeOf(s.plan, s.pending, last.report, last.verdict, sequence.wait())
	if refusal := s.considerRollback(ctx, last.verdict, outcome); refusal != "" {
		last.judged.Rollback = &health.Rollback{Message: refusal}
		last.verdict = s.assess(ctx, last.judged)
	}
	s.outcomes.publish(s.name, outcome)
	s.pace(len(last.report.Objects), sequence)

	if err := s.save(ctx); err != nil {
		return err
	}
	s.storeRevision(outcome.healthy)
	s.wakePredecessors()
	if !targetsAssessed {
		return nil
	}
	return s.writeStatus(ctx, s.work, last.verdict.Status, s.pending.Saved)
}

// tellPlanner passes on what a pass has written, since the reply to a write causes no event.
func (p *pass) tellPlanner(work *workv1.ManifestWork, applied []*inventory.AppliedWork) {
	if !manifest.SameInputs(work, p.hub.Work(p.name)) || !slices.Equal(applied, p.inventory.With(p.name, true)) {
		p.planner.FollowInventory(p.name)
		p.planner.WorkWritten(p.name)
	}
}
