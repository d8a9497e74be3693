package probe

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/health/kinds"
)

const deploymentRevisionKey = "deployment.kubernetes.io/revision"

// revision picks a workload's current pods out of those that its selector matches.
type revision struct {
	// owner is what controls them. Selectors can overlap, as those of node pools do.
	owner  metav1.Object
	labels labels.Set
}

// surveyPods sums up the pods of the workload's current revision.
func (p *Prober) surveyPods(ctx context.Context, workload *unstructured.Unstructured, result *health.ProbeResult) error {
	selector, err := selectorOf(workload)
	if err != nil {
		return err
	}
	current, err := p.currentRevision(ctx, workload, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil || current.owner == nil {
		return err
	}
	requirements, _ := labels.SelectorFromValidatedSet(current.labels).Requirements()
	options := metav1.ListOptions{LabelSelector: selector.Add(requirements...).String()}
	return eachPage(ctx, p.core.Pods(workload.GetNamespace()).List, options, func(page *corev1.PodList) {
		for i := range page.Items {
			pod := &page.Items[i]
			if pod.DeletionTimestamp != nil || !metav1.IsControlledBy(pod, current.owner) {
				continue
			}
			problem := kinds.Diagnose(pod, result.At)
			if problem == nil && pod.Status.Phase == corev1.PodRunning || problem != nil && problem.Starting {
				result.Viable++
			}
			if problem != nil && problem.WorseThan(result.Worst) {
				result.Worst = problem
			}
		}
	})
}

func selectorOf(workload *unstructured.Unstructured) (labels.Selector, error) {
	fields, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	if len(fields) == 0 {
		return nil, errors.New("it has no selector")
	}
	if workload.GetKind() == "ReplicationController" {
		fields = map[string]any{"matchLabels": fields}
	}
	var selector metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector); err != nil {
		return nil, fmt.Errorf("reading its selector: %w", err)
	}
	return metav1.LabelSelectorAsSelector(&selector)
}

// currentRevision returns a revision without an owner if the controller hasn't made one yet.
func (p *Prober) currentRevision(ctx context.Context, workload *unstructured.Unstructured, selected metav1.ListOptions) (revision, error) {
	var hash string
	var err error
	switch kind := workload.GetKind(); {
	case kind == "Deployment":
		return p.currentReplicaSet(ctx, workload, selected)
	case kinds.OnDelete(workload), kind != "StatefulSet" && kind != "DaemonSet":
		// Nothing is about to replace these pods, so all of them count.
		return revision{owner: workload}, nil
	case kind == "StatefulSet":
		hash, _, _ = unstructured.NestedString(workload.Object, "status", "updateRevision")
	default:
		hash, err = p.newestHash(ctx, workload, selected)
	}
	if hash == "" {
		return revision{}, err
	}
	return revision{owner: workload, labels: labels.Set{appsv1.ControllerRevisionHashLabelKey: hash}}, err
}

// currentReplicaSet finds the ReplicaSet with the Deployment's template, as its controller does. Where
// admission has changed that template, the revision number tells.
func (p *Prober) currentReplicaSet(ctx context.Context, workload *unstructured.Unstructured, selected metav1.ListOptions) (revision, error) {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Object, &deployment); err != nil {
		return revision{}, err
	}
	delete(deployment.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	number := deployment.Annotations[deploymentRevisionKey]

	var byTemplate, byNumber revision
	err := eachPage(ctx, p.apps.ReplicaSets(deployment.Namespace).List, selected, func(page *appsv1.ReplicaSetList) {
		for i := range page.Items {
			set := &page.Items[i]
			if !metav1.IsControlledBy(set, &deployment) {
				continue
			}
			candidate := revision{owner: &metav1.ObjectMeta{UID: set.UID}, labels: set.Spec.Selector.MatchLabels}
			numbered := number != "" && set.Annotations[deploymentRevisionKey] == number
			delete(set.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
			if equality.Semantic.DeepEqual(set.Spec.Template, deployment.Spec.Template) && (numbered || byTemplate.owner == nil) {
				byTemplate = candidate
			} else if numbered && !deployment.Spec.Paused {
				byNumber = candidate
			}
		}
	})
	if byTemplate.owner != nil {
		return byTemplate, err
	}
	return byNumber, err
}

// newestHash returns the hash that a DaemonSet's current pods carry. Its status doesn't have it.
func (p *Prober) newestHash(ctx context.Context, workload *unstructured.Unstructured, selected metav1.ListOptions) (string, error) {
	var hash string
	var newest int64
	err := eachPage(ctx, p.apps.ControllerRevisions(workload.GetNamespace()).List, selected, func(page *appsv1.ControllerRevisionList) {
		for i := range page.Items {
			if history := &page.Items[i]; metav1.IsControlledBy(history, workload) && history.Revision >= newest {
				hash, newest = history.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], history.Revision
			}
		}
	})
	return hash, err
}
