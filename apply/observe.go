package apply

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// observer reads the objects of a work that writes nothing.
type observer struct{ *pass }

// Observe looks at the objects of a work that is held or Complete, and writes none.
func (a *Applier) Observe(ctx context.Context, work Work, pending *inventory.PendingUpdate) (Report, error) {
	work.Rendered = withRecordedKinds(work.Rendered, pending)
	p := a.begin(work, pending)
	o, rendered := observer{p}, len(p.targets)
	o.addReported()
	p.authorizer().checkAll(ctx)
	o.inheritListed(ctx)
	p.recordListed()
	if err := pending.Save(ctx); err != nil {
		return Report{}, err
	}
	p.Spoke.Follow(spoke.Follower{Work: work.Name, For: p.memoryKey}, p.also)
	for i, t := range p.targets {
		o.observe(ctx, t, i < rendered)
	}
	if work.Rendered != nil && len(p.targets) > rendered {
		p.Frozen = true
	}
	return p.end(), ctx.Err()
}

// observe reads one object. It counts as applied if the work renders it as it was last written.
func (o observer) observe(ctx context.Context, t *target, rendered bool) {
	t.Outcome = health.Untouched
	if t.rendered.Hook != nil {
		t.role = order.Ignore
		syncer(o).look(ctx, t)
		return
	}
	if t.rendered.Err != nil {
		o.Frozen = true
		return
	}
	check := o.authorizer()
	if err := check.authorize(ctx, t); err != nil {
		check.readRefused(ctx, t)
		return
	}
	if !o.read(ctx, t) || !rendered {
		return
	}
	o.pending.Update(t.Key, func(state *inventory.ObjectState) {
		state.Orphan = state.Orphan || t.options.Orphan
		if t.rendered.Keep == manifest.KeepAlways {
			state.Keep = manifest.KeepAlways
		}
	})
	o.jobs.restore(t)
	switch {
	case o.changedSinceApplied(t):
		o.Frozen, t.Outcome = true, health.Untouched
	case tier.Standing(o.pending.State(t.Key).Standing).Lost():
		t.Outcome = health.Untouched
	default:
		t.Outcome = health.Applied
	}
}

// awaitReviews takes the place of a pass in which an access review got no answer. It only reads, since restarts, moves
// between pools and hooks are each decided from several objects.
func (o observer) awaitReviews(ctx context.Context) {
	check := o.authorizer()
	for _, t := range o.targets {
		switch {
		case check.unanswered(t):
			check.reportRefused(ctx, t)
		case t.role != order.Apply && t.role != order.Create:
			syncer(o).look(ctx, t)
		case t.rendered.Err != nil:
			t.fail(t.rendered.Err)
		// What a role grants may depend on writes that this pass doesn't make, so only a known refusal is checked again.
		case (t.unauthorized != nil || o.Claims.Denied(o.work.Name, t.Key)) && check.authorize(ctx, t) != nil:
			check.reportRefused(ctx, t)
		default:
			o.readPermitted(ctx, t)
		}
		hookRunner(o).reportDropped(t)
	}
	// No hook is done, so the step doesn't end.
	o.Hooks = nil
}

// readPermitted reports an object that waits for the review of another.
func (o observer) readPermitted(ctx context.Context, t *target) {
	const waits = "it waits until the agent can review the executor's access to another object"
	o.Permitted = append(o.Permitted, t.Key)
	switch read := o.read(ctx, t); {
	case !read || t.rendered.Hook != nil:
		t.wait(waits)
	case !t.claimed, o.jobs.restore(t):
	case t.Live == nil || !t.memory.inPlace(o.revisionOf(t)):
		t.wait(waits)
	default:
		generatedCheck(o).report(t)
		fieldCheck(o).report(t)
		// It may have yet to restart or shrink, so it lets no wave or carrier succeed.
		o.attribute(t.Key, health.Assessment{State: health.Progressing, Message: t.Key.String() + ": " + waits})
	}
}

// withRecordedKinds finds in the inventory the objects whose kind has gone since they were applied.
func withRecordedKinds(rendered *render.Result, pending *inventory.PendingUpdate) *render.Result {
	if rendered == nil {
		return nil
	}
	result := *rendered
	result.Objects = slices.Clone(rendered.Objects)
	for i := range result.Objects {
		object := &result.Objects[i]
		if _, unknown := errors.AsType[*render.UnknownKindError](object.Err); !unknown {
			continue
		}
		for key := range pending.Items {
			if key.Group == object.Key.Group && key.Namespace == object.Key.Namespace && key.Name == object.Key.Name &&
				!slices.ContainsFunc(result.Objects, func(other render.Object) bool { return other.Key == key }) {
				object.Key, object.Source, object.Err = key, key, nil
				break
			}
		}
	}
	return &result
}

// addReported adds the objects that the work's status lists and that it doesn't render now.
func (o observer) addReported() {
	consumed := map[workv1.ManifestResourceMeta]bool{}
	if o.work.Rendered != nil {
		for _, entry := range o.work.Rendered.Entries {
			consumed[entry.Meta] = true
		}
	}
	for _, reported := range o.work.Status.ResourceStatus.Manifests {
		meta, key := reported.ResourceMeta, manifest.KeyOf(reported.ResourceMeta)
		// Whatever the inventory lacks was never there to be looked at.
		if _, listed := o.pending.Items[key]; !listed || meta.Group == v1alpha1.GroupName || o.byKey[key] != nil || consumed[meta] {
			continue
		}
		t := o.add(&render.Object{
			Key: key, Source: key, Ordinal: int(meta.Ordinal),
			Kind: schema.GroupVersionKind{Group: meta.Group, Version: meta.Version, Kind: meta.Kind},
		}, len(o.targets))
		o.also = append(o.also, t.ref)
	}
}

// changedSinceApplied reports whether the manifest of an object that is left alone is no longer the one applied.
func (p *pass) changedSinceApplied(t *target) bool {
	state := p.pending.State(t.Key)
	if !t.claimed || tier.Standing(state.Standing).Lost() {
		return false
	}
	if state.Content != "" {
		return state.Content != contentOf(t)
	}
	if _, listed := p.pending.Items[t.Key]; !listed && t.Live == nil && !p.complete(t) {
		return true
	}
	digest, written := annotation(t.Live, digestKey(t.options.ServerSideApply.FieldManager))
	return written && digest != t.rendered.Digest && !t.Key.IsNamespace() && t.options.Strategy != workv1.UpdateStrategyTypeCreateOnly
}
