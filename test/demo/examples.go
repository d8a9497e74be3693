package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// examplesDir is relative to the project's root, where make runs the demo.
const examplesDir = "examples"

func readExample(name string) (objects []*unstructured.Unstructured, err error) {
	documents, err := source.Read([]string{filepath.Join(examplesDir, name)}, nil)
	if err != nil {
		return nil, fmt.Errorf("%w; run the demo from the project's root", err)
	}
	for _, d := range documents {
		objects = append(objects, &unstructured.Unstructured{Object: d.Fields})
	}
	return objects, nil
}

// apply creates an example's objects on the hub, with the annotation that a later `kubectl apply` looks for.
func (d *demo) apply(ctx context.Context, example string) error {
	return d.onHub("apply", example, func(object client.Object) error {
		written, err := json.Marshal(object)
		if err != nil {
			return err
		}
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(written)}))
		return d.fleet.Hub.Client.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict))
	})
}

func (d *demo) delete(ctx context.Context, example string) error {
	return d.onHub("delete", example, func(object client.Object) error {
		return d.fleet.Hub.Client.Delete(ctx, object)
	})
}

func (d *demo) onHub(verb, example string, do func(client.Object) error) error {
	path := filepath.Join(examplesDir, example)
	d.out.say("hub: %s %s", verb, path)
	objects, err := readExample(example)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := do(object); err != nil {
			return fmt.Errorf("%s %s: %w", verb, path, err)
		}
	}
	return nil
}

// patchShop applies an example that is a JSON patch to the shop's ManifestWorkReplicaSet.
func (d *demo) patchShop(ctx context.Context, example string) error {
	path := filepath.Join(examplesDir, example)
	d.out.say("hub: patch the shop with %s", path)
	patch, err := os.ReadFile(path)
	if err == nil {
		patch, err = yaml.ToJSON(patch)
	}
	if err != nil {
		return err
	}
	set := &workv1alpha1.ManifestWorkReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: setNamespace, Name: shopName}}
	return d.fleet.Hub.Client.Patch(ctx, set, client.RawPatch(types.JSONPatchType, patch))
}
