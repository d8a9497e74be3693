package agent_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
)

func (s *scene) tierSpecs() {
	cm := with(configMap("a", "v: fleet, fleet: x"), "labels: {fleet: x}")
	pinned := with(configMap("a", "v: pin, pin: x"), "labels: {pin: x}")
	const content = data + "{.metadata.labels}"
	const asFleet, asPin = `{"fleet":"x","v":"fleet"}{"fleet":"x"}`, `{"pin":"x","v":"pin"}{"pin":"x"}`
	update, createOnly := configured("configmaps", "updateStrategy: {type: Update}"), configured("configmaps", "updateStrategy: {type: CreateOnly}")

	DescribeTable("hands an object over and back in place", func(fleetOptions, pinOptions string) {
		fleetWide := s.applied("fleet", cm, tier(90), fleetOptions)
		same := s.unmoved(uid, cm)
		pin := s.applied("pin", pinned, tier(50), pinOptions)
		Expect(s.field(cm, content+note("owner-work")+note("owner-tier"))()).To(Equal(asPin + pin.Name + "50"))
		s.reports(fleetWide, "Conflict", "True Outranked", "configmaps $ns/a", pin.Name, "50", "90")
		s.succeeds(fleetWide)
		s.reports(fleetWide, "Applied", "True")
		Expect(s.manifestCondition(fleetWide, "a", "Applied")()).To(HavePrefix("False Outranked"))
		Eventually(s.events).Should(ContainElement(HavePrefix("Handover")))

		s.amend(pin, tier(100))
		s.becomes(cm, content, asFleet)
		s.reports(pin, "Conflict", "True Outranked")
		Eventually(s.condition(fleetWide, "Conflict")).Should(BeEmpty())
		s.amend(pin, tier(50))
		s.becomes(cm, content, asPin)
		s.revise(pin, configMap("other", ""), tier(50), pinOptions)
		s.becomes(cm, content, asFleet)
		s.revise(pin, pinned, tier(50), pinOptions)
		s.becomes(cm, content, asPin)
		s.remove(pin)
		s.becomes(cm, content+note("owner-work"), asFleet+fleetWide.Name)
		same()
	},
		Entry("under Update", update, update),
		Entry("from Update to server-side", update, serverSide("configmaps", "")),
		Entry("from server-side to Update", serverSide("configmaps", "fieldManager: work-agent-fleet"), update),
		Entry("between two managers", serverSide("configmaps", "fieldManager: work-agent-fleet"), serverSide("configmaps", "fieldManager: work-agent-pin")),
		Entry("under one manager", serverSide("configmaps", ""), serverSide("configmaps", "")),
		Entry("to a work that orphans", update, orphaning()),
		Entry("from a work that orphans", orphaning(), update),
	)

	It("keeps the object when the holder is deleted and its heir arrives while the agent is down", func() {
		holder := s.applied("a-holder", cm)
		same := s.unmoved(uid, cm)
		s.stop()
		s.withdraw(holder)
		heir := s.submit("z-heir", pinned)
		s.config.Workers = 1
		s.start()
		s.succeeds(heir)
		Eventually(s.latest).WithArguments(holder).Should(BeNil())
		same()
		s.remove(heir)
		s.goes(cm)
	})

	It("leaves a tie with the holder, across a restart, though the newcomer's name sorts first", func() {
		holder := s.applied("z", cm)
		untouched := s.unmoved(version, cm)
		loser := s.submit("a", pinned)
		s.reports(loser, "Conflict", "True TierTie", holder.Name)
		s.reports(loser, "Applied", "False")
		s.reports(loser, "Degraded", "True")
		s.restart()
		s.catchUp()
		untouched()
		s.remove(holder)
		s.succeeds(loser)
		Expect(s.field(cm, content)()).To(Equal(asPin))
	})

	It("shares the same content across tiers, until the last work goes", func() {
		first, second := s.applied("first", cm, tier(10)), s.applied("second", cm)
		Expect(s.condition(second, "Conflict")()).To(BeEmpty())
		Expect(s.live(cm).GetOwnerReferences()).To(HaveLen(2))
		same := s.unmoved(uid, cm)
		s.remove(first)
		s.becomes(cm, note("owner-work"), second.Name)
		same()
		s.remove(second)
		s.goes(cm)
	})

	It("lets server-side applies with different managers coexist", func() {
		one := s.applied("one", configMap("a", "one: x"), serverSide("configmaps", "fieldManager: work-agent-one"))
		two := s.applied("two", configMap("a", "two: x"), serverSide("configmaps", "fieldManager: work-agent-two"))
		Expect(s.field(cm, data+note("owner-work"))()).To(Equal(`{"one":"x","two":"x"}` + one.Name))
		s.revise(two, configMap("a", "one: mine, two: x"), serverSide("configmaps", "fieldManager: work-agent-two"))
		s.reports(two, "Applied", "False", "work-agent-one")
		s.revise(two, configMap("a", "two: z"), serverSide("configmaps", "fieldManager: work-agent-two"))
		s.succeeds(two)

		pin := s.applied("pin", pinned, tier(1), serverSide("configmaps", ""))
		Expect(s.field(cm, content)()).To(Equal(asPin))
		s.remove(pin)
		s.becomes(cm, content, `{"one":"x","two":"z"}`)
		s.remove(one)
		s.becomes(cm, note("owner-work")+"{.data.two}", two.Name+"z")
		s.succeeds(two)
	})

	It("merges claims on a Namespace unless a key disagrees, and lets it outlive the first work", func() {
		space := namespace("$ns-both")
		const labels = "{.metadata.labels.one}{.metadata.labels.two}"
		one, two := s.applied("one", with(space, "labels: {one: a}")), s.applied("two", with(space, "labels: {two: b}"))
		Expect(s.field(space, labels)()).To(Equal("ab"))
		same := s.unmoved(uid, space)
		rival := s.submit("rival", with(space, "labels: {two: other}"))
		s.reports(rival, "Conflict", "True TierTie")
		s.remove(rival)

		s.amend(two, label("bespoke.dev/tier", "x"))
		s.reports(two, "Degraded", "True")
		s.restart()
		s.revise(one, with(space, "labels: {one: c}"))
		s.becomes(space, labels, "cb")
		s.amend(two, tier(100))
		s.remove(one)
		s.becomes(space, labels, "b")
		same()
	})

	It("merges the annotations of claims on a Namespace too", func() {
		space := namespace("$ns-both")
		s.applied("one", with(space, "annotations: {one: a}"))
		s.applied("two", with(space, "annotations: {two: b}"))
		Expect(s.field(space, "{.metadata.annotations.one}{.metadata.annotations.two}")()).To(Equal("ab"))
	})

	It("merges into a Namespace that a Complete work holds, but not over its keys", func() {
		space := namespace("$ns-both")
		done := s.applied("done", with(space, "labels: {one: a}"), job("run", "app:1", ""),
			configured("jobs.batch", "conditionRules: [{condition: Complete, type: WellKnownConditions}]"))
		s.reports(done, "Complete", "True")
		s.reports(s.submit("rival", with(space, "labels: {one: other}")), "Conflict", "True TierTie")
		s.applied("two", with(space, "labels: {two: b}"))
		s.stays(space, "{.metadata.labels.one}{.metadata.labels.two}", "ab")
	})

	It("lets CreateOnly yield to a work that writes, and never overwrites for it", func() {
		seed := s.applied("seed", cm, createOnly)
		writer := s.applied("writer", pinned)
		Expect(s.field(cm, content)()).To(Equal(asPin))
		s.succeeds(seed)
		s.remove(writer)
		s.becomes(cm, content+note("owner-work"), asPin+seed.Name)
	})

	It("keeps a held work's claims at its last valid tier, across a restart", func() {
		pin, fleetWide := s.applied("pin", pinned, tier(10)), s.applied("fleet", cm)
		sharer := s.applied("sharer", pinned)
		untouched := s.unmoved(version, cm)
		s.revise(pin, configMap("other", ""), label("bespoke.dev/tier", "ten"))
		s.reports(pin, "Degraded", "True", "bespoke.dev/tier")
		s.restart()
		s.catchUp()
		s.reports(fleetWide, "Conflict", "True Outranked", "tier 10")
		Expect(s.condition(sharer, "Conflict")()).To(BeEmpty())
		untouched()
	})

	It("keeps the object for an outranked work that is held when the holder goes", func() {
		pin, fleetWide := s.applied("pin", pinned, tier(10)), s.applied("fleet", cm)
		same := s.unmoved(uid, cm)
		s.amend(fleetWide, label("bespoke.dev/tier", "x"))
		s.reports(fleetWide, "Degraded", "True")
		s.remove(pin)
		same()
		s.remove(fleetWide)
		s.goes(cm)
	})

	DescribeTable("has the work that shares an object repair it while the holder writes nothing", func(freeze func(holder *workv1.ManifestWork)) {
		holder := s.applied("holder", cm)
		sharer := s.applied("sharer", cm)
		untouched := s.unmoved(version, cm)
		freeze(holder)
		untouched()
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, content+note("owner-work"), asFleet+holder.Name)
		s.delete(cm)
		s.becomes(cm, content, asFleet)
		s.stop()
		s.delete(cm)
		s.start()
		s.becomes(cm, content, asFleet)
		s.succeeds(sharer)
		s.revise(sharer, pinned)
		s.reports(sharer, "Conflict", "True TierTie")
		s.stays(cm, content, asFleet)
	},
		Entry("because it is held", func(holder *workv1.ManifestWork) {
			s.amend(holder, label("bespoke.dev/tier", "x"))
			s.reports(holder, "Degraded", "True")
		}),
		Entry("because it is Complete", func(holder *workv1.ManifestWork) {
			s.revise(holder, cm, job("run", "app:1", ""), configured("jobs.batch", "conditionRules: [{condition: Complete, type: WellKnownConditions}]"))
			s.reports(holder, "Complete", "True")
		}),
	)

	It("doesn't take a sharer's new content for a held work's while the object is absent", func() {
		s.create(namespace("$ns-late"))
		cm, pinned := in("$ns-late", cm), in("$ns-late", pinned)
		holder, sharer := s.applied("holder", cm, tier(1)), s.applied("sharer", cm)
		s.amend(holder, label("bespoke.dev/tier", "x"))
		s.reports(holder, "Degraded", "True")
		s.delete(namespace("$ns-late"))
		s.goes(cm)
		s.revise(sharer, pinned)
		s.reports(sharer, "Conflict", "True Outranked")
	})

	It("leaves alone, for a held work, the fields that it ignores and its sharer doesn't", func() {
		holder := s.applied("holder", cm, serverSide("configmaps", "force: true, ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.data.v]}]"))
		s.applied("sharer", cm, serverSide("configmaps", "force: true"))
		s.edit("operator", cm, "{data: {v: tuned}}")
		s.amend(holder, label("bespoke.dev/tier", "x"))
		s.reports(holder, "Degraded", "True")
		s.catchUp()
		s.stays(cm, "{.data.v}", "tuned")
	})
}
