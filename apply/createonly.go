package apply

import (
	"context"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/fields"
)

// createOnly creates an object that is absent, and never changes the content of one that exists, even
// when it takes that over from another work.
type createOnly struct {
	*pass
	added additions
}

func (c *createOnly) plan(ctx context.Context, t *target) (*change, error) {
	if t.Live == nil {
		want, err := desired(t, c.added)
		if err != nil {
			return nil, err
		}
		return c.owners.planCreation(t, want), nil
	}
	// The digest stays that of the content which is there.
	tracking := additions{annotations: maps.Clone(c.added.annotations)}
	delete(tracking.annotations, digestAnnotation)
	if ownerWorkOf(t.Live) == "" || carries(t.Live, tracking) {
		return c.owners.planOwnersOnly(ctx, t)
	}
	return &change{
		Difference: fields.Difference{Fingerprint: "tracking"}, revised: true,
		send: func(ctx context.Context) (*unstructured.Unstructured, error) {
			object := t.Live.DeepCopy()
			owners, _ := c.owners.of(t)
			object.SetOwnerReferences(owners)
			tracking.addTo(withoutRemovals(object))
			for name := range tracking.annotations {
				if name, remove := strings.CutSuffix(name, removal); remove {
					_ = unstructured.SetNestedField(object.Object, nil, "metadata", "annotations", name)
				}
			}
			return c.Spoke.UpdateMetadata(ctx, t.ref, withoutRemovals(object), "ownerReferences", "annotations")
		},
	}, nil
}
