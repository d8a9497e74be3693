package fields

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const scaleSubresource = "scale"

// entry is a parsed managedFields entry.
type entry struct {
	metav1.ManagedFieldsEntry
	set *fieldpath.Set
	// singleton says that OCM's agent wrote the fields in Singleton mode.
	singleton bool
}

func entriesOf(live *unstructured.Unstructured) ([]entry, error) {
	var entries []entry
	for _, managed := range live.GetManagedFields() {
		set := fieldpath.NewSet()
		if managed.FieldsV1 != nil {
			if err := set.FromJSON(managed.FieldsV1.GetRawReader()); err != nil {
				return nil, fmt.Errorf("read the fields of manager %s: %w", managed.Manager, err)
			}
		}
		singleton := managed.Manager == singletonManager && wroteWorkOwner(set, live)
		entries = append(entries, entry{managed, set, singleton})
	}
	return entries, nil
}

func encode(entries []entry) ([]metav1.ManagedFieldsEntry, error) {
	var managed []metav1.ManagedFieldsEntry
	for _, e := range entries {
		if e.set.Empty() {
			continue
		}
		raw, err := e.set.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("write the fields of manager %s: %w", e.Manager, err)
		}
		e.FieldsType, e.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(raw))
		managed = append(managed, e.ManagedFieldsEntry)
	}
	return managed, nil
}

func (e entry) applied() bool { return e.Operation == metav1.ManagedFieldsOperationApply }

func (e entry) body() *fieldpath.Set {
	return e.set.RecursiveDifference(fieldpath.NewSet(pathTo("metadata"), pathTo("status")))
}

func pathTo(names ...string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i, name := range names {
		path[i] = field(name)
	}
	return path
}

func field(name string) fieldpath.PathElement { return fieldpath.FieldNameElement(name) }

// stake is what some managers own at one place in an object.
type stake struct {
	here  bool
	below *fieldpath.Set
}

func (s stake) child(element fieldpath.PathElement) stake {
	if s.below == nil {
		return stake{}
	}
	below, _ := s.below.Children.Get(element)
	return stake{here: s.below.Members.Has(element), below: below}
}

func (s stake) at(path fieldpath.Path) stake {
	for _, element := range path {
		s = s.child(element)
	}
	return s
}

func (s stake) deep() bool { return s.below != nil && !s.below.Empty() }

func (s stake) any() bool { return s.here || s.deep() }

// listKeys returns the fields that identify the items of the list here, or nil if it has none.
func (s stake) listKeys() []string {
	if s.below == nil {
		return nil
	}
	var keys []string
	note := func(element fieldpath.PathElement) {
		if keys == nil && element.Key != nil {
			for _, key := range *element.Key {
				keys = append(keys, key.Name)
			}
		}
	}
	s.below.Members.Iterate(note)
	s.below.Children.Iterate(note)
	return keys
}

// stakes divides one place in an object between the agent, writers whose additions are undone, and
// writers whose additions stay.
type stakes struct {
	ours, stray, others stake
}

func (s stakes) child(element fieldpath.PathElement) stakes {
	return stakes{s.ours.child(element), s.stray.child(element), s.others.child(element)}
}

func (s stakes) deep() bool { return s.ours.deep() || s.stray.deep() || s.others.deep() }

// whole reports whether the value here is owned as one piece.
func (s stakes) whole() bool { return (s.ours.here || s.stray.here || s.others.here) && !s.deep() }

func (s stakes) listKeys() []string {
	for _, side := range []stake{s.ours, s.stray, s.others} {
		if keys := side.listKeys(); keys != nil {
			return keys
		}
	}
	return nil
}

// writerOf names the manager that changed the given place. A removed field has no manager, so the
// one that wrote last is the best guess; the server doesn't record a writer that only removes.
func writerOf(entries []entry, path fieldpath.Path) string {
	var latest entry
	for _, e := range entries {
		if e.ours() || e.Subresource == "status" {
			continue
		}
		if (stake{below: e.set}).at(path).any() {
			return e.Manager
		}
		if latest.Time == nil || latest.Time.Before(e.Time) {
			latest = e
		}
	}
	return latest.Manager
}
