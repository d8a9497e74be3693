package fields

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Migration says which fields a server-side field manager takes over before it applies.
type Migration struct {
	Manager string
	// Winner is false for a manager that only coexists with the object's winner, and takes over nothing
	// but the replicas that the agent wrote to shrink a pool.
	Winner bool
	// Active are the other managers whose claims on the object stand, and Displaced those whose claims lost.
	Active, Displaced []string
	// Annotations are taken from whoever owns them. The first marks the object's previous winner.
	Annotations []string
}

// Take returns the live object, or a copy in which the manager owns all that its apply must replace or remove.
// Migrated says that some of that was another work agent's, or written under another strategy.
func Take(live *unstructured.Unstructured, m Migration, r Removal) (object *unstructured.Unstructured, migrated bool, err error) {
	entries, err := entriesOf(live)
	if err != nil {
		return nil, false, err
	}
	entries, migrated = m.migrate(entries, r.Full, live)
	released := releaseDropped(entries, r.Full, r.Manager)
	entries, took := r.takeExcluded(entries, live)
	if !migrated && !released && !took {
		return live, false, nil
	}
	managed, err := encode(entries)
	if err != nil {
		return nil, false, err
	}
	object = live.DeepCopy()
	object.SetManagedFields(managed)
	return object, migrated, nil
}

// migrate gives the manager what work agents wrote before it: under another strategy, under another name, or for a
// work that lost the object. Its next apply then neither conflicts with those fields nor leaves them behind.
func (s Migration) migrate(entries []entry, want, live *unstructured.Unstructured) (_ []entry, moved bool) {
	firstApply := !slices.ContainsFunc(entries, func(e entry) bool { return e.appliedBy(s.Manager) })
	entries, index := withApplier(entries, s.Manager, want.GetAPIVersion())
	annotations := fieldpath.NewSet(pathTo("spec", "template", "metadata", "annotations", v1alpha1.ConfigRevisionKey))
	for _, name := range s.Annotations {
		annotations.Insert(pathTo("metadata", "annotations", name))
	}
	excluded := fieldpath.NewSet(pathTo("metadata", "ownerReferences"), pathTo("metadata", "finalizers"))
	replicas := fieldpath.NewSet(replicasPath())
	if child(want.Object, "spec")["replicas"] == nil {
		excluded.Insert(replicasPath())
	}
	for i, e := range entries {
		take := fieldpath.NewSet()
		switch {
		case s.Winner && e.ours() && s.supersedes(e, firstApply):
			take = e.set.RecursiveDifference(excluded).Union(e.set.Intersection(droppableFinalizers(live)))
		case s.Winner:
			take = e.set.Intersection(annotations)
		case e.ours() && !e.applied():
			take = e.set.Intersection(replicas).Difference(excluded)
		}
		if i != index && !take.Empty() {
			entries[i].set, entries[index].set, moved = e.set.Difference(take), entries[index].set.Union(take), true
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.set.Empty() }), moved
}

// withApplier returns the index of a manager's entry, which it adds if the manager has yet to apply.
func withApplier(entries []entry, manager, apiVersion string) (all []entry, index int) {
	if index = slices.IndexFunc(entries, func(e entry) bool { return e.appliedBy(manager) }); index >= 0 {
		return entries, index
	}
	return append(entries, entry{set: fieldpath.NewSet(), ManagedFieldsEntry: metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion,
	}}), len(entries)
}

// supersedes reports whether the winner's manager takes the place of a work agent's entry.
func (s Migration) supersedes(e entry, firstApply bool) bool {
	previousWinner := firstApply && e.set.Has(pathTo("metadata", "annotations", s.Annotations[0]))
	return !e.applied() || !slices.Contains(s.Active, e.Manager) && (previousWinner || slices.Contains(s.Displaced, e.Manager))
}

func (e entry) appliedBy(manager string) bool {
	return e.Manager == manager && e.applied() && e.Subresource == ""
}

