package agent_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/bespoke-agent/bespoke/test/fleet"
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
}
