package agent_test

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

const rbac = "rbac.authorization.k8s.io/v1"

func asRobot() string {
	return spec("executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: $ns, name: robot}}}")
}

func role(name, rules string) string { return manifest(rbac, "Role", name, "rules: ["+rules+"]") }

// empower gives the service account "robot" rights in the spec's namespace.
func (s *scene) empower(rules string) {
	GinkgoHelper()
	if s.live(role("robot", "")) != nil {
		s.edit("by-hand", role("robot", ""), "{rules: ["+rules+"]}")
		return
	}
	s.create(role("robot", rules))
	s.create(manifest(rbac, "RoleBinding", "robot",
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: robot}, subjects: [{kind: ServiceAccount, name: robot, namespace: $ns}]"))
}

// interceptReviews restarts the agent with a proxy that gives its access reviews to the hook.
func (s *scene) interceptReviews(hook func(*fleet.Call)) *fleet.Proxy {
	proxy := s.spokeViaProxy()
	proxy.Intercept(func(call *fleet.Call) {
		if call.Resource == "subjectaccessreviews" {
			hook(call)
		} else {
			call.Pass()
		}
	})
	return proxy
}

// isReviewOf reports whether a call is an access review that has the text, such as a verb, a resource or a name.
func isReviewOf(call *fleet.Call, text string) bool {
	return call.Resource == "subjectaccessreviews" && bodyHas(call, text)
}

func bodyHas(call *fleet.Call, text string) bool {
	body, err := io.ReadAll(call.HTTP.Body)
	call.HTTP.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil && bytes.Contains(body, []byte(text))
}

// failReviewsOf restarts the agent with a proxy that fails the access reviews that have the text, but for the first few.
func (s *scene) failReviewsOf(text string, answered int32) *fleet.Proxy {
	var reviews atomic.Int32
	return s.interceptReviews(func(call *fleet.Call) {
		if isReviewOf(call, text) && reviews.Add(1) > answered {
			call.Fail(http.StatusInternalServerError)
		} else {
			call.Pass()
		}
	})
}

// failOnce has the proxy fail the first call that matches, and returns whether it has.
func failOnce(proxy *fleet.Proxy, code int, matches func(*fleet.Call) bool) (failed func() bool) {
	var done atomic.Bool
	proxy.Intercept(func(call *fleet.Call) {
		if matches(call) && !done.Swap(true) {
			call.Fail(code)
		} else {
			call.Pass()
		}
	})
	return done.Load
}

// failFirstRead has the proxy fail the first read of an object, and returns whether it has. Until then the resource can't
// be listed, so that an agent which has no watch on it yet must ask.
func failFirstRead(proxy *fleet.Proxy, resource, name string) (failed func() bool) {
	var done atomic.Bool
	proxy.Intercept(func(call *fleet.Call) {
		lists := (call.Verb == "list" || call.Verb == "watch") && !done.Load()
		if call.Resource == resource && (lists || call.Verb == "get" && call.Name == name && !done.Swap(true)) {
			call.Fail(http.StatusInternalServerError)
		} else {
			call.Pass()
		}
	})
	return done.Load
}

const (
	mayManageApps   = `{apiGroups: [apps, batch], resources: ["*"], verbs: ["*"]}`
	mayManageConfig = `{apiGroups: [""], resources: [configmaps], verbs: [get, create, update, patch, delete]}`
	mayWriteConfig  = `{apiGroups: [""], resources: [configmaps], verbs: [get, create, update, patch]}`
)

func (s *scene) executorSpecs() {
	const refusal = "not allowed to apply the resource"

	It("applies only what the executor may, and notices rights that come and go", func() {
		cm := configMap("a", "v: one")
		work := s.submit("w", cm, asRobot())
		s.reports(work, "Applied", "False", refusal)
		Expect(s.live(cm)).To(BeNil())
		s.empower(mayManageConfig)
		s.succeeds(work)
		s.empower("")
		s.reports(work, "Applied", "False", refusal)
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.stays(cm, data, `{"v":"edited"}`)
	})

	It("refuses a role that would escalate, as patched", func() {
		s.empower(mayManageConfig + `, {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, create, update, patch, delete]}`)
		reader := role("reader", `{apiGroups: [""], resources: [configmaps], verbs: [get]}`)
		work := s.applied("w", reader, asRobot())
		s.revise(work, reader, asRobot(), overrideSet("set", "",
			rule("more", "roles.rbac.authorization.k8s.io/reader", jsonPatch("[{op: add, path: /rules/0/resources/-, value: secrets}]"))))
		s.reports(work, "Applied", "False", refusal, "permission escalation")
		Expect(s.field(reader, "{.rules[0].resources}")()).To(Equal(`["configmaps"]`))
	})

	It("lets no change of policy delete what the executor may not", func() {
		s.empower(mayWriteConfig)
		cm := configMap("a", "")
		work := s.applied("w", cm, asRobot(), orphaning())
		same := s.unmoved(uid, cm)
		s.revise(work, cm, asRobot())
		s.reports(work, "Applied", "False", "may not delete")
		s.remove(work)
		same()
	})

	It("gives a refused manifest no claim", func() {
		cm := configMap("a", "v: rightful")
		holder := s.applied("holder", cm)
		untouched := s.unmoved(version, cm)
		s.reports(s.submit("intruder", configMap("a", "v: intruding"), asRobot(), tier(1)), "Applied", "False", refusal)
		untouched()
		Expect(s.condition(holder, "Conflict")()).To(BeEmpty())
		s.remove(holder)
		s.goes(cm)
	})

	It("shows nothing of an object that the executor may not read, even while the work is held", func() {
		secret := manifest("v1", "Secret", "s", "stringData: {key: hunter2}")
		s.create(secret)
		parts := []string{manifest("v1", "Secret", "s", ""), asRobot(),
			configured("secrets", "updateStrategy: {type: ReadOnly}, feedbackRules: [{type: JSONPaths, jsonPaths: [{name: key, path: .data.key}]}]")}
		work := s.submit("w", parts...)
		s.reports(work, "Applied", "False", refusal)
		Expect(s.feedback(work, "s")()).To(Equal("{}"))
		s.revise(work, append(parts, label("bespoke.dev/tier", "0"))...)
		s.reports(work, "Applied", "False", "bespoke.dev/tier")
		Expect(s.feedback(work, "s")()).To(Equal("{}"))
	})

	It("doesn't recreate an object that the executor may not delete", func() {
		s.empower(mayWriteConfig)
		frozen := func(value string) string {
			return with(manifest("v1", "ConfigMap", "a", "immutable: true, data: {v: "+value+"}"), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		work := s.applied("w", frozen("one"), asRobot(), orphaning())
		s.revise(work, frozen("two"), asRobot(), orphaning())
		s.reports(work, "Applied", "False", "immutable", "may not delete")
		Expect(s.field(frozen("one"), data)()).To(Equal(`{"v":"one"}`))
	})

	It("takes a review that fails for no refusal", func() {
		s.empower(mayManageConfig)
		pinned := configMap("a", "v: pin")
		pin := s.applied("pin", pinned, tier(1), asRobot())
		s.applied("fleet", configMap("a", "v: fleet"))
		untouched := s.unmoved(version, pinned)
		proxy := s.interceptReviews(func(call *fleet.Call) { call.Fail(http.StatusInternalServerError) })
		s.restart()
		s.reports(pin, "Applied", "False", "review the executor's access")
		untouched()
		proxy.Pass()
		s.succeeds(pin)
	})

	It("reports no success for an object whose review fails and then succeeds within one pass", func() {
		s.empower(mayManageConfig)
		var reviews atomic.Int32
		s.interceptReviews(func(call *fleet.Call) {
			switch reviews.Add(1) {
			case 1:
				call.Fail(http.StatusInternalServerError)
				return
			case 2:
				// This outlasts the delay before the first review is repeated.
				time.Sleep(time.Second)
			}
			call.Pass()
		})
		a := configMap("a", "v: one")
		s.create(configMap("a", "v: old"))
		s.edit("by-hand", a, "{immutable: true}")
		work := s.submit("w", a, configMap("b", ""), asRobot())
		history := s.history(work, "Applied")
		s.reports(work, "Applied", "False", "immutable")
		Expect(history()).NotTo(ContainElement(HavePrefix("True")))
	})

	DescribeTable("isn't Degraded by one request that the server turns away", func(verb, resource string) {
		s.empower(mayManageConfig)
		cm := configMap("a", "v: one")
		proxy := s.spokeViaProxy()
		work := s.applied("w", cm, asRobot())
		degraded := s.history(work, "Degraded")
		failed := failOnce(proxy, http.StatusServiceUnavailable, func(call *fleet.Call) bool { return call.Verb == verb && call.Resource == resource })
		// Only an edit that comes as an event has the object read, and not one that a list brings.
		value := "v"
		Eventually(func(g Gomega) {
			value += "v"
			s.edit("kubectl-edit", cm, "{data: {edit: "+value+"}}")
			s.revise(work, configMap("a", "v: "+value), asRobot())
			s.succeeds(work)
			g.Expect(failed()).To(BeTrue())
		}).Should(Succeed())
		Expect(degraded()).To(HaveEach(BeEmpty()))
	}, Entry("a review", "create", "subjectaccessreviews"), Entry("a read", "get", "configmaps"))

	It("says why a new work waits if one of its objects exists and the review of another fails", func() {
		s.empower(mayManageConfig)
		s.create(configMap("existing", "v: old"))
		proxy := s.failReviewsOf("unreviewed", 0)
		work := s.submit("w", configMap("existing", "v: one"), configMap("unreviewed", ""), asRobot())
		Eventually(s.condition(work, "Applied")).ShouldNot(BeEmpty())
		Expect(s.condition(work, "Applied")()).To(ContainSubstring("review the executor's access"))
		proxy.Pass()
		s.succeeds(work)
	})

	It("runs no install hook over a workload that it couldn't look at since a review failed", func() {
		s.empower(mayManageApps)
		web := deployment("web", "app:1", 1)
		s.create(web)
		jobs := s.jobsRun()
		var reviews atomic.Int32
		s.interceptReviews(func(call *fleet.Call) {
			if reviews.Add(1) == 1 {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.succeeds(s.submit("w", helmHook("pre-install", "", quickJob("install")), web, asRobot()))
		Expect(jobs()).To(BeEmpty())
	})

	const unanswered = "review the executor's access"

	It("loses no restart while the workload's review fails", func() {
		s.empower(mayManageConfig + ", " + mayManageApps)
		app := podSpec("envFrom: [{configMapRef: {name: settings}}]", "")
		work := s.applied("w", configMap("settings", "v: one"), app, asRobot())
		proxy := s.failReviewsOf("deployments", 0)
		s.revise(work, configMap("settings", "v: two"), app, asRobot())
		s.reports(work, "Degraded", "True", "$ns/web", unanswered)
		Expect(s.manifestCondition(work, "settings", "Available")()).To(HavePrefix("True"))
		proxy.Pass()
		s.succeeds(work)
		Expect(s.field(app, `{.metadata.annotations.deployment\.kubernetes\.io/revision}`)()).To(Equal("2"))
	})

	It("shrinks no pool while the review of one that grows fails", func() {
		s.empower(mayManageApps)
		app, blue := deployment("web", "app:1", 2), deployment("web-blue", "", 0)
		pools := func(list string) string {
			return overrideSet("pools", "", rule("r", "deployments.apps/web", "nodePools: ["+list+"]"))
		}
		work := s.applied("w", app, pools("{name: blue, replicas: 2}"), asRobot())
		proxy := s.failReviewsOf("web-green", 0)
		s.revise(work, app, pools("{name: blue, replicas: 1}, {name: green, replicas: 1}"), asRobot())
		s.reports(work, "Applied", "False", unanswered)
		s.stays(blue, replicas, "2")
		proxy.Pass()
		s.succeeds(work)
		Expect(s.field(blue, replicas)()).To(Equal("1"))
	})

	It("waits for a running hook that it takes over, also if the hook's review fails", func() {
		s.empower(mayManageApps)
		parts := []string{deployment("web", "app:1", 1), helmHook("post-install", "", heldJob("seed")), asRobot()}
		first := s.submit("first", append(parts, orphaning())...)
		s.becomes(heldJob("seed"), "{.spec.suspend}", "true")
		s.becomes(parts[0], "{.status.availableReplicas}", "1")
		s.remove(first)
		// The agent reviews five verbs to find out what is installed, and then again to apply.
		proxy := s.failReviewsOf("jobs", 5)
		work := s.submit("second", parts...)
		Eventually(s.condition(work, "Progressing")).Should(Or(HavePrefix("False"), ContainSubstring(unanswered)))
		Consistently(s.condition(work, "Progressing")).Should(HavePrefix("True"))
		proxy.Pass()
		s.reports(work, "Progressing", "True", "hook jobs.batch $ns/seed")
		s.release("seed")
		s.succeeds(work)
	})

	DescribeTable("isn't Degraded by one failed check before a recreation", func(isCheck func(*fleet.Call) bool) {
		s.empower(mayManageConfig)
		frozen := func(value string) string {
			return with(manifest("v1", "ConfigMap", "a", "immutable: true, data: {v: "+value+"}"), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		proxy := s.spokeViaProxy()
		// Under orphaning, only a recreation has the right to delete reviewed.
		work := s.applied("w", frozen("one"), asRobot(), orphaning())
		degraded, failed := s.history(work, "Degraded"), failOnce(proxy, http.StatusInternalServerError, isCheck)
		s.revise(work, frozen("two"), asRobot(), orphaning())
		s.succeeds(work)
		Expect(failed()).To(BeTrue())
		Expect(degraded()).To(HaveEach(BeEmpty()))
	},
		Entry("of the right to delete", func(call *fleet.Call) bool { return isReviewOf(call, "delete") }),
		Entry("of the new object", func(call *fleet.Call) bool { return call.Verb == "create" && call.HTTP.URL.Query().Has("dryRun") }),
	)
}
