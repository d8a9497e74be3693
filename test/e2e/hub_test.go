//go:build e2e

package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/helm"
)

// hubSpecs make a hub of the spoke, which has none of a hub's CRDs, because only it has a node.
func (s *site) hubSpecs() {
	It("installs OCM's CRDs, and turns a ManifestWorkReplicaSet into a work", func(ctx SpecContext) {
		s.install(ctx, helm.HubChart, hubNamespace, "--set", "standalone=true", "--set", "replicas=1")
		s.awaitPods(ctx, hubNamespace, 1)
		s.apply(ctx, "rollout.yaml")

		Eventually(ctx, func(ctx context.Context) ([]workv1.ManifestWork, error) {
			var works workv1.ManifestWorkList
			err := s.spoke.Client.List(ctx, &works, client.InNamespace("local"))
			return works.Items, err
		}).Should(HaveLen(1))
	})
}
