package fields

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ForeignKeys returns, sorted, the keys of a live Secret that no work agent wrote. A key counts as
// foreign if the managed fields that would tell are missing or unreadable.
func ForeignKeys(secret *unstructured.Unstructured) []string {
	entries, _ := entriesOf(secret)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(child(secret.Object, "data"))), func(key string) bool {
		return slices.ContainsFunc(entries, func(e entry) bool {
			// The server records an apply of stringData under that name, though it stores the key in data.
			return e.ours() && (e.set.Has(pathTo("data", key)) || e.set.Has(pathTo("stringData", key)))
		})
	})
}
