package tier

import (
	"context"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// renderPatience is how long after a change a pass waits for it to be rendered, before it ends without.
const renderPatience = time.Second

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
	for work, wish := range l.waiting {
		if wish.metBy(progress) {
			delete(l.waiting, work)
			l.affected(work)
		}
	}
}

// wish is what a work needs of the ledger's Progress.
type wish struct {
	change   uint64
	complete bool
}

func (w wish) metBy(progress Progress) bool {
	return progress.Reached >= w.change && (progress.Complete || !w.complete)
}

// AwaitRendered reports whether every change that was announced so far is in the claims, and waits a moment
// for that. If not, the named work is told when it is.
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
	w, began := wish{l.expected, complete}, time.Now()
	for l.progress.Reached < w.change && ctx.Err() == nil {
		since := began
		if !l.progress.Behind.IsZero() && l.progress.Behind.Before(began) {
			since = l.progress.Behind
		}
		patience, advanced := time.Until(since.Add(renderPatience)), l.advanced
		if patience <= 0 {
			break
		}
		l.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
		case <-time.After(patience):
		}
		l.mu.Lock()
	}
	if !w.metBy(l.progress) && work != "" {
		l.waiting[work] = w
	}
	return w.metBy(l.progress)
}

// Observe records the latest state of a work, or nil if it has gone.
func (l *Ledger) Observe(name string, work *workv1.ManifestWork) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.works[name] = work
	if work == nil {
		delete(l.works, name)
	}
}

// IsLatest reports whether a work is still as a pass has it.
func (l *Ledger) IsLatest(work *workv1.ManifestWork) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return manifest.SameInputs(l.works[work.Name], work)
}
