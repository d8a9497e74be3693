package render

import (
	"maps"
	"slices"
)

// Stock is the sets that a cluster's works are rendered against.
type Stock struct {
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

// NewStock finds the carriers that are held; try renders one against a stock. Holding one carrier may
// hold the next, so it goes in rounds, each of which tries all against the same sets.
func NewStock(sets []*Set, carriers []string, try func(stock Stock, carrier string) error) Stock {
	stock := Stock{Sets: sets}
	for {
		held := map[string]error{}
		for _, carrier := range carriers {
			if stock.Held[carrier] != nil {
				continue
			}
			cause := try(stock, carrier)
			if cause != nil {
				held[carrier] = cause
			}
		}
		if len(held) == 0 {
			return stock
		}
		maps.Copy(held, stock.Held)
		stock = Stock{Sets: slices.Clone(stock.Sets), Held: held}
		for i, set := range stock.Sets {
			if cause := held[set.ID.Carrier]; cause != nil && set.Shared() {
				stock.Sets[i] = set.Failing(&HeldCarrierError{Carrier: set.ID.Carrier, Cause: cause})
			}
		}
	}
}
