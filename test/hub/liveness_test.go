package hub_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) lease(cluster string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.full(cluster), Name: liveness.LeaseName}}
}

// giveLeases gives clusters a lease that no agent has renewed, with a period in seconds.
func (s *scene) giveLeases(clusters string, period int) {
	for cluster := range strings.FieldsSeq(clusters) {
		s.patch(s.cluster(cluster), fmt.Sprintf("spec: {leaseDurationSeconds: %d}", period))
		lease := s.lease(cluster)
		lease.Spec.RenewTime = new(metav1.NowMicro())
		Expect(s.client.Create(s.ctx, lease)).To(Succeed())
	}
}

// renew is one renewal, by a spoke whose clock is a day behind.
func (s *scene) renew(ctx context.Context, cluster string) error {
	patch := fmt.Appendf(nil, `{"spec": {"holderIdentity": "agent", "renewTime": %q}}`, time.Now().Add(-24*time.Hour).UTC().Format(metav1.RFC3339Micro))
	return s.client.Patch(ctx, s.lease(cluster), client.RawPatch(types.MergePatchType, patch))
}

// keepRenewing renews some leases several times a second, until the spec ends or it is stopped.
func (s *scene) keepRenewing(clusters string) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
			for cluster := range strings.FieldsSeq(clusters) {
				_ = s.renew(ctx, cluster) // as an agent does, it tries again
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	DeferCleanup(stop)
	return stop
}

func (s *scene) storedCluster(name string) *clusterv1.ManagedCluster {
	cluster := s.cluster(name)
	Expect(s.client.Get(s.ctx, client.ObjectKeyFromObject(cluster), cluster)).To(Succeed())
	return cluster
}

func (s *scene) available(cluster string) string {
	return s.describe(s.storedCluster(cluster).Status.Conditions, clusterv1.ManagedClusterConditionAvailable)
}

func (s *scene) awaitAvailable(clusters, prefix string) {
	GinkgoHelper()
	for cluster := range strings.FieldsSeq(clusters) {
		Eventually(s.available).WithArguments(cluster).Should(HavePrefix(prefix), cluster)
	}
}

