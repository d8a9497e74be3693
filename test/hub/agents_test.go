package hub_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) web(image string, deadlineSeconds int) string {
	return fmt.Sprintf(`workload: {manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: %s},
		spec: {progressDeadlineSeconds: %d, selector: {matchLabels: {app: %[1]s}},
			template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: web, image: %[3]q}]}}}}]}`, s.namespace, deadlineSeconds, image)
}

func (s *scene) deployment(spoke int) *appsv1.Deployment {
	web := &appsv1.Deployment{}
	Expect(s.fleet.Spokes[spoke].Client.Get(s.ctx, client.ObjectKey{Namespace: "default", Name: s.namespace}, web)).To(Succeed())
	return web
}

func (s *scene) image(spoke int) string {
	return s.deployment(spoke).Spec.Template.Spec.Containers[0].Image
}

func (s *scene) agentSpecs() {
	const patient = 600

	build := fleet.BuildOnce("agent")
	BeforeEach(func() { must.Get(build()) })

	BeforeEach(func() {
		for i, ring := range []string{"canary", "rest"} {
			spoke, name := s.fleet.Spokes[i], s.full(s.fleet.Spokes[i].Name)
			identity := must.Get(s.fleet.Hub.Register(s.ctx, name, map[string]string{"scene": s.namespace, "ring": ring}))
			agent := must.Get(s.fleet.StartAgent(fleet.AgentOptions{Cluster: name, HubKubeconfig: identity.Kubeconfig, SpokeKubeconfig: spoke.Kubeconfig}))
			DeferCleanup(agent.Kill)
		}
		s.place("p", withCanary("100%"))
	})

	It("leaves the second cluster alone until the first has soaked on the new image", func() {
		const soak = 2 * time.Second
		s.deploy(progressive("maxConcurrency: 1, minSuccessTime: "+soak.String()), s.web("web:1", patient))
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))

		// unready is a moment at which the first cluster had yet to be healthy on the new image.
		unready := time.Now()
		s.release(s.web("web:2", patient))
		Eventually(func() int64 {
			asked, first := time.Now(), s.work("first")
			if c := meta.FindStatusCondition(first.Status.Conditions, "Progressing"); c.ObservedGeneration < 2 || c.Status != "False" {
				unready = asked
			}
			return s.work("second").Generation
		}).Should(BeEquivalentTo(2))
		Expect(time.Since(unready)).To(BeNumerically(">=", soak))
		Expect(s.image(0)).To(Equal("web:2"))
		Eventually(s.image).WithArguments(1).Should(Equal("web:2"))
	})

	It("stops a bad release at the canary, and heals it with a revert", func() {
		s.deploy(progressive(canaryFirst), s.web("web:1", patient))
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		s.release(s.web("web:unpullable", 2))
		Eventually(s.rolledOut).Should(MatchRegexp(`halted: 1 failed in mandatory group canary.*first \(Failed\): .*ImagePullBackOff`))
		Expect(s.work("second").Generation).To(BeEquivalentTo(1))
		Expect(s.deployment(1).Status.AvailableReplicas).To(BeEquivalentTo(1))

		s.release(s.web("web:1", patient))
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		Expect([]string{s.image(0), s.image(1)}).To(HaveEach("web:1"))
	})

	It("goes past a cluster only once each release is approved there", func() {
		gated := func(image string) string {
			return strings.Replace(s.web(image, patient), "manifests: [",
				"manifests: [{apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: policy}, spec: {approval: Required}}, ", 1)
		}
		approve := func(cluster string) {
			GinkgoHelper()
			Eventually(s.waiting).Should(HavePrefix("True AwaitingApproval: Awaiting approval: " + cluster + "."))
			Expect(s.kubectl("status", "--watch").Code).To(Equal(3))
			Expect(s.kubectl("approve").Code).To(BeZero())
		}
		s.deploy(progressive(canaryFirst), gated("web:1"))
		approve("first")
		approve("second")
		Expect(s.kubectl("status", "--watch").Code).To(BeZero())

		s.release(gated("web:2"))
		Eventually(s.waiting).Should(ContainSubstring("approval: first."))
		Expect([]string{s.image(0), s.image(1)}).To(Equal([]string{"web:2", "web:1"}))
		approve("first")
		Eventually(s.image).WithArguments(1).Should(Equal("web:2"))
	})

	It("stops a bad label at the canary", func() {
		s.deploy(progressive(canaryFirst), s.web("web:1", patient))
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		s.patch(s.replicaSet(), "metadata: {labels: {bespoke.dev/tier: first}}")
		Eventually(s.rolledOut).Should(MatchRegexp(`halted.*first \(Failed\): .*bespoke.dev/tier`))
		Expect(s.work("second").Labels).NotTo(HaveKey("bespoke.dev/tier"))

		s.patch(s.replicaSet(), `metadata: {labels: {bespoke.dev/tier: "10"}}`)
		Eventually(s.deployment).WithArguments(1).Should(HaveField("Annotations", HaveKeyWithValue("bespoke.dev/owner-tier", "10")))
	})
}
