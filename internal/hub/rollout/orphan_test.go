package rollout_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

func TestWhichDeletionsOrphan(t *testing.T) {
	set := func(meta metav1.ObjectMeta) *rollout.Set {
		meta.Namespace, meta.Name = "apps", "shop"
		return rollout.ReadSet(&workv1alpha1.ManifestWorkReplicaSet{ObjectMeta: meta})
	}
	disowned := func(s *rollout.Set) *clusterv1beta1.PlacementDecision {
		marker := s.Marker()
		marker.OwnerReferences = nil
		return marker
	}
	noted := func(uid string) *rollout.Set {
		return set(metav1.ObjectMeta{UID: "second", Annotations: map[string]string{rollout.OrphanedAnnotation: uid}})
	}
	earlier, plain := set(metav1.ObjectMeta{UID: "first"}), set(metav1.ObjectMeta{UID: "second"})
	for name, c := range map[string]struct {
		set    *rollout.Set
		marker *clusterv1beta1.PlacementDecision
		want   bool
	}{
		"in the background":                  {plain, plain.Marker(), false},
		"in the foreground, or never marked": {plain, nil, false},
		"before the garbage collector":       {set(metav1.ObjectMeta{UID: "second", Finalizers: []string{"orphan"}}), plain.Marker(), true},
		"after the garbage collector":        {plain, disowned(plain), true},
		"after the hub deleted the marker":   {noted("second"), nil, true},
		"with an earlier set's marker":       {plain, disowned(earlier), false},
		"with an earlier set's note":         {noted("first"), plain.Marker(), false},
	} {
		NewWithT(t).Expect(c.set.Orphans(c.marker)).To(Equal(c.want), name)
	}
}
