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

// poolMoves orders the changes to a work's node pools, so that new pods run before old ones go. The zero value has none.
type poolMoves struct {
	pending  *inventory.PendingUpdate
	byKey    map[manifest.Key]*target
	families map[inventory.ID]*family
}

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
func (m *poolMoves) familyOf(key manifest.Key) *family {
	if len(m.families) == 0 {
		return nil
	}
	return m.families[m.familyID(key)]
}

func (m *poolMoves) familyID(key manifest.Key) inventory.ID {
	if source := m.pending.State(key).Source; source != "" {
		return source
	}
	return inventory.IDOf(key)
}

func splittable(key manifest.Key) bool {
	return key.Is("deployments.apps") || isStatefulSet(key)
}

// findPoolMoves records which pools grow, before any is written: afterwards, nothing on the cluster would tell.
func findPoolMoves(ctx context.Context, p *pass) poolMoves {
	m := poolMoves{pending: p.pending, byKey: p.byKey, families: map[inventory.ID]*family{}}
	for _, t := range p.targets {
		if splittable(t.Key) && t.claimed {
			id := m.familyID(t.Key)
			if m.families[id] == nil {
				m.families[id] = &family{}
			}
			m.families[id].members = append(m.families[id].members, t)
		}
	}
	for key, item := range m.pending.Items {
		if f := m.families[m.familyID(key)]; f != nil && m.byKey[key] == nil {
			f.retiring = append(f.retiring, spoke.Ref{Key: key, Version: item.Version})
		}
	}
	for id, f := range m.families {
		slices.SortFunc(f.retiring, func(a, b spoke.Ref) int { return a.Compare(b.Key) })
		if len(f.members) == 1 && len(f.retiring) == 0 && !m.isStatefulPool(f.members[0]) {
			delete(m.families, id)
			m.pending.Update(f.members[0].Key, func(state *inventory.ObjectState) { state.Growing = false })
			continue
		}
		for _, t := range f.members {
			if !p.read(ctx, t) {
				t.uncompared = true
				continue
			}
			trend := trendOf(t)
			if trend < 0 || trend == 0 && isStatefulSet(t.Key) && exceedsManifest(t) {
				f.shrinking = append(f.shrinking, t)
			}
			if trend != 0 {
				m.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Growing = trend > 0 })
			}
		}
	}
	return m
}

// isStatefulPool reports whether the object is a pool of a StatefulSet that the work has applied. Such a
// pool shrinks by single pods even if it is the only one.
func (m *poolMoves) isStatefulPool(t *target) bool {
	return isStatefulSet(t.Key) && t.rendered.Source != t.Key && m.pending.Items[t.Key].UID != ""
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

// trendOf is positive for a pool that is new or growing, and negative for one that shrinks.
func trendOf(t *target) int64 {
	want, err := parse(t.rendered)
	if err != nil || t.Live == nil {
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

func (m *poolMoves) shrinks(t *target) bool {
	f := m.familyOf(t.Key)
	return f != nil && slices.Contains(f.shrinking, t)
}

// awaitedBy says, as a clause, which pools of an object's family have yet to be healthy: those that
// grow or may do so and, since a StatefulSet's quorum spans its pools, all of its pools that don't shrink.
func (m *poolMoves) awaitedBy(key manifest.Key) string {
	f := m.familyOf(key)
	if f == nil {
		return ""
	}
	var names []string
	for _, t := range f.members {
		awaited := m.pending.State(t.Key).Growing || t.uncompared || isStatefulSet(key) && t.Key != key && !m.shrinks(t) && t.Outcome != health.Outranked
		if awaited && (t.Outcome != health.Applied || !t.Unproven && !health.RolledOut(t.Live)) {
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

// finish ends a move once nothing is left to shrink or go.
func (m *poolMoves) finish() {
	moving := map[inventory.ID]bool{}
	for key := range m.pending.Items {
		if len(m.families) > 0 && m.byKey[key] == nil {
			moving[m.familyID(key)] = true
		}
	}
	for id, f := range m.families {
		unsettled := slices.ContainsFunc(f.members, func(t *target) bool { return t.Outcome != health.Applied })
		if moving[id] || unsettled || m.awaitedBy(f.members[0].Key) != "" {
			continue
		}
		for _, t := range f.members {
			m.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Growing = false })
		}
	}
}
