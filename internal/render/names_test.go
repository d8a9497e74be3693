package render_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render"
)

func named(apiVersion, kind, namespace, name string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q}}`, apiVersion, kind, namespace, name)
}

func definition(group, version, plural string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"%s.%s"},
		"spec":{"group":%[2]q,"names":{"kind":"Gadget","plural":%[1]q},"versions":[{"name":%[3]q}]}}`, plural, group, version)
}

func TestAManifestThatNoURLCanNameFailsAlone(t *testing.T) {
	long := strings.Repeat("x", 300)
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"slash in namespace": {[]string{named("v1", "ConfigMap", "a/b", "c")}, `metadata.namespace "a/b"`},
		"dots as namespace":  {[]string{named("v1", "ConfigMap", "..", "c")}, `metadata.namespace ".."`},
		"long namespace":     {[]string{named("v1", "ConfigMap", long[:64], "c")}, "limit of 63"},
		"slash in name":      {[]string{named("v1", "ConfigMap", "a", "../secrets/c")}, "metadata.name"},
		"percent in name":    {[]string{named("v1", "Namespace", "", "a%2f")}, "metadata.name"},
		"long name":          {[]string{named("v1", "ConfigMap", "a", long)}, "limit of 253"},
		"two faults":         {[]string{named("v1", "ConfigMap", "a/b", "c/d")}, "metadata.name"},
		"no namespace too":   {[]string{named("v1", "ConfigMap", "", "c/d")}, "metadata.name"},
		"unknown kind":       {[]string{named("a.b/v1", "Gadget", "a/b", "c")}, "metadata.namespace"},
		"long kind":          {[]string{named("a.b/v1", long, "a", "c")}, "limit of 63"},
		"group":              {[]string{named("../v1", "Gadget", "a", "c")}, "group"},
		"version":            {[]string{named("a.b/..", "Gadget", "a", "c"), definition("a.b", "..", "gadgets")}, "version"},
		"resource":           {[]string{named("a.b/v1", "Gadget", "a", "c"), definition("a.b", "v1", "../x")}, "serves no kind"},
		"patched version": {[]string{
			widget, strings.Replace(definition("example.com", "..", "widgets"), "Gadget", "Widget", 1),
			set("s", rule("r", onWidget, merge("apiVersion: example.com/.."))),
		}, "version"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := input(bundle("b", 1, c.manifests...), settings)
			objects := must(render.Work(t.Context(), in)).Objects
			bad := objects[0]
			g.Expect(bad.Err).To(MatchError(ContainSubstring(c.want)))
			g.Expect(bad.Key.Resource).To(BeEmpty())
			g.Expect(bad.Source).To(Equal(bad.Key))
			g.Expect(bad.Key.Group + " " + bad.Key.Namespace + " " + bad.Key.Name).NotTo(MatchRegexp(`[/%]|\.\.|x{64}`))
			g.Expect(objects[len(objects)-1].Err).NotTo(HaveOccurred())
			for _, listed := range render.Listed(context.Background(), in) {
				g.Expect(listed.Key.Resource + listed.Key.Namespace + listed.Key.Name).NotTo(MatchRegexp(`[/%]|\.\.|x{64}`))
			}
		})
	}
}

func TestTheNamespaceOfAClusterScopedObjectIsIgnored(t *testing.T) {
	object := must(render.Work(t.Context(), input(named("v1", "Namespace", "a/b", "c")))).Objects[0]
	NewWithT(t).Expect(object.Err).NotTo(HaveOccurred())
}
