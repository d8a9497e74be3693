// Package rules evaluates a work's conditionRules against live objects.
package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/internal/expression"
)

const (
	// objectCost is OCM's limit for one object. A work with many shares workCost between them.
	objectCost = 10_000_000
	workCost   = 50_000_000
	// maxOverruns is how many of a work's expressions may pass a limit before the rest aren't tried.
	maxOverruns = 8
	// maxEvaluations and timeLimit stop a work whose expressions cost little, but are many or slow to compile.
	maxEvaluations = 200_000
	timeLimit      = 5 * time.Second
	// cachedPrograms bounds each of the two caches.
	cachedPrograms  = 256
	maxMessageBytes = 2048
)

// Evaluator compiles rules and keeps the recent ones. It is safe for concurrent use.
type Evaluator struct {
	tests, messages compiler
}

// NewEvaluator returns an Evaluator. CEL isn't set up until a rule needs it.
func NewEvaluator() *Evaluator {
	object := cel.Variable("object", cel.DynType)
	function := cel.Function("hasConditions",
		cel.Overload("hasConditions_dyn", []*cel.Type{cel.DynType}, cel.BoolType, cel.UnaryBinding(hasConditions)))
	return &Evaluator{
		tests:    compiler{expression.NewEnvironment(object, function), lru.New(cachedPrograms)},
		messages: compiler{expression.NewEnvironment(object, function, cel.Variable("result", cel.BoolType)), lru.New(cachedPrograms)},
	}
}

func hasConditions(value ref.Val) ref.Val {
	fields, isMap := value.(traits.Mapper)
	if !isMap {
		return types.False
	}
	conditions, _ := fields.Find(types.String("conditions"))
	list, isList := conditions.(traits.Lister)
	return types.Bool(isList && list.Size() != types.IntZero)
}

type compiler struct {
	environment *expression.Environment
	cache       *lru.Cache
}

type compiled struct {
	program *expression.Program
	err     error
}

func (c compiler) compile(source string) (*expression.Program, error) {
	if len(source) > utf8.UTFMax*expression.MaxLength {
		return nil, fmt.Errorf("it passes the limit of %d characters", expression.MaxLength)
	}
	cached, _ := c.cache.Get(source)
	result, found := cached.(compiled)
	if !found {
		result.program, result.err = c.environment.Compile(source)
		c.cache.Add(source, result)
	}
	return result.program, result.err
}

// Selects reports whether one of a rule's expressions reads a field of that name.
func (e *Evaluator) Selects(rule workv1.ConditionRule, field string) bool {
	return slices.ContainsFunc(rule.CelExpressions, func(source string) bool {
		// The quick test keeps this from compiling what a run's limits have stopped.
		if !strings.Contains(source, field) {
			return false
		}
		program, err := e.tests.compile(source)
		return err == nil && program.Selects(field)
	})
}

// Run evaluates the rules of one work, once, within that work's limits.
type Run struct {
	evaluator *Evaluator
	share     uint64
	deadline  time.Time

	overruns, evaluations int
}

// Start begins a run over a work that has rules for the given number of objects.
func (e *Evaluator) Start(objects int) *Run {
	return &Run{evaluator: e, share: min(objectCost, workCost/uint64(max(objects, 1))), deadline: time.Now().Add(timeLimit)}
}

// Limited reports whether a limit has stopped one of the run's expressions.
func (r *Run) Limited() bool { return r.overruns > 0 }

// admit is called before each expression is compiled and evaluated.
func (r *Run) admit() error {
	r.evaluations++
	switch {
	case r.evaluations > maxEvaluations || time.Now().After(r.deadline):
		r.overruns++
		return fmt.Errorf("the work's rules pass the limit of %d evaluations or %s", maxEvaluations, timeLimit)
	case r.overruns >= maxOverruns:
		return errors.New("too many of the work's expressions have passed their cost limit")
	}
	return nil
}

