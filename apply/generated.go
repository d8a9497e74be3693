package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// generatedCheck keeps a chart's manifests from replacing values that were generated after its render, by another work
// or by Helm. The chart is rendered again instead, so that its copies and checksums of those values stay consistent.
type generatedCheck struct{ *pass }

// checkAll runs before anything is written or recorded, and reports whether the pass must end.
func (c generatedCheck) checkAll(ctx context.Context) bool {
	for _, t := range c.byKey {
		if !c.covers(t) || c.authorizer().authorize(ctx, t) != nil {
			continue
		}
		live, _ := c.Spoke.Get(ctx, t.ref) // the object's own turn reports the error
		c.check(t, live)
	}
	if c.regenerates {
		c.OtherGenerated = nil
	}
	return len(c.OtherGenerated) > 0
}

func (c generatedCheck) covers(t *target) bool {
	marks := t.rendered.Marks
	return marks != nil && (len(marks.Random) > 0 || t.Key.Is("secrets")) && c.work.Rendered.Restored == nil && !c.regenerates
}

// check reports whether the live object has generated values that the render hasn't seen.
func (c generatedCheck) check(t *target, live *unstructured.Unstructured) bool {
	if live == nil || !c.covers(t) {
		return false
	}
	if owner := ownerWorkOf(live); owner == c.work.Name || owner == "" && c.pending.Items[t.Key].UID == live.GetUID() {
		return false
	}
	want, err := desired(t, additions{})
	if err != nil {
		return false
	}
	if regenerated(want) > regenerated(live) && ownerWorkOf(live) != "" {
		// The new values may be in any of the work's objects.
		c.regenerates = true
		return false
	}
	values := otherGenerated(want, live, t.rendered.Marks.Random)
	digest := inventory.Fingerprint(c.work.UID, values...)
	if len(values) == 0 || c.work.SeenGenerated[t.Key] == digest {
		return false
	}
	if c.OtherGenerated == nil {
		c.OtherGenerated = map[manifest.Key]string{}
	}
	c.OtherGenerated[t.Key] = digest
	return true
}

func regenerated(object *unstructured.Unstructured) int64 {
	text, _ := annotation(object, v1alpha1.RegeneratedKey)
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// otherGenerated returns the live values of the generated fields if any isn't the manifest's. What neither the same
// release nor a generator has written doesn't count: the chart's own values return when a plain manifest goes.
func otherGenerated(want, live *unstructured.Unstructured, random []string) []string {
	release, _ := annotation(live, manifest.HelmReleaseKey)
	ownRelease, _ := annotation(want, manifest.HelmReleaseKey)
	liveKeys, _ := annotation(live, v1alpha1.GeneratedKeysKey)
	if liveKeys == "" && (release == "" || release != ownRelease) {
		return nil
	}
	var pointers []string
	for _, pointer := range random {
		if key, isKey := strings.CutPrefix(pointer, "/stringData/"); isKey && want.GetKind() == "Secret" {
			pointer = "/data/" + key
		}
		pointers = append(pointers, pointer)
	}
	ownKeys, _ := annotation(want, v1alpha1.GeneratedKeysKey)
	for key := range strings.SplitSeq(liveKeys, ",") {
		// A key that the manifest states otherwise is chosen, and the others are carried over.
		if pointer := "/data/" + key; key != "" && (valueAt(want.Object, pointer) == nil || slices.Contains(strings.Split(ownKeys, ","), key)) {
			pointers = append(pointers, pointer)
		}
	}
	var values []string
	differs := false
	for _, pointer := range slices.Compact(slices.Sorted(slices.Values(pointers))) {
		value := valueAt(live.Object, pointer)
		// A map is random if its keys are, and those are never kept.
		if _, isMap := value.(map[string]any); value != nil && !isMap {
			values = append(values, fmt.Sprint(value))
			differs = differs || fmt.Sprint(value) != fmt.Sprint(valueAt(want.Object, pointer))
		}
	}
	if !differs {
		return nil
	}
	return values
}

// valueAt returns nil if the JSON Pointer leads nowhere.
func valueAt(content any, pointer string) any {
	parsed, err := jsonpointer.New(pointer)
	if err != nil {
		return nil
	}
	value, _, err := parsed.Get(content)
	if err != nil {
		return nil
	}
	return value
}

// report keeps a work from success while a field lacks a change for the sake of its generated part.
func (c generatedCheck) report(t *target) {
	pointer, outdated := annotation(t.Live, v1alpha1.OutdatedFieldKey)
	if !outdated || t.rendered.Marks == nil || t.Outcome != health.Applied {
		return
	}
	path := strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(strings.TrimPrefix(pointer, "/"))
	c.assess(t.Key, health.Assessment{State: health.Degraded, Message: fmt.Sprintf(
		"%s: %.200s isn't as the chart asks, and can't be changed without losing what was generated; undo the change, "+
			"state the generated part in the values, or have it generated anew with a higher number for %s in helm.regenerate",
		t.Key, pathFilterOf(t).stated(path), t.Key.Name)})
}
