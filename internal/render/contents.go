package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	// MaxObjects is the most objects that a work may yield.
	MaxObjects = 2000
	// maxManifests leaves room for overlays, which yield no object of their own.
	maxManifests = 5 * MaxObjects
	// maxSetBytes bounds the sets of one work, which stay in memory parsed and compiled.
	maxSetBytes = 4 << 20
	// maxListDepth bounds Lists in Lists.
	maxListDepth = 8

	workKind = "ManifestWork"
	listKind = "List"
)

// contents is what a work holds once its Bundles and Lists are opened.
type contents struct {
	work *workv1.ManifestWork
	// setsOnly skips all that can't be or hold a set.
	setsOnly bool
	// lenient reads on past a fault in a Bundle.
	lenient bool
	// overridden are the work's Bundles as the rules have left them. Until those have run it is nil, and charts and
	// artifacts are only counted, in unexpanded.
	overridden []*candidate
	fetched    Fetched
	trace      bool

	candidates []*candidate
	sets       []carriedSet
	bundles    []*candidate
	expansions []*bundle.Expansion
	charts     []Chart
	// consumed has, by ordinal, the manifests that are a Bundle, a List or a set.
	consumed map[int]Entry

	parser                                 document.Parser
	manifests, unexpanded, bytes, setBytes int
}

// location says where in a work a manifest was found.
type location struct {
	ordinal   int
	reference Reference
	depth     int
	// rules are those that selected the manifest's Bundle.
	rules []RuleID
	// fetched says that the manifest comes from a chart or an artifact. One from a chart has marks.
	fetched bool
	marks   *bundle.Marks
}

func (at location) bundled() bool { return at.reference.Kind == v1alpha1.BundleKind }

func (c *contents) readAll(ctx context.Context) error {
	for ordinal := range c.work.Spec.Workload.Manifests {
		if err := c.read(ctx, ordinal); err != nil {
			return err
		}
	}
	return nil
}

// resolve completes the keys of all that was read.
func (c *contents) resolve(ctx context.Context, cluster Kinds) error {
	kinds := &workKinds{cluster: cluster, candidates: c.candidates}
	for _, object := range c.candidates {
		if err := cmp.Or(stopped(ctx), object.resolve(kinds)); err != nil {
			return err
		}
	}
	return nil
}

// read takes in one of the work's own manifests.
func (c *contents) read(ctx context.Context, ordinal int) error {
	at := location{ordinal: ordinal, reference: Reference{Kind: workKind, Name: c.work.Name, Tier: v1alpha1.DefaultTier}}
	source := c.work.Spec.Workload.Manifests[ordinal]
	data := source.Raw
	var err error
	if data == nil {
		data, err = source.MarshalJSON()
	}
	if c.setsOnly && !bytes.Contains(data, []byte(`"`+v1alpha1.OverrideSetKind+`"`)) &&
		!bytes.Contains(data, []byte(`"`+v1alpha1.BundleKind+`"`)) {
		return nil
	}
	var fields document.Fields
	if err == nil {
		fields, err = document.DecodeObject(data)
	}
	if err != nil {
		return c.keep(invalidCandidate(at, data, fmt.Errorf("the manifest %w", err)))
	}
	return c.add(ctx, at, fields, data)
}

// add takes in a manifest. data is its JSON, or nil if that isn't at hand.
func (c *contents) add(ctx context.Context, at location, fields document.Fields, data []byte) error {
	if err := stopped(ctx); err != nil {
		return err
	}
	c.manifests++
	if c.manifests > maxManifests {
		return errTooManyObjects()
	}
	kind := kindOf(fields)
	ours := kind.Group == v1alpha1.GroupName
	items, hasItems := fields["items"].([]any)
	switch {
	case ours && at.fetched && slices.Contains([]string{v1alpha1.OverrideSetKind, v1alpha1.BundleKind, v1alpha1.WorkPolicyKind}, kind.Kind):
		return errOwnKindInSource(at, fields)
	case ours && kind.Kind == v1alpha1.OverrideSetKind:
		c.consume(at, fields, "an override set, which the agent reads and doesn't apply")
		return c.addSet(at, fields)
	case ours && kind.Kind == v1alpha1.BundleKind:
		c.consume(at, fields, "a Bundle, whose manifests are applied")
		if err := c.addBundle(ctx, at, fields, data); err != nil {
			return fmt.Errorf("%.300s: %w", strings.TrimSpace("Bundle "+document.Text(fields, "metadata", "name")), err)
		}
		return nil
	case kind.Group == "" && kind.Kind == listKind:
		// A List whose items can't be read must not be taken for an empty one, or its objects would be pruned.
		if !hasItems || at.depth > maxListDepth {
			return fmt.Errorf("the List in manifest %d needs a list of items, within the limit of %d Lists in Lists", at.ordinal, maxListDepth)
		}
		if len(items) == 0 && at.depth == 0 {
			return fmt.Errorf("the List in manifest %d has no items; if its objects are meant to go, remove it from the work", at.ordinal)
		}
		c.consume(at, fields, "a List, whose items are applied")
		return c.addItems(ctx, at, items)
	case c.setsOnly:
		return nil
	}
	renamed := nameHook(fields)
	if renamed || data == nil {
		var err error
		data, err = document.Encode(fields)
		if err != nil {
			return err
		}
	}
	return c.keep(newCandidate(at, fields, data))
}

func (c *contents) addSet(at location, fields document.Fields) error {
	data, err := document.Encode(fields)
	if err != nil {
		return err
	}
	c.setBytes += len(data)
	if c.setBytes > maxSetBytes {
		return fmt.Errorf("the work's override sets pass the limit of %d MiB", maxSetBytes>>20)
	}
	c.sets = append(c.sets, carriedSet{fields: fields, tier: at.reference.Tier})
	return nil
}

func (c *contents) addItems(ctx context.Context, at location, items []any) error {
	at.depth++
	for i, item := range items {
		var err error
		if fields, ok := item.(document.Fields); ok {
			err = c.add(ctx, at, fields, nil)
		} else {
			err = c.keep(invalidCandidate(at, nil, fmt.Errorf("item %d of the List is not an object", i+1)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// found counts the objects and sets that have been read.
func (c *contents) found() int { return len(c.candidates) + len(c.sets) }

// full reports whether the work has passed a limit on its size.
func (c *contents) full() bool { return c.manifests > maxManifests || c.bytes > document.MaxWorkBytes }

func (c *contents) consume(at location, fields document.Fields, note string) {
	if at.depth > 0 {
		return
	}
	if c.consumed == nil {
		c.consumed = map[int]Entry{}
	}
	meta := resourceMeta(at.ordinal, kindOf(fields), keyOf(fields))
	c.consumed[at.ordinal] = Entry{Meta: meta, Note: note}
}

func (c *contents) keep(object *candidate) error {
	c.bytes += len(object.JSON)
	if c.bytes > document.MaxWorkBytes {
		return errWorkTooLarge()
	}
	c.candidates = append(c.candidates, object)
	if len(c.candidates) > maxManifests {
		return errTooManyObjects()
	}
	return nil
}

func errTooManyObjects() error {
	return fmt.Errorf("the work passes the limit of %d objects", MaxObjects)
}

func errWorkTooLarge() error {
	return fmt.Errorf("the work passes the limit of %d MiB after expansion", document.MaxWorkBytes>>20)
}
