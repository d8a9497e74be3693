package apply

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// contentLength keeps the record small. It only has to tell one manifest of an object from the next.
const contentLength = 10

// jobHistory keeps a Job from running again after its TTL has removed it.
type jobHistory struct {
	spoke     *spoke.Objects
	inventory *inventory.Store
	pending   *inventory.PendingUpdate
}

func contentOf(t *target) string {
	return t.rendered.Digest[:min(contentLength, len(t.rendered.Digest))]
}

// AppliedContent returns what a record has as an object's Content, by the object itself.
func AppliedContent(live *unstructured.Unstructured) string {
	digest := liveDigest(live)
	return digest[:min(contentLength, len(digest))]
}

// record stores what was applied of an object that may later be gone by design, and how a Job ended.
func (h jobHistory) record(t *target) {
	if t.Live == nil || t.Remembered || t.Outcome != health.Applied || t.memory.failure != nil {
		return
	}
	completes := slices.ContainsFunc(t.options.ConditionRules, func(rule workv1.ConditionRule) bool { return rule.Condition == workv1.ManifestComplete })
	h.pending.Update(t.Key, func(state *inventory.ObjectState) {
		state.Job, state.Content = jobOf(t, t.Live), ""
		if state.Job.Started || completes && !t.Key.Is("secrets") {
			state.Content = contentOf(t)
		}
	})
}

func jobOf(t *target, live *unstructured.Unstructured) inventory.Job {
	if ttl, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "ttlSecondsAfterFinished"); ttl == nil || !t.Key.Is("jobs.batch") {
		return inventory.Job{}
	}
	job := inventory.Job{Started: true}
	if finished, failed, reason := health.JobOutcome(live); failed {
		job.Outcome, job.Reason = string(batchv1.JobFailed), reason
	} else if finished {
		job.Outcome = string(batchv1.JobComplete)
	}
	return job
}

// inherit takes on the outcome of a Job that is gone, from another work that ran it.
func (h jobHistory) inherit(t *target, settlement tier.Settlement) {
	if t.Live != nil || len(settlement.Rivals) == 0 {
		return
	}
	if own := h.pending.State(t.Key); own.Job.Started && own.Content == contentOf(t) {
		return
	}
	for _, claim := range append([]tier.Claim{settlement.Winner}, settlement.Rivals...) {
		if appliedWork := h.inventory.Latest(claim.Work); appliedWork != nil {
			if run := appliedWork.Record.State(t.Key); run.Job.Outcome != "" && run.Content == contentOf(t) {
				h.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Job, state.Content = run.Job, run.Content })
			}
		}
	}
}

// restore gives a Job that has run and is gone its last state, and reports whether it must not run again.
func (h jobHistory) restore(t *target) bool {
	state := h.pending.State(t.Key)
	job := state.Job
	if !job.Started || state.Content != contentOf(t) {
		return false
	}
	last := t.Live
	if last == nil {
		last = h.spoke.LastState(t.ref)
	}
	if last != nil && (job.Outcome == "" || t.Live != nil) {
		job = jobOf(t, last)
		if t.Live == nil && job.Outcome == "" {
			// It was deleted before it had finished, which is drift.
			job = inventory.Job{}
		}
		h.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Job = job })
	}
	switch {
	case !job.Started:
		return false
	case t.Live != nil:
		// The TTL controller deletes in the foreground, so a finished Job lingers while its pods go.
		return job.Outcome != "" && t.Live.GetDeletionTimestamp() != nil
	case job.Outcome == "":
		t.fail(plainError("it ran and was removed while the agent wasn't watching, so its outcome is unknown; change its manifest to run it again"))
	case last != nil:
		unstructured.RemoveNestedField(last.Object, "metadata", "deletionTimestamp")
		t.Live = last
		t.Remembered = true
	default:
		t.Live, t.Remembered = rebuildJob(t, job), true
	}
	return true
}

func rebuildJob(t *target, job inventory.Job) *unstructured.Unstructured {
	object, err := parse(t.rendered)
	if err != nil {
		return nil
	}
	object.Object["status"] = map[string]any{
		"conditions": []any{map[string]any{"type": job.Outcome, "status": "True", "reason": job.Reason}},
	}
	return object
}
