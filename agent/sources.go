package agent

import (
	"context"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// rendersAgain has a work rendered again if a value, the cluster's version or a dependency has changed what it would
// fetch. A better plan is then moments away.
func (a *Agent) rendersAgain(ctx context.Context, planned planner.Work, dependencies dependencies, next *requeue.Schedule) bool {
	plan := planned.Plan
	switch {
	case planned.Pending:
		return plan.Reads != nil
	case plan.Outdated || plan.HubUnreadable() && plan.Reads == nil:
		return false
	case dependencies.wait == nil:
		// A chart sees the CRDs and the objects that its work's dependencies install.
		a.fetcher.DiscardBefore(planned.Name, dependencies.healthySince)
	}
	outdated := a.fetcher.Outdated(ctx, plan.Work, plan.Reads, plan.Hold != nil, next)
	if outdated {
		a.planner.FetchedChanged(planned.Name)
	} else if plan.Hold != nil && !plan.Waiting() {
		a.fetcher.Release(planned.Name)
	}
	return outdated
}

// followsGenerated has a work's charts rendered again if the cluster has generated values that they haven't seen.
func (a *Agent) followsGenerated(plan *planner.Plan, report apply.Report) bool {
	if len(report.OtherGenerated) == 0 {
		return false
	}
	a.fetcher.RenderAgain(plan.Work.Name, plan.Rendered, report.OtherGenerated)
	a.planner.FetchedChanged(plan.Work.Name)
	return true
}

// noteCharts records the charts of a revision that has started, so that they aren't rendered again.
func (a *Agent) noteCharts(plan *planner.Plan, pending *inventory.PendingUpdate) {
	if hasStarted(plan, pending) {
		pending.Record.Releases = fetch.ReleasesOf(plan.Work, plan.Rendered.Expansions)
		a.fetcher.Applying(plan.Work.Name, plan.Rendered.Expansions)
	}
}
