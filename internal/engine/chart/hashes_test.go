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

// place is a field of an object named app, with %s for its value.
type place struct {
	kind, rest string
	path       []string
}

func inTable(kind, table string) place {
	return place{kind, table + ": {hash: %s}", []string{table, "hash"}}
}

// eachHash runs a test on charts that have a hash of their password in a place, and the password
// itself only with the value shown.
func eachHash(t *testing.T, in place, test func(s *site, hash func(result) string, fits func(result) bool)) {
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
			s := newSite(t, templates(drawOnce+manifest(in.kind, "app", fmt.Sprintf(in.rest, "{{ "+expression+" | quote }} ")),
				"{{ if .Values.shown }}\n"+dbSecret+"\n{{ end }}"))
			hash := func(r result) string { return r.at(in.kind+"/app", in.path...).(string) }
			test(s, hash, func(r result) bool { return fits(hash(r), r.data(db, "password")) })
		})
	}
}

func TestAHashOutsideASecretFollowsAPasswordThatComesLater(t *testing.T) {
	test := func(s *site, hash func(result) string, fits func(result) bool) {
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
	}
	eachHash(t, inTable("ConfigMap", "data"), test)
	eachHash(t, inTable("Pod", "spec"), test)
}

func TestAHashInAnyKindFollowsARegeneratedPassword(t *testing.T) {
	eachHash(t, inTable("Pod", "spec"), func(s *site, hash func(result) string, fits func(result) bool) {
		first := s.values("shown: true").apply()
		s.request.Release.Regenerate = map[string]int64{"db": 1}
		r := s.apply()
		s.Expect(hash(r)).NotTo(Equal(hash(first)))
		s.Expect(fits(r)).To(BeTrue())
		s.Expect(hash(s.render())).To(Equal(hash(r)))
	})
}

func TestAHashInASecretStaysAndSaysThatItIsOfAnotherPassword(t *testing.T) {
	eachHash(t, inTable("Secret", "stringData"), func(s *site, hash func(result) string, fits func(result) bool) {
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

func TestAChecksumInAnAnnotationOrLabelStaysWhenItsPasswordComes(t *testing.T) {
	test := func(s *site, hash func(result) string, _ func(result) bool) {
		first := s.apply()
		r := s.values("shown: true").apply()
		s.Expect(hash(r)).To(Equal(hash(first)))
		s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
	}
	for _, table := range []string{"annotations", "podAnnotations", "matchLabels", "selector"} {
		eachHash(t, place{"Pod", "spec: {" + table + ": {hash: %s}}", []string{"spec", table, "hash"}}, test)
	}
	eachHash(t, place{
		"Pod", "spec: {selector: {matchExpressions: [{key: hash, operator: In, values: [%s]}]}}",
		[]string{"spec", "selector", "matchExpressions", "0", "values", "0"},
	}, test)
}
