package plugin_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/test/reference"
)

const (
	cluster = "---\n{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: edge}}\n"
	setting = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {v: größe}}\n"
	secret  = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, stringData: {key: hunter2}}"
)

func work(name string, manifests ...string) string {
	return fmt.Sprintf("---\n{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: %s}, spec: {workload: {manifests: [%s]}}}\n",
		name, strings.ReplaceAll(strings.Join(manifests, ","), "---\n", ""))
}

func set(rule string) string {
	return "{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: set}, spec: {overrides: [{name: r, " + rule + "}]}}"
}

// run returns the exit status, then all that was printed.
func run(t testing.TB, input, args string) string {
	var printed strings.Builder
	code := plugin.Plugin{Engine: engine.Program{Path: os.Getenv(engineVariable)}}.Run(t.Context(), strings.Fields(args), genericiooptions.IOStreams{In: strings.NewReader(input), Out: &printed, ErrOut: &printed})
	return fmt.Sprint(code, "\n", printed.String())
}

func TestOffline(t *testing.T) {
	const render, widget = "render -f - --cluster edge", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}}"
	const omitInProd = "clusterSets: [prod], omit: true, resources: [{resource: configmaps, namespace: shop, name: a}]"
	clusterSet := func(name, spec string) string {
		return "---\n{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSet, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
	}
	patchSecret := set(`resources: [{resource: secrets, namespace: shop, name: s}], patches: [{type: JSONMergePatch, patch: "stringData: {key: hunter3}"}]`)
	var noise strings.Builder
	for range 40_000 {
		noise.WriteString(rand.Text())
	}
	sized := func(value string) string { return strings.Replace(setting, "größe", value, 1) }
	block := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: shop}\n\n"
	}
	for name, c := range map[string]struct{ input, args, code, has, lacks string }{
		"a List as JSON":                 {cluster + work("w", setting), render + " -o json", "0", `"kind": "List"`, "ManifestWork"},
		"masked Secrets":                 {cluster + work("w", secret), render, "0", "key: '***'", "hunter"},
		"unless asked":                   {cluster + work("w", secret), render + " --show-secrets", "0", "hunter2", "***"},
		"a Secret explained":             {cluster + work("w", secret, patchSecret), "explain w -f - --cluster edge", "0", `set/r: "***"`, "hunter"},
		"no half result":                 {cluster + work("w", setting, "{apiVersion: v1, kind: Configmap, metadata: {name: b}}"), render, "1", "no kind Configmap", "größe"},
		"a tie":                          {cluster + work("v", setting) + work("w", sized("x")), render, "1", "work v wins it at tier 100", "data:"},
		"an outranked work":              {cluster + work("v", setting) + work("w, labels: {bespoke.dev/tier: '5'}", sized("x")), "explain v -f - --cluster edge a", "0", "v, tier 100: outranked", "error"},
		"the work that outranks it":      {cluster + work("v", setting) + work("w, labels: {bespoke.dev/tier: '5'}", sized("x")), "explain v -f - --cluster edge a", "0", "w, tier 5: wins", "holds"},
		"its standing in JSON":           {cluster + work("w", setting), "explain w -f - --cluster edge -o json", "0", `"w, tier 100: holds"`, "wins"},
		"a guessed resource":             {cluster + work("w", widget, set(`resources: [{group: example.com, resource: widgets, namespace: shop, name: w}], patches: [{type: JSONMergePatch, patch: "spec: {}"}]`)), render, "0", "guessed to be widgets", "error"},
		"a label-selected set":           {cluster + clusterSet("prod", "clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {env: prod}}}") + work("w", setting, set(omitInProd)), render, "1", `clusterSelector: {"matchLabels":{"env":"prod"}}`, "größe"},
		"a set that doesn't exist":       {cluster + clusterSet("dev", "") + work("w", setting, set(omitInProd)), render, "1", "prod does not exist", "größe"},
		"a Secret inside another":        {cluster + work("w", strings.Replace(widget, "}}", "}, spec: {all: ["+secret+"]}}", 1)), render, "0", "key: '***'", "hunter"},
		"a plural in -ays":               {cluster + work("w", strings.Replace(widget, "Widget", "Gateway", 1), set(`resources: [{group: example.com, resource: gateways, namespace: shop, name: w}], patches: [{type: JSONMergePatch, patch: "spec: {}"}]`)), render, "0", "to be gateways", "error"},
		"a wrong guess":                  {cluster + work("w", widget, set("resources: [{group: example.com, resource: widgetry, namespace: shop, name: w}], omit: true")), render, "1", "pass its CRD", "kind:"},
		"a held carrier":                 {cluster + work("w", setting) + work("c, labels: {bespoke.dev/requires: gone}", strings.Replace(set("resources: [{resource: configmaps, namespace: shop, name: a}], omit: true"), "spec: {", "spec: {works: {}, ", 1)), "explain w -f - --cluster edge", "1", "work c, is held", "omitted"},
		"a set for no cluster":           {cluster + work("w", setting) + "---\n" + strings.Replace(set(omitInProd), "name: set", "name: set, namespace: egde", 1), render, "1", "no cluster egde", "größe"},
		"a bad set that selects nothing": {cluster + work("w", setting) + "---\n" + set("clusterz: [x]"), render, "1", "clusterz", "größe"},
		"control characters":             {sized(`"a\x85b\x92c"`), "pack w -f -", "0", `"a\Nb\x92c"`, "error"},
		"and in JSON":                    {sized(`"a\x9b2J\x7f"`), "pack w -f - -o json", "0", `"a\u009b2J\u007f"`, "\u009b"},
		"two objects without ---":        {block("a") + block("b"), "pack w -f -", "1", "document 1 has a second kind in line 6; separate objects with ---", "name: b"},
		"another key that is repeated":   {block("a") + "data: {kind: x, kind: last}", "pack w -f -", "0", "kind: last", "error"},
		"a kind in the wrong group":      {strings.Replace(work("w"), "work.open", "open", 1), render, "1", "is in the API group work.open-cluster-management.io", "pack"},
		"an unknown field":               {cluster + strings.Replace(work("w"), "workload", "worklaod", 1), render, "1", "standard input, document 2: ", "panic"},
		"escapes stay text":              {cluster + work(`"w\e[2J"`, "{}"), render, "1", "[2J", "\x1b"},
		"no namespace":                   {strings.Replace(setting, ", namespace: shop", "", 1), "pack w -f -", "1", "document 1: metadata.namespace is missing", "kind:"},
		"a namespace filled in":          {strings.Replace(setting, ", namespace: shop", "", 1), "pack w -f - -n web", "0", "namespace: web", "shop"},
		"but not cluster-wide":           {"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: a}}]}", "pack w -f - -n web", "0", "kind: Namespace", "web"},
		"one cluster at a time":          {setting + setting, "pack w -f - --placement p", "0", "maxConcurrency: 1", "error"},
		"a repeat that differs":          {setting + sized("x"), "pack w -f -", "1", "document 2: it is the same object as in standard input, document 1", "kind:"},
		"too large even gzipped":         {sized(noise.String()), "pack w -f -", "1", "even when gzipped", "kind:"},
	} {
		NewWithT(t).Expect(run(t, c.input, c.args)).To(And(HavePrefix(c.code), ContainSubstring(c.has), Not(ContainSubstring(c.lacks))), name)
	}
}

