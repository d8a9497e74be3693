package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render"
)

// helmHook takes the hook's events, and further annotations.
func helmHook(events, more, manifest string) string {
	return with(manifest, fmt.Sprintf("annotations: {helm.sh/hook: %q, %s}", events, more))
}

func argoHook(phase, more, manifest string) string {
	return with(manifest, fmt.Sprintf("annotations: {argocd.argoproj.io/hook: %s, %s}", phase, more))
}

func quickJob(name string) string { return job(name, "app:1", "") }

func failingJob(name string) string { return job(name, "failing:1", "backoffLimit: 0") }

// heldJob runs once a spec releases it.
func heldJob(name string) string { return job(name, "app:1", "suspend: true") }

func (s *scene) release(name string) {
	GinkgoHelper()
	Eventually(s.field(heldJob(name), "{.spec.suspend}")).Should(Equal("true"))
	s.edit("by-hand", heldJob(name), "{spec: {suspend: false}}")
}

// jobsRun returns a function that names the Jobs that the agent has created since now, in order.
func (s *scene) jobsRun() func() []string {
	writes := s.writes()
	return func() []string { return creationsOf("jobs", writes()) }
}

func (s *scene) hookSpecs() {
	settings := func(value string) string { return configMap("app", "v: "+value) }
	const onSuccess = "helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'"

	It("gives a chart that is added to an installed work its install hooks, also if other values supersede that", func() {
		hooks := []string{helmHook("pre-install", "", heldJob("setup")), helmHook("post-install", "", quickJob("seed")), helmHook("pre-upgrade", "", quickJob("migrate"))}
		files := chartFiles(greeter(), s.expand(strings.Join(hooks, "\n---\n")))
		rest := []string{settings("one"), helmHook("pre-upgrade", "", quickJob("backup"))}
		work := s.applied("w", rest...)
		jobs := s.jobsRun()
		for _, greeting := range []string{"greeting: a", "greeting: b"} {
			s.revise(work, append(rest, helmBundle(files, values(greeting)))...)
			s.reports(work, "Progressing", "True", "pre-install hook jobs.batch $ns/setup")
		}
		Eventually(jobs).Should(Equal([]string{"backup", "setup", "backup", "setup"}))
		s.release("setup")
		s.succeeds(work)
		Expect(s.field(configMap("shop", ""), "{.data.greeting} {.data.revision}")()).To(Equal("b 1 true"))
		s.revise(work, append(rest, helmBundle(files, values("greeting: c")))...)
		s.succeeds(work)
		Expect(jobs()[4:]).To(Equal([]string{"seed", "backup", "migrate"}))
	})

	It("runs each of Helm's hooks at its moment, and no other", func() {
		var hooks []string
		for _, event := range []string{"post-delete", "pre-delete", "test", "post-upgrade", "pre-upgrade", "post-install", "pre-install", "pre-rollback", "crd-install"} {
			hooks = append(hooks, helmHook(event, "", quickJob(event)))
		}
		history := s.lifecycle()
		work := s.applied("w", append(hooks, settings("one"))...)
		Expect(history()).To(Equal([]string{"create pre-install", "create app", "create post-install"}))
		s.reports(work, "Progressing", "False", `jobs.batch $ns/crd-install is a "crd-install" hook, which is never run`)
		s.reports(work, "Available", "True")
		s.isQuiet()

		jobs := s.jobsRun()
		s.delete(quickJob("pre-install"))
		s.revise(work, append(hooks, settings("one"), deadline("1h"), configured("configmaps", "feedbackRules: [{type: JSONPaths, jsonPaths: [{name: v, path: .data.v}]}]"))...)
		s.succeeds(work)
		s.restart()
		s.catchUp()
		Expect(jobs()).To(BeEmpty())

		for _, value := range []string{"two", "one"} {
			s.revise(work, append(hooks, settings(value))...)
			s.succeeds(work)
		}
		Expect(jobs()).To(Equal([]string{"pre-upgrade", "post-upgrade", "pre-upgrade", "post-upgrade"}))

		history = s.lifecycle()
		s.remove(work)
		Expect(history()[:3]).To(Equal([]string{"create pre-delete", "delete app", "create post-delete"}))
		s.goes(quickJob("post-delete"))
	})

	It("orders them by weight, name and kind, and deletes them in reverse once the last has succeeded", func() {
		account := manifest("v1", "ServiceAccount", "b", "")
		history := s.lifecycle()
		work := s.submit("w", helmHook("pre-install", onSuccess, heldJob("b")), helmHook("pre-install", onSuccess, account),
			helmHook("pre-install", "helm.sh/hook-weight: '-5', "+onSuccess, configMap("z", "")), helmHook("pre-install", "", configMap("a", "")), settings("one"))
		s.reports(work, "Progressing", "True Applying: Waiting since 20", "for pre-install hook jobs.batch $ns/b")
		s.reports(work, "Applied", "True")
		s.isQuiet()
		Expect(s.live(account)).NotTo(BeNil())
		s.release("b")
		s.succeeds(work)
		Expect(history()).To(Equal([]string{"create z", "create a", "create b", "create b", "delete b", "delete b", "delete z", "create app"}))
	})

	It("leaves the old version when a pre-upgrade hook fails, and runs it again only for other content", func() {
		migrate := func(manifest string) string {
			return helmHook("pre-upgrade", "helm.sh/hook-delete-policy: hook-failed", manifest)
		}
		work := s.applied("w", settings("one"), configMap("dropped", ""), migrate(quickJob("migrate")))
		jobs := s.jobsRun()
		s.revise(work, settings("two"), migrate(failingJob("migrate")))
		s.reports(work, "Degraded", "True", "pre-upgrade hook jobs.batch $ns/migrate failed: BackoffLimitExceeded")
		s.reports(work, "Applied", "True")
		s.goes(quickJob("migrate"))
		s.restart()
		s.catchUp()
		s.reports(work, "Degraded", "True", "BackoffLimitExceeded")
		Expect(s.field(settings(""), data)() + s.field(configMap("dropped", ""), "{.kind}")()).To(Equal(`{"v":"one"}ConfigMap`))

		s.revise(work, settings("two"), migrate(quickJob("migrate")))
		s.succeeds(work)
		Expect(jobs()).To(HaveLen(2))
		s.goes(configMap("dropped", ""))
	})

	It("goes on with an installation that failed, without the install hooks that succeeded", func() {
		first, post := helmHook("pre-install", "", quickJob("a")), helmHook("post-install", "", quickJob("post"))
		jobs := s.jobsRun()
		work := s.submit("w", first, helmHook("pre-install", "", failingJob("b")), post, settings("one"))
		s.reports(work, "Degraded", "True", "$ns/b")
		s.revise(work, first, helmHook("pre-install", "", quickJob("b")), post, settings("one"))
		s.succeeds(work)
		Expect(jobs()).To(Equal([]string{"a", "b", "b", "post"}))
	})

	It("supersedes a hook that is stuck", func() {
		work := s.submit("w", helmHook("pre-install", "", job("migrate", "unpullable:1", "")), settings("one"))
		s.becomes(quickJob("migrate"), "{.status.active}", "1")
		s.revise(work, helmHook("pre-install", "", quickJob("migrate")), settings("one"))
		s.succeeds(work)
	})

	It("sees the outcome of a Job with a TTL that ends while it is down", func() {
		hook := helmHook("pre-install", "", job("migrate", "app:1", "suspend: true, ttlSecondsAfterFinished: 0"))
		jobs := s.jobsRun()
		work := s.submit("w", hook, settings("one"))
		s.reports(work, "Progressing", "True", "pre-install hook")
		s.stop()
		s.release("migrate")
		s.becomes(hook, "{.status.succeeded}{.spec.ttlSecondsAfterFinished}", "1")
		s.start()
		s.succeeds(work)
		Eventually(s.field(hook, "{.spec.ttlSecondsAfterFinished}")).Should(BeElementOf("0", absent))
		Expect(jobs()).To(HaveLen(1))
	})

	DescribeTable("doesn't repeat an install hook that succeeds while it is down and the work is revised", func(event string) {
		hook := helmHook(event, "", heldJob("setup"))
		jobs := s.jobsRun()
		work := s.submit("w", hook, settings("one"))
		s.becomes(hook, "{.spec.suspend}", "true")
		s.stop()
		s.release("setup")
		s.becomes(hook, `{.status.conditions[?(@.type=="Complete")].status}`, "True")
		s.revise(work, hook, settings("two"))
		s.start()
		s.succeeds(work)
		Expect(jobs()).To(HaveLen(1))
	}, Entry("before the rest", "pre-install"), Entry("after the rest", "post-install"))

	It("fails a hook that is deleted before it ends", func() {
		jobs := s.jobsRun()
		work := s.submit("w", helmHook("pre-install", "", heldJob("migrate")), settings("one"))
		s.reports(work, "Progressing", "True", "pre-install hook")
		s.delete(heldJob("migrate"))
		s.reports(work, "Degraded", "True", "it was deleted before it was seen to end")
		Expect(jobs()).To(HaveLen(1))
	})

	It("runs a post-install hook before the rest is healthy, and PostSync and tests only after", func() {
		manifests := []string{
			balancer("web"), helmHook("post-install", "", quickJob("post")), argoHook("PostSync", "", quickJob("after")), helmHook("test", "", failingJob("check")),
		}
		jobs := s.jobsRun()
		work := s.submit("w", manifests...)
		s.reports(work, "Progressing", "True", "for all waves to be healthy")
		Expect(jobs()).To(Equal([]string{"post"}))
		s.setHealthy("web", true)
		s.succeeds(work)
		s.revise(work, append(manifests, policy("tests: true"))...)
		s.reports(work, "Degraded", "True", "test hook jobs.batch $ns/check failed")
		Expect(jobs()).To(Equal([]string{"post", "after", "check"}))
		s.revise(work, manifests...)
		s.succeeds(work)
	})

	It("runs Argo CD's hooks by phase and wave, with its annotation before Helm's", func() {
		generated := strings.Replace(argoHook("PreSync", "argocd.argoproj.io/hook-delete-policy: HookSucceeded", quickJob("x")), "name: x", "generateName: pre-", 1)
		history := s.lifecycle()
		s.applied("w", namespace("$ns-b"), inWave(2, settings("one")), argoHook("Skip", "", configMap("skipped", "")), s.zipped("b", generated),
			argoHook("Sync", "argocd.argoproj.io/sync-wave: '1', helm.sh/hook: pre-delete", quickJob("sync")),
			argoHook("PreSync", "argocd.argoproj.io/sync-wave: '-1'", quickJob("early")), argoHook("SyncFail", "", quickJob("never")))
		Expect(history()).To(Equal([]string{"create early", "create pre-hook", "create sync", "create app", "delete pre-hook"}))
	})

	It("runs a work's first hook when nothing else changes", func() {
		work := s.applied("w", settings("one"))
		jobs := s.jobsRun()
		s.revise(work, settings("one"), helmHook("pre-upgrade", "", quickJob("migrate")), helmHook("pre-install", "", quickJob("install")))
		s.succeeds(work)
		Expect(jobs()).To(Equal([]string{"migrate"}))
	})

	It("runs no upgrade hook because a kind turns out to be cluster-scoped", func() {
		s.allowAll()
		jobs := s.jobsRun()
		work := s.submit("w", helmHook("pre-install,pre-upgrade", "", quickJob("migrate")), inWave(-1, balancer("db")), widget("size: 1"))
		s.reports(work, "Progressing", "True", "wave -1")
		s.create(strings.Replace(widgetCRD, "Namespaced", "Cluster", 1))
		s.setHealthy("db", true)
		s.succeeds(work)
		Expect(jobs()).To(Equal([]string{"migrate"}))
	})

	It("starts no hook beside one of another name that it supersedes", func() {
		work := s.submit("w", settings("one"), helmHook("pre-install", "", job("migrate-1", "unpullable:1", "")))
		s.becomes(quickJob("migrate-1"), "{.status.active}", "1")
		s.revise(work, settings("one"), helmHook("pre-install", "", heldJob("migrate-2")))
		s.becomes(quickJob("migrate-2"), "{.kind}", "Job")
		Expect(s.live(quickJob("migrate-1"))).To(BeNil())
	})

	It("deletes one of Argo CD's hooks for another's failure only once it has ended", func() {
		const onFailure = "argocd.argoproj.io/hook-delete-policy: HookFailed"
		work := s.submit("w", argoHook("PreSync", onFailure, heldJob("migrate")), argoHook("PreSync", onFailure, failingJob("check")), settings("one"))
		s.reports(work, "Degraded", "True")
		s.goes(failingJob("check"))
		s.stays(heldJob("migrate"), "{.kind}", "Job")
		s.release("migrate")
		s.goes(heldJob("migrate"))
	})

	DescribeTable("is Degraded for a hook that isn't as written", func(message string, manifests ...string) {
		s.reports(s.submit("w", append(manifests, settings("one"))...), "Degraded", "True", message)
	},
		Entry("since the server drops a field", "jobs.batch $ns/migrate: the API server dropped spec.backofLimit", helmHook("pre-install", onSuccess, job("migrate", "app:1", "backofLimit: 1"))),
		Entry("since an ordinary object has its name", "is both a hook and an ordinary object", helmHook("pre-install", "", settings("one"))),
	)

	It("applies Namespaces before any hook", func() {
		s.applied("w", in("$ns-b", helmHook("pre-install", "", configMap("hook", ""))), inWave(5, namespace("$ns-b")))
		Expect(s.live(in("$ns-b", configMap("hook", "")))).NotTo(BeNil())
	})

	Context("taking over", func() {
		hooks := []string{helmHook("pre-install", "", quickJob("install")), helmHook("pre-upgrade", "", quickJob("upgrade"))}

		DescribeTable("runs no install hook, and an upgrade hook only for a change", func(image string, want ...string) {
			s.create(deployment("web", "app:1", 1))
			jobs := s.jobsRun()
			s.applied("w", append(hooks, deployment("web", image, 1), settings("one"))...)
			Expect(jobs()).To(HaveExactElements(want))
			Eventually(s.events).Should(ContainElement(And(HavePrefix("HookSkipped"), ContainSubstring(s.ns+"/install"))))
		}, Entry("of the same content", "app:1"), Entry("of other content", "app:2", "upgrade"))

		It("doesn't wait for a hook's binding whose role Helm has deleted", func() {
			s.empower(`{apiGroups: [apps, rbac.authorization.k8s.io], resources: [deployments, roles, rolebindings], verbs: [get, create, update, patch, delete]}`)
			web := deployment("web", "app:1", 1)
			s.create(web)
			binding := manifest(rbac, "RoleBinding", "setup", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: setup}")
			s.applied("w", web, asRobot(), helmHook("pre-install,pre-upgrade", onSuccess, role("setup", "")), helmHook("pre-install,pre-upgrade", onSuccess, binding))
		})

		It("runs no install hook while its reads of the workload are refused for no cause", func() {
			web := deployment("web", "app:1", 1)
			s.create(web)
			jobs := s.jobsRun()
			proxy := s.spokeViaProxy()
			proxy.Intercept(failing("deployments", http.StatusForbidden))
			work := s.submit("w", append(hooks, web)...)
			s.reports(work, "Progressing", "True", "Waiting to find out what is installed", "/web")
			proxy.Pass()
			s.succeeds(work)
			Expect(jobs()).To(BeEmpty())
		})

		It("runs none again that an earlier release applied as an ordinary object, and waits for one that still runs", func() {
			ordinary := []string{heldJob("install"), quickJob("upgrade"), inWave(0, settings("one"))}
			asHooks := []string{helmHook("pre-install", "", ordinary[0]), helmHook("pre-upgrade", "", ordinary[1]), ordinary[2]}
			// Such a release ignored the annotations, and recorded no order.
			s.config.Render = func(ctx context.Context, in render.Input) (*render.Result, error) {
				result, err := render.Work(ctx, in)
				for i := range result.Objects {
					result.Objects[i].Hook, result.Ordered = nil, false
				}
				return result, err
			}
			s.restart()
			work := s.installed("w", asHooks...)
			same, jobs := s.unmoved(uid, ordinary...), s.jobsRun()
			s.stop()
			applied := s.appliedWorks(work)()[0]
			applied.Annotations["bespoke.dev/record"] = regexp.MustCompile(`"order":\{.*?\},`).ReplaceAllString(applied.Annotations["bespoke.dev/record"], "")
			Expect(s.spoke.Client.Update(s.ctx, &applied)).To(Succeed())
			s.config.Render = render.Work
			s.start()
			s.reports(work, "Progressing", "True", "hook jobs.batch $ns/install")
			s.release("install")
			s.succeeds(work)
			same()
			Expect(jobs()).To(BeEmpty())
			s.revise(work, asHooks[0], asHooks[1], settings("two"))
			s.succeeds(work)
			Expect(jobs()).To(Equal([]string{"upgrade"}))
		})

		It("runs none again for a work that the hub makes anew", func() {
			work := s.applied("w", append(hooks, settings("one"))...)
			jobs := s.jobsRun()
			s.vanish(work)
			work = s.applied("w", append(hooks, settings("one"))...)
			Expect(jobs()).To(BeEmpty())
			s.vanish(work)
			s.applied("w", append(hooks, settings("two"))...)
			Expect(jobs()).To(Equal([]string{"upgrade"}))
		})

		It("still owes a hook that had failed or was to come when the hub made the work anew", func() {
			parts := []string{settings("one"), helmHook("post-install", "helm.sh/hook-delete-policy: hook-failed", failingJob("post"))}
			work := s.submit("w", parts...)
			s.reports(work, "Degraded", "True")
			s.goes(failingJob("post"))
			s.vanish(work)
			s.reports(s.submit("w", parts...), "Degraded", "True", "post-install hook")

			parts = []string{balancer("db"), argoHook("PostSync", "", quickJob("after"))}
			work = s.submit("waiting", parts...)
			s.reports(work, "Progressing", "True", "all waves")
			s.vanish(work)
			jobs := s.jobsRun()
			work = s.installed("waiting", parts...)
			s.setHealthy("db", true)
			s.succeeds(work)
			Expect(jobs()).To(Equal([]string{"after"}))
		})

		It("runs none while it is outranked on a workload, and those that it owes when that ends", func() {
			work := s.applied("w", append(hooks, deployment("web", "app:1", 1))...)
			pin := s.applied("pin", deployment("web", "app:pinned", 1), tier(1))
			jobs := s.jobsRun()
			s.revise(work, append(hooks, deployment("web", "app:2", 1))...)
			s.succeeds(work)
			Eventually(s.events).Should(ContainElement(And(HavePrefix("HookSkipped"), ContainSubstring("/upgrade: work "+pin.Name+" has deployments.apps"))))
			Expect(jobs()).To(BeEmpty())
			s.remove(pin)
			s.becomes(deployment("web", "", 1), image, "app:2")
			Expect(jobs()).To(Equal([]string{"upgrade"}))
		})
	})

	DescribeTable("follows no delete policy that would lose something", func(hook string, prepare func()) {
		work := s.applied("w", hook, settings("one"))
		prepare()
		same := s.unmoved(uid, hook)
		s.revise(work, hook, settings("two"))
		s.succeeds(work)
		same()
	},
		Entry("a claim", helmHook("pre-install,pre-upgrade", onSuccess, claim("data")), func() {}),
		Entry("a mark to keep", helmHook("pre-install,pre-upgrade", "helm.sh/resource-policy: keep", configMap("hook", "")), func() {}),
		Entry("a generated key", helmHook("pre-install,pre-upgrade", "", manifest("v1", "Secret", "hook", "")), func() {
			s.edit("generator", manifest("v1", "Secret", "hook", ""), "{stringData: {key: generated}}")
		}),
		Entry("another work's object", helmHook("pre-install,pre-upgrade", "", configMap("hook", "")), func() { s.applied("other", configMap("hook", "")) }),
	)

	It("follows none for another work's hook, or for what the work orphans", func() {
		s.applied("a", helmHook("pre-install", "", configMap("hook", "v: a")))
		s.applied("b", helmHook("pre-install", onSuccess, configMap("hook", "v: b")))
		s.applied("c", helmHook("pre-install", onSuccess, configMap("orphan", "v: c")), orphaning())
		Expect(s.field(configMap("hook", ""), "{.data.v}")() + s.field(configMap("orphan", ""), "{.data.v}")()).To(Equal("ac"))
	})

	It("hands a hook's object to the work that takes its place", func() {
		manifests := []string{helmHook("pre-install", "", claim("data")), deployment("web", "app:1", 1)}
		old := s.applied("old", manifests...)
		same := s.unmoved(uid, claim("data"))
		s.applied("new", manifests...)
		s.remove(old)
		same()
	})
}
