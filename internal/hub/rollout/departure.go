package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

const (
	// DepartureAnnotation is on a work while its cluster has left the set.
	DepartureAnnotation = v1alpha1.GroupName + "/departure"
	// ApprovalAnnotation is on a set, and lists the departures whose works may be deleted. It has the result of Approval.
	ApprovalAnnotation = v1alpha1.GroupName + "/approved-removals"
	// DefaultDepartureGrace is how long a cluster that has left keeps its work, unless the hub is told otherwise.
	DefaultDepartureGrace = 2 * time.Minute
)

// DepartureState says what keeps the work of a cluster that has left.
type DepartureState string

// The states of a departure.
const (
	// Waiting works are deleted when the grace period ends.
	Waiting DepartureState = "Waiting"
	// Held works stay until their removal is approved, or their clusters return.
	Held DepartureState = "Held"
	// Approved works are deleted at once.
	Approved DepartureState = "Approved"
)

// DepartureStates lists every DepartureState.
func DepartureStates() []DepartureState { return []DepartureState{Waiting, Held, Approved} }

// Departure is a work whose cluster no placement of the set selects.
type Departure struct {
	Work  *Work
	State DepartureState

	record departureRecord
}

// departureRecord is the value of DepartureAnnotation.
type departureRecord struct {
	// Set tells the set that the cluster left from a later one of the same name.
	Set types.UID `json:"set"`
	// Since is when, by the hub's clock, the cluster was first seen to have left.
	Since time.Time `json:"since"`
	// Clusters is how many clusters had a work then. Clusters that arrive later must not make a mass departure look small.
	Clusters int `json:"clusters"`
	// Held stays true when some clusters return. Otherwise the rest would lose their works halfway through a repair.
	Held bool `json:"held,omitempty"`
}

func (r departureRecord) String() string {
	r.Since = r.Since.UTC()
	text, _ := json.Marshal(r) // only a year past 9999 fails
	return string(text)
}

// readDeparture returns nil for an annotation that is missing or damaged. The departure then starts anew.
func readDeparture(annotations map[string]string) *departureRecord {
	record := new(departureRecord)
	if json.Unmarshal([]byte(annotations[DepartureAnnotation]), record) != nil || record.Since.IsZero() {
		return nil
	}
	return record
}

// Departed reports whether the hub has recorded that the work's cluster has left.
func (w *Work) Departed() bool { return w.departure != nil }

// Recorded reports whether the work's annotation is up to date. Only a recorded departure can be approved.
func (d Departure) Recorded() bool {
	return d.Work.departure != nil && d.Work.departure.String() == d.record.String()
}

// id differs each time that a cluster leaves, so that no approval covers a later departure.
func (d Departure) id() string {
	return digest(fmt.Appendln(nil, d.record.Set, d.Work.Namespace, d.Work.Name, d.Work.UID, d.record.Since.UnixNano()))
}

// Departures are sorted by cluster.
type Departures []Departure

// In returns the departures that are in a state.
func (all Departures) In(state DepartureState) Departures {
	return slices.DeleteFunc(slices.Clone(all), func(d Departure) bool { return d.State != state })
}

// Clusters names each cluster once. A cluster has several works only after an OCM hub.
func (all Departures) Clusters() []string {
	names := make([]string, len(all))
	for i, d := range all {
		names[i] = d.Work.Namespace
	}
	return slices.Compact(names)
}

// Approval returns the value of ApprovalAnnotation that approves the held departures, and keeps the approved ones so.
func (all Departures) Approval() string {
	var ids []string
	for _, d := range all {
		if d.State != Waiting {
			ids = append(ids, d.id())
		}
	}
	return strings.Join(ids, " ")
}

// Departures judges those of a set's works whose clusters have left.
func (s *Set) Departures(works []*Work, hasLeft func(*Work) bool, now time.Time) Departures {
	approved := sets.New(strings.Fields(s.Annotations[ApprovalAnnotation])...)
	var all Departures
	for _, w := range works {
		if w.DeletionTimestamp != nil || !hasLeft(w) {
			continue
		}
		d := Departure{Work: w, State: Waiting}
		if w.departure != nil {
			d.record = *w.departure
		}
		if w.departure == nil || d.record.Set != s.UID {
			d.record.Set, d.record.Since = s.UID, now
		}
		if approved.Has(d.id()) {
			d.State = Approved
		}
		all = append(all, d)
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b Departure) int {
		return cmp.Or(strings.Compare(a.Work.Namespace, b.Work.Namespace), strings.Compare(a.Work.Name, b.Work.Name))
	})

	// An approved departure is as good as deleted, so it counts neither among those that left nor among the set's clusters.
	clusters := countClusters(works) - len(all.In(Approved).Clusters())
	for i := range all {
		if all[i].Work.departure == nil {
			all[i].record.Clusters = clusters
		}
	}
	if needApproval(all.In(Waiting)) {
		for i := range all {
			if all[i].State == Waiting {
				all[i].State, all[i].record.Held = Held, true
			}
		}
	}
	return all
}

// needApproval reports whether more than one, and over half, of the clusters have left, or had when a hold began.
func needApproval(unapproved Departures) bool {
	left := len(unapproved.Clusters())
	return slices.ContainsFunc(unapproved, func(d Departure) bool {
		return d.record.Held || left > 1 && 2*left > d.record.Clusters
	})
}

func countClusters(works []*Work) int {
	clusters := sets.New[string]()
	for _, w := range works {
		if w.DeletionTimestamp == nil {
			clusters.Insert(w.Namespace)
		}
	}
	return clusters.Len()
}

// ApproveRemovalsCommand is what approves the set's held departures.
func (s *Set) ApproveRemovalsCommand() string {
	return s.ApproveCommand() + " --removals"
}
