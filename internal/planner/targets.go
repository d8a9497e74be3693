package planner

import (
	"maps"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/render"
)

// Target is a work that a carrier's sets select, or did.
type Target struct {
	*Plan
	// Touched is false if the sets neither could patch nor have patched any of its objects.
	Touched bool
}

// TargetsOf returns a carrier's targets, by name.
func (p *Planner) TargetsOf(carrier string) []Target {
	p.mu.Lock()
	defer p.mu.Unlock()
	var targets []Target
	for _, name := range slices.Sorted(maps.Keys(p.targets[carrier])) {
		plan := p.plans[name]
		touched := slices.Contains(p.recordedCarriers(name), carrier)
		if plan.Rendered != nil {
			touched = touched || slices.ContainsFunc(plan.Rendered.Patchers(name), func(set render.SetID) bool { return set.Carrier == carrier })
		} else if sheet := p.config.Sheets.Latest(name); sheet != nil {
			for key := range sheet.Items {
				touched = touched || slices.ContainsFunc(p.carried[carrier].sets, func(set *render.Set) bool { return set.CouldSelect(key) })
			}
		}
		targets = append(targets, Target{plan, touched})
	}
	return targets
}

// CarriersOf returns the works that have the named one as a target.
func (p *Planner) CarriersOf(name string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var carriers []string
	for carrier, targets := range p.targets {
		if targets[name] {
			carriers = append(carriers, carrier)
		}
	}
	return carriers
}

// indexTarget files a work under the carriers whose verdicts may depend on it, and returns those, old and new.
func (p *Planner) indexTarget(name string, plan *Plan) []string {
	now := map[string]bool{}
	if plan != nil && plan.Work != nil {
		for carrier, c := range p.carried {
			if slices.ContainsFunc(c.sets, func(set *render.Set) bool { return set.Selects(plan.Work) }) {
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

// recordedCarriers returns the works whose sets patched this one, as far as its sheet tells.
func (p *Planner) recordedCarriers(name string) []string {
	sheet := p.config.Sheets.Latest(name)
	if sheet == nil {
		return nil
	}
	carriers := map[string]bool{}
	for _, set := range sheet.Record.Sets {
		carriers[set.Carrier] = true
	}
	for _, note := range sheet.Record.Notes {
		for _, carrier := range note.Carriers {
			carriers[carrier] = true
		}
	}
	delete(carriers, "")
	return slices.Collect(maps.Keys(carriers))
}
