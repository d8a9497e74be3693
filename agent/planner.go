package agent

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/apply/spoke"
	"github.com/bespoke-agent/bespoke/apply/tier"
	"github.com/bespoke-agent/bespoke/hubclient"
)

// planner keeps every work's plan, and with it the ledger of claims, in step with the hub. It sends no
// request, so no work's claims wait for another work's writes.
type planner struct {
	clusterName string
	// restoreGrace is how long a work that has come back waits for the sets that patched it.
	restoreGrace time.Duration
	hub          *hubclient.Hub
	kinds        *spoke.Kinds
	objects      *spoke.Objects
	sheets       *inventory.Store
	claims       *tier.Ledger
	changed      func(work string)
	// reportDue is signalled when the hub's sets may need a new status.
	reportDue chan struct{}

	wake               chan struct{}
	dirtyMu            sync.Mutex
	dirty              map[string]bool
	allDirty, hubDirty bool

	// mu is held for the whole of a refresh, so that nobody acts on one that is half done.
	mu      sync.Mutex
	view    view
	plans   map[string]*plan
	blind   map[string]bool
	carried map[string]carried
	// targets are, by carrier, the works that its sets select or patched.
	targets map[string]map[string]bool
}

// carried are the sets of one state of a work that can patch other works.
type carried struct {
	work *workv1.ManifestWork
	sets []*render.Set
}

// touch notes that a work or its sheets have changed.
func (p *planner) touch(name string) { p.mark(func() { p.dirty[name] = true }) }

// touchHub notes that the hub's sets or the ManagedCluster have changed, if only in their status.
func (p *planner) touchHub() { p.mark(func() { p.hubDirty = true }) }

func (p *planner) touchAll() { p.mark(func() { p.allDirty = true }) }

func (p *planner) mark(change func()) {
	p.dirtyMu.Lock()
	defer p.dirtyMu.Unlock()
	change()
	signal(p.wake)
}

func (p *planner) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
			p.refresh()
		}
	}
}

// plan returns a work's plan, made from the latest that has come from the hub.
func (p *planner) plan(name string) *plan {
	p.touch(name)
	p.refresh()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.plans[name]
}

func (p *planner) held(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.plans[name] != nil && p.plans[name].hold != nil
}

// claimsAreKnown brings the ledger up to date, and reports whether it then has every claim: not while the
// hub is away or being listed, nor while a changed work can't be rendered for lack of a read.
func (p *planner) claimsAreKnown() bool {
	following := p.hub.Following()
	p.refresh()
	p.mu.Lock()
	defer p.mu.Unlock()
	return following && p.view.connected && len(p.blind) == 0
}

func (p *planner) refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dirtyMu.Lock()
	dirty, all, hub := p.dirty, p.allDirty, p.hubDirty
	p.dirty, p.allDirty, p.hubDirty = map[string]bool{}, false, false
	p.dirtyMu.Unlock()

	if all || hub {
		all = p.readHub() || all
	}
	works := map[string]*workv1.ManifestWork{}
	for name := range dirty {
		if work := p.hub.Work(name); p.needsPlan(name, work) {
			works[name] = work
			all = p.noteCarrier(name, work) || all
		} else if plan := p.plans[name]; plan != nil && plan.usesRecord() {
			p.claim(name, plan)
		}
	}
	if all {
		works = p.everyWork()
		p.planCarriers(works)
	}
	for name, work := range works {
		p.install(name, p.planWork(name, work))
	}
}

func (p *planner) needsPlan(name string, work *workv1.ManifestWork) bool {
	plan := p.plans[name]
	switch {
	case work == nil:
		return (plan != nil) != p.vanished(name) || plan != nil && plan.work != nil
	case work.DeletionTimestamp != nil:
		return plan != nil
	}
	return plan == nil || !sameInputs(plan.work, work)
}

// vanished reports whether a work that isn't on the hub has a sheet that waits for its return.
func (p *planner) vanished(name string) bool {
	return slices.ContainsFunc(p.sheets.Of(name), func(sheet *inventory.Sheet) bool { return sheet.DeletionTimestamp == nil })
}

// noteCarrier reads a changed work's sets, and reports whether other works may be affected.
func (p *planner) noteCarrier(name string, work *workv1.ManifestWork) bool {
	before, was := p.carried[name]
	if was && sameInputs(before.work, work) {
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
func (p *planner) everyWork() map[string]*workv1.ManifestWork {
	works := map[string]*workv1.ManifestWork{}
	for name := range p.plans {
		works[name] = nil
	}
	for _, sheet := range p.sheets.All() {
		works[sheet.Spec.ManifestWorkName] = nil
	}
	for _, work := range p.hub.Works() {
		works[work.Name] = work
	}
	for name, work := range works {
		if plan := p.plans[name]; plan == nil || !sameInputs(plan.work, work) {
			p.noteCarrier(name, work)
		}
	}
	return works
}

func (p *planner) install(name string, next *plan) {
	previous := p.plans[name]
	if p.plans[name] = next; next == nil {
		delete(p.plans, name)
	}
	if delete(p.blind, name); next != nil && next.blind() {
		p.blind[name] = true
	}
	p.claim(name, next)
	var refs []spoke.Ref
	if next != nil && next.rendered != nil {
		for _, object := range next.rendered.Objects {
			if object.Err == nil {
				refs = append(refs, spoke.Ref{Key: object.Key, Version: object.Kind.Version})
			}
		}
	}
	// What the sheets list is followed first, so that an object which leaves the plan stays known.
	p.followSheets(name)
	p.objects.Follow(spoke.Follower{Work: name}, refs)
	carriers := p.indexTarget(name, next)
	if samePlan(previous, next) {
		return
	}
	p.changed(name)
	signal(p.reportDue)
	for _, carrier := range carriers {
		p.changed(carrier)
	}
}

// followSheets watches all that a work's sheets list.
func (p *planner) followSheets(name string) {
	sheets := p.sheets.Of(name)
	if p.hub.Work(name) != nil {
		sheets = p.sheets.With(name)
	}
	var refs []spoke.Ref
	for _, sheet := range sheets {
		for key, item := range sheet.Items {
			refs = append(refs, spoke.Ref{Key: key, Version: item.Version})
		}
	}
	p.objects.Follow(spoke.Follower{Work: name, For: "inventory"}, refs)
}

func samePlan(a, b *plan) bool {
	if a == nil || b == nil {
		return a == b
	}
	return sameInputs(a.work, b.work) && a.holdText() == b.holdText() && a.outdated == b.outdated && reflect.DeepEqual(a.rendered, b.rendered)
}

// indexTarget files a work under the carriers whose verdicts may depend on it, and returns those, old and new.
func (p *planner) indexTarget(name string, plan *plan) []string {
	now := map[string]bool{}
	if plan != nil && plan.work != nil {
		for carrier, c := range p.carried {
			if slices.ContainsFunc(c.sets, func(set *render.Set) bool { return set.Selects(plan.work) }) {
				now[carrier] = true
			}
		}
		for _, carrier := range p.recordedCarriers(name) {
			now[carrier] = true
		}
		delete(now, name)
	}
	affected := slices.Collect(maps.Keys(now))
	for carrier, targets := range p.targets {
		if targets[name] && !now[carrier] {
			affected = append(affected, carrier)
			if delete(targets, name); len(targets) == 0 {
				delete(p.targets, carrier)
			}
		}
	}
	for carrier := range now {
		if p.targets[carrier] == nil {
			p.targets[carrier] = map[string]bool{}
		}
		p.targets[carrier][name] = true
	}
	return affected
}
