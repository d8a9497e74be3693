package preview

import (
	"bytes"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// noteIdleSets names the change's sets for the hub that select no work on any of their clusters.
func (r *Result) noteIdleSets(l *layout) {
	for _, object := range l.change.Sets.Sorted() {
		targets := sets.New(l.targets(object.GetNamespace())...)
		selects := func(c *Cluster) bool {
			return targets.Has(c.Name) && c.selectedBy(l.sets[c.Name][object.GetName()].Set)
		}
		if len(targets) > 0 && !slices.ContainsFunc(r.Clusters, selects) {
			r.Notes = append(r.Notes, fmt.Sprintf("set %s selects no work on %s", object.GetName(), source.Abridge(sets.List(targets))))
		}
	}
}

// noteIdleRules names the change's rules that select none of the clusters where their set selects a work.
// It needs the whole fleet.
func (r *Result) noteIdleRules(l *layout) {
	used, uncertain, selecting := sets.New[render.RuleID](), sets.New[render.SetID](), sets.New[render.SetID]()
	stated := map[render.SetID][]document.Fields{}
	for _, set := range l.change.Sets {
		id := render.SetID{Name: set.GetName()}
		stated[id] = append(stated[id], rulesOf(set.Object)...)
	}
	read := sets.New[string]()
	for _, cluster := range r.Clusters {
		for _, w := range cluster.Works {
			used.Insert(slices.Collect(w.rules(func(use render.SetUse) []string { return slices.Concat(use.Matched, use.Unmatched) }))...)
			for _, set := range w.Input.Sets {
				switch {
				case !set.Selects(w.Input.Work):
				case w.Rendered == nil:
					uncertain.Insert(set.ID)
				default:
					selecting.Insert(set.ID)
				}
			}
			if l.works[cluster.Name][w.Name].changed && !read.Has(w.Name) {
				read.Insert(w.Name)
				addCarriedRules(stated, w)
			}
		}
	}
	notes := sets.New[string]()
	for set := range selecting.Difference(uncertain) {
		for _, rule := range stated[set] {
			if id := (render.RuleID{Set: set, Name: document.Text(rule, "name")}); !used.Has(id) {
				notes.Insert(fmt.Sprintf("rule %s selects no cluster", id))
			}
		}
	}
	r.Notes = append(r.Notes, sets.List(notes)...)
}

// addCarriedRules reads the sets among a work's own manifests, and not those inside its Bundles.
func addCarriedRules(stated map[render.SetID][]document.Fields, w *Work) {
	for _, manifest := range w.Input.Work.Spec.Workload.Manifests {
		if bytes.Contains(manifest.Raw, []byte(`"OverrideSet"`)) {
			fields, _ := document.DecodeObject(manifest.Raw) // rendering reports a manifest that doesn't parse
			id := render.SetID{Carrier: w.Name, Name: document.Text(fields, "metadata", "name")}
			stated[id] = append(stated[id], rulesOf(fields)...)
		}
	}
}
