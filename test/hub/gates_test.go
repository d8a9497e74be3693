package hub_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

func (s *scene) waiting() string { return s.describe(s.status().Conditions, rollout.ConditionWaiting) }

func (s *scene) gateSpecs() {
	const deadline = 2 * time.Second
	options := "maxConcurrency: 1, progressDeadline: " + deadline.String()

	DescribeTable("runs the deadline only from the end of a wait, also if it was away by then", func(gate verdict, state string) {
		s.join("a b", "")
		s.place("p", "")
		s.deploy(progressive(options), manifests("v1"))
		s.await("a=v1")
		s.report(gate, "a")
		Eventually(s.waiting).Should(HavePrefix("True " + state))
		Consistently(s.rolledOut, deadline+time.Second).Should(ContainSubstring("is rolling out. a (" + state + ")"))
		Expect(s.versions()).To(Equal("a=v1"))
		Expect(s.value("bespoke_rollout_clusters", s.namespace, state)).To(Equal(1.0))
		Expect(s.value("bespoke_rollouts", "Rolling")).To(Equal(1.0))

		s.stop()
		ended := time.Now()
		s.report(applying, "a")
		s.start()
		s.rests("a=v1", "a (TimedOut)")
		Expect(time.Since(ended)).To(BeNumerically(">=", deadline))
		Expect(s.waiting()).To(BeEmpty())
		s.report(healthy, "a")
		s.await("a=v1 b=v1")
	},
		Entry("for a window", waitingForWindow, "WaitingForWindow"),
		Entry("for an approval", awaitingApproval, "AwaitingApproval"),
	)
}
