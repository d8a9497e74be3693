package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	// readRetry is how often a work that is held for lack of a read has that tried again.
	readRetry                   = 5 * time.Second
	firstRerender, lastRerender = 5 * time.Second, 15 * time.Minute
	// The spoke is asked for an unknown kind at these intervals.
	firstLookup, lastLookup = 500 * time.Millisecond, 4 * time.Second
)

// planFor returns the plan to act on now, or nil, and when to ask again.
func (a *Agent) planFor(ctx context.Context, work *workv1.ManifestWork, state *workState) (*planner.Plan, time.Duration) {
	plan, ready := a.planner.Plan(work.Name)
	if !ready {
		return nil, 0
	}
	asked, after := state.lookups.run(ctx, a, plan)
	if asked {
		if plan, ready = a.planner.Plan(work.Name); !ready {
			return nil, 0
		}
	}
	if plan == nil || !planner.SameInputs(plan.Work, work) {
		return nil, time.Millisecond
	}
	if sheet := a.sheets.Current(work.Name); sheet != nil && sheet.DeletionTimestamp != nil {
		return nil, 0
	}
	if plan.LacksRead() {
		after = state.lookups.retryReads(a)
	}
	again, next := state.rerenders.due(plan.Hold, time.Now())
	if after = apply.Sooner(after, next); again {
		a.planner.TouchAll()
	}
	if !plan.Blind() {
		state.blindSince = time.Time{}
		return plan, after
	}
	// A read that fails for a moment is not worth disturbing a rollout for.
	if state.blindSince.IsZero() {
		state.blindSince = time.Now()
	}
	if time.Since(state.blindSince) < a.config.ReadGrace {
		return nil, after
	}
	return plan, after
}

// rerenders ends the holds that depend on time: a wait for a restore, and an expression that ran out of
// time, which a busy machine can cause.
type rerenders struct {
	delay time.Duration
	next  time.Time
}

// due reports whether to render again now, and when to ask next: zero if the hold is not such a one.
func (r *rerenders) due(hold error, now time.Time) (again bool, after time.Duration) {
	if restoring, is := errors.AsType[planner.RestoringError](hold); is {
		return now.After(restoring.Until), max(restoring.Until.Sub(now), time.Second)
	}
	if limit, limited := errors.AsType[*expression.LimitError](hold); !limited || !limit.ByClock {
		*r = rerenders{}
		return false, 0
	}
	if !now.Before(r.next) {
		again, r.delay = r.delay > 0, min(max(4*r.delay, firstRerender), lastRerender)
		r.next = now.Add(r.delay)
	}
	return again, r.next.Sub(now)
}

// lookups paces a work's requests for what its plan lacks.
type lookups struct {
	versions []schema.GroupVersion
	delay    time.Duration
	due      time.Time
	readsDue time.Time
}

// run asks the spoke about the plan's unknown kinds, and returns when to do so next.
func (l *lookups) run(ctx context.Context, a *Agent, plan *planner.Plan) (asked bool, after time.Duration) {
	var versions []schema.GroupVersion
	if plan != nil && plan.Rendered != nil {
		for _, object := range plan.Rendered.Objects {
			if unknown, is := errors.AsType[*render.UnknownKindError](object.Err); is && !slices.Contains(versions, unknown.Kind.GroupVersion()) {
				versions = append(versions, unknown.Kind.GroupVersion())
			}
		}
	}
	if !slices.Equal(versions, l.versions) {
		l.versions, l.delay, l.due = versions, firstLookup, time.Time{}
	}
	if len(versions) == 0 {
		return false, 0
	}
	if left := time.Until(l.due); left > 0 {
		return false, left
	}
	for _, version := range versions {
		// A version that can't be one has no path of its own to ask for.
		if !strings.ContainsAny(version.Group+version.Version, "/%?") && strings.Trim(version.Version, ".") != "" {
			_ = a.kinds.Lookup(ctx, version) // the kind stays unknown, and the work's status says so
		}
	}
	after, l.due, l.delay = l.delay, time.Now().Add(l.delay), min(2*l.delay, lastLookup)
	return true, after
}

func (l *lookups) retryReads(a *Agent) time.Duration {
	if !time.Now().Before(l.readsDue) {
		a.hub.RetryReads()
		l.readsDue = time.Now().Add(readRetry)
	}
	return time.Until(l.readsDue)
}
