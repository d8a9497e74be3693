package render

import (
	"context"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

func readLeniently(ctx context.Context, work *workv1.ManifestWork) *contents {
	c := &contents{work: work, lenient: true}
	for ordinal := range work.Spec.Workload.Manifests {
		_ = c.read(ctx, ordinal) // what was read before a fault still counts
	}
	return c
}

// Listed returns the objects that a work names, as far as its manifests are readable and before any
// override. It is for a work that can't be rendered, perhaps for its size, so only roles and bindings keep
// their JSON, which an executor is checked against. Once ctx has ended, some may be missing.
func Listed(ctx context.Context, in Input) []Object {
	c := readLeniently(ctx, in.Work)
	for _, digest := range slices.Sorted(maps.Keys(in.Fetched.Sources)) {
		if expansion := in.Fetched.Sources[digest].Expansion; expansion != nil {
			at := location{depth: 1, reference: Reference{Kind: v1alpha1.BundleKind, Name: expansion.Key, Tier: v1alpha1.DefaultTier}}
			_ = c.addExpansion(ctx, at, expansion)
		}
	}
	kinds := &workKinds{cluster: in.Kinds, candidates: c.candidates}
	var objects []Object
	for _, object := range c.candidates {
		err := object.resolve(kinds)
		object.finish(kinds)
		if err != nil || object.Err != nil || isPolicy(object.Kind) {
			continue
		}
		if object.Key.Group != rbacv1.GroupName {
			object.JSON = nil
		}
		objects = append(objects, object.Object)
	}
	return objects
}

// ListedPolicy returns the policy of a work that can't be rendered, before any override. An invalid one reads as none.
func ListedPolicy(ctx context.Context, work *workv1.ManifestWork) v1alpha1.WorkPolicySpec {
	_, policy, err := takePolicy(readLeniently(ctx, work).candidates)
	if err != nil {
		return v1alpha1.WorkPolicySpec{}
	}
	return policy
}
