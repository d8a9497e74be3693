package agent_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// restartWithout restarts the agent behind a proxy to the spoke, at which one API version is down.
func (s *scene) restartWithout(groupVersion string) *fleet.Proxy {
	proxy := must.Get(s.spokeUser.StartProxy())
	DeferCleanup(proxy.Stop)
	down := "/apis/" + s.expand(groupVersion)
	proxy.Intercept(func(call *fleet.Call) {
		if strings.HasPrefix(call.URI, down) {
			call.Fail(http.StatusServiceUnavailable)
			return
		}
		// Without aggregated discovery, the agent asks for each version, and this one fails.
		call.HTTP.Header.Set("Accept", "application/json")
		call.Pass()
	})
	s.config.Spoke = proxy.Config
	s.restart()
	return proxy
}

func (s *scene) applyingSpecs() {
	It("keeps OCM's finalizers, AppliedManifestWork and owner reference", func() {
		cm := configMap("a", "v: one")
		work := s.applied("w", cm, label("team", "shop"))
		s.reports(work, "Applied", "True AppliedManifestWorkComplete")
		s.reports(work, "Available", "True ResourcesAvailable")
		Expect(s.latest(work).Finalizers).To(ConsistOf(workv1.ManifestWorkFinalizer))

		appliedWork := s.appliedWorks(work)()[0]
		Expect(appliedWork.Name).To(Equal(hubHash(s.hub.URL) + "-" + work.Name))
		Expect(appliedWork.Spec).To(Equal(workv1.AppliedManifestWorkSpec{HubHash: hubHash(s.hub.URL), AgentID: s.ns, ManifestWorkName: work.Name}))
		Expect(appliedWork.Labels).To(HaveKeyWithValue("team", "shop"))
		Expect(appliedWork.Finalizers).To(ConsistOf(workv1.AppliedManifestWorkFinalizer))
		Expect(appliedWork.Status.AppliedResources).To(ConsistOf(workv1.AppliedManifestResourceMeta{
			ResourceIdentifier: workv1.ResourceIdentifier{Resource: "configmaps", Namespace: s.ns, Name: "a"}, Version: "v1", UID: s.field(cm, uid)(),
		}))
		Expect(s.field(cm, "{.metadata.ownerReferences}")()).To(MatchJSON(
			`[{"apiVersion":"work.open-cluster-management.io/v1","kind":"AppliedManifestWork","name":"` + appliedWork.Name + `","uid":"` + string(appliedWork.UID) + `"}]`))
		Expect(s.field(cm, "{.metadata.managedFields[*].manager} {.metadata.labels}")()).To(Equal("work-agent "))
	})

	It("records its intent before it creates an object", func() {
		writes := s.writes()
		s.applied("w", configMap("a", ""))
		var order []string
		for _, write := range writes() {
			if write.Resource != "manifestworks" {
				order = append(order, write.Verb+" "+write.Resource+"/"+write.Subresource)
			}
		}
		Expect(order).To(Equal([]string{
			"create appliedmanifestworks/", "patch appliedmanifestworks/status", "create configmaps/", "patch appliedmanifestworks/status",
		}))
	})

	It("applies prerequisites first, in one pass, and keeps the author's ordinals", func() {
		s.allowAll()
		requests := s.writes()
		work := s.applied("w", in("$ns-app", widget("")), in("$ns-app", deployment("web", "app:1", 1)),
			in("$ns-app", manifest("v1", "ServiceAccount", "robot", "")), widgetCRD, namespace("$ns-app"))
		Expect(requests()).NotTo(ContainElement(HaveField("Code", BeNumerically(">=", 400))))
		Expect(strings.Join(s.events(), "\n")).NotTo(ContainSubstring("WorkFailed"))
		for i, kind := range []string{"Widget", "Deployment", "ServiceAccount", "CustomResourceDefinition", "Namespace"} {
			Expect(s.latest(work).Status.ResourceStatus.Manifests[i].ResourceMeta).To(And(HaveField("Kind", kind), HaveField("Ordinal", int32(i))))
		}
	})

	It("applies a custom resource once another work brings its CRD", func() {
		s.allowAll()
		work := s.submit("resources", widget("size: 1"), configMap("a", ""))
		s.reports(work, "Applied", "False", "no kind Widget")
		Expect(s.manifestCondition(work, "a", "Applied")()).To(HavePrefix("True"))
		s.submit("crd", widgetCRD)
		s.succeeds(work)
		s.edit("kubectl-edit", widget(""), "{spec: {size: 2}}")
		s.becomes(widget(""), "{.spec.size}", "1")
	})

	It("applies an object as soon as another work brings its namespace", func() {
		work := s.submit("object", in("$ns-late", configMap("a", "")))
		s.reports(work, "Applied", "False", "$ns-late", "not found")
		Expect(s.inventory(work)()).To(BeEmpty())
		s.submit("namespace", namespace("$ns-late"))
		s.succeeds(work)
	})

	DescribeTable("fails a bad manifest alone, with its cause, and prunes nothing for it",
		func(bad, cause string) {
			s.config.Health.Patience = time.Millisecond
			s.restart()
			old := configMap("old", "")
			work := s.applied("w", old)
			untouched := s.unmoved(version, old)
			s.revise(work, bad, configMap("good", ""))
			s.reports(work, "Applied", "False AppliedManifestWorkFailed", cause)
			s.reports(work, "Degraded", "True")
			Expect(s.manifestCondition(work, "good", "Applied")()).To(HavePrefix("True"))
			untouched()
		},
		Entry("an unknown kind", manifest("v1", "Configmap", "old", ""), "no kind Configmap"),
		Entry("a missing namespace", "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}", "namespace"),
		Entry("a missing name", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns}}", "name"),
	)

	It("ignores a namespace on a cluster-scoped object, and expands a List", func() {
		role := manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "$ns", "rules: []")
		work := s.applied("w", role, "{apiVersion: v1, kind: List, items: ["+configMap("a", "")+", "+configMap("b", "")+"]}")
		Expect(s.inventory(work)()).To(ConsistOf("a", "b", s.ns))
		Expect(s.entry(work, s.ns).ResourceMeta.Namespace).To(BeEmpty())
	})

	It("tries a corrected work at once, whatever its backoff has grown to", func() {
		requests := s.writes()
		attempts := func() []fleet.Request {
			return slices.DeleteFunc(requests(), func(r fleet.Request) bool { return r.Resource != "services" })
		}
		work := s.submit("w", manifest("v1", "Service", "web", "spec: {ports: [{port: 99999}]}"))
		s.reports(work, "Applied", "False", "spec.ports[0].port")
		Eventually(attempts).Should(HaveLen(5))
		s.revise(work, manifest("v1", "Service", "web", "spec: {ports: [{port: 80}]}"))
		// The first status of the new generation comes from a pass that has tried it.
		Eventually(s.condition(work, "Applied")).ShouldNot(BeEmpty())
		Expect(s.condition(work, "Applied")()).To(HavePrefix("True"))
	})

	It("applies other kinds, and prunes nothing, while an aggregated API is down", func() {
		s.allowAll()
		thing, dropped := widget(""), configMap("dropped", "")
		work := s.applied("w", widgetCRD, thing, dropped)
		proxy := s.restartWithout("$ns.example.com/v1")
		untouched := s.unmoved(version, thing, dropped)
		s.revise(work, widgetCRD, configMap("new", ""))
		s.reports(work, "Progressing", "True", "widgets.$ns.example.com $ns/w can't be released", "$ns/dropped goes after widgets")
		Expect(s.inventory(work)()).To(ContainElements("w", "dropped", "new"))
		untouched()
		proxy.Pass()
		s.goes(thing)
		s.goes(dropped)
	})

	It("keeps an object, and its claim on it, when it starts while the object's API version is down", func() {
		s.allowAll()
		s.create(strings.Replace(widgetCRD, "versions: [",
			"versions: [{name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}, ", 1))
		thing := widget("size: 1")
		work := s.applied("w", thing, tier(10))
		untouched := s.unmoved(version, thing)
		proxy := s.restartWithout("$ns.example.com/v1")
		s.reports(work, "Applied", "False", "Widget")
		rival := s.submit("rival", manifest("$ns.example.com/v2", "Widget", "w", "spec: {size: 2}"))
		s.reports(rival, "Conflict", "True Outranked", work.Name)
		Expect(s.inventory(work)()).To(ConsistOf("w"))
		untouched()
		proxy.Pass()
		s.succeeds(work)
		untouched()
	})

	It("polls a kind that it may not watch", func() {
		s.create(widgetCRD)
		Expect(s.spokeUser.Grant(s.ctx, fleet.Rights{{Name: "widgets", Rules: rules(s.ns+".example.com", "widgets", "get create update delete")}})).To(Succeed())
		thing := widget("size: 1")
		work := s.applied("w", thing)
		s.edit("kubectl-edit", thing, "{spec: {size: 2}}")
		s.becomes(thing, "{.spec.size}", "1")
		s.remove(work)
		s.goes(thing)
	})

	It("says so when the spoke refuses the work's AppliedManifestWork", func() {
		work := s.submit(strings.Repeat("x", 200), configMap("a", ""))
		s.reports(work, "Applied", "False", "AppliedManifestWork", "253")
		s.remove(work)
	})
}
