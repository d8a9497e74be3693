// Package v1alpha1 defines the bespoke.dev API: OverrideSet, Bundle, and the labels, annotations and
// conditions that Bespoke reads and writes.
//
// +kubebuilder:object:generate=true
// +groupName=bespoke.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API's names.
const (
	GroupName  = "bespoke.dev"
	Version    = "v1alpha1"
	APIVersion = GroupName + "/" + Version

	OverrideSetKind = "OverrideSet"
	BundleKind      = "Bundle"
	WorkPolicyKind  = "WorkPolicy"
	PreviewKind     = "Preview"
)

// GroupVersion returns the API's group and version.
func GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: GroupName, Version: Version}
}

// AddToScheme registers the kinds that a hub serves. Bundle is not among them: it exists only inside works.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion(), &OverrideSet{}, &OverrideSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion())
	return nil
}
