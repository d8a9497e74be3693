//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

// podState stays equal for as long as a pod runs undisturbed.
type podState struct {
	Name     string
	UID      types.UID
	Restarts int32
	// Ready is false too for a pod that is being deleted.
	Ready bool
}

func (s *site) podsIn(namespace string, options ...client.ListOption) func(context.Context) ([]podState, error) {
	return func(ctx context.Context) ([]podState, error) {
		var pods corev1.PodList
		err := s.spoke.Client.List(ctx, &pods, append(slices.Clip(options), client.InNamespace(namespace))...)
		var states []podState
		for _, pod := range pods.Items {
			state := podState{Name: pod.Name, UID: pod.UID}
			for _, container := range pod.Status.ContainerStatuses {
				state.Restarts, state.Ready = container.RestartCount, container.Ready && pod.DeletionTimestamp == nil
			}
			states = append(states, state)
		}
		return states, err
	}
}

// beRunning matches so many pods, all ready at their first attempt.
func beRunning(count int) OmegaMatcher {
	return And(HaveLen(count), HaveEach(And(HaveField("Ready", true), HaveField("Restarts", BeZero()))))
}

// awaitPods returns a namespace's pods once there are exactly so many, and they run.
func (s *site) awaitPods(ctx context.Context, namespace string, count int) []podState {
	GinkgoHelper()
	Eventually(ctx, s.podsIn(namespace)).Should(beRunning(count))
	return must.Get(s.podsIn(namespace)(ctx))
}

// leader returns the name of the pod that holds the agents' lease, if one does.
func (s *site) leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	err := s.spoke.Client.Get(ctx, client.ObjectKey{Namespace: agentNamespace, Name: agentLease}, &lease)
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return pod, err
}

func (s *site) expectShopUndisturbed(ctx context.Context) {
	GinkgoHelper()
	Expect(s.podsIn("shop")(ctx)).To(Equal(s.shop))
}
