package planner

import (
	"fmt"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// RollbackSuffix ends the Revision of a plan that stands in for a failed one.
const RollbackSuffix = "-rollback"

// substitute is what a work runs in place of one attempt.
type substitute struct {
	attempt  string
	restored *render.Result
}

// RollBack has a work planned with what was restored for it, for as long as it renders to the same attempt.
func (p *Planner) RollBack(name, attempt string, restored *render.Result) {
	p.expect(func(in *inbox) { in.substitutes[name] = &substitute{attempt, restored} })
}

// RolledBack reports whether the plan stands in for a failed one.
func (p *Plan) RolledBack() bool { return p.Rendered != nil && p.Rendered.Restored != nil }

func (s *state) observeRollback(name string, with *substitute) {
	if e := s.entries[name]; e != nil && e.live() {
		e.substitute = with
		s.replan(e)
		s.account(e)
	}
}

// rollBack puts a work's substitute in its plan if that is the attempt which failed, and otherwise drops it.
func (e *entry) rollBack(plan *Plan) {
	if plan.Rendered == nil {
		return
	}
	plan.Attempt = attemptOf(plan)
	if e.substitute == nil || e.substitute.attempt != plan.Attempt {
		e.substitute = nil
		return
	}
	restored := *e.substitute.restored
	restored.Settings, restored.Sets = plan.Rendered.Settings, plan.Rendered.Sets
	// A rollback gives back what the failed revision's tier has taken, and takes nothing itself.
	restored.Settings.Tier = max(restored.Settings.Tier, restored.Restored.Tier)
	plan.Rendered, plan.Revision = &restored, plan.Revision+RollbackSuffix
}

// attemptOf leaves out what can change with nobody changing the work: random values, and a kind that arrives.
func attemptOf(plan *Plan) string {
	if plan.Rendered.Policy.Rollback != v1alpha1.RollbackOnFailure {
		return ""
	}
	texts := policyText(plan.Rendered)
	for _, expansion := range plan.Rendered.Expansions {
		texts = append(texts, expansion.Digest)
	}
	for _, omission := range plan.Rendered.Omitted {
		texts = append(texts, omission.Key.String())
	}
	// An object that no rule matches follows from the generation or from its source.
	for i := range plan.Rendered.Objects {
		if object := &plan.Rendered.Objects[i]; len(object.Rules) > 0 {
			texts = append(texts, object.DigestWithoutRandom())
		}
	}
	return fmt.Sprint(plan.Work.Generation, "-", inventory.Fingerprint(plan.Work.UID, texts...))
}
