package template

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Tree is a parsed document whose strings and keys may hold expressions. It is safe for concurrent use.
type Tree struct {
	// Exactly one of text, list, object and scalar gives the value; for null, none does.
	text   *Text
	list   []*Tree
	object []field
	scalar any

	pointer string
}

type field struct {
	key   *Text
	value *Tree
}

// Tree compiles a parsed document. Errors locate an expression by a JSON Pointer that starts with pointer.
func (c *Compiler) Tree(value any, pointer string) (*Tree, error) {
	return c.tree(value, pointer, 0)
}

func (c *Compiler) tree(value any, pointer string, depth int) (*Tree, error) {
	if depth > document.MaxDepth {
		return nil, fmt.Errorf("passes the limit of %d levels of nesting", document.MaxDepth)
	}
	if err := c.count(); err != nil {
		return nil, err
	}
	// Each node has its own pointer, so a long key above many nodes would be stored many times.
	pointer = fmt.Sprintf("%.300s", pointer)
	tree := &Tree{pointer: pointer}
	switch value := value.(type) {
	case string:
		text, err := c.Text(value)
		if err != nil {
			return nil, tree.locate(err)
		}
		tree.text = text
	case []any:
		tree.list = []*Tree{}
		for i, element := range value {
			child, err := c.tree(element, pointer+"/"+strconv.Itoa(i), depth+1)
			if err != nil {
				return nil, err
			}
			tree.list = append(tree.list, child)
		}
	case document.Fields:
		tree.object = []field{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key, err := c.Text(name)
			if err != nil {
				return nil, tree.locate(err)
			}
			child, err := c.tree(value[name], pointer+"/"+document.Escape(name), depth+1)
			if err != nil {
				return nil, err
			}
			tree.object = append(tree.object, field{key, child})
		}
	default:
		tree.scalar = value
	}
	return tree, nil
}

// Expand returns a new document in which a string that is one expression has become its result, of
// whatever type. If reserved is not nil, it tells the keys that only the author may write.
func (t *Tree) Expand(scope *Scope, reserved func(key string) bool) (any, error) {
	switch {
	case t.text != nil && t.text.whole():
		result, err := scope.evaluate(t.text.programs[0])
		if err == nil && reserved != nil && hasKey(result, reserved) {
			err = errDirective()
		}
		return result, t.locate(err)
	case t.text != nil:
		text, err := t.text.Expand(scope)
		return text, t.locate(err)
	case t.list != nil:
		list := make([]any, len(t.list))
		for i, element := range t.list {
			var err error
			list[i], err = element.Expand(scope, reserved)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case t.object != nil:
		return t.expandObject(scope, reserved)
	}
	return t.scalar, nil
}

func (t *Tree) expandObject(scope *Scope, reserved func(key string) bool) (document.Fields, error) {
	object := make(document.Fields, len(t.object))
	for _, field := range t.object {
		key, err := field.key.Expand(scope)
		if err != nil {
			return nil, t.locate(err)
		}
		if reserved != nil && !field.key.Constant() && reserved(key) {
			return nil, t.locate(errDirective())
		}
		if _, taken := object[key]; taken {
			return nil, t.locate(errors.New("an expression gives a key that is already there"))
		}
		object[key], err = field.value.Expand(scope, reserved)
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (t *Tree) locate(err error) error {
	if err == nil || t.pointer == "" {
		return err
	}
	return fmt.Errorf("at %s, %w", t.pointer, err)
}

func errDirective() error { return errors.New("an expression may not give a patch directive") }

func hasKey(value any, wanted func(string) bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return hasKey(element, wanted) })
	case document.Fields:
		for key, field := range value {
			if wanted(key) || hasKey(field, wanted) {
				return true
			}
		}
	}
	return false
}
