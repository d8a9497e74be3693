package agent

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// outcome is how the sets of other works fare in one work, as of its last pass.
type outcome struct {
	// sets are the digests of the sets that patched it.
	sets map[render.SetID]string
	// concerns are, by carrier, about the objects that it patches or stopped patching.
	concerns map[string][]health.Concern
}

func patchersOf(plan *planner.Plan) map[render.SetID]string {
	sets := map[render.SetID]string{}
	for _, use := range plan.Rendered.Sets {
		if len(use.Matched) > 0 && use.ID.Carrier != "" && use.ID.Carrier != plan.Work.Name {
			sets[use.ID] = use.Digest
		}
	}
	return sets
}

// outcomeOf also strikes a carrier from the record of an object that is healthy again without it.
func outcomeOf(plan *planner.Plan, draft *inventory.Draft, report apply.Report, verdict health.Verdict) *outcome {
	if !plan.Writes() {
		return nil
	}
	result := &outcome{sets: patchersOf(plan), concerns: map[string][]health.Concern{}}
	for i := range plan.Rendered.Objects {
		object := &plan.Rendered.Objects[i]
		carriers, concern := draft.Note(object.Key).Carriers, verdict.Objects[object.Key]
		if object.Err != nil {
			carriers, concern = object.Carriers(plan.Work.Name), health.Concern{State: health.Degraded, Message: object.Key.Name + ": " + object.Err.Error()}
		}
		if len(carriers) == 0 {
			continue
		}
		if trouble := report.Troubles[object.Key]; trouble.State > concern.State {
			concern = trouble
		}
		if concern.State == health.Healthy {
			draft.Amend(object.Key, func(note *inventory.Note) { note.Carriers = object.Carriers(plan.Work.Name) })
			continue
		}
		concern.Message = "work " + plan.Work.Name + ": " + concern.Message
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
	for _, carrier := range a.planner.CarriersOf(work) {
		a.queue.Add(carrier)
	}
}

// concernsOfCarrier judges a work by what its sets do to other works. They aren't known until each of
// those has had a pass since the agent started.
func (a *Agent) concernsOfCarrier(carrier string) (concerns []health.Concern, known bool) {
	concerns, targets := idleRules(a.planner.CarriedUsage(carrier)), a.planner.TargetsOf(carrier)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, target := range targets {
		name := target.Work.Name
		last, passed := a.outcomes[name]
		waiting := health.Concern{State: health.Progressing, Message: "work " + name + " has yet to apply this work's sets"}
		switch {
		case target.Complete:
		case slices.Contains(target.Culprits, carrier) && !target.Waiting():
			concerns = append(concerns, health.Concern{State: health.Degraded, Message: fmt.Sprintf("work %s is held: %v", name, target.Hold)})
		case target.Hold != nil:
			if target.Touched {
				waiting.Message += ": it is held"
				concerns = append(concerns, waiting)
			}
		case target.Outdated:
			return nil, false
		case !passed:
			if target.Touched {
				return nil, false
			}
		case !maps.Equal(carriedBy(carrier, last.sets), carriedBy(carrier, patchersOf(target.Plan))):
			concerns = append(concerns, waiting)
		default:
			concerns = append(concerns, last.concerns[carrier]...)
		}
	}
	return concerns, true
}

// idleRules lists what patches nothing, which is no fault but may be a typo.
func idleRules(usage []planner.Usage) (notes []health.Concern) {
	for _, u := range usage {
		if u.Selected == 0 {
			notes = append(notes, health.Concern{Message: "set " + u.Set.ID.Name + " selects no work"})
		} else if len(u.Unmatched) > 0 {
			notes = append(notes, health.Concern{Message: "set " + u.Set.ID.Name + ": no object matches " + health.Summarize(u.Unmatched)})
		}
	}
	return notes
}

func carriedBy(carrier string, sets map[render.SetID]string) map[render.SetID]string {
	sets = maps.Clone(sets)
	maps.DeleteFunc(sets, func(id render.SetID, _ string) bool { return id.Carrier != carrier })
	return sets
}
