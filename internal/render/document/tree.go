// Package document reads YAML and JSON, within limits, into trees that keep every number as it was
// written, and tells when two trees have the same content.
package document

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	strictjson "sigs.k8s.io/json"
)

// Fields is a JSON object. Its values are nil, bool, string, json.Number, []any and Fields.
type Fields = map[string]any

// Decode parses one JSON value.
func Decode(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, Withhold("is not valid JSON", err)
	}
	return value, nil
}

// DecodeObject parses one JSON object.
func DecodeObject(data []byte) (Fields, error) {
	value, err := Decode(data)
	if err != nil {
		return nil, err
	}
	fields, ok := value.(Fields)
	if !ok {
		return nil, errors.New("is not an object")
	}
	return fields, nil
}

// Encode writes a tree as compact JSON with sorted keys.
func Encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, Withhold("can't be written as JSON", err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), nil
}

// Strict converts a tree to a struct. An unknown field, or one in the wrong case, is an error.
func Strict[T any](value any) (T, error) {
	var typed T
	data, err := Encode(value)
	if err != nil {
		return typed, err
	}
	unknown, err := strictjson.UnmarshalStrict(data, &typed)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ") // A number's digits follow.
		return typed, fmt.Errorf("%s must be of type %s, not this %s", cmp.Or(mismatch.Field, "the value"), mismatch.Type, found)
	}
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	return typed, err
}

// At returns the value at a path of keys, or nil.
func At(fields Fields, path ...string) any {
	var value any = fields
	for _, key := range path {
		parent, _ := value.(Fields)
		value = parent[key]
	}
	return value
}

// Text returns the string at a path of keys, or "".
func Text(fields Fields, path ...string) string {
	text, _ := At(fields, path...).(string)
	return text
}

// Object returns the object at a path of keys, or nil.
func Object(fields Fields, path ...string) Fields {
	object, _ := At(fields, path...).(Fields)
	return object
}

// Objects returns the objects in the list at a path of keys.
func Objects(fields Fields, path ...string) []Fields {
	list, _ := At(fields, path...).([]any)
	var objects []Fields
	for _, element := range list {
		if object, ok := element.(Fields); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// Ensure returns the object at a path of keys, and makes the ones that are missing.
func Ensure(fields Fields, path ...string) Fields {
	for _, key := range path {
		if Object(fields, key) == nil {
			fields[key] = Fields{}
		}
		fields = Object(fields, key)
	}
	return fields
}

// Escape makes a key into one segment of a JSON Pointer.
func Escape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}
