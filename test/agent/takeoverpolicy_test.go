package agent_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func takeover(how string) string { return policy("takeover: " + how) }

func (s *scene) takeoverPolicySpecs() {
	cm := configMap("cm", "")

	DescribeTable("neither writes nor owns an object that differs, until it doesn't", func(strategy string) {
		s.create(configMap("cm", "v: theirs, w: theirs, same: x, extra: x"))
		untouched := s.unmoved(version, cm)
		parts := []string{takeover("IfIdentical"), configMap("cm", "v: ours, w: ours, same: x"), configMap("own", ""), strategy}
		work := s.submit("w", parts...)
		s.reports(work, "Applied", "False", "configmaps $ns/cm", "it differs at .data.v, .data.w")
		Expect(s.manifestCondition(work, "cm", "Applied")()).To(HavePrefix("False TakeoverRefused"))
		Expect(s.inventory(work)()).To(ConsistOf("own"))
		s.restart()
		s.catchUp()
		s.remove(work)
		untouched()

		work = s.submit("w", parts...)
		s.reports(work, "Degraded", "True")
		s.edit("by-hand", cm, "{data: {v: ours, w: ours}}")
		s.succeeds(work)
		Expect(s.field(cm, owners)()).To(HaveSuffix(work.Name))
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.restart()
		s.succeeds(work)
	},
		Entry("Update", label("a", "b")), Entry("ServerSideApply", serverSide("configmaps", "force: true")),
		Entry("CreateOnly", configured("configmaps", "updateStrategy: {type: CreateOnly}")),
	)

	It("takes defaults, spellings, ignored fields and its own annotations for no difference", func() {
		app := func(cpu, replicas string) string {
			return strings.Replace(workload("Deployment", "web", "app:1", "replicas: "+replicas), "name: app,", "name: app, resources: {requests: {cpu: "+cpu+"}},", 1)
		}
		s.install("helm", app("500m", "2"))
		s.install("helm", secret("login", "password: x"))
		s.applied("w", takeover("IfIdentical"), with(app(`"0.5"`, "1"), keep("true")), secret("login", "password: x"),
			serverSide("deployments.apps", "force: true, ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.spec.replicas]}]"))
	})

	It("names the keys of a Secret that differ, and no value", func() {
		s.create(secret("login", "password: "+localSecret))
		s.reports(s.submit("w", takeover("IfIdentical"), secret("login", "password: other")), "Degraded", "True", ".data.password")
		s.keepsSecret(localSecret)
	})

	It("adopts under Never only what a work has applied, or left", func() {
		s.create(configMap("foreign", "v: one"))
		s.remove(s.applied("earlier", configMap("orphaned", "v: one"), orphaning()))
		s.remove(s.applied("keeper", with(configMap("left", "v: one"), keep("true"))))
		s.applied("other", configMap("cm", "v: one"))
		work := s.submit("w", takeover("Never"), tier(1), configMap("foreign", "v: one"), configMap("orphaned", "v: two"), configMap("left", "v: two"), configMap("cm", "v: two"))
		s.reports(work, "Degraded", "True", "configmaps $ns/foreign", "takeover is Never; no stated field differs")
		for _, name := range []string{"orphaned", "left", "cm"} {
			s.becomes(configMap(name, ""), value, "two")
		}
		Expect(s.field(configMap("foreign", ""), owners)()).To(BeEmpty())
	})

	It("runs no hook against a workload that it may not take over, and replaces no object for one", func() {
		s.install("helm", deployment("web", "app:1", 1))
		s.install("helm", configMap("cm", "v: theirs"))
		untouched, ran := s.unmoved(uid+"{.metadata.generation}"+data, deployment("web", "", 1), cm), s.jobsRun()
		s.reports(s.submit("w", takeover("Never"), helmHook("pre-upgrade", "", quickJob("migrate")), deployment("web", "app:2", 1)), "Degraded", "True", "takeover is Never")
		s.reports(s.submit("hooked", takeover("Never"), helmHook("pre-install", "", configMap("cm", "v: ours"))), "Degraded", "True", "takeover is Never")
		untouched()
		Expect(ran()).To(BeEmpty())
	})

	It("runs no delete hook for a work whose workload was refused", func() {
		s.install("helm", deployment("web", "app:1", 1))
		ran := s.jobsRun()
		work := s.submit("w", takeover("Never"), cm, helmHook("pre-delete", "", quickJob("uninstall")), deployment("web", "app:2", 1))
		s.reports(work, "Degraded", "True", "takeover is Never")
		s.remove(work)
		Expect(ran()).To(BeEmpty())
	})

	It("doesn't repair a stranger's object while a revision waits", func() {
		work := s.applied("w", takeover("Never"), configMap("cm", "v: ours"))
		s.isStored(work)
		s.revise(work, policy("takeover: Never, dependsOn: [{name: missing}]"), configMap("cm", "v: next"))
		s.reports(work, "Progressing", "True WaitingForDependency")
		s.stop()
		s.delete(cm)
		s.install("helm", configMap("cm", "v: theirs"))
		s.start()
		s.catchUp()
		after := s.field(cm, data+owners)()
		s.remove(work)
		Expect(after + " then " + s.field(cm, data)()).To(Equal(`{"v":"theirs"} then {"v":"theirs"}`))
	})

	It("takes an empty value for a difference from one that isn't", func() {
		web := func(fields string) string {
			return strings.Replace(deployment("web", "app:1", 1), "name: app,", "name: app, "+fields+",", 1)
		}
		s.install("helm", web("args: [a, b], tty: true"))
		s.reports(s.submit("w", takeover("IfIdentical"), web("args: [], tty: false, stdin: false")), "Applied", "False", `].args, .spec.template.spec.containers[name="app"].tty`)
	})

	It("holds the work for any other value", func() {
		s.reports(s.submit("w", takeover("Always"), cm), "Degraded", "True", `spec.takeover is "Always", but must be Merge, IfIdentical or Never`)
	})
}
