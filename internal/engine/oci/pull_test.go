package oci_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/oci"
	"github.com/bespoke-agent/bespoke/test/registry"
)

const (
	chart      = "A pull doesn't look inside a layer."
	someDigest = "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
)

// start returns a registry that has a chart, and a pull of that chart which should succeed.
func start(t *testing.T, options registry.Options) (*registry.Registry, engine.Pull) {
	t.Helper()
	r, err := registry.Start(options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.Close)
	image, err := r.PushChart("charts/shop", []byte(chart))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return r, engine.Pull{Image: image, Chart: true, DockerConfig: r.DockerConfig(), CA: r.CA}
}

type oneLogin authn.AuthConfig

func (l oneLogin) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(l)), nil
}

func clientOf(r *registry.Registry) oci.Client {
	return oci.Client{Logins: oneLogin{Username: registry.User, Password: r.Password}, CA: r.CA, StallTimeout: oci.StallTimeout}
}

func expectFailure(t *testing.T, err error, words string, temporary bool) {
	t.Helper()
	g := NewWithT(t)
	failure, is := errors.AsType[*engine.Error](err)
	g.Expect(is).To(BeTrue(), "got %v", err)
	g.Expect(failure.Message).To(ContainSubstring(words))
	g.Expect(failure.Message).NotTo(ContainSubstring(registry.Private))
	g.Expect(failure.Temporary).To(Equal(temporary), failure.Message)
}

func TestPullLogsIn(t *testing.T) {
	for name, options := range map[string]registry.Options{"with a password": {}, "with a token": {Tokens: true}} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			r, pull := start(t, options)
			g.Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))

			r.SetFault(registry.Redirect)
			before := r.Requests()
			g.Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))
			g.Expect(r.Requests() - before).To(BeNumerically("<=", 5))
			g.Expect(r.Leaks()).To(BeZero())

			pull.DockerConfig = fmt.Appendf(nil, `{"auths":{%q:{"username":"a","password":%q}}}`, r.Host, registry.Private)
			_, err := oci.Pull(t.Context(), pull)
			expectFailure(t, err, "401 Unauthorized; the credentials are wrong", false)

			pull.DockerConfig = nil
			_, err = oci.Pull(t.Context(), pull)
			expectFailure(t, err, "there are no credentials for it: check that spec.oci.pullSecret", false)
		})
	}
}

func TestPullNeedsNoCredentialsForAPublicRegistry(t *testing.T) {
	_, pull := start(t, registry.Options{Tokens: true, Anonymous: true})
	pull.DockerConfig = nil
	NewWithT(t).Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))
}

func TestPullMatchesCredentialsAsTheKubeletDoes(t *testing.T) {
	r, pull := start(t, registry.Options{})
	_, port, _ := strings.Cut(r.Host, ":")
	for key, fits := range map[string]bool{
		"https://" + r.Host + "/v1/": true, r.Host + "/charts": true, "*.0.0.1:" + port: true,
		r.Host + "/other": false, "127.0.0.1": false, "127.0.0.1:1": false, "localhost:" + port: false,
	} {
		pull.DockerConfig = fmt.Appendf(nil, `{"auths":{%q:{"username":%q,"password":%q}}}`, key, registry.User, r.Password)
		_, err := oci.Pull(t.Context(), pull)
		NewWithT(t).Expect(err == nil).To(Equal(fits), "%s: %v", key, err)
	}
}

func TestPullReportsFaults(t *testing.T) {
	for _, c := range []struct {
		fault     registry.Fault
		words     string
		temporary bool
	}{
		{registry.Down, "broke before it answered", true},
		{registry.TooManyRequests, "answers 429 Too Many Requests", true},
		{registry.Unavailable, "answers 503", true},
		{registry.Truncate, "broke during a transfer", true},
		{registry.Corrupt, "doesn't have the digest and size", false},
		{registry.RedirectToHTTP, "without TLS", false},
	} {
		t.Run(c.words, func(t *testing.T) {
			g := NewWithT(t)
			r, pull := start(t, registry.Options{})
			r.SetFault(c.fault)
			_, err := oci.Pull(t.Context(), pull)
			expectFailure(t, err, c.words, c.temporary)
			g.Expect(err).To(MatchError(HavePrefix("pull " + pull.Image + ": ")))
			g.Expect(r.Requests()).To(BeNumerically("<=", 3), "retrying is the agent's job")

			r.SetFault(registry.None)
			g.Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))
		})
	}
}

