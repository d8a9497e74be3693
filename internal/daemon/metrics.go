package daemon

import (
	"context"
	"net/url"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"k8s.io/client-go/util/workqueue"
)

// processMetrics returns the metrics that standbys have too. client-go takes its own from one place per process.
func processMetrics(leading func() bool) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	register := promauto.With(registry)
	register.NewGauge(prometheus.GaugeOpts{
		Name: "bespoke_build_info", Help: "Always 1, with the build in its labels.",
		ConstLabels: prometheus.Labels{"version": Version(), "go_version": runtime.Version()},
	}).Set(1)
	register.NewGaugeFunc(prometheus.GaugeOpts{Name: "bespoke_leader", Help: "1 while this replica leads."}, func() float64 {
		if leading() {
			return 1
		}
		return 0
	})
	requests := requestMetrics{
		count: register.NewCounterVec(prometheus.CounterOpts{Name: "bespoke_client_requests_total", Help: "Requests to API servers."}, []string{"host", "method", "code"}),
		took: register.NewHistogramVec(prometheus.HistogramOpts{
			Name: "bespoke_client_request_duration_seconds", Help: "Time that requests to API servers take.", Buckets: durationBuckets(),
		}, []string{"host", "method"}),
	}
	clientmetrics.Register(clientmetrics.RegisterOpts{RequestLatency: requests, RequestResult: requests})
	workqueue.SetProvider(newQueueMetrics(register))
	return registry
}

func durationBuckets() []float64 { return prometheus.ExponentialBuckets(0.002, 3, 10) }

type requestMetrics struct {
	count *prometheus.CounterVec
	took  *prometheus.HistogramVec
}

func (m requestMetrics) Increment(_ context.Context, code, method, host string) {
	m.count.WithLabelValues(host, method, code).Inc()
}

func (m requestMetrics) Observe(_ context.Context, method string, target url.URL, took time.Duration) {
	m.took.WithLabelValues(target.Host, method).Observe(took.Seconds())
}

type queueMetrics struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	waited, worked             *prometheus.HistogramVec
}

func newQueueMetrics(register promauto.Factory) queueMetrics {
	const prefix = "bespoke_workqueue_"
	labels := []string{"name"}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return register.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return register.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return register.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: durationBuckets()}, labels)
	}
	return queueMetrics{
		depth:      gauge("depth", "Items waiting in the queue."),
		unfinished: gauge("unfinished_work_seconds", "Time spent so far on the items being worked on."),
		longest:    gauge("longest_running_processor_seconds", "Time spent so far on the item that has been worked on longest."),
		adds:       counter("adds_total", "Items added to the queue."),
		retries:    counter("retries_total", "Items added with a delay."),
		waited:     histogram("queue_duration_seconds", "Time that items wait in the queue."),
		worked:     histogram("work_duration_seconds", "Time that items are worked on."),
	}
}

// NewDepthMetric starts from zero: the queue of an earlier term may have ended with items in it.
func (m queueMetrics) NewDepthMetric(name string) workqueue.GaugeMetric {
	m.depth.DeleteLabelValues(name)
	return m.depth.WithLabelValues(name)
}

func (m queueMetrics) NewAddsMetric(name string) workqueue.CounterMetric {
	return m.adds.WithLabelValues(name)
}

func (m queueMetrics) NewRetriesMetric(name string) workqueue.CounterMetric {
	return m.retries.WithLabelValues(name)
}

func (m queueMetrics) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return m.waited.WithLabelValues(name)
}

func (m queueMetrics) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return m.worked.WithLabelValues(name)
}

func (m queueMetrics) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return m.unfinished.WithLabelValues(name)
}

func (m queueMetrics) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return m.longest.WithLabelValues(name)
}
