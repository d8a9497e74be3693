package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// Usage is what a set does across all works.
type Usage struct {
	Set *render.Set
	// Selected counts the works that it selects, and Works are those in which a rule matches.
	Selected int
	Works    []v1alpha1.WorkMatch
	// Unmatched are the rules that select this cluster and match no object of any work.
	Unmatched []string
	// Failures say which works it holds.
	Failures []string
}

// HubUsage returns what each of the hub's sets does, or nothing while that isn't known.
func (p *Planner) HubUsage() map[*hubclient.Set]Usage {
	defer p.lockAndRefresh()()
	if !p.view.connected || len(p.slow.jobs) > 0 || len(p.view.hubSets) == 0 {
		return nil
	}
	usage, works := map[*hubclient.Set]Usage{}, slices.Sorted(maps.Keys(p.plans))
	for _, set := range p.view.hubSets {
		usage[set.source] = p.usageIn(works, set.compiled)
	}
	return usage
}

// CarriedUsage returns what each of a work's sets that can patch other works does.
func (p *Planner) CarriedUsage(carrier string) (usage []Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, set := range p.carried[carrier].sets {
		usage = append(usage, p.usageIn(append(slices.Sorted(maps.Keys(p.targets[carrier])), carrier), set))
	}
	return usage
}

func (p *Planner) usageIn(works []string, set *render.Set) Usage {
	u, matched := Usage{Set: set}, map[string]bool{}
	for _, name := range works {
		plan := p.plans[name]
		if cause, bySet := errors.AsType[*render.SetError](plan.Hold); bySet && cause.Set == set.ID {
			u.Failures = append(u.Failures, fmt.Sprintf("work %s: %v", name, cause))
		}
		if plan.Work == nil || !set.Selects(plan.Work) {
			continue
		}
		if u.Selected++; plan.Rendered == nil {
			continue
		}
		for _, use := range plan.Rendered.Sets {
			if use.ID != set.ID {
				continue
			}
			if len(use.Matched) > 0 {
				u.Works = append(u.Works, v1alpha1.WorkMatch{Name: name, Rules: use.Matched})
			}
			for _, rule := range use.Matched {
				matched[rule] = true
			}
			u.Unmatched = append(u.Unmatched, use.Unmatched...)
		}
	}
	slices.Sort(u.Unmatched)
	u.Unmatched = slices.DeleteFunc(slices.Compact(u.Unmatched), func(rule string) bool { return matched[rule] })
	return u
}
