package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
)

// Push uploads an artifact to a repository, and returns its reference with the digest. Without a tag in the target, the
// artifact is tagged with the start of its digest, since registries delete what has no tag.
func (c Client) Push(ctx context.Context, target string, artifact Artifact) (string, error) {
	image, err := c.push(ctx, target, artifact)
	return image, failure("push to", target, err)
}

func (c Client) push(ctx context.Context, target string, artifact Artifact) (string, error) {
	const unexpected = "the registry doesn't answer an upload as an OCI registry should"
	ref, err := parseReference(target)
	if err != nil {
		return "", err
	}
	if ref.digest != "" {
		return "", errors.New("the digest follows from the content; leave it out")
	}
	if size := len(artifact.Layer()); size > MaxLayerBytes {
		return "", fmt.Errorf("the layer of %d bytes passes the agent's limit of %d MiB; split it", size, MaxLayerBytes>>20)
	}
	manifest, err := artifact.RawManifest()
	if err != nil {
		return "", err
	}
	s, err := c.connect(ctx, ref, transport.PushScope)
	if err != nil {
		return "", err
	}
	defer s.close()
	config := static.NewLayer(artifact.config.content, artifact.config.mediaType)
	content := meteredLayer{static.NewLayer(artifact.layer.content, artifact.layer.mediaType), artifact.layer.content, c}
	for _, layer := range []v1.Layer{config, content} {
		if err := remote.WriteLayer(ref.repository, layer, s.options...); err != nil {
			return "", s.explain(err, unexpected)
		}
	}
	digest := digestOf(manifest)
	if err := remote.Put(ref.repository.Tag(cmp.Or(ref.tag, digest.Hex[:12])), artifact, s.options...); err != nil {
		return "", s.explain(err, unexpected)
	}
	return ref.pinned(ref.tag, digest.String()), nil
}

// meteredLayer reports the progress of its upload.
type meteredLayer struct {
	v1.Layer
	content []byte
	client  Client
}

func (l meteredLayer) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(l.client.metered(bytes.NewReader(l.content), int64(len(l.content)))), nil
}
