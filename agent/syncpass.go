package agent

import (
	"context"
	"slices"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// syncPass is a pass over a work that is on the hub and has a plan to act on.
type syncPass struct {
	*pass
	work     *workv1.ManifestWork
	snapshot *planner.Snapshot
	plan     *planner.Plan
	// subject is the work as the applier takes it, without a stage.
	subject apply.Work
	// pending is the update of the work's AppliedManifestWork.
	pending *inventory.PendingUpdate
}

// openSync returns nil if the work can't be acted on yet.
func (p *pass) openSync(ctx context.Context, work *workv1.ManifestWork, previous *inventory.AppliedWork) (*syncPass, error) {
	work, err := p.addFinalizer(ctx, work, previous == nil)
	if work == nil || err != nil {
		return nil, err
	}
	snapshot := p.planner.Snapshot()
	s := &syncPass{pass: p, work: work, snapshot: snapshot, plan: snapshot.Work(p.name).Plan}
	if !s.isCurrent() || !s.awaitEarlierSets(ctx, previous) {
		return nil, nil
	}
	return s, s.openRecord(ctx, previous)
}

// addFinalizer returns nil if the work lacks the finalizer and the hub is away. Nothing is applied without it.
func (p *pass) addFinalizer(ctx context.Context, work *workv1.ManifestWork, isNew bool) (*workv1.ManifestWork, error) {
	switch {
	case slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer):
		return work, nil
	case !p.hub.Connected():
		return nil, nil
	case isNew:
		p.state().finalizerAdded = p.clock.Now()
	}
	return p.hub.AddFinalizer(ctx, work)
}

// isCurrent reports whether the plan is the one to act on. If not, a better one is moments away, so no status is
// written. What must keep a revision waiting, and say so, is a gate in openSequence.
func (s *syncPass) isCurrent() bool {
	if s.plan == nil || !manifest.SameInputs(s.plan.Work, s.work) {
		return false
	}
	if current := s.inventory.Current(s.name); current != nil && current.DeletionTimestamp != nil {
		return false
	}
	state := s.state()
	if s.plan.HubUnreadable() {
		s.retryHubReads()
	}
	if !s.plan.HubUnanswered() {
		state.unansweredSince = time.Time{}
		return true
	}
	// A read that fails for a moment is not worth disturbing a rollout for.
	if state.unansweredSince.IsZero() {
		state.unansweredSince = s.clock.Now()
	}
	return s.clock.Since(state.unansweredSince) >= s.config.ReadGrace
}

// hubReadRetry is how often a work that is held for lack of a read has that tried again.
const hubReadRetry = 5 * time.Second

func (p *pass) retryHubReads() {
	backoff := &p.state().hubReads
	if !p.clock.Now().Before(backoff.Due) {
		p.hub.RetryReads()
	}
	p.next.Within(backoff.Fail(requeue.Policy{First: hubReadRetry, Max: hubReadRetry}, p.clock.Now()))
}

// openRecord starts the update of the work's AppliedManifestWork, with what the plan itself has to record.
func (s *syncPass) openRecord(ctx context.Context, previous *inventory.AppliedWork) (err error) {
	s.subject = apply.Work{ManifestWork: s.work, Rendered: s.plan.Rendered, Revision: s.plan.Revision, Listed: s.plan.Listed}
	s.pending = s.inventory.Open(s.work, previous)
	s.pending.Record.JoinedAs = s.joinedAs()
	s.pending.Record.Health = inventory.Health(health.Begin(health.Memory(s.pending.Record.Health), s.plan.Revision, s.work.Status, s.clock.Now()))
	if s.plan.Writes() {
		s.subject.SeenGenerated = s.fetcher.Seen(s.name, s.plan.Rendered.Expansions)
		s.subject.Predecessors = predecessorsOf(s.inventory, s.work)
		s.pending.Record.Selectors = s.plan.Selectors
		s.noteDeleteHooks()
		err = s.inherit(ctx)
	}
	if !s.pending.Record.Health.Succeeded && !s.plan.RolledBack() {
		s.noteRuns(ctx, false)
	}
	return err
}

// hasStarted reports whether no gate keeps the plan's revision waiting.
func (s *syncPass) hasStarted() bool {
	return s.plan.Writes() && s.pending.Record.Order.Revision == s.plan.Revision
}

func (s *syncPass) save(ctx context.Context) error {
	return s.withoutEcho(func() (*workv1.ManifestWork, *inventory.AppliedWork, error) {
		err := s.pending.Save(ctx)
		return s.work, s.pending.Saved, err
	})
}
