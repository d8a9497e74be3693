package hub

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

// deliver puts an object in a mirror that doesn't run, as an event would.
func deliver[T metav1.Object](g Gomega, r *resource[T], text string) {
	raw, err := yaml.YAMLToJSON([]byte(text))
	g.Expect(err).NotTo(HaveOccurred())
	object, err := r.Observe(raw, r.Now())
	g.Expect(err).NotTo(HaveOccurred())
	r.changed(nameOf(object))
}

// queued empties a queue. The name that it adds comes out last, and so marks the end.
func queued(c *controller) (names []string) {
	end := types.NamespacedName{Name: "the end"}
	c.queue.AddAfter(end, 2*debounce)
	for {
		name, _ := c.queue.Get()
		c.queue.Done(name)
		if name == end {
			slices.Sort(names)
			return slices.Compact(names)
		}
		names = append(names, name.Name)
	}
}

func TestAClustersChangeQueuesWhatReadsIt(t *testing.T) {
	g, metrics := NewWithT(t), newMetrics(prometheus.NewRegistry())
	client, err := kube.NewClient(&rest.Config{Host: "hub.invalid"}, requestTimeout)
	g.Expect(err).NotTo(HaveOccurred())
	idle := func(kind string) *controller {
		c := newController(kind, nil, logr.Discard(), metrics)
		t.Cleanup(c.queue.ShutDown)
		return c
	}
	s := &store{client: client}
	q := &queues{store: s, clusters: idle("liveness"), placements: idle("placement"), rollouts: idle("rollout"), seen: map[string]*clusterv1.ManagedCluster{}}
	s.connect(q.handlers(&livenessMonitor{}))
	for _, cluster := range []string{"a", "b"} {
		deliver(g, s.placements, fmt.Sprintf("metadata: {namespace: apps, name: on-%s, resourceVersion: '1'}", cluster))
		deliver(g, s.decisions, fmt.Sprintf(`{metadata: {namespace: apps, name: %s, resourceVersion: '1', labels: {cluster.open-cluster-management.io/placement: on-%[1]s}},
 status: {decisions: [{clusterName: %[1]s}]}}`, cluster))
		deliver(g, s.sets, fmt.Sprintf("{metadata: {namespace: apps, name: for-%s, resourceVersion: '1'}, spec: {placementRefs: [{name: on-%[1]s}]}}", cluster))
	}
	version := 0
	change := func(metadata, fields string) []string {
		version++
		deliver(g, s.clusters, fmt.Sprintf("{metadata: {name: a, resourceVersion: '%d', %s}, %s}", version, metadata, fields))
		g.Expect(queued(q.clusters)).To(ConsistOf("a"))
		return append(queued(q.placements), queued(q.rollouts)...)
	}
	all := []string{"on-a", "on-b", "for-a", "for-b"}
	for _, c := range []struct {
		metadata, fields string
		want             []string
	}{
		{"annotations: {note: x}", "", nil},
		{"", "status: {version: {kubernetes: v1.34.3}}", nil},
		{"", "status: {conditions: [{type: ManagedClusterConditionAvailable, status: Unknown}]}", []string{"for-a"}},
		{"", "spec: {leaseDurationSeconds: 5}", []string{"for-a"}},
		{"labels: {env: prod}", "", all},
		{"", "spec: {taints: [{key: k, effect: NoSelect}]}", all},
		{"annotations: {bespoke.dev/leaving: keep-workloads}", "", all},
		{"deletionTimestamp: '2026-01-01T00:00:00Z'", "", all},
	} {
		change("", "")
		g.Expect(change(c.metadata, c.fields)).To(ConsistOf(c.want), c.metadata+c.fields)
	}

	gone := types.NamespacedName{Name: "a"}
	s.clusters.ObserveAbsent(gone, s.clusters.Now())
	s.clusters.changed(gone)
	g.Expect(append(queued(q.placements), queued(q.rollouts)...)).To(ConsistOf(all))
	g.Expect(change("", "")).To(ConsistOf(all))
}
