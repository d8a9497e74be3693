package apply

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// family is the node pools of one workload, with its unsplit form.
type family struct {
	members []*target
	// shrinking are the members that are about to lose replicas.
	shrinking []*target
	// retiring are the members that the inventory has and that are no longer rendered.
	retiring []spoke.Ref
}

func (f *family) refs() []spoke.Ref {
	refs := slices.Clone(f.retiring)
	for _, t := range f.members {
		refs = append(refs, t.ref)
	}
	return refs
}

// familyOf returns nil for an object that takes no part in a move between pools.
func (p *pass) familyOf(key manifest.Key) *family {
	if len(p.families) == 0 {
		return nil
	}
	return p.families[p.familyID(key)]
}

func (p *pass) familyID(key manifest.Key) inventory.ID {
	if source := p.draft.Note(key).Source; source != "" {
		return source
	}
	return inventory.IDOf(key)
}

func splittable(key manifest.Key) bool {
	return key.Is("deployments.apps") || isStatefulSet(key)
}

// findPools records which pools grow, before any is written: afterwards, nothing on the cluster would tell.
func (p *pass) findPools(ctx context.Context) {
	p.families = map[inventory.ID]*family{}
	for _, t := range p.targets {
		if splittable(t.Key) && t.claimed {
			id := p.familyID(t.Key)
			if p.families[id] == nil {
				p.families[id] = &family{}
			}
			p.families[id].members = append(p.families[id].members, t)
		}
	}
	for key, item := range p.draft.Items {
		if f := p.families[p.familyID(key)]; f != nil && p.byKey[key] == nil {
			f.retiring = append(f.retiring, spoke.Ref{Key: key, Version: item.Version})
		}
	}
	for id, f := range p.families {
		slices.SortFunc(f.retiring, func(a, b spoke.Ref) int { return a.Compare(b.Key) })
		if len(f.members) == 1 && len(f.retiring) == 0 && !p.isStatefulPool(f.members[0]) {
			delete(p.families, id)
			p.draft.Amend(f.members[0].Key, func(note *inventory.Note) { note.Growing = false })
			continue
		}
		for _, t := range f.members {
			trend := p.trend(ctx, t)
			if trend < 0 || trend == 0 && isStatefulSet(t.Key) && exceedsManifest(t) {
				f.shrinking = append(f.shrinking, t)
			}
			if trend != 0 {
				p.draft.Amend(t.Key, func(note *inventory.Note) { note.Growing = trend > 0 })
			}
		}
	}
}

// isStatefulPool reports whether the object is a pool of a StatefulSet that the work has applied. Such a
// pool shrinks by single pods even if it is the only one.
func (p *pass) isStatefulPool(t *target) bool {
	return isStatefulSet(t.Key) && t.rendered.Source != t.Key && p.draft.Items[t.Key].UID != ""
}

// exceedsManifest reports whether the object has more replicas than stated, as it has between two steps.
func exceedsManifest(t *target) bool {
	want, err := parse(t.rendered)
	if err != nil {
		return false
	}
	stated := statedReplicas(want)
	return stated != nil && *stated < replicasOf(t.Live)
}

// trend is positive for a pool that is new or growing, and negative for one that shrinks.
func (p *pass) trend(ctx context.Context, t *target) int64 {
	want, err := parse(t.rendered)
	if err != nil || !p.read(ctx, t) || t.Live == nil {
		return 1
	}
	replicas, stated, _ := unstructured.NestedInt64(want.Object, "spec", "replicas")
	if adopted := liveDigest(t.Live) == ""; adopted && (!stated || replicas >= replicasOf(t.Live)) {
		return 1
	}
	if !stated {
		return 0
	}
	// While the stated number stays the same, a different live one is an autoscaler's or drift.
	if last, _ := annotation(t.Live, replicasAnnotation); last == strconv.FormatInt(replicas, 10) {
		return 0
	}
	return replicas - replicasOf(t.Live)
}

func replicasOf(live *unstructured.Unstructured) int64 {
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	return replicas
}

func (p *pass) shrinks(t *target) bool {
	f := p.familyOf(t.Key)
	return f != nil && slices.Contains(f.shrinking, t)
}

// poolsAwaitedBy says, as a clause, which pools of an object's family have yet to be healthy: those that
// grow and, since a StatefulSet's quorum spans its pools, all of its pools that don't shrink.
func (p *pass) poolsAwaitedBy(key manifest.Key) string {
	f := p.familyOf(key)
	if f == nil {
		return ""
	}
	var names []string
	for _, t := range f.members {
		awaited := p.draft.Note(t.Key).Growing || isStatefulSet(key) && t.Key != key && !p.shrinks(t) && t.Outcome != health.Outranked
		if awaited && (t.Outcome != health.Applied || !health.RolledOut(t.Live)) {
			names = append(names, t.Key.String())
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return names[0] + " is healthy"
	}
	return strings.Join(names, " and ") + " are healthy"
}

// retirement tells why a pool that is no longer rendered must stay, if it must. It also takes the next pod
// from a StatefulSet, so it is only for a pool that is to be deleted.
func (p *pass) retirement(ctx context.Context, key manifest.Key, live *unstructured.Unstructured) (health.Concern, bool, error) {
	if p.familyOf(key) == nil {
		return health.Concern{}, false, nil
	}
	claims, _, _ := unstructured.NestedSlice(live.Object, "spec", "volumeClaimTemplates")
	if len(claims) > 0 && replicasOf(live) > 0 {
		return health.Concern{State: health.Degraded, Message: key.String() +
			" has volume claims and is not retired by omission: list its pool with replicas: 0 first (the unsplit workload's pool is named default)"}, true, nil
	}
	if waitsFor := p.poolsAwaitedBy(key); waitsFor != "" {
		return health.Concern{State: health.Progressing, Message: key.String() + " goes once " + waitsFor}, true, nil
	}
	if !isStatefulSet(key) {
		return health.Concern{}, false, nil
	}
	s, err := p.newShrinker(key, live)
	if err != nil {
		return health.Concern{}, true, err
	}
	return s.retire(ctx)
}

// settlePools ends a move once nothing is left to shrink or go.
func (p *pass) settlePools() {
	moving := map[inventory.ID]bool{}
	for key := range p.draft.Items {
		if len(p.families) > 0 && p.byKey[key] == nil {
			moving[p.familyID(key)] = true
		}
	}
	for id, f := range p.families {
		unsettled := slices.ContainsFunc(f.members, func(t *target) bool { return t.Outcome != health.Applied })
		if moving[id] || unsettled || p.poolsAwaitedBy(f.members[0].Key) != "" {
			continue
		}
		for _, t := range f.members {
			p.draft.Amend(t.Key, func(note *inventory.Note) { note.Growing = false })
		}
	}
}
