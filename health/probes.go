package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// ProbeRequest asks for what an object doesn't show: the state of the pods of a workload's current revision,
// or whether a claim waits for its first consumer.
type ProbeRequest struct {
	Key  manifest.Key
	Live *unstructured.Unstructured

	recordKey recordKey
}

// ProbeResult answers a ProbeRequest. Start one with ProbeRequest.NewResult.
type ProbeResult struct {
	At time.Time
	// Err says why the rest is unknown.
	Err error

	// Worst is the most telling of the pods that aren't ready.
	Worst *kinds.PodProblem
	// Viable counts the pods that are ready or starting.
	Viable int
	// AwaitsConsumer says that the claim won't be bound until a pod uses it.
	AwaitsConsumer bool

	recordKey       recordKey
	resourceVersion string
}

// NewResult returns an empty result for the request.
func (q ProbeRequest) NewResult(now time.Time) ProbeResult {
	return ProbeResult{At: now, recordKey: q.recordKey, resourceVersion: q.Live.GetResourceVersion()}
}

// probeSchedule decides when an object is probed.
type probeSchedule struct {
	object    *Object
	recordKey recordKey
	// since is when the object began to need watching. The gaps between probes grow with its age.
	since time.Time
	// urgent probes are due at once, at first and whenever the object changes.
	urgent bool
	// shortest is the first gap.
	shortest time.Duration
	// deadlines are when the object may become Degraded, which only a fresh probe can explain.
	deadlines []time.Time
}

func (a *assessor) newProbeSchedule(o *Object, key recordKey, since time.Time) *probeSchedule {
	return &probeSchedule{object: o, recordKey: key, since: since, shortest: a.patience / 4}
}

// result returns the latest result, unless it was about another UID or template.
func (q *probeSchedule) result() *ProbeResult {
	if result := q.object.Probe; result != nil && result.recordKey == q.recordKey {
		return result
	}
	return nil
}

// current reports whether there is a result, and the object hasn't changed since.
func (q *probeSchedule) current() bool {
	return q.result() != nil && q.result().resourceVersion == q.object.Live.GetResourceVersion()
}

func (q *probeSchedule) due() time.Time {
	if q.urgent && !q.current() {
		return time.Time{}
	}
	var asked time.Time
	due := q.since.Add(q.shortest)
	if result := q.result(); result != nil {
		asked = result.At
		due = asked.Add(max(q.shortest, asked.Sub(q.since)/2))
		if isStuck(result.Worst) && !q.current() {
			// The workload has moved, so its pods may have recovered.
			due = asked.Add(q.shortest)
		}
	}
	for _, deadline := range q.deadlines {
		if deadline.After(asked) && deadline.Before(due) {
			due = deadline
		}
	}
	return due
}

func (a *assessor) requestProbe(q *probeSchedule) {
	if q.object.Outcome != Applied || q.object.Remembered || !a.hasReached(q.due()) {
		return
	}
	a.probes = append(a.probes, ProbeRequest{Key: q.object.Key, Live: q.object.Live, recordKey: q.recordKey})
	// A probe can fall due between probing and judging again, so the verdict asks to be made again soon.
	a.hasReached(a.Now.Add(q.shortest / 4))
}

func isStuck(pod *kinds.PodProblem) bool { return pod != nil && pod.Severity == kinds.Stuck }
