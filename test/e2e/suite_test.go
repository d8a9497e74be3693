//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/fleet/assets"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	clusterName    = "edge"
	agentNamespace = "open-cluster-management-agent"
	agentLease     = "work-agent-lock"
	hubNamespace   = "bespoke-hub"

	// deadline outlasts the minute for which the agent lets a pod fail, on a busy machine.
	deadline = 3 * time.Minute
	polling  = 200 * time.Millisecond
)

func TestEndToEnd(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(deadline)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyPollingInterval(polling)
	RunSpecs(t, "End to end")
}

// site is the fleet that the specs share.
type site struct {
	*fleet.Fleet
	spoke *fleet.Spoke
	helm  helm.Helm
	// identity is the agent's on the hub.
	identity   *fleet.User
	prometheus *prometheus
	// image is the one that the chart runs by default.
	image string
	// shop is the pods of the work of that name, which nothing done to the agent may disturb.
	shop []podState
	// earlierAgent is the path of an earlier release's agent, if one is given.
	earlierAgent string
}

// The specs follow one cluster through its life, each starting where the last one ended.
var _ = Describe("Bespoke in real pods", Ordered, func() {
	s := new(site)
	s.earlierAgent = os.Getenv("EARLIER_AGENT")

	BeforeAll(func(ctx SpecContext) {
		s.Fleet = startFleet(ctx)
		s.spoke = s.Spokes[0]
		s.helm = must.Get(helm.New(ctx, s.Root, s.Dir, nil))
		s.helm.Kubeconfig = s.spoke.Kubeconfig
		s.identity = must.Get(s.Hub.Register(ctx, clusterName, nil))
		s.prometheus = startPrometheus(ctx, s.Fleet)
		for _, name := range []string{agentNamespace, hubNamespace} {
			Expect(s.spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}})).To(Succeed())
		}
	})

	JustAfterEach(func(ctx SpecContext) {
		if CurrentSpecReport().Failed() && s.spoke != nil {
			AddReportEntry("The spoke", s.postMortem(ctx))
		}
	})

	Describe("installed as a Deployment", s.deploymentSpecs)
	Describe("with a StatefulSet", s.statefulSetSpecs)
	Describe("as the standalone hub", s.hubSpecs)
	Describe("watched by Prometheus", s.monitoringSpecs)
	Describe("leaving the standalone hub", s.leaveSpecs)
	Describe("rolling a release out", s.rolloutSpecs)
	Describe("with a chart", s.chartSpecs)
	Describe("upgraded and uninstalled", s.lifecycleSpecs)
	Describe("run by OCM's operator", s.klusterletSpecs)
})

// install runs `helm upgrade --install`, and waits for the release's pods.
func (s *site) install(ctx context.Context, chart, namespace string, flags ...string) {
	GinkgoHelper()
	must.Get(s.helm.Run(ctx, append([]string{"upgrade", "--install", "bespoke", chart, "--namespace", namespace, "--wait", "--timeout", deadline.String()}, flags...)...))
}

func (s *site) uninstallAgent(ctx context.Context) {
	GinkgoHelper()
	must.Get(s.helm.Run(ctx, "uninstall", "bespoke", "--namespace", agentNamespace, "--wait"))
	Eventually(ctx, s.podsIn(agentNamespace)).Should(BeEmpty())
	// The leader may lose its rights before it gives up its lease, and the next would wait for that to run out.
	must.Get(s.kubectl(ctx, "", "delete", "lease", agentLease, "--namespace", agentNamespace))
}

// kubectl runs against the spoke.
func (s *site) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(s.Assets, assets.Kubectl), args...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), []string{"HOME=" + s.Dir, "KUBECONFIG=" + s.spoke.Kubeconfig}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w\n%s", args, err, output)
	}
	return string(output), err
}

// apply applies a file of testdata, with the image in place of ${IMAGE}.
func (s *site) apply(ctx context.Context, name string) {
	GinkgoHelper()
	manifests := strings.ReplaceAll(string(must.Get(os.ReadFile(testdata(s.Fleet, name)))), "${IMAGE}", s.image)
	must.Get(s.kubectl(ctx, manifests, "apply", "--filename=-"))
}

// postMortem tells what became of the pods. What can't be read is left out, since a spec has failed already.
func (s *site) postMortem(ctx context.Context) string {
	report, _ := s.kubectl(ctx, "", "get", "pods,events", "--all-namespaces")
	logs, _ := filepath.Glob("/var/log/pods/*/*/*.log")
	for _, path := range append(logs, filepath.Join(s.Dir, "kubelet.log"), filepath.Join(s.Dir, "containerd.log")) {
		content, _ := os.ReadFile(path)
		report += fmt.Sprintf("\n--- %s\n%s", path, content[max(0, len(content)-3000):])
	}
	return report
}
