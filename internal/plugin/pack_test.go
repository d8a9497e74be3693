package plugin_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/registry"
)

type files = map[string]string

const (
	chartYAML = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	// echo is a template that shows the chart's values.
	echo = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {values: {{ toJson .Values | squote }} }}"
)

// inFolder moves to a new folder with the files, and hides the user's registry logins.
func inFolder(t *testing.T, all files) {
	t.Chdir(t.TempDir())
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "HELM_CONFIG_HOME", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, "nowhere")
	}
	t.Setenv("HELM_REGISTRY_CONFIG", "")
	write(t, all)
}

func write(t *testing.T, all files) {
	for name, text := range all {
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		NewWithT(t).Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
	}
}

// withRegistry starts a registry to which Helm is logged in. Its CA is in ca.crt.
func withRegistry(t *testing.T) *registry.Registry {
	r, err := registry.Start(registry.Options{Tokens: true})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.Close)
	write(t, files{"ca.crt": string(r.CA), "helm/registry/config.json": string(r.DockerConfig())})
	t.Setenv("HELM_CONFIG_HOME", "helm")
	return r
}

// packed returns the work that pack prints, without the notes before it.
func packed(t *testing.T, input, args string) string {
	t.Helper()
	printed := run(t, input, "pack "+args)
	NewWithT(t).Expect(printed).To(HavePrefix("0"))
	return "---\n" + printed[strings.Index(printed, "\napiVersion: work.")+1:]
}

func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestPackTakesValuesAsHelmDoes(t *testing.T) {
	g := NewWithT(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("b: {c: größe}\r\n---\r\ngone: null")
	g.Expect(err).NotTo(HaveOccurred())
	inFolder(t, files{
		"shop/Chart.yaml": chartYAML, "shop/templates/a.yaml": echo, "shop/values.yaml": "{kept: 1, gone: 1}",
		"one.yaml": "{a: file, b: {c: first, d: 2}}", "two.yaml": wide, "note.txt": "text",
	})
	work := packed(t, "e: piped", "w shop -n web --release r --set-literal l=x,y --set-string a=1 --set a=2,list={x,y} "+
		`--set-json j=[1] --set-json {"k":true} --set-file f=note.txt --values one.yaml,two.yaml --values -`)
	rendered := strings.Join(strings.Fields(run(t, cluster+work, "render -f - --cluster edge -o json")), "")
	g.Expect(strings.ReplaceAll(rendered, `\"`, "")).To(And(
		ContainSubstring("{a:1,b:{c:größe,d:2},e:piped,f:text,j:[1],k:true,kept:1,l:x,y,list:[x,y]}"), ContainSubstring(`"name":"r","namespace":"web"`)))
	g.Expect(run(t, "", "pack w shop -n web --set id=1234567")).To(ContainSubstring("--set-string keeps the digits"))
}

func TestAChartFolderPacksTheSameEachTime(t *testing.T) {
	g := NewWithT(t)
	chart := files{"shop/Chart.yaml": chartYAML, "shop/templates/a.yaml": echo, "shop/.helmignore": "*.bak\n"}
	for _, name := range []string{"a", "b", "c"} {
		chart["shop/charts/"+name+"/Chart.yaml"] = strings.Replace(chartYAML, "shop", name, 1)
	}
	inFolder(t, chart)
	want := packed(t, "", "w --chart shop -n web")
	write(t, files{"shop/templates/a.bak": "{{ fail }}"})
	g.Expect(os.Chtimes("shop/Chart.yaml", time.Time{}, time.Unix(1, 0))).To(Succeed())
	g.Expect(os.Rename("shop", "moved")).To(Succeed())
	g.Expect(packed(t, "", "w moved -n web")).To(Equal(want))
}

func TestPackCombinesAChartWithManifests(t *testing.T) {
	needy := string(chartfile.Archive(files{"templates/a.yaml": echo + `{{ $_ := required "host is needed" .Values.host }}`}))
	inFolder(t, files{"shop.tgz": needy})
	g := NewWithT(t)
	g.Expect(run(t, "", "pack shop shop.tgz -n web")).To(MatchRegexp(`^1\n.*templates/a.yaml.*host is needed.*--skip-render`))
	g.Expect(run(t, "", "pack shop shop.tgz -n web --skip-render")).To(HavePrefix("0\napiVersion"))

	large := strings.Replace(setting, "größe", strings.Repeat("x", 600_000), 1)
	work := packed(t, large+"---\n"+set(onChart+`helmValues: "host: ${{ cluster.name }}"`), "shop -n web -f - shop.tgz")
	g.Expect(work).To(ContainSubstring("name: shop-manifests"))
	rendered := run(t, cluster+work, "render -f - --cluster edge")
	g.Expect(strings.Contains(rendered, `{"host":"edge"}`) && strings.Contains(rendered, "xxxx")).To(BeTrue(), "%.500s", rendered)
}

func TestPackPinsAChartInARegistry(t *testing.T) {
	inFolder(t, nil)
	g, r := NewWithT(t), withRegistry(t)
	image, err := r.PushChart("charts/shop:1.0.0", chartfile.Archive(files{"templates/a.yaml": echo}))
	g.Expect(err).NotTo(HaveOccurred())
	args := "w oci://" + r.Host + "/charts/shop --version ^1 -n web --pull-secret web/registry"
	g.Expect(run(t, "", "pack "+args)).To(And(HavePrefix("1"), ContainSubstring("--ca-file")))

	args += " --ca-file ca.crt"
	work := packed(t, "", args)
	g.Expect(work).To(And(ContainSubstring(strings.Replace(image, "@", ":1.0.0@", 1)), ContainSubstring("name: registry"), Not(ContainSubstring("archive"))))
	g.Expect(run(t, strings.Replace(secret, "name: s, namespace: shop", "name: registry", 1), "pack -f - "+args)).To(ContainSubstring("deliver it in another"))

	t.Setenv("HELM_CONFIG_HOME", "nowhere")
	g.Expect(run(t, "", "pack "+args)).To(And(HavePrefix("1"), ContainSubstring("helm registry login")))
	g.Expect(run(t, cluster+work, "render -f - --ca-file ca.crt")).To(And(HavePrefix("1"), ContainSubstring("can't be previewed here: pull")))
	g.Expect(packed(t, "", args+" --registry-config helm/registry/config.json")).To(Equal(work))
	t.Setenv("DOCKER_CONFIG", "helm/registry")
	g.Expect(packed(t, "", args)).To(Equal(work))

	// Windows' editors may save both files with a byte order mark.
	t.Setenv("DOCKER_CONFIG", "nowhere")
	for _, path := range []string{"ca.crt", "helm/registry/config.json"} {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.WriteFile(path, append([]byte("\ufeff"), text...), 0o600)).To(Succeed())
	}
	g.Expect(packed(t, "", args+" --registry-config helm/registry/config.json")).To(Equal(work))
}

