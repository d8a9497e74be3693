package apply

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/fields"
)

// update is the default strategy. It uses create and update, as OCM's agent does, and not server-side
// apply: that would need the right to patch CRDs, and refuse manifests that OCM's agent accepts.
type update struct {
	*pass
	notes additions
}

func (u *update) plan(_ context.Context, t *target) (*change, error) {
	want, err := desired(t, u.notes)
	if err != nil {
		return nil, err
	}
	replicas := ""
	if stated, _, _ := unstructured.NestedFieldNoCopy(want.Object, "spec", "replicas"); stated != nil {
		replicas = fmt.Sprint(stated)
		additions{annotations: map[string]string{replicasAnnotation: replicas}}.addTo(want)
	}
	if t.Live == nil {
		return u.creation(t, want), nil
	}
	if u.notes.retain {
		retainKeys(want, t.Live)
	}
	written := liveDigest(t.Live) != ""
	lastReplicas, _ := annotation(t.Live, replicasAnnotation)
	_, updated := annotation(t.Live, digestAnnotation)
	merged, difference, err := fields.Update(want, t.Live, fields.History{
		Owned:           written || slices.ContainsFunc(t.Live.GetOwnerReferences(), isWork),
		ReplicasChanged: updated && lastReplicas != replicas,
	})
	if err != nil {
		return nil, err
	}
	owners, ownersChanged := u.ownersFor(t)
	if ownersChanged {
		merged.SetOwnerReferences(owners)
		difference.Fingerprint += ownershipDiffers
	}
	if difference.Fingerprint == "" {
		return nil, nil
	}
	return &change{
		Difference: difference, revised: !carries(t.Live, u.notes) || difference.Path == "",
		send: func(ctx context.Context) (*unstructured.Unstructured, error) {
			return u.Spoke.Update(ctx, t.ref, merged)
		},
	}, nil
}

// retainKeys states all of the live labels and annotations that the manifest doesn't.
func retainKeys(want, live *unstructured.Unstructured) {
	stated := additions{labels: want.GetLabels(), annotations: want.GetAnnotations()}
	additions{labels: fields.Written(live, "labels"), annotations: fields.Written(live, "annotations")}.addTo(want)
	stated.addTo(want)
}
