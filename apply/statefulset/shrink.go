// Package statefulset decides how to shrink, recreate and resize a StatefulSet without losing its quorum,
// its pods or its claims. It is pure.
package statefulset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Replicas returns how many pods the StatefulSet is to have.
func Replicas(set *appsv1.StatefulSet) int32 { return ptr.Deref(set.Spec.Replicas, 1) }

// HasSurplus reports whether the StatefulSet has more pods than replicas. Its status counts a
// terminating pod until that is gone.
func HasSurplus(set *appsv1.StatefulSet) bool { return set.Status.Replicas > Replicas(set) }

// SettlesOnce says, as a clause, what must happen before the StatefulSet has no pod beyond its replicas.
// It returns "" if it has none.
func SettlesOnce(set *appsv1.StatefulSet) string {
	switch {
	case HasSurplus(set):
		return "pod " + podName(set, Replicas(set)) + " is gone"
	case !observed(set):
		return "the controller has seen the latest spec of " + set.Name
	}
	return ""
}

// Stalled reports whether the StatefulSet has no ready pod to protect, and can't be shrunk by single pods:
// under OrderedReady, its controller removes a pod only while all before it are ready.
func Stalled(set *appsv1.StatefulSet) bool {
	return observed(set) && ordered(set) && set.Status.ReadyReplicas == 0 && set.Status.Replicas > 1
}

func observed(set *appsv1.StatefulSet) bool { return set.Status.ObservedGeneration >= set.Generation }

func ordered(set *appsv1.StatefulSet) bool {
	return set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func firstOrdinal(set *appsv1.StatefulSet) int32 {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return set.Spec.Ordinals.Start
}

func podName(set *appsv1.StatefulSet, index int32) string {
	return fmt.Sprintf("%s-%d", set.Name, firstOrdinal(set)+index)
}

// ordinalOf reads the number that follows a prefix in the name of a pod or claim.
func ordinalOf(name, prefix string) (ordinal int32, found bool) {
	suffix, found := strings.CutPrefix(name, prefix)
	number, err := strconv.ParseUint(suffix, 10, 31)
	return int32(number), found && err == nil && strconv.FormatUint(number, 10) == suffix
}

// IsMember reports whether a pod that the StatefulSet selects is one of its own. It goes by name, since a
// recreated StatefulSet may not have adopted the pod yet.
func IsMember(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	_, found := ordinalOf(pod.Name, set.Name+"-")
	return found
}

// DeletesScaledClaims reports whether the StatefulSet deletes the claims of the pods that it gives up.
func DeletesScaledClaims(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return len(set.Spec.VolumeClaimTemplates) > 0 && policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

// LastPod returns the pod that goes when the StatefulSet loses a replica, or nil if it doesn't exist.
func LastPod(set *appsv1.StatefulSet, pods []corev1.Pod) *corev1.Pod {
	name := podName(set, Replicas(set)-1)
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name })
	if i < 0 {
		return nil
	}
	return &pods[i]
}

// Budget is a PodDisruptionBudget with the pods that it selects.
type Budget struct {
	policyv1.PodDisruptionBudget
	Pods []corev1.Pod
}

// Selects reports whether a selector matches the pod. One that is absent or malformed matches none.
func Selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// RemovalWaitsFor says, as a clause, what must happen before a settled StatefulSet may lose its last pod.
// It returns "" if the pod may go now. The pods are the set's own, and the budgets those that select the last.
func RemovalWaitsFor(set *appsv1.StatefulSet, pods []corev1.Pod, budgets []Budget) string {
	last := LastPod(set, pods)
	if last == nil {
		return ""
	}
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Name == last.Name:
		case pod.DeletionTimestamp != nil:
			return "pod " + pod.Name + " is gone"
		case ordered(set) && !ready(pod):
			// The controller would put the removal off, and make it later without regard to any budget.
			return "pod " + pod.Name + " is ready"
		}
	}
	for i := range budgets {
		if !budgets[i].allows(last) {
			return fmt.Sprintf("the PodDisruptionBudget %s allows pod %s to go", budgets[i].Name, last.Name)
		}
	}
	return ""
}

// allows follows the rules of an eviction. It also counts the healthy pods itself, since the budget's
// status may not show yet that the previous pod has gone.
func (b *Budget) allows(pod *corev1.Pod) bool {
	alwaysAllow := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || !ready(pod) && alwaysAllow {
		return true
	}
	var healthyOthers int32
	for i := range b.Pods {
		_, evicted := b.Status.DisruptedPods[b.Pods[i].Name]
		if b.Pods[i].Name != pod.Name && ready(&b.Pods[i]) && !evicted {
			healthyOthers++
		}
	}
	met := b.Status.ObservedGeneration >= b.Generation && healthyOthers >= b.Status.DesiredHealthy
	return met && (b.Status.DisruptionsAllowed > 0 || !ready(pod))
}

func ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
