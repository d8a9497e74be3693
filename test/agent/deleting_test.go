package agent_test

import (
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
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
		proxy := must.Get(s.spokeUser.StartProxy())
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
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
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
		Expect(s.appliedWorks(work)()).To(BeEmpty())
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
		appliedWork := s.appliedWorks(work)()[0]
		appliedWork.Annotations["bespoke.dev/record"] = "{"
		Expect(s.spoke.Client.Update(s.ctx, &appliedWork)).To(Succeed())
		s.start()
		Eventually(s.appliedWorks(work)).Should(ConsistOf(HaveField("Annotations", ContainElement(HavePrefix(`{"format":1`)))))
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
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		same()
	})

	It("keeps a work's objects when its AppliedManifestWork is deleted by hand", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		same, appliedWork := s.unmoved(uid, cm), s.appliedWorks(work)()[0]
		Expect(s.spoke.Client.Delete(s.ctx, &appliedWork)).To(Succeed())
		Eventually(s.appliedWorks(work)).Should(ConsistOf(HaveField("UID", Not(Equal(appliedWork.UID)))))
		s.becomes(cm, "{.metadata.ownerReferences[*].uid}", string(s.appliedWorks(work)()[0].UID))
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
