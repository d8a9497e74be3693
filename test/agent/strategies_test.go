package agent_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func (s *scene) strategySpecs() {
	const managers = `{range .metadata.managedFields[*]}{.manager}/{.operation} {end}`

	It("applies server-side under the named manager, and leaves other writers' fields", func() {
		cm, strategy := configMap("a", "one: x, two: x"), serverSide("configmaps", "fieldManager: work-agent-shop")
		work := s.applied("w", cm, strategy)
		Expect(s.field(cm, managers)()).To(Equal("work-agent-shop/Apply "))
		Expect(s.field(cm, owners)()).To(HaveSuffix(work.Name))
		s.edit("kubectl-edit", cm, "{data: {theirs: x}}")
		s.revise(work, configMap("a", "one: x"), strategy)
		s.becomes(cm, data, `{"one":"x","theirs":"x"}`)
		s.remove(work)
		s.goes(cm)
	})

	It("reports a field conflict without forcing, until the other writer lets go or force is set", func() {
		cm := configMap("a", "v: ours")
		work := s.applied("w", cm, serverSide("configmaps", ""))
		s.edit("rival", cm, "{data: {v: theirs}}")
		s.reports(work, "Applied", "False", "rival", ".data.v")
		s.stays(cm, data, `{"v":"theirs"}`)
		s.edit("rival", cm, "{data: null}")
		s.becomes(cm, data, `{"v":"ours"}`)
		s.succeeds(work)

		s.revise(work, cm, serverSide("configmaps", "force: true"))
		s.succeeds(work)
		s.edit("rival", cm, "{data: {v: theirs}}")
		s.becomes(cm, data, `{"v":"ours"}`)
	})

	DescribeTable("exempts only the ignored fields from changes and from repair",
		func(selector string) {
			app := deployment("web", "app:1", 2)
			strategy := serverSide("deployments.apps", "force: true, ignoreFields: [{condition: OnSpokePresent, "+selector+"}]")
			work := s.applied("w", app, strategy)
			s.revise(work, deployment("web", "app:2", 3), strategy)
			s.becomes(app, image+" "+replicas, "app:2 2")
			s.edit("kubectl-edit", app, `{spec: {replicas: 1, template: {spec: {containers: [{name: app, image: "edited:1"}]}}}}`)
			s.becomes(app, image+" "+replicas, "app:2 1")
			Expect(s.field(app, `{.metadata.annotations.open-cluster-management\.io/config-spec-hash}`)()).To(HaveLen(32))
		},
		Entry("by JSONPath", "jsonPaths: [.spec.replicas]"),
		Entry("by JSON Pointer", "jsonPointers: [/spec/replicas, /spec/nothing/here]"),
		Entry("by jq", "jqPathExpressions: [.spec.replicas]"),
	)

	It("writes an OnSpokeChange field only when the manifest changes", func() {
		cm := configMap("a", "tuned: one, fixed: one")
		strategy := serverSide("configmaps", "force: true, ignoreFields: [{condition: OnSpokeChange, jsonPaths: [.data.tuned]}]")
		work := s.applied("w", cm, strategy)
		s.edit("kubectl-edit", cm, "{data: {tuned: local, fixed: local}}")
		s.becomes(cm, data, `{"fixed":"one","tuned":"local"}`)
		s.revise(work, configMap("a", "tuned: two, fixed: one"), strategy)
		s.becomes(cm, data, `{"fixed":"one","tuned":"two"}`)
	})

	DescribeTable("fails the manifest for a bad ignoreFields selector",
		func(selector, cause string) {
			work := s.submit("w", configMap("a", "v: x"), manifest("v1", "Secret", "other", ""), serverSide("configmaps", "ignoreFields: [{condition: OnSpokePresent, "+selector+"}]"))
			Eventually(s.manifestCondition(work, "a", "Applied")).Should(And(HavePrefix("False AppliedManifestSSAIgnoreFieldError"), ContainSubstring(cause)))
			Expect(s.manifestCondition(work, "other", "Applied")()).To(HavePrefix("True"))
		},
		Entry("a JSONPath that doesn't parse", `jsonPaths: [".data[.v"]`, ".data[.v"),
		Entry("a pointer without a slash", "jsonPointers: [data]", "slash"),
		Entry("jq that never ends", `jqPathExpressions: ["def f: f; f"]`, "limit"),
	)

	It("carries field ownership along when the strategy or the manager changes", func() {
		cm := with(configMap("a", "a: x, b: x, c: x, d: x"), "labels: {old: x}")
		work := s.applied("w", cm)
		same := s.unmoved(uid+owners, cm)
		s.revise(work, configMap("a", "a: z, b: x, c: x"), serverSide("configmaps", ""))
		s.becomes(cm, data+"{.metadata.labels}", `{"a":"z","b":"x","c":"x"}`)
		s.revise(work, configMap("a", "a: x, b: x"), serverSide("configmaps", "fieldManager: work-agent-two"))
		s.becomes(cm, data, `{"a":"x","b":"x"}`)
		s.revise(work, configMap("a", "a: x"))
		s.becomes(cm, data+managers, `{"a":"x"}work-agent/Update `)
		same()
	})

	It("removes its owner reference from a server-side object that becomes an orphan", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		s.revise(work, cm, serverSide("configmaps", ""), orphaning())
		s.becomes(cm, owners, "")
	})

	It("only creates under CreateOnly, again after a deletion, and owns what was there", func() {
		cm, found := configMap("a", "v: seed"), configMap("found", "v: seed")
		strategy := configured("configmaps", "updateStrategy: {type: CreateOnly}")
		s.create(configMap("found", "v: local"))
		work := s.applied("w", cm, found, strategy)
		s.edit("kubectl-edit", cm, "{data: {v: local}}")
		s.revise(work, configMap("a", "v: later"), found, strategy)
		s.succeeds(work)
		Expect(s.field(cm, data)() + s.field(found, data)()).To(Equal(strings.Repeat(`{"v":"local"}`, 2)))
		s.delete(cm)
		s.becomes(cm, data, `{"v":"later"}`)
		s.remove(work)
		s.goes(found)
	})

	It("tells a work that reads an object about each of another work's writes", func() {
		reader := s.submit("reader", configMap("a", ""), configured("configmaps",
			"updateStrategy: {type: ReadOnly}, feedbackRules: [{type: JSONPaths, jsonPaths: [{name: v, path: .data.v}]}]"))
		writer := s.applied("writer", configMap("a", ""))
		for _, value := range strings.Fields("one two three four five six") {
			s.revise(writer, configMap("a", "v: "+value))
			Eventually(s.feedback(reader, "a")).Should(ContainSubstring(value))
		}
	})

	It("judges the health of a ReadOnly object", func() {
		s.config.Health.Patience = time.Second
		s.restart()
		app := deployment("web", "app:1", 1)
		s.create(deployment("web", "unpullable:1", 1))
		work := s.submit("w", app, configured("deployments.apps", "updateStrategy: {type: ReadOnly}"))
		s.reports(work, "Degraded", "True", "deployments.apps $ns/web", "unpullable")
		s.edit("by-hand", app, `{spec: {template: {spec: {containers: [{name: app, image: "app:2"}]}}}}`)
		s.succeeds(work)
	})

	It("never writes a ReadOnly object, and reports on it", func() {
		cm := configMap("a", "v: ours")
		work := s.submit("w", cm, configured("configmaps", "updateStrategy: {type: ReadOnly}, feedbackRules: [{type: JSONPaths, jsonPaths: [{name: v, path: .data.v}]}]"))
		s.reports(work, "Applied", "True")
		s.reports(work, "Available", "False")
		s.create(configMap("a", "v: theirs"))
		untouched := s.unmoved(version, cm)
		Eventually(s.feedback(work, "a")).Should(ContainSubstring("theirs"))
		s.remove(work)
		untouched()
	})
}
