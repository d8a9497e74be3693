package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Deleting returns the status of a work that is being deleted, naming what it still waits for.
func Deleting(previous workv1.ManifestWorkStatus, generation int64, blockers []string, now time.Time) workv1.ManifestWorkStatus {
	message := "ManifestWork is being deleted"
	if len(blockers) > 0 {
		message += ": " + boundEncoded(Summarize(blockers), deletingBytes-2*conditionOverhead)
	}
	previous.Conditions = slices.Clone(previous.Conditions)
	meta.SetStatusCondition(&previous.Conditions, metav1.Condition{
		Type: workv1.WorkDeleting, Status: metav1.ConditionTrue, Reason: reasonDeleting, Message: message,
		ObservedGeneration: generation, LastTransitionTime: metav1.Unix(now.Unix(), 0),
	})
	return previous
}

// workWriter writes the conditions of the work itself.
type workWriter struct {
	*pass
}

// status puts the work's conditions and its rows together.
func (w *workWriter) status(overall Assessment, rows []*row) workv1.ManifestWorkStatus {
	conditions := w.merge(w.Previous.Conditions, slices.Concat(
		w.workApplied(), []metav1.Condition{w.workAvailable(rows)}, w.workProgress(overall),
		w.conflict(), w.drifted(), w.overridesApplied(), w.revisionStored(), w.rollback(overall), w.aggregateRules(rows),
	), maxWorkMessage)
	room := min(cmp.Or(w.MaxStatusBytes, DefaultMaxStatusBytes), DefaultMaxStatusBytes) - statusOverhead - deletingBytes
	conditions = fitConditions(conditions, room)
	manifests, omitted := fit(rows, room-conditionsSize(conditions))
	if omitted > 0 {
		meta.FindStatusCondition(conditions, workv1.WorkAvailable).Message +=
			fmt.Sprintf("; %d are left out of resourceStatus, which would be too large for the hub", omitted)
	}
	return workv1.ManifestWorkStatus{Conditions: conditions, ResourceStatus: workv1.ManifestResourceStatus{Manifests: manifests}}
}

func (w *workWriter) workApplied() []metav1.Condition {
	var blocked []string
	for i := range w.Objects {
		if o := &w.Objects[i]; o.Outcome.Blocks() {
			blocked = append(blocked, o.explanation())
		}
	}
	applied := w.condition(workv1.WorkApplied, metav1.ConditionFalse, reasonWorkNotApplied, "")
	switch {
	case w.Wait.forWindow():
		// An OCM hub runs no deadline for a work that isn't applied.
		applied.Reason, applied.Message = v1alpha1.ReasonWaitingForWindow, w.Wait.Message
	case w.Wait.ForAnyWindow():
		// The reason tells the standalone hub that the dependency's window, and not this work, takes the time.
		applied.Status, applied.Reason, applied.Message = metav1.ConditionTrue, v1alpha1.ReasonWaitingForWindow, "A dependency waits for a window"
	case w.rolledBack():
		applied.Status, applied.Reason, applied.Message = metav1.ConditionTrue, reasonWorkApplied, "The revision was applied, and rolled back"
	case w.Hold != nil && w.Wait != nil:
		applied.Status, applied.Reason, applied.Message = metav1.ConditionTrue, reasonWorkApplied, w.Hold.Message
	case w.Hold != nil:
		applied.Message = w.Hold.Message
	case w.empty() && !w.Frozen:
		if last := meta.FindStatusCondition(w.Previous.Conditions, workv1.WorkApplied); last != nil {
			return []metav1.Condition{*last}
		}
		return nil
	case len(blocked) > 0 && !w.Frozen:
		applied.Message = "Failed to apply manifest work: " + Summarize(blocked)
	default:
		applied.Status, applied.Reason, applied.Message = metav1.ConditionTrue, reasonWorkApplied, "Apply manifest work complete"
	}
	return []metav1.Condition{applied}
}

func (w *workWriter) workAvailable(rows []*row) metav1.Condition {
	var tally tally
	for _, row := range rows {
		if available := meta.FindStatusCondition(row.status.Conditions, workv1.ManifestAvailable); available != nil {
			tally.add(available.Status)
		} else {
			tally.add(metav1.ConditionUnknown)
		}
	}
	switch status, count := tally.worst(); {
	case status == metav1.ConditionTrue:
		return w.condition(workv1.WorkAvailable, status, reasonWorkAvailable, "All resources are available")
	case status == metav1.ConditionFalse:
		return w.condition(workv1.WorkAvailable, status, reasonWorkNotAvailable,
			fmt.Sprintf("%d of %d resources are not available", count, tally.total))
	case tally.total == 0:
		return w.condition(workv1.WorkAvailable, status, reasonWorkUnknown, "There are no resources")
	default:
		return w.condition(workv1.WorkAvailable, status, reasonWorkUnknown,
			fmt.Sprintf("%d of %d resources have unknown status", count, tally.total))
	}
}

