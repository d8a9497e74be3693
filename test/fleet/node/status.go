package node

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	imagePullBackOff = "ImagePullBackOff"
	crashLoopBackOff = "CrashLoopBackOff"
)

// nextStatus is what a kubelet would report for the pod. Given its own result, it changes nothing.
func nextStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return status
	}
	if status.StartTime == nil {
		status.StartTime = &now
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(pod, container, *status.StartTime))
	}
	status.Phase = phase(status.ContainerStatuses)

	ready := !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	setCondition(&status, corev1.PodInitialized, true, now)
	setCondition(&status, corev1.ContainersReady, ready, now)
	setCondition(&status, corev1.PodReady, ready, now)
	return status
}

func containerStatus(pod *corev1.Pod, container corev1.Container, started metav1.Time) corev1.ContainerStatus {
	exit := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: started,
		}}
	}
	runsToCompletion := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways

	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	switch {
	case pod.DeletionTimestamp != nil:
		status.State = exit(143, "Error") // 128 + SIGTERM
	case strings.Contains(container.Image, "unpullable"):
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: imagePullBackOff, Message: fmt.Sprintf("Back-off pulling image %q", container.Image),
		}
	case strings.Contains(container.Image, "crashloop"):
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: crashLoopBackOff, Message: "back-off restarting failed container " + container.Name,
		}
		status.LastTerminationState, status.RestartCount = exit(1, "Error"), 1
	case runsToCompletion && strings.Contains(container.Image, "failing"):
		status.State = exit(1, "Error")
	case runsToCompletion:
		status.State = exit(0, "Completed")
	default:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
		status.Ready = true
	}
	return status
}

func phase(containers []corev1.ContainerStatus) corev1.PodPhase {
	var alive, failed bool
	for _, c := range containers {
		switch {
		case c.State.Waiting != nil && c.State.Waiting.Reason == imagePullBackOff:
			return corev1.PodPending
		case c.State.Terminated == nil:
			alive = true
		case c.State.Terminated.ExitCode != 0:
			failed = true
		}
	}
	switch {
	case alive:
		return corev1.PodRunning
	case failed:
		return corev1.PodFailed
	default:
		return corev1.PodSucceeded
	}
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}
