package chart_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

const list = "ConfigMap/list"

// listChart draws a $password for each user, and has an item for each in the key a of a Secret and of a ConfigMap. With
// the value named, the Secret users has each password under its user's name.
func listChart(item, separator, end string) files {
	text := fmt.Sprintf(`print (join %q $items) %q | quote`, separator, end)
	return templates(`{{- $items := list }}{{ $named := dict }}{{ range $user := .Values.users }}{{ $password := randAlphaNum 16 }}
{{- $items = append $items (`+item+`) }}{{ $_ := set $named $user $password }}{{ end }}
`+manifest("Secret", "db", "stringData: {a: {{ "+text+" }} }"), manifest("ConfigMap", "list", "data: {a: {{ "+text+" }} }"),
		"{{ if .Values.named }}\n"+manifest("Secret", "users", "stringData: {{ toJson $named }}")+"\n{{ end }}")
}

func eachListForm(t *testing.T, test func(s *site, items func(r result, object string) []string)) {
	for _, form := range [][2]string{{"\n", "\n"}, {"\n", ""}, {" ", ""}, {",", ""}} {
		t.Run(fmt.Sprintf("%q", form), func(t *testing.T) {
			test(newSite(t, listChart("$password", form[0], form[1])), func(r result, object string) []string {
				return strings.Split(strings.TrimSuffix(r.data(object, "a"), form[1]), form[0])
			})
		})
	}
}

func TestAListOfBareStringsGrowsAtItsEnd(t *testing.T) {
	eachListForm(t, func(s *site, items func(result, string) []string) {
		had := []string{}
		for i, users := range []string{"a", "a, b", "a, b, c"} {
			r := s.values("users: [" + users + "]").apply()
			s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
			s.Expect(items(r, db)).To(And(HaveLen(i+1), Equal(items(r, list))))
			s.Expect(items(r, db)[:i]).To(Equal(had))
			had = items(r, db)
		}
	})
}

func TestNothingTellsWhichBareStringIsToGo(t *testing.T) {
	eachListForm(t, func(s *site, items func(result, string) []string) {
		first := s.values("users: [a, b, c]").apply()
		for _, users := range []string{"a, c", "b"} {
			r := s.values("users: [" + users + "]").apply()
			for _, object := range []string{db, list} {
				s.Expect(items(r, object)).To(Equal(items(first, object)))
				s.Expect(r.at(object, "metadata", "annotations", v1alpha1.OutdatedFieldKey)).NotTo(BeNil(), "%s with %s", object, users)
			}
		}
		s.Expect(s.values("users: [a, b, c]").render().lines).To(Equal(first.lines), "the change is undone")
	})
}

func TestBareStringsFollowTheirNamedCopies(t *testing.T) {
	eachListForm(t, func(s *site, items func(result, string) []string) {
		passwords := map[string]string{}
		for _, users := range [][]string{{"b"}, {"a", "b"}, {"a", "b", "c"}, {"a", "c"}, {"a"}, {"a", "b", "c"}} {
			r := s.values("{named: true, users: [" + strings.Join(users, ",") + "]}").apply()
			var want []string
			for _, user := range users {
				if passwords[user] == "" {
					passwords[user] = r.data("Secret/users", user)
				}
				s.Expect(want).NotTo(ContainElement(passwords[user]))
				want = append(want, passwords[user])
			}
			s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
			s.Expect(items(r, db)).To(And(Equal(want), Equal(items(r, list))), "%v", users)
		}
	})
}

func TestAFileOfHashesOfRandomPasswordsFollowsItsUsers(t *testing.T) {
	for _, end := range []string{"\n", ""} {
		s := newSite(t, listChart("htpasswd $user $password", "\n", end))
		var last []string
		for _, users := range [][]string{{"a"}, {"x.b"}, {"a", "b"}, {"c", "b"}, {"b"}} {
			r := s.values("{named: true, users: [" + strings.Join(users, ",") + "]}").apply()
			s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
			lines := strings.Fields(r.data(db, "a"))
			s.Expect(lines).To(And(HaveLen(len(users)), Equal(strings.Fields(r.data(list, "a")))))
			for i, user := range users {
				s.Expect(lines[i]).To(HavePrefix(user + ":"))
				s.Expect(bcrypt.CompareHashAndPassword([]byte(lines[i][len(user)+1:]), []byte(r.data("Secret/users", user)))).To(Succeed(), "%s of %v", user, users)
				if at := slices.IndexFunc(last, func(line string) bool { return strings.HasPrefix(line, user+":") }); at >= 0 {
					s.Expect(lines[i]).To(Equal(last[at]))
				}
			}
			last = lines
		}
	}
}

