package schemas

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Fault is a field that a server would refuse or drop. It quotes no value, since that may be a Secret's.
type Fault struct {
	// Pointer is a JSON Pointer to the field.
	Pointer string
	// Problem reads on from the pointer.
	Problem string
	// Unknown says that the schema lacks the field, so that no value would do.
	Unknown bool
	// Value is the field's, and must not be printed.
	Value any
	// Identity is equal for the same fault with the same value, at whichever index of a list.
	Identity string
}

// objection is what a schema has against an object. It has one of its fields.
type objection struct {
	unknownField bool
	// wanted is what some value should have been, such as "an integer".
	wanted string
}

// judge returns nil for an object that fits its schema. It asks for no field to be present.
type judge func(document.Fields) *objection

// locate finds every fault of an object by judging ever smaller parts of it. The libraries' own errors won't do: a decoder
// stops at the first wrong type, names no list index, and gives no path at all for a quantity.
func locate(fields document.Fields, fits judge) []Fault {
	return place{judge: func(value any) *objection {
		object, _ := value.(document.Fields)
		return fits(object)
	}}.faultsOf(fields)
}

// place is a position in an object.
type place struct {
	pointer string
	// path is the pointer without list indexes.
	path string
	// judge judges an object that has nothing but the value, at this place.
	judge func(value any) *objection
}

func (p place) faultsOf(value any) (faults []Fault) {
	// A null states nothing.
	if value == nil {
		return nil
	}
	found := p.judge(value)
	if found == nil {
		return nil
	}
	switch value := value.(type) {
	case document.Fields:
		if found = p.judge(document.Fields{}); found == nil {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				faults = append(faults, p.field(key).faultsOf(value[key])...)
			}
			return faults
		}
	case []any:
		if found = p.judge([]any{}); found == nil {
			for i, item := range value {
				faults = append(faults, p.item(i).faultsOf(item)...)
			}
			return faults
		}
	}
	problem := found.describe(value)
	identity, _ := json.Marshal([]any{p.path, problem, value}) // it came from JSON
	return []Fault{{Pointer: p.pointer, Problem: problem, Unknown: found.unknownField, Value: value, Identity: document.Digest(string(identity))}}
}

func (p place) field(key string) place {
	segment := "/" + document.Escape(key)
	return place{p.pointer + segment, p.path + segment, func(value any) *objection { return p.judge(document.Fields{key: value}) }}
}

func (p place) item(i int) place {
	return place{p.pointer + "/" + strconv.Itoa(i), p.path + "/", func(value any) *objection { return p.judge([]any{value}) }}
}

func (o *objection) describe(value any) string {
	if o.unknownField {
		return "is an unknown field"
	}
	var found string
	switch value.(type) {
	case document.Fields:
		found = "object"
	case []any:
		found = "list"
	case string:
		found = "string"
	case bool:
		found = "boolean"
	default:
		found = "number"
	}
	problem := "must be " + o.wanted + ", not this " + found
	if strings.HasPrefix(o.wanted, aString) && (found == "number" || found == "boolean") {
		problem += "; put it in quotes"
	}
	return problem
}
