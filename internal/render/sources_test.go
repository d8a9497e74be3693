package render_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	expansion "github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	onChart   = "resources: [{group: bespoke.dev, resource: bundles, name: chart}]"
	onSecrets = `resources: [{resource: secrets, namespace: "*", name: "*"}]`
	artifact  = "registry.example.com/shop@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	declared  = "values: [{name: site, configMap: {namespace: a, name: site}}, {name: my-db, secret: {namespace: a, name: db}}]"
	login     = `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}}`
)

func chart(fields string) string {
	return `{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: chart}, spec: {helm: {archive: AAAA, namespace: shop, ` + fields + `}}}`
}

func setWithValues(rules ...string) string {
	return setWith("s", declared+", overrides: ["+strings.Join(rules, ", ")+"]")
}

// spokeSide stands for the caller that fetches. Every source yields the same manifests.
type spokeSide struct {
	yields  []string
	marks   []expansion.Marks
	sources []expansion.Source
	read    []string
}

func (s *spokeSide) render(in render.Input) (*render.Result, error) {
	in.Fetched.Values, in.Fetched.Sources = map[manifest.Key]render.Value{}, map[string]render.Expanded{}
	for {
		result, err := render.Work(context.Background(), in)
		needed, needs := errors.AsType[*render.NeededError](err)
		if !needs {
			return result, err
		}
		for _, key := range needed.Values {
			s.read, in.Fetched.Values[key] = append(s.read, key.Name), render.Value{Data: map[string]string{"key": "of-" + key.Name}}
		}
		if source := needed.Source; source != nil {
			s.sources = append(s.sources, *source)
			in.Fetched.Sources[source.Digest()] = render.Expanded{Expansion: &expansion.Expansion{Gzip: zipped(strings.Join(s.yields, "\n---\n")), Marks: s.marks}}
		}
	}
}

func TestHelmValuesFollowTheBundlesInTheRulesOrder(t *testing.T) {
	g := NewWithT(t)
	side := &spokeSide{yields: []string{settings}}
	in := input(chart(`values: "\ufeffa: 1\r\n---\r\n---\r\nb: null\r\n"`), setWithValues(
		rule("fine", onChart, "clusters: [edge-7]", `helmValues: "a: ${{ values['my-db'].key }}"`),
		rule("coarse", onChart, `helmValues: "a: ${{ values.site.key }}"`, merge("spec: {helm: {release: other}}")),
		rule("object", onSettings, merge("data: {a: patched}"))))
	in.Trace = true
	result := must(side.render(in))
	release := side.sources[0].Release
	g.Expect(fmt.Sprintf("%s %s", release.Name, release.Values)).To(Equal(`other [{"a":1} {"b":null} {"a":"of-site"} {"a":"of-db"}]`))
	g.Expect(fmt.Sprintf("%s", release.Scrambled)).To(Equal(`[{"a":1} {"b":null} {"a":"of-site"} {"a":"pgxec"}]`))
	g.Expect(fmt.Sprint(result.Objects[0].Rules)).To(Equal("[s/coarse s/fine s/object]"))
	g.Expect(field(result.Objects[0], "/data/a")).To(Equal(`"patched"`))
	g.Expect(result.Charts[0].Values[3].Rule.Name).To(Equal("fine"))
	g.Expect(result.Sets[0].Unmatched).To(BeEmpty())
}

func TestASourcesDigestIgnoresSpellingAndRegistry(t *testing.T) {
	g := NewWithT(t)
	digest := func(manifest string) string {
		side := &spokeSide{yields: []string{settings}}
		must(side.render(input(manifest)))
		return side.sources[0].Digest()
	}
	base := digest(chart(`values: "{a: 1, b: x}"`))
	g.Expect(digest(chart(`release: chart, values: "# note\nb: 'x'\na: 1"`))).To(Equal(base))
	for _, other := range []string{`values: "{a: 1, b: x, c: null}"`, `values: "{a: 1, b: x}", release: r`, `values: "{a: 1, b: x}", regenerate: {x: 1}`} {
		g.Expect(digest(chart(other))).NotTo(Equal(base), other)
	}
	pulled := bundleWith("b", `"oci":{"image":"`+artifact+`"}`)
	g.Expect(digest(strings.Replace(pulled, "registry.", "mirror.", 1))).To(Equal(digest(pulled)))
	g.Expect(digest(strings.Replace(pulled, "0123", "3210", 1))).NotTo(Equal(digest(pulled)))
}

