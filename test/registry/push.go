package registry

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The media types that Helm and Flux write. They are spelled out again here so that a slip in the product shows.
const (
	ChartConfig     types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	ChartLayer      types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	ProvenanceLayer types.MediaType = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	FluxConfig      types.MediaType = "application/vnd.cncf.flux.config.v1+json"
	FluxLayer       types.MediaType = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// PushChart stores a chart's .tgz under a name such as charts/shop or charts/shop:1.0.0, and returns the reference
// with its digest. It works whatever the fault.
func (r *Registry) PushChart(repository string, archive []byte) (string, error) {
	return r.Push(repository, ChartConfig, static.NewLayer(archive, ChartLayer))
}

// PushManifests is PushChart for files, by their paths, in the layout of `flux push artifact`.
func (r *Registry) PushManifests(repository string, files map[string]string) (string, error) {
	layer, err := Archive(files)
	if err != nil {
		return "", err
	}
	return r.Push(repository, FluxConfig, static.NewLayer(layer, FluxLayer))
}

// Push is PushChart for any artifact.
func (r *Registry) Push(repository string, config types.MediaType, layers ...v1.Layer) (string, error) {
	tag, tagErr := name.NewTag(r.Host + "/" + repository)
	image, err := mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), config), layers...)
	if err := cmp.Or(tagErr, err); err != nil {
		return "", fmt.Errorf("making the artifact %s: %w", repository, err)
	}
	if err := remote.Write(tag, image, remote.WithTransport(direct{r.content})); err != nil {
		return "", fmt.Errorf("pushing %s: %w", repository, err)
	}
	digest, err := image.Digest()
	return tag.Context().Name() + "@" + digest.String(), err
}

// Archive returns a .tar.gz of files, by their paths.
func Archive(files map[string]string) ([]byte, error) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	err := writer.WriteHeader(&tar.Header{Name: ".", Typeflag: tar.TypeDir, Mode: 0o755})
	for _, path := range slices.Sorted(maps.Keys(files)) {
		headerErr := writer.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(files[path]))})
		_, writeErr := writer.Write([]byte(files[path]))
		err = errors.Join(err, headerErr, writeErr)
	}
	err = errors.Join(err, writer.Close(), zipper.Close())
	return archive.Bytes(), err
}

// direct hands requests to a handler without a network.
type direct struct{ handler http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	d.handler.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = request
	return response, nil
}
