package preview

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// PoolMoves compares the node pools of a work's StatefulSets before and after a change. It returns the removals that the
// agent refuses, and notes on what depends on how far an earlier move has come.
func (c *Cluster) PoolMoves(before, after *Work) (refusals, notes []string) {
	if before.Rendered == nil || after.Rendered == nil {
		return nil, nil
	}
	was := (&Cluster{}).statefulSetsOf(before)
	for _, now := range c.statefulSetsOf(after) {
		i := slices.IndexFunc(was, func(pools family) bool { return pools[0].Source == now[0].Source })
		if i < 0 || !was[i].split() && !now.split() || slices.Equal(was[i].sizes(), now.sizes()) {
			continue
		}
		notes = append(notes, fmt.Sprintf("the pools of %s are compared as if the last move had ended; only the cluster knows how many pods each has now, "+
			"and `diff --live` asks it", now[0].Source))
		for _, pool := range was[i] {
			fields, _ := document.DecodeObject(pool.JSON) // it was rendered
			if len(document.Objects(fields, "spec", "volumeClaimTemplates")) == 0 || c.keeps(after, pool) {
				continue
			}
			if replicas := document.At(fields, "spec", "replicas"); replicas == json.Number("0") || HasPlaceholder(replicas) {
				notes = append(notes, fmt.Sprintf("%s goes only if it has shrunk to 0 replicas on the cluster; otherwise it stays, and the work is Degraded", pool.Key))
			} else {
				refusals = append(refusals, fmt.Sprintf("%s has volume claims and is not retired by omission, also when a move is reverted: "+
					"list its pool with replicas: 0 first (the unsplit workload's pool is named default)", pool.Key))
			}
		}
	}
	return refusals, notes
}

// family is the node pools of one StatefulSet, or its unsplit form. It is never empty.
type family []*render.Object

func (c *Cluster) statefulSetsOf(w *Work) (families []family) {
	for i := range w.Rendered.Objects {
		object := &w.Rendered.Objects[i]
		if !object.Key.Is("statefulsets.apps") || !c.Writes(w, object) {
			continue
		}
		// The pools of a workload are rendered one after another.
		if last := len(families) - 1; last >= 0 && families[last][0].Source == object.Source {
			families[last] = append(families[last], object)
		} else {
			families = append(families, family{object})
		}
	}
	return families
}

func (f family) split() bool { return f[0].Pool != "" }

func (f family) sizes() (sizes []string) {
	for _, pool := range f {
		fields, _ := document.DecodeObject(pool.JSON) // it was rendered
		sizes = append(sizes, fmt.Sprint(pool.Key.Name, " ", document.At(fields, "spec", "replicas")))
	}
	slices.Sort(sizes)
	return sizes
}

// keeps reports whether the agent wouldn't try to delete an object that a work has had.
func (c *Cluster) keeps(w *Work, object *render.Object) bool {
	return object.Keep == manifest.KeepAlways || w.Options(object).Orphan || slices.ContainsFunc(c.Works, func(other *Work) bool { return other.Lists(object.Key) })
}
