package jsonpath

import (
	"maps"
	"slices"

	"k8s.io/client-go/third_party/forked/golang/template"
	"k8s.io/client-go/util/jsonpath"
)

// bytesPerStep is how much text counts as one step when it is hashed or compared.
const bytesPerStep = 64

// search is one evaluation. It matches what client-go matches, oddities included, because OCM's agent
// hashes what ignoreFields leaves of a manifest. Only a wildcard on a string differs: it yields no bytes.
type search struct {
	steps, limit int
}

// spend must come before the work that it pays for. It reports whether that work may be done.
func (s *search) spend(steps int) bool {
	s.steps += steps
	return s.steps <= s.limit
}

// follow returns, with an error, the values that the failing step was given.
func (s *search) follow(path *jsonpath.ListNode, values []any) ([]any, error) {
	for _, node := range path.Nodes {
		if !s.spend(1 + len(values)) {
			return nil, ErrLimit
		}
		next, err := s.step(node, values)
		if err != nil {
			return values, err
		}
		values = next
	}
	return values, nil
}

func (s *search) step(node jsonpath.Node, values []any) (found []any, err error) {
	switch node := node.(type) {
	case *jsonpath.TextNode:
		return []any{node.Text}, nil
	case *jsonpath.IntNode:
		return slices.Repeat([]any{node.Value}, len(values)), nil
	case *jsonpath.FloatNode:
		return slices.Repeat([]any{node.Value}, len(values)), nil
	case *jsonpath.BoolNode:
		return slices.Repeat([]any{node.Value}, len(values)), nil
	case *jsonpath.FieldNode:
		for _, value := range values {
			fields, _ := value.(map[string]any)
			if field, has := fields[node.Value]; has {
				found = append(found, field)
			}
		}
	case *jsonpath.WildcardNode:
		for _, value := range values {
			found = append(found, s.children(value)...)
		}
	case *jsonpath.RecursiveNode:
		return s.descend(nil, values), nil
	case *jsonpath.ArrayNode:
		return s.slice(node.Params, values)
	case *jsonpath.FilterNode:
		return s.filter(node, values)
	case *jsonpath.UnionNode:
		for _, branch := range node.Nodes {
			matches, err := s.follow(branch, values)
			if err != nil {
				return nil, err
			}
			found = append(found, matches...)
		}
	default:
		return nil, errMismatch
	}
	return found, nil
}

// children returns nothing once the limit is passed.
func (s *search) children(value any) []any {
	const stepsToSort = 4
	switch value := value.(type) {
	case []any:
		if s.spend(len(value)) {
			return value
		}
	case map[string]any:
		if !s.spend(stepsToSort * len(value)) {
			return nil
		}
		children := make([]any, 0, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			s.steps += len(key) / bytesPerStep
			children = append(children, value[key])
		}
		return children
	}
	return nil
}

// descend appends each value that isn't empty, a number or a boolean, and the same of all below it.
func (s *search) descend(found, values []any) []any {
	for _, value := range values {
		text, _ := value.(string)
		children := s.children(value)
		if len(children) > 0 || text != "" {
			found = s.descend(append(found, value), children)
		}
	}
	return found
}

func (s *search) slice(params [3]jsonpath.ParamsEntry, values []any) (found []any, err error) {
	for _, value := range values {
		if value == nil {
			continue
		}
		list, isList := value.([]any)
		if !isList {
			return nil, errMismatch
		}
		start, end, stride := bounds(params, len(list))
		switch {
		case start == end:
			return found, nil // client-go skips the remaining lists too
		case start < 0 || start > end || end > len(list) || stride <= 0:
			return nil, errMismatch
		case !s.spend(end - start):
			return nil, ErrLimit
		}
		for i := start; i < end; i += min(stride, end) {
			found = append(found, list[i])
		}
	}
	return found, nil
}

func bounds(params [3]jsonpath.ParamsEntry, length int) (start, end, stride int) {
	start, end, stride = params[0].Value, length, 1
	if start < 0 {
		start += length
	}
	if params[1].Known {
		end = params[1].Value
	}
	if end < 0 || end == 0 && params[1].Derived {
		end += length
	}
	if params[2].Known {
		stride = params[2].Value
	}
	return start, end, stride
}

func (s *search) filter(node *jsonpath.FilterNode, values []any) (found []any, err error) {
	for _, value := range values {
		if _, isList := value.([]any); !isList {
			return nil, errMismatch
		}
		for _, item := range s.children(value) {
			passes, err := s.test(node, item)
			if err != nil {
				return nil, err
			}
			if passes {
				found = append(found, item)
			}
		}
	}
	return found, nil
}

func (s *search) test(node *jsonpath.FilterNode, item any) (bool, error) {
	left, err := s.follow(node.Left, []any{item})
	switch {
	case node.Operator == "exists":
		return len(left) > 0, nil
	case err != nil || len(left) == 0:
		return false, err
	case len(left) > 1:
		return false, errMismatch
	}
	right, err := s.follow(node.Right, []any{item})
	switch {
	case err != nil || len(right) == 0:
		return false, err
	case len(right) > 1:
		return false, errMismatch
	}
	text, _ := left[0].(string)
	if !s.spend(len(text) / bytesPerStep) {
		return false, ErrLimit
	}
	return compare(node.Operator, left[0], right[0])
}

func compare(operator string, left, right any) (passes bool, err error) {
	switch operator {
	case "==":
		passes, err = template.Equal(left, right)
	case "!=":
		passes, err = template.NotEqual(left, right)
	case "<":
		passes, err = template.Less(left, right)
	case "<=":
		passes, err = template.LessEqual(left, right)
	case ">":
		passes, err = template.Greater(left, right)
	case ">=":
		passes, err = template.GreaterEqual(left, right)
	default:
		err = errMismatch
	}
	if err != nil {
		return false, errMismatch
	}
	return passes, nil
}
