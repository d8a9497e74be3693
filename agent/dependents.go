package agent

import (
	"strings"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
)

// dependentPoll is how often a deleted work looks whether its dependents have gone. That takes no request.
const dependentPoll = 200 * time.Millisecond

// startedDependents returns the works whose last revision that started names a work, or its replica set. They must have the deleted
// work's executor, since nobody can block the deletion of another executor's work.
func (d deletion) startedDependents(of order.Work) (dependents []order.Work) {
	_, set, _ := strings.Cut(of.ReplicaSet, ".")
	for _, name := range d.inventory.Dependents(of.Name, set) {
		if other := d.hub.Work(name); other != nil && manifest.ExecutorOf(other) == manifest.ExecutorOf(d.work) {
			dependents = append(dependents, d.asStarted(other))
		}
	}
	return dependents
}

// asStarted gives a work the dependencies of its last revision that started.
func (d deletion) asStarted(work *workv1.ManifestWork) order.Work {
	node := order.Work{Name: work.Name, ReplicaSet: manifest.ReplicaSetOf(work)}
	if applied := d.inventory.Latest(work.Name); applied != nil {
		for _, dependency := range applied.Record.DependsOn {
			node.Policy.DependsOn = append(node.Policy.DependsOn, v1alpha1.Dependency{Name: dependency})
		}
	}
	return node
}

// awaitDependents names the works that must go before a deleted one. Deletions arrive one by one, so a
// dependent that isn't deleted yet is given a moment.
func (d deletion) awaitDependents() (blockers []string) {
	if applied := d.inventory.Latest(d.name); applied == nil || applied.DeletionTimestamp != nil || order.Mode(applied.Record.Order.Mode).Deletes() {
		return nil
	}
	state := d.state()
	if state.deletedSince.IsZero() {
		state.deletedSince = d.clock.Now()
	}
	own := d.asStarted(d.work)
	graph := order.GraphFrom(own, d.startedDependents)
	for _, dependent := range d.startedDependents(own) {
		other := d.hub.Work(dependent.Name)
		expected := other != nil && (other.DeletionTimestamp != nil || d.clock.Since(state.deletedSince) < d.config.DependentGrace)
		// A dependent that has the Namespace of this work's objects can't go first.
		if expected && !d.awaitsOthers(dependent.Name) && graph.GoesBefore(dependent, own) {
			blockers = append(blockers, "work "+dependent.Name+" depends on it, and goes first")
			d.next.Within(dependentPoll)
		}
	}
	return blockers
}
