package plugin_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/test/chartfile"
)

const onChart = "resources: [{group: bespoke.dev, resource: bundles, name: shop}], "

func chartBundle(chart files, values string) string {
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {helm: {namespace: web, archive: %s, values: %q}}}",
		base64.StdEncoding.EncodeToString(chartfile.Archive(chart)), values)
}

// readingSet is a set whose rule may read a ConfigMap as site and a Secret as db.
func readingSet(rule string) string {
	return strings.Replace(set(rule), "spec: {", "spec: {values: [{name: site, configMap: {namespace: a, name: site}}, {name: db, secret: {namespace: a, name: db}}], ", 1)
}

func template(kind, content string) string {
	return "apiVersion: v1\nkind: " + kind + "\nmetadata: {name: a}\n" + content + "\n"
}

func TestPreviewsOfCharts(t *testing.T) {
	const render, explain = "render -f - --cluster edge", "explain w -f - --cluster edge"
	const versioned = "---\n{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: edge}, status: {version: {kubernetes: v1.31.2}}}\n"
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}, spec: {containers: [{name: c, image: shop}]}}"
	one := func(text string) string {
		return chartBundle(files{"templates/a.yaml": text}, "{size: 1, password: hunter2}")
	}
	sized := one(template("ConfigMap", `data: {size: "{{ .Values.size }}"}`))
	stored := one(template("Secret", "data: {password: {{ .Values.password | b64enc }} }"))
	random := one(template("Secret", "data: {password: {{ randAlphaNum 16 | b64enc }} }"))
	capable := one(template("ConfigMap", `data: {v: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "a/v1" }}"}`))
	strict := func(values string) string {
		return chartBundle(files{
			"templates/a.yaml": echo, "values.schema.json": `{"properties": {"size": {"type": "integer"}, "tls": {"type": "boolean"}}}`,
		}, values)
	}
	bigger, fromSite := set(onChart+`helmValues: "size: 3"`), readingSet(onChart+`helmValues: "size: ${{ int(values.site.size) }}"`)
	fromDB := readingSet(onChart + `helmValues: "password: ${{ values.db.password }}"`)
	byVersion := set(onChart + `helmValues: "size: ${{ cluster.version }}"`)
	for name, c := range map[string]struct{ input, args, code, has, lacks string }{
		"the rule that sets a value": {cluster + work("w", sized, bigger), render, "0", "# work w: Bundle shop: value /size is set by rule set/r\n", "note"},
		"a value's history":          {cluster + work("w", sized, bigger), explain + " bundle/shop size", "0", "/size\n    base: 1\n    set/r: 3\n", "password"},
		"a value that nobody sets":   {cluster + work("w", sized), explain + " bundle/shop other", "0", "the chart's default applies", "base"},
		"a field through its value":  {cluster + work("w", sized, bigger), explain + " a data.size", "0", "base: \"1\"\n    set/r: \"3\"\n", "bundles"},
		"an object's template":       {cluster + work("w", sized), explain + " a", "0", "source: shop/templates/a.yaml in Bundle shop", "error"},
		"a value that the base lacks": {cluster + work("w", one(template("ConfigMap", `data: {v: {{ required "no host" .Values.host }} }`)), set(onChart+`helmValues: "host: h"`)),
			explain + " a data.v", "0", `set/r: "h"`, "base"},
		"a password among the values": {cluster + work("w", stored), explain, "0", `base: "***"`, "hunter2"},
		"unless asked":                {cluster + work("w", stored), explain + " --show-secrets", "0", "hunter2", "***"},
		"one that a rule replaces":    {cluster + work("w", stored, fromDB), explain, "0", `set/r: "<on the cluster: values.db.password>"`, "hunter2"},
		"a placeholder":               {cluster + work("w", sized, fromSite), render, "0", "size: '<on the cluster: int(values.site.size)>'", "error"},
		"a placeholder in a Secret":   {cluster + work("w", stored, fromDB), render, "0", "password: '*** <on the cluster>'", "error"},
		"one that the schema refuses": {cluster + work("w", strict(""), fromSite), render, "0", "note: edge: work w: its objects are left out: Bundle shop: it can't be previewed here", "error"},
		"whose rule still shows":      {cluster + work("w", strict("{size: 1, password: hunter2}"), fromSite), explain, "0", "base: 1\n    set/r: \"<on the cluster: int", "hunter2"},
		"a real fault beside one":     {cluster + work("w", strict("tls: maybe"), fromSite), render, "1", "/tls", "previewed"},
		"one in an image": {cluster + work("w", pod, readingSet(`images: [{from: shop, to: "${{ values.site.mirror }}"}]`)),
			render, "0", "can't be previewed here", "error"},
		"a random password":              {cluster + work("w", random), render, "0", "password: <random>", "error"},
		"which splits no group":          {versioned + strings.Replace(cluster, "edge", "edge-2", 1) + work("w", random), "render -f -", "0", "# edge, edge-2\n", "error"},
		"and is marked":                  {cluster + work("w", random), explain + " a", "0", "/data/password\n    base: \"<random>\"\n    (the chart makes it at random", "error"},
		"a checksum of a Secret":         {cluster + work("w", one(template("ConfigMap", "data: {sum: {{ sha256sum .Values.password }} }")), fromDB), explain + " a", "0", "(the chart makes it from a value", "error"},
		"a Secret's placeholder refused": {cluster + work("w", strict(""), readingSet(onChart+`helmValues: "size: ${{ values.db.size }}"`)), render, "0", "want integer", "error"},
		"a template error":               {cluster + work("w", one("{{ fail \"\x1b[2J\" }}")), render, "1", "shop/templates/a.yaml:1", "\x1b"},
		"a lookup":                       {cluster + work("w", one(template("ConfigMap", `data: {v: "{{ len (lookup "v1" "Node" "" "") }}"}`))), render, "0", "calls lookup", "error"},
		"the cluster's version":          {versioned + work("w", capable), render + " --kube-version 1.20.0", "0", "v1.31.2 false", "version and APIs"},
		"one from a flag":                {cluster + work("w", capable), render + " --kube-version 1.30.1 --api-versions a/v1", "0", "v1.30.1 true", "error"},
		"unknown capabilities":           {cluster + work("w", capable), render, "0", "not the cluster's version and APIs", "error"},
		"a rule that reads it":           {versioned + work("w", sized, byVersion), render, "0", "size: v1.31.2", "note"},
		"a rule that can't":              {cluster + work("w", sized, byVersion), render, "0", "--kube-version gives cluster.version", "error"},
		"a dependency on one too":        {cluster + work("w", strict(""), fromSite) + work("v", setting, "{apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: p}, spec: {dependsOn: [{name: w}]}}"), render, "0", "größe", "error"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(run(t, c.input, c.args)).To(And(HavePrefix(c.code), ContainSubstring(c.has), Not(ContainSubstring(c.lacks))))
		})
	}
}

func TestPlaceholdersArePointedOutOnStandardError(t *testing.T) {
	g := NewWithT(t)
	input := cluster + work("w", setting, readingSet(`resources: [{resource: configmaps, namespace: shop, name: a}], patches: [{type: JSONMergePatch, patch: 'data: {v: "${{ values.site.v }}"}'}]`))
	var out, errs strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errs}
	g.Expect(plugin.Plugin{}.Run(t.Context(), strings.Fields("render -f - --cluster edge"), streams)).To(BeZero())
	g.Expect(out.String()).To(And(HavePrefix("---\n"), ContainSubstring("<on the cluster: values.site.v>")))
	g.Expect(errs.String()).To(HavePrefix("note: edge: work w: only the cluster has configmaps a/site; a placeholder"))
}
