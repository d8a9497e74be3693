package plugin_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// approveWhenAsked approves the shop's removals once the hub has recorded them all.
func (s *scene) approveWhenAsked(ctx context.Context) (approved result) {
	GinkgoHelper()
	Eventually(func() result {
		approved = s.run(ctx, "", "approve shop --removals")
		return approved
	}).Should(And(HaveField("Code", 0), HaveField("Out", HavePrefix("Approved."))))
	return approved
}

func (s *scene) approveSpecs() {
	typo := placement("p", matching("ring: eno"))
	var command string
	awaitHold := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(s.run).WithArguments(ctx, "", "status shop").Should(HaveField("Out", ContainSubstring("removals await approval")))
	}
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a b c", "ring: one")
		s.apply(ctx, binding("global")+placement("p", matching("ring: one"))+shop("{name: p}", "v1"))
		s.await(ctx, "a b c")
		command = "kubectl bespoke approve shop --namespace " + s.namespace + " --removals"
	})

	It("prints what it approves, and the hub deletes that", func(ctx SpecContext) {
		s.apply(ctx, placement("p", "numberOfClusters: 1"))
		work := rollout.WorkName(s.namespace, "shop")
		Expect(s.approveWhenAsked(ctx).Out).To(Equal("Approved. The hub deletes these works of " + s.namespace + "/shop:\n  b/" + work + "\n  c/" + work + "\n"))
		s.await(ctx, "a")
	})

	It("says that there is nothing to approve, which approves no later slip", func(ctx SpecContext) {
		Expect(s.run(ctx, "", "approve shop --removals")).To(Equal(result{0, "Nothing to approve: no removal of " + s.namespace + "/shop awaits approval.\n", ""}))
		Expect(s.run(ctx, "", "approve shop --removals -o json").Out).To(ContainSubstring(`"approved": []`))
		s.apply(ctx, typo)
		awaitHold(ctx)
		Expect(s.works(ctx)).To(HaveLen(3))
	})

	It("approves none without --removals, and refuses for a misspelt set and while a placement is missing", func(ctx SpecContext) {
		s.apply(ctx, typo)
		awaitHold(ctx)
		refuses := func(args, why string) {
			GinkgoHelper()
			Expect(s.run(ctx, "", args)).To(And(HaveField("Code", 1), HaveField("Out", ""), HaveField("Err", ContainSubstring(why))))
		}
		Expect(s.run(ctx, "", "approve shop").Out).To(And(HavePrefix("Nothing to approve"), HaveSuffix("removals take --removals: a, b, c.\n")))
		refuses("approve shpo --removals", "has no ManifestWorkReplicaSet shpo; it has shop")
		s.apply(ctx, shop("{name: p}, {name: q}", "v1"))
		refuses("approve shop --removals", "placement q doesn't exist")
		Expect(s.works(ctx)).To(HaveLen(3))
	})

	It("is asked for by status --watch, though every remaining cluster has succeeded", func(ctx SpecContext) {
		s.report(ctx, "a", healthy)
		s.apply(ctx, placement("p", "numberOfClusters: 1"))
		Expect(s.run(ctx, "", "status shop --watch")).To(And(HaveField("Code", 1), HaveField("Out", And(
			ContainSubstring("shop: Complete, but removals await approval\n"), ContainSubstring("keep their works: b, c."), ContainSubstring(command)))))
	}, NodeTimeout(time.Minute))

	It("is foretold by diff, which doesn't blame a later change for it", func(ctx SpecContext) {
		note := func(change, flags string) string { return s.run(ctx, change, "diff -f - "+flags).Out }
		Expect(note(cluster("a", ""), "")).To(ContainSubstring("/shop on a after its --departure-grace\n"))
		Expect(note(typo, "")).To(ContainSubstring("keeps the work on a, b, c until `" + command + "`"))
		Expect(note(typo, "--cluster a")).To(ContainSubstring("or, if over half of the clusters leave, after `" + command + "`"))

		s.apply(ctx, typo)
		awaitHold(ctx)
		Expect(s.run(ctx, shop("{name: p}", "v1"), "diff -f -")).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("keeps the work on a, b, c until"))))
		Expect(note(placement("p", matching("ring: one")), "")).To(HaveSuffix("stays on the clusters that return: a, b, c\n3 unchanged\n"))
	})
}
