package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// releaseDropped takes from installers their share of the fields that the manager has applied and its manifest no longer
// states, so that the next apply removes those. Installers keep their share of stated fields, since a change to one is
// a conflict.
func releaseDropped(entries []entry, want *unstructured.Unstructured, manager string) (moved bool) {
	index := slices.IndexFunc(entries, func(e entry) bool { return e.appliedBy(manager) })
	if index < 0 {
		return false
	}
	// Some installers are controllers too, and replicas that nobody owns fall back to one.
	own := entries[index].set.RecursiveDifference(fieldpath.NewSet(pathTo("metadata", "finalizers"), pathTo("metadata", "ownerReferences"), replicasPath()))
	for i, e := range entries {
		if !e.installer() || e.ours() {
			continue
		}
		dropped := fieldpath.NewSet()
		e.set.Intersection(own).Iterate(func(path fieldpath.Path) {
			if !states(want.Object, path) {
				dropped.Insert(path.Copy())
			}
		})
		entries[i].set, moved = e.set.Difference(dropped), moved || !dropped.Empty()
	}
	return moved
}

// states reports whether a part of a manifest has a value at the path.
func states(part any, path fieldpath.Path) bool {
	if part == nil || len(path) == 0 {
		return part != nil
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := part.(map[string]any)
		return states(fields[*name], path[1:])
	}
	items, _ := part.([]any)
	return slices.ContainsFunc(items, func(item any) bool { return mayBe(item, path[0]) && states(item, path[1:]) })
}

// mayBe reports whether a path element can name a list item, whose missing keys the server may have defaulted.
func mayBe(item any, element fieldpath.PathElement) bool {
	if element.Key == nil {
		return element.Value == nil || value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return fields[key.Name] != nil && !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
