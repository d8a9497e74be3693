package progress

import (
	"cmp"
	"slices"
	"time"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// obstacleGrace is how long an obstacle must last to count. Objects that are applied together arrive one by one,
// and the hub's statuses follow them.
const obstacleGrace = 5 * time.Second

// Verdict is what a watch concludes.
type Verdict int

// The verdicts of a watch.
const (
	// Waiting means that every rollout is complete or may yet go on by itself.
	Waiting Verdict = iota
	// Done means that every rollout is complete.
	Done
	// Stopped means that some rollout can't go on.
	Stopped
	// NeedsApproval means that every rollout is complete or goes on only once somebody approves its revision.
	NeedsApproval
)

// Watch judges one reading of a hub after another. The zero value is ready.
type Watch struct {
	since map[obstacle]time.Time
}

type obstacle struct{ rollout, why string }

// Judge takes the next reading.
func (w *Watch) Judge(fleet Fleet, now time.Time) Verdict {
	verdict, before := Done, w.since
	w.since = map[obstacle]time.Time{}
	for _, r := range fleet.Rollouts {
		for _, why := range slices.Concat(r.lags, r.obstacles) {
			w.since[obstacle{r.Name, why}] = cmp.Or(before[obstacle{r.Name, why}], now)
		}
	}
	lasted := func(o obstacle) bool { return now.Sub(w.since[o]) >= obstacleGrace }
	for _, r := range fleet.Rollouts {
		// A lag may be a difference between the schedulers that never ends, so it is waited for only so long.
		if slices.ContainsFunc(r.lags, func(why string) bool { return !lasted(obstacle{r.Name, why}) }) {
			verdict = Waiting
			continue
		}
		if r.failed {
			return Stopped
		}
		for _, why := range r.obstacles {
			if lasted(obstacle{r.Name, why}) {
				return Stopped
			}
		}
		switch {
		case r.Phase != rollout.Complete && !r.NeedsApproval || len(r.obstacles) > 0 || r.holdExpected:
			verdict = Waiting
		case r.NeedsApproval && verdict == Done:
			verdict = NeedsApproval
		}
	}
	return verdict
}