func TestPackPushesManifestsButNoSecret(t *testing.T) {
	inFolder(t, nil)
	g, r, value := NewWithT(t), withRegistry(t), noise(1_000_000)
	carrier := "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {all: [" + secret + "]}}\n"
	patch := set(`resources: [{resource: configmaps, namespace: shop, name: a}], patches: [{type: JSONMergePatch, patch: "data: {w: patched}"}]`)
	input := strings.Replace(setting, "größe", value, 1) + carrier + "---\n" + secret + "\n---\n" + patch
	g.Expect(run(t, input, "pack w -f - -n shop")).To(And(HavePrefix("1"), ContainSubstring("add --push")))

	args := "w -f - -n shop --ca-file ca.crt --push oci://" + r.Host + "/shop"
	work := packed(t, input, args)
	g.Expect(len(work)).To(BeNumerically("<", 2000))
	g.Expect(strings.Count(work, "hunter2")).To(Equal(2))
	g.Expect(packed(t, input, args)).To(Equal(work))
	rendered := run(t, cluster+work, "render -f - --cluster edge --ca-file ca.crt")
	g.Expect(strings.Contains(rendered, value) && strings.Contains(rendered, "w: patched")).To(BeTrue(), "%.500s", rendered)
	g.Expect(run(t, secret, "pack "+args)).To(And(HavePrefix("1"), ContainSubstring("nothing to push")))
}

func TestPackPushesAChartOnlyIfItRenders(t *testing.T) {
	inFolder(t, files{"shop/Chart.yaml": chartYAML, "shop/templates/a.yaml": "{{ broken", "shop/ballast": noise(1_000_000)})
	g, r := NewWithT(t), withRegistry(t)
	args := "w shop -n web --set a=b --ca-file ca.crt --push oci://" + r.Host + "/shop:1.0.0"
	g.Expect(run(t, "", "pack "+args)).To(And(HavePrefix("1"), ContainSubstring("templates/a.yaml:1")))
	g.Expect(r.Requests()).To(BeZero())

	write(t, files{"shop/templates/a.yaml": echo})
	g.Expect(run(t, "", "pack w shop -n web")).To(And(HavePrefix("1"), ContainSubstring("add --push")))
	work := packed(t, "", args)
	g.Expect(run(t, cluster+work, "render -f - --ca-file ca.crt")).To(And(HavePrefix("0"), ContainSubstring(`{"a":"b"}`)))
	g.Expect(packed(t, "", "w oci://"+r.Host+"/shop -n web --set a=b --ca-file ca.crt")).To(Equal(work))
}