func TestPullEndsWhenTheRegistryIsSilent(t *testing.T) {
	for _, fault := range []registry.Fault{registry.Hang, registry.Stall} {
		r, pull := start(t, registry.Options{})
		r.SetFault(fault)
		client := clientOf(r)
		client.StallTimeout = 500 * time.Millisecond
		_, err := client.Pull(t.Context(), pull.Image, true)
		expectFailure(t, err, "silent for 500ms", true)
	}
}

func TestPullEndsWithItsContext(t *testing.T) {
	r, pull := start(t, registry.Options{})
	r.SetFault(registry.Hang)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := oci.Pull(ctx, pull)
	expectFailure(t, err, "stopped", true)
}

func TestPullReportsAClosedPort(t *testing.T) {
	r, pull := start(t, registry.Options{})
	r.Close()
	_, err := oci.Pull(t.Context(), pull)
	expectFailure(t, err, "can't reach "+r.Host, true)
}

func TestPullRefusesBadInput(t *testing.T) {
	r, good := start(t, registry.Options{})
	other, _ := start(t, registry.Options{})
	for words, change := range map[string]func(*engine.Pull){
		"has no digest":             func(p *engine.Pull) { p.Image = r.Host + "/charts/shop:latest" },
		"without a scheme":          func(p *engine.Pull) { p.Image = "oci://" + p.Image },
		"…@" + r.Host:               func(p *engine.Pull) { p.Image = "me:" + registry.Private + "@" + p.Image },
		"names no registry":         func(p *engine.Pull) { p.Image = "charts/shop" + someDigest },
		"404 Not Found":             func(p *engine.Pull) { p.Image = r.Host + "/charts/shop" + someDigest },
		"isn't trusted; put its CA": func(p *engine.Pull) { p.CA = other.CA },
		"has no certificate in PEM": func(p *engine.Pull) { p.CA = []byte(registry.Private) },
		"is malformed":              func(p *engine.Pull) { p.DockerConfig = []byte(`{"auths":{"` + registry.Private + ` %":{}}}`) },
		"add spec.helm":             func(p *engine.Pull) { p.Chart = false },
	} {
		t.Run(words, func(t *testing.T) {
			pull := good
			change(&pull)
			_, err := oci.Pull(t.Context(), pull)
			expectFailure(t, err, words, false)
		})
	}
}

func TestPullChoosesTheLayer(t *testing.T) {
	g := NewWithT(t)
	r, pull := start(t, registry.Options{})
	var err error
	pull.Image, err = r.Push("signed", registry.ChartConfig, static.NewLayer([]byte("signature"), registry.ProvenanceLayer), static.NewLayer([]byte(chart), registry.ChartLayer))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))

	pull.Image, err = r.Push("manifests", registry.FluxConfig, static.NewLayer([]byte("files"), registry.FluxLayer))
	g.Expect(err).NotTo(HaveOccurred())
	_, err = oci.Pull(t.Context(), pull)
	expectFailure(t, err, "holds manifests, not a Helm chart", false)
	pull.Chart = false
	g.Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo("files"))

	pull.Image, err = r.Push("image", types.OCIConfigJSON, static.NewLayer([]byte("programs"), types.OCILayer))
	g.Expect(err).NotTo(HaveOccurred())
	_, err = oci.Pull(t.Context(), pull)
	expectFailure(t, err, "has no layer of type", false)
}

func TestPullRefusesALargeLayerUnread(t *testing.T) {
	g := NewWithT(t)
	r, pull := start(t, registry.Options{})
	layer := make([]byte, oci.MaxLayerBytes+1)
	rand.Read(layer)
	var err error
	pull.Image, err = r.PushChart("largest", layer[:oci.MaxLayerBytes])
	g.Expect(err).NotTo(HaveOccurred())
	got, err := oci.Pull(t.Context(), pull)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bytes.Equal(got, layer[:oci.MaxLayerBytes])).To(BeTrue())

	pull.Image, err = r.PushChart("larger", layer)
	g.Expect(err).NotTo(HaveOccurred())
	before := r.Requests()
	_, err = oci.Pull(t.Context(), pull)
	expectFailure(t, err, "passes the limit of 32 MiB", false)
	g.Expect(r.Requests()-before).To(Equal(2), "one to log in, and one for the manifest")
}
