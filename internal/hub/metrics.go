package hub

import (
	"errors"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

type metrics struct {
	serving    prometheus.Gauge
	duration   *prometheus.HistogramVec
	errors     *prometheus.CounterVec
	rollouts   *prometheus.GaugeVec
	clusters   *prometheus.GaugeVec
	departures *prometheus.GaugeVec

	mu     sync.Mutex
	phases map[types.NamespacedName]rollout.Phase
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	m := &metrics{
		serving: prometheus.NewGauge(prometheus.GaugeOpts{Name: "bespoke_hub_serving", Help: "1 while the leader isn't standing by."}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "bespoke_hub_reconcile_duration_seconds", Help: "Time that a pass over one placement or rollout takes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"controller"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "bespoke_hub_reconcile_errors_total", Help: "Passes over a placement or rollout that could not be finished.",
		}, []string{"controller"}),
		rollouts: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bespoke_rollouts", Help: "ManifestWorkReplicaSets in each state: " + listed(rollout.Phases()),
		}, []string{"state"}),
		clusters: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bespoke_rollout_clusters", Help: "Clusters of a ManifestWorkReplicaSet in each state: " + listed(rollout.States()),
		}, []string{"namespace", "name", "state"}),
		departures: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bespoke_rollout_departures",
			Help: "Clusters that have left a ManifestWorkReplicaSet and still have its work, in each state: " + listed(rollout.DepartureStates()),
		}, []string{"namespace", "name", "state"}),
	}
	m.reset()
	return m, errors.Join(registry.Register(m.serving), registry.Register(m.duration), registry.Register(m.errors),
		registry.Register(m.rollouts), registry.Register(m.clusters), registry.Register(m.departures))
}

func listed[T ~string](values []T) string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return strings.Join(names, ", ") + "."
}

func (m *metrics) observe(name types.NamespacedName, plan *rollout.Plan) {
	counts := map[rollout.State]float64{}
	for _, c := range plan.Clusters {
		counts[c.State]++
	}
	for _, state := range rollout.States() {
		m.clusters.WithLabelValues(name.Namespace, name.Name, string(state)).Set(counts[state])
	}
	for _, state := range rollout.DepartureStates() {
		m.departures.WithLabelValues(name.Namespace, name.Name, string(state)).Set(float64(len(plan.Departures.In(state).Clusters())))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.phases[name] != plan.Phase {
		m.uncount(name)
		m.phases[name] = plan.Phase
		m.rollouts.WithLabelValues(string(plan.Phase)).Inc()
	}
}

func (m *metrics) forget(name types.NamespacedName) {
	for _, state := range rollout.States() {
		m.clusters.DeleteLabelValues(name.Namespace, name.Name, string(state))
	}
	for _, state := range rollout.DepartureStates() {
		m.departures.DeleteLabelValues(name.Namespace, name.Name, string(state))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uncount(name)
}

func (m *metrics) uncount(name types.NamespacedName) {
	if phase, counted := m.phases[name]; counted {
		m.rollouts.WithLabelValues(string(phase)).Dec()
		delete(m.phases, name)
	}
}

// reset is for when no controller runs.
func (m *metrics) reset() {
	m.serving.Set(0)
	m.clusters.Reset()
	m.departures.Reset()
	m.phases = map[types.NamespacedName]rollout.Phase{}
	for _, phase := range rollout.Phases() {
		m.rollouts.WithLabelValues(string(phase)).Set(0)
	}
}
