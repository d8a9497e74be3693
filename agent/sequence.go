package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// surveyRetry is how soon the cluster is read again if a work's first step depends on a read that failed.
const surveyRetry = 3 * time.Second

// sequence is where a pass stands in a work's waves and hooks.
type sequence struct {
	order.Sequence
	applier *apply.Applier
	clock   clock.PassiveClock
	subject apply.Work
	pending *inventory.PendingUpdate
	// gate is set while the revision may not start.
	gate *health.Wait
	// excuse is set while a held work waits for a dependency, which may bring the value or the CRD that it is held for.
	excuse *health.Wait
	// repairsHeld says that the work is held by a fault that needn't be its own, so that what runs is still repaired.
	repairsHeld bool
	// restored is set for a rollback.
	restored *render.Result
	// stepwise is false while the gate is set, and for a work that is applied all at once or only observed.
	stepwise bool
	// skipped are the hooks that the sequence leaves out, by why it does, until that is announced.
	skipped map[string][]string
}

func stateIn(pending *inventory.PendingUpdate) order.State { return pending.Record.Order.State() }

func store(pending *inventory.PendingUpdate, state order.State) {
	pending.Record.Order = inventory.OrderOf(state)
}

// openSequence starts a revision if no gate keeps it waiting, or finds where it stands.
func (s *syncPass) openSequence(ctx context.Context, dependencies dependencies) *sequence {
	plan, subject, pending := s.plan, s.subject, s.pending
	seq := &sequence{applier: s.applier, clock: s.clock, subject: subject, pending: pending, skipped: map[string][]string{}}
	if !plan.Writes() {
		_, bySource := errors.AsType[*render.SourceError](plan.Hold)
		seq.excuse, seq.repairsHeld = dependencies.wait, !plan.Complete && (bySource || plan.HubUnanswered())
		return seq
	}
	seq.Objects = plan.Rendered.Objects
	last := stateIn(pending)
	var err error
	if last.Revision != plan.Revision && !plan.RolledBack() {
		// The window comes first, since a dependency may be waiting for the same one.
		seq.gate, err = s.awaitWindow(ctx)
		seq.gate = cmp.Or(seq.gate, dependencies.wait, s.setsGate())
	} else if s.state().setsLag.lowersTier {
		seq.gate = s.setsGate()
	}
	switch {
	case seq.gate != nil || err != nil:
	case plan.RolledBack():
		seq.restored = plan.Rendered
		if last.Revision != plan.Revision {
			store(pending, order.AtOnce(last, plan.Revision, contentOf(subject)))
		}
	case !plan.Rendered.Ordered:
		store(pending, order.AtOnce(last, plan.Revision, contentOf(subject)))
		pending.Record.DependsOn = nil
	default:
		err = seq.resume(ctx)
		seq.stepwise = err == nil
	}
	if err != nil {
		seq.gate = &health.Wait{Message: "Waiting to find out what is installed: " + err.Error()}
		s.unanswered = err.Error()
		s.next.Within(surveyRetry)
	}
	if seq.gate == nil && seq.restored == nil {
		pending.Record.Strategies = strategiesOf(subject)
	}
	return seq
}

// contentOf is keyed by the work's UID, so that it says nothing of a Secret. It starts with keyOf.
func contentOf(subject apply.Work) string {
	return keyOf(subject) + inventory.Fingerprint(subject.UID, subject.Rendered.Content)
}

func keyOf(subject apply.Work) string { return inventory.Fingerprint(subject.UID) }

// resume brings the stored state up to date with the revision, and with who has the work's workloads.
func (s *sequence) resume(ctx context.Context) error {
	state, now := stateIn(s.pending), s.clock.Now()
	if state.Revision != s.subject.Revision || state.Mode == order.Outranked {
		var err error
		if state, err = s.start(ctx, state); err != nil {
			return err
		}
	}
	s.Sequence = order.Of(s.subject.Rendered, state)
	if hooks := s.ToRun(state); len(hooks) > 0 && state.Failure == "" {
		lost, err := s.applier.LostWorkload(ctx, s.subject, s.pending)
		if err != nil {
			return err
		}
		if lost != "" && state.Mode == order.Run {
			state.Mode = order.Outranked
			for _, i := range hooks {
				s.skipped[lost] = append(s.skipped[lost], s.Name(i))
			}
		}
	}
	state.Since = min(state.Since, now.Unix())
	store(s.pending, s.Enter(state))
	return nil
}

