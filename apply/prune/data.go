package prune

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	// openShiftAccountKey marks the pull secret that OpenShift makes for every service account.
	openShiftAccountKey = "openshift.io/internal-registry-auth-token.service-account"
	// keysNamed keeps a message short.
	keysNamed = 5
)

// data says why an object holds data, or "" if it holds none. It is not known for an object that holds
// data only through others.
func (o Object) data() (reason string, known bool) {
	switch key := o.Key; {
	case key.Is("persistentvolumeclaims"), key.Is("persistentvolumes"):
		return "it holds a volume's data", true
	case key.Is("secrets"), key.Is("configmaps"):
		if keys := o.generatedKeys(); len(keys) > 0 {
			origin := "no work wrote"
			if o.Replacement == nil && o.Live.GetAnnotations()[v1alpha1.GeneratedKeysKey] != "" {
				origin = "a chart generated or no work wrote"
			}
			return fmt.Sprintf("it has keys that %s (%s)", origin, strings.Join(keys[:min(len(keys), keysNamed)], ", ")), true
		}
	case key.Is("statefulsets.apps") && deletesClaims(o.Live):
		// The controller makes the claims dependents only some time after the policy is set.
		return "its claim retention policy is Delete", true
	case key.IsContainer(), mayOwnClaims(key):
		return "", false
	}
	return "", true
}

func mayOwnClaims(key manifest.Key) bool { return key.Is("statefulsets.apps") || IsCustom(key) }

// generatedKeys returns the keys that deleting a Secret would lose. A ConfigMap's count only in a
// recreation, which must keep all that a write in place keeps.
func (o Object) generatedKeys() []string {
	var generated []string
	if o.Key.Is("secrets") {
		generated = GeneratedKeys(o.Live)
	}
	if o.Replacement != nil && (len(generated) > 0 || o.Key.Is("configmaps")) {
		return fields.KeptKeys(o.Replacement, o.Live)
	}
	return generated
}

// GeneratedKeys returns the keys of a Secret that exist nowhere else: no work wrote them, or a chart generated them. A service account's Secret has none,
// since the cluster makes it anew.
func GeneratedKeys(secret *unstructured.Unstructured) []string {
	annotations := secret.GetAnnotations()
	ownedByAccount := slices.ContainsFunc(secret.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.APIVersion == "v1" && owner.Kind == "ServiceAccount"
	})
	switch secret.Object["type"] {
	case string(corev1.SecretTypeServiceAccountToken):
		return nil
	case string(corev1.SecretTypeDockercfg):
		if ownedByAccount || annotations[corev1.ServiceAccountNameKey]+annotations[openShiftAccountKey] != "" {
			return nil
		}
	}
	keys := fields.ForeignKeys(secret)
	for key := range strings.SplitSeq(annotations[v1alpha1.GeneratedKeysKey], ",") {
		if text(secret.Object, "data", key) != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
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
