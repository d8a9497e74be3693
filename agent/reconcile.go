package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// renderPoll is how often a pass is tried again that waits for another work's slow render.
const renderPoll = 100 * time.Millisecond

// errSuperseded ends a pass whose work has changed on the hub. The next pass is already queued.
var errSuperseded = errors.New("the work has changed")

// stale reports whether a pass failed only because something moved on while it ran.
func stale(err error) bool {
	return errors.Is(err, errSuperseded) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// reconcile brings everything that goes by one work's name up to date. It returns when to come back
// even if nothing happens, or zero.
func (a *Agent) reconcile(ctx context.Context, name string) (time.Duration, error) {
	defer a.planner.FollowSheets(name)
	work := a.hub.Work(name)
	previous := a.sheets.Latest(name)

	due, err := a.retireSheets(ctx, name, work)
	var after time.Duration
	switch {
	case err != nil:
	case work == nil:
		a.forget(name)
	case work.DeletionTimestamp != nil:
		after, err = a.finalize(ctx, work)
	default:
		after, err = a.sync(ctx, work, previous)
	}
	return apply.Sooner(due, after), err
}

// sync is the pass over a work that is on the hub.
func (a *Agent) sync(ctx context.Context, work *workv1.ManifestWork, previous *inventory.Sheet) (time.Duration, error) {
	state := a.stateOf(work.Name)
	if !slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) {
		if !a.hub.Connected() {
			return 0, nil
		}
		if previous == nil {
			state.admitted = time.Now()
		}
	}
	work, err := a.hub.AddFinalizer(ctx, work)
	if err != nil {
		return 0, err
	}
	plan, after := a.planFor(ctx, work, state)
	if plan == nil {
		return after, nil
	}

	draft := a.sheets.Open(work, previous)
	draft.Record.Health = health.Begin(draft.Record.Health, plan.Revision, work.Status, time.Now())
	report, err := a.apply(ctx, work, plan, draft)
	if spoke.Rejected(err) {
		return 0, errors.Join(err, a.reportUnrecordable(ctx, work, plan, draft, err))
	}
	if err != nil {
		return 0, err
	}
	a.account(work.Name, report)
	if report.Provisional {
		return renderPoll, draft.Save(ctx)
	}
	report.Again(after)

	concerns, known := a.concernsOfCarrier(work.Name)
	report.Concerns = append(report.Concerns, concerns...)
	verdict := a.assess(ctx, state, judgeInput(plan, work, draft.Record.Health, report))
	report.Again(verdict.After)
	a.timeSuccess(state, work, draft.Record.Health, verdict)
	draft.Record.Health = verdict.Memory
	a.publish(work.Name, outcomeOf(plan, draft, report, verdict))
	if err := draft.Save(ctx); err != nil {
		return report.After, err
	}
	for _, predecessor := range a.predecessorsOf(work) {
		a.queue.Add(predecessor.Spec.ManifestWorkName)
	}
	if !known {
		return report.After, nil
	}

	after, err = a.writeStatus(ctx, work, verdict.Status, state, draft.Sheet)
	report.Again(after)
	return report.After, err
}

// apply writes the work's objects or, if the work is held or Complete, only looks at them.
func (a *Agent) apply(ctx context.Context, work *workv1.ManifestWork, plan *planner.Plan, draft *inventory.Draft) (apply.Report, error) {
	subject := a.subject(work)
	subject.Rendered, subject.Listed = plan.Rendered, plan.Listed
	if plan.Hold != nil || plan.Complete {
		return a.applier.Observe(ctx, subject, draft)
	}
	subject.Predecessors = a.predecessorsOf(work)
	draft.Inherit(subject.Predecessors)
	return a.applier.Apply(ctx, subject, draft)
}

// account counts what was done to a work's objects, and logs those that were left.
func (a *Agent) account(work string, report apply.Report) {
	a.metrics.applied(report)
	for _, left := range report.Left {
		a.log.Info("Object left", "work", work, "detail", left)
	}
}

func (a *Agent) subject(work *workv1.ManifestWork) apply.Work {
	return apply.Work{ManifestWork: work, Current: func() bool { return planner.SameInputs(work, a.hub.Work(work.Name)) }}
}

// reportUnrecordable tells the hub about a work whose AppliedManifestWork the spoke refuses.
func (a *Agent) reportUnrecordable(ctx context.Context, work *workv1.ManifestWork, plan *planner.Plan, draft *inventory.Draft, cause error) error {
	input := judgeInput(plan, work, draft.Record.Health, apply.Report{})
	input.Entries, input.Hold = nil, &health.Hold{Message: cause.Error()}
	_, err := a.writeStatus(ctx, work, a.judge.Work(input).Status, a.stateOf(work.Name), nil)
	return err
}
