package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

const (
	// decisionSize is the most clusters that the API allows in one PlacementDecision.
	decisionSize = 100
	// maxMessage keeps a message that quotes the spec within what a condition may hold.
	maxMessage = 2048
)

// Layout is how an outcome is recorded on the hub.
type Layout struct {
	// Bridges hold the clusters that move from one decision to another. They are written before the
	// decisions and deleted after them, so that a cluster that stays selected is in some decision at
	// every moment, also if the writer crashes.
	Bridges   []*clusterv1beta1.PlacementDecision
	Decisions []*clusterv1beta1.PlacementDecision
	Status    clusterv1beta1.PlacementStatus
}

// NewLayout returns the decisions and the status that record an outcome, given the decisions that exist.
func NewLayout(p *clusterv1beta1.Placement, outcome Outcome, existing []*clusterv1beta1.PlacementDecision) Layout {
	layout := Layout{Status: *p.Status.DeepCopy()}
	layout.Status.NumberOfSelectedClusters, layout.Status.DecisionGroups = 0, nil
	groups := outcome.Groups
	if len(groups) == 0 {
		// One empty decision tells "no cluster" from "not decided".
		groups = []Group{{}}
	}
	for _, group := range groups {
		status := clusterv1beta1.DecisionGroupStatus{
			DecisionGroupIndex: int32(group.Index), DecisionGroupName: group.Name, ClustersCount: int32(len(group.Clusters)),
		}
		for from := 0; from == 0 || from < len(group.Clusters); from += decisionSize {
			name := fmt.Sprintf("%s-decision-%d", p.Name, len(layout.Decisions)+1)
			clusters := group.Clusters[from:min(from+decisionSize, len(group.Clusters))]
			layout.Decisions = append(layout.Decisions, decision(p, name, Group{group.Index, group.Name, clusters}))
			status.Decisions = append(status.Decisions, name)
		}
		layout.Status.DecisionGroups = append(layout.Status.DecisionGroups, status)
		layout.Status.NumberOfSelectedClusters += status.ClustersCount
	}
	layout.Bridges = bridges(p, layout.Decisions, existing, len(groups))
	setConditions(p, &layout.Status, outcome.Satisfied, metav1.Condition{
		Type: clusterv1beta1.PlacementConditionMisconfigured, Status: metav1.ConditionFalse,
		Reason: "Succeedconfigured", Message: "This hub implements every field that is set",
	})
	return layout
}

// Refusal returns the status of a placement that is refused. What it says of the decisions still holds.
func Refusal(p *clusterv1beta1.Placement, refused *RefusedError) clusterv1beta1.PlacementStatus {
	status, cause := *p.Status.DeepCopy(), refused.Cause.Error()
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxMessage)], "")
	setConditions(p, &status,
		metav1.Condition{Type: clusterv1beta1.PlacementConditionMisconfigured, Status: metav1.ConditionTrue, Reason: "Misconfigured", Message: cause},
		metav1.Condition{
			Type: clusterv1beta1.PlacementConditionSatisfied, Status: metav1.ConditionFalse,
			Reason: "Misconfigured", Message: "The decisions stay as they are: " + cause,
		})
	return status
}

func setConditions(p *clusterv1beta1.Placement, status *clusterv1beta1.PlacementStatus, conditions ...metav1.Condition) {
	for _, condition := range conditions {
		condition.ObservedGeneration = p.Generation
		meta.SetStatusCondition(&status.Conditions, condition)
	}
}

func decision(p *clusterv1beta1.Placement, name string, group Group) *clusterv1beta1.PlacementDecision {
	d := &clusterv1beta1.PlacementDecision{
		TypeMeta: metav1.TypeMeta{APIVersion: clusterv1beta1.GroupVersion.String(), Kind: "PlacementDecision"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Namespace, Name: name,
			Labels: map[string]string{
				clusterv1beta1.PlacementLabel:          p.Name,
				clusterv1beta1.DecisionGroupIndexLabel: strconv.Itoa(group.Index),
				clusterv1beta1.DecisionGroupNameLabel:  group.Name,
			},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: clusterv1beta1.GroupVersion.String(), Kind: "Placement", Name: p.Name, UID: p.UID, Controller: new(true),
			}},
		},
	}
	d.Status.Decisions = make([]clusterv1beta1.ClusterDecision, len(group.Clusters))
	for i, cluster := range group.Clusters {
		d.Status.Decisions[i].ClusterName = cluster
	}
	return d
}

// bridges returns decisions, under names that aren't in use, for the clusters that stay selected and
// are now only in decisions that will be rewritten without them.
func bridges(p *clusterv1beta1.Placement, wanted, existing []*clusterv1beta1.PlacementDecision, index int) []*clusterv1beta1.PlacementDecision {
	home, rewritten := map[string]string{}, sets.New[string]()
	for _, d := range wanted {
		rewritten.Insert(d.Name)
		for _, c := range d.Status.Decisions {
			home[c.ClusterName] = d.Name
		}
	}
	moving, safe, taken := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, d := range existing {
		taken.Insert(d.Name)
		for _, c := range d.Status.Decisions {
			switch to, stays := home[c.ClusterName]; {
			case !stays:
			case to == d.Name || !rewritten.Has(d.Name):
				safe.Insert(c.ClusterName)
			default:
				moving.Insert(c.ClusterName)
			}
		}
	}
	var result []*clusterv1beta1.PlacementDecision
	name, serial := "", 0
	for clusters := range slices.Chunk(sets.List(moving.Difference(safe)), decisionSize) {
		for name == "" || taken.Has(name) {
			serial++
			name = fmt.Sprintf("%s-moving-%d", p.Name, serial)
		}
		taken.Insert(name)
		result = append(result, decision(p, name, Group{Index: index, Clusters: clusters}))
	}
	return result
}

// Decided returns every cluster that is in one of the decisions.
func Decided(decisions []*clusterv1beta1.PlacementDecision) sets.Set[string] {
	clusters := sets.New[string]()
	for _, d := range decisions {
		for _, c := range d.Status.Decisions {
			clusters.Insert(c.ClusterName)
		}
	}
	return clusters.Delete("")
}
