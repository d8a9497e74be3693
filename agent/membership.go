package agent

import (
	"context"
	"fmt"
	"sync/atomic"

	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/inventory/hubtoken"
	"github.com/bespoke-agent/bespoke/internal/member"
)

// membership is what the agent has for a cluster that `kubectl bespoke join` and `leave` add and take out.
type membership struct {
	tokens    *hubclient.Tokens
	renewer   *member.Renewer
	heartbeat *member.Heartbeat
	// wasKeeping is what keepsWorkloads said at the last change on the hub.
	wasKeeping atomic.Bool
}

func (a *Agent) newMembership(tokens *hubclient.Tokens) (*membership, error) {
	config := a.config
	store, err := hubtoken.New(hubtoken.Config{Spoke: config.Spoke, Namespace: a.revisions.Namespace, Server: config.Hub.Host, ClusterName: config.ClusterName})
	if err != nil {
		return nil, err
	}
	m := &membership{tokens: tokens, renewer: member.NewRenewer(member.RenewerConfig{
		ClusterName: config.ClusterName, Hub: a.hub, Kubeconfig: config.Hub, Tokens: tokens, Store: store, Clock: a.clock, Log: a.log,
	})}
	m.heartbeat = member.NewHeartbeat(member.HeartbeatConfig{
		Hub: a.hub, Tokens: tokens, Renewer: m.renewer, KubernetesVersion: a.kubernetesVersion, AgentVersion: config.Version, Clock: a.clock, Log: a.log,
	})
	return m, nil
}

// kubernetesVersion asks the spoke each time, since an agent that can't work there must not pass for online.
func (a *Agent) kubernetesVersion(ctx context.Context) (string, error) {
	if err := a.inventory.Err(); err != nil {
		return "", fmt.Errorf("read the cluster's AppliedManifestWorks: %w", err)
	}
	info, err := a.kinds.ServerVersion(ctx)
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

// viewChanged passes on a change of the hub's sets or of the ManagedCluster.
func (a *Agent) viewChanged() {
	a.planner.HubChanged()
	a.membership.heartbeat.ClusterChanged()
	a.membership.renewer.HubChanged()
	if keeping := a.keepsWorkloads(); a.membership.wasKeeping.Swap(keeping) != keeping {
		a.queueAll()
	}
}

// keepsWorkloads reports whether `kubectl bespoke leave --keep-workloads` is taking the cluster out. The agent then
// applies nothing, and orphans what any work releases. That covers a work whose deleteOption a writer has put back, and
// one that would be rendered anew because its carrier went first.
func (r *reconciler) keepsWorkloads() bool {
	cluster := r.hub.LastSeenCluster()
	return cluster != nil && cluster.Annotations[v1alpha1.LeavingKey] == v1alpha1.LeavingKeepsWorkloads
}

// joinedAs stands for the service account that join made, or is "" if the agent has another credential.
func (r *reconciler) joinedAs() string {
	if token := r.membership.tokens.Configured(); token.FromJoin(r.config.ClusterName) {
		return inventory.Fingerprint(token.Account)
	}
	return ""
}

// leaveState tells which AppliedManifestWorks the cluster has left behind by leaving its hub.
type leaveState struct {
	keepsWorkloads bool
	joinedAs       string
	// cluster is nil if it isn't known.
	cluster *clusterv1.ManagedCluster
}

func (r *reconciler) leaveState() leaveState {
	return leaveState{keepsWorkloads: r.keepsWorkloads(), joinedAs: r.joinedAs(), cluster: r.hub.LastSeenCluster()}
}

// orphans reports whether an AppliedManifestWork's eviction must delete nothing, because the cluster is leaving its
// hub or has left it since. An agent that was away meanwhile can't know whether the workloads were to be kept.
func (l leaveState) orphans(appliedWork *inventory.AppliedWork) bool {
	switch recorded := appliedWork.Record.JoinedAs; {
	case l.keepsWorkloads:
		return true
	case recorded == "" && l.joinedAs != "":
		// An earlier release recorded no account, so only the ManagedCluster's age can tell.
		return l.cluster == nil || appliedWork.CreationTimestamp.Before(&l.cluster.CreationTimestamp)
	default:
		return recorded != l.joinedAs
	}
}
