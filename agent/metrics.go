package agent

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
)

// The states of a work, as metrics label them.
const (
	stateHealthy     = "healthy"
	stateProgressing = "progressing"
	stateDegraded    = "degraded"
	stateHeld        = "held"
	stateDeleting    = "deleting"
)

// metrics counts events as they happen, and reads states when it is scraped, so that no series outlives its work.
type metrics struct {
	agent *reconciler

	reconcileTime, applyTime, timeToHealthy             prometheus.Histogram
	reconcileErrors, applyErrors, repairs, left, panics prometheus.Counter

	works, unhealthy, overrideFailures, conflicts, drifted, connected, lastContact, evictionsHeld, evictionsPending, unstored, waiting, rollbacks *prometheus.Desc
	credentialExpiry, credentialRenewing                                                                                                          *prometheus.Desc
	offline                                                                                                                                       prometheus.Gauge
	// lostContact is when the hub was last followed, in Unix seconds, or else when the agent began.
	lostContact atomic.Int64
}

func newMetrics(registry prometheus.Registerer, agent *reconciler) (*metrics, error) {
	histogram := func(name, help string, first float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(first, 3, 10)})
	}
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	m := &metrics{
		agent:           agent,
		reconcileTime:   histogram("bespoke_reconcile_duration_seconds", "Time that a pass over one work takes.", 0.002),
		applyTime:       histogram("bespoke_apply_duration_seconds", "Time that writing one object takes.", 0.002),
		timeToHealthy:   histogram("bespoke_time_to_healthy_seconds", "Time from the arrival of a revision to its first success.", 0.1),
		reconcileErrors: counter("bespoke_reconcile_errors_total", "Passes that could not be finished."),
		applyErrors:     counter("bespoke_apply_errors_total", "Attempts to write an object that failed."),
		repairs:         counter("bespoke_drift_repairs_total", "Writes that undid drift."),
		left:            counter("bespoke_objects_left_total", "Objects that a work released and that were left on the cluster, to keep their data."),
		panics:          counter("bespoke_panics_total", "Panics that were recovered from, each of which failed one work."),

		works:              gauge("bespoke_works", "Works that are healthy, progressing, degraded, held or deleting.", "state"),
		unhealthy:          gauge("bespoke_work_unhealthy", "1 for each work that is not healthy.", "work", "state"),
		overrideFailures:   gauge("bespoke_override_failures", "Works held by a bad or missing override set."),
		conflicts:          gauge("bespoke_conflicts", "Works that are Outranked, or lost a TierTie.", "reason"),
		drifted:            gauge("bespoke_drifted_works", "Works with an object that is Contested or Paused.", "reason"),
		connected:          gauge("bespoke_hub_connected", "1 while the hub's works are being watched."),
		lastContact:        gauge("bespoke_hub_last_contact_timestamp_seconds", "Now while connected; otherwise when that ended, or this replica began to lead."),
		evictionsHeld:      gauge("bespoke_evictions_held", "AppliedManifestWorks that are not evicted because too many works vanished."),
		evictionsPending:   gauge("bespoke_evictions_pending", "Works that wait for eviction: they Vanished, or were deleted while the cluster was Away.", "reason"),
		unstored:           gauge("bespoke_revisions_unstored", "Works whose revision can't be stored on the cluster."),
		waiting:            gauge("bespoke_works_waiting", "Works that are WaitingForDependency, WaitingForWindow or AwaitingApproval.", "reason"),
		rollbacks:          gauge("bespoke_rollbacks", "Works whose failed revision is RolledBack, or whose rollback is RollbackRefused.", "reason"),
		credentialExpiry:   gauge("bespoke_hub_credential_expiry_timestamp_seconds", "When the credential for the hub ends that the agent would have after a restart, if it tells."),
		credentialRenewing: gauge("bespoke_hub_credential_renewing", "1 while that credential is being renewed on time."),
		offline:            prometheus.NewGauge(prometheus.GaugeOpts{Name: "bespoke_offline_repair", Help: "1 while an agent that started without its hub repairs drift from the store."}),
	}
	m.lostContact.Store(time.Now().Unix())
	var errs []error
	for _, collector := range []prometheus.Collector{m, m.reconcileTime, m.applyTime, m.timeToHealthy, m.reconcileErrors, m.applyErrors, m.repairs, m.left, m.panics, m.offline} {
		errs = append(errs, registry.Register(collector))
	}
	return m, errors.Join(errs...)
}

func (m *metrics) reconciled(took time.Duration, err error) {
	m.reconcileTime.Observe(took.Seconds())
	if err != nil && !stale(err) {
		m.reconcileErrors.Inc()
	}
}

func (m *metrics) applied(report apply.Report) {
	m.repairs.Add(float64(report.Repairs))
	m.left.Add(float64(len(report.Left)))
	m.applyErrors.Add(float64(report.Failures))
	for _, took := range report.Writes {
		m.applyTime.Observe(took.Seconds())
	}
}

