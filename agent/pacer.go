package agent

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/bespoke-agent/bespoke/internal/wake"
)

// A pass costs in proportion to a work's objects. While their status flaps, so does the time between passes.
const (
	intervalPerObject = 5 * time.Millisecond
	// longestInterval is how often OCM's agent polls every status.
	longestInterval = 10 * time.Second
	// pacedObjects is the least that a work must have to be paced.
	pacedObjects = 50
	// flapMemory is how long an object's status must stay the same for its next change to be news.
	flapMemory = time.Minute
)

// pacer spaces the passes that nothing but a flapping status calls for. It is safe for concurrent use.
type pacer struct {
	mu    sync.Mutex
	works map[string]*pace
}

type pace struct {
	interval time.Duration
	// due is the time of the last pass that was allowed, which may be yet to come.
	due time.Time
	// changed says when each object's status last did.
	changed map[wake.Dependency]time.Time
	// lastChange is the latest of those. The last pass started at began, and the last that had an outcome at judged.
	lastChange, began, judged time.Time
	// awaited says that another work waits for the next outcome.
	awaited bool
}

// set paces a work by the number of its objects.
func (p *pacer) set(work string, objects int, now time.Time) {
	if objects < pacedObjects {
		p.forget(work)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.works == nil {
		p.works = map[string]*pace{}
	}
	w := p.works[work]
	if w == nil {
		w = &pace{changed: map[wake.Dependency]time.Time{}}
		p.works[work] = w
	}
	w.interval = min(time.Duration(objects)*intervalPerObject, longestInterval)
	maps.DeleteFunc(w.changed, func(_ wake.Dependency, at time.Time) bool { return now.Sub(at) >= flapMemory })
}

// forget lets a work's changes through at once, until the next set.
func (p *pacer) forget(work string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.works, work)
}

// delay returns how long a change of an object's status waits for its pass.
func (p *pacer) delay(work string, object wake.Dependency, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.works[work]
	if w == nil {
		return 0
	}
	last, seen := w.changed[object]
	w.changed[object], w.lastChange = now, now
	switch next := w.due.Add(w.interval); {
	case !seen || now.Sub(last) >= flapMemory || !now.Before(next):
		w.due = now
	case !now.Before(w.due):
		w.due = next
	}
	return w.due.Sub(now)
}

// begin notes the start of a pass, which sees every change so far.
func (p *pacer) begin(work string, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.works[work]; w != nil {
		w.began = now
	}
}

// end notes that the pass has had an outcome, and reports whether another work waits for that.
func (p *pacer) end(work string) (awaited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.works[work]; w != nil {
		awaited, w.awaited, w.judged = w.awaited, false, w.began
	}
	return awaited
}

// await reports whether a work's outcome may lack a change of status from before the given time.
func (p *pacer) await(work string, asOf time.Time) (behind bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.works[work]
	if w == nil || !w.judged.Before(w.lastChange) || !w.judged.Before(asOf) {
		return false
	}
	w.awaited = true
	return true
}

// hurry is for a pass that is about to rely on the outcomes of other works. It returns those that are paced and have yet
// to judge a change of status. They get their pass at once, and then wake their dependents and carriers. The caller
// keeps since between its passes, so that a status which flaps on can't keep it waiting.
func (r *reconciler) hurry(works []string, since *time.Time) (behind []string) {
	asOf := cmp.Or(*since, time.Now())
	*since = time.Time{}
	for _, work := range works {
		if r.pacer.await(work, asOf) {
			behind, *since = append(behind, work), asOf
			r.queue.Add(work)
		}
	}
	return behind
}

// pace leaves out a work whose next wave or hook waits for a change of status.
func (p *pass) pace(objects int, s *sequence) {
	if p.pacer.end(p.name) {
		p.outcomes.wakeReaders(p.outcomes.of(p.name).plan.Work)
	}
	if wait := s.wait(); s.stepwise && wait != nil && !wait.Failed {
		p.pacer.forget(p.name)
	} else {
		p.pacer.set(p.name, objects, time.Now())
	}
}

// statusChanged queues the work for every change, since the queue keeps only the earliest of a work's delays. The pacer
// is told the time by the queue's clock.
func (a *Agent) statusChanged(work string, object wake.Dependency) {
	a.queue.AddAfter(work, a.pacer.delay(work, object, time.Now()))
}
