package agent_test

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// available writes the condition that OCM's registration keeps.
func (s *scene) available(status string, since time.Time) {
	GinkgoHelper()
	patch := fmt.Sprintf(`{status: {conditions: [{type: ManagedClusterConditionAvailable, status: %q, reason: Lease, message: "", lastTransitionTime: %q}]}}`,
		status, since.UTC().Format(time.RFC3339))
	cluster := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: s.ns}}
	Expect(s.hub.Client.Status().Patch(s.ctx, cluster, client.RawPatch(types.MergePatchType, s.json(patch)))).To(Succeed())
}

// outage does what an OCM hub does to a cluster that it can't reach for a while, and waits until the
// agent is back and has let the works go.
func (s *scene) outage(works ...*workv1.ManifestWork) {
	GinkgoHelper()
	s.stop()
	s.available("Unknown", time.Now().Add(-time.Minute))
	for _, work := range works {
		s.withdraw(work)
	}
	s.available("True", time.Now().Add(time.Second))
	s.start()
	for _, work := range works {
		Eventually(s.latest).WithArguments(work).Should(BeNil())
	}
}

func (s *scene) awaySpecs() {
	web, old := deployment("web", "app:1", 1), configMap("old", "")
	BeforeEach(func() {
		s.config.EvictionGrace = 0
		s.available("True", time.Now().Add(-time.Hour))
	})

	It("keeps a replica set's objects running until its next work has adopted them, and lets that prune the rest", func() {
		work := s.applied("first", web, old, ofSet("web"))
		running, kept := s.unmoved(uid, web), s.unmoved(uid, old)
		s.outage(work)
		Eventually(s.scrape).Should(ContainElement(`bespoke_evictions_pending{reason="Away"} 1`))
		Eventually(s.events).Should(ContainElement(And(HavePrefix("EvictionScheduled"), ContainSubstring("down as unavailable"))))
		s.restart()

		next := s.installed("second", deployment("web", "unpullable:2", 1), ofSet("web"))
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		s.becomes(old, owners, hubHash(s.hub.URL)+"-"+next.Name)
		kept()
		s.revise(next, web, ofSet("web"))
		s.goes(old)
		s.becomes(web, owners, hubHash(s.hub.URL)+"-"+next.Name)
		Eventually(s.scrape).Should(ContainElement(`bespoke_evictions_pending{reason="Away"} 0`))
		running()
	})

	It("moves between pools as usual if the next work has others, and runs no finished Job again", func() {
		run := job("run", "job:1", "ttlSecondsAfterFinished: 0")
		pool := func(name, image string) []string {
			return []string{deployment("web", image, 1), run, overrideSet("set", "", rule("r", "deployments.apps/web", "nodePools: [{name: "+name+"}]")), ofSet("web")}
		}
		work := s.applied("first", pool("blue", "app:1")...)
		s.goes(run)
		s.outage(work)
		serving, writes := s.unmoved(uid, deployment("web-blue", "", 0)), s.writes()
		next := s.submit("second", pool("green", "unpullable:2")...)
		s.reports(next, "Progressing", "True", "web-blue goes once")
		serving()
		s.revise(next, pool("green", "app:2")...)
		s.goes(deployment("web-blue", "", 0))
		Expect(only("create", "jobs")(writes())).To(BeEmpty())
	})

	It("takes no work with another executor for the next one", func() {
		work := s.applied("first", old, ofSet("web"))
		same := s.unmoved(uid+owners, old)
		s.outage(work)
		s.empower(mayManageConfig)
		s.applied("impostor", configMap("b", ""), ofSet("web"), asRobot())
		same()
	})

	It("prunes as usual for a next work of the same name", func() {
		work := s.applied("w", web, ofSet("web"))
		s.revise(work, web, old, ofSet("web"))
		s.succeeds(work)
		running := s.unmoved(uid, web)
		s.outage(work)
		s.applied("w", web, ofSet("web"))
		s.goes(old)
		running()
	})

	It("evicts them after seven days without a next work", func() {
		work := s.applied("w", web, with(old, keep("true")), ofSet("web"))
		s.outage(work)
		startedAgo := func(ago time.Duration) {
			Eventually(s.appliedWorks(work)).Should(ConsistOf(HaveField("Status.EvictionStartTime", Not(BeNil()))))
			patch := fmt.Sprintf("{status: {evictionStartTime: %q}}", time.Now().Add(-ago).UTC().Format(time.RFC3339))
			Expect(s.spoke.Client.Status().Patch(s.ctx, &s.appliedWorks(work)()[0], client.RawPatch(types.MergePatchType, s.json(patch)))).To(Succeed())
		}
		running := s.unmoved(uid, web)
		startedAgo(167 * time.Hour)
		s.catchUp()
		running()
		startedAgo(168 * time.Hour)
		s.goes(web)
		s.wasLeft(old, "was evicted")
	})

	It("doesn't count such works toward stopping eviction", func() {
		plain := s.applied("plain", old)
		s.outage(s.applied("a", configMap("a", ""), ofSet("a")), s.applied("b", configMap("b", ""), ofSet("b")))
		s.vanish(plain)
		s.goes(old)
		Expect(s.log).NotTo(gbytes.Say("Eviction is stopped"))
		Expect(s.live(configMap("a", ""))).NotTo(BeNil())
	})

	It("keeps a pin and a carrier's patches meanwhile, and moves the patches to the next carrier", func() {
		cm, pinned := configMap("a", "v: base"), configMap("pinned", "v: pin")
		patching := overrideSet("fleet", "works: {}", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))
		target := s.applied("target", cm, configMap("pinned", "v: fleet"))
		pin, carrier := s.applied("pin", pinned, tier(10), ofSet("pin")), s.applied("carrier", patching, ofSet("fleet"))
		s.becomes(cm, data, `{"v":"patched"}`)
		untouched := s.unmoved(version, cm, pinned)
		s.outage(pin, carrier)
		s.reports(target, "Applied", "False", "has vanished")
		s.applied("next-carrier", patching, ofSet("fleet"))
		s.succeeds(target)
		Eventually(s.appliedWorks(carrier)).Should(BeEmpty())
		untouched()
	})

	It("drops the patches of a carrier that its replica set deletes while the cluster is there", func() {
		cm := configMap("a", "v: base")
		target := s.applied("target", cm)
		carrier := s.applied("carrier", overrideSet("fleet", "works: {}", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))), ofSet("fleet"))
		s.becomes(cm, data, `{"v":"patched"}`)
		s.remove(carrier)
		s.becomes(cm, data, `{"v":"base"}`)
		s.succeeds(target)
	})

	It("asks the hub itself, since its watch on the cluster may lag", func() {
		proxy := s.viaProxy()
		work := s.applied("w", web, ofSet("web"))
		running := s.unmoved(uid, web)
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "managedclusters" && call.Verb != "get" {
				call.Hang()
			} else {
				call.Pass()
			}
		})
		s.available("Unknown", time.Now())
		s.remove(work)
		running()
	})

	It("deletes the objects of a work that no replica set made", func() {
		s.outage(s.applied("w", old))
		Expect(s.live(old)).To(BeNil())
	})

	It("deletes a replica set's objects if the cluster has been available all along", func() {
		s.remove(s.applied("w", old, ofSet("web")))
		Expect(s.live(old)).To(BeNil())
	})

	It("deletes nothing while the hub fails to say, or if it begins to refuse to", func() {
		proxy := s.viaProxy()
		work := s.applied("w", old, ofSet("web"))
		same := s.unmoved(uid, old)
		proxy.Intercept(failing("managedclusters", http.StatusInternalServerError))
		s.withdraw(work)
		Eventually(s.log).Should(gbytes.Say("Cannot finish a pass.*cannot read ManagedCluster"))
		proxy.Intercept(failing("managedclusters", http.StatusForbidden))
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		same()
	})

	It("deletes a replica set's objects on a hub that never shows it the cluster", func() {
		s.viaProxy().Intercept(failing("managedclusters", http.StatusForbidden))
		s.restart()
		s.remove(s.applied("w", old, ofSet("web")))
		Expect(s.live(old)).To(BeNil())
	})
}
