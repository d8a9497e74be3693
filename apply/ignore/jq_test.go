package ignore_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/itchyny/gojq"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/ignore"
)

const workload = `{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a","annotations":{"x.io/a":"true","y":"2"}},
	"spec":{"replicas":2,"l":[{"name":"app","image":"a:latest","args":["a","b","c"]},{"name":"istio-proxy","nullable":true}]}}`

func strip(t testing.TB, field workv1.IgnoreField) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(object.UnmarshalJSON([]byte(workload))).To(Succeed())
	return ignore.Strip(t.Context(), object, []workv1.IgnoreField{field}, workv1.IgnoreFieldsConditionOnSpokePresent)
}

func jq(expression string) workv1.IgnoreField {
	return workv1.IgnoreField{JQPathExpressions: []string{expression}}
}

// expectPlainDeletion compares with del(expression), which is what OCM's agent runs.
func expectPlainDeletion(t *testing.T, expression string, got *unstructured.Unstructured) {
	g := NewWithT(t)
	query, err := gojq.Parse("del(" + expression + "\n)")
	g.Expect(err).NotTo(HaveOccurred())
	var input any
	g.Expect(json.Unmarshal([]byte(workload), &input)).To(Succeed())
	result, _ := query.Run(input).Next()
	want, err := json.Marshal(result)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.MarshalJSON()).To(MatchJSON(want))
}

func everydayExpressions() []string {
	return []string{
		`.spec.replicas, .metadata.annotations["x.io/a"]`,
		`.spec.l[]?.image`,
		`.spec.l[].args[]?`,
		`.spec.l[0].args[1:]`,
		`.spec.l[-1]`,
		`.spec.l | .[length - 1]`,
		`.spec.l[] | select(.name == "app" and (.image | endswith(":latest")))`,
		`.spec.l[] | select(.name | startswith("istio") | not).image`,
		`.spec.l[] | select(.name | test("^ISTIO-.*"; "i") or test("x"))`,
		`.spec.l[] | select(.name | contains("proxy"))`,
		`.spec.l[] | select(.name | IN("a", "app"))`,
		`.spec.l[] | select(.name | in({"app": 1}))`,
		`.spec.l[] | select([.name] | inside(["app"]))`,
		`.spec.l[] | select(.name as $n | ["app"] | index($n))`,
		`.spec.l[] | select(.name | split("-")[0] | ascii_upcase == "IS" + "TIO")`,
		`.spec.l[] | select(any(.args[]?; . == "b"))`,
		`.. | select(.nullable?)`,
		`select((.metadata.annotations // {}) | has("y")) | .spec.replicas`,
		`.metadata?.annotations?["x.io/a"] as $on | if $on == "true" then .spec.replicas else empty end`,
		`.metadata.annotations | .[keys[] | select(startswith("x.io/"))]`,
		`.metadata.annotations | .[to_entries[] | select((.value | tonumber?) == 2).key]`,
		`.metadata.annotations["x.io/\(.metadata.name)"]`,
		`getpath(paths | select(join(".") == "spec.replicas"))`,
		`first(.spec.l[]).args`,
	}
}

func TestEverydayJQMeansWhatItDoesUnderOCM(t *testing.T) {
	for _, expression := range everydayExpressions() {
		t.Run(expression, func(t *testing.T) {
			got, err := strip(t, jq(expression))
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			NewWithT(t).Expect(got.MarshalJSON()).NotTo(MatchJSON(workload))
			expectPlainDeletion(t, expression, got)
		})
	}
}

func TestRunawayJQIsStopped(t *testing.T) {
	const refused, stopped = "is not supported", "the limit of"
	times := func(n int, step string) string { return strings.Repeat(" | "+step, n) }
	for name, c := range map[string]struct{ expression, want string }{
		"repeated string":   {`"x" * 2000000000`, refused},
		"assignment":        {`null | .[500000000] = 1`, refused},
		"setpath":           {`null | setpath([500000000]; 1)`, refused},
		"recursion":         {`def f: [f]; f`, refused},
		"reduce":            {`reduce range(40) as $i ("x"; . + .)`, refused},
		"format":            {`@base64`, refused},
		"hidden in pattern": {`. as {("x" * 2000000000): $a} | 1`, refused},
		"hidden in key":     {`{"\("x" * 2000000000)": 1}`, refused},
		"internal function": {`_multiply("x"; 2000000000)`, refused},
		"doubled string":    {`"x"` + times(40, ". + ."), stopped},
		"interpolation":     {`"x"` + times(40, `"\(.)\(.)"`), stopped},
		"shared lists":      {`1` + times(60, "[., .]") + " | tojson", stopped},
		"shared maps":       {`1` + times(60, ". as $a | . as $b | {$a, $b}") + " | tojson", stopped},
		"escapes":           {`"x"` + times(60, "tojson"), stopped},
		"caught":            {`"x"` + times(40, `(try (. + .) catch "x")`), stopped},
		"collected":         {`[range(1e12)]`, stopped},
		"endless":           {`range(1e18) | empty`, stopped},
		"join":              {`("x"` + times(20, ". + .") + `) as $s | [range(10000)] | join($s)`, stopped},
		"difference":        {`[range(100000)] | . - .`, stopped},
		"pattern":           {`"x"` + times(11, ". + .") + ` | test("(" + . + "){1000}")`, stopped},
		"large integers":    {"[range(1e6) | " + strings.Repeat("9", 3000) + " - .]", stopped},
		"list as a key":     {`[0]` + times(19, ". + .") + " | .[.[:250000]]", stopped},
		"list in a path":    {`[0]` + times(19, ". + .") + " | getpath([.[:250000]])", stopped},
		"long number":       {`"1"` + times(22, ". + .") + " | tonumber", stopped},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := strip(t, jq(".spec["+c.expression+"]"))
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.want)))
		})
	}
	_, err := strip(t, jq(strings.Repeat(".a", 500)+times(40, "(., .)")))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring(stopped)))
}

func FuzzStrip(f *testing.F) {
	for _, seed := range append(everydayExpressions(), "/spec/l/0", `.spec.l[?(@.name=="app")].image`, "..name") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, selector string) {
		for _, field := range []workv1.IgnoreField{{JSONPaths: []string{selector}}, {JSONPointers: []string{selector}}, jq(selector)} {
			got, err := strip(t, field)
			if err != nil {
				continue
			}
			NewWithT(t).Expect(got.GetName()).To(Equal("a"))
			if field.JQPathExpressions != nil && !strings.ContainsAny(selector, "#\x00") {
				expectPlainDeletion(t, selector, got)
			}
		}
	})
}
