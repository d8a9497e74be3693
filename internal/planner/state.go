package planner

import (
	"bytes"
	"slices"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// Limits are the settings that planning depends on.
type Limits struct {
	// RestoreGrace is how long a work that has come back waits for the sets that patched it.
	RestoreGrace time.Duration
	// RenderBudget is how long one work's render may take.
	RenderBudget time.Duration
	// Memory is how many bytes the rendered works may take together.
	Memory int
}

// state is all that the planner knows. One goroutine tells it what has changed and what time it is, and it
// answers with the renders to run and the plans to publish. It does no I/O.
type state struct {
	limits Limits
	kinds  render.Kinds
	now    time.Time
	// change is the number of the first change that is being taken in, and cause the earlier one whose
	// consequences are being worked out, if any.
	change uint64
	cause  *lag

	hub       hubView
	hubSets   map[string]hubSet
	selectors lastSelectors
	entries   map[string]*entry
	// carriers have sets that can patch other works.
	carriers entrySet
	// targets are, by carrier, the works that its sets select or have patched.
	targets map[string]entrySet

	jobs   jobQueue
	memory memoryBudget
	// unplanned entries need a plan, changed ones need publishing, and timed ones have a hold that time ends.
	unplanned, changed, timed entrySet
	// unanswered entries have changed since the hub last answered, so their claims aren't known.
	unanswered entrySet
	// behind has the entries whose plans lack a change, with the first such change.
	behind map[*entry]lag
	// deferred has the entries whose latest revision waits until an earlier one is planned.
	deferred map[*entry]deferral
}

type deferral struct {
	observation
	lag
}

type entrySet map[*entry]struct{}

func (s entrySet) set(e *entry, member bool) {
	if member {
		s[e] = struct{}{}
	} else {
		delete(s, e)
	}
}

// observation is one work as it was last seen.
type observation struct {
	// work is nil if the hub doesn't have it.
	work *workv1.ManifestWork
	// applied tells how the work last stood. It may be nil.
	applied *inventory.AppliedWork
	// awaited says that this agent keeps the work's objects, should it have left the hub.
	awaited bool
}

// live reports whether the work is to be rendered.
func (o observation) live() bool { return o.work != nil && o.work.DeletionTimestamp == nil }

// vanished reports whether the work keeps its claims though it isn't live. That includes a replica set's
// work that is deleted, until it is known that this didn't happen while the cluster was away.
func (o observation) vanished() bool {
	return o.awaited && (o.work == nil || !o.live() && manifest.ReplicaSetOf(o.work) != "")
}

// entry is what the planner knows about one work.
type entry struct {
	name string
	observation
	// sets are those that it carries and that can patch other works.
	sets []*render.Set
	// droppedSets is their size, if there was no room to keep them.
	droppedSets int
	// superseded counts the revisions in a row that were replaced before they were rendered.
	superseded int
	// result is nil while the work waits for a render.
	result *result
	job    jobState
	retry  requeue.Backoff
	// retryAt is when a timed entry is looked at again.
	retryAt time.Time

	plan *Plan
	// substitute is set while the work is rolled back.
	substitute *substitute
	// patchers are the sets of the last plan that was rendered, which may be on its way to the spoke right now.
	patchers []render.SetID
	// carriedBy are the works that have this one as a target.
	carriedBy []string
}

type lag struct {
	change uint64
	since  time.Time
}

func newState(limits Limits, kinds render.Kinds) *state {
	return &state{
		limits: limits, kinds: kinds, entries: map[string]*entry{}, targets: map[string]entrySet{}, jobs: newJobQueue(),
		memory: newMemoryBudget(limits.Memory), carriers: entrySet{}, unplanned: entrySet{}, changed: entrySet{}, timed: entrySet{}, unanswered: entrySet{},
		behind: map[*entry]lag{}, deferred: map[*entry]deferral{},
	}
}

// observeWork takes in a work and its AppliedManifestWork.
func (s *state) observeWork(name string, seen observation) {
	e := s.entries[name]
	if e == nil {
		e = &entry{name: name}
		s.entries[name] = e
	}
	s.selectors.observeRecord(seen.applied)
	earlier, deferred := s.deferred[e]
	switch revised := !manifest.SameInputs(e.work, seen.work); {
	case !seen.live() || !e.live():
		delete(s.deferred, e)
	case deferred:
		s.deferred[e], seen.work = deferral{seen, earlier.lag}, e.work
	case revised && e.result == nil && e.superseded >= maxRestarts && s.hubErr() == nil:
		s.deferred[e], seen.work = deferral{seen, s.currentLag()}, e.work
	case revised && e.result == nil:
		e.superseded++
	case revised:
		e.superseded = 0
	}
	s.setObservation(e, seen)
}

// takeDeferred goes on to the latest revision of each work that has a plan for an earlier one now.
func (s *state) takeDeferred() {
	for e, next := range s.deferred {
		if _, unplanned := s.unplanned[e]; !unplanned {
			delete(s.deferred, e)
			s.cause = &next.lag
			s.setObservation(e, next.observation)
			s.cause = nil
		}
	}
}

func (s *state) setObservation(e *entry, seen observation) {
	before := e.observation
	e.observation = seen
	s.replan(e)
	if !seen.live() {
		s.replanTargets(e.name)
	}
	if manifest.SameInputs(before.work, seen.work) {
		return
	}
	s.jobs.cancel(e)
	e.result, e.retry, e.droppedSets = nil, requeue.Backoff{}, 0
	s.memory.forget(e)
	if seen.live() && mayCarrySets(seen.work) {
		s.jobs.needsScan(e)
	} else {
		s.carry(e, nil)
	}
	if seen.live() {
		s.invalidate(e)
	}
}

// mayCarrySets is a quick test that saves most works a scan.
func mayCarrySets(work *workv1.ManifestWork) bool {
	return slices.ContainsFunc(work.Spec.Workload.Manifests, func(m workv1.Manifest) bool {
		return bytes.Contains(m.Raw, []byte(`"`+v1alpha1.OverrideSetKind+`"`)) || bytes.Contains(m.Raw, []byte(`"`+v1alpha1.BundleKind+`"`))
	})
}

// carry replaces the sets that a work carries.
func (s *state) carry(e *entry, sets []*render.Set) {
	affected := slices.Concat(e.sets, sets)
	e.sets = sets
	s.carriers.set(e, len(sets) > 0)
	if len(affected) == 0 {
		return
	}
	s.invalidateSelected(affected)
	// The work may be the successor of a carrier that has vanished.
	for name := range s.targets {
		if carrier := s.entries[name]; carrier != nil && carrier.vanished() {
			s.replanTargets(name)
		}
	}
}

// observeKinds takes in that the spoke serves other kinds than before.
func (s *state) observeKinds() {
	for _, e := range s.entries {
		if e.result == nil || e.result.dependsOnKinds(s.kinds) {
			s.invalidate(e)
		}
	}
}

func (s *state) invalidateSelected(sets []*render.Set) {
	for _, e := range s.entries {
		if e.live() && selects(sets, e.work) {
			s.invalidate(e)
		}
	}
}

func selects(sets []*render.Set, work *workv1.ManifestWork) bool {
	return slices.ContainsFunc(sets, func(set *render.Set) bool { return set.Selects(work) })
}

// invalidate has a live work rendered again. It keeps its last plan and its claims meanwhile.
func (s *state) invalidate(e *entry) {
	if !e.live() {
		return
	}
	e.result = nil
	s.jobs.needsRender(e, s.currentLag())
	s.replan(e)
}

// replan has a work's plan made again from its last render.
func (s *state) replan(e *entry) {
	s.unplanned.set(e, true)
	s.changed.set(e, true)
	if earlier, behind := s.behind[e]; !behind || s.currentLag().change < earlier.change {
		s.behind[e] = s.currentLag()
	}
}

func (s *state) currentLag() lag {
	if s.cause != nil {
		return *s.cause
	}
	return lag{s.change, s.now}
}

// onBehalfOf puts all that follows down to the change that a work is behind, until done is called. That
// change isn't in the claims until the works which it affects are planned too.
func (s *state) onBehalfOf(e *entry) (done func()) {
	if cause, behind := s.behind[e]; behind {
		s.cause = &cause
	}
	return func() { s.cause = nil }
}

func (s *state) replanTargets(carrier string) {
	for target := range s.targets[carrier] {
		s.replan(target)
	}
}

// sharedSets returns the sets that a work is rendered against.
func (s *state) sharedSets(work *workv1.ManifestWork) []*render.Set {
	var sets []*render.Set
	for _, set := range s.hubSets {
		sets = append(sets, set.compiled)
	}
	for carrier := range s.carriers {
		sets = append(sets, carrier.sets...)
	}
	return slices.DeleteFunc(sets, func(set *render.Set) bool { return !set.Selects(work) })
}
