// Package handback decides what a cluster's return to OCM's work agent takes: which works that agent can't run,
// whether it leads, and which conditions it would never clear. It is pure.
package handback

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Leftover is a condition that Bespoke wrote, and that OCM's agent would keep for ever.
type Leftover struct {
	// Manifest names the entry of the status that has it. It is empty for a condition of the work itself.
	Manifest string `json:"manifest,omitempty"`
	Type     string `json:"type"`
	// Pointer is its JSON Pointer in the work.
	Pointer string `json:"-"`
}

// Leftovers returns a work's leftovers in the order of its status.
func Leftovers(work *workv1.ManifestWork) (found []Leftover) {
	collect := func(conditions []metav1.Condition, manifest, parent string) {
		for i, c := range conditions {
			if slices.Contains(ownReasons(c.Type), c.Reason) {
				found = append(found, Leftover{manifest, c.Type, fmt.Sprintf("%s/conditions/%d", parent, i)})
			}
		}
	}
	collect(work.Status.Conditions, "", "/status")
	for i, entry := range work.Status.ResourceStatus.Manifests {
		name := entry.ResourceMeta.Name
		if entry.ResourceMeta.Namespace != "" {
			name = entry.ResourceMeta.Namespace + "/" + name
		}
		collect(entry.Conditions, entry.ResourceMeta.Kind+" "+name, fmt.Sprint("/status/resourceStatus/manifests/", i))
	}
	return found
}

// ownReasons are those that only Bespoke gives. OCM's agent writes these types only for a condition rule, and
// under either agent a rule's reason starts with ConditionRule.
func ownReasons(conditionType string) []string {
	switch conditionType {
	case workv1.WorkProgressing:
		return []string{
			workv1.WorkProgressingReasonApplying, workv1.WorkProgressingReasonCompleted, workv1.WorkProgressingReasonFailed,
			v1alpha1.ReasonWaitingForDependency, v1alpha1.ReasonWaitingForWindow, v1alpha1.ReasonAwaitingApproval,
		}
	case workv1.WorkDegraded:
		return []string{workv1.WorkProgressingReasonFailed, v1alpha1.ReasonFrozen}
	case v1alpha1.ConditionRolledBack:
		return []string{v1alpha1.ReasonRolledBack, v1alpha1.ReasonRollbackRefused}
	case v1alpha1.ConditionRevisionStored:
		return []string{v1alpha1.ReasonStoreFailed}
	case v1alpha1.ConditionConflict:
		return []string{v1alpha1.ReasonTierTie, v1alpha1.ReasonOutranked}
	case v1alpha1.ConditionDrifted:
		return []string{v1alpha1.ReasonContested, v1alpha1.ReasonPaused}
	case v1alpha1.ConditionOverridesApplied:
		return []string{v1alpha1.ReasonOverridesApplied, v1alpha1.ReasonOverrideFailed, v1alpha1.ReasonOverrideSetMissing}
	}
	return nil
}
