package planner

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// Plan is a work as rendered for this cluster. It never changes.
type Plan struct {
	// Work is nil for a work that has vanished from the hub and left an AppliedManifestWork.
	Work *workv1.ManifestWork
	// One of Rendered and Hold is set, unless the work has vanished.
	Rendered *render.Result
	Hold     error
	// Selectors has the work selector of each of the hub's sets that selects the work, by the set's name.
	Selectors map[string]string
	// Listed are the objects that a held work names, as far as they are legible.
	Listed []render.Object
	// Blamed are the carriers whose sets cause the Hold.
	Blamed   []string
	Complete bool
	// Deleting says that a work which counts as vanished is still on the hub, being deleted.
	Deleting bool
	Revision string
	// StoredID differs for plans that differ in anything that the store of revisions keeps.
	StoredID string
	// Attempt is Revision, but the same if a chart is only rendered again. It is set for a work whose policy has a rollback.
	Attempt string
	// Reads is what the render fetched, or nil.
	Reads *fetch.Reads
	// Outdated says that the plan was kept because something that it depends on can't be read.
	Outdated bool
	// listedPolicy is set for a work that is held by a value or a source.
	listedPolicy v1alpha1.WorkPolicySpec
	// lastRendered is the plan to go back to if a refused read turns out to be an outage.
	lastRendered *Plan
}

// Writes reports whether the plan is one to apply.
func (p *Plan) Writes() bool { return p.Rendered != nil && !p.Complete }

// Policy returns the work's policy. A held work has none, unless a dependency may yet bring what it is held for.
func (p *Plan) Policy() v1alpha1.WorkPolicySpec {
	if p.Rendered != nil {
		return p.Rendered.Policy
	}
	return p.listedPolicy
}

// Waiting reports whether the plan has a hold that is expected to end by itself.
func (p *Plan) Waiting() bool { return temporary(p.Hold) }

// HubUnanswered reports whether the plan waits for a hub that fails to answer. One that refuses has answered.
func (p *Plan) HubUnanswered() bool { return unanswered(p.Hold) }

// HubUnreadable reports whether the plan is held for something on the hub that can't be read.
func (p *Plan) HubUnreadable() bool {
	_, unreadable := errors.AsType[*hubclient.UnreadableError](p.Hold)
	return unreadable
}

func temporary(hold error) bool {
	if held, byCarrier := errors.AsType[*render.HeldCarrierError](hold); byCarrier {
		return temporary(held.Cause)
	}
	_, missing := errors.AsType[*render.MissingSetError](hold)
	_, restoring := errors.AsType[restoringError](hold)
	_, vanished := errors.AsType[vanishedCarrierError](hold)
	_, fetching := errors.AsType[*fetch.WaitError](hold)
	return fetching || missing || restoring || vanished || unanswered(hold)
}

func unanswered(err error) bool {
	cause, unreadable := errors.AsType[*hubclient.UnreadableError](err)
	return unreadable && !cause.Refused()
}

type restoringError struct{ until time.Time }

func (e restoringError) Error() string {
	return "it is missing, and the hub may be being restored; the work goes on without it at " + e.until.UTC().Format(time.RFC3339)
}

type vanishedCarrierError struct{ carrier string }

func (e vanishedCarrierError) Error() string {
	return "its carrier, work " + e.carrier + ", has vanished from the hub; deleting its AppliedManifestWork drops the set"
}

// throughOutage returns the plan to use in place of a new one. While the hub is away, a work that hasn't
// changed goes on as it was, so that its drift is still repaired.
func throughOutage(previous, next *Plan) *Plan {
	if !next.HubUnreadable() || previous == nil || !manifest.SameInputs(previous.Work, next.Work) {
		return next
	}
	next.lastRendered = previous.lastRendered
	if previous.Hold == nil {
		next.lastRendered = previous
	}
	if !next.HubUnanswered() {
		return next
	}
	kept := *previous
	if next.lastRendered != nil {
		kept = *next.lastRendered
	}
	kept.Outdated = true
	return &kept
}

func samePlan(a, b *Plan) bool {
	if a == nil || b == nil {
		return a == b
	}
	return manifest.SameInputs(a.Work, b.Work) && fmt.Sprint(a.Hold, a.Blamed) == fmt.Sprint(b.Hold, b.Blamed) &&
		a.Outdated == b.Outdated && a.Deleting == b.Deleting && len(a.Listed) == len(b.Listed) &&
		reflect.DeepEqual(a.Reads, b.Reads) && (a.Rendered == b.Rendered || reflect.DeepEqual(a.Rendered, b.Rendered))
}

func revisionOf(work *workv1.ManifestWork, rendered *render.Result) string {
	digests := []string{"held"}
	if rendered != nil {
		digests = nil
		for i := range rendered.Objects {
			digests = append(digests, rendered.Objects[i].Digest)
		}
		digests = append(digests, policyText(rendered)...)
	}
	return fmt.Sprint(work.Generation, "-", inventory.Fingerprint(work.UID, digests...))
}

func policyText(rendered *render.Result) []string {
	if reflect.ValueOf(rendered.Policy).IsZero() {
		return nil
	}
	policy, _ := json.Marshal(rendered.Policy) // it came from JSON
	if len(rendered.Policy.Windows) > 0 {
		// A lower tier can take objects from other works, which is a change like any other.
		return []string{string(policy), strconv.Itoa(rendered.Settings.Tier)}
	}
	return []string{string(policy)}
}

func storedIDOf(plan *Plan) string {
	if plan.Rendered == nil {
		return ""
	}
	texts := []string{plan.Revision, fmt.Sprint(plan.Work.Labels, plan.Rendered.Settings)}
	for _, expansion := range plan.Rendered.Expansions {
		texts = append(texts, expansion.Digest)
	}
	for i := range plan.Rendered.Objects {
		if object := &plan.Rendered.Objects[i]; len(object.Rules) > 0 {
			texts = append(texts, fmt.Sprint(i, object.Reference, object.Rules))
		}
	}
	return fmt.Sprint(plan.Work.Generation, "-", inventory.Fingerprint(plan.Work.UID, texts...))
}
