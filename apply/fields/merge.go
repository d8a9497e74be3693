package fields

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// merger lays a manifest over a live object. It needs no schema: the live object's managed fields tell
// which lists are keyed and which values are owned as one piece.
type merger struct {
	// untracked is set for an object without managed fields, of which nothing is known to be worth keeping.
	untracked bool
	// zeroIsAbsent is set for kinds that drop zero values but have no Go type here to tell which.
	zeroIsAbsent bool

	// taken are the stated fields that others own.
	taken      *fieldpath.Set
	mismatches []mismatch
}

// mismatch is a place where the live object isn't as the manifest says.
type mismatch struct {
	path fieldpath.Path
	live any
	// statesZero says that the manifest has an empty value there.
	statesZero bool
}

func (m *merger) recordMismatch(path fieldpath.Path, live any) {
	m.mismatches = append(m.mismatches, mismatch{path: path.Copy(), live: live})
}

// fingerprint is empty without mismatches, and equal for equal ones.
func fingerprint(mismatches []mismatch) string {
	if len(mismatches) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, d := range mismatches {
		_, _ = fmt.Fprintf(hash, "%s=%#v\n", d.path, d.live)
	}
	return string(hash.Sum(nil))
}

// stated merges a value that the manifest states.
func (m *merger) stated(want, live any, s ownership, path fieldpath.Path) any {
	if s.others.here {
		m.taken.Insert(path.Copy())
	}
	if !s.atomic() {
		wantMap, wantsMap := want.(map[string]any)
		if liveMap, isMap := live.(map[string]any); wantsMap && isMap {
			return m.object(wantMap, liveMap, s, path)
		}
		wantList, wantsList := want.([]any)
		if liveList, isList := live.([]any); wantsList && isList && s.deep() {
			return m.list(wantList, liveList, s, path)
		}
	}
	// What the live value has beyond the manifest is the server's defaults, unless someone else wrote it.
	rewritten := s.atomic() && !s.ours.here
	if !m.covers(want, live) || rewritten && !m.covers(live, want) {
		m.recordMismatch(path, live)
		m.mismatches[len(m.mismatches)-1].statesZero = isZero(want)
	}
	return want
}

// unstated returns what stays of a live value that the manifest doesn't state.
func (m *merger) unstated(live any, s ownership, path fieldpath.Path) (rest any, stays bool) {
	if !s.ours.any() && !s.reverted.any() {
		return live, !m.untracked
	}
	// When a list item goes, the fields that others added to it go too.
	isItem := path[len(path)-1].FieldName == nil
	if !s.others.any() || isItem && (s.ours.here || s.reverted.here) && !s.others.here {
		if s.reverted.any() {
			m.recordMismatch(path, live)
		}
		return nil, false
	}
	if isItem || !s.deep() {
		return live, true
	}
	switch live := live.(type) {
	case map[string]any:
		rest := m.object(nil, live, s, path)
		return rest, len(rest) > 0
	case []any:
		rest := m.list(nil, live, s, path)
		return rest, len(rest) > 0
	}
	return live, true
}

func (m *merger) object(want, live map[string]any, s ownership, path fieldpath.Path) map[string]any {
	merged := make(map[string]any, len(want))
	for _, name := range slices.Sorted(maps.Keys(want)) {
		merged[name] = nil
		if want[name] != nil {
			merged[name] = m.stated(want[name], live[name], s.child(field(name)), append(path, field(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		if want[name] != nil {
			continue
		}
		rest, stays := m.unstated(live[name], s.child(field(name)), append(path, field(name)))
		if stays {
			merged[name] = rest
		}
	}
	return merged
}

func (m *merger) list(want, live []any, s ownership, path fieldpath.Path) []any {
	keys := s.listKeys()
	partners := pair(want, live, keys)
	stated := make(map[int]bool, len(want))
	for _, j := range partners {
		stated[j] = true
	}
	// Items that stay keep their place after the stated item that they follow, since moving an
	// injected container would restart pods.
	after, anchor := map[int][]any{}, -1
	for j, item := range live {
		element := identify(item, keys)
		if stated[j] {
			anchor = j
			continue
		}
		rest, stays := m.unstated(item, s.child(element), append(path, element))
		if stays {
			after[anchor] = append(after[anchor], rest)
		}
	}
	merged, previous := append([]any{}, after[-1]...), -1
	for i, j := range partners {
		if j < 0 {
			m.recordMismatch(append(path, identify(want[i], keys)), nil)
			merged = append(merged, want[i])
			continue
		}
		if j < previous {
			m.recordMismatch(path, j)
		}
		previous = j
		element := identify(live[j], keys)
		merged = append(merged, m.stated(want[i], live[j], s.child(element), append(path, element)))
		merged = append(merged, after[j]...)
		delete(after, j)
	}
	for j := range live {
		merged = append(merged, after[j]...)
	}
	return merged
}

// covers reports whether the live value has all that is wanted.
func (m *merger) covers(want, live any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		liveMap, isMap := live.(map[string]any)
		if !isMap && (live != nil || !m.zeroIsAbsent) {
			return false
		}
		for name, value := range want {
			if !m.covers(value, liveMap[name]) {
				return false
			}
		}
		return true
	case []any:
		liveList, _ := live.([]any)
		return slices.EqualFunc(want, liveList, m.covers)
	}
	return sameScalar(want, live) || live == nil && m.zeroIsAbsent && isZero(want)
}
