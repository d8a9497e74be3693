package agent_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	value    = "{.data.v}"
	appImage = "{.spec.template.spec.containers[0].image}"
)

func rollsBack() string { return policy("rollback: OnFailure") }

// refused is an object that the server doesn't take, so that its revision fails at once.
func refused() string { return manifest("v1", "Service", "refused", "spec: {type: Nonsense}") }

func (s *scene) rollbackSpecs() {
	cm, web := configMap("cm", ""), deployment("web", "", 1)
	const restored = "runs in its place. It is healthy"
	BeforeEach(func() {
		s.config.Health.Patience = 500 * time.Millisecond
		s.restart()
	})

	s.rollbackScopeSpecs()

	It("replaces a revision whose pods crash, stays Degraded, and tries only the next one", func() {
		release := func(image string) []string {
			return []string{rollsBack(), configMap("cm", "v: "+image), deployment("web", image, 1), configMap("only-"+image, "")}
		}
		work := s.applied("w", release("one")...)
		s.revise(work, release("crashloop")...)
		s.reports(work, "RolledBack", "True RolledBack", "generation 1", restored)
		s.reports(work, "Degraded", "True", "deployments.apps $ns/web", "CrashLoopBackOff")
		s.reports(work, "Applied", "True")
		Expect(s.field(web, appImage)() + " " + s.field(cm, value)()).To(Equal("one one"))
		s.becomes(configMap("only-one", ""), "{.metadata.name}", "only-one")
		s.goes(configMap("only-crashloop", ""))
		Eventually(s.events).Should(ContainElement(HavePrefix("RolledBack: ")))
		Expect(s.scrape()).To(ContainElement(`bespoke_rollbacks{reason="RolledBack"} 1`))
		s.isQuiet()

		writes := s.writes()
		s.restart()
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "one")
		Consistently(writes).Should(HaveEach(HaveField("Resource", BeElementOf("configmaps", "events"))))
		s.reports(work, "Progressing", "True Failed")

		s.revise(work, release("three")...)
		s.succeeds(work)
		Expect(s.condition(work, "RolledBack")()).To(BeEmpty())
		Expect(s.field(web, appImage)()).To(Equal("three"))
	})

	It("rolls the pods that read a restored setting", func() {
		reader := strings.Replace(deployment("web", "app", 1), "name: app,", "name: app, envFrom: [{configMapRef: {name: cm}}],", 1)
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"), reader)
		s.revise(work, rollsBack(), configMap("cm", "v: two"), reader, refused())
		s.reports(work, "RolledBack", "True", restored)
		Eventually(func() (count int32) {
			var events corev1.EventList
			Expect(s.spoke.Client.List(s.ctx, &events, client.InNamespace(s.ns), client.MatchingFields{"reason": "Restarted"})).To(Succeed())
			for _, event := range events.Items {
				count += event.Count
			}
			return count
		}).Should(BeEquivalentTo(2))
	})

	It("reverts no CRD, Job, volume or generated key, and loses no data that the failed revision brought", func() {
		s.allowAll()
		chart := func(templates ...string) string { return helmBundle(chartFiles(templates...), "") }
		crd, suspended := with(widgetCRD, "labels: {v: two}"), job("later", "app", "suspend: true")
		work := s.applied("w", rollsBack(), widgetCRD, chart(generator()))
		first := s.field(secret("login", ""), password)()
		s.revise(work, rollsBack(), crd, suspended, claim("data"), refused(),
			chart(chartObject("Secret", "login", `stringData: {password: "{{ randAlphaNum 20 }}", second: "{{ randAlphaNum 20 }}", user: other}`),
				chartObject("Secret", "new", `stringData: {key: "{{ randAlphaNum 20 }}"}`)))
		s.reports(work, "RolledBack", "True", restored)
		s.becomes(secret("new", ""), `{.metadata.labels.bespoke\.dev/left}`, "true")
		Expect(s.field(secret("login", ""), "{.data.user} "+password)()).To(Equal(encoded("default") + " " + first))
		Expect(s.field(secret("login", ""), "{.data.second}")()).NotTo(BeEmpty())
		Expect(s.field(widgetCRD, "{.metadata.labels.v}")()).To(Equal("two"))
		s.unmoved(uid, suspended, claim("data"))()
	})

	It("runs no hook and waits for no window, and a revert to what it restored is no change", func() {
		hook := with(configMap("hook", ""), "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}")
		work := s.applied("w", rollsBack(), hook, configMap("cm", "v: one"))
		same := s.unmoved(uid, hook)
		s.revise(work, rollsBack(), configMap("cm", "v: two"), refused())
		s.reports(work, "RolledBack", "True", restored)
		s.becomes(cm, value, "one")
		s.revise(work, policy(closedWindow()), hook, configMap("cm", "v: one"))
		s.succeeds(work)
		same()
	})

	DescribeTable("is refused once data may have been migrated, also by an earlier revision that failed", func(migration, named string) {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"), job("old", "app", ""))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), job("old", "app", ""), migration, refused())
		s.reports(work, "RolledBack", "False RollbackRefused", named+" has run")
		s.revise(work, rollsBack(), configMap("cm", "v: three"), refused())
		s.restart()
		s.reports(work, "RolledBack", "False RollbackRefused", named+" has run")
		s.stays(cm, value, "three")

		s.revise(work, rollsBack(), configMap("cm", "v: four"), migration)
		s.succeeds(work)
		s.revise(work, rollsBack(), configMap("cm", "v: five"), job("migrate", "app", "suspend: true"), refused())
		s.reports(work, "RolledBack", "True")
		s.becomes(cm, value, "four")
	},
		Entry("by a Job", job("migration", "app", ""), "jobs.batch $ns/migration"),
		Entry("by a hook", with(job("migration", "app", ""), "annotations: {helm.sh/hook: pre-upgrade}"), "pre-upgrade hook jobs.batch $ns/migration"),
	)

	It("doesn't wait for a Job that is stuck", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), job("migration", "unpullable", ""))
		s.reports(work, "RolledBack", "True", restored)
	})

	It("goes back past a Job that the healthy revision had run", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"), job("old", "app", ""))
		same := s.unmoved(uid, job("old", "", ""))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), job("old", "app", ""), refused())
		s.reports(work, "RolledBack", "True", restored)
		same()
	})

	It("leaves alone a revision that has been healthy, is held, hasn't started, or has nothing before it", func() {
		first := s.submit("first", rollsBack(), refused())
		s.reports(first, "RolledBack", "False", "no healthy revision")

		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), balancer("web"), deadline("3s"))
		s.setHealthy("web", true)
		s.succeeds(work)
		s.setHealthy("web", false)
		s.reports(work, "Degraded", "True", "deadline")
		for _, fault := range [][]string{
			{rollsBack(), label("bespoke.dev/tier", "x")},
			{policy("rollback: OnFailure, dependsOn: [{name: $ns-absent}]"), deadline("1s")},
		} {
			Expect(s.condition(work, "RolledBack")()).To(BeEmpty())
			s.revise(work, append(fault, configMap("cm", "v: later"))...)
			s.reports(work, "Degraded", "True")
		}
		Consistently(s.condition(work, "RolledBack")).Should(BeEmpty())
		Expect(s.field(cm, value)()).To(Equal("two"))
	})

	It("takes nothing back from another work", func() {
		work := s.applied("w", rollsBack(), tier(1), configMap("cm", "v: one"), configMap("own", "v: one"))
		s.applied("other", configMap("cm", "v: other"))
		s.revise(work, rollsBack(), tier(1), configMap("own", "v: two"), balancer("web"))
		s.becomes(cm, value, "other")
		s.amend(work, deadline("1s"))
		s.reports(work, "RolledBack", "True", restored)
		s.becomes(configMap("own", ""), value, "one")
		s.restart()
		s.catchUp()
		s.stays(cm, value, "other")
	})

	It("has only the rights that the executor has now", func() {
		const maySecrets = `{apiGroups: [""], resources: [secrets], verbs: [get, create, update, patch, delete]}`
		s.empower(mayManageConfig + ", " + maySecrets)
		work := s.applied("w", rollsBack(), asRobot(), configMap("cm", "v: one"), secret("s", "v: one"))
		s.revise(work, rollsBack(), asRobot(), configMap("cm", "v: two"), secret("s", "v: two"), configMap("gate", ""),
			configured("configmaps", "conditionRules: [{type: CEL, condition: Progressing, celExpressions: ['true']}]"))
		s.becomes(secret("s", ""), value, encoded("two"))
		s.empower(mayManageConfig)
		s.reports(work, "RolledBack", "True", "It fails too", "not allowed")
		s.becomes(cm, value, "one")
		s.stays(secret("s", ""), value, encoded("two"))
	})

	It("never applies the failed revision again, even if the store is lost", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"), configMap("dropped", ""))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), refused())
		s.reports(work, "RolledBack", "True", restored)
		s.stop()
		for _, stored := range s.storedSecrets(work) {
			Expect(s.spoke.Client.Delete(s.ctx, &stored)).To(Succeed())
		}
		s.start()
		s.reports(work, "RolledBack", "True", "has lost the last healthy revision")
		s.unmoved(value, cm, configMap("dropped", ""))()
		Expect(s.field(cm, value)()).To(Equal("one"))
		s.remove(work)
		s.goes(cm)
	})

	It("fails the carrier whose set broke the work, and lets no dependent start", func() {
		work := s.applied("w", rollsBack(), label("app", "shop"), deployment("web", "one", 1))
		carrying := func(image string) string {
			return overrideSet("s", "works: {matchLabels: {app: shop}}", "{name: r, images: [{from: one, to: "+image+"}]}")
		}
		carrier := s.submit("carrier", carrying("crashloop"))
		s.reports(work, "RolledBack", "True", restored)
		s.reports(carrier, "Degraded", "True", "work $ns-w was rolled back")
		dependent := s.submit("dependent", dependsOn("w"), cm)
		s.reports(dependent, "Progressing", "True WaitingForDependency")
		s.revise(carrier, carrying("two"))
		s.succeeds(carrier)
		s.succeeds(dependent)
	})
}
