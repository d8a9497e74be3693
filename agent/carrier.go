package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// assessTargets judges a carrier, which is a work with an override set among its manifests, by the objects
// that its sets patch in other works.
// It reports false while the status had better
// wait for one of those. The wait has an end, since a work that never stops changing may never get a pass.
func (s *syncPass) assessTargets() (assessments []health.Assessment, ready bool) {
	// This comes first, so that no pass can end unnoticed before the outcomes are read.
	outdated := s.outdatedTargets()
	assessments, awaited := s.outcomes.assessmentsOf(s.snapshot, s.name)
	if !slices.ContainsFunc(assessments, func(assessment health.Assessment) bool { return assessment.State != health.Healthy }) {
		assessments = append(assessments, outdated...)
	}
	state := s.state()
	if len(awaited) == 0 {
		state.unassessedSince = time.Time{}
		return assessments, true
	}
	if state.unassessedSince.IsZero() {
		state.unassessedSince = s.clock.Now()
	}
	patience := s.config.RenderBudget + s.config.ReadGrace
	if reported := meta.FindStatusCondition(s.work.Status.Conditions, workv1.WorkProgressing); reported != nil && reported.ObservedGeneration == s.work.Generation {
		// After a start, the targets may be far back in the queue, and the status that is there is most likely right.
		patience = stuckAfter
	}
	if left := patience - s.clock.Since(state.unassessedSince); left > 0 {
		s.next.Within(left)
		return nil, false
	}
	for _, target := range awaited {
		// An executor that has applied nothing may have no rights, and then must affect no other work.
		other, applied := s.hub.Work(target), s.inventory.Latest(target)
		hasApplied := applied != nil && s.snapshot.CouldSelect(s.name, slices.Collect(maps.Keys(applied.Items)))
		if hasApplied || other != nil && other.Spec.Executor == nil {
			assessments = append(assessments, health.Assessment{State: health.Progressing, Message: "work " + target + " " + yetToApply})
		}
	}
	return assessments, true
}

// outdatedTargets keeps a carrier from succeeding on the health that a paced target had before its last change.
func (s *syncPass) outdatedTargets() (assessments []health.Assessment) {
	reported := meta.FindStatusCondition(s.work.Status.Conditions, workv1.WorkProgressing)
	if reported != nil && reported.ObservedGeneration == s.work.Generation && reported.Status == metav1.ConditionFalse {
		s.state().awaitsTargetsSince = time.Time{}
		return nil
	}
	var relied []string
	for target := range s.snapshot.Targets(s.name) {
		if target.Name == s.name || !target.PatchedBy(s.name) {
			continue
		}
		if last := s.outcomes.of(target.Name); last.plan != nil && (last.plan.Work.Spec.Executor == nil || s.snapshot.CouldSelect(s.name, last.permitted)) {
			relied = append(relied, target.Name)
		}
	}
	for _, target := range s.hurry(relied, &s.state().awaitsTargetsSince) {
		assessments = append(assessments, health.Assessment{State: health.Progressing, Message: "work " + target + " has a change of status that is yet to be judged"})
	}
	return assessments
}

const yetToApply = "has yet to apply this work's sets"

// assessmentsOf also names the works of which nothing is known, because they are being rendered or have had no
// pass since the agent started.
func (t *outcomes) assessmentsOf(snapshot *planner.Snapshot, carrier string) (assessments []health.Assessment, awaited []string) {
	assessments = idleRules(snapshot.CarriedUsage(carrier))
	t.mu.Lock()
	defer t.mu.Unlock()
	for target := range snapshot.Targets(carrier) {
		last := t.byWork[target.Name]
		// What a work's executor may not apply affects no other work.
		if last != nil && last.plan.Work.Spec.Executor != nil && len(last.assessments[carrier]) == 0 && !snapshot.CouldSelect(carrier, last.permitted) {
			continue
		}
		more, known := assessTarget(carrier, target, last)
		if !known {
			awaited = append(awaited, target.Name)
		}
		assessments = append(assessments, more...)
	}
	return assessments, awaited
}

func assessTarget(carrier string, target planner.Work, last *outcome) (assessments []health.Assessment, known bool) {
	plan := target.Plan
	assessment := func(state health.State, format string, args ...any) ([]health.Assessment, bool) {
		return []health.Assessment{{State: state, Message: "work " + target.Name + " " + fmt.Sprintf(format, args...)}}, true
	}
	switch {
	case plan == nil || target.Pending || plan.Work.Spec.Executor != nil && last == nil:
		return nil, false
	case plan.Complete:
	case slices.Contains(plan.Blamed, carrier) && !plan.Waiting():
		return assessment(health.Degraded, "is held: %v", plan.Hold)
	case plan.Hold != nil && target.PatchedBy(carrier):
		return assessment(health.Progressing, yetToApply+": it is held")
	case plan.Hold != nil:
	case plan.Outdated:
		return nil, false
	case last == nil || !last.plan.Writes():
		return nil, !target.PatchedBy(carrier)
	case last.failure != "" && target.PatchedBy(carrier):
		return assessment(health.Progressing, yetToApply+": %s", last.failure)
	case !maps.Equal(setsUsed(carrier, last.plan), setsUsed(carrier, plan)):
		return assessment(health.Progressing, yetToApply)
	default:
		return last.assessments[carrier], true
	}
	return nil, true
}

// setsUsed returns the digests of a carrier's sets that patch a work.
func setsUsed(carrier string, plan *planner.Plan) map[render.SetID]string {
	sets := map[render.SetID]string{}
	for _, use := range plan.Rendered.Sets {
		if len(use.Matched) > 0 && use.ID.Carrier == carrier {
			sets[use.ID] = use.Digest
		}
	}
	return sets
}

// idleRules lists what patches nothing, which is no fault but may be a typo.
func idleRules(usage []planner.Usage) (assessments []health.Assessment) {
	for _, u := range usage {
		if u.Selected == 0 {
			assessments = append(assessments, health.Assessment{Message: "set " + u.Set.ID.Name + " selects no work"})
		} else if len(u.Unmatched) > 0 {
			assessments = append(assessments, health.Assessment{Message: "set " + u.Set.ID.Name + ": no object matches " + health.Summarize(u.Unmatched)})
		}
	}
	return assessments
}

// awaitWindow reports whether a work that a carrier's sets patch waits for a window.
func (t *outcomes) awaitWindow(snapshot *planner.Snapshot, carrier string) bool {
	for target := range snapshot.Targets(carrier) {
		if last := t.of(target.Name); last.awaitsWindow && len(last.assessments[carrier]) > 0 {
			return true
		}
	}
	return false
}
