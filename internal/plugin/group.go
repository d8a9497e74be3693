package plugin

import (
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// group is the clusters that get the same result.
type group struct {
	Clusters []string          `json:"clusters"`
	Errors   []string          `json:"errors,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
	Items    []document.Fields `json:"items,omitempty"`
	Diff     string            `json:"diff,omitempty"`
}

// grouping keeps groups in the order of their first clusters.
type grouping struct {
	groups []*group
	index  map[string]*group
}

// add returns the cluster's group if it is a new one, to be filled in.
func (g *grouping) add(cluster, identity string) *group {
	if known := g.index[identity]; known != nil {
		known.Clusters = append(known.Clusters, cluster)
		return nil
	}
	if g.index == nil {
		g.index = map[string]*group{}
	}
	fresh := &group{Clusters: []string{cluster}}
	g.groups, g.index[identity] = append(g.groups, fresh), fresh
	return fresh
}

func (g *group) heading() string { return plain(source.Abridge(g.Clusters)) }
