package render

import (
	"context"
	"errors"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/expression"
)

// CarriersAtFault returns the other works that are to blame for the error that Work gave for an input: the
// carrier of the set that the error names, and each carrier without whose rules there is no error.
// If ctx ends, it returns those found so far, always with the named one, and an error that wraps the cause.
func CarriersAtFault(ctx context.Context, in Input, err error) ([]string, error) {
	var named string
	if cause, bySet := errors.AsType[*SetError](err); bySet {
		named = cause.Set.Carrier
	}
	// What a chart would yield without a carrier's values isn't at hand, so each that gave any is blamed.
	if cause, bySource := errors.AsType[*SourceError](err); bySource {
		return (&Object{Rules: cause.Rules}).Carriers(in.Work.Name), nil
	}
	// After a limit on time, a render without a carrier could succeed by chance and blame that carrier wrongly.
	limit, limited := errors.AsType[*expression.LimitError](err)
	byClock := limited && limit.ByClock
	var carriers []string
	for _, set := range in.Sets {
		if carrier := set.ID.Carrier; carrier != "" && carrier != in.Work.Name && set.Selects(in.Work) {
			carriers = append(carriers, carrier)
		}
	}
	slices.Sort(carriers)
	var blamed []string
	for _, carrier := range slices.Compact(carriers) {
		if carrier == named {
			blamed = append(blamed, carrier)
			continue
		}
		if byClock || ctx.Err() != nil {
			continue
		}
		in.Skip = func(rule RuleID) bool { return rule.Set.Carrier == carrier }
		if _, err := Work(ctx, in); err == nil {
			blamed = append(blamed, carrier)
		}
	}
	return blamed, stopped(ctx)
}
