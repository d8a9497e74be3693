//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *site) hubFile(name string) string {
	return filepath.Join(filepath.Dir(s.identity.Kubeconfig), name)
}

// publishCredentials writes the Secret that OCM's registration agent keeps.
func (s *site) publishCredentials(ctx context.Context) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "hub-kubeconfig-secret"}}
	must.Get(controllerutil.CreateOrUpdate(ctx, s.spoke.Client, secret, func() error {
		secret.Data = map[string][]byte{}
		for _, name := range []string{"kubeconfig", "tls.crt", "tls.key"} {
			secret.Data[name] = must.Get(os.ReadFile(s.hubFile(name)))
		}
		return nil
	}))
}

func (s *site) deploymentSpecs() {
	It("runs two replicas under the restricted profile", func(ctx SpecContext) {
		s.publishCredentials(ctx)
		s.install(ctx, helm.AgentChart, agentNamespace, "--set", "clusterName="+clusterName)
		s.awaitPods(ctx, agentNamespace, 2)

		var agent appsv1.Deployment
		Expect(s.spoke.Client.Get(ctx, client.ObjectKey{Namespace: agentNamespace, Name: "bespoke-agent"}, &agent)).To(Succeed())
		s.image = agent.Spec.Template.Spec.Containers[0].Image

		// These have a minute to recover, which passes during the next specs. Nothing listens on that port.
		s.deliver(ctx, "unpullable", app("unpullable", "localhost:1/absent:1", "serve")...)
		s.deliver(ctx, "crashing", app("crashing", workloadImage, "crash")...)
	})

	It("reports a work healthy once its pod is ready", func(ctx SpecContext) {
		s.deliver(ctx, "shop", app("shop", workloadImage, "serve")...)
		Eventually(ctx, s.conditionsOf("shop")).Should(beHealthy())
		s.shop = must.Get(s.podsIn("shop")(ctx))
		Expect(s.shop).To(beRunning(1))
	})

	It("moves a workload to another pool, and retires the old one only when the new one is ready", func(ctx SpecContext) {
		blue := s.podsIn("pooled", client.MatchingLabels{"bespoke.dev/pool": "blue"})
		// The kubelet refuses a pod if it sees its node's new label after the scheduler does. That pod is replaced, and stays listed.
		green := s.podsIn("pooled", client.MatchingLabels{"bespoke.dev/pool": "green"},
			client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed))})
		s.deliver(ctx, "pooled", pooled(1, 0)...)
		Eventually(ctx, s.conditionsOf("pooled")).Should(beHealthy())
		serving := must.Get(blue(ctx))
		Expect(serving).To(beRunning(1))

		By("asking for a pool that has no node")
		s.deliver(ctx, "pooled", pooled(0, 1)...)
		Eventually(ctx, s.conditionsOf("pooled")).Should(haveCondition(workv1.WorkProgressing, metav1.ConditionTrue, ContainSubstring("web-green")))
		Eventually(ctx, green).Should(ConsistOf(HaveField("Ready", false)))
		Expect(s.kubectl(ctx, "", "get", "deployment/web-blue", "--namespace=pooled", "--output=jsonpath={.spec.replicas}")).To(Equal("1"))
		Expect(blue(ctx)).To(Equal(serving))

		By("giving it one")
		must.Get(s.kubectl(ctx, "", "label", "node", nodeName, "pool=green"))
		Eventually(ctx, blue).ShouldNot(Equal(serving))
		Expect(green(ctx)).To(beRunning(1))
		Eventually(ctx, s.conditionsOf("pooled")).Should(beHealthy())
		Eventually(ctx, blue).Should(BeEmpty())
	})

	It("takes up a rotated hub certificate without a restart", func(ctx SpecContext) {
		before := s.awaitPods(ctx, agentNamespace, 2)
		Expect(s.identity.Rotate(time.Hour)).To(Succeed())
		s.publishCredentials(ctx)

		Eventually(ctx, s.identity.Requests).Should(ContainElement(HaveField("Credential", s.identity.Credential)))
		s.expectAgentAtWork(ctx)
		Eventually(ctx, s.identity.Requests).Should(ContainElement(And(HaveField("Subresource", "status"), HaveField("Credential", s.identity.Credential))))
		Expect(s.podsIn(agentNamespace)(ctx)).To(Equal(before))
	})

	It("passes the lead on when the leader's pod is deleted", func(ctx SpecContext) {
		first := must.Get(s.leader(ctx))
		Expect(s.podsIn(agentNamespace)(ctx)).To(ContainElement(HaveField("Name", first)))
		Expect(s.spoke.Client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: first}})).To(Succeed())

		Eventually(ctx, s.leader).ShouldNot(BeElementOf(first, ""))
		s.expectAgentAtWork(ctx)
		s.awaitPods(ctx, agentNamespace, 2)
		s.expectShopUndisturbed(ctx)
	})

	DescribeTable("reports a work Degraded, with its pod's reason", func(ctx SpecContext, work, reason string) {
		Eventually(ctx, s.conditionsOf(work)).Should(
			haveCondition(workv1.WorkDegraded, metav1.ConditionTrue, ContainSubstring(work+"/web"), MatchRegexp(reason)))
	},
		Entry("for an image that can't be pulled", "unpullable", "ErrImagePull|ImagePullBackOff"),
		Entry("for a crash loop", "crashing", "CrashLoopBackOff"),
	)
}

