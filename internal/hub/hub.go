// Package hub is the standalone hub: it serves OCM's Placement and ManifestWorkReplicaSet APIs on a
// cluster that runs none of OCM's controllers. Packages placement, rollout, history and liveness make every decision; this
// one reads their inputs and writes their results.
package hub

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

// Lease is the lease that the hub's replicas share.
const Lease = "bespoke-hub-lock"

// debounce is how long a controller lets related events add up before it acts on them.
const debounce = 25 * time.Millisecond

// Config says how to run a hub.
type Config struct {
	Server  *rest.Config
	Log     logr.Logger
	Metrics prometheus.Registerer
	// CheckInterval is how often to look for OCM's controllers.
	CheckInterval time.Duration
	// DepartureGrace is how long a cluster that has left a set keeps its work.
	DepartureGrace time.Duration
}

// Run serves the APIs until the context ends, and stands by whenever it must not. It returns once
// nothing more will be written.
func Run(ctx context.Context, config Config) error {
	corrected := make(chan struct{}, 1)
	clock := &serverClock{started: time.Now(), corrected: func(by time.Duration) {
		config.Log.Info("The API server's clock differs from the hub's, which follows it", "by", by.Round(time.Second).String())
		select {
		case corrected <- struct{}{}:
		default:
		}
	}}
	server := rest.CopyConfig(config.Server)
	server.Wrap(clock.wrap)
	client, err := kube.NewClient(server, requestTimeout)
	if err != nil {
		return fmt.Errorf("hub client: %w", err)
	}
	metrics := newMetrics(config.Metrics)
	guard := &guard{client: client, clock: clock, log: config.Log, interval: config.CheckInterval}
	for guard.awaitClear(ctx) {
		serving, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() {
			serve(serving, &store{client: client, clock: clock, log: config.Log}, config.DepartureGrace, metrics, corrected)
		})
		guard.awaitOCM(ctx)
		stop()
		running.Wait()
	}
	return nil
}

// serve starts from fresh lists, since anything may have been written while it stood by.
func serve(ctx context.Context, s *store, departureGrace time.Duration, metrics *metrics, corrected <-chan struct{}) {
	monitor := &livenessMonitor{store: s, metrics: metrics, watches: map[string]liveness.Watch{}, late: map[string]time.Time{}}
	reconciler := &rolloutReconciler{store: s, monitor: monitor, metrics: metrics, departureGrace: departureGrace, states: map[types.NamespacedName]*setState{}}
	q := &queues{
		store:      s,
		clusters:   newController("liveness", monitor.reconcile, s.log, metrics),
		placements: newController("placement", (&scheduler{s}).reconcile, s.log, metrics),
		rollouts:   newController("rollout", reconciler.reconcile, s.log, metrics),
		seen:       map[string]*clusterv1.ManagedCluster{},
	}
	monitor.lateChanged = q.setsOn
	s.connect(q.handlers(monitor))

	var running sync.WaitGroup
	defer metrics.reset()
	defer running.Wait()
	for _, source := range s.sources() {
		running.Go(func() { source.Run(ctx) })
	}
	for _, source := range s.sources() {
		select {
		case <-source.Tried():
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		// No rollout may take a cluster for online before its lease has been looked at.
		monitor.survey()
		s.log.Info("Serving placements and rollouts")
		metrics.serving.Set(1)
	}
	for _, controller := range []*controller{q.clusters, q.placements, q.rollouts} {
		running.Go(func() { controller.run(ctx) })
	}
	for ctx.Err() == nil {
		select {
		case <-corrected:
			q.everything()
		case <-ctx.Done():
		}
	}
}
