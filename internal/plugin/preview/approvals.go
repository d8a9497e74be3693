package preview

import (
	"fmt"
	"slices"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// noteTimedApprovals warns of the sets whose wait for approval an OCM hub would take for a failure. It goes by what
// each cluster gets, since it is often an override that asks for approval.
func (r *Result) noteTimedApprovals(fleet *source.Fleet) {
	asking := map[string]map[string][]string{}
	for _, cluster := range r.Clusters {
		for _, w := range cluster.Works {
			if !w.Affected || w.Rendered == nil || w.Rendered.Policy.Approval != v1alpha1.ApprovalRequired {
				continue
			}
			if asking[w.Name] == nil {
				asking[w.Name] = map[string][]string{}
			}
			placement := w.Input.Work.Labels[rollout.PlacementLabel]
			asking[w.Name][placement] = append(asking[w.Name][placement], cluster.Name)
		}
	}
	for _, set := range fleet.ReplicaSets.Sorted() {
		for _, ref := range set.Spec.PlacementRefs {
			if clusters := asking[source.Name(set).String()][ref.Name]; len(clusters) > 0 && rollout.HasDeadline(ref) {
				r.Notes = append(r.Notes, fmt.Sprintf("%s, placement %s: an OCM hub counts the wait for approval on %s toward the progressDeadline, and then as a failure; "+
					"drop progressDeadline, since the agent has a deadline of its own (%s)", source.Name(set), ref.Name, source.Abridge(slices.Sorted(slices.Values(clusters))), v1alpha1.ProgressDeadlineKey))
			}
		}
	}
}
