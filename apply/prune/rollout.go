package prune

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// RollsPods reports whether objects of this kind have pods that can outlast the template they came from.
func RollsPods(key manifest.Key) bool {
	return key.Is("deployments.apps") || key.Is("statefulsets.apps") || key.Is("daemonsets.apps") ||
		key.Is("cronjobs.batch") || key.Is("rollouts.argoproj.io")
}

// MayHaveOldPods reports whether a workload's status leaves room for pods of an earlier template.
func MayHaveOldPods(key manifest.Key, live *unstructured.Unstructured) bool {
	count := func(name string) int64 {
		n, _, _ := unstructured.NestedInt64(live.Object, "status", name)
		return n
	}
	// An Argo Rollout has its generation as a string.
	observed, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "observedGeneration")
	switch {
	case !RollsPods(key):
		return false
	case key.Is("cronjobs.batch"):
		return len(itemsAt(live.Object, "status", "active")) > 0
	case fmt.Sprint(observed) != fmt.Sprint(live.GetGeneration()):
		// A new workload has had only one template, but a StatefulSet may have adopted older pods.
		return live.GetGeneration() > 1 || key.Is("statefulsets.apps")
	case key.Is("daemonsets.apps"):
		return count("updatedNumberScheduled") < count("currentNumberScheduled")
	}
	return count("updatedReplicas") < count("replicas") || count("terminatingReplicas") > 0
}
