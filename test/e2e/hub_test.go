//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

// joined names the cluster, and the namespace and release of its agent.
const joined = "joined"

// plugin runs `kubectl bespoke` against the spoke, and returns its standard output.
func (s *site) plugin(ctx context.Context, args ...string) (string, error) {
	var errs strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(s.Root, "bin", "kubectl-bespoke"), args...)
	cmd.Stderr, cmd.Env = &errs, []string{"HOME=" + s.Dir, "KUBECONFIG=" + s.spoke.Kubeconfig}
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl bespoke %v: %w\n%s%s", args, err, output, &errs)
	}
	return string(output), err
}

// release gives the hub in the spoke a set, and waits until that is Ready.
func (s *site) release(ctx context.Context, mode string) {
	GinkgoHelper()
	must.Get(s.kubectl(ctx, `{apiVersion: work.open-cluster-management.io/v1alpha1, kind: ManifestWorkReplicaSet, metadata: {name: notice, namespace: default},
 spec: {placementRefs: [{name: all}], manifestWorkTemplate: {workload: {manifests: [`+inFlow(configured("notice", mode))+`]}}}}`, "apply", "--filename=-"))
	s.awaitReady(ctx)
}

func (s *site) awaitReady(ctx context.Context) {
	GinkgoHelper()
	must.Get(s.kubectl(ctx, "", "wait", "mwrs/notice", "--for=condition=Ready", "--timeout="+deadline.String()))
}

// hubSpecs make a hub of the spoke, which has none of a hub's CRDs, because only it has a node. It then joins itself.
func (s *site) hubSpecs() {
	It("installs OCM's CRDs, and sees a cluster come online that joins", func(ctx SpecContext) {
		s.install(ctx, helm.HubChart, hubNamespace, "--set", "standalone=true", "--set", "replicas=1")
		s.awaitPods(ctx, hubNamespace, 1)
		s.apply(ctx, "rollout.yaml")

		address := must.Get(s.kubectl(ctx, "", "get", "service/kubernetes", "--output=jsonpath={.spec.clusterIP}"))
		kubeconfig := must.Get(s.plugin(ctx, "join", joined, "--hub-url=https://"+address, "--label=cluster.open-cluster-management.io/clusterset=all"))
		Expect(os.WriteFile(filepath.Join(s.Dir, "joined.kubeconfig"), []byte(kubeconfig), 0o600)).To(Succeed())
		must.Get(s.helm.Run(ctx, "install", joined, helm.AgentChart, "--namespace", joined+"-agent", "--create-namespace", "--wait", "--timeout", deadline.String(),
			"--set", "clusterName="+joined, "--set", "replicas=1", "--set-file", "hub.kubeconfig="+filepath.Join(s.Dir, "joined.kubeconfig")))
		Eventually(ctx, s.kubectl).WithArguments("", "get", "managedcluster/"+joined,
			`--output=jsonpath={.status.conditions[?(@.type=="ManagedClusterConditionAvailable")].status} {.status.version.kubernetes}`).Should(HavePrefix("True v1."))
	})

	It("rolls two releases out, and undoes the second", func(ctx SpecContext) {
		s.release(ctx, "first")
		s.release(ctx, "second")
		second := s.awaitPods(ctx, "notice", 1)
		Expect(s.plugin(ctx, "undo", "notice")).To(And(HavePrefix("Restored revision 1 of default/notice (Complete"), HaveSuffix("~ ConfigMap notice/settings\n")))
		s.awaitReady(ctx)
		Expect(s.kubectl(ctx, "", "get", "configmap/settings", "--namespace=notice", "--output=jsonpath={.data.MODE}")).To(Equal("first"))
		Expect(s.awaitPods(ctx, "notice", 1)).NotTo(Equal(second))
		Expect(s.plugin(ctx, "clusters")).To(MatchRegexp(`(?mi)^joined +online .* v1\.`))
	})
}

func (s *site) leaveSpecs() {
	It("takes the cluster out, revokes its access and leaves its pods running", func(ctx SpecContext) {
		pods := s.awaitPods(ctx, "notice", 1)
		must.Get(s.plugin(ctx, "leave", joined, "--keep-workloads"))
		Expect(s.kubectl(ctx, "", "get", "managedclusters,manifestworks", "--all-namespaces", "--output=name")).To(BeEmpty())
		Expect(s.kubectl(ctx, "", "get", "appliedmanifestworks", "--output=name")).NotTo(ContainSubstring("notice"))
		Eventually(ctx, func(ctx context.Context) error {
			_, err := s.kubectl(ctx, "", "--kubeconfig="+filepath.Join(s.Dir, "joined.kubeconfig"), "--server="+s.spoke.Config.Host, "get", "--raw=/apis")
			return err
		}).Should(MatchError(ContainSubstring("logged in")))

		must.Get(s.helm.Run(ctx, "uninstall", joined, "--namespace", joined+"-agent", "--wait"))
		Expect(s.podsIn("notice")(ctx)).To(Equal(pods))
		Expect(s.kubectl(ctx, "", "get", "deployments", "--namespace=notice", "--output=jsonpath={.items[*].metadata.ownerReferences}")).To(BeEmpty())
	})
}
