package agent

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/probe"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// reconciler has the stages that a pass goes through, and what is kept between passes. A preview runs on a copy of it.
type reconciler struct {
	config Config
	log    logr.Logger
	clock  clock.PassiveClock
	queue  workqueue.TypedRateLimitingInterface[string]

	hub        *hubclient.Hub
	kinds      *spoke.Kinds
	objects    *spoke.Objects
	inventory  *inventory.Store
	revisions  *revisions.Store
	executors  *executor.Checker
	fetcher    *fetch.Fetcher
	claims     *tier.Ledger
	planner    *planner.Planner
	applier    *apply.Applier
	judge      *health.Judge
	prober     *probe.Prober
	events     record.EventRecorder
	metrics    *metrics
	outcomes   *outcomes
	pacer      pacer
	echoes     echoes
	membership *membership
	// dependents wakes works.
	dependents *wake.Index
	// dryRun is set for the copy that makes a preview.
	dryRun bool
	// broadcaster sends what events records.
	broadcaster record.EventBroadcaster

	mu     sync.Mutex
	states map[string]*workState
}

// workState is what is kept about a work between passes. Only the work's own reconcile changes it.
type workState struct {
	statusWrites *rate.Limiter
	probeResults probeResults
	// unansweredSince is when the work began to wait for a read from the hub.
	unansweredSince time.Time
	hubReads        requeue.Backoff
	setsLag         setsLag
	// unassessedSince is when a carrier's status began to wait for the works that it patches.
	unassessedSince time.Time
	// These are when the work began to wait for paced works to judge their latest changes.
	awaitsDependenciesSince, awaitsTargetsSince time.Time
	// refusedSince is when the hub began to refuse the ManagedCluster to the work's deletion.
	refusedSince time.Time
	// deletedSince is when the work was first seen to be deleted.
	deletedSince time.Time
	// unforecastSince is when the reads began to fail that tell whether its delete hooks may run.
	unforecastSince time.Time
	// awaitsOthers says that the work's deletion waits for other works' objects. Their passes read it.
	awaitsOthers atomic.Bool
	// withDeleteHooks is the work's last plan, if that has hooks for its deletion.
	withDeleteHooks *planner.Plan
	// releasing is the UID of a work that is known to have been deleted while the cluster was available.
	releasing types.UID
	discovery discovery
	// finalizerAdded is when a new work got its finalizer, until its first status is on the hub. If it is gone
	// right after, its deletion overtook the finalizer: the server doesn't look for finalizers twice.
	finalizerAdded time.Time
	// measuredRevision is the revision whose time to healthy has been counted.
	measuredRevision string
	// storing is nil until the work's revision has first been handed to the store.
	storing *revisions.State
	// earlier is set while the work is repaired from the store, and lastHealthy once a revision has failed.
	earlier     *earlierRevisions
	lastHealthy *lastHealthy
	// assumptions are what a dry run has taken for granted.
	assumptions sets.Set[string]
}

func (r *reconciler) plannerConfig(published func()) planner.Config {
	config := r.config
	return planner.Config{
		Limits:      planner.Limits{RestoreGrace: min(config.EvictionGrace, time.Hour), RenderBudget: config.RenderBudget, Memory: config.RenderMemory},
		ClusterName: config.ClusterName, Render: config.Render, Fetcher: r.fetcher, Hub: r.hub, Kinds: r.kinds, Objects: r.objects, Inventory: r.inventory, Claims: r.claims,
		Dependents: r.dependents, Published: published, Panicked: r.logPanic,
	}
}

func (r *reconciler) newApplier() *apply.Applier {
	return apply.New(apply.Config{
		Spoke: r.objects, Kinds: r.kinds, Inventory: r.inventory, Executors: r.executors, Claims: r.claims,
		Events: r.events, Clock: r.clock, DataGrace: r.config.DataGrace,
	})
}

func (r *reconciler) queueAll() {
	for _, work := range r.hub.Works() {
		r.queue.Add(work.Name)
	}
	for _, appliedWork := range r.inventory.All() {
		r.queue.Add(appliedWork.Spec.ManifestWorkName)
	}
}

func (r *reconciler) stateOf(name string) *workState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states[name] == nil {
		r.states[name] = &workState{statusWrites: rate.NewLimiter(rate.Every(statusInterval), statusBurst)}
	}
	return r.states[name]
}

// awaitsOthers leaves no state behind for a work that has gone.
func (r *reconciler) awaitsOthers(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[name] != nil && r.states[name].awaitsOthers.Load()
}

func (r *reconciler) forget(name string) {
	r.applier.Forget(name)
	r.fetcher.Forget(name)
	r.pacer.forget(name)
	var remaining []types.UID
	for _, appliedWork := range r.inventory.With(name, true) {
		remaining = append(remaining, appliedWork.UID)
	}
	if !r.dryRun {
		r.revisions.Forget(name, remaining)
	}
	r.outcomes.publish(name, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.states, name)
}
