package prune_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/apply/prune"
)

func TestEvictionStopsWhenTwoAndOverHalfHaveVanished(t *testing.T) {
	for counts, want := range map[[2]int]bool{{1, 1}: false, {2, 2}: true, {2, 3}: true, {2, 4}: false, {5, 9}: true, {5, 10}: false} {
		NewWithT(t).Expect(prune.EvictionStops(counts[0], counts[1])).To(Equal(want), "%d of %d", counts[0], counts[1])
	}
}

func TestEvictionGrace(t *testing.T) {
	const day, never = 24 * time.Hour, 876000 * time.Hour
	for _, c := range []struct {
		configured, want time.Duration
		away, evicts     bool
	}{{time.Hour, time.Hour, false, true}, {time.Hour, 7 * day, true, true}, {9 * day, 9 * day, true, true}, {never, never, false, false}, {never, never, true, false}} {
		grace, evicts := prune.EvictionGrace(c.configured, c.away)
		NewWithT(t).Expect([]any{grace, evicts}).To(Equal([]any{c.want, c.evicts}), "%+v", c)
	}
}

func TestWhetherAClusterWasAwayWhenAWorkWasDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		status metav1.ConditionStatus
		since  time.Duration
		taint  string
		want   bool
	}{
		"without the condition":         {"", 0, clusterv1.ManagedClusterTaintUnreachable, false},
		"available since before":        {metav1.ConditionTrue, -time.Second, "gpu", false},
		"available, but still tainted":  {metav1.ConditionTrue, -time.Second, clusterv1.ManagedClusterTaintUnreachable, true},
		"back within the same second":   {metav1.ConditionTrue, 0, "", true},
		"back since":                    {metav1.ConditionTrue, time.Hour, "", true},
		"still unreachable":             {metav1.ConditionUnknown, -time.Minute, "", true},
		"unavailable again, or for now": {metav1.ConditionFalse, time.Minute, "", true},
	} {
		cluster := &clusterv1.ManagedCluster{Spec: clusterv1.ManagedClusterSpec{Taints: []clusterv1.Taint{{Key: c.taint}}}}
		if c.status != "" {
			cluster.Status.Conditions = []metav1.Condition{{
				Type: clusterv1.ManagedClusterConditionAvailable, Status: c.status, LastTransitionTime: metav1.NewTime(now().Add(c.since)),
			}}
		}
		NewWithT(t).Expect(prune.WasAway(cluster, now())).To(Equal(c.want), name)
	}
}
