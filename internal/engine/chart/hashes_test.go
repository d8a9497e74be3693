package chart_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// eachHash runs a test on charts that have a hash of their password in an object of a kind, and the password
// itself only with the value shown.
func eachHash(t *testing.T, kind string, test func(s *site, hash func(result) string, fits func(result) bool)) {
	sum := func(hash, password string) bool {
		return strings.HasPrefix(fmt.Sprintf("%x", sha256.Sum256([]byte(password))), hash)
	}
	salted := func(hash, password string) bool {
		return bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(hash, "admin:")), []byte(password)) == nil
	}
	for expression, fits := range map[string]func(hash, password string) bool{
		"sha256sum $password": sum, "sha256sum $password | trunc 20": sum, "bcrypt $password": salted, `htpasswd "admin" $password`: salted,
	} {
		t.Run(expression, func(t *testing.T) {
			table := map[string]string{"Secret": "stringData", "ConfigMap": "data", "Pod": "data"}[kind]
			s := newSite(t, templates(drawOnce+manifest(kind, "app", table+": {hash: {{ "+expression+" | quote }} }"),
				"{{ if .Values.shown }}\n"+dbSecret+"\n{{ end }}"))
			hash := func(r result) string { return r.at(kind+"/app", table, "hash").(string) }
			test(s, hash, func(r result) bool { return fits(hash(r), r.data(db, "password")) })
		})
	}
}

func TestAHashInAConfigMapFollowsAPasswordThatComesLater(t *testing.T) {
	eachHash(t, "ConfigMap", func(s *site, hash func(result) string, fits func(result) bool) {
		first := s.apply()
		s.Expect(hash(s.apply())).To(Equal(hash(first)))
		r := s.values("shown: true").apply()
		s.Expect(fits(r)).To(BeTrue())
		s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
		s.Expect(s.render().lines).To(Equal(r.lines))

		s.put(first.lines[0])
		again := s.render()
		s.Expect(again.data(db, "password")).To(Equal(r.data(db, "password")))
		s.Expect(fits(again)).To(BeTrue(), "only the Secret was written before the next render")
	})
}

func TestAHashInASecretStaysAndSaysThatItIsOfAnotherPassword(t *testing.T) {
	eachHash(t, "Secret", func(s *site, hash func(result) string, fits func(result) bool) {
		outdated := func(r result) any { return r.at("Secret/app", "metadata", "annotations", v1alpha1.OutdatedFieldKey) }
		first := s.apply()
		for range 2 {
			r := s.values("shown: true").apply()
			s.Expect(hash(r)).To(Equal(hash(first)))
			s.Expect(outdated(r)).To(Equal("/stringData/hash"))
		}
		s.Expect(outdated(s.values("shown: false").render())).To(BeNil(), "the change is undone")

		s.request.Release.Regenerate = map[string]int64{"app": 1}
		s.Expect(fits(s.values("shown: true").apply())).To(BeTrue())
		r := s.render()
		s.Expect(fits(r)).To(BeTrue())
		s.Expect(outdated(r)).To(BeNil())
	})
}

func TestAChecksumElsewhereStaysWhenItsPasswordComes(t *testing.T) {
	eachHash(t, "Pod", func(s *site, hash func(result) string, _ func(result) bool) {
		first := s.apply()
		r := s.values("shown: true").apply()
		s.Expect(hash(r)).To(Equal(hash(first)))
		s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
	})
}
