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
)

const (
	// earlyDeletionWindow is short, so that a hub which fails and comes back empty finds no work inside it.
	earlyDeletionWindow = 10 * time.Second
	evictionPoll        = time.Second
)

// eviction deals with a name's AppliedManifestWorks that no work on the hub stands behind: those that
// were deleted by hand, those from another hub, and that of a work that has vanished.
type eviction struct {
	*pass
	// work is nil if the hub has none of the name.
	work *workv1.ManifestWork
}

func (e eviction) run(ctx context.Context) error {
	if e.work != nil && e.work.DeletionTimestamp != nil || !e.hub.Connected() {
		return nil
	}
	for _, appliedWork := range e.inventory.With(e.name, e.work != nil) {
		current := e.work != nil && e.inventory.IsCurrent(appliedWork)
		subject := apply.Work{Recreating: current}
		if appliedWork.DeletionTimestamp == nil {
			if current {
				continue
			}
			due, err := e.evictable(ctx, appliedWork)
			if err != nil {
				return err
			}
			if !due {
				continue
			}
			e.log.Info("Evicting an AppliedManifestWork that has no work on this hub", "appliedManifestWork", appliedWork.Name)
			subject.OrphanAll = e.leaveState().orphans(appliedWork)
		}
		subject.Successor = successorOf(e.inventory, appliedWork)
		report, err := e.releaseAll(ctx, subject, appliedWork)
		if err != nil {
			return err
		}
		e.next.Merge(report.Requeue)
	}
	return nil
}

// evictable starts an AppliedManifestWork's grace period, and reports whether that has run out.
func (e eviction) evictable(ctx context.Context, appliedWork *inventory.AppliedWork) (bool, error) {
	work, away := e.work, appliedWork.Record.Away
	deletedEarly := !away && e.clock.Since(e.state().finalizerAdded) < earlyDeletionWindow
	if work == nil && (deletedEarly || successorOf(e.inventory, appliedWork) != nil) {
		return e.confirmGone(ctx)
	}
	grace, evicts := prune.EvictionGrace(e.config.EvictionGrace, away)
	pending := e.inventory.Edit(appliedWork)
	if !evicts {
		if pending.EvictionStart == nil {
			return false, nil
		}
		// A clock that ran on would evict the work as soon as eviction is turned on again.
		pending.EvictionStart = nil
		return false, pending.Save(ctx)
	}
	// Eviction stays stopped: works that come back, or AppliedManifestWorks that an admin deletes, don't release the rest.
	counts := work == nil && !away && !e.leaveState().orphans(appliedWork)
	var vanished, total int
	if counts && !appliedWork.Record.EvictionStopped {
		vanished, total = e.countVanished()
	}
	pending.Record.EvictionStopped = counts && (appliedWork.Record.EvictionStopped || prune.EvictionStops(vanished, total))
	if pending.EvictionStart == nil {
		// Stored times lose their fraction of a second, which must not shorten the grace period.
		pending.EvictionStart = new(metav1.NewTime(e.clock.Now().Add(time.Second).Truncate(time.Second)))
	}
	if err := pending.Save(ctx); err != nil {
		return false, err
	}
	deadline := pending.EvictionStart.Add(grace)
	switch {
	case pending.Record.EvictionStopped && !appliedWork.Record.EvictionStopped:
		e.stop(appliedWork, vanished, total)
	case work == nil && appliedWork.EvictionStart == nil && !pending.Record.EvictionStopped:
		e.announceStart(appliedWork, deadline)
	}
	switch {
	case pending.Record.EvictionStopped:
		return false, nil
	case e.clock.Now().Before(deadline):
		e.next.Within(deadline.Sub(e.clock.Now()))
		return false, nil
	case pending.Saved != appliedWork:
		e.next.Within(0)
		return false, nil
	case work != nil:
		// The work's present AppliedManifestWork must have taken over what the old one holds.
		e.next.Within(evictionPoll)
		return e.inventory.Current(work.Name) != nil, nil
	}
	return e.confirmGone(ctx)
}

// confirmGone asks the hub itself, since the watch may lag.
func (e eviction) confirmGone(ctx context.Context) (bool, error) {
	e.next.Within(evictionPoll)
	return e.hub.ConfirmGone(ctx, e.name)
}

func (e eviction) announceStart(appliedWork *inventory.AppliedWork, deadline time.Time) {
	cause, remedy := "has vanished from the hub without being deleted", "it returns"
	if appliedWork.Record.Away {
		cause, remedy = "was deleted while the hub had this cluster down as unavailable", "its replica set sends another"
	}
	message := fmt.Sprintf("Work %s %s. Its objects are evicted at %s, unless %s; those that hold data are left",
		e.name, cause, deadline.UTC().Format(time.RFC3339), remedy)
	if e.leaveState().orphans(appliedWork) {
		message = fmt.Sprintf("Work %s is from before the cluster left its hub. Its objects are orphaned at %s, unless it returns; none is deleted",
			e.name, deadline.UTC().Format(time.RFC3339))
	}
	e.log.Info(message, "appliedManifestWork", appliedWork.Name)
	e.appliedWorkEvent(appliedWork, "EvictionScheduled", message)
}

// stop announces that a work isn't evicted, and passes that on to those that vanished before there were too many.
func (e eviction) stop(appliedWork *inventory.AppliedWork, vanished, total int) {
	message := fmt.Sprintf("Eviction is stopped: %d of %d works have vanished from the hub without being deleted. "+
		"Restore them, or delete their AppliedManifestWorks to remove their objects", vanished, total)
	e.log.Info(message, "appliedManifestWork", appliedWork.Name)
	e.appliedWorkEvent(appliedWork, "EvictionStopped", message)
	for _, other := range e.inventory.All() {
		if e.inventory.Ours(other) && !other.Record.EvictionStopped && !other.Record.Away && e.hub.Work(other.Spec.ManifestWorkName) == nil {
			e.queue.Add(other.Spec.ManifestWorkName)
		}
	}
}

// countVanished leaves out the works that were deleted while the cluster was away or as it left, which say nothing about the hub.
func (e eviction) countVanished() (vanished, total int) {
	counted, leaving := map[string]bool{}, e.leaveState()
	for _, appliedWork := range e.inventory.All() {
		name := appliedWork.Spec.ManifestWorkName
		if !e.inventory.Ours(appliedWork) || appliedWork.DeletionTimestamp != nil || appliedWork.Record.Away || leaving.orphans(appliedWork) || counted[name] {
			continue
		}
		counted[name] = true
		if e.hub.Work(name) == nil {
			vanished++
		}
	}
	return vanished, len(counted)
}
