package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

const (
	// MaxLayerBytes limits the layer of an artifact, as it is stored.
	MaxLayerBytes = 32 << 20
	// PullTimeout ends a pull from a registry that keeps sending, but too slowly.
	PullTimeout = 5 * time.Minute
)

// Pull returns the layer of an artifact, with a pull secret's credentials and CA. An error is an *engine.Error.
func Pull(ctx context.Context, pull engine.Pull) ([]byte, error) {
	logins, err := pullSecretLogins(ctx, pull.DockerConfig)
	if err != nil {
		return nil, failure("pull", pull.Image, err)
	}
	client := Client{
		Logins: logins, CA: pull.CA, StallTimeout: StallTimeout,
		LoginAdvice: "check that spec.oci.pullSecret has a .dockerconfigjson with valid credentials for this registry",
		CAAdvice:    "put its CA in the key ca.crt of spec.oci.pullSecret",
	}
	return client.Pull(ctx, pull.Image, pull.Chart)
}

// Pull returns the layer of a chart, or of an artifact of manifests. An error is an *engine.Error.
func (c Client) Pull(ctx context.Context, image string, chart bool) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, PullTimeout,
		temporary("it isn't done after %v; check the network, or use a registry that is nearer", PullTimeout))
	defer cancel()
	layer, err := c.pull(ctx, image, chart)
	return layer, failure("pull", image, err)
}

func (c Client) pull(ctx context.Context, image string, chart bool) ([]byte, error) {
	ref, err := parseReference(image)
	if err != nil {
		return nil, err
	}
	if ref.digest == "" {
		return nil, errors.New("it has no digest; add @sha256:…, as `kubectl bespoke pack` does")
	}
	s, err := c.connect(ctx, ref, transport.PullScope)
	if err != nil {
		return nil, err
	}
	defer s.close()
	manifest, err := s.manifest(ref.repository.Digest(ref.digest))
	if err != nil {
		return nil, err
	}
	layer, err := chooseLayer(manifest, chart)
	if err != nil {
		return nil, err
	}
	return s.layer(ref.repository, layer)
}

func (s *session) manifest(digest name.Digest) (*v1.Manifest, error) {
	const mismatch = "the registry sent a manifest with another digest; check the registry, and any proxy before it"
	got, err := remote.Get(digest, s.options...)
	if err != nil {
		return nil, s.explain(err, mismatch)
	}
	// For one obsolete media type, the library takes the registry's word for the digest.
	if digestOf(got.Manifest).String() != digest.DigestStr() {
		return nil, errors.New(mismatch)
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(got.Manifest))
	if err != nil {
		return nil, errors.New("its manifest isn't that of an OCI artifact; push it again")
	}
	return manifest, nil
}

func chooseLayer(manifest *v1.Manifest, chart bool) (v1.Descriptor, error) {
	find := func(wanted ...types.MediaType) int {
		return slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return slices.Contains(wanted, layer.MediaType) })
	}
	chartAt, manifestsAt := find(chartLayerType), find(manifestsLayerType)
	if manifest.Config.MediaType == chartConfigType {
		chartAt = find(chartLayerType, legacyChartLayerType)
	}
	switch {
	case chart && chartAt >= 0:
		return manifest.Layers[chartAt], nil
	case chart && manifestsAt >= 0:
		return v1.Descriptor{}, errors.New("it holds manifests, not a Helm chart; name a chart, or leave out the Bundle's spec.helm")
	case chart:
		return v1.Descriptor{}, errors.New("it isn't a Helm chart; name what `helm push` has pushed")
	case chartAt >= 0:
		return v1.Descriptor{}, errors.New("it is a Helm chart; add spec.helm to the Bundle")
	case manifestsAt >= 0:
		return manifest.Layers[manifestsAt], nil
	}
	return v1.Descriptor{}, fmt.Errorf("it has no layer of type %s; push it with `kubectl bespoke pack --push` or `flux push artifact`", manifestsLayerType)
}

func (s *session) layer(repository name.Repository, want v1.Descriptor) ([]byte, error) {
	const mismatch = "the layer doesn't have the digest and size that its manifest states; push it again, and check any proxy"
	if want.Size <= 0 {
		return nil, errors.New("its layer is empty; push it again")
	}
	if want.Size > MaxLayerBytes {
		return nil, fmt.Errorf("its layer of %d bytes passes the limit of %d MiB; split it", want.Size, MaxLayerBytes>>20)
	}
	// Going by the digest alone ignores the other hosts that a manifest may name for a layer.
	layer, err := remote.Layer(repository.Digest(want.Digest.String()), s.options...)
	if err != nil {
		return nil, s.explain(err, mismatch)
	}
	body, err := layer.Compressed()
	if err != nil {
		return nil, s.explain(err, mismatch)
	}
	defer body.Close()
	content := bytes.NewBuffer(make([]byte, 0, want.Size+bytes.MinRead))
	// The library checks the digest at the end of the body, which the extra byte lets it reach.
	size, err := content.ReadFrom(s.client.metered(io.LimitReader(body, want.Size+1), want.Size))
	switch {
	case err != nil && size < want.Size && !isExplained(err):
		return nil, temporary("the registry sent only %d of the layer's %d bytes", size, want.Size)
	case err != nil:
		return nil, s.explain(err, mismatch)
	case size != want.Size:
		return nil, errors.New(mismatch)
	}
	return content.Bytes(), nil
}
