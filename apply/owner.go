package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// ownershipDiffers is the fingerprint of an object that lacks, or still has, the work as an owner.
const ownershipDiffers = "ownership"

// ownership keeps a work's AppliedManifestWork among the owners of its objects.
type ownership struct {
	spoke     *spoke.Objects
	inventory *inventory.Store
	pending   *inventory.PendingUpdate
}

func isWork(owner metav1.OwnerReference) bool {
	return owner.Kind == inventory.Kind && strings.HasPrefix(owner.APIVersion, workv1.GroupName+"/")
}

// withOwner adds or removes an owner. A reference to an earlier AppliedManifestWork of the same name is replaced.
func withOwner(owners []metav1.OwnerReference, owner metav1.OwnerReference, wanted bool) (result []metav1.OwnerReference, changed bool) {
	if wanted && slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
		return owners, false
	}
	result = slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool { return isWork(o) && o.Name == owner.Name })
	if wanted {
		return append(result, owner), true
	}
	return result, len(result) != len(owners)
}

// of returns the owners that an object should have, starting from those that it has.
func (o ownership) of(t *target) (owners []metav1.OwnerReference, changed bool) {
	if t.Live != nil {
		owners = t.Live.GetOwnerReferences()
	}
	return o.withWork(owners, !t.options.Orphan)
}

func (o ownership) withWork(owners []metav1.OwnerReference, wanted bool) ([]metav1.OwnerReference, bool) {
	if wanted {
		return withOwner(owners, o.pending.Saved.Owner(), true)
	}
	return o.withoutWork(owners)
}

// withoutWork also removes the work's AppliedManifestWorks from earlier hubs, whose eviction would delete the object.
func (o ownership) withoutWork(owners []metav1.OwnerReference) (result []metav1.OwnerReference, changed bool) {
	result = owners
	for _, appliedWork := range append(o.inventory.Of(o.pending.Saved.Spec.ManifestWorkName), o.pending.Saved) {
		result, _ = withOwner(result, appliedWork.Owner(), false)
	}
	return result, len(result) != len(owners)
}

// set adds or removes the work as an owner, and changes nothing else.
func (o ownership) set(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, wanted bool) (*unstructured.Unstructured, error) {
	owners, changed := o.withWork(live.GetOwnerReferences(), wanted)
	if !changed {
		return live, nil
	}
	return o.write(ctx, ref, live, owners)
}

func (o ownership) write(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, owners []metav1.OwnerReference) (*unstructured.Unstructured, error) {
	object := live.DeepCopy()
	object.SetOwnerReferences(owners)
	return o.spoke.UpdateMetadata(ctx, ref, object, "ownerReferences")
}

// planOwnersOnly is the strategy of a work that leaves an object's content to another.
func (o ownership) planOwnersOnly(_ context.Context, t *target) (*change, error) {
	owners, changed := o.of(t)
	if !changed {
		return nil, nil
	}
	return &change{
		Difference: fields.Difference{Fingerprint: ownershipDiffers}, revised: true,
		send: func(ctx context.Context) (*unstructured.Unstructured, error) {
			return o.write(ctx, t.ref, t.Live, owners)
		},
	}, nil
}

// planCreation returns the change that creates an absent object. As under OCM, a manifest's own owners are dropped.
func (o ownership) planCreation(t *target, want *unstructured.Unstructured) *change {
	return &change{
		Difference: fields.Difference{Fingerprint: "absent"}, revised: true,
		send: func(ctx context.Context) (*unstructured.Unstructured, error) {
			owners, _ := o.of(t)
			want.SetOwnerReferences(owners)
			return o.spoke.Create(ctx, t.ref, withoutRemovals(want))
		},
	}
}
