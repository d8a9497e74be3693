// Package manifest holds the vocabulary that every stage shares: how an object is identified, which
// of a work's options apply to it, and what of it may never be shown.
package manifest

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"
)

// Key identifies an object on a spoke, whichever API version it is read in.
type Key workv1.ResourceIdentifier

// KeyOf returns the key of an object that a work's status lists.
func KeyOf(listed workv1.ManifestResourceMeta) Key {
	return Key{Group: listed.Group, Resource: listed.Resource, Namespace: listed.Namespace, Name: listed.Name}
}

// String gives the key as messages show it: "deployments.apps shop/web".
func (k Key) String() string {
	name := k.Name
	if k.Namespace != "" {
		name = k.Namespace + "/" + name
	}
	return strings.TrimSpace(k.GroupResource().String() + " " + name)
}

// GroupResource returns the key's resource type.
func (k Key) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

// Is reports whether the key is of the given resource type, such as "deployments.apps".
func (k Key) Is(groupResource string) bool {
	resource, group, _ := strings.Cut(groupResource, ".")
	return k.Resource == resource && k.Group == group
}

// Compare orders keys by group, resource, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Group, other.Group),
		cmp.Compare(k.Resource, other.Resource),
		cmp.Compare(k.Namespace, other.Namespace),
		cmp.Compare(k.Name, other.Name),
	)
}

// Matches reports whether the pattern selects the key. Group and resource must be equal; in the
// pattern's namespace and name, * stands for any run of characters.
func (k Key) Matches(pattern workv1.ResourceIdentifier) bool {
	return k.Group == pattern.Group && k.Resource == pattern.Resource &&
		matchWildcard(pattern.Namespace, k.Namespace) && matchWildcard(pattern.Name, k.Name)
}

// IsContainer reports whether the key names a Namespace or a CRD, whose deletion takes other objects along.
func (k Key) IsContainer() bool { return k.IsNamespace() || k.IsCRD() }

// IsWebhook reports whether the key names a configuration of admission webhooks.
func (k Key) IsWebhook() bool {
	return k.Is("validatingwebhookconfigurations.admissionregistration.k8s.io") ||
		k.Is("mutatingwebhookconfigurations.admissionregistration.k8s.io")
}

// IsNamespace reports whether the key names a Namespace.
func (k Key) IsNamespace() bool { return k.Is("namespaces") }

// IsCRD reports whether the key names a CustomResourceDefinition.
func (k Key) IsCRD() bool { return k.Is("customresourcedefinitions.apiextensions.k8s.io") }

// Contains reports whether deleting this object, a Namespace or a CRD, would delete the other.
func (k Key) Contains(other Key) bool {
	return k.IsNamespace() && other.Namespace == k.Name || k.IsCRD() && other.Is(k.Name)
}

// Containers returns the Namespace and the CRD that would contain the object, whether or not they exist.
func (k Key) Containers() []Key { return []Key{k.NamespaceKey(), k.CRD()} }

// NamespaceKey returns the key of the object's Namespace.
func (k Key) NamespaceKey() Key { return Key{Resource: "namespaces", Name: k.Namespace} }

// CRD returns the key of the CRD that defines the object's kind, if it is a custom one.
func (k Key) CRD() Key {
	return Key{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: k.GroupResource().String()}
}

func matchWildcard(pattern, text string) bool {
	literal, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return literal == text
	}
	text, found := strings.CutPrefix(text, literal)
	for found {
		literal, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(text, literal)
		}
		_, text, found = strings.Cut(text, literal)
	}
	return false
}