func TestKustomizeFolders(t *testing.T) {
	const flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: k, namespace: a}}"
	inFolder(t, files{
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": setting, "prod/Kustomization": "{resources: [../base], namePrefix: prod-}",
		"hub/kustomization.yaml": "resources: [all.yaml]", "hub/all.yaml": cluster + work("w", setting), "flux/kustomization.yaml": flux,
	})
	g := NewWithT(t)
	g.Expect(packed(t, secret, "w -k prod -f -")).To(And(ContainSubstring("name: prod-a"), ContainSubstring("kind: Secret")))
	g.Expect(run(t, "", "render -k hub")).To(And(HavePrefix("0"), ContainSubstring("größe")))
	want := packed(t, "", "w -k hub")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cluster + work("w", setting))
	g.Expect(err).NotTo(HaveOccurred())
	for _, text := range []string{wide, strings.ReplaceAll(cluster+work("w", setting), "\n", "\r")} {
		write(t, files{"hub/all.yaml": text})
		g.Expect(packed(t, "", "w -k hub")).To(Equal(want))
	}
	g.Expect(packed(t, "", "w -f flux")).To(ContainSubstring("kind: Kustomization"))
}

func TestAMistakeWithPackIsToldWhatToDo(t *testing.T) {
	inFolder(t, files{
		"shop/Chart.yaml": chartYAML, "shop/templates/a.yaml": echo, "shop.tgz": string(chartfile.Archive(files{"templates/a.yaml": echo})),
		"apps/web/kustomization.yaml": "resources: [a.yaml]", "apps/web/a.yaml": "no: manifest", "values.yaml": "a: b", "list.yaml": "[a]",
	})
	for args, want := range map[string]string{
		"w":                                      "nothing to pack",
		"./shop -n a":                            "name comes first",
		"w -f shop":                              "use `kubectl bespoke pack NAME --chart shop`",
		"w -f shop.tgz":                          "--chart shop.tgz",
		"w -f apps":                              "use -k apps/web",
		"w -f apps/web/kustomization.yaml":       "use -k apps/web",
		"w -k apps/web/kustomization.yaml":       "give its folder to -k",
		"w -k apps/web":                          "build apps/web: ",
		"w shop":                                 "needs --namespace",
		"w values.yaml":                          "give manifests to -f",
		"w shop shop.tgz -n a":                   "pack one at a time",
		"w stable/shop -n a":                     "`helm pull` gets one",
		"w shop/Chart.yaml --chart shop -n a":    "pack one at a time",
		"w --chart shop/Chart.yaml -n a":         "name its folder",
		"w shop -n a -f values.yaml":             "--values the chart's values",
		"w shop -n a --values gone.yaml":         "--values: gone.yaml does not exist",
		"w shop -n a --values list.yaml":         "list.yaml isn't a YAML map",
		"w shop -n a --set a":                    `--set: key "a" has no value`,
		"w shop -n a --version 1":                "leave it out",
		"w shop -n a --release A":                "spec.helm.release",
		"w shop -n a --pull-secret registry":     "NAMESPACE/NAME",
		"w shop -n a --pull-secret a/b":          "for an oci:// chart or --push",
		"w shop -n a --push registry.invalid/a":  "must be oci://",
		"w shop -n a --kube-version new":         "isn't a version",
		"w -f values.yaml --set a=b":             "--set needs a chart",
		"w oci://a.invalid/b -n a --push oci://": "in a registry already",
	} {
		NewWithT(t).Expect(run(t, "", "pack "+args)).To(And(HavePrefix("1\nerror: "), ContainSubstring(want)), args)
	}
}

func TestStandardInputGoesToOneFlag(t *testing.T) {
	inFolder(t, files{"shop/Chart.yaml": chartYAML, "shop/templates/a.yaml": echo})
	for flags, input := range map[string]string{
		"-f - --values -":           setting,
		"-f - --set-file a=-":       setting,
		"--overrides - --values -":  set("omit: true, resources: [{resource: secrets, name: s}]"),
		"--values - --set-file a=-": "b: c",
		"--set-file a=-,b=-":        "text",
	} {
		NewWithT(t).Expect(run(t, input, "pack w shop -n a "+flags)).To(And(HavePrefix("1\nerror: "), ContainSubstring("standard input: only one flag can read it")), flags)
	}
}
