package tier

import (
	"context"
	"maps"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	// renderPatience is how long after a change a pass waits for it to be rendered, before it ends without.
	renderPatience = time.Second
	// reachedFor is how long a work has to act on the news that the changes which it waited for are in the claims.
	reachedFor = 5 * time.Second
)

// Progress says how far the claims have caught up with the changes on the hub.
type Progress struct {
	// Reached is the number of the last change that is in the claims along with all before it.
	Reached uint64
	// Behind is when the next change came, or zero if there is none.
	Behind time.Time
	// Complete is false while a work could have claims that the agent can't know, as when the hub is away.
	Complete bool
}

// Expect announces a change that may affect claims, and returns its number.
func (l *Ledger) Expect() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected++
	return l.expected
}

// Advance ends the waits for the changes that have been reached.
func (l *Ledger) Advance(progress Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress = progress
	close(l.advanced)
	l.advanced = make(chan struct{})
	maps.DeleteFunc(l.reached, func(_ string, at time.Time) bool { return !progress.Complete || time.Since(at) >= reachedFor })
	for work, w := range l.waiting {
		w.outdated = w.outdated || !progress.Complete
		l.waiting[work] = w
		if progress.Reached < w.change || w.complete && !progress.Complete {
			continue
		}
		delete(l.waiting, work)
		if !w.outdated {
			l.reached[work] = time.Now()
		}
		l.dependents.Wake(work)
	}
}

// waiter is what a work needs of the ledger's Progress.
type waiter struct {
	change   uint64
	complete bool
	// outdated says that later changes count too: the work itself has changed since it began to wait, or the
	// hub's changes may have come out of order, as they do in a list.
	outdated bool
}

// AwaitRendered reports whether every change that was announced so far is in the claims, and waits a moment
// for that. If not, the named work is told when it is. Changes that come meanwhile don't count then, or a
// work that changes all the time would keep the others waiting for ever.
func (l *Ledger) AwaitRendered(ctx context.Context, work string) bool {
	return l.await(ctx, work, false)
}

// AwaitComplete is AwaitRendered for a deletion, which also needs that no claim can have gone unseen.
func (l *Ledger) AwaitComplete(ctx context.Context, work string) bool {
	return l.await(ctx, work, true)
}

func (l *Ledger) await(ctx context.Context, work string, complete bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	change := l.expected
	l.waitFor(ctx, change)
	reached := l.progress.Reached >= change || time.Since(l.reached[work]) < reachedFor
	if reached && (l.progress.Complete || !complete) {
		return true
	}
	if earlier, waits := l.waiting[work]; waits {
		complete = complete && earlier.complete
		if !earlier.outdated {
			change = earlier.change
		}
	}
	if work != "" {
		l.waiting[work] = waiter{change: change, complete: complete, outdated: !l.progress.Complete}
	}
	return false
}

// waitFor gives up the lock while it waits.
func (l *Ledger) waitFor(ctx context.Context, change uint64) {
	began := time.Now()
	for l.progress.Reached < change && ctx.Err() == nil {
		since := began
		if !l.progress.Behind.IsZero() && l.progress.Behind.Before(began) {
			since = l.progress.Behind
		}
		patience, advanced := time.Until(since.Add(l.patience)), l.advanced
		if patience <= 0 {
			return
		}
		l.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
		case <-time.After(patience):
		}
		l.mu.Lock()
	}
}

// Revision is a state of a work, with what it renders to.
type Revision struct {
	// Work is nil if it has gone.
	Work *workv1.ManifestWork
	// Plan stands for the rendered objects, and Pending says that those are about to change.
	Plan    string
	Pending bool
}

func (r Revision) equals(other Revision) bool {
	return r.Plan == other.Plan && r.Pending == other.Pending && manifest.SameInputs(r.Work, other.Work)
}

// Observe records the latest revision of a work.
func (l *Ledger) Observe(name string, revision Revision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed := !l.works[name].equals(revision)
	if w, waits := l.waiting[name]; waits && changed {
		w.outdated = true
		l.waiting[name] = w
	}
	if changed {
		delete(l.reached, name)
	}
	l.works[name] = revision
	if revision.Work == nil {
		delete(l.works, name)
	}
}

// IsLatest reports whether a work, and what it renders to, are still as a pass has them.
func (l *Ledger) IsLatest(work *workv1.ManifestWork, plan string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.works[work.Name].equals(Revision{Work: work, Plan: plan})
}
