package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Severity ranks the reasons why a pod isn't ready.
type Severity int

// The severities, from the one that says least about a rollout to the one that says most.
const (
	// Ended pods have failed and won't restart. Evicted ones can linger beside their replacements.
	Ended Severity = iota
	// Unready pods show no particular cause.
	Unready
	// Unschedulable pods have no node.
	Unschedulable
	// Stuck pods can't pull an image, can't be configured, or crash-loop.
	Stuck
)

// crashMemory is a little over the kubelet's longest back-off. An older crash is not part of a loop.
const crashMemory = 6 * time.Minute

// PodProblem says why a pod isn't ready.
type PodProblem struct {
	Name     string
	Created  time.Time
	Severity Severity
	Detail   string
	// Reason is Detail without anything that the pod's spec states.
	Reason string
	// Starting says that the pod has never been ready, and nothing shows that it won't be.
	Starting bool
}

// WorseThan reports whether this problem is the better one to show. The choice doesn't depend on the
// order in which pods are listed.
func (n *PodProblem) WorseThan(other *PodProblem) bool {
	return other == nil ||
		cmp.Or(cmp.Compare(other.Severity, n.Severity), n.Created.Compare(other.Created), cmp.Compare(n.Name, other.Name)) < 0
}

// Diagnose says why a pod isn't ready. It returns nil for one that is, or that has succeeded.
func Diagnose(pod *corev1.Pod, now time.Time) *PodProblem {
	ready := podCondition(pod, corev1.PodReady)
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodRunning && ready.Status == corev1.ConditionTrue {
		return nil
	}
	problem := &PodProblem{Name: pod.Name, Created: pod.CreationTimestamp.Time, Severity: Unready, Starting: true}
	problem.Detail, problem.Reason = "it is not ready", "it is not ready"
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if pod.Status.Phase == corev1.PodFailed {
		problem.Severity, problem.Starting, problem.Detail = Ended, false, joinDetail("it failed", failure(pod, containers))
		problem.Reason = joinDetail("it failed", pod.Status.Reason)
		return problem
	}
	for i := range containers {
		container := &containers[i]
		if reason, detail := stuck(container, now); reason != "" {
			problem.Severity, problem.Starting, problem.Detail = Stuck, false, "container "+container.Name+": "+joinDetail(reason, detail)
			problem.Reason = reason
			return problem
		}
		running := container.State.Running
		if container.RestartCount > 0 || running != nil && ready.LastTransitionTime.After(running.StartedAt.Time) {
			problem.Starting = false
		}
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing" {
			problem.Detail, problem.Reason = "container "+container.Name+": "+waiting.Reason, waiting.Reason
		}
	}
	if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		problem.Severity, problem.Detail = Unschedulable, joinDetail(scheduled.Reason, scheduled.Message)
		problem.Reason = cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable)
	}
	return problem
}

// stuck says what keeps a container from running, if that won't pass by itself. What a container or its
// runtime wrote is left out, since it can hold the values of Secrets.
func stuck(container *corev1.ContainerStatus, now time.Time) (reason, detail string) {
	last := container.LastTerminationState.Terminated
	if waiting := container.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError",
			"RegistryUnavailable", "SignatureValidationFailed", "CreateContainerConfigError":
			return waiting.Reason, waiting.Message
		case "CrashLoopBackOff", "CreateContainerError", "RunContainerError":
			return waiting.Reason, exit(last)
		}
	}
	// Between back-offs a looping container is running, or has just ended.
	if ended := container.State.Terminated; ended != nil {
		last = ended
	}
	if !container.Ready && container.RestartCount >= 2 && exit(last) != "" && now.Sub(last.FinishedAt.Time) < crashMemory {
		return "CrashLoopBackOff", exit(last)
	}
	return "", ""
}

func exit(state *corev1.ContainerStateTerminated) string {
	if state == nil || state.ExitCode == 0 {
		return ""
	}
	return fmt.Sprintf("%s, exit code %d", cmp.Or(state.Reason, "Error"), state.ExitCode)
}

func failure(pod *corev1.Pod, containers []corev1.ContainerStatus) string {
	if pod.Status.Reason != "" {
		return pod.Status.Reason
	}
	for _, container := range containers {
		if cause := exit(container.State.Terminated); cause != "" {
			return "container " + container.Name + ": " + cause
		}
	}
	return ""
}

func podCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, found := range pod.Status.Conditions {
		if found.Type == conditionType {
			return found
		}
	}
	return corev1.PodCondition{}
}

// readPod does without kstatus, which reads the wall clock, takes a failed Pod for current, and fails
// one at its first back-off.
func readPod(live *unstructured.Unstructured, now time.Time) Reading {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(statusOf(live), &pod.Status); err != nil {
		return pending("its status can't be understood: " + err.Error())
	}
	pod.Name, pod.CreationTimestamp = live.GetName(), live.GetCreationTimestamp()
	problem := Diagnose(&pod, now)
	var reading Reading
	switch seen := pod.Status.ObservedGeneration; {
	case pod.Status.Phase == corev1.PodSucceeded:
		return Reading{}
	case pod.Status.Phase == corev1.PodFailed:
		return failed(problem.Detail)
	case terminating(live):
		return pending(beingDeleted)
	case seen != 0 && seen != live.GetGeneration():
		reading = lagging(live)
	case problem != nil:
		reading = Reading{Phase: Pending, Detail: problem.Detail, Pod: problem}
	}
	reading.Replicas = counted(1, 0)
	if problem == nil {
		reading.Replicas.Available = 1
	}
	return reading
}
