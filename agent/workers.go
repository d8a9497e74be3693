package agent

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// stallTime is how long a request may take before its pass stops counting against the workers, so
	// that works behind a hanging webhook don't keep the others waiting.
	stallTime = time.Second
	// stalledPerWorker bounds the passes that may be stalled.
	stalledPerWorker = 20
)

// dispatch runs passes until the queue is shut down, and returns once they have ended.
func (a *Agent) dispatch(ctx context.Context) {
	var passes sync.WaitGroup
	defer passes.Wait()
	workers, running := make(chan struct{}, a.config.Workers), make(chan struct{}, a.config.Workers*(1+stalledPerWorker))
	for {
		running <- struct{}{}
		workers <- struct{}{}
		name, stopped := a.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		passes.Go(func() {
			release := sync.OnceFunc(func() { <-workers })
			defer func() { <-running }()
			defer release()
			defer a.queue.Done(name)
			a.runPass(context.WithValue(ctx, onStall{}, release), name)
		})
	}
}

func (a *Agent) runPass(ctx context.Context, name string) {
	began := time.Now()
	after, err := a.reconcile(ctx, name)
	a.metrics.reconciled(time.Since(began), err)
	if after > 0 {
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
