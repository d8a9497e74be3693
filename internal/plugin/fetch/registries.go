package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/bespoke-agent/bespoke/internal/engine/oci"
)

// Registries talks to registries as the user.
type Registries struct {
	// CAFile and Config are as helm's --ca-file and --registry-config. Either may be empty.
	CAFile, Config string
	// Watch is called as a transfer starts. It returns what to tell of its progress and of its end.
	Watch func(title string) (progress func(done, total int64), end func())
}

// Pull returns the layer of an artifact.
func (r *Registries) Pull(ctx context.Context, image string, chart bool) ([]byte, error) {
	return with(r, "Pulling "+image, func(client oci.Client) ([]byte, error) { return client.Pull(ctx, image, chart) })
}

// Pin returns the reference of a chart's version, with its digest.
func (r *Registries) Pin(ctx context.Context, image, version string) (string, error) {
	return with(r, "Finding "+image, func(client oci.Client) (string, error) { return client.Pin(ctx, image, version) })
}

// Push uploads an artifact, and returns its reference with the digest.
func (r *Registries) Push(ctx context.Context, target string, artifact oci.Artifact) (string, error) {
	return with(r, "Pushing "+target, func(client oci.Client) (string, error) { return client.Push(ctx, target, artifact) })
}

func with[T []byte | string](r *Registries, title string, transfer func(oci.Client) (T, error)) (result T, err error) {
	client := oci.Client{
		Logins: authn.NewMultiKeychain(helmLogins{r.Config}, authn.DefaultKeychain), StallTimeout: oci.StallTimeout,
		LoginAdvice: "run `helm registry login` or `docker login`", CAAdvice: "give its CA with --ca-file",
	}
	if r.CAFile != "" {
		if client.CA, err = readText(r.CAFile); err != nil {
			return result, fmt.Errorf("--ca-file: %w", err)
		}
	}
	progress, end := r.Watch(title)
	defer end()
	client.Progress = progress
	return transfer(client)
}

// helmLogins finds what `helm registry login` has saved, which has Docker's format and may name a credential helper.
type helmLogins struct{ path string }

func (h helmLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	path := cmp.Or(h.path, os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) && h.path == "" {
		return authn.Anonymous, nil
	}
	if err != nil {
		return nil, err
	}
	logins, err := config.LoadFromReader(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s is malformed; delete it, and run `helm registry login`", path)
	}
	found, err := logins.GetAuthConfig(target.RegistryStr())
	login := authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}
	if err != nil || login == (authn.AuthConfig{}) {
		return authn.Anonymous, err
	}
	return authn.FromConfig(login), nil
}

// readText decodes a file by its byte order mark, if it has one.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return text, err
}