func TestRulesOmitAndPatchAnyBundle(t *testing.T) {
	g := NewWithT(t)
	side := &spokeSide{}
	result := must(side.render(input(chart(""), set("s", rule("none", onChart, "omit: true"), rule("inside", onSettings, merge("{}"))))))
	g.Expect(side.sources).To(BeEmpty())
	g.Expect(result.Objects).To(BeEmpty())
	g.Expect(result.Empty).To(BeFalse())
	g.Expect(result.Entries[0].Note).To(Equal("omitted by set s, rule none"))

	result = must(side.render(input(configMap("a", "plain"), bundle("chart", 200, configMap("a", "bundled")), set("s", rule("r", onChart, merge("spec: {tier: 1}"))))))
	g.Expect(field(result.Objects[0], "/data/a")).To(Equal(`"bundled"`))
}

func TestBadSources(t *testing.T) {
	withRule := func(fields ...string) []string { return []string{chart(""), setWithValues(rule("r", fields...))} }
	for want, manifests := range map[string][]string{
		"must be REGISTRY/REPOSITORY@sha256:DIGEST":                  {bundleWith("b", `"oci":{"image":"registry.example.com/shop:1.0"}`)},
		`spec.oci.image is "shop@sha256`:                             {bundleWith("b", `"oci":{"image":"`+strings.TrimPrefix(artifact, "registry.example.com/")+`"}`)},
		"spec.oci.pullSecret: namespace":                             {bundleWith("b", `"oci":{"image":"`+artifact+`","pullSecret":{"name":"x"}}`)},
		"exactly one of spec.manifests, spec.gzip":                   {bundleWith("b", `"oci":{"image":"`+artifact+`"},"helm":{"archive":"AAAA"}`)},
		"spec.helm needs a chart":                                    {bundleWith("b", `"manifests":"x","helm":{}`)},
		"spec.helm.namespace is":                                     {bundleWith("b", `"helm":{"archive":"AAAA"}`)},
		"spec.helm.release is":                                       {chart("release: Shop")},
		`unknown field "spec.helm.value"`:                            {chart("value: x")},
		"spec.helm.values: document 1 is not an":                     {chart("values: just text")},
		"spec.helm.values: document 1 is not valid":                  {chart(`values: "a: ["`)},
		"has the same release":                                       {chart(""), chart("values: 'a: 1'")},
		`write "helmValues: |"`:                                      withRule(onChart, "helmValues: {a: 1}"),
		"it needs a Bundle among the rule's resources":               withRule(onSettings, "helmValues: 'a: 1'"),
		"helmValues: at /a, an expression failed: no such key: typo": withRule(onChart, `helmValues: "a: ${{ values['my-db'].typo }}"`),
		"the Bundle has no chart":                                    {bundle("chart", 1, settings), set("s", rule("r", onChart, "helmValues: 'a: 1'"))},
		"the work has no bundles.bespoke.dev chart":                  {settings, set("s", rule("r", onChart, "helmValues: 'a: 1'"))},
		"the work has no configmaps shop/typo":                       withRule("resources: [{resource: configmaps, namespace: shop, name: typo}]", "omit: true"),
	} {
		_, err := (&spokeSide{yields: []string{settings}}).render(input(manifests...))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
	for _, inner := range []string{set("x"), bundle("x", 1, settings), "{apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: x}}"} {
		_, err := (&spokeSide{yields: []string{settings, "{apiVersion: v1, kind: List, items: [" + inner + "]}"}}).render(input(chart("")))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("can't hold sets, policies or Bundles")))
	}
}

