package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/mirror"
	"github.com/bespoke-agent/bespoke/internal/panics"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	// elapsed is a grace period that has always run out.
	elapsed = -time.Minute
	// connectTimeout is how long a dry run of the whole agent waits for its hub and its cluster.
	connectTimeout = 30 * time.Second
	// maxRounds is far more than the steps of one work, to which a chain of dependencies adds one for each link.
	maxRounds = 50
)

// dryRun is a copy of a reconciler that makes the same passes, one at a time. Its writes to the spoke are server-side dry
// runs, and all others change only its own copies. What it writes counts as healthy, and no grace period or window holds it up.
type dryRun struct {
	*reconciler
	live  *reconciler
	plans *planner.DryRun
	// covers says which works get a pass.
	covers func(work string) bool
	// passed are the works that have had one, with the error of the last.
	passed map[string]error
}

// newDryRun copies the reconciler as it is now. The copy must be closed.
func (r *reconciler) newDryRun(ctx context.Context) (_ *dryRun, err error) {
	config := r.config
	config.DataGrace, config.DependentGrace, config.ReadGrace = elapsed, 0, 0
	config.Health.Patience, config.Health.StatusGrace = time.Nanosecond, time.Nanosecond // zero would be the default
	dry := &reconciler{
		config: config, log: logr.Discard(), clock: r.clock, judge: health.New(config.Health), dryRun: true, states: map[string]*workState{},
		hub: r.hub.DryRun(), inventory: r.inventory.DryRun(), revisions: r.revisions, executors: r.executors, prober: r.prober, membership: r.membership,
	}
	if dry.metrics, err = newMetrics(prometheus.NewRegistry(), dry); err != nil {
		return nil, err
	}
	dry.dependents = r.dependents.Copy(func(work string) { dry.queue.Add(work) })
	dry.kinds = r.kinds.DryRun(func() { dry.planner.KindsChanged() })
	if dry.objects, err = r.objects.DryRun(config.Spoke, dry.kinds, dry.dependents); err != nil {
		return nil, err
	}
	dry.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	dry.broadcaster = record.NewBroadcaster()
	dry.events = dry.broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{})
	dry.fetcher = r.fetcher.DryRun(dry.kinds, dry.objects, dry.inventory, previewTimeout)
	dry.claims, dry.outcomes = r.claims.Copy(dry.dependents), r.outcomes.copy(dry.dependents)
	dry.applier = dry.newApplier()
	plans := r.planner.DryRun(ctx, dry.plannerConfig(func() {}))
	dry.planner = plans.Planner
	d := &dryRun{reconciler: dry, live: r, plans: plans, covers: func(string) bool { return true }, passed: map[string]error{}}
	// So far nothing has changed.
	d.woken()
	return d, nil
}

func (d *dryRun) close() {
	d.fetcher.Stop()
	d.queue.ShutDown()
	d.broadcaster.Shutdown()
}

func (d *dryRun) woken() sets.Set[string] {
	names := sets.New[string]()
	for d.queue.Len() > 0 {
		name, _ := d.queue.Get()
		d.queue.Done(name)
		if d.covers(name) {
			names.Insert(name)
		}
	}
	return names
}

// settle makes passes until none changes anything. Since no timer runs, every work that has had one gets another last.
func (d *dryRun) settle(ctx context.Context) error {
	idle := false
	for range maxRounds + len(d.hub.Works()) {
		d.plans.Settle(ctx)
		names := d.woken()
		if idle && len(names) == 0 {
			return nil
		}
		everyWork := len(names) == 0
		if everyWork {
			names.Insert(slices.Collect(maps.Keys(d.passed))...)
		}
		idle = everyWork
		for _, name := range sets.List(names) {
			idle = !d.pass(ctx, name) && idle
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	return errors.New("the works keep changing each other's objects, so there is no end to show")
}

// pass reports whether it has changed anything.
func (d *dryRun) pass(ctx context.Context, name string) bool {
	d.plans.Settle(ctx)
	work, appliedWorks, writes := d.hub.Work(name), d.inventory.With(name, true), d.objects.Overlay().Writes()
	pass := d.newPass(name)
	err := panics.Catch(func() error { return pass.reconcile(ctx) })
	if err == nil && pass.unanswered != "" {
		err = errors.New(pass.unanswered)
	}
	remaining := d.inventory.With(name, true)
	for _, appliedWork := range appliedWorks {
		if slices.ContainsFunc(remaining, func(other *inventory.AppliedWork) bool { return other.UID == appliedWork.UID }) {
			continue
		}
		for key, item := range appliedWork.Items {
			err = cmp.Or(err, d.objects.Collect(ctx, spoke.Ref{Key: key, Version: item.Version}, appliedWork.Owner()))
		}
	}
	d.passed[name] = err
	return work != d.hub.Work(name) || !slices.Equal(appliedWorks, remaining) || writes != d.objects.Overlay().Writes()
}

// DryRun tells what the agent would do to its cluster if it ran now. It is called in place of Run, and writes nothing.
func (a *Agent) DryRun(ctx context.Context) (*livediff.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	a.membership.renewer.Load(ctx)
	running.Go(func() { a.hub.Run(ctx) })
	running.Go(func() { a.inventory.Run(ctx) })
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	a.inventory.RecognizeFormerIDs(a.hub.Work)
	d, err := a.newDryRun(ctx)
	if err != nil {
		return nil, err
	}
	defer d.close()
	if _, evicts := prune.EvictionGrace(a.config.EvictionGrace, false); evicts {
		d.config.EvictionGrace = elapsed
	}
	d.queueAll()
	if err := d.settle(ctx); err != nil {
		return nil, err
	}
	return d.result(func(string) bool { return true })
}

// connect gives up at the first failure, where Run would try again.
func (a *Agent) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err := a.kinds.Load(ctx); err != nil {
		return err
	}
	poll(ctx, firstReadPoll, func() bool {
		return a.hub.Tried() && (a.hub.Following() || !errors.Is(a.hub.Err(), mirror.ErrNotSynced) && a.hub.Err() != nil) && !errors.Is(a.inventory.Err(), mirror.ErrNotSynced)
	})
	if err := a.hub.Err(); err != nil {
		return fmt.Errorf("read the hub's works: %w", err)
	}
	if err := a.inventory.Err(); err != nil {
		return fmt.Errorf("read the cluster's AppliedManifestWorks: %w", err)
	}
	return ctx.Err()
}