func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{m.works, m.unhealthy, m.overrideFailures, m.conflicts, m.drifted, m.connected, m.lastContact, m.evictionsHeld, m.evictionsPending, m.unstored, m.waiting, m.rollbacks, m.credentialExpiry, m.credentialRenewing} {
		descriptions <- description
	}
}

func (m *metrics) Collect(series chan<- prometheus.Metric) {
	emit := func(description *prometheus.Desc, value int64, labels ...string) {
		series <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	states, reasons := map[string]int64{}, map[string]int64{}
	for _, work := range m.agent.hub.Works() {
		state := m.stateOf(work)
		states[state]++
		if state != stateHealthy {
			emit(m.unhealthy, 1, work.Name, state)
		}
		for _, kind := range []string{v1alpha1.ConditionConflict, v1alpha1.ConditionDrifted, v1alpha1.ConditionOverridesApplied, v1alpha1.ConditionRolledBack, workv1.WorkProgressing} {
			if condition := meta.FindStatusCondition(work.Status.Conditions, kind); condition != nil {
				reasons[condition.Reason]++
			}
		}
	}
	for _, state := range []string{stateHealthy, stateProgressing, stateDegraded, stateHeld, stateDeleting} {
		emit(m.works, states[state], state)
	}
	for reason, description := range map[string]*prometheus.Desc{
		v1alpha1.ReasonOutranked: m.conflicts, v1alpha1.ReasonTierTie: m.conflicts,
		v1alpha1.ReasonContested: m.drifted, v1alpha1.ReasonPaused: m.drifted,
		v1alpha1.ReasonWaitingForDependency: m.waiting, v1alpha1.ReasonWaitingForWindow: m.waiting, v1alpha1.ReasonAwaitingApproval: m.waiting,
		v1alpha1.ReasonRolledBack: m.rollbacks, v1alpha1.ReasonRollbackRefused: m.rollbacks,
	} {
		emit(description, reasons[reason], reason)
	}
	emit(m.overrideFailures, reasons[v1alpha1.ReasonOverrideFailed]+reasons[v1alpha1.ReasonOverrideSetMissing])

	var connected, now, stopped, vanished, away int64
	if m.agent.hub.Connected() {
		connected, now = 1, time.Now().Unix()
	}
	emit(m.unstored, int64(m.agent.revisions.Failing()))
	if expiry, ends := m.agent.membership.renewer.Expiry(); ends {
		emit(m.credentialExpiry, expiry.At.Unix())
		emit(m.credentialRenewing, map[bool]int64{true: 1}[expiry.Renewing])
	}
	emit(m.connected, connected)
	emit(m.lastContact, cmp.Or(now, m.lostContact.Load()))
	for _, appliedWork := range m.agent.inventory.All() {
		switch {
		case !m.agent.inventory.Ours(appliedWork) || appliedWork.DeletionTimestamp != nil || m.agent.inventory.Superseded(appliedWork):
		case appliedWork.Record.EvictionStopped:
			stopped++
		case appliedWork.Record.Away:
			away++
		case appliedWork.EvictionStart != nil && m.agent.hub.Work(appliedWork.Spec.ManifestWorkName) == nil:
			vanished++
		}
	}
	emit(m.evictionsHeld, stopped)
	emit(m.evictionsPending, vanished, "Vanished")
	emit(m.evictionsPending, away, "Away")
}

func (m *metrics) stateOf(work *workv1.ManifestWork) string {
	progressing := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing)
	plan := m.agent.planner.Snapshot().Work(work.Name).Plan
	switch {
	case work.DeletionTimestamp != nil:
		return stateDeleting
	case plan != nil && plan.Hold != nil:
		return stateHeld
	case meta.IsStatusConditionTrue(work.Status.Conditions, workv1.WorkDegraded):
		return stateDegraded
	case progressing != nil && progressing.Reason == workv1.WorkProgressingReasonCompleted && progressing.ObservedGeneration == work.Generation:
		return stateHealthy
	}
	return stateProgressing
}

// timeSuccess counts a revision that has become healthy for the first time.
func (m *metrics) timeSuccess(state *workState, work *workv1.ManifestWork, before health.Memory, verdict health.Verdict) {
	now, reported := meta.FindStatusCondition(verdict.Status.Conditions, workv1.WorkProgressing), meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing)
	if !meta.IsStatusConditionFalse(verdict.Status.Conditions, workv1.WorkProgressing) || before.Succeeded || state.measuredRevision == before.Revision {
		return
	}
	state.measuredRevision = before.Revision
	if reported == nil || reported.Status != now.Status || !reported.LastTransitionTime.Equal(&now.LastTransitionTime) {
		m.timeToHealthy.Observe(time.Since(time.UnixMilli(before.Began)).Seconds())
	}
}
