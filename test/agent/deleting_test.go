package agent_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

func sparing(resource, namespace, name string) string {
	return spec(fmt.Sprintf(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{group: "", resource: %s, namespace: %s, name: %s}]}}`, resource, namespace, name))
}

func (s *scene) deletingSpecs() {
	It("prunes an object that is dropped right after the work is created", func() {
		var works []*workv1.ManifestWork
		for i := range 10 {
			kept := configMap(fmt.Sprint("kept-", i), "")
			works = append(works, s.submit(fmt.Sprint(i), kept, configMap(fmt.Sprint("dropped-", i), "")))
			s.revise(works[i], kept)
		}
		for i, work := range works {
			s.succeeds(work)
			Expect(s.live(configMap(fmt.Sprint("dropped-", i), ""))).To(BeNil())
			Expect(s.inventory(work)()).To(ConsistOf(fmt.Sprint("kept-", i)))
		}
	})

	It("prunes an object whose creation it never heard back about", func() {
		proxy := must(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		lost := configMap("lost", "")
		var swallowed atomic.Bool
		proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "create" && call.Resource == "configmaps" && !swallowed.Swap(true) {
				writer := call.Writer
				call.Writer = discard{http.Header{}}
				call.Pass()
				call.Writer = writer
				call.Hang()
				return
			}
			call.Pass()
		})
		s.config.Spoke = proxy.Config
		s.restart()
		work := s.submit("w", lost)
		Eventually(s.live).WithArguments(lost).ShouldNot(BeNil())
		s.stop()
		s.revise(work, configMap("other", ""))
		s.start()
		s.goes(lost)
	})

	It("releases a new work whose deletion overtook its finalizer", func() {
		proxy := s.viaProxy()
		reporting, overtaken := make(chan struct{}, 8), make(chan struct{})
		proxy.Intercept(func(call *fleet.Call) {
			if call.Subresource == "status" {
				reporting <- struct{}{}
				select {
				case <-overtaken:
				case <-call.HTTP.Context().Done():
				}
			}
			call.Pass()
		})
		work := s.submit("w", configMap("a", ""))
		Eventually(reporting).Should(Receive())
		Expect(s.live(configMap("a", ""))).NotTo(BeNil())
		// A deletion that has found no finalizer goes through, even if one is added meanwhile.
		s.amend(work, "{metadata: {finalizers: null}}")
		s.withdraw(work)
		close(overtaken)
		s.goes(configMap("a", ""))
		Eventually(s.sheets(work)).Should(BeEmpty())
	})

	It("names the object and the finalizer that a deletion is stuck on", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm, configMap("b", ""))
		s.edit("backup", cm, "{metadata: {finalizers: [example.com/backup]}}")
		s.withdraw(work)
		s.reports(work, "Deleting", "True WorkDeleting", "configmaps $ns/a", "example.com/backup")
		Expect(s.inventory(work)()).To(ConsistOf("a"))
		s.restart()
		s.edit("backup", cm, "{metadata: {finalizers: null}}")
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(s.sheets(work)()).To(BeEmpty())
	})

	It("lets go of a work that another finalizer keeps, and says that it is being deleted", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm, workPatch+"{metadata: {finalizers: [example.com/audit]}}")
		s.withdraw(work)
		s.reports(work, "Deleting", "True WorkDeleting")
		s.goes(cm)
		Eventually(s.latest).WithArguments(work).Should(HaveField("Finalizers", ConsistOf("example.com/audit")))
	})

	It("rebuilds a garbled record from the inventory, and deletes by that", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		untouched := s.unmoved(version, cm)
		s.stop()
		sheet := s.sheets(work)()[0]
		sheet.Annotations["bespoke.dev/record"] = "{"
		Expect(s.spoke.Client.Update(s.ctx, &sheet)).To(Succeed())
		s.start()
		Eventually(s.sheets(work)).Should(ConsistOf(HaveField("Annotations", ContainElement(HavePrefix(`{"format":1`)))))
		untouched()
		s.remove(work)
		s.goes(cm)
	})

	It("spares the objects of a work that is switched to Orphan and deleted at once", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		same := s.unmoved(uid, cm)
		s.stop()
		s.amend(work, orphaning())
		s.withdraw(work)
		s.start()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		same()
		Expect(s.field(cm, owners)()).To(BeEmpty())
	})

	It("spares an object that is dropped in the edit that orphans it", func() {
		kept, gone := configMap("kept", ""), configMap("gone", "")
		work := s.applied("w", kept, gone)
		same := s.unmoved(uid, kept)
		s.revise(work, configMap("other", ""), sparing("configmaps", "$ns", "kept"))
		s.goes(gone)
		s.remove(work)
		same()
	})

	It("deletes an object again once the policy no longer orphans it", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm, orphaning())
		Expect(s.field(cm, owners)()).To(BeEmpty())
		s.revise(work, cm)
		s.succeeds(work)
		s.remove(work)
		s.goes(cm)
	})

	It("doesn't delete another object of the same name, whatever its annotations and owners say", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		s.stop()
		copied := s.live(cm)
		s.delete(cm)
		copied.SetResourceVersion("")
		Expect(s.spoke.Client.Create(s.ctx, copied)).To(Succeed())
		same := s.unmoved(uid, cm)
		s.withdraw(work)
		s.start()
		Eventually(s.sheets(work)).Should(BeEmpty())
		same()
	})

	It("keeps a work's objects when its AppliedManifestWork is deleted by hand", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		same, sheet := s.unmoved(uid, cm), s.sheets(work)()[0]
		Expect(s.spoke.Client.Delete(s.ctx, &sheet)).To(Succeed())
		Eventually(s.sheets(work)).Should(ConsistOf(HaveField("UID", Not(Equal(sheet.UID)))))
		s.becomes(cm, "{.metadata.ownerReferences[*].uid}", string(s.sheets(work)()[0].UID))
		same()
	})

	It("deletes objects whose API version is no longer served", func() {
		s.allowAll()
		s.create(widgetCRD)
		work := s.applied("w", widget(""))
		s.stop()
		const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
		s.edit("upgrade", widgetCRD, "{spec: {versions: [{name: v1, served: false, storage: false, "+schema+"}, {name: v2, served: true, storage: true, "+schema+"}]}}")
		upgraded := manifest("$ns.example.com/v2", "Widget", "w", "")
		Eventually(func() error { return s.spoke.Client.Get(s.ctx, keyOf(s.object(upgraded)), s.object(upgraded)) }).Should(Succeed())
		s.withdraw(work)
		s.start()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		Expect(s.live(upgraded)).To(BeNil())
	})
}

// discard swallows a response.
type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// dataBearers has one object of each kind that bears data. None contains another, which would keep it anyway.
func dataBearers() []string {
	return []string{namespace("$ns-empty"), widgetCRD, claim("data"), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $ns-volume},
 spec: {storageClassName: $ns, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: $ns}}}`}
}

