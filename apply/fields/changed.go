package fields

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Change is a place at which two versions of an object differ. A version that lacks it has nil.
type Change struct {
	// Path names keys and indexes, and never a value.
	Path          string
	Before, After any
}

// Changes returns where two versions of an object differ in their body, labels, finalizers or annotations other
// than those that the agent adds.
func Changes(before, after *unstructured.Unstructured) []Change {
	return differences(contentOf(before), contentOf(after), "")
}

// Changed returns the paths of the Changes.
func Changed(before, after *unstructured.Unstructured) (paths []string) {
	for _, change := range Changes(before, after) {
		paths = append(paths, change.Path)
	}
	return paths
}

// SameBody reports whether two versions of an object differ at most in their metadata and status.
func SameBody(before, after *unstructured.Unstructured) bool {
	return len(differences(bodyOf(before.Object), bodyOf(after.Object), "")) == 0
}

func contentOf(object *unstructured.Unstructured) map[string]any {
	metadata := child(object.Object, "metadata")
	annotations := maps.Clone(child(metadata, "annotations"))
	maps.DeleteFunc(annotations, func(name string, _ any) bool {
		settings := []string{v1alpha1.KeepKey, v1alpha1.WaveKey, v1alpha1.PausedUntilKey, v1alpha1.OnImmutableKey, v1alpha1.RestartOnChangeKey}
		return strings.HasPrefix(name, v1alpha1.GroupName+"/") && !slices.Contains(settings, name)
	})
	content := bodyOf(object.Object)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": annotations, "finalizers": metadata["finalizers"]}
	return content
}

func differences(before, after any, path string) []Change {
	var changes []Change
	beforeMap, _ := before.(map[string]any)
	afterMap, _ := after.(map[string]any)
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
	switch {
	case !isMapOrNil(before) && len(afterMap) > 0, !isMapOrNil(after) && len(beforeMap) > 0:
		changes = append(changes, Change{path, before, after})
	case len(beforeMap)+len(afterMap) > 0:
		names := slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			changes = append(changes, differences(beforeMap[name], afterMap[name], path+"."+name)...)
		}
	case len(beforeList) > 0 && len(beforeList) == len(afterList):
		for i := range beforeList {
			changes = append(changes, differences(beforeList[i], afterList[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
	case isMapOrNil(before) && isMapOrNil(after):
		// An empty map and none at all have the same content.
	case !reflect.DeepEqual(before, after):
		changes = append(changes, Change{path, before, after})
	}
	return changes
}

func isMapOrNil(value any) bool {
	_, isMap := value.(map[string]any)
	return isMap || value == nil
}
