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

// Changed returns the paths at which two versions of an object differ in their body, labels, finalizers
// or annotations other than the agent's. A path names keys and indexes, and never a value.
func Changed(before, after *unstructured.Unstructured) []string {
	return differences(contentOf(before), contentOf(after), "")
}

func contentOf(object *unstructured.Unstructured) map[string]any {
	metadata := child(object.Object, "metadata")
	annotations := maps.Clone(child(metadata, "annotations"))
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return strings.HasPrefix(name, v1alpha1.GroupName+"/") })
	content := bodyOf(object.Object)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": annotations, "finalizers": metadata["finalizers"]}
	return content
}

func differences(before, after any, path string) []string {
	var paths []string
	beforeMap, _ := before.(map[string]any)
	afterMap, _ := after.(map[string]any)
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
	switch {
	case len(beforeMap)+len(afterMap) > 0:
		names := slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			paths = append(paths, differences(beforeMap[name], afterMap[name], path+"."+name)...)
		}
	case len(beforeList) > 0 && len(beforeList) == len(afterList):
		for i := range beforeList {
			paths = append(paths, differences(beforeList[i], afterList[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
	case isMapOrNil(before) && isMapOrNil(after):
		// An empty map and none at all have the same content.
	case !reflect.DeepEqual(before, after):
		paths = append(paths, path)
	}
	return paths
}

func isMapOrNil(value any) bool {
	_, isMap := value.(map[string]any)
	return isMap || value == nil
}
