package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	leftLabel = `{.metadata.labels.bespoke\.dev/left}`
	// deletedClaims are the fields of a StatefulSet whose claims go with it.
	deletedClaims = `persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
 volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
)

func keep(value string) string { return fmt.Sprintf("annotations: {bespoke.dev/keep: %q}", value) }

func emptySecret(name string) string { return manifest("v1", "Secret", name, "type: Opaque") }

// dataHolders has one object of each kind that can hold data. holdingData fills those that need it.
func dataHolders() []string {
	return []string{
		claim("data"), emptySecret("keys"), namespace("$ns-full"), widgetCRD,
		workload("StatefulSet", "db", "db:1", "replicas: 0, "+deletedClaims),
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $ns-volume},
 spec: {storageClassName: $ns, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: $ns}}}`,
	}
}

// holdingData applies a work with the dataHolders and more parts, and returns a check that the former stay.
func (s *scene) holdingData(more ...string) (work *workv1.ManifestWork, same func()) {
	GinkgoHelper()
	s.allowAll()
	work = s.installed("w", append(dataHolders(), more...)...)
	made := []string{in("$ns-full", claim("made-by-a-user")), widget("")}
	for _, object := range made {
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(object)) }).Should(Succeed())
	}
	s.edit("server", emptySecret("keys"), "{stringData: {signing: generated}}")
	return work, s.unmoved(uid, append(dataHolders(), made...)...)
}

// wasLeft waits until an object is safe from the garbage collector and says why it is still there.
func (s *scene) wasLeft(manifest, reason string) {
	GinkgoHelper()
	s.becomes(manifest, leftLabel+owners, "true")
	Expect(s.field(manifest, note("left-reason"))()).To(ContainSubstring(s.expand(reason)))
}

func (s *scene) allWereLeft(manifests []string) {
	GinkgoHelper()
	for _, manifest := range manifests {
		s.wasLeft(manifest, "is left on the cluster")
	}
}

// ownedBy makes a manifest the dependent of a live object.
func (s *scene) ownedBy(owner, manifest string) string {
	live := s.live(owner)
	return with(manifest, fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]", live.GetAPIVersion(), live.GetKind(), live.GetName(), live.GetUID()))
}

