package ignore

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"

	"github.com/itchyny/gojq"

	"github.com/bespoke-agent/bespoke/internal/expression"
)

const (
	jqByteLimit = 64 << 20
	// valueBytes is what a value weighs apart from its text and its members.
	valueBytes = 16
)

// meter counts the bytes that a jq expression builds or reads through. It stops the expression by its
// context, because jq code can catch an error.
type meter struct {
	left int
	stop context.CancelCauseFunc
	// longestList is that of the manifest.
	longestList int
	// patterns has the sizes of the regular expressions seen so far, which gojq keeps compiled.
	patterns map[string]int
}

func newMeter(input any, stop context.CancelCauseFunc) *meter {
	return &meter{left: jqByteLimit, stop: stop, longestList: longestList(input), patterns: map[string]int{}}
}

// functions returns the jq functions that the rewritten expression calls. Each charges, and returns its input.
func (m *meter) functions() []gojq.CompilerOption {
	charging := func(name string, arity int, price func(input any, args []any) int) gojq.CompilerOption {
		return gojq.WithFunction(name, arity, arity, func(input any, args []any) any {
			m.left -= price(input, args)
			if m.left >= 0 {
				return input
			}
			err := fmt.Errorf("it passed the limit of %d MiB on the values that it builds and searches", jqByteLimit>>20)
			m.stop(err)
			return err
		})
	}
	return []gojq.CompilerOption{
		charging(chargeValue, 0, func(input any, _ []any) int { return weigh(input) }),
		charging(chargeMembers, 0, func(input any, _ []any) int { return 2 * valueBytes * members(input) }),
		charging("_charge_pairs", 1, func(input any, args []any) int { return product(weigh(input)/valueBytes, weigh(args[0])) }),
		charging("_charge_bytes", 1, func(input any, args []any) int { return product(weigh(input), weigh(args[0])) }),
		charging("_charge_regex", 1, m.regexPrice),
		charging("_charge_path", 0, m.pathPrice),
		charging(chargeKey, 0, func(input any, _ []any) int { return keyPrice(input) }),
	}
}

func (m *meter) regexPrice(input any, args []any) int {
	const instructionBytes = 256
	pattern, _ := args[0].(string)
	price := 0
	if _, compiled := m.patterns[pattern]; !compiled {
		m.patterns[pattern] = expression.RegexSize(pattern)
		price = product(m.patterns[pattern], instructionBytes)
	}
	return price + product(weigh(input), m.patterns[pattern])
}

// pathPrice charges for deleting a path. Each slice in it may copy a list.
func (m *meter) pathPrice(input any, _ []any) int {
	path, _ := input.([]any)
	price := weigh(path)
	for _, segment := range path {
		if _, isSlice := segment.(map[string]any); isSlice {
			price = min(price+valueBytes*m.longestList, jqByteLimit+1)
		}
	}
	return price
}

// keyPrice makes a list unaffordable as a key, since .[list] searches for it at every position.
func keyPrice(key any) int {
	if _, isList := key.([]any); isList {
		return jqByteLimit + 1
	}
	return 0
}

func product(a, b int) int { return int(min(int64(a)*int64(b), jqByteLimit+1)) }

// weigh counts a shared member each time it occurs. That takes bounded time, because each member was
// charged for when it was put in.
func weigh(value any) int {
	weight := valueBytes
	switch value := value.(type) {
	case string:
		weight += len(value)
	case json.Number:
		weight += len(value)
	case *big.Int:
		weight += value.BitLen() / 3 // about its digits
	case []any:
		for _, member := range value {
			weight += weigh(member)
		}
	case map[string]any:
		for key, member := range value {
			weight += valueBytes + len(key) + weigh(member)
		}
	}
	return weight
}

func members(value any) int {
	list, _ := value.([]any)
	fields, _ := value.(map[string]any)
	return len(list) + len(fields)
}

func longestList(value any) int {
	list, _ := value.([]any)
	fields, _ := value.(map[string]any)
	longest := len(list)
	for _, member := range list {
		longest = max(longest, longestList(member))
	}
	for _, member := range fields {
		longest = max(longest, longestList(member))
	}
	return longest
}
