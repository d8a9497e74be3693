// Package render works out what one cluster gets from a ManifestWork: it opens Bundles and Lists,
// picks one manifest per object, and applies the override sets. It does no I/O, changes none of its
// inputs, and is safe for concurrent use.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Budget is the time that callers give to the rendering of one work.
const Budget = 10 * time.Second

// Work renders a work. An error holds the whole work; it is a *SetError, a *MissingSetError, or else
// about the work's own settings, size or Bundles. A fault in one manifest is that Object's Err instead.
// A *NeededError is no hold, but asks for more in Input.Fetched. Once ctx has ended, the error wraps context.Cause(ctx), in a *SetError if a rule was running.
func Work(ctx context.Context, in Input) (*Result, error) {
	result, err := renderWork(ctx, in)
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return nil, stopped(ctx)
	}
	return result, err
}

// stopped returns an error if ctx has ended.
func stopped(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("rendering was stopped: %w", context.Cause(ctx))
}

func renderWork(ctx context.Context, in Input) (*Result, error) {
	settings, err := ReadSettings(in.Work)
	if err != nil {
		return nil, err
	}
	written := &contents{work: in.Work}
	if err := written.readAll(ctx); err != nil {
		return nil, err
	}
	sets := selectSets(in, written.compileSets(ctx))
	if err := cmp.Or(checkSets(ctx, in, sets, written.bundles), checkRequired(settings.Requires, sets, in.Work)); err != nil {
		return nil, err
	}
	contents, err := written.overrideBundles(ctx, in, sets)
	if err != nil {
		return nil, err
	}
	if err := contents.resolve(ctx, in.Kinds); err != nil {
		return nil, err
	}
	chosen, err := chooseReferences(contents.candidates)
	if err != nil {
		return nil, err
	}
	if err := checkSets(ctx, in, sets, chosen); err != nil {
		return nil, err
	}
	// A rule may name an object of a Bundle that this cluster doesn't get.
	omitsBundle := slices.ContainsFunc(contents.bundles, func(object *candidate) bool { return object.omittedBy != nil })
	steps, uses, err := plan(ctx, in, sets, slices.Concat(chosen, contents.bundles), !omitsBundle)
	if err != nil {
		return nil, err
	}
	overridden, err := applyOverrides(ctx, in, steps, chosen)
	if err != nil {
		return nil, err
	}
	overridden, policy, err := takePolicy(overridden)
	if err != nil {
		return nil, err
	}
	ordered, err := checkOrder(overridden)
	if err != nil {
		return nil, err
	}
	objects, err := finishAll(in.Kinds, overridden)
	if err != nil {
		return nil, err
	}
	hasObject := omitsBundle || slices.ContainsFunc(contents.candidates, func(object *candidate) bool { return !isPolicy(object.Kind) })
	return &Result{
		Settings: settings, Objects: objects, Entries: contents.entries(), Omitted: omissions(chosen), Sets: uses,
		Policy: policy, Content: contentOf(overridden, len(policy.Windows) > 0),
		Ordered:    ordered || len(policy.DependsOn)+len(policy.Windows) > 0 || policy.Rollback == v1alpha1.RollbackOnFailure,
		Expansions: contents.expansions, Charts: contents.charts,
		Empty: !hasObject && (len(contents.sets) == 0 || len(contents.bundles) > 0),
	}, nil
}

func finishAll(cluster Kinds, candidates []*candidate) ([]Object, error) {
	kinds := &workKinds{cluster: cluster, candidates: candidates}
	objects := make([]Object, len(candidates))
	seen := make(map[manifest.Key]*candidate, len(candidates))
	for i, object := range candidates {
		object.finish(kinds)
		objects[i] = object.Object
		if object.Err != nil {
			continue
		}
		if other := seen[object.Key]; other != nil {
			return nil, fmt.Errorf("%s is both a %s and a %s", object.Key, other.Kind.Kind, object.Kind.Kind)
		}
		seen[object.Key] = object
	}
	return objects, nil
}

func omissions(candidates []*candidate) []Omission {
	var omitted []Omission
	for _, object := range candidates {
		if object.omittedBy != nil {
			omitted = append(omitted, Omission{Key: object.Key, By: object.omittedBy.id})
		}
	}
	return omitted
}

// entries lists, by ordinal, the manifests that don't stand for exactly one object of their own.
func (c *contents) entries() []Entry {
	var entries []Entry
	rest := c.candidates
	for ordinal := range c.work.Spec.Workload.Manifests {
		count := 0
		for count < len(rest) && rest[count].Ordinal == ordinal {
			count++
		}
		candidates := rest[:count]
		rest = rest[count:]
		entry, consumed := c.consumed[ordinal]
		if !consumed {
			plain := candidates[0]
			entry = Entry{Meta: resourceMeta(ordinal, plain.Kind, plain.Key), Note: plain.note()}
			if entry.Note == "" {
				continue
			}
		}
		entry.Yields = yieldsOf(candidates)
		entries = append(entries, entry)
	}
	return entries
}

// note says what became of a manifest. It is empty if the manifest became an object under its own key.
func (c *candidate) note() string {
	switch {
	case c.winner != nil && c.winner.Reference.Tier == c.Reference.Tier:
		return "the same as in " + c.winner.source()
	case c.winner != nil:
		return fmt.Sprintf("outranked by %s, whose reference tier is %d", c.winner.source(), c.winner.Reference.Tier)
	case c.omittedBy != nil:
		return fmt.Sprintf("omitted by set %s, rule %s", c.omittedBy.id.Set.Name, c.omittedBy.name)
	case isPolicy(c.Kind):
		return "a WorkPolicy, which the agent reads and doesn't apply"
	case slices.ContainsFunc(c.yields, func(object *candidate) bool { return object.Key.Name == c.Key.Name }):
		return ""
	}
	var pools []string
	for _, object := range c.yields {
		pools = append(pools, object.Pool)
	}
	return fmt.Sprintf("split by set %s, rule %s into the node pools %s", c.splitBy.id.Set.Name, c.splitBy.name, strings.Join(pools, ", "))
}

func yieldsOf(candidates []*candidate) []manifest.Key {
	var keys []manifest.Key
	seen := map[manifest.Key]bool{}
	for _, source := range candidates {
		for _, object := range cmp.Or(source.winner, source).yields {
			if !seen[object.Key] && !isPolicy(object.Kind) {
				keys, seen[object.Key] = append(keys, object.Key), true
			}
		}
	}
	return keys
}
