package planner

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/hubclient"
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
	// change is the number of the first change that is being taken in.
	change uint64

	hub     hubView
	hubSets map[string]hubSet
	entries map[string]*entry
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
}

type entrySet map[*entry]struct{}

func (s entrySet) set(e *entry, member bool) {
	if member {
		s[e] = struct{}{}
	} else {
		delete(s, e)
	}
}

// hubView is what all works are rendered against.
type hubView struct {
	connected bool
	cluster   render.Cluster
	sets      []*hubclient.Set
	// setsErr says why the sets aren't known.
	setsErr error
}

type hubSet struct {
	source   *hubclient.Set
	compiled *render.Set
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
	// result is nil while the work waits for a render.
	result *result
	job    jobState
	retry  requeue.Backoff
	// retryAt is when a timed entry is looked at again.
	retryAt time.Time

	plan *Plan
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
		behind: map[*entry]lag{},
	}
}

// observeWork takes in a work and its AppliedManifestWork.
func (s *state) observeWork(name string, seen observation) {
	e := s.entries[name]
	if e == nil {
		e = &entry{name: name}
		s.entries[name] = e
	}
	before := e.observation
	e.observation = seen
	s.replan(e)
	if !seen.live() {
		s.replanTargets(name)
	}
	if manifest.SameInputs(before.work, seen.work) {
		return
	}
	s.jobs.cancel(e)
	e.result, e.retry = nil, requeue.Backoff{}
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

// observeHub takes in the hub's sets and the ManagedCluster.
func (s *state) observeHub(view hubView) {
	before := s.hub
	s.hub = view
	if !unanswered(view.setsErr) {
		s.compileHubSets(view.sets)
	}
	readable := before.connected != view.connected || fmt.Sprint(before.setsErr) != fmt.Sprint(view.setsErr)
	relabelled := fmt.Sprint(before.cluster.Err) != fmt.Sprint(view.cluster.Err) || !sameCluster(before.cluster.Managed, view.cluster.Managed)
	if !readable && !relabelled {
		return
	}
	for _, e := range s.entries {
		// Only rules read the cluster.
		if relabelled && (e.result == nil || e.result.rendered == nil || len(e.result.rendered.Sets) > 0) {
			s.invalidate(e)
		} else if readable {
			s.replan(e)
		}
	}
}

func (s *state) compileHubSets(sources []*hubclient.Set) {
	before := s.hubSets
	s.hubSets = make(map[string]hubSet, len(sources))
	var affected []*render.Set
	for _, source := range sources {
		known, existed := before[source.Name]
		compiled := known.compiled
		if known.source != source {
			compiled = render.HubSet(source.Name, source.JSON)
		}
		s.hubSets[source.Name] = hubSet{source, compiled}
		if !existed || known.compiled.Digest != compiled.Digest {
			affected = append(affected, compiled)
		}
	}
	for name, known := range before {
		if now, exists := s.hubSets[name]; !exists || now.compiled.Digest != known.compiled.Digest {
			affected = append(affected, known.compiled)
		}
	}
	if len(affected) == 0 {
		return
	}
	s.invalidateSelected(affected)
	// A set that last patched a work matters to it even if it no longer selects it.
	for _, e := range s.entries {
		if e.plan != nil && e.plan.Hold != nil {
			s.replan(e)
		}
	}
}

func sameCluster(a, b *clusterv1.ManagedCluster) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Status.ClusterClaims, b.Status.ClusterClaims)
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
	s.jobs.needsRender(e)
	s.replan(e)
}

// replan has a work's plan made again from its last render.
func (s *state) replan(e *entry) {
	s.unplanned.set(e, true)
	s.changed.set(e, true)
	if _, behind := s.behind[e]; !behind {
		s.behind[e] = lag{s.change, s.now}
	}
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

// indexTargets files a work under the carriers whose verdicts may depend on it.
func (s *state) indexTargets(e *entry) {
	for _, carrier := range e.carriedBy {
		delete(s.targets[carrier], e)
		if len(s.targets[carrier]) == 0 {
			delete(s.targets, carrier)
		}
	}
	e.carriedBy = nil
	if !e.live() {
		return
	}
	names := e.recordedCarriers()
	for _, set := range e.patchers {
		names = append(names, set.Carrier)
	}
	for carrier := range s.carriers {
		if selects(carrier.sets, e.work) {
			names = append(names, carrier.name)
		}
	}
	slices.Sort(names)
	e.carriedBy = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == e.name })
	for _, carrier := range e.carriedBy {
		if s.targets[carrier] == nil {
			s.targets[carrier] = entrySet{}
		}
		s.targets[carrier].set(e, true)
	}
}

// recordedCarriers returns the works whose sets patched this one, as far as its record tells.
func (o observation) recordedCarriers() (carriers []string) {
	if o.applied == nil {
		return nil
	}
	for _, set := range o.applied.Record.Sets {
		carriers = append(carriers, set.Carrier)
	}
	for _, state := range o.applied.Record.Objects {
		for _, carrier := range state.Carriers {
			if !slices.Contains(carriers, carrier) {
				carriers = append(carriers, carrier)
			}
		}
	}
	return carriers
}
