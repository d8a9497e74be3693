package render

import (
	"context"
	"fmt"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/pool"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// maxMatches bounds the memory of Object.Rules.
const maxMatches = 1_000_000

// overrider applies the steps to one object after another.
type overrider struct {
	steps []*step
	scope *template.Scope
	trace bool
	// objects and bytes are checked as they grow, so that a work is refused before it is built.
	objects, bytes, matches int
}

func newOverrider(ctx context.Context, in Input, steps []*step) (*overrider, error) {
	o := &overrider{steps: steps, trace: in.Trace}
	if len(steps) > 0 {
		o.scope = template.NewScope(ctx, in.Cluster.Name, in.Cluster.Managed, in.Cluster.unknown())
		o.scope.SetVersion(in.Fetched.Version)
	}
	return o, bindValues(steps, in.Fetched)
}

// applyOverrides fills in what each candidate yields, and returns all of that in order.
func applyOverrides(ctx context.Context, in Input, steps []*step, candidates []*candidate) ([]*candidate, error) {
	o, err := newOverrider(ctx, in, steps)
	if err != nil {
		return nil, err
	}
	yields := make([]*candidate, 0, len(candidates))
	for _, object := range candidates {
		if err := o.apply(ctx, object); err != nil {
			return nil, err
		}
		yields = append(yields, object.yields...)
	}
	return yields, checkPools(candidates, yields)
}

func (o *overrider) apply(ctx context.Context, object *candidate) error {
	if err := stopped(ctx); err != nil {
		return err
	}
	var matched []*step
	ofBundle := object.Rules
	for _, step := range o.steps {
		if !step.selects(object) {
			continue
		}
		matched = append(matched, step)
		if !slices.Contains(ofBundle, step.id) {
			object.Rules = append(object.Rules, step.id)
		}
		if step.omit != nil {
			object.omittedBy = step
		}
		if step.pools != nil {
			object.splitBy = step
		}
	}
	o.matches += len(object.Rules)
	if o.matches > maxMatches {
		return fmt.Errorf("the work passes the limit of %d matches between rules and objects", maxMatches)
	}
	if object.omittedBy != nil && *object.omittedBy.omit {
		object.splitBy = nil
		return nil
	}
	object.omittedBy = nil
	if object.Err != nil || object.splitBy != nil && len(object.splitBy.pools) == 0 {
		object.splitBy = nil
	}
	if object.Err == nil && len(matched) > 0 {
		if err := o.edit(ctx, object, matched); err != nil {
			return err
		}
	}
	if object.Sensitive && object.Err == nil {
		if err := object.markSensitive(); err != nil {
			return err
		}
	}
	if object.splitBy != nil {
		return o.split(object)
	}
	return o.yield(object, object)
}

func (o *overrider) yield(source, object *candidate) error {
	source.yields = append(source.yields, object)
	o.objects++
	if o.objects > MaxObjects {
		return errTooManyObjects()
	}
	o.bytes += len(object.JSON)
	if o.bytes > document.MaxWorkBytes {
		return errWorkTooLarge()
	}
	return nil
}

func (o *overrider) split(source *candidate) error {
	step := source.splitBy
	for _, spec := range step.pools {
		if err := o.scope.Err(); err != nil {
			return err
		}
		fields, err := document.DecodeObject(source.JSON)
		if err == nil {
			err = pool.Shape(fields, spec)
		}
		if err != nil {
			return step.fail(", node pool %s: %s %w", spec.Name, source.Key, err)
		}
		object := &candidate{Object: source.Object, guessed: source.guessed, namespaced: source.namespaced}
		object.Source, object.Pool, object.Key.Name = source.Key, spec.Name, keyOf(fields).Name
		if err := object.store(fields); err != nil {
			return err
		}
		if len(object.JSON) > document.MaxObjectBytes {
			return step.fail(", node pool %s: %s would pass the limit of %d MiB for a patched object",
				spec.Name, source.Key, document.MaxObjectBytes>>20)
		}
		if o.trace {
			unsplit, _ := document.DecodeObject(source.JSON)
			object.origins = source.origins.after(unsplit, fields, step.id)
		}
		if err := o.yield(source, object); err != nil {
			return err
		}
	}
	return nil
}

// checkPools refuses a pool that takes another object's name, and a split that leaves an autoscaler
// without its target.
func checkPools(sources, objects []*candidate) error {
	split := map[manifest.Key]*candidate{}
	for _, source := range sources {
		if source.splitBy != nil {
			split[source.identity()] = source
		}
	}
	if len(split) == 0 {
		return nil
	}
	names := map[manifest.Key]int{}
	for _, object := range objects {
		names[object.identity()]++
	}
	for _, source := range sources {
		for _, object := range source.yields {
			if source.splitBy != nil && names[object.identity()] > 1 {
				return source.splitBy.fail(", node pool %s: the work already has a %s", object.Pool, object.Key)
			}
		}
	}
	for _, object := range objects {
		kind, name := pool.ScaleTarget(object.Kind.GroupKind(), object.JSON)
		target := identityOf(kind, object.Key.Namespace, name)
		if source := split[target]; source != nil && names[target] == 0 {
			return source.splitBy.fail(": %s scales %s, which the node pools replace; point it at a pool, or name one pool default",
				object.Key, source.Key)
		}
	}
	return nil
}
