package render_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

func TestSettings(t *testing.T) {
	const tier, requires, deadline = "bespoke.dev/tier", "bespoke.dev/requires", "bespoke.dev/progress-deadline"
	g := NewWithT(t)
	work := func(labels, annotations map[string]string) *workv1.ManifestWork {
		return &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations}}
	}
	g.Expect(render.ReadSettings(work(nil, nil))).To(Equal(render.Settings{Tier: 100, ProgressDeadline: 10 * time.Minute}))
	g.Expect(render.ReadSettings(work(map[string]string{tier: "5"}, map[string]string{tier: "x", requires: "b, a,b", deadline: "90s"}))).
		To(Equal(render.Settings{Tier: 5, Requires: []string{"a", "b"}, ProgressDeadline: 90 * time.Second}))
	for _, bad := range [][2]string{{tier, "0"}, {tier, ""}, {tier, "1.5"}, {requires, "a,,b"}, {deadline, "10"}, {deadline, "-1s"}} {
		g.Expect(failure(render.Input{Work: work(map[string]string{bad[0]: bad[1]}, nil)})).To(MatchError(HavePrefix("label %s is %q", bad[0], bad[1])))
	}
}

func TestPlainManifest(t *testing.T) {
	g := NewWithT(t)
	in := input(settings, `{apiVersion: v1, kind: Namespace, metadata: {name: shop, namespace: stray}}`)
	result := must(render.Work(t.Context(), in))
	key := manifest.Key{Resource: "configmaps", Namespace: "shop", Name: "settings"}
	g.Expect(result.Entries).To(BeEmpty())
	g.Expect(result.Objects[0]).To(And(HaveField("Key", key), HaveField("Source", key), HaveField("Digest", HaveLen(32)),
		HaveField("Reference", render.Reference{Kind: "ManifestWork", Name: "shop", Tier: 100})))
	g.Expect(&result.Objects[0].JSON[0]).To(BeIdenticalTo(&in.Work.Spec.Workload.Manifests[0].Raw[0]))
	g.Expect(result.Objects[1].Key).To(Equal(manifest.Key{Resource: "namespaces", Name: "shop"}))
	g.Expect(field(result.Objects[1], "/metadata")).To(Equal(`{"name":"shop"}`))
}

func TestABundleWithoutObjectsHoldsItsWork(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{"", "\ufeff# nothing\r\n---\r\n---\r\n", "null", "{apiVersion: v1, kind: List, items: []}"} {
		for _, empty := range []string{bundle("b", 1, text), zippedBundle("b", zipped(text))} {
			g.Expect(failure(input(settings, empty))).To(MatchError(HavePrefix("Bundle b: it yields no object")), "%q", text)
		}
	}
	g.Expect(must(render.Work(t.Context(), input(bundle("b", 1, sharedSet("s", rule("r", onAllMaps, merge("{}"))))))).Empty).To(BeTrue())
	g.Expect(must(render.Work(t.Context(), input(sharedSet("s", rule("r", onAllMaps, merge("{}")))))).Empty).To(BeFalse())
	g.Expect(must(render.Work(t.Context(), input(bundle("b", 1, settings), set("s", rule("r", onSettings, "omit: true"))))).Empty).To(BeFalse())
	g.Expect(must(render.Work(t.Context(), input())).Empty).To(BeTrue())
	g.Expect(failure(input(settings, "{apiVersion: v1, kind: List, items: []}"))).To(MatchError(ContainSubstring("has no items")))
}