func TestAMistakeIsToldWhatToDo(t *testing.T) {
	t.Chdir("../../examples")
	const shop = " -f shop.yaml -f clusters.yaml"
	for args, want := range map[string]string{
		"stauts":                         `unknown command "stauts"; did you mean status?`,
		"version":                        `unknown command "version"; see "kubectl bespoke --help"`,
		"render --flie x":                `unknown flag: --flie; see "kubectl bespoke render --help"`,
		"render shop.yaml":               `[filename kustomize] is required; see "kubectl bespoke render --help"`,
		"join":                           `received 0; see "kubectl bespoke join --help"`,
		"join edge --duration 1m":        "--duration must be at least 10m0s, not 1m0s",
		"render -f shpo.yaml":            "error: shpo.yaml does not exist",
		"render -f bad-image.yaml":       "document 1: is a list, not an object; a JSON patch is for `kubectl patch`",
		"render -f -":                    "the kind Overrideset is spelt OverrideSet",
		"render --cluster prod" + shop:   "no ManagedCluster prod; there are dev, prod-eu, prod-us",
		"explain x --cluster dev" + shop: "; it has default/shop",
		"explain shop --cluster dev deploy/web" + shop: "; it has namespaces/shop, configmaps/shop/settings, deployments/shop/web",
	} {
		printed := run(t, strings.Replace(set(""), "OverrideSet", "Overrideset", 1), args)
		NewWithT(t).Expect(printed).To(And(HavePrefix("1\nerror: "), HaveSuffix(want+"\n")), args)
	}
}

func TestTheExamplesAreSafeOnAnOCMHub(t *testing.T) {
	t.Chdir("../../examples")
	g := NewWithT(t)
	const render = "render -f shop.yaml -f bad-override.yaml -f clusters.yaml -f "
	g.Expect(run(t, "", render+"placement.yaml")).To(And(HavePrefix("0"), Not(ContainSubstring("OCM hub"))))
	text, err := os.ReadFile("placement.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(run(t, strings.Replace(string(text), "/unreachable", "/unreachabel", 1), render+"-")).To(
		And(HavePrefix("0"), ContainSubstring("spec.tolerations: {key: cluster.open-cluster-management.io/unreachable, operator: Exists}\n")))
}

func TestAPlacementThatSelectsNothingIsPointedOut(t *testing.T) {
	t.Chdir("../../examples")
	const nowhere = "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: fleet, namespace: default}, " +
		"spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {region: EU}}}}]}}"
	NewWithT(t).Expect(run(t, nowhere, "render -f shop.yaml -f clusters.yaml -f -")).To(HavePrefix("0\nnote: placement default/fleet selects no cluster."))
}

