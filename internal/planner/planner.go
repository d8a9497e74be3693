// Package planner keeps every work's plan, and with it the ledger of claims, in step with the hub. It
// sends no request, so no work's claims wait for another work's writes.
package planner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// Config is what a Planner works with.
type Config struct {
	ClusterName string
	// RestoreGrace is how long a work that has come back waits for the sets that patched it.
	RestoreGrace time.Duration
	Hub          *hubclient.Hub
	Kinds        *spoke.Kinds
	Objects      *spoke.Objects
	Sheets       *inventory.Store
	Claims       *tier.Ledger
	// Changed is called for a work that needs a pass, and SetsChanged when the hub's sets may need a
	// new status. Neither may block.
	Changed     func(work string)
	SetsChanged func()
}

// Planner has the plans. It is safe for concurrent use.
type Planner struct {
	config Config

	wake               chan struct{}
	dirtyMu            sync.Mutex
	dirty              map[string]bool
	allDirty, hubDirty bool

	// mu is held for the whole of a refresh, so that nobody acts on one that is half done.
	mu      sync.Mutex
	view    view
	plans   map[string]*Plan
	blind   map[string]bool
	carried map[string]carried
	// targets are, by carrier, the works that its sets select or patched.
	targets map[string]map[string]bool
	slow    slowRenders
}

// carried are the sets of one state of a work that can patch other works.
type carried struct {
	work *workv1.ManifestWork
	sets []*render.Set
}

// New returns a Planner that has no plans until PlanAll.
func New(config Config) *Planner {
	return &Planner{
		config: config, wake: make(chan struct{}, 1), dirty: map[string]bool{}, allDirty: true, slow: newSlowRenders(),
		plans: map[string]*Plan{}, blind: map[string]bool{}, carried: map[string]carried{}, targets: map[string]map[string]bool{},
	}
}

// Touch notes that a work or its sheets have changed.
func (p *Planner) Touch(name string) { p.mark(func() { p.dirty[name] = true }) }

// TouchHub notes that the hub's sets or the ManagedCluster have changed, if only in their status.
func (p *Planner) TouchHub() { p.mark(func() { p.hubDirty = true }) }

// TouchAll has every work rendered again.
func (p *Planner) TouchAll() { p.mark(func() { p.allDirty = true }) }

func (p *Planner) mark(change func()) {
	p.dirtyMu.Lock()
	defer p.dirtyMu.Unlock()
	change()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// PlanAll returns once every work has a plan, or the context has ended.
func (p *Planner) PlanAll(ctx context.Context) {
	p.runUntil(ctx, func() bool { return len(p.slow.jobs) == 0 })
}

// Run keeps the plans current until the context ends.
func (p *Planner) Run(ctx context.Context) { p.runUntil(ctx, func() bool { return false }) }

func (p *Planner) runUntil(ctx context.Context, done func() bool) {
	for {
		unlock := p.lockAndRefresh()
		ended := done()
		if unlock(); ended {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
	}
}

// Plan returns a work's plan, made from the latest that has come from the hub. If it isn't ready, the
// work waits for a slow render, and Changed is called when that has ended.
func (p *Planner) Plan(name string) (plan *Plan, ready bool) {
	p.Touch(name)
	defer p.lockAndRefresh()()
	if p.awaitsRender(name) {
		p.slow.waiting[name] = true
		return nil, false
	}
	return p.plans[name], true
}

// Refresh brings the ledger up to date with a work and its sheets.
func (p *Planner) Refresh(name string) {
	p.Touch(name)
	p.lockAndRefresh()()
}

// Held reports whether a work can't be rendered.
func (p *Planner) Held(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.plans[name] != nil && p.plans[name].Hold != nil
}

// Rendering reports whether a slow render is under way.
func (p *Planner) Rendering() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.slow.jobs) > 0
}

// ClaimsAreKnown brings the ledger up to date, and reports whether it then has every claim: not while the
// hub is away or being listed, nor while a changed work is still being rendered or lacks a read for that.
func (p *Planner) ClaimsAreKnown() bool {
	unlock := p.lockAndRefresh()
	jobs := maps.Clone(p.slow.jobs)
	unlock()
	for name, job := range jobs {
		job.await(deletionPatience)
		p.Touch(name)
	}
	following := p.config.Hub.Following()
	defer p.lockAndRefresh()()
	return following && p.view.connected && len(p.blind)+len(p.slow.jobs) == 0
}

