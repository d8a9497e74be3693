package daemon

import (
	"context"
	"time"

	"github.com/go-logr/logr"
)

// StandBy asks for a reason not to work until there is none, and logs each new one. An error is a reason
// too. It returns false if the context ends first.
func StandBy(ctx context.Context, log logr.Logger, interval time.Duration, reason func(context.Context) (string, error)) bool {
	for said := ""; ctx.Err() == nil; Pause(ctx, interval) {
		why, err := reason(ctx)
		if err != nil {
			why = err.Error()
		}
		if why == "" {
			return true
		}
		if why != said && ctx.Err() == nil {
			log.Info("Standing by", "cause", why)
		}
		said = why
	}
	return false
}

// Pause returns false if the context ends first.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
