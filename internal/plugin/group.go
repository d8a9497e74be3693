package plugin

import (
	"slices"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// group is the clusters that get the same result.
type group struct {
	Clusters []string `json:"clusters"`
	Errors   []string `json:"errors,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Order has the steps of the works that have dependencies, waves or hooks.
	Order []string `json:"order,omitempty"`
	// Values says which rules set the values of charts.
	Values []string          `json:"values,omitempty"`
	Items  []document.Fields `json:"items,omitempty"`
	Diff   string            `json:"diff,omitempty"`

	Plan *livediff.Result `json:"plan,omitempty"`
	// digest is equal for equal results.
	digest string
}

// addToGroups puts a cluster in the group with its identity. If there is none, it appends the one that fresh returns.
func addToGroups(groups []*group, cluster, identity string, fresh func() *group) []*group {
	digest := document.Digest(identity)
	i := slices.IndexFunc(groups, func(g *group) bool { return g.digest == digest })
	if i < 0 {
		i, groups = len(groups), append(groups, fresh())
	}
	groups[i].digest, groups[i].Clusters = digest, append(groups[i].Clusters, cluster)
	return groups
}

func (g *group) heading() string { return console.Plain(source.Abridge(g.Clusters)) }
