package apply

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/apply/restart"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// Describe tells what a dry run has done to an object, given the manifests that the works have for it. It reports false
// if only the agent's own marks have changed.
func Describe(effect spoke.Effect, manifests []*render.Object) (_ livediff.Object, matters bool) {
	before, after := effect.Before, effect.After
	object := livediff.Object{Name: effect.Key.String(), Unchecked: effect.Unchecked}
	lastRun, _ := annotation(before, hookRunAnnotation)
	run, _ := annotation(effect.Last, hookRunAnnotation)
	if run != "" && run != lastRun {
		if before == nil || isHook(before) {
			object.Action = livediff.Hook
			return object, true
		}
		object.Detail = "a hook takes its name"
	}
	switch {
	case before == nil:
		object.Action = livediff.Created
		return object, after != nil
	case after == nil:
		object.Action = livediff.Deleted
	case prune.WasLeft(after.GetLabels()) && !prune.WasLeft(before.GetLabels()):
		reason, _ := annotation(after, v1alpha1.LeftReasonKey)
		object.Action, object.Detail = livediff.Left, strings.TrimPrefix(reason, object.Name+" is left on the cluster: ")
	default:
		return describeChange(object, effect, manifests)
	}
	return object, true
}

func isHook(live *unstructured.Unstructured) bool {
	_, hook, _ := manifest.OrderOf(live.GetLabels(), live.GetAnnotations()) // what can't be read is no hook
	return hook != nil
}

func describeChange(object livediff.Object, effect spoke.Effect, manifests []*render.Object) (_ livediff.Object, matters bool) {
	before, after := effect.Before, effect.After
	previous, next := ownerWorkOf(before), ownerWorkOf(after)
	object.Action = livediff.Changed
	switch {
	case before.GetUID() != after.GetUID():
		object.Action = livediff.Recreated
	case (!appliedByWork(before) || prune.WasLeft(before.GetLabels())) && (next != "" || hasWorkOwner(after)):
		object.Action = livediff.Adopted
	case hasWorkOwner(before) && !hasWorkOwner(after):
		object.Action = livediff.Orphaned
	case previous != "" && next != "" && previous != next:
		object.Detail = "it passes from work " + previous + " to work " + next
	case previous != "" && ownedByWorkNamed(before, previous) && !ownedByWorkNamed(after, previous):
		// That work has another executor, or writes nothing now.
		object.Detail = "it passes from work " + previous + " to another, whose content isn't shown"
	}
	changes := fields.Changes(before, after)
	object.Restarts = restart.Rolls(effect.Key) && replacesPods(effect, changes)
	object.Fields = visibleFields(changes, effect, manifests)
	return object, object.Action != livediff.Changed || len(changes) > 0 || object.Detail != ""
}

func ownedByWorkNamed(live *unstructured.Unstructured, work string) bool {
	return slices.ContainsFunc(live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		_, name, _ := strings.Cut(owner.Name, "-")
		return isWork(owner) && name == work
	})
}

func replacesPods(effect spoke.Effect, changes []fields.Change) bool {
	before, after := effect.Before, effect.After
	wasPaused, _, _ := unstructured.NestedBool(before.Object, "spec", "paused")
	paused, _, _ := unstructured.NestedBool(after.Object, "spec", "paused")
	strategy, _, _ := unstructured.NestedString(after.Object, "spec", "updateStrategy", "type")
	switch {
	case before.GetUID() != after.GetUID() && !isStatefulSet(effect.Key):
		// Only a StatefulSet's pods outlive it.
		return true
	case paused || strategy == "OnDelete":
		return false
	}
	return wasPaused && prune.MayHaveOldPods(effect.Key, before) ||
		slices.ContainsFunc(changes, func(change fields.Change) bool { return strings.HasPrefix(change.Path, ".spec.template.") })
}

// visibleFields masks what a Secret has or may have given to another object, and what a chart has generated.
func visibleFields(changes []fields.Change, effect spoke.Effect, manifests []*render.Object) (visible []livediff.Field) {
	sensitive := manifest.IsSensitive(effect.Before) || manifest.IsSensitive(effect.After) || slices.ContainsFunc(manifests, func(o *render.Object) bool { return o.Sensitive })
	secret := hasSecretData(effect.Before) || hasSecretData(effect.After)
	random := randomValues(manifests)
	for _, change := range changes {
		switch {
		case sensitive:
			// Even a key may come from the Secret.
			top, _, _ := strings.Cut(change.Path[1:], ".")
			visible = append(visible, livediff.Field{Path: "." + top, Before: livediff.Masked, After: livediff.Masked})
		case secret && !strings.HasPrefix(change.Path, ".metadata.labels."), len(random) > 0 && (change.After == nil || containsAny([]any{change.Before, change.After}, random)):
			visible = append(visible, livediff.MaskedField(change.Path, change.Before, change.After))
		case strings.HasSuffix(change.Path, "."+v1alpha1.ConfigRevisionKey):
			// The mark differs from cluster to cluster, and means nothing to a person.
			visible = append(visible, livediff.Field{Path: change.Path, After: "(new, since a ConfigMap or Secret that the pods read changes)"})
		default:
			visible = append(visible, livediff.NewField(change.Path, change.Before, change.After))
		}
	}
	return slices.Compact(visible)
}

func hasSecretData(object *unstructured.Unstructured) (has bool) {
	document.EachSecret(object.Object, nil, func(secret, _ document.Fields) {
		has = has || secret["data"] != nil || secret["stringData"] != nil
	})
	return has
}

// randomValues returns the leaves of the fields that a chart has generated.
func randomValues(manifests []*render.Object) (values []any) {
	for _, object := range manifests {
		for _, value := range generatedIn(object) {
			values = append(values, leavesOf(value)...)
		}
	}
	return values
}

// generatedIn returns, by JSON Pointer, the fields of a manifest that a chart has generated.
func generatedIn(object *render.Object) map[string]any {
	if object.Marks == nil || len(object.Marks.Random) == 0 {
		return nil
	}
	var content any
	_ = kjson.Unmarshal(object.JSON, &content) // it was rendered
	generated := map[string]any{}
	for _, pointer := range object.Marks.Random {
		if value := valueAt(content, pointer); value != nil {
			generated[pointer] = value
		}
	}
	return generated
}

func leavesOf(value any) (leaves []any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			leaves = append(leaves, leavesOf(item)...)
		}
	case map[string]any:
		for _, item := range value {
			leaves = append(leaves, leavesOf(item)...)
		}
	default:
		leaves = []any{value}
	}
	return leaves
}

func containsAny(value any, leaves []any) bool {
	return slices.ContainsFunc(leavesOf(value), func(leaf any) bool { return slices.Contains(leaves, leaf) })
}
