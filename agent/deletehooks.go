package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// renderRetry is how soon a deleted work that is held is rendered again, which the planner doesn't do by itself.
const renderRetry = 3 * time.Second

func isDeleteHook(object render.Object) bool {
	return object.Hook.RunsAt(manifest.PreDelete, manifest.PostDelete)
}

// noteDeleteHooks keeps what the work's deletion needs, since a deleted work has no plan.
func (s *syncPass) noteDeleteHooks() {
	state := s.state()
	state.withDeleteHooks, s.pending.Record.DeleteHooks = nil, slices.ContainsFunc(s.plan.Rendered.Objects, isDeleteHook)
	if s.pending.Record.DeleteHooks {
		state.withDeleteHooks = s.plan
	}
}

// deleteHooks takes a deleted work through its pre-delete hooks, the release of its objects, and its post-delete hooks.
type deleteHooks struct {
	*pass
	order.Sequence
	subject apply.Work
	pending *inventory.PendingUpdate
}

// runHooks returns what the deletion waits for. Without blockers, all that is left may be released.
func (d deletion) runHooks(ctx context.Context, subject apply.Work) (blockers []string, err error) {
	applied := d.inventory.Current(d.name)
	if applied == nil || applied.Record.Order.Mode == string(order.DeleteWithoutHooks) ||
		!applied.Record.DeleteHooks && !slices.ContainsFunc(subject.Listed, isDeleteHook) {
		return nil, nil
	}
	hooks := &deleteHooks{pass: d.pass, subject: subject, pending: d.inventory.Edit(applied)}
	d.inventory.Adopt(hooks.pending)
	blockers, err = hooks.run(ctx)
	if err != nil || hooks.pending.Saved == nil {
		return nil, err
	}
	return blockers, hooks.pending.Save(ctx)
}

func (d *deleteHooks) run(ctx context.Context) (blockers []string, err error) {
	state := stateIn(d.pending)
	d.Objects = d.subject.Listed
	if !state.Mode.Deletes() {
		state = order.StartDeletion(state, order.Delete, d.clock.Now())
		store(d.pending, state)
		if state.Installed == order.NotInstalled {
			return nil, d.skip(ctx, "the work was never installed")
		}
	}
	if d.subject.OrphanAll {
		return nil, d.skip(ctx, "the cluster leaves its hub and keeps its workloads")
	}
	plan, err := d.planDeleted(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, d.skip(ctx, "the work can't be rendered: "+err.Error())
	}
	if plan.Hold != nil {
		return d.awaitRender(ctx, plan)
	}
	d.subject.Rendered, state = plan.Rendered, stateIn(d.pending)
	d.Sequence = order.Of(d.subject.Rendered, state)
	for state.Step < len(d.Steps) && len(blockers) == 0 && state.Mode == order.Delete && err == nil && d.pending.Saved != nil {
		if d.Steps[state.Step].Action == order.Release {
			blockers, err = d.release(ctx, state)
		} else {
			blockers, err = d.runStep(ctx, state)
		}
		state = stateIn(d.pending)
	}
	return blockers, err
}

// planDeleted prefers the last plan, since the sets that patched the hooks may have gone with the work.
func (d *deleteHooks) planDeleted(ctx context.Context) (*planner.Plan, error) {
	last := d.state().withDeleteHooks
	wasHeld := last != nil && last.Hold != nil
	if last != nil && !wasHeld {
		// The deletion itself has moved the generation on.
		work := *d.subject.ManifestWork
		work.Generation, work.DeletionTimestamp = last.Work.Generation, last.Work.DeletionTimestamp
		if manifest.SameInputs(last.Work, &work) {
			return last, nil
		}
	}
	plan, err := d.planner.PlanDeleted(ctx, d.subject.ManifestWork, d.pending.Record.Sets)
	if err != nil {
		return nil, err
	}
	d.state().withDeleteHooks = plan
	if held := plan.Hold != nil; held != wasHeld {
		// The wait for the render gets a progress deadline of its own, and uses up none of a hook's time.
		state := stateIn(d.pending)
		state.Since = d.clock.Now().Unix()
		store(d.pending, state)
	}
	return plan, nil
}

// awaitRender keeps the deletion waiting for a hold that is expected to end, until the work's progress deadline.
func (d *deleteHooks) awaitRender(ctx context.Context, plan *planner.Plan) (blockers []string, err error) {
	settings, _ := render.ReadSettings(plan.Work) // a malformed deadline is zero, and such a work never renders
	why, deadline := "the work can't be rendered: "+plan.Hold.Error(), d.deadline(settings)
	if !d.clock.Now().Before(deadline) {
		return nil, d.skip(ctx, why)
	}
	// The fetcher tries a failed source again only when it is asked about it.
	d.fetcher.Outdated(ctx, plan.Work, plan.Reads, true, d.next)
	d.next.Within(min(renderRetry, deadline.Sub(d.clock.Now())))
	return []string{why + "; the deletion goes on without its hooks at " + deadline.UTC().Format(time.RFC3339)}, nil
}

// deadline returns when the present step's time is up, and starts that time if it isn't running.
func (d *deleteHooks) deadline(settings render.Settings) time.Time {
	state, now := stateIn(d.pending), d.clock.Now().Unix()
	state.Since = min(cmp.Or(state.Since, now), now)
	store(d.pending, state)
	return time.Unix(state.Since+1, 0).Add(settings.ProgressDeadline)
}

