package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/panics"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	// Most renders take a millisecond. One that takes longer than quickRender needs one of the slow slots, so
	// that however many there are, they keep no quick one waiting.
	quickRender           = 100 * time.Millisecond
	quickSlots, slowSlots = 4, 2
	scanSlots             = 2
	// maxListedBytes bounds the roles and bindings that a held work keeps for its executor's checks.
	maxListedBytes = 512 << 10
)

var errNoSlot = errors.New("the render needs a slow slot")

// RenderFunc is render.Work.
type RenderFunc func(context.Context, render.Input) (*render.Result, error)

// result is the outcome of a job.
type result struct {
	// sets are the outcome of a scan.
	sets []*render.Set
	// One of rendered and hold is the outcome of a render. Listed and blamed go with a hold.
	rendered *render.Result
	hold     error
	listed   []render.Object
	blamed   []string
	// policy goes with a hold by something that had to be fetched, which a dependency may yet bring.
	policy v1alpha1.WorkPolicySpec
	reads  *fetch.Reads
	// missed is the first change that came too late for the render, if any did.
	missed *lag
}

type budgetError struct{ budget time.Duration }

func (e budgetError) Error() string {
	return fmt.Sprintf("the work passes the limit of %s for a render", e.budget)
}

// timedOut reports whether the same render might succeed on a less busy machine.
func (r *result) timedOut() bool {
	_, overBudget := errors.AsType[budgetError](r.hold)
	limit, limited := errors.AsType[*expression.LimitError](r.hold)
	return overBudget || limited && limit.ByClock
}

// dependsOnKinds reports whether the render could come out differently with the kinds that are served now.
func (r *result) dependsOnKinds(kinds render.Kinds) bool {
	if r.rendered == nil {
		_, tooLarge := errors.AsType[memoryError](r.hold)
		_, bySource := errors.AsType[*render.SourceError](r.hold)
		return !r.timedOut() && !tooLarge && !bySource
	}
	return len(r.rendered.Omitted) > 0 || slices.ContainsFunc(r.rendered.Objects, func(object render.Object) bool {
		resource, namespaced, served := kinds.Resolve(object.Kind)
		return object.Err != nil || !served || resource != object.Key.Resource || namespaced != (object.Key.Namespace != "")
	})
}

func listedIn(rendered *render.Result) []render.Object {
	return slices.DeleteFunc(slices.Clone(rendered.Objects), func(object render.Object) bool { return object.Err != nil })
}

// pool runs jobs, a few at a time.
type pool struct {
	render      RenderFunc
	fetcher     *fetch.Fetcher
	budget      time.Duration
	quick, slow chan struct{}
	// Every render waits for the scans of works without an executor, so those wait for no other job.
	scans, executorScans chan struct{}
}

func newPool(render RenderFunc, fetcher *fetch.Fetcher, budget time.Duration) *pool {
	return &pool{
		render: render, fetcher: fetcher, budget: budget, quick: make(chan struct{}, quickSlots), slow: make(chan struct{}, slowSlots),
		scans: make(chan struct{}, scanSlots), executorScans: make(chan struct{}, scanSlots),
	}
}

// run returns nil if the context ends or the job is stopped first.
func (p *pool) run(ctx context.Context, j *job) *result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-j.stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	switch {
	case j.scan && j.input.Work.Spec.Executor == nil:
		return p.runIn(ctx, p.scans, j)
	case j.scan:
		return p.runIn(ctx, p.executorScans, j)
	}
	return p.renderAndFetch(ctx, &job{input: j.input})
}

// renderAndFetch renders until nothing more is needed. Fetching takes no slot, since a registry may be slow.
func (p *pool) renderAndFetch(ctx context.Context, j *job) *result {
	for {
		outcome := p.runQuick(ctx, j)
		if outcome == nil {
			outcome = p.runIn(ctx, p.slow, j)
		}
		if outcome == nil {
			return nil
		}
		if needed, needs := errors.AsType[*render.NeededError](outcome.hold); needs {
			outcome.hold = panics.Catch(func() error { return p.fetcher.Fetch(ctx, j.input.Work, needed, &j.input.Fetched) })
			if ctx.Err() != nil {
				return nil
			}
			if outcome.hold == nil {
				continue
			}
		}
		outcome.reads = fetch.ReadsOf(j.input.Fetched)
		return outcome
	}
}

func (p *pool) runIn(ctx context.Context, slots chan struct{}, j *job) *result {
	if !acquire(ctx, slots) {
		return nil
	}
	defer func() { <-slots }()
	return p.attempt(ctx, j)
}

// runQuick moves a job that takes long to a slow slot. If none is free, it stops the job and returns nil.
func (p *pool) runQuick(ctx context.Context, j *job) *result {
	if !acquire(ctx, p.quick) {
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	slot := p.quick
	var moved sync.WaitGroup
	moved.Add(1)
	timer := time.AfterFunc(quickRender, func() {
		defer moved.Done()
		select {
		case p.slow <- struct{}{}:
			<-p.quick
			slot = p.slow
		default:
			stop(errNoSlot)
		}
	})
	outcome := p.attempt(ctx, j)
	if !timer.Stop() {
		moved.Wait()
	}
	<-slot
	return outcome
}

func acquire(ctx context.Context, slots chan<- struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// attempt returns nil if the context ends first.
func (p *pool) attempt(ctx context.Context, j *job) (outcome *result) {
	err := panics.Catch(func() error {
		if j.scan {
			outcome = &result{sets: slices.DeleteFunc(render.Carried(ctx, j.input.Work), func(set *render.Set) bool { return !set.Shared() })}
		} else {
			outcome = p.renderWork(ctx, j.input)
		}
		return nil
	})
	switch {
	case err != nil:
		return &result{hold: err}
	case ctx.Err() != nil && outcome.rendered == nil:
		return nil
	}
	return outcome
}

func (p *pool) renderWork(ctx context.Context, in render.Input) *result {
	outcome := &result{hold: hubclient.DecodeError(in.Work)}
	if outcome.hold == nil {
		limited, cancel := context.WithTimeoutCause(ctx, p.budget, budgetError{p.budget})
		defer cancel()
		outcome.rendered, outcome.hold = p.render(limited, in)
		if _, needs := errors.AsType[*render.NeededError](outcome.hold); needs {
			return outcome
		}
		if outcome.hold != nil && !temporary(outcome.hold) {
			outcome.blamed, _ = render.CarriersAtFault(limited, in, outcome.hold) // past the budget, those found so far will do
		}
	}
	if outcome.hold != nil {
		outcome.rendered, outcome.listed = nil, compact(in.Work, render.Listed(ctx, in))
	}
	_, byValue := errors.AsType[*render.ValueError](outcome.hold)
	if _, bySource := errors.AsType[*render.SourceError](outcome.hold); bySource || byValue {
		outcome.policy = render.ListedPolicy(ctx, in.Work)
	}
	return outcome
}

// compact drops the content of a held work's objects, except what its executor is checked against. A role or
// binding for whose content there is no room can't be checked, so the work doesn't list it.
func compact(work *workv1.ManifestWork, objects []render.Object) (listed []render.Object) {
	room := maxListedBytes
	for _, object := range objects {
		switch {
		case work.Spec.Executor == nil || object.Key.Group != rbacv1.GroupName:
			object.JSON = nil
		case len(object.JSON) > room:
			continue
		}
		room -= len(object.JSON)
		listed = append(listed, object)
	}
	return listed
}
