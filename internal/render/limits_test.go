package render_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render"
)

func numbered(count int, text func(i int) string) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = text(i)
	}
	return texts
}

func configMaps(count int) []string {
	return numbered(count, func(i int) string { return configMap(fmt.Sprint("c", i), "") })
}

// excess is a work past a limit, with what its refusal must say.
type excess struct {
	manifests []string
	want      string
}

func excesses() map[string]excess {
	laughs := "a0: &a0 [x, x]\n" + strings.Join(numbered(40, func(i int) string {
		return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}), "\n")
	wide := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 50_000) + "]"
	copies := "[" + strings.Join(numbered(60, func(i int) string { return fmt.Sprintf("{op: copy, from: /data, path: /data/%d}", i) }), ",") + "]"
	loops := func(depth int) string {
		return strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", depth) + "has(object.data)" + strings.Repeat(")", depth)
	}
	patched := func(action string, objects ...string) []string {
		return append(objects, set("s", rule("r", onAllMaps, action)))
	}
	megabyte := strings.Repeat("x", 1<<20)
	return map[string]excess{
		"gzip bomb":           {[]string{zippedBundle("b", bytes.Repeat(zipped(megabyte), 400))}, "limit of 32 MiB"},
		"gzip bombs":          {slices.Repeat([]string{zippedBundle("b", bytes.Repeat(zipped(settings+"\n---\n#"+megabyte+"\n"), 3))}, 100), "limit of 32 MiB"},
		"tiny elements":       {[]string{zippedBundle("b", zipped("a: ["+strings.Repeat("1,", 1<<20)+"]"))}, "limit of 500000 lines and elements"},
		"blank lines":         {[]string{zippedBundle("b", zipped(strings.Repeat("\n", 8<<20)))}, "limit of 4000000 lines and elements"},
		"empty documents":     {[]string{zippedBundle("b", zipped(strings.Repeat("---\n", 1<<20)))}, "limit of 10000 documents"},
		"nested aliases":      {[]string{bundle("b", 1, laughs)}, "what YAML aliases expand to"},
		"wide aliases":        {patched(merge(wide), settings), "what YAML aliases expand to"},
		"circular alias":      {patched(merge("a: &a [*a]"), settings), "levels of nesting"},
		"self-copying":        {patched(patches("JSONPatch", copies), settings), "limit of 3 MiB"},
		"runaway":             {patched(merge("a: '${{ "+loops(9)+" }}'"), settings), "cost limit"},
		"costly on many":      {patched(merge("a: '${{ "+loops(4)+" }}'"), configMaps(500)...), "that a work's expressions share"},
		"repeated results":    {patched(merge("a: '"+strings.Repeat("${{ object.data.a }}", 1000)+"'"), configMap("c", megabyte)), "limit of 3 MiB"},
		"patched too large":   {patched(merge(`{"b": "`+megabyte+`"}`), configMap("c", megabyte+megabyte)), "limit of 3 MiB"},
		"pairs in a list":     {[]string{zippedBundle("b", zipped("a: ["+strings.Repeat("a: b,", 300_000)+"]"))}, "limit of 500000 lines and elements"},
		"many YAML values":    {[]string{zippedBundle("b", zipped("a: ["+strings.Repeat("a,", 210_000)+"]"))}, "limit of 200000 keys and values"},
		"explicit keys":       {[]string{zippedBundle("b", zipped(strings.Repeat(strings.Repeat("? ", 150)+"a\n", 5000)))}, "limit of 500000 lines and elements"},
		"Unicode line breaks": {[]string{zippedBundle("b", zipped(strings.Repeat("a: b\u0085", 600_000)))}, "limit of 500000 lines and elements"},
		"UTF-16 in UTF-8":     {[]string{zippedBundle("b", zipped(settings+"\n---\n\xff\xfe-\x00 \x00a\x00"))}, "UTF-8"},
		"large sets":          {[]string{zippedBundle("b", zipped(strings.Repeat(set("s", rule("r", onAllMaps, merge("a: "+megabyte)))+"\n---\n", 5)))}, "limit of 4 MiB"},
		"many values":         {patched(merge(`{"a": [`+strings.Repeat("1,", 300_000)+"1]}"), settings), "limit of 250000 values"},
		"long expressions": {patched(merge("a: '"+strings.Join(numbered(30, func(i int) string {
			return fmt.Sprintf(`${{ "%s%d" }}`, megabyte[:9000], i)
		}), "")+"'"), settings), "KiB of expressions"},
		"many images":      {[]string{web, set("s", rule("r", "images: ["+strings.Repeat("{from: a, tag: b},", 257)+"]"))}, "limit of 256"},
		"long wildcard":    {[]string{settings, set("s", rule("r", `resources: [{resource: configmaps, name: "`+strings.Repeat("*", 2000)+`"}]`, "omit: true"))}, "limit of 1024"},
		"long class name":  {[]string{web, set("s", rule("r", onWeb, "nodePools: [{name: a, storage: {storageClassName: "+megabyte[:300]+"}}]"))}, "limit of 253"},
		"long quantity":    {[]string{web, set("s", rule("r", onWeb, `nodePools: [{name: a, storage: {size: "`+strings.Repeat("1", 100)+`"}}]`))}, "out of range"},
		"long Bundle name": {[]string{bundle(megabyte[:300], 1, settings)}, "at most 253"},
		"many matches": {append(configMaps(2000), numbered(2, func(i int) string {
			return set(fmt.Sprint("s", i), numbered(256, func(j int) string { return rule(fmt.Sprint("r", j), onAllMaps, "omit: false") })...)
		})...), "limit of 1000000 matches"},
		"wide merge": {patched(merge(`{"data": {`+strings.Join(numbered(20_000, func(i int) string { return fmt.Sprintf(`"k%d": ""`, i) }), ",")+"}}"), settings), "too costly"},
		"deep merge": {patched(merge(strings.Repeat(`{"a":`, 190)+`"`+megabyte+`"`+strings.Repeat("}", 190)), settings), "too costly"},
		"many inserts": {patched(patches("JSONPatch", `[{"op": "add", "path": "/l", "value": [`+strings.Repeat("1,", 100_000)+"1]}"+
			strings.Repeat(`,{"op": "add", "path": "/l/0", "value": 1}`, 2000)+"]"), settings), "too costly"},
		"long merged list": {patched(patches("StrategicMergePatch", "metadata: {finalizers: [a]}"), strings.Replace(settings, "name:",
			"finalizers: ["+strings.Join(numbered(5000, strconv.Itoa), "f,")+"f], name:", 1)), "too costly"},
		"too many objects": {[]string{bundle("b", 1, configMaps(2001)...)}, "limit of 2000 objects"},
		"too many pools": {append(configMaps(1999), web, set("s", rule("r", onWeb, "nodePools: [{name: a}, {name: b}]"))),
			"limit of 2000 objects"},
	}
}

