package chart_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/chart"
)

const (
	drawCA     = `{{- $ca := genCAWithKey "ca" (int (.Values.caDays | default 9)) (genPrivateKey "ecdsa") }}`
	leafArgs   = `(.Values.cn | default "db") (.Values.ips | default list) (.Values.hosts | default (list "a")) (int (.Values.days | default 9))`
	drawSigned = `{{- $cert := genSignedCertWithKey ` + leafArgs + ` $ca (genPrivateKey "ecdsa") }}` + "\n"
	leafSecret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {crt: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }} }"
	caBundle   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: trust}\ndata: {ca: {{ quote $ca.Cert }} }"
	caSecret   = "apiVersion: v1\nkind: Secret\nmetadata: {name: ca}\ndata: {crt: {{ b64enc $ca.Cert }}, key: {{ b64enc $ca.Key }} }"
)

// servesAs checks that a client which has the ConfigMap trust accepts the Secret db for a host.
func (s *site) servesAs(r result, host string) {
	roots := x509.NewCertPool()
	s.Expect(roots.AppendCertsFromPEM([]byte(r.data("ConfigMap/trust", "ca")))).To(BeTrue())
	pair, err := tls.X509KeyPair([]byte(r.data(db, "crt")), []byte(r.data(db, "key")))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})).NotTo(BeEmpty())
	s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
}

func TestACertificateFollowsItsChart(t *testing.T) {
	selfSigned := `{{- $cert := genSelfSignedCertWithKey ` + leafArgs + ` (genPrivateKey "ecdsa") }}{{ $ca := $cert }}` + "\n"
	statedCA := newSite(t, templates(drawCA+"\n"+caSecret)).render()
	stateCA := fmt.Sprintf("{{- $ca := buildCustomCert %q %q }}", statedCA.at("Secret/ca", "data", "crt"), statedCA.at("Secret/ca", "data", "key"))
	for name, c := range map[string]struct {
		content  files
		reissued bool
	}{
		"the CA's key is stored": {templates(drawCA+drawSigned+leafSecret, caBundle, caSecret), true},
		"the CA is stated":       {templates(stateCA+drawSigned+leafSecret, caBundle), true},
		"self-signed":            {templates(selfSigned+leafSecret, caBundle), true},
		"the CA's key is lost":   {templates(drawCA+drawSigned+leafSecret, caBundle), false},
		"it is trimmed":          {templates(drawCA+drawSigned+strings.Replace(leafSecret, "$cert.Cert", "(trim $cert.Cert)", 1), caBundle, caSecret), false},
	} {
		for _, change := range []struct{ before, after, host string }{
			{"{}", "hosts: [a, b]", "b"}, {"hosts: [a, b]", "{}", "a"}, {"{}", "ips: [10.0.0.1]", "10.0.0.1"}, {"{}", "cn: other", "a"}, {"days: -1", "{}", "a"},
		} {
			t.Run(name+", "+change.before+" to "+change.after, func(t *testing.T) {
				s := newSite(t, c.content)
				first := s.values(change.before).apply()
				s.Expect(s.render().lines).To(Equal(first.lines))
				second := s.values(change.after).apply()
				s.Expect(s.render().lines).To(Equal(second.lines))
				s.Expect(second.data(db, "key")).To(Equal(first.data(db, "key")))
				s.Expect(second.objects["Secret/ca"]).To(Equal(first.objects["Secret/ca"]))
				s.Expect(second.at(db, "data")).To(HaveLen(2))
				if c.reissued {
					s.Expect(second.data(db, "crt")).NotTo(Equal(first.data(db, "crt")))
					s.servesAs(second, change.host)
					s.Expect(chart.Restore(engine.Restore{Earlier: first.Expansion}, s.lookup)).NotTo(BeNil())
					return
				}
				s.Expect(second.annotation(v1alpha1.OutdatedFieldKey)).To(Equal("/data/crt"))
				s.Expect(s.values(change.before).render().lines).To(Equal(first.lines), "the change is undone")
				s.request.Release.Regenerate = map[string]int64{"db": 1}
				s.servesAs(s.values(change.after).apply(), change.host)
			})
		}
	}
}

func TestAnExpiredCA(t *testing.T) {
	s := newSite(t, templates(drawCA+drawSigned+leafSecret, caBundle, caSecret))
	first := s.values("caDays: -1").apply()
	second := s.values("{}").apply()
	s.servesAs(second, "a")
	s.Expect(second.objects[db]).To(Equal(first.objects[db]))

	s = newSite(t, templates(drawCA+drawSigned+leafSecret, caBundle))
	s.values("caDays: -1").apply()
	s.Expect(s.values("{}").apply().at("ConfigMap/trust", "metadata", "annotations", v1alpha1.OutdatedFieldKey)).To(Equal("/data/ca"))
}