func TestWhatAHeldWorkListsIsReadPastItsFaults(t *testing.T) {
	g := NewWithT(t)
	in := input(
		bundle("broken", 1, configMap("before", "x"), "a: [", "just text", bundle("inner", 1), configMap("after", "x")),
		bundle("bad-tier", 0, configMap("in-bad-tier", "x")),
		bundleWith("damaged", `"gzip":"AAAA"`),
		`{apiVersion: v1, kind: Typo, metadata: {name: unknown, namespace: shop}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: no-namespace}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: kept, namespace: shop, annotations: {bespoke.dev/keep: true}}}`,
	)
	g.Expect(failure(in)).To(HaveOccurred())
	listed := render.Listed(context.Background(), in)
	g.Expect(names(&render.Result{Objects: listed})).To(Equal([]string{"before", "after", "in-bad-tier", "kept"}))
	g.Expect(listed[3].Keep).To(Equal(manifest.KeepAlways))
}

func TestAnOverrideCanMarkAnObjectToKeep(t *testing.T) {
	marking := set("s", rule("r", onSettings, merge(`{metadata: {annotations: {helm.sh/resource-policy: keep}}}`)))
	NewWithT(t).Expect(must(render.Work(t.Context(), input(settings, marking))).Objects[0].Keep).To(Equal(manifest.KeepAlways))
}

func TestDigest(t *testing.T) {
	g := NewWithT(t)
	digest := func(metadata, rest string) string {
		return must(render.Work(t.Context(), input(`{`+rest+`, "apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w","namespace":"n"`+metadata+`}}`))).Objects[0].Digest
	}
	base := digest("", `"spec":{"a":1000,"b":["x","y"]}`)
	g.Expect(digest(`,"uid":"u","resourceVersion":"1","creationTimestamp":"t","generation":2,"managedFields":[]`,
		`"status":{"a":1}, "spec": {"c":null, "b":["\u0078","y"], "a":1e3}`)).To(Equal(base))
	for _, other := range []string{`{"a":"1000","b":["x","y"]}`, `{"a":1000,"b":["y","x"]}`, `{"a":1000,"b":["xy"]}`, `{"a":1000,"b":["x","y"],"status":1}`} {
		g.Expect(digest("", `"spec":`+other)).NotTo(Equal(base), other)
	}
	g.Expect(digest("", `"a":9007199254740993`)).NotTo(Equal(digest("", `"a":9007199254740992`)))
}

func TestBadManifestFailsAlone(t *testing.T) {
	const onIt = "resources: [{group: example.com, resource: %s, namespace: shop, name: w}]"
	for want, c := range map[string]struct{ text, resource string }{
		"is not an object":       {`[1]`, "widgets"},
		"apiVersion and a kind":  {strings.Replace(widget, "kind: Widget,", "", 1), "widgets"},
		"metadata.name":          {strings.Replace(widget, "name: w,", "", 1), "widgets"},
		"has no namespace":       {strings.Replace(widget, ", namespace: shop", "", 1), "widgets"},
		"serves no kind Gadget":  {strings.Replace(widget, "Widget", "Gadget", 1), "gadgets"},
		"serves no kind Octopus": {strings.Replace(widget, "Widget", "Octopus", 1), "octopi"},
	} {
		t.Run(want, func(t *testing.T) {
			g := NewWithT(t)
			result, err := render.Work(t.Context(), input(c.text, settings, set("s", rule("r", strings.Replace(onIt, "%s", c.resource, 1), merge("a: b")))))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(result.Objects).To(HaveExactElements(HaveField("Err", MatchError(ContainSubstring(want))), HaveField("Err", Succeed())))
			if strings.HasPrefix(want, "serves no kind") {
				g.Expect(result.Objects[0].Key).To(Equal(manifest.Key{Group: "example.com", Namespace: "shop", Name: "w"}))
			}
		})
	}
}

