package planner

import (
	"context"
	"slices"
	"time"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// DryRun is a Planner that takes in changes only when it is asked to. One goroutine drives it.
type DryRun struct {
	*Planner
	state *state
	taken uint64
}

// DryRun returns a planner for copies of the hub, the inventory and the ledger. It starts from this one's plans, so that
// only what changes from now on is rendered, and it renders in this one's slots.
func (p *Planner) DryRun(ctx context.Context, config Config) *DryRun {
	d := &DryRun{Planner: New(config), state: newState(config.Limits, config.Kinds)}
	shared := *p.pool
	shared.fetcher, d.pool = config.Fetcher, &shared
	for _, work := range config.Hub.Works() {
		d.WorkChanged(work.Name)
	}
	for _, appliedWork := range config.Inventory.All() {
		d.WorkChanged(appliedWork.Spec.ManifestWorkName)
	}
	d.settle(ctx, p.Snapshot())
	return d
}

// Settle returns once every change so far is in the plans and the claims, or the context has ended.
func (d *DryRun) Settle(ctx context.Context) { d.settle(ctx, newSnapshot()) }

func (d *DryRun) settle(ctx context.Context, known *Snapshot) {
	for jobs := []*job{nil}; len(jobs) > 0 && ctx.Err() == nil; {
		in := d.take()
		d.state.now, d.state.change, d.taken = time.Now(), d.taken+1, in.last
		d.observe(d.state, in)
		d.publish(d.state, in)
		jobs = d.state.startJobs()
		for _, j := range jobs {
			if outcome := known.resultOf(j); outcome != nil {
				d.post(func(in *inbox) { in.finished[j] = outcome })
			} else {
				d.runJob(ctx, j)
			}
		}
	}
}

// resultOf returns what a job would come to, if the snapshot tells.
func (s *Snapshot) resultOf(j *job) *result {
	work := s.Work(j.entry.name)
	plan := work.Plan
	switch {
	case plan == nil || work.Pending || plan.Outdated || !manifest.SameInputs(plan.Work, j.input.Work):
		return nil
	case j.scan:
		return &result{sets: work.sets}
	case plan.Hold != nil:
		return &result{hold: plan.Hold, listed: plan.Listed, blamed: plan.Blamed, policy: plan.listedPolicy, reads: plan.Reads}
	case plan.RolledBack() || slices.ContainsFunc(j.input.Sets, func(set *render.Set) bool { return useOf(plan.Rendered, set.ID).Digest != set.Digest }):
		return nil
	}
	return &result{rendered: plan.Rendered, reads: plan.Reads}
}