// Retain returns the stripped manifest, with the live values of the fields that were stripped from the
// full one and that the manager owns. Applying it leaves those fields as they are, where leaving them
// out would remove them. It also leaves alone the keys of a Secret or ConfigMap that no work agent wrote.
func Retain(full, stripped, live *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	entries, err := entriesOf(live)
	if err != nil {
		return nil, err
	}
	var s ownership
	s.ours.below, s.others.below = fieldpath.NewSet(), fieldpath.NewSet()
	for _, e := range entries {
		if e.appliedBy(manager) {
			s.ours.below = e.set
		} else {
			s.others.below = s.others.below.Union(e.set)
		}
	}
	retained, _ := retain(full.Object, stripped.Object, live.Object, s, false).(map[string]any)
	config := &unstructured.Unstructured{Object: retained}
	leaveForeignKeys(config, stripped, live, entries, s.ours)
	return config, nil
}

// retain is told when it is inside a value that is owned as one piece, where every field must be sent.
func retain(full, stripped, live any, s ownership, inAtomic bool) any {
	inAtomic = inAtomic || s.atomic()
	switch stripped := stripped.(type) {
	case map[string]any:
		fullMap, _ := full.(map[string]any)
		liveMap, _ := live.(map[string]any)
		retained := maps.Clone(stripped)
		for name := range fullMap {
			at := s.child(field(name))
			if kept, has := stripped[name]; has {
				retained[name] = retain(fullMap[name], kept, liveMap[name], at, inAtomic)
			} else if liveMap[name] != nil && (inAtomic || at.ours.any()) {
				retained[name] = owned(liveMap[name], at.ours)
			}
		}
		return retained
	case []any:
		fullList, _ := full.([]any)
		liveList, _ := live.([]any)
		if keys := s.listKeys(); keys != nil {
			return retainKeyed(fullList, stripped, liveList, keys, s)
		}
		if len(fullList) != len(stripped) && len(fullList) == len(liveList) {
			return retainItems(fullList, stripped, liveList)
		}
		retained := slices.Clone(stripped)
		for i := range min(len(fullList), len(stripped), len(liveList)) {
			retained[i] = retain(fullList[i], stripped[i], liveList[i], ownership{}, true)
		}
		return retained
	}
	return stripped
}

func retainKeyed(full, stripped, live []any, keys []string, s ownership) []any {
	inStripped, inLive := pair(full, stripped, keys), pair(full, live, keys)
	retained := []any{}
	for i := range full {
		var liveItem any
		var at ownership
		if inLive[i] >= 0 {
			liveItem = live[inLive[i]]
			at = s.child(identify(liveItem, keys))
		}
		if inStripped[i] >= 0 {
			retained = append(retained, retain(full[i], stripped[inStripped[i]], liveItem, at, false))
		} else if at.ours.any() {
			retained = append(retained, ownedItem(liveItem, keys, at.ours))
		}
	}
	return retained
}

// retainItems puts live items in the places of those stripped from a list without keys.
func retainItems(full, stripped, live []any) []any {
	retained := slices.Clone(full)
	for i, partner := range pair(full, stripped, nil) {
		if partner < 0 {
			retained[i] = live[i]
		}
	}
	return retained
}

// owned returns the part of a live value that the fields cover.
func owned(live any, s ownedFields) any {
	if !s.deep() {
		return live
	}
	switch live := live.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, v := range live {
			if at := s.child(field(name)); at.any() {
				part[name] = owned(v, at)
			}
		}
		return part
	case []any:
		part, keys := []any{}, s.listKeys()
		for _, item := range live {
			if at := s.child(identify(item, keys)); at.any() {
				part = append(part, ownedItem(item, keys, at))
			}
		}
		return part
	}
	return live
}

func ownedItem(live any, keys []string, s ownedFields) any {
	part := owned(live, s)
	partMap, isMap := part.(map[string]any)
	liveMap, _ := live.(map[string]any)
	for _, key := range keys {
		if isMap && liveMap[key] != nil {
			partMap[key] = liveMap[key]
		}
	}
	return part
}
