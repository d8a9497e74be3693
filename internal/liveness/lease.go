// Package liveness tells from a cluster's lease whether the cluster is online, and from a leader's lease who leads.
// The cluster's lease and its times are those of OCM's registration agent. It is pure.
package liveness

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

const (
	// LeaseName names the lease in each cluster's namespace.
	LeaseName = "managed-cluster-lease"
	// WorkLease is the leader's lease of OCM's work agent. Bespoke takes the same, so that the two never write at the same time.
	WorkLease = "work-agent-lock"
	// SingletonLease is held by a klusterlet that has OCM's work agent built in.
	SingletonLease = "klusterlet-agent-lock"
	// OCMNamespace is where OCM's operator runs the hub's controllers, and so where their leases are.
	OCMNamespace = "open-cluster-management-hub"
	// MaxJitter is the fraction of a period by which an agent may put a renewal off.
	MaxJitter = 0.25

	defaultPeriod = time.Minute
)

// Period is how often a cluster's lease is renewed.
func Period(cluster *clusterv1.ManagedCluster) time.Duration {
	if seconds := cluster.Spec.LeaseDurationSeconds; seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return defaultPeriod
}

// Renewed reports whether an agent has ever renewed a lease. `kubectl bespoke join` creates it without a holder.
func Renewed(lease *coordinationv1.Lease) bool {
	return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity != ""
}

// Holder returns who holds a leader's lease, and for how long a renewal lasts. A lease that was given up or is overdue has no holder.
func Holder(lease *coordinationv1.Lease, now time.Time) (identity string, lasts time.Duration) {
	lasts = time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if !Renewed(lease) || !now.Before(renewTime(lease).Add(lasts)) {
		return "", 0
	}
	return *lease.Spec.HolderIdentity, lasts
}

// Offline reports whether the hub has a cluster down as unavailable. One of which the hub says nothing is online.
func Offline(cluster *clusterv1.ManagedCluster) bool {
	available := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable)
	return available != nil && available.Status != metav1.ConditionTrue
}

// Written returns when the API server last wrote a lease. Pass it with its managedFields.
func Written(lease *coordinationv1.Lease) time.Time {
	written := lease.CreationTimestamp.Time
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	// The server rounds these times down to the second.
	return written.Add(time.Second)
}
