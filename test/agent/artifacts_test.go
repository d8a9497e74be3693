package agent_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/registry"
)

// ociBundle is a Bundle named shop that is pulled with the Secret "registry".
func ociBundle(image, fields string) string {
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {oci: {image: %q, pullSecret: {namespace: $ns, name: registry}}, %s}}", image, fields)
}

func (s *scene) artifactSpecs() {
	cm := configMap("shop", "")
	var source *registry.Registry
	var pullSecret string
	push := func(value string) string {
		return must.Get(source.PushManifests("shop", map[string]string{"cm.yaml": s.expand(configMap("shop", "greeting: "+value))}))
	}
	BeforeEach(func() {
		source = must.Get(registry.Start(registry.Options{}))
		DeferCleanup(source.Close)
		pullSecret = secret("registry", fmt.Sprintf(".dockerconfigjson: %q, ca.crt: %q", source.DockerConfig(), source.CA))
	})

	It("pulls a chart once its pull secret is there, and needs no registry for a revision that is stored", func() {
		image := must.Get(source.PushChart("charts/shop", chartfile.Archive(chartFiles(greeter(), generator()))))
		release := func(greeting string) string {
			return ociBundle(image, "helm: {namespace: $ns, "+values("greeting: "+greeting)+"}")
		}
		work := s.submit("w", release("one"))
		s.reports(work, "Progressing", "True Applying", "the pull secret $ns/registry does not exist")
		s.create(pullSecret)
		s.succeeds(work)
		s.isStored(work)
		s.revise(work, release("two"), deployment("web", "unpullable", 1))
		s.becomes(cm, greeting, "two")
		s.isStored(work)

		source.SetFault(registry.Down)
		requests := source.Requests()
		s.stop()
		s.delete(cm)
		s.start()
		s.becomes(cm, greeting, "two")
		Expect(source.Requests()).To(Equal(requests))
		s.revise(work, release("one"))
		s.succeeds(work)
		s.becomes(cm, greeting, "one")
		s.keepsSecret(source.Password)
	})

	It("keeps what a later revision generated when it goes back to the healthy one without the registry", func() {
		s.create(pullSecret)
		login, later := secret("login", ""), `{{ if eq .Values.greeting "two" }}`
		image := must.Get(source.PushChart("charts/shop", chartfile.Archive(chartFiles(greeter(), chartObject("Secret", "login",
			`stringData: { `+later+`token: "{{ randAlphaNum 20 }}", {{ end }}config: "user: u\n`+later+`salt: {{ randAlphaNum 20 }}{{ end }}"}`)))))
		release := func(greeting string) string {
			return ociBundle(image, "helm: {namespace: $ns, "+values("greeting: "+greeting)+"}")
		}
		work := s.applied("w", release("one"))
		s.isStored(work)
		s.revise(work, release("two"), deployment("web", "unpullable", 1))
		s.becomes(cm, greeting, "two")
		s.isStored(work)
		generated, sameToken := s.field(login, data)(), s.unmoved("{.data.token}", login)

		source.SetFault(registry.Down)
		s.revise(work, release("one"))
		s.succeeds(work)
		Expect(s.plainValue(login, "config")()).To(Equal("user: u\n"))
		sameToken()

		source.SetFault(registry.None)
		s.revise(work, release("two"))
		s.succeeds(work)
		Expect(s.field(login, data)()).To(Equal(generated))
	})

	It("doesn't go back over a stated password without the registry, and says why", func() {
		s.create(pullSecret)
		login := secret("login", "")
		image := must.Get(source.PushChart("charts/shop", chartfile.Archive(chartFiles(
			chartObject("Secret", "login", `stringData: {password: "{{ .Values.password | default (randAlphaNum 20) }}"}`)))))
		release := func(text string) string { return ociBundle(image, "helm: {namespace: $ns, "+values(text)+"}") }
		work := s.applied("w", release("{}"))
		s.isStored(work)
		s.revise(work, release("password: chosen"), deployment("web", "unpullable", 1))
		Eventually(s.plainValue(login, "password")).Should(Equal("chosen"))
		s.isStored(work)
		same := s.unmoved(password, login)

		source.SetFault(registry.Down)
		s.revise(work, release("{}"))
		s.reports(work, "Progressing", "True", image, "the stored revision can't serve instead", "newer values")
		source.SetFault(registry.None)
		s.succeeds(work)
		same()
	})

	DescribeTable("holds the work while a pull fails, and tries again", func(fault registry.Fault, kind string) {
		s.create(pullSecret)
		work := s.applied("w", ociBundle(push("one"), ""), configMap("dropped", ""))
		source.SetFault(fault)
		image := push("two")
		s.revise(work, ociBundle(image, ""))
		s.reports(work, kind, "True", "Bundle shop: ", image)
		Expect(s.live(configMap("dropped", ""))).NotTo(BeNil())
		source.SetFault(registry.None)
		s.succeeds(work)
		s.becomes(cm, greeting, "two")
		s.keepsSecret(registry.Private)
	},
		Entry("for too many requests", registry.TooManyRequests, "Progressing"),
		Entry("half way", registry.Truncate, "Progressing"),
		Entry("for a wrong digest", registry.Corrupt, "Degraded"),
	)

	It("is Degraded once a registry has been away for long", func() {
		s.config.Fetch.Patience = 300 * time.Millisecond
		s.restart()
		s.create(pullSecret)
		source.SetFault(registry.Unavailable)
		s.reports(s.submit("w", ociBundle(push("one"), "")), "Degraded", "True", "503")
	})

	It("lets other works go on, and the work be corrected or deleted, while a registry hangs", func() {
		s.config.Fetch.Wait = 300 * time.Millisecond
		s.restart()
		s.create(pullSecret)
		other := s.applied("other", configMap("other", ""))
		source.SetFault(registry.Hang)
		corrected, deleted := s.submit("corrected", ociBundle(push("one"), "")), s.submit("deleted", ociBundle(push("two"), ""))
		s.reports(corrected, "Progressing", "True Applying", "waiting for the pull of "+source.Host)
		s.remove(other)
		s.remove(deleted)
		s.revise(corrected, cm)
		s.succeeds(corrected)
	})

	It("pulls from the registry that a rule names for this cluster", func() {
		s.create(pullSecret)
		image := strings.Replace(push("one"), source.Host, "registry.invalid", 1)
		s.applied("w", ociBundle(image, ""), overrideSet("s", "", fmt.Sprintf(
			"{name: mirror, resources: [{group: bespoke.dev, resource: bundles, name: '*'}], imagePaths: [/spec/oci/image], images: [{from: registry.invalid, to: %q}]}", source.Host)))
		s.becomes(cm, greeting, "one")
	})

	It("sends no pull secret that the executor may not read", func() {
		s.create(pullSecret)
		s.empower(mayManageConfig)
		work := s.submit("w", asRobot(), ociBundle(push("one"), ""))
		s.reports(work, "Degraded", "True", "the pull secret $ns/registry can't be read", "may not get it")
		Expect(source.Requests()).To(BeZero())
	})
}
