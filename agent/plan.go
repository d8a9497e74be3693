package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/expression"
	"github.com/bespoke-agent/bespoke/hubclient"
)

const (
	// readRetry is how often a work that is held for lack of a read has that tried again.
	readRetry                   = 5 * time.Second
	firstRerender, lastRerender = 5 * time.Second, 15 * time.Minute
	// The spoke is asked for an unknown kind at these intervals.
	firstLookup, lastLookup = 500 * time.Millisecond, 4 * time.Second
)

// plan is a work as rendered for this cluster. It is never changed once it is installed.
type plan struct {
	// work is nil for a work that has vanished from the hub and left a sheet.
	work *workv1.ManifestWork
	// One of rendered and hold is set, unless the work has vanished.
	rendered *render.Result
	hold     error
	complete bool
	revision string
	// outdated says that the plan was kept because something that it depends on can't be read.
	outdated bool
	// lastRendered is the plan to go back to if a hold for lack of a read turns out to be an outage.
	lastRendered *plan
}

// waitingError is a hold that is expected to pass.
type waitingError struct{ error }

func (e waitingError) Unwrap() error { return e.error }

func (p *plan) waiting() bool {
	_, missing := errors.AsType[*render.MissingSetError](p.hold)
	_, waiting := errors.AsType[waitingError](p.hold)
	return missing || waiting || p.blind()
}

// blind plans wait for a hub that fails to answer. One that refuses has answered.
func (p *plan) blind() bool {
	cause, unreadable := errors.AsType[*hubclient.UnreadableError](p.hold)
	return unreadable && !cause.Refused()
}

func (p *plan) lacksRead() bool {
	_, unreadable := errors.AsType[*hubclient.UnreadableError](p.hold)
	return unreadable
}

func (p *plan) holdText() string {
	if p.hold == nil {
		return ""
	}
	return p.hold.Error()
}

func revisionOf(work *workv1.ManifestWork, rendered *render.Result) string {
	digests := []string{"held"}
	if rendered != nil {
		digests = nil
		for _, object := range rendered.Objects {
			digests = append(digests, object.Digest)
		}
	}
	return fmt.Sprint(work.Generation, "-", inventory.Fingerprint(work.UID, digests...))
}

func isComplete(work *workv1.ManifestWork) bool {
	return meta.IsStatusConditionTrue(work.Status.Conditions, workv1.WorkComplete)
}

// sameInputs reports whether two states of a work call for the same plan.
func sameInputs(a, b *workv1.ManifestWork) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	return hubclient.SameSpec(a, b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && isComplete(a) == isComplete(b)
}

// planFor returns the plan to act on now, or nil, and when to ask again.
func (a *Agent) planFor(ctx context.Context, work *workv1.ManifestWork, state *workState) (*plan, time.Duration) {
	plan := a.planner.plan(work.Name)
	again := state.rerenders.run(a.planner, plan)
	asked, after := state.lookups.run(ctx, a, plan)
	if asked {
		plan = a.planner.plan(work.Name)
	}
	if plan == nil || !sameInputs(plan.work, work) {
		return nil, time.Millisecond
	}
	if sheet := a.sheets.Current(work.Name); sheet != nil && sheet.DeletionTimestamp != nil {
		return nil, 0
	}
	if plan.lacksRead() {
		after = state.lookups.retryReads(a)
	}
	if again > 0 {
		after = again
	}
	if !plan.blind() {
		state.blindSince = time.Time{}
		return plan, after
	}
	// A read that fails for a moment is not worth disturbing a rollout for.
	if state.blindSince.IsZero() {
		state.blindSince = time.Now()
	}
	if time.Since(state.blindSince) < a.config.Health.StatusGrace {
		return nil, after
	}
	return plan, after
}

// rerenders ends the holds that depend on time: a wait for a restore, and an expression that ran out of
// time, which a busy machine can cause.
type rerenders struct {
	delay time.Duration
	due   time.Time
}

// run returns when to come back, or zero if the plan has no such hold.
func (r *rerenders) run(planner *planner, plan *plan) time.Duration {
	if plan == nil {
		return 0
	}
	if restoring, is := errors.AsType[restoringError](plan.hold); is {
		if time.Now().After(restoring.until) {
			planner.touchAll()
		}
		return max(time.Until(restoring.until), time.Second)
	}
	if limit, limited := errors.AsType[*expression.LimitError](plan.hold); !limited || !limit.ByClock {
		*r = rerenders{}
		return 0
	}
	if !time.Now().Before(r.due) {
		if r.delay > 0 {
			planner.touchAll()
		}
		r.delay = min(max(4*r.delay, firstRerender), lastRerender)
		r.due = time.Now().Add(r.delay)
	}
	return time.Until(r.due)
}

// lookups paces a work's requests for what its plan lacks.
type lookups struct {
	versions []schema.GroupVersion
	delay    time.Duration
	due      time.Time
	readsDue time.Time
}

// run asks the spoke about the plan's unknown kinds, and returns when to do so next.
func (l *lookups) run(ctx context.Context, a *Agent, plan *plan) (asked bool, after time.Duration) {
	var versions []schema.GroupVersion
	if plan != nil && plan.rendered != nil {
		for _, object := range plan.rendered.Objects {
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
