package agent

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/hubclient"
)

// view is what all works are rendered against.
type view struct {
	connected bool
	cluster   render.Cluster
	hubSets   map[string]hubSet
	// setsErr says why the hub's sets aren't known.
	setsErr error
	// sets are those of the hub and of the carriers.
	sets []*render.Set
	// heldCarriers are the carriers that can't be rendered, with the cause.
	heldCarriers map[string]error
}

type hubSet struct {
	source   *hubclient.Set
	compiled *render.Set
}

// readHub takes in the hub's sets and the ManagedCluster, and reports whether a plan may change by that.
func (p *planner) readHub() (changed bool) {
	previous := p.view
	p.view.connected = p.hub.Connected()
	managed, err := p.hub.Cluster()
	p.view.cluster = render.Cluster{Name: p.clusterName, Managed: managed, Err: err}
	sets, err := p.hub.Sets()
	p.view.hubSets, p.view.setsErr = make(map[string]hubSet, len(sets)), err
	for _, set := range sets {
		known := previous.hubSets[set.Name]
		if known.source != set {
			known = hubSet{set, render.HubSet(set.Name, set.JSON)}
		}
		p.view.hubSets[set.Name] = known
	}
	signal(p.reportDue)
	return previous.connected != p.view.connected || fmt.Sprint(previous.setsErr) != fmt.Sprint(p.view.setsErr) ||
		fmt.Sprint(previous.cluster.Err) != fmt.Sprint(p.view.cluster.Err) || !sameCluster(previous.cluster.Managed, managed) ||
		!maps.EqualFunc(previous.hubSets, p.view.hubSets, func(a, b hubSet) bool { return a.compiled.Digest == b.compiled.Digest })
}

func sameCluster(a, b *clusterv1.ManagedCluster) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Status.ClusterClaims, b.Status.ClusterClaims)
}

// planCarriers finds the carriers that are held. Holding one may hold the next, so it goes in rounds,
// each of which judges all carriers against the same sets.
func (p *planner) planCarriers(works map[string]*workv1.ManifestWork) {
	p.view.heldCarriers = map[string]error{}
	// A carrier whose sets can't even be found is known by the works that it last patched.
	carriers := map[string]bool{}
	for name := range works {
		_, carries := p.carried[name]
		carriers[name] = carriers[name] || carries
		for _, set := range p.lastPatchers(name, p.plans[name]) {
			carriers[set.Carrier] = true
		}
	}
	for {
		p.view.sets = nil
		for _, set := range p.view.hubSets {
			p.view.sets = append(p.view.sets, set.compiled)
		}
		for name, c := range p.carried {
			for _, set := range c.sets {
				if cause := p.view.heldCarriers[name]; cause != nil && set.Err == nil {
					set = set.Failing(carrierHeld(name, cause))
				}
				p.view.sets = append(p.view.sets, set)
			}
		}
		held := map[string]error{}
		for name, work := range works {
			if !carriers[name] || work == nil || work.DeletionTimestamp != nil || p.view.heldCarriers[name] != nil {
				continue
			}
			if plan := p.planWork(name, work); plan.hold != nil {
				held[name] = plan.hold
			}
		}
		if len(held) == 0 {
			return
		}
		maps.Copy(p.view.heldCarriers, held)
	}
}

func carrierHeld(name string, cause error) error {
	err := fmt.Errorf("its carrier, work %s, is held", name)
	if (&plan{hold: cause}).waiting() {
		return waitingError{err}
	}
	return err
}

// planWork returns nil for a work that claims nothing any more.
func (p *planner) planWork(name string, work *workv1.ManifestWork) *plan {
	switch {
	case work == nil && p.vanished(name):
		return &plan{}
	case work == nil || work.DeletionTimestamp != nil:
		return nil
	}
	previous := p.plans[name]
	next := &plan{work: work, complete: isComplete(work)}
	next.rendered, next.hold = p.render(work, previous)
	next.revision = revisionOf(work, next.rendered)
	if !next.lacksRead() || previous == nil || !sameInputs(previous.work, work) {
		return next
	}
	if next.lastRendered = previous.lastRendered; previous.hold == nil {
		next.lastRendered = previous
	}
	if !next.blind() {
		return next
	}
	// While the hub is away, a work that hasn't changed goes on as it was.
	kept := *previous
	if next.lastRendered != nil {
		kept = *next.lastRendered
	}
	kept.outdated = true
	return &kept
}

func (p *planner) render(work *workv1.ManifestWork, previous *plan) (*render.Result, error) {
	if !p.view.connected {
		return nil, &hubclient.UnreadableError{What: "the hub", Err: errors.New("it doesn't answer")}
	}
	if (&plan{hold: p.view.setsErr}).blind() {
		// Any work may be patched by a set that hasn't been seen.
		return nil, p.view.setsErr
	}
	if cause := p.view.heldCarriers[work.Name]; cause != nil {
		return nil, cause
	}
	rendered, err := render.Work(render.Input{Work: work, Sets: p.view.sets, Cluster: p.view.cluster, Kinds: p.kinds})
	if _, missing := errors.AsType[*render.MissingSetError](err); missing && p.view.setsErr != nil {
		return nil, fmt.Errorf("%w (%w)", err, p.view.setsErr)
	}
	if err != nil {
		return nil, err
	}
	for _, set := range p.lastPatchers(work.Name, previous) {
		if err := p.unavailable(set, work); err != nil {
			return nil, &render.SetError{Set: set, Err: fmt.Errorf("which last patched this work: %w", err)}
		}
	}
	return rendered, nil
}

// lastPatchers includes the sets of a plan that may be on its way to the spoke right now.
func (p *planner) lastPatchers(name string, previous *plan) []render.SetID {
	var sets []render.SetID
	if sheet := p.sheets.Latest(name); sheet != nil {
		sets = slices.Clone(sheet.Record.Sets)
	}
	if previous != nil && previous.rendered != nil {
		sets = append(sets, previous.rendered.Patchers(name)...)
	}
	return sets
}

// unavailable tells a set that is unknown or broken, which must not be taken for one that was removed.
func (p *planner) unavailable(set render.SetID, work *workv1.ManifestWork) error {
	if set.Carrier == "" {
		if known, exists := p.view.hubSets[set.Name]; exists {
			return known.compiled.Err
		}
		if p.view.setsErr != nil {
			return p.view.setsErr
		}
		return p.awaitRestore(work)
	}
	if cause := p.view.heldCarriers[set.Carrier]; cause != nil {
		return carrierHeld(set.Carrier, cause)
	}
	if p.hub.Work(set.Carrier) == nil && p.vanished(set.Carrier) {
		return waitingError{fmt.Errorf("its carrier, work %s, has vanished from the hub; deleting its AppliedManifestWork drops the set", set.Carrier)}
	}
	return nil
}

// awaitRestore gives the sets time to follow a work that has come back with a new UID.
func (p *planner) awaitRestore(work *workv1.ManifestWork) error {
	sheet, until := p.sheets.Latest(work.Name), work.CreationTimestamp.Add(p.restoreGrace)
	if sheet == nil || sheet.Record.Work == inventory.Fingerprint(work.UID) || time.Now().After(until) {
		return nil
	}
	return waitingError{restoringError{until}}
}

// restoringError holds a work until a given time.
type restoringError struct{ until time.Time }

func (e restoringError) Error() string {
	return "it is missing, and the hub may be being restored; the work goes on without it at " + e.until.UTC().Format(time.RFC3339)
}
