package preview

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Unmatched is a manifestConfigs entry, an orphaning rule, an override rule or a set that has no effect on a cluster.
type Unmatched struct {
	Message string
	// Orphans is the object that an orphaning rule names. The rule does its job if a change drops that object.
	Orphans *manifest.Key
}

// findUnmatched fills in each work's Unmatched.
func (l *layout) findUnmatched(c *Cluster, all []*render.Set) {
	matched := sets.New[render.RuleID]()
	for _, w := range c.Works {
		for id := range w.rules(func(use render.SetUse) []string { return use.Matched }) {
			matched.Insert(id)
		}
	}
	for _, w := range c.Works {
		// A rule of a set for several works has to match in only one of them.
		for id := range w.rules(func(use render.SetUse) []string { return use.Unmatched }) {
			if !matched.Has(id) {
				w.unmatched("rule %s matches no object", id)
			}
		}
		w.Unmatched = append(w.Unmatched, unmatchedOptions(w)...)
		if w.Rendered != nil {
			l.noteGuesses(w, slices.DeleteFunc(slices.Clone(w.Rendered.Objects), func(o render.Object) bool { return len(w.Unmatched)+len(o.Rules) == 0 }))
		}
	}
	for _, set := range all {
		if carrier := c.Work(set.ID.Carrier); carrier != nil && !c.selectedBy(set) {
			carrier.unmatched("set %s selects no work", set.ID.Name)
		}
	}
}

func (c *Cluster) selectedBy(set *render.Set) bool {
	return slices.ContainsFunc(c.Works, func(w *Work) bool { return set.Selects(w.Input.Work) })
}

func (w *Work) unmatched(format string, args ...any) {
	w.Unmatched = append(w.Unmatched, Unmatched{Message: fmt.Sprintf(format, args...)})
}

// rules yields the chosen rules of each set that selects the work.
func (w *Work) rules(choose func(render.SetUse) []string) iter.Seq[render.RuleID] {
	return func(yield func(render.RuleID) bool) {
		for i := 0; w.Rendered != nil && i < len(w.Rendered.Sets); i++ {
			for _, name := range choose(w.Rendered.Sets[i]) {
				if !yield(render.RuleID{Set: w.Rendered.Sets[i].ID, Name: name}) {
					return
				}
			}
		}
	}
}

// keysOf returns the keys that a work's options may name: also those of omitted objects, which other clusters get.
// They are not complete if a manifest fails or a whole Bundle is omitted.
func keysOf(rendered *render.Result) (keys []manifest.Key, complete bool) {
	complete = !slices.ContainsFunc(rendered.Entries, func(e render.Entry) bool {
		return e.Meta.Kind == v1alpha1.BundleKind && strings.HasPrefix(e.Note, "omitted")
	})
	for _, object := range rendered.Objects {
		if object.Err != nil {
			complete = false
			continue
		}
		keys = append(keys, object.Source, object.Key)
	}
	for _, omission := range rendered.Omitted {
		keys = append(keys, omission.Key)
	}
	return slices.Compact(keys), complete
}

func unmatchedOptions(w *Work) (found []Unmatched) {
	spec := &w.Input.Work.Spec
	if w.Rendered == nil || len(spec.ManifestConfigs) == 0 && spec.DeleteOption == nil {
		return nil
	}
	keys, complete := keysOf(w.Rendered)
	for i, config := range spec.ManifestConfigs {
		pattern := config.ResourceIdentifier
		if complete && !slices.ContainsFunc(keys, func(key manifest.Key) bool { return key.Matches(pattern) }) {
			hint := Suggest(manifest.Key(pattern), keys)
			if strings.Contains(pattern.Group+pattern.Resource, "*") {
				hint = "; * works only in name and namespace"
			}
			found = append(found, Unmatched{Message: fmt.Sprintf("manifestConfigs entry %d (%s) matches no object%s", i+1, manifest.Key(pattern), hint)})
		}
	}
	if spec.DeleteOption == nil || spec.DeleteOption.SelectivelyOrphan == nil {
		return found
	}
	rules := spec.DeleteOption.SelectivelyOrphan.OrphaningRules
	switch policy := spec.DeleteOption.PropagationPolicy; {
	case len(rules) == 0 || policy == workv1.DeletePropagationPolicyTypeOrphan:
		return found
	case policy != workv1.DeletePropagationPolicyTypeSelectivelyOrphan:
		return append(found, Unmatched{Message: "its orphaning rules have no effect; set deleteOption.propagationPolicy to SelectivelyOrphan"})
	}
	for i, rule := range rules {
		if key := manifest.Key(rule); complete && !slices.Contains(keys, key) {
			hint := Suggest(key, keys)
			if strings.Contains(key.String(), "*") {
				hint = "; orphaning rules take no *"
			}
			found = append(found, Unmatched{Message: fmt.Sprintf("orphaning rule %d (%s) matches no object%s", i+1, key, hint), Orphans: &key})
		}
	}
	return found
}

// Suggest returns a clause that names the key nearest to the wanted one, or "" if none is near.
func Suggest(wanted manifest.Key, keys []manifest.Key) string {
	best, fewest := "", 3
	for _, key := range keys {
		// A group or a namespace is more often wrong than a name or a resource, so both may be.
		distance := 0
		for i, same := range []bool{key.Name == wanted.Name, key.Group == wanted.Group, key.Resource == wanted.Resource, key.Namespace == wanted.Namespace} {
			if !same {
				distance += []int{2, 1, 2, 1}[i]
			}
		}
		if distance < fewest {
			best, fewest = "; the work has "+key.String(), distance
		}
	}
	return best
}

// rulesOf returns the rules of an OverrideSet, and nil for any other object.
func rulesOf(fields document.Fields) []document.Fields {
	if fields["apiVersion"] != v1alpha1.APIVersion || fields["kind"] != v1alpha1.OverrideSetKind {
		return nil
	}
	return document.Objects(fields, "spec", "overrides")
}
