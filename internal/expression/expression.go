// Package expression compiles and evaluates CEL within limits of cost, time and memory. Overrides and
// condition rules share it, and each declares its own variables and functions.
package expression

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

const (
	// CostLimit is the most that one evaluation may cost.
	CostLimit = 1_000_000
	// timeLimit stops the loops that are slower than their cost says.
	timeLimit = 750 * time.Millisecond

	// MaxLength limits the characters of an expression.
	MaxLength = 10_000
)

// LimitError reports an evaluation that was stopped. It never quotes the expression or its data.
type LimitError struct {
	// Limit names the limit that was passed.
	Limit string
	// ByClock says that the limit was one of time, so the same evaluation may succeed on a less busy machine.
	ByClock bool
}

func (e *LimitError) Error() string { return "passed the " + e.Limit }

// Budget is the cost that a series of evaluations may have together. It is not safe for concurrent use.
type Budget struct {
	limit, spent uint64
}

// NewBudget returns a budget of the given total cost.
func NewBudget(limit uint64) *Budget { return &Budget{limit: limit} }

func (b *Budget) check() error {
	if b.spent > b.limit {
		return &LimitError{Limit: fmt.Sprintf("cost limit of %d that a work's expressions share", b.limit)}
	}
	return nil
}

// Environment compiles expressions. It costs nothing until the first one, and is safe for concurrent use.
type Environment struct {
	load func() (*cel.Env, error)
}

// NewEnvironment returns an environment with optional types, cel-go's strings, the Kubernetes
// libraries, and the given declarations, such as cel.Variable and cel.Function.
func NewEnvironment(declarations ...cel.EnvOption) *Environment {
	return &Environment{load: sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append([]cel.EnvOption{
			cel.ParserExpressionSizeLimit(MaxLength),
			cel.OptionalTypes(),
			cel.CrossTypeNumericComparisons(true),
			ext.Strings(),
			library.Lists(),
			library.Regex(),
			library.URLs(),
			library.Quantity(),
			library.IP(),
			library.CIDR(),
			library.Format(),
			library.SemverLib(library.SemverVersion(1)),
			orderedFunction(),
		}, declarations...)...)
	})}
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	program cel.Program
	reads   map[string]bool
	// selections has the keys that are read of each variable, and selected those that are read of anything.
	selections map[string]selection
	selected   []string
	checkCost  int
}

// Compile parses and checks an expression. Its error may quote a part of the source.
func (e *Environment) Compile(source string) (compiled *Program, err error) {
	// cel-go recovers from its own panics while it evaluates, but not while it checks and plans.
	defer func() {
		if cause := recover(); cause != nil {
			compiled, err = nil, fmt.Errorf("CEL failed on it: %v", cause)
		}
	}()
	env, err := e.load()
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	checked, cost, err := check(env, source)
	if err != nil {
		return nil, err
	}
	reads := map[string]bool{}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		reads[reference.Name] = true
	}
	selections, selected := selectionsOf(checked.NativeRep())
	orderLoops(checked.NativeRep())
	program, err := env.Program(checked,
		cel.CostLimit(CostLimit),
		cel.CostTracking(&estimator{}),
		cel.InterruptCheckFrequency(1),
		cel.CustomDecoratorV2(checkPriceFirst(env)),
	)
	if err != nil {
		return nil, err
	}
	return &Program{program: program, reads: reads, selections: selections, selected: selected, checkCost: cost}, nil
}

// CheckCost returns the price of having checked the expression's types. A million takes about 0.25 s.
func (p *Program) CheckCost() int { return p.checkCost }

// Reads reports whether the expression mentions the variable.
func (p *Program) Reads(variable string) bool { return p.reads[variable] }

// Eval evaluates the expression and charges the budget. An error other than a *LimitError may quote
// the variables' values.
func (p *Program) Eval(ctx context.Context, variables map[string]any, budget *Budget) (ref.Val, error) {
	if err := budget.check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit,
		&LimitError{Limit: fmt.Sprintf("cost limit of an expression, by running for more than %s", timeLimit), ByClock: true})
	defer cancel()
	value, details, err := p.program.ContextEval(ctx, variables)
	if cost := details.ActualCost(); cost != nil {
		budget.spent += *cost
	}
	if limit, stopped := errors.AsType[*LimitError](err); stopped {
		// Time that cost doesn't account for must not be had again and again.
		budget.spent += CostLimit
		return nil, limit
	}
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		return nil, errTooCostly()
	}
	if err != nil {
		return nil, err
	}
	return value, budget.check()
}

func errTooCostly() error {
	return &LimitError{Limit: fmt.Sprintf("cost limit of %d for one expression", CostLimit)}
}
