package apply

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

const (
	// repairing keeps a repair's watches and memories apart from those of the work's own pass. No work has a slash in its name.
	repairing = "/repair"
	// notApplied is ObjectState.Behind for an object that no revision of the work has written.
	notApplied = "-"
)

// Repair says what to keep as earlier revisions had it.
type Repair struct {
	// Revisions are stored ones, each with the work as it is now, as far as that is known.
	Revisions []Work
	// Running is the Revision whose content a deleted object gets, unless the record says which it had. It may be none of them.
	Running string
	// Waiting is the revision that waits, with its Stage. It is nil while the hub is away.
	Waiting *Work
}

// repairer undoes drift from stored revisions. It writes an object only with the content that the object has or last had, and
// only if the work holds it. So it neither moves an object forward or back, nor takes one from another work, and it deletes nothing.
type repairer struct {
	*pass
	Repair
	// listed has the role of each object of the waiting revision.
	listed map[manifest.Key]order.Role
}

// Repair keeps what a waiting revision hasn't reached, or all of a work while the hub is away, as it was last applied.
func (a *Applier) Repair(ctx context.Context, repair Repair, pending *inventory.PendingUpdate) (Report, error) {
	r := repairer{pass: a.newPass(repair.Revisions[0], pending), Repair: repair, listed: map[manifest.Key]order.Role{}}
	r.memoryKey += repairing
	if waiting := repair.Waiting; waiting != nil && waiting.Rendered != nil {
		for i := range waiting.Rendered.Objects {
			r.listed[waiting.Rendered.Objects[i].Key] = waiting.Stage.Role(i)
		}
	}
	done := map[manifest.Key]bool{}
	for _, r.work = range repair.Revisions {
		var targets []*target
		for i := range r.work.Rendered.Objects {
			if t := r.newTarget(&r.work.Rendered.Objects[i]); !done[t.Key] && r.covers(t) && r.read(ctx, t) && r.fits(t) {
				targets, done[t.Key] = append(targets, t), true
			}
		}
		for _, t := range inApplyOrder(targets, func(*target) bool { return false }) {
			if err := r.repair(ctx, t); err != nil {
				return Report{}, err
			}
			if t.Drift != nil {
				r.Drifts = append(r.Drifts, *t.Drift)
			}
			t.Live, r.unrendered[t.Key] = nil, t.memory
		}
	}
	return r.end(), ctx.Err()
}

// EndRepair drops what is remembered of a work's repairs.
func (a *Applier) EndRepair(work string) { a.forget(work, work+repairing) }

// covers reports whether an object is the work's to repair, without looking at it.
func (r repairer) covers(t *target) bool {
	state := r.pending.State(t.Key)
	role, listed := r.listed[t.Key]
	standing := tier.Standing(state.Standing)
	switch {
	// What runs to its end would run again, and a StatefulSet in the middle of a change needs its revision.
	case !t.claimed, t.Key.RunsToCompletion(), state.Content != "", state.Recreation.UID != "", len(state.Resizing) > 0:
		return false
	case r.pending.Items[t.Key].UID == "" && state.Behind == "":
		return false
	case listed && role != order.Defer:
		return false
	case listed:
		standing = r.Claims.Standing(r.work.Name, t.Key)
	case r.Waiting != nil && (r.Waiting.Rendered == nil || r.Claims.Standing(r.work.Name, t.Key) != ""):
		// The work is held or has yet to start its revision, and has the claims that it recorded.
		standing = r.Claims.Standing(r.work.Name, t.Key)
	case r.Waiting != nil:
		// The waiting revision drops the object, and so has no claim on it.
		if _, claimed := r.Claims.Claimant(t.Key, r.work.Name); claimed {
			return false
		}
	}
	return standing == tier.Wins || standing == tier.Coexists
}

// fits reports whether the stored manifest is what the object has or, if that can't be seen, what it last had.
func (r repairer) fits(t *target) bool {
	state := r.pending.State(t.Key)
	digest, written := annotation(t.Live, digestKey(t.options.ServerSideApply.FieldManager))
	othersName := tier.Standing(state.Standing) == tier.Wins && !slices.Contains([]string{"", r.work.Name}, ownerWorkOf(t.Live))
	// With the hub, the ledger has said who holds the object, which may still have the name of the work's predecessor.
	if t.Live != nil && t.Live.GetDeletionTimestamp() != nil || othersName && (r.Waiting == nil || !written) {
		return false
	}
	if t.Live != nil && !appliedByWork(t.Live) && (limitsTakeover(r.work) || r.Waiting != nil && limitsTakeover(*r.Waiting)) {
		return false
	}
	if written {
		return digest == t.rendered.Digest
	}
	_, listed := r.listed[t.Key]
	switch {
	case state.Dropped != 0 && !listed, r.Waiting == nil && r.heldByAnother(t.Key):
		// The object may be gone because a later revision has pruned it.
		return false
	case state.Behind != "":
		return state.Behind == inventory.Fingerprint(r.work.UID, t.rendered.Digest) && (listed || r.mayBeListed())
	}
	return r.work.Revision == r.Running && (listed || r.mayBeListed())
}

