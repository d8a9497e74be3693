package health

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

func (p *pass) rolledBack() bool { return p.Rollback != nil && p.Rollback.Cause != "" }

func (p *pass) approved() bool {
	approval := meta.FindStatusCondition(p.Previous.Conditions, v1alpha1.ConditionApproved)
	return approval != nil && approval.Status == metav1.ConditionTrue && approval.ObservedGeneration == p.Generation && !byRule(approval)
}

// gate returns what the hub is told of the objects' health, with the reason for Progressing if that is not the usual one.
func (p *pass) gate(overall Assessment) (told Assessment, reason string) {
	switch {
	case p.rolledBack():
		return Assessment{Degraded, p.Rollback.Cause}, ""
	case overall.State == Degraded:
	case p.Wait != nil:
		reason = p.Wait.Reason
	case overall.State == Healthy && p.NeedsApproval && !p.approved():
		return Assessment{Paused, "All resources are healthy, and the revision awaits approval: kubectl bespoke approve"}, v1alpha1.ReasonAwaitingApproval
	case overall.State != Healthy && p.OthersWindow && !p.progresses:
		reason = v1alpha1.ReasonWaitingForWindow
	}
	return overall, reason
}

// rollback gives the RolledBack condition. After a rollback, the overall health is that of what was restored.
func (w *workWriter) rollback(overall Assessment) []metav1.Condition {
	switch {
	case w.rolledBack():
		state := map[State]string{Healthy: "It is healthy", Progressing: "It is rolling out: " + overall.Message, Degraded: "It fails too: " + overall.Message}
		message := w.Rollback.Message + ". " + state[overall.State]
		return []metav1.Condition{w.condition(v1alpha1.ConditionRolledBack, metav1.ConditionTrue, v1alpha1.ReasonRolledBack, message)}
	case w.Rollback != nil && overall.State == Degraded:
		return []metav1.Condition{w.condition(v1alpha1.ConditionRolledBack, metav1.ConditionFalse, v1alpha1.ReasonRollbackRefused, w.Rollback.Message)}
	}
	return nil
}
