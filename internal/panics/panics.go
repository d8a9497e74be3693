// Package panics turns a panic into an error, so that a bug which one work runs into fails only that work.
package panics

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Error is a panic that was recovered from.
type Error struct {
	cause string
	Stack string
}

func (e *Error) Error() string {
	return "the agent ran into a bug (" + e.cause + "); its log has the stack trace"
}

// Catch runs a function, and returns an *Error if that panics.
func Catch(run func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		// Only the runtime's own messages are sure not to quote a Secret.
		cause := fmt.Sprintf("a panic of type %T", value)
		if fault, byRuntime := value.(runtime.Error); byRuntime {
			cause = fault.Error()
		}
		err = &Error{cause: cause, Stack: string(debug.Stack())}
	}()
	return run()
}