func TestLimits(t *testing.T) {
	for name, c := range excesses() {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(failure(input(c.manifests...))).To(MatchError(ContainSubstring(c.want)))
		})
	}
}

// BenchmarkRefusal shows what a refusal costs. Unguarded, the bombs take minutes or gigabytes.
func BenchmarkRefusal(b *testing.B) {
	for name, c := range excesses() {
		b.Run(name, func(b *testing.B) {
			in := input(c.manifests...)
			b.ReportAllocs()
			for b.Loop() {
				if failure(in) == nil {
					b.Fatal("it was not refused")
				}
			}
		})
	}
}

func TestASelectorsFaultIsAlwaysTheSame(t *testing.T) {
	in := input(settings, setWith("s", `works: {matchLabels: {"a a": x, "b b": x, "c c": x}}`))
	for range 20 {
		NewWithT(t).Expect(failure(in)).To(MatchError(ContainSubstring(`"a a"`)))
	}
}

func TestAStrategicPatchsFaultIsAlwaysTheSame(t *testing.T) {
	twoFaults := "spec: {template: {spec: {containers: [{name: app, env: [{value: a}], ports: [{name: b}]}]}}}"
	in := input(strings.Replace(web, "env:", "ports: [{containerPort: 80}], env:", 1), set("s", rule("r", onWeb, patches("StrategicMergePatch", twoFaults))))
	for range 50 {
		NewWithT(t).Expect(failure(in)).To(MatchError(ContainSubstring("merge key: containerPort")))
	}
}

