package health

import (
	"cmp"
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
	questions            []Question
}

// assessObject decides an object's health, and what its own entry shows of that. The entry of a plain
// object shows nothing that Applied and Available already say.
func (a *assessor) assessObject(r *row) (shown Concern, show bool) {
	o := r.object
	rolls := kinds.RollsOut(o.Meta.Group, o.Meta.Kind)
	switch o.Outcome {
	case Outranked:
		r.health = Concern{Healthy, o.Message}
		return Concern{}, false
	case Failed, Tied:
		r.health = Concern{Degraded, o.explanation()}
		return r.health, rolls
	case Waiting:
		r.health = Concern{Paused, o.explanation()}
		if o.Drift == nil || o.Drift.Reason != v1alpha1.ReasonPaused {
			r.health = a.withDeadline(Concern{Progressing, o.explanation()})
		}
		return r.health, rolls
	}

	shown = a.withDeadline(a.observe(r))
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
func (p *pass) untouched() Concern {
	switch {
	case p.Hold != nil && p.Hold.Waiting:
		return p.withDeadline(Concern{Progressing, p.Hold.Message})
	case p.Hold != nil:
		return Concern{Degraded, p.Hold.Message}
	case p.Frozen:
		return Concern{Degraded, frozenMessage}
	}
	return p.withDeadline(Concern{Progressing, "This revision has not been applied"})
}

// observe judges an object by what is on the cluster.
func (a *assessor) observe(r *row) Concern {
	o := r.object
	if o.exists() {
		return a.byRules(r, kinds.Read(o.Live, a.Now))
	}
	complete := a.goneAfterCompletion(r)
	// A failed Job counts as Complete, and stays Degraded when it is deleted or can't be read.
	if last, degraded := a.wasDegraded(r); degraded && (complete || o.ReadErr != nil) {
		return last
	}
	switch {
	case o.ReadErr != nil:
		return o.concern(Progressing, "it can't be read: "+o.ReadErr.Error())
	case complete:
		return Concern{}
	}
	return o.concern(Progressing, "it does not exist")
}

// wasDegraded returns the failure that the object's entry shows for this revision, other than one to apply it.
func (a *assessor) wasDegraded(r *row) (Concern, bool) {
	degraded := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestDegraded)
	if degraded == nil || degraded.Status != metav1.ConditionTrue || a.reported == nil && r.object.Outcome != Untouched ||
		!meta.IsStatusConditionTrue(r.previous.Conditions, workv1.ManifestApplied) {
		return Concern{}, false
	}
	if byRule(degraded) {
		return r.object.concern(Degraded, degraded.Message), true
	}
	return Concern{Degraded, degraded.Message}, true
}

// byRules lets rules for Progressing and Degraded replace the built-in verdict.
func (a *assessor) byRules(r *row, reading kinds.Reading) Concern {
	o := r.object
	progressing := meta.FindStatusCondition(r.ruleConditions, workv1.ManifestProgressing)
	degraded := meta.FindStatusCondition(r.ruleConditions, workv1.ManifestDegraded)
	if progressing == nil && degraded == nil {
		return a.builtIn(r, reading)
	}
	if reading.Lagging && !a.succeeded && kinds.HasObserved(o.Live) {
		// The rules have read the status of the last spec.
		return o.concern(Progressing, reading.Detail)
	}
	if degraded != nil && degraded.Status == metav1.ConditionTrue {
		return o.concern(Degraded, degraded.Message)
	}
	for _, rule := range []*metav1.Condition{progressing, degraded} {
		if rule != nil && rule.Reason != workv1.ConditionRuleEvaluated {
			return o.concern(Progressing, "its "+rule.Type+" rule gave no result: "+rule.Message)
		}
	}
	switch {
	case progressing == nil:
		// A Degraded rule that is False doesn't say that the rollout has finished.
		concern := a.builtIn(r, reading)
		concern.State = min(concern.State, Progressing)
		return concern
	case progressing.Status == metav1.ConditionTrue:
		return o.concern(Progressing, progressing.Message)
	}
	return Concern{}
}

// overall gives the worst state of the work's objects and concerns, with what is in that state.
func (p *pass) overall(rows []*row) Concern {
	if p.Hold != nil || p.Frozen {
		return p.untouched()
	}
	var messages [Degraded + 1][]string
	for _, row := range rows {
		if row.health.State != Healthy {
			messages[row.health.State] = append(messages[row.health.State], row.health.Message)
		}
	}
	for _, concern := range p.Concerns {
		concern = p.withDeadline(concern)
		messages[concern.State] = append(messages[concern.State], concern.Message)
	}
	messages[Progressing] = append(messages[Progressing], messages[Paused]...)
	for _, state := range []State{Degraded, Progressing} {
		if len(messages[state]) > 0 {
			return Concern{state, Summarize(messages[state])}
		}
	}
	return Concern{Healthy, "All resources are healthy"}
}

func byRule(condition *metav1.Condition) bool {
	return strings.HasPrefix(condition.Reason, "ConditionRule")
}
