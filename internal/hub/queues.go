package hub

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// queues says what each change has the controllers look at again.
type queues struct {
	store                          *store
	clusters, placements, rollouts *controller

	mu sync.Mutex
	// seen has each cluster as it was at its last change.
	seen map[string]*clusterv1.ManagedCluster
}

func (q *queues) handlers(monitor *livenessMonitor) handlers {
	return handlers{
		fleet:   q.everyPlacement,
		cluster: q.clusterChanged,
		// A list after a broken watch hides a change that was undone meanwhile, and that a read from the server may have seen.
		followingClusters: q.everything,
		lease:             q.clusters.add,
		followingLeases: func() {
			monitor.restart()
			q.everyCluster()
		},
		placement: func(name types.NamespacedName) {
			q.placements.add(name)
			q.setsOf(name)
		},
		set:      q.rollouts.add,
		readable: q.everything,
	}
}

func (q *queues) clusterChanged(name types.NamespacedName) {
	q.clusters.add(name)
	switch before, after := q.see(name); {
	case before == nil || after == nil || !placement.Alike(before, after):
		q.everyPlacement()
		q.everySet()
	case liveness.ContactOf(before) != liveness.ContactOf(after):
		q.setsOn(name.Name)
	}
}

// see returns a cluster's last version and its present one, each of which is nil if there is none.
func (q *queues) see(name types.NamespacedName) (before, after *clusterv1.ManagedCluster) {
	q.mu.Lock()
	defer q.mu.Unlock()
	before = q.seen[name.Name]
	after, presence := q.store.clusters.Get(name)
	if presence != mirror.Present {
		delete(q.seen, name.Name)
		return before, nil
	}
	q.seen[name.Name] = after
	return before, after
}

// setsOn queues the sets whose placements have selected a cluster. No other set's plan depends on whether it is online.
func (q *queues) setsOn(cluster string) {
	for _, decision := range q.store.decisions.List() {
		if slices.ContainsFunc(decision.Status.Decisions, func(d clusterv1beta1.ClusterDecision) bool { return d.ClusterName == cluster }) {
			q.setsOf(placementOf(decision))
		}
	}
}

// setsOf queues the sets that refer to a placement.
func (q *queues) setsOf(name types.NamespacedName) {
	for _, set := range q.store.setsIn(name.Namespace) {
		if set.refersTo(name.Name) {
			q.rollouts.add(nameOf(set))
		}
	}
}

func (q *queues) everything() {
	q.everyCluster()
	q.everyPlacement()
	q.everySet()
}

func (q *queues) everyCluster()   { addAll(q.clusters, q.store.clusters) }
func (q *queues) everyPlacement() { addAll(q.placements, q.store.placements) }
func (q *queues) everySet()       { addAll(q.rollouts, q.store.sets) }

func addAll[T metav1.Object](c *controller, objects *resource[T]) {
	for _, object := range objects.List() {
		c.add(nameOf(object))
	}
}
