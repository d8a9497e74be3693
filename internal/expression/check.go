package expression

import (
	"fmt"
	"math"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
)

// maxCheckCost limits type checking, which can't be stopped and has no limit of its own.
const maxCheckCost = 2_000_000

func check(env *cel.Env, source string) (checked *cel.Ast, cost int, err error) {
	tree, issues := env.Parse(source)
	if issues.Err() == nil {
		price := checkCost(tree.NativeRep())
		if price > maxCheckCost {
			return nil, 0, &LimitError{Limit: "limit on the complexity of an expression; use fewer operations, nested literals and computed keys"}
		}
		cost = int(price)
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, 0, fmt.Errorf("column %d: %s", first.Location.Column()+1, first.Message)
	}
	return tree, cost, nil
}

// checkCost estimates the checker's work from above. At each node, it copies the type variables that it has
// made so far, and prints a type once for each of that type's levels.
func checkCost(tree *ast.AST) float64 {
	var c complexity
	c.add(ast.NavigateAST(tree), 0)
	// A loop can nest the type that the last one made, and each {x: x} doubles a type.
	levels := c.nesting * (1 + c.loops)
	return c.nodes * (c.operations + levels*levels*math.Exp2(c.computedKeys))
}

type complexity struct {
	nodes, operations, loops, computedKeys float64
	// nesting is the depth of lists, maps and optionals within each other.
	nesting float64
}

func (c *complexity) add(node ast.NavigableExpr, nesting float64) {
	c.nodes++
	if node.Kind() != ast.LiteralKind {
		c.operations++
	}
	switch node.Kind() {
	case ast.ComprehensionKind:
		c.loops++
	case ast.ListKind:
		nesting++
	case ast.MapKind:
		nesting++
		for _, entry := range node.AsMap().Entries() {
			if entry.AsMapEntry().Key().Kind() != ast.LiteralKind {
				c.computedKeys++
				break
			}
		}
	case ast.CallKind:
		// Before checking, optional.of(x) reads as a method of "optional".
		if name := strings.TrimPrefix(node.AsCall().FunctionName(), "optional."); name == "of" || name == "ofNonZeroValue" || name == "type" {
			nesting++
		}
	}
	c.nesting = max(c.nesting, nesting)
	for _, child := range node.Children() {
		c.add(child, nesting)
	}
}
