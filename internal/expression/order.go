package expression

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// ordered can't be spelled in an expression; only orderLoops calls it.
const ordered = "@ordered"

// orderLoops makes every loop over a map visit the keys in order. In Go's random order, the same
// expression would render another manifest each time, and each would restart the pods.
func orderLoops(checked *ast.AST) {
	factory, nextID := ast.NewExprFactory(), ast.MaxID(checked)
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(expr ast.Expr) {
		if expr.Kind() != ast.ComprehensionKind {
			return
		}
		loop := expr.AsComprehension()
		nextID++
		expr.SetKindCase(factory.NewComprehension(expr.ID(), factory.NewCall(nextID, ordered, loop.IterRange()),
			loop.IterVar(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	}))
}

func orderedFunction() cel.EnvOption {
	return cel.Function(ordered, cel.Overload("ordered_dyn", []*cel.Type{cel.DynType}, cel.DynType,
		cel.UnaryBinding(func(value ref.Val) ref.Val {
			mapping, isMap := value.(traits.Mapper)
			if !isMap {
				return value
			}
			return types.NewRefValList(types.DefaultTypeAdapter, slices.SortedFunc(elements(mapping), compareKeys))
		})))
}

func compareKeys(a, b ref.Val) int {
	if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
		order, _ := comparer.Compare(b).(types.Int)
		return int(order)
	}
	return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
}
