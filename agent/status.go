package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// A status that flaps reaches the hub once a second. A rollout's few steps go at once.
const (
	statusInterval = time.Second
	statusBurst    = 4
)

// judgeInput gathers what the judge needs.
func judgeInput(p *planner.Plan, work *workv1.ManifestWork, report apply.Report, ofTargets []health.Assessment) health.Input {
	in := health.Input{
		Generation: work.Generation, Previous: work.Status,
		Objects: report.Objects, Frozen: report.Frozen && p.Hold == nil, Assessments: slices.Concat(report.Assessments, ofTargets), Drifts: report.Drifts,
		Overrides: overridesOf(p, work.Status), MaxStatusBytes: roomForStatus(work),
	}
	if p.Hold != nil {
		settings, _ := render.ReadSettings(work) // a malformed setting is the hold, or will be the next one
		in.ProgressDeadline = settings.ProgressDeadline
		in.Hold = &health.Hold{Message: p.Hold.Error(), Waiting: p.Waiting()}
		return in
	}
	in.ProgressDeadline, in.NeedsApproval = p.Rendered.Settings.ProgressDeadline, p.Rendered.Policy.Approval == v1alpha1.ApprovalRequired
	for _, entry := range p.Rendered.Entries {
		in.Entries = append(in.Entries, health.Entry(entry))
	}
	return in
}

// roomForStatus is what the rest of a work leaves of etcd's limit on an object.
func roomForStatus(work *workv1.ManifestWork) int {
	const limit, margin = 1536 << 10, 8 << 10
	rest := *work
	rest.Spec.Workload, rest.Status = workv1.ManifestsTemplate{}, workv1.ManifestWorkStatus{}
	text, _ := json.Marshal(&rest) // it came from JSON
	room := limit - margin - len(text)
	for _, m := range work.Spec.Workload.Manifests {
		room -= len(m.Raw) + len(",")
	}
	return max(room, 1)
}

func overridesOf(p *planner.Plan, previous workv1.ManifestWorkStatus) *health.Overrides {
	if _, missing := errors.AsType[*render.MissingSetError](p.Hold); missing {
		return &health.Overrides{Reason: v1alpha1.ReasonOverrideSetMissing, Message: p.Hold.Error()}
	}
	if _, failed := errors.AsType[*render.SetError](p.Hold); failed {
		return &health.Overrides{Reason: v1alpha1.ReasonOverrideFailed, Message: p.Hold.Error()}
	}
	if last := meta.FindStatusCondition(previous.Conditions, v1alpha1.ConditionOverridesApplied); p.Hold != nil && last != nil && last.Status == metav1.ConditionTrue {
		// A held work's objects stay as those rules left them.
		return &health.Overrides{Applied: true, Reason: last.Reason, Message: last.Message}
	}
	if p.Rendered == nil || len(p.Rendered.Sets) == 0 {
		return nil
	}
	var matched, unmatched []string
	for _, use := range p.Rendered.Sets {
		for _, rule := range use.Matched {
			matched = append(matched, use.ID.Name+"/"+rule)
		}
		for _, rule := range use.Unmatched {
			unmatched = append(unmatched, use.ID.Name+"/"+rule)
		}
	}
	message := "No rule applies on this cluster"
	if len(matched) > 0 {
		message = "Applied " + health.Summarize(matched)
	}
	if len(unmatched) > 0 {
		message += ". Matched no object here: " + health.Summarize(unmatched)
	}
	return &health.Overrides{Applied: true, Reason: v1alpha1.ReasonOverridesApplied, Message: message}
}

// probeResults are what the prober found out about a revision's objects.
type probeResults struct {
	revision string
	byKey    map[manifest.Key]*health.ProbeResult
}

