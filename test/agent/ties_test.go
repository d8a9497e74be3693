package agent_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
)

// The rivals arrive while the agent is stopped, so that neither holds the object.
func (s *scene) tieSpecs() {
	winning, losing := configMap("a", "v: winner"), configMap("a", "v: loser")
	wins := func(winner, loser *workv1.ManifestWork) {
		GinkgoHelper()
		s.start()
		s.reports(loser, "Conflict", "True TierTie", winner.Name)
		s.succeeds(winner)
		Expect(s.field(winning, data)()).To(Equal(`{"v":"winner"}`))
	}
	ofSet := func(name string) string {
		return label(workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey, name)
	}
	BeforeEach(s.stop)

	It("gives the object to the oldest work, whatever its name", func() {
		older := s.submit("z", winning)
		// Creation times are in whole seconds.
		Eventually(time.Now).Should(BeTemporally(">", older.CreationTimestamp.Add(time.Second)))
		wins(older, s.submit("a", losing))
	})

	DescribeTable("gives it, between works of one age, to the lowest name", func(winnerName, winnerLabel, loserName, loserLabel string) {
		var winner, loser *workv1.ManifestWork
		Eventually(func() time.Duration {
			if winner != nil {
				s.remove(winner)
				s.remove(loser)
			}
			loser, winner = s.submit(loserName, losing, loserLabel), s.submit(winnerName, winning, winnerLabel)
			return winner.CreationTimestamp.Sub(loser.CreationTimestamp.Time)
		}).Should(BeZero())
		wins(winner, loser)
	},
		Entry("of a work", "a", tier(100), "z", tier(100)),
		Entry("of a ManifestWorkReplicaSet, without its namespace", "z", ofSet("west.alpha"), "a", ofSet("east.beta")),
	)
}
