package agent

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

const (
	// overtakeWindow is short, so that a hub which fails and comes back empty finds no work inside it.
	overtakeWindow = 10 * time.Second
	evictionPoll   = time.Second
)

// evict deals with the sheets of this name that no work on the hub stands behind: those that
// were deleted by hand, those from another hub, and that of a work that has vanished.
func (a *Agent) evict(ctx context.Context, name string, work *workv1.ManifestWork, next *requeue.Schedule) error {
	if work != nil && work.DeletionTimestamp != nil || !a.hub.Connected() {
		return nil
	}
	for _, sheet := range a.sheets.With(name, work != nil) {
		current := work != nil && a.sheets.IsCurrent(sheet)
		if sheet.DeletionTimestamp == nil {
			if current {
				continue
			}
			due, err := a.evictable(ctx, sheet, work, next)
			if err != nil {
				return err
			}
			if !due {
				continue
			}
			a.log.Info("Evicting an AppliedManifestWork that has no work on this hub", "appliedManifestWork", sheet.Name)
		}
		report, err := a.releaseAll(ctx, apply.Work{Recreating: current, Successor: a.successorOf(sheet)}, sheet)
		if err != nil {
			return err
		}
		next.Merge(report.Requeue)
	}
	return nil
}

// evictable starts a sheet's grace period, and reports whether that has run out.
func (a *Agent) evictable(ctx context.Context, sheet *inventory.Sheet, work *workv1.ManifestWork, next *requeue.Schedule) (bool, error) {
	name, away := sheet.Spec.ManifestWorkName, sheet.Record.Away
	overtaken := !away && a.clock.Since(a.stateOf(name).admitted) < overtakeWindow
	if work == nil && (overtaken || a.successorOf(sheet) != nil) {
		return a.confirmGone(ctx, name, next)
	}
	grace, evicts := prune.EvictionGrace(a.config.EvictionGrace, away)
	if !evicts {
		return false, nil
	}
	draft := a.sheets.Edit(sheet)
	vanished, total := a.countVanished()
	// Eviction stays stopped: works that come back, or sheets that an admin deletes, don't release the rest.
	draft.Record.Braked = work == nil && !away && (sheet.Record.Braked || prune.EvictionStops(vanished, total))
	if draft.EvictionStart == nil {
		// Stored times lose their fraction of a second, which must not shorten the grace period.
		draft.EvictionStart = new(metav1.NewTime(a.clock.Now().Add(time.Second).Truncate(time.Second)))
	}
	if err := draft.Save(ctx); err != nil {
		return false, err
	}
	deadline := draft.EvictionStart.Add(grace)
	switch {
	case draft.Record.Braked && !sheet.Record.Braked:
		a.stopEviction(sheet, vanished, total)
	case work == nil && sheet.EvictionStart == nil && !draft.Record.Braked:
		a.announceEviction(sheet, deadline)
	}
	switch {
	case draft.Record.Braked:
		return false, nil
	case a.clock.Now().Before(deadline):
		next.Within(deadline.Sub(a.clock.Now()))
		return false, nil
	case draft.Sheet != sheet:
		next.Within(0)
		return false, nil
	case work != nil:
		// The work's present sheet must have taken over what the old one holds.
		next.Within(evictionPoll)
		return a.sheets.Current(work.Name) != nil, nil
	}
	return a.confirmGone(ctx, name, next)
}

// confirmGone asks the hub itself, since the watch may lag.
func (a *Agent) confirmGone(ctx context.Context, name string, next *requeue.Schedule) (bool, error) {
	next.Within(evictionPoll)
	return a.hub.ConfirmGone(ctx, name)
}

func (a *Agent) announceEviction(sheet *inventory.Sheet, deadline time.Time) {
	cause, remedy := "has vanished from the hub without being deleted", "it returns"
	if sheet.Record.Away {
		cause, remedy = "was deleted while the hub had this cluster down as unavailable", "its replica set sends another"
	}
	message := fmt.Sprintf("Work %s %s. Its objects are evicted at %s, unless %s; those that hold data are left",
		sheet.Spec.ManifestWorkName, cause, deadline.UTC().Format(time.RFC3339), remedy)
	a.log.Info(message, "appliedManifestWork", sheet.Name)
	a.sheetEvent(sheet, "EvictionScheduled", message)
}

// stopEviction announces that a work isn't evicted, and passes that on to those that vanished before there were too many.
func (a *Agent) stopEviction(sheet *inventory.Sheet, vanished, total int) {
	message := fmt.Sprintf("Eviction is stopped: %d of %d works have vanished from the hub without being deleted. "+
		"Restore them, or delete their AppliedManifestWorks to remove their objects", vanished, total)
	a.log.Info(message, "appliedManifestWork", sheet.Name)
	a.sheetEvent(sheet, "EvictionStopped", message)
	for _, other := range a.sheets.All() {
		if a.sheets.Ours(other) && !other.Record.Braked && !other.Record.Away && a.hub.Work(other.Spec.ManifestWorkName) == nil {
			a.queue.Add(other.Spec.ManifestWorkName)
		}
	}
}

// countVanished leaves out the works that were deleted while the cluster was away, which say nothing about the hub.
func (a *Agent) countVanished() (vanished, total int) {
	counted := map[string]bool{}
	for _, sheet := range a.sheets.All() {
		name := sheet.Spec.ManifestWorkName
		if !a.sheets.Ours(sheet) || sheet.DeletionTimestamp != nil || sheet.Record.Away || counted[name] {
			continue
		}
		counted[name] = true
		if a.hub.Work(name) == nil {
			vanished++
		}
	}
	return vanished, len(counted)
}