func TestAChosenFileOfHashesStays(t *testing.T) {
	s := newSite(t, fileChart(`{{ htpasswd "admin" (randAlphaNum 16) }}`))
	for chosen, outdated := range map[string]bool{"admin:$apr1$x$y": false, "bob:$apr1$x$y\nadmin:$apr1$x$y\n": false, "bob:$apr1$x$y": true} {
		s.put(manifest("Secret", "db", "data: {a: "+encode(chosen)+"}"))
		r := s.render()
		s.Expect(r.data(db, "a")).To(Equal(chosen))
		s.Expect(r.annotation(v1alpha1.OutdatedFieldKey) != nil).To(Equal(outdated), chosen)
	}
}

func TestAnEncodedHashFollowsItsUserAndPassword(t *testing.T) {
	s := newSite(t, fileChart(`auth: {{ htpasswd .Values.user (.Values.password | default (randAlphaNum 16)) | b64enc }}`))
	line := func(values string) (user, hash string) {
		r := s.values(values).apply()
		s.Expect(r.annotation(v1alpha1.OutdatedFieldKey)).To(BeNil())
		s.Expect(s.render().lines).To(Equal(r.lines))
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.data(db, "a"), "auth: "))
		s.Expect(err).NotTo(HaveOccurred())
		user, hash, _ = strings.Cut(string(decoded), ":")
		return user, hash
	}
	_, first := line("user: a")
	user, hash := line("user: other")
	s.Expect(user + " " + hash).To(Equal("other " + first))
	_, hash = line("{user: other, password: one}")
	s.Expect(bcrypt.CompareHashAndPassword([]byte(hash), []byte("one"))).To(Succeed())
}

func TestAListAmongOtherText(t *testing.T) {
	for _, form := range []string{"keys:{{ range $keys }}\n- {{ . }}{{ end }}", `"keys": {{ toJson $keys }}`, `"keys": {{ toPrettyJson $keys }}`} {
		s := newSite(t, fileChart("{{ $keys := list }}{{ range until (int .Values.count) }}{{ $keys = append $keys (randAlphaNum 16) }}{{ end }}"+
			"salt: {{ randAlpha 9 }}\n{{ if $keys }}"+form+"\n{{ end }}host: {{ .Values.host }}"))
		keys := func(count int, host string, outdated bool) []string {
			r := s.values(fmt.Sprintf("{count: %d, host: %s}", count, host)).apply()
			s.Expect(r.annotation(v1alpha1.OutdatedFieldKey) != nil).To(Equal(outdated), "%d in %s", count, form)
			return regexp.MustCompile(`\w{16}`).FindAllString(r.data(db, "a"), -1)
		}
		two, five := keys(2, "a", false), keys(5, "a", false)
		s.Expect(five).To(And(HaveLen(5), WithTransform(func(all []string) []string { return all[:2] }, Equal(two))), form)
		s.Expect(keys(5, "b", false)).To(Equal(five), form)
		s.Expect(keys(4, "b", true)).To(Equal(five), form)
		s.Expect(keys(1, "b", true)).To(Equal(five), form)
		s.Expect(keys(0, "b", false)).To(BeEmpty(), form)
		s.Expect(keys(5, "b", false)).To(Equal(five), form)
	}
}

func TestAChosenItemOfAListIsNotLost(t *testing.T) {
	s := newSite(t, listChart("$password", "\n", "\n"))
	const chosen = "Old1Old1Old1Old1\nhunter2\n"
	s.put(manifest("Secret", "db", "data: {a: "+encode(chosen)+"}"))
	for users, outdated := range map[string]bool{"a, b": false, "a, b, c": true} {
		r := s.values("users: [" + users + "]").render()
		s.Expect(r.data(db, "a")).To(Equal(chosen))
		s.Expect(r.annotation(v1alpha1.OutdatedFieldKey) != nil).To(Equal(outdated), users)
	}
}

