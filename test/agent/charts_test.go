package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

// chartFiles has a chart's templates, given in order, with its default values.
func chartFiles(templates ...string) map[string]string {
	files := map[string]string{"values.yaml": "greeting: default\n"}
	for i, text := range templates {
		files[fmt.Sprintf("templates/t%d.yaml", i)] = text
	}
	return files
}

// helmBundle is a Bundle named shop, for a release of that name in the spec's namespace.
func helmBundle(files map[string]string, fields string) string {
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {helm: {archive: %s, namespace: $ns, %s}}}",
		encoded(string(chartfile.Archive(files))), fields)
}

func values(text string) string { return fmt.Sprintf("values: %q", text) }

func helmValues(name, text string) string {
	return fmt.Sprintf("{name: %s, resources: [{group: bespoke.dev, resource: bundles, name: shop}], helmValues: %q}", name, text)
}

// chartObject is an object without a namespace, as charts have them.
func chartObject(kind, name, body string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  name: %s\n%s\n", kind, name, body)
}

func greeter() string {
	return chartObject("ConfigMap", "shop", `data: {greeting: "{{ .Values.greeting }}", revision: "{{ .Release.Revision }} {{ .Release.IsInstall }}"}`)
}

func generator() string {
	return chartObject("Secret", "login", `stringData: {password: "{{ randAlphaNum 20 }}", user: "{{ .Values.greeting }}"}`)
}

const (
	greeting = "{.data.greeting}"
	password = "{.data.password}"
)

