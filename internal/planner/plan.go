package planner

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// Plan is a work as rendered for this cluster. It is never changed once it is installed.
type Plan struct {
	// Work is nil for a work that has vanished from the hub and left a sheet.
	Work *workv1.ManifestWork
	// One of Rendered and Hold is set, unless the work has vanished.
	Rendered *render.Result
	Hold     error
	// Listed are the objects that a held work names, as far as they are legible.
	Listed []render.Object
	// Culprits are the carriers whose sets cause the Hold.
	Culprits []string
	Complete bool
	// Deleting says that a work which counts as vanished is still on the hub, being deleted.
	Deleting bool
	Revision string
	// Outdated says that the plan was kept because something that it depends on can't be read.
	Outdated bool
	// lastRendered is the plan to go back to if a hold for lack of a read turns out to be an outage.
	lastRendered *Plan
}

// Writes reports whether the plan is one to apply.
func (p *Plan) Writes() bool { return p.Rendered != nil && !p.Complete }

// Waiting reports whether the plan has a hold that is expected to pass.
func (p *Plan) Waiting() bool { return passing(p.Hold) }

// Blind reports whether the plan waits for a hub that fails to answer. One that refuses has answered.
func (p *Plan) Blind() bool { return unanswered(p.Hold) }

// LacksRead reports whether the plan is held for something on the hub that can't be read.
func (p *Plan) LacksRead() bool {
	_, unreadable := errors.AsType[*hubclient.UnreadableError](p.Hold)
	return unreadable
}

func passing(hold error) bool {
	if held, byCarrier := errors.AsType[*render.HeldCarrierError](hold); byCarrier {
		return passing(held.Cause)
	}
	_, missing := errors.AsType[*render.MissingSetError](hold)
	_, restoring := errors.AsType[RestoringError](hold)
	_, vanished := errors.AsType[vanishedCarrierError](hold)
	return missing || restoring || vanished || unanswered(hold)
}

func unanswered(err error) bool {
	cause, unreadable := errors.AsType[*hubclient.UnreadableError](err)
	return unreadable && !cause.Refused()
}

// RestoringError holds a work until a given time.
type RestoringError struct{ Until time.Time }

func (e RestoringError) Error() string {
	return "it is missing, and the hub may be being restored; the work goes on without it at " + e.Until.UTC().Format(time.RFC3339)
}

type vanishedCarrierError struct{ carrier string }

func (e vanishedCarrierError) Error() string {
	return "its carrier, work " + e.carrier + ", has vanished from the hub; deleting its AppliedManifestWork drops the set"
}

// mayReturn reports whether a work keeps its claims for as long as it has an AppliedManifestWork: one that
// has vanished, and a replica set's that is deleted, which may have happened while the cluster was away.
func mayReturn(work *workv1.ManifestWork) bool {
	return work == nil || work.DeletionTimestamp != nil && manifest.ReplicaSetOf(work) != ""
}

// SameInputs reports whether two states of a work call for the same plan.
func SameInputs(a, b *workv1.ManifestWork) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	return hubclient.SameSpec(a, b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && isComplete(a) == isComplete(b)
}

func samePlan(a, b *Plan) bool {
	if a == nil || b == nil {
		return a == b
	}
	return SameInputs(a.Work, b.Work) && fmt.Sprint(a.Hold, a.Culprits) == fmt.Sprint(b.Hold, b.Culprits) &&
		a.Outdated == b.Outdated && len(a.Listed) == len(b.Listed) && reflect.DeepEqual(a.Rendered, b.Rendered)
}

func revisionOf(work *workv1.ManifestWork, rendered *render.Result) string {
	digests := []string{"held"}
	if rendered != nil {
		digests = nil
		for _, object := range rendered.Objects {
			digests = append(digests, object.Digest)
		}
	}
	return fmt.Sprint(work.Generation, "-", inventory.Fingerprint(work.UID, digests...))
}

func isComplete(work *workv1.ManifestWork) bool {
	return meta.IsStatusConditionTrue(work.Status.Conditions, workv1.WorkComplete)
}
