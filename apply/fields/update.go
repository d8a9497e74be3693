// Package fields works out, from an object's managed fields, what a write must change and what it
// must leave alone. It is pure.
package fields

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Difference is how a live object differs from a manifest.
type Difference struct {
	// Fingerprint is empty if nothing differs, and equal for equal differences.
	Fingerprint string
	// Body is the fingerprint without the metadata.
	Body string
	// Path is the first place that differs, and Writer the field manager that changed it, if that is known.
	Path, Writer string
	// Ceded is what the write leaves to controllers.
	Ceded Ceded
}

// History is what is known of a live object's past.
type History struct {
	// Adopted says that this agent has written the object's content before. A write by OCM's agent doesn't
	// count, since that leaves each field that keeps its value with the earlier installer.
	Adopted bool
	// ReplicasChanged says that the manifest's replicas differ from those last applied.
	ReplicasChanged bool
	Platform
	// Conflicting is a field that the server was seen to refuse beside the manifest's, if any.
	Conflicting fieldpath.Path
}

// Update returns the object to put in the place of the live one under the Update strategy, with
// managed fields that make the stated fields the agent's.
//
// Of what the manifest doesn't state, the agent's own fields go, and so do body fields added with
// kubectl, what anyone added to a role or binding, and what the stated fields exclude. What the server and
// controllers added stays, and so do the KeptKeys. The first write adopts
// the object: the body fields that an earlier installer stated go too.
func Update(want, live *unstructured.Unstructured, history History) (*unstructured.Unstructured, Difference, error) {
	entries, err := entriesOf(live)
	if err != nil {
		return nil, Difference{}, err
	}
	// The merge doesn't see the kept keys, so that they are no drift and don't go with the map that holds them.
	kept, stated := keptKeys(want, live, entries), statedKeys(want)
	rest := withoutKeys(live, want, kept)
	want = want.DeepCopy()
	inherit(want, rest, entries, history)
	ceded := cede(want, rest, entries, history.Platform).ceded
	entries = withoutInstallersShare(entries)
	reverted := func(e entry) bool {
		return !sharesBody(live) && !e.ours() && (e.manual() || !history.Adopted && e.installer() || isRBAC(live) && !aggregates(want))
	}
	merged, m, difference := compare(want, rest, entries, reverted)
	difference.Ceded = ceded
	either := unions{entries: entries, own: func(e entry) bool { return e.ours() || reverted(e) }, builtIn: BuiltIn(live.GroupVersionKind().Group), conflicting: history.Conflicting}
	if removed := either.removeFrom(merged.Object, want.Object); len(removed) > 0 {
		difference.Fingerprint, difference.Body = difference.Fingerprint+fingerprint(removed), difference.Body+fingerprint(removed)
		difference.Path, difference.Writer = removed[0].path.String(), writerOf(entries, removed[0].path)
	}
	for _, key := range kept {
		overwrite(merged.Object, live.Object, key.field, key.name)
	}
	child(merged.Object, "metadata")["finalizers"] = mergeFinalizers(want, live, entries)
	consolidated, moved := consolidate(entries, want.GetAPIVersion(), m.taken.Union(stated), pathsOf(kept), reverted)
	if moved {
		managed, err := encode(consolidated)
		if err != nil {
			return nil, Difference{}, err
		}
		merged.SetManagedFields(managed)
	}
	if slices.ContainsFunc(entries, func(e entry) bool { return e.ours() && e.applied() }) {
		difference.Fingerprint += "applied server-side"
	}
	return merged, difference, nil
}

// Compare tells how a live object differs from what a manifest states, whatever else it has.
func Compare(want, live *unstructured.Unstructured) (Difference, error) {
	entries, err := entriesOf(live)
	if err != nil {
		return Difference{}, err
	}
	_, _, difference := compare(want, live, entries, func(entry) bool { return false })
	return difference, nil
}

