package planner

import (
	"fmt"
	"maps"
	"slices"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// view is what all works are rendered against.
type view struct {
	connected bool
	cluster   render.Cluster
	hubSets   map[string]hubSet
	// setsErr says why the hub's sets aren't known.
	setsErr error
	// stock has the sets of the hub and of the carriers.
	stock render.Stock
}

type hubSet struct {
	source   *hubclient.Set
	compiled *render.Set
}

// readHub takes in the hub's sets and the ManagedCluster, and reports whether a plan may change by that.
func (p *Planner) readHub() (changed bool) {
	previous, hub := p.view, p.config.Hub
	p.view.connected = hub.Connected()
	managed, err := hub.Cluster()
	p.view.cluster = render.Cluster{Name: p.config.ClusterName, Managed: managed, Err: err}
	sets, err := hub.Sets()
	p.view.hubSets, p.view.setsErr = make(map[string]hubSet, len(sets)), err
	for _, set := range sets {
		known := previous.hubSets[set.Name]
		if known.source != set {
			known = hubSet{set, render.HubSet(set.Name, set.JSON)}
		}
		p.view.hubSets[set.Name] = known
	}
	p.config.SetsChanged()
	return previous.connected != p.view.connected || fmt.Sprint(previous.setsErr) != fmt.Sprint(p.view.setsErr) ||
		fmt.Sprint(previous.cluster.Err) != fmt.Sprint(p.view.cluster.Err) || !sameCluster(previous.cluster.Managed, managed) ||
		!maps.EqualFunc(previous.hubSets, p.view.hubSets, func(a, b hubSet) bool { return a.compiled.Digest == b.compiled.Digest })
}

func sameCluster(a, b *clusterv1.ManagedCluster) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Status.ClusterClaims, b.Status.ClusterClaims)
}

// takeStock gathers the sets, and finds the carriers that are held.
func (p *Planner) takeStock(works map[string]*workv1.ManifestWork) {
	var sets []*render.Set
	for _, set := range p.view.hubSets {
		sets = append(sets, set.compiled)
	}
	carriers := map[string]bool{}
	for name, c := range p.carried {
		sets, carriers[name] = append(sets, c.sets...), true
	}
	// A carrier whose sets can't even be found is known by the works that it last patched.
	for name := range works {
		for _, set := range p.lastPatchers(name) {
			carriers[set.Carrier] = true
		}
	}
	maps.DeleteFunc(carriers, func(name string, _ bool) bool { return works[name] == nil || works[name].DeletionTimestamp != nil })
	p.view.stock = render.NewStock(sets, slices.Collect(maps.Keys(carriers)), func(stock render.Stock, name string) error {
		return p.planFrom(works[name], stock, p.renderer(works[name], stock).render()).Hold
	})
}
