package health

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health/feedback"
	"github.com/bespoke-agent/bespoke/health/rules"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	manifestApplied = "Apply manifest complete"
	manifestFailed  = "Failed to apply manifest: "
	// yieldsAvailable also tells a consumed manifest's entry from an object's.
	yieldsAvailable = "All that the manifest yields is available"
	// notRecreated also tells an object that went after completion from one that was missing before.
	notRecreated = "Resource is not available, and is not recreated after completion"
)

// rowWriter writes the conditions and the feedback of each manifest.
type rowWriter struct {
	*pass
	assessor *assessor
	run      *rules.Run
	usable   ruleLists
	reader   *feedback.Run
}

func newRowWriter(p *pass, assessor *assessor) *rowWriter {
	withRules := 0
	for i := range p.Objects {
		if len(p.Objects[i].ConditionRules) > 0 {
			withRules++
		}
	}
	return &rowWriter{pass: p, assessor: assessor, run: p.rules.Start(withRules), usable: ruleLists{}, reader: p.feedback.Start()}
}

// describeObject fills in an object's row.
func (w *rowWriter) describeObject(r *row) {
	r.ruleConditions = w.evaluateRules(r)
	shown, show := w.assessor.assessObject(r)
	if r.object.lostFields() {
		r.ruleConditions = slices.DeleteFunc(r.ruleConditions, func(c metav1.Condition) bool { return isVerdict(c.Type) })
	}

	conditions := make([]metav1.Condition, 0, 5+len(r.ruleConditions))
	exists := available(r.object)
	if exists.Status == metav1.ConditionFalse && w.goneAfterCompletion(r) {
		exists.Message = notRecreated
	}
	conditions = append(conditions, w.applied(r), exists)
	synced, known := w.readFeedback(r)
	if known {
		conditions = append(conditions, synced)
	}
	conditions = append(conditions, r.ruleConditions...)
	if show {
		for _, condition := range w.progress(shown) {
			if meta.FindStatusCondition(r.ruleConditions, condition.Type) == nil {
				conditions = append(conditions, condition)
			}
		}
	}
	w.finishRow(r, conditions)
}

func (w *rowWriter) finishRow(r *row, conditions []metav1.Condition) {
	r.status.Conditions = w.merge(r.previous.Conditions, conditions, maxManifestMessage)
}

func (w *rowWriter) applied(r *row) metav1.Condition {
	o := r.object
	switch o.Outcome {
	case Applied:
		return w.stampApplied(r, metav1.ConditionTrue, workv1.AppliedManifestComplete, manifestApplied)
	case Skipped:
		return w.stampApplied(r, metav1.ConditionTrue, workv1.AppliedManifestComplete, o.Message)
	case Waiting, Deferred:
		return w.stampApplied(r, metav1.ConditionFalse, workv1.WorkProgressingReasonApplying, o.explanation())
	case Outranked:
		return w.stampApplied(r, metav1.ConditionFalse, v1alpha1.ReasonOutranked, o.explanation())
	case Tied:
		return w.stampApplied(r, metav1.ConditionFalse, v1alpha1.ReasonTierTie, o.explanation())
	case Untouched:
		return w.lastApplied(r)
	}
	return w.stampApplied(r, metav1.ConditionFalse, validReason(o.Reason, workv1.AppliedManifestFailed),
		manifestFailed+o.explanation())
}

func (w *rowWriter) lastApplied(r *row) metav1.Condition {
	if last := meta.FindStatusCondition(r.previous.Conditions, workv1.ManifestApplied); last != nil {
		return *last
	}
	return w.stampApplied(r, metav1.ConditionFalse, workv1.AppliedManifestFailed, "The work is held or frozen, so nothing is applied")
}

// stampApplied makes a manifest's Applied condition, whose time moves with each generation, as under OCM.
func (w *rowWriter) stampApplied(r *row, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	applied := w.condition(workv1.ManifestApplied, status, reason, message)
	if last := meta.FindStatusCondition(r.previous.Conditions, applied.Type); last != nil && last.ObservedGeneration != w.Generation {
		applied.LastTransitionTime = w.stamp
	}
	return applied
}

func available(o *Object) metav1.Condition {
	switch {
	case o.Outcome == Skipped:
		return availability(metav1.ConditionTrue, reasonAvailable, "A hook that is not running needn't exist")
	case o.Meta.Resource == "" || o.Meta.Name == "":
		return availability(metav1.ConditionUnknown, reasonIncompleteMeta, "Resource meta is incomplete")
	case o.ReadErr != nil:
		return availability(metav1.ConditionUnknown, reasonFetchFailed, "Failed to fetch resource: "+o.ReadErr.Error())
	case o.Live == nil:
		return availability(metav1.ConditionFalse, reasonNotAvailable, "Resource is not available")
	}
	return availability(metav1.ConditionTrue, reasonAvailable, "Resource is available")
}

