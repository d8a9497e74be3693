package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// reportable returns what feedback and condition rules may read of an object. Of one with values from a Secret of
// the spoke, that is its status and what is needed to judge that.
func reportable(live *unstructured.Unstructured) *unstructured.Unstructured {
	if !manifest.IsSensitive(live) {
		return live
	}
	rest := &unstructured.Unstructured{Object: map[string]any{}}
	for _, path := range [][]string{
		{"apiVersion"}, {"kind"}, {"status"}, {"spec", "replicas"},
		{"metadata", "namespace"}, {"metadata", "name"}, {"metadata", "uid"}, {"metadata", "generation"}, {"metadata", "creationTimestamp"},
	} {
		if value, found, _ := unstructured.NestedFieldNoCopy(live.Object, path...); found {
			_ = unstructured.SetNestedField(rest.Object, value, path...) // every parent is a map
		}
	}
	return rest
}
