package chart_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const fromSecret = `{{- $secret := (lookup "v1" "Secret" "store" "given").data.password | b64dec }}` + "\n"

// withSecret has .Values.password, and the Secret that fromSecret reads, be hunter2.
func withSecret(t *testing.T, content files) *site {
	s := newSite(t, content).values("{password: hunter2, host: db}")
	s.request.Release.Scrambled = s.layers("{password: qwertzu, host: db}")
	s.put(manifest("Secret", "given", "stringData: {password: hunter2}"))
	return s
}

func TestSensitiveFields(t *testing.T) {
	for name, c := range map[string]struct {
		template string
		want     []string
	}{
		"none":         {manifest("ConfigMap", "a", "data: {a: {{ .Values.host }}, b: {{ uuidv4 }}, c: '{{ now }}'}"), nil},
		"a value":      {manifest("ConfigMap", "a", "data: {a/b: {{ sha256sum .Values.password | quote }}, c: d}"), []string{"/data/a~1b"}},
		"its hash":     {manifest("ConfigMap", "a", "data: {a: {{ bcrypt .Values.password }} }"), []string{"/data/a"}},
		"a key":        {manifest("ConfigMap", "a", "data: { {{ .Values.password }}: b}"), []string{"/data"}},
		"an item":      {manifest("ConfigMap", "a", "args: [a, {{ .Values.password }}]"), []string{"/args/1"}},
		"a lookup":     {fromSecret + manifest("ConfigMap", "a", "data: {a: {{ $secret }}, b: {{ .Values.password }}, c: d}"), []string{"/data/a", "/data/b"}},
		"a listing":    {manifest("ConfigMap", "a", `data: {a: {{ (first (lookup "v1" "Secret" "store" "").items).data.password }} }`), []string{"/data/a"}},
		"its presence": {`{{ if eq .Values.password "hunter2" }}` + "\n" + manifest("ConfigMap", "a", "{{ end }}"), []string{""}},
		"a failure":    {`{{ if ne .Values.password "hunter2" }}{{ fail "no" }}{{ end }}` + "\n" + manifest("ConfigMap", "a", ""), []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			s := withSecret(t, templates(c.template))
			s.Expect(s.render().Marks).To(HaveExactElements(HaveField("Sensitive", c.want)))
		})
	}
}

func TestASchemaDoesNotJudgeScrambledValues(t *testing.T) {
	content := templates(manifest("ConfigMap", "a", "data: {a: {{ .Values.password }} }"))
	content["values.schema.json"] = `{"properties": {"password": {"pattern": "[0-9]"}}}`
	s := withSecret(t, content)
	s.Expect(s.render().Marks[0].Sensitive).To(Equal([]string{"/data/a"}))
}

func TestANameFromALookedUpSecretIsAllowed(t *testing.T) {
	s := withSecret(t, templates(fromSecret+manifest("ConfigMap", "{{ $secret }}", ""), manifest("Job", "a{{ uuidv4 }}", "")))
	s.Expect(s.render().marks["ConfigMap/hunter2"].Sensitive).To(Equal([]string{"/metadata/name"}))
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	const named = "shop/templates/all.yaml: an object's name or namespace depends on a value from a Secret"
	subchart := files{
		"Chart.yaml":                 chartYAML + "dependencies: [{name: password, version: 1.0.0}]",
		"charts/password/Chart.yaml": "apiVersion: v2\nname: password\nversion: 1.0.0",
	}
	for name, c := range map[string]struct {
		content files
		want    string
	}{
		"a name":           {templates(manifest("Pod", "a-{{ .Values.password }}", "")), named},
		"a namespace":      {templates(manifest("Pod", "a", "  namespace: {{ .Values.password | trunc 6 }}")), named},
		"a name, at times": {templates(`{{ if eq .Values.password "hunter2" }}` + "\n" + manifest("Pod", "{{ .Values.password }}", "{{ end }}")), named},
		"a harmless error": {templates(`{{ fail (print "no " .Values.host " " (uuidv4)) }}`), "all.yaml:1:3): no db "},
		"a value":          {templates("\n{{ fail .Values.password }}"), "fails at shop/templates/all.yaml:2; the rest is withheld"},
		"a lookup":         {templates(fromSecret + "{{ fail $secret }}"), "fails at shop/templates/all.yaml:2; the rest is withheld"},
		"tpl":              {templates(`{{ tpl (print "{{ " .Values.password " }}") . }}`), "fails at shop/templates/all.yaml:1;"},
		"a forged place":   {templates(`{{ fail (print .Values.password ":1") }}`), "fails at shop/templates/all.yaml:1;"},
		"YAML":             {templates("a: *{{ .Values.password }}"), "fails at shop/templates/all.yaml, document 1;"},
		"a subchart":       {subchart, "fails at the values of its subcharts;"},
		"the schema":       {files{"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`}, "schema at /password; the rest is withheld"},
		"a harmless typo":  {files{"values.schema.json": `{"additionalProperties": false}`}, "not allowed"},
		"the second render": {
			templates(`{{ if gt (now | date "2006") (toDate "2006" .Values.year | date "2006") }}{{ fail .Values.password }}{{ end }}`),
			"when it is rendered again",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := withSecret(t, c.content)
			year := s.layers("year: '" + time.Now().Add(time.Hour).Format("2006") + "'")
			s.request.Release.Values, s.request.Release.Scrambled = append(s.request.Release.Values, year...), append(s.request.Release.Scrambled, year...)
			s.Expect(s.failure()).To(MatchError(And(ContainSubstring(c.want), Not(ContainSubstring("hunter")))))
		})
	}
}

func TestASchemaErrorNamesNoKeyFromASecret(t *testing.T) {
	s := newSite(t, files{"values.schema.json": `{"properties": {"users": {"additionalProperties": false, "patternProperties": {"": {"type": "string"}}}}}`})
	s.values("users: {hunter2: 1}").request.Release.Scrambled = s.layers("users: {qwertzu: 1}")
	s.Expect(s.failure()).To(MatchError(HavePrefix("the values don't meet the chart's schema at /users/*;")))
}
