package agent

import (
	"context"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/internal/fetch"
)

// rendersAgain has a work rendered again if a value, the cluster's version or a dependency has changed what it would
// fetch. A better plan is then moments away.
func (s *syncPass) rendersAgain(ctx context.Context, dependencies dependencies) bool {
	plan := s.plan
	switch {
	case s.snapshot.Work(s.name).Pending:
		return plan.Reads != nil
	case plan.Outdated || plan.HubUnreadable() && plan.Reads == nil:
		return false
	case dependencies.wait == nil:
		// A chart sees the CRDs and the objects that its work's dependencies install.
		s.fetcher.DiscardBefore(s.name, dependencies.healthySince)
	}
	outdated := s.fetcher.Outdated(ctx, plan.Work, plan.Reads, plan.Hold != nil, s.next)
	if outdated {
		s.planner.FetchedChanged(s.name)
	} else if plan.Hold != nil && !plan.Waiting() {
		s.fetcher.Release(s.name)
	}
	return outdated
}

// followsGenerated has a work's charts rendered again if the cluster has generated values that they haven't seen.
func (s *syncPass) followsGenerated(report apply.Report) bool {
	if len(report.OtherGenerated) == 0 {
		return false
	}
	s.fetcher.RenderAgain(s.name, s.plan.Rendered, report.OtherGenerated)
	s.planner.FetchedChanged(s.name)
	return true
}

// noteCharts records the charts of a revision that has started, so that they aren't rendered again.
func (s *syncPass) noteCharts() {
	if s.hasStarted() {
		s.pending.Record.Releases = fetch.ReleasesOf(s.plan.Work, s.plan.Rendered.Expansions)
		s.fetcher.Applying(s.name, s.plan.Rendered.Expansions)
	}
}
