package planner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// PlanDeleted renders a deleted work, for its hooks. The work has no plan and no claims, so the caller waits
// for the pool. A hook must not run without the patches of one of the sets that last patched the work.
// The plan has a Hold if the work waits for something that is expected to come. Any other failure is an error.
func (p *Planner) PlanDeleted(ctx context.Context, work *workv1.ManifestWork, lastSets []inventory.Set) (*Plan, error) {
	snapshot := p.Snapshot()
	if hold := p.whySetsAreUnknown(snapshot, lastSets); hold != nil {
		return &Plan{Work: work, Hold: hold}, nil //nolint:nilerr // the plan has it
	}
	in := render.Input{Work: work, Kinds: p.config.Kinds, Cluster: render.Cluster{Name: p.config.ClusterName}}
	in.Cluster.Managed, in.Cluster.Err = p.config.Hub.Cluster()
	for _, set := range snapshot.hubSets {
		in.Sets = append(in.Sets, set.compiled)
	}
	snapshot.works.Ascend(func(other Work) bool {
		in.Sets = append(in.Sets, other.sets...)
		return true
	})
	in.Sets = slices.DeleteFunc(in.Sets, func(set *render.Set) bool { return !set.Selects(work) })

	outcome := p.pool.run(ctx, &job{input: in})
	if outcome == nil {
		return nil, ctx.Err()
	}
	// A missing set is not waited for, since it may have been deleted with the work.
	if _, fetching := errors.AsType[*fetch.WaitError](outcome.hold); fetching || unanswered(outcome.hold) {
		return &Plan{Work: work, Hold: outcome.hold, Reads: outcome.reads}, nil
	}
	if outcome.hold != nil {
		return nil, outcome.hold
	}
	patchers := outcome.rendered.Patchers(work.Name)
	for _, set := range lastSets {
		if !slices.Contains(patchers, render.SetID(set)) {
			return nil, &render.SetError{Set: render.SetID(set), Err: errors.New("which last patched this work, is gone")}
		}
	}
	return &Plan{Work: work, Rendered: outcome.rendered}, nil
}

// whySetsAreUnknown tells sets that the snapshot has yet to take in from sets that are gone.
func (p *Planner) whySetsAreUnknown(snapshot *Snapshot, lastSets []inventory.Set) error {
	if sets, err := p.config.Hub.Sets(); !snapshot.HasSets(sets, err) {
		return cmp.Or(err, errPending)
	}
	for _, set := range lastSets {
		if carrier := snapshot.Work(set.Carrier); carrier.Pending && !carrier.CarriesSets() {
			return errPending
		}
	}
	return nil
}
