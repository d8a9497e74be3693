package agent_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/must"
)

// plainValue returns a key of a live Secret.
func (s *scene) plainValue(object, key string) func() string {
	return func() string {
		return string(must.Get(base64.StdEncoding.DecodeString(s.field(object, "{.data."+key+"}")())))
	}
}

func (s *scene) generatedSpecs() {
	login := secret("login", "")

	It("keeps a generated key that a slip in the values drops from its Secret", func() {
		files := chartFiles(chartObject("Secret", "login", `stringData: { {{ if ne .Values.greeting "slip" }}password: "{{ randAlphaNum 20 }}", {{ end }}user: u}`))
		work := s.applied("w", helmBundle(files, ""))
		same := s.unmoved(password, login)
		for _, fields := range []string{values("greeting: slip"), ""} {
			s.revise(work, helmBundle(files, fields))
			s.succeeds(work)
			same()
		}
		s.revise(work, helmBundle(files, values("greeting: slip")+", regenerate: {login: 1}"))
		s.becomes(login, data, `{"user":"dQ=="}`)
	})

	It("brings back a random line that a slip in the values drops from a file, without the store", func() {
		files := chartFiles(chartObject("Secret", "login", `stringData: {config: "user: u\n{{ if ne .Values.greeting "slip" }}password: {{ randAlphaNum 20 }}\n{{ end }}"}`))
		work := s.applied("w", helmBundle(files, ""))
		first := s.field(login, data)()
		s.revise(work, helmBundle(files, values("greeting: slip")))
		s.succeeds(work)
		Expect(s.plainValue(login, "config")()).To(Equal("user: u\n"))
		s.isStored(work)
		s.stop()
		for _, stored := range s.storedSecrets(work) {
			Expect(s.spoke.Client.Delete(s.ctx, &stored)).To(Succeed())
		}
		s.start()
		s.revise(work, helmBundle(files, ""))
		s.succeeds(work)
		Expect(s.field(login, data)()).To(Equal(first))
	})

	It("keeps a generated key that the stored render is too old to have", func() {
		files := chartFiles(chartObject("Secret", "login", `stringData: { {{ if eq .Values.greeting "two" }}password: "{{ randAlphaNum 20 }}", {{ end }}user: "{{ .Values.greeting }}"}`))
		work := s.applied("w", helmBundle(files, values("greeting: one")))
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		early := s.storedSecrets(work)
		s.revise(work, helmBundle(files, values("greeting: two")))
		s.succeeds(work)
		same := s.unmoved(password, login)
		s.stop()
		for _, stored := range s.storedSecrets(work) {
			Expect(s.spoke.Client.Delete(s.ctx, &stored)).To(Succeed())
		}
		for _, stored := range early {
			stored.UID, stored.ResourceVersion = "", ""
			Expect(s.spoke.Client.Create(s.ctx, &stored)).To(Succeed())
		}
		s.revise(work, helmBundle(files, values("greeting: one")))
		s.start()
		s.succeeds(work)
		Expect(s.plainValue(login, "user")()).To(Equal("one"))
		same()
	})

	It("brings back a random line that a rollback drops from a file", func() {
		files := chartFiles(chartObject("Secret", "login",
			`stringData: {config: "salt: {{ randAlphaNum 20 }}\n{{ if eq .Values.greeting "two" }}password: {{ randAlphaNum 20 }}\n{{ end }}"}`))
		work := s.applied("w", rollsBack(), helmBundle(files, ""))
		s.isStored(work)
		s.revise(work, rollsBack(), helmBundle(files, values("greeting: two")), deployment("web", "unpullable", 1))
		Eventually(s.plainValue(login, "config")).Should(ContainSubstring("password"))
		generated := s.field(login, data)()
		s.amend(work, deadline("1s"))
		s.reports(work, "RolledBack", "True")
		Eventually(s.plainValue(login, "config")).ShouldNot(ContainSubstring("password"))
		s.isStored(work)
		s.restart()
		s.revise(work, helmBundle(files, values("{greeting: two, other: value}")))
		s.succeeds(work)
		Expect(s.field(login, data)()).To(Equal(generated))
	})

	It("applies a changed value beside a hashed random string", func() {
		files := chartFiles(chartObject("Secret", "login", "stringData:\n  config: |\n    cookie: {{ randAlphaNum 32 | sha256sum }}\n    host: {{ .Values.greeting }}"))
		work := s.applied("w", helmBundle(files, values("greeting: one")))
		first := s.plainValue(login, "config")()
		s.revise(work, helmBundle(files, values("greeting: two")))
		s.succeeds(work)
		Expect(s.plainValue(login, "config")()).To(Equal(strings.Replace(first, "host: one", "host: two", 1)))
	})

	It("rolls the pods for a mounted file whose checksum is random, also in a rollback", func() {
		web := podSpec("volumeMounts: [{name: v, mountPath: /v}]", "volumes: [{name: v, secret: {secretName: login}}]")
		files := chartFiles(generator(), strings.NewReplacer("$ns", "'{{ .Release.Namespace }}'", "template: {metadata: {",
			`template: {metadata: {annotations: {checksum: "{{ include "shop/templates/t0.yaml" . | sha256sum }}"}, `).Replace(web))
		rollouts := `{.metadata.annotations.deployment\.kubernetes\.io/revision}`
		work := s.applied("w", rollsBack(), helmBundle(files, values("greeting: one")))
		s.revise(work, rollsBack(), helmBundle(files, values("{greeting: one, other: value}")))
		s.succeeds(work)
		Expect(s.field(web, rollouts)()).To(Equal("1"))
		s.isStored(work)
		s.revise(work, rollsBack(), helmBundle(files, values("greeting: two")), deployment("broken", "unpullable", 1))
		s.becomes(web, rollouts, "2")
		s.amend(work, deadline("1s"))
		s.reports(work, "RolledBack", "True")
		s.becomes(web, rollouts, "3")
	})

	It("fails while a field keeps old text for the sake of its generated part", func() {
		s.create(secret("login", "url: 'db://u:chosen@old'"))
		files := chartFiles(chartObject("Secret", "login", `stringData: {url: "db://u:{{ randAlphaNum 20 }}@{{ .Values.greeting }}"}`))
		work := s.applied("w", helmBundle(files, values("greeting: old")))
		s.revise(work, helmBundle(files, values("greeting: new")))
		s.reports(work, "Degraded", "True", "stringData.url", "helm.regenerate")
		Expect(s.plainValue(login, "url")()).To(Equal("db://u:chosen@old"))
		s.revise(work, helmBundle(files, values("greeting: new")+", regenerate: {login: 1}"))
		s.succeeds(work)
		Expect(s.plainValue(login, "url")()).To(MatchRegexp(`^db://u:\w{20}@new$`))
	})

	It("signs a kept certificate again for a new name, and fails if its CA's key is stored nowhere", func() {
		release := func(host, caKey, fields string) string {
			return helmBundle(chartFiles(`{{ $ca := genCAWithKey "ca" 9 (genPrivateKey "ecdsa") }}`+
				`{{ $cert := genSignedCertWithKey "web" nil (list .Values.greeting) 9 $ca (genPrivateKey "ecdsa") }}`+"\n"+
				chartObject("Secret", "login", `data: {crt: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }}, ca: {{ b64enc $ca.Cert }}`+caKey+` }`)),
				values("greeting: "+host)+fields)
		}
		names := func() []string {
			block, _ := pem.Decode([]byte(s.plainValue(login, "crt")()))
			return must.Get(x509.ParseCertificate(block.Bytes)).DNSNames
		}
		work := s.applied("w", release("one", "", ""))
		s.revise(work, release("two", "", ""))
		s.reports(work, "Degraded", "True", "data.crt", "helm.regenerate")

		const caKey = ", caKey: {{ b64enc $ca.Key }}"
		s.revise(work, release("two", caKey, ", regenerate: {login: 1}"))
		s.succeeds(work)
		Expect(names()).To(ConsistOf("two"))
		same := s.unmoved("{.data.key}{.data.ca}", login)
		s.revise(work, release("three", caKey, ""))
		s.succeeds(work)
		Expect(names()).To(ConsistOf("three"))
		same()
	})

	Describe("in two works with the same release", func() {
		web, copied := strings.Replace(workload("Deployment", "web", "app:1", ""), "image:", "envFrom: [{secretRef: {name: settings}}], image:", 1), secret("copy", "")
		files := chartFiles(`{{ $password := randAlphaNum 20 }}{{ range until 1000 }}{{ range until 1000 }}{{ end }}{{ end }}` + "\n" + strings.Join([]string{
			chartObject("Secret", "login", `stringData: {password: "{{ $password }}", user: "{{ .Values.greeting }}"}`),
			chartObject("Secret", "settings", `stringData: {PASSWORD: "{{ $password }}"}`),
			`{{ if eq .Values.greeting "default" }}` + "\n" + chartObject("Secret", "copy", `stringData: {url: "u:{{ $password }}@db"}`) + "{{ end }}",
			strings.NewReplacer("$ns", "'{{ .Release.Namespace }}'",
				"template: {metadata: {", `template: {metadata: {annotations: {sum: "{{ sha256sum $password }}"}, `).Replace(web),
		}, "\n---\n"))
		special := func(fields string) []string {
			return []string{tier(1), helmBundle(files, values("greeting: special")+fields)}
		}

		DescribeTable("keeps the password, its copies and the pods when the objects change hands", func(regenerate bool) {
			s.stop()
			base, winner := s.submit("base", helmBundle(files, "")), s.submit("special", special("")...)
			s.start()
			s.succeeds(winner)
			s.succeeds(base)
			if regenerate {
				s.revise(winner, special(", regenerate: {login: 1}")...)
				s.succeeds(winner)
			}
			samePassword, sameTemplate := s.unmoved(password, login), s.unmoved("{.spec.template}", web)
			Eventually(s.plainValue(copied, "url")).Should(Equal("u:" + s.plainValue(login, "password")() + "@db"))
			s.remove(winner)
			s.becomes(login, "{.data.user}", encoded("default"))
			s.becomes(web, note("owner-work"), base.Name)
			s.succeeds(base)
			samePassword()
			sameTemplate()
		}, Entry("after both reached a new cluster together", false), Entry("after the winner regenerated it", true))

		It("brings its password back after a plain manifest had another", func() {
			s.applied("base", helmBundle(files, ""))
			first := s.field(login, password)()
			s.remove(s.applied("slip", tier(1), secret("login", "password: other")))
			s.becomes(login, password, first)
		})
	})
}
