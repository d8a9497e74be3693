package agent

import (
	"cmp"
	"slices"
	"strings"

	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/apply/tier"
	"github.com/bespoke-agent/bespoke/manifest"
)

// writes reports whether the plan is one to apply.
func (p *plan) writes() bool { return p.rendered != nil && !p.complete }

// usesRecord reports whether the work keeps claims that it doesn't render now: all of them if it
// writes nothing, and those of the objects that a faulty manifest may stand for.
func (p *plan) usesRecord() bool {
	return !p.writes() || slices.ContainsFunc(p.rendered.Objects, func(object render.Object) bool { return object.Err != nil })
}

// claim enters a work's claims in the ledger.
func (p *planner) claim(name string, plan *plan) {
	if plan == nil {
		p.claims.Replace(name, nil)
		return
	}
	sheet := p.sheets.Latest(name)
	if sheet == nil && !plan.writes() {
		// The sheet is being made anew. Until then, the claims that the ledger has stand.
		p.claims.Freeze(name)
		return
	}
	base := tier.Claim{Work: name, Name: name, Vanished: plan.work == nil}
	if plan.work != nil {
		base.Created = plan.work.CreationTimestamp.Time
		if _, set, found := strings.Cut(plan.work.Labels[workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey], "."); found {
			base.Name = set
		}
	}
	claims := map[manifest.Key]tier.Claim{}
	if sheet != nil && plan.usesRecord() {
		recordedClaims(claims, base, plan, sheet)
	}
	if plan.writes() {
		renderedClaims(claims, base, plan, sheet)
	}
	p.claims.Replace(name, claims)
}

func recordedClaims(claims map[manifest.Key]tier.Claim, claim tier.Claim, plan *plan, sheet *inventory.Sheet) {
	// OCM's agent leaves neither digests nor strategies, but a Complete work still says what they were.
	rendered := map[manifest.Key]render.Object{}
	if plan.complete && plan.rendered != nil {
		for _, object := range plan.rendered.Objects {
			rendered[object.Key] = object
		}
	}
	claim.Frozen, claim.Tier = true, sheet.Record.Tier
	for key := range sheet.Items {
		note := sheet.Record.Notes[inventory.IDOf(key)]
		claim.Was, claim.Manager, claim.Inherits = note.Standing, note.Manager, !note.Orphan
		claim.Strategy, claim.Digest = cmp.Or(note.Strategy, workv1.UpdateStrategyTypeUpdate), rendered[key].Digest
		if plan.work != nil {
			options := manifest.OptionsFor(&plan.work.Spec, key)
			if claim.Inherits = claim.Inherits && !options.Orphan; sheet.Record.Work == "" {
				claim.Strategy, claim.Manager = options.Strategy, options.ServerSideApply.FieldManager
			}
		}
		if note.Standing != "" && claim.Strategy != workv1.UpdateStrategyTypeReadOnly {
			claims[key] = claim
		}
	}
}

func renderedClaims(claims map[manifest.Key]tier.Claim, claim tier.Claim, plan *plan, sheet *inventory.Sheet) {
	claim.Tier = plan.rendered.Settings.Tier
	for i := range plan.rendered.Objects {
		object := &plan.rendered.Objects[i]
		options := manifest.OptionsFor(&plan.work.Spec, object.Key, object.Source)
		if object.Err != nil {
			continue
		}
		if options.Strategy == workv1.UpdateStrategyTypeReadOnly {
			delete(claims, object.Key)
			continue
		}
		claim.Digest, claim.Keys = object.Digest, tier.NamespaceKeys(object.Key, object.JSON)
		claim.Inherits = !options.Orphan && plan.work.Spec.Executor == nil
		claim.Strategy, claim.Manager, claim.Was = options.Strategy, options.ServerSideApply.FieldManager, ""
		if sheet != nil {
			claim.Was = sheet.Record.Notes[inventory.IDOf(object.Key)].Standing
		}
		if claim.Access = tier.Granted; plan.work.Spec.Executor != nil {
			claim.Access = tier.Unchecked
		}
		claims[object.Key] = claim
	}
}
