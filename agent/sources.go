package agent

import (
	"context"
	"time"

	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// rendersAgain has a work rendered again if a value, the cluster's version or a dependency has changed what it would
// fetch. A better plan is then moments away.
func (a *Agent) rendersAgain(ctx context.Context, snapshot *planner.Snapshot, plan *planner.Plan, next *requeue.Schedule) bool {
	name := plan.Work.Name
	if snapshot.Work(name).Pending || plan.Outdated || plan.HubUnreadable() && plan.Reads == nil {
		return false
	}
	outdated := a.fetcher.Outdated(ctx, plan.Work, plan.Reads, next)
	if plan.Reads != nil && len(plan.Reads.Sources) > 0 && len(plan.Policy().DependsOn) > 0 {
		// A chart sees the CRDs and the objects that its work's dependencies install.
		if since, ready := a.dependenciesReady(snapshot, plan); ready {
			outdated = a.fetcher.DiscardBefore(name, since) || outdated
		}
	}
	if plan.Hold != nil && !plan.Waiting() {
		a.fetcher.Release(name)
	}
	if outdated {
		a.planner.FetchedChanged(name)
	}
	return outdated
}

// dependenciesReady returns when the last of a work's dependencies became healthy, if all are.
func (a *Agent) dependenciesReady(snapshot *planner.Snapshot, plan *planner.Plan) (since time.Time, ready bool) {
	graph, dependent := a.graphFor(snapshot, plan)
	for _, dependency := range dependent.Policy.DependsOn {
		for _, work := range graph.Resolve(dependent, dependency.Name) {
			if healthy := a.outcomes.healthySince(work.Name); healthy.After(since) {
				since = healthy
			}
		}
	}
	return since, len(graph.Unmet(dependent)) == 0
}

// noteCharts records the charts of a revision that has started, so that they aren't rendered again.
func (a *Agent) noteCharts(plan *planner.Plan, pending *inventory.PendingUpdate) {
	if hasStarted(plan, pending) {
		pending.Record.Releases = fetch.ReleasesOf(plan.Work, plan.Rendered.Expansions)
		a.fetcher.Applying(plan.Work.Name, plan.Rendered.Expansions)
	}
}
