package planner

import "slices"

// indexTargets files a work under the carriers whose verdicts may depend on it.
func (s *state) indexTargets(e *entry) {
	for _, carrier := range e.carriedBy {
		delete(s.targets[carrier], e)
		if len(s.targets[carrier]) == 0 {
			delete(s.targets, carrier)
		}
	}
	e.carriedBy = nil
	if !e.live() {
		return
	}
	names := e.recordedCarriers()
	for _, set := range e.patchers {
		names = append(names, set.Carrier)
	}
	for carrier := range s.carriers {
		if selects(carrier.sets, e.work) {
			names = append(names, carrier.name)
		}
	}
	slices.Sort(names)
	e.carriedBy = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == e.name })
	for _, carrier := range e.carriedBy {
		if s.targets[carrier] == nil {
			s.targets[carrier] = entrySet{}
		}
		s.targets[carrier].set(e, true)
	}
}

// recordedCarriers returns the works whose sets patched this one, as far as its record tells.
func (o observation) recordedCarriers() (carriers []string) {
	if o.applied == nil {
		return nil
	}
	for _, set := range o.applied.Record.Sets {
		carriers = append(carriers, set.Carrier)
	}
	for _, state := range o.applied.Record.Objects {
		for _, carrier := range state.Carriers {
			if !slices.Contains(carriers, carrier) {
				carriers = append(carriers, carrier)
			}
		}
	}
	return carriers
}
