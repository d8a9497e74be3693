package image_test

import (
	"context"
	"strings"
	"testing"

	"github.com/distribution/reference"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/image"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

const digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func rewrite(name string, specs ...v1alpha1.Image) (string, error) {
	rules, err := image.Compile(specs, &template.Compiler{})
	if err != nil {
		return "", err
	}
	return rules.Rewrite(name, template.NewScope(context.Background(), "edge", nil, nil))
}

func TestFrom(t *testing.T) {
	for _, c := range [][3]string{
		{"docker.io", "nginx:1", "m.io/x/library/nginx:1"},
		{"index.docker.io/", "bitnami/redis@" + digest, "m.io/x/bitnami/redis@" + digest},
		{"docker.io/library", "nginx", "m.io/x/nginx"},
		{"docker.io/bitnami", "bitnami/redis", "m.io/x/redis"},
		{"docker.io/nginx", "nginx", "m.io/x"},
		{"nginx", "docker.io/library/nginx:1@" + digest, "m.io/x:1@" + digest},
		{"bitnami/redis", "docker.io/bitnami/redis:7", "m.io/x:7"},
		{"localhost:5000", "localhost:5000/a/b:1", "m.io/x/a/b:1"},
		{"quay.io/team", "quay.io/team/a/b", "m.io/x/a/b"},
		{"${{ 'quay.io' }}", "quay.io/a", "m.io/x/a"},
	} {
		NewWithT(t).Expect(rewrite(c[1], v1alpha1.Image{From: c[0], To: "m.io/x"})).To(Equal(c[2]), "from %s", c[0])
	}
	for _, c := range [][2]string{
		{"nginx", "nginx-exporter"}, {"nginx", "nginx/nginx-ingress"}, {"nginx", "quay.io/nginx"}, {"quay.io/team", "quay.io/teams/a"},
		{"quay.io", "quay.io.example.com/a"}, {"localhost", "localhost:5000/a"}, {"docker.io", "$(IMAGE)"}, {"docker.io", ""},
	} {
		NewWithT(t).Expect(rewrite(c[1], v1alpha1.Image{From: c[0], To: "m.io/x"})).To(Equal(c[1]), "from %s", c[0])
	}
}

func TestTagAndDigest(t *testing.T) {
	g := NewWithT(t)
	g.Expect(rewrite("a:1@"+digest, v1alpha1.Image{From: "a", Tag: "${{ 1 + 1 }}"})).To(Equal("a:2"))
	g.Expect(rewrite("a:1", v1alpha1.Image{From: "a", Digest: digest})).To(Equal("a@" + digest))
	g.Expect(rewrite("h:1/a", v1alpha1.Image{From: "h:1", Tag: "2", Digest: digest})).To(Equal("h:1/a:2@" + digest))
}

func TestFirstMatchWins(t *testing.T) {
	NewWithT(t).Expect(rewrite("a", v1alpha1.Image{From: "a", To: "b"}, v1alpha1.Image{From: "docker.io", To: "m.io"})).To(Equal("b"))
}

func TestErrors(t *testing.T) {
	for spec, want := range map[v1alpha1.Image]string{
		{From: "quay.io/a:1", Tag: "2"}:  "is not a registry or a repository",
		{From: "a", To: "https://m.io"}:  "is not a valid image",
		{From: "a", To: "b:2"}:           "mixes up to, tag and digest",
		{From: "a", Tag: "1@" + digest}:  "mixes up to, tag and digest",
		{From: "a", Tag: "1/b"}:          "mixes up to, tag and digest",
		{From: "a", Digest: "sha256:12"}: "is not a valid image",
		{From: "a", Tag: "${{ 'a b' }}"}: "is not a valid image",
		{From: "a", Tag: "${{ '' }}"}:    "in tag, an expression gives an empty string",
		{From: "a", Tag: "${{ '1/b' }}"}: "mixes up to, tag and digest",
	} {
		_, err := rewrite("a", spec)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), "%+v", spec)
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add("nginx:1", "docker.io", "m.io/hub", "")
	f.Add("localhost:5000/a/b@"+digest, "localhost:5000/a", "", "v2")
	f.Add("[::1]:5000/a", "[::1]:5000", "b", "1")
	f.Fuzz(func(t *testing.T, name, from, to, tag string) {
		got, err := rewrite(name, v1alpha1.Image{From: from, To: to, Tag: tag})
		if err != nil || got == name || strings.Contains(to+tag, "${{") {
			return
		}
		g := NewWithT(t)
		before, err := reference.ParseNormalizedNamed(name)
		g.Expect(err).NotTo(HaveOccurred())
		after, err := reference.ParseNormalizedNamed(got)
		g.Expect(err).NotTo(HaveOccurred())
		if to == "" {
			g.Expect(after.Name()).To(Equal(before.Name()))
		}
		version := strings.TrimPrefix(before.String(), before.Name())
		if tag != "" {
			version = ":" + tag
		}
		g.Expect(strings.TrimPrefix(after.String(), after.Name())).To(Equal(version))
	})
}
