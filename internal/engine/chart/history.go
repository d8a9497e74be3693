package chart

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// history tells what became of a release's objects.
type history struct {
	cluster    *cluster
	previous   func() storedObjects
	regenerate map[string]int64
	work       string
}

// past is an object as the cluster has it, and as the last render left it. Either may be nil.
type past struct{ live, previous fields }

// pastOf fails if the work may not read an object that it needs to, as fresh values would then replace the live ones.
func (h *history) pastOf(o *object, needed bool) (past, error) {
	p := past{previous: h.previous().get(o.identity())}
	if hook := o.annotation(hookKey); hook == "test" || hook == "test-success" {
		// A test is never applied, so the work need have no right to it.
		return p, nil
	}
	live, err := h.cluster.live(o.fields)
	if err != nil && (needed || !isForbidden(err)) {
		return p, fmt.Errorf("%s has random values, and keeping them takes reading its %s: %w", o.marks.Template, o.text("kind"), err)
	}
	p.live = live
	return p, nil
}

func (p past) latest() fields {
	if p.live != nil {
		return p.live
	}
	return p.previous
}

// isForeign reports whether another work has written a live object.
func (h *history) isForeign(live fields) bool {
	owner := live.annotation(v1alpha1.OwnerWorkKey)
	return h.work != "" && owner != "" && owner != h.work
}

// regenerated returns the number in regenerate that an object's values have followed.
func (f fields) regenerated() int64 {
	number, _ := strconv.ParseInt(f.annotation(v1alpha1.RegeneratedKey), 10, 64)
	return number
}

// wanted returns the highest number in regenerate that fits a name.
func (h *history) wanted(name string) (highest int64) {
	for pattern, number := range h.regenerate {
		if (manifest.Key{Name: name}).Matches(workv1.ResourceIdentifier{Name: pattern}) {
			highest = max(highest, number)
		}
	}
	return highest
}

// isDue reports whether an object is to get fresh values. One that is being taken over never is.
func (h *history) isDue(p past) bool {
	if p.latest() == nil || p.live != nil && p.live.annotation(v1alpha1.OwnerWorkKey) == "" {
		return false
	}
	return h.wanted(p.latest().name()) > p.latest().regenerated()
}

func (o *object) markRegenerated(p past, wanted int64) {
	if highest := max(wanted, p.live.regenerated(), p.previous.regenerated()); highest > 0 {
		o.set(strconv.FormatInt(highest, 10), "metadata", "annotations", v1alpha1.RegeneratedKey)
	}
}

// keepDependent gives the fields that depend on a looked-up Secret their live values. A chart that generates a Secret
// unless it finds one has another checksum of it in each later render than at the install, which would restart pods.
func (h *history) keepDependent(o *object, on dependence) error {
	if len(on.pointers) == 0 || on.scrambled == nil || on.scrambled.identity() != o.identity() {
		return nil
	}
	p, err := h.pastOf(o, false)
	if err != nil {
		return err
	}
	for _, d := range differences(o.fields, on.scrambled.fields, p.live) {
		if old, isText := d.old.(string); isText && slices.Contains(on.pointers, d.pointer) {
			d.set(old)
		}
	}
	return nil
}

// markGenerated names the keys of a Secret that exist nowhere else. fromLookup has the fields that depend on a Secret
// that the chart looked up.
func (h *history) markGenerated(o *object, lookedUp bool, fromLookup []string) error {
	p, err := h.pastOf(o, false)
	if err != nil {
		return err
	}
	if !h.isDue(p) {
		o.carryOver(p.latest())
		o.keepDropped(p)
	}
	o.recordSpans()
	data, live := o.secretData(), p.live.secretData()
	var generated []string
	for _, key := range sortedKeys(data) {
		liveValue, isLive := live[key]
		readBack := lookedUp && isLive && liveValue == data[key] && coversKey(fromLookup, key)
		if readBack || len(o.spans[key]) > 0 || coversKey(o.marks.Random, key) || p.live.hasGenerated(key, data[key]) || p.previous.hasGenerated(key, data[key]) {
			generated = append(generated, key)
		}
	}
	var wanted int64
	if len(generated) > 0 || len(o.marks.Random) > 0 {
		wanted = h.wanted(o.name())
	}
	if len(generated) > 0 {
		o.set(strings.Join(generated, ","), "metadata", "annotations", v1alpha1.GeneratedKeysKey)
	}
	o.markRegenerated(p, wanted)
	return nil
}

// carryOver adds the generated keys that the chart no longer states or leaves empty, since a slip in the values may be the cause.
func (o *object) carryOver(old fields) {
	stated, values := o.secretData(), old.secretData()
	for _, key := range old.generatedKeys() {
		text, isStated := stated[key]
		// Malformed data is left for the server to refuse.
		if key == v1alpha1.DroppedStringsKey || values[key] == "" || text != "" || o.text("data", key) != "" {
			continue
		}
		delete(o.table("stringData"), key)
		o.set(encode(values[key]), "data", key)
		o.markRandom(child("/data", key))
		if isStated {
			o.markOutdated(child("/data", key))
		}
	}
}

func (f fields) generatedKeys() []string {
	return strings.FieldsFunc(f.annotation(v1alpha1.GeneratedKeysKey), func(r rune) bool { return r == ',' })
}

// coversKey reports whether one of the pointers leads to a Secret's key or to what contains it.
func coversKey(pointers []string, key string) bool {
	return slices.ContainsFunc(pointers, func(pointer string) bool {
		return slices.Contains([]string{"", "/data", "/stringData", child("/data", key), child("/stringData", key)}, pointer)
	})
}

func (f fields) hasGenerated(key, value string) bool {
	old, has := f.secretData()[key]
	return has && old == value && slices.Contains(f.generatedKeys(), key)
}
