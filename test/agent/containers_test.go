package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// failReads fails the watch on a resource and the reads of single objects, and counts the latter. A Namespace can still be looked into.
func failReads(proxy *fleet.Proxy, resource string) func() int32 {
	var failures atomic.Int32
	proxy.Intercept(func(call *fleet.Call) {
		switch {
		case call.Resource == resource && call.Verb == "get":
			failures.Add(1)
			call.Fail(http.StatusInternalServerError)
		case call.Resource == resource && call.Namespace == "" && (call.Verb == "list" || call.Verb == "watch"):
			call.Fail(http.StatusInternalServerError)
		default:
			call.Pass()
		}
	})
	return failures.Load
}

// containerSpecs are about what keeps a Namespace or a CRD, other than the data in it.
func (s *scene) containerSpecs() {
	space, inside, volume := namespace("$ns-data"), in("$ns-data", configMap("a", "")), in("$ns-data", claim("data"))
	orphanInside := spec(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{resource: configmaps, namespace: $ns-data, name: a}]}}`)

	It("leaves a CRD that has an object which another work claims, and says why", func() {
		s.allowAll()
		work, tenant := s.installed("crd", widgetCRD), s.installed("tenant", widget(""))
		same := s.unmoved(uid, widgetCRD, widget(""))
		s.remove(work)
		s.wasLeft(widgetCRD, "which work "+tenant.Name+" claims")
		same()
		Eventually(s.events).Should(ContainElement(And(HavePrefix("DeletionSkipped"), ContainSubstring(tenant.Name))))
	})

	It("leaves a Namespace that contains what another work claims, and says why", func() {
		work := s.installed("namespace", space)
		tenant := s.installed("tenant", in("$ns-data", configMap("a", "")))
		same := s.unmoved(uid, space, in("$ns-data", configMap("a", "")))
		s.remove(work)
		same()
		Eventually(s.events).Should(ContainElement(And(HavePrefix("DeletionSkipped"), ContainSubstring(tenant.Name))))
	})

	It("leaves a Namespace and a CRD that contain what the work orphans", func() {
		s.allowAll()
		thing := in("$ns-data", widget(""))
		work := s.installed("w", space, widgetCRD, thing, spec(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{group: $ns.example.com, resource: widgets, namespace: $ns-data, name: w}]}}`))
		same := s.unmoved(uid, space, widgetCRD, thing)
		s.remove(work)
		same()
	})

	It("keeps a dropped Namespace while the work still has objects in it", func() {
		s.config.DataGrace = time.Millisecond
		s.restart()
		work := s.installed("w", space, inside)
		same := s.unmoved(uid, space, inside)
		s.revise(work, inside)
		s.reports(work, "Progressing", "False", "namespaces $ns-data is not deleted")
		same()
	})

	It("leaves an omitted claim, and finds it when its Namespace's turn comes", func() {
		work := s.installed("w", space, volume)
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

	It("leaves one that contains an object of another agent's work", func() {
		work := s.applied("w", space)
		other := s.object(`{apiVersion: work.open-cluster-management.io/v1, kind: AppliedManifestWork, metadata: {name: $ns-other},
 spec: {hubHash: other, agentID: other, manifestWorkName: foreign}}`)
		Expect(s.spoke.Client.Create(s.ctx, other)).To(Succeed())
		other.Object["status"] = s.object(`{apiVersion: v1, kind: Status,
 status: {appliedResources: [{version: v1, resource: configmaps, namespace: $ns-data, name: a}]}}`).Object["status"]
		Expect(s.spoke.Client.Status().Update(s.ctx, other)).To(Succeed())
		same := s.unmoved(uid, space)
		s.catchUp()
		s.remove(work)
		same()
		Eventually(s.events).Should(ContainElement(ContainSubstring("which work foreign keeps")))
	})

	It("keeps a dropped one while the work reads an object in it", func() {
		s.config.DataGrace = 100 * time.Millisecond
		s.restart()
		work := s.applied("w", space)
		s.create(inside)
		same := s.unmoved(uid, space, inside)
		s.revise(work, inside, spec(`manifestConfigs: [{resourceIdentifier: {resource: configmaps, namespace: $ns-data, name: a}, updateStrategy: {type: ReadOnly}}]`))
		s.reports(work, "Progressing", "False", "which this work lists")
		same()
	})

	It("keeps a dropped one while a request fails to read such an object", func() {
		proxy := s.spokeViaProxy()
		work := s.applied("w", space)
		s.create(inside)
		same := s.unmoved(uid, space, inside)
		s.revise(work, inside, spec(`manifestConfigs: [{resourceIdentifier: {resource: configmaps, namespace: $ns-data, name: a}, updateStrategy: {type: ReadOnly}}]`))
		s.reports(work, "Progressing", "False", "which this work lists")
		s.stop()
		s.config.DataGrace = 0
		failures := failReads(proxy, "configmaps")
		s.start()
		Eventually(failures).Should(BeNumerically(">", 8))
		same()
	})

	It("deletes one only after a paused object in it", func() {
		work := s.applied("w", space, inside)
		s.edit("kubectl-annotate", inside, pausedUntil(time.Now().Add(time.Hour)))
		s.reports(work, "Drifted", "True Paused")
		same := s.unmoved(uid, space, inside)
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "goes after its contents")
		same()
		s.edit("kubectl-annotate", inside, pausedUntil(time.Now()))
		s.goes(space)
	})

	It("leaves one with more orphans than can be noted", func() {
		parts, rules := []string{space}, ""
		for i := range 70 {
			parts = append(parts, in("$ns-data", configMap(fmt.Sprint("c", i), "")))
			rules += fmt.Sprintf("{resource: configmaps, namespace: $ns-data, name: c%d},", i)
		}
		work := s.applied("w", append(parts, spec("deleteOption: {propagationPolicy: SelectivelyOrphan, selectivelyOrphans: {orphaningRules: ["+rules+"]}}"))...)
		same := s.unmoved(uid, space, parts[1], parts[70])
		s.remove(work)
		same()
	})

	It("leaves one in which another work left something", func() {
		work, tenant := s.applied("w", space), s.applied("tenant", with(inside, keep("true")))
		same := s.unmoved(uid, space, inside)
		s.remove(tenant)
		s.remove(work)
		s.wasLeft(space, "configmaps $ns-data/a")
		same()
	})

	It("leaves one that contains a marked object which has a controller", func() {
		work, controller := s.applied("w", space), in("$ns-data", configMap("controller", ""))
		s.create(controller)
		s.create(strings.Replace(s.ownedBy(controller, with(inside, keep("true"))), "uid:", "controller: true, uid:", 1))
		s.remove(work)
		s.wasLeft(space, "configmaps $ns-data/a")
	})

	It("leaves one that contains a marked object which no work applied", func() {
		work := s.applied("w", space)
		s.create(with(volume, "annotations: {helm.sh/resource-policy: keep}"))
		same := s.unmoved(uid, space, volume)
		s.remove(work)
		same()
	})

	It("deletes one only after a paused claim in it, whoever made that", func() {
		work := s.applied("w", space)
		s.create(volume)
		s.edit("kubectl-annotate", volume, pausedUntil(time.Now().Add(time.Hour)))
		same := s.unmoved(uid, space, volume)
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "persistentvolumeclaims $ns-data/data, which is paused")
		same()
		s.edit("kubectl-annotate", volume, pausedUntil(time.Now()))
		s.restart()
		s.goes(volume)
	})

	It("waits for another deleted work to settle what it has in one", func() {
		work := s.applied("w", space)
		tenant := s.installed("tenant", volume, ofSet("db"))
		s.edit("kubectl-annotate", volume, pausedUntil(time.Now().Add(time.Hour)))
		same := s.unmoved(uid, space, volume)
		s.withdraw(tenant)
		s.reports(tenant, "Deleting", "True", "paused")
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "which work "+tenant.Name+" is releasing")
		s.edit("kubectl-annotate", volume, pausedUntil(time.Now()))
		s.wasLeft(space, "persistentvolumeclaims $ns-data/data, which was left")
		same()
	})

	It("keeps a dropped one that is empty for the grace period, in case another work claims it", func() {
		s.allowAll()
		moved, unwanted := namespace("$ns-moved"), []string{space, widgetCRD}
		work := s.applied("w", append(unwanted, moved)...)
		same, kept := s.unmoved(uid, moved), s.unmoved(uid, unwanted...)
		s.revise(work, configMap("other", ""))
		s.reports(work, "Progressing", "False", "namespaces $ns-data was dropped")
		kept()
		s.applied("heir", moved)
		s.config.DataGrace = 0
		s.restart()
		s.goes(widgetCRD)
		Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
		same()
	})

	It("leaves one that contains what an evicted work orphans", func() {
		work := s.applied("w", space, inside, orphanInside)
		same := s.unmoved(uid, space, inside)
		s.config.EvictionGrace = time.Second
		s.vanish(work)
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		same()
	})
}
