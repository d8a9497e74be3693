package schemas

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	aString  = "a string"
	inBase64 = aString + " in base64"
	// anotherType is for a library's error that doesn't tell which type it wants.
	anotherType = "of the type that its schema gives"
)

// decodesAs judges by a Go type, with the decoder that a server uses for strict field validation.
func decodesAs(fresh func() runtime.Object) judge {
	return func(fields document.Fields) *objection {
		raw, _ := json.Marshal(fields) // it came from JSON
		unknown, err := strictjson.UnmarshalStrict(raw, fresh(), strictjson.DisallowUnknownFields)
		switch {
		case err != nil:
			return &objection{wanted: wantedBy(err)}
		case len(unknown) > 0:
			return &objection{unknownField: true}
		}
		return nil
	}
}

// wantedBy uses no error's text, which may quote a value.
func wantedBy(err error) string {
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return nameOf(mismatch.Type)
	}
	if _, is := errors.AsType[base64.CorruptInputError](err); is {
		return inBase64
	}
	if _, is := errors.AsType[*time.ParseError](err); is {
		return "a time such as 2026-01-31T12:00:00Z"
	}
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrNumeric) || errors.Is(err, resource.ErrSuffix) {
		return "a quantity such as 500m or 2Gi"
	}
	return anotherType
}

func nameOf(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return aString
	case reflect.Bool:
		return "a boolean"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a %d-bit integer", goType.Bits())
	case reflect.Float64:
		return "a number"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		if goType.Elem().Kind() == reflect.Uint8 {
			return inBase64
		}
		return "a list"
	default:
		return anotherType
	}
}