// mayBeListed is for an object that the waiting revision lacks, which it may have pruned once its waves have begun.
func (r repairer) mayBeListed() bool { return r.Waiting == nil || r.Waiting.Stage.BeforeWaves }

// heldByAnother stands in for the ledger, which has no claims while the hub is away.
func (r repairer) heldByAnother(key manifest.Key) bool {
	return slices.ContainsFunc(r.Inventory.All(), func(other *inventory.AppliedWork) bool {
		return other.Spec.ManifestWorkName != r.work.Name && other.Record.State(key).Standing == inventory.Wins &&
			r.pending.State(key).Standing == inventory.Wins
	})
}

// repair fails only if the pass can't go on.
func (r repairer) repair(ctx context.Context, t *target) error {
	unlock := r.locks.lock(ctx, t.Key)
	if unlock == nil {
		r.Requeue.Within(lockPatience)
		return ctx.Err()
	}
	defer unlock()
	standing := tier.Standing(r.pending.State(t.Key).Standing)
	t.settlement = tier.Settlement{Standings: map[string]tier.Standing{r.work.Name: standing}}
	if standing == tier.Wins {
		t.settlement.Winner.Work = r.work.Name
	}
	// The record has the policy for deleting as it was last seen, which may be later than the stored one.
	t.options.Orphan = r.pending.State(t.Key).Orphan
	added := additionsFor(r.work, t, t.settlement)
	strategy, err := r.strategyFor(t, added)
	if err == nil {
		err = r.findAutoscaler(ctx, t)
	}
	if err == nil {
		err = r.writer().attempt(ctx, t, r.revisionOf(t), func(ctx context.Context, t *target) (*change, error) { return r.plan(ctx, t, strategy) })
	}
	switch _, fatal := errors.AsType[bookkeepingError](err); {
	case fatal || ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	case raced(t, err):
		r.Requeue.Within(0)
	case err != nil:
		r.writer().failed(ctx, t, err)
	case t.Live != nil:
		r.pending.Items[t.Key] = inventory.Item{Version: t.ref.Version, UID: t.Live.GetUID()}
	}
	return nil
}

// plan asks about the executor only if there is something to write, and leaves alone a pool that has begun to shrink.
func (r repairer) plan(ctx context.Context, t *target, strategy strategy) (*change, error) {
	change, err := strategy.plan(ctx, t)
	if change == nil || err != nil || change.revised && scaledByWork(t) {
		return nil, err
	}
	if r.work.Spec.Executor == nil {
		return change, nil
	}
	check := r.authorizer()
	if err := check.checkVerbs(ctx, t); err != nil {
		return nil, err
	}
	return change, check.checkGrants(ctx, t)
}

// scaledByWork reports whether a later revision has set other replicas than the manifest's, without changing the rest.
func scaledByWork(t *target) bool {
	want, err := parse(t.rendered)
	if t.Live == nil || err != nil || statedReplicas(want) == nil {
		return false
	}
	last, written := annotation(t.Live, replicasAnnotation)
	return written && last != strconv.FormatInt(*statedReplicas(want), 10) || t.Key.Is("statefulsets.apps") && t.rendered.Pool != "" && replicasOf(t.Live) < *statedReplicas(want)
}

// recordBehind notes the content of an object that waits for its turn, which would otherwise be lost with the object.
func (p *pass) recordBehind(t *target) {
	state, behind := p.pending.State(t.Key), ""
	digest, written := annotation(t.Live, digestKey(t.options.ServerSideApply.FieldManager))
	switch {
	case t.role != order.Defer && t.Outcome == health.Applied, t.rendered.Hook != nil:
	case t.role != order.Defer:
		behind = state.Behind
	case written:
		behind = inventory.Fingerprint(p.work.UID, digest)
	case state.Behind != "" || p.pending.Items[t.Key].UID != "" && p.work.Revision != p.pending.Record.Order.Revision:
		behind = state.Behind
	default:
		behind = notApplied
	}
	if behind != state.Behind {
		p.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Behind = behind })
	}
}