func TestABundleFollowsItsCAs(t *testing.T) {
	s := newSite(t, templates(`{{- $all := "" }}{{ $named := dict }}{{ range .Values.names }}{{ $ca := genCAWithKey . 9 (genPrivateKey "ecdsa") }}
{{- $all = print $all $ca.Cert }}{{ $_ := set $named . $ca.Cert }}{{ end }}
`+manifest("Secret", "db", "stringData: {a: {{ quote $all }} }"), manifest("Secret", "users", "stringData: {{ toJson $named }}")))
	for _, names := range [][]string{{"b"}, {"b", "c"}, {"a", "b", "c"}, {"a", "c"}, {"c"}} {
		r, want := s.values("names: ["+strings.Join(names, ",")+"]").apply(), ""
		for _, name := range names {
			want += r.data("Secret/users", name)
		}
		s.Expect(r.data(db, "a")).To(Equal(want), "%v", names)
		s.Expect(r.lines).NotTo(ContainElement(ContainSubstring(v1alpha1.OutdatedFieldKey)))
	}
}

// A user is added or removed anywhere in a file whose passwords' lines are alike, and the others keep theirs.
func TestAPasswordStaysWithItsEntry(t *testing.T) {
	for _, entry := range []string{
		"- name: U\n  password: P\n", "- password: P\n  username: U\n", "- auth:\n    password: P\n  name: U\n", "U:\n  password: P\n",
		"[U]\npassword=P\n", `{"name":"U","password":"P"},`, `{"password":"P","user":"U"},`, "U=P\n",
	} {
		t.Run(entry, rapid.MakeCheck(func(t *rapid.T) {
			text := strings.NewReplacer("U", "{{ . }}", "P", "{{ randAlphaNum 20 }}").Replace(entry)
			s := newSite(t, fileChart("users:\n{{ range .Values.users }}"+text+"{{ end }}"))
			passwords := func(users []string) []string {
				r := s.values("users: [" + strings.Join(users, ",") + "]").apply()
				s.Expect(r.annotation(v1alpha1.OutdatedFieldKey)).To(BeNil())
				return regexp.MustCompile(`\w{20}`).FindAllString(r.data(db, "a"), -1)
			}
			users := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"al", "bo", "carol", "administrator", "eve"}), 2, 5, rapid.ID).Draw(t, "users")
			at := rapid.IntRange(0, len(users)-1).Draw(t, "at")
			without := func(all []string) []string { return slices.Delete(slices.Clone(all), at, at+1) }
			fewer := passwords(without(users))
			all := passwords(users)
			s.Expect(without(all)).To(Equal(fewer))
			s.Expect(passwords(without(users))).To(Equal(fewer))
			s.Expect(passwords(users)).To(Equal(all))
		}))
	}
}

func TestAllTextAroundAStringIsRemoved(t *testing.T) {
	s := newSite(t, fileChart("{{ .Values.scheme }}{{ randAlphaNum 16 }}"))
	first := s.values("scheme: 'Bearer '").apply()
	r := s.values("scheme: ''").apply()
	s.Expect("Bearer " + r.data(db, "a")).To(Equal(first.data(db, "a")))
	s.Expect(r.annotation(v1alpha1.OutdatedFieldKey)).To(BeNil())
}

// Each round takes a line from a file, then half of them, and brings all back.
func BenchmarkEditingAFileOfRandomStrings(b *testing.B) {
	for name, line := range map[string]string{"named": "user{{ . }}=", "alike": "- name: user{{ . }}\n  password: ", "bare": ""} {
		for _, count := range []int{100, 300, 1000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				s := newSite(b, fileChart("{{ range until (int .Values.count) }}"+line+"{{ randAlphaNum 16 }}\n{{ end }}"))
				s.values(fmt.Sprint("count: ", count)).apply()
				for b.Loop() {
					for _, lines := range []int{count - 1, count / 2, count} {
						s.values(fmt.Sprint("count: ", lines)).apply()
					}
				}
			})
		}
	}
}
