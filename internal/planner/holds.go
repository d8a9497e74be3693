package planner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// errPending stands in for the hold of a work that can't be planned until it, or a carrier of its sets, is rendered.
var errPending = errors.New("a render is pending")

// makePlans plans every work that needs it and can be. A carrier's new hold has its targets planned again.
func (s *state) makePlans() {
	for again := true; again; {
		again = false
		for e := range s.unplanned {
			next, ready := s.planOf(e)
			if !ready {
				continue
			}
			before, done := e.plan, s.onBehalfOf(e)
			s.install(e, next)
			if len(s.targets[e.name]) > 0 && holdText(before) != holdText(e.plan) {
				s.replanTargets(e.name)
				again = true
			}
			done()
		}
	}
}

func holdText(plan *Plan) string {
	if plan == nil || plan.Hold == nil {
		return ""
	}
	return plan.Hold.Error()
}

// planOf returns nil for a work that claims nothing any more.
func (s *state) planOf(e *entry) (plan *Plan, ready bool) {
	switch {
	case e.vanished():
		return &Plan{Deleting: e.work != nil}, true
	case !e.live():
		return nil, true
	}
	plan = &Plan{Work: e.work, Complete: manifest.IsComplete(e.work), Hold: s.holdOf(e, entrySet{})}
	cause, bySet := errors.AsType[*render.SetError](plan.Hold)
	switch {
	case errors.Is(plan.Hold, errPending):
		return nil, false
	case plan.Hold == nil:
		plan.Rendered, plan.Selectors = e.result.rendered, s.selectors.selecting(e)
	case e.result == nil:
	case e.result.hold != nil:
		plan.Listed, plan.Blamed, plan.listedPolicy = e.result.listed, e.result.blamed, e.result.policy
	default:
		plan.Listed = listedIn(e.result.rendered)
		if bySet {
			plan.Blamed = []string{cause.Set.Carrier}
		}
	}
	if e.result != nil && s.hubErr() == nil {
		plan.Reads = e.result.reads
	}
	plan.Revision = revisionOf(e.work, plan.Rendered)
	plan.StoredID = storedIDOf(plan)
	e.rollBack(plan)
	return throughOutage(e.plan, plan), true
}

func (s *state) install(e *entry, next *Plan) {
	if !samePlan(e.plan, next) {
		e.plan = next
	} else if next != nil && next.Rendered != nil && e.result != nil && next.Rendered == e.result.rendered {
		// An equal render is dropped, so that the work is in memory once.
		e.result.rendered = e.plan.Rendered
	}
	if next == nil || next.Work == nil {
		e.patchers = nil
	} else if next.Rendered != nil {
		e.patchers = next.Rendered.Patchers(e.name)
	}
	s.unplanned.set(e, false)
	s.changed.set(e, true)
	s.unanswered.set(e, next != nil && next.HubUnanswered())
	delete(s.behind, e)
	if e.result != nil && e.result.missed != nil && s.hubErr() == nil {
		s.behind[e] = *e.result.missed
	}
	s.scheduleRetry(e)
}

// hubErr is set while no work can be rendered, since any may be patched by a set that hasn't been seen.
func (s *state) hubErr() error {
	switch {
	case !s.hub.connected:
		return &hubclient.UnreadableError{What: "the hub", Err: errors.New("it doesn't answer")}
	case unanswered(s.hub.setsErr):
		return s.hub.setsErr
	}
	return nil
}

// holdOf says why a live work can't be applied, or returns nil. Visited are the carriers that it was
// reached through, since carriers may patch each other.
func (s *state) holdOf(e *entry, visited entrySet) error {
	if err := s.hubErr(); err != nil {
		return err
	}
	if e.result == nil {
		return errPending
	}
	if _, missing := errors.AsType[*render.MissingSetError](e.result.hold); missing && s.hub.setsErr != nil {
		return fmt.Errorf("%w (%w)", e.result.hold, s.hub.setsErr)
	}
	if e.result.hold != nil {
		return e.result.hold
	}
	visited.set(e, true)
	patchers := e.result.rendered.Patchers(e.name)
	for _, set := range slices.Concat(patchers, e.lastPatchers()) {
		err := s.whyUnusable(set, e, visited)
		if err != nil && !slices.Contains(patchers, set) {
			err = fmt.Errorf("which last patched this work: %w", err)
		}
		if err != nil {
			return &render.SetError{Set: set, Err: err}
		}
	}
	return s.awaitSets(e)
}

