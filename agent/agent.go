// Package agent runs the reconcile: one queue keyed by work, and for each work one pass that applies
// its plan in order, prunes, judges its health and reports. The planner makes the plans: it has package render
// open a work's sources, and package fetch get what those need. What keeps a revision from starting is in openSequence.
package agent

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/probe"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

const firstReadPoll = 10 * time.Millisecond

// Agent keeps one cluster as its works say.
type Agent struct {
	*reconciler
	activity activity
	sets     setReporter
	previews previewer
	// planning is set once the hub has answered and the planner has started. Until then, passes repair from the store.
	planning atomic.Bool
}

// New wires an agent. It sends no request.
func New(config Config) (a *Agent, err error) {
	config.Hub, config.Spoke = withStallWatch(config.Hub), withStallWatch(config.Spoke)
	a = &Agent{reconciler: &reconciler{
		config: config, log: config.Log, clock: config.Clock, judge: health.New(config.Health),
		states: map[string]*workState{}, broadcaster: record.NewBroadcaster(),
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 30*time.Second),
			workqueue.TypedRateLimitingQueueConfig[string]{Name: "works"}),
	}}
	a.sets, a.previews = setReporter{a.reconciler, newSignal()}, previewer{a.reconciler, newSignal()}
	dependents := wake.NewPacedIndex(a.queue.Add, a.statusChanged)
	a.dependents = dependents
	a.events = a.broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "bespoke"})
	tokens, hubConfig := hubclient.NewTokens(config.Hub, a.clock)
	if a.hub, err = hubclient.New(a.log, hubConfig, config.ClusterName, hubclient.Handlers{
		Work: a.workChanged, Preview: a.previews.due.send, View: a.viewChanged, Connected: a.connectionChanged,
	}); err != nil {
		return nil, err
	}
	if a.kinds, err = spoke.NewKinds(config.Spoke, func() { a.planner.KindsChanged() }); err != nil {
		return nil, err
	}
	if a.objects, err = spoke.NewObjects(a.log, config.Spoke, config.PollInterval, dependents); err != nil {
		return nil, err
	}
	identity := inventory.Identity{HubHash: a.hub.Hash, AgentID: config.AgentID, Installation: config.Namespace + "/" + config.ClusterName}
	if a.inventory, err = inventory.NewStore(a.log, a.clock, config.Spoke, identity, a.workChanged); err != nil {
		return nil, err
	}
	if a.executors, err = executor.New(config.Spoke, func(account string) { dependents.Changed(wake.Rights(account)) }); err != nil {
		return nil, err
	}
	if a.prober, err = probe.New(config.Spoke); err != nil {
		return nil, err
	}
	if a.revisions, err = revisions.New(revisions.Config{
		Spoke: config.Spoke, Namespace: config.Namespace, Hosted: config.Hosted, Log: a.log, Changed: dependents.Wake,
	}); err != nil {
		return nil, err
	}
	if a.membership, err = a.newMembership(tokens); err != nil {
		return nil, err
	}
	if a.fetcher, err = fetch.New(fetch.Config{
		Limits: config.Fetch, Engine: config.Engine, Spoke: config.Spoke, Kinds: a.kinds, Objects: a.objects,
		Executors: a.executors, Inventory: a.inventory, Revisions: a.revisions, Wake: dependents.Wake,
	}); err != nil {
		return nil, err
	}
	a.claims = tier.NewLedger(dependents)
	a.planner, a.applier = planner.New(a.plannerConfig(a.sets.due.send)), a.newApplier()
	a.outcomes = &outcomes{dependents: dependents, byWork: map[string]*outcome{}}
	a.metrics, err = newMetrics(config.Metrics, a.reconciler)
	return a, err
}