func TestACertificateAndACAThatDontBelongTogether(t *testing.T) {
	for name, before := range map[string]string{
		"a new certificate":   caBundle,
		"a new bundle":        leafSecret,
		"an indented bundle":  strings.Replace(caBundle, "quote $ca.Cert", "$ca.Cert | trim | indent 2 | quote", 1),
		"a chosen one for it": strings.Replace(leafSecret, "apiVersion", "{{- $cert := genSelfSignedCertWithKey "+leafArgs+" (genPrivateKey \"ecdsa\") }}\napiVersion", 1) + "\n---\n" + caSecret,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, templates(drawCA+drawSigned+before))
			first := s.apply()
			after := []string{drawCA + drawSigned + leafSecret, caBundle}
			switch name {
			case "an indented bundle":
				after[1] = before
			case "a chosen one for it":
				after = append(after, caSecret)
			}
			s.chart(templates(after...))
			for range 2 {
				r := s.apply()
				s.Expect(r.annotation(v1alpha1.OutdatedFieldKey)).To(Equal("/data/crt"))
				s.Expect(first.data(db, "crt")).To(BeElementOf("", r.data(db, "crt")))
			}
			s.request.Release.Regenerate = map[string]int64{"db": 1}
			s.Expect(s.apply().annotation(v1alpha1.OutdatedFieldKey)).To(BeNil())
			s.Expect(s.apply().annotation(v1alpha1.OutdatedFieldKey)).To(BeNil())
		})
	}
}

func TestARandomNameInACertificateIsNoChange(t *testing.T) {
	s := newSite(t, templates(`{{- $cert := genSelfSignedCertWithKey (randAlpha 9) nil (list .Values.host (randAlpha 9)) 9 (genPrivateKey "ecdsa") }}`+"\n"+leafSecret))
	first := s.values("host: a").apply()
	s.Expect(s.render().lines).To(Equal(first.lines))
	s.Expect(s.values("host: b").render().annotation(v1alpha1.OutdatedFieldKey)).To(Equal("/data/crt"))
}

func TestAChosenSelfSignedCertificateIsNotSignedAgain(t *testing.T) {
	// As with openssl req -x509, the chosen one is a CA.
	s := newSite(t, templates(drawCA+"{{ $cert := $ca }}\n"+leafSecret))
	chosen := s.apply()
	s.chart(templates(`{{- $cert := genSelfSignedCertWithKey ` + leafArgs + ` (genPrivateKey "ecdsa") }}` + "\n" + leafSecret))
	s.Expect(s.render().at(db, "data")).To(Equal(chosen.at(db, "data")))
}

func TestABundleOfSeveralCAs(t *testing.T) {
	other := newSite(t, templates(drawCA+"\n"+caBundle)).render().data("ConfigMap/trust", "ca")
	s := newSite(t, templates(drawCA+drawSigned+leafSecret, caBundle))
	both := other + s.apply().data("ConfigMap/trust", "ca")
	s.put(manifest("ConfigMap", "trust", fmt.Sprintf("data: {ca: %q}", both)))
	r := s.render()
	s.Expect(r.data("ConfigMap/trust", "ca")).To(Equal(both))
	s.servesAs(r, "a")
}

func TestASuppliedCertificateMayHaveOtherNames(t *testing.T) {
	selfSigned := `{{- $cert := genSelfSignedCertWithKey ` + leafArgs + ` (genPrivateKey "ecdsa") }}` + "\n"
	for _, draw := range []string{selfSigned, drawCA + drawSigned} {
		for lifetime, outdated := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
			s := newSite(t, templates(draw+leafSecret))
			public, private, err := ed25519.GenerateKey(rand.Reader)
			s.Expect(err).NotTo(HaveOccurred())
			supplied := &x509.Certificate{Subject: pkix.Name{CommonName: "shop"}, DNSNames: []string{"*.example.com"}, NotAfter: time.Now().Add(lifetime)}
			certificate, err := x509.CreateCertificate(rand.Reader, supplied, supplied, public, private)
			s.Expect(err).NotTo(HaveOccurred())
			key, err := x509.MarshalPKCS8PrivateKey(private)
			s.Expect(err).NotTo(HaveOccurred())
			live := s.put(manifest("Secret", "db", fmt.Sprintf("stringData: {crt: %q, key: %q}",
				pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
			for range 2 {
				r := s.apply()
				s.Expect(r.at(db, "data")).To(Equal(live.Object["data"]))
				s.Expect(r.annotation(v1alpha1.OutdatedFieldKey) != nil).To(Equal(outdated))
			}
		}
	}
}
