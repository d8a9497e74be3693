package plugin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/schemas"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// checks is how a command checks objects against their schemas.
type checks struct {
	validates bool
	validator *schemas.Validator
}

func (c *checks) addValidate(command *cobra.Command) {
	c.validator = schemas.NewValidator()
	command.Flags().BoolVar(&c.validates, "validate", true, "Fail on unknown fields and wrong types; turn it off for a field that is newer than this plugin")
}

// previewFleet previews a hub with a change applied, and checks the objects.
func (s *session) previewFleet(ctx context.Context, hub, change *source.Fleet) (*preview.Result, error) {
	result, err := preview.Fleet(ctx, &s.renderer, hub, change, s.cluster)
	if err == nil && s.validates {
		result.Validate(s.validator)
	}
	return result, err
}

// unmatchedIn leaves out the orphaning rules for objects that the work had before, if that is known.
func unmatchedIn(w *preview.Work, before *render.Result) (messages []string) {
	for _, unmatched := range w.Unmatched {
		orphaned := unmatched.Orphans != nil && before != nil && slices.ContainsFunc(before.Objects, func(object render.Object) bool {
			return object.Key == *unmatched.Orphans || object.Source == *unmatched.Orphans
		})
		if !orphaned {
			messages = append(messages, unmatched.Message)
		}
	}
	return messages
}

// versionIn returns a cluster's version of a work, which is empty if it has none.
func versionIn(before *preview.Cluster, w *preview.Work) *preview.Work {
	return cmp.Or(before.Work(w.Name), &preview.Work{})
}

// faultsOfChange returns the faults that show only beside what a cluster had. They include those of other works,
// whose objects a changed CRD may no longer admit.
func faultsOfChange(before, after *preview.Cluster) (faults []string) {
	for _, w := range after.Works {
		_, added := w.Violations.Split(versionIn(before, w).Violations)
		refusals, _ := after.PoolMoves(versionIn(before, w), w)
		faults = append(faults, prefixWork(w, append(added.Messages(), refusals...))...)
	}
	return faults
}

// remarksOn returns the notes on the affected works, each once and with its clusters.
func remarksOn(before, after []*preview.Cluster) []string {
	previous, remarks := clustersByName(before), clusterNotes{}
	for _, cluster := range after {
		for _, w := range cluster.Works {
			was := versionIn(cmp.Or(previous[cluster.Name], &preview.Cluster{}), w)
			_, notes := cluster.PoolMoves(was, w)
			if w.Affected {
				kept, _ := w.Violations.Split(was.Violations)
				for _, message := range kept.Messages() {
					notes = append(notes, "as before the change, "+message)
				}
				notes = append(notes, unmatchedIn(w, was.Rendered)...)
			}
			remarks.add(cluster.Name, prefixWork(w, notes)...)
		}
	}
	return remarks.list()
}

func clustersByName(clusters []*preview.Cluster) map[string]*preview.Cluster {
	byName := map[string]*preview.Cluster{}
	for _, cluster := range clusters {
		byName[cluster.Name] = cluster
	}
	return byName
}

// clusterNotes has, for each note, the clusters that it is about.
type clusterNotes map[string][]string

func (c clusterNotes) add(cluster string, notes ...string) {
	for _, note := range notes {
		c[note] = append(c[note], cluster)
	}
}

func (c clusterNotes) list() (notes []string) {
	for _, note := range slices.Sorted(maps.Keys(c)) {
		notes = append(notes, source.Abridge(slices.Compact(c[note]))+": "+note)
	}
	return notes
}
