package apply

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/health"
)

// jobDigestLength keeps the record small. It only has to tell one Job's manifest from the next.
const jobDigestLength = 10

func jobDigest(t *target) string {
	return t.rendered.Digest[:min(jobDigestLength, len(t.rendered.Digest))]
}

// noteJob records that a Job which will remove itself has run, and how it ended.
func (p *pass) noteJob(t *target) {
	if !t.Key.Is("jobs.batch") || t.Live == nil || t.Remembered || t.Outcome != health.Applied || t.memory.failure != nil {
		return
	}
	p.draft.Amend(t.Key, func(note *inventory.Note) { note.Job = jobOf(t, t.Live) })
}

func jobOf(t *target, live *unstructured.Unstructured) inventory.Job {
	if ttl, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "ttlSecondsAfterFinished"); ttl == nil {
		return inventory.Job{}
	}
	job := inventory.Job{Digest: jobDigest(t)}
	if finished, failed, reason := health.JobOutcome(live); failed {
		job.Outcome, job.Reason = string(batchv1.JobFailed), reason
	} else if finished {
		job.Outcome = string(batchv1.JobComplete)
	}
	return job
}

// jobIsOver reports whether the object is a Job that has run and is gone, and must not run again.
func (p *pass) jobIsOver(t *target) bool {
	job := p.draft.Note(t.Key).Job
	if job.Digest == "" || job.Digest != jobDigest(t) {
		return false
	}
	last := t.Live
	if last == nil {
		last = p.Applier.Objects.LastState(t.ref)
	}
	if last != nil && (job.Outcome == "" || t.Live != nil) {
		job = jobOf(t, last)
		if t.Live == nil && job.Outcome == "" {
			// It was deleted before it had finished, which is drift.
			job = inventory.Job{}
		}
		p.draft.Amend(t.Key, func(note *inventory.Note) { note.Job = job })
	}
	switch {
	case job.Digest == "":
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
