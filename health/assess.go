package health

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health/kinds"
)

const frozenMessage = "The work changed after it was Complete, and the change is not applied. Create a new work instead"

// assessor decides the health of each object, and collects what must be remembered or probed.
type assessor struct {
	*pass
	lastRecords, records map[recordKey]record
	probes               []ProbeRequest
}

// assessObject decides an object's health, and what its own entry shows of that. The entry of a plain
// object shows nothing that Applied and Available already say.
func (a *assessor) assessObject(r *row) (shown Assessment, show bool) {
	o := r.object
	rolls := kinds.RollsOut(o.Meta.Group, o.Meta.Kind)
	switch o.Outcome {
	case Outranked:
		r.health = Assessment{Healthy, o.Message}
		return Assessment{}, false
	case Skipped:
		return Assessment{}, false
	case Deferred:
		r.health = Assessment{Paused, o.explanation()}
		if a.Wait == nil || !a.Wait.Paused {
			r.health = a.withDeadline(Assessment{Progressing, o.explanation()})
		}
		return Assessment{}, false
	case Failed, Tied:
		r.health = Assessment{Degraded, o.explanation()}
		return r.health, rolls
	case Waiting:
		r.health = Assessment{Paused, o.explanation()}
		if !o.isPaused() {
			r.health = a.withDeadline(Assessment{Progressing, o.explanation()})
		}
		return r.health, rolls
	}

	shown = a.withDeadline(a.observe(r))
	if o.lostFields() {
		shown = o.assessment(Degraded, droppedMessage(o.Dropped))
	}
	r.health = shown
	if o.Outcome == Untouched {
		r.health = a.untouched()
	}
	// An object that is absent or unreadable keeps the failure that its entry last showed.
	last, _ := a.wasDegraded(r)
	return shown, rolls || shown.State != Healthy && (o.exists() || shown == last)
}

func (o *Object) exists() bool { return o.Live != nil && o.ReadErr == nil }

func (o *Object) explanation() string { return cmp.Or(o.Message, o.Name()+": it is not applied") }

// untouched says why objects were only looked at.
func (p *pass) untouched() Assessment {
	switch {
	case p.Hold != nil && p.Hold.Waiting:
		return p.withDeadline(Assessment{Progressing, p.Hold.Message})
	case p.Hold != nil:
		return Assessment{Degraded, p.Hold.Message}
	case p.Frozen:
		return Assessment{Degraded, frozenMessage}
	}
	return p.withDeadline(Assessment{Progressing, "This revision has not been applied"})
}

// observe judges an object by what is on the cluster.
func (a *assessor) observe(r *row) Assessment {
	o := r.object
	if o.exists() && o.Unproven {
		return Assessment{}
	}
	if o.exists() {
		return a.byRules(r, r.reading)
	}
	if o.ReadErr != nil {
		a.keepFault(faultKeyOf(o, inStatus))
	}
	complete := a.goneAfterCompletion(r)
	// A failed Job counts as Complete, and stays Degraded when it is deleted or can't be read.
	if last, degraded := a.wasDegraded(r); degraded && (complete || o.ReadErr != nil) {
		return last
	}
	switch {
	case o.ReadErr != nil:
		return o.assessment(Progressing, "it can't be read: "+o.ReadErr.Error())
	case complete:
		return Assessment{}
	}
	return o.assessment(Progressing, "it does not exist")
}

// wasDegraded returns the failure that the object's entry shows for this revision, other than one to apply it.
func (a *assessor) wasDegraded(r *row) (Assessment, bool) {
	degraded := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestDegraded)
	if degraded == nil || degraded.Status != metav1.ConditionTrue || a.reported == nil && r.object.Outcome != Untouched ||
		!meta.IsStatusConditionTrue(r.previous.Conditions, workv1.ManifestApplied) {
		return Assessment{}, false
	}
	if byRule(degraded) {
		return r.object.assessment(Degraded, degraded.Message), true
	}
	return Assessment{Degraded, degraded.Message}, true
}

