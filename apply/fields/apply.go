package fields

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Apply returns what a server-side apply makes of an object, defaults aside, or its conflicts. It is for an object
// that the server doesn't have in this state, as in a dry run. Managed fields stand in for the schema.
func Apply(config, live *unstructured.Unstructured, manager string, force bool) (*unstructured.Unstructured, error) {
	entries, err := entriesOf(live)
	if err != nil {
		return nil, err
	}
	entries, index := withApplier(entries, manager, config.GetAPIVersion())
	others := slices.Delete(slices.Clone(entries), index, index+1)
	s := ownership{ours: ownedFields{below: entries[index].set}, others: fieldsOf(others, func(entry) bool { return true })}
	merged, m, mismatches := mergeAsStored(config, live, s, false)
	var conflicts []metav1.StatusCause
	var texts []string
	changed := fieldpath.NewSet()
	for _, difference := range mismatches {
		changed.Insert(difference.path)
		if i := slices.IndexFunc(others, func(e entry) bool { return e.set.Has(difference.path) }); i >= 0 && !force {
			cause := metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Field: difference.path.String(), Message: fmt.Sprintf("conflict with %q", others[i].Manager)}
			conflicts, texts = append(conflicts, cause), append(texts, cause.Message+": "+cause.Field)
		}
	}
	if len(conflicts) > 0 {
		return nil, apierrors.NewApplyConflict(conflicts, "Apply failed: "+strings.Join(texts, ", "))
	}
	for i := range entries {
		entries[i].set = entries[i].set.RecursiveDifference(changed)
	}
	entries[index].set = entries[index].set.Union(m.taken)
	managed, err := encode(entries)
	if err != nil {
		return nil, err
	}
	merged = merged.DeepCopy()
	merged.SetManagedFields(managed)
	owners := merged.GetOwnerReferences()
	for _, owner := range config.GetOwnerReferences() {
		if !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			owners = append(owners, owner)
		}
	}
	merged.SetOwnerReferences(owners)
	child(merged.Object, "metadata")["finalizers"] = mergeFinalizers(config, live, entries)
	return merged, nil
}
