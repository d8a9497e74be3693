package fleet

import (
	"context"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

const ocmIdentityPrefix = "system:open-cluster-management:"

// Hub is a cluster that serves OCM's hub APIs. No controller runs on it, unless StartGarbageCollector is called.
type Hub struct {
	*Cluster
}

func (f *Fleet) startHub(ctx context.Context, ocm string, overrideSets bool) (*Hub, error) {
	crds := []string{
		filepath.Join(ocm, "work/v1/0000_00_work.open-cluster-management.io_manifestworks.crd.yaml"),
		filepath.Join(ocm, "work/v1alpha1"),
		filepath.Join(ocm, "cluster/v1"),
		filepath.Join(ocm, "cluster/v1beta1"),
		filepath.Join(ocm, "cluster/v1beta2"),
	}
	if overrideSets {
		crds = append(crds, f.overrideSetCRD())
	}
	cluster, err := f.startCluster(ctx, "hub", crds)
	if err != nil {
		return nil, fmt.Errorf("starting the hub: %w", err)
	}
	return &Hub{cluster}, nil
}

func (f *Fleet) overrideSetCRD() string {
	return filepath.Join(f.Root, "charts/bespoke-hub/crds/bespoke.dev_overridesets.yaml")
}

// StartGarbageCollector runs Kubernetes' garbage collector on the hub, until stop is called or the fleet stops.
func (h *Hub) StartGarbageCollector() (stop func(), err error) {
	manager, err := h.fleet.run(command{
		path: filepath.Join(h.fleet.Assets, assets.ControllerManager),
		log:  filepath.Join(h.dir, "controller-manager.log"),
		env:  []string{lazyCollection},
		args: []string{
			"--kubeconfig=" + h.Kubeconfig, "--controllers=garbagecollector", "--secure-port=0", "--leader-elect=false",
			"--kube-api-qps=500", "--kube-api-burst=1000",
		},
	})
	if err != nil {
		return nil, fmt.Errorf("starting the hub's garbage collector: %w", err)
	}
	return manager.kill, nil
}

// Register does what OCM's registration does for an accepted cluster: it creates the cluster's
// namespace and ManagedCluster, and returns the identity of its agent, which holds HubRights.
//
// The name need not be a spoke's, so specs can share a fleet and each have a cluster name of their own.
func (h *Hub) Register(ctx context.Context, cluster string, labels map[string]string) (*User, error) {
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cluster}},
		&clusterv1.ManagedCluster{
			ObjectMeta: metav1.ObjectMeta{Name: cluster, Labels: labels},
			Spec:       clusterv1.ManagedClusterSpec{HubAcceptsClient: true},
		},
	} {
		if err := h.Client.Create(ctx, object); err != nil {
			return nil, fmt.Errorf("registering cluster %s: %w", cluster, err)
		}
	}
	agent, err := h.NewUser(ocmIdentityPrefix+cluster+":agent",
		ocmIdentityPrefix+cluster, ocmIdentityPrefix+"managed-clusters")
	if err != nil {
		return nil, err
	}
	return agent, agent.Grant(ctx, HubRights(cluster))
}
