package expression

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// selection is what an expression reads of a variable.
type selection struct {
	keys []string
	// whole says that the variable is also used in some other way, so that any key may be read.
	whole bool
}

// Keys returns the keys that the expression reads of a map, as in x.key and x["key"]. If all is true, it may read any.
func (p *Program) Keys(variable string) (keys []string, all bool) {
	return p.selections[variable].keys, p.selections[variable].whole
}

// Selects reports whether the expression reads a field or key of that name, of whichever value.
func (p *Program) Selects(key string) bool { return slices.Contains(p.selected, key) }

func selectionsOf(tree *ast.AST) (byVariable map[string]selection, selected []string) {
	byVariable = map[string]selection{}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		if key, _, selects := selectedKey(node); selects && !slices.Contains(selected, key) {
			selected = append(selected, key)
		}
		if node.Kind() != ast.IdentKind {
			continue
		}
		use := byVariable[node.AsIdent()]
		if key, selects := keyReadFrom(node); !selects {
			use.whole = true
		} else if !slices.Contains(use.keys, key) {
			use.keys = append(use.keys, key)
		}
		byVariable[node.AsIdent()] = use
	}
	return byVariable, selected
}

func keyReadFrom(node ast.NavigableExpr) (key string, found bool) {
	parent, hasParent := node.Parent()
	if !hasParent {
		return "", false
	}
	key, operand, selects := selectedKey(parent)
	return key, selects && operand.ID() == node.ID()
}

// selectedKey takes apart x.key, x.?key, x["key"] and x[?"key"].
func selectedKey(node ast.Expr) (key string, operand ast.Expr, selects bool) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().FieldName(), node.AsSelect().Operand(), true
	}
	call := node.AsCall()
	if !slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) || call.Args()[1].Kind() != ast.LiteralKind {
		return "", nil, false
	}
	key, selects = call.Args()[1].AsLiteral().Value().(string)
	return key, call.Args()[0], selects
}