// lockAndRefresh plans all that was touched.
func (p *Planner) lockAndRefresh() (unlock func()) {
	p.mu.Lock()
	p.dirtyMu.Lock()
	dirty, all, hub := p.dirty, p.allDirty, p.hubDirty
	p.dirty, p.allDirty, p.hubDirty = map[string]bool{}, false, false
	p.dirtyMu.Unlock()

	if all || hub {
		all = p.readHub() || all
	}
	works := map[string]*workv1.ManifestWork{}
	for name := range dirty {
		work, plan, job := p.config.Hub.Work(name), p.plans[name], p.slow.jobs[name]
		switch {
		case job != nil && SameInputs(job.work, work):
			works[name] = job.work
		case job != nil || p.needsPlan(name, work):
			if works[name] = work; job != nil {
				job.outdated = true
			}
			all = p.noteCarrier(name, work) || all
		case plan != nil && plan.usesRecord():
			p.claim(name, plan)
		}
	}
	if all {
		for _, job := range p.slow.jobs {
			job.outdated = true
		}
		works = p.everyWork()
		p.takeStock(works)
	}
	for name, work := range works {
		p.replan(name, work)
	}
	for name := range p.slow.waiting {
		if !p.awaitsRender(name) {
			delete(p.slow.waiting, name)
			p.config.Changed(name)
		}
	}
	return p.mu.Unlock
}

func (p *Planner) needsPlan(name string, work *workv1.ManifestWork) bool {
	plan := p.plans[name]
	switch {
	case mayReturn(work):
		return (plan != nil) != p.vanished(name) || plan != nil && (plan.Work != nil || plan.Deleting != (work != nil))
	case work.DeletionTimestamp != nil:
		return plan != nil
	}
	return plan == nil || !SameInputs(plan.Work, work)
}

// vanished reports whether a work that isn't on the hub has a sheet that waits for its return.
func (p *Planner) vanished(name string) bool {
	latest := p.config.Sheets.Latest(name)
	return latest != nil && latest.DeletionTimestamp == nil &&
		slices.ContainsFunc(p.config.Sheets.Of(name), func(sheet *inventory.Sheet) bool { return sheet.DeletionTimestamp == nil })
}

// noteCarrier reads a changed work's sets, and reports whether other works may be affected.
func (p *Planner) noteCarrier(name string, work *workv1.ManifestWork) bool {
	before, was := p.carried[name]
	if was && SameInputs(before.work, work) {
		return true
	}
	delete(p.carried, name)
	if work != nil && work.DeletionTimestamp == nil {
		if sets := slices.DeleteFunc(render.Carried(work), func(set *render.Set) bool { return !set.Shared() }); len(sets) > 0 {
			p.carried[name] = carried{work, sets}
			return true
		}
	}
	return was || len(p.targets[name]) > 0
}

// everyWork returns all that has or needs a plan. Vanished works are nil.
func (p *Planner) everyWork() map[string]*workv1.ManifestWork {
	works := map[string]*workv1.ManifestWork{}
	for name := range p.plans {
		works[name] = nil
	}
	for name := range p.slow.jobs {
		works[name] = nil
	}
	for _, sheet := range p.config.Sheets.All() {
		works[sheet.Spec.ManifestWorkName] = nil
	}
	for _, work := range p.config.Hub.Works() {
		works[work.Name] = work
	}
	for name, work := range works {
		if plan := p.plans[name]; plan == nil || !SameInputs(plan.Work, work) {
			p.noteCarrier(name, work)
		}
	}
	return works
}

// replan installs a work's new plan, unless that is still being rendered.
func (p *Planner) replan(name string, work *workv1.ManifestWork) {
	switch {
	case mayReturn(work) && p.vanished(name):
		p.install(name, &Plan{Deleting: work != nil})
	case work == nil || work.DeletionTimestamp != nil:
		p.install(name, nil)
	default:
		if result, done := p.renderPatiently(work); done {
			p.install(name, p.planFrom(work, p.view.stock, result))
		}
	}
}

// install takes nil for a work that claims nothing any more.
func (p *Planner) install(name string, next *Plan) {
	delete(p.slow.jobs, name)
	previous := p.plans[name]
	if p.plans[name] = next; next == nil {
		delete(p.plans, name)
	}
	if delete(p.blind, name); next != nil && next.Blind() {
		p.blind[name] = true
	}
	p.claim(name, next)
	var refs []spoke.Ref
	if next != nil && next.Rendered != nil {
		for _, object := range next.Rendered.Objects {
			if object.Err == nil {
				refs = append(refs, spoke.Ref{Key: object.Key, Version: object.Kind.Version})
			}
		}
	}
	// What the sheets list is followed first, so that an object which leaves the plan stays known.
	p.FollowSheets(name)
	p.config.Objects.Follow(spoke.Follower{Work: name}, refs)
	carriers := p.indexTarget(name, next)
	p.config.SetsChanged()
	if samePlan(previous, next) {
		return
	}
	p.config.Changed(name)
	for _, carrier := range carriers {
		p.config.Changed(carrier)
	}
}

// FollowSheets watches all that a work's sheets list.
func (p *Planner) FollowSheets(name string) {
	var refs []spoke.Ref
	for _, sheet := range p.config.Sheets.With(name, p.config.Hub.Work(name) != nil) {
		for key, item := range sheet.Items {
			refs = append(refs, spoke.Ref{Key: key, Version: item.Version})
		}
	}
	p.config.Objects.Follow(spoke.Follower{Work: name, For: "inventory"}, refs)
}
