package agent

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/panics"
)

// isPermanent reports whether a pass would fail the same way if it were tried again.
func isPermanent(err error) bool {
	_, panicked := errors.AsType[*panics.Error](err)
	_, refused := errors.AsType[*inventory.RefusedError](err)
	return panicked || refused
}

func (r *reconciler) logPanic(work string, err *panics.Error) {
	r.metrics.panics.Inc()
	r.log.Error(err, "Recovered from a panic", "work", work, "stack", err.Stack)
}

// reportFailure gives a status to a work whose pass can't be finished, and tells its carriers.
func (p *pass) reportFailure(ctx context.Context, cause error) error {
	work, snapshot := p.hub.Work(p.name), p.planner.Snapshot()
	if work == nil {
		return nil
	}
	if work.DeletionTimestamp != nil {
		return p.writeStatus(ctx, work, health.Deleting(work.Status, work.Generation, []string{cause.Error()}, p.clock.Now()), nil)
	}
	plan := snapshot.Work(p.name).Plan
	if plan == nil || !manifest.SameInputs(plan.Work, work) {
		return nil
	}
	p.outcomes.publish(p.name, &outcome{plan: plan, failure: cause.Error()})
	// The record may not be saved, so each verdict would start the revision's clocks anew.
	degraded := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkDegraded)
	if degraded != nil && degraded.ObservedGeneration == work.Generation && strings.HasPrefix(cause.Error(), strings.TrimSuffix(degraded.Message, "…")) {
		return nil
	}
	in := health.Input{
		Generation: work.Generation, Previous: work.Status, Now: p.clock.Now(), Hold: &health.Hold{Message: cause.Error()},
		Memory: health.Memory{Revision: plan.Revision}, Overrides: overridesOf(plan, work.Status), MaxStatusBytes: roomForStatus(work),
	}
	return p.writeStatus(ctx, work, p.judge.Work(in).Status, p.inventory.Current(p.name))
}
