package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// trickle spreads a reply evenly over a time, as a slow link does.
func trickle(call *fleet.Call, over time.Duration) {
	const pieces = 40
	client, reply := call.Writer, httptest.NewRecorder()
	call.Writer = reply
	call.HTTP.Header.Set("Accept-Encoding", "identity")
	call.Pass()
	for piece := range slices.Chunk(reply.Body.Bytes(), reply.Body.Len()/pieces+1) {
		_, _ = client.Write(piece) // it fails only if the agent has stopped
		_ = http.NewResponseController(client).Flush()
		time.Sleep(over / pieces)
	}
}

func (s *scene) storedRepairSpecs() {
	cm, witness := configMap("cm", ""), configMap("witness", "v: one")
	var proxy *fleet.Proxy
	BeforeEach(func() {
		s.config.OfflineAfter = 0
		proxy = s.viaProxy()
	})
	// offline starts the agent without its hub, after something has been done to the cluster. It returns once a
	// pass has been made over the first work, or over one of the same age.
	offline := func(meanwhile func()) {
		GinkgoHelper()
		s.stop()
		proxy.Fail(http.StatusServiceUnavailable)
		meanwhile()
		s.edit("kubectl-edit", witness, "{data: {v: edited}}")
		s.start()
		s.becomes(witness, value, "one")
	}

	It("repairs drift after a start without the hub, and goes on when that is back", func() {
		shared := configMap("shared", "v: one")
		work := s.applied("w", witness, configMap("cm", "v: base"), shared, deployment("web", "app:1", 1), serverSide("deployments.apps", "force: true"),
			overrideSet("s", "", rule("r", "configmaps/cm", mergePatch(`{data: {v: "${{ cluster.labels.region }}"}}`))))
		s.applied("outranked", tier(200), configMap("shared", "v: other"))
		offline(func() {
			s.delete(cm)
			s.delete(shared)
		})
		s.becomes(cm, value+" "+note("overrides"), "eu s/r")
		s.becomes(shared, value, "one")
		s.edit("kubectl-edit", deployment("web", "", 1), `{spec: {template: {spec: {containers: [{name: app, image: edited}]}}}}`)
		s.becomes(deployment("web", "", 1), appImage, "app:1")
		Expect(s.scrape()).To(ContainElement("bespoke_offline_repair 1"))
		Eventually(func(g Gomega) {
			requests := s.requests()
			g.Consistently(requests).Should(BeEmpty())
		}).Should(Succeed())

		same := s.unmoved("{.metadata.resourceVersion}", cm, shared)
		proxy.Pass()
		s.catchUp()
		same()
		Expect(s.scrape()).To(ContainElement("bespoke_offline_repair 0"))
		s.remove(work)
		s.goes(cm)
	})

	It("neither overwrites nor brings back what a revision did that the store has missed", func() {
		dropped, deleted := configMap("dropped", ""), configMap("deleted", "v: one")
		work := s.applied("w", witness, configMap("cm", "v: one"), dropped, deleted)
		s.isStored(work)
		earlier := s.storedSecrets(work)[0]
		s.revise(work, witness, configMap("cm", "v: two"), configMap("deleted", "v: two"), configMap("added", ""))
		s.succeeds(work)
		s.goes(dropped)
		offline(func() {
			for _, stored := range s.storedSecrets(work) {
				Expect(s.spoke.Client.Delete(s.ctx, &stored)).To(Succeed())
			}
			earlier.ResourceVersion, earlier.UID = "", ""
			Expect(s.spoke.Client.Create(s.ctx, &earlier)).To(Succeed())
			s.delete(deleted)
		})
		s.stays(cm, value, "two")
		Expect([]any{s.live(dropped), s.live(deleted)}).To(HaveEach(BeNil()))
		Expect(s.live(configMap("added", ""))).NotTo(BeNil())
	})

	It("runs no Job again, and restores nothing of a work that is Complete, deleted or refused", func() {
		s.applied("w", witness, job("run", "app", ""))
		s.applied("complete", configMap("complete", ""), configured("configmaps", "conditionRules: [{type: CEL, condition: Complete, celExpressions: ['true']}]"))
		s.empower(mayManageConfig)
		s.applied("refused", configMap("refused", ""), asRobot())
		deleted := s.applied("deleted", configMap("deleted", ""), with(configMap("slow", ""), "finalizers: [example.com/slow]"))
		s.isStored(deleted)
		s.withdraw(deleted)
		s.goes(configMap("deleted", ""))
		gone := []string{job("run", "app", ""), configMap("complete", ""), configMap("refused", "")}
		offline(func() {
			s.empower("")
			for _, object := range gone {
				s.delete(object)
			}
		})
		for _, object := range append(gone, configMap("deleted", "")) {
			s.stays(object, uid, absent)
		}
	})

	It("repairs a work that was rolled back as it was restored", func() {
		work := s.applied("w", rollsBack(), witness, configMap("cm", "v: one"))
		s.revise(work, rollsBack(), witness, configMap("cm", "v: two"), configMap("added", ""), refused())
		s.reports(work, "RolledBack", "True", "It is healthy")
		s.goes(configMap("added", ""))
		offline(func() { s.delete(cm) })
		s.becomes(cm, value, "one")
		s.stays(configMap("added", ""), uid, absent)
	})

	DescribeTable("restarts no pod by a repair from the store", func(how, strategy string) {
		web := deployment("web", "", 1)
		reader := strings.Replace(deployment("web", "app", 1), "name: app,", "name: app, envFrom: [{configMapRef: {name: cm}}],", 1)
		s.config.OfflineAfter = 0
		proxy := s.viaProxy()
		options := label("a", "b")
		if strategy == "ssa" {
			options = serverSide("deployments.apps", "force: true")
		}
		work := s.applied("w", configMap("cm", "v: one"), reader, options)
		s.revise(work, configMap("cm", "v: two"), reader, options)
		s.succeeds(work)
		s.isStored(work)
		Expect(s.field(web, "{.spec.template.metadata.annotations}")()).To(ContainSubstring("config-revision"))
		same := s.unmoved("{.spec.template}", web)
		if how == "window" {
			s.revise(work, policy(closedWindow()), configMap("cm", "v: three"), reader, options)
			s.reports(work, "Progressing", "True WaitingForWindow")
		} else {
			s.stop()
			proxy.Fail(http.StatusServiceUnavailable)
			s.start()
		}
		s.edit("kubectl-edit", web, "{spec: {replicas: 2}}")
		s.becomes(web, "{.spec.replicas}", "1")
		same()
	}, Entry("window", "window", ""), Entry("offline", "offline", ""), Entry("window ssa", "window", "ssa"))

	It("repairs from the store while the hub lists works but not sets", func() {
		s.allowHubSets()
		s.config.OfflineAfter = 0
		proxy := s.viaProxy()
		work := s.applied("w", configMap("cm", "v: one"))
		s.isStored(work)
		s.stop()
		proxy.Intercept(failing("overridesets", http.StatusServiceUnavailable))
		s.start()
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "one")
	})

	It("doesn't turn to the store while a long list of works is arriving", func() {
		s.isStored(s.applied("w", witness))
		s.stop()
		for i := range 15 {
			name := fmt.Sprint("more-", i)
			s.submit(name, configMap(name, ""))
		}
		s.config.OfflineAfter = 3 * time.Second
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "manifestworks" && call.Verb == "list" {
				trickle(call, 2*s.config.OfflineAfter)
			} else {
				call.Pass()
			}
		})
		s.log = gbytes.NewBuffer()
		s.start()
		Eventually(s.log).Should(gbytes.Say("Applying works"))
		Expect(string(s.log.Contents())).NotTo(ContainSubstring("The hub doesn't answer"))
	})

	It("keeps a later wave as the last revision had it, with the hub and without", func() {
		later := func(v string) string { return inWave(1, configMap("cm", "v: "+v)) }
		work := s.applied("w", witness, later("one"))
		s.revise(work, witness, balancer("first"), later("two"), inWave(1, configMap("added", "")))
		s.reports(work, "Progressing", "True", "wave 0")
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "one")
		s.delete(cm)
		s.becomes(cm, value, "one")
		offline(func() { s.delete(cm) })
		s.becomes(cm, value, "one")
		s.stays(configMap("added", ""), uid, absent)
		proxy.Pass()
		s.setHealthy("first", true)
		s.succeeds(work)
		s.becomes(cm, value, "two")
	})

	It("keeps the last revision repaired while the next waits for a dependency or a hook", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		for _, gate := range []string{dependsOn("absent"), with(job("migrate", "unpullable", ""), "annotations: {helm.sh/hook: pre-upgrade}")} {
			s.revise(work, configMap("cm", "v: two"), gate)
			s.reports(work, "Progressing", "True", "Waiting since")
			s.delete(cm)
			s.becomes(cm, value, "one")
		}
	})
}
