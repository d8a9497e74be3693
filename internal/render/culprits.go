package render

import (
	"errors"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/expression"
)

// Culprits returns the other works that are to blame for the error that Work gave for an input: the
// carrier of the set that the error names, and each carrier without whose rules there is no error.
func Culprits(in Input, err error) []string {
	var named string
	if cause, bySet := errors.AsType[*SetError](err); bySet {
		named = cause.Set.Carrier
	}
	// Another try might end in time by chance.
	limit, limited := errors.AsType[*expression.LimitError](err)
	byClock := limited && limit.ByClock
	var carriers []string
	for _, set := range in.Sets {
		if carrier := set.ID.Carrier; carrier != "" && carrier != in.Work.Name && set.Selects(in.Work) {
			carriers = append(carriers, carrier)
		}
	}
	slices.Sort(carriers)
	return slices.DeleteFunc(slices.Compact(carriers), func(carrier string) bool {
		if carrier == named || byClock {
			return carrier != named
		}
		in.Skip = func(rule RuleID) bool { return rule.Set.Carrier == carrier }
		_, err := Work(in)
		return err != nil
	})
}
