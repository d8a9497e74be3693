package inspect

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// claimOwners are the objects that own claims, directly or through others.
type claimOwners struct {
	// claims have only their metadata.
	claims map[types.UID][]*unstructured.Unstructured
	// gap is why the owners of some claim could not be followed to their end.
	gap error
}

// ownedClaims returns the claims that the garbage collector would delete along with an object. With an
// error, there may be more.
func (i *Inspector) ownedClaims(ctx context.Context, namespace string, uid types.UID) ([]*unstructured.Unstructured, error) {
	owners := i.claimOwners[namespace]
	if owners == nil {
		owners = i.readClaimOwners(ctx, namespace)
		i.claimOwners[namespace] = owners
	}
	return owners.claims[uid], owners.gap
}

func (i *Inspector) readClaimOwners(ctx context.Context, namespace string) *claimOwners {
	owners := &claimOwners{claims: map[types.UID][]*unstructured.Unstructured{}}
	for claim, err := range i.objects.ListMetadata(ctx, claimsResource(), namespace) {
		if err != nil {
			owners.gap = err
		} else if claim.GetDeletionTimestamp() == nil {
			claim.SetManagedFields(nil)
			i.addOwners(ctx, owners, claim, claim)
		}
	}
	return owners
}

func (i *Inspector) addOwners(ctx context.Context, owners *claimOwners, claim, dependent *unstructured.Unstructured) {
	for _, reference := range dependent.GetOwnerReferences() {
		// Owners may form a circle.
		known := owners.claims[reference.UID]
		if len(known) > 0 && known[len(known)-1] == claim || kindOf(reference).Group == workv1.GroupName {
			continue
		}
		owners.claims[reference.UID] = append(known, claim)
		owner, err := i.owner(ctx, dependent, reference)
		if err != nil && (owners.gap == nil || !unreadable(err)) {
			owners.gap = fmt.Errorf("read the owner of %s: %w", keyOf(claimsResource(), claim), err)
		}
		if owner != nil {
			i.addOwners(ctx, owners, claim, owner)
		}
	}
}

// OwnerIsGone reports whether one of an object's owners is known not to exist.
func (i *Inspector) OwnerIsGone(ctx context.Context, object *unstructured.Unstructured, reference metav1.OwnerReference) bool {
	owner, err := i.owner(ctx, object, reference)
	return owner == nil && err == nil
}

// garbage reports whether the garbage collector is about to delete an object, since all its owners are gone.
func (i *Inspector) garbage(ctx context.Context, object *unstructured.Unstructured) bool {
	references := object.GetOwnerReferences()
	for _, reference := range references {
		if !i.OwnerIsGone(ctx, object, reference) {
			return false
		}
	}
	return len(references) > 0
}

// owner returns nil for one that is gone.
func (i *Inspector) owner(ctx context.Context, dependent *unstructured.Unstructured, reference metav1.OwnerReference) (*unstructured.Unstructured, error) {
	known, read := i.owners[reference.UID]
	if !read {
		known.object, known.err = i.readOwner(ctx, dependent, reference)
		i.owners[reference.UID] = known
	}
	return known.object, known.err
}

// ownerRead is what came of reading an owner. The object has only its namespace and its own owners.
type ownerRead struct {
	object *unstructured.Unstructured
	err    error
}

func (i *Inspector) readOwner(ctx context.Context, dependent *unstructured.Unstructured, reference metav1.OwnerReference) (*unstructured.Unstructured, error) {
	kind := kindOf(reference)
	if _, _, known := i.kinds.Resolve(kind); !known {
		if err := i.kinds.Lookup(ctx, kind.GroupVersion()); err != nil {
			return nil, err
		}
	}
	resource, namespaced, known := i.kinds.Resolve(kind)
	if !known || namespaced && dependent.GetNamespace() == "" {
		return nil, fmt.Errorf("%s %s: %w", reference.Kind, reference.Name, spoke.ErrNotServed)
	}
	ref := spoke.Ref{Key: manifest.Key{Group: kind.Group, Resource: resource, Name: reference.Name}, Version: kind.Version}
	if namespaced {
		ref.Namespace = dependent.GetNamespace()
	}
	live, err := i.objects.Get(ctx, ref)
	if live == nil || live.GetUID() != reference.UID {
		return nil, err
	}
	owner := &unstructured.Unstructured{}
	owner.SetNamespace(live.GetNamespace())
	owner.SetOwnerReferences(live.GetOwnerReferences())
	return owner, nil
}

func kindOf(reference metav1.OwnerReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
}