func (s *scene) dataSpecs() {
	cm, space := configMap("a", ""), namespace("$ns-data")

	It("leaves each such kind when a replica set's work goes, says so, and adopts it again in place", func() {
		work, same := s.holdingData(cm, ofSet("db"))
		s.remove(work)
		s.goes(cm)
		s.allWereLeft(dataHolders())
		Expect(s.scrape()).To(ContainElement(fmt.Sprint("bespoke_objects_left_total ", len(dataHolders()))))
		Eventually(s.events).Should(ContainElement(s.expand(
			`DataKept: secrets $ns/keys is left on the cluster: work $ns-w was deleted by its replica set, but it has keys that no work wrote (signing)`)))

		again := s.installed("renamed", append(dataHolders(), ofSet("renamed"))...)
		for _, object := range dataHolders() {
			s.becomes(object, leftLabel+note("left-reason")+owners, hubHash(s.hub.URL)+"-"+again.Name)
			Expect(s.live(object).GetLabels()).NotTo(HaveKey("bespoke.dev/left"))
		}
		same()
	})

	It("leaves each such kind when it is dropped", func() {
		work, same := s.holdingData(cm)
		s.revise(work, configMap("other", ""))
		s.goes(cm)
		s.allWereLeft(dataHolders())
		s.remove(work)
		same()
	})

	It("leaves each such kind when it is omitted, though its manifest gives the data up", func() {
		work, same := s.holdingData(cm, with(claim("scratch"), keep("false")))
		s.revise(work, append(dataHolders(), cm, with(claim("scratch"), keep("false")), overrideSet("set", "", `{name: none, omit: true, resources: [
 {resource: namespaces, name: "*"}, {group: apiextensions.k8s.io, resource: customresourcedefinitions, name: "*"},
 {resource: persistentvolumeclaims, namespace: $ns, name: "*"}, {resource: persistentvolumes, name: "*"}, {resource: secrets, namespace: $ns, name: "*"},
 {group: apps, resource: statefulsets, namespace: $ns, name: db}, {resource: configmaps, namespace: $ns, name: a}]}`))...)
		s.goes(cm)
		s.allWereLeft(append(dataHolders(), claim("scratch")))
		same()
	})

	It("deletes each such kind with a work that no replica set made", func() {
		work, _ := s.holdingData()
		s.withdraw(work)
		for _, object := range dataHolders() {
			Eventually(s.field(object, "{.metadata.deletionTimestamp}")).ShouldNot(BeEmpty())
		}
	})

	It("deletes the same kinds with a replica set's work while they hold none", func() {
		s.allowAll()
		token := in("$ns-data", with(manifest("v1", "Secret", "token", "type: kubernetes.io/service-account-token, stringData: {token: x}"),
			"annotations: {kubernetes.io/service-account.name: app}"))
		objects := []string{
			space, in("$ns-data", manifest("v1", "Secret", "stated", "stringData: {a: b}")), widgetCRD, widget(""), workload("StatefulSet", "db", "db:1", "replicas: 0"),
		}
		work := s.applied("w", append(objects, ofSet("db"))...)
		s.create(token)
		s.create(claim("unrelated"))
		s.withdraw(work)
		for _, object := range []string{objects[1], objects[2], objects[4]} {
			s.goes(object)
		}
		Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
	})

	It("leaves a Namespace in which a controller made a Secret", func() {
		work := s.applied("w", space, ofSet("db"))
		s.create(in("$ns-data", manifest("v1", "Secret", "tls", "stringData: {key: generated}")))
		s.remove(work)
		s.wasLeft(space, "it contains secrets $ns-data/tls")
	})

	It("leaves a custom resource that owns a claim through others, with its CRD, and deletes one that doesn't", func() {
		s.allowAll()
		database, plain, member := widget(""), manifest("$ns.example.com/v1", "Widget", "plain", ""), configMap("member", "")
		work := s.applied("w", widgetCRD, database, plain, ofSet("db"))
		s.create(s.ownedBy(database, member))
		s.create(s.ownedBy(member, claim("data")))
		same := s.unmoved(uid, widgetCRD, database, claim("data"))
		s.remove(work)
		s.wasLeft(database, "it owns persistentvolumeclaims $ns/data")
		s.wasLeft(widgetCRD, "which was left")
		Expect(s.live(plain)).To(BeNil())
		same()
	})

	It("leaves a Namespace with an instance for which its CRD was left", func() {
		s.allowAll()
		instance := in("$ns-data", widget(""))
		work := s.applied("w", widgetCRD, space, ofSet("db"))
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(instance)) }).Should(Succeed())
		same := s.unmoved(uid, instance)
		s.remove(work)
		s.wasLeft(space, "whose CRD was left")
		same()
	})

	It("leaves what the agent may not look into", func() {
		database := workload("StatefulSet", "db", "db:1", "replicas: 0")
		s.create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.$ns.example.com}, spec: {group: $ns.example.com,
 scope: Namespaced, names: {kind: Pool, plural: pools}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		pool := manifest("$ns.example.com/v1", "Pool", "p", "")
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(pool)) }).Should(Succeed())
		s.create(s.ownedBy(pool, claim("data")))
		work := s.applied("w", widgetCRD, database, space, ofSet("db"))
		s.remove(work)
		s.wasLeft(space, "whatever widgets.$ns.example.com there are")
		s.wasLeft(widgetCRD, "the agent can't tell (list widgets.$ns.example.com")
		s.wasLeft(database, "the agent can't tell (read the owner of persistentvolumeclaims $ns/data")
	})

	It("waits while it fails to look, and then decides", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		s.config.Spoke = proxy.Config
		s.restart()
		work := s.applied("w", space, ofSet("db"))
		same := s.unmoved(uid+owners, space)
		proxy.Intercept(failing("persistentvolumeclaims", http.StatusInternalServerError))
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "namespaces $ns-data can't be released: list persistentvolumeclaims")
		same()
		proxy.Pass()
		Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
	})

	It("moves a Namespace and a claim between works, though the drop comes first", func() {
		volume := in("$ns-data", claim("data"))
		from := s.installed("from", space, volume, cm)
		same := s.unmoved(uid, space, volume)
		s.revise(from, cm)
		s.allWereLeft([]string{space, volume})
		to := s.installed("to", space, volume)
		s.becomes(volume, leftLabel+owners, hubHash(s.hub.URL)+"-"+to.Name)
		same()
	})

	DescribeTable("takes the label off what it adopts", func(strategy string) {
		work := s.installed("w", claim("data"), ofSet("db"))
		s.remove(work)
		s.wasLeft(claim("data"), "volume")
		again := s.installed("again", claim("data"), configured("persistentvolumeclaims", "updateStrategy: {type: "+strategy+"}"))
		Expect(s.field(claim("data"), leftLabel+note("left-reason")+owners)()).To(Equal(hubHash(s.hub.URL) + "-" + again.Name))
	}, Entry(nil, "ServerSideApply"), Entry(nil, "CreateOnly"))

	It("looks for data neither when it applies nor when it deletes what can't hold any", func() {
		requests := s.requests()
		work := s.applied("w", space, workload("StatefulSet", "db", "db:1", "replicas: 0"), widgetCRD)
		s.remove(s.applied("stateless", cm, deployment("web", "app:1", 0), ofSet("web")))
		Expect(slices.DeleteFunc(requests(), func(r fleet.Request) bool {
			return !slices.Contains([]string{"persistentvolumeclaims", "secrets", "widgets"}, r.Resource)
		})).To(BeEmpty())
		s.succeeds(work)
	})
}