func TestKindsThatTheClusterLacks(t *testing.T) {
	const (
		crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: octopi.example.com},
			spec: {group: example.com, scope: Cluster, names: {kind: Octopus, plural: octopi}, versions: [{name: v1, served: true}]}}`
		onCRD = "resources: [{group: apiextensions.k8s.io, resource: customresourcedefinitions, name: octopi.example.com}]"
	)
	g := NewWithT(t)
	first := func(manifests ...string) render.Object {
		return must(render.Work(t.Context(), input(manifests...))).Objects[0]
	}
	unknown := HaveField("Err", BeAssignableToTypeOf(&render.UnknownKindError{}))
	octopus, gadget := strings.Replace(widget, "Widget", "Octopus", 1), strings.Replace(widget, "Widget", "Gadget", 1)

	g.Expect(first(octopus, crd, set("s", rule("r", onCRD, patches("StrategicMergePatch", "spec: {names: {singular: o}}"))))).
		To(And(HaveField("Err", Succeed()), HaveField("Key", manifest.Key{Group: "example.com", Resource: "octopi", Name: "w"})))
	g.Expect(first(octopus, crd, set("s", rule("r", onCRD, "omit: true")))).To(unknown)
	g.Expect(first(strings.Replace(octopus, "/v1", "/v2", 1), crd)).To(unknown)

	omitted := must(render.Work(t.Context(), input(gadget, octopus, set("s",
		rule("r", `resources: [{group: example.com, resource: gadgets, namespace: "*", name: "*"}]`, "omit: true")))))
	g.Expect(omitted.Objects).To(HaveExactElements(HaveField("Kind.Kind", "Octopus")))

	g.Expect(first(strings.Replace(widget, "/v1", "/v0", 1), set("s", rule("r", onWidget, merge("apiVersion: example.com/v1"))))).
		To(And(HaveField("Err", Succeed()), HaveField("Kind.Version", "v1")))
	g.Expect(first(widget, set("s", rule("r", onWidget, merge("apiVersion: example.com/v2"))))).To(unknown)
}

func TestReferenceTiers(t *testing.T) {
	g := NewWithT(t)
	result := must(render.Work(t.Context(), input(
		configMap("a", "plain"), configMap("b", "same"), configMap("b", "same"),
		bundle("overlay", 10, configMap("a", "overlay")),
		bundle("base", 200, configMap("a", "base"), configMap("c", "base")),
		"{apiVersion: v1, kind: List, items: ["+configMap("d", "x")+", "+configMap("e", "x")+"]}",
		set("s", rule("r", onAllMaps, merge("data: {a: '${{ object.data.a }}!'}"))))))
	g.Expect(names(result)).To(Equal([]string{"b", "a", "c", "d", "e"}))
	g.Expect(field(result.Objects[1], "/data/a")).To(Equal(`"overlay!"`))
	g.Expect(result.Objects[1]).To(And(HaveField("Ordinal", 3), HaveField("Bundled", true),
		HaveField("Reference", render.Reference{Kind: "Bundle", Name: "overlay", Tier: 10})))
	g.Expect(result.Objects[4]).To(And(HaveField("Ordinal", 5), HaveField("Bundled", false)))
	g.Expect(entries(result)).To(HaveExactElements(
		"0 ConfigMap: outranked by Bundle overlay, whose reference tier is 10 -> a",
		"2 ConfigMap: the same as in manifest 1 -> b",
		MatchRegexp("^3 Bundle.*-> a$"), MatchRegexp("^4 Bundle.*-> a c$"), MatchRegexp("^5 List.*-> d e$"), MatchRegexp("^6 OverrideSet.*->$")))

	g.Expect(failure(input(configMap("a", "1"), bundle("b", 100, configMap("a", "2"))))).
		To(MatchError(HavePrefix("configmaps shop/a differs between manifest 0 and Bundle b, which both have reference tier 100")))
}

func TestBundleTextAsPeopleSaveIt(t *testing.T) {
	block := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: shop\ndata:\n  a: |\n    x\n    ---\n"
	}
	a, b := configMap("a", "x\n---\n"), configMap("b", "x\n---\n")
	want := must(render.Work(t.Context(), input(a, b))).Objects
	for name, text := range map[string]string{
		"YAML":          block("a") + "---\n" + block("b"),
		"helm":          "---\n# Source: a.yaml\n" + block("a") + "---\n# Source: empty.yaml\n\n---\n---  # b\n" + block("b") + "...\n---",
		"Windows":       "\ufeff" + strings.ReplaceAll("---\n"+block("a")+"--- \n"+block("b"), "\n", "\r\n"),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(a+b, ""), "\x00") + "\x00",
		"JSON stream":   a + "\n" + b,
		"JSON and YAML": "---\n" + a + "\n---\n" + block("b"),
		"List":          `{"apiVersion":"v1","kind":"List","items":[` + a + "," + b + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result, err := render.Work(t.Context(), input(zippedBundle("b", zipped(text))))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(result.Objects).To(HaveExactElements(HaveField("Digest", want[0].Digest), HaveField("Digest", want[1].Digest)))
		})
	}
}

func TestBadBundleHoldsTheWork(t *testing.T) {
	whole := zipped(settings)
	for text, want := range map[string]string{
		bundleWith("b", ``):                                 "Bundle b: exactly one of",
		bundleWith("b", `"manifests":"","gzip":""`):         "Bundle b: exactly one of",
		bundleWith("b", `"manifest":"a"`):                   `Bundle b: unknown field "spec.manifest"`,
		bundleWith("b", `"manifests":[]`):                   "Bundle b: spec.manifests must be of type string",
		bundleWith("b", `"gzip":"!"`):                       "Bundle b: illegal base64",
		bundleWith("", `"manifests":""`):                    "Bundle: metadata.name is required",
		bundle("b", 0, settings):                            "Bundle b: spec.tier must be an integer from 1",
		bundle("b", 1, settings, "a: ["):                    "Bundle b: document 2 is not valid YAML",
		bundle("b", 1, settings, "words"):                   "Bundle b: manifest 2 is not an object",
		bundle("b", 1, settings+"\n...\n"+widget):           "Bundle b: document 1 has text after its end",
		bundle("b", 1, bundle("inner", 1, settings)):        "Bundle b: Bundle inner: a Bundle can't be inside another",
		zippedBundle("b", whole[:len(whole)-4]):             "Bundle b: spec.gzip can't be decompressed",
		zippedBundle("b", []byte(settings)):                 "Bundle b: spec.gzip can't be decompressed",
		"{apiVersion: v1, kind: List, item: [" + web + "]}": "the List in manifest 0 needs a list of items",
	} {
		NewWithT(t).Expect(failure(input(text))).To(MatchError(HavePrefix(want)))
	}
}

func FuzzBundle(f *testing.F) {
	for _, seed := range []string{settings, configMap("a", "1") + configMap("b", "2"), "---\n" + web + "\n--- # x\n" + set("s", rule("r", onWeb, "nodePools: [{name: a}]")),
		settings + "\n---\n" + set("s", rule("r", onSettings, patches("JSONPatch", "[{op: copy, from: /data, path: '/${{ 1 }}'}]"))),
		"a: &a [*a]", "\ufeffkind: List\r\nitems: [1, {}]", named("a.b/v1", "Gadget", "a", "c") + definition("a.b", "v1", "gadgets")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		in := input(zippedBundle("b", zipped(text)))
		expectSound(t, in)
		result, err := render.Work(t.Context(), in)
		if err != nil {
			return
		}
		g.Expect(result.Entries).To(HaveLen(1))
		for _, set := range render.Carried(context.Background(), in.Work) {
			g.Expect(set.Err).NotTo(HaveOccurred())
		}
		// What a Bundle yields is a manifest that renders to itself.
		for _, object := range result.Objects {
			if object.Err == nil {
				g.Expect(must(render.Work(t.Context(), input(string(object.JSON)))).Objects).
					To(HaveExactElements(And(HaveField("Key.Name", object.Key.Name), HaveField("Digest", object.Digest))))
			}
		}
	})
}
