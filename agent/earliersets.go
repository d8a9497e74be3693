package agent

import (
	"context"
	"errors"
	"maps"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
)

// setsRecheck is how soon a work looks again whether its plan has the hub's sets.
const setsRecheck = 20 * time.Millisecond

// setsLag is what tells whether a work has changed since the hub's sets were last listed for it.
type setsLag struct {
	// labels are those of the work's last pass, or nil before the first. Sets select by them, and no generation counts them.
	labels *map[string]string
	// possible stays set while the work is held, although its record has the new generation by then.
	possible bool
	// lowersTier says that the change can take objects from other works, even if it makes no new revision.
	lowersTier bool
	// err is the first of the failures to list them since failedAt.
	err      error
	failedAt time.Time
}

// awaitEarlierSets reports whether the pass can go on. A revision starts only once its plan has taken in every change of the
// hub's sets that came before the work's last change. It would otherwise lack their patches, for as long as the watch on sets lags.
func (s *syncPass) awaitEarlierSets(ctx context.Context, previous *inventory.AppliedWork) bool {
	lag := &s.state().setsLag
	relabelled := lag.labels != nil && !maps.Equal(*lag.labels, s.work.Labels)
	lag.labels = new(s.work.Labels)
	_, unread := s.hub.Sets()
	// While the hub refuses, the planner holds the works that the sets patched. A list would then only delay the others.
	lag.possible = previous == nil || (lag.possible || relabelled || !isRecorded(s.work, previous)) && !refused(unread)
	if s.dryRun || !lag.possible || !s.plan.Writes() {
		lag.lowersTier, lag.err = false, nil
		return true
	}
	lag.lowersTier = lag.lowersTier || previous != nil && s.plan.Rendered.Settings.Tier < previous.Record.Tier
	done, err := s.catchUpSets(ctx, unread)
	if done {
		lag.possible, lag.lowersTier, lag.err = false, false, nil
		return true
	}
	retry := setsRecheck
	if err != nil {
		if lag.err == nil {
			lag.err, lag.failedAt = err, s.clock.Now()
		}
		retry = min(retry+s.clock.Since(lag.failedAt), hubReadRetry)
	}
	s.next.Within(retry)
	// After a failure that lasts, the pass goes on behind setsGate, so that it says why and repairs drift.
	return lag.err != nil && s.clock.Since(lag.failedAt) >= s.config.ReadGrace
}

func (s *syncPass) catchUpSets(ctx context.Context, unread error) (done bool, err error) {
	if unread != nil && !refused(unread) {
		return false, unread
	}
	done, err = s.hub.CatchUpSets(ctx, s.work)
	return done && s.snapshot.HasSets(s.hub.Sets()) && !s.snapshot.Work(s.name).Pending, err
}

// setsGate returns nil unless the hub's sets can't be listed for the work's last change.
func (s *syncPass) setsGate() *health.Wait {
	if err := s.state().setsLag.err; err != nil {
		return &health.Wait{Paused: true, Message: "Waiting for the hub: " + err.Error()}
	}
	return nil
}

func isRecorded(work *workv1.ManifestWork, previous *inventory.AppliedWork) bool {
	return previous.Record.Generation == work.Generation && previous.Record.Work == inventory.Fingerprint(work.UID)
}

// refused reports whether the hub has answered a read, by refusing it.
func refused(err error) bool {
	unreadable, failed := errors.AsType[*hubclient.UnreadableError](err)
	return failed && unreadable.Refused()
}
