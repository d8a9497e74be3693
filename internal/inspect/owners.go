package inspect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// claimOwners are the objects that own a claim, directly or through others.
type claimOwners struct {
	claims map[types.UID]manifest.Key
	// gap is why the owners of some claim could not be followed to their end.
	gap error
}

// ownedClaim names a claim that the garbage collector would delete along with an object, or returns "".
func (i *Inspector) ownedClaim(ctx context.Context, namespace string, uid types.UID) (string, error) {
	owners := i.claimOwners[namespace]
	if owners == nil {
		owners = i.readClaimOwners(ctx, namespace)
		i.claimOwners[namespace] = owners
	}
	if claim, owns := owners.claims[uid]; owns {
		return "it owns " + claim.String(), nil
	}
	return "", owners.gap
}

func (i *Inspector) readClaimOwners(ctx context.Context, namespace string) *claimOwners {
	owners := &claimOwners{claims: map[types.UID]manifest.Key{}}
	resource := corev1.SchemeGroupVersion.WithResource(claimResource)
	for claim, err := range i.objects.ListMetadata(ctx, resource, namespace) {
		if err != nil {
			owners.gap = err
		} else if claim.GetDeletionTimestamp() == nil {
			i.addOwners(ctx, owners, keyOf(resource, claim), claim)
		}
	}
	return owners
}

func (i *Inspector) addOwners(ctx context.Context, owners *claimOwners, claim manifest.Key, dependent *unstructured.Unstructured) {
	for _, reference := range dependent.GetOwnerReferences() {
		_, seen := owners.claims[reference.UID]
		if seen || kindOf(reference).Group == workv1.GroupName {
			continue
		}
		owners.claims[reference.UID] = claim
		owner, err := i.owner(ctx, dependent, reference)
		if err != nil && (owners.gap == nil || !unreadable(err)) {
			owners.gap = fmt.Errorf("read the owner of %s: %w", claim, err)
		}
		if owner != nil {
			i.addOwners(ctx, owners, claim, owner)
		}
	}
}

// garbage reports whether the garbage collector is about to delete an object, since all its owners are gone.
func (i *Inspector) garbage(ctx context.Context, object *unstructured.Unstructured) bool {
	references := object.GetOwnerReferences()
	for _, reference := range references {
		if owner, err := i.owner(ctx, object, reference); owner != nil || err != nil {
			return false
		}
	}
	return len(references) > 0
}

// owner returns nil for one that is gone.
func (i *Inspector) owner(ctx context.Context, dependent *unstructured.Unstructured, reference metav1.OwnerReference) (*unstructured.Unstructured, error) {
	if owner := i.owners[reference.UID]; owner != nil {
		return owner, nil
	}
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
	i.owners[reference.UID] = owner
	return owner, nil
}

func kindOf(reference metav1.OwnerReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
}
