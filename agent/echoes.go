package agent

import (
	"slices"
	"sync"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/inventory"
)

// echoes has the works whose status or AppliedManifestWork a pass is writing. The watch's event may overtake the reply,
// and would then look like another's change and cost a pass. It is safe for concurrent use.
type echoes struct {
	mu sync.Mutex
	// heard says for each of those works whether an event has arrived.
	heard map[string]bool
}

func (e *echoes) expect(work string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.heard == nil {
		e.heard = map[string]bool{}
	}
	e.heard[work] = false
}

// hear reports whether an event may be an echo.
func (e *echoes) hear(work string) (expected bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, expected = e.heard[work]; expected {
		e.heard[work] = true
	}
	return expected
}

func (e *echoes) end(work string) (heard bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	heard = e.heard[work]
	delete(e.heard, work)
	return heard
}

// workChanged always tells the planner at once. Only the pass waits until a write's reply has shown whose change it was.
func (a *Agent) workChanged(name string) {
	if a.echoes.hear(name) {
		a.planner.WorkWritten(name)
	} else {
		a.planner.WorkChanged(name)
	}
}

// withoutEcho makes a write, which returns the work and its AppliedManifestWork as the pass then knows them. An event
// that arrives meanwhile causes another pass unless those are still all that the agent knows.
func (p *pass) withoutEcho(write func() (*workv1.ManifestWork, *inventory.AppliedWork, error)) (err error) {
	var work *workv1.ManifestWork
	var applied *inventory.AppliedWork
	p.echoes.expect(p.name)
	defer func() {
		if p.echoes.end(p.name) && (err != nil || p.hub.Work(p.name) != work || !slices.Equal(p.inventory.With(p.name, true), []*inventory.AppliedWork{applied})) {
			p.planner.WorkChanged(p.name)
		}
	}()
	work, applied, err = write()
	return err
}
