package ignore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/itchyny/gojq"
)

const (
	jqTimeLimit = time.Second
	// maxJQLength bounds the recursion of the parser and the compiler.
	maxJQLength = 4096
)

// byJQ runs del(expression). gojq can be stopped only between two steps, so the expression is first
// rewritten to one in which no step is large.
func byJQ(ctx context.Context, object map[string]any, expression string) (map[string]any, error) {
	if len(expression) > maxJQLength {
		return nil, fmt.Errorf("it passes the limit of %d characters", maxJQLength)
	}
	query, err := meteredDeletion(expression)
	if err != nil {
		return nil, err
	}
	input, err := jqInput(object)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	code, err := gojq.Compile(query, newMeter(input, stop).functions()...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, jqTimeLimit, fmt.Errorf("it ran for more than the limit of %s", jqTimeLimit))
	defer cancel()
	results := code.RunWithContext(ctx, input)
	result, _ := results.Next()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err, failed := result.(error); failed {
		return nil, err
	}
	if _, isMap := result.(map[string]any); !isMap {
		return nil, errors.New("it must leave exactly one object")
	}
	raw, err := gojq.Marshal(result)
	if err != nil {
		return nil, err
	}
	return decode(raw)
}

// jqInput converts numbers, since gojq takes json.Number but not int64.
func jqInput(object map[string]any) (input any, err error) {
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&input)
	return input, err
}
