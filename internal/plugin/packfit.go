package plugin

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	// hubLimit is what OCM admits of a work's manifests.
	hubLimit = 512_000
	// plainLimit leaves room below 256 KiB for the copy that kubectl apply keeps in an annotation.
	plainLimit = 240_000
)

func bundleOf(name string, spec v1alpha1.BundleSpec) (bundle workv1.Manifest) {
	bundle.Raw, _ = document.Encode(document.Fields{ // it has only text and bytes
		"apiVersion": v1alpha1.APIVersion, "kind": v1alpha1.BundleKind, "metadata": document.Fields{"name": name}, "spec": spec,
	})
	return bundle
}

func sizeOf(manifests []workv1.Manifest) (size int) {
	for _, manifest := range manifests {
		size += len(manifest.Raw) + 1
	}
	return size
}

// partition keeps the order within each part.
func partition(manifests []workv1.Manifest, stays func(document.Fields) bool) (staying, moving []workv1.Manifest) {
	for _, manifest := range manifests {
		if fields, _ := document.DecodeObject(manifest.Raw); stays(fields) { // it was encoded here
			staying = append(staying, manifest)
		} else {
			moving = append(moving, manifest)
		}
	}
	return staying, moving
}

func isOwnKind(fields document.Fields) bool { return fields["apiVersion"] == v1alpha1.APIVersion }

func isBundle(fields document.Fields) bool {
	return isOwnKind(fields) && fields["kind"] == v1alpha1.BundleKind
}

func hasSecret(value any) (has bool) {
	document.EachSecret(value, nil, func(_, _ document.Fields) { has = true })
	return has
}

// compress moves the manifests into a gzipped Bundle of that name if they are too large for a plain work.
func compress(name string, manifests []workv1.Manifest) ([]workv1.Manifest, error) {
	bundles, others := partition(manifests, isBundle)
	if sizeOf(manifests) <= plainLimit || len(others) == 0 {
		return manifests, nil
	}
	var zipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression) // the level is valid
	var err error
	for _, manifest := range others {
		_, writeErr := fmt.Fprintf(writer, "%s\n", manifest.Raw)
		err = errors.Join(err, writeErr)
	}
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	compressed := append([]workv1.Manifest{bundleOf(name, v1alpha1.BundleSpec{Gzip: zipped.Bytes()})}, bundles...)
	if len(bundles) > 0 && sizeOf(compressed) > plainLimit && sizeOf(manifests) <= hubLimit {
		// Beside a large chart nothing is gained, and the manifests may as well stay legible.
		return manifests, nil
	}
	return compressed, nil
}
