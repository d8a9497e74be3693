// Package jsonpath evaluates kubectl's JSONPath within a budget. It uses client-go's parser but not its
// evaluator, which can't be stopped, panics on some paths, and visits a map's keys in random order.
package jsonpath

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/jsonpath"
)

const (
	// MaxLength limits a path, since the parser recurses at each step.
	MaxLength = 2048
	// MaxSteps limits one evaluation. A step is about one value that is visited.
	MaxSteps = 1_000_000
)

// ErrLimit reports a path that was stopped.
var ErrLimit = errors.New("the path passed the limit on the values that it may visit; use fewer unions, wildcards and recursive descents")

// errMismatch quotes nothing, because the object may be a Secret.
var errMismatch = errors.New("the path doesn't fit the object: an index is out of range, or a step meets another type")

// Path is a parsed path. It is safe for concurrent use.
type Path struct {
	steps *jsonpath.ListNode
}

// Parse reads a path that is written without braces.
func Parse(text string) (path *Path, err error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("the path passes the limit of %d characters", MaxLength)
	}
	defer func() {
		if cause := recover(); cause != nil {
			path, err = nil, fmt.Errorf("the path doesn't parse: %v", cause)
		}
	}()
	parsed, err := jsonpath.Parse("", "{"+text+"}")
	if err != nil {
		return nil, fmt.Errorf("the path doesn't parse: %w", err)
	}
	steps, isList := parsed.Root.Nodes[0].(*jsonpath.ListNode)
	if !isList || len(parsed.Root.Nodes) > 1 || slices.ContainsFunc(steps.Nodes, isRange) {
		return nil, errors.New("the path must be one expression, without braces or range; use [*] to select every item")
	}
	return &Path{steps: steps}, nil
}

func isRange(node jsonpath.Node) bool {
	identifier, ok := node.(*jsonpath.IdentifierNode)
	return ok && identifier.Name == "range"
}

// Find returns the values that the path matches, and the steps that it took. Maps are visited in the order
// of their keys, and a missing key matches nothing. Past limit or MaxSteps, the error is ErrLimit.
func (p *Path) Find(object map[string]any, limit int) (matches []any, steps int, err error) {
	search := search{limit: min(limit, MaxSteps)}
	matches, err = search.follow(p.steps, []any{object})
	if search.steps > search.limit {
		return nil, search.steps, ErrLimit
	}
	if err != nil {
		return nil, search.steps, err
	}
	return matches, search.steps, nil
}
