package liveness_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

func start() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

func leaseOf(holder string, renewed time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: &metav1.MicroTime{Time: renewed}}}
}

func TestVerdicts(t *testing.T) {
	const m = time.Minute
	for name, c := range map[string]struct {
		holder string
		// age is the lease's when the hub begins to watch, and after is the time since.
		age, after time.Duration
		want       liveness.State
		next       time.Duration
	}{
		"fresh":                        {"agent", m, 0, liveness.Online, m},
		"a renewal missed":             {"agent", 0, 2 * m, liveness.Late, 5 * m},
		"silent":                       {"agent", 0, 5 * m, liveness.Lapsed, 0},
		"old when the hub starts":      {"agent", time.Hour, 0, liveness.Late, 5 * m},
		"and still silent":             {"agent", time.Hour, 5 * m, liveness.Lapsed, 0},
		"written in the future":        {"agent", -time.Hour, 5 * m, liveness.Lapsed, 0},
		"just joined":                  {"", 0, m, liveness.Unmonitored, 2 * m},
		"joined, and without an agent": {"", 0, 5 * m, liveness.Lapsed, 0},
	} {
		verdict := liveness.NewWatch(leaseOf(c.holder, start()), start().Add(-c.age), start()).Judge(m, start().Add(c.after))
		g := NewWithT(t)
		g.Expect(verdict.State).To(Equal(c.want), name)
		if c.next == 0 {
			g.Expect(verdict.Next).To(BeZero(), name)
		} else {
			g.Expect(verdict.Next).To(Equal(start().Add(c.next)), name)
		}
	}
}

func TestOnlyAChangeIsARenewal(t *testing.T) {
	for _, spoke := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		g, now := NewWithT(t), start().Add(time.Hour)
		lease := leaseOf("agent", start().Add(spoke))
		watch := liveness.NewWatch(lease, start(), start())
		g.Expect(watch.See(lease, now).Judge(time.Minute, now).State).To(Equal(liveness.Lapsed))
		g.Expect(watch.See(leaseOf("agent", now.Add(spoke)), now).Judge(time.Minute, now).State).To(Equal(liveness.Online))
	}
}

func TestTheStatusTellsARolloutWhatTheVerdictSaid(t *testing.T) {
	g, cluster := NewWithT(t), &clusterv1.ManagedCluster{}
	lease := leaseOf("", start())
	watch := liveness.NewWatch(lease, start(), start())
	contactAfter := func(d time.Duration) liveness.Contact {
		status := liveness.StatusOf(cluster).With(watch.Judge(time.Minute, start().Add(d)), lease, start().Add(d))
		cluster.Status.Conditions, cluster.Status.Version = status.Conditions, status.Version
		return liveness.ContactOf(cluster)
	}
	g.Expect(contactAfter(3 * time.Minute).State).To(Equal(liveness.Unmonitored))
	g.Expect(contactAfter(5 * time.Minute)).To(Equal(liveness.Contact{State: liveness.Lapsed, Since: start().Add(2 * time.Minute).Local(), Patience: 2 * time.Minute, NeverSeen: true}))
	g.Expect(liveness.StatusOf(cluster).WithoutLease().Conditions).To(BeEmpty())

	lease = leaseOf("agent", start().Add(time.Hour))
	lease.Annotations = map[string]string{v1alpha1.KubernetesVersionKey: "v1.34.3"}
	watch = watch.See(lease, start().Add(time.Hour))
	g.Expect(contactAfter(time.Hour).State).To(Equal(liveness.Online))
	lease.Annotations[v1alpha1.KubernetesVersionKey] = strings.Repeat("v", 1000)
	g.Expect(contactAfter(time.Hour + 3*time.Minute).State).To(Equal(liveness.Online))
	g.Expect(contactAfter(2 * time.Hour)).To(And(HaveField("State", liveness.Lapsed), HaveField("NeverSeen", false)))
	g.Expect(cluster.Status.Version.Kubernetes).To(Equal("v1.34.3"))
}

func TestALeaseHasAHolderUntilItIsOverdue(t *testing.T) {
	g, lease := NewWithT(t), leaseOf("leader", start())
	holderAfter := func(silence time.Duration) string {
		identity, _ := liveness.Holder(lease, start().Add(silence))
		return identity
	}
	g.Expect(holderAfter(0)).To(BeEmpty(), "it has no duration")
	lease.Spec.LeaseDurationSeconds = new(int32(35))
	g.Expect(holderAfter(34 * time.Second)).To(Equal("leader"))
	g.Expect(holderAfter(35 * time.Second)).To(BeEmpty())
	lease.Spec.RenewTime = nil
	g.Expect(holderAfter(0)).To(BeEmpty(), "it was never renewed")
}
