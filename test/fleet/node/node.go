// Package node simulates a scheduler and a kubelet, so that real controllers can roll workloads out
// where no container can run.
//
// The node takes every pod, whatever its selectors and resources. What becomes of a pod depends on
// the names of its images:
//
//	"unpullable" in one    Pending, waiting with ImagePullBackOff
//	"crashloop" in one     Running but not ready, waiting with CrashLoopBackOff
//	"failing" in one       Failed, if the pod runs to completion, as a Job's does
//	otherwise              Succeeded if it runs to completion, else Running and Ready
package node

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Node is a running simulated node.
type Node struct {
	name    string
	client  kubernetes.Interface
	pods    corelisters.PodLister
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start registers a node, or resumes one of that name, and runs pods on it until Stop. The context
// bounds the registration only.
func Start(ctx context.Context, client kubernetes.Interface, name string) (*Node, error) {
	if err := register(ctx, client, name); err != nil {
		return nil, fmt.Errorf("registering node %s: %w", name, err)
	}
	informer := coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{})
	n := &Node{
		name:   name,
		client: client,
		pods:   corelisters.NewPodLister(informer.GetIndexer()),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	enqueue := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			n.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	})
	if err != nil {
		n.queue.ShutDown()
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.running.Go(func() { informer.RunWithContext(ctx) })
	n.running.Go(func() { n.work(ctx) })
	return n, nil
}

// Stop leaves the node's pods as they are, and new pods unscheduled.
func (n *Node) Stop() {
	n.cancel()
	n.queue.ShutDown()
	n.running.Wait()
}

func register(ctx context.Context, client kubernetes.Interface, name string) error {
	nodes := client.CoreV1().Nodes()
	node, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated"}},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err != nil {
		return err
	}
	// Admission taints a new node as not ready, which would keep DaemonSets off it.
	node.Spec.Taints = nil
	_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func (n *Node) work(ctx context.Context) {
	for {
		key, shutDown := n.queue.Get()
		if shutDown {
			return
		}
		if err := n.sync(ctx, key); err != nil && !apierrors.IsNotFound(err) {
			n.queue.AddRateLimited(key)
		} else {
			n.queue.Forget(key)
		}
		n.queue.Done(key)
	}
}

// sync takes a pod one step further. The write that it makes brings the pod back for the next.
func (n *Node) sync(ctx context.Context, key cache.ObjectName) error {
	pod, err := n.pods.Pods(key.Namespace).Get(key.Name)
	if err != nil {
		return err
	}
	pods := n.client.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 {
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: n.name},
		}, metav1.CreateOptions{})
	}
	if pod.Spec.NodeName != n.name {
		return nil
	}
	if status := nextStatus(pod, metav1.Now()); !equality.Semantic.DeepEqual(status, pod.Status) {
		pod = pod.DeepCopy()
		pod.Status = status
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	if pod.DeletionTimestamp != nil {
		now := metav1.NewDeleteOptions(0)
		now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		return pods.Delete(ctx, pod.Name, *now)
	}
	return nil
}
