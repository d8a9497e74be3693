package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// examplesDir is relative to the project's root, where make runs the demo.
const examplesDir = "examples"

func readExample(name string) ([]*unstructured.Unstructured, error) {
	file, err := os.Open(filepath.Join(examplesDir, name))
	if err != nil {
		return nil, fmt.Errorf("%w; run the demo from the project's root", err)
	}
	defer file.Close()
	var objects []*unstructured.Unstructured
	documents := yaml.NewYAMLToJSONDecoder(file)
	for {
		object := new(unstructured.Unstructured)
		if err := documents.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name(), err)
		}
		objects = append(objects, object)
	}
}

// apply creates an example's objects in a cluster's namespace on the hub.
func (d *demo) apply(ctx context.Context, example, cluster string) error {
	return d.onHub("apply", example, cluster, func(object client.Object) error {
		return d.fleet.Hub.Client.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict))
	})
}

func (d *demo) delete(ctx context.Context, example, cluster string) error {
	return d.onHub("delete", example, cluster, func(object client.Object) error {
		return d.fleet.Hub.Client.Delete(ctx, object)
	})
}

func (d *demo) onHub(verb, example, cluster string, do func(client.Object) error) error {
	path := filepath.Join(examplesDir, example)
	d.out.say("hub: %s %s in namespace %s", verb, path, cluster)
	objects, err := readExample(example)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(cluster)
		}
		if err := do(object); err != nil {
			return fmt.Errorf("%s %s: %w", verb, path, err)
		}
	}
	return nil
}
