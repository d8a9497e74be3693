// Package placement decides which clusters a Placement selects, lays the result out as
// PlacementDecisions, and reads those back. It is pure, so it also works offline, from files.
package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"

	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// GlobalSet holds every cluster. An OCM hub creates it; here it needs no object.
const GlobalSet = "global"

// Fleet is what a placement selects from. Of a cluster, only its name and what Alike compares are read.
type Fleet struct {
	Clusters []*clusterv1.ManagedCluster
	Sets     []*clusterv1beta2.ManagedClusterSet
	// Bindings may be those of any namespace.
	Bindings []*clusterv1beta2.ManagedClusterSetBinding
	// Now is the time by which tolerations run out.
	Now time.Time
}

// Alike reports whether no placement can tell two versions of a cluster apart.
func Alike(a, b *clusterv1.ManagedCluster) bool {
	return maps.Equal(a.Labels, b.Labels) && equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && liveness.Leaving(a) == liveness.Leaving(b)
}

// Group is a decision group. It is never empty, and its clusters are sorted.
type Group struct {
	Index    int
	Name     string
	Clusters []string
}

// Selection is the clusters of a placement.
type Selection struct {
	// Groups are in the order of their indexes.
	Groups []Group
	// GroupSize is clustersPerDecisionGroup as a number of clusters.
	GroupSize int
	// Declared are the group names in the placement's spec, also those that no cluster falls in.
	Declared []string
	// Untolerated are the keys of OCM's taints for an unreachable or unavailable cluster that the placement doesn't tolerate.
	Untolerated []string
}

// Clusters returns the selected clusters.
func (s Selection) Clusters() sets.Set[string] {
	all := sets.New[string]()
	for _, group := range s.Groups {
		all.Insert(group.Clusters...)
	}
	return all
}

// Outcome is a selection with what a placement's status says about it.
type Outcome struct {
	Selection
	// Satisfied is the PlacementSatisfied condition.
	Satisfied metav1.Condition
	// Until is when the first toleration runs out that a selected cluster needs, or zero.
	Until time.Time
}

// Select decides a placement. The clusters that it had before keep their places if they still match and
// no taint evicts them: a newcomer doesn't displace them. They come in ranks, and where numberOfClusters has no room
// for all, the earlier ranks stay. An error is always a *RefusedError.
func Select(p *clusterv1beta1.Placement, fleet Fleet, before ...sets.Set[string]) (Outcome, error) {
	spec, err := compile(p)
	if err != nil {
		return Outcome{}, &RefusedError{err}
	}
	bound, err := boundSets(p, fleet)
	if err != nil {
		return Outcome{}, &RefusedError{err}
	}
	for _, name := range p.Spec.ClusterSets {
		// A misspelt set would take every work off the clusters that the right one had.
		exists := name == GlobalSet || slices.ContainsFunc(fleet.Sets, func(set *clusterv1beta2.ManagedClusterSet) bool { return set.Name == name })
		if !exists && slices.ContainsFunc(before, func(rank sets.Set[string]) bool { return rank.Len() > 0 }) {
			return Outcome{}, &RefusedError{fmt.Errorf("spec.clusterSets names %s, and there is no such ManagedClusterSet", name)}
		}
	}
	memberships := slices.Collect(maps.Values(bound))

	kept := make([][]*clusterv1.ManagedCluster, len(before))
	var fresh, chosen []*clusterv1.ManagedCluster
	ends := map[string]time.Time{}
	for _, cluster := range fleet.Clusters {
		rank := slices.IndexFunc(before, func(rank sets.Set[string]) bool { return rank.Has(cluster.Name) })
		end, admitted := tolerations(p.Spec.Tolerations).admit(cluster, rank >= 0, fleet.Now)
		if !end.IsZero() {
			ends[cluster.Name] = end
		}
		switch {
		case !admitted, cluster.DeletionTimestamp != nil, liveness.Leaving(cluster), !matchesAny(memberships, cluster), !matchesAny(spec.predicates, cluster):
		case rank >= 0:
			kept[rank] = append(kept[rank], cluster)
		default:
			fresh = append(fresh, cluster)
		}
	}
	for _, rank := range append(kept, fresh) {
		chosen = append(chosen, byName(rank)...)
	}
	if wanted := p.Spec.NumberOfClusters; wanted != nil {
		chosen = chosen[:min(len(chosen), int(*wanted))]
	}
	outcome := Outcome{Selection: spec.divide(byName(chosen)), Satisfied: satisfied(p, len(bound), len(chosen))}
	for _, cluster := range chosen {
		outcome.Until = requeue.Earliest(outcome.Until, ends[cluster.Name])
	}
	return outcome, nil
}