// bearingData applies a work with the dataBearers and one more manifest, and returns a check that the former stay.
func (s *scene) bearingData(more string) (work *workv1.ManifestWork, same func()) {
	GinkgoHelper()
	s.allowAll()
	work = s.submit("w", append(dataBearers(), more)...)
	s.reports(work, "Applied", "True")
	return work, s.unmoved(uid, dataBearers()...)
}

// ownerless waits until the objects are safe from the garbage collector.
func (s *scene) ownerless(manifests []string) {
	GinkgoHelper()
	for _, manifest := range manifests {
		s.becomes(manifest, owners, "")
	}
}

func (s *scene) dataSpecs() {
	space, volume := namespace("$ns-data"), in("$ns-data", claim("data"))
	submit := func(name string, parts ...string) *workv1.ManifestWork {
		GinkgoHelper()
		work := s.submit(name, parts...)
		s.reports(work, "Applied", "True")
		return work
	}

	It("moves a Namespace and a claim between works, though the drop comes first", func() {
		from := submit("from", space, volume, configMap("a", ""))
		same := s.unmoved(uid, space, volume)
		s.revise(from, configMap("a", ""))
		s.reports(from, "Progressing", "False", "persistentvolumeclaims $ns-data/data was dropped")
		s.restart()
		to := submit("to", space, volume)
		Eventually(s.inventory(from)).Should(ConsistOf("a"))
		Expect(s.field(volume, owners)()).To(Equal(hubHash(s.hub.URL) + "-" + to.Name))
		same()
	})

	It("deletes what was dropped once the grace period is over, and at once with its work", func() {
		s.config.DataGrace = time.Second
		s.restart()
		work := submit("w", space, volume, claim("other"))
		s.revise(work, claim("other"))
		s.goes(volume)
		Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
		s.withdraw(work)
		s.goes(claim("other"))
	})

	It("keeps each such kind for the grace period when it is dropped, and no longer", func() {
		cm := configMap("a", "")
		work, same := s.bearingData(cm)
		s.revise(work, configMap("other", ""))
		s.goes(cm)
		s.reports(work, "Progressing", "False", "was dropped")
		same()
		s.config.DataGrace = 0
		s.restart()
		for _, object := range dataBearers() {
			Eventually(s.field(object, "{.metadata.deletionTimestamp}")).ShouldNot(BeEmpty())
		}
	})

	It("orphans each such kind when it is omitted", func() {
		cm := configMap("a", "")
		work, same := s.bearingData(cm)
		s.revise(work, append(dataBearers(), cm, overrideSet("set", "", `{name: none, omit: true, resources: [
 {resource: namespaces, name: "*"}, {group: apiextensions.k8s.io, resource: customresourcedefinitions, name: "*"},
 {resource: persistentvolumeclaims, namespace: $ns, name: "*"}, {resource: persistentvolumes, name: "*"},
 {resource: configmaps, namespace: $ns, name: a}]}`))...)
		s.goes(cm)
		s.ownerless(dataBearers())
		s.remove(work)
		same()
	})

	It("leaves a CRD that has an object which another work claims, and says why", func() {
		s.allowAll()
		work, tenant := submit("crd", widgetCRD), submit("tenant", widget(""))
		same := s.unmoved(uid, widgetCRD, widget(""))
		s.remove(work)
		s.becomes(widgetCRD, owners, "")
		same()
		Eventually(s.events).Should(ContainElement(And(HavePrefix("DeletionSkipped"), ContainSubstring(tenant.Name))))
	})

	It("leaves a Namespace that contains what another work claims, and says why", func() {
		work := submit("namespace", space)
		tenant := submit("tenant", in("$ns-data", configMap("a", "")))
		same := s.unmoved(uid, space, in("$ns-data", configMap("a", "")))
		s.remove(work)
		same()
		Eventually(s.events).Should(ContainElement(And(HavePrefix("DeletionSkipped"), ContainSubstring(tenant.Name))))
	})

	It("leaves a Namespace and a CRD that contain what the work orphans", func() {
		s.allowAll()
		thing := in("$ns-data", widget(""))
		work := submit("w", space, widgetCRD, thing, spec(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{group: $ns.example.com, resource: widgets, namespace: $ns-data, name: w}]}}`))
		same := s.unmoved(uid, space, widgetCRD, thing)
		s.remove(work)
		same()
	})

	It("keeps a dropped Namespace while the work still has objects in it", func() {
		s.config.DataGrace = time.Millisecond
		s.restart()
		inside := in("$ns-data", configMap("a", ""))
		work := submit("w", space, inside)
		same := s.unmoved(uid, space, inside)
		s.revise(work, inside)
		s.reports(work, "Progressing", "False", "namespaces $ns-data is not deleted")
		same()
	})

	It("orphans an omitted claim, and remembers it when its Namespace's turn comes", func() {
		work := submit("w", space, volume)
		same := s.unmoved(uid, space, volume)
		s.revise(work, space, volume, overrideSet("set", "", `{name: none, omit: true, resources: [{resource: persistentvolumeclaims, namespace: "*", name: data}]}`))
		s.becomes(volume, owners, "")
		s.succeeds(work)
		s.restart()
		s.remove(work)
		same()
	})

	It("says that a Namespace deleted by hand is terminating, then restores it and its objects", func() {
		inside := in("$ns-data", configMap("a", "v: x"))
		work := s.applied("w", space, inside)
		s.edit("backup", space, "{metadata: {finalizers: [example.com/backup]}}")
		first := s.field(space, uid)()
		s.delete(space)
		s.reports(work, "Progressing", "True Applying", "namespaces $ns-data", "terminating")
		s.goes(inside)
		s.edit("backup", space, "{metadata: {finalizers: null}}")
		s.becomes(inside, data, `{"v":"x"}`)
		s.succeeds(work)
		Expect(s.field(space, uid)()).NotTo(Equal(first))
	})
}
