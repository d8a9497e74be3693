package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/restart"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// restarter rolls the workloads whose pods can't see a change of the work's ConfigMaps and Secrets.
//
// The record has, for each workload, a fingerprint of its references followed by one of the content that its
// pods started with. A workload is written only when the stated content departs from that, so that adoption,
// a repair and a new agent restart nothing. The first fingerprint alone says that a restart is owed.
type restarter struct{ *pass }

// configUse is what a workload's manifest refers to, or what a ConfigMap's or Secret's holds.
type configUse struct {
	digest     string
	allMounts  bool
	references []restart.Reference
	content    restart.Content
	err        error
}

// pendingRestart is set on a workload whose pods may have other content than the revision states.
type pendingRestart struct {
	sources             []*target
	references, content string
	// mark is the value for the pod template. It is empty until the sources are on the cluster.
	mark string
}

func (r restarter) useOf(t *target) *configUse {
	if use := t.memory.config; use != nil && use.digest == t.rendered.Digest && use.allMounts == t.rendered.RandomChecksum {
		return use
	}
	use := &configUse{digest: t.rendered.Digest, allMounts: t.rendered.RandomChecksum}
	if restart.Rolls(t.Key) {
		use.references, use.err = restart.References(t.rendered.JSON, use.allMounts)
	} else if want, err := desired(t, additions{}); err == nil {
		use.content = restart.ContentOf(want.Object)
	}
	t.memory.config = use
	return use
}

// decidesContent reports whether an object on the cluster follows this work's manifest.
func (r restarter) decidesContent(t *target) bool {
	if t == nil || t.role == order.Keep {
		return false
	}
	// Charts make their settings a hook so that a migration can read them too.
	hook := t.rendered.Hook
	followed := t.claimed || !restart.Rolls(t.Key) && t.options.Strategy != workv1.UpdateStrategyTypeReadOnly &&
		hook.RunsAt(manifest.PreUpgrade, manifest.PostUpgrade, manifest.PreSync, manifest.Sync, manifest.PostSync) && !hook.DeleteOnSuccess
	return followed && t.options.Strategy != workv1.UpdateStrategyTypeCreateOnly && !r.complete(t) &&
		!tier.Standing(r.pending.State(t.Key).Standing).Lost()
}

// findPending must run, and the record be saved, before any object is written.
func (r restarter) findPending(ctx context.Context) {
	for _, t := range r.byKey {
		if !restart.Rolls(t.Key) {
			continue
		}
		references := slices.DeleteFunc(slices.Clone(r.useOf(t).references), func(reference restart.Reference) bool {
			return !r.decidesContent(r.byKey[reference.Source(t.Key)])
		})
		if len(references) == 0 || !r.decidesContent(t) {
			r.record(t, "")
			continue
		}
		next := r.describe(t, references)
		switch recorded := r.pending.State(t.Key).Config; {
		case strings.HasPrefix(recorded, next.references):
		case len(recorded) == len(next.references) || r.changesOnCluster(ctx, t, references):
			r.record(t, next.references)
		case slices.ContainsFunc(next.sources, func(source *target) bool { return source.role == order.Defer || source.uncompared }):
			continue // the source is compared when its turn comes, or it can be read
		default:
			r.record(t, next.references+next.content)
		}
		if r.pending.State(t.Key).Config != next.references+next.content {
			t.restart = next
			r.inheritCarriers(t)
		}
	}
}

func (r restarter) describe(t *target, references []restart.Reference) *pendingRestart {
	next, hashes := &pendingRestart{}, make([]string, len(references))
	for i, reference := range references {
		source := r.byKey[reference.Source(t.Key)]
		next.sources, hashes[i] = append(next.sources, source), fmt.Sprintf("%x", r.useOf(source).content[reference.Key])
	}
	next.sources = slices.Compact(next.sources)
	next.references, next.content = inventory.Fingerprint(r.work.UID, fmt.Sprintf("%q", references)), inventory.Fingerprint(r.work.UID, hashes...)
	return next
}

func (r restarter) record(t *target, config string) {
	if r.pending.State(t.Key).Config != config {
		r.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Config = config })
	}
}

// inheritCarriers has a carrier that patches a source judged by the pods that read it.
func (r restarter) inheritCarriers(t *target) {
	r.pending.Update(t.Key, func(state *inventory.ObjectState) {
		for _, source := range t.restart.sources {
			state.Carriers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(state.Carriers, r.pending.State(source.Key).Carriers))))
		}
	})
}

// changesOnCluster is for a workload of which the record has nothing to compare with. It reports whether the
// revision is about to change what its pods read, given that a work wrote both before.
func (r restarter) changesOnCluster(ctx context.Context, t *target, references []restart.Reference) bool {
	// An object that the watch doesn't know yet is new, unless the inventory has it.
	workload, _ := r.Spoke.Peek(ctx, t.ref)
	if workload == nil && r.pending.Items[t.Key].UID != "" {
		var err error
		if workload, err = r.Spoke.Get(ctx, t.ref); err != nil && !spoke.Inaccessible(err) {
			for _, reference := range references {
				r.byKey[reference.Source(t.Key)].uncompared = true
			}
		}
	}
	if !r.writtenByWork(t, workload) {
		return false
	}
	before := map[*target]restart.Content{}
	return slices.ContainsFunc(references, func(reference restart.Reference) bool {
		source := r.byKey[reference.Source(t.Key)]
		if source.role == order.Defer {
			return false
		}
		if before[source] == nil {
			before[source] = r.lastWritten(ctx, source)
		}
		return before[source][reference.Key] != r.useOf(source).content[reference.Key]
	})
}

