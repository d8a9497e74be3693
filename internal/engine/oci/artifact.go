package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The media types of `helm push` and `flux push artifact`.
const (
	chartConfigType      types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	chartLayerType       types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartLayerType types.MediaType = "application/tar+gzip"
	manifestsConfigType  types.MediaType = "application/vnd.cncf.flux.config.v1+json"
	manifestsLayerType   types.MediaType = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// Artifact is what can be pushed. It records no time, so the same content has the same digest.
type Artifact struct{ config, layer blob }

type blob struct {
	mediaType types.MediaType
	content   []byte
}

// ChartArtifact has Helm's layout. The metadata is the chart's Chart.yaml as JSON.
func ChartArtifact(archive, metadata []byte) Artifact {
	return Artifact{config: blob{chartConfigType, metadata}, layer: blob{chartLayerType, archive}}
}

// ManifestsArtifact has Flux's layout, with one file of multi-document YAML.
func ManifestsArtifact(manifests []byte) (Artifact, error) {
	var layer bytes.Buffer
	zipper := gzip.NewWriter(&layer)
	archive := tar.NewWriter(zipper)
	headerErr := archive.WriteHeader(&tar.Header{Name: "manifests.yaml", Mode: 0o644, Size: int64(len(manifests))})
	_, err := archive.Write(manifests)
	if err := errors.Join(headerErr, err, archive.Close(), zipper.Close()); err != nil {
		return Artifact{}, fmt.Errorf("archive the manifests: %w", err)
	}
	return Artifact{config: blob{manifestsConfigType, []byte("{}")}, layer: blob{manifestsLayerType, layer.Bytes()}}, nil
}

// Layer returns what a pull of the artifact gives.
func (a Artifact) Layer() []byte { return a.layer.content }

// MediaType is that of the artifact's manifest.
func (Artifact) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// RawManifest returns the artifact's manifest.
func (a Artifact) RawManifest() ([]byte, error) {
	return json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: a.config.descriptor(), Layers: []v1.Descriptor{a.layer.descriptor()},
	})
}

func (b blob) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: b.mediaType, Size: int64(len(b.content)), Digest: digestOf(b.content)}
}

func digestOf(content []byte) v1.Hash {
	digest, _, _ := v1.SHA256(bytes.NewReader(content)) // reading from memory can't fail
	return digest
}
