package agent

import (
	"cmp"
	"context"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
)

// step is what came of applying and judging the objects that have their turn.
type step struct {
	report  apply.Report
	judged  health.Input
	verdict health.Verdict
	// interrupted says that the work or another must be rendered first, so that there is nothing to report yet.
	interrupted bool
}

// takeSteps goes through a work's waves and hooks until one has to wait. A work without those has a single step.
func (s *syncPass) takeSteps(ctx context.Context, sequence *sequence, ofTargets []health.Assessment) (last step, err error) {
	subject := s.subject
	for more := true; more; more = sequence.advance(last.report, last.verdict) {
		subject.Stage = sequence.allowed()
		if last.report, err = s.apply(ctx, subject); err != nil {
			return last, err
		}
		s.announceSkipped(s.pending.Saved, sequence.skipped)
		if s.followsGenerated(last.report) || last.report.WaitsForRender {
			return step{interrupted: true}, nil
		}
		last.judged = sequence.describe(judgeInput(s.plan, s.work, last.report, ofTargets))
		last.judged.Rollback = rollbackOf(s.plan, s.pending.Record.Rollback, s.snapshot.Work(s.name).CarriesSets())
		last.judged.OthersWindow = s.outcomes.awaitWindow(s.snapshot, s.name)
		last.verdict = s.assess(ctx, last.judged)
	}
	last.interrupted = s.discoverKinds(ctx, subject.Stage)
	return last, nil
}

// apply repairs what the revision has yet to reach, and writes and prunes the rest. If the work is held or Complete, it
// only looks at its objects.
func (s *syncPass) apply(ctx context.Context, subject apply.Work) (report apply.Report, err error) {
	repairs, err := s.repairUnreached(ctx, subject, s.pending)
	switch {
	case err != nil:
		return report, err
	case s.plan.Writes():
		report, err = s.applier.Apply(ctx, subject, s.pending)
	default:
		report, err = s.applier.Observe(ctx, subject, s.pending)
	}
	report.Drifts = append(report.Drifts, repairs.Drifts...)
	s.account(report)
	s.next.Merge(report.Requeue)
	return report, err
}

// account counts what was done to a work's objects, and logs those that were left.
func (p *pass) account(report apply.Report) {
	p.metrics.applied(report)
	p.unanswered = cmp.Or(report.Unanswered, p.unanswered)
	for _, left := range report.Left {
		p.log.Info("Object left", "work", p.name, "detail", left)
	}
}
