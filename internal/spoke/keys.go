package spoke

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// RemoveKeys removes one label and one annotation from an object, if its resource version is current.
func (o *Objects) RemoveKeys(ctx context.Context, ref Ref, live *unstructured.Unstructured, label, annotation string) (*unstructured.Unstructured, error) {
	object := live.DeepCopy()
	for field, name := range map[string]string{"labels": label, "annotations": annotation} {
		// A CRD is written whole, where a null would become an empty value. All else is patched, where it removes the key.
		if ref.IsCRD() {
			unstructured.RemoveNestedField(object.Object, "metadata", field, name)
		} else if err := unstructured.SetNestedField(object.Object, nil, "metadata", field, name); err != nil {
			return nil, err
		}
	}
	return o.UpdateMetadata(ctx, ref, object, "labels", "annotations")
}
