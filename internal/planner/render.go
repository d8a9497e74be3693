package planner

import (
	"context"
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

// rendering is what came of rendering a work.
type rendering struct {
	rendered *render.Result
	hold     error
	culprits []string
	listed   []render.Object
}

// renderer renders one work against one view. It needs no lock.
type renderer struct {
	view
	input render.Input
}

func (p *Planner) renderer(work *workv1.ManifestWork, stock render.Stock) renderer {
	r := renderer{p.view, render.Input{Work: work, Sets: stock.Sets, Cluster: p.view.cluster, Kinds: p.config.Kinds}}
	r.stock = stock
	return r
}

func (r renderer) render() rendering {
	switch held := r.stock.Held[r.input.Work.Name]; {
	case !r.connected:
		return rendering{hold: &hubclient.UnreadableError{What: "the hub", Err: errors.New("it doesn't answer")}}
	case unanswered(r.setsErr):
		// Any work may be patched by a set that hasn't been seen.
		return rendering{hold: r.setsErr}
	case held != nil:
		// A held carrier keeps its first cause: against the stock, its own hold might come back to it.
		return rendering{hold: held}
	}
	rendered, err := render.Work(context.TODO(), r.input)
	if _, missing := errors.AsType[*render.MissingSetError](err); missing && r.setsErr != nil {
		err = fmt.Errorf("%w (%w)", err, r.setsErr)
	}
	return rendering{rendered: rendered, hold: err}
}

func (r renderer) renderAndBlame() rendering {
	result := r.render()
	if result.hold != nil && !passing(result.hold) {
		result.culprits, _ = render.Culprits(context.TODO(), r.input, result.hold)
	}
	// While the hub doesn't answer, nothing is deleted anyway.
	if result.hold != nil && !unanswered(result.hold) {
		result.listed = render.Listed(r.input.Work, r.input.Kinds)
	}
	return result
}

// planFrom weighs a rendering against what the work was like before.
func (p *Planner) planFrom(work *workv1.ManifestWork, stock render.Stock, result rendering) *Plan {
	next := &Plan{Work: work, Complete: isComplete(work), Rendered: result.rendered, Hold: result.hold, Culprits: result.culprits, Listed: result.listed}
	for _, set := range p.lastPatchers(work.Name) {
		if err := p.unavailable(set, stock, work); err != nil && next.Hold == nil {
			next.Listed = slices.DeleteFunc(slices.Clone(next.Rendered.Objects), func(object render.Object) bool { return object.Err != nil })
			next.Rendered, next.Hold = nil, &render.SetError{Set: set, Err: fmt.Errorf("which last patched this work: %w", err)}
			next.Culprits = []string{set.Carrier}
		}
	}
	next.Revision = revisionOf(work, next.Rendered)
	previous := p.plans[work.Name]
	if !next.LacksRead() || previous == nil || !SameInputs(previous.Work, work) {
		return next
	}
	if next.lastRendered = previous.lastRendered; previous.Hold == nil {
		next.lastRendered = previous
	}
	if !next.Blind() {
		return next
	}
	// While the hub is away, a work that hasn't changed goes on as it was.
	kept := *previous
	if next.lastRendered != nil {
		kept = *next.lastRendered
	}
	kept.Outdated = true
	return &kept
}

// lastPatchers includes the sets of a plan that may be on its way to the spoke right now.
func (p *Planner) lastPatchers(name string) []render.SetID {
	var sets []render.SetID
	if sheet := p.config.Sheets.Latest(name); sheet != nil {
		sets = slices.Clone(sheet.Record.Sets)
	}
	if previous := p.plans[name]; previous != nil && previous.Rendered != nil {
		sets = append(sets, previous.Rendered.Patchers(name)...)
	}
	return sets
}

// unavailable tells a set that is unknown or broken, which must not be taken for one that was removed.
func (p *Planner) unavailable(set render.SetID, stock render.Stock, work *workv1.ManifestWork) error {
	if set.Carrier == "" {
		if known, exists := p.view.hubSets[set.Name]; exists {
			return known.compiled.Err
		}
		if p.view.setsErr != nil {
			return p.view.setsErr
		}
		return p.awaitRestore(work)
	}
	if cause := stock.Held[set.Carrier]; cause != nil {
		return &render.HeldCarrierError{Carrier: set.Carrier, Cause: cause}
	}
	return p.missingCarrier(set.Carrier)
}

// missingCarrier tells a carrier that may come back from one whose sets are meant to go.
func (p *Planner) missingCarrier(name string) error {
	work, sheet := p.config.Hub.Work(name), p.config.Sheets.Latest(name)
	switch {
	case !mayReturn(work) || !p.vanished(name) || p.config.Hub.WorkOfSet(manifest.ReplicaSetOf(sheet)) != nil:
		return nil
	case work != nil && !sheet.Record.Away && slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer):
		return &hubclient.UnreadableError{What: "whether the cluster was away when work " + name + " was deleted", Err: errors.New("the hub has yet to answer")}
	}
	return vanishedCarrierError{name}
}

// awaitRestore gives the sets time to follow a work that has come back with a new UID.
func (p *Planner) awaitRestore(work *workv1.ManifestWork) error {
	sheet, until := p.config.Sheets.Latest(work.Name), work.CreationTimestamp.Add(p.config.RestoreGrace)
	if sheet == nil || sheet.Record.Work == inventory.Fingerprint(work.UID) || time.Now().After(until) {
		return nil
	}
	return RestoringError{until}
}
