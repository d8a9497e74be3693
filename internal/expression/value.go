package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// JSON converts a result to what encoding/json decodes with UseNumber, so that no integer loses
// digits. It also returns about how many bytes that takes. Its errors name types, never values.
func JSON(value ref.Val, maxBytes int) (converted any, size int, err error) {
	limit := uint64(max(maxBytes, 0))
	weight := weigh(value, limit+1)
	if weight > limit {
		return nil, 0, &LimitError{Limit: fmt.Sprintf("limit of %d bytes on a result", maxBytes)}
	}
	converted, err = convert(value)
	return converted, int(min(weight, math.MaxInt32)), err
}

func convert(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(value), nil
	case types.String:
		return string(value), nil
	case types.Int:
		return json.Number(strconv.FormatInt(int64(value), 10)), nil
	case types.Uint:
		return json.Number(strconv.FormatUint(uint64(value), 10)), nil
	case types.Double:
		number, err := json.Marshal(float64(value))
		if err != nil {
			return nil, errors.New("the result is not a finite number")
		}
		return json.Number(number), nil
	case *types.Optional:
		if !value.HasValue() {
			return nil, errors.New("the result is an empty optional; give a default with orValue()")
		}
		return convert(value.GetValue())
	case traits.Mapper:
		return convertMap(value)
	case traits.Lister:
		list := []any{}
		for element := range elements(value) {
			converted, err := convert(element)
			if err != nil {
				return nil, err
			}
			list = append(list, converted)
		}
		return list, nil
	}
	return nil, fmt.Errorf("the result is of type %s, which JSON lacks; convert it to a string or a number", value.Type().TypeName())
}

func convertMap(mapping traits.Mapper) (map[string]any, error) {
	fields := map[string]any{}
	// The keys are sorted so that the same fault is reported each time.
	for _, key := range slices.SortedFunc(elements(mapping), compareKeys) {
		name, ok := key.(types.String)
		if !ok {
			return nil, errors.New("the result is a map with a key that is not a string")
		}
		converted, err := convert(mapping.Get(key))
		if err != nil {
			return nil, err
		}
		fields[string(name)] = converted
	}
	return fields, nil
}

// elements yields a list's elements or a map's keys.
func elements(collection traits.Iterable) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		for iterator := collection.Iterator(); iterator.HasNext() == types.True; {
			if !yield(iterator.Next()) {
				return
			}
		}
	}
}
