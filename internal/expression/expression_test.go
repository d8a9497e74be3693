package expression_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/expression"
)

func environment() *expression.Environment {
	return expression.NewEnvironment(
		cel.Variable("object", cel.DynType),
		cel.Function("twice", cel.Overload("twice_int", []*cel.Type{cel.IntType}, cel.IntType,
			cel.UnaryBinding(func(n ref.Val) ref.Val { return n.(types.Int) * 2 }))),
	)
}

func evaluate(t testing.TB, source string, budget *expression.Budget) (string, error) {
	t.Helper()
	program, err := environment().Compile(source)
	if err != nil {
		return "", err
	}
	value, err := program.Eval(t.Context(), map[string]any{"object": map[string]any{
		"big":    int64(9007199254740993),
		"labels": map[string]any{"d": "4", "b": "2", "a": "1", "c": "3", "e": "5"},
		"text":   strings.Repeat("a", 100_000),
	}}, budget)
	if err != nil {
		return "", err
	}
	converted, _, err := expression.JSON(value, 3<<20)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(converted)
	return string(text), err
}

func TestResults(t *testing.T) {
	for source, want := range map[string]string{
		`object.big + 2`:                                        `9007199254740995`,
		`twice(21)`:                                             `42`,
		`[1u, 2.5, null, {'a': true}]`:                          `[1,2.5,null,{"a":true}]`,
		`object.?nope.orValue('default')`:                       `"default"`,
		`object.labels.?a`:                                      `"1"`,
		`object.labels.?a.optMap(v, v + v).value()`:             `"11"`,
		`object.labels.map(k, k + object.labels[k]).join(',')`:  `"a1,b2,c3,d4,e5"`,
		`{3: 0, 1: 0, 2: 0}.map(k, k)`:                          `[1,2,3]`,
		`'a-b'.replace('-', '.').split('.')`:                    `["a","b"]`,
		`'%s:%d'.format(['a', 1])`:                              `"a:1"`,
		`[[1, 2].sum(), [1, 2].indexOf(2), 'ab'.indexOf('b')]`:  `[3,1,1]`,
		`['a' in object.labels, 2 in [1], 1 == 1, [1] != [1]]`:  `[true,false,true,false]`,
		`['ab1'.find('[0-9]'), 'ab'.matches('^a')]`:             `["1",true]`,
		`['a1b2'.findAll('[0-9]'), 'a1b2'.findAll('[0-9]', 1)]`: `[["1","2"],["1"]]`,
		`url('https://example.com:80/').getHost()`:              `"example.com:80"`,
		`quantity('1Gi').isGreaterThan(quantity('1e3'))`:        `true`,
		`cidr('10.0.0.0/8').containsIP(ip('10.1.1.1'))`:         `true`,
		`format.dns1123Label().validate('ok').hasValue()`:       `false`,
		`semver('v1.30', true).isLessThan(semver('1.31.0'))`:    `true`,
		`object.nope == 1 || object.labels.exists(k, k == 'c')`: `true`,
		`object.text.split('').size() == object.text.size()`:    `true`,
	} {
		t.Run(source, func(t *testing.T) {
			NewWithT(t).Expect(evaluate(t, source, expression.NewBudget(expression.CostLimit))).To(Equal(want))
		})
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		`1 +`:                          "column 4: Syntax error",
		`nope`:                         "undeclared reference to 'nope'",
		`object.nope`:                  "no such key: nope",
		`object.nope != 1`:             "no such key: nope",
		`object.big.matches('a')`:      "no such overload",
		`object.?nope`:                 "empty optional",
		`1.0 / 0.0`:                    "not a finite number",
		`'%.999999999f'.format([1.0])`: "precision",
		`{'a': b'', 'b': duration('1s'), 'c': type(1)}`: "of type bytes",
		`{1: 2}`:           "not a string",
		`[duration('1s')]`: "google.protobuf.Duration",
	} {
		t.Run(source, func(t *testing.T) {
			_, err := evaluate(t, source, expression.NewBudget(expression.CostLimit))
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		})
	}
}

