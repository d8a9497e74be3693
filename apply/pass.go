package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// pass is one round over one work.
type pass struct {
	*Applier
	Report
	work    Work
	pending *inventory.PendingUpdate
	// memoryKey is where the objects' memories are kept between passes, and names the watch on those that the pass
	// depends on without having them.
	memoryKey string

	targets []*target
	byKey   map[manifest.Key]*target
	pools   poolMoves
	owners  ownership
	jobs    jobHistory
	// also are the objects to follow besides the work's own.
	also []spoke.Ref
	// unrendered is what to remember about objects that aren't targets.
	unrendered map[manifest.Key]*memory
	// schemas has what schemaOf has found, by CRD.
	schemas map[manifest.Key]string
	// progressed is set once the pass has written something that a failed object may have lacked.
	progressed bool
	// regenerates says that the work asks for newer generated values than another work has written.
	regenerates bool
	// selectorTime is how long ignoreFields selectors have run.
	selectorTime time.Duration
}

// target is one object on its way through a pass.
type target struct {
	health.Object
	rendered *render.Object
	ref      spoke.Ref
	options  manifest.Options
	// index is the object's among the rendered ones.
	index  int
	role   order.Role
	memory *memory
	// claimed is false for an object that is ReadOnly or a hook, or that the executor may not apply.
	claimed bool
	// unauthorized is the executor's check that was refused or has failed in this pass.
	unauthorized error
	// mayExist is false once the object is known to be absent, with no write of ours on its way.
	mayExist bool
	// settlement is empty until the ledger has been asked.
	settlement tier.Settlement
	restart    *pendingRestart
	// uncompared says that a failed read has left open what writing the object would do: call for a restart, shrink a
	// pool, or add what a rollback must delete.
	uncompared bool
	// retrying says that the object waits for another try of a request.
	retrying bool
	// revised says that the pass has written a new revision of the object.
	revised bool
	// conflicting is a field of a custom resource that the server refuses beside the manifest's, once found.
	conflicting fieldpath.Path
}

// bookkeepingError ends a pass: nothing may be written that the inventory doesn't cover.
type bookkeepingError struct{ error }

func (e bookkeepingError) Unwrap() error { return e.error }

// waitsForRender reports whether an object would change hands while some work's claims are about to change.
func (p *pass) waitsForRender(ctx context.Context, key manifest.Key, live *unstructured.Unstructured) bool {
	return p.Claims.Moves(key, contentOn(key, live)) && !p.Claims.AwaitRendered(ctx, p.pending.Saved.Spec.ManifestWorkName)
}

// Apply makes the spoke match a rendered work. It saves the update before it writes any object; the
// caller saves it afterwards.
func (a *Applier) Apply(ctx context.Context, work Work, pending *inventory.PendingUpdate) (Report, error) {
	p := a.begin(work, pending)
	p.authorizer().checkAll(ctx)
	if slices.ContainsFunc(p.targets, p.authorizer().unanswered) {
		p.recordClaims()
		if err := pending.Save(ctx); err != nil {
			return Report{}, err
		}
		observer{p}.awaitReviews(ctx)
		return p.end(), ctx.Err()
	}
	p.recordNew(ctx)
	p.recordClaims()
	if (generatedCheck{p}).checkAll(ctx) {
		return p.end(), ctx.Err()
	}
	p.pools = findPoolMoves(ctx, p)
	restarter{p}.findPending(ctx)
	if err := pending.Save(ctx); err != nil {
		return Report{}, err
	}
	objects := syncer{p}
	for _, t := range inApplyOrder(p.targets, p.pools.shrinks) {
		if err := objects.sync(ctx, t); err != nil {
			return Report{}, err
		}
		if len(p.OtherGenerated) > 0 {
			return p.end(), ctx.Err()
		}
		t.Unproven = a.Spoke.Overlay().Unproven(t.Key)
		objects.unmarkLeft(ctx, t)
		generatedCheck{p}.report(t)
		restarter{p}.report(t)
		fieldCheck{p}.report(t)
		hookRunner{p}.reportDropped(t)
		if t.rendered.Err == nil {
			p.recordBehind(t)
		}
		p.recordResult(t)
	}
	if !work.Stage.BeforeWaves {
		pruneDropped(ctx, p)
	}
	p.pools.finish()
	return p.end(), ctx.Err()
}

