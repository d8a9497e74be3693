package feedback

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

// maxFanOut bounds how often a path can match one value. Unions and descents multiply, so that a short
// path could otherwise match more than memory holds.
const (
	maxFanOut     = 256
	descentFanOut = 16
)

// find returns the values that a path matches. A parsed path changes as it runs, and parsing is cheap,
// so none is kept.
func find(object map[string]any, path string) ([]any, error) {
	template := "{" + path + "}"
	parsed, err := jsonpath.Parse("", template)
	if err != nil {
		return nil, fmt.Errorf("the path doesn't parse: %w", err)
	}
	shape := shape{fanOut: 1}
	shape.measure(parsed.Root)
	if shape.fanOut > maxFanOut {
		return nil, errors.New("the path has too many unions, ranges or recursive descents")
	}

	finder := jsonpath.New("").AllowMissingKeys(true)
	if err := finder.Parse(template); err != nil {
		return nil, fmt.Errorf("the path doesn't parse: %w", err)
	}
	results, err := finder.FindResults(object)
	if err != nil {
		// The library's error prints the value that it stumbled on, which nobody asked for.
		return nil, errors.New("the path doesn't fit the object: an index is out of range, or a step meets another type")
	}
	if len(results) == 0 {
		return nil, nil
	}
	matches := make([]any, 0, len(results[0]))
	for _, match := range results[0] {
		if match.IsValid() {
			matches = append(matches, match.Interface())
		}
	}
	if shape.walksMaps {
		sortByJSON(matches)
	}
	return matches, nil
}

// sortByJSON undoes the random order of maps, which would change the status on every pass.
func sortByJSON(matches []any) {
	type keyed struct {
		key   string
		value any
	}
	sorted := make([]keyed, len(matches))
	for i, match := range matches {
		key := encode(match)
		// Longer values are too long to report, or tie in a way that only the full text settles.
		sorted[i] = keyed{strings.Clone(key[:min(len(key), hubRawLength)]), match}
	}
	slices.SortFunc(sorted, func(a, b keyed) int {
		if a.key != b.key || len(a.key) < hubRawLength {
			return strings.Compare(a.key, b.key)
		}
		return strings.Compare(encode(a.value), encode(b.value))
	})
	for i := range sorted {
		matches[i] = sorted[i].value
	}
}

type shape struct {
	fanOut    int
	walksMaps bool
}

func (s *shape) measure(node jsonpath.Node) {
	switch node := node.(type) {
	case *jsonpath.ListNode:
		for _, step := range node.Nodes {
			s.measure(step)
		}
	case *jsonpath.FilterNode:
		s.measure(node.Left)
		s.measure(node.Right)
	case *jsonpath.UnionNode:
		s.multiply(len(node.Nodes))
		for _, branch := range node.Nodes {
			s.measure(branch)
		}
	case *jsonpath.IdentifierNode:
		s.multiply(descentFanOut)
	case *jsonpath.RecursiveNode:
		s.multiply(descentFanOut)
		s.walksMaps = true
	case *jsonpath.WildcardNode:
		s.walksMaps = true
	}
}

func (s *shape) multiply(factor int) { s.fanOut = min(s.fanOut*factor, maxFanOut+1) }
