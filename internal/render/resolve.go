package render

import (
	"maps"
	"slices"
)

// ResolvedSets are the sets that a cluster's works are rendered against.
type ResolvedSets struct {
	// Sets has those of held carriers made invalid, so that they hold the works which they would patch.
	Sets []*Set
	// Held are the carriers that can't be rendered, with the cause.
	Held map[string]error
}

// HeldCarrierError is what is wrong with a set whose carrier is held.
type HeldCarrierError struct {
	Carrier string
	// Cause is not unwrapped, since it is about another work.
	Cause error
}

func (e *HeldCarrierError) Error() string { return "its carrier, work " + e.Carrier + ", is held" }

// ResolveSets finds the carriers that are held; try renders one against the sets so far. Holding one carrier may
// hold the next, so it goes in rounds, each of which tries all against the same sets.
func ResolveSets(sets []*Set, carriers []string, try func(resolved ResolvedSets, carrier string) error) ResolvedSets {
	resolved := ResolvedSets{Sets: sets}
	for {
		held := map[string]error{}
		for _, carrier := range carriers {
			if resolved.Held[carrier] != nil {
				continue
			}
			cause := try(resolved, carrier)
			if cause != nil {
				held[carrier] = cause
			}
		}
		if len(held) == 0 {
			return resolved
		}
		maps.Copy(held, resolved.Held)
		resolved = ResolvedSets{Sets: slices.Clone(resolved.Sets), Held: held}
		for i, set := range resolved.Sets {
			if cause := held[set.ID.Carrier]; cause != nil && set.Shared() {
				resolved.Sets[i] = set.Failing(&HeldCarrierError{Carrier: set.ID.Carrier, Cause: cause})
			}
		}
	}
}
