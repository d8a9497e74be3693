package chart_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

const (
	db         = "Secret/db"
	drawOnce   = "{{- $password := randAlphaNum 16 }}\n"
	lookupOnce = `{{- $old := lookup "v1" "Secret" "store" "db" }}
{{- $password := $old | dig "data" "password" "" | b64dec | default (randAlphaNum 16) }}
`
	dbSecret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {user: admin, password: {{ quote $password }} }"
)

func TestEveryVaryingFunctionIsKept(t *testing.T) {
	for _, call := range []string{
		"randAlphaNum 12", "randAlpha 1", "randAscii 20", "randNumeric 1", "randBytes 32", "randInt 0 2", "uuidv4", `shuffle "ab"`,
		`genPrivateKey "ecdsa"`, `(genCA "a" 1).Cert`, `(genSelfSignedCert "a" nil nil 1).Key`,
		`(genSelfSignedCertWithKey "a" nil nil 1 (genPrivateKey "ed25519")).Cert`, `bcrypt "a"`, `htpasswd "a" "b"`, `encryptAES "a" "b"`,
		"now", `now | date "2006"`, `now | date "Mon"`, "now | unixEpoch", `date "01" ""`, `dateInZone "02" nil "UTC"`, `htmlDate ""`, "ago 0",
		`durationRound (toDate "2006" "2020")`, "randAlphaNum 9 | sha256sum", "randAlpha 9 | lower",
	} {
		t.Run(call, func(t *testing.T) {
			s := newSite(t, templates(manifest("Secret", "db", "data: {fixed: YQ==, a: {{ "+call+" | toString | b64enc | quote }} }")))
			first := s.apply()
			s.Expect(first.marks[db].Random).To(And(ContainElement("/data/a"), Not(ContainElement("/data/fixed"))))
			s.Expect(first.annotation(v1alpha1.GeneratedKeysKey)).To(Equal("a"))
			s.Expect(s.render().lines).To(Equal(first.lines))
		})
	}
}

func TestWhatIsNotRandom(t *testing.T) {
	s := newSite(t, templates(manifest("ConfigMap", "a", `data:
  unused: "{{ $_ := randAlpha 3 }}"
  keys: {{ keys .Values | join "" | quote }}
  values: {{ values .Values | join "" | quote }}
  date: {{ dateInZone "2006-01-02" (toDate "2006-01-02" "2020-05-06") "Local" | quote }}`)))
	r := s.values("{e: 5, d: 4, c: 3, b: 2, a: 1}").render()
	s.Expect(r.at("ConfigMap/a", "data")).To(Equal(map[string]any{"unused": "", "keys": "abcde", "values": "12345", "date": "2020-05-06"}))
	s.Expect(r.marks["ConfigMap/a"].Random).To(BeEmpty())
	s.Expect(s.asked).To(BeEmpty())
}

func TestFieldsThatMixConstantsAndRandomStrings(t *testing.T) {
	// In the template, P and Q are random. In what is wanted, ? is a fresh string.
	const p, q = "Old1Old1Old1Old1", "Two2Two2Two2Two2"
	for name, c := range map[string]struct{ template, live, want string }{
		"a new host":               {"db://u:P@new", "db://u:" + p + "@old", "db://u:" + p + "@new"},
		"a new user and host":      {"db://v:P@new", "db://u:" + p + "@old", "db://v:" + p + "@new"},
		"a new prefix":             {"Bearer P", p, "Bearer " + p},
		"a removed line":           {"a=P\nc=3", "a=" + p + "\nb=2\nc=3", "a=" + p + "\nc=3"},
		"swapped lines":            {"two=Q\none=P\n", "one=" + p + "\ntwo=" + q + "\n", "two=" + q + "\none=" + p + "\n"},
		"a new random line":        {"one=P\ntwo=Q\n", "one=" + p + "\n", "one=" + p + "\ntwo=?\n"},
		"adjacent strings":         {"PQ", p + q, p + q},
		"a constant of that shape": {"u: administrator123\np: P\nx: 2", "u: administrator123\np: " + p, "u: administrator123\np: " + p + "\nx: 2"},
		"a chosen password":        {"P", "hunter2", "hunter2"},
		"a chosen one among text":  {"p: P\nu: administrator123", "p: hunter2\nu: administrator123", "p: hunter2\nu: administrator123"},
		"a chosen one and a host":  {"db://u:P@new", "db://u:hunter2@old", "db://u:hunter2@old"},
		"two that fit alike":       {"x P y", "a " + p + " b " + q + " c", "a " + p + " b " + q + " c"},
	} {
		for _, form := range []string{"stringData: {a: {{ %s | quote }} }", "data: {a: {{ %s | b64enc | quote }} }"} {
			t.Run(name, func(t *testing.T) {
				format := strings.NewReplacer("P", "%[1]s", "Q", "%[2]s").Replace(c.template)
				text := fmt.Sprintf("printf %q (randAlphaNum 16) (randAlphaNum 16)", format)
				s := newSite(t, templates(manifest("Secret", "db", fmt.Sprintf(form, text))))
				s.put(manifest("Secret", "db", "data: {a: "+encode(c.live)+"}"))
				s.Expect(s.render().data(db, "a")).To(MatchRegexp("^" + strings.ReplaceAll(c.want, "?", `\w{16}`) + "$"))
			})
		}
	}
}

