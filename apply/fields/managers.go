package fields

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// singletonManager is the name under which OCM's agent wrote in Singleton mode before 0.15. OCM's operator and its
// registration agent write under that name too, and generate keys.
const singletonManager = "registration-operator"

// ours reports whether a work agent wrote the fields. Early releases of OCM's agent wrote as "work".
func (e entry) ours() bool {
	return e.Subresource == "" && (strings.HasPrefix(e.Manager, workv1.DefaultFieldManager) || e.Manager == "work" || e.singleton)
}

// HasWorkManager reports whether a work agent has written one of an object's fields.
func HasWorkManager(live *unstructured.Unstructured) bool {
	entries, _ := entriesOf(live) // without readable entries, nothing is known to be ours
	return slices.ContainsFunc(entries, entry.ours)
}

// wroteWorkOwner reports whether the fields include an owner reference to an AppliedManifestWork, which
// only a work agent writes.
func wroteWorkOwner(set *fieldpath.Set, live *unstructured.Unstructured) bool {
	owners := ownedFields{below: set}.at(pathTo("metadata", "ownerReferences"))
	return slices.ContainsFunc(live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		element := identify(map[string]any{"uid": string(owner.UID)}, []string{"uid"})
		return owner.Kind == "AppliedManifestWork" && owners.child(element).any()
	})
}

// manual reports whether a person wrote the fields with kubectl, other than to restart a workload.
func (e entry) manual() bool { return e.kubectl() && e.Manager != "kubectl-rollout" }

func (e entry) kubectl() bool {
	return strings.HasPrefix(e.Manager, "kubectl") && (e.Subresource == "" || e.Subresource == scaleSubresource)
}

// controller reports whether the fields come from a program that acts on its own, as far as its name tells.
// A console in a browser is recorded under the browser's, and the Kubernetes Dashboard under its own.
func (e entry) controller() bool {
	return !e.ours() && !e.installer() && !e.kubectl() && !slices.Contains([]string{"Mozilla", "dashboard"}, e.Manager)
}

// installer reports whether the manager applies manifests. Names must match whole, since a product's
// controllers have similar ones: argocd-server fills the Secret that argocd-controller creates.
func (e entry) installer() bool {
	if e.Subresource != "" {
		return false
	}
	switch e.Manager {
	case "helm", "argocd-controller", "flux", "kustomize-controller", "helm-controller", singletonManager:
		return true
	case "argocd-application-controller":
		// Argo CD applies roles under this name. On its own kinds, it is the controller that starts a sync.
		return !strings.HasPrefix(e.APIVersion, "argoproj.io/")
	}
	return false
}