// Run works until the context ends, and returns once nothing more will be written.
func (a *Agent) Run(ctx context.Context) error {
	core, err := coreclient.NewForConfig(a.config.Spoke)
	if err != nil {
		return fmt.Errorf("events client: %w", err)
	}
	a.broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	defer a.broadcaster.Shutdown()

	var running sync.WaitGroup
	defer a.objects.Wait()
	defer a.fetcher.Stop()
	defer running.Wait()
	defer a.queue.ShutDown()
	a.membership.renewer.Load(ctx)
	running.Go(func() { a.membership.renewer.Run(ctx) })
	running.Go(func() { a.hub.Run(ctx) })
	running.Go(func() { a.inventory.Run(ctx) })
	running.Go(func() { a.executors.Run(ctx) })
	if !a.awaitSpoke(ctx) {
		return nil
	}
	running.Go(func() { a.revisions.Run(ctx) })
	running.Go(func() { a.membership.heartbeat.Run(ctx) })
	startPasses := sync.OnceFunc(func() {
		a.objects.Start(ctx)
		running.Go(func() { a.dispatch(ctx) })
	})
	if a.hubIsSilent(ctx) {
		a.log.Info("The hub doesn't answer; repairing drift from the store until it does")
		a.metrics.offline.Set(1)
		for _, appliedWork := range a.inventory.All() {
			a.planner.FollowInventory(appliedWork.Spec.ManifestWorkName)
		}
		a.queueAll()
		startPasses()
	}
	if !a.awaitHub(ctx, math.MaxInt64) {
		return nil
	}
	a.metrics.offline.Set(0)

	if former := a.inventory.RecognizeFormerIDs(a.hub.Work); len(former) > 0 {
		a.log.Info("Taking over the AppliedManifestWorks from the hub's earlier addresses", "hubHashes", former)
	}
	running.Go(func() { a.planner.Run(ctx) })
	// The recorded claims are known before anything is written, so a restart moves nothing. The wait for
	// the renders only saves requests: the watches' first lists then cover all objects.
	select {
	case <-ctx.Done():
		return nil
	case <-a.planner.Started():
	}
	a.claims.AwaitRendered(ctx, "")
	a.planning.Store(true)
	a.queueAll()
	a.log.Info("Applying works", "cluster", a.config.ClusterName, "works", len(a.hub.Works()))
	running.Go(func() { a.sets.run(ctx) })
	startPasses()
	running.Go(func() { a.previews.run(ctx) })
	<-ctx.Done()
	return nil
}

// awaitSpoke returns false if the context ends first.
func (a *Agent) awaitSpoke(ctx context.Context) bool {
	return poll(ctx, 2*time.Second, func() bool {
		_, err := a.kinds.Load(ctx)
		if err != nil && ctx.Err() == nil {
			a.log.Info("Cannot read from the cluster; retrying", "cause", err.Error())
		}
		return err == nil
	}) && poll(ctx, firstReadPoll, func() bool { return a.inventory.Err() == nil })
}

// hubIsSilent waits for the hub for as long as its list of the works goes on arriving.
func (a *Agent) hubIsSilent(ctx context.Context) bool {
	for {
		before := a.hub.Arrivals()
		if a.awaitHub(ctx, a.config.OfflineAfter) || ctx.Err() != nil {
			return false
		}
		if a.hub.Connected() || a.hub.Arrivals() == before {
			return true
		}
	}
}

// awaitHub returns false if the time runs out, or the context ends first.
func (a *Agent) awaitHub(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return poll(ctx, firstReadPoll, func() bool { return a.hub.Connected() && a.hub.Tried() && a.inventory.Err() == nil })
}

func poll(ctx context.Context, interval time.Duration, done func() bool) bool {
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// connectionChanged catches up with the status writes and evictions that an outage put off.
func (a *Agent) connectionChanged() {
	a.planner.HubChanged()
	a.membership.renewer.HubChanged()
	if !a.hub.Connected() {
		a.metrics.lostContact.Store(time.Now().Unix())
		return
	}
	a.membership.heartbeat.Reconnected()
	a.queueAll()
}