func TestPatchesCountTowardsTheWorksSize(t *testing.T) {
	in := input(append(configMaps(40), set("s", rule("r", onAllMaps, merge(`{"b": "`+strings.Repeat("x", 1<<20)+`"}`))))...)
	NewWithT(t).Expect(failure(in)).To(MatchError(ContainSubstring("limit of 32 MiB")))
}

func TestAWorkAtTheLimitsRenders(t *testing.T) {
	rules := numbered(256, func(i int) string { return rule(fmt.Sprint("r", i), onAllMaps, "clusters: [other]") })
	maps := configMaps(2000)
	result := must(render.Work(t.Context(), input(bundle("base", 100, maps...), bundle("overlay", 1, maps...), set("s", rules...))))
	NewWithT(t).Expect(result.Objects).To(HaveLen(2000))
}

// BenchmarkWork renders Deployments through a carried set, whose compilation is part of the time.
func BenchmarkWork(b *testing.B) {
	actions := []string{
		patches("JSONPatch", `[{op: replace, path: /spec/replicas, value: "${{ int(cluster.labels.size) }}"}]`),
		merge("metadata: {labels: {region: '${{ cluster.labels.region }}'}}"),
		patches("StrategicMergePatch", "spec: {template: {spec: {containers: [{name: app, env: [{name: B, value: b}]}]}}}"),
		"images: [{from: docker.io, to: mirror.example.com/hub}]",
	}
	// Each object is tested against every rule, and is matched by "each" of them.
	for _, c := range []struct{ objects, rules, each int }{
		{1000, 0, 0}, {250, 100, 1}, {500, 100, 1}, {1000, 100, 1}, {2000, 100, 1}, {1000, 100, 4}, {1000, 100, 100},
	} {
		b.Run(fmt.Sprintf("objects=%d/rules=%d/matching=%d", c.objects, c.rules, c.each), func(b *testing.B) {
			groups := max(c.rules/max(c.each, 1), 1)
			manifests := numbered(c.objects, func(i int) string {
				return strings.Replace(web, "name: web", fmt.Sprintf("name: g%d-%d", i%groups, i), 1)
			})
			if c.rules > 0 {
				manifests = append(manifests, set("s", numbered(c.rules, func(i int) string {
					return rule(fmt.Sprint("r", i), actions[i%len(actions)],
						fmt.Sprintf(`resources: [{group: apps, resource: deployments, namespace: shop, name: "g%d-*"}]`, i/c.each))
				})...))
			}
			in := input(manifests...)
			b.ReportAllocs()
			for b.Loop() {
				if result := must(render.Work(b.Context(), in)); len(result.Objects[c.objects-1].Rules) != c.each {
					b.Fatal("the rules didn't match as intended")
				}
			}
		})
	}
}

func TestRenderingEndsWithItsContext(t *testing.T) {
	g := NewWithT(t)
	cause := errors.New("the work has changed")
	ctx, cancel := context.WithCancelCause(t.Context())
	in := input(settings, set("s", rule("r", onSettings, merge("a: b"))))
	in.Skip = func(render.RuleID) bool {
		cancel(cause)
		return false
	}
	_, err := render.Work(ctx, in)
	g.Expect(err).To(MatchError(cause))
	_, err = render.CarriersAtFault(ctx, in, err)
	g.Expect(err).To(MatchError(cause))
}

func TestSizeCountsWhatTheWorkDoesNotHold(t *testing.T) {
	g := NewWithT(t)
	large := configMap("c", strings.Repeat("x", 100_000))
	size := func(manifests ...string) int { return must(render.Work(t.Context(), input(manifests...))).Size() }
	g.Expect(size(large)).To(BeNumerically("<", 2000))
	g.Expect(size(bundle("b", 1, large))).To(BeNumerically("~", 110_000, 10_000))
	g.Expect(size(large, set("s", rule("r", onAllMaps, merge("a: b"))))).To(BeNumerically("~", 110_000, 10_000))
}