// Evaluate returns the conditions that the rules yield, in their order, without generation or time.
// No message holds anything read from a Secret.
func (r *Run) Evaluate(live *unstructured.Unstructured, rules []workv1.ConditionRule) []metav1.Condition {
	object := objectRun{
		Run: r, live: live, budget: expression.NewBudget(r.share),
		secret: live.GetKind() == "Secret" && live.GroupVersionKind().Group == "",
	}
	var conditions []metav1.Condition
	for _, rule := range rules {
		condition, yielded := object.evaluate(rule)
		if yielded {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// objectRun evaluates the rules of one object.
type objectRun struct {
	*Run
	live   *unstructured.Unstructured
	budget *expression.Budget
	secret bool
}

func (s objectRun) evaluate(rule workv1.ConditionRule) (metav1.Condition, bool) {
	condition := metav1.Condition{Type: rule.Condition, Status: metav1.ConditionFalse, Reason: workv1.ConditionRuleEvaluated}
	var result bool
	switch rule.Type {
	case workv1.WellKnownConditionsType:
		var known bool
		result, known = complete(s.live)
		if !known || rule.Condition != workv1.ManifestComplete {
			return condition, false
		}
	case workv1.CelConditionExpressionsType:
		var err error
		result, err = s.all(rule.CelExpressions)
		if err != nil {
			condition.Reason, condition.Message = workv1.ConditionRuleExpressionError, err.Error()
			return condition, true
		}
	default:
		condition.Status, condition.Reason = metav1.ConditionUnknown, workv1.ConditionRuleInvalid
		condition.Message = fmt.Sprintf("rules of type %.100q are not known", rule.Type)
		return condition, true
	}
	if result {
		condition.Status = metav1.ConditionTrue
	}
	condition.Message = s.message(rule, result)
	return condition, true
}

// complete is OCM's one well-known condition. Failure counts as complete.
func complete(live *unstructured.Unstructured) (result, known bool) {
	switch live.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		finished, _, _ := kinds.JobOutcome(live)
		return finished, true
	case "Pod":
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		return phase == "Succeeded" || phase == "Failed", true
	}
	return false, false
}

func (s objectRun) all(sources []string) (bool, error) {
	for i, source := range sources {
		if err := s.admit(); err != nil {
			return false, fmt.Errorf("expression %d failed: %w", i+1, err)
		}
		program, err := s.evaluator.tests.compile(source)
		if err != nil {
			return false, fmt.Errorf("expression %d doesn't compile: %w", i+1, err)
		}
		value, err := s.run(program, map[string]any{"object": s.live.Object})
		if err != nil {
			return false, fmt.Errorf("expression %d failed: %w", i+1, err)
		}
		result, isBool := value.(types.Bool)
		if !isBool {
			return false, fmt.Errorf("expression %d gave a %s, not a bool", i+1, value.Type().TypeName())
		}
		if !result {
			return false, nil
		}
	}
	return true, nil
}

func (s objectRun) message(rule workv1.ConditionRule, result bool) string {
	computed, err := s.computeMessage(rule.MessageExpression, result)
	switch {
	case err != nil:
		return "messageExpression " + err.Error()
	case computed != "":
		return computed
	case rule.Message != "":
		return rule.Message
	case result:
		return "Manifest is " + rule.Condition
	}
	return "Manifest is not " + rule.Condition
}

func (s objectRun) computeMessage(source string, result bool) (string, error) {
	if source == "" {
		return "", nil
	}
	if err := s.admit(); err != nil {
		return "", fmt.Errorf("failed: %w", err)
	}
	program, err := s.evaluator.messages.compile(source)
	if err != nil {
		return "", fmt.Errorf("doesn't compile: %w", err)
	}
	if s.secret && program.Reads("object") {
		return "", nil
	}
	value, err := s.run(program, map[string]any{"object": s.live.Object, "result": result})
	if err != nil {
		return "", fmt.Errorf("failed: %w", err)
	}
	message, isString := value.(types.String)
	if !isString {
		return "", fmt.Errorf("gave a %s, not a string", value.Type().TypeName())
	}
	// The status keeps only the start of a message, and must not hold on to the rest.
	return strings.Clone(string(message[:min(len(message), maxMessageBytes)])), nil
}

func (s objectRun) run(program *expression.Program, variables map[string]any) (ref.Val, error) {
	value, err := program.Eval(context.Background(), variables, s.budget)
	if _, overrun := errors.AsType[*expression.LimitError](err); overrun {
		s.overruns++
	} else if err != nil && s.secret {
		return nil, errors.New("the cause is withheld, as it could quote the Secret")
	}
	return value, err
}
