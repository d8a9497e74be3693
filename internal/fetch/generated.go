package fetch

import (
	"bytes"
	"maps"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// RenderAgain has the charts rendered again that yield the given objects, whose live generated values aren't theirs.
// Each object comes with a digest of those values.
func (f *Fetcher) RenderAgain(work string, rendered *render.Result, live map[manifest.Key]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range rendered.Objects {
		object := &rendered.Objects[i]
		digest, differs := live[object.Key]
		if !differs {
			continue
		}
		at := slices.IndexFunc(rendered.Expansions, func(expansion *bundle.Expansion) bool { return yields(expansion, object) })
		if at < 0 {
			continue
		}
		if t := f.taskOf(work, rendered.Expansions[at]); t != nil {
			if t.seen == nil {
				t.seen = map[manifest.Key]string{}
			}
			t.seen[object.Key], t.outdated = digest, true
		}
	}
}

// Seen returns what RenderAgain was given before the expansions were made. Another render for the same values would
// change nothing.
func (f *Fetcher) Seen(work string, expansions []*bundle.Expansion) map[manifest.Key]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := map[manifest.Key]string{}
	for _, expansion := range expansions {
		if t := f.taskOf(work, expansion); t != nil && !t.outdated {
			maps.Copy(seen, t.seen)
		}
	}
	return seen
}

// taskOf needs the lock. It returns nil if the expansion is no longer its source's latest.
func (f *Fetcher) taskOf(work string, expansion *bundle.Expansion) *task {
	if f.works[work] == nil {
		return nil
	}
	t := f.works[work].tasks[expansion.Key]
	if t == nil || t.result.Expansion == nil || !bytes.Equal(t.result.Expansion.Gzip, expansion.Gzip) {
		return nil
	}
	return t
}

// yields relies on an object's marks being an item of its expansion's.
func yields(expansion *bundle.Expansion, object *render.Object) bool {
	for i := range expansion.Marks {
		if &expansion.Marks[i] == object.Marks {
			return true
		}
	}
	return false
}
