// Package patch compiles the text of an override's patch and applies it to objects.
package patch

import (
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// Patch is a compiled patch. It is safe for concurrent use.
type Patch struct {
	apply applyFunc
}

// Object is what a patch is applied to. Applying changes none of it.
type Object struct {
	Kind schema.GroupVersionKind
	// JSON and Fields have the same content.
	JSON   []byte
	Fields document.Fields
}

type applyFunc func(object Object, scope *template.Scope) ([]byte, error)

// Compile parses a patch and checks all that doesn't depend on an object.
func Compile(spec v1alpha1.Patch, parser *document.Parser, compiler *template.Compiler) (*Patch, error) {
	var compile func(any, *template.Compiler) (applyFunc, error)
	switch spec.Type {
	case v1alpha1.JSONPatch:
		compile = compileOperations
	case v1alpha1.JSONMergePatch:
		compile = compileMerge
	case v1alpha1.StrategicMergePatch:
		compile = compileStrategic
	case v1alpha1.Replace:
		compile = compileReplace
	default:
		return nil, errors.New("type must be JSONPatch, JSONMergePatch, StrategicMergePatch or Replace")
	}
	body, err := parse(spec.Patch, parser)
	if err != nil {
		return nil, err
	}
	apply, err := compile(body, compiler)
	if err != nil {
		return nil, err
	}
	return &Patch{apply: apply}, nil
}

func parse(text string, parser *document.Parser) (any, error) {
	var body []byte
	for data, err := range parser.Documents([]byte(text), "") {
		if err != nil {
			return nil, err
		}
		if body != nil {
			return nil, errors.New("has more than one document; make each a patch of its own")
		}
		body = data
	}
	if body == nil {
		return nil, errors.New("is empty")
	}
	return document.Decode(body)
}

// Apply returns the patched object. An error reads on from the object's name: "has no /spec/replica".
func (p *Patch) Apply(object Object, scope *template.Scope) (patched []byte, err error) {
	// The patch libraries panic on some shapes of input, such as a merge key that is a map, and one
	// bad patch must not stop the agent.
	defer func() {
		if cause := recover(); cause != nil {
			patched, err = nil, errShape(fmt.Errorf("%v", cause))
		}
	}()
	scope.Bind(object.JSON)
	patched, err = p.apply(object, scope)
	if err == nil && len(patched) > document.MaxObjectBytes {
		return nil, errTooLarge()
	}
	return patched, err
}

func compileMerge(body any, compiler *template.Compiler) (applyFunc, error) {
	tree, err := compileObject(body, compiler)
	return func(object Object, scope *template.Scope) ([]byte, error) {
		changes, err := tree.Expand(scope, nil)
		if err != nil {
			return nil, errExpression(err)
		}
		data, err := document.Encode(changes)
		if err != nil {
			return nil, err
		}
		if err := checkMergeCost(object, shapeOf(changes), len(data)); err != nil {
			return nil, err
		}
		patched, err := jsonpatch.MergePatch(object.JSON, data)
		if err != nil {
			return nil, errShape(err)
		}
		return patched, nil
	}, err
}

func compileReplace(body any, compiler *template.Compiler) (applyFunc, error) {
	tree, err := compileObject(body, compiler)
	return func(_ Object, scope *template.Scope) ([]byte, error) {
		replacement, err := tree.Expand(scope, nil)
		if err != nil {
			return nil, errExpression(err)
		}
		return document.Encode(replacement)
	}, err
}

func compileObject(body any, compiler *template.Compiler) (*template.Tree, error) {
	if _, ok := body.(document.Fields); !ok {
		return nil, errors.New("must be an object; a list of operations needs type JSONPatch")
	}
	return compiler.Tree(body, "")
}

func errExpression(err error) error { return fmt.Errorf("can't be patched: %w", err) }

func errShape(detail error) error { return document.Withhold("doesn't fit the patch", detail) }

func errTooLarge() error {
	return fmt.Errorf("would pass the limit of %d MiB for a patched object", document.MaxObjectBytes>>20)
}
