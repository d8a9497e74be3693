package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/window"
)

// Each wave and each hook takes a pass over the whole work.
const (
	maxWaves        = 100
	maxHooks        = 200
	maxDependencies = 100
)

// policyResource is the name by which a rule selects a WorkPolicy.
const policyResource = "workpolicies"

func isPolicy(kind schema.GroupVersionKind) bool {
	return kind.Group == v1alpha1.GroupName && kind.Kind == v1alpha1.WorkPolicyKind
}

// takePolicy returns the other objects, and the policy as the overrides have left it.
func takePolicy(candidates []*candidate) (rest []*candidate, policy v1alpha1.WorkPolicySpec, err error) {
	var found *candidate
	for _, object := range candidates {
		switch {
		case !isPolicy(object.Kind):
			rest = append(rest, object)
		case found != nil:
			return nil, policy, fmt.Errorf("a work may have one WorkPolicy, but this one has %.253s and %.253s", found.Key.Name, object.Key.Name)
		default:
			found = object
		}
	}
	if found == nil {
		return rest, policy, nil
	}
	if policy, err = readPolicy(found); err != nil {
		return nil, policy, fmt.Errorf("%.300s: %w", strings.TrimSpace("WorkPolicy "+found.Key.Name), err)
	}
	return rest, policy, nil
}

func readPolicy(object *candidate) (spec v1alpha1.WorkPolicySpec, err error) {
	if object.Err != nil {
		return spec, object.Err
	}
	fields, err := document.DecodeObject(object.JSON)
	if err != nil {
		return spec, err
	}
	policy, err := document.Strict[v1alpha1.WorkPolicy](fields)
	spec = policy.Spec
	switch {
	case err != nil:
		return spec, err
	case policy.APIVersion != v1alpha1.APIVersion:
		return spec, errors.New("apiVersion must be " + v1alpha1.APIVersion)
	case len(spec.DependsOn) > maxDependencies:
		return spec, fmt.Errorf("spec.dependsOn passes the limit of %d", maxDependencies)
	case !slices.Contains([]v1alpha1.TakeoverPolicy{"", v1alpha1.TakeoverMerge, v1alpha1.TakeoverIfIdentical, v1alpha1.TakeoverNever}, spec.Takeover):
		return spec, fmt.Errorf("spec.takeover is %.100q, but must be %s, %s or %s", spec.Takeover, v1alpha1.TakeoverMerge, v1alpha1.TakeoverIfIdentical, v1alpha1.TakeoverNever)
	case !slices.Contains([]v1alpha1.RollbackPolicy{"", v1alpha1.RollbackNever, v1alpha1.RollbackOnFailure}, spec.Rollback):
		return spec, fmt.Errorf("spec.rollback is %.100q, but must be %s or %s", spec.Rollback, v1alpha1.RollbackOnFailure, v1alpha1.RollbackNever)
	case !slices.Contains([]v1alpha1.ApprovalPolicy{"", v1alpha1.ApprovalNone, v1alpha1.ApprovalRequired}, spec.Approval):
		return spec, fmt.Errorf("spec.approval is %.100q, but must be %s or %s", spec.Approval, v1alpha1.ApprovalRequired, v1alpha1.ApprovalNone)
	}
	if _, err := window.Parse(spec.Windows); err != nil {
		return spec, err
	}
	if _, err := semver.NewVersion(spec.Version); err != nil && spec.Version != "" {
		return spec, fmt.Errorf("spec.version is %.100q, but must be a semantic version such as 2.4.0", spec.Version)
	}
	for i, dependency := range spec.DependsOn {
		if !validName(dependency.Name) {
			return spec, fmt.Errorf("spec.dependsOn[%d].name is %.300q, but must name a replica set or a work", i, dependency.Name)
		}
		if _, err := semver.NewConstraint(dependency.Version); err != nil && dependency.Version != "" {
			return spec, fmt.Errorf("spec.dependsOn[%d].version is %.100q, but must be a range such as >=1.18.0", i, dependency.Version)
		}
	}
	return spec, nil
}

// readOrder notes an object's wave and hook. A fault counts only if it is still there after the overrides.
func (c *candidate) readOrder(fields document.Fields) {
	c.Wave, c.Hook, c.orderErr = manifest.OrderOf(metadataTexts(fields, "labels"), metadataTexts(fields, "annotations"))
}

// nameHook gives a name to an Argo CD hook that asks for a generated one. Each run then replaces the last.
func nameHook(fields document.Fields) (named bool) {
	prefix := document.Text(fields, "metadata", "generateName")
	if prefix == "" || document.Text(fields, "metadata", "name") != "" {
		return false
	}
	if _, hook, _ := manifest.OrderOf(nil, metadataTexts(fields, "annotations")); hook == nil || !hook.Argo {
		return false
	}
	document.Object(fields, "metadata")["name"] = prefix + "hook"
	return true
}

// checkOrder reports whether the objects are applied in more than one step.
func checkOrder(candidates []*candidate) (ordered bool, err error) {
	var waves []int
	hooks := 0
	for _, object := range candidates {
		switch {
		case object.orderErr != nil && object.Sensitive:
			return false, fmt.Errorf("%.600s: its wave or hook can't be read", object.Key.String())
		case object.orderErr != nil:
			return false, fmt.Errorf("%.600s: %w", object.Key.String(), object.orderErr)
		case object.Hook != nil:
			hooks++
		case !slices.Contains(waves, object.Wave):
			waves = append(waves, object.Wave)
		}
		if len(waves) > maxWaves || hooks > maxHooks {
			return false, fmt.Errorf("the work passes the limit of %d waves or %d hooks", maxWaves, maxHooks)
		}
	}
	return len(waves) > 1 || hooks > 0, nil
}

// contentOf stands for the objects in any order. With hooks or a window at stake, it stays the same when a custom kind
// arrives and turns out to be cluster-scoped, which takes the namespace from its objects.
func contentOf(candidates []*candidate, hasWindows bool) string {
	stable := hasWindows || slices.ContainsFunc(candidates, func(object *candidate) bool { return object.Hook != nil })
	digests := make([]string, len(candidates))
	for i, object := range candidates {
		digests[i] = object.Digest
		if !stable || !strings.Contains(object.Kind.Group, ".") || object.statedNamespace == "" {
			continue
		}
		fields, _ := document.DecodeObject(object.JSON) // one that names a namespace has been decoded before
		delete(document.Object(fields, "metadata"), "namespace")
		digests[i] = object.statedNamespace + "/" + document.ManifestDigest(fields)
	}
	slices.Sort(digests)
	return document.Digest(strings.Join(digests, " "))
}
