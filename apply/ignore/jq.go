package ignore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

const (
	jqTimeLimit   = time.Second
	jqMemoryLimit = 64 << 20
	jqCheck       = 2 * time.Millisecond
)

func byJQ(ctx context.Context, object map[string]any, expression string) (map[string]any, error) {
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	// gojq takes json.Number but not int64.
	var input any
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.UseNumber()
	if err := decoder.Decode(&input); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go enforceLimits(ctx, stop, heapBytes())
	results := query.RunWithContext(ctx, input)
	result, _ := results.Next()
	_, more := results.Next()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err, failed := result.(error); failed {
		return nil, err
	}
	if _, isMap := result.(map[string]any); !isMap || more {
		return nil, errors.New("it must leave exactly one object")
	}
	if raw, err = gojq.Marshal(result); err != nil {
		return nil, err
	}
	return decode(raw)
}

// enforceLimits stops an expression between two of its steps. gojq doesn't count what it allocates, so
// the growth of the whole heap stands for that. A manifest that fails by another's doing is tried again.
func enforceLimits(ctx context.Context, stop context.CancelCauseFunc, heapBefore uint64) {
	began, ticker := time.Now(), time.NewTicker(jqCheck)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if heapBytes() > heapBefore+jqMemoryLimit {
			stop(fmt.Errorf("it took more than the limit of %d MiB", jqMemoryLimit>>20))
		} else if time.Since(began) > jqTimeLimit {
			stop(fmt.Errorf("it ran for more than the limit of %s", jqTimeLimit))
		}
	}
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
