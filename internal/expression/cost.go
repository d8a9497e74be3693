package expression

import (
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

// CEL charges for a call after making it, and charges 1 where the types are known only at run time.
// Kubernetes makes up for that with schemas that bound every value. Manifests have no such schema, and
// one replace() or a few doublings would exhaust memory, so those calls are priced here.

const (
	// bytesPerCost is CEL's own rate for walking a string.
	bytesPerCost = 10
	// scannedBytesPerCost is the rate for reading a string without copying it.
	scannedBytesPerCost = 100
	// elementBytes is what a member of a list or map weighs, apart from its text.
	elementBytes = 10
	// instructionBytes is what an instruction of a compiled regular expression weighs.
	instructionBytes = 40
	maxWeight        = CostLimit * bytesPerCost

	// priced prefixes the name of a call that checkPriceFirst guards. The regex library would otherwise replace that call.
	priced = "@priced."
)

type estimator struct {
	library.CostEstimator
}

// CallCost implements interpreter.ActualCostEstimator.
func (e *estimator) CallCost(function, overload string, args []ref.Val, result ref.Val) *uint64 {
	if price := pricing(strings.TrimPrefix(function, priced)); price != nil {
		return new(1 + price(args)/bytesPerCost)
	}
	switch function {
	case operators.Add:
		if _, isList := result.(traits.Lister); isList {
			// By the shorter one, since map() and filter() append one element at a time.
			return new(1 + min(length(args[0]), length(args[1])))
		}
		return new(1 + length(result)/bytesPerCost)
	case ordered:
		if _, isMap := args[0].(traits.Mapper); isMap {
			return new(length(args[0]))
		}
	case "bytes", "string", "strings.quote", "reverse", "getEscapedPath", "getQuery", "optional.unwrap", "unwrapOpt":
		return new(1 + weigh(result, maxWeight)/bytesPerCost)
	}
	if cost := e.CostEstimator.CallCost(function, overload, args, result); cost != nil {
		return cost
	}
	// Any other call may read through a string, as size() and int() do.
	var scanned uint64
	for _, arg := range args {
		scanned += uint64(len(text(arg)))
	}
	if scanned >= scannedBytesPerCost {
		return new(scanned / scannedBytesPerCost)
	}
	return nil
}

// pricing returns how many bytes a call reads or writes, for the functions where that can be far more
// than the arguments cost to make. For the others it returns nil.
func pricing(function string) func(args []ref.Val) uint64 {
	switch function {
	case operators.Equals, operators.NotEquals:
		return func(args []ref.Val) uint64 {
			if args[0].Type().TypeName() != args[1].Type().TypeName() {
				return 0
			}
			return max(weigh(args[0], maxWeight), weigh(args[1], maxWeight))
		}
	case operators.In:
		return func(args []ref.Val) uint64 {
			if _, isMap := args[1].(traits.Mapper); isMap {
				return length(args[0])
			}
			return weigh(args[1], maxWeight)
		}
	case "format", "isSorted", "sum", "min", "max", "includes":
		return func(args []ref.Val) uint64 { return weigh(args[0], maxWeight) + weigh(args[len(args)-1], maxWeight) }
	case "matches", "find", "findAll":
		return func(args []ref.Val) uint64 {
			size := uint64(RegexSize(text(args[1])))
			return size*instructionBytes + (1+length(args[0]))*(1+size/4)
		}
	case "indexOf", "lastIndexOf":
		return func(args []ref.Val) uint64 { return weigh(args[0], maxWeight) * (1 + length(args[1])/4) }
	case "join":
		return func(args []ref.Val) uint64 {
			return weigh(args[0], maxWeight) + length(args[0])*uint64(len(text(args[len(args)-1])))
		}
	case "replace":
		return func(args []ref.Val) uint64 { return length(args[0]) + occurrences(args)*length(args[2]) }
	case "split":
		return func(args []ref.Val) uint64 { return length(args[0]) + occurrences(args)*elementBytes }
	case "quantity", "isQuantity":
		return func(args []ref.Val) uint64 {
			return length(args[0])*length(args[0])/bytesPerCost + exponentWeight(text(args[0]))
		}
	}
	return nil
}

// checkPriceFirst refuses a call that would pass the cost limit before it is made.
func checkPriceFirst(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, isCall := step.(interpreter.InterpretableCall)
		if !isCall || pricing(call.Function()) == nil {
			return step, nil
		}
		price := pricing(call.Function())
		invoke, err := implementation(env, call.Function())
		if err != nil {
			return nil, err
		}
		return interpreter.NewCall(call.ID(), priced+call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			if price(args) >= maxWeight {
				return types.WrapErr(errTooCostly())
			}
			return invoke(args...)
		}), nil
	}
}

// implementation returns what CEL would call for the function, given arguments of any type.
func implementation(env *cel.Env, function string) (functions.FunctionOp, error) {
	if function == operators.Equals || function == operators.NotEquals {
		// The interpreter has these two built in; their bindings are placeholders.
		return func(args ...ref.Val) ref.Val {
			return types.Bool((types.Equal(args[0], args[1]) == types.True) == (function == operators.Equals))
		}, nil
	}
	bindings, err := env.Functions()[function].Bindings()
	return func(args ...ref.Val) ref.Val {
		for _, binding := range bindings {
			switch {
			case binding.Operator != function || binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
			case len(args) == 1 && binding.Unary != nil:
				return binding.Unary(args[0])
			case len(args) == 2 && binding.Binary != nil:
				return binding.Binary(args[0], args[1])
			case binding.Function != nil:
				return binding.Function(args...)
			}
		}
		return types.NewErr("no such overload: %s", function)
	}, err
}

// weigh returns about how many bytes the value would take if written out, but no more than limit.
func weigh(value ref.Val, limit uint64) uint64 {
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		return weigh(optional.GetValue(), limit)
	}
	collection, ok := value.(traits.Iterable)
	if !ok {
		return min(length(value), limit)
	}
	var weight uint64
	for element := range elements(collection) {
		weight += elementBytes
		if weight >= limit {
			return limit
		}
		weight += weigh(element, limit-weight)
		if mapping, isMap := value.(traits.Mapper); isMap {
			weight += weigh(mapping.Get(element), limit-weight)
		}
	}
	return weight
}

func length(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return uint64(len(value))
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return uint64(max(size, 0))
	}
	return 0
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

func occurrences(args []ref.Val) uint64 {
	return uint64(max(strings.Count(text(args[0]), text(args[1])), 0))
}

// exponentWeight prices a quantity such as 1e-999999999, which arithmetic writes out digit by digit.
func exponentWeight(quantity string) uint64 {
	_, exponent, _ := strings.Cut(strings.ToLower(quantity), "e")
	digits, _ := strconv.ParseUint(strings.TrimLeft(exponent, "+-"), 10, 16)
	return digits * digits
}