func runaways() map[string]string {
	doubled := func(seed, step string) string { return "[" + seed + "]" + strings.Repeat(".map(x, "+step+")", 26) }
	return map[string]string{
		"nested loops":        strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 9) + "true" + strings.Repeat(")", 9),
		"long loop":           "object.text.split('').all(a, object.labels.all(b, a != b || true))",
		"doubled string":      doubled("object.text", "x + x"),
		"doubled list":        doubled("[1]", "x + x") + "[0].sum()",
		"nested list":         doubled("dyn(1)", "dyn([x, x])"),
		"nested comparison":   doubled("dyn(1)", "dyn([x, x])") + ".all(x, x == x)",
		"nested format":       "'%s'.format([" + doubled("dyn(1)", "dyn([x, x])") + "])",
		"doubled type":        doubled("1", "{x: x}"),
		"many type variables": "[" + strings.Repeat("[]+[],", 1600) + "[]]",
		"deep types":          "[" + strings.Repeat(strings.Repeat("[", 100)+strings.Repeat("]", 100)+",", 10) + "[]]",
		"wide types":          "[1]" + strings.Repeat(".map(x, {x: x})", 10) + ".map(x, [" + strings.Repeat("x == x,", 100) + "true])",
		"matches":             "object.text.matches('a{1000}a{1000}b')",
		"find":                "object.text.find('a{1000}a{1000}b')",
		"replace":             "object.text.replace('a', object.text)",
		"join":                "object.text.split('').join(object.text)",
		"search":              "(object.text + object.text).indexOf(object.text + 'b')",
		"huge pattern":        "''.matches('(' + object.text.substring(0, 3000) + '){1000}')",
		"long pattern":        "''.matches(object.text)",
		"long quantity":       "isQuantity(object.text.replace('a', '1'))",
		"repeated scans":      "object.text.substring(0, 2000).split('').all(x, object.text.size() > 0)",
		"quantity":            "quantity('1e-999999999').isInteger()",
	}
}

func expectStopped(t testing.TB, source string) {
	_, err := evaluate(t, source, expression.NewBudget(10*expression.CostLimit))
	_, limited := errors.AsType[*expression.LimitError](err)
	NewWithT(t).Expect(limited).To(BeTrue(), "got %v", err)
}

func TestRunawaysAreStopped(t *testing.T) {
	for name, source := range runaways() {
		t.Run(name, func(t *testing.T) { expectStopped(t, source) })
	}
}

// BenchmarkRunaways shows what stopping one costs. Unguarded, each takes minutes or gigabytes.
func BenchmarkRunaways(b *testing.B) {
	for name, source := range runaways() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				expectStopped(b, source)
			}
		})
	}
}

func TestALargeLookupTableCompiles(t *testing.T) {
	var rows []string
	for i := range 250 {
		rows = append(rows, fmt.Sprintf("'r%d': {'zones': ['a', 'b']}", i))
	}
	source := "{" + strings.Join(rows, ",") + "}['r7'].zones.map(z, z + z)"
	NewWithT(t).Expect(evaluate(t, source, expression.NewBudget(expression.CostLimit))).To(Equal(`["aa","bb"]`))
}

func TestBudgetIsShared(t *testing.T) {
	g := NewWithT(t)
	budget := expression.NewBudget(30_000)
	const source = "(object.text + object.text).size()"
	g.Expect(evaluate(t, source, budget)).To(Equal("200000"))
	_, err := evaluate(t, source, budget)
	g.Expect(err).To(MatchError(ContainSubstring("cost limit of 30000")))
}

func TestReads(t *testing.T) {
	g := NewWithT(t)
	for source, want := range map[string]bool{"has(object.a)": true, "'object'": false} {
		program, err := environment().Compile(source)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(program.Reads("object")).To(Equal(want), source)
	}
}