// skip gives up the hooks that are still to run.
func (d *deleteHooks) skip(ctx context.Context, why string) error {
	state, hooks := stateIn(d.pending), d.HooksOf(manifest.PreDelete, manifest.PostDelete)
	if d.Steps != nil {
		hooks = nil
		for _, i := range d.ToRun(state) {
			hooks = append(hooks, d.Name(i))
		}
	}
	state.Mode = order.DeleteWithoutHooks
	store(d.pending, state)
	if err := d.pending.Save(ctx); err != nil {
		return err
	}
	d.announceSkipped(d.pending.Saved, map[string][]string{why: hooks})
	return nil
}

// forecast returns why the hooks must be skipped, or why that isn't known yet. Reads may fail only until the progress
// deadline, since what makes them fail, such as a broken aggregated API, may be the very thing that is to be deleted.
func (d *deleteHooks) forecast(ctx context.Context) (skipFor, undecided string) {
	forecast, since := d.applier.Forecast(ctx, d.subject, d.pending), &d.state().unforecastSince
	d.next.Merge(forecast.Requeue)
	if forecast.Unanswered == "" {
		*since = time.Time{}
		return forecast.Stays, forecast.Undecided
	}
	d.unanswered = forecast.Unanswered
	if since.IsZero() {
		*since = d.clock.Now()
	}
	if d.clock.Since(*since) >= d.subject.Rendered.Settings.ProgressDeadline {
		return forecast.Unanswered, ""
	}
	return "", forecast.Unanswered
}

// runStep runs a hook, or deletes its object, until the work's progress deadline. A pre-delete hook that fails
// holds the deletion for that long, which leaves time to orphan the objects.
func (d *deleteHooks) runStep(ctx context.Context, state order.State) (blockers []string, err error) {
	step := d.Steps[state.Step]
	if step.Event == manifest.PreDelete {
		skipFor, undecided := d.forecast(ctx)
		if skipFor != "" {
			return nil, d.skip(ctx, skipFor)
		}
		if undecided != "" {
			// That holds up the deletion anyway, and uses up none of the hook's time.
			state.Since = 0
			store(d.pending, state)
			return []string{undecided + ", and the pre-delete hooks wait for that"}, nil
		}
	}
	now, deadline := d.clock.Now(), d.deadline(d.subject.Rendered.Settings)
	state = stateIn(d.pending)
	if !now.Before(deadline) {
		d.abandon(state, "it is deleted without "+d.Describe(step)+", which is past the progress deadline")
		return nil, nil
	}
	d.next.Within(deadline.Sub(now))
	until := "; the deletion goes on at " + deadline.UTC().Format(time.RFC3339)

	d.subject.Stage = d.Stage(state)
	if err := d.pending.Save(ctx); err != nil {
		return nil, err
	}
	report, err := d.applier.RunHooks(ctx, d.subject, d.pending)
	if err != nil {
		return nil, err
	}
	d.next.Merge(report.Requeue)
	after := d.Next(state, func(i int) order.Result { return report.Hooks[i] }, d.clock.Now())
	store(d.pending, after)
	switch {
	case after != state:
		return nil, nil
	case state.Failure != "" && step.Event == manifest.PostDelete:
		d.abandon(state, state.Failure)
		return nil, nil
	case state.Failure != "":
		return []string{state.Failure + until}, nil
	}
	blockers = []string{order.Waiting(d.Describe(step), state.Since) + until}
	for _, object := range report.Objects {
		if object.Outcome.Blocks() {
			blockers = append(blockers, object.Message)
		}
	}
	return blockers, nil
}

// abandon gives up the present hook, and the rest of the pre-delete or post-delete ones.
func (d *deleteHooks) abandon(state order.State, why string) {
	d.appliedWorkEvent(d.pending.Saved, "HookFailed", "Work "+d.subject.Name+": "+why)
	event := d.Steps[state.Step].Event
	for state.Step < len(d.Steps) && d.Steps[state.Step].Event == event {
		state = d.Advance(state, d.clock.Now())
	}
	state.Failure = ""
	store(d.pending, state)
}

// release deletes all but what the post-delete hooks need.
func (d *deleteHooks) release(ctx context.Context, state order.State) (blockers []string, err error) {
	if state.Step < len(d.Steps)-1 {
		if err := d.pending.Save(ctx); err != nil {
			return nil, err
		}
		if d.pending.Saved.DeletionTimestamp == nil {
			skipFor, undecided := d.forecast(ctx)
			if skipFor != "" {
				return nil, d.skip(ctx, skipFor)
			}
			if undecided != "" {
				return []string{undecided + ", and whether the post-delete hooks run depends on that"}, nil
			}
		}
		report, err := d.releaseWith(ctx, d.subject, d.pending, d.applier.ReleaseBeforeHooks)
		d.next.Merge(report.Requeue)
		if report.Kept != "" && err == nil {
			return nil, d.skip(ctx, report.Kept+" is not deleted with the work")
		}
		if err != nil || len(report.Blockers) > 0 {
			return report.Blockers, err
		}
	}
	store(d.pending, d.Advance(state, d.clock.Now()))
	return nil, nil
}
