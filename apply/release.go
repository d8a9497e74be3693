package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/apply/spoke"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/manifest"
)

const (
	handoverPoll = 250 * time.Millisecond
	releaseRetry = 5 * time.Second
)

// occasion is why objects are released.
type occasion int

const (
	// dropped objects are no longer in a work that lives on.
	dropped occasion = iota
	// deleted objects go with their work.
	deleted
	// abandoned objects are those of a sheet that is deleted without its work.
	abandoned
)

// ending is why all of a sheet's objects are released. The work is nil unless it was deleted too.
func (w Work) ending() occasion {
	if w.ManifestWork == nil {
		return abandoned
	}
	return deleted
}

// stay says why an object is still in the inventory. The zero value means that it has been released.
type stay struct {
	health.Concern
	// leaving objects are being deleted.
	leaving bool
}

func staying(state health.State, format string, args ...any) stay {
	return stay{Concern: health.Concern{State: state, Message: fmt.Sprintf(format, args...)}}
}

// Spare gives up the objects that a work's policy orphans. That comes before the sheet is
// deleted, since the garbage collector knows no policy.
func (a *Applier) Spare(ctx context.Context, work Work, draft *inventory.Draft) Report {
	p := &pass{Applier: a, work: work, draft: draft}
	p.releaseAll(ctx, work.ending(), p.orphans)
	return p.Report
}

// Release gives up all objects of a sheet that is being deleted.
func (a *Applier) Release(ctx context.Context, work Work, draft *inventory.Draft) Report {
	p := &pass{Applier: a, work: work, draft: draft}
	p.releaseAll(ctx, work.ending(), func(manifest.Key) bool { return true })
	return p.Report
}

// prune releases what the work no longer renders.
func (p *pass) prune(ctx context.Context) {
	// A manifest that can't be read or placed may well be one of the objects that seem to be dropped.
	if slices.ContainsFunc(p.targets, func(t *target) bool { return t.rendered.Err != nil }) {
		return
	}
	p.releaseAll(ctx, dropped, func(key manifest.Key) bool { return p.byKey[key] == nil })
	known := make(map[inventory.ID]bool, len(p.byKey))
	for key := range p.byKey {
		known[inventory.IDOf(key)] = true
	}
	for key := range p.draft.Items {
		known[inventory.IDOf(key)] = true
	}
	maps.DeleteFunc(p.draft.Record.Notes, func(id inventory.ID, _ inventory.Note) bool { return !known[id] })
}

// releaseAll goes against the order of applying, so that Namespaces and CRDs come after their contents.
func (p *pass) releaseAll(ctx context.Context, why occasion, chosen func(manifest.Key) bool) {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(p.draft.Items)), func(key manifest.Key) bool { return !chosen(key) })
	slices.SortFunc(keys, func(a, b manifest.Key) int {
		return cmp.Or(cmp.Compare(releaseRank(b), releaseRank(a)), a.Compare(b))
	})
	leaving := map[manifest.Key]bool{}
	for _, key := range keys {
		s := p.releaseOne(ctx, key, why, leaving)
		if leaving[key] = s.leaving; s == (stay{}) {
			p.draft.Forget(key)
			continue
		}
		p.Concerns, p.Blockers = append(p.Concerns, s.Concern), append(p.Blockers, s.Message)
		if f := p.families[p.familyID(key)]; f != nil {
			p.attribute(f.members[0].Key, s.Concern)
		}
	}
}

func releaseRank(key manifest.Key) int {
	if key.IsNamespace() || key.IsCRD() {
		return -1
	}
	return rank(key)
}

func (p *pass) releaseOne(ctx context.Context, key manifest.Key, why occasion, leaving map[manifest.Key]bool) stay {
	defer p.lock(key)()
	for try := 0; ; try++ {
		ref, live, err := p.find(ctx, key)
		var s stay
		if err == nil && live != nil {
			s, err = p.release(ctx, ref, live, why, leaving)
		}
		if err == nil {
			return s
		}
		if try == raceRetries || !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			p.Again(releaseRetry)
			return staying(health.Progressing, "%s can't be released: %s", key, describe(key, err, live))
		}
	}
}

// find reads an object of the inventory, in another version if its own is no longer served.
func (p *pass) find(ctx context.Context, key manifest.Key) (spoke.Ref, *unstructured.Unstructured, error) {
	ref := spoke.Ref{Key: key, Version: p.draft.Items[key].Version}
	live, err := p.Spoke.Get(ctx, ref)
	if !errors.Is(err, spoke.ErrNotServed) {
		return ref, live, err
	}
	if ref.Version, err = p.Kinds.ServedVersion(ctx, key); err != nil || ref.Version == "" {
		return ref, nil, err
	}
	p.Again(releaseRetry) // nothing watches this version
	live, err = p.Spoke.Get(ctx, ref)
	return ref, live, err
}

