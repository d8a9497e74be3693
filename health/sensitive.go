package health

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const withheld = "(withheld, as it may quote a Secret)"

// reportable returns what feedback and condition rules may read of an object. Of one with values from a Secret of
// the spoke, that is its status and what is needed to judge that.
func reportable(live *unstructured.Unstructured) *unstructured.Unstructured {
	if !manifest.IsSensitive(live) {
		return live
	}
	live = withoutQuotes(live)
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

// withoutQuotes returns a sensitive object without the texts in its status in which controllers repeat its spec.
func withoutQuotes(live *unstructured.Unstructured) *unstructured.Unstructured {
	if !manifest.IsSensitive(live) || live.Object["status"] == nil {
		return live
	}
	rest := maps.Clone(live.Object)
	rest["status"] = withhold("", rest["status"])
	return &unstructured.Unstructured{Object: rest}
}

// withhold returns a copy of the value of a key, with a note in place of each message, error and image.
func withhold(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for name, inner := range value {
			kept[name] = withhold(name, inner)
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withhold(key, item)
		}
		return kept
	case string:
		for _, suffix := range []string{"message", "messages", "error", "errors", "image", "imageid", "phasereason"} {
			if value != "" && strings.HasSuffix(strings.ToLower(key), suffix) {
				return withheld
			}
		}
	}
	return value
}

// podDetail gives only the reason for a sensitive workload's pod, since the kubelet and the scheduler quote its spec.
func (o *Object) podDetail(pod *kinds.PodProblem) string {
	if manifest.IsSensitive(o.Live) {
		return pod.Reason
	}
	return pod.Detail
}

// probeFailure withholds the error of a sensitive object's probe, which may quote its selector or its storage class.
func (o *Object) probeFailure(err error) string {
	if manifest.IsSensitive(o.Live) {
		return "looking into it failed " + withheld
	}
	return err.Error()
}
