package image

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// Rules are the compiled images of one override rule. They are safe for concurrent use.
type Rules []entry

type entry struct {
	from, to, tag, digest *template.Text
	// source is parsed once if from is constant.
	source source
}

// Compile checks all that doesn't depend on an expression.
func Compile(specs []v1alpha1.Image, compiler *template.Compiler) (Rules, error) {
	rules := make(Rules, len(specs))
	for i, spec := range specs {
		if err := rules[i].compile(spec, compiler); err != nil {
			return nil, fmt.Errorf("image %d: %w", i+1, err)
		}
	}
	return rules, nil
}

func (e *entry) compile(spec v1alpha1.Image, compiler *template.Compiler) error {
	if spec.From == "" || spec.To+spec.Tag+spec.Digest == "" {
		return errors.New("from and one of to, tag and digest are required")
	}
	var errs [4]error
	e.from, errs[0] = compiler.Text(spec.From)
	e.to, errs[1] = compiler.Text(spec.To)
	e.tag, errs[2] = compiler.Text(spec.Tag)
	e.digest, errs[3] = compiler.Text(spec.Digest)
	err := cmp.Or(errs[:]...)
	if err == nil && e.from.Constant() {
		e.source, err = parseSource(spec.From)
	}
	if err == nil && e.to.Constant() && e.tag.Constant() && e.digest.Constant() {
		_, err = target{spec.To, spec.Tag, spec.Digest}.rewrite("image", "/image")
	}
	return err
}

// Apply rewrites, in place, the images of an object's containers and those at the paths, and reports whether any changed.
func (r Rules) Apply(kind schema.GroupKind, object document.Fields, paths Paths, scope *template.Scope) (changed bool, err error) {
	fields := paths.fields(kind, object)
	for _, pointer := range slices.Sorted(maps.Keys(fields)) {
		if err := scope.Err(); err != nil {
			return false, err
		}
		field := fields[pointer]
		image, isText := field.value.(string)
		if !isText {
			return false, fmt.Errorf("%.300s is not a string, so it can't be an image", pointer)
		}
		rewritten, err := r.Rewrite(image, scope)
		if err != nil {
			return false, fmt.Errorf("%.300s, %w", field.name, err)
		}
		if rewritten != image {
			field.set(rewritten)
			changed = true
		}
	}
	return changed, nil
}

// Rewrite applies the first entry that matches an image. What is not a reference, such as a
// placeholder for an admission webhook to fill in, matches none.
func (r Rules) Rewrite(image string, scope *template.Scope) (string, error) {
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		for i, entry := range r {
			rewritten, matched, err := entry.rewrite(image, named.Name(), scope)
			if err != nil {
				return "", fmt.Errorf("image %d: %w", i+1, err)
			}
			if matched {
				return rewritten, nil
			}
		}
	}
	return image, nil
}

func (e entry) rewrite(image, repository string, scope *template.Scope) (rewritten string, matched bool, err error) {
	source := e.source
	if !e.from.Constant() {
		from, err := expand("from", e.from, scope)
		if err != nil {
			return "", false, err
		}
		source, err = parseSource(from)
		if err != nil {
			return "", false, err
		}
	}
	rest, matched := source.match(repository)
	if !matched {
		return "", false, nil
	}
	var result target
	var errs [3]error
	result.to, errs[0] = expand("to", e.to, scope)
	result.tag, errs[1] = expand("tag", e.tag, scope)
	result.digest, errs[2] = expand("digest", e.digest, scope)
	if err := cmp.Or(errs[:]...); err != nil {
		return "", false, err
	}
	rewritten, err = result.rewrite(image, rest)
	return rewritten, true, err
}

// expand refuses an empty result, which would read as "leave this part alone".
func expand(field string, text *template.Text, scope *template.Scope) (string, error) {
	expanded, err := text.Expand(scope)
	if err != nil {
		return "", fmt.Errorf("in %s, %w", field, err)
	}
	if expanded == "" && !text.Constant() {
		return "", fmt.Errorf("in %s, an expression gives an empty string", field)
	}
	return expanded, nil
}