// Differing returns the paths of the stated fields that a live object lacks, or has with another value.
func Differing(want, live *unstructured.Unstructured) (paths []string, err error) {
	entries, err := entriesOf(live)
	_, m, mismatches := mergeAsStored(want, live, ownership{others: fieldsOf(entries, func(entry) bool { return true })}, false)
	for _, difference := range m.mismatches {
		// The server stores no empty value, but one replaces what is there. It allocates addresses and ports for those that are empty.
		allocated := slices.Contains([]string{"clusterIP", "clusterIPs", "nodePort"}, place{path: difference.path}.name())
		if difference.statesZero && !isZero(difference.live) && !allocated {
			mismatches = append(slices.Clip(mismatches), difference)
		}
	}
	for _, difference := range mismatches {
		paths = append(paths, difference.path.String())
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}

// Covers reports whether a live object has every value that a manifest states, exactly as stated.
func Covers(want, live *unstructured.Unstructured) bool {
	return new(merger).covers(want.Object, live.Object)
}

func compare(want, live *unstructured.Unstructured, entries []entry, reverted func(entry) bool) (*unstructured.Unstructured, *merger, Difference) {
	s := ownership{ownedFields{below: fieldpath.NewSet()}, ownedFields{below: fieldpath.NewSet()}, ownedFields{below: fieldpath.NewSet()}}
	for _, e := range entries {
		switch {
		case e.ours():
			s.ours.below = s.ours.below.Union(e.set)
		case reverted(e):
			s.reverted.below = s.reverted.below.Union(e.body())
			s.others.below = s.others.below.Union(e.set.Difference(e.body()))
		default:
			s.others.below = s.others.below.Union(e.set)
		}
	}
	merged, m, mismatches := mergeAsStored(want, live, s, len(entries) == 0)
	inBody := slices.DeleteFunc(slices.Clone(mismatches), func(d mismatch) bool { return d.path[0].Equals(field("metadata")) })
	difference := Difference{Fingerprint: fingerprint(mismatches), Body: fingerprint(inBody)}
	if len(mismatches) > 0 {
		path := mismatches[0].path
		difference.Path, difference.Writer = path.String(), writerOf(entries, path)
	}
	return merged, m, difference
}

// mergeAsStored leaves out the mismatches that are only in how a value is spelled.
func mergeAsStored(want, live *unstructured.Unstructured, s ownership, untracked bool) (*unstructured.Unstructured, *merger, []mismatch) {
	merged, m := merge(want.Object, live, s, untracked)
	compared := m
	if len(m.mismatches) > 0 {
		if stored, builtIn := asStored(want); builtIn {
			_, compared = merge(stored, live, s, untracked)
		}
	}
	return merged, m, compared.mismatches
}

func merge(want map[string]any, live *unstructured.Unstructured, s ownership, untracked bool) (*unstructured.Unstructured, *merger) {
	m := &merger{
		untracked:    untracked && !sharesBody(live),
		zeroIsAbsent: lacksGoType(live.GroupVersionKind().Group),
		taken:        fieldpath.NewSet(),
	}
	merged := m.object(bodyOf(want), bodyOf(live.Object), s, nil)
	metadata := maps.Clone(child(live.Object, "metadata"))
	for _, name := range []string{"labels", "annotations"} {
		metadata[name] = m.keys(child(want, "metadata", name), child(metadata, name), s, pathTo("metadata", name))
	}
	merged["apiVersion"], merged["kind"], merged["metadata"] = want["apiVersion"], want["kind"], metadata
	if status, has := live.Object["status"]; has {
		merged["status"] = status
	}
	return &unstructured.Unstructured{Object: merged}, m
}

// keys merges labels or annotations. As under OCM, stating "key-" removes "key".
func (m *merger) keys(want, live map[string]any, s ownership, path fieldpath.Path) map[string]any {
	s = s.child(path[0]).child(path[1])
	merged := make(map[string]any, len(live))
	for name, v := range live {
		if at := s.child(field(name)); !at.ours.here || at.others.here {
			merged[name] = v
		}
	}
	for _, stated := range slices.Sorted(maps.Keys(want)) {
		name, remove := strings.CutSuffix(stated, "-")
		at := slices.Concat(path, pathTo(name))
		switch {
		case remove:
			delete(merged, name)
			if live[name] != nil {
				m.recordMismatch(at, live[name])
			}
		case want[name] != nil:
			merged[name] = m.stated(want[name], live[name], s.child(field(name)), at)
		}
	}
	return merged
}

func bodyOf(object map[string]any) map[string]any {
	body := maps.Clone(object)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(body, name)
	}
	return body
}

// sharesBody is true of kinds whose fields are treated like labels: many writers add to them.
func sharesBody(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && (object.GetKind() == "Namespace" || object.GetKind() == "ServiceAccount")
}

// consolidate moves into one entry of the agent's all that it owns from now on. The server wouldn't: it
// gives a writer only the fields whose values change. The kept fields stay with their writers.
func consolidate(entries []entry, apiVersion string, taken, kept *fieldpath.Set, reverted func(entry) bool) (consolidated []entry, moved bool) {
	own := entry{set: taken, ManagedFieldsEntry: metav1.ManagedFieldsEntry{
		Manager: workv1.DefaultFieldManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion,
	}}
	for _, e := range entries {
		before := e.set
		switch {
		case e.ours():
			own.set, own.Time = own.set.Union(e.set), e.Time
			moved = moved || e.Manager != own.Manager || e.applied() || e.APIVersion != apiVersion || !taken.Difference(e.set).Empty()
			continue
		case reverted(e):
			body := e.body().Difference(kept)
			own.set = own.set.Union(body)
			e.set = e.set.Difference(body).Difference(taken)
		case e.installer() || !e.applied() && e.Subresource == "":
			e.set = e.set.Difference(taken)
		}
		moved = moved || !e.set.Equals(before)
		consolidated = append(consolidated, e)
	}
	if len(entries) == 0 {
		// The server tracks no fields of an object until it has a first entry.
		own.set, moved = taken.Union(fieldpath.NewSet(pathTo("metadata", "annotations"))), true
	}
	return append(consolidated, own), moved
}

// WrittenByWorks reports whether only work agents wrote an annotation, and none under one of the managers.
func WrittenByWorks(live *unstructured.Unstructured, annotation string, except ...string) bool {
	entries, _ := entriesOf(live) // without readable entries, nothing is known to be ours
	return writtenOnlyBy(entries, pathTo("metadata", "annotations", annotation), func(e entry) bool {
		return e.ours() && !slices.ContainsFunc(except, e.appliedBy)
	})
}

// Written returns the labels or annotations of a live object that a work agent wrote.
func Written(live *unstructured.Unstructured, kind string) map[string]string {
	values, _, _ := unstructured.NestedStringMap(live.Object, "metadata", kind)
	entries, _ := entriesOf(live) // without readable entries, nothing is known to be ours
	maps.DeleteFunc(values, func(name, _ string) bool {
		return !slices.ContainsFunc(entries, func(e entry) bool { return e.ours() && e.set.Has(pathTo("metadata", kind, name)) })
	})
	return values
}
