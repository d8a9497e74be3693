package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/rollback"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// runs are a work's Jobs and upgrade hooks, whichever revision started them.
type runs struct {
	// ended have completed, or have gone with nobody seeing how they ended.
	ended      []rollback.Run
	unfinished map[manifest.Key]*unstructured.Unstructured
	// unreadable is set if a Job may be in neither.
	unreadable error
}

// noteRuns records what may have migrated data since the work was last healthy. It comes before a pass could prune a
// Job, and again after the verdict.
func (s *syncPass) noteRuns(ctx context.Context, healthy bool) runs {
	found := runsOf(ctx, s.objects, s.plan, s.pending)
	if found.unreadable == nil || !healthy {
		s.pending.Record.Runs = inventory.Runs(rollback.History(s.pending.Record.Runs).After(s.plan.Revision, found.ended, healthy))
	}
	return found
}

func runsOf(ctx context.Context, objects *spoke.Objects, plan *planner.Plan, pending *inventory.PendingUpdate) runs {
	isHook := map[manifest.Key]bool{}
	for key := range pending.Items {
		if key.Is("jobs.batch") {
			isHook[key] = false
		}
	}
	if plan.Rendered != nil {
		for i := range plan.Rendered.Objects {
			if object := &plan.Rendered.Objects[i]; object.Err == nil && (object.Hook != nil || object.Key.Is("jobs.batch")) {
				isHook[object.Key] = object.Hook != nil
			}
		}
	}
	found := runs{unfinished: map[manifest.Key]*unstructured.Unstructured{}}
	for _, key := range slices.SortedFunc(maps.Keys(isHook), manifest.Key.Compare) {
		state := pending.State(key)
		if (isHook[key] || state.Hook.Mark != "") && !rollback.IsUpgrade(manifest.Event(state.Hook.Event)) {
			continue
		}
		var live *unstructured.Unstructured
		if item, listed := pending.Items[key]; listed && key.Is("jobs.batch") {
			var err error
			if live, err = objects.Get(ctx, spoke.Ref{Key: key, Version: item.Version}); err != nil {
				found.unreadable = fmt.Errorf("read %s: %w", key, err)
				continue
			}
		}
		found.add(key, state, live)
	}
	return found
}

// add gives a run an ID that doesn't depend on the work, since the hub may make that anew.
func (r *runs) add(key manifest.Key, state inventory.ObjectState, live *unstructured.Unstructured) {
	finished, failed, _ := health.JobOutcome(live)
	hook := state.Hook
	switch completed := finished && !failed; {
	case hook.Mark != "" && (hook.Outcome == inventory.HookSucceeded || hook.Outcome == inventory.HookStarted && (completed || live == nil && key.Is("jobs.batch"))):
		r.ended = append(r.ended, rollback.Run{ID: fmt.Sprint(inventory.IDOf(key), hook.Serial, hook.Event), Name: hook.Event + " hook " + key.String()})
	case hook.Mark == "" && completed:
		r.ended = append(r.ended, rollback.Run{ID: string(inventory.IDOf(key)) + apply.AppliedContent(live), Name: key.String()})
	case live == nil && state.Job.Started && state.Job.Outcome != string(batchv1.JobFailed):
		r.ended = append(r.ended, rollback.Run{ID: string(inventory.IDOf(key)) + state.Content, Name: key.String()})
	case live != nil && !finished:
		r.unfinished[key] = live
	}
}
