package agent

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/apply/inventory"
)

const (
	// brakeFloor is the fewest vanished works that can stop eviction.
	brakeFloor = 5
	// overtakeWindow is short, so that a hub which fails and comes back empty finds no work inside it.
	overtakeWindow = 10 * time.Second
	// neverEvict is the grace period from which OCM turns eviction off.
	neverEvict = 876000 * time.Hour
)

// retireSheets deals with the sheets of this name that no work on the hub stands behind: those that
// were deleted by hand, those from another hub, and that of a work that has vanished.
func (a *Agent) retireSheets(ctx context.Context, name string, work *workv1.ManifestWork) (time.Duration, error) {
	if work != nil && work.DeletionTimestamp != nil || !a.hub.Connected() {
		return 0, nil
	}
	var due time.Duration
	for _, sheet := range a.sheets.With(name, work != nil) {
		if sheet.DeletionTimestamp == nil {
			if work != nil && a.sheets.IsCurrent(sheet) {
				continue
			}
			evict, after, err := a.evictable(ctx, sheet, work)
			if due = apply.Sooner(due, after); err != nil {
				return 0, err
			} else if !evict {
				continue
			}
			a.log.Info("Evicting an AppliedManifestWork that has no work on this hub", "appliedManifestWork", sheet.Name)
		}
		report, err := a.dissolve(ctx, apply.Work{}, sheet)
		if due = apply.Sooner(due, report.After); err != nil {
			return 0, err
		}
	}
	return due, nil
}

// evictable starts a sheet's grace period, and reports whether that has run out.
func (a *Agent) evictable(ctx context.Context, sheet *inventory.Sheet, work *workv1.ManifestWork) (evict bool, after time.Duration, err error) {
	if name := sheet.Spec.ManifestWorkName; work == nil && time.Since(a.stateOf(name).admitted) < overtakeWindow {
		gone, err := a.hub.ConfirmGone(ctx, name)
		return gone, time.Second, err
	}
	if a.config.EvictionGrace >= neverEvict {
		return false, 0, nil
	}
	draft := a.sheets.Edit(sheet)
	vanished, total := a.countVanished()
	// The brake stays on: works that come back, or sheets that an admin deletes, don't release the rest.
	draft.Record.Braked = work == nil && (sheet.Record.Braked || vanished >= brakeFloor && 2*vanished > total)
	if draft.EvictionStart == nil {
		// Stored times lose their fraction of a second, which must not shorten the grace period.
		draft.EvictionStart = new(metav1.NewTime(time.Now().Add(time.Second).Truncate(time.Second)))
	}
	if err := draft.Save(ctx); err != nil {
		return false, 0, err
	}
	if draft.Record.Braked && !sheet.Record.Braked {
		a.brake(sheet, vanished, total)
	}
	left := time.Until(draft.EvictionStart.Add(a.config.EvictionGrace))
	switch {
	case draft.Record.Braked:
		return false, 0, nil
	case left > 0:
		return false, left, nil
	case draft.Sheet != sheet:
		return false, time.Millisecond, nil
	case work != nil:
		// The work's present sheet must have taken over what the old one holds.
		return a.sheets.Current(work.Name) != nil, time.Second, nil
	}
	gone, err := a.hub.ConfirmGone(ctx, sheet.Spec.ManifestWorkName)
	return gone, time.Second, err
}

// brake announces a held eviction, and passes it on to the works that vanished before there were too many.
func (a *Agent) brake(sheet *inventory.Sheet, vanished, total int) {
	message := fmt.Sprintf("Eviction is stopped: %d of %d works have vanished from the hub without being deleted. "+
		"Restore them, or delete their AppliedManifestWorks to remove their objects", vanished, total)
	a.log.Info(message, "appliedManifestWork", sheet.Name)
	a.sheetEvent(sheet, "EvictionStopped", message)
	for _, other := range a.sheets.All() {
		if a.sheets.Ours(other) && !other.Record.Braked && a.hub.Work(other.Spec.ManifestWorkName) == nil {
			a.queue.Add(other.Spec.ManifestWorkName)
		}
	}
}

func (a *Agent) countVanished() (vanished, total int) {
	counted := map[string]bool{}
	for _, sheet := range a.sheets.All() {
		name := sheet.Spec.ManifestWorkName
		if !a.sheets.Ours(sheet) || sheet.DeletionTimestamp != nil || counted[name] {
			continue
		}
		if counted[name] = true; a.hub.Work(name) == nil {
			vanished++
		}
	}
	return vanished, len(counted)
}