// availability makes a manifest's Available condition, which has no generation, as under OCM.
func availability(status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: workv1.ManifestAvailable, Status: status, Reason: reason, Message: message}
}

func noFeedback() metav1.Condition {
	return metav1.Condition{Type: conditionFeedback, Status: metav1.ConditionTrue, Reason: reasonNoFeedback}
}

// readFeedback fills in the row's values, and returns the condition that goes with them, if any is known.
func (w *rowWriter) readFeedback(r *row) (metav1.Condition, bool) {
	o := r.object
	last := meta.FindStatusCondition(r.previous.Conditions, conditionFeedback)
	synced := noFeedback()
	switch {
	case !o.exists() && last == nil:
		return synced, false
	case len(o.FeedbackRules) == 0:
	case last != nil && (!o.exists() || r.keepsFinalReport() && len(r.previous.StatusFeedbacks.Values) > 0):
		r.status.StatusFeedbacks = r.previous.StatusFeedbacks
		return *last, true
	default:
		var problems []string
		r.status.StatusFeedbacks.Values, problems = w.reader.Read(reportable(o.Live), o.FeedbackRules)
		synced.Reason = reasonFeedback
		if len(problems) > 0 {
			synced.Status, synced.Reason, synced.Message = metav1.ConditionFalse, reasonFeedbackFailed, Summarize(problems)
		}
	}
	if values, before := r.status.StatusFeedbacks.Values, r.previous.StatusFeedbacks.Values; len(values)+len(before) > 0 &&
		!reflect.DeepEqual(values, before) {
		synced.LastTransitionTime = w.stamp
	}
	return synced, true
}

// keepsFinalReport reports whether the object is a remembered Job whose entry was written after it
// finished. That entry says more than what is left of the Job.
func (r *row) keepsFinalReport() bool { return r.object.Remembered && !r.wasRollingOut() }

// describeEntries fills in the rows of consumed manifests from those of the objects that they yield.
func (w *rowWriter) describeEntries(rows []*row) {
	if len(w.Entries) == 0 {
		return
	}
	objects := make(map[manifest.Key][]*Object, len(w.Objects))
	for i := range w.Objects {
		objects[w.Objects[i].Key] = append(objects[w.Objects[i].Key], &w.Objects[i])
	}
	for _, r := range rows {
		if r.entry == nil {
			continue
		}
		var yields []*Object
		for _, key := range r.entry.Yields {
			yields = append(yields, objects[key]...)
			if len(objects[key]) == 0 {
				yields = append(yields, &Object{Key: key})
			}
		}
		w.finishRow(r, []metav1.Condition{w.entryApplied(r, yields), entryAvailable(yields), noFeedback()})
	}
}

func (w *rowWriter) entryApplied(r *row, yields []*Object) metav1.Condition {
	if w.Hold != nil || slices.ContainsFunc(yields, func(o *Object) bool { return o.Outcome == Untouched }) {
		return w.lastApplied(r)
	}
	var blocked []string
	reason := workv1.WorkProgressingReasonApplying
	for _, o := range yields {
		if o.Outcome.Blocks() || o.Outcome == Deferred {
			blocked = append(blocked, o.explanation())
			if o.Outcome != Waiting && o.Outcome != Deferred {
				reason = workv1.AppliedManifestFailed
			}
		}
	}
	if len(blocked) > 0 {
		return w.stampApplied(r, metav1.ConditionFalse, reason, Summarize(blocked))
	}
	return w.stampApplied(r, metav1.ConditionTrue, workv1.AppliedManifestComplete, cmp.Or(r.entry.Note, manifestApplied))
}

// StandsForOthers reports whether an entry of a status is a consumed manifest's, such as a Bundle's or a List's.
func StandsForOthers(entry workv1.ManifestCondition) bool {
	return entry.ResourceMeta.Group == v1alpha1.GroupName || entry.ResourceMeta.Name == "" && strings.HasSuffix(entry.ResourceMeta.Kind, "List")
}

func entryAvailable(yields []*Object) metav1.Condition {
	var missing, unknown []string
	var unknownReason string
	for _, o := range yields {
		switch condition := available(o); condition.Status {
		case metav1.ConditionFalse:
			missing = append(missing, o.Name())
		case metav1.ConditionUnknown:
			unknown, unknownReason = append(unknown, o.Name()), condition.Reason
		}
	}
	switch {
	case len(missing) > 0:
		return availability(metav1.ConditionFalse, reasonNotAvailable, "Not available: "+Summarize(missing))
	case len(unknown) > 0:
		return availability(metav1.ConditionUnknown, unknownReason, "Not known to be available: "+Summarize(unknown))
	}
	return availability(metav1.ConditionTrue, reasonAvailable, yieldsAvailable)
}
