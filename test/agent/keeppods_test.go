package agent_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// provision does what a storage driver would to claims.
func (s *scene) provision(status string, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		patch := client.RawPatch(types.MergePatchType, s.json("{status: {phase: Bound, "+status+"}}"))
		Expect(s.spoke.Client.Status().Patch(s.ctx, s.object(claim(name)), patch)).To(Succeed())
	}
}

func (s *scene) keepPodsSpecs() {
	const (
		recreate  = "annotations: {bespoke.dev/on-immutable: recreate}"
		requested = "{.spec.resources.requests.storage}"
		ownerUID  = "{.metadata.ownerReferences[*].uid}"
	)
	db := statefulSet("db", "")
	update, apply := configured("statefulsets.apps", "updateStrategy: {type: Update}"), serverSide("statefulsets.apps", "")
	served := func(service, fields string) string {
		return with(statefulSet("db", "serviceName: "+service+", "+fields), recreate)
	}
	class := func(expands string) string {
		return manifest("storage.k8s.io/v1", "StorageClass", "$ns", "provisioner: example.com/disk, allowVolumeExpansion: "+expands)
	}
	sized := func(size string) string {
		return statefulSet("db", "replicas: 2, "+strings.Replace(claimTemplate, "storage: 1Gi}}", "storage: "+size+"}}, storageClassName: $ns", 1))
	}
	bind := func() { s.provision("capacity: {storage: 1Gi}", "data-db-0", "data-db-1") }

	DescribeTable("has the new one adopt the pods and claims",
		func(strategy string) {
			work := s.applied("w", served("one", "replicas: 2, "+claimTemplate), strategy)
			same := s.unmoved(uid, pod("db-0"), pod("db-1"), claim("data-db-0"), claim("data-db-1"))
			s.revise(work, served("two", "replicas: 2, "+claimTemplate), strategy)
			s.succeeds(work)
			Expect(s.field(db, "{.spec.serviceName}")()).To(Equal("two"))
			s.becomes(pod("db-1"), ownerUID, s.field(db, uid)())
			same()
			s.remove(work)
			s.goes(pod("db-1"))
		},
		Entry("under Update", update),
		Entry("under ServerSideApply", apply),
	)

	DescribeTable("keeps an autoscaler's pods and a restart's, also if the agent stops between deleting and creating",
		func(strategy, fields string) {
			work := s.applied("w", served("one", fields), strategy)
			s.scale("autoscaler", db, 3)
			s.edit("kubectl-rollout", db, "{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: then}}}}}")
			Eventually(func() bool {
				return s.field(db, "{.status.observedGeneration} {.status.updatedReplicas} {.status.readyReplicas} {.status.currentRevision}")() ==
					s.field(db, "{.metadata.generation} 3 3 {.status.updateRevision}")()
			}).Should(BeTrue())
			same, release := s.unmoved(uid, pod("db-0"), pod("db-1"), pod("db-2")), s.linger(db)

			s.revise(work, served("two", fields), strategy)
			s.reports(work, "Progressing", "True", "it is terminating, held by the finalizer example.com/linger")
			s.stop()
			s.becomes(db, "{.metadata.finalizers}", `["example.com/linger"]`)
			release()
			s.goes(db)
			s.start()
			s.succeeds(work)
			s.revise(work, with(served("two", fields), "labels: {release: two}"), strategy)
			s.succeeds(work)
			same()
			Expect(s.appliedWorks(work)()[0].Annotations["bespoke.dev/record"]).NotTo(ContainSubstring("recreation"))
		},
		Entry("under Update", update, "replicas: 1"),
		Entry("under Update, with no stated replicas", update, ""),
		Entry("under ServerSideApply, with no stated replicas", apply, ""),
		Entry("under ServerSideApply, with ignored replicas",
			serverSide("statefulsets.apps", "ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.spec.replicas]}]"), "replicas: 1"),
	)

	It("doesn't create the new one for a revision that arrives in between and would strand the pods", func() {
		work := s.applied("w", served("one", ""))
		same, release := s.unmoved(uid, pod("db-0")), s.linger(db)
		s.revise(work, served("two", ""))
		s.reports(work, "Progressing", "True", "it is terminating")
		s.becomes(db, "{.metadata.finalizers}", `["example.com/linger"]`)
		s.revise(work, strings.ReplaceAll(served("two", ""), "app: db", "app: other"))
		s.reports(work, "Progressing", "True", "it is terminating")
		release()
		s.reports(work, "Applied", "False", "no longer matches pod db-0")
		s.revise(work, served("one", ""))
		s.succeeds(work)
		same()
	})

	Describe("when the work lets go of it in between", func() {
		fields := "replicas: 2, " + claimTemplate
		revisions := func() []appsv1.ControllerRevision {
			var list appsv1.ControllerRevisionList
			Expect(s.spoke.Client.List(s.ctx, &list, client.InNamespace(s.ns))).To(Succeed())
			return list.Items
		}
		// interrupt returns once the pods have lost their owner. The old StatefulSet goes when release is called.
		interrupt := func() (work *workv1.ManifestWork, release func()) {
			GinkgoHelper()
			work = s.installed("w", served("one", fields))
			s.becomes(db, "{.status.readyReplicas}", "2")
			release = s.linger(db)
			s.revise(work, served("two", fields))
			s.becomes(db, "{.metadata.finalizers} {.metadata.deletionGracePeriodSeconds}", `["example.com/linger"] 0`)
			return work, release
		}
		allGo := func() {
			GinkgoHelper()
			for _, object := range []string{db, pod("db-0"), pod("db-1")} {
				s.goes(object)
			}
			Eventually(revisions).Should(BeEmpty())
		}
		isRestored := func() {
			GinkgoHelper()
			s.becomes(db, "{.spec.serviceName} {.status.readyReplicas} {.status.updatedReplicas}{.metadata.deletionTimestamp}", "one 2 2")
			s.becomes(pod("db-1"), ownerUID, s.field(db, uid)())
		}

		It("deletes the pods and revisions with the work, but no claim and no other pod", func() {
			work, release := interrupt()
			s.create(with(manifest("v1", "Pod", "db-tool", "spec: {containers: [{name: app, image: 'app:1'}]}"), "labels: {app: db}"))
			same := s.unmoved(uid, claim("data-db-0"), claim("data-db-1"), pod("db-tool"))
			s.stop()
			release()
			s.withdraw(work)
			s.start()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			allGo()
			same()
		})

		It("deletes them when it is dropped, also after the new one has failed", func() {
			work, release := interrupt()
			s.revise(work, strings.ReplaceAll(served("two", fields), "app: db", "app: other"))
			s.reports(work, "Progressing", "True", "it is terminating")
			release()
			s.reports(work, "Applied", "False", "no longer matches pod db-0")
			s.revise(work, configMap("a", ""))
			s.succeeds(work)
			allGo()
		})

		It("leaves them running, with the claim that they mount, if it is marked to keep", func() {
			mounting := func(service string) string {
				return strings.Replace(served(service, fields), "containers:", "volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}], containers:", 1)
			}
			work := s.installed("w", mounting("one"), claim("shared"))
			s.becomes(db, "{.status.readyReplicas}", "2")
			same, release := s.unmoved(uid, pod("db-0"), pod("db-1"), claim("shared")), s.linger(db)
			s.revise(work, mounting("two"), claim("shared"))
			s.becomes(db, "{.metadata.finalizers} {.metadata.deletionGracePeriodSeconds}", `["example.com/linger"] 0`)
			s.revise(work, strings.Replace(mounting("two"), "recreate}", `recreate, bespoke.dev/keep: "true"}`, 1), claim("shared"))
			s.withdraw(work)
			s.reports(work, "Deleting", "True", "example.com/linger")
			release()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			isRestored()
			Expect(s.field(db, `{.metadata.labels.bespoke\.dev/left}`+ownerUID)()).To(Equal("true"))
			same()
		})

		It("deletes them with the work if the agent may not list ControllerRevisions", func() {
			s.spokeViaProxy().Intercept(denying("controllerrevisions"))
			work, release := interrupt()
			s.withdraw(work)
			s.reports(work, "Deleting", "True", "example.com/linger")
			release()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			allGo()
		})

		It("leaves them running if the old one gets another tool's mark to keep", func() {
			work, release := interrupt()
			same := s.unmoved(uid, pod("db-0"), pod("db-1"))
			s.edit("by-hand", db, "{metadata: {annotations: {helm.sh/resource-policy: keep}}}")
			s.withdraw(work)
			s.reports(work, "Deleting", "True", "example.com/linger")
			release()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			isRestored()
			same()
		})

		It("leaves them running if the work orphans it", func() {
			work, release := interrupt()
			same := s.unmoved(uid, pod("db-0"), pod("db-1"))
			s.amend(work, orphaning())
			s.withdraw(work)
			s.reports(work, "Deleting", "True", "example.com/linger")
			release()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			isRestored()
			Expect(s.field(db, ownerUID)()).To(BeEmpty())
			same()
		})

		It("passes them to another work that lists it, and deletes them with that", func() {
			work, release := interrupt()
			same := s.unmoved(uid, pod("db-0"), pod("db-1"))
			heir := s.submit("heir", served("two", fields), policy("dependsOn: [{name: missing}]"))
			s.reports(heir, "Progressing", "True WaitingForDependency")
			s.withdraw(work)
			s.reports(work, "Deleting", "True", "example.com/linger")
			release()
			Eventually(s.latest).WithArguments(work).Should(BeNil())
			isRestored()
			same()
			s.remove(heir)
			allGo()
		})
	})

	DescribeTable("refuses a change that would strand the pods, and makes it once there are none",
		func(change func(string) string, reason string) {
			work := s.applied("w", served("one", "replicas: 1"))
			same := s.unmoved(uid, db, pod("db-0"))
			s.revise(work, change(served("one", "replicas: 1")))
			s.reports(work, "Applied", "False", "it is not recreated", reason)
			same()
			s.revise(work, served("one", "replicas: 0"))
			s.goes(pod("db-0"))
			s.revise(work, change(served("one", "replicas: 1")))
			s.succeeds(work)
		},
		Entry("a selector", func(set string) string { return strings.ReplaceAll(set, "app: db", "app: other") }, "selector doesn't match pod db-0"),
		Entry("a new claim template", func(set string) string { return strings.Replace(set, "replicas: 1", "replicas: 1, "+claimTemplate, 1) }, "new template data"),
	)

	DescribeTable("grows the claims without an annotation, and succeeds only once the volumes have grown",
		func(strategy string) {
			s.create(class("true"))
			work := s.applied("w", sized("1Gi"), strategy)
			// A scale-down left the first of these, and the second is another StatefulSet's.
			for _, name := range []string{"data-db-7", "data-db-1-0"} {
				s.create(strings.Replace(claim(name), "spec: {", "spec: {storageClassName: $ns, ", 1))
			}
			s.provision("capacity: {storage: 1Gi}", "data-db-0", "data-db-1", "data-db-7", "data-db-1-0")
			same := s.unmoved(uid, pod("db-0"), pod("db-1"), claim("data-db-0"))

			s.revise(work, sized("2Gi"), strategy)
			s.reports(work, "Progressing", "True Applying", "claim data-db-0 has 1Gi of 2Gi")
			for name, size := range map[string]string{"data-db-0": "2Gi", "data-db-1": "2Gi", "data-db-7": "2Gi", "data-db-1-0": "1Gi"} {
				Expect(s.field(claim(name), requested)()).To(Equal(size), name)
			}
			s.restart()
			s.provision("capacity: {storage: 2Gi}", "data-db-0")
			s.provision("allocatedResourceStatuses: {storage: ControllerResizeInfeasible}", "data-db-1")
			s.reports(work, "Degraded", "True", "failed to grow", "claim data-db-1")
			s.provision("capacity: {storage: 2Gi}, allocatedResourceStatuses: null", "data-db-1")
			s.succeeds(work)
			Expect(s.field(db, "{.spec.volumeClaimTemplates[0].spec.resources.requests.storage}")()).To(Equal("2Gi"))
			same()
		},
		Entry("under Update", update),
		Entry("under ServerSideApply", apply),
	)

	It("says why claims can't grow, and changes nothing until all can", func() {
		s.create(class("false"))
		s.empower(`{apiGroups: [apps], resources: [statefulsets], verbs: [get, create, update, patch, delete]}`)
		work := s.applied("w", sized("1Gi"), asRobot())
		sameSet, sameClaim := s.unmoved(uid, db), s.unmoved(requested, claim("data-db-0"))
		// Each attempt is a new generation, so that the spec needn't wait for a retry.
		attempt := func(size string, reason ...string) {
			GinkgoHelper()
			s.revise(work, sized(size), asRobot())
			s.reports(work, "Applied", "False", reason...)
		}
		attempt("500Mi", "claim data-db-0 has 1Gi and can't shrink to 500Mi")
		attempt("2Gi", "claim data-db-0 can't grow to 2Gi until it is bound")
		bind()
		attempt("3Gi", "claim data-db-0 can't grow to 3Gi", "the executor")
		s.empower(`{apiGroups: [apps, ""], resources: [statefulsets, persistentvolumeclaims], verbs: [get, create, update, patch, delete]}`)
		attempt("4Gi", "claim data-db-0 can't grow to 4Gi", "must support resize")
		s.edit("by-hand", claim("data-db-1"), "{metadata: {annotations: {bespoke.dev/paused-until: until further notice}}}")
		s.edit("by-hand", class(""), "{allowVolumeExpansion: true}")
		attempt("5Gi", "claim data-db-1 can't grow to 5Gi", "paused")
		sameSet()
		sameClaim()
	})

	It("asks for the annotation when more than the size changes, or the pods would restart", func() {
		s.create(class("true"))
		work := s.applied("w", sized("1Gi"))
		bind()
		sameSet, sameClaim := s.unmoved(uid, db), s.unmoved(requested, claim("data-db-0"))
		s.revise(work, strings.Replace(sized("2Gi"), "replicas: 2", "replicas: 2, serviceName: two", 1))
		s.reports(work, "Applied", "False", "invalid: spec")
		s.edit("injector", db, "{spec: {template: {metadata: {annotations: {mesh: x}}}}}")
		s.revise(work, sized("2Gi"))
		s.reports(work, "Applied", "False", "bespoke.dev/on-immutable", ".spec.template.metadata.annotations.mesh")
		sameSet()
		sameClaim()
	})
}
