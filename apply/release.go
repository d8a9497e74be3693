package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inspect"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	handoverPoll = 250 * time.Millisecond
	releaseRetry = 5 * time.Second
)

// releaser takes objects out of an inventory. It gathers the facts about each, and does what prune.Decide says.
type releaser struct {
	*pass
	// cause is that of every object that no override omits.
	cause     prune.Cause
	revision  prune.Revision
	sequence  prune.Sequence
	inspector *inspect.Inspector
	// leftInside is, by Namespace or CRD, what this pass has left in it.
	leftInside map[manifest.Key]string
	// beforeHooks says that post-delete hooks follow, unless an object stays.
	beforeHooks bool
	// forecasting says that nothing is sent, so that no object has to wait for another.
	forecasting bool
}

func newReleaser(p *pass, cause prune.Cause) *releaser {
	return &releaser{pass: p, cause: cause, inspector: inspect.New(p.Spoke, p.Kinds), leftInside: map[manifest.Key]string{}}
}

// endCause is why all objects of an AppliedManifestWork are released.
func (w Work) endCause() prune.Cause {
	switch {
	case w.ManifestWork == nil:
		return prune.Evicted
	case manifest.ReplicaSetOf(w) != "":
		return prune.SetWorkDeleted
	}
	return prune.WorkDeleted
}

// Orphan gives up the objects that a work's policy orphans. That comes before the AppliedManifestWork is
// deleted, since the garbage collector knows no policy.
func (a *Applier) Orphan(ctx context.Context, work Work, pending *inventory.PendingUpdate) Report {
	r := newReleaser(a.newPass(work, pending), work.endCause())
	r.releaseAll(ctx, r.orphans)
	return r.Report
}

// Release gives up all objects of an AppliedManifestWork that is being deleted.
func (a *Applier) Release(ctx context.Context, work Work, pending *inventory.PendingUpdate) Report {
	p := a.newPass(work, pending)
	p.recordListed()
	r := newReleaser(p, work.endCause())
	r.releaseAll(ctx, func(manifest.Key) bool { return true })
	return r.Report
}

// ReleaseBeforeHooks is Release for all but what post-delete hooks may need: other hooks' objects, Namespaces, and
// the rights that the work gave the agent.
func (a *Applier) ReleaseBeforeHooks(ctx context.Context, work Work, pending *inventory.PendingUpdate) Report {
	p := a.newPass(work, pending)
	p.recordListed()
	hooks := map[manifest.Key]bool{}
	for _, object := range work.Rendered.Objects {
		hooks[object.Key] = object.Hook != nil
	}
	r := newReleaser(p, work.endCause())
	r.beforeHooks = true
	r.releaseAll(ctx, func(key manifest.Key) bool { return !hooks[key] && !prune.GoesLast(key) })
	return r.Report
}

// pruneDropped releases what the work no longer renders.
func pruneDropped(ctx context.Context, p *pass) {
	r := newReleaser(p, prune.Dropped)
	r.releaseAll(ctx, func(key manifest.Key) bool { return p.byKey[key] == nil })
	// An object's state may have the outcome of a Job, which the corrected revision must not run again.
	if slices.ContainsFunc(p.targets, func(t *target) bool { return t.Outcome.Blocks() }) || p.work.Stage.Unfinished {
		return
	}
	known := make(map[inventory.ID]bool, len(p.byKey))
	for key := range p.byKey {
		known[inventory.IDOf(key)] = true
	}
	for key := range p.pending.Items {
		known[inventory.IDOf(key)] = true
	}
	maps.DeleteFunc(p.pending.Record.Objects, func(id inventory.ID, _ *inventory.ObjectState) bool { return !known[id] })
}

func (r *releaser) inOrder(chosen func(manifest.Key) bool) []manifest.Key {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(r.pending.Items)), func(key manifest.Key) bool { return !chosen(key) })
	r.sequence.Waves = map[manifest.Key]int{}
	for _, key := range keys {
		if wave := r.pending.State(key).Wave; wave != 0 {
			r.sequence.Waves[key] = wave
		}
	}
	r.sequence.Sort(keys)
	return keys
}

func (r *releaser) releaseAll(ctx context.Context, chosen func(manifest.Key) bool) {
	keys := r.inOrder(chosen)
	if len(keys) == 0 {
		return
	}
	dependents := newDependents(r)
	if r.cause == prune.Dropped {
		r.revision = r.progress()
		dependents.protectListed(ctx)
	}
	for _, key := range keys {
		fate, live := r.release(ctx, key)
		r.sequence.Record(key, fate)
		stays := dependents.protect(ctx, key, live, fate)
		switch {
		case fate.Action == prune.Wait:
			r.reportWait(key, fate)
		case fate.Action != prune.Collect && !stays:
			r.pending.Forget(key)
		}
	}
	dependents.forgetReleased()
}

