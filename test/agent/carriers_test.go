package agent_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

func (s *scene) carrierSpecs() {
	const selecting = "works: {matchLabels: {role: target}}"
	target := label("role", "target")
	app, cm := deployment("web", "example.com/app:1", 1), configMap("a", "v: base")
	mirror := func(to string) string {
		return overrideSet("mirror", selecting, rule("r", "deployments.apps/*", "images: [{from: example.com, to: "+to+"}]"))
	}
	patching := overrideSet("set", selecting, rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))

	It("judges a carrier by the objects that it patches or stopped patching, and by no others", func() {
		s.config.Health.Patience = aWhile
		s.restart()
		s.submit("target", app, job("broken", "failing:1", "backoffLimit: 0"), target)
		s.reports(s.submit("held", cm, target, label("bespoke.dev/tier", "x")), "Degraded", "True")
		carrier := s.submit("carrier", mirror("unpullable.example.org"))
		Consistently(s.condition(carrier, "Progressing")).ShouldNot(HavePrefix("False"))
		s.reports(carrier, "Degraded", "True", "deployments.apps $ns/web", "ImagePullBackOff")
		s.revise(carrier, mirror("mirror.example.org"))
		s.succeeds(carrier)
		Expect(s.field(app, image+" {.status.updatedReplicas}")()).To(Equal("mirror.example.org/app:1 1"))

		writes := s.writes()
		s.restart()
		Consistently(writes).Should(WithTransform(only("patch", "manifestworks"), Not(ContainElement(HaveField("Name", carrier.Name)))))
	})

	It("waits for the rollback of an object that it stopped patching", func() {
		bad := deployment("web", "example.com/unpullable:1", 1)
		s.submit("target", bad, target)
		carrier := s.applied("carrier", overrideSet("fix", selecting,
			rule("r", "deployments.apps/web", "images: [{from: example.com/unpullable, to: example.com/app}]")))
		s.revise(carrier, configMap("unrelated", ""))
		s.becomes(bad, image, "example.com/unpullable:1")
		s.reports(carrier, "Progressing", "True", "deployments.apps $ns/web")
		s.restart()
		Consistently(s.condition(carrier, "Progressing")).Should(HavePrefix("True"))
	})

	It("fails a carrier that patches an object into one that can't be applied", func() {
		s.config.Health.Patience = aWhile
		s.restart()
		s.applied("target", cm, target)
		carrier := s.submit("carrier", overrideSet("set", selecting, rule("r", "configmaps/a", mergePatch("{apiVersion: v9}"))))
		s.reports(carrier, "Degraded", "True", "v9")
	})

	It("keeps a carrier waiting for a pool that its set retires", func() {
		s.applied("target", app, target)
		s.edit("kubectl-annotate", app, pausedUntil(time.Now().Add(time.Hour)))
		carrier := s.submit("carrier", overrideSet("set", selecting, rule("r", "deployments.apps/web", "nodePools: [{name: blue}]")))
		s.becomes(deployment("web-blue", "", 0), "{.status.availableReplicas}", "1")
		s.reports(carrier, "Progressing", "True", "deployments.apps $ns/web is paused")
		s.edit("kubectl-annotate", app, pausedUntil(time.Now()))
		s.succeeds(carrier)
	})

	It("fails a carrier whose set holds another work", func() {
		work := s.applied("target", cm, target)
		carrier := s.submit("carrier", overrideSet("set", selecting, rule("r", "configmaps/a", jsonPatch("[{op: remove, path: /data/nope}]"))))
		s.reports(carrier, "Degraded", "True", work.Name, "/data/nope")
		s.remove(carrier)
		s.succeeds(work)
	})

	DescribeTable("holds the works that a held carrier last patched, across a restart", func(fault ...string) {
		work, carrier := s.applied("target", cm, target), s.applied("carrier", patching)
		untouched := s.unmoved(version+data, cm)
		s.stop()
		s.revise(carrier, fault...)
		s.start()
		s.reports(work, "Applied", "False", carrier.Name)
		untouched()
		s.remove(carrier)
		s.becomes(cm, data, `{"v":"base"}`)
	},
		Entry("for a malformed setting", patching, label("bespoke.dev/tier", "x")),
		Entry("for a Bundle that hides its sets", "{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: b}, spec: {gzip: bm8=}}"),
	)

	It("keeps a vanished carrier's patches until it is evicted", func() {
		work, carrier := s.applied("target", cm, target), s.applied("carrier", patching)
		untouched := s.unmoved(version, cm)
		s.vanish(carrier)
		s.reports(work, "Progressing", "True Applying", "vanished")
		untouched()
		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(carrier)()[0])).To(Succeed())
		s.becomes(cm, data, `{"v":"base"}`)
	})

	It("lets a carrier with an executor patch only works with the same one", func() {
		s.empower(mayManageConfig)
		s.applied("privileged", cm, target)
		s.applied("peer", configMap("b", "v: base"), target, asRobot())
		s.applied("carrier", overrideSet("set", selecting, rule("r", "configmaps/*", mergePatch("{data: {v: patched}}"))), asRobot())
		Expect(s.field(cm, data)() + s.field(configMap("b", ""), data)()).To(Equal(`{"v":"base"}{"v":"patched"}`))
	})

	It("lets no carrier succeed while the review of a target's executor fails", func() {
		s.empower(mayManageConfig)
		work := s.applied("target", cm, target, asRobot())
		proxy := s.interceptReviews(func(call *fleet.Call) { call.Fail(http.StatusInternalServerError) })
		s.restart()
		carrier := s.submit("carrier", patching)
		Eventually(s.condition(carrier, "Progressing")).ShouldNot(BeEmpty())
		Consistently(s.condition(carrier, "Progressing")).Should(HavePrefix("True"))
		s.reports(carrier, "Progressing", "True", work.Name, "review the executor's access")
		proxy.Pass()
		s.succeeds(carrier)
		Expect(s.field(cm, data)()).To(Equal(`{"v":"patched"}`))
	})

	It("fails a carrier whose patch makes another set fail", func() {
		own := overrideSet("own", "", rule("r", "configmaps/a", "clusters: [$ns], "+jsonPatch("[{op: replace, path: /data/v, value: own}]")))
		work := s.applied("target", cm, own, target)
		bystander := s.applied("bystander", overrideSet("other", selecting, rule("r", "configmaps/a", mergePatch("{data: {other: x}}"))))
		carrier := s.submit("carrier", overrideSet("set", selecting, rule("r", "configmaps/a", mergePatch("{data: {v: null}}"))))
		s.reports(carrier, "Degraded", "True", work.Name, "/data/v")
		s.reports(bystander, "Progressing", "True Applying", work.Name)
	})

	It("lists, in the carrier, a set that selects no work and a rule that matches no object", func() {
		carrier := s.applied("carrier", patching)
		s.reports(carrier, "Progressing", "False", "set set selects no work")
		work := s.applied("target", configMap("b", ""), target)
		s.reports(carrier, "Progressing", "False", "set set: no object matches r")
		s.revise(work, cm, target)
		Eventually(s.condition(carrier, "Progressing")).Should(Equal("False Completed: All resources are healthy"))
	})

	It("lets a carrier wait for a paused object past its deadline", func() {
		s.applied("target", cm, target)
		s.edit("kubectl-annotate", cm, pausedUntil(time.Now().Add(time.Hour)))
		carrier := s.submit("carrier", patching, label("bespoke.dev/progress-deadline", "1ms"))
		s.reports(carrier, "Progressing", "True Applying", "paused until")
		Consistently(s.condition(carrier, "Degraded")).Should(BeEmpty())
	})
}
