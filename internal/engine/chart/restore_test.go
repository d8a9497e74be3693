package chart_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/chart"
)

func TestAnEarlierExpansionLosesNothing(t *testing.T) {
	content := templates(manifest("Secret", "db", `stringData:
  password: {{ randAlphaNum 16 | quote }}
  hash: {{ bcrypt (toString .Values.more) }}
  file: "a: {{ randAlphaNum 16 }}\n{{ if .Values.more }}b: {{ randAlphaNum 16 }}{{ end }}"
  {{ if .Values.more }}token: {{ randAlphaNum 16 | quote }}{{ end }}`))
	s := newSite(t, content)
	earlier := s.apply()
	same, err := chart.Restore(engine.Restore{Earlier: earlier.Expansion}, s.lookup)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.read(same).lines).To(Equal(earlier.lines))

	later := s.values("more: true").apply()
	for name, c := range map[string]struct {
		request engine.Restore
		lookup  chart.LookupFunc
	}{
		"from the cluster":     {engine.Restore{Earlier: earlier.Expansion}, s.lookup},
		"from the last render": {engine.Restore{Earlier: earlier.Expansion, Previous: later.Expansion}, nil},
	} {
		expansion, err := chart.Restore(c.request, c.lookup)
		s.Expect(err).NotTo(HaveOccurred(), name)
		restored := s.read(expansion)
		s.Expect(restored.data(db, "file")).To(Equal(earlier.data(db, "file")), name)
		s.Expect(restored.data(db, "hash")).To(Equal(earlier.data(db, "hash")), name)
		s.Expect(restored.annotation(v1alpha1.GeneratedKeysKey)).To(Equal(v1alpha1.DroppedStringsKey+",file,hash,password,token"), name)

		other := newSite(t, content)
		other.put(restored.lines[0])
		again := other.values("more: true").render()
		s.Expect(again.data(db, "file")).To(Equal(later.data(db, "file")), name)
		s.Expect(again.data(db, "token")).To(Equal(later.data(db, "token")), name)
	}
}

func TestAnEarlierExpansionBringsBackNoReplacedValue(t *testing.T) {
	s := newSite(t, templates(drawOnce+dbSecret))
	request := engine.Restore{Earlier: s.apply().Expansion}
	s.request.Release.Regenerate = map[string]int64{"db": 1}
	s.apply()
	_, err := chart.Restore(request, s.lookup)
	s.Expect(err).To(MatchError(ContainSubstring("newer generated values")))

	s.objects[db].SetAnnotations(map[string]string{v1alpha1.GeneratedKeysKey: "password"})
	_, err = chart.Restore(request, s.lookup)
	s.Expect(err).To(MatchError(ContainSubstring("newer generated values")), "no number tells of the change")
}

func TestAnEarlierExpansionReplacesNoStatedPassword(t *testing.T) {
	const password = "{{ .Values.password | default (randAlphaNum 16) }}"
	for name, text := range map[string]string{"a key": password, "a line": "user: u\npassword: " + password + "\n", "a URL": "db://u:" + password + "@host"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fileChart(text))
			earlier := s.apply()
			later := s.values("password: chosen").apply()
			s.Expect(chart.Restore(engine.Restore{Earlier: earlier.Expansion}, s.lookup)).Error().To(MatchError(ContainSubstring("newer")))
			s.Expect(chart.Restore(engine.Restore{Earlier: earlier.Expansion, Previous: later.Expansion}, nil)).Error().To(MatchError(ContainSubstring("newer")))
		})
	}
}

func TestAnEarlierExpansionReplacesNoPasswordThatWasStatedWithAHost(t *testing.T) {
	s := newSite(t, fileChart("db://u:{{ .Values.password | default (randAlphaNum 16) }}@{{ .Values.host }}"))
	earlier := s.values("host: a").apply()
	s.values("{host: b, password: chosen}").apply()
	s.Expect(chart.Restore(engine.Restore{Earlier: earlier.Expansion}, s.lookup)).Error().To(MatchError(ContainSubstring("newer")))
}

func TestAnEarlierExpansionBringsBackWhatWasDropped(t *testing.T) {
	s := newSite(t, fileChart("host: {{ .Values.host }}\nsalt: {{ randAlphaNum 16 }}\n{{ if .Values.auth }}password: {{ randAlphaNum 16 }}\n{{ end }}"))
	earlier := s.values("{host: a, auth: true}").apply()
	s.values("host: b").apply()
	restored, err := chart.Restore(engine.Restore{Earlier: earlier.Expansion}, s.lookup)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.read(restored).lines).To(Equal(earlier.lines))
}
