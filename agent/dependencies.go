package agent

import (
	"slices"
	"strings"
	"time"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
)

// dependencies is how the works stand that a plan depends on.
type dependencies struct {
	// wait is nil if a revision may start.
	wait *health.Wait
	// healthySince is when the last of them became healthy.
	healthySince time.Time
}

// dependencies looks at them for a revision that has yet to start.
func (s *syncPass) dependencies() (found dependencies) {
	if len(s.plan.Policy().DependsOn) == 0 || s.hasStarted() || s.plan.RolledBack() || s.plan.Complete {
		return found
	}
	dependent := order.Work{Name: s.name, ReplicaSet: manifest.ReplicaSetOf(s.plan.Work), Policy: s.plan.Policy()}
	graph := s.graphFrom(dependent)
	if cycle := graph.Cycle(dependent); cycle != nil {
		found.wait = &health.Wait{Failed: true, Message: "The dependencies form a cycle: " + strings.Join(cycle, " -> ") + "; remove one of them"}
	} else if unmet := graph.Unmet(dependent); len(unmet) > 0 {
		since := time.UnixMilli(s.pending.Record.Health.Began)
		found.wait = &health.Wait{Reason: v1alpha1.ReasonWaitingForDependency, Message: order.Waiting(health.Summarize(unmet), since.Unix())}
	}
	for _, dependency := range dependent.Policy.DependsOn {
		for _, work := range graph.Resolve(dependent, dependency.Name) {
			last := s.outcomes.of(work.Name)
			if last.since.After(found.healthySince) {
				found.healthySince = last.since
			}
			// The works of a cycle would go on excusing each other after the window.
			if found.wait != nil && !found.wait.Failed && last.awaitsWindow {
				found.wait.Paused = true
			}
		}
	}
	return found
}

// graphFrom keeps a revision from starting on the health that a paced dependency had before its last change.
func (s *syncPass) graphFrom(dependent order.Work) order.Graph {
	var relied, behind []string
	named := func(w order.Work) []order.Work { return s.namedBy(w, behind) }
	graph := order.GraphFrom(dependent, named)
	if len(graph.Unmet(dependent)) == 0 {
		for _, dependency := range dependent.Policy.DependsOn {
			for _, work := range graph.Resolve(dependent, dependency.Name) {
				relied = append(relied, work.Name)
			}
		}
	}
	behind = s.hurry(relied, &s.state().awaitsDependenciesSince)
	if len(relied) == 0 {
		return graph
	}
	// The outcomes are read again, since a pass may have ended meanwhile.
	return order.GraphFrom(dependent, named)
}

// namedBy returns the works on the hub that a work's dependencies may stand for. Those that are behind aren't healthy.
func (s *syncPass) namedBy(dependent order.Work, behind []string) (named []order.Work) {
	for _, dependency := range dependent.Policy.DependsOn {
		for _, planned := range append(slices.Collect(s.snapshot.WorksOf(dependent.ReplicaSetNamed(dependency.Name))), s.snapshot.Work(dependency.Name)) {
			work := s.hub.Work(planned.Name)
			if work == nil || work.DeletionTimestamp != nil {
				continue
			}
			node := order.Work{Name: work.Name, ReplicaSet: manifest.ReplicaSetOf(work)}
			if planned.Plan != nil && manifest.SameInputs(planned.Plan.Work, work) {
				node.Policy, node.Healthy = planned.Plan.Policy(), !planned.Pending && !slices.Contains(behind, work.Name) && s.outcomes.healthy(planned.Plan)
			}
			named = append(named, node)
		}
	}
	return named
}
