package planner

import (
	"cmp"
	"maps"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// usesRecord reports whether the work keeps claims that it doesn't render now: all of them if it
// writes nothing, and those of the objects that a faulty manifest may stand for.
func (p *Plan) usesRecord() bool {
	return !p.Writes() || slices.ContainsFunc(p.Rendered.Objects, func(object render.Object) bool { return object.Err != nil })
}

func (p *Plan) listedClaims() map[manifest.Key]tier.Claim {
	if p.Work == nil {
		return map[manifest.Key]tier.Claim{}
	}
	listed := p.Listed
	if p.Writes() && p.Rendered.Ordered {
		listed = slices.DeleteFunc(listedIn(p.Rendered), func(object render.Object) bool { return object.Hook == nil })
	}
	return tier.ListedClaims(p.Work, listed)
}

// awaitsRollback reports whether the work runs another revision than its plan has, as after a restart.
func (u update) awaitsRollback() bool {
	plan := u.after.Plan
	return plan != nil && u.applied != nil && !plan.RolledBack() && plan.Attempt != "" && plan.Attempt == u.applied.Record.Rollback.Attempt
}

// claim enters a work's claims in the ledger.
func (u update) claim(ledger *tier.Ledger) {
	name, plan, appliedWork := u.after.Name, u.after.Plan, u.applied
	if plan == nil && u.live() {
		// Until its first render, a work has the claims that it recorded.
		plan = &Plan{Work: u.work}
	} else if plan != nil && plan == u.before.Plan && !plan.usesRecord() && !u.awaitsRollback() && !u.before.unstarted && !u.after.unstarted {
		return
	}
	switch {
	case plan == nil:
		ledger.Replace(name, nil)
	case appliedWork == nil && !plan.Writes():
		// The AppliedManifestWork is being made anew. Until then, the claims that the ledger has stand.
		ledger.Freeze(name, plan.listedClaims())
	case appliedWork == nil:
		claims := tier.Claims(plan.Work, plan.Rendered)
		maps.Copy(claims, plan.listedClaims())
		ledger.Replace(name, claims)
	default:
		claims := plan.listedClaims()
		if plan.Writes() {
			for key, claim := range tier.Claims(plan.Work, plan.Rendered) {
				claim.Was = tier.Standing(appliedWork.Record.State(key).Standing)
				if u.after.unstarted {
					claim.RunningTier = appliedWork.Record.Tier
				}
				claims[key] = claim
			}
		}
		if plan.usesRecord() || u.awaitsRollback() || u.after.unstarted {
			addRecorded(claims, name, plan, appliedWork)
		}
		ledger.Replace(name, claims)
	}
}

// addRecorded adds the claims that the AppliedManifestWork records and the plan doesn't write.
func addRecorded(claims map[manifest.Key]tier.Claim, name string, plan *Plan, appliedWork *inventory.AppliedWork) {
	// OCM's agent leaves neither digests nor strategies, but a Complete work still says what they were.
	digests := map[manifest.Key]string{}
	if plan.Rendered != nil {
		for _, object := range plan.Rendered.Objects {
			if object.Err == nil {
				digests[object.Key] = object.Digest
			}
		}
	}
	claim := tier.Claim{Work: name, Name: name, Vanished: true, Deleting: plan.Deleting}
	if plan.Work != nil {
		claim = tier.By(plan.Work)
	}
	claim.Frozen, claim.Tier = true, appliedWork.Record.Tier
	for key := range appliedWork.Items {
		digest, rendered := digests[key]
		if rendered && plan.Writes() {
			continue
		}
		state := appliedWork.Record.State(key)
		claim.Was, claim.Manager, claim.Inherits = tier.Standing(state.Standing), state.Manager, !state.Orphan
		claim.Strategy, claim.Digest = cmp.Or(state.Strategy, workv1.UpdateStrategyTypeUpdate), digest
		if plan.Work != nil {
			options := manifest.OptionsFor(&plan.Work.Spec, key)
			claim.Inherits = claim.Inherits && !options.Orphan
			if appliedWork.Record.Work == "" {
				claim.Strategy, claim.Manager = options.Strategy, options.ServerSideApply.FieldManager
			}
		}
		if state.Standing != "" && claim.Strategy != workv1.UpdateStrategyTypeReadOnly {
			claims[key] = claim
		}
	}
}
