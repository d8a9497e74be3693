package agent_test

import (
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func failing(resource string, code int) func(*fleet.Call) {
	return func(call *fleet.Call) {
		if call.Resource == resource {
			call.Fail(code)
		} else {
			call.Pass()
		}
	}
}

func (s *scene) outageSpecs() {
	cm := configMap("a", "v: base")
	patching := overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}")))

	It("deletes and reverts nothing through a timeout, a 403 and restarts", func() {
		s.allowHubSets()
		s.config.EvictionGrace = 0
		proxy := s.viaProxy()
		s.putOnHub(patching)
		work := s.applied("w", cm)
		s.becomes(cm, data, `{"v":"patched"}`)
		untouched := s.unmoved(version, cm)
		for _, fault := range []func(){proxy.Hang, func() { proxy.Fail(http.StatusForbidden) }, func() { proxy.Fail(http.StatusNotFound) }} {
			fault()
			untouched()
			s.restart()
			untouched()
		}
		proxy.Pass()
		s.catchUp()
		s.succeeds(work)
		untouched()
	})

	DescribeTable("goes on repairing drift while the hub is away", func(code int) {
		s.allowHubSets()
		proxy := s.viaProxy()
		s.putOnHub(patching)
		work := s.applied("w", cm)
		s.becomes(cm, data, `{"v":"patched"}`)
		proxy.Fail(code)
		Eventually(s.log).Should(gbytes.Say(`Cannot read from the hub.*manifestworks`))
		s.delete(cm)
		s.becomes(cm, data, `{"v":"patched"}`)
		s.revise(work, configMap("a", "v: base, more: x"))
		proxy.Pass()
		s.becomes(cm, data, `{"more":"x","v":"patched"}`)
		Expect(s.events()).NotTo(ContainElement(HavePrefix("WorkFailed")))
	}, Entry("with 503", http.StatusServiceUnavailable), Entry("with 403", http.StatusForbidden))

	It("holds only the works that a hub set patched, once it may no longer read sets", func() {
		s.allowHubSets()
		s.putOnHub(patching)
		work, other := s.applied("w", cm), s.applied("other", configMap("b", ""))
		s.becomes(cm, data, `{"v":"patched"}`)
		untouched := s.unmoved(version, cm)
		Expect(s.hubUser.Revoke(s.ctx, fleet.OverrideSetRights(s.ns))).To(Succeed())
		s.restart()
		s.reports(work, "Degraded", "True", "set set", "forbidden")
		s.revise(other, configMap("b", "v: x"))
		s.succeeds(other)
		s.restart()
		untouched()

		Expect(s.hubUser.Grant(s.ctx, fleet.OverrideSetRights(s.ns))).To(Succeed())
		s.succeeds(work)
		untouched()
	})

	It("holds a work that requires a set while it may not read sets, and names the refusal", func() {
		work := s.submit("w", cm, label("bespoke.dev/requires", "set"))
		s.reports(work, "OverridesApplied", "False OverrideSetMissing", "forbidden")
		s.catchUp()
		Expect(s.live(cm)).To(BeNil())
	})

	It("holds a new work that a set selected before the hub began to refuse them, also after a restart", func() {
		s.allowHubSets()
		proxy := s.viaProxy()
		shop := label("team", "shop")
		s.putOnHub(overrideSet("set", "works: {matchLabels: {team: shop}}", rule("r", "configmaps/new-*", mergePatch("{data: {v: patched}}"))))
		installed := s.applied("installed", cm, shop)
		proxy.Intercept(failing("overridesets", http.StatusForbidden))
		s.reports(s.submit("witness", configMap("b", ""), label("bespoke.dev/requires", "other")), "Applied", "False", "cannot read the hub's OverrideSets")

		for _, name := range []string{"new-before", "new-after"} {
			work := s.submit(name, configMap(name, "v: base"), shop)
			s.reports(work, "Applied", "False", "set set, which selected this work when it was last read", "cannot read the hub's OverrideSets")
			s.catchUp()
			Expect(s.live(configMap(name, ""))).To(BeNil())
			s.restart()
		}
		s.revise(installed, configMap("a", "v: two"), shop)
		s.succeeds(installed)

		proxy.Pass()
		s.becomes(configMap("new-before", ""), data, `{"v":"patched"}`)
		s.becomes(configMap("new-after", ""), data, `{"v":"patched"}`)
	})

	It("notices that it may read sets, with no restart and no work held", func() {
		work := s.applied("w", cm)
		Expect(s.hub.Client.Create(s.ctx, s.object(patching))).To(Succeed())
		Expect(s.hubUser.Grant(s.ctx, fleet.OverrideSetRights(s.ns))).To(Succeed())
		s.becomes(cm, data, `{"v":"patched"}`)
		s.reports(work, "OverridesApplied", "True")
	})

	It("applies nothing new while reading the sets fails", func() {
		s.allowHubSets()
		proxy := s.viaProxy()
		s.putOnHub(patching)
		proxy.Intercept(failing("overridesets", http.StatusInternalServerError))
		s.restart()
		work := s.submit("w", cm)
		s.reports(work, "Progressing", "True Applying", "cannot read the hub's OverrideSets")
		Expect(s.live(cm)).To(BeNil())
		writes := s.writes()
		proxy.Pass()
		s.becomes(cm, data, `{"v":"patched"}`)
		Expect(only("update", "configmaps")(writes())).To(BeEmpty())
	})

	It("deletes nothing while a claim on it could have gone unseen", func() {
		s.allowHubSets()
		s.config.DataGrace = time.Second
		proxy := s.viaProxy()
		space := namespace("$ns-moved")
		work, old := s.applied("w", space, configMap("other", "")), s.applied("old", cm)
		same := s.unmoved(uid, space, cm)
		s.revise(work, configMap("other", ""))
		s.reports(work, "Progressing", "False", "was dropped")
		proxy.Fail(http.StatusServiceUnavailable)
		graceOver := time.Now().Add(2 * s.config.DataGrace)
		heir := s.submit("heir", space, cm)
		Eventually(time.Now).Should(BeTemporally(">", graceOver))
		same()

		proxy.Intercept(failing("overridesets", http.StatusInternalServerError))
		s.withdraw(old)
		s.reports(old, "Deleting", "True")
		same()
		proxy.Pass()
		s.reports(heir, "Applied", "True")
		Eventually(s.latest).WithArguments(old).Should(BeNil())
		same()
	})

	It("keeps a hub set's patches when a restore brings the works back first", func() {
		s.allowHubSets()
		s.putOnHub(patching)
		work := s.applied("w", cm)
		untouched := s.unmoved(version, cm)
		s.stop()
		Expect(s.hub.Client.Delete(s.ctx, s.object(patching))).To(Succeed())
		s.vanish(work)
		work = s.submit("w", cm)
		s.reports(work, "Progressing", "True Applying", "set set", "restored")
		s.putOnHub(patching)
		s.succeeds(work)
		untouched()
	})

	It("goes on without a hub set that a restore doesn't bring back", func() {
		s.allowHubSets()
		s.putOnHub(patching)
		work := s.applied("w", cm)
		s.stop()
		Expect(s.hub.Client.Delete(s.ctx, s.object(patching))).To(Succeed())
		s.config.EvictionGrace = 4 * time.Second
		s.vanish(work)
		s.succeeds(s.submit("w", cm))
		Expect(s.field(cm, note("overrides"))()).To(BeEmpty())
	})

	It("says that an object can't be read, and neither writes nor forgets it", func() {
		work := s.applied("w", cm)
		untouched := s.unmoved(version, cm)
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Intercept(failing("configmaps", http.StatusInternalServerError))
		s.config.Spoke = proxy.Config
		s.restart()
		s.reports(work, "Available", "Unknown")
		s.reports(work, "Progressing", "True", "configmaps $ns/a")
		Expect(s.inventory(work)()).To(ConsistOf("a"))
		proxy.Pass()
		s.succeeds(work)
		untouched()
	})

	It("needs the ManagedCluster only for works whose rules read it", func() {
		proxy := s.viaProxy()
		regional := s.applied("regional", cm, overrideSet("set", "",
			rule("eu", "configmaps/a", "clusterSelector: {matchLabels: {region: eu}}, "+mergePatch("{data: {v: eu}}"))))
		untouched := s.unmoved(version, cm)
		proxy.Intercept(failing("managedclusters", http.StatusForbidden))
		s.restart()
		s.reports(regional, "OverridesApplied", "False", "ManagedCluster")
		s.catchUp()
		untouched()
		proxy.Pass()
		s.succeeds(regional)
	})

	It("doesn't take a gateway's 404 for the removal of its finalizer", func() {
		proxy := s.viaProxy()
		work := s.applied("w", configMap("a", ""))
		var refusals atomic.Int32
		proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "patch" && call.Subresource == "" && refusals.Add(1) <= 5 {
				http.NotFound(call.Writer, call.HTTP)
			} else {
				call.Pass()
			}
		})
		s.remove(work)
	})

	It("says how to install the AppliedManifestWork CRD, and starts once it is there", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "appliedmanifestworks" {
				http.NotFound(call.Writer, call.HTTP)
			} else {
				call.Pass()
			}
		})
		s.config.Spoke = proxy.Config
		s.restart()
		Eventually(s.log).Should(gbytes.Say("installCRD=Always"))
		proxy.Pass()
		s.catchUp()
	})
}