func byName(clusters []*clusterv1.ManagedCluster) []*clusterv1.ManagedCluster {
	slices.SortFunc(clusters, func(a, b *clusterv1.ManagedCluster) int { return strings.Compare(a.Name, b.Name) })
	return clusters
}

func matchesAny(selectors []labels.Selector, cluster *clusterv1.ManagedCluster) bool {
	return slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(cluster.Labels)) })
}

// boundSets returns the selector of each set that exists, is bound to the placement's namespace and is
// asked for.
func boundSets(p *clusterv1beta1.Placement, fleet Fleet) (map[string]labels.Selector, error) {
	usable := sets.New[string]()
	for _, binding := range fleet.Bindings {
		name := binding.Spec.ClusterSet
		if binding.Namespace == p.Namespace && (len(p.Spec.ClusterSets) == 0 || slices.Contains(p.Spec.ClusterSets, name)) {
			usable.Insert(name)
		}
	}
	bound := map[string]labels.Selector{}
	if usable.Has(GlobalSet) {
		bound[GlobalSet] = labels.Everything()
	}
	var faults []string
	for _, set := range fleet.Sets {
		if !usable.Has(set.Name) {
			continue
		}
		selector, err := members(set)
		if err != nil {
			faults = append(faults, err.Error())
		}
		bound[set.Name] = selector
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("ManagedClusterSet %s", slices.Min(faults))
	}
	return bound, nil
}

// members returns the selector for the labels of a set's clusters.
func members(set *clusterv1beta2.ManagedClusterSet) (labels.Selector, error) {
	by := set.Spec.ClusterSelector
	switch cmp.Or(by.SelectorType, clusterv1beta2.ExclusiveClusterSetLabel) {
	case clusterv1beta2.ExclusiveClusterSetLabel:
		return labels.ValidatedSetSelector{clusterv1beta2.ClusterSetLabel: set.Name}, nil
	case clusterv1beta2.LabelSelector:
		selector, err := metav1.LabelSelectorAsSelector(by.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", set.Name, err)
		}
		return selector, nil
	default:
		return nil, fmt.Errorf("%s: selectorType %s is not implemented", set.Name, by.SelectorType)
	}
}

// divide puts each cluster in the first named group that matches it, and the rest after those.
func (s *spec) divide(clusters []*clusterv1.ManagedCluster) Selection {
	members := make([][]string, len(s.groups)+1)
	for _, cluster := range clusters {
		i := slices.IndexFunc(s.groups, func(group labels.Selector) bool { return group.Matches(labels.Set(cluster.Labels)) })
		if i < 0 {
			i = len(s.groups)
		}
		members[i] = append(members[i], cluster.Name)
	}
	selection := Selection{GroupSize: max(s.groupSize.Ceil(len(clusters)), 1), Declared: s.groupNames, Untolerated: s.untolerated}
	for i, name := range append(slices.Clone(s.groupNames), "") {
		for part := range slices.Chunk(members[i], selection.GroupSize) {
			selection.Groups = append(selection.Groups, Group{Index: len(selection.Groups), Name: name, Clusters: part})
		}
	}
	return selection
}

func satisfied(p *clusterv1beta1.Placement, boundSets, selected int) metav1.Condition {
	c := metav1.Condition{Type: clusterv1beta1.PlacementConditionSatisfied, Status: metav1.ConditionFalse}
	switch wanted := p.Spec.NumberOfClusters; {
	case boundSets == 0 && len(p.Spec.ClusterSets) == 0:
		c.Reason, c.Message = "NoManagedClusterSetBindings", "No ManagedClusterSet is bound to namespace "+p.Namespace
	case boundSets == 0:
		c.Reason, c.Message = "NoIntersection", "None of spec.clusterSets both exists and is bound to namespace "+p.Namespace
	case wanted == nil && selected == 0:
		c.Reason, c.Message = "NoManagedClusterMatched", "No cluster of the bound sets matches and has only tolerated taints"
	case wanted != nil && selected < int(*wanted):
		c.Reason, c.Message = "NotAllDecisionsScheduled", fmt.Sprintf("Only %d of the %d clusters wanted can be selected", selected, *wanted)
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "AllDecisionsScheduled", fmt.Sprintf("Clusters selected: %d", selected)
	}
	return c
}