// byRules lets rules for Progressing and Degraded replace the built-in verdict.
func (a *assessor) byRules(r *row, reading kinds.Reading) Assessment {
	o := r.object
	progressing := meta.FindStatusCondition(r.ruleConditions, workv1.ManifestProgressing)
	degraded := meta.FindStatusCondition(r.ruleConditions, workv1.ManifestDegraded)
	if progressing == nil && degraded == nil {
		return a.builtIn(r, reading)
	}
	if reading.Stale && !a.succeeded && !a.rulesReadGeneration(o.ConditionRules) {
		// The rules have read the status of the last spec.
		return o.assessment(Progressing, reading.Detail)
	}
	if degraded != nil && degraded.Status == metav1.ConditionTrue {
		return o.assessment(Degraded, degraded.Message)
	}
	for _, rule := range []*metav1.Condition{progressing, degraded} {
		if rule != nil && rule.Reason != workv1.ConditionRuleEvaluated {
			return o.assessment(Progressing, "its "+rule.Type+" rule gave no result: "+rule.Message)
		}
	}
	switch {
	case progressing == nil:
		// A Degraded rule that is False doesn't say that the rollout has finished.
		assessment := a.builtIn(r, reading)
		assessment.State = min(assessment.State, Progressing)
		return assessment
	case progressing.Status == metav1.ConditionTrue:
		return o.assessment(Progressing, progressing.Message)
	}
	return Assessment{}
}

// rulesReadGeneration reports whether each rule for Progressing and Degraded decides for itself if the status is current.
func (p *pass) rulesReadGeneration(rules []workv1.ConditionRule) bool {
	return !slices.ContainsFunc(rules, func(rule workv1.ConditionRule) bool {
		return isVerdict(rule.Condition) && !p.rules.Selects(rule, "observedGeneration")
	})
}

// overall gives the worst state of the work's objects and Assessments, with what is in that state.
func (p *pass) overall(rows []*row) Assessment {
	if p.Hold != nil || p.Frozen {
		return p.untouched()
	}
	var messages [Degraded + 1][]string
	wait := p.assessWait()
	messages[wait.State] = append(messages[wait.State], wait.Message)
	for _, row := range rows {
		// The wait speaks for all the objects that it defers.
		if row.health.State != Healthy && (p.Wait == nil || row.object.Outcome != Deferred) {
			messages[row.health.State] = append(messages[row.health.State], row.health.Message)
		}
	}
	for _, assessment := range p.Assessments {
		assessment = p.withDeadline(assessment)
		messages[assessment.State] = append(messages[assessment.State], assessment.Message)
	}
	p.progresses = len(messages[Progressing]) > 0
	messages[Progressing] = append(messages[Progressing], messages[Paused]...)
	if wait.State != Healthy && wait.State != Degraded && len(messages[Degraded]) > 0 {
		messages[Degraded] = slices.Insert(messages[Degraded], 1, wait.Message)
	}
	for _, state := range []State{Degraded, Progressing} {
		if len(messages[state]) > 0 {
			return Assessment{state, Summarize(messages[state])}
		}
	}
	return Assessment{Healthy, "All resources are healthy"}
}

// assessWait gives a wait no deadline while an object is paused, since it may be for that.
func (p *pass) assessWait() Assessment {
	switch {
	case p.Wait == nil:
		return Assessment{}
	case p.Wait.Failed:
		return Assessment{Degraded, p.Wait.Message}
	case p.Wait.Paused || p.Memory.Paused || slices.ContainsFunc(p.Objects, func(o Object) bool { return o.Outcome == Waiting && o.isPaused() }):
		return Assessment{Paused, p.Wait.Message}
	}
	return p.withDeadline(Assessment{Progressing, p.Wait.Message})
}

func (o *Object) isPaused() bool { return o.Drift != nil && o.Drift.Reason == v1alpha1.ReasonPaused }

func byRule(condition *metav1.Condition) bool {
	return strings.HasPrefix(condition.Reason, "ConditionRule")
}
