package oci_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine/oci"
	"github.com/bespoke-agent/bespoke/test/registry"
)

func TestPushGivesTheSameDigestForTheSameManifests(t *testing.T) {
	g := NewWithT(t)
	var digests []string
	for _, options := range []registry.Options{{}, {Tokens: true}} {
		r, _ := start(t, options)
		client := clientOf(r)
		var done, total int64
		client.Progress = func(d, t int64) { done, total = d, t }
		artifact, err := oci.ManifestsArtifact([]byte(configMap("a")))
		g.Expect(err).NotTo(HaveOccurred())
		image, err := client.Push(t.Context(), r.Host+"/shop", artifact)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]int64{done, total}).To(HaveEach(BeEquivalentTo(len(artifact.Layer()))))

		layer, err := client.Pull(t.Context(), image, false)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(namesIn(layer)).To(Equal([]string{"a"}))

		_, digest, _ := strings.Cut(image, "@sha256:")
		g.Expect(client.Pin(t.Context(), r.Host+"/shop:"+digest[:12], "")).To(HaveSuffix(digest), "it has a tag")
		digests = append(digests, digest)
	}
	g.Expect(digests[0]).To(Equal(digests[1]))
}

func TestPushReportsRefusals(t *testing.T) {
	r, _ := start(t, registry.Options{})
	client, artifact := clientOf(r), oci.ChartArtifact([]byte(chart), []byte("{}"))
	_, err := client.Push(t.Context(), r.Host+"/shop"+someDigest, artifact)
	expectFailure(t, err, "leave it out", false)
	_, err = client.Push(t.Context(), r.Host+"/shop", oci.ChartArtifact(make([]byte, oci.MaxLayerBytes+1), nil))
	expectFailure(t, err, "limit of 32 MiB", false)
	client.Logins = oneLogin{Username: registry.User, Password: registry.Private}
	_, err = client.Push(t.Context(), r.Host+"/shop", artifact)
	expectFailure(t, err, "401", false)
}

func TestPinChoosesAVersionAsHelmDoes(t *testing.T) {
	g := NewWithT(t)
	r, _ := start(t, registry.Options{})
	pinned := map[string]string{}
	for _, tag := range []string{"1.2.0", "1.10.0_build", "v2.0.0", "3.0.0-rc.1", "20240101", "edge"} {
		image, err := r.PushChart("web:"+tag, []byte(tag))
		g.Expect(err).NotTo(HaveOccurred())
		pinned[tag] = strings.Replace(image, "@", ":"+tag+"@", 1)
	}
	client, repository := clientOf(r), r.Host+"/web"
	for version, tag := range map[string]string{
		"": "v2.0.0", "1.2.0": "1.2.0", "1.10.0+build": "1.10.0_build", "^1": "1.10.0_build", ">0.0.0-0": "3.0.0-rc.1", "edge": "edge",
	} {
		g.Expect(client.Pin(t.Context(), repository, version)).To(Equal(pinned[tag]), version)
	}
	g.Expect(client.Pin(t.Context(), repository+":edge", "")).To(Equal(pinned["edge"]))
	g.Expect(client.Pull(t.Context(), pinned["edge"], true)).To(BeEquivalentTo("edge"))

	for version, words := range map[string]string{"^9": "none of its tags fits", "9.0.0": "404", "new": "neither"} {
		_, err := client.Pin(t.Context(), repository, version)
		expectFailure(t, err, words, false)
	}
	_, err := client.Pin(t.Context(), repository+":edge", "1.2.0")
	expectFailure(t, err, "leave one out", false)
}