// Lines of a file and items of a list come, go and move, and each random string stays with its name.
func TestRandomStringsSurviveEdits(t *testing.T) {
	content := templates(`{{- $drawn := dict }}{{ range .Values.random }}{{ $_ := set $drawn . (randAlphaNum 20) }}{{ end }}
{{- define "line" }}{{ .name }}={{ get .drawn .name | default .constant }}{{ end }}
{{- $lines := list }}{{ range .Values.names }}
{{- $lines = append $lines (include "line" (dict "name" . "drawn" $drawn "constant" $.Values.constant)) }}{{ end }}
apiVersion: v1
kind: Pod
metadata: {name: a}
{{- if eq .Values.form "file" }}
spec: {{ join "\n" $lines | quote }}
{{- else if eq .Values.form "args" }}
spec: {{ toJson $lines }}
{{- else }}
spec:
{{- range $lines }}
- { {{ $.Values.form }}: {{ splitList "=" . | first }}, value: {{ splitList "=" . | last | quote }} }
{{- end }}{{ end }}`)
	rapid.Check(t, func(t *rapid.T) {
		s := newSite(t, content)
		form := rapid.SampledFrom([]string{"file", "args", "name", "key"}).Draw(t, "form")
		random := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"token", "db_token", "salt"}), 1, 3, rapid.ID).Draw(t, "random")
		var kept map[string]string
		for range 3 {
			names := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"host", "port", "token_file"}), rapid.ID).Draw(t, "constants")
			names = rapid.Permutation(slices.Concat(names, random)).Draw(t, "order")
			constant := rapid.StringMatching(`[a-z.]{1,20}`).Draw(t, "constant")
			r := s.values(fmt.Sprintf("{form: %s, constant: %q, random: [%s], names: [%s]}",
				form, constant, strings.Join(random, ","), strings.Join(names, ","))).apply()
			got := map[string]string{}
			for i, name := range names {
				switch form {
				case "file":
					got[name] = strings.TrimPrefix(strings.Split(r.at("Pod/a", "spec").(string), "\n")[i], name+"=")
				case "args":
					got[name] = strings.TrimPrefix(r.at("Pod/a", "spec", fmt.Sprint(i)).(string), name+"=")
				default:
					got[name] = r.at("Pod/a", "spec", fmt.Sprint(i), "value").(string)
				}
			}
			if kept == nil {
				kept = got
			}
			for _, name := range names {
				if slices.Contains(random, name) {
					s.Expect(got[name]).To(And(HaveLen(20), Equal(kept[name])), name)
				} else {
					s.Expect(got[name]).To(Equal(constant), name)
				}
			}
			s.Expect(s.render().lines).To(Equal(r.lines))
		}
	})
}

func TestNewFieldsGetTheKeptString(t *testing.T) {
	s := newSite(t, templates(drawOnce+dbSecret))
	s.put(manifest("Secret", "db", "stringData: {password: Hunter2}"))
	r := s.chart(templates(drawOnce+manifest("Secret", "app", `stringData:
  url: db://u:{{ $password }}@host
  encoded: key={{ b64enc $password }}
  lower: {{ lower $password | quote }}
  basic: {{ printf "u:%s" $password | b64enc | printf "auth=%s" }}
  hash: {{ bcrypt $password }}`), dbSecret)).render()

	s.Expect(r.data(db, "password")).To(Equal("Hunter2"))
	s.Expect(r.at("Secret/app", "stringData")).To(And(
		HaveKeyWithValue("url", "db://u:Hunter2@host"), HaveKeyWithValue("encoded", "key="+encode("Hunter2")),
		HaveKeyWithValue("lower", "hunter2"), HaveKeyWithValue("basic", "auth="+encode("u:Hunter2"))))
	s.Expect(bcrypt.CompareHashAndPassword([]byte(r.data("Secret/app", "hash")), []byte("Hunter2"))).To(Succeed())
}

