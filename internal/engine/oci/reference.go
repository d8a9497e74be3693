package oci

import (
	"context"
	"errors"
	"fmt"
	"strings"

	distribution "github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/authn/kubernetes"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
)

// reference names a repository, and may have a tag and a digest.
type reference struct {
	repository name.Repository
	// written is the repository as the user wrote it. The library gives Docker Hub another name.
	written     string
	tag, digest string
}

func parseReference(text string) (reference, error) {
	malformed := errors.New("it isn't a reference such as registry.example.com/shop@sha256:…, in lower case and without a scheme")
	parsed, err := distribution.Parse(text)
	named, isNamed := parsed.(distribution.Named)
	if err != nil || !isNamed {
		return reference{}, malformed
	}
	ref := reference{written: named.Name()}
	if tagged, ok := parsed.(distribution.Tagged); ok {
		ref.tag = tagged.Tag()
	}
	if digested, ok := parsed.(distribution.Digested); ok {
		ref.digest = digested.Digest().String()
		if hash, err := v1.NewHash(ref.digest); err != nil || hash.Algorithm != "sha256" {
			return reference{}, errors.New("its digest must be sha256")
		}
	}
	if ref.repository, err = name.NewRepository(ref.written, name.WithDefaultRegistry("")); err != nil {
		return reference{}, malformed
	}
	if ref.repository.RegistryStr() == "" {
		return reference{}, errors.New("it names no registry; start it with a host, such as registry.example.com/")
	}
	return ref, nil
}

// String and RegistryStr let a keychain look for the repository as it was written.
func (r reference) String() string { return r.written }

func (r reference) RegistryStr() string {
	host, _, _ := strings.Cut(r.written, "/")
	return host
}

func (r reference) login(ctx context.Context, logins authn.Keychain) (authn.Authenticator, error) {
	login, err := authn.Resolve(ctx, logins, r)
	if err == nil && login == authn.Anonymous && r.written != r.repository.Name() {
		login, err = authn.Resolve(ctx, logins, r.repository)
	}
	if err != nil {
		return nil, fmt.Errorf("find the credentials for %s: %w", r.RegistryStr(), err)
	}
	return login, nil
}

// pullSecretLogins matches repositories as the kubelet does. It runs no credential helper.
func pullSecretLogins(ctx context.Context, dockerConfig []byte) (authn.Keychain, error) {
	logins, err := kubernetes.NewFromPullSecrets(ctx, []corev1.Secret{{
		Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: dockerConfig},
	}})
	if err != nil {
		// The library's error may quote the Secret.
		return nil, errors.New("the pull secret's .dockerconfigjson is malformed; make it with `kubectl create secret docker-registry`")
	}
	return logins, nil
}
