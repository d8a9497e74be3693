package progress

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const reasonApproved = "Approved"

func awaitsApproval(work *workv1.ManifestWork) bool {
	return work.DeletionTimestamp == nil && rollout.ReadWork(work).Gate == rollout.ApprovalGate
}

// AwaitingApproval returns the works whose present generation is healthy and has yet to be approved.
func AwaitingApproval(works []*workv1.ManifestWork) []*workv1.ManifestWork {
	return slices.DeleteFunc(slices.Clone(works), func(work *workv1.ManifestWork) bool { return !awaitsApproval(work) })
}

// Approve returns the conditions of the latest state of a work with an approval among them. It fails unless that
// state awaits approval of what was seen.
func Approve(seen, latest *workv1.ManifestWork, user string, now metav1.Time) ([]metav1.Condition, error) {
	// An OverrideSet or a label makes a new revision of the same generation, and the agent gives that a new time.
	began := func(work *workv1.ManifestWork) *metav1.Time {
		return &meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing).LastTransitionTime
	}
	switch {
	case latest.UID != seen.UID || latest.Generation != seen.Generation:
		return nil, fmt.Errorf("it has changed since generation %d was read; look at it, and approve again", seen.Generation)
	case !awaitsApproval(latest):
		return nil, errors.New("it no longer awaits approval")
	case !began(latest).Equal(began(seen)):
		return nil, errors.New("its agent has begun another revision since it was read; look at it, and approve again")
	}
	// An earlier approval goes first, or its time would stay.
	conditions := slices.DeleteFunc(slices.Clone(latest.Status.Conditions), func(c metav1.Condition) bool { return c.Type == v1alpha1.ConditionApproved })
	return append(conditions, metav1.Condition{
		Type: v1alpha1.ConditionApproved, Status: metav1.ConditionTrue, Reason: reasonApproved,
		Message: fmt.Sprintf("Approved by %.500s", user), ObservedGeneration: seen.Generation, LastTransitionTime: now,
	}), nil
}

// WhyNoneAwaits says, in sentences, what works are doing in place of awaiting approval.
func WhyNoneAwaits(works []*workv1.ManifestWork) (remarks []string) {
	var approved, unfinished, left []string
	for _, object := range works {
		work, approval := rollout.ReadWork(object), meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionApproved)
		switch {
		case work.DeletionTimestamp != nil:
		case work.Departed():
			left = append(left, work.Namespace)
		case approval != nil && approval.Status == metav1.ConditionTrue && approval.ObservedGeneration == work.Generation:
			approved = append(approved, work.Namespace)
		case work.Health != rollout.Healthy:
			unfinished = append(unfinished, work.Namespace)
		}
	}
	remark := func(text string, clusters []string) {
		if len(clusters) > 0 {
			remarks = append(remarks, text+": "+source.Abridge(clusters)+".")
		}
	}
	remark("Approved already", approved)
	remark("A revision asks for approval only once it is healthy, which these are not", unfinished)
	remark("These have left the set, and removals take --removals", left)
	return remarks
}