func TestAChangedPasswordIsHashedAgain(t *testing.T) {
	s := newSite(t, templates(manifest("Secret", "db", `data:
  hash: {{ bcrypt .Values.password | b64enc }}
  auth: {{ htpasswd "admin" .Values.password | b64enc }}
  sealed: {{ encryptAES "key" .Values.password | b64enc }}`)))
	first := s.values("password: one").apply()
	second := s.values("password: two").apply()
	s.Expect(bcrypt.CompareHashAndPassword([]byte(second.data(db, "hash")), []byte("two"))).To(Succeed())
	s.Expect(second.data(db, "auth")).NotTo(Equal(first.data(db, "auth")))
	s.Expect(second.data(db, "sealed")).NotTo(Equal(first.data(db, "sealed")))
	s.Expect(s.render().lines).To(Equal(second.lines))
}

func TestCertificates(t *testing.T) {
	s := newSite(t, templates(`{{- $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
{{- range .Values.hosts }}{{ $cert := genSignedCertWithKey . nil (list .) 1 $ca (genPrivateKey "ecdsa") }}
---
`+manifest("Secret", "{{ . }}", "data: {crt: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }} }")+"\n{{- end }}",
		manifest("Secret", "ca", "data: {key: {{ b64enc $ca.Key }} }"),
		manifest("Webhooks", "all", "webhooks:\n{{- range .Values.hosts }}\n- {name: {{ . }}, caBundle: {{ b64enc $ca.Cert }} }\n{{- end }}")))
	trusted := func(r result, hosts ...string) {
		for i, host := range hosts {
			r.objects["Secret/bundle"] = map[string]any{"data": r.at("Webhooks/all", "webhooks", fmt.Sprint(i))}
			roots := x509.NewCertPool()
			s.Expect(roots.AppendCertsFromPEM([]byte(r.data("Secret/bundle", "caBundle")))).To(BeTrue())
			pair, err := tls.X509KeyPair([]byte(r.data("Secret/"+host, "crt")), []byte(r.data("Secret/"+host, "key")))
			s.Expect(err).NotTo(HaveOccurred())
			s.Expect(pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})).NotTo(BeEmpty())
		}
	}
	first := s.values("hosts: [b]").apply()
	second := s.values("hosts: [a, b]").apply()
	trusted(second, "a", "b")
	s.Expect(second.objects["Secret/b"]).To(Equal(first.objects["Secret/b"]))

	s.request.Release.Regenerate = map[string]int64{"b": 1}
	third := s.apply()
	trusted(third, "a", "b")
	s.Expect(third.data("Secret/b", "key")).NotTo(Equal(second.data("Secret/b", "key")))
	s.Expect(s.render().lines).To(Equal(third.lines))
}

func TestARandomNameIsNewEachTime(t *testing.T) {
	s := newSite(t, templates(drawOnce+`{{- $name := printf "job-%s" (uuidv4 | trunc 8) }}`+"\n"+dbSecret,
		manifest("Job", "{{ $name }}", "data: {password: {{ quote $password }} }"),
		manifest("ConfigMap", "a", "data: {both: 'run {{ $name }} with {{ $password }}'}")))
	first, second := s.apply(), s.apply()
	job := second.keys[2]
	s.Expect(job).NotTo(Equal(first.keys[2]))
	s.Expect(second.data(job, "password")).To(Equal(first.data(db, "password")))
	s.Expect(second.data("ConfigMap/a", "both")).To(Equal("run " + strings.TrimPrefix(job, "Job/") + " with " + first.data(db, "password")))
	s.Expect(second.marks[job].Random).To(ContainElement("/metadata/name"))
}

func TestWhereOldValuesComeFrom(t *testing.T) {
	s := newSite(t, templates(drawOnce+dbSecret))
	first := s.render()
	s.request.Previous = first.Expansion
	s.Expect(s.render().lines).To(Equal(first.lines), "the object is absent")

	s.put(manifest("Secret", "db", "stringData: {user: admin}"))
	s.Expect(s.render().lines).To(Equal(first.lines), "the object lacks the field")

	s.put(manifest("Secret", "db", "data: {password: "+encode("\xff\x00")+"}"))
	s.Expect(s.render().data(db, "password")).To(Equal("\xff\x00"), "the live value wins, and needn't be text")

	s.forbidden[db] = true
	s.Expect(s.failure()).To(MatchError(ContainSubstring("all.yaml has random values, and keeping them takes reading its Secret: the executor may not")))

	s.chart(templates(manifest("Secret", "db", "stringData: {user: admin}")))
	s.Expect(s.render().data(db, "user")).To(Equal("admin"), "nothing is random, so nothing need be read")
}