func (a *Applier) newPass(work Work, pending *inventory.PendingUpdate) *pass {
	var name string
	if work.ManifestWork != nil {
		name = work.Name
	}
	return &pass{
		Applier: a, work: work, pending: pending, memoryKey: name, byKey: map[manifest.Key]*target{}, unrendered: map[manifest.Key]*memory{},
		owners: ownership{a.Spoke, a.Inventory, pending}, jobs: jobHistory{a.Spoke, a.Inventory, pending},
	}
}

// dryRun reports whether the pass's writes are only tried. Nothing comes of those, so it waits for no pod, and takes what it
// starts to succeed.
func (a *Applier) dryRun() bool { return a.Spoke.Overlay() != nil }

// begin returns a pass over the objects that the work renders.
func (a *Applier) begin(work Work, pending *inventory.PendingUpdate) *pass {
	p := a.newPass(work, pending)
	if work.Rendered == nil {
		a.RecordPolicy(work, pending)
		return p
	}
	for i := range work.Rendered.Objects {
		p.add(&work.Rendered.Objects[i], i)
	}
	return p
}

func (p *pass) add(object *render.Object, index int) *target {
	t := p.newTarget(object)
	t.index, t.role = index, p.work.Stage.Role(index)
	p.targets = append(p.targets, t)
	if object.Err == nil {
		p.byKey[t.Key] = t
	}
	return t
}

func (p *pass) newTarget(object *render.Object) *target {
	options := p.work.Rendered.OptionsFor(p.work.ManifestWork, object)
	t := &target{
		rendered: object, options: options, ref: spoke.Ref{Key: object.Key, Version: object.Kind.Version},
		claimed: object.Err == nil && object.Hook == nil && options.Strategy != workv1.UpdateStrategyTypeReadOnly, mayExist: true,
		Object: health.Object{
			Key: object.Key, Bundled: object.Bundled, HasStatus: p.Kinds.HasStatus(object.Kind),
			FeedbackRules: options.FeedbackRules, ConditionRules: options.ConditionRules,
			Meta: workv1.ManifestResourceMeta{
				Ordinal: int32(object.Ordinal), Group: object.Kind.Group, Version: object.Kind.Version, Kind: object.Kind.Kind,
				Resource: object.Key.Resource, Namespace: object.Key.Namespace, Name: object.Key.Name,
			},
		},
	}
	p.mu.Lock()
	t.memory = p.memories[p.memoryKey][t.Key]
	p.mu.Unlock()
	if t.memory == nil {
		t.memory = &memory{}
	}
	return t
}

// recordClaims records what the work is about to claim, so that it keeps that if it is held after a restart.
func (p *pass) recordClaims() {
	if started := p.pending.Record.Order.Revision; started == p.work.Revision || started == "" {
		p.pending.Record.Tier = p.work.Rendered.Settings.Tier
	}
	p.pending.Record.Work = inventory.Fingerprint(p.work.UID)
	p.pending.Record.Sets = nil
	for _, set := range p.work.Rendered.Patchers(p.work.Name) {
		p.pending.Record.Sets = append(p.pending.Record.Sets, inventory.Set(set))
	}
	for key, t := range p.byKey {
		var standing tier.Standing
		if t.rendered.Hook == nil {
			if len(p.work.Predecessors) > 0 {
				p.Claims.Inherit(p.work.Name, key, tier.Standing(p.pending.State(key).Standing), p.pending.Record.Tier)
			}
			p.Claims.SetWaiting(p.work.Name, key, t.role == order.Defer || t.role == order.Keep)
			standing = p.Claims.Standing(p.work.Name, key)
		}
		p.pending.Update(key, func(state *inventory.ObjectState) {
			state.Standing, state.Orphan, state.Dropped, state.Wave = inventory.Standing(standing), t.options.Orphan, 0, t.rendered.Wave
			state.Manager, state.Source = t.options.ServerSideApply.FieldManager, ""
			state.Strategy = t.options.Strategy
			if state.Strategy == workv1.UpdateStrategyTypeUpdate {
				state.Strategy = ""
			}
			if t.rendered.Keep != manifest.KeepNever {
				state.Keep = t.rendered.Keep
			}
			if t.rendered.Source != key {
				state.Source = inventory.IDOf(t.rendered.Source)
			}
			state.Carriers = slices.Concat(state.Carriers, t.rendered.Carriers(p.work.Name))
			slices.Sort(state.Carriers)
			state.Carriers = slices.Compact(state.Carriers)
		})
	}
}

