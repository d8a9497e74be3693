package manifest

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
)

// ReplicaSetOf returns "namespace.name" of the ManifestWorkReplicaSet that made a work, or "" if none did.
// An AppliedManifestWork has its work's labels, and so tells the same.
func ReplicaSetOf(work metav1.Object) string {
	return work.GetLabels()[workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey]
}

// ExecutorOf returns "namespace/name" of a work's executor, or "" if it has none.
func ExecutorOf(work *workv1.ManifestWork) string {
	if work.Spec.Executor == nil {
		return ""
	}
	account := cmp.Or(work.Spec.Executor.Subject.ServiceAccount, &workv1.ManifestWorkSubjectServiceAccount{})
	return account.Namespace + "/" + account.Name
}

// IsComplete reports whether a work has run to its end, after which it is no longer applied.
func IsComplete(work *workv1.ManifestWork) bool {
	return meta.IsStatusConditionTrue(work.Status.Conditions, workv1.WorkComplete)
}

// SameSpec reports whether two states of a work have the same spec. UID and generation don't settle
// that: a hub restored from a backup hands out the same generations again.
func SameSpec(a, b *workv1.ManifestWork) bool {
	return a.UID == b.UID && a.Generation == b.Generation &&
		slices.EqualFunc(a.Spec.Workload.Manifests, b.Spec.Workload.Manifests, func(a, b workv1.Manifest) bool {
			return bytes.Equal(a.Raw, b.Raw)
		}) &&
		reflect.DeepEqual(a.Spec.ManifestConfigs, b.Spec.ManifestConfigs) &&
		reflect.DeepEqual(a.Spec.DeleteOption, b.Spec.DeleteOption) &&
		reflect.DeepEqual(a.Spec.Executor, b.Spec.Executor)
}

// SameInputs reports whether two states of a work, either of which may be nil, ask the same of the agent.
func SameInputs(a, b *workv1.ManifestWork) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	return SameSpec(a, b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && IsComplete(a) == IsComplete(b)
}
