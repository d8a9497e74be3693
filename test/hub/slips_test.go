package hub_test

import (
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// slip is a mistake, the clusters that it takes out of the set, and its repair.
type slip struct {
	departed     string
	make, repair func()
}

func (s *scene) slips() []slip {
	labels := func(clusters string) slip {
		return slip{clusters, func() { s.relabel(clusters, "two") }, func() { s.relabel(clusters, "one") }}
	}
	return []slip{
		labels("a"), labels("b c"), labels("a b d"),
		{"a b c d", func() { s.patch(s.placement(), "spec: {"+inRing("eno")+"}") }, func() { s.patch(s.placement(), "spec: {"+inRing("one")+"}") }},
		{"b c d", func() { s.patch(s.placement(), "spec: {numberOfClusters: 1}") }, func() { s.patch(s.placement(), "spec: {numberOfClusters: null}") }},
		{"c", func() { s.delete(s.cluster("c")) }, func() { s.register("c", "ring: one") }},
		{"", func() { s.delete(s.placement()) }, func() { s.place("p", inRing("one")) }},
	}
}

func (s *scene) slipSpecs() {
	It("deletes no work through slips, restarts and failing writes", func() {
		s.restartWithGrace(time.Hour)
		s.established("a b c d")
		before := s.identities()
		var writes, deletions atomic.Int32
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "delete" && call.Resource == "manifestworks" {
				deletions.Add(1)
			}
			if call.IsWrite() && writes.Add(1)%7 == 0 {
				call.Fail(http.StatusInternalServerError)
				return
			}
			call.Pass()
		})
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		sometimes := func(do func()) {
			if random.IntN(3) == 0 {
				do()
			}
		}
		slips := s.slips()
		for _, i := range append(random.Perm(len(slips)), random.Perm(len(slips))...) {
			slips[i].make()
			sometimes(s.restart)
			Eventually(s.departed).Should(Equal(slips[i].departed))
			sometimes(s.restart)
			slips[i].repair()
			sometimes(s.restart)
			s.awaitReturn()
		}
		Expect(deletions.Load()).To(BeZero())
		Expect(s.identities()).To(Equal(before))
	})

	It("deletes no work while it can't record that the cluster has left", func() {
		s.restartWithGrace(time.Millisecond)
		s.established("a b")
		var refused atomic.Int32
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "patch" && call.Resource == "manifestworks" {
				refused.Add(1)
				call.Fail(http.StatusInternalServerError)
				return
			}
			call.Pass()
		})
		s.relabel("b", "two")
		Eventually(refused.Load).Should(BeNumerically(">=", 3))
		Expect(s.versions()).To(Equal("a=v1 b=v1"))
		s.proxy.Pass()
		s.await("a=v1")
	})
}
