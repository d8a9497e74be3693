package render

import (
	"iter"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Patchers returns the sets from outside the named work that matched one of its objects.
func (r *Result) Patchers(work string) []SetID {
	var sets []SetID
	for _, use := range r.Sets {
		if len(use.Matched) > 0 && use.ID.Carrier != work {
			sets = append(sets, use.ID)
		}
	}
	return sets
}

// Carriers returns the works, other than the named one, whose sets matched the object.
func (o *Object) Carriers(work string) []string {
	var carriers []string
	for _, rule := range o.Rules {
		if carrier := rule.Set.Carrier; carrier != "" && carrier != work {
			carriers = append(carriers, carrier)
		}
	}
	slices.Sort(carriers)
	return slices.Compact(carriers)
}

// CouldSelect reports whether a rule of the set could select the object with this key on some cluster.
// A key doesn't tell whether its object has pods, so a rule for every workload selects any.
func (s *Set) CouldSelect(key manifest.Key) bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool {
		return slices.ContainsFunc(r.targets, func(t target) bool { return t.workloads || t.partial || key.Matches(t.pattern) })
	})
}

// ClusterSets yields each rule that selects by cluster set, with each set that it names.
func (s *Set) ClusterSets() iter.Seq2[RuleID, string] {
	return func(yield func(RuleID, string) bool) {
		for _, r := range s.rules {
			for _, name := range r.clusters.names {
				if r.clusters.level == byClusterSet && !yield(RuleID{Set: s.ID, Name: r.name}, name) {
					return
				}
			}
		}
	}
}
