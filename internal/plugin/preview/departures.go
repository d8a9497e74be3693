package preview

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// incumbents ranks a placement's clusters as the standalone hub's scheduler does.
func (p *placer) incumbents(namespace, placement string, decided sets.Set[string]) []sets.Set[string] {
	var works []*rollout.Work
	for _, set := range p.hub.ReplicaSets {
		refers := slices.ContainsFunc(set.Spec.PlacementRefs, func(ref workv1alpha1.LocalPlacementReference) bool { return ref.Name == placement })
		if set.Namespace == namespace && refers {
			works = append(works, p.hub.WorksOf(set)...)
		}
	}
	return rollout.Incumbents(placement, decided, works, time.Now())
}

// takeAway removes a set's work from the clusters that the change takes out of it. A cluster that has left
// already is not the change's doing, so its work is shown as staying.
func (p *placer) takeAway(set *rollout.Set, selected sets.Set[string]) {
	name := source.Name(set).String()
	for cluster, works := range p.layout.works {
		w, has := works[name]
		if has && !selected.Has(cluster) && (w.onHub == nil || w.onHub.Annotations[rollout.DepartureAnnotation] == "") {
			delete(works, name)
			p.result.Gone[cluster] = append(p.result.Gone[cluster], name)
		}
	}
}

// noteDepartures says when the works of the clusters that aren't selected will go. An OCM hub deletes them at
// once, which needs no note.
func (p *placer) noteDepartures(set *rollout.Set, selected sets.Set[string]) {
	works := p.hub.WorksOf(set)
	standalone := slices.ContainsFunc(works, func(w *rollout.Work) bool { return w.Annotations[rollout.StampAnnotation] != "" || w.Departed() })
	if !standalone {
		return
	}
	// Applying a set leaves its UID and its approvals as they are.
	stored := set
	if onHub := p.hub.ReplicaSets[source.Name(set)]; onHub != nil {
		stored = rollout.ReadSet(onHub)
	}
	var returning []string
	for _, w := range works {
		if w.Departed() && w.DeletionTimestamp == nil && selected.Has(w.Namespace) {
			returning = append(returning, w.Namespace)
		}
	}
	if len(returning) > 0 {
		p.note("the work of %s stays on the clusters that return: %s", source.Name(set), source.Abridge(sets.List(sets.New(returning...))))
	}

	departures := stored.Departures(works, func(w *rollout.Work) bool { return !selected.Has(w.Namespace) }, time.Now())
	if held := departures.In(rollout.Held); len(held) > 0 {
		p.note("over half of the clusters of %s leave, so the hub keeps the work on %s until `%s`",
			source.Name(set), source.Abridge(held.Clusters()), set.ApproveRemovalsCommand())
	}
	waiting := departures.In(rollout.Waiting)
	switch {
	case len(waiting) == 0:
	case p.partial:
		p.note("the hub deletes the work of %s on %s after its --departure-grace or, if over half of the clusters leave, after `%s`",
			source.Name(set), source.Abridge(waiting.Clusters()), set.ApproveRemovalsCommand())
	default:
		p.note("the hub deletes the work of %s on %s after its --departure-grace", source.Name(set), source.Abridge(waiting.Clusters()))
	}
}