// workProgress gives Progressing and Degraded. The hub's soak and its timeouts run from their times, so
// a revision inherits neither.
func (w *workWriter) workProgress(overall Assessment) []metav1.Condition {
	overall, reason := w.gate(overall)
	conditions := w.progress(overall)
	progressing := &conditions[0]
	progressing.Reason = cmp.Or(reason, progressing.Reason)
	var notes []string
	for _, assessment := range w.Assessments {
		if assessment.State == Healthy && assessment.Message != "" {
			notes = append(notes, assessment.Message)
		}
	}
	if len(notes) > 0 {
		progressing.Message += separator + Summarize(notes)
	}

	moment := max(w.Now.Unix(), w.Memory.Earliest)
	switch last := meta.FindStatusCondition(w.Previous.Conditions, workv1.WorkProgressing); {
	case last == nil || isFuture(last.LastTransitionTime.Time, w.Now):
	case w.reported == nil:
		moment = max(moment, last.LastTransitionTime.Unix()+1)
	case last.Reason == v1alpha1.ReasonWaitingForWindow && reason != last.Reason:
		// An OCM hub runs its deadline from this time, as soon as the work is Applied.
		moment = max(moment, last.LastTransitionTime.Unix())
	case last.Status == progressing.Status && last.LastTransitionTime.Unix() >= w.Memory.Earliest:
		moment = last.LastTransitionTime.Unix()
	default:
		moment = max(moment, last.LastTransitionTime.Unix())
	}
	if moment == w.Memory.Superseded {
		moment++
	}
	progressing.LastTransitionTime = metav1.Unix(moment, 0)

	if overall.State == Degraded {
		degraded := &conditions[1]
		if w.Frozen && w.Hold == nil {
			degraded.Reason = v1alpha1.ReasonFrozen
		}
		if w.reported == nil {
			degraded.LastTransitionTime = w.stamp
		}
	}
	return conditions
}

func (w *workWriter) conflict() []metav1.Condition {
	var tied, outranked []string
	for i := range w.Objects {
		switch o := &w.Objects[i]; o.Outcome {
		case Tied:
			tied = append(tied, o.explanation())
		case Outranked:
			outranked = append(outranked, o.explanation())
		}
	}
	return w.flag(v1alpha1.ConditionConflict, v1alpha1.ReasonTierTie, tied, v1alpha1.ReasonOutranked, outranked)
}

func (w *workWriter) drifted() []metav1.Condition {
	var contested, paused []string
	drifts := slices.Clone(w.Drifts)
	for i := range w.Objects {
		if drift := w.Objects[i].Drift; drift != nil {
			drifts = append(drifts, *drift)
		}
	}
	for _, drift := range drifts {
		if drift.Reason == v1alpha1.ReasonPaused {
			paused = append(paused, drift.Message)
		} else {
			contested = append(contested, drift.Message)
		}
	}
	return w.flag(v1alpha1.ConditionDrifted, v1alpha1.ReasonContested, contested, v1alpha1.ReasonPaused, paused)
}

// flag gives a condition that is present only while True. Faults are listed before intended states.
func (w *workWriter) flag(conditionType, faultReason string, faults []string, intentReason string, intents []string) []metav1.Condition {
	reason := faultReason
	switch {
	case len(faults)+len(intents) == 0:
		return nil
	case len(faults) == 0:
		reason = intentReason
	}
	return []metav1.Condition{w.condition(conditionType, metav1.ConditionTrue, reason, Summarize(slices.Concat(faults, intents)))}
}

func (w *workWriter) overridesApplied() []metav1.Condition {
	if w.Overrides == nil {
		return nil
	}
	status, reason := metav1.ConditionFalse, v1alpha1.ReasonOverrideFailed
	if w.Overrides.Applied {
		status, reason = metav1.ConditionTrue, v1alpha1.ReasonOverridesApplied
	}
	return []metav1.Condition{
		w.condition(v1alpha1.ConditionOverridesApplied, status, validReason(w.Overrides.Reason, reason), w.Overrides.Message),
	}
}

// revisionStored gives a condition that is present only while False.
func (w *workWriter) revisionStored() []metav1.Condition {
	if w.Unstored == "" {
		return nil
	}
	return []metav1.Condition{w.condition(v1alpha1.ConditionRevisionStored, metav1.ConditionFalse, v1alpha1.ReasonStoreFailed, w.Unstored)}
}
