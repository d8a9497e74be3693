package agent_test

import (
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// widgetCRDWith is the CRD of a Widget whose spec has the given schema.
func widgetCRDWith(schema string) string {
	return strings.Replace(widgetCRD, "x-kubernetes-preserve-unknown-fields: true", "properties: {spec: {type: object, "+schema+"}}", 1)
}

// podSpec is a Deployment named web, with more fields in its container and its pod.
func podSpec(container, pod string) string {
	return strings.Replace(deployment("web", "app:1", 1), `image: "app:1"}]`, `image: "app:1", `+container+"}], "+pod, 1)
}

func (s *scene) droppedFieldSpecs() {
	knowing := func(names ...string) string {
		return widgetCRDWith("properties: {" + strings.Join(names, ": {type: integer}, ") + ": {type: integer}}")
	}
	w := widget("size: 1, limit: 5, burst: 7")
	BeforeEach(func() {
		Expect(s.spokeUser.Grant(s.ctx, fleet.Rights{{Name: "widgets", Rules: rules(s.ns+".example.com", "widgets", "get list watch create update patch delete")}})).To(Succeed())
	})

	DescribeTable("writes an object with a misspelt field, and is Degraded until that is corrected", func(manifest, path string) {
		work := s.submit("w", manifest)
		s.reports(work, "Degraded", "True", "deployments.apps $ns/web", path)
		s.reports(work, "Applied", "True")
		s.becomes(manifest, "{.status.availableReplicas}", "1")

		s.restart()
		s.catchUp()
		writes := s.writes()
		Consistently(s.condition(work, "Degraded")).Should(ContainSubstring(path))
		Expect(only("update", "deployments")(writes())).To(BeEmpty())
		s.revise(work, podSpec("", ""))
		s.succeeds(work)
	},
		Entry("in a container", podSpec("securityContext: {runAsNonroot: true}", ""), "spec.template.spec.containers[0].securityContext.runAsNonroot"),
		Entry("whose value is false", podSpec("", "automountServiceAcountToken: false"), "spec.template.spec.automountServiceAcountToken"),
	)

	It("asks nothing about the zero values, nulls and status that the server doesn't store", func() {
		writes := s.writes()
		app := podSpec("stdin: false, args: [], resources: {limits: {}}, env: [{name: A, value: ''}]", "hostNetwork: false, affinity: null")
		s.applied("w", strings.Replace(app, "spec: {", "status: {replicas: 7, unknown: 1}, spec: {", 1), widgetCRD)
		Expect(writes()).NotTo(ContainElement(And(HaveField("Verb", "update"), HaveField("Resource", BeElementOf("deployments", "customresourcedefinitions")))))
	})

	It("writes each field once its CRD, in another work, knows it", func() {
		platform := s.applied("platform", knowing("size"))
		work := s.submit("w", w)
		s.reports(work, "Degraded", "True", "$ns/w", "spec.burst", "spec.limit")
		s.revise(platform, knowing("size", "limit"))
		s.becomes(w, "{.spec}", `{"limit":5,"size":1}`)
		Eventually(s.condition(work, "Degraded")).Should(And(ContainSubstring("spec.burst"), Not(ContainSubstring("spec.limit"))))

		s.stop()
		s.revise(platform, knowing("size", "limit", "burst"))
		s.start()
		s.succeeds(work)
		Expect(s.field(w, "{.spec}")()).To(Equal(`{"burst":7,"limit":5,"size":1}`))
	})

	It("still knows of a dropped field if it restarts while it waits for the CRD to take effect", func() {
		s.applied("platform", knowing("size", "burst"))
		work := s.submit("w", w)
		s.reports(work, "Progressing", "True", "spec.limit")
		s.restart()
		s.reports(work, "Degraded", "True", "spec.limit")
	})

	It("is never Degraded by a revision that brings the field and its CRD together", func() {
		work := s.applied("w", knowing("size"), widget("size: 1"))
		s.revise(work, knowing("size", "limit", "burst"), w)
		s.succeeds(work)
		Expect(s.field(w, "{.spec}")()).To(Equal(`{"burst":7,"limit":5,"size":1}`))
		Expect(s.events()).NotTo(ContainElement(HavePrefix("WorkFailed")))
	})

	It("fails a server-side apply of an unknown field, and tries again when the CRD changes", func() {
		platform := s.applied("platform", knowing("size", "burst"))
		work := s.submit("w", w, serverSide("widgets.$ns.example.com", ""))
		s.reports(work, "Applied", "False", ".spec.limit")
		s.revise(platform, knowing("size", "limit", "burst"))
		s.succeeds(work)
	})

	It("tells a work that only shares the object", func() {
		app := podSpec("securityContext: {runAsNonroot: true}", "")
		s.reports(s.submit("first", app), "Degraded", "True", "runAsNonroot")
		s.reports(s.submit("second", app), "Degraded", "True", "runAsNonroot")
	})

	It("stays Degraded under CreateOnly until the object is created with the field", func() {
		platform := s.applied("platform", knowing("size"))
		work := s.submit("w", w, configured("widgets.$ns.example.com", "updateStrategy: {type: CreateOnly}"))
		s.reports(work, "Degraded", "True", "spec.limit")
		s.revise(platform, knowing("size", "limit", "burst"))
		Eventually(s.condition(work, "Degraded")).Should(And(ContainSubstring("spec.burst"), Not(ContainSubstring("spec.limit"))))
		s.delete(w)
		s.succeeds(work)
		Expect(s.field(w, "{.spec.limit}")()).To(Equal("5"))
	})

	It("accepts a field that admission removes, says so, and doesn't ask again", func() {
		s.admit("CREATE, UPDATE", "configmaps", func(_ *http.Request, request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			if request.Name == "a" {
				response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(`[{"op":"remove","path":"/data/banned"}]`)
			}
		})
		cm := configMap("a", "v: one, banned: x")
		Eventually(func(g Gomega) {
			object := s.object(cm)
			g.Expect(s.spoke.Client.Create(s.ctx, object, client.DryRunAll)).To(Succeed())
			g.Expect(object.Object["data"]).NotTo(HaveKey("banned"))
		}).Should(Succeed())
		s.applied("w", cm)
		Eventually(s.events).Should(ContainElement(And(HavePrefix("FieldRemoved"), ContainSubstring(".data.banned"))))

		writes := s.writes()
		s.restart()
		s.catchUp()
		Expect(writes()).NotTo(ContainElement(HaveField("Name", "a")))
	})

	It("takes a gateway's bare conflict for no answer about unknown fields", func() {
		var failed atomic.Bool
		s.spokeViaProxy().Intercept(func(call *fleet.Call) {
			if call.HTTP.URL.Query().Has("dryRun") && !failed.Swap(true) {
				http.Error(call.Writer, "busy", http.StatusConflict)
			} else {
				call.Pass()
			}
		})
		work := s.submit("w", podSpec("securityContext: {runAsNonroot: true}", ""))
		Eventually(s.condition(work, "Progressing")).Should(Or(HavePrefix("False"), HavePrefix("True Failed")))
		Expect(failed.Load()).To(BeTrue())
		Expect(s.condition(work, "Degraded")()).To(ContainSubstring("runAsNonroot"))
	})
}
