package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/panics"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// Every failure is tried again, since a pull secret, a right or an object that a chart looks up may yet arrive.
const firstRetry, lastRetry = 2 * time.Second, 2 * time.Minute

// task is the pulling and rendering of one source. It outlives the render that asked for it, which may be started
// again at any time. The Fetcher's lock guards it.
type task struct {
	source bundle.Source
	digest string
	// applied is the last expansion that the work has begun to apply under the source's key, if that is at hand.
	applied *bundle.Expansion
	// seen has the live generated values that the chart is rendered again for, as RenderAgain was given them.
	seen map[manifest.Key]string
	// outdated says that the result predates some of those.
	outdated bool

	// began is when the last attempt did. While that runs, cancel is set. The first one closes done.
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}

	// result is that of the attempt that began at resultBegan.
	result       render.Expanded
	resultBegan  time.Time
	failingSince time.Time
	backoff      requeue.Backoff
}

func (t *task) isApplied() bool { return t.applied != nil && t.applied.Digest == t.digest }

func (s *workState) drop(chosen func(*task) bool) {
	maps.DeleteFunc(s.tasks, func(_ string, t *task) bool {
		if !chosen(t) {
			return false
		}
		t.stop()
		return true
	})
}

func (t *task) stop() {
	if t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
}

// await returns what came of a source, or a *WaitError if that takes long.
func (f *Fetcher) await(ctx context.Context, work *workv1.ManifestWork, source bundle.Source) render.Expanded {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ctx.Err() == nil {
		t := f.taskFor(work, source)
		patience := time.Until(t.began.Add(f.config.Wait))
		if t.result != (render.Expanded{}) || patience <= 0 {
			return t.current()
		}
		f.mu.Unlock()
		select {
		case <-t.done:
		case <-time.After(patience):
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
	return render.Expanded{Err: ctx.Err()}
}

// current returns the last result or, during the first attempt, what that waits for.
func (t *task) current() render.Expanded {
	switch {
	case t.result != (render.Expanded{}):
		return t.result
	case t.source.OCI != nil:
		return render.Expanded{Err: &WaitError{errors.New("waiting for the pull of " + t.source.OCI.Image)}}
	}
	return render.Expanded{Err: &WaitError{errors.New("waiting for the chart to be rendered")}}
}

func failureOf(expanded render.Expanded) string {
	if expanded.Err == nil {
		return ""
	}
	_, waits := errors.AsType[*WaitError](expanded.Err)
	return fmt.Sprint(waits, " ", expanded.Err)
}

// taskFor needs the lock.
func (f *Fetcher) taskFor(work *workv1.ManifestWork, source bundle.Source) *task {
	state, digest := f.stateOf(work), source.Digest()
	last := state.tasks[source.Key()]
	// Another registry or pull secret matters only until the artifact is there.
	if last != nil && last.digest == digest && !last.outdated && (last.result.Expansion != nil || reflect.DeepEqual(last.source.OCI, source.OCI)) {
		return last
	}
	t := &task{source: source, digest: digest, done: make(chan struct{})}
	if last != nil {
		last.stop()
		t.applied = last.applied
		if last.digest == digest {
			t.seen = last.seen
		}
	}
	state.tasks[source.Key()] = t
	f.start(work, t)
	return t
}

// start needs the lock.
func (f *Fetcher) start(work *workv1.ManifestWork, t *task) {
	ctx, cancel := context.WithCancel(context.Background())
	t.began, t.cancel = time.Now(), cancel
	request := request{work: work, source: t.source, applied: t.applied, retry: t.result.Err != nil, again: t.seen != nil}
	f.running.Go(func() {
		defer cancel()
		var outcome outcome
		err := panics.Catch(func() (err error) {
			outcome, err = f.expander.expand(ctx, request)
			return err
		})
		f.mu.Lock()
		defer f.mu.Unlock()
		if !request.retry {
			defer close(t.done)
		}
		if ctx.Err() != nil {
			return
		}
		t.finish(outcome, err, f.config.Patience)
		f.config.Wake(work.Name)
	})
}

func (t *task) finish(outcome outcome, err error, patience time.Duration) {
	now := time.Now()
	t.cancel, t.resultBegan = nil, t.began
	if t.applied == nil {
		t.applied = outcome.applied
	}
	if err == nil {
		// The chart's archive and values are needed only for another attempt.
		t.result, t.source.Release = render.Expanded{Expansion: outcome.expansion}, nil
		return
	}
	if t.result.Err == nil {
		t.failingSince = now
	}
	t.backoff.Due = time.Time{}
	t.backoff.Fail(requeue.Policy{First: firstRetry, Max: lastRetry}, now)
	cause, known := errors.AsType[*engine.Error](err)
	if until := t.failingSince.Add(patience); known && cause.Temporary && now.Before(until) {
		err = &WaitError{err}
		if until.Before(t.backoff.Due) {
			t.backoff.Due = until
		}
	}
	t.result = render.Expanded{Err: err}
}

// tend tries again the sources that are due, and ends those that the work no longer has. It reports whether one has
// another result than the render had. A held work doesn't need what has been released.
func (f *Fetcher) tend(work *workv1.ManifestWork, failures map[string]string, held bool, next *requeue.Schedule) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state, now := f.stateOf(work), map[string]string{}
	state.drop(func(t *task) bool {
		_, asked := failures[t.digest]
		return !asked
	})
	for _, t := range state.tasks {
		now[t.digest], changed = failureOf(t.current()), changed || t.outdated
		switch wait := time.Until(t.backoff.Due); {
		case t.result.Err == nil || t.cancel != nil:
		case wait > 0:
			next.Within(wait)
		default:
			f.start(work, t)
		}
	}
	for digest, failure := range failures {
		current, known := now[digest]
		changed = changed || failure != current || !known && !held
	}
	return changed
}

// Applying notes that a work has begun to apply its expansions. From now on they stay until the chart or its values change.
func (f *Fetcher) Applying(work string, expansions []*bundle.Expansion) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.works[work] == nil {
		return
	}
	for _, expansion := range expansions {
		if t := f.works[work].tasks[expansion.Key]; t != nil {
			t.applied = expansion
		}
	}
}

// Release frees what a held work's sources have yielded. The store has what was applied.
func (f *Fetcher) Release(work string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if state := f.works[work]; state != nil {
		state.drop(func(t *task) bool { return t.result.Expansion != nil })
	}
}

// DiscardBefore drops what came of attempts that began before the given time, unless the work has applied it. An
// artifact of manifests that has been pulled stays, as it doesn't depend on the cluster.
func (f *Fetcher) DiscardBefore(work string, since time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if state := f.works[work]; state != nil {
		state.drop(func(t *task) bool {
			pulled := t.result.Expansion != nil && t.result.Expansion.Revision == 0
			return cmp.Or(t.resultBegan, t.began).Before(since) && !t.isApplied() && !pulled
		})
	}
}
