package agent_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

func (s *scene) unionSpecs(strategy string) {
	const pod, container = "/spec/template/spec", "/spec/template/spec/containers/0"
	probed := podSpec("livenessProbe: {httpGet: {port: 80}}", "")
	BeforeEach(s.allowAll)

	DescribeTable("restores the stated side", func(manifest, operations, path, value string) {
		work := s.installed("w", manifest, strategy)
		s.patch("console", manifest, operations)
		s.becomes(manifest, path, value)
		s.leftAlone(work, manifest, func() {})
	},
		Entry("of a variable", podSpec("env: [{name: A, value: a}]", ""),
			"{op: replace, path: "+container+"/env/0, value: {name: A, valueFrom: {configMapKeyRef: {name: other, key: a}}}}",
			"{.spec.template.spec.containers[0].env}", `[{"name":"A","value":"a"}]`),
		Entry("of an empty variable", podSpec("env: [{name: A, value: ''}]", ""),
			"{op: add, path: "+container+"/env/0/valueFrom, value: {configMapKeyRef: {name: other, key: a}}}",
			"{.spec.template.spec.containers[0].env}", `[{"name":"A"}]`),
		Entry("of a volume", podSpec("", "volumes: [{name: v, emptyDir: {}}]"), "{op: replace, path: "+pod+"/volumes/0, value: {name: v, hostPath: {path: /}}}",
			"{.spec.template.spec.volumes}", `[{"emptyDir":{},"name":"v"}]`),
		Entry("of a probe", probed, "{op: replace, path: "+container+"/livenessProbe, value: {tcpSocket: {port: 80}}}",
			"{..livenessProbe.httpGet.port}{..livenessProbe.tcpSocket}", "80"),
		Entry("of a strategy", workload("Deployment", "web", "app:1", "strategy: {type: Recreate}"),
			"{op: replace, path: /spec/strategy, value: {type: RollingUpdate}}", "{.spec.strategy}", `{"type":"Recreate"}`),
		Entry("of a disruption budget", manifest("policy/v1", "PodDisruptionBudget", "web", "spec: {minAvailable: 1}"),
			"{op: replace, path: /spec, value: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}}",
			"{.spec}", `{"minAvailable":1,"unhealthyPodEvictionPolicy":"AlwaysAllow"}`),
	)

	DescribeTable("lets the rest follow a revision", func(before, after, operations, path, value string) {
		work := s.installed("w", before, strategy)
		s.patch("console", before, operations)
		s.revise(work, after, strategy)
		s.becomes(after, path, value)
		s.leftAlone(work, after, func() {})
	},
		Entry("to Recreate", deployment("web", "app:1", 1), workload("Deployment", "web", "app:1", "strategy: {type: Recreate}"), "",
			"{.spec.strategy}", `{"type":"Recreate"}`),
		Entry("to OnDelete", workload("StatefulSet", "db", "app:1", ""), workload("StatefulSet", "db", "app:1", "updateStrategy: {type: OnDelete}"), "",
			"{.spec.updateStrategy}", `{"type":"OnDelete"}`),
		Entry("without a service account", podSpec("", "serviceAccountName: app"), podSpec("", ""), "",
			"{.spec.template.spec.serviceAccountName}{.spec.template.spec.serviceAccount}", ""),
		Entry("of a service account under its old name", podSpec("", "serviceAccount: one"), podSpec("", "serviceAccount: two"), "",
			"{.spec.template.spec.serviceAccountName}", "two"),
		Entry("without a probe that another writer tuned", probed, podSpec("", ""), "{op: add, path: "+container+"/livenessProbe/timeoutSeconds, value: 9}",
			"{.spec.template.spec.containers[0].livenessProbe}", ""),
	)

	crd := widgetCRDWith(`properties: {address: {type: string}, inline: {type: string}, url: {type: string}},
 x-kubernetes-validations: [{rule: "has(self.inline) != has(self.url)"}]`)

	It("finds the other side in a custom resource, and keeps what else a controller wrote", func() {
		w := widget("inline: stated")
		work := s.applied("w", crd, w, strategy)
		s.edit("operator", w, "{spec: {address: allocated}}")
		s.edit("console", w, "{spec: {inline: null, url: elsewhere}}")
		s.becomes(w, "{.spec}", `{"address":"allocated","inline":"stated"}`)
		s.succeeds(work)
		Expect(strings.Join(s.events(), "\n")).NotTo(ContainSubstring("WorkFailed"))
	})

	It("recreates no custom resource because one question about the other side has failed", func() {
		stating := func(text string) string {
			return with(widget("inline: "+text), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		w, proxy := stating("one"), s.spokeViaProxy()
		work := s.applied("w", crd, w, strategy)
		s.stop()
		s.edit("operator", w, "{spec: {address: allocated}}")
		s.edit("console", w, "{spec: {inline: null, url: elsewhere}}")
		failed := failOnce(proxy, http.StatusInternalServerError, func(call *fleet.Call) bool {
			return call.Verb == "update" && call.HTTP.URL.Query().Has("dryRun") && !bodyHas(call, "elsewhere")
		})
		s.revise(work, crd, stating("two"), strategy)
		s.start()
		s.succeeds(work)
		Expect(failed()).To(BeTrue())
		Expect(s.field(w, "{.spec}")()).To(Equal(`{"address":"allocated","inline":"two"}`))
	})
}
