package agent

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	duration prometheus.Histogram
	errors   prometheus.Counter
	repairs  prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, a *Agent) (*metrics, error) {
	m := &metrics{
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "bespoke_reconcile_duration_seconds", Help: "Time that a pass over one work takes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		errors:  prometheus.NewCounter(prometheus.CounterOpts{Name: "bespoke_reconcile_errors_total", Help: "Passes that could not be finished."}),
		repairs: prometheus.NewCounter(prometheus.CounterOpts{Name: "bespoke_drift_repairs_total", Help: "Writes that undid drift."}),
	}
	held := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "bespoke_evictions_held", Help: "AppliedManifestWorks that are not evicted because too many works vanished at once.",
	}, func() (count float64) {
		for _, sheet := range a.sheets.All() {
			if a.sheets.Ours(sheet) && sheet.Record.Braked {
				count++
			}
		}
		return count
	})
	return m, errors.Join(registry.Register(m.duration), registry.Register(m.errors), registry.Register(m.repairs), registry.Register(held))
}

func (m *metrics) reconciled(took time.Duration, err error) {
	m.duration.Observe(took.Seconds())
	if err != nil && !stale(err) {
		m.errors.Inc()
	}
}
