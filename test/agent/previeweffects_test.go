package agent_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/test/must"
)

// previewEffectSpecs are about what is easy to miss in a plan, or to get wrong.
func (s *scene) previewEffectSpecs() {
	cm := configMap("cm", "")

	It("shows that a hook deletes somebody's object", func() {
		s.create(configMap("cm", "v: theirs"))
		parts := []string{configMap("own", ""), helmHook("pre-install", "helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'", configMap("cm", "v: ours"))}
		result := s.preview("w", parts...)
		s.applied("w", parts...)
		s.goes(cm)
		Expect(actions(result)).To(ContainElement("deleted cm"), plan(result))
	})

	It("shows the restart of a recreated StatefulSet that loses a template field", func() {
		db := func(service, env string) string {
			return with(strings.Replace(workload("StatefulSet", "db", "app:1", "replicas: 1, serviceName: "+service), "name: app,", "name: app, "+env, 1), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		work := s.applied("w", db("a", "env: [{name: DEBUG, value: x}],"))
		before := s.field(pod("db-0"), uid)()
		result := s.preview("w", db("b", ""))
		s.revise(work, db("b", ""))
		Eventually(s.field(pod("db-0"), uid)).ShouldNot(Or(Equal(before), Equal(absent)))
		Expect(actions(result)).To(ConsistOf("recreated db restarts"), plan(result))
	})

	It("masks a generated value that the change replaces", func() {
		token := func(v string) string {
			return helmBundle(chartFiles(chartObject("ConfigMap", "token", `data: {v: "`+v+`"}`)), "")
		}
		s.applied("w", token("{{ randAlphaNum 20 }}"))
		generated := s.field(configMap("token", ""), "{.data.v}")()
		result := s.preview("w", token("see-the-secret"))
		Expect(plan(result)).NotTo(ContainSubstring(generated))
	})

	It("knows that a dropped Service frees its node port", func() {
		service := func(name string) string {
			return with(manifest("v1", "Service", name, "spec: {type: NodePort, ports: [{port: 80, nodePort: 30777}]}"), keep("false"))
		}
		work := s.applied("w", service("old"))
		result := s.preview("w", service("new"))
		s.revise(work, service("new"))
		s.succeeds(work)
		Expect(actions(result)).To(ConsistOf("deleted old", "created new"), plan(result))
	})

	It("shows a custom resource that moves to its CRD's new version as existing", func() {
		s.allowAll()
		work := s.applied("w", widgetCRD, widget("size: 1"))
		same := s.unmoved(uid, widget(""))
		parts := []string{
			strings.Replace(widgetCRD, "versions: [", "versions: [{name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}, ", 1),
			strings.Replace(widget("size: 2"), "/v1", "/v2", 1),
		}
		result := s.preview("w", parts...)
		s.revise(work, parts...)
		s.succeeds(work)
		same()
		Expect(actions(result)).To(ContainElement("changed w"), plan(result))
	})

	It("shows that a claim loses its mark to keep", func() {
		s.installed("w", with(claim("data"), keep("true")))
		s.catchUp()
		result := s.preview("w", with(claim("data"), keep("false")))
		Expect(result.Changes()).To(BeTrue(), plan(result))
	})

	It("shows the restart of a Deployment that is resumed", func() {
		work := s.applied("w", deployment("web", "app:1", 1))
		s.revise(work, workload("Deployment", "web", "app:2", "replicas: 1, paused: true"))
		s.reports(work, "Progressing", "True", "its rollout is paused")
		result := s.preview("w", workload("Deployment", "web", "app:2", "replicas: 1, paused: false"))
		Expect(actions(result)).To(ConsistOf("changed web restarts"), plan(result))
	})

	It("shows a key that a recreated ConfigMap loses", func() {
		frozen := func(v string) string {
			return with(manifest("v1", "ConfigMap", "frozen", "immutable: true, data: {"+v+"}"), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		s.applied("w", frozen("a: one, b: one"))
		Expect(plan(s.preview("w", frozen("a: one")))).To(ContainSubstring(".data.b"))
	})

	It("doesn't call a claim that grows adopted", func() {
		sized := func(size string) string {
			return statefulSet("db", "replicas: 1, "+strings.Replace(claimTemplate, "storage: 1Gi}}", "storage: "+size+"}}, storageClassName: $ns", 1))
		}
		s.create(manifest("storage.k8s.io/v1", "StorageClass", "$ns", "provisioner: example.com/disk, allowVolumeExpansion: true"))
		s.applied("w", sized("1Gi"))
		s.provision("capacity: {storage: 1Gi}", "data-db-0")
		result := s.preview("w", sized("2Gi"))
		Expect(actions(result)).To(ConsistOf("recreated db", "changed data-db-0"), plan(result))
	})

	It("says that an object passes to another executor's work, and no more", func() {
		s.empower(mayManageConfig)
		s.applied("admins", tier(2), configMap("cm", "v: admin"))
		own := s.applied("own", asRobot(), tier(1), configMap("cm", "v: robot"), configMap("x", ""))
		s.becomes(cm, value, "robot")
		result := s.preview("own", asRobot(), tier(1), configMap("x", ""))
		s.revise(own, asRobot(), tier(1), configMap("x", ""))
		s.becomes(cm, value, "admin")
		Expect(actions(result)).To(Equal([]string{"changed cm"}))
		Expect(plan(result)).NotTo(ContainSubstring("admin"))
	})

	It("shows the deletion of a work with many objects", func() {
		var parts []string
		for i := range 100 {
			parts = append(parts, configMap(fmt.Sprint("cm", i), ""))
		}
		work := s.applied("w", parts...)
		Expect(must.Get(s.ask(livediff.Change{Deleted: []string{work.Name}}, nil)).Summary()).To(Equal("100 deleted"))
	})
}