func (r *releaser) reportWait(key manifest.Key, fate prune.Fate) {
	if r.cause == prune.Dropped {
		r.pending.Update(key, func(state *inventory.ObjectState) { state.Dropped = r.droppedAt(key).Unix() })
	}
	if fate.Retry > 0 {
		r.Requeue.Within(fate.Retry)
	}
	if fate.Reason == "" {
		return
	}
	assessment := health.Assessment{State: fate.State, Message: key.String() + " " + fate.Reason}
	r.Assessments, r.Blockers = append(r.Assessments, assessment), append(r.Blockers, assessment.Message)
	if fate.State == health.Paused {
		r.Drifts = append(r.Drifts, pause{message: fate.Reason}.drift(key))
	}
	if f := r.pools.familyOf(key); f != nil {
		r.attribute(f.members[0].Key, assessment)
	}
}

// droppedAt rounds up, so that a stored time shortens no grace period. One that is in the future came from a clock that
// ran ahead, and the grace period starts now instead.
func (r *releaser) droppedAt(key manifest.Key) time.Time {
	now := r.Clock.Now().Unix() + 1
	return time.Unix(min(cmp.Or(r.pending.State(key).Dropped, now), now), 0)
}

// release returns what became of an object, and the object as it was before.
func (r *releaser) release(ctx context.Context, key manifest.Key) (prune.Fate, *unstructured.Unstructured) {
	unlock := r.locks.lock(ctx, key)
	if unlock == nil {
		return prune.Fate{Action: prune.Wait, Reason: "waits for another work's write to it", Retry: lockPatience}, nil
	}
	defer unlock()
	for try := 0; ; try++ {
		ref, live, err := r.find(ctx, key)
		if unfinished := (unfinishedRecreation{r.pass}); err == nil && unfinished.applies(key, live) {
			if live != nil {
				unfinished.noteMarks(key, live)
				return awaitOld(live), live
			}
			live, err = unfinished.restore(ctx, ref)
		}
		var fate prune.Fate
		if err == nil {
			fate, err = r.decideAndAct(ctx, ref, live)
		}
		if err == nil {
			return fate, live
		}
		if try == raceRetries || !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			reason := "can't be released: " + describe(key, err, live)
			if unavailable(err) {
				r.Unanswered = key.String() + " " + reason
			}
			return prune.Fate{Action: prune.Wait, Reason: reason, State: health.Progressing, Retry: releaseRetry}, live
		}
	}
}

// find reads an object of the inventory, in another version if its own is no longer served.
func (r *releaser) find(ctx context.Context, key manifest.Key) (spoke.Ref, *unstructured.Unstructured, error) {
	ref := spoke.Ref{Key: key, Version: r.pending.Items[key].Version}
	live, err := r.Spoke.Get(ctx, ref)
	if !errors.Is(err, spoke.ErrNotServed) {
		return ref, live, err
	}
	ref.Version, err = r.Kinds.ServedVersion(ctx, key)
	if err != nil || ref.Version == "" {
		return ref, nil, err
	}
	r.Requeue.Within(releaseRetry) // nothing watches this version
	live, err = r.Spoke.Get(ctx, ref)
	return ref, live, err
}

func (r *releaser) decideAndAct(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured) (prune.Fate, error) {
	for _, appliedWork := range r.work.Predecessors {
		if live != nil && ownedBy(live, appliedWork) {
			return prune.Fate{Action: prune.Wait, Reason: "is being taken over from work " + appliedWork.Spec.ManifestWorkName}, nil
		}
	}
	var read prune.Object
	for {
		object, fate, err := r.decide(ctx, ref.Key, live, &read)
		byChart := false
		if err == nil && r.beforeHooks {
			// This comes first, since no later pass sees an object that was left.
			byChart, err = r.keptByChart(ctx, ref.Key, live, fate)
		}
		if err != nil {
			return prune.Fate{}, err
		}
		fate, err = r.act(ctx, ref, object, fate)
		if err == nil && r.beforeHooks && live != nil && r.stays(ref.Key, fate) && !byChart {
			r.Kept = ref.String()
		}
		read.Undeletable = fate.Action == prune.Delete && ref.IsWebhook() && apierrors.IsForbidden(err)
		if !read.Undeletable {
			return fate, err
		}
	}
}

