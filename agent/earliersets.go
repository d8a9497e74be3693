package agent

import (
	"context"
	"maps"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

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
}

// hasEarlierSets reports whether a plan has taken in every change of the hub's sets that came before the work's last change.
// That would otherwise be applied without their patches, for as long as the watch on sets lags.
func (s *syncPass) hasEarlierSets(ctx context.Context, previous *inventory.AppliedWork) (bool, error) {
	lag, planned := &s.state().setsLag, s.snapshot.Work(s.name)
	relabelled := lag.labels != nil && !maps.Equal(*lag.labels, s.work.Labels)
	lag.labels = new(s.work.Labels)
	lag.possible = previous == nil || (lag.possible || relabelled || !isRecorded(s.work, previous)) && watchesSets(s.hub)
	if s.dryRun || !lag.possible || !planned.Plan.Writes() {
		return true, nil
	}
	done, err := s.hub.CatchUpSets(ctx, s.work)
	if done && s.snapshot.HasSets(s.hub.Sets()) && !planned.Pending {
		lag.possible = false
		return true, nil
	}
	if err == nil {
		s.next.Within(setsRecheck)
	}
	return false, err
}

func isRecorded(work *workv1.ManifestWork, previous *inventory.AppliedWork) bool {
	return previous.Record.Generation == work.Generation && previous.Record.Work == inventory.Fingerprint(work.UID)
}

// watchesSets is false while the planner holds the works that the sets patched. A list would then only delay the others.
func watchesSets(hub *hubclient.Hub) bool {
	_, err := hub.Sets()
	return err == nil && hub.Connected()
}