// assess judges a work, looks at its pods if the verdict depends on them, and records what the next verdict needs.
func (s *syncPass) assess(ctx context.Context, in health.Input) health.Verdict {
	memory := health.Memory(s.pending.Record.Health)
	state := s.state()
	in.Memory, in.Now, in.Unstored = memory, s.clock.Now(), unstored(s.work, state.storing)
	known := &state.probeResults
	if known.revision != in.Memory.Revision || known.byKey == nil {
		*known = probeResults{in.Memory.Revision, map[manifest.Key]*health.ProbeResult{}}
	}
	judge := func() health.Verdict {
		for i := range in.Objects {
			in.Objects[i].Probe = known.byKey[in.Objects[i].Key]
		}
		return s.judge.Work(in)
	}
	verdict := judge()
	if len(verdict.Probes) > 0 {
		for _, request := range verdict.Probes {
			known.byKey[request.Key] = new(s.prober.Probe(ctx, request, in.Now))
		}
		verdict = judge()
	}
	if verdict.After > 0 {
		s.next.Within(verdict.After)
	}
	s.metrics.timeSuccess(state, s.work, memory, verdict)
	s.pending.Record.Health = inventory.Health(verdict.Memory)
	return verdict
}

// writeStatus puts a write off while the status flaps.
func (p *pass) writeStatus(ctx context.Context, work *workv1.ManifestWork, status workv1.ManifestWorkStatus, appliedWork *inventory.AppliedWork) error {
	if !p.hub.Connected() || equality.Semantic.DeepEqual(work.Status, status) {
		return nil
	}
	if latest := p.hub.Work(work.Name); latest == nil || latest.ResourceVersion != work.ResourceVersion {
		return errSuperseded
	}
	state, applied := p.state(), meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied)
	allowed, first := state.statusWrites.Allow(), applied == nil || applied.ObservedGeneration != work.Generation
	if !allowed && !first && !p.dryRun {
		p.next.Within(time.Duration((1 - state.statusWrites.Tokens()) * float64(statusInterval)))
		return nil
	}
	err := p.withoutEcho(func() (*workv1.ManifestWork, *inventory.AppliedWork, error) {
		written, err := p.hub.WriteStatus(ctx, work, status)
		return written, appliedWork, err
	})
	if err != nil {
		return err
	}
	state.finalizerAdded = time.Time{}
	p.announce(work, status, appliedWork)
	return nil
}

// announce logs a change of verdict, and tells the spoke's own admins about a failure.
func (p *pass) announce(work *workv1.ManifestWork, status workv1.ManifestWorkStatus, appliedWork *inventory.AppliedWork) {
	if rolledBack := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRolledBack); rolledBack != nil && appliedWork != nil &&
		!meta.IsStatusConditionPresentAndEqual(work.Status.Conditions, rolledBack.Type, rolledBack.Status) {
		p.log.Info("Rollback", "work", work.Name, "generation", work.Generation, "detail", rolledBack.Message)
		p.appliedWorkEvent(appliedWork, rolledBack.Reason, fmt.Sprintf("Work %s has failed. %s", work.Name, rolledBack.Message))
	}
	before, now := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing), meta.FindStatusCondition(status.Conditions, workv1.WorkProgressing)
	if now == nil || before != nil && before.Reason == now.Reason && before.ObservedGeneration == now.ObservedGeneration {
		return
	}
	p.log.Info("Work "+strings.ToLower(now.Reason), "work", work.Name, "generation", work.Generation, "detail", now.Message)
	if degraded := meta.FindStatusCondition(status.Conditions, workv1.WorkDegraded); degraded != nil && appliedWork != nil {
		p.appliedWorkEvent(appliedWork, "WorkFailed", fmt.Sprintf("Work %s: %s", work.Name, degraded.Message))
	}
}

func (r *reconciler) appliedWorkEvent(appliedWork *inventory.AppliedWork, reason, message string) {
	owner := appliedWork.Owner()
	r.events.Event(&corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID},
		corev1.EventTypeWarning, reason, message)
}
