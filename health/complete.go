package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// keepLastOutcomes keeps the outcome of each object that wasn't applied when the work became Complete. One
// finished Job completes a work even if other objects failed, and those are never applied again.
func (p *pass) keepLastOutcomes(rows []*row) {
	if p.Hold != nil || p.Frozen || !meta.IsStatusConditionTrue(p.Previous.Conditions, workv1.WorkComplete) {
		return
	}
	objects := make([]Object, 0, len(p.Objects))
	for _, r := range rows {
		if r.object == nil {
			continue
		}
		objects = append(objects, *r.object)
		r.object = &objects[len(objects)-1]
		o, last := r.object, meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestApplied)
		if last == nil || last.Status != metav1.ConditionFalse || !slices.Contains([]Outcome{Applied, Untouched}, o.Outcome) {
			continue
		}
		o.Reason, o.Message = last.Reason, strings.TrimPrefix(last.Message, manifestFailed)
		switch last.Reason {
		case v1alpha1.ReasonOutranked:
			o.Outcome = Outranked
		case v1alpha1.ReasonTierTie:
			o.Outcome = Tied
		case workv1.WorkProgressingReasonApplying:
			o.Outcome = Waiting
		default:
			o.Outcome = Failed
		}
	}
	p.Objects = objects
}

// goneAfterCompletion reports whether an object is absent only because nothing Complete is recreated.
// That is false of one that was missing, or still rolling out, when another manifest completed the work.
func (p *pass) goneAfterCompletion(r *row) bool {
	if own := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestComplete); own != nil && own.Status == metav1.ConditionTrue {
		return r.object.Outcome == Untouched || own.ObservedGeneration == p.Generation
	}
	if !meta.IsStatusConditionTrue(p.Previous.Conditions, workv1.WorkComplete) {
		return false
	}
	if meta.FindStatusCondition(p.Previous.Conditions, workv1.WorkProgressing) == nil {
		// OCM's agent wrote this status, and it doesn't record what was rolling out.
		return true
	}
	last := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestAvailable)
	wasMissing := last != nil && last.Status == metav1.ConditionFalse && last.Message != notRecreated
	return !wasMissing && !r.wasRollingOut()
}

func (r *row) wasRollingOut() bool {
	return meta.IsStatusConditionTrue(r.previous.Conditions, workv1.ManifestProgressing) &&
		!meta.IsStatusConditionTrue(r.previous.Conditions, workv1.ManifestDegraded)
}
