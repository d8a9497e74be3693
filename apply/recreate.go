package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/manifest"
)

// recreate answers an update that the server found invalid. If the manifest allows it, and is valid as
// a new object, the fault lies with a field that may not change: the object is then deleted, to be
// created anew. Otherwise the result is the cause.
func (p *pass) recreate(ctx context.Context, t *target, cause error, repair bool) error {
	if !blamesFields(cause) {
		return cause
	}
	want, err := desired(t, additions{})
	if err != nil {
		return cause
	}
	policy, _ := annotation(want, v1alpha1.OnImmutableKey)
	asOCM := t.options.Strategy == workv1.UpdateStrategyTypeUpdate &&
		(t.Key.Is("secrets") || t.Key.Is("storageclasses.storage.k8s.io") || t.Key.Is("csidrivers.storage.k8s.io"))
	switch {
	case policy != v1alpha1.OnImmutableRecreate && policy != "":
		return annotate(cause, fmt.Sprintf("%s must be %q, not %q", v1alpha1.OnImmutableKey, v1alpha1.OnImmutableRecreate, policy))
	case (policy == "" || repair) && !asOCM, t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly:
		return cause
	}
	enforced, err := p.enforcedPart(ctx, t)
	if err != nil {
		return err
	}
	if reason := whyNotRecreated(t.Key, enforced, t.Live); reason != "" {
		return annotate(cause, reason)
	}
	if executor := p.work.Spec.Executor; executor != nil {
		if err := p.Executors.May(ctx, executor, t.ref, "delete"); err != nil {
			return annotate(cause, "it is not recreated: "+err.Error())
		}
	}
	want.SetOwnerReferences(nil)
	if err := p.Spoke.Validate(ctx, t.ref, withoutRemovals(want)); err != nil {
		return annotate(cause, "it is not recreated, since a new one would fail too: "+explain(t, err))
	}
	if _, err := p.Spoke.Delete(ctx, t.ref, t.Live); err != nil {
		return err
	}
	p.event(t.Live, corev1.EventTypeNormal, "Recreated", "Work %s deleted the object to change an immutable field", p.work.Name)
	return errStale
}

// whyNotRecreated says what deleting the live object would lose, or returns "".
func whyNotRecreated(key manifest.Key, want, live *unstructured.Unstructured) string {
	keys := fields.KeptKeys(want, live)
	switch {
	case key.BearsData():
		return "it bears data, so it is never recreated"
	case deletesClaims(want) || deletesClaims(live):
		return "its claim retention policy is Delete, so it is never recreated"
	case len(keys) > 0 && live.Object["type"] != string(corev1.SecretTypeServiceAccountToken):
		return "it is not recreated, since it has keys that no work wrote (" + abridge(keys) +
			"): give the new one another name, or save those keys and delete the object"
	}
	return ""
}

// enforcedPart returns a manifest without its ignored fields, whose live values may be another writer's.
func (p *pass) enforcedPart(ctx context.Context, t *target) (*unstructured.Unstructured, error) {
	if t.options.Strategy != workv1.UpdateStrategyTypeServerSideApply {
		return desired(t, additions{})
	}
	want, err := (&serverSide{pass: p}).variantsOf(ctx, t)
	return want.steady, err
}

// deletesClaims reports whether a StatefulSet takes its volume claims with it when it is deleted.
func deletesClaims(object *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(object.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return object.GetKind() == "StatefulSet" && policy == "Delete"
}
