package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bundle is a named source of manifests. It exists only as a manifest inside a ManifestWork, where
// the agent consumes it; no API server serves it.
type Bundle struct {
	// The fields are spelled out because controller-gen writes a CRD for whatever embeds TypeMeta and ObjectMeta.

	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       BundleSpec        `json:"spec"`
}

// BundleSpec holds a Bundle's manifests, in exactly one of Manifests and Gzip.
type BundleSpec struct {
	// Tier is the reference tier. Where a work has several manifests for one object, the lowest
	// tier wins. The default is 100, which is also the tier of a plain manifest.
	Tier *int32 `json:"tier,omitempty"`
	// Manifests is multi-document YAML or JSON.
	Manifests string `json:"manifests,omitempty"`
	// Gzip is the same text, gzipped. In JSON and YAML it is written in base64.
	Gzip []byte `json:"gzip,omitempty"`
}