func (s *scene) markSpecs() {
	cm, other := configMap("a", ""), configMap("other", "")

	DescribeTable("leaves one that is marked to keep, with its Namespace", func(mark string) {
		space, inside := namespace("$ns-data"), in("$ns-data", cm)
		work := s.applied("w", space, with(inside, mark), other)
		same := s.unmoved(uid, space, inside)
		s.remove(work)
		s.goes(other)
		s.wasLeft(inside, "it is marked to keep")
		s.wasLeft(space, "configmaps $ns-data/a")
		same()
	},
		Entry("for Bespoke", keep("true")), Entry("for Helm", "annotations: {helm.sh/resource-policy: keep}"),
		Entry("for Argo CD", "annotations: {argocd.argoproj.io/sync-options: Prune=false}"),
		Entry("for Flux", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}"),
	)

	It("leaves the owner of a marked claim, and the volume of one", func() {
		s.allowAll()
		database, volume, bound := workload("StatefulSet", "db", "db:1", "replicas: 0"), dataHolders()[5], with(claim("bound"), keep("true"))
		work := s.installed("w", database, volume, bound)
		s.create(s.ownedBy(database, with(claim("data"), keep("true"))))
		s.edit("binder", volume, "{spec: {claimRef: {namespace: $ns, name: bound}}}")
		s.catchUp()
		same := s.unmoved(uid, claim("data"), volume)
		s.remove(work)
		s.wasLeft(database, "it owns persistentvolumeclaims $ns/data, which is marked to keep")
		s.wasLeft(volume, "it is bound to persistentvolumeclaims $ns/bound")
		same()
	})

	It("leaves the claim that a marked workload mounts", func() {
		database := strings.Replace(deployment("db", "db:1", 0), "containers:", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers:", 1)
		s.remove(s.installed("w", with(database, keep("true")), claim("data")))
		s.wasLeft(claim("data"), "it serves deployments.apps $ns/db")
	})

	DescribeTable("keeps the claim of a marked workload, and its volume, while a request fails", func(resource string, verbs ...string) {
		s.allowAll()
		database := strings.Replace(deployment("db", "db:1", 0), "containers:", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers:", 1)
		volume := dataHolders()[5]
		work := s.installed("w", with(database, keep("true")), claim("data"), volume)
		s.edit("binder", volume, "{spec: {claimRef: {namespace: $ns, name: data}}}")
		s.edit("binder", claim("data"), "{spec: {volumeName: "+s.live(volume).GetName()+"}}")
		same, proxy := s.unmoved(uid, claim("data"), volume), s.spokeViaProxy()
		s.stop()
		s.withdraw(work)
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == resource && slices.Contains(verbs, call.Verb) {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.start()
		s.deletionWaits(work, "can't be released")
		same()
		proxy.Pass()
		s.wasLeft(claim("data"), "it serves deployments.apps $ns/db")
		s.wasLeft(volume, "it is bound to persistentvolumeclaims $ns/data")
	},
		Entry("to leave the workload", "deployments", "patch", "update"),
		Entry("to read the workload", "deployments", "get", "list", "watch"),
		Entry("to leave the claim", "persistentvolumeclaims", "patch", "update"),
	)

	It("takes the work's other objects off the owners of one that it leaves", func() {
		operator, kept := deployment("operator", "app:1", 0), with(cm, keep("true"))
		work := s.applied("w", operator, kept)
		live := s.live(cm)
		live.SetOwnerReferences(append(live.GetOwnerReferences(), s.object(s.ownedBy(operator, other)).GetOwnerReferences()...))
		Expect(s.spoke.Client.Update(s.ctx, live)).To(Succeed())
		same := s.unmoved(uid, cm)
		s.revise(work, operator)
		s.wasLeft(cm, "marked to keep")
		s.remove(work)
		same()
	})

	It("leaves one that is marked only on the cluster", func() {
		work := s.applied("w", cm)
		s.edit("kubectl-annotate", cm, "{metadata: {"+keep("true")+"}}")
		s.catchUp()
		s.revise(work, other)
		s.wasLeft(cm, "dropped it, but it is marked to keep")
	})

	It("leaves one whose mark is in a manifest that is never written, also on eviction", func() {
		createOnly := configured("configmaps", "updateStrategy: {type: CreateOnly}")
		work := s.applied("w", cm, createOnly)
		s.revise(work, with(cm, keep("true")), createOnly)
		s.succeeds(work)
		s.config.EvictionGrace = 0
		s.vanish(work)
		s.wasLeft(cm, "was evicted, but it is marked to keep")
	})

	It("leaves one that is marked in the edit just before its work is deleted", func() {
		work := s.applied("w", cm)
		s.stop()
		s.revise(work, with(cm, keep("true")))
		s.withdraw(work)
		s.start()
		s.wasLeft(cm, "it is marked to keep")
	})

	It("deletes one again once its manifest has lost the mark", func() {
		work := s.applied("w", with(cm, keep("true")))
		s.revise(work, cm)
		s.succeeds(work)
		s.remove(work)
		s.goes(cm)
	})

	It("deletes data that the applied manifest gives up, but not data that is only marked on the cluster", func() {
		dropped, last := with(claim("dropped"), keep("false")), with(claim("last"), keep("false"))
		work := s.installed("w", dropped, last, claim("marked-live"), ofSet("db"))
		s.edit("kubectl-annotate", claim("marked-live"), "{metadata: {"+keep("false")+"}}")
		s.restart()
		s.revise(work, last, ofSet("db"))
		s.goes(dropped)
		s.wasLeft(claim("marked-live"), "volume")
		s.remove(work)
		Expect(s.live(last)).To(BeNil())
	})

	It("keeps data whose manifest gave it up in a revision that the server refused", func() {
		work := s.installed("w", claim("data"), ofSet("db"))
		s.revise(work, with(manifest("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [Typo]}"), keep("false")), ofSet("db"))
		s.reports(work, "Applied", "False")
		s.remove(work)
		s.wasLeft(claim("data"), "volume")
	})
}
