package fields

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// dataKey is one key of a Secret or ConfigMap.
type dataKey struct {
	// field is data or binaryData.
	field, name string
}

// ForeignKeys returns, sorted, the keys of a live Secret that no work agent wrote. A key counts as
// foreign if the managed fields that would tell are missing or unreadable.
func ForeignKeys(secret *unstructured.Unstructured) []string {
	entries, _ := entriesOf(secret)
	return namesOf(foreignKeys(secret, entries))
}

// KeptKeys returns the live keys that must outlast a write of the manifest: those that it doesn't
// state and no work agent wrote, in a Secret or in a ConfigMap whose manifest states no key.
func KeptKeys(want, live *unstructured.Unstructured) []string {
	entries, _ := entriesOf(live) // without readable entries, every key is foreign
	return namesOf(keptKeys(want, live, entries))
}

func keptKeys(want, live *unstructured.Unstructured, entries []entry) []dataKey {
	if !hasDataKeys(live) || live.GetKind() == "ConfigMap" && len(keysOf(want)) > 0 {
		return nil
	}
	return slices.DeleteFunc(foreignKeys(live, entries), func(key dataKey) bool { return key.in(want) })
}

func foreignKeys(live *unstructured.Unstructured, entries []entry) []dataKey {
	return slices.DeleteFunc(keysOf(live), func(key dataKey) bool {
		path := pathTo(key.field, key.name)
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.set.Has(path) }) {
			// The server records an apply of stringData under that name, though it stores the key in data.
			path = pathTo("stringData", key.name)
		}
		return slices.ContainsFunc(entries, func(e entry) bool { return e.ours() && e.set.Has(path) })
	})
}

func hasDataKeys(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && (object.GetKind() == "Secret" || object.GetKind() == "ConfigMap")
}

func keysOf(object *unstructured.Unstructured) []dataKey {
	var keys []dataKey
	for _, field := range []string{"data", "binaryData"} {
		for _, name := range slices.Sorted(maps.Keys(child(object.Object, field))) {
			if key := (dataKey{field, name}); key.in(object) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (k dataKey) in(object *unstructured.Unstructured) bool {
	return child(object.Object, k.field)[k.name] != nil
}

func namesOf(keys []dataKey) []string {
	var names []string
	for _, key := range keys {
		names = append(names, key.name)
	}
	return names
}

// pathsOf returns every path under which managed fields may record the keys.
func pathsOf(keys []dataKey) *fieldpath.Set {
	paths := fieldpath.NewSet()
	for _, key := range keys {
		paths.Insert(pathTo(key.field, key.name))
		paths.Insert(pathTo("stringData", key.name))
	}
	return paths
}

// statedKeys returns the paths of a manifest's keys. The agent must own them even where the live value is
// the same and has no manager, or they would count as foreign.
func statedKeys(want *unstructured.Unstructured) *fieldpath.Set {
	paths := fieldpath.NewSet()
	if hasDataKeys(want) {
		for _, key := range keysOf(want) {
			paths.Insert(pathTo(key.field, key.name))
		}
	}
	return paths
}

// withoutKeys returns a live object as it would be had nobody added the keys to the manifest's.
func withoutKeys(live, want *unstructured.Unstructured, keys []dataKey) *unstructured.Unstructured {
	if len(keys) == 0 {
		return live
	}
	live = live.DeepCopy()
	for _, key := range keys {
		values := child(live.Object, key.field)
		delete(values, key.name)
		if len(values) == 0 && want.Object[key.field] == nil {
			delete(live.Object, key.field)
		}
	}
	return live
}

// leaveForeignKeys changes a configuration so that applying it neither owns nor removes a foreign key
// that the manifest doesn't state.
func leaveForeignKeys(config, stated, live *unstructured.Unstructured, entries []entry, own ownedFields) {
	if !hasDataKeys(live) {
		return
	}
	for _, key := range foreignKeys(live, entries) {
		if key.in(stated) {
			continue
		}
		values := maps.Clone(child(config.Object, key.field))
		delete(values, key.name)
		switch {
		case values != nil:
			config.Object[key.field] = values
		case config.Object[key.field] == nil && own.child(field(key.field)).any():
			// The server removes a map that its last manager stops stating, along with the keys that have no manager.
			config.Object[key.field] = map[string]any{}
		}
	}
}
