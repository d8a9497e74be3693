package prune

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/manifest"
)

// openShiftAccountKey marks the pull secret that OpenShift makes for every service account.
const openShiftAccountKey = "openshift.io/internal-registry-auth-token.service-account"

// dataOf says why an object holds data, or "" if it holds none. It is not known for an object that holds
// data only through others.
func dataOf(key manifest.Key, live *unstructured.Unstructured) (reason string, known bool) {
	switch {
	case key.Is("persistentvolumeclaims"), key.Is("persistentvolumes"):
		return "it holds a volume's data", true
	case key.Is("secrets"):
		if name, found := GeneratedKey(live); found {
			return fmt.Sprintf("it has the key %q, which no work wrote", name), true
		}
	case key.Is("statefulsets.apps"):
		// The controller makes the claims dependents only some time after the policy is set.
		if deletesClaims(live) {
			return "its volume claims would go with it", true
		}
		return "", false
	case key.IsContainer(), isCustom(key):
		return "", false
	}
	return "", true
}

// GeneratedKey returns a key of a Secret that exists nowhere else. A service account's Secret has none,
// since the cluster makes it anew.
func GeneratedKey(secret *unstructured.Unstructured) (name string, found bool) {
	annotations := secret.GetAnnotations()
	ownedByAccount := slices.ContainsFunc(secret.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.APIVersion == "v1" && owner.Kind == "ServiceAccount"
	})
	switch secret.Object["type"] {
	case string(corev1.SecretTypeServiceAccountToken):
		return "", false
	case string(corev1.SecretTypeDockercfg):
		if ownedByAccount || annotations[corev1.ServiceAccountNameKey]+annotations[openShiftAccountKey] != "" {
			return "", false
		}
	}
	foreign := fields.ForeignKeys(secret)
	if len(foreign) == 0 {
		return "", false
	}
	return foreign[0], true
}

func deletesClaims(statefulSet *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(statefulSet.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return policy == "Delete" && len(itemsAt(statefulSet.Object, "spec", "volumeClaimTemplates")) > 0
}

// itemsAt returns the maps in the list at a path.
func itemsAt(object map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if fields, isMap := item.(map[string]any); isMap {
			found = append(found, fields)
		}
	}
	return found
}

func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
