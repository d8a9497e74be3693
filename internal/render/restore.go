package render

import (
	"slices"

	"github.com/go-openapi/jsonpointer"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Restored is what a Result has beyond its objects if those come from the store of revisions.
type Restored struct {
	// Configs stand in for the work's manifestConfigs.
	Configs []workv1.ManifestConfigOption
	// Kept are the objects that are neither written nor pruned.
	Kept map[manifest.Key]bool
	// Adopted names those of them that were there before the work listed them.
	Adopted []string
	// Tier is the stored revision's.
	Tier int
	// Lost says that the stored revision couldn't be read, so that nothing may be pruned.
	Lost bool
}

// OptionsFor returns what a work says about one of the result's objects. The result may be nil.
func (r *Result) OptionsFor(work *workv1.ManifestWork, object *Object) manifest.Options {
	spec := work.Spec
	if r != nil && r.Restored != nil {
		spec.ManifestConfigs = r.Restored.Configs
	}
	return manifest.OptionsFor(&spec, object.Key, object.Source)
}

// Restore completes objects that were rendered before. Of each it takes JSON, Ordinal, Pool, the name in Source,
// Reference and Rules. It leaves out those whose kind neither the cluster nor a CRD among them has.
func Restore(stored []Object, cluster Kinds) (objects []Object) {
	kinds := &workKinds{cluster: cluster}
	for _, object := range stored {
		fields, err := document.DecodeObject(object.JSON)
		if err != nil {
			continue
		}
		restored := newCandidate(location{ordinal: object.Ordinal, reference: object.Reference, depth: 1, rules: object.Rules}, fields, object.JSON)
		restored.Pool, restored.Source = object.Pool, object.Source
		restored.Sensitive = document.Text(fields, "metadata", "annotations", v1alpha1.SensitiveKey) == "true"
		kinds.candidates = append(kinds.candidates, restored)
	}
	objects = slices.Grow(objects, len(kinds.candidates))
	for _, object := range kinds.candidates {
		err, source := object.resolve(kinds), object.Source.Name
		object.Source = object.Key
		object.Source.Name = source
		if object.finish(kinds); err == nil && object.Err == nil {
			objects = append(objects, object.Object)
		}
	}
	return objects
}

// DigestWithoutRandom is equal for two renders of an object that differ only in what a chart has generated.
func (o *Object) DigestWithoutRandom() string {
	if o.Marks == nil || len(o.Marks.Random) == 0 {
		return o.Digest
	}
	fields, _ := document.DecodeObject(o.JSON) // it was rendered
	for _, text := range o.Marks.Random {
		if pointer, err := jsonpointer.New(text); err == nil {
			_, _ = pointer.Set(fields, "") // a rule may have removed the field
		}
	}
	return document.Digest(fields)
}

// WithContent returns the object with other content, which must have the same identity.
func (o Object) WithContent(fields document.Fields) (Object, error) {
	changed := &candidate{Object: o, namespaced: o.Key.Namespace != ""}
	err := changed.store(fields)
	return changed.Object, err
}
