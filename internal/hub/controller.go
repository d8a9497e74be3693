package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 4
	// writers bounds the requests that one reconcile has in flight. Rate limits are left to the server.
	writers      = 8
	longestRetry = 30 * time.Second
)

// errStale ends a reconcile whose cached objects turned out to be behind the server.
var errStale = errors.New("the server has moved on")

// reconciler returns when to come back even if nothing happens, or the zero time.
type reconciler func(context.Context, types.NamespacedName) (time.Time, error)

// controller runs a reconciler over a queue.
type controller struct {
	kind      string
	reconcile reconciler
	queue     workqueue.TypedRateLimitingInterface[types.NamespacedName]
	log       logr.Logger
	metrics   *metrics
}

func newController(kind string, reconcile reconciler, log logr.Logger, metrics *metrics) *controller {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](debounce, longestRetry)
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: kind})
	metrics.errors.WithLabelValues(kind)
	return &controller{kind: kind, reconcile: reconcile, queue: queue, log: log, metrics: metrics}
}

func (c *controller) add(name types.NamespacedName) { c.queue.AddAfter(name, debounce) }

func (c *controller) run(ctx context.Context) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for name, stopped := c.queue.Get(); !stopped && ctx.Err() == nil; name, stopped = c.queue.Get() {
				c.process(ctx, name)
			}
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
}

func (c *controller) process(ctx context.Context, name types.NamespacedName) {
	defer c.queue.Done(name)
	began := time.Now()
	next, err := c.reconcile(ctx, name)
	c.metrics.duration.WithLabelValues(c.kind).Observe(time.Since(began).Seconds())
	if !next.IsZero() {
		c.queue.AddAfter(name, time.Until(next))
	}
	if err == nil {
		c.queue.Forget(name)
		return
	}
	c.queue.AddRateLimited(name)
	if ctx.Err() == nil && !errors.Is(err, errStale) && !apierrors.IsConflict(err) {
		c.metrics.errors.WithLabelValues(c.kind).Inc()
		c.log.Error(err, "Cannot reconcile; retrying", c.kind, name.String())
	}
}

// each tries every item, a few at a time, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
