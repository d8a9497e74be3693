package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health/rules"
)

func live(kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "data": map[string]any{"k": "hunter2"},
		"status": map[string]any{"phase": "Failed", "conditions": []any{map[string]any{"type": "Ready"}}},
	}}
}

func cel(messageExpression string, expressions ...string) workv1.ConditionRule {
	return workv1.ConditionRule{Type: "CEL", Condition: "Done", CelExpressions: expressions, MessageExpression: messageExpression}
}

func TestEvaluate(t *testing.T) {
	const holds, fails, errs = "True ConditionRuleEvaluated ", "False ConditionRuleEvaluated ", "False ConditionRuleExpressionError "
	evaluator := rules.NewEvaluator()
	for _, test := range []struct {
		kind string
		rule workv1.ConditionRule
		want string
	}{
		{"Pod", cel(""), holds + "Manifest is Done"},
		{"Pod", cel("", "true", "false", "object.nope"), fails + "Manifest is not Done"},
		{"Pod", cel("", "hasConditions(object.status)", "!hasConditions(object.data)", "!hasConditions(1)"), holds},
		{"Pod", cel("", "quantity('1Gi').isGreaterThan(quantity('1Mi')) && object.?nope.orValue(true)"), holds},
		{"Pod", cel("", "1 +"), errs + "expression 1 doesn't compile"},
		{"Pod", cel("", "result"), errs + "expression 1 doesn't compile"},
		{"Pod", cel("", "true", "object.nope"), errs + "expression 2 failed: no such key"},
		{"Pod", cel("", "object.kind"), errs + "expression 1 gave a string"},
		{"Pod", cel("result ? object.data.k : ''"), holds + "hunter2"},
		{"Pod", workv1.ConditionRule{Type: "CEL", Condition: "Done", Message: "fixed", MessageExpression: "''"}, holds + "fixed"},
		{"Pod", cel("object.nope"), holds + "messageExpression failed"},
		{"Pod", cel("1"), holds + "messageExpression gave a int"},
		{"Pod", workv1.ConditionRule{Type: "WellKnownConditions", Condition: "Complete"}, holds + "Manifest is Complete"},
		{"Pod", workv1.ConditionRule{Type: "WellKnownConditions", Condition: "Done"}, ""},
		{"Pod", workv1.ConditionRule{Type: "Lua", Condition: "Done"}, "Unknown ConditionRuleInvalid"},
		{"Secret", workv1.ConditionRule{Type: "WellKnownConditions", Condition: "Complete"}, ""},
		{"Secret", cel("object.data.k", "has(object.data.k)"), holds + "Manifest is Done"},
		{"Secret", cel("result ? 'set' : 'unset'"), holds + "set"},
		{"Secret", cel("", "object[object.data.k]"), errs + "expression 1 failed: the cause is withheld"},
	} {
		var got string
		for _, condition := range evaluator.Start(1).Evaluate(live(test.kind), []workv1.ConditionRule{test.rule}) {
			got += fmt.Sprint(condition.Status, " ", condition.Reason, " ", condition.Message)
		}
		if !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") || test.kind == "Secret" && strings.Contains(got, "hunter2") {
			t.Errorf("%s %+v: got %q, want %q", test.kind, test.rule, got, test.want)
		}
	}
}

func TestAWorkOfCostlyRulesIsCutShort(t *testing.T) {
	object := live("ConfigMap")
	object.Object["text"] = strings.Repeat("x", 1<<20)
	costly := cel("", "object.text.matches('"+strings.Repeat("x?", 200)+"y')")
	conditions := rules.NewEvaluator().Start(1).Evaluate(object, slices.Repeat([]workv1.ConditionRule{costly}, 20))
	if first, last := conditions[0].Message, conditions[19].Message; !strings.Contains(first, "passed the cost limit") || !strings.Contains(last, "too many") {
		t.Fatalf("got %q, and in the end %q", first, last)
	}
}

func TestAWorkOfManyCheapRulesIsCutShort(t *testing.T) {
	many := []workv1.ConditionRule{cel("", slices.Repeat([]string{"true"}, 1000)...)}
	run := rules.NewEvaluator().Start(2000)
	var last string
	for range 2000 {
		last = run.Evaluate(live("ConfigMap"), many)[0].Message
	}
	if !strings.Contains(last, "limit of 200000 evaluations") || !run.Limited() {
		t.Fatalf("got %q", last)
	}
}