func TestRenderGroupsClustersByResult(t *testing.T) {
	g := NewWithT(t)
	input := work("w", setting, set(`clusters: [edge-2], resources: [{resource: configmaps, namespace: shop, name: a}], patches: [{type: JSONMergePatch, patch: "data: {v: own}"}]`))
	for _, name := range []string{"edge-1", "edge-2", "edge-3"} {
		input += strings.Replace(cluster, "edge", name, 1)
	}
	const asYAML = "---\napiVersion: v1\ndata:\n  v: %s\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: shop\n"
	g.Expect(run(t, input, "render -f -")).To(Equal(fmt.Sprintf("0\n# edge-1, edge-3\n"+asYAML+"# edge-2\n"+asYAML, "größe", "own")))
	const asJSON = `"items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"}, "data": {"v": %q}}]`
	g.Expect(strings.TrimPrefix(run(t, input, "render -f - -o json"), "0")).To(MatchJSON(
		fmt.Sprintf(`[{"clusters": ["edge-1", "edge-3"], `+asJSON+`}, {"clusters": ["edge-2"], `+asJSON+`}]`, "größe", "own")))
}

func TestAFolderPacksLikeItsFiles(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	g.Expect(os.CopyFS("app", fstest.MapFS{
		"a.yaml":        {Data: []byte(setting)},
		"b.json":        {Data: []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}`)},
		"deeper/c.YML":  {Data: []byte(secret)},
		"README.md":     {Data: []byte("Not: [a manifest")},
		"empty/nothing": {},
	})).To(Succeed())
	g.Expect(os.Symlink("app", "link")).To(Succeed())
	want := run(t, "", "pack w -f app/a.yaml -f app/b.json -f app/deeper/c.YML")
	g.Expect(want).To(MatchRegexp("(?s)^0.*kind: ConfigMap.*kind: Namespace.*kind: Secret"))
	for _, folder := range []string{"app", "app/", "link"} {
		g.Expect(run(t, "", "pack w -f "+folder)).To(Equal(want), folder)
	}
	g.Expect(run(t, "", "pack w -f app/empty")).To(Equal("1\nerror: app/empty: there is no object in it\n"))
}

func TestALargePackRendersToItsInput(t *testing.T) {
	g, value := NewWithT(t), strings.Repeat("x", 600_000)
	packed := run(t, strings.Replace(setting, "größe", value, 1)+"---\n"+secret, "pack w -f -")
	g.Expect(packed).To(And(HavePrefix("0"), ContainSubstring("kind: Bundle")))
	rendered := run(t, cluster+"---"+packed[1:], "render -f - --cluster edge --show-secrets")
	g.Expect(strings.Contains(rendered, value) && strings.Contains(rendered, "hunter2")).To(BeTrue())
}

func TestFilesWorkAsPeopleSaveThem(t *testing.T) {
	g, clean := NewWithT(t), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\ndata: {v: größe}\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	g.Expect(err).NotTo(HaveOccurred())
	want := run(t, clean, "pack w -f -")
	g.Expect(want).To(ContainSubstring("größe"))
	for _, text := range []string{wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# note\n---\n" + clean + "---\n", strings.Replace(clean, "a,", "&n a,", 1)} {
		g.Expect(run(t, text, "pack w -f -")).To(Equal(want))
	}
}

func TestAFilePastTheLimitIsRefusedAndNotCut(t *testing.T) {
	g, text := NewWithT(t), setting+"#"+strings.Repeat("x", document.MaxWorkBytes)+"\n---\n"+secret
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	g.Expect(err).NotTo(HaveOccurred())
	for name, saved := range map[string]string{"UTF-8": text, "with a byte order mark": "\ufeff" + text, "UTF-16": wide} {
		g.Expect(run(t, saved, "pack w -f -")).To(Equal("1\nerror: standard input is past the limit of 32 MiB\n"), name)
	}
}

func TestTheManualShowsRealOutput(t *testing.T) {
	t.Chdir("../..")
	const files = " -f examples/shop.yaml -f examples/sale.yaml -f examples/clusters.yaml"
	args := "explain shop --cluster prod-us deployment/web spec.replicas" + files
	reference.Check(t, "docs/cli.md", "explain", "```console\n$ kubectl bespoke "+args+strings.TrimPrefix(run(t, "", args), "0")+"```\n")
}

func BenchmarkRenderAFleet(b *testing.B) {
	var input strings.Builder
	for i := range 1000 {
		input.WriteString(strings.Replace(cluster, "edge", fmt.Sprintf("edge-%d, labels: {region: r%d}", i, i%10), 1))
	}
	manifests := []string{set(`resources: [{resource: configmaps, namespace: shop, name: "a-1*"}],
 patches: [{type: JSONMergePatch, patch: 'data: {region: "${{ cluster.labels.region }}"}'}]`)}
	for i := range 50 {
		manifests = append(manifests, strings.Replace(setting, "name: a", fmt.Sprint("name: a-", i), 1))
	}
	input.WriteString(work("w", manifests...))
	for b.Loop() {
		NewWithT(b).Expect(strings.Count(run(b, input.String(), "render -f -"), "\n# edge")).To(Equal(10))
	}
}
