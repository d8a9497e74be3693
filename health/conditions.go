package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Condition types that the APIs have no constant for.
const (
	conditionFeedback = "StatusFeedbackSynced"
	// conditionRulesValid reports the rules that can't have a condition of their own.
	conditionRulesValid = "RulesValid"
)

// Reasons that OCM's agent gives, and its API has no constant for.
const (
	reasonAvailable      = "ResourceAvailable"
	reasonNotAvailable   = "ResourceNotAvailable"
	reasonIncompleteMeta = "IncompleteResourceMeta"
	reasonFetchFailed    = "FetchingResourceFailed"
	reasonFeedback       = "StatusFeedbackSynced"
	reasonNoFeedback     = "NoStatusFeedbackSynced"
	reasonFeedbackFailed = "StatusFeedbackSyncFailed"

	reasonWorkApplied      = "AppliedManifestWorkComplete"
	reasonWorkNotApplied   = "AppliedManifestWorkFailed"
	reasonWorkAvailable    = "ResourcesAvailable"
	reasonWorkNotAvailable = "ResourcesNotAvailable"
	reasonWorkUnknown      = "ResourcesStatusUnknown"
	reasonAggregated       = "ConditionRulesAggregated"
	reasonDeleting         = "WorkDeleting"
)

// What the hub's CRD allows.
const (
	maxConditionType = 316
	maxReason        = 1024
)

// reserved reports whether every judgement sets or removes conditions of this type, whatever the rules.
func reserved(conditionType string) bool {
	switch conditionType {
	case workv1.WorkApplied, workv1.WorkAvailable, conditionFeedback, conditionRulesValid,
		v1alpha1.ConditionConflict, v1alpha1.ConditionDrifted, v1alpha1.ConditionOverridesApplied, v1alpha1.ConditionRevisionStored,
		v1alpha1.ConditionRolledBack:
		return true
	}
	return false
}

func isVerdict(conditionType string) bool {
	return conditionType == workv1.WorkProgressing || conditionType == workv1.WorkDegraded
}

func writtenByOthers(condition *metav1.Condition) bool {
	return !reserved(condition.Type) && !isVerdict(condition.Type) && !byRule(condition)
}

func validReason(reason, fallback string) string {
	if reason == "" || len(reason) > maxReason || len(validation.IsValidConditionReason(reason)) > 0 {
		return fallback
	}
	return reason
}

func (p *pass) condition(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: p.Generation}
}

// progress returns the conditions by which the hub reads a state. The hub takes Progressing=False for success whatever
// Degraded says, so Degraded comes only with Progressing=True.
func (p *pass) progress(assessment Assessment) []metav1.Condition {
	switch assessment.State {
	case Healthy:
		return []metav1.Condition{
			p.condition(workv1.WorkProgressing, metav1.ConditionFalse, workv1.WorkProgressingReasonCompleted, assessment.Message),
		}
	case Paused, Progressing:
		return []metav1.Condition{
			p.condition(workv1.WorkProgressing, metav1.ConditionTrue, workv1.WorkProgressingReasonApplying, assessment.Message),
		}
	}
	return []metav1.Condition{
		p.condition(workv1.WorkProgressing, metav1.ConditionTrue, workv1.WorkProgressingReasonFailed, assessment.Message),
		p.condition(workv1.WorkDegraded, metav1.ConditionTrue, workv1.WorkProgressingReasonFailed, assessment.Message),
	}
}

// merge completes the fresh conditions and adds those of previous that others wrote. A condition that
// has no time keeps its last one, unless its status has changed or that time is in the future.
func (p *pass) merge(previous, fresh []metav1.Condition, maxMessage int) []metav1.Condition {
	for i := range fresh {
		condition := &fresh[i]
		condition.Message = bound(condition.Message, maxMessage)
		last := meta.FindStatusCondition(previous, condition.Type)
		if condition.LastTransitionTime.IsZero() && last != nil && last.Status == condition.Status {
			condition.LastTransitionTime = last.LastTransitionTime
		}
		if condition.LastTransitionTime.IsZero() || isFuture(condition.LastTransitionTime.Time, p.Now) {
			condition.LastTransitionTime = p.stamp
		}
	}
	for _, last := range previous {
		if writtenByOthers(&last) && meta.FindStatusCondition(fresh, last.Type) == nil {
			fresh = append(fresh, last)
		}
	}
	// A mere change of order would cost a write.
	slices.SortStableFunc(fresh, func(a, b metav1.Condition) int { return position(previous, a.Type) - position(previous, b.Type) })
	return fresh
}

func position(conditions []metav1.Condition, conditionType string) int {
	for i := range conditions {
		if conditions[i].Type == conditionType {
			return i
		}
	}
	return len(conditions)
}

// tally counts the statuses of one condition across manifests.
type tally struct {
	total, falses, unknowns int
}

func (t *tally) add(status metav1.ConditionStatus) {
	t.total++
	switch status {
	case metav1.ConditionTrue:
	case metav1.ConditionFalse:
		t.falses++
	default:
		t.unknowns++
	}
}

// worst returns the status that prevails, and how many have it.
func (t *tally) worst() (metav1.ConditionStatus, int) {
	switch {
	case t.falses > 0:
		return metav1.ConditionFalse, t.falses
	case t.unknowns > 0 || t.total == 0:
		return metav1.ConditionUnknown, t.unknowns
	}
	return metav1.ConditionTrue, t.total
}
