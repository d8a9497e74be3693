package chart_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/chart"
	"github.com/bespoke-agent/bespoke/test/chartfile"
)

const (
	chartYAML = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, labels: {from: %s}}
spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}, {name: v0, served: false}]}
`
)

func TestObjects(t *testing.T) {
	s := newSite(t, files{
		"crds/widget.yaml":           fmt.Sprintf(widgetCRD, "shop"),
		"charts/db/Chart.yaml":       "apiVersion: v2\nname: db\nversion: 1.0.0",
		"charts/db/crds/widget.yaml": fmt.Sprintf(widgetCRD, "db"),
		"templates/NOTES.txt":        "Thank you: {{ .Release.Name }}: enjoy",
		"templates/_helpers.tpl":     "stray text",
		"templates/empty.yaml":       "# nothing\n---\n\n---\n{}",
		"templates/a.yaml":           manifest("Secret", "hook", "  annotations: {helm.sh/hook: pre-install}"),
		"templates/b.yaml":           manifest("Pod", "odd", "  annotations: {helm.sh/hook: crd-install}"),
		"templates/c.yaml":           manifest("Service", "web", "  namespace: other\nspec: {big: 9007199254740993}"),
		"templates/d.yaml":           "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: listed}\n---\napiVersion: v1\nkind: List\nitems:",
		"templates/e.yaml":           manifest("ConfigMap", "text", "data:\n  a: |\n    last line"),
	})
	r := s.render()

	const crd = "CustomResourceDefinition/widgets.example.com"
	s.Expect(r.keys).To(Equal([]string{crd, "ConfigMap/text", "Service/web", "ConfigMap/listed", "Secret/hook", "Pod/odd"}))
	s.Expect(r.at(crd, "metadata")).To(Equal(map[string]any{"name": "widgets.example.com", "labels": map[string]any{"from": "shop"}}))
	s.Expect(r.at("ConfigMap/listed", "metadata")).To(Equal(map[string]any{
		"name": "listed", "namespace": "store", "labels": map[string]any{"app.kubernetes.io/managed-by": "Helm"},
		"annotations": map[string]any{"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "store"},
	}))
	s.Expect(r.at("Secret/hook", "metadata")).To(Equal(map[string]any{
		"name": "hook", "namespace": "store", "annotations": map[string]any{"helm.sh/hook": "pre-install"},
	}))
	s.Expect(r.at("Service/web", "metadata", "namespace")).To(Equal("other"))
	s.Expect(r.lines[2]).To(ContainSubstring("9007199254740993"))
	s.Expect(r.data("ConfigMap/text", "a")).To(Equal("last line\n"))
	s.Expect(r.marks["Service/web"].Template).To(Equal("shop/templates/c.yaml"))
	s.Expect(r.marks[crd].Template).To(Equal("shop/crds/widget.yaml"))
	s.Expect(r.LookedUp).To(BeFalse())
}

func TestOrderIsHelms(t *testing.T) {
	kinds := rapid.SampledFrom([]string{"Namespace", "Secret", "Service", "Deployment", "Zebra", "Aardvark", "APIService"})
	rapid.Check(t, func(t *rapid.T) {
		content := files{}
		for i := range rapid.IntRange(1, 25).Draw(t, "objects") {
			hook := rapid.SampledFrom([]string{"", "", "  annotations: {helm.sh/hook: post-install}"}).Draw(t, "hook")
			file := "templates/" + rapid.StringMatching(`[ab](/[ab])?`).Draw(t, "file") + ".yaml"
			content[file] += "\n---\n" + manifest(kinds.Draw(t, "kind"), fmt.Sprint("n", i), hook)
		}
		s := newSite(t, content)
		hooks, ordinary, err := releaseutil.SortManifests(content, nil, releaseutil.InstallOrder)
		s.Expect(err).NotTo(HaveOccurred())
		var want []string
		for _, m := range ordinary {
			want = append(want, m.Head.Kind+"/"+m.Head.Metadata.Name)
		}
		for _, hook := range hooks {
			want = append(want, hook.Kind+"/"+hook.Name)
		}
		s.Expect(s.render().keys).To(Equal(want))
	})
}

func TestValuesAndSubcharts(t *testing.T) {
	s := newSite(t, files{
		"Chart.yaml":  chartYAML + "dependencies:\n- {name: db, version: 1.x, alias: main}\n- {name: db, version: 1.x, alias: spare, condition: spare.enabled}",
		"values.yaml": "a: chart\nb: chart\nc: chart\nspare: {enabled: true}",
		"charts/db-1.0.0.tgz": string(chartfile.Archive(files{
			"Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0", "values.yaml": "size: 1",
			"templates/db.yaml": manifest("ConfigMap", "{{ .Chart.Name }}", `data: {all: "{{ .Values.size }} {{ .Values.global.zone }}"}`),
		})),
		"templates/a.yaml": manifest("ConfigMap", "top", `data: {all: "{{ .Values.a }} {{ .Values.b }} {{ hasKey .Values "c" }}"}`),
	})
	r := s.values("{b: one, main: {size: 2}, global: {zone: east}}", "{b: two, c: null, spare: {enabled: false}}").render()

	s.Expect(r.keys).To(ConsistOf("ConfigMap/top", "ConfigMap/main"))
	s.Expect(r.data("ConfigMap/top", "all")).To(Equal("chart two false"))
	s.Expect(r.data("ConfigMap/main", "all")).To(Equal("2 east"))
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		content files
		want    string
	}{
		"library":       {files{"Chart.yaml": chartYAML + "type: library"}, "library charts are not installable"},
		"later format":  {files{"Chart.yaml": "apiVersion: v3\nname: shop\nversion: 1.0.0"}, "only v1 and v2"},
		"dependency":    {files{"Chart.yaml": chartYAML + "dependencies: [{name: db}]"}, "lacks the dependencies db"},
		"kubeVersion":   {files{"Chart.yaml": chartYAML + "kubeVersion: '>=9.0.0'"}, "requires kubeVersion >=9.0.0"},
		"syntax":        {templates("\n{{ if }}"), "shop/templates/all.yaml:2"},
		"required":      {templates(`{{ required "set host" .Values.host }}`), "(shop/templates/all.yaml:1:3): set host"},
		"nil":           {templates("\n\n{{ .Values.a.b }}"), "shop/templates/all.yaml:3:10 executing"},
		"YAML":          {templates(manifest("Pod", "a", ""), "a: b\nc: d: e"), "shop/templates/all.yaml, document 2: yaml: line 2"},
		"no kind":       {templates("a: b"), "document 1: an object lacks apiVersion or kind"},
		"no object":     {templates("words"), "document 1: it is no object"},
		"broken CRD":    {files{"crds/a.yaml": "a: ["}, "shop/crds/a.yaml, document 1"},
		"typo":          {files{"values.yaml": "replica: 1", "values.schema.json": `{"additionalProperties": false}`}, "'replica' not allowed"},
		"broken schema": {files{"values.schema.json": `{`}, "schema"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.content)
			s.Expect(s.failure()).To(MatchError(ContainSubstring(c.want)))
		})
	}
	t.Run("release name", func(t *testing.T) {
		s := newSite(t, nil)
		s.request.Release.Name = "Shop,owner=x"
		s.Expect(s.failure()).To(MatchError(ContainSubstring("invalid release name")))
	})
}

func TestSchemaReferences(t *testing.T) {
	const schema = `{"$schema": "https://example.invalid/dialect", "$id": "https://example.invalid/shop.json",
		"$defs": {"count": {"type": "integer"}, "embedded": {"$id": "word.json", "type": "string"}},
		"properties": {
			"far": {"$ref": "other.json#/a"}, "default": {"$ref": "file:///nowhere.json"},
			"either": {"oneOf": [{"$ref": "a.json"}, {"$ref": "b.json"}]}, "neither": {"not": {"$ref": "a.json"}},
			"near": {"$ref": "#/$defs/count"}, "self": {"$ref": "shop.json#/$defs/count"}, "word": {"$ref": "word.json"},
			"$ref": {"const": {"$ref": "data"}}}}`
	s := newSite(t, files{"values.schema.json": schema})
	s.values("{far: 1, default: 1, either: 1, neither: 1, near: 1, self: 1, word: a, $ref: {$ref: data}}").render()
	for _, key := range []string{"near", "self", "word", "$ref"} {
		s.Expect(s.values(key + ": true").failure()).To(MatchError(ContainSubstring("at '/" + key + "'")))
	}
}

func TestCapabilities(t *testing.T) {
	content := templates(manifest("ConfigMap", "a", `data: {all: "{{ with .Capabilities }}{{ .KubeVersion }} {{ .KubeVersion.Minor }} {{ .APIVersions }}{{ end }}"}`))
	content["crds/widget.yaml"] = fmt.Sprintf(widgetCRD, "shop")
	s := newSite(t, content)
	s.Expect(s.render().data("ConfigMap/a", "all")).To(And(ContainSubstring(" apps/v1 "), ContainSubstring("example.com/v1/Widget")))

	s.request.Capabilities = &engine.Capabilities{GitVersion: "v1.33.2-eks", Major: "1", Minor: "33+", APIVersions: []string{"v1"}}
	s.Expect(s.render().data("ConfigMap/a", "all")).To(Equal("v1.33.2-eks 33+ [example.com/v1 example.com/v1/Widget v1]"))
}

func TestLookup(t *testing.T) {
	s := newSite(t, templates(manifest("ConfigMap", "a", `data:
  {{- $_ := set (lookup "v1" "ConfigMap" "store" "site").data "zone" "changed" }}
  zone: {{ (lookup "v1" "ConfigMap" "store" "site").data.zone }}
  absent: {{ lookup "v1" "ConfigMap" "store" "none" | toJson | quote }}
  random: {{ randAlpha 9 | quote }}`)))
	s.put(manifest("ConfigMap", "site", "data: {zone: east}"))
	r := s.render()
	s.Expect(r.data("ConfigMap/a", "zone")).To(Equal("east"))
	s.Expect(r.data("ConfigMap/a", "absent")).To(Equal("{}"))
	s.Expect(r.LookedUp).To(BeTrue())
	s.Expect(s.asked).To(HaveExactElements(HaveField("Name", "site"), HaveField("Name", "none"), HaveField("Name", "a")))

	s.forbidden["ConfigMap/none"] = true
	s.Expect(s.failure()).To(MatchError(MatchRegexp(`all.yaml:8.*may not get ConfigMap/none`)))

	broken := errors.New("broken pipe")
	_, err := chart.Render(context.Background(), s.request, func(engine.Lookup) (engine.Answer, error) { return engine.Answer{}, broken })
	s.Expect(err).To(MatchError(broken))
}

func helmRecord(chartVersion, config string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	fmt.Fprintf(zipped, `{"version": 4, "chart": {"metadata": {"name": "shop", "version": %q}}, "config": %s}`, chartVersion, config)
	zipped.Close()
	return encode(packed.String())
}

func TestRevision(t *testing.T) {
	for name, c := range map[string]struct {
		record, values   string
		later, forbidden bool
		want             int
	}{
		"no record":      {values: "{}", want: 1},
		"unchanged":      {record: helmRecord("1.0.0", `{"a": {"b": 1}}`), values: "a: {b: 1}", want: 4},
		"without values": {record: helmRecord("1.0.0", "null"), values: "{}", want: 4},
		"other values":   {record: helmRecord("1.0.0", `{"a": 1}`), values: "a: 2", want: 5},
		"other version":  {record: helmRecord("0.9.0", "null"), values: "{}", want: 5},
		"unreadable":     {record: "junk", values: "{}", want: 1},
		"forbidden":      {record: helmRecord("1.0.0", "null"), values: "{}", forbidden: true, want: 1},
		"a later render": {record: helmRecord("1.0.0", "null"), values: "{}", later: true, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, templates(manifest("ConfigMap", "a", `data: {all: "{{ with .Release }}{{ .Revision }} {{ .IsInstall }} {{ .IsUpgrade }}{{ end }}"}`)))
			s.request.FirstRender, s.forbidden["Secret/"] = !c.later, c.forbidden
			if c.record != "" {
				s.put(manifest("Secret", "record", "stringData: {release: "+c.record+"}"))
			}
			r := s.values(c.values).render()
			s.Expect(r.Revision).To(Equal(c.want))
			s.Expect(r.data("ConfigMap/a", "all")).To(Equal(fmt.Sprint(c.want, c.want == 1, c.want > 1)))
			s.Expect(r.LookedUp).To(BeFalse())
			s.Expect(s.asked).To(Or(BeEmpty(), HaveExactElements(HaveField("LabelSelector", "owner=helm,name=shop,status=deployed"))))
		})
	}
}
