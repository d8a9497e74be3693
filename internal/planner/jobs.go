package planner

import (
	"slices"
	"time"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

const (
	// maxJobs bounds the goroutines that wait for the pool. A job counts for countedFor at most, so that slow
	// ones keep no other from starting.
	maxJobs    = 128
	countedFor = time.Second
	// maxRestarts is how often a render starts again because of a change. After that it runs to its end, so
	// that the work's claims, which others wait for, become known however often it changes.
	maxRestarts = 2
	// A render that ran out of time is tried again, since a busy machine can cause that.
	firstRerender, lastRerender = 5 * time.Second, 15 * time.Minute
)

// job is a scan of a work for the sets that it carries, or else a render of the work.
type job struct {
	entry *entry
	scan  bool
	input render.Input
	// stop is closed when the job's outcome is no longer wanted.
	stop chan struct{}
	// missed is the first change that came while it ran, and that it wasn't stopped for.
	missed *lag
}

// jobState is what a work needs of the pool.
type jobState struct {
	// running is the job whose outcome is wanted.
	running *job
	// unscanned is set until the work's sets are known, and scanScope says which works they could patch.
	unscanned bool
	scanScope string
	// due says that another render is needed, and queued that the work is in line for a job.
	due, queued bool
	restarts    int
}

// jobQueue is the works that need a job, in order.
type jobQueue struct {
	scans, renders []*entry
	// started are the jobs that count against maxJobs.
	started map[*job]struct{}
	// unscanned counts the works whose sets aren't known, by executor. The sets of a work that has one
	// patch only works with the same.
	unscanned map[string]int
}

func newJobQueue() jobQueue {
	return jobQueue{started: map[*job]struct{}{}, unscanned: map[string]int{}}
}

func (q *jobQueue) needsScan(e *entry) {
	e.job.unscanned, e.job.scanScope = true, manifest.ExecutorOf(e.work)
	q.unscanned[e.job.scanScope]++
	q.scans = append(q.scans, e)
}

func (q *jobQueue) scanned(e *entry) {
	if !e.job.unscanned {
		return
	}
	e.job.unscanned = false
	q.unscanned[e.job.scanScope]--
	if q.unscanned[e.job.scanScope] == 0 {
		delete(q.unscanned, e.job.scanScope)
	}
}

// needsRender is for a change that a running render may have missed.
func (q *jobQueue) needsRender(e *entry, change lag) {
	if running := e.job.running; running != nil && !running.scan {
		e.job.restarts++
		if e.job.restarts <= maxRestarts {
			q.stop(e)
		} else if running.missed == nil || change.change < running.missed.change {
			running.missed = &change
		}
	}
	q.retry(e)
}

func (q *jobQueue) retry(e *entry) {
	e.job.due = true
	if !e.job.queued && e.job.running == nil {
		e.job.queued, q.renders = true, append(q.renders, e)
	}
}

func (q *jobQueue) stop(e *entry) {
	if e.job.running != nil {
		close(e.job.running.stop)
		e.job.running = nil
	}
}

// cancel drops all that was under way for a work that has changed or gone.
func (q *jobQueue) cancel(e *entry) {
	q.stop(e)
	q.scanned(e)
	e.job = jobState{queued: e.job.queued}
}

// startJobs returns the jobs to run now. A work isn't rendered while another that could patch it waits for
// its scan, so that a set is in force for every work that comes after it.
func (s *state) startJobs() (jobs []*job) {
	q := &s.jobs
	start := func(e *entry, scan bool) {
		e.job.running = &job{entry: e, scan: scan, stop: make(chan struct{}), input: render.Input{Work: e.work, Cluster: s.hub.cluster, Kinds: s.kinds}}
		if !scan {
			e.job.due, e.job.running.input.Sets = false, s.sharedSets(e.work)
		}
		jobs = append(jobs, e.job.running)
		q.started[e.job.running] = struct{}{}
	}
	for ; len(q.scans) > 0 && len(q.started) < maxJobs; q.scans = q.scans[1:] {
		if e := q.scans[0]; e.job.unscanned && e.job.running == nil {
			start(e, true)
		}
	}
	var blocked []*entry
	for ; len(q.renders) > 0 && len(q.started) < maxJobs && q.unscanned[""] == 0 && s.hubErr() == nil; q.renders = q.renders[1:] {
		e := q.renders[0]
		if e.job.due && q.unscanned[manifest.ExecutorOf(e.work)] > 0 {
			blocked = append(blocked, e)
			continue
		}
		e.job.queued = false
		if e.job.due {
			start(e, false)
		}
	}
	q.renders = append(q.renders, blocked...)
	return jobs
}

// finishJob takes in the outcome of a job, which may have been stopped.
func (s *state) finishJob(j *job, outcome *result) {
	delete(s.jobs.started, j)
	e := j.entry
	if e.job.running != j {
		return
	}
	defer s.onBehalfOf(e)()
	e.job.running = nil
	outdated := e.job.due
	if outdated {
		s.jobs.retry(e)
	}
	switch {
	case j.scan:
		s.jobs.scanned(e)
		s.carry(e, outcome.sets)
		s.account(e)
		return
	case !outdated:
		e.job.restarts = 0
	case outcome.lacksAny(e.name, e.lastPatchers()):
		// Only a current render can tell that a set is meant to stop patching the work.
		return
	}
	if outcome.timedOut() {
		e.retry.Fail(requeue.Policy{First: firstRerender, Max: lastRerender}, s.now)
	}
	e.result, outcome.missed = outcome, j.missed
	s.replan(e)
	s.account(e)
}

// lacksAny reports whether the result would take the patches of one of the sets away.
func (r *result) lacksAny(work string, sets []render.SetID) bool {
	if r.rendered == nil {
		return false
	}
	patchers := r.rendered.Patchers(work)
	return slices.ContainsFunc(sets, func(set render.SetID) bool { return !slices.Contains(patchers, set) })
}