func TestOnlyTheValuesThatAnApplyingRuleReadsAreNeeded(t *testing.T) {
	for expression, want := range map[string][]string{
		"cluster.name": nil, "values.site.key": {"site"}, "values['site'].key": {"site"}, "values.?site.key.orValue('')": {"site"},
		"has(values.site) ? 'a' : 'b'": {"site"}, "values['my-db'].key": {"db"}, "values['s' + 'ite'].key": {"site", "db"}, "values.map(v, v)[0]": {"site", "db"},
	} {
		side := &spokeSide{}
		must(side.render(input(login, setWithValues(
			rule("r", onSecrets, merge(`stringData: {a: "${{ `+expression+` }}"}`)),
			rule("elsewhere", onSecrets, "clusters: [other]", merge(`stringData: {a: "${{ values.site.key }}"}`))))))
		NewWithT(t).Expect(side.read).To(Equal(want), expression)
	}
}

func TestEachSetHasItsOwnValues(t *testing.T) {
	reading := func(name string) string {
		return setWith(name, fmt.Sprintf("values: [{name: v, configMap: {namespace: a, name: %s}}], overrides: [%s]", name,
			rule("r", onSettings, merge("data: {"+name+`: "${{ values.v.key }}"}`))))
	}
	object := must((&spokeSide{}).render(input(settings, reading("one"), reading("two")))).Objects[0]
	NewWithT(t).Expect(field(object, "/data/one") + field(object, "/data/two")).To(Equal(`"of-one""of-two"`))
}

func TestASecretGoesOnlyIntoSecretsAndCharts(t *testing.T) {
	g := NewWithT(t)
	for _, expression := range []string{"values['my-db'].key", "values['my' + '-db'].key", "[values][0]['my-db'].key"} {
		for _, fields := range [][]string{
			{onSettings, merge(`data: {a: "${{ ` + expression + ` }}"}`)},
			{onChart, merge(`spec: {helm: {release: "${{ ` + expression + ` }}"}}`)},
			{`imagePullSecrets: ["${{ ` + expression + ` }}"]`},
		} {
			g.Expect(failure(input(settings, chart(""), setWithValues(rule("r", fields...))))).To(MatchError(ContainSubstring("may select only secrets")))
		}
	}
	side := &spokeSide{yields: []string{settings, configMap("plain", "x")}, marks: []expansion.Marks{{Sensitive: []string{"/data/a"}}, {}}}
	result := must(side.render(input(login, chart(""), setWithValues(
		rule("r", onSecrets, merge(`stringData: {a: "${{ values['my-db'].key }}"}`)),
		rule("replace", onSettings, patches("Replace", settings))))))
	for i, want := range []bool{true, true, false} {
		g.Expect(result.Objects[i].Sensitive).To(Equal(want))
		g.Expect(strings.Contains(string(result.Objects[i].JSON), `"bespoke.dev/sensitive":"true"`)).To(Equal(want))
	}
	_, err := side.render(input(chart(""), set("s", rule("r", onSettings, merge(`data: {a: "${{ cluster.labels[object.data.a] }}"}`)))))
	g.Expect(err).To(MatchError(And(ContainSubstring("an expression failed"), Not(ContainSubstring("base")))))
}

func TestBadValues(t *testing.T) {
	for want, values := range map[string]string{
		"value 1 needs a name":                 "[{name: 'a.b', secret: {namespace: a, name: b}}]",
		"value v: another value has that name": "[{name: v, secret: {namespace: a, name: b}}, {name: v, secret: {namespace: a, name: c}}]",
		"exactly one of configMap and secret":  "[{name: v}]",
		"must both be valid names":             "[{name: v, secret: {name: b}}]",
		`unknown field "[0].optionl"`:          "[{name: v, secret: {namespace: a, name: b}, optionl: true}]",
		"which it reads as the value v":        "[{name: v, configMap: {namespace: shop, name: settings}}]",
		"an expression failed: no such key: v": "[]",
	} {
		_, err := (&spokeSide{}).render(input(settings, setWith("s", "values: "+values+", overrides: ["+rule("r", onSettings, merge(`data: {a: "${{ values.v.key }}"}`))+"]")))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestAHeldWorkListsWhatItsChartYielded(t *testing.T) {
	in := input(chart(""))
	in.Fetched.Sources = map[string]render.Expanded{"a": {Expansion: &expansion.Expansion{Gzip: zipped(settings)}}, "b": {Err: errors.New("failed")}}
	NewWithT(t).Expect(names(&render.Result{Objects: render.Listed(t.Context(), in)})).To(Equal([]string{"settings"}))
}
