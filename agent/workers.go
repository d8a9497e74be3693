package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/panics"
)

const (
	// stallTime is how long a request may take before its pass stops counting against the workers, so
	// that works behind a hanging webhook don't keep the others waiting.
	stallTime = time.Second
	// stalledPerWorker bounds the passes that may be stalled.
	stalledPerWorker = 20
	// stuckAfter is how long the agent may have passes under way and finish none.
	stuckAfter = 10 * time.Minute
)

// dispatch runs passes until the queue is shut down, and returns once they have ended.
func (a *Agent) dispatch(ctx context.Context) {
	var passes sync.WaitGroup
	defer passes.Wait()
	workers, running := make(chan struct{}, a.config.Workers), make(chan struct{}, a.config.Workers*(1+stalledPerWorker))
	large := &turnstile{wake: a.queue.Add, admitted: map[string]bool{}}
	for {
		running <- struct{}{}
		workers <- struct{}{}
		name, stopped := a.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		passes.Go(func() {
			defer func() { <-running }()
			defer a.queue.Done(name)
			if a.isLarge(name) && !large.enter(name) {
				<-workers
				return
			}
			release := sync.OnceFunc(func() {
				large.leave(name)
				<-workers
			})
			defer release()
			// A long pass has no more in memory than a short one, but must not keep the line waiting.
			defer time.AfterFunc(stallTime, func() { large.leave(name) }).Stop()
			a.runPass(context.WithValue(ctx, onStall{}, release), name)
		})
	}
}

func (a *Agent) runPass(ctx context.Context, name string) {
	began := a.clock.Now()
	a.activity.begin(began)
	defer func() { a.activity.end(a.clock.Now()) }()

	a.pacer.begin(name, time.Now())
	p := a.newPass(name)
	err := panics.Catch(func() error {
		if !a.planning.Load() {
			return p.repairOffline(ctx)
		}
		return p.reconcile(ctx)
	})
	if fault, panicked := errors.AsType[*panics.Error](err); panicked {
		a.logPanic(name, fault)
	}
	if isPermanent(err) {
		err = errors.Join(err, panics.Catch(func() error { return p.reportFailure(ctx, err) }))
	}
	a.metrics.reconciled(a.clock.Since(began), err)

	if after, asked := p.next.After(); asked {
		a.queue.AddAfter(name, after)
	}
	switch {
	case err == nil:
		a.queue.Forget(name)
	case ctx.Err() == nil:
		if !stale(err) {
			a.log.Error(err, "Cannot finish a pass; retrying", "work", name)
		}
		a.queue.AddRateLimited(name)
	}
}

// activity tells an agent that is stuck from one that is idle. A work waits in the queue only while others'
// passes run, so those are all that it counts.
type activity struct {
	mu      sync.Mutex
	running int
	// since is when a pass last ended, or began with none running.
	since time.Time
}

func (a *activity) begin(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running == 0 {
		a.since = now
	}
	a.running++
}

func (a *activity) end(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running, a.since = a.running-1, now
}

// Healthy returns an error if the agent has had work to do for ten minutes, and has finished none.
func (a *Agent) Healthy() error {
	a.activity.mu.Lock()
	defer a.activity.mu.Unlock()
	if stuck := a.clock.Since(a.activity.since); a.activity.running > 0 && stuck >= stuckAfter {
		return fmt.Errorf("%d passes are under way, and none has ended for %s", a.activity.running, stuck.Round(time.Second))
	}
	return nil
}

// onStall is the context key of the function to call when a request takes too long.
type onStall struct{}

type stallWatch struct{ next http.RoundTripper }

func withStallWatch(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return stallWatch{next} })
	return config
}

func (s stallWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	if stalled, watched := request.Context().Value(onStall{}).(func()); watched {
		defer time.AfterFunc(stallTime, stalled).Stop()
	}
	return s.next.RoundTrip(request)
}
