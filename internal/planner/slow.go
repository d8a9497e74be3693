package planner

import (
	"slices"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	// renderPatience is how long one work's render may keep the others from being planned.
	renderPatience = 50 * time.Millisecond
	// deletionPatience is how long a deletion waits for a render before its pass ends without it.
	deletionPatience = time.Second
	// maxSlowRenders bounds the memory that renders take at once. Beyond it, the others wait.
	maxSlowRenders = 8
	// maxRestarts is how often a render may be overtaken by changes. Then the others wait, so that it ends.
	maxRestarts = 2
)

// slowRenders are those that go on in the background. Meanwhile their works keep their last plans and claims.
type slowRenders struct {
	jobs map[string]*job
	// waiting are the works whose passes were put off.
	waiting map[string]bool
	// slots also counts the jobs of works that have gone since.
	slots chan struct{}
}

func newSlowRenders() slowRenders {
	return slowRenders{jobs: map[string]*job{}, waiting: map[string]bool{}, slots: make(chan struct{}, maxSlowRenders)}
}

type job struct {
	// work is its latest state. An outdated job renders an earlier one, or against an earlier view. It can't
	// be stopped, so the next one starts when it ends.
	work     *workv1.ManifestWork
	outdated bool
	restarts int

	began time.Time
	done  chan struct{}
	// result is set before done is closed.
	result rendering
}

// await reports whether the job ends within the given time from its start.
func (j *job) await(patience time.Duration) bool {
	select {
	case <-j.done:
	case <-time.After(time.Until(j.began.Add(patience))):
	}
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// renderPatiently leaves a render that takes long to the background, and has the work touched when it ends.
func (p *Planner) renderPatiently(work *workv1.ManifestWork) (result rendering, done bool) {
	r := p.renderer(work, p.view.stock)
	// Other works are rendered against a carrier's sets, so it can't lag behind them.
	if _, carries := p.carried[work.Name]; carries {
		return r.renderAndBlame(), true
	}
	restarts := 0
	if j := p.slow.jobs[work.Name]; j != nil {
		if j.work = work; !j.await(0) {
			return result, false
		}
		if !j.outdated {
			return j.result, true
		}
		if restarts = j.restarts + 1; restarts > maxRestarts {
			return r.renderAndBlame(), true
		}
	}
	select {
	case p.slow.slots <- struct{}{}:
	default:
		return r.renderAndBlame(), true
	}
	j := &job{work: work, restarts: restarts, began: time.Now(), done: make(chan struct{})}
	go func() {
		j.result = r.renderAndBlame()
		<-p.slow.slots
		close(j.done)
	}()
	if j.await(renderPatience) {
		return j.result, true
	}
	p.slow.jobs[work.Name] = j
	go func() {
		<-j.done
		p.Touch(work.Name)
	}()
	return result, false
}

// awaitsRender reports whether a work has changed and is being rendered, or is the carrier of one that is
// being rendered. If only the view has changed, a work goes on with its last plan meanwhile.
func (p *Planner) awaitsRender(name string) bool {
	if job, plan := p.slow.jobs[name], p.plans[name]; job != nil && (plan == nil || !SameInputs(plan.Work, job.work)) {
		return true
	}
	for slow, job := range p.slow.jobs {
		selected := slices.ContainsFunc(p.carried[name].sets, func(set *render.Set) bool { return set.Selects(job.work) })
		if selected || p.targets[name][slow] {
			return true
		}
	}
	return false
}
