package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/schemas"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// Violation is an unknown field or a wrong type in one of a work's objects.
type Violation struct {
	Object manifest.Key
	schemas.Fault
	// Rules are those that matched the object.
	Rules []render.RuleID
}

func (v Violation) String() string {
	text := fmt.Sprintf("%s: %s %s", v.Object, v.Pointer, v.Problem)
	if len(v.Rules) == 0 {
		return text
	}
	var rules []string
	for _, rule := range v.Rules {
		rules = append(rules, rule.String())
	}
	return text + " (the object's rules: " + source.Abridge(rules) + ")"
}

// Violations are in the order of the objects.
type Violations []Violation

// Split tells the violations that an earlier version had too, with the same value, from the others.
func (all Violations) Split(earlier Violations) (kept, added Violations) {
	type identity struct {
		object manifest.Key
		fault  string
	}
	counts := map[identity]int{}
	for _, v := range earlier {
		counts[identity{v.Object, v.Identity}]++
	}
	for _, v := range all {
		if id := (identity{v.Object, v.Identity}); counts[id] > 0 {
			counts[id]--
			kept = append(kept, v)
		} else {
			added = append(added, v)
		}
	}
	return kept, added
}

// Messages describes the first few, and counts the rest.
func (all Violations) Messages() (messages []string) {
	const shown = 20
	for _, v := range all[:min(len(all), shown)] {
		messages = append(messages, v.String())
	}
	if len(all) > shown {
		messages = append(messages, fmt.Sprintf("%d more fields are unknown or of the wrong type", len(all)-shown))
	}
	return messages
}

// Validate fills in each work's Violations. A CRD that the cluster gets from a work counts before one from the files.
func (r *Result) Validate(validator *schemas.Validator) {
	r.Notes = append(r.Notes, faultsOfGiven(validator, r.crds)...)
	for _, cluster := range r.Clusters {
		var crds []*render.Object
		for _, w := range cluster.Works {
			crds = append(crds, cluster.crdsOf(w)...)
		}
		crds = append(crds, r.crds...)
		for _, w := range cluster.Works {
			w.validate(validator, crds)
		}
	}
}

func (c *Cluster) crdsOf(w *Work) (crds []*render.Object) {
	for i := 0; w.Rendered != nil && i < len(w.Rendered.Objects); i++ {
		if object := &w.Rendered.Objects[i]; object.Key.IsCRD() && c.Writes(w, object) {
			crds = append(crds, object)
		}
	}
	return crds
}

// givenCRD makes a CRD from a file look like a rendered one.
func givenCRD(fields document.Fields) *render.Object {
	raw, _ := document.Encode(fields) // it came from JSON
	return &render.Object{
		Key:  manifest.Key{Name: document.Text(fields, "metadata", "name")},
		Kind: schema.FromAPIVersionAndKind(document.Text(fields, "apiVersion"), document.Text(fields, "kind")),
		JSON: raw, Digest: document.Digest(string(raw)),
	}
}

// faultsOfGiven names the CRDs from files whose own faults may let those of their objects pass. The validator may be nil.
func faultsOfGiven(validator *schemas.Validator, crds []*render.Object) (notes []string) {
	for i := 0; validator != nil && i < len(crds); i++ {
		if faults := validator.Check(crds[i], nil); len(faults) > 0 {
			notes = append(notes, fmt.Sprintf("the CRD %s may check nothing, since its own %s %s", crds[i].Key.Name, faults[0].Pointer, faults[0].Problem))
		}
	}
	return notes
}

// validate skips the objects that never reach a server.
func (w *Work) validate(validator *schemas.Validator, crds []*render.Object) {
	for i := 0; w.Rendered != nil && i < len(w.Rendered.Objects); i++ {
		object := &w.Rendered.Objects[i]
		if object.Err != nil || neverRuns(w.Rendered, object) || w.Options(object).Strategy == workv1.UpdateStrategyTypeReadOnly {
			continue
		}
		for _, fault := range validator.Check(object, crds) {
			if !dependsOnSpoke(object, fault) {
				w.Violations = append(w.Violations, Violation{object.Key, fault, object.Rules})
			}
		}
	}
}

// dependsOnSpoke reports whether a fault may be only a placeholder's.
func dependsOnSpoke(object *render.Object, fault schemas.Fault) bool {
	// Where a chart writes a placeholder without quotes, YAML may take its first words for a key.
	words, _, _ := strings.Cut(template.Placeholder, ":")
	stands := func(text string) bool { return strings.Contains(text, words) || strings.Contains(text, Random) }
	if stands(fault.Pointer) {
		return true
	}
	if fault.Unknown {
		return false
	}
	if fields, isObject := fault.Value.(document.Fields); isObject {
		return slices.ContainsFunc(slices.Collect(maps.Keys(fields)), stands)
	}
	text, _ := fault.Value.(string)
	return stands(text) || object.Marks != nil && slices.Contains(object.Marks.Sensitive, fault.Pointer)
}
