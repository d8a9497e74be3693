package agent_test

import (
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

func (s *scene) earlierSetsSpecs() {
	cm := configMap("a", "v: base")
	patching := overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))

	stallWatchOnSets := func() {
		s.allowHubSets()
		s.viaProxy().Intercept(func(call *fleet.Call) {
			if call.Resource != "overridesets" || call.Verb != "watch" {
				call.Pass()
				return
			}
			_ = http.NewResponseController(call.Writer).Flush() // if this fails, no work is applied
			call.Hang()
		})
		s.restart()
	}

	It("patches a change of a work with a set that was created just ahead of it", func() {
		stallWatchOnSets()
		work := s.applied("w", configMap("other", ""))
		Expect(s.hub.Client.Create(s.ctx, s.object(patching))).To(Succeed())
		s.revise(work, cm)
		s.succeeds(work)
		Expect(s.field(cm, data)()).To(Equal(`{"v":"patched"}`))
	})

	It("patches a change that was held at first with a set that was created just ahead of it", func() {
		stallWatchOnSets()
		work := s.applied("w", configMap("other", ""))
		Expect(s.hub.Client.Create(s.ctx, s.object(patching))).To(Succeed())
		s.revise(work, cm, overrideSet("own", readsSite, rule("r", "configmaps/a", mergePatch(`{metadata: {labels: {site: "${{ values.site.domain }}"}}}`))))
		s.reports(work, "Degraded", "True", "does not exist")
		s.create(configMap("site", "domain: one"))
		s.succeeds(work)
		Expect(s.field(cm, data)()).To(Equal(`{"v":"patched"}`))
	})

	It("patches a relabelled work with a set that was created just ahead of that", func() {
		stallWatchOnSets()
		work := s.applied("w", cm)
		selecting := overrideSet("set", "works: {matchLabels: {size: large}}", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))
		Expect(s.hub.Client.Create(s.ctx, s.object(selecting))).To(Succeed())
		s.amend(work, label("size", "large"))
		s.becomes(cm, data, `{"v":"patched"}`)
	})

	DescribeTable("patches a new work with a set that was created just ahead of it", func(prepare func()) {
		prepare()
		s.catchUp()
		Expect(s.hubUser.Grant(s.ctx, fleet.OverrideSetRights(s.ns))).To(Succeed())
		Expect(s.hub.Client.Create(s.ctx, s.object(overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))))).To(Succeed())
		cm := configMap("a", "v: plain")
		s.applied("w", cm)
		Expect(s.field(cm, data)()).To(Equal(`{"v":"patched"}`))
	},
		Entry("while its watch on sets lags", stallWatchOnSets),
		Entry("when it has only just got the right to read sets", func() {
			proxy, refusals := s.viaProxy(), new(atomic.Int32)
			proxy.Intercept(func(call *fleet.Call) {
				if call.Resource == "overridesets" {
					refusals.Add(1)
				}
				call.Pass()
			})
			// By then the agent asks only every few seconds.
			Eventually(refusals.Load).Should(BeNumerically(">=", 4))
		}),
	)

	// spoilListsOfSets returns a switch. The watch on sets goes on either way.
	spoilListsOfSets := func(spoil func(*fleet.Call)) *atomic.Bool {
		s.allowHubSets()
		broken := new(atomic.Bool)
		s.viaProxy().Intercept(func(call *fleet.Call) {
			if broken.Load() && call.Resource == "overridesets" && call.Verb == "list" {
				spoil(call)
			} else {
				call.Pass()
			}
		})
		s.restart()
		return broken
	}
	const unlisted = "cannot read the hub's OverrideSets"
	fail := failing("overridesets", http.StatusInternalServerError)

	It("says why a change waits if the sets can't be listed, and uses up none of its deadline", func() {
		broken := spoilListsOfSets(fail)
		s.putOnHub(patching)
		work := s.applied("w", cm)
		s.becomes(cm, data, `{"v":"patched"}`)
		s.isStored(work)
		broken.Store(true)
		s.revise(work, configMap("a", "v: base, more: x"), deadline("1ms"))
		s.reports(work, "Progressing", "True Applying", unlisted)
		s.delete(cm)
		s.becomes(cm, data, `{"v":"patched"}`)
		Consistently(s.condition(work, "Degraded")).ShouldNot(HavePrefix("True"))
		s.reports(work, "Applied", "True AppliedManifestWorkComplete")
		broken.Store(false)
		s.becomes(cm, data, `{"more":"x","v":"patched"}`)
	})

	It("tells all changed works of a failed list of the sets, while the next one hangs", func() {
		var lists atomic.Int32
		allChanged := make(chan struct{})
		broken := spoilListsOfSets(func(call *fleet.Call) {
			if lists.Add(1) > 1 {
				call.Hang()
			}
			<-allChanged
			fail(call)
		})
		works := make([]*workv1.ManifestWork, 8)
		for i := range works {
			works[i] = s.applied(fmt.Sprint("w", i), configMap(fmt.Sprint("w", i), ""))
		}
		broken.Store(true)
		for _, work := range works {
			s.revise(work, configMap(work.Name, "v: two"))
		}
		close(allChanged)
		for _, work := range works {
			s.reports(work, "Progressing", "True Applying", unlisted)
		}
		Expect(lists.Load()).To(BeNumerically("<", len(works)))
	})

	It("lets a work whose tier is lowered take nothing while the sets can't be listed", func() {
		broken := spoilListsOfSets(fail)
		s.applied("holder", configMap("a", "v: held"), tier(20))
		work := s.applied("w", cm, tier(30))
		broken.Store(true)
		s.amend(work, tier(10))
		s.reports(work, "Progressing", "True Applying", unlisted)
		s.stays(cm, data, `{"v":"held"}`)
		broken.Store(false)
		s.becomes(cm, data, `{"v":"base"}`)
		s.succeeds(work)
	})

	It("goes on repairing a work that is only relabelled while the sets can't be listed", func() {
		var lists atomic.Int32
		broken := spoilListsOfSets(func(call *fleet.Call) {
			lists.Add(1)
			fail(call)
		})
		work := s.applied("w", cm)
		broken.Store(true)
		s.amend(work, label("size", "large"))
		Eventually(lists.Load).ShouldNot(BeZero())
		s.delete(cm)
		s.becomes(cm, data, `{"v":"base"}`)
		s.succeeds(work)
	})

	It("starts no change if the hub goes away before the sets are listed for it, and goes on repairing", func() {
		s.allowHubSets()
		proxy := s.viaProxy()
		var changed, asked atomic.Bool
		proxy.Intercept(func(call *fleet.Call) {
			if changed.Load() && call.Resource == "overridesets" && call.Verb == "list" {
				asked.Store(true)
				call.Hang()
			} else {
				call.Pass()
			}
		})
		s.restart()
		work := s.applied("w", cm)
		s.isStored(work)
		changed.Store(true)
		s.revise(work, configMap("a", "v: base, more: x"))
		Eventually(asked.Load).Should(BeTrue())
		proxy.Fail(http.StatusServiceUnavailable)
		Eventually(s.log).Should(gbytes.Say(`Cannot read from the hub.*overridesets`))
		s.delete(cm)
		s.becomes(cm, data, `{"v":"base"}`)
		proxy.Pass()
		s.becomes(cm, data, `{"more":"x","v":"base"}`)
	})
}