func (s *scene) livenessSpecs() {
	It("keeps a cluster's condition and version, and writes nothing for a renewal", func() {
		s.join("a b", "")
		s.giveLeases("a", 60)
		s.patch(s.lease("a"), `metadata: {annotations: {bespoke.dev/kubernetes-version: v1.34.3, bespoke.dev/credential-expires: "2030-01-01T00:00:00Z"}}`)
		s.keepRenewing("a")
		s.awaitAvailable("a", "True ManagedClusterAvailable")
		Expect(s.storedCluster("a").Status.Version.Kubernetes).To(Equal("v1.34.3"))
		Expect(s.value("bespoke_cluster_online", s.full("a"))).To(Equal(1.0))
		Expect(s.value("bespoke_cluster_credential_expiry_timestamp_seconds", s.full("a"))).To(BeEquivalentTo(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Unix()))
		Expect(s.available("b")).To(BeEmpty())

		writes := s.countWrites()
		s.restart()
		Eventually(s.value).WithArguments("bespoke_cluster_online", s.full("a")).Should(Equal(1.0))
		Consistently(writes.Load, time.Second).Should(BeZero())
	})

	It("rolls out past a cluster that is offline, which keeps its work and catches up", func() {
		s.established("a b")
		s.giveLeases("a", 1)
		Expect(s.renew(s.ctx, "a")).To(Succeed())
		s.awaitAvailable("a", "Unknown ManagedClusterLeaseUpdateStopped")
		Expect(s.value("bespoke_cluster_online", s.full("a"))).To(BeZero())

		s.release(manifests("v2"))
		s.await("a=v1 b=v2")
		s.report(healthy, "b")
		Eventually(s.ready).Should(MatchRegexp(`^True Complete: .* Offline: a$`))
		Expect(s.value("bespoke_rollout_clusters", s.namespace, "Offline")).To(Equal(1.0))
		Expect(s.kubectl("status", "--watch")).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("Offline, and to catch up when they return: a"))))

		s.restart()
		Expect(s.available("a")).To(HavePrefix("Unknown"))
		s.keepRenewing("a")
		s.await("a=v2 b=v2")
		Expect(s.available("a")).To(HavePrefix("True"))
	})

	It("stops while a mandatory group is offline, and counts a cluster without a lease as online", func() {
		s.join("a", "ring: canary")
		s.join("b", "")
		s.giveLeases("a", 1)
		s.place("p", withCanary("100%"))
		s.awaitAvailable("a", "Unknown ManagedClusterLeaseNeverRenewed")
		s.deploy(progressive(canaryFirst), manifests("v1"))
		s.rests("", "halted: every cluster of mandatory group canary is offline")
		Expect(s.stalled()).To(HavePrefix("True Halted"))

		s.delete(s.lease("a"))
		s.await("a=v1")
		Expect(s.available("a")).To(BeEmpty())
	})

	It("disregards a lease that OCM's registration left behind, until the cluster is joined", func() {
		s.stop()
		s.join("a", "")
		s.giveLeases("a", 1)
		Expect(s.renew(s.ctx, "a")).To(Succeed())
		cluster := s.storedCluster("a")
		cluster.Status.Conditions = []metav1.Condition{
			{Type: clusterv1.ManagedClusterConditionHubAccepted, Status: "True", Reason: "Accepted", LastTransitionTime: metav1.Now()},
			{Type: clusterv1.ManagedClusterConditionAvailable, Status: "Unknown", Reason: "Stopped", LastTransitionTime: metav1.Now()},
		}
		Expect(s.client.Status().Update(s.ctx, cluster)).To(Succeed())
		s.start()
		Eventually(s.available).WithArguments("a").Should(BeEmpty())
		s.place("p", "")
		s.deploy(progressive(""), manifests("v1"))
		s.await("a=v1")
		Expect(string(s.log.Contents())).NotTo(ContainSubstring("online again"))

		s.patch(s.cluster("a"), `metadata: {annotations: {bespoke.dev/joined: "true"}}`)
		s.awaitAvailable("a", "Unknown")
	})

	It("takes no cluster offline on the word of a watch that has stalled", func() {
		s.join("a", "")
		s.giveLeases("a", 1)
		s.keepRenewing("a")
		s.awaitAvailable("a", "True")
		since := s.requests()
		s.restartDeaf((*fleet.Call).Pass, "leases")
		Eventually(func() []fleet.Request { return must.Get(s.user.Requests())[since:] }).Should(
			ContainElement(And(HaveField("Verb", "get"), HaveField("Resource", "leases"), HaveField("Namespace", s.full("a")))))
		Consistently(s.available, time.Second).WithArguments("a").Should(HavePrefix("True"))
	})

	It("gives the agents their whole time again after the hub was away", func() {
		s.join("a", "")
		s.giveLeases("a", 2)
		Expect(s.renew(s.ctx, "a")).To(Succeed())
		s.awaitAvailable("a", "True")
		s.stop()
		// With the shorter period, the lease has lapsed by the time that the hub returns.
		s.patch(s.cluster("a"), "spec: {leaseDurationSeconds: 1}")
		renewed := time.Now()
		Eventually(func() time.Duration { return time.Since(renewed) }).Should(BeNumerically(">", 6*time.Second))
		back := time.Now()
		s.start()
		s.awaitAvailable("a", "Unknown")
		Expect(time.Since(back)).To(BeNumerically(">=", 5*time.Second))
	})

	It("leaves the works of a cluster that is being taken out to the command", func() {
		s.established("a b c")
		for _, cluster := range []string{"a", "b"} {
			s.patch(s.cluster(cluster), "metadata: {annotations: {bespoke.dev/leaving: any}}")
		}
		Eventually(s.decided).Should(Equal("0: c"))
		s.release(manifests("v2"))
		s.await("a=v1 b=v1 c=v2")
		s.report(healthy, "c")
		Eventually(s.ready).Should(HavePrefix("True Complete"))
		Expect(s.departed()).To(BeEmpty())
	})
}
