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

// judgeObject decides how an object fares, and what its own entry shows of that. The entry of a plain
// object shows nothing that Applied and Available already say.
func (p *pass) judgeObject(r *row) (shown Concern, show bool) {
	o := r.object
	rolls := kinds.RollsOut(o.Meta.Group, o.Meta.Kind)
	switch o.Outcome {
	case Outranked:
		r.fares = Concern{Healthy, o.Message}
		return Concern{}, false
	case Failed, Tied:
		r.fares = Concern{Degraded, o.explanation()}
		return r.fares, rolls
	case Waiting:
		r.fares = Concern{Paused, o.explanation()}
		if o.Drift == nil || o.Drift.Reason != v1alpha1.ReasonPaused {
			r.fares = p.withDeadline(Concern{Progressing, o.explanation()})
		}
		return r.fares, rolls
	}

	shown = p.withDeadline(p.observe(r))
	r.fares = shown
	if o.Outcome == Untouched {
		r.fares = p.untouched()
	}
	// What can't be seen goes on showing the failure that it last showed.
	last, _ := p.wasDegraded(r)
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
func (p *pass) observe(r *row) Concern {
	o := r.object
	if o.exists() {
		return p.byRules(r, kinds.Read(o.Live, p.Now))
	}
	complete := p.goneAfterCompletion(r)
	// Failure counts as Complete, and going out of sight is no recovery from it.
	if last, degraded := p.wasDegraded(r); degraded && (complete || o.ReadErr != nil) {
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
func (p *pass) wasDegraded(r *row) (Concern, bool) {
	degraded := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestDegraded)
	if degraded == nil || degraded.Status != metav1.ConditionTrue || p.reported == nil && r.object.Outcome != Untouched ||
		!meta.IsStatusConditionTrue(r.previous.Conditions, workv1.ManifestApplied) {
		return Concern{}, false
	}
	if byRule(degraded) {
		return r.object.concern(Degraded, degraded.Message), true
	}
	return Concern{Degraded, degraded.Message}, true
}

// byRules lets rules for Progressing and Degraded replace the built-in verdict.
func (p *pass) byRules(r *row, reading kinds.Reading) Concern {
	o := r.object
	progressing := meta.FindStatusCondition(r.ruled, workv1.ManifestProgressing)
	degraded := meta.FindStatusCondition(r.ruled, workv1.ManifestDegraded)
	if progressing == nil && degraded == nil {
		return p.builtIn(r, reading)
	}
	if reading.Lagging && !p.succeeded && kinds.HasObserved(o.Live) {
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
		// Not being Degraded isn't being done.
		concern := p.builtIn(r, reading)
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
		if row.fares.State != Healthy {
			messages[row.fares.State] = append(messages[row.fares.State], row.fares.Message)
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