// recordNew notes which objects a revision adds to the cluster, since a rollback may prune no others. A first one has
// nothing to go back to.
func (p *pass) recordNew(ctx context.Context) {
	if p.work.Rendered.Policy.Rollback != v1alpha1.RollbackOnFailure || len(p.pending.Items) == 0 {
		return
	}
	for key, t := range p.byKey {
		if _, listed := p.pending.Items[key]; listed || !t.claimed || p.pending.State(key).New {
			continue
		}
		switch live, err := p.Spoke.Get(ctx, t.ref); {
		case err != nil && !errors.Is(err, spoke.ErrNotServed):
			// The object stays out of the inventory unless it is found, so that the next pass asks again.
			t.uncompared, t.mayExist = true, false
		case live == nil:
			p.pending.Update(key, func(state *inventory.ObjectState) { state.New = true })
		}
	}
}

// recordResult brings the inventory up to date with what became of an object.
func (p *pass) recordResult(t *target) {
	switch {
	case t.rendered.Err != nil:
	case t.Live != nil && !t.Remembered && t.Reason != v1alpha1.ReasonTakeoverRefused:
		p.pending.Items[t.Key] = inventory.Item{Version: t.ref.Version, UID: t.Live.GetUID()}
		if t.rendered.Keep == manifest.KeepNever && (t.claimed || t.role == order.Create) && t.Outcome == health.Applied {
			p.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Keep = manifest.KeepNever })
		}
		// A pass holds all of a work's objects at once, and these are most of an object's bulk. A custom
		// resource's health needs them: they tell whether its status is newer than its spec.
		if !t.HasStatus && t.Live.Object["status"] == nil || !strings.Contains(t.Key.Group, ".") {
			unstructured.RemoveNestedField(t.Live.Object, "metadata", "managedFields")
		}
	case !t.mayExist && !(unfinishedRecreation{p}).recorded(t.Key):
		// A StatefulSet that is being recreated stays listed, for its pods.
		delete(p.pending.Items, t.Key)
	}
}

func (p *pass) end() Report {
	memories := make(map[manifest.Key]*memory, len(p.targets))
	p.Objects = make([]health.Object, 0, len(p.targets))
	for _, t := range p.targets {
		p.Objects = append(p.Objects, t.Object)
		memories[t.Key] = t.memory
		if t.retrying {
			p.Unanswered = t.Message
		}
	}
	maps.Copy(memories, p.unrendered)
	p.mu.Lock()
	p.memories[p.memoryKey] = memories
	p.mu.Unlock()
	p.Spoke.Follow(spoke.Follower{Work: p.work.Name, For: p.memoryKey}, p.also)
	return p.Report
}

// read sets what is on the spoke, and reports whether that could be found out.
func (p *pass) read(ctx context.Context, t *target) bool {
	live, err := p.Spoke.Get(ctx, t.ref)
	if errors.Is(err, spoke.ErrNotServed) {
		// The work is rendered again if the kind has gone.
		_ = p.Kinds.Lookup(ctx, t.rendered.Kind.GroupVersion())
	}
	t.Live, t.ReadErr = live, err
	if err != nil {
		p.Requeue.Within(t.memory.unreadable.Fail(retryPolicyAfter(t.memory.unreadable.Failures, err), p.Clock.Now()))
		return false
	}
	t.memory.unreadable = requeue.Backoff{}
	t.mayExist = live != nil || t.memory.unconfirmed
	return true
}

// readFailed reports whether a later read may yet find the object.
func (t *target) readFailed() bool { return t.ReadErr != nil && !spoke.Inaccessible(t.ReadErr) }

// complete reports whether the hub shows the object's manifest as Complete, which freezes it.
func (p *pass) complete(t *target) bool {
	if len(t.options.ConditionRules) == 0 {
		return false
	}
	return slices.ContainsFunc(p.work.Status.ResourceStatus.Manifests, func(m workv1.ManifestCondition) bool {
		return manifest.KeyOf(m.ResourceMeta) == t.Key && meta.IsStatusConditionTrue(m.Conditions, workv1.ManifestComplete)
	})
}
