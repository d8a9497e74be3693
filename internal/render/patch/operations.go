package patch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

const maxOperations = 10_000

// operation is one step of a JSON Patch.
type operation struct {
	op         string
	path, from *template.Text
	value      *template.Tree
}

type operations []operation

func compileOperations(body any, compiler *template.Compiler) (applyFunc, error) {
	list, ok := body.([]any)
	if !ok {
		return nil, errors.New("must be a list of operations; an object needs type JSONMergePatch or StrategicMergePatch")
	}
	if len(list) > maxOperations {
		return nil, fmt.Errorf("passes the limit of %d operations", maxOperations)
	}
	steps := make(operations, len(list))
	for i, element := range list {
		fields, _ := element.(document.Fields)
		if err := steps[i].compile(fields, compiler); err != nil {
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return steps.apply, nil
}

func (o *operation) compile(fields document.Fields, compiler *template.Compiler) (err error) {
	o.op = document.Text(fields, "op")
	wanted := []string{"op", "path"}
	switch o.op {
	case "add", "replace", "test":
		wanted = append(wanted, "value")
	case "move", "copy":
		wanted = append(wanted, "from")
	case "remove":
	default:
		return errors.New("op must be add, remove, replace, move, copy or test")
	}
	if found := slices.Sorted(maps.Keys(fields)); !slices.Equal(found, slices.Sorted(slices.Values(wanted))) {
		return document.Withhold(o.op+" takes exactly the fields "+strings.Join(wanted, ", "),
			errors.New("it has "+strings.Join(found, ", ")))
	}
	o.path, err = compilePointer(fields["path"], compiler)
	if err != nil {
		return fmt.Errorf("path: %w", err)
	}
	if from, has := fields["from"]; has {
		o.from, err = compilePointer(from, compiler)
		if err != nil {
			return fmt.Errorf("from: %w", err)
		}
	}
	if value, has := fields["value"]; has {
		o.value, err = compiler.Tree(value, o.path.Source())
	}
	return err
}

func compilePointer(value any, compiler *template.Compiler) (*template.Text, error) {
	source, ok := value.(string)
	if !ok {
		return nil, errors.New("must be a string")
	}
	text, err := compiler.Text(source)
	if err == nil && text.Constant() {
		_, err = expandPointer(text, nil)
	}
	return text, err
}

// expandPointer refuses what the library would misread: it drops whatever comes before the first
// slash, and takes an empty segment for the enclosing object.
func expandPointer(text *template.Text, scope *template.Scope) (string, error) {
	pointer, err := text.Pointer(scope)
	switch {
	case err != nil:
		return "", fmt.Errorf("at %.300s, %w", text.Source(), err)
	case pointer != "" && (pointer[0] != '/' || strings.Contains(pointer+"/", "//")):
		return "", fmt.Errorf("%.300s must start with / and have no empty segment", text.Source())
	case strings.Count(pointer, "/") > document.MaxDepth:
		return "", fmt.Errorf("%.300s passes the limit of %d levels of nesting", text.Source(), document.MaxDepth)
	}
	return pointer, nil
}

func (o *operation) expand(scope *template.Scope) (fields document.Fields, err error) {
	fields = document.Fields{"op": o.op}
	fields["path"], err = expandPointer(o.path, scope)
	if err == nil && o.from != nil {
		fields["from"], err = expandPointer(o.from, scope)
	}
	if err == nil && o.value != nil {
		fields["value"], err = o.value.Expand(scope, nil)
	}
	return fields, err
}

func (steps operations) decode(object Object, scope *template.Scope) (jsonpatch.Patch, error) {
	list := make([]any, len(steps))
	for i := range steps {
		fields, err := steps[i].expand(scope)
		if err != nil {
			return nil, errExpression(err)
		}
		list[i] = fields
	}
	data, err := document.Encode(list)
	if err != nil {
		return nil, err
	}
	if err := checkOperationsCost(object, list, len(data)); err != nil {
		return nil, err
	}
	decoded, err := jsonpatch.DecodePatch(data)
	if err != nil {
		return nil, errShape(err)
	}
	return decoded, nil
}

func (steps operations) apply(object Object, scope *template.Scope) ([]byte, error) {
	decoded, err := steps.decode(object, scope)
	if err != nil {
		return nil, err
	}
	options := &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: document.MaxObjectBytes}
	patched, err := decoded.ApplyWithOptions(object.JSON, options)
	if err == nil {
		return patched, nil
	}
	if _, tooLarge := errors.AsType[*jsonpatch.AccumulatedCopySizeError](err); tooLarge {
		return nil, errTooLarge()
	}
	// The library doesn't say which operation failed: it is the last of the shortest run that fails.
	// Messages give pointers as they were written, since an expression's result may be a Secret's value.
	step := steps[sort.Search(len(steps)-1, func(i int) bool {
		if scope.Err() != nil {
			return true
		}
		_, err := decoded[:i+1].ApplyWithOptions(object.JSON, options)
		return err != nil
	})]
	switch {
	case scope.Err() != nil:
		return nil, errExpression(scope.Err())
	case errors.Is(err, jsonpatch.ErrTestFailed):
		return nil, fmt.Errorf("fails the test of %.300s", step.path.Source())
	case step.from != nil:
		return nil, fmt.Errorf("has no %.300s to %s, or no place for %.300s", step.from.Source(), step.op, step.path.Source())
	case step.op == "add":
		return nil, fmt.Errorf("has no place for %.300s: its parent is missing, or the index is out of range", step.path.Source())
	}
	return nil, fmt.Errorf("has no %.300s", step.path.Source())
}
