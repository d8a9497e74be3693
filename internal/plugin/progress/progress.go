// Package progress tells how the rollouts on a hub are going, and when to stop waiting for them. It is pure.
package progress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// Fleet is the state of a hub.
type Fleet struct {
	Clusters int `json:"clusters"`
	// Degraded are the works that say so, as "CLUSTER/WORK: reason".
	Degraded []string `json:"degraded,omitempty"`
	// Waiting are the works of no set that wait for an approval or a window.
	Waiting  []Wait    `json:"waiting,omitempty"`
	Rollouts []Rollout `json:"rollouts"`
}

// Rollout is the state of a ManifestWorkReplicaSet.
type Rollout struct {
	Name     string        `json:"name"`
	Phase    rollout.Phase `json:"phase"`
	Groups   []Group       `json:"groups"`
	Blockers []string      `json:"blockers,omitempty"`
	// Waiting are the works of this revision that wait for an approval or a window.
	Waiting []Wait `json:"waiting,omitempty"`
	// ApproveWith is the command that gives the approvals, if any is awaited.
	ApproveWith string `json:"approveWith,omitempty"`
	// NeedsApproval tells that nothing else moves the rollout on.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// RolledBack are the clusters whose agents have replaced this revision by their last healthy one.
	RolledBack []string `json:"rolledBack,omitempty"`
	// Offline are the clusters that have yet to succeed, and are offline. The standalone hub doesn't wait for them.
	Offline []string `json:"offline,omitempty"`
	// Paused tells that somebody has paused the set, whether or not that stops anything now.
	Paused bool `json:"paused,omitempty"`
	// Leaving are the clusters that have left, and keep their works for the grace period.
	Leaving []string `json:"leaving,omitempty"`
	// AwaitingApproval are those that keep their works until somebody approves the removals.
	AwaitingApproval []string `json:"awaitingApproval,omitempty"`
	// StaleLabels are the clusters whose works an OCM hub leaves with earlier labels of the set.
	StaleLabels []string `json:"staleLabels,omitempty"`
	// EmptyPlacements select no cluster, while another placement of the set does.
	EmptyPlacements []string `json:"emptyPlacements,omitempty"`

	// failed tells that failed clusters have halted the rollout.
	failed bool
	// obstacles are the other blockers that last until somebody acts.
	obstacles []string
	// holdExpected tells that so many clusters have left that the standalone hub is about to ask for approval.
	holdExpected bool
	// lags are the signs that the hub has yet to see the latest change.
	lags []string
}

// Group counts the clusters of a decision group.
type Group struct {
	Name      string `json:"name"`
	Total     int    `json:"total"`
	Succeeded int    `json:"succeeded"`
	Underway  int    `json:"underway"`
	Failed    int    `json:"failed"`
	Offline   int    `json:"offline,omitempty"`
}

// Read returns every rollout, or only the named one. It judges each from its works, by the rules of the hub that
// drives it, since a set's status lags and has no groups. It takes from that status what only the hub can know.
func Read(hub *source.Fleet, only string, now time.Time) Fleet {
	fleet, works := Fleet{Clusters: len(hub.Clusters), Rollouts: []Rollout{}}, map[string][]*rollout.Work{}
	for _, object := range hub.Works.Sorted() {
		work, owner := rollout.ReadWork(object), object.Labels[rollout.OwnerLabel]
		works[owner] = append(works[owner], work)
		if work.Health == rollout.Degraded {
			fleet.Degraded = append(fleet.Degraded, fmt.Sprintf("%s/%s: %s", work.Namespace, work.Name, work.Explain()))
		}
		if work.Gate != "" && owner == "" && work.DeletionTimestamp == nil {
			fleet.Waiting = append(fleet.Waiting, waitOf(work))
		}
	}
	for _, set := range hub.ReplicaSets.Sorted() {
		if only == "" || set.Name == only {
			planned := plan(hub, set, works[rollout.Owner(set.Namespace, set.Name)], now)
			r := summarize(planned)
			r.addConditions(set)
			if set.DeletionTimestamp == nil {
				r.addDepartures(planned)
			}
			if DrivenByOCM(set) {
				r.addOCM(hub, planned, now)
			} else {
				r.addStandalone(planned)
			}
			r.addGates(planned)
			fleet.Rollouts = append(fleet.Rollouts, r)
		}
	}
	return fleet
}

func plan(hub *source.Fleet, object *workv1alpha1.ManifestWorkReplicaSet, works []*rollout.Work, now time.Time) *rollout.Plan {
	in := rollout.Input{Set: rollout.ReadSet(object), Works: works, Fleet: rollout.ReadFleet(hub.Clusters.Sorted()), Now: now, Select: func(name string) (placement.Selection, error) {
		key := types.NamespacedName{Namespace: object.Namespace, Name: name}
		return placement.Read(hub.Placements[key], hub.DecisionsOf(key))
	}}
	in.Set.Err = cmp.Or(hub.Unreadable[source.Name(object)], in.Set.Err)
	if DrivenByOCM(object) {
		return rollout.ObserveOCM(in)
	}
	return rollout.Make(in)
}

