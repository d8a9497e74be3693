package apply

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// clearWay deletes the object that has a hook's name, or says why that stays.
func (h hookRunner) clearWay(ctx context.Context, t *target) (stays string, err error) {
	// What an earlier run of this work left never keeps a new revision from running.
	ownRun := ownerWorkOf(t.Live) == h.work.Name
	switch {
	case t.Key.RunsToCompletion() && hasWorkOwner(t.Live) && !ownRun && !ownedBy(t.Live, h.pending.Saved) &&
		h.outcomeOf(t.Key, t.Live).Outcome == inventory.HookStarted && h.Inventory.Latest(ownerWorkOf(t.Live)) != nil:
		t.wait("work %s is running a hook of that name", ownerWorkOf(t.Live))
		return "", nil
	case t.Live.GetDeletionTimestamp() != nil:
	case t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly && !t.Key.RunsToCompletion():
		return "is CreateOnly", nil
	case !t.rendered.Hook.DeleteBeforeCreation && (!ownRun || !t.Key.RunsToCompletion()):
		return "its delete policy lacks before-hook-creation", nil
	}
	return h.delete(ctx, t)
}

// stopSuperseded deletes the Jobs and Pods that an earlier revision's hooks have running under other names, and
// reports whether all are gone. Two migrations must not run at once.
func (h hookRunner) stopSuperseded(ctx context.Context, next *target) (stopped bool, err error) {
	stopped = true
	for key, item := range h.pending.Items {
		if key == next.Key || !key.RunsToCompletion() {
			continue
		}
		run := h.pending.State(key).Hook
		if run.Mark == "" || run.Ended() || run.Serial == h.work.Stage.Serial {
			continue
		}
		t := h.newTarget(&render.Object{Key: key, Source: key, Kind: schema.GroupVersionKind{Version: item.Version}, Keep: h.pending.State(key).Keep})
		if t.Live, err = h.Spoke.Get(ctx, t.ref); err != nil {
			return false, err
		}
		if !hasMark(t.Live, run) || h.outcomeOf(key, t.Live).Ended() {
			continue
		}
		stays, err := h.delete(ctx, t)
		if err != nil {
			return false, err
		}
		if t.Live != nil && stays == "" {
			stopped = false
			h.waitInPlace(next, "it starts once the hook that it supersedes, "+key.String()+", is gone")
		}
	}
	return stopped, nil
}

// remove deletes the object of a run of the present sequence, and no other.
func (h hookRunner) remove(ctx context.Context, t *target) error {
	run, stays := h.pending.State(t.Key).Hook, ""
	t.skip("a hook that has run")
	// Argo CD's hooks of one wave run together, and one that fails doesn't end the others.
	ours := run.Serial == h.work.Stage.Serial && hasMark(t.Live, run) && h.outcomeOf(t.Key, t.Live).Ended()
	if ours {
		var err error
		if stays, err = h.delete(ctx, t); err != nil {
			return err
		}
	}
	if stays != "" && !h.announced(t.Key, stays) {
		h.event(t.Live, corev1.EventTypeWarning, "DeletionSkipped", "The delete policy of hook %s is not followed: %s", t.Key, stays)
	}
	h.report(t, order.Result{Done: !ours || t.Live == nil || stays != ""})
	return nil
}

// delete obeys the rules for any deletion. Unless it says why the object stays, t.Live is nil or t waits.
func (h hookRunner) delete(ctx context.Context, t *target) (stays string, err error) {
	if t.Live.GetDeletionTimestamp() != nil {
		h.waitInPlace(t, "its last run is terminating"+prune.Finalizers(t.Live))
		return "", nil
	}
	if pause, paused := h.pauseOf(t); paused {
		t.Drift = new(pause.drift(t.Key))
		t.wait("it %s", pause.message)
		if pause.left > 0 {
			h.Requeue.Within(pause.left)
		}
		return "", nil
	}
	if !h.Claims.AwaitComplete(ctx, h.work.Name) {
		h.waitInPlace(t, "it is deleted once every work is read and rendered, since one may claim it")
		return "", nil
	}
	if rival, claimed := h.rivalFor(t); claimed {
		return "work " + rival + " applies it", nil
	}
	// An orphaned Job or Pod is replaced all the same, or its hook could never run again.
	if t.options.Orphan && (t.role == order.Remove || !t.Key.RunsToCompletion()) {
		return "the work's deleteOption orphans it", nil
	}
	want, _ := desired(t, additions{}) // it matters only for a Secret or ConfigMap, whose write reports the error
	fate, err := h.replacementFate(ctx, prune.Object{Key: t.Key, Live: t.Live, Keep: t.rendered.Keep, Replacement: cmp.Or(want, t.Live)})
	if err != nil || fate.Action != prune.Delete {
		return fate.Reason, err
	}
	if executor := h.work.Spec.Executor; executor != nil {
		if err := h.Executors.May(ctx, executor, t.ref, "delete"); err != nil {
			return "", err
		}
	}
	// The pods of a Job that is superseded must be gone before the next run's start.
	policy := metav1.DeletePropagationBackground
	if active, _, _ := unstructured.NestedInt64(t.Live.Object, "status", "active"); t.Key.Is("jobs.batch") && active > 0 {
		policy = metav1.DeletePropagationForeground
	}
	lingering, err := h.Spoke.DeleteWithPolicy(ctx, t.ref, t.Live, policy)
	if err != nil {
		return "", err
	}
	t.Live, t.mayExist = lingering, lingering != nil
	if lingering != nil {
		h.waitInPlace(t, "its last run is terminating"+prune.Finalizers(lingering))
	}
	return "", nil
}

// rivalFor returns another work that the object is there for. A hook's Job or Pod is of no use once it has ended.
func (h hookRunner) rivalFor(t *target) (work string, found bool) {
	if t.Key.RunsToCompletion() {
		return h.Claims.Applier(t.Key, h.work.Name, "")
	}
	return h.Claims.Applier(t.Key, h.work.Name, ownerWorkOf(t.Live))
}
