package handback

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

// bespokeLeaseDuration gives away a release of Bespoke that doesn't mark its identity. OCM's leases last 137 s or more.
const bespokeLeaseDuration = 35 * time.Second

// AgentNamespace is what the namespace of a cluster's agents holds. The hub can't tell who leads: the two
// agents share a credential, and OCM's writes nothing when it takes over a healthy work.
type AgentNamespace struct {
	Deployments []appsv1.Deployment
	Leases      []coordinationv1.Lease
}

// StockLeader returns the identity under which OCM's work agent leads for a cluster. If Bespoke leads, or if
// that can't be ruled out, the error says so.
func (n AgentNamespace) StockLeader(cluster string, now time.Time) (string, error) {
	if !n.serves(cluster) {
		return "", fmt.Errorf("can't tell which agent leads: no Deployment there has --spoke-cluster-name=%s, "+
			"so check --agent-context, --agent-kubeconfig and --agent-namespace", cluster)
	}
	if holder, duration := n.holder(liveness.WorkLease, now); holder != "" {
		if strings.HasSuffix(holder, v1alpha1.LeaseHolderSuffix) || duration == bespokeLeaseDuration {
			return "", fmt.Errorf("the lease %s is still held by Bespoke, as %s; put OCM's agent back, and try again once it leads", liveness.WorkLease, holder)
		}
		return holder, nil
	}
	if holder, _ := n.holder(liveness.SingletonLease, now); holder != "" {
		return holder, nil
	}
	return "", errors.New("can't tell which agent leads: by this machine's clock, nobody holds the lease " + liveness.WorkLease + " or " + liveness.SingletonLease +
		"; OCM's agent may need a few minutes to take over")
}

// serves guards against reading the lease of another cluster, which may be back on OCM's agent already.
func (n AgentNamespace) serves(cluster string) bool {
	return slices.ContainsFunc(n.Deployments, func(d appsv1.Deployment) bool {
		return slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
			line := slices.Concat(c.Command, c.Args)
			return slices.Contains(line, "--spoke-cluster-name="+cluster) || slices.Contains(line, "--cluster-name="+cluster)
		})
	})
}

// holder returns no identity for a lease that is missing, given up or overdue.
func (n AgentNamespace) holder(name string, now time.Time) (identity string, duration time.Duration) {
	for _, lease := range n.Leases {
		if lease.Name == name {
			return liveness.Holder(&lease, now)
		}
	}
	return "", 0
}
