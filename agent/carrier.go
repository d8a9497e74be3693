package agent

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/health"
)

// outcome is how the sets of other works fare in one work, as of its last pass.
type outcome struct {
	// sets are the digests of the sets that patched it.
	sets map[render.SetID]string
	// concerns are, by carrier, about the objects that it patches or stopped patching.
	concerns map[string][]health.Concern
}

func patchersOf(plan *plan) map[render.SetID]string {
	sets := map[render.SetID]string{}
	for _, use := range plan.rendered.Sets {
		if len(use.Matched) > 0 && use.ID.Carrier != "" && use.ID.Carrier != plan.work.Name {
			sets[use.ID] = use.Digest
		}
	}
	return sets
}

// outcomeOf also strikes a carrier from the record of an object that is healthy again without it.
func outcomeOf(plan *plan, draft *inventory.Draft, report apply.Report, verdict health.Verdict) *outcome {
	if !plan.writes() {
		return nil
	}
	result := &outcome{sets: patchersOf(plan), concerns: map[string][]health.Concern{}}
	for i := range plan.rendered.Objects {
		object := &plan.rendered.Objects[i]
		carriers, concern := draft.Note(object.Key).Carriers, verdict.Objects[object.Key]
		if object.Err != nil {
			carriers, concern = object.Carriers(plan.work.Name), health.Concern{State: health.Degraded, Message: object.Key.Name + ": " + object.Err.Error()}
		}
		if len(carriers) == 0 {
			continue
		}
		if trouble := report.Troubles[object.Key]; trouble.State > concern.State {
			concern = trouble
		}
		if concern.State == health.Healthy {
			draft.Amend(object.Key, func(note *inventory.Note) { note.Carriers = object.Carriers(plan.work.Name) })
			continue
		}
		concern.Message = "work " + plan.work.Name + ": " + concern.Message
		for _, carrier := range carriers {
			result.concerns[carrier] = append(result.concerns[carrier], concern)
		}
	}
	return result
}

// publish stores a work's outcome, or drops it if nil, and has the carriers judged again.
func (a *Agent) publish(work string, next *outcome) {
	a.mu.Lock()
	previous, had := a.outcomes[work]
	if delete(a.outcomes, work); next != nil {
		a.outcomes[work] = *next
	}
	a.mu.Unlock()
	if next == nil && !had || next != nil && had && reflect.DeepEqual(previous, *next) {
		return
	}
	for _, carrier := range a.planner.carriersOf(work) {
		a.queue.Add(carrier)
	}
}

// concernsOfCarrier judges a work by what its sets do to other works. They aren't known until each of
// those has had a pass since the agent started.
func (a *Agent) concernsOfCarrier(carrier string) (concerns []health.Concern, known bool) {
	targets := a.planner.targetsOf(carrier)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, target := range targets {
		name := target.work.Name
		last, passed := a.outcomes[name]
		waiting := health.Concern{State: health.Progressing, Message: "work " + name + " has yet to apply this work's sets"}
		cause, bySet := errors.AsType[*render.SetError](target.hold)
		switch {
		case target.complete:
		case bySet && cause.Set.Carrier == carrier && !target.waiting():
			concerns = append(concerns, health.Concern{State: health.Degraded, Message: fmt.Sprintf("work %s is held: %v", name, cause)})
		case target.hold != nil:
			if target.touched {
				waiting.Message += ": it is held"
				concerns = append(concerns, waiting)
			}
		case target.outdated:
			return nil, false
		case !passed:
			if target.touched {
				return nil, false
			}
		case !maps.Equal(carriedBy(carrier, last.sets), carriedBy(carrier, patchersOf(target.plan))):
			concerns = append(concerns, waiting)
		default:
			concerns = append(concerns, last.concerns[carrier]...)
		}
	}
	return concerns, true
}

func carriedBy(carrier string, sets map[render.SetID]string) map[render.SetID]string {
	sets = maps.Clone(sets)
	maps.DeleteFunc(sets, func(id render.SetID, _ string) bool { return id.Carrier != carrier })
	return sets
}

// target is a work that a carrier's sets select, or did.
type target struct {
	*plan
	// touched is false if the sets neither could patch nor have patched any of its objects.
	touched bool
}

func (p *planner) targetsOf(carrier string) []target {
	p.mu.Lock()
	defer p.mu.Unlock()
	var targets []target
	for _, name := range slices.Sorted(maps.Keys(p.targets[carrier])) {
		plan := p.plans[name]
		touched := slices.Contains(p.recordedCarriers(name), carrier)
		if plan.rendered != nil {
			touched = touched || len(carriedBy(carrier, patchersOf(plan))) > 0
		} else if sheet := p.sheets.Latest(name); sheet != nil {
			for key := range sheet.Items {
				touched = touched || slices.ContainsFunc(p.carried[carrier].sets, func(set *render.Set) bool { return set.CouldSelect(key) })
			}
		}
		targets = append(targets, target{plan, touched})
	}
	return targets
}

// recordedCarriers returns the works whose sets patched this one, as far as its sheet tells.
func (p *planner) recordedCarriers(name string) []string {
	sheet := p.sheets.Latest(name)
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

func (p *planner) carriersOf(name string) []string {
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
