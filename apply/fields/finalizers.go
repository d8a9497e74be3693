package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// mergeFinalizers returns the live finalizers without those that only the agent wrote and the manifest
// no longer states, and with those that it states.
//
// A missing one is no mismatch, so it comes back only with a write that has another cause: the
// controller that removed it may be done with the object, and would remove it again.
func mergeFinalizers(want, live *unstructured.Unstructured, entries []entry) any {
	given := child(want.Object, "metadata")["finalizers"]
	stated, isList := given.([]any)
	if given != nil && !isList {
		return given // the manifest is malformed, and the server will say so
	}
	merged := []any{}
	for _, name := range live.GetFinalizers() {
		path := finalizerPath(name)
		ours := slices.ContainsFunc(entries, func(e entry) bool { return e.ours() && e.set.Has(path) })
		shared := slices.ContainsFunc(entries, func(e entry) bool { return !e.ours() && e.set.Has(path) })
		if !ours || shared || !droppable(live, name) || hasFinalizer(stated, name) {
			merged = append(merged, name)
		}
	}
	for _, name := range stated {
		if !hasFinalizer(merged, name) {
			merged = append(merged, name)
		}
	}
	return merged
}

// droppableFinalizers returns the paths of the live finalizers that go when their writer stops stating them.
func droppableFinalizers(live *unstructured.Unstructured) *fieldpath.Set {
	paths := fieldpath.NewSet()
	for _, name := range live.GetFinalizers() {
		if droppable(live, name) {
			paths.Insert(finalizerPath(name))
		}
	}
	return paths
}

// droppable is false on a Namespace, which may be written by another of the works that merge on it.
func droppable(live *unstructured.Unstructured, name string) bool {
	return !protective(name) && live.GroupVersionKind().GroupKind() != schema.GroupKind{Kind: "Namespace"}
}

// protective reports whether a finalizer must stay even if the agent is recorded as its writer. A work agent whose hub is
// this cluster writes OCM's under the same field manager, and an exported manifest states those of volumes.
func protective(name string) bool {
	return slices.Contains([]string{
		workv1.ManifestWorkFinalizer, workv1.AppliedManifestWorkFinalizer, "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection",
	}, name)
}

func finalizerPath(name string) fieldpath.Path {
	return append(pathTo("metadata", "finalizers"), fieldpath.ValueElement(value.NewValueInterface(name)))
}

func hasFinalizer(list []any, name any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return sameScalar(item, name) })
}
