package statefulset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Outline returns, as JSON, what restoring a StatefulSet takes besides its ControllerRevisions. It has neither the pod
// template nor other writers' annotations, which may be large or confidential, except their marks to keep.
func Outline(live *unstructured.Unstructured) (string, error) {
	spec, _, _ := unstructured.NestedMap(live.Object, "spec")
	delete(spec, "template")
	annotations := live.GetAnnotations()
	maps.DeleteFunc(annotations, func(name, value string) bool {
		return !strings.HasPrefix(name, v1alpha1.GroupName+"/") && manifest.KeepOf(nil, map[string]string{name: value}) == ""
	})
	outline := unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	outline.SetGroupVersionKind(live.GroupVersionKind())
	outline.SetNamespace(live.GetNamespace())
	outline.SetName(live.GetName())
	outline.SetLabels(live.GetLabels())
	outline.SetAnnotations(annotations)
	text, err := json.Marshal(outline.Object)
	return string(text), err
}

// FromOutline returns the StatefulSet, without a pod template.
func FromOutline(outline string) (*unstructured.Unstructured, error) {
	set := &unstructured.Unstructured{}
	if err := set.UnmarshalJSON([]byte(outline)); err != nil {
		return nil, fmt.Errorf("decode the recorded StatefulSet: %w", err)
	}
	return set, nil
}

// Orphans are the pods and ControllerRevisions that wait for a StatefulSet to adopt them.
type Orphans struct {
	Pods      []corev1.Pod
	Revisions []appsv1.ControllerRevision
}

// OrphansOf picks a StatefulSet's orphans from what its selector matches, which may be another pool's too.
func OrphansOf(set *appsv1.StatefulSet, pods []corev1.Pod, revisions []appsv1.ControllerRevision) (orphans Orphans) {
	adoptable := func(object metav1.Object) bool {
		return metav1.GetControllerOf(object) == nil && object.GetDeletionTimestamp() == nil
	}
	for i := range pods {
		if adoptable(&pods[i]) && IsMember(set, &pods[i]) {
			orphans.Pods = append(orphans.Pods, pods[i])
		}
	}
	for i := range revisions {
		if hash, named := strings.CutPrefix(revisions[i].Name, set.Name+"-"); adoptable(&revisions[i]) && named && !strings.Contains(hash, "-") {
			orphans.Revisions = append(orphans.Revisions, revisions[i])
		}
	}
	return orphans
}

// First names one of the orphans, or returns "" if there is none.
func (o Orphans) First() string {
	switch {
	case len(o.Pods) > 0:
		return "pod " + o.Pods[0].Name
	case len(o.Revisions) > 0:
		return "ControllerRevision " + o.Revisions[0].Name
	}
	return ""
}

// Restore completes a StatefulSet from FromOutline so that it adopts the orphans and restarts none. It returns nil if
// there is no orphan.
func (o Orphans) Restore(outline *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch {
	case o.First() == "":
		return nil, nil
	case len(o.Revisions) == 0:
		return restoreFromPod(outline, &o.Pods[0])
	}
	// The controller gives the highest number to the revision that has the present template.
	latest := slices.MaxFunc(o.Revisions, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	var patch map[string]any
	err := kjson.Unmarshal(latest.Data.Raw, &patch)
	template, found, _ := unstructured.NestedMap(patch, "spec", "template")
	if err != nil || !found {
		return nil, fmt.Errorf("ControllerRevision %s has no pod template", latest.Name)
	}
	delete(template, "$patch")
	set := outline.DeepCopy()
	if err := unstructured.SetNestedMap(set.Object, template, "spec", "template"); err != nil || len(o.Pods) > 0 {
		return set, err
	}
	// Somebody has removed the pods, and perhaps their claims. Neither must come back.
	return set, unstructured.SetNestedField(set.Object, int64(0), "spec", "replicas")
}

// restoreFromPod is for when no revision can be read. Admission may have changed the pod, so the template is another
// than the pods had, and must not be rolled out.
func restoreFromPod(outline *unstructured.Unstructured, pod *corev1.Pod) (*unstructured.Unstructured, error) {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	template.Spec.NodeName, template.Spec.Hostname, template.Spec.EphemeralContainers = "", "", nil
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	if err != nil {
		return nil, fmt.Errorf("encode pod %s: %w", pod.Name, err)
	}
	set := outline.DeepCopy()
	return set, errors.Join(
		unstructured.SetNestedMap(set.Object, content, "spec", "template"),
		unstructured.SetNestedStringMap(set.Object, map[string]string{"type": string(appsv1.OnDeleteStatefulSetStrategyType)}, "spec", "updateStrategy"),
	)
}
