package kinds

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// Replicas counts a workload's pods.
type Replicas struct {
	Want, Available int
	// Outdated says that the status shows a rollout which hasn't finished.
	Outdated bool

	// maxUnavailable is how many pods may be unavailable, and roundUp how to round it if it is a percentage.
	maxUnavailable intstr.IntOrString
	roundUp        bool
	// reportsAvailable says that the controller itself reports minimum availability.
	reportsAvailable bool
}

// BelowMinimum reports whether the workload lacks the minimum availability that goes with the given
// size. The controller can't tell: it measures against the new size as soon as a workload is scaled up.
func (r *Replicas) BelowMinimum(size int) bool {
	if size == 0 || r.reportsAvailable && r.Available > 0 {
		return false
	}
	// A value that doesn't parse counts as 0.
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(&r.maxUnavailable, size, r.roundUp)
	return r.Available < max(size-allowed, 1)
}

// counted is for kinds that define no minimum availability. They may lack a quarter of their pods.
func counted(want, available int) *Replicas {
	return &Replicas{Want: want, Available: available, maxUnavailable: intstr.FromString("25%"), roundUp: true}
}

func count(live *unstructured.Unstructured, name string) int {
	return int(field[int64](live.Object, "status", name))
}

func wanted(live *unstructured.Unstructured) int {
	return status.GetIntField(live.Object, "spec.replicas", 1)
}

// OnDelete reports whether the workload replaces a pod only when someone deletes it.
func OnDelete(live *unstructured.Unstructured) bool {
	return text(live.Object, "spec", "updateStrategy", "type") == "OnDelete"
}

// workload completes a reading. kstatus takes a status without observedGeneration for current, but
// these controllers always write it, so such a status proves nothing.
func workload(live *unstructured.Unstructured, reading Reading, replicas *Replicas) Reading {
	if generation, found := observed(statusOf(live)); !found || generation != live.GetGeneration() {
		reading = lagging(live)
	} else if reading.Phase == Ready && replicas.Available < replicas.Want {
		reading = pending(fmt.Sprintf("Available: %d/%d", replicas.Available, replicas.Want))
	} else if refusal := conditionOf(live, "ReplicaFailure"); reading.Phase != Ready && refusal.holds() {
		reading.Detail += "; " + refusal.explain()
	}
	reading.Replicas, reading.HasPods = replicas, true
	return reading
}

func readDeployment(live *unstructured.Unstructured) Reading {
	updated, progress := count(live, "updatedReplicas"), conditionOf(live, "Progressing")
	replicas := &Replicas{
		Want:             wanted(live),
		Available:        count(live, "availableReplicas"),
		Outdated:         updated < count(live, "replicas") || text(progress, "reason") == "ProgressDeadlineExceeded",
		reportsAvailable: conditionOf(live, "Available").holds(),
	}
	switch maxUnavailable := field[any](live.Object, "spec", "strategy", "rollingUpdate", "maxUnavailable").(type) {
	case int64:
		replicas.maxUnavailable = intstr.FromInt(int(maxUnavailable))
	case string:
		replicas.maxUnavailable = intstr.FromString(maxUnavailable)
	}

	reading := compute(live)
	switch {
	case reading.Phase == Failed:
		reading.Detail = progress.explain()
		reading.FailedAt, _ = time.Parse(time.RFC3339, text(progress, "lastUpdateTime"))
	case !field[bool](live.Object, "spec", "paused"):
	case updated == replicas.Want && !replicas.Outdated:
		// A paused Deployment never reports the condition that kstatus waits for.
		reading = Reading{}
	default:
		reading = pending(joinDetail("its rollout is paused", reading.Detail))
	}
	return workload(live, reading, replicas)
}

func readStatefulSet(live *unstructured.Unstructured) Reading {
	replicas := counted(wanted(live), count(live, "readyReplicas"))
	if field[int64](live.Object, "spec", "minReadySeconds") > 0 {
		replicas.Available = count(live, "availableReplicas")
	}
	// kstatus passes any OnDelete StatefulSet and ignores minReadySeconds; the counts cover both.
	return workload(live, compute(live), replicas)
}

func readDaemonSet(live *unstructured.Unstructured) Reading {
	replicas := counted(count(live, "desiredNumberScheduled"), count(live, "numberAvailable"))
	if OnDelete(live) {
		// kstatus would wait for an update that nobody has begun.
		return workload(live, Reading{}, replicas)
	}
	replicas.Outdated = count(live, "updatedNumberScheduled") < count(live, "currentNumberScheduled")
	return workload(live, compute(live), replicas)
}

// readReplicaSet also reads a ReplicationController, which kstatus doesn't know.
func readReplicaSet(live *unstructured.Unstructured) Reading {
	return workload(live, compute(live), counted(wanted(live), count(live, "availableReplicas")))
}

// JobOutcome reports whether a Job has ended, whether it failed, and the reason that it gives.
func JobOutcome(live *unstructured.Unstructured) (finished, failed bool, reason string) {
	if failure := conditionOf(live, "Failed"); failure.holds() {
		return true, true, text(failure, "reason")
	}
	if success := conditionOf(live, "Complete"); success.holds() {
		return true, false, text(success, "reason")
	}
	return false, false, ""
}

// readJob does without kstatus, to which a Job is current as soon as it starts.
func readJob(live *unstructured.Unstructured) Reading {
	finished, hasFailed, reason := JobOutcome(live)
	if target := conditionOf(live, "FailureTarget"); !finished && target.holds() {
		hasFailed, reason = true, text(target, "reason")
	}
	reading := pending("it has not completed")
	switch {
	case hasFailed:
		reading = failed(joinDetail("it failed", reason))
	case finished:
		return Reading{}
	case terminating(live):
		return pending(beingDeleted)
	case field[bool](live.Object, "spec", "suspend"):
		return Reading{}
	}
	reading.HasPods = true
	return reading
}
