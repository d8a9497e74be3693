package rollout_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// BenchmarkPlan is all that a pass decides for 5,000 clusters halfway through a rollout: it checks the
// placement against the fleet, plans, and builds the status.
func BenchmarkPlan(b *testing.B) {
	const budget = 50 * time.Millisecond
	fleet := placement.Fleet{Bindings: []*clusterv1beta2.ManagedClusterSetBinding{{Spec: clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: "global"}}}}
	for name := range strings.FieldsSeq(numbered(0, 5000)) {
		fleet.Clusters = append(fleet.Clusters, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	// The hub lists its clusters in no order.
	for i := range fleet.Clusters {
		j := i * 7919 % len(fleet.Clusters)
		fleet.Clusters[i], fleet.Clusters[j] = fleet.Clusters[j], fleet.Clusters[i]
	}
	p := &clusterv1beta1.Placement{}
	p.Spec.DecisionStrategy.GroupStrategy.ClustersPerDecisionGroup = intstr.FromInt32(500)
	outcome, err := placement.Select(p, fleet, nil)
	must(err)
	layout := placement.NewLayout(p, outcome, nil)
	p.Status = layout.Status

	s := newSim(progressive("progressDeadline: 10m, mandatoryDecisionGroups: [{groupIndex: 0}]"))
	s.set.Labels, s.placements["p"] = map[string]string{"app": "shop"}, outcome.Selection
	s.finish()
	s.release(`"v2"`)
	for range 5 {
		s.report(healthy, s.step())
	}
	in := s.input()
	in.Select = func(string) (placement.Selection, error) { return placement.Settled(p, layout.Decisions, fleet) }
	for b.Loop() {
		plan := rollout.Make(in)
		if updated := plan.Status(in.Now).Summary.Updated; len(plan.Start) != 500 || updated != 2500 {
			b.Fatalf("started %d clusters after %d", len(plan.Start), updated)
		}
	}
	if took := b.Elapsed() / time.Duration(b.N); took > budget {
		b.Fatalf("a plan takes %s, over the budget of %s", took, budget)
	}
}