func summarize(plan *rollout.Plan) Rollout {
	r := Rollout{Name: plan.Set.Name, Phase: plan.Phase, Groups: []Group{}}
	if plan.Set.Err != nil {
		r.obstruct(plan.Set.Err.Error())
	}
	for _, p := range plan.Placements {
		switch {
		case errors.Is(p.Err, placement.ErrUndecided):
			r.Blockers = append(r.Blockers, fmt.Sprintf("placement %s %v", p.Name, p.Err))
		case p.Err != nil:
			r.obstruct(fmt.Sprintf("placement %s %v", p.Name, p.Err))
		case plan.Phase == rollout.Empty:
			r.obstruct("placement " + p.Name + " selects no cluster")
		case p.Phase == rollout.Empty:
			r.EmptyPlacements = append(r.EmptyPlacements, p.Name)
		case p.Phase == rollout.Halted && (p.EmptyGroup != "" || p.HaltedByOffline):
			// The group's clusters may be about to get their labels, or to return.
			r.obstruct("placement " + p.Name + " is halted: " + p.Halt)
		case p.Phase == rollout.Halted:
			r.failed = true
		}
		for _, g := range p.Groups {
			r.Groups = append(r.Groups, count(p.Name, g))
		}
		for _, cluster := range p.Blockers {
			r.Blockers = append(r.Blockers, cluster.String())
		}
	}
	return r
}

func count(placement string, g rollout.Group) Group {
	counts := Group{Name: placement + "/" + cmp.Or(g.Name, fmt.Sprint(g.Index)), Total: len(g.Clusters)}
	for _, cluster := range g.Clusters {
		switch cluster.State {
		case rollout.Succeeded:
			counts.Succeeded++
		case rollout.Progressing, rollout.Soaking, rollout.AwaitingApproval, rollout.WaitingForWindow:
			counts.Underway++
		case rollout.Failed, rollout.TimedOut:
			counts.Failed++
		case rollout.Offline:
			counts.Offline++
		}
	}
	return counts
}

// addConditions adds what only the set's conditions can tell, if they are about its present generation.
func (r *Rollout) addConditions(set *workv1alpha1.ManifestWorkReplicaSet) {
	says := func(kind string) metav1.Condition {
		if c := meta.FindStatusCondition(set.Status.Conditions, kind); c != nil && c.ObservedGeneration == set.Generation {
			return *c
		}
		return metav1.Condition{}
	}
	verified, refused := says(workv1alpha1.ManifestWorkReplicaSetConditionPlacementVerified), says(rollout.ConditionWorksRefused)
	switch {
	case set.DeletionTimestamp != nil:
		r.Phase = rollout.Halted
		r.obstruct("the set is being deleted")
	case r.failed || len(r.obstacles) > 0 || DrivenByOCM(set):
	case verified.Reason == workv1alpha1.ReasonNotAsExpected:
		r.Phase = rollout.Unverified
		r.obstruct(verified.Message)
	case r.Phase == rollout.Complete || refused.Type == "":
	case refused.Reason == string(rollout.Halted):
		r.Phase = rollout.Halted
		r.obstruct(refused.Message)
	default:
		r.Blockers = append(r.Blockers, refused.Message)
	}
}

// addStandalone adds what is particular to a rollout on the standalone hub.
func (r *Rollout) addStandalone(plan *rollout.Plan) {
	r.Offline, r.Paused = plan.Offline(), plan.Set.Paused()
	if r.Phase == rollout.Paused {
		r.obstruct("the set is paused; go on with: " + plan.Set.ResumeCommand())
	}
	// Only the hub knows which clusters are late with their leases, and it takes none of those for a success.
	ready := meta.FindStatusCondition(plan.Set.Status.Conditions, rollout.ConditionReady)
	if r.Phase == rollout.Complete && plan.Monitored() && ready != nil && (ready.ObservedGeneration != plan.Set.Generation || ready.Reason == rollout.ReasonProgressing) {
		r.Phase, r.Blockers = rollout.Rolling, append(r.Blockers, "the hub has yet to confirm that it is complete. "+ready.Message)
	}
}

// obstruct puts an obstacle before the clusters among the blockers, of which only the first are shown.
func (r *Rollout) obstruct(why string) {
	r.Blockers = slices.Insert(r.Blockers, len(r.obstacles), why)
	r.obstacles = append(r.obstacles, why)
}
