package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/apply/restart"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// Describe tells what a dry run has done to an object, given the manifests that the works have for it. It reports false
// if only the agent's own marks have changed.
func Describe(effect spoke.Effect, manifests []*render.Object) (_ livediff.Object, matters bool) {
	before, after := effect.Before, effect.After
	object := livediff.Object{Name: effect.Key.String(), Unchecked: effect.Unchecked}
	lastRun, _ := annotation(before, hookRunAnnotation)
	switch run, _ := annotation(effect.Last, hookRunAnnotation); {
	case run != "" && run != lastRun:
		object.Action = livediff.Hook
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

func describeChange(object livediff.Object, effect spoke.Effect, manifests []*render.Object) (_ livediff.Object, matters bool) {
	before, after := effect.Before, effect.After
	changes, template := fields.Changes(before, after), []string{"spec", "template"}
	object.Action = livediff.Changed
	switch {
	case before.GetUID() != after.GetUID():
		// The new object lacks what the server and controllers will add.
		object.Action, changes = livediff.Recreated, slices.DeleteFunc(changes, func(change fields.Change) bool { return change.After == nil })
	case !appliedByWork(before) || prune.WasLeft(before.GetLabels()):
		object.Action = livediff.Adopted
	case hasWorkOwner(before) && !hasWorkOwner(after):
		object.Action = livediff.Orphaned
	}
	if previous, next := ownerWorkOf(before), ownerWorkOf(after); previous != "" && next != "" && previous != next {
		object.Detail = "it passes from work " + previous + " to work " + next
	}
	if restart.Rolls(effect.Key) {
		was, _, _ := unstructured.NestedFieldNoCopy(before.Object, template...)
		is, _, _ := unstructured.NestedFieldNoCopy(after.Object, template...)
		strategy, _, _ := unstructured.NestedString(after.Object, "spec", "updateStrategy", "type")
		object.Restarts = !reflect.DeepEqual(was, is) && strategy != "OnDelete"
		if object.Action == livediff.Recreated {
			// A StatefulSet's new object adopts the pods.
			object.Restarts = !isStatefulSet(effect.Key) || slices.ContainsFunc(changes, func(change fields.Change) bool { return strings.HasPrefix(change.Path, ".spec.template.") })
		}
	}
	object.Fields = visibleFields(changes, effect, manifests)
	return object, object.Action != livediff.Changed || len(changes) > 0 || object.Detail != ""
}

// visibleFields masks what a Secret has or may have given to another object, and what a chart has generated.
func visibleFields(changes []fields.Change, effect spoke.Effect, manifests []*render.Object) (visible []livediff.Field) {
	sensitive := manifest.IsSensitive(effect.Before) || manifest.IsSensitive(effect.After) || slices.ContainsFunc(manifests, func(o *render.Object) bool { return o.Sensitive })
	secret := containsSecret(effect.Before.Object) || containsSecret(effect.After.Object)
	random := randomValues(manifests)
	for _, change := range changes {
		switch {
		case sensitive:
			// Even a key may come from the Secret.
			top, _, _ := strings.Cut(change.Path[1:], ".")
			visible = append(visible, livediff.Field{Path: "." + top, Before: livediff.Masked, After: livediff.Masked})
		case secret && !strings.HasPrefix(change.Path, ".metadata.labels."), len(random) > 0 && (change.After == nil || containsAny(change.After, random)):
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

// containsSecret also finds those that other objects carry, as policies and templates do.
func containsSecret(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, containsSecret)
	case map[string]any:
		return value["apiVersion"] == "v1" && value["kind"] == "Secret" && (value["data"] != nil || value["stringData"] != nil) ||
			slices.ContainsFunc(slices.Collect(maps.Values(value)), containsSecret)
	}
	return false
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
