package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PreviewLabel is "true" on a ManifestWork that only asks for a Preview.
const PreviewLabel = GroupName + "/preview"

// ConditionPreviewed is on such a work once the agent has answered. It is False if the agent can't make the preview.
const ConditionPreviewed = "Previewed"

// Preview asks an agent what a change would do to its cluster. It exists only as the one manifest of a short-lived
// ManifestWork, so an agent that doesn't know the kind applies nothing.
type Preview struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       PreviewSpec       `json:"spec"`
}

// PreviewSpec is written by `kubectl bespoke diff --live`.
type PreviewSpec struct {
	// Gzip is the change, as gzipped JSON.
	Gzip []byte `json:"gzip"`
}
