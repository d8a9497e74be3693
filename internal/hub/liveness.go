package hub

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// livenessMonitor keeps each ManagedCluster's availability and version from its lease. Its times are local and
// monotonic, so no clock's jump takes a cluster offline.
type livenessMonitor struct {
	*store
	metrics *metrics
	// lateChanged is called when a cluster becomes late, or stops being so.
	lateChanged func(cluster string)

	mu      sync.Mutex
	watches map[string]liveness.Watch
	// late has the time at which each cluster became so.
	late map[string]time.Time
}

// restart forgets what was seen. It is for when the hub begins to follow the leases again: the agents may have been
// as unable to reach the API server as it was.
func (m *livenessMonitor) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.watches)
}

// survey notes which clusters are late, and writes nothing.
func (m *livenessMonitor) survey() {
	for _, lease := range m.leases.List() {
		if cluster, presence := m.clusters.Get(types.NamespacedName{Name: lease.Namespace}); presence == mirror.Present && liveness.Followed(cluster) {
			m.setLate(cluster.Name, m.judge(cluster, lease).LateSince)
		}
	}
}

func (m *livenessMonitor) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	if !m.leases.Watching() || m.clusters.Err() != nil {
		return time.Time{}, nil //nolint:nilerr // The mirror has logged it, and queues every cluster once it recovers.
	}
	cluster, presence := m.clusters.Get(name)
	if presence != mirror.Present {
		m.forget(name.Name)
		return time.Time{}, nil
	}
	leaseName := types.NamespacedName{Namespace: name.Name, Name: liveness.LeaseName}
	lease, presence := m.leases.Get(leaseName)
	followed := liveness.Followed(cluster)
	if followed && presence != mirror.Present && liveness.Offline(cluster) {
		// The lease may be newer than the mirror. If so, the reply queues the cluster.
		if lease, err := m.leases.refresh(ctx, leaseName); err != nil || lease != nil {
			return time.Time{}, err
		}
	}
	if !followed || presence != mirror.Present {
		m.forget(name.Name)
		return time.Time{}, m.report(ctx, cluster, liveness.StatusOf(cluster).WithoutLease())
	}
	verdict := m.judge(cluster, lease)
	if verdict.State == liveness.Lapsed && !liveness.Offline(cluster) {
		// A watch that has silently stalled would take the whole fleet offline.
		var err error
		if lease, err = m.leases.refresh(ctx, leaseName); err != nil || lease == nil {
			return time.Time{}, err
		}
		verdict = m.judge(cluster, lease)
	}
	m.metrics.observeCluster(name.Name, verdict.State == liveness.Lapsed || verdict.State == liveness.Late && liveness.Offline(cluster), lease.Lease)
	err := m.report(ctx, cluster, liveness.StatusOf(cluster).With(verdict, lease.Lease, m.clock.now()))
	m.setLate(name.Name, verdict.LateSince)
	return verdict.Next, err
}

func (m *livenessMonitor) judge(cluster *clusterv1.ManagedCluster, lease *storedLease) liveness.Verdict {
	written, now := m.clock.local(lease.written), time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	watch, seen := m.watches[cluster.Name]
	if !seen || !watch.Of(lease.Lease) {
		watch = liveness.NewWatch(lease.Lease, written, now)
	}
	m.watches[cluster.Name] = watch.See(lease.Lease, now)
	return m.watches[cluster.Name].Judge(liveness.Period(cluster), now)
}

func (m *livenessMonitor) forget(cluster string) {
	m.mu.Lock()
	delete(m.watches, cluster)
	m.mu.Unlock()
	m.setLate(cluster, time.Time{})
	m.metrics.forgetCluster(cluster)
}

// setLate takes the zero time for a cluster that isn't late.
func (m *livenessMonitor) setLate(cluster string, since time.Time) {
	m.mu.Lock()
	_, was := m.late[cluster]
	m.late[cluster] = since
	if since.IsZero() {
		delete(m.late, cluster)
	}
	m.mu.Unlock()
	if was == since.IsZero() {
		m.lateChanged(cluster)
	}
}

// fleet reads clusters as a rollout does, and adds which are late.
func (m *livenessMonitor) fleet(clusters []*clusterv1.ManagedCluster) rollout.Fleet {
	fleet, now := rollout.ReadFleet(clusters), m.clock.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, since := range m.late {
		if contact := fleet.Contacts[name]; contact.State != liveness.Lapsed {
			contact.State, contact.Since = liveness.Late, now.Add(time.Until(since))
			fleet.Contacts[name] = contact
		}
	}
	return fleet
}

func (m *livenessMonitor) report(ctx context.Context, cluster *clusterv1.ManagedCluster, status liveness.Status) error {
	if equality.Semantic.DeepEqual(liveness.StatusOf(cluster), status) {
		return nil
	}
	written, err := m.clusters.mergeStatus(ctx, cluster, status)
	switch {
	case err != nil:
		return err
	case liveness.Offline(written) && !liveness.Offline(cluster):
		m.log.Info("Cluster is offline; it keeps its works", "cluster", cluster.Name)
	case liveness.ContactOf(written).State == liveness.Online && liveness.Offline(cluster):
		m.log.Info("Cluster is online again", "cluster", cluster.Name)
	}
	return nil
}

// storedLease is a cluster's lease.
type storedLease struct {
	*coordinationv1.Lease
	// written is when the API server last wrote it.
	written time.Time
}
