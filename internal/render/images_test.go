package render_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	toMirror = "images: [{from: registry.example.com, to: registry.example.com/mirror}]"
	pod      = `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop},
 spec: {imagePullSecrets: [{name: own}], containers: [{name: a, image: registry.example.com/a, env: [{name: HELPER, value: registry.example.com/b}]}]}}`
	imageWidget = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop},
 spec: {image: "registry.example.com/a:1", a/b: registry.example.com/b, sidecars: [{image: registry.example.com/c}, {image: other.example.com/d}, {}], size: 1}}`
)

func TestImagePaths(t *testing.T) {
	g := NewWithT(t)
	result := must(render.Work(t.Context(), input(imageWidget, pod, set("s",
		rule("custom", onWidget, toMirror, "imagePaths: [/spec/image, /spec/image, /spec/a~1b, '/spec/sidecars/*/image', /spec/absent]"),
		rule("pod", "resources: [{resource: pods, namespace: shop, name: p}]", toMirror, "imagePaths: [/spec/containers/0/image, /spec/containers/0/env/0/value]")))))
	g.Expect(field(result.Objects[0], "/spec")).To(MatchJSON(`{"image": "registry.example.com/mirror/a:1", "a/b": "registry.example.com/mirror/b",
		"sidecars": [{"image": "registry.example.com/mirror/c"}, {"image": "other.example.com/d"}, {}], "size": 1}`))
	g.Expect(field(result.Objects[1], "/spec/containers")).To(MatchJSON(
		`[{"name": "a", "image": "registry.example.com/mirror/a", "env": [{"name": "HELPER", "value": "registry.example.com/mirror/b"}]}]`))

	for want, fields := range map[string][]string{
		"none of the imagePaths exists": {onWidget, toMirror, "imagePaths: [/spec/imge]"},
		"/spec/size is not a string":    {onWidget, toMirror, "imagePaths: [/spec/size]"},
		"must be a JSON Pointer":        {onWidget, toMirror, "imagePaths: [spec.image]"},
		"imagePaths needs images":       {onWidget, "imagePaths: [/spec/image]"},
		"resources is required":         {toMirror, "imagePaths: [/spec/image]"},
		"must keep its /metadata/name":  {onWidget, "images: [{from: w, to: registry.example.com/x}]", "imagePaths: [/metadata/name]"},
	} {
		g.Expect(failure(input(imageWidget, set("s", rule("r", fields...))))).To(MatchError(ContainSubstring(want)))
	}
}

func TestImagePullSecrets(t *testing.T) {
	g := NewWithT(t)
	cronJob := `{apiVersion: batch/v1, kind: CronJob, metadata: {name: c, namespace: shop}, spec: {jobTemplate: {spec: {template: {spec: {}}}}}}`
	in := input(pod, cronJob, settings, set("s", rule("r", `imagePullSecrets: [own, "pull-${{ cluster.labels.region }}"]`), rule("again", "imagePullSecrets: [pull-eu]")))
	result := must(render.Work(t.Context(), in))
	g.Expect(field(result.Objects[0], "/spec/imagePullSecrets")).To(Equal(`[{"name":"own"},{"name":"pull-eu"}]`))
	g.Expect(field(result.Objects[1], "/spec/jobTemplate/spec/template/spec/imagePullSecrets")).To(Equal(`[{"name":"own"},{"name":"pull-eu"}]`))
	g.Expect(result.Objects[2].Rules).To(BeEmpty())
	for _, name := range []string{"a/b", "${{ '' }}"} {
		g.Expect(failure(input(pod, set("s", rule("r", `imagePullSecrets: ["`+name+`"]`))))).To(MatchError(ContainSubstring("is not the name of a Secret")))
	}
}
