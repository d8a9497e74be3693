package stage

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const examplesDir = "examples"

func (s *Stage) readExample(name string) (objects []*unstructured.Unstructured, err error) {
	documents, err := source.Read(filepath.Join(s.Root, examplesDir, name), nil)
	if err != nil {
		return nil, fmt.Errorf("%w; run the demo from the project's root", err)
	}
	for _, d := range documents {
		objects = append(objects, &unstructured.Unstructured{Object: d.Fields})
	}
	return objects, nil
}

// Apply creates an example's objects on the hub, with the annotation that a later `kubectl apply` looks for.
func (s *Stage) Apply(ctx context.Context, example string) error {
	return s.onHub("apply", example, func(object client.Object) error {
		written, err := json.Marshal(object)
		if err != nil {
			return err
		}
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(written)}))
		return s.Fleet.Hub.Client.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict))
	})
}

// Delete deletes an example's objects from the hub.
func (s *Stage) Delete(ctx context.Context, example string) error {
	return s.onHub("delete", example, func(object client.Object) error {
		return s.Fleet.Hub.Client.Delete(ctx, object)
	})
}

func (s *Stage) onHub(verb, example string, do func(client.Object) error) error {
	objects, err := s.readExample(example)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := do(object); err != nil {
			return fmt.Errorf("%s %s: %w", verb, filepath.Join(examplesDir, example), err)
		}
	}
	return nil
}
