package agent

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// outcomes has what came of each work's last pass, for its carriers and its dependents.
type outcomes struct {
	dependents *wake.Index

	mu     sync.Mutex
	byWork map[string]*outcome
}

// outcome is what came of a work's last pass.
type outcome struct {
	plan *planner.Plan
	// healthy says that the work's own objects are. It leaves out what its sets do to others.
	healthy bool
	// since is when the work became healthy on this revision.
	since time.Time
	// fails says that they make it Degraded.
	fails bool
	// awaitsWindow says that the revision waits for a window, its own or a dependency's.
	awaitsWindow bool
	// wait is what kept the revision from starting, if anything did.
	wait string
	// failure is set if the pass couldn't be finished, for a cause that lasts.
	failure string
	// assessments are, by carrier, about the objects that it patches or stopped patching.
	assessments map[string][]health.Assessment
	// permitted are the objects that the work's executor may apply, if it has one, or may turn out to.
	permitted []manifest.Key
}

func (t *outcomes) copy(dependents *wake.Index) *outcomes {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &outcomes{dependents: dependents, byWork: maps.Clone(t.byWork)}
}

// outcomeOf also strikes a carrier from the record of an object that is healthy again without it.
func outcomeOf(plan *planner.Plan, pending *inventory.PendingUpdate, report apply.Report, verdict health.Verdict, wait *health.Wait) *outcome {
	result := &outcome{plan: plan, permitted: report.Permitted, assessments: map[string][]health.Assessment{}}
	result.healthy = plan.Hold == nil && !plan.RolledBack() && !report.Frozen && wait == nil && allHealthy(verdict.Objects) && allHealthy(report.ObjectAssessments)
	result.fails = verdict.Failure != "" && !result.healthy && (verdict.Overdue || wait != nil && wait.Failed ||
		slices.ContainsFunc(report.Assessments, isDegraded) || slices.ContainsFunc(slices.Collect(maps.Values(verdict.Objects)), isDegraded))
	if wait != nil {
		result.wait, result.awaitsWindow = wait.Message, wait.ForAnyWindow()
	}
	if plan.RolledBack() {
		result.assessments = assessRolledBack(plan, pending.Record.Rollback)
	}
	if !plan.Writes() || plan.RolledBack() {
		return result
	}
	for i := range plan.Rendered.Objects {
		object := &plan.Rendered.Objects[i]
		carriers, assessment := pending.State(object.Key).Carriers, verdict.Objects[object.Key]
		if object.Err != nil && report.Objects[i].Outcome.Blocks() {
			carriers = object.Carriers(plan.Work.Name)
			// A kind that may yet arrive gets the same time as in the work's own status.
			if report.Objects[i].Awaits == "" || assessment.State == health.Healthy {
				assessment = health.Assessment{State: health.Degraded, Message: object.Key.Name + ": " + object.Err.Error()}
			}
		}
		if len(carriers) == 0 || plan.Work.Spec.Executor != nil && !isPermitted(object, report.Permitted, pending) {
			continue
		}
		if reported := report.ObjectAssessments[object.Key]; reported.State > assessment.State {
			assessment = reported
		}
		if assessment.State == health.Healthy {
			pending.Update(object.Key, func(state *inventory.ObjectState) { state.Carriers = object.Carriers(plan.Work.Name) })
			continue
		}
		assessment.Message = "work " + plan.Work.Name + ": " + assessment.Message
		for _, carrier := range carriers {
			result.assessments[carrier] = append(result.assessments[carrier], assessment)
		}
	}
	return result
}

func allHealthy(assessments map[manifest.Key]health.Assessment) bool {
	for _, assessment := range assessments {
		if assessment.State != health.Healthy {
			return false
		}
	}
	return true
}

// healthy reports whether the last pass of a plan's work was over that revision, and found it healthy.
func (t *outcomes) healthy(plan *planner.Plan) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.byWork[plan.Work.Name]
	return last != nil && last.healthy && last.plan.Revision == plan.Revision
}

// of returns an empty outcome for a work that has had no pass.
func (t *outcomes) of(work string) *outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.byWork[work], &outcome{})
}

// failedCarriers returns the carriers whose sets patch an object that is Degraded.
func (o *outcome) failedCarriers() (carriers []string) {
	for _, carrier := range slices.Sorted(maps.Keys(o.assessments)) {
		if slices.ContainsFunc(o.assessments[carrier], isDegraded) {
			carriers = append(carriers, carrier)
		}
	}
	return carriers
}

func isDegraded(assessment health.Assessment) bool { return assessment.State == health.Degraded }

// isPermitted reports whether the executor may apply an object. A faulty manifest can't be checked, so it
// counts if the work has applied an object of its name.
func isPermitted(object *render.Object, permitted []manifest.Key, pending *inventory.PendingUpdate) bool {
	if object.Err == nil {
		return slices.Contains(permitted, object.Key)
	}
	for key := range pending.Items {
		if key.Namespace == object.Key.Namespace && key.Name == object.Key.Name {
			return true
		}
	}
	return false
}

// publish stores a work's outcome, or drops it if nil, and wakes the works that depend on it.
func (t *outcomes) publish(work string, next *outcome) {
	t.mu.Lock()
	previous := t.byWork[work]
	switch {
	case next == nil || !next.healthy:
	case previous != nil && previous.healthy && previous.plan.Revision == next.plan.Revision:
		next.since = previous.since
	default:
		next.since = time.Now()
	}
	t.byWork[work] = next
	if next == nil {
		delete(t.byWork, work)
	}
	t.mu.Unlock()
	if previous.equals(next) {
		return
	}
	t.wakeReaders(cmp.Or(next, previous).plan.Work)
}

// wakeReaders wakes a work's dependents and carriers.
func (t *outcomes) wakeReaders(work *workv1.ManifestWork) {
	t.dependents.Changed(wake.Work(work.Name))
	t.dependents.Changed(wake.ReplicaSet(manifest.ReplicaSetOf(work)))
}

func (o *outcome) equals(other *outcome) bool {
	if o == nil || other == nil {
		return o == other
	}
	return o.plan == other.plan && o.healthy == other.healthy && o.wait == other.wait && o.awaitsWindow == other.awaitsWindow && o.failure == other.failure && slices.Equal(o.permitted, other.permitted) &&
		maps.EqualFunc(o.assessments, other.assessments, slices.Equal)
}
