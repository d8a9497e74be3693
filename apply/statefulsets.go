package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bespoke-agent/bespoke/apply/statefulset"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// statefulPoll is how often pods, budgets and claims are read while a StatefulSet waits for them. The
// agent watches none of these.
const statefulPoll = 3 * time.Second

func isStatefulSet(key manifest.Key) bool { return key.Is("statefulsets.apps") }

func asStatefulSet(object *unstructured.Unstructured) (*appsv1.StatefulSet, error) {
	set := &appsv1.StatefulSet{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, set); err != nil {
		return nil, fmt.Errorf("decode the StatefulSet: %w", err)
	}
	return set, nil
}

// statedReplicas returns an object's spec.replicas, or nil if it has none.
func statedReplicas(object *unstructured.Unstructured) *int64 {
	replicas, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	if !found {
		return nil
	}
	return &replicas
}

// namespaceReader lists what surrounds a StatefulSet.
type namespaceReader struct {
	objects   *spoke.Objects
	namespace string
}

func (r namespaceReader) ref(group, resource, name string) spoke.Ref {
	return spoke.Ref{Key: manifest.Key{Group: group, Resource: resource, Namespace: r.namespace, Name: name}, Version: "v1"}
}

func (r namespaceReader) pods(ctx context.Context, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("read a pod selector: %w", err)
	}
	return spoke.ListAs[corev1.Pod](ctx, r.objects, r.ref("", "pods", ""), parsed.String())
}

// podsOf leaves out the pods of other pools, which the unsplit workload's selector matches too.
func (r namespaceReader) podsOf(ctx context.Context, set *appsv1.StatefulSet) ([]corev1.Pod, error) {
	pods, err := r.pods(ctx, set.Spec.Selector)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !statefulset.IsMember(set, &pod) }), err
}

// budgetsOf returns the disruption budgets that select a pod.
func (r namespaceReader) budgetsOf(ctx context.Context, pod *corev1.Pod) ([]statefulset.Budget, error) {
	all, err := spoke.ListAs[policyv1.PodDisruptionBudget](ctx, r.objects, r.ref(policyv1.GroupName, "poddisruptionbudgets", ""), "")
	if err != nil {
		return nil, err
	}
	var budgets []statefulset.Budget
	for _, budget := range all {
		if !statefulset.Selects(budget.Spec.Selector, pod) {
			continue
		}
		pods, err := r.pods(ctx, budget.Spec.Selector)
		if err != nil {
			return nil, err
		}
		budgets = append(budgets, statefulset.Budget{PodDisruptionBudget: budget, Pods: pods})
	}
	return budgets, nil
}

func (r namespaceReader) claimsOf(ctx context.Context, set *appsv1.StatefulSet, templates []string) ([]statefulset.Claim, error) {
	all, err := spoke.ListAs[corev1.PersistentVolumeClaim](ctx, r.objects, r.ref("", "persistentvolumeclaims", ""), "")
	return statefulset.Claims(set, templates, all), err
}