// release decides the fate of one object. Every way to keep it comes before the one way to delete it.
func (p *pass) release(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, why occasion, leaving map[manifest.Key]bool) (stay, error) {
	key, sheet := ref.Key, p.draft.Sheet
	others, owned := withOwner(live.GetOwnerReferences(), sheet.Owner(), false)
	owned = owned && slices.ContainsFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == sheet.UID })
	orphan := p.orphans(key) || key.BearsData() && (why == abandoned || p.omits(key)) ||
		slices.Contains(sheet.Finalizers, metav1.FinalizerOrphanDependents)
	if orphan || p.draft.Note(key).Orphan && !owned {
		p.noteOrphan(key)
	}
	if orphan && why != abandoned {
		others, owned = p.withoutWork(live.GetOwnerReferences())
	}
	if !owned {
		return stay{}, nil
	}
	if pause, paused := pauseOf(live, time.Now()); paused {
		p.Again(pause.left)
		drift := pause.drift(key)
		p.Drifts = append(p.Drifts, drift)
		return staying(health.Paused, "%s", drift.Message), nil
	}
	recorded := p.draft.Items[key].UID
	if orphan || recorded != "" && recorded != live.GetUID() || slices.ContainsFunc(others, isWork) {
		_, err := p.writeOwners(ctx, ref, live, others)
		return stay{}, err
	}
	if live.GetDeletionTimestamp() != nil {
		return terminating(key, live), nil
	}
	known := p.ClaimsAreKnown()
	if _, claimed := p.Claims.Claimant(key); claimed {
		return p.handOver(ctx, ref, live, others, why)
	}
	if why == dropped {
		if concern, must := p.retirement(key, live); must {
			return stay{Concern: concern}, nil
		}
		if s := p.dataGrace(key); s != (stay{}) {
			return s, nil
		}
	}
	if !known {
		p.Again(time.Second)
		return staying(health.Healthy, "%s waits until every work on the hub is read and rendered, since one may claim it", key), nil
	}
	if s, left, err := p.contents(ctx, ref, live, why, leaving); err != nil || s != (stay{}) {
		return s, err
	} else if left {
		_, err := p.writeOwners(ctx, ref, live, others)
		return stay{}, err
	}
	if !p.stillWanted(why) {
		p.Again(handoverPoll)
		return staying(health.Healthy, "%s waits for the work's latest change", key), nil
	}
	lingering, err := p.Spoke.Delete(ctx, ref, live)
	if lingering == nil {
		return stay{}, err
	}
	return terminating(key, lingering), err
}

// stillWanted guards against a pass that began before the work's deletion policy changed.
func (p *pass) stillWanted(why occasion) bool {
	return why == abandoned || p.work.Current()
}

func terminating(key manifest.Key, live *unstructured.Unstructured) stay {
	s := staying(health.Healthy, "%s is being deleted%s", key, finalizersOf(live))
	s.leaving = true
	return s
}

// handOver passes ownership to the work that claims the object, in one write, so that the object is
// never without an owner that would delete it in the end.
func (p *pass) handOver(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, owners []metav1.OwnerReference, why occasion) (stay, error) {
	if p.premature(ref.Key, live) {
		p.Again(handoverPoll)
		return staying(health.Healthy, "%s is handed over once every work is rendered", ref.Key), nil
	}
	heir := p.Claims.Settle(ref.Key, contentOn(ref.Key, live)).Holder
	sheet := p.Inventory.Latest(heir.Work)
	itself := sheet != nil && sheet.UID == p.draft.Sheet.UID
	switch {
	case itself && why == abandoned, heir.Work != "" && !heir.Inherits && !itself:
		// A work whose sheet was deleted by hand owns the object again once it has a new one.
	case heir.Work == "" || sheet == nil || itself || sheet.DeletionTimestamp != nil || sheet.Items[ref.Key].UID != live.GetUID():
		claimant, _ := p.Claims.Claimant(ref.Key)
		p.Again(handoverPoll)
		return staying(health.Healthy, "%s is being handed over to work %s", ref.Key, claimant), nil
	default:
		owners, _ = withOwner(owners, sheet.Owner(), true)
	}
	_, err := p.writeOwners(ctx, ref, live, owners)
	return stay{}, err
}

// orphans goes by the work's policy as it is now, and by the last one recorded if there is no work.
func (p *pass) orphans(key manifest.Key) bool {
	note := p.draft.Note(key)
	if p.work.ManifestWork == nil {
		return note.Orphan
	}
	policy := p.work.Spec.DeleteOption
	if manifest.Orphans(policy, key) {
		return true
	}
	if note.Source == "" || policy == nil || policy.SelectivelyOrphan == nil {
		return false
	}
	for _, rule := range policy.SelectivelyOrphan.OrphaningRules {
		if source := manifest.Key(rule); inventory.IDOf(source) == note.Source {
			return manifest.Orphans(policy, source)
		}
	}
	return false
}

func (p *pass) omits(key manifest.Key) bool {
	return p.work.Rendered != nil && slices.ContainsFunc(p.work.Rendered.Omitted, func(o render.Omission) bool { return o.Key == key })
}
