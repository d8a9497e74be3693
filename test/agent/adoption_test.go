package agent_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/apply/fields"
)

// install creates an object as the given field manager.
func (s *scene) install(manager, manifest string) {
	GinkgoHelper()
	Expect(s.spoke.Client.Create(s.ctx, s.object(manifest), client.FieldOwner(manager))).To(Succeed())
}

// installServerSide applies an object as the given field manager.
func (s *scene) installServerSide(manager, manifest string) {
	GinkgoHelper()
	Expect(s.spoke.Client.Apply(s.ctx, client.ApplyConfigurationFromUnstructured(s.object(manifest)), client.FieldOwner(manager))).To(Succeed())
}

func (s *scene) adoptionSpecs() {
	secret := func(body string) string { return manifest("v1", "Secret", "s", body) }
	const generated = "stringData: {generated: x}"
	update, apply := configured("secrets", "updateStrategy: {type: Update}"), serverSide("secrets", "force: true")

	It("removes what the installer stated, keeps what a controller wrote, and lists the changes", func() {
		cm := configMap("a", "v: new")
		s.install("argocd-controller", configMap("a", "v: old, stale: x"))
		s.edit("argocd-server", cm, "{data: {filled: x}}")
		s.applied("w", cm)
		Expect(s.field(cm, data)()).To(Equal(`{"filled":"x","v":"new"}`))
		Eventually(s.events).Should(ConsistOf(s.expand("Adopted: Work $ns-w adopted the object and changed .data.stale, .data.v")))
	})

	DescribeTable("announces an adoption without a Secret's values",
		func(strategy, ending string) {
			s.install("helm", secret("stringData: {password: old}"))
			s.applied("w", secret("stringData: {password: new}"), configured("secrets", "updateStrategy: "+strategy))
			Eventually(s.events).Should(ConsistOf(s.expand("Adopted: Work $ns-w adopted the object and changed " + ending)))
		},
		Entry("under Update", "{type: Update}", ".data.password"),
		Entry("under ServerSideApply", "{type: ServerSideApply, serverSideApply: {force: true}}", ".data.password"),
		Entry("under CreateOnly", "{type: CreateOnly}", "none of its content"),
	)

	DescribeTable("keeps a Secret's key that no work wrote, through every strategy and a handover",
		func(install func()) {
			install()
			work := s.submit("w", secret(""))
			s.succeeds(work)
			for _, parts := range [][]string{
				{secret("stringData: {ours: x}"), update}, {secret(""), update},
				{secret("stringData: {ours: x}"), update}, {secret(""), apply},
				{secret("stringData: {ours: x}"), apply}, {secret(""), apply},
				{secret("data: {}"), serverSide("secrets", "ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.data]}]")},
				{secret(""), apply}, {secret("data: {}"), update}, {secret("stringData: {ours: x}"), apply},
			} {
				s.revise(work, parts...)
				s.succeeds(work)
				Expect(fields.ForeignKeys(s.live(secret("")))).To(Equal([]string{"generated"}), "after %v", parts)
			}
			s.applied("winner", secret(""), serverSide("secrets", "fieldManager: work-agent-winner"), tier(1))
			Expect(s.field(secret(""), data)()).To(Equal(`{"generated":"eA=="}`))
			Expect(s.scrape()).To(ContainElement("bespoke_drift_repairs_total 0"))
		},
		Entry("from a controller", func() {
			s.install("kubectl-create", secret(""))
			s.edit("argocd-server", secret(""), "{"+generated+"}")
		}),
		Entry("from kubectl", func() { s.install("kubectl-create", secret(generated)) }),
		Entry("from stringData that Helm applied", func() { s.installServerSide("helm", secret(generated)) }),
		Entry("without managed fields", func() {
			s.install("helm", secret(generated))
			s.edit("by-hand", secret(""), "{metadata: {managedFields: [{}]}}")
		}),
	)

	DescribeTable("drops a key that the manifest stated, though the Secret had that value before",
		func(install func(string)) {
			install(secret("stringData: {a: x, generated: x}"))
			work := s.applied("w", secret("stringData: {a: x}"))
			s.revise(work, secret(""))
			s.succeeds(work)
			Expect(s.field(secret(""), data)()).To(Equal(`{"generated":"eA=="}`))
		},
		Entry("from stringData that Helm applied", func(manifest string) { s.installServerSide("helm", manifest) }),
		Entry("without managed fields", func(manifest string) {
			s.install("helm", manifest)
			s.edit("by-hand", manifest, "{metadata: {managedFields: [{}]}}")
		}),
	)

	It("keeps keys that are added later with kubectl, unless a ConfigMap's manifest states keys", func() {
		empty, stated := configMap("empty", ""), configMap("stated", "v: x")
		s.applied("w", secret("stringData: {a: x}"), empty, stated)
		s.edit("kubectl-patch", secret(""), "{stringData: {added: x}}")
		s.edit("kubectl-patch", empty, "{data: {added: x}, binaryData: {blob: eA==}}")
		s.edit("kubectl-patch", stated, "{data: {added: x}}")
		s.becomes(stated, data, `{"v":"x"}`)
		s.stays(secret(""), data, `{"a":"eA==","added":"eA=="}`)
		Expect(s.field(empty, data+"{.binaryData}")()).To(Equal(`{"added":"x"}{"blob":"eA=="}`))
	})

	It("drops what OCM's agent wrote in Singleton mode", func() {
		s.stop()
		work := s.submit("w", secret("stringData: {a: x}"))
		s.asStockAgent(work).put("registration-operator", "secrets", secret("stringData: {a: x, dropped: x}"))
		s.start()
		s.becomes(secret(""), data, `{"a":"eA=="}`)
		Eventually(s.events).Should(ConsistOf(HaveSuffix("adopted the object and changed .data.dropped")))
	})

	It("doesn't recreate a Secret for a new type while that would lose a key", func() {
		work := s.applied("w", secret("stringData: {username: x}"))
		s.edit("operator", secret(""), "{"+generated+"}")
		same := s.unmoved(uid+data, secret(""))
		s.revise(work, secret("type: kubernetes.io/basic-auth, stringData: {username: x}"))
		s.reports(work, "Applied", "False", "keys that no work wrote (generated)", "another name")
		same()
		s.edit("operator", secret(""), "{data: {generated: null}}")
		s.becomes(secret(""), "{.type}", "kubernetes.io/basic-auth")
	})

	DescribeTable("doesn't recreate an immutable object with a key that no work wrote",
		func(kind, before, after, strategy string) {
			object := func(body string) string {
				return with(manifest("v1", kind, "s", "immutable: true, "+body), "annotations: {bespoke.dev/on-immutable: recreate}")
			}
			s.install("helm", object(before))
			same := s.unmoved(uid+data, object(""))
			work := s.submit("w", strings.Replace(object(after), "immutable: true", "immutable: false", 1), strategy)
			s.reports(work, "Applied", "False", "keys that no work wrote (generated)")
			same()
		},
		Entry("a Secret", "Secret", "stringData: {a: x, generated: x}", "stringData: {a: z}", update),
		Entry("a Secret whose placeholder is ignored", "Secret", generated, "data: {generated: eg==}",
			serverSide("secrets", "force: true, ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.data.generated]}]")),
		Entry("a ConfigMap whose manifest states no key", "ConfigMap", "data: {generated: x}", "", update),
	)
}