// lastWritten returns the content that a source had from an earlier revision, or else the stated one.
func (r restarter) lastWritten(ctx context.Context, source *target) restart.Content {
	live, err := r.Spoke.Get(ctx, source.ref)
	switch {
	case err != nil:
		source.uncompared = true
	case live == nil && r.pending.Items[source.Key].UID == "":
		return restart.ContentOf(nil)
	case r.writtenByWork(source, live) && liveDigest(live) != source.rendered.Digest:
		return restart.ContentOf(live.Object, fields.ForeignKeys(live)...)
	}
	return r.useOf(source).content
}

// writtenByWork is false for an object that is being adopted: from an installer, from OCM's agent, or after it was left.
func (r restarter) writtenByWork(t *target, live *unstructured.Unstructured) bool {
	return ownerWorkOf(live) != "" && (hasWorkOwner(live) || r.pending.Items[t.Key].UID == live.GetUID())
}

// prepare runs before a workload is written, and so after its sources were.
func (r restarter) prepare(t *target) error {
	if !restart.Rolls(t.Key) {
		return nil
	}
	unwritten := func(source *target) bool { return source.Outcome.Blocks() || source.Outcome == health.Deferred }
	if t.restart != nil && !slices.ContainsFunc(t.restart.sources, unwritten) {
		t.restart.mark = inventory.Fingerprint(r.work.UID, r.work.Revision)
		// Any pod may start with the new content from now on, so a revert must restart them too.
		r.record(t, t.restart.references)
	}
	return r.useOf(t).err
}

// restartMark returns the value that the pod template must get, or "" to leave it as it is.
func (t *target) restartMark() string {
	if t.restart == nil || t.Live == nil {
		return ""
	}
	return t.restart.mark
}

func configRevisionPath() []string {
	return []string{"spec", "template", "metadata", "annotations", v1alpha1.ConfigRevisionKey}
}

func configRevisionOf(live *unstructured.Unstructured) (mark string) {
	if live != nil {
		mark, _, _ = unstructured.NestedString(live.Object, configRevisionPath()...)
	}
	return mark
}

// markTemplate puts the new mark in a manifest, or else the one that the pods have: losing it would restart them.
func (p *pass) markTemplate(t *target, want *unstructured.Unstructured) {
	if !restart.Rolls(t.Key) || t.settlement.Standings[p.work.Name] == tier.Coexists {
		return
	}
	mark := cmp.Or(t.restartMark(), configRevisionOf(t.Live))
	if t.Live == nil {
		mark = p.pending.State(t.Key).Recreation.ConfigRevision
	}
	if mark == "" {
		return
	}
	// Helm charts often render this as null. Setting the mark fails only in a manifest that the server will refuse.
	if stated, _, _ := unstructured.NestedFieldNoCopy(want.Object, configRevisionPath()[:4]...); stated == nil {
		unstructured.RemoveNestedField(want.Object, configRevisionPath()[:4]...)
	}
	_ = unstructured.SetNestedField(want.Object, mark, configRevisionPath()...)
}

// finish runs after the write. Existed says that the workload was there before it.
func (r restarter) finish(ctx context.Context, t *target, existed bool) error {
	next := t.restart
	if next == nil || next.mark == "" || t.Live == nil || t.Outcome != health.Applied {
		return nil
	}
	standing := t.settlement.Standings[r.work.Name]
	marked := configRevisionOf(t.Live) == next.mark
	switch {
	case marked:
		r.event(t.Live, corev1.EventTypeNormal, "Restarted", "Work %s restarts the pods, since a ConfigMap or Secret that they read has changed", r.work.Name)
	case !existed && r.pending.State(t.Key).Recreation.UID != "":
		return errStale // a recreated StatefulSet has adopted the old pods
	case !existed:
	case standing == tier.Wins:
		return nil
	case slices.ContainsFunc(next.sources, func(source *target) bool { return source.settlement.Winner.Work == r.work.Name }):
		return r.markForWinner(ctx, t)
	}
	r.record(t, next.references+next.content)
	t.restart = nil
	return nil
}

// markForWinner restarts a workload that another work writes, for a source that this one does.
func (r restarter) markForWinner(ctx context.Context, t *target) error {
	if _, paused := r.pauseOf(t); paused {
		return nil
	}
	patch := map[string]any{"metadata": map[string]any{"resourceVersion": t.Live.GetResourceVersion()}}
	_ = unstructured.SetNestedField(patch, t.restart.mark, configRevisionPath()...) // the maps are new
	live, err := r.Spoke.Patch(ctx, t.ref, patch)
	if err != nil {
		return err
	}
	t.Live = live
	if configRevisionOf(live) != t.restart.mark {
		return plainError("admission removes the annotation " + v1alpha1.ConfigRevisionKey + ", which restarts its pods")
	}
	return r.finish(ctx, t, true)
}

// report keeps the old pods from vouching for the new content.
func (r restarter) report(t *target) {
	if t.restart != nil && slices.ContainsFunc(t.restart.sources, func(source *target) bool { return source.revised }) {
		r.record(t, t.restart.references) // as in prepare, which a workload of a later wave has yet to reach
	}
	// A source of a later wave would wait for this workload, and this workload for it.
	later := func(source *target) bool { return source.Outcome == health.Deferred }
	if t.restart == nil || t.Outcome != health.Applied || slices.ContainsFunc(t.restart.sources, later) {
		return
	}
	assessment := health.Assessment{State: health.Progressing, Message: t.Key.String() + " has yet to restart for a change of what its pods read"}
	isPaused := func(t *target) bool { return t.Drift != nil && t.Drift.Reason == v1alpha1.ReasonPaused }
	if isPaused(t) || slices.ContainsFunc(t.restart.sources, isPaused) {
		assessment.State = health.Paused
	}
	r.assess(t.Key, assessment)
}