func (s *scene) chartSpecs() {
	cm, login := configMap("shop", ""), secret("login", "")

	It("renders a chart with this cluster's values and capabilities, and patches and repairs its objects", func() {
		s.create(configMap("site", "domain: one.example"))
		facts := chartObject("ConfigMap", "facts", `data: {apps: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}", minor: "{{ .Capabilities.KubeVersion.Minor }}",
  site: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "site").data.domain }}", kinds: "{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ .kind }}{{ end }}"}`)
		work := s.applied("w", helmBundle(chartFiles(greeter(), facts), values("greeting: fleet")), overrideSet("s", readsSite,
			helmValues("greet", `greeting: "${{ cluster.labels.region }}.${{ values.site.domain }}"`), rule("mark", "configmaps/shop", mergePatch("{data: {patched: 'yes'}}"))))
		Expect(s.field(cm, data)()).To(MatchJSON(`{"greeting": "eu.one.example", "revision": "1 true", "patched": "yes"}`))
		Expect(s.field(cm, note("overrides"))()).To(Equal("s/greet,s/mark"))
		Expect(s.field(configMap("facts", ""), data)()).To(MatchJSON(`{"apps": "true", "minor": "34", "site": "one.example", "kinds": "ConfigMap"}`))
		s.edit("kubectl-edit", cm, "{data: {greeting: edited}}")
		s.becomes(cm, greeting, "eu.one.example")
		s.edit("by-hand", configMap("site", ""), "{data: {domain: two.example}}")
		s.becomes(cm, "{.data.greeting} {.data.revision}", "eu.two.example 2 false")
		s.remove(work)
		s.goes(cm)
	})

	It("renders only when the chart or its values change, also across a restart", func() {
		site := configMap("site", "domain: one.example")
		s.create(site)
		files := chartFiles(chartObject("ConfigMap", "shop", `data: {greeting: "{{ .Values.greeting }} {{ (lookup "v1" "ConfigMap" .Release.Namespace "site").data.domain }}"}`))
		work := s.applied("w", helmBundle(files, values("greeting: a")))
		s.edit("by-hand", site, "{data: {domain: two.example}}")
		s.isStored(work)
		// Without the program, any render would hold the work.
		s.config.Engine.Path += "-missing"
		s.restart()
		s.revise(work, helmBundle(files, values("# a comment\r\ngreeting: 'a'")), configMap("other", ""))
		s.succeeds(work)
		Expect(s.field(cm, greeting)()).To(Equal("a one.example"))
		s.revise(work, helmBundle(files, values("greeting: b")))
		s.reports(work, "Degraded", "True", "Bundle shop: ", "bespoke-helm-missing, which is missing")
		s.config.Engine = s.engine
		s.restart()
		s.becomes(cm, greeting, "b two.example")
	})

	It("keeps what a chart generated through new values and a lost store, until it is asked for anew", func() {
		files := chartFiles(generator(), greeter())
		work := s.applied("w", helmBundle(files, ""))
		first := s.field(login, password)()
		s.revise(work, helmBundle(files, values("greeting: two")))
		s.becomes(login, "{.data.user} "+password, encoded("two")+" "+first)
		s.succeeds(work)
		s.isStored(work)

		unchanged := s.unmoved("{.metadata.resourceVersion}", login, cm)
		s.stop()
		for _, stored := range s.storedSecrets(work) {
			Expect(s.spoke.Client.Delete(s.ctx, &stored)).To(Succeed())
		}
		s.start()
		s.isStored(work)
		unchanged()

		s.revise(work, helmBundle(files, "regenerate: {login: 1}"))
		Eventually(s.field(login, password)).ShouldNot(Equal(first))
		second := s.field(login, password)()
		s.revise(work, helmBundle(files, ""))
		s.succeeds(work)
		Expect(s.field(login, password)()).To(Equal(second))
	})

	It("leaves a Secret with a generated key that the chart drops, and takes it back as it was", func() {
		files := chartFiles(greeter(), `{{ if ne .Values.greeting "slip" }}`+"\n"+generator()+"{{ end }}")
		work := s.applied("w", helmBundle(files, ""))
		first := s.field(login, uid+password)()
		s.revise(work, helmBundle(files, values("greeting: slip")))
		s.becomes(login, `{.metadata.labels.bespoke\.dev/left}`, "true")
		s.revise(work, helmBundle(files, ""))
		s.succeeds(work)
		Expect(s.field(login, uid+password)()).To(Equal(first))
	})

	It("takes over a release that Helm installed, with its passwords and without a restart", func() {
		web := workload("Deployment", "web", "app:1", "")
		files := chartFiles(generator(), strings.NewReplacer("$ns", "'{{ .Release.Namespace }}'",
			"template: {metadata: {", `template: {metadata: {annotations: {roll: "{{ randAlphaNum 8 }}", revision: "{{ .Release.Revision }}"}, `).Replace(web))
		archive := filepath.Join(GinkgoT().TempDir(), "shop.tgz")
		Expect(os.WriteFile(archive, chartfile.Archive(files), 0o600)).To(Succeed())
		tool := must.Get(helm.New(s.ctx, s.fleet.Root, GinkgoT().TempDir(), GinkgoWriter))
		tool.Kubeconfig = s.spoke.Kubeconfig
		for _, value := range []string{"one", "two"} {
			must.Get(tool.Run(s.ctx, "upgrade", "--install", "shop", archive, "-n", s.ns, "--set", "greeting="+value))
		}
		sameTemplate, samePassword := s.unmoved("{.spec.template}", web), s.unmoved(password, login)
		s.applied("w", helmBundle(files, values("greeting: two")))
		sameTemplate()
		samePassword()
	})

	DescribeTable("holds the work and prunes nothing for a chart that fails", func(files map[string]string, fields string, parts ...string) {
		work := s.applied("w", helmBundle(chartFiles(greeter()), ""))
		s.revise(work, helmBundle(files, fields))
		s.reports(work, "Degraded", "True", append(parts, "Bundle shop: ")...)
		s.stays(cm, greeting, "default")
	},
		Entry("its schema", map[string]string{"values.schema.json": `{"properties": {"greeting": {}}, "additionalProperties": false}`}, values("greting: x"), "greting"),
		Entry("in a template", chartFiles("\n\n{{ .Values.a.b }}"), "", "shop/templates/t0.yaml:3"),
		Entry("for a required value", chartFiles(`{{ required "host is needed" .Values.host }}`), "", "host is needed"),
		Entry("to yield an object", chartFiles("# nothing"), "", "it yields no object"),
		Entry("by holding a set", chartFiles(strings.ReplaceAll(overrideSet("s", ""), "$ns", "x")), "", "OverrideSet s in shop/templates/t0.yaml"),
		Entry("the limit on memory", chartFiles(`{{ repeat 2000000000 "x" }}`), "", "MiB of memory"),
	)

	It("applies other works, and other charts, while one chart runs to its limit", func() {
		s.config.Fetch.Budget, s.config.Fetch.Wait = time.Hour, 200*time.Millisecond
		s.restart()
		other := s.applied("other", configMap("other", ""))
		endless := helmBundle(chartFiles(`{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}`), "release: endless")
		work := s.submit("endless", endless)
		s.reports(work, "Progressing", "True Applying", "waiting for the chart to be rendered")
		s.applied("w", helmBundle(chartFiles(greeter()), ""))
		s.remove(other)
		s.config.Fetch.Budget = 300 * time.Millisecond
		s.restart()
		s.reports(work, "Degraded", "True", "passes the limit of 300ms")
		s.remove(work)
	})

	It("looks up only what the executor may read", func() {
		s.create(secret("db", "password: "+localSecret))
		s.empower(mayManageConfig)
		work := s.submit("w", asRobot(), helmBundle(chartFiles(chartObject("ConfigMap", "shop", `data: {{ (lookup "v1" "Secret" .Release.Namespace "db").data | toJson }}`)), ""))
		s.reports(work, "Degraded", "True", "the executor $ns/robot may not get it")
		Expect(s.live(cm)).To(BeNil())
		s.empower(mayManageConfig + `, {apiGroups: [""], resources: [secrets], verbs: [get]}`)
		s.becomes(cm, password, encoded(localSecret))
	})

	It("keeps a Secret's values out of the status, wherever the chart puts them", func() {
		s.create(secret("db", "password: "+localSecret))
		with := func(templates ...string) []string {
			return []string{
				helmBundle(chartFiles(templates...), ""), overrideSet("s", readsDB, helmValues("login", `greeting: "${{ values.db.password }}"`)),
				configured("configmaps", "feedbackRules: [{type: JSONPaths, jsonPaths: [{name: greeting, path: .data.greeting}]}]"),
			}
		}
		work := s.applied("w", with(greeter(), chartObject("ConfigMap", "plain", "data: {greeting: public}"))...)
		Expect(s.field(cm, greeting)()).To(Equal(localSecret))
		Expect(s.feedback(work, "plain")()).To(ContainSubstring("public"))
		s.keepsSecret(localSecret)
		for _, failing := range []string{
			"{{ fail .Values.greeting }}",
			chartObject("Service", "web", `spec: {type: "{{ .Values.greeting }}", ports: [{port: 80}]}`),
			chartObject("ConfigMap", "'{{ .Values.greeting }}'", ""),
			"{{ .Values.greeting }}",
		} {
			s.revise(work, with(failing)...)
			s.reports(work, "Degraded", "True")
			s.keepsSecret(localSecret)
		}
		s.revise(work, with(`{{ required "host is needed" .Values.host }}`)...)
		s.reports(work, "Degraded", "True", "host is needed")
	})

	DescribeTable("keeps a Secret's value out of what a chart's object causes", func(template, message string) {
		s.config.Health.Patience = 500 * time.Millisecond
		s.restart()
		s.create(secret("db", "password: "+localSecret))
		work := s.submit("w", helmBundle(chartFiles(s.expand(template)), ""), overrideSet("s", readsDB, helmValues("login", `greeting: "${{ values.db.password }}"`)))
		s.reports(work, "Degraded", "True", message)
		s.keepsSecret(localSecret)
	},
		Entry("as part of an image", deployment("web", "unpullable:{{ .Values.greeting }}", 1), "ImagePull"),
		Entry("as a wave", chartObject("ConfigMap", "shop", `  annotations: {bespoke.dev/wave: "{{ .Values.greeting }}"}`), "wave"),
		Entry("as a dropped field", chartObject("ConfigMap", "shop", `{{ .Values.greeting }}: x`), "dropped * as unknown"),
		Entry("as an invalid key", chartObject("ConfigMap", "shop", `data: {"{{ .Values.greeting }}!": x}`), "data.*: FieldValueInvalid"),
		Entry("as a key that is no string", chartObject("Secret", "shop", `stringData: {"{{ .Values.greeting }}": 1}`), "stringData.* must be a string"),
	)

	It("keeps a key that comes from a Secret out of a conflict between field managers", func() {
		s.create(secret("db", "password: "+localSecret))
		s.create(configMap("shop", localSecret+": theirs"))
		work := s.submit("w", helmBundle(chartFiles(chartObject("ConfigMap", "shop", `data: {"{{ .Values.greeting }}": x}`)), ""),
			overrideSet("s", readsDB, helmValues("login", `greeting: "${{ values.db.password }}"`)), configured("configmaps", "updateStrategy: {type: ServerSideApply}"))
		s.reports(work, "Degraded", "True", "conflict with", ".data.*")
		s.keepsSecret(localSecret)
	})

	It("keeps a key that comes from a Secret out of the events of an adoption and a repair", func() {
		s.create(secret("db", "password: "+localSecret))
		s.create(cm)
		s.applied("w", helmBundle(chartFiles(chartObject("ConfigMap", "shop", `data: {"{{ .Values.greeting }}": x}`)), ""),
			overrideSet("s", readsDB, helmValues("login", `greeting: "${{ values.db.password }}"`)))
		s.edit("kubectl-edit", cm, "{data: {"+localSecret+": edited}}")
		Eventually(s.events).Should(ContainElements(HavePrefix("Adopted"), HavePrefix("DriftRepaired")))
		s.keepsSecret(localSecret)
	})

	It("keeps a generated value out of the server's refusal of any object", func() {
		service := chartObject("Service", "web", `spec: {type: "x{{ randAlphaNum 20 }}", ports: [{port: 80}]}`)
		s.reports(s.submit("w", helmBundle(chartFiles(service), "")), "Degraded", "True", `spec.type: Unsupported value: "***"`)
	})

	It("renders with the CRDs that its dependency brings, and counts as waiting until then", func() {
		has := fmt.Sprintf(`.Capabilities.APIVersions.Has "%s.example.com/v1"`, s.ns)
		adapts := s.submit("adapts", dependsOn("base"), helmBundle(chartFiles(chartObject("ConfigMap", "shop", `data: {greeting: "{{ `+has+` }}"}`)), ""))
		insists := s.submit("insists", dependsOn("base"), helmBundle(chartFiles(`{{ if not (`+has+`) }}{{ fail "no widgets" }}{{ end }}`, generator()), "release: insists"))
		s.reports(adapts, "Progressing", "True WaitingForDependency")
		s.reports(insists, "Progressing", "True WaitingForDependency", "no widgets")
		s.reports(insists, "Applied", "True")
		s.applied("base", widgetCRD)
		s.succeeds(adapts)
		s.succeeds(insists)
		Expect(s.field(cm, greeting)()).To(Equal("true"))
		Expect(s.events()).NotTo(ContainElement(HavePrefix("WorkFailed")))
	})

	It("applies a chart's CRDs before its hooks, and keeps them up to date", func() {
		s.allowAll()
		files := chartFiles(s.expand(with(widget("size: 1"), "annotations: {helm.sh/hook: pre-install}")), greeter())
		files["crds/widgets.yaml"] = s.expand(widgetCRD)
		work := s.applied("w", helmBundle(files, ""))
		Expect(s.live(widget(""))).NotTo(BeNil())
		files["crds/widgets.yaml"] = s.expand(with(widgetCRD, "labels: {version: two}"))
		s.revise(work, helmBundle(files, ""))
		s.becomes(widgetCRD, "{.metadata.labels.version}", "two")
	})

	It("passes an object from a deleted work to a chart that is still being rendered", func() {
		old := s.applied("old", cm)
		same := s.unmoved(uid, cm)
		work := s.submit("w", helmBundle(chartFiles(greeter(), `{{ range until 3000 }}{{ range until 3000 }}{{ end }}{{ end }}`), ""))
		s.remove(old)
		s.succeeds(work)
		same()
	})

	It("fails the carrier whose values break another work's chart", func() {
		s.applied("w", label("app", "shop"), helmBundle(chartFiles(greeter(), `{{ if eq .Values.greeting "bad" }}{{ fail "bad greeting" }}{{ end }}`), ""))
		carrying := func(greeting string) string {
			return overrideSet("s", "works: {matchLabels: {app: shop}}", helmValues("greet", "greeting: "+greeting))
		}
		carrier := s.applied("carrier", carrying("good"))
		s.becomes(cm, greeting, "good")
		s.revise(carrier, carrying("bad"))
		s.reports(carrier, "Degraded", "True", "bad greeting")
	})
}
