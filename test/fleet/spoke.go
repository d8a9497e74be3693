package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
	"github.com/bespoke-agent/bespoke/test/fleet/node"
)

const roleAggregation = "clusterrole-aggregation"

// Spoke is a managed cluster: it serves AppliedManifestWorks.
type Spoke struct {
	*Cluster
	manager *process
}

// DefaultControllers are those that deletion and the built-in admin role depend on.
func DefaultControllers() []string {
	return []string{"garbagecollector", "namespace", roleAggregation}
}

// WorkloadControllers are DefaultControllers plus those that turn workloads into pods, and those
// that let volumes and their claims be deleted.
func WorkloadControllers() []string {
	return append(DefaultControllers(),
		"deployment", "replicaset", "statefulset", "daemonset", "job", "ttl-after-finished",
		"serviceaccount", "pvc-protection", "pv-protection")
}

func (f *Fleet) startSpoke(ctx context.Context, ocm string, opts SpokeOptions) (*Spoke, error) {
	cluster, err := f.startCluster(ctx, opts.Name, []string{
		filepath.Join(ocm, "work/v1/0000_01_work.open-cluster-management.io_appliedmanifestworks.crd.yaml"),
	})
	spoke := &Spoke{Cluster: cluster}
	// The controllers start after the CRD, since the garbage collector looks for new kinds only every 30 s.
	if err == nil && !opts.NoControllers {
		err = spoke.startControllers(ctx, opts.Controllers)
	}
	if err == nil && opts.Node {
		_, err = spoke.StartNode(ctx, "node")
	}
	if err != nil {
		return nil, fmt.Errorf("starting spoke %s: %w", opts.Name, err)
	}
	return spoke, nil
}

func (s *Spoke) startControllers(ctx context.Context, controllers []string) error {
	if len(controllers) == 0 {
		controllers = DefaultControllers()
	}
	manager, err := s.fleet.run(command{
		path: filepath.Join(s.fleet.Assets, assets.ControllerManager),
		log:  filepath.Join(s.dir, "controller-manager.log"),
		env:  []string{lazyCollection},
		args: []string{
			"--kubeconfig=" + s.Kubeconfig,
			"--controllers=" + strings.Join(controllers, ","),
			"--secure-port=0",
			"--leader-elect=false",
			"--kube-api-qps=500",
			"--kube-api-burst=1000",
		},
	})
	s.manager = manager
	if err != nil || !slices.Contains(controllers, roleAggregation) {
		return err
	}
	return manager.await(ctx, s.adminRoleAggregated)
}

// Restart restarts the API server, and then the controllers, whose watches would take minutes to recover.
func (s *Spoke) Restart(ctx context.Context) (err error) {
	err = s.Cluster.Restart(ctx)
	if err != nil || s.manager == nil {
		return err
	}
	s.manager.kill()
	s.manager, err = s.fleet.run(s.manager.command)
	return err
}

// adminRoleAggregated succeeds once view has reached admin by way of edit, the last step of aggregation.
func (s *Spoke) adminRoleAggregated(ctx context.Context) error {
	admin, err := s.Kube.RbacV1().ClusterRoles().Get(ctx, "admin", metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, rule := range admin.Rules {
		if slices.Contains(rule.Resources, "configmaps") && slices.Contains(rule.Verbs, "watch") {
			return nil
		}
	}
	return errors.New("the admin role is incomplete")
}

// StartNode adds a simulated node, which runs until its own Stop or the fleet's.
func (s *Spoke) StartNode(ctx context.Context, name string) (*node.Node, error) {
	n, err := node.Start(ctx, s.Kube, name)
	if err != nil {
		return nil, err
	}
	return n, s.fleet.own(n.Stop)
}
