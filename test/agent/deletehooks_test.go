package agent_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// deletionWaits waits until a deleted work gives the reason for staying, and fails at once if the work goes instead.
func (s *scene) deletionWaits(work *workv1.ManifestWork, reason string) {
	GinkgoHelper()
	Eventually(func() string {
		latest := s.latest(work)
		if latest == nil {
			StopTrying("the work is gone").Now()
		}
		return show(meta.FindStatusCondition(latest.Status.Conditions, workv1.WorkDeleting))
	}).Should(ContainSubstring(s.expand(reason)))
}

func (s *scene) deleteHookSpecs() {
	cm := configMap("app", "")
	hooks := []string{helmHook("pre-delete", "", heldJob("before")), helmHook("post-delete", "", quickJob("after"))}

	It("runs them around the release, with their overrides, through a restart", func() {
		s.applied("mirror", overrideSet("set", "works: {matchLabels: {role: target}}", rule("r", "jobs.batch/*", "images: [{from: app, to: mirrored}]")))
		last := in("$ns-b", helmHook("post-delete", "", heldJob("after")))
		work := s.applied("w", hooks[0], last, cm, namespace("$ns-b"), label("role", "target"))
		same, jobs := s.unmoved(uid, cm), s.jobsRun()
		s.stop()
		s.withdraw(work)
		s.start()
		s.reports(work, "Deleting", "True", "for pre-delete hook jobs.batch $ns/before")
		s.restart()
		same()
		Expect(s.field(hooks[0], image)()).To(ContainSubstring("mirrored"))
		s.release("before")

		s.reports(work, "Deleting", "True", "for post-delete hook")
		s.restart()
		Expect(s.live(cm)).To(BeNil())
		s.unmoved(uid, namespace("$ns-b"), last)()
		s.edit("by-hand", last, "{spec: {suspend: false}}")
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(jobs()).To(Equal([]string{"before", "after"}))
	})

	DescribeTable("runs none if an object stays", func(parts []string, prepare func()) {
		work := s.installed("w", slices.Concat(hooks, parts)...)
		prepare()
		jobs := s.jobsRun()
		s.remove(work)
		Expect(jobs()).To(BeEmpty())
		Eventually(s.events).Should(ContainElement(And(HavePrefix("HookSkipped"), ContainSubstring("/before"), ContainSubstring("/after"), ContainSubstring("is not deleted"))))
	},
		Entry("since it is orphaned", []string{cm, orphaning()}, func() {}),
		Entry("since it holds data", []string{claim("data"), ofSet("shop")}, func() {}),
		Entry("since it is marked to keep", []string{cm}, func() { s.edit("by-hand", cm, "{metadata: {annotations: {bespoke.dev/keep: 'true'}}}") }),
		Entry("since a chart keeps its data", []string{with(claim("data"), "annotations: {helm.sh/resource-policy: keep}")}, func() {}),
		Entry("since a person gave it Helm's mark", []string{cm}, func() { s.edit("by-hand", cm, "{metadata: {annotations: {helm.sh/resource-policy: keep}}}") }),
		Entry("since it is shared", []string{cm}, func() { s.applied("other", cm) }),
		Entry("since it passes to a work that waits", []string{cm}, func() { s.installed("other", cm, dependsOn("absent")) }),
	)

	It("runs them though the chart itself keeps its settings, as Helm does", func() {
		kept := in("$ns-b", with(configMap("kept", ""), "annotations: {helm.sh/resource-policy: keep}"))
		work := s.applied("w", helmHook("pre-delete", "", quickJob("before")), hooks[1], cm, kept, namespace("$ns-b"), ofSet("chart"))
		same, jobs := s.unmoved(uid, kept), s.jobsRun()
		s.remove(work)
		Expect(jobs()).To(Equal([]string{"before", "after"}))
		same()
	})

	It("runs them for a replica set's CRD whose only instance goes with it", func() {
		s.allowAll()
		work := s.applied("w", widgetCRD, widget("size: 1"), helmHook("pre-delete", "", quickJob("before")), ofSet("shop"))
		jobs := s.jobsRun()
		s.remove(work)
		Expect(jobs()).To(Equal([]string{"before"}))
		Expect(s.live(widgetCRD)).To(BeNil())
	})

	It("runs them after a pause that outlasts the deadline", func() {
		work := s.applied("w", cm, hooks[0], deadline("1s"))
		s.edit("kubectl-annotate", cm, pausedUntil(time.Now().Add(time.Hour)))
		jobs := s.jobsRun()
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "is paused", "the pre-delete hooks wait for that")
		s.isQuiet()
		s.edit("kubectl-annotate", cm, pausedUntil(time.Now()))
		s.goes(cm)
		Expect(jobs()).To(Equal([]string{"before"}))
	})

	It("runs no post-delete hook for a Namespace that holds data, though a request fails to look into it", func() {
		proxy := s.spokeViaProxy()
		work := s.applied("w", namespace("$ns-data"), hooks[1], ofSet("shop"))
		s.create(in("$ns-data", claim("data")))
		jobs := s.jobsRun()
		proxy.Intercept(failing("persistentvolumeclaims", http.StatusInternalServerError))
		s.withdraw(work)
		s.deletionWaits(work, "list persistentvolumeclaims")
		proxy.Pass()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(jobs()).To(BeEmpty())
		s.wasLeft(namespace("$ns-data"), "persistentvolumeclaims $ns-data/data")
	})

	DescribeTable("goes on without them at the deadline if a read keeps failing", func(hook string) {
		proxy := s.spokeViaProxy()
		work := s.applied("w", namespace("$ns-data"), cm, hook)
		jobs := s.jobsRun()
		proxy.Intercept(failing("persistentvolumeclaims", http.StatusServiceUnavailable))
		s.withdraw(work)
		s.deletionWaits(work, "list persistentvolumeclaims")
		s.amend(work, deadline("1s"))
		s.goes(cm)
		Eventually(s.events).Should(ContainElement(And(HavePrefix("HookSkipped"), ContainSubstring("list persistentvolumeclaims"))))
		proxy.Pass()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(jobs()).To(BeEmpty())
	}, Entry("before the deletion", hooks[0]), Entry("after it", hooks[1]))

	It("waits only a moment for another work that has an instance of its CRD, and then runs none", func() {
		s.allowAll()
		s.config.DataGrace = time.Second
		s.restart()
		work := s.applied("w", widgetCRD, helmHook("pre-delete", "", quickJob("before")), hooks[1], ofSet("operator"))
		s.installed("tenant", widget(""))
		jobs := s.jobsRun()
		s.remove(work)
		Expect(jobs()).To(BeEmpty())
		s.wasLeft(widgetCRD, "claims")
	})

	DescribeTable("runs them though a request fails to look for data in what the chart keeps", func(fromStart bool) {
		proxy := s.spokeViaProxy()
		kept := with(workload("StatefulSet", "db", "db:1", "replicas: 0"), "annotations: {helm.sh/resource-policy: keep}")
		work := s.applied("w", kept, helmHook("pre-delete", "", quickJob("before")), hooks[1])
		jobs := s.jobsRun()
		var releasing atomic.Bool
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "appliedmanifestworks" && call.Verb == "delete" {
				releasing.Store(true)
			}
			if call.Resource == "persistentvolumeclaims" && (fromStart || releasing.Load()) {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.withdraw(work)
		s.deletionWaits(work, "list persistentvolumeclaims")
		proxy.Pass()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(jobs()).To(Equal([]string{"before", "after"}))
	},
		Entry("before the pre-delete hooks", true),
		Entry("during the release", false),
	)

	Describe("when a request fails to render the work after a restart", func() {
		before := helmHook("pre-delete", "", quickJob("before"))
		usesSite := overrideSet("s", readsSite, rule("host", "configmaps/app", mergePatch(`{data: {host: "${{ values.site.domain }}"}}`)))
		// deleted returns a work that was deleted while the agent was down. The agent is back, and its requests for the resource fail.
		deleted := func(proxy *fleet.Proxy, resource string, parts ...string) *workv1.ManifestWork {
			GinkgoHelper()
			s.create(configMap("site", "domain: one.example"))
			work := s.applied("w", append(parts, cm, before)...)
			s.stop()
			s.withdraw(work)
			proxy.Intercept(failing(resource, http.StatusInternalServerError))
			s.start()
			return work
		}
		runsLater := func(proxy *fleet.Proxy, work *workv1.ManifestWork) {
			GinkgoHelper()
			jobs := s.jobsRun()
			s.deletionWaits(work, "True")
			proxy.Pass()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			Expect(jobs()).To(Equal([]string{"before"}))
		}

		It("waits for a value", func() {
			proxy := s.spokeViaProxy()
			runsLater(proxy, deleted(proxy, "configmaps", usesSite))
		})

		It("waits for the store of a chart", func() {
			proxy := s.spokeViaProxy()
			runsLater(proxy, deleted(proxy, "secrets", helmBundle(chartFiles(greeter()), values("greeting: a"))))
		})

		It("waits for the hub's sets", func() {
			s.allowHubSets()
			s.putOnHub(overrideSet("set", "", rule("r", "jobs.batch/*", "images: [{from: app, to: mirrored}]")))
			proxy := s.viaProxy()
			runsLater(proxy, deleted(proxy, "overridesets"))
		})

		It("goes on without them at the deadline", func() {
			proxy := s.spokeViaProxy()
			work := deleted(proxy, "configmaps", usesSite)
			s.amend(work, deadline("1s"))
			Eventually(s.events).Should(ContainElement(And(HavePrefix("HookSkipped"), ContainSubstring("can't be rendered"))))
			proxy.Pass()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
		})
	})

	It("runs none on eviction, or for a work that never started", func() {
		s.config.EvictionGrace = aWhile
		jobs := s.jobsRun()
		s.remove(s.installed("waiting", slices.Concat(hooks, []string{cm, dependsOn("absent")})...))
		s.vanish(s.applied("w", append(hooks, cm)...))
		s.goes(cm)
		Expect(jobs()).To(BeEmpty())
	})

	It("holds the deletion until the deadline when a pre-delete hook fails", func() {
		failing := helmHook("pre-delete", "", failingJob("before"))
		work := s.applied("w", failing, hooks[1], cm)
		same, jobs := s.unmoved(uid, cm), s.jobsRun()
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "pre-delete hook jobs.batch $ns/before failed", "the deletion goes on at")
		same()
		s.amend(work, deadline("1s"))
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(jobs()).To(Equal([]string{"before", "after"}))
		Eventually(s.events).Should(ContainElement(HavePrefix("HookFailed")))
	})

	It("lets a work be orphaned while its hook hangs", func() {
		work := s.applied("w", append(hooks, cm)...)
		same := s.unmoved(uid, cm)
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "pre-delete hook")
		s.amend(work, orphaning())
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		same()
	})
}