// decide sends only reads, and keeps what those have told in read. It decides again after each, since the
// claims may have changed meanwhile.
func (r *releaser) decide(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, read *prune.Object) (prune.Object, prune.Fate, error) {
	for {
		object, err := r.factsOf(ctx, key, live)
		if err != nil {
			return object, prune.Fate{}, err
		}
		object.Data, object.Marks, object.Undeletable = read.Data, read.Marks, read.Undeletable
		if r.forecasting && r.pending.Saved.DeletionTimestamp == nil {
			// The AppliedManifestWork is deleted only after the forecast, so a wait that counted from then would never end.
			object.GraceEnds = r.work.DeletionTimestamp.Add(min(r.DataGrace, deletionsArrive))
		}
		fate := prune.Decide(object, r.Clock.Now())
		switch fate.Action {
		case prune.ReadData:
			read.Data = new(prune.Data)
			*read.Data, err = r.inspector.Data(ctx, key, live)
		case prune.ReadMarks:
			read.Marks = new(prune.Marks)
			*read.Marks, err = r.inspector.Marks(ctx, key, live, r.Clock.Now())
		default:
			return object, fate, nil
		}
		if err != nil {
			return object, prune.Fate{}, err
		}
	}
}

// act returns the fate as it turned out.
func (r *releaser) act(ctx context.Context, ref spoke.Ref, object prune.Object, fate prune.Fate) (prune.Fate, error) {
	live := object.Live
	if live != nil && (object.Orphaned || !object.Owned && r.pending.State(ref.Key).Orphan) && !r.work.Recreating {
		r.recordOrphan(ref.Key)
	}
	others, _ := r.otherOwners(live)
	switch fate.Action {
	case prune.Disown:
		_, err := r.owners.write(ctx, ref, live, others)
		return fate, err
	case prune.HandOver:
		return r.handOver(ctx, ref, object, others)
	case prune.Leave:
		return fate, r.leave(ctx, ref, object, others, fate.Reason)
	case prune.Delete:
		return r.delete(ctx, ref, object)
	case prune.Wait:
		if object.Needed != "" && fate.Idle && !r.announced(ref.Key, fate.Reason) {
			r.event(live, corev1.EventTypeWarning, "DeletionSkipped", "%s %s", ref.Key, fate.Reason)
		}
	}
	return fate, nil
}

func (r *releaser) delete(ctx context.Context, ref spoke.Ref, object prune.Object) (prune.Fate, error) {
	// The pass may have begun before the work's deletion policy changed.
	if r.cause != prune.Evicted && !r.Claims.IsLatest(r.work.ManifestWork, r.work.Revision) {
		return waitAWhile("waits for the work's latest change"), nil
	}
	if orphan, err := (unfinishedRecreation{r.pass}).unadopted(ctx, ref.Key, object.Live); orphan != "" || err != nil {
		return prune.Fate{Action: prune.Wait, Reason: "is deleted once it has adopted " + orphan, Retry: statefulPoll}, err
	}
	assessment, waits, err := r.retirement(ctx, ref.Key, object.Live)
	if waits || err != nil {
		return prune.Fate{Action: prune.Wait, Reason: strings.TrimPrefix(assessment.Message, ref.String()+" "), State: assessment.State}, err
	}
	lingering, err := r.Spoke.Delete(ctx, ref, object.Live)
	if lingering != nil {
		return prune.Terminating(lingering), err
	}
	return prune.Fate{Action: prune.Delete}, err
}

// waitAWhile is for what another work's pass ends within moments.
func waitAWhile(format string, args ...any) prune.Fate {
	return prune.Fate{Action: prune.Wait, Reason: fmt.Sprintf(format, args...), Retry: handoverPoll}
}

// retirement tells why a pool that is no longer rendered must stay, if it must. It also takes the next pod
// from a StatefulSet, so it is only for a pool that is to be deleted.
func (r *releaser) retirement(ctx context.Context, key manifest.Key, live *unstructured.Unstructured) (health.Assessment, bool, error) {
	if r.pools.familyOf(key) == nil {
		return health.Assessment{}, false, nil
	}
	claims, _, _ := unstructured.NestedSlice(live.Object, "spec", "volumeClaimTemplates")
	if len(claims) > 0 && replicasOf(live) > 0 {
		return health.Assessment{State: health.Degraded, Message: key.String() +
			" has volume claims and is not retired by omission: list its pool with replicas: 0 first (the unsplit workload's pool is named default)"}, true, nil
	}
	if waitsFor := r.pools.awaitedBy(key); waitsFor != "" {
		return health.Assessment{State: health.Progressing, Message: key.String() + " goes once " + waitsFor}, true, nil
	}
	if !isStatefulSet(key) {
		return health.Assessment{}, false, nil
	}
	s, err := newShrinker(r.pass, key, live)
	if err != nil {
		return health.Assessment{}, true, err
	}
	return s.retire(ctx)
}
