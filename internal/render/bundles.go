package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// bundleResource is the name by which a rule selects a Bundle.
const bundleResource = "bundles"

func isBundle(key manifest.Key) bool {
	return key.Group == v1alpha1.GroupName && key.Resource == bundleResource
}

// hasSource reports whether a Bundle's manifests have to be pulled or rendered.
func hasSource(fields document.Fields) bool {
	return document.At(fields, "spec", "oci") != nil || document.At(fields, "spec", "helm") != nil
}

// overrideBundles runs the rules that select a Bundle. If there are any, or a Bundle has a source, it reads the
// work again as those rules have left it. The work's sets stay as they were written.
func (c *contents) overrideBundles(ctx context.Context, in Input, sets []*Set) (*contents, error) {
	steps, _, err := plan(ctx, in, sets, c.bundles, false)
	if err != nil || len(steps) == 0 && c.unexpanded == 0 {
		return c, err
	}
	o, err := newOverrider(ctx, in, steps)
	if err != nil {
		return nil, err
	}
	for _, object := range c.bundles {
		if err := o.apply(ctx, object); err != nil {
			return nil, err
		}
	}
	again := &contents{work: c.work, overridden: c.bundles, fetched: in.Fetched, trace: in.Trace}
	return again, again.readAll(ctx)
}

// addBundle takes in a Bundle. data is its JSON, or nil if that isn't at hand.
func (c *contents) addBundle(ctx context.Context, at location, fields document.Fields, data []byte) error {
	if at.bundled() {
		return errors.New("a Bundle can't be inside another")
	}
	object, err := c.noteBundle(fields, data)
	if err != nil {
		return err
	}
	if object.omittedBy != nil {
		c.consume(at, fields, object.note())
		return nil
	}
	if len(object.Rules) > 0 {
		if fields, err = document.DecodeObject(object.JSON); err != nil {
			return err
		}
	}
	at.depth, at.rules = at.depth+1, object.Rules
	if hasSource(fields) && c.overridden == nil {
		c.unexpanded++
		return nil
	}
	spec, reference, err := readBundle(fields)
	if err != nil && !c.lenient {
		return err
	}
	at.reference = reference
	if err := object.checkHelmValues(spec); err != nil {
		return err
	}
	if hasSource(fields) {
		return c.addSource(ctx, at, spec, object)
	}
	text := []byte(spec.Manifests)
	if document.At(fields, "spec", "manifests") == nil {
		if text, err = c.parser.Gunzip(spec.Gzip); err != nil && !c.lenient {
			return fmt.Errorf("spec.gzip %w", err)
		}
	}
	return c.addText(ctx, at, text, nil)
}

// noteBundle returns the Bundle as an object for rules to select, or as they have left it.
func (c *contents) noteBundle(fields document.Fields, data []byte) (object *candidate, err error) {
	if c.overridden != nil {
		object = c.overridden[len(c.bundles)]
	} else {
		key := manifest.Key{Group: v1alpha1.GroupName, Resource: bundleResource, Name: document.Text(fields, "metadata", "name")}
		object = &candidate{Object: Object{Key: key, Kind: kindOf(fields), JSON: data}}
	}
	if object.JSON == nil && !c.setsOnly {
		object.JSON, err = document.Encode(fields)
	}
	c.bundles = append(c.bundles, object)
	return object, err
}

func readBundle(fields document.Fields) (v1alpha1.BundleSpec, Reference, error) {
	read, err := document.Strict[v1alpha1.Bundle](fields)
	reference := Reference{Kind: v1alpha1.BundleKind, Name: read.Metadata.Name, Tier: v1alpha1.DefaultTier}
	if read.Spec.Tier != nil {
		reference.Tier = int(*read.Spec.Tier)
	}
	stated := slices.DeleteFunc([]string{"spec.manifests", "spec.gzip", "spec.oci", "spec.helm.archive"}, func(path string) bool {
		return document.At(fields, strings.Split(path, ".")...) == nil
	})
	switch {
	case err != nil:
	case read.APIVersion != v1alpha1.APIVersion:
		err = errors.New("apiVersion must be " + v1alpha1.APIVersion)
	case reference.Name == "" || len(reference.Name) > maxNameLength:
		err = fmt.Errorf("metadata.name is required, and may have at most %d characters", maxNameLength)
	case reference.Tier < 1:
		err = errors.New("spec.tier must be an integer from 1")
	case len(stated) != 1:
		err = errors.New("exactly one of spec.manifests, spec.gzip, spec.oci and spec.helm.archive is required")
	case read.Spec.Helm != nil && read.Spec.OCI == nil && len(read.Spec.Helm.Archive) == 0:
		err = errors.New("spec.helm needs a chart, in spec.helm.archive or spec.oci")
	}
	return read.Spec, reference, err
}

// addText takes in a Bundle's manifests. A chart's have marks.
func (c *contents) addText(ctx context.Context, at location, text []byte, marks []bundle.Marks) error {
	var word string
	if c.setsOnly {
		word = v1alpha1.OverrideSetKind
	}
	number, before := 0, c.found()
	for data, err := range c.parser.Documents(text, word) {
		if err == nil {
			if number < len(marks) {
				at.marks = &marks[number]
			}
			number++
			err = c.addDocument(ctx, at, number, data)
		}
		if err != nil && (!c.lenient || c.full()) {
			return err
		}
	}
	// A generator that failed leaves an empty Bundle, which must not prune every object.
	if c.found() == before && !c.setsOnly {
		return errors.New("it yields no object; if its objects are meant to go, remove the Bundle from the work")
	}
	return nil
}

func (c *contents) addDocument(ctx context.Context, at location, number int, data []byte) error {
	fields, err := document.DecodeObject(data)
	if err != nil {
		return fmt.Errorf("manifest %d %w", number, err)
	}
	return c.add(ctx, at, fields, data)
}
