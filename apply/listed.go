package apply

import (
	"context"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// RecordPolicy records what a work that isn't applied says about deleting its objects, which still counts
// once the work has vanished.
func (a *Applier) RecordPolicy(work Work, pending *inventory.PendingUpdate) {
	p := a.newPass(work, pending)
	for key := range pending.Items {
		pending.Update(key, func(state *inventory.ObjectState) { state.Orphan = state.Orphan || p.orphans(key) })
	}
	p.recordListed()
}

// recordListed records the marks to keep in manifests that may never have been applied.
func (p *pass) recordListed() {
	for i := range p.work.Listed {
		object := &p.work.Listed[i]
		if _, applied := p.pending.Items[object.Key]; applied && object.Keep == manifest.KeepAlways {
			p.pending.Update(object.Key, func(state *inventory.ObjectState) { state.Keep = object.Keep })
		}
	}
}

// inheritListed enters in a held work's inventory the objects that it lists and that other works have
// applied, so that those can hand them over. It writes none of them.
func (o observer) inheritListed(ctx context.Context) {
	for i := range o.work.Listed {
		t := o.newTarget(&o.work.Listed[i])
		// An object that the status lists has a target of its own, and its check is remembered there.
		if reported := o.byKey[t.Key]; reported != nil {
			t.memory = reported.memory
		} else {
			o.unrendered[t.Key] = t.memory
		}
		if o.authorizer().authorize(ctx, t) != nil {
			continue
		}
		// Every object in an inventory is followed, so any other costs no request.
		ref, followed := o.Spoke.Followed(t.Key)
		if !followed || t.options.Strategy == workv1.UpdateStrategyTypeReadOnly {
			continue
		}
		live, err := o.Spoke.Get(ctx, ref)
		if err != nil {
			o.Requeue.Within(releaseRetry)
		}
		if live != nil && slices.ContainsFunc(live.GetOwnerReferences(), isWork) {
			o.pending.Items[t.Key] = inventory.Item{Version: ref.Version, UID: live.GetUID()}
		}
	}
}