// start looks at the cluster if the stored state can't tell whether the revision changes it.
func (s *sequence) start(ctx context.Context, last order.State) (order.State, error) {
	needsSurvey := !strings.HasPrefix(last.Content, keyOf(s.subject)) || last.Mode.Deletes()
	if last.Mode == order.Outranked && !needsSurvey {
		lost, err := s.applier.LostWorkload(ctx, s.subject, s.pending)
		if err != nil || lost != "" && last.Revision == s.subject.Revision {
			return last, err
		}
		// The hooks that were skipped are owed once the work has its workloads, unless those are as it wants them.
		needsSurvey = lost == ""
	}
	var survey *order.Survey
	if needsSurvey {
		found, err := s.applier.Survey(ctx, s.subject, s.pending)
		if err != nil {
			return last, err
		}
		survey = &found
	}
	charts, err := s.applier.NewCharts(ctx, s.subject, s.pending)
	if err != nil {
		return last, err
	}
	state := order.Start(last, s.subject.Revision, contentOf(s.subject), survey, charts, s.clock.Now())

	s.pending.Record.DependsOn = nil
	for _, dependency := range s.subject.Rendered.Policy.DependsOn {
		s.pending.Record.DependsOn = append(s.pending.Record.DependsOn, dependency.Name)
	}
	switch {
	case state.Serial == last.Serial:
	case state.Mode == order.Adopt:
		s.skipped["the cluster has this content already"] = s.HooksOf(manifest.PreInstall, manifest.PostInstall,
			manifest.PreUpgrade, manifest.PostUpgrade, manifest.PreSync, manifest.Sync, manifest.PostSync)
	case last.Installed < state.From:
		s.skipped["the work takes over what is installed, so no install hook runs"] = s.HooksOf(manifest.PreInstall, manifest.PostInstall)
	}
	return state, nil
}

// allowed returns what the pass may do now.
func (s *sequence) allowed() order.Stage {
	switch {
	case s.gate != nil || s.excuse != nil || s.repairsHeld:
		return s.Waiting()
	case s.restored != nil:
		return order.Restoring(s.restored)
	case !s.stepwise:
		return order.Stage{}
	}
	return s.Stage(stateIn(s.pending))
}

// wait returns nil if the work waits for no window, dependency, wave or hook.
func (s *sequence) wait() *health.Wait {
	if !s.stepwise {
		return s.gate
	}
	switch state := stateIn(s.pending); {
	case state.Failure != "":
		return &health.Wait{Failed: true, Message: state.Failure + "; it runs again when the work's content changes"}
	case s.Waits(state):
		return &health.Wait{Message: order.Waiting(s.Describe(s.Steps[state.Step]), state.Since)}
	}
	return nil
}

// describe adds to the judge's input what the work waits for, and the hooks that it never runs.
func (s *sequence) describe(in health.Input) health.Input {
	for _, note := range s.NeverRun() {
		in.Assessments = append(in.Assessments, health.Assessment{Message: note})
	}
	in.Wait = s.wait()
	if s.excuse != nil {
		in.Wait, in.Hold = s.excuse, &health.Hold{Message: s.excuse.Message + "; so far, " + in.Hold.Message, Waiting: !s.excuse.Failed}
	}
	if s.stepwise {
		in.StepBegan = time.Unix(s.pending.Record.Order.Since+1, 0) // rounded up, so that no deadline is shortened
	}
	return in
}

// advance takes in a pass's results, and reports whether another pass has more to do or to say.
func (s *sequence) advance(report apply.Report, verdict health.Verdict) bool {
	if !s.stepwise {
		return false
	}
	state := stateIn(s.pending)
	next := s.Next(state, func(i int) order.Result {
		object := &report.Objects[i]
		result, isHook := report.Hooks[i]
		if !isHook && s.Objects[i].Hook == nil {
			result.Done = object.Outcome == health.Applied || object.Outcome == health.Outranked
		}
		result.Healthy = verdict.Objects[object.Key].State == health.Healthy && report.ObjectAssessments[object.Key].State == health.Healthy
		return result
	}, s.clock.Now())
	store(s.pending, next)
	return next != state && s.Waits(state)
}

// announceSkipped must follow the write of the record, which the events are about.
func (p *pass) announceSkipped(appliedWork *inventory.AppliedWork, skipped map[string][]string) {
	const perEvent = 5
	for why, hooks := range skipped {
		for names := range slices.Chunk(hooks, perEvent) {
			p.appliedWorkEvent(appliedWork, "HookSkipped", "Work "+appliedWork.Spec.ManifestWorkName+" skips hook "+strings.Join(names, ", ")+": "+why)
		}
	}
	clear(skipped)
}
