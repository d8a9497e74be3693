package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/image"
	"github.com/bespoke-agent/bespoke/internal/render/patch"
)

// snapshot is an object's content between two edits, in both of the forms that edits take.
type snapshot struct {
	data   []byte
	fields document.Fields
}

// edit applies patches and images, and gathers a Bundle's values. An object that none of them touches keeps its bytes.
func (o *overrider) edit(ctx context.Context, object *candidate, steps []*step) error {
	fields, err := document.DecodeObject(object.JSON)
	if err != nil {
		return err
	}
	current, edited := snapshot{object.JSON, fields}, false
	for _, step := range steps {
		if err := step.checkFeedback(object); err != nil {
			return err
		}
		before := current
		var changed bool
		o.scope.Use(step.bound)
		if current, err = o.applyPatches(ctx, object, step, current); err != nil {
			return err
		}
		if current, changed, err = o.editImages(object, step, current); err != nil {
			return step.fail(": %s, %w", object.Key, err)
		}
		edited = edited || changed || len(step.patches) > 0
		if isBundle(object.Key) {
			if err := o.addHelmValues(object, step, current); err != nil {
				return err
			}
		}
		if o.trace {
			object.origins = object.origins.after(before.fields, current.fields, step.id)
		}
	}
	if !edited {
		return nil
	}
	return object.store(current.fields)
}

func (o *overrider) applyPatches(ctx context.Context, object *candidate, step *step, current snapshot) (snapshot, error) {
	object.Sensitive = object.Sensitive || step.secretInObjects
	for i := range step.patches {
		if err := stopped(ctx); err != nil {
			return current, step.fail(", patch %d: %w", i+1, err)
		}
		next, err := o.patch(object, step, i, current)
		if err != nil && step.secretInObjects && ctx.Err() == nil {
			// A value may have become part of a path.
			o.scope.Scrambled(func() {
				if _, other := o.patch(object, step, i, current); other == nil || other.Error() != err.Error() {
					err = errors.New("can't be patched (the cause is withheld, as it may quote a Secret)")
				}
			})
		}
		if err != nil {
			err = fmt.Errorf(", patch %d: %s %w", i+1, object.Key, err)
			if !object.Sensitive {
				err = step.explain(err)
			}
			return current, step.fail("%w", err)
		}
		current = next
	}
	return current, nil
}

func (o *overrider) patch(object *candidate, step *step, i int, current snapshot) (next snapshot, err error) {
	next.data, err = step.patches[i].Apply(patch.Object{Kind: kindOf(current.fields), JSON: current.data, Fields: current.fields}, o.scope)
	if err != nil {
		return next, err
	}
	next.fields, err = document.DecodeObject(next.data)
	if err != nil {
		return next, fmt.Errorf("after the patch %w", err)
	}
	return next, object.checkIdentity(current.fields, next.fields)
}

// editImages applies a step's images and imagePullSecrets.
func (o *overrider) editImages(object *candidate, step *step, current snapshot) (next snapshot, changed bool, err error) {
	kind := object.Kind.GroupKind()
	switch {
	case len(step.images)+len(step.pullSecrets) == 0, !image.HasPodSpec(kind) && len(step.imagePaths) == 0:
		return current, false, nil
	case !image.HasPodSpec(kind) && step.names(object) && !step.imagePaths.Found(current.fields):
		return current, false, errors.New("none of the imagePaths exists")
	}
	// Images are rewritten in place, and the content as it was is needed for comparing.
	next = current
	if o.trace || len(step.imagePaths) > 0 {
		if next.fields, err = document.DecodeObject(current.data); err != nil {
			return next, false, err
		}
	}
	o.scope.Bind(current.data)
	rewritten, imagesErr := step.images.Apply(kind, next.fields, step.imagePaths, o.scope)
	added, secretsErr := step.pullSecrets.Add(kind, next.fields, o.scope)
	switch err = cmp.Or(imagesErr, secretsErr); {
	case err != nil && object.Sensitive && o.scope.Err() == nil:
		return next, false, errors.New("its images can't be changed (the cause is withheld, as it may quote a Secret)")
	case err != nil || !rewritten && !added:
		return next, false, document.Disclose(err)
	}
	if next.data, err = document.Encode(next.fields); err != nil {
		return next, false, err
	}
	return next, true, object.checkIdentity(current.fields, next.fields)
}