func TestGeneratedKeys(t *testing.T) {
	for name, draw := range map[string]string{"drawn": drawOnce, "looked up": lookupOnce} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, templates(draw+dbSecret))
			first := s.apply()
			s.Expect(first.annotation(v1alpha1.GeneratedKeysKey)).To(Equal("password"))
			s.Expect(s.apply().lines).To(Equal(first.lines))

			s.chart(templates(`{{- $password := .Values.password }}` + "\n" + dbSecret))
			s.Expect(s.values(fmt.Sprintf("password: %q", first.data(db, "password"))).apply().lines).To(Equal(first.lines))
			s.Expect(s.values("password: chosen").apply().annotation(v1alpha1.GeneratedKeysKey)).To(BeNil())

			s.put(manifest("Secret", "db", "stringData: {user: admin, password: helms}"))
			taken := s.chart(templates(draw + dbSecret)).render()
			s.Expect(taken.data(db, "password")).To(Equal("helms"))
			s.Expect(taken.annotation(v1alpha1.GeneratedKeysKey)).To(Equal("password"))
		})
	}
}

func TestRegenerate(t *testing.T) {
	for name, draw := range map[string]string{"drawn": drawOnce, "looked up": lookupOnce} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, templates(draw+dbSecret,
				manifest("ConfigMap", "url", "data: {url: 'u:{{ $password }}@host'}"), manifest("ConfigMap", "other", "data: {id: {{ uuidv4 }} }")))
			s.put(manifest("Secret", "db", "stringData: {password: helms}"))
			password, id := "helms", ""
			for _, step := range []struct {
				regenerate map[string]int64
				fresh      bool
				mark       string
			}{
				{map[string]int64{"db": 1}, false, "1"},
				{map[string]int64{"db": 1}, false, "1"},
				{map[string]int64{"db": 1, "d*": 3, "x*": 9}, true, "3"},
				{map[string]int64{"db": 3}, false, "3"},
				{nil, false, "3"},
				{map[string]int64{"db": 2}, false, "3"},
				{map[string]int64{"db": 4}, true, "4"},
			} {
				s.request.Release.Regenerate = step.regenerate
				r := s.apply()
				want := Equal(password)
				if step.fresh {
					want = Not(want)
				}
				s.Expect(r.data(db, "password")).To(want, "%v", step)
				s.Expect(r.annotation(v1alpha1.RegeneratedKey)).To(Equal(step.mark))
				s.Expect(id).To(Or(BeEmpty(), Equal(r.data("ConfigMap/other", "id"))))
				password, id = r.data(db, "password"), r.data("ConfigMap/other", "id")
				s.Expect(r.data("ConfigMap/url", "url")).To(Equal("u:" + password + "@host"))
			}
		})
	}
}

func TestRegenerateLeavesAnotherReleasesSecretVisible(t *testing.T) {
	s := newSite(t, templates(lookupOnce+dbSecret))
	password := s.apply().data(db, "password")
	s.request.Release.Name, s.request.Release.Regenerate = "other", map[string]int64{"*": 1}
	r := s.chart(templates(lookupOnce + manifest("ConfigMap", "a", "data: {a: {{ quote $password }} }"))).render()
	s.Expect(r.data("ConfigMap/a", "a")).To(Equal(password))
}

// Such a checksum is of fresh strings at an install, and of the stored ones from then on.
func TestAChecksumOfALookedUpSecretChangesOnlyWithTheInput(t *testing.T) {
	const pod = "Pod/web"
	s := newSite(t, files{
		"templates/db.yaml":  lookupOnce + dbSecret,
		"templates/web.yaml": manifest("Pod", "web", `data: {sum: {{ include "shop/templates/db.yaml" . | sha256sum | quote }} }`),
	})
	installed := s.apply()

	s.request.Unchanged = true
	s.Expect(s.render().lines).To(Equal(installed.lines), "the store is lost")

	s.request.Unchanged, s.request.FirstRender = false, true
	s.put(manifest("Secret", "record", "stringData: {release: "+helmRecord("1.0.0", "null")+"}"))
	s.Expect(s.render().lines).To(Equal(installed.lines), "it is taken over")

	s.Expect(s.values("a: b").render().data(pod, "sum")).NotTo(Equal(installed.data(pod, "sum")))
}
