package agent_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *scene) evictionSpecs() {
	awaitingEviction := func() OmegaMatcher { return ConsistOf(HaveField("Status.EvictionStartTime", Not(BeNil()))) }
	// several applies that many works, each with one ConfigMap.
	several := func(count int) (works []*workv1.ManifestWork, objects []string) {
		for i := range count {
			objects = append(objects, configMap(fmt.Sprint("cm-", i), ""))
			works = append(works, s.submit(fmt.Sprint(i), objects[i]))
		}
		for _, work := range works {
			s.succeeds(work)
		}
		return works, objects
	}

	It("evicts a vanished work after the grace period, but leaves what holds data", func() {
		cm := configMap("a", "")
		work, same := s.holdingData(cm)
		s.config.EvictionGrace = time.Second
		s.vanish(work)
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		Expect(s.live(cm)).To(BeNil())
		s.allWereLeft(dataHolders())
		same()
	})

	It("announces an eviction when its clock starts, and takes that back when the work returns", func() {
		works, objects := several(1)
		s.vanish(works...)
		Eventually(s.scrape).Should(ContainElement(`bespoke_evictions_pending{reason="Vanished"} 1`))
		Eventually(s.log).Should(gbytes.Say("has vanished from the hub without being deleted. Its objects are evicted at"))
		Eventually(s.events).Should(ContainElement(And(HavePrefix("EvictionScheduled"), ContainSubstring(works[0].Name))))
		s.applied("0", objects...)
		Eventually(s.scrape).Should(ContainElement(`bespoke_evictions_pending{reason="Vanished"} 0`))
	})

	It("starts no eviction with the grace period that turns it off", func() {
		works, objects := several(1)
		same := s.unmoved(uid, objects...)
		s.config.EvictionGrace = 876000 * time.Hour
		s.vanish(works...)
		s.catchUp()
		same()
		Expect(s.appliedWorks(works[0])()).To(ConsistOf(HaveField("Status.EvictionStartTime", BeNil())))
	})

	It("evicts a vanished work by the last policy that it had", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm, orphaning())
		same := s.unmoved(uid, cm)
		s.config.EvictionGrace = time.Second
		s.vanish(work)
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		same()
	})

	It("leaves what holds data when a vanished work's AppliedManifestWork is deleted by hand", func() {
		cm := configMap("a", "")
		work, same := s.holdingData(cm)
		s.vanish(work)
		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(work)()[0])).To(Succeed())
		Eventually(s.appliedWorks(work)).Should(BeEmpty())
		Expect(s.live(cm)).To(BeNil())
		s.allWereLeft(dataHolders())
		same()
	})

	It("adopts in place when works come back late with new UIDs, and moves nothing meanwhile", func() {
		cm := configMap("a", "v: fleet")
		fleetWide, pin := s.applied("fleet", cm), s.applied("pin", configMap("a", "v: pin"), tier(10))
		s.revise(pin, configMap("a", "v: pinned"), tier(10))
		s.becomes(cm, data, `{"v":"pinned"}`)
		untouched := s.unmoved(version, cm)
		s.vanish(fleetWide, pin)
		Eventually(s.appliedWorks(pin)).Should(awaitingEviction())

		s.reports(s.submit("fleet", cm), "Conflict", "True Outranked", "vanished")
		s.applied("pin", configMap("a", "v: pinned"), tier(10))
		Expect(s.appliedWorks(pin)()).To(ConsistOf(HaveField("Status.EvictionStartTime", BeNil())))
		untouched()
	})

	It("lets a work of another name replace a vanished one", func() {
		cm := configMap("a", "v: old")
		old := s.applied("old", cm)
		same := s.unmoved(uid, cm)
		s.config.EvictionGrace = 2 * time.Second
		s.vanish(old)
		s.applied("new", configMap("a", "v: new"))
		Eventually(s.appliedWorks(old)).Should(BeEmpty())
		same()
	})

	It("stops when the hub comes back empty, until an admin deletes each AppliedManifestWork", func() {
		works, objects := several(5)
		rest := s.unmoved(version, objects[1:]...)
		s.config.EvictionGrace = 0
		s.vanish(works...)
		Eventually(s.scrape).Should(ContainElement("bespoke_evictions_held 5"))
		Eventually(s.log).Should(gbytes.Say("Eviction is stopped: 5 of 5"))
		Eventually(s.events).Should(ContainElement(HavePrefix("EvictionStopped")))

		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(works[0])()[0])).To(Succeed())
		s.goes(objects[0])
		Eventually(s.appliedWorks(works[1])).Should(awaitingEviction())
		Eventually(time.Now).Should(BeTemporally(">", s.appliedWorks(works[1])()[0].Status.EvictionStartTime.Time))
		s.restart()
		s.catchUp()
		rest()
	})

	It("stops when two works vanish that are just over half of all", func() {
		works, objects := several(3)
		untouched := s.unmoved(version, objects...)
		s.config.EvictionGrace = 0
		s.vanish(works[:2]...)
		Eventually(s.scrape).Should(ContainElement("bespoke_evictions_held 2"))
		Eventually(s.log).Should(gbytes.Say("Eviction is stopped: 2 of 3"))
		for _, work := range works[:2] {
			Eventually(s.appliedWorks(work)).Should(awaitingEviction())
			Eventually(time.Now).Should(BeTemporally(">", s.appliedWorks(work)()[0].Status.EvictionStartTime.Time))
		}
		untouched()
	})

	DescribeTable("goes on when the works that vanish are", func(vanished, total int) {
		works, objects := several(total)
		s.config.EvictionGrace = 0
		s.vanish(works[:vanished]...)
		for _, object := range objects[:vanished] {
			s.goes(object)
		}
		Expect(s.log).NotTo(gbytes.Say("Eviction is stopped"))
	}, Entry("only one", 1, 1), Entry("only half of all", 2, 4))

	It("moves to a hub with another URL in place, and evicts the old records without loss", func() {
		works, objects := several(5)
		s.amend(works[0], label("bespoke.dev/tier", "high"))
		s.reports(works[0], "Degraded", "True", "bespoke.dev/tier")
		same := s.unmoved(uid, objects...)
		s.config.EvictionGrace = 0
		proxy := s.viaProxy()
		for i, work := range works {
			Eventually(s.appliedWorks(work)).Should(ConsistOf(HaveField("Spec.HubHash", hubHash(proxy.URL))))
			s.becomes(objects[i], owners, hubHash(proxy.URL)+"-"+work.Name)
		}
		same()
	})

	DescribeTable("prunes and deletes at once after the hub's address has changed", func(agentID string, restored bool) {
		s.config.AgentID = s.expand(agentID)
		s.restart()
		kept, dropped := configMap("kept", ""), configMap("dropped", "")
		work := s.applied("w", kept, dropped)
		if restored {
			s.vanish(work)
			s.stop()
			work = s.submit("w", kept, dropped)
		}
		same := s.unmoved(uid, kept, dropped)
		s.viaProxy()
		Eventually(s.appliedWorks(work)).Should(HaveLen(2))
		s.succeeds(work)
		same()
		s.revise(work, kept)
		s.goes(dropped)
		s.remove(work)
		s.goes(kept)
		Expect(s.appliedWorks(work)()).To(BeEmpty())
	},
		Entry("with an agent ID", "$ns", false), Entry("without one", "", false), Entry("without one, and with new works", "", true),
	)

	It("knows the records that an agent without an ID left in another namespace by their works", func() {
		s.config.AgentID = ""
		s.restart()
		works, objects := several(3)
		s.vanish(works[2])
		s.config.Namespace, s.config.EvictionGrace = "moved", 0
		s.stop()
		s.viaProxy()
		s.goes(objects[2])
		Eventually(s.appliedWorks(works[0])).Should(HaveLen(1))
		Expect(s.live(objects[0])).NotTo(BeNil())
	})

	It("leaves alone the records of another hub's agent without an ID, though a work has the same name", func() {
		s.config.AgentID = ""
		s.restart()
		cm := configMap("a", "")
		work := s.applied("w", cm)
		s.vanish(work)
		s.stop()
		s.config.Namespace, s.config.EvictionGrace = "second-agent", 0
		s.viaProxy()
		s.remove(s.applied("w", cm))
		Expect(s.appliedWorks(work)()).To(ConsistOf(HaveField("Spec.AgentID", hubHash(s.hub.URL))))
		s.stays(cm, owners, hubHash(s.hub.URL)+"-"+work.Name)
		Expect(s.spoke.Client.Patch(s.ctx, &s.appliedWorks(work)()[0], client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(work)()[0])).To(Succeed())
	})

	It("doesn't let an old record delete what a failing revision keeps", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		same := s.unmoved(uid, cm)
		s.revise(work, in("no-such-namespace", cm))
		s.reports(work, "Applied", "False")
		s.config.EvictionGrace = 0
		proxy := s.viaProxy()
		s.becomes(cm, owners, hubHash(proxy.URL)+"-"+work.Name)
		same()
	})

	It("doesn't let an old record delete what the work has orphaned since it moved", func() {
		cm := configMap("a", "")
		work := s.applied("w", cm)
		same := s.unmoved(uid, cm)
		s.viaProxy()
		Eventually(s.appliedWorks(work)).Should(HaveLen(2))
		s.revise(work, configMap("other", ""), orphaning())
		s.succeeds(work)
		s.config.EvictionGrace = 0
		s.restart()
		Eventually(s.appliedWorks(work)).Should(HaveLen(1))
		same()
	})

	It("deletes in the end what was left to a vanished work", func() {
		cm := configMap("a", "v: fleet")
		pin, fleetWide := s.applied("pin", configMap("a", "v: pin"), tier(10)), s.applied("fleet", cm)
		s.vanish(fleetWide)
		s.remove(pin)
		Expect(s.live(cm)).NotTo(BeNil())
		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(fleetWide)()[0])).To(Succeed())
		s.goes(cm)
	})

	It("finishes the deletion of a work's AppliedManifestWork that another agent began", func() {
		work := s.applied("w", configMap("a", ""))
		s.stop()
		Expect(s.spoke.Client.Delete(s.ctx, &s.appliedWorks(work)()[0])).To(Succeed())
		s.config.AgentID = "successor"
		s.start()
		s.revise(work, configMap("a", "v: next"))
		s.succeeds(work)
	})

	It("leaves another agent's AppliedManifestWorks alone", func() {
		work := s.applied("w", configMap("a", ""))
		s.config.AgentID, s.config.EvictionGrace = "another", 0
		s.vanish(work)
		s.catchUp()
		Consistently(s.appliedWorks(work)).Should(ConsistOf(HaveField("Status.EvictionStartTime", BeNil())))
	})
}
