package agent_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) dryRunSpecs() {
	// dryRun runs the program, and checks that it has written nothing at all.
	dryRun := func(flags ...string) (output string, code int) {
		GinkgoHelper()
		requests := s.allRequests()
		command := exec.CommandContext(s.ctx, must.Get(fleet.Build(s.ctx, "agent")), append([]string{
			"agent", "--dry-run", "--spoke-cluster-name=" + s.ns, "--agent-id=the-klusterlet", "--namespace=" + storeNamespace,
			"--workload-source-config=" + s.hubUser.Kubeconfig, "--kubeconfig=" + s.spokeUser.Kubeconfig,
		}, flags...)...)
		text, _ := command.CombinedOutput() // the exit code is returned
		Expect(slices.DeleteFunc(requests(), func(r fleet.Request) bool {
			return !changesSomething(r) && r.Resource != "events" && r.Resource != "leases"
		})).To(BeEmpty())
		return string(text), command.ProcessState.ExitCode()
	}
	BeforeEach(s.stop)

	It("exits 0 if the swap changes only annotations, and names what would be Degraded", func() {
		app, broken, applied := deployment("web", "app:1", 1), deployment("broken", "unpullable", 1), configMap("applied", "v: one")
		work := s.submit("w", app, applied, serverSide("configmaps", ""))
		stock := s.asStockAgent(work)
		stock.put("work-agent", "deployments", app)
		stock.apply("configmaps", s.object(applied))
		s.becomes(app, "{.status.availableReplicas}", "1")
		output, code := dryRun()
		Expect(output).To(Equal("# " + s.ns + ": no object changes\n"))
		Expect(code).To(BeZero())

		By("reaching the hub at another address, as from a laptop")
		proxy := must.Get(s.hubUser.StartProxy())
		DeferCleanup(proxy.Stop)
		output, _ = dryRun("--workload-source-config=" + proxy.Kubeconfig)
		Expect(output).To(Equal("# " + s.ns + ": no object changes\n"))

		s.asStockAgent(s.submit("broken", broken)).put("work-agent", "deployments", broken)
		Eventually(func() string { output, code = dryRun(); return output }).Should(ContainSubstring("! work %s-broken is Degraded: deployments.apps %[1]s/broken", s.ns))
		Expect(code).To(BeZero())
	})

	DescribeTable("exits 1 if a request fails that the result depends on", func(resource string, parts ...string) {
		s.empower(`{apiGroups: ["", apps], resources: [configmaps, deployments], verbs: ["*"]}`)
		app := deployment("web", "app:1", 0)
		stock := s.asStockAgent(s.submit("w", append(parts, app)...))
		stock.put("work-agent", "deployments", app)
		stock.put("work-agent", "configmaps", configMap("leftover", ""))
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Intercept(failing(resource, http.StatusInternalServerError))
		output, code := dryRun("--kubeconfig=" + proxy.Kubeconfig)
		Expect(output).To(And(ContainSubstring("the dry run failed"), ContainSubstring(resource)))
		Expect(code).To(Equal(1))
	},
		Entry("for an object that it would prune", "configmaps"),
		Entry("to find out what is installed", "deployments", rollsBack()),
		Entry("for an access review", "subjectaccessreviews", asRobot()),
	)

	It("exits 1 for what it would write, delete or tie, and the swap then does just that", func() {
		service := func(ports string) string {
			return manifest("v1", "Service", "web", "spec: {ports: [{name: a, port: 80}"+ports+"]}")
		}
		s.install("helm", service(", {name: b, port: 81}"))
		stock := s.asStockAgent(s.submit("w", service(""), configMap("cm", "v: one")))
		s.edit("work-agent", service(""), "{metadata: {ownerReferences: ["+string(must.Get(json.Marshal(stock.owner())))+"]}}")
		stock.list("services", s.live(service("")))
		stock.put("work-agent", "configmaps", configMap("cm", "v: one"))
		stock.put("work-agent", "configmaps", configMap("leftover", ""))
		s.asStockAgent(s.submit("x", configMap("cm", "v: two")))
		vanished := s.submit("vanished", configMap("stray", ""))
		s.asStockAgent(vanished).put("work-agent", "configmaps", configMap("stray", ""))
		s.amend(vanished, "{metadata: {finalizers: null}}")
		s.withdraw(vanished)

		output, code := dryRun()
		Expect(code).To(Equal(1))
		Expect(output).To(And(
			HavePrefix("# %s: 1 tied, 2 deleted, 1 changed\n", s.ns), ContainSubstring("! tied      configmaps %s/cm", s.ns),
			ContainSubstring("- deleted   configmaps %s/leftover", s.ns), ContainSubstring("- deleted   configmaps %s/stray", s.ns),
			ContainSubstring(`-     {"name":"b","port":81,`)))
		output, _ = dryRun("--appliedmanifestwork-eviction-grace-period=876000h")
		Expect(output).NotTo(ContainSubstring("stray"))

		s.config.AgentID, s.config.EvictionGrace = "the-klusterlet", 0
		s.start()
		s.goes(configMap("leftover", ""))
		s.goes(configMap("stray", ""))
		s.becomes(service(""), "{.spec.ports[*].name}", "a")
	})

	It("runs with the command of the example's Job, which the server accepts", func() {
		var example batchv1.Job
		Expect(yaml.UnmarshalStrict(must.Get(os.ReadFile("../../examples/dry-run-job.yaml")), &example)).To(Succeed())
		example.Namespace = s.ns
		Expect(s.spoke.Client.Create(s.ctx, &example, client.DryRunAll)).To(Succeed())
		flags := strings.Fields(strings.ReplaceAll(strings.Join(example.Spec.Template.Spec.Containers[0].Command[2:], " "), "CLUSTER", s.ns))
		output, code := dryRun(flags...)
		Expect(code).To(BeZero(), output)
	})

	It("says what it can't read", func() {
		output, code := dryRun("--spoke-cluster-name=another")
		Expect(output).To(And(HavePrefix("Error: the dry run failed: read the hub's works"), ContainSubstring("forbidden")))
		Expect(code).To(Equal(1))
	})
}