func (e *entry) lastPatchers() (sets []render.SetID) {
	if e.applied != nil {
		for _, set := range e.applied.Record.Sets {
			sets = append(sets, render.SetID(set))
		}
	}
	return append(sets, e.patchers...)
}

// whyUnusable tells a set that is unknown or broken, which must not be taken for one that was removed.
func (s *state) whyUnusable(set render.SetID, target *entry, visited entrySet) error {
	if set.Carrier == "" {
		if known, exists := s.hubSets[set.Name]; exists {
			return known.compiled.Err
		}
		if s.hub.setsErr != nil {
			return s.hub.setsErr
		}
		return s.awaitRestore(target)
	}
	carrier := s.entries[set.Carrier]
	if _, seen := visited[carrier]; carrier == nil || seen {
		return nil
	}
	if !carrier.live() {
		return s.whyCarrierIsAwaited(carrier)
	}
	cause := s.holdOf(carrier, visited)
	if cause == nil || errors.Is(cause, errPending) {
		return cause
	}
	return &render.HeldCarrierError{Carrier: set.Carrier, Cause: cause}
}

// whyCarrierIsAwaited tells a carrier that may come back from one whose sets are meant to go.
func (s *state) whyCarrierIsAwaited(carrier *entry) error {
	if !carrier.vanished() {
		return nil
	}
	if set := manifest.ReplicaSetOf(carrier.applied); set != "" {
		for other := range s.carriers {
			if other.live() && manifest.ReplicaSetOf(other.work) == set && carrier.applied.Record.Executor == manifest.ExecutorOf(other.work) {
				return nil
			}
		}
	}
	if carrier.work != nil && !carrier.applied.Record.Away && slices.Contains(carrier.work.Finalizers, workv1.ManifestWorkFinalizer) {
		return &hubclient.UnreadableError{What: "whether the cluster was away when work " + carrier.name + " was deleted", Err: errors.New("the hub has yet to answer")}
	}
	return vanishedCarrierError{carrier.name}
}

// awaitRestore gives the hub's sets time to follow a work that has come back with a new UID.
func (s *state) awaitRestore(e *entry) error {
	until := e.work.CreationTimestamp.Add(s.limits.RestoreGrace)
	if e.applied == nil || e.applied.Record.Work == inventory.Fingerprint(e.work.UID) || !s.now.Before(until) {
		return nil
	}
	return restoringError{until}
}

// scheduleRetry notes when a hold ends with nothing but time passing.
func (s *state) scheduleRetry(e *entry) {
	var hold error
	if e.plan != nil {
		hold = e.plan.Hold
	}
	restoring, waits := errors.AsType[restoringError](hold)
	// A plan that is kept through an outage may have a hold whose time has passed.
	waits = waits && s.now.Before(restoring.until)
	timedOut := e.result != nil && e.result.timedOut()
	s.timed.set(e, waits || timedOut)
	switch {
	case waits:
		e.retryAt = restoring.until
	case timedOut:
		e.retryAt = e.retry.Due
	}
}

// retryDue looks again at the works whose time has come.
func (s *state) retryDue() {
	for e := range s.timed {
		if s.now.Before(e.retryAt) {
			continue
		}
		s.timed.set(e, false)
		if e.result != nil && e.result.timedOut() {
			s.jobs.retry(e)
		} else {
			s.replan(e)
		}
	}
}

// nextRetry returns when retryDue has something to do.
func (s *state) nextRetry() (next time.Time, found bool) {
	for e := range s.timed {
		if !found || e.retryAt.Before(next) {
			next, found = e.retryAt, true
		}
	}
	return next, found
}