// records returns the UIDs of the AppliedManifestWorks that aren't being deleted.
func (s *site) records(ctx context.Context) []types.UID {
	GinkgoHelper()
	var list workv1.AppliedManifestWorkList
	Expect(s.spoke.Client.List(ctx, &list)).To(Succeed())
	var uids []types.UID
	for _, record := range list.Items {
		if record.DeletionTimestamp == nil {
			uids = append(uids, record.UID)
		}
	}
	Expect(uids).NotTo(BeEmpty())
	return uids
}

func (s *site) lifecycleSpecs() {
	var records []types.UID
	BeforeEach(func(ctx SpecContext) { records = s.records(ctx) })
	AfterEach(func(ctx SpecContext) {
		s.expectShopUndisturbed(ctx)
		Expect(s.records(ctx)).To(Equal(records))
	})

	It("replaces its pods in an upgrade, and nothing else", func(ctx SpecContext) {
		before := s.awaitPods(ctx, agentNamespace, 2)
		s.install(ctx, helm.AgentChart, agentNamespace, "--reuse-values", "--set", "replicas=1", "--set", "extraArgs={--v=1}")
		Expect(s.awaitPods(ctx, agentNamespace, 1)).NotTo(ContainElement(HaveField("Name", BeElementOf(before[0].Name, before[1].Name))))
		s.expectAgentAtWork(ctx)
	})

	It("leaves workloads and AppliedManifestWorks when it is uninstalled", func(ctx SpecContext) {
		s.uninstallAgent(ctx)
	})

	It("carries on as a DaemonSet, with credentials from files and only the rights that its works need", func(ctx SpecContext) {
		s.install(ctx, helm.AgentChart, agentNamespace, "--set", "clusterName="+clusterName, "--set", "kind=DaemonSet",
			"--set", "hub.secretName=absent", "--set-file", "hub.kubeconfig="+s.hubFile("kubeconfig"),
			"--set-file", `hub.files.tls\.crt=`+s.hubFile("tls.crt"), "--set-file", `hub.files.tls\.key=`+s.hubFile("tls.key"),
			"--values", filepath.Join(s.Root, "examples/values/narrow-rights.yaml"))
		s.awaitPods(ctx, agentNamespace, 1)
		Expect(s.kubectl(ctx, "", "get", "daemonsets,deployments", "--namespace="+agentNamespace, "--output=name")).To(Equal("daemonset.apps/bespoke-agent\n"))
		s.expectAgentAtWork(ctx)
		Expect(s.conditionsOf("shop")(ctx)).To(beHealthy())
		s.uninstallAgent(ctx)
	})
}

func (s *site) klusterletSpecs() {
	It("comes up with the operator's pod spec and rights, and takes over the workloads", func(ctx SpecContext) {
		account := must.Get(s.spoke.NewUser("system:serviceaccount:" + agentNamespace + ":klusterlet-work-sa"))
		Expect(account.Grant(ctx, fleet.SpokeRights(agentNamespace))).To(Succeed())
		s.apply(ctx, "klusterlet.yaml")

		pods := s.awaitPods(ctx, agentNamespace, 2)
		s.expectAgentAtWork(ctx)
		Expect(s.leader(ctx)).To(BeElementOf(pods[0].Name, pods[1].Name))
		Expect(s.conditionsOf("shop")(ctx)).To(beHealthy())
		s.expectShopUndisturbed(ctx)
	})

	It("makes a dry run as the example's Job, beside the agent that leads", func(ctx SpecContext) {
		const job = "job/bespoke-dry-run"
		id := regexp.MustCompile(`--agent-id=(\S+)`).FindSubmatch(must.Get(os.ReadFile(testdata(s.Fleet, "klusterlet.yaml"))))[1]
		example := string(must.Get(os.ReadFile(filepath.Join(s.Root, "examples", "dry-run-job.yaml"))))
		must.Get(s.kubectl(ctx, strings.NewReplacer("CLUSTER", clusterName, "KLUSTERLET_UID", string(id), "example.com/bespoke:0.1.0", s.image).Replace(example), "create", "--filename=-"))
		must.Get(s.kubectl(ctx, "", "wait", job, "--namespace", agentNamespace, "--for", "jsonpath={.status.conditions[0].status}=True", "--timeout", deadline.String()))
		logs := must.Get(filepath.Glob("/var/log/pods/*_bespoke-dry-run-*/*/*.log"))
		Expect(string(must.Get(os.ReadFile(logs[0])))).To(And(ContainSubstring("# "+clusterName+": no object changes\n"), Not(ContainSubstring("Error:"))))
		must.Get(s.kubectl(ctx, "", "delete", job, "--namespace", agentNamespace, "--cascade=foreground"))
	})

	It("is scraped through the Service of a release of kind None", func(ctx SpecContext) {
		before := s.awaitPods(ctx, agentNamespace, 2)
		s.install(ctx, helm.AgentChart, agentNamespace, "--set", "kind=None")

		Eventually(ctx, s.annotatedEndpoints).Should(HaveLen(2))
		s.prometheus.scrape("klusterlet", must.Get(s.annotatedEndpoints(ctx)))
		Eventually(ctx, s.prometheus.query(`sort(bespoke_leader{job="klusterlet"})`)).Should(Equal([]float64{0, 1}))
		Expect(s.podsIn(agentNamespace)(ctx)).To(Equal(before))
	})
}
