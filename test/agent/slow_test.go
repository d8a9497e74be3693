package agent_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// slowToRender returns manifests that take seconds to render, where most works take a millisecond.
func slowToRender() []string {
	var entries, rules, manifests []string
	for i := range 3000 {
		entries = append(entries, fmt.Sprintf("k%d: v", i))
	}
	for i := range 250 {
		rules = append(rules, rule(fmt.Sprint("r", i), "configmaps/big-*", mergePatch(fmt.Sprintf("{data: {k%d: patched}}", i))))
	}
	for i := range 2 {
		manifests = append(manifests, configMap(fmt.Sprint("big-", i), strings.Join(entries, ", ")))
	}
	return append(manifests, overrideSet("many", "", rules...))
}

func (s *scene) slowSpecs() {
	It("applies and repairs other works meanwhile, and deletes nothing that the slow one may claim", func() {
		kept, moved := configMap("kept", "v: one"), configMap("moved", "")
		s.applied("other", kept)
		leaving := s.applied("leaving", moved)
		same := s.unmoved(uid, moved)

		slow := s.submit("slow", append(slowToRender(), moved)...)
		s.withdraw(leaving)
		s.catchUp()
		s.edit("kubectl-edit", kept, "{data: {v: edited}}")
		s.becomes(kept, data, `{"v":"one"}`)
		Expect(s.sheets(slow)()).To(BeEmpty())

		s.succeeds(slow)
		Eventually(s.latest).WithArguments(leaving).Should(BeNil())
		same()
	})

	It("keeps a carrier waiting until the work has its set", func() {
		target := label("role", "target")
		s.applied("slow", append(slowToRender(), configMap("a", ""), target)...)
		s.applied("carrier", overrideSet("set", "works: {matchLabels: {role: target}}", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))))
		Expect(s.field(configMap("a", ""), data)()).To(Equal(`{"v":"patched"}`))
	})

	It("lets no outranked work take an object on its way to the slow one", func() {
		pinned := configMap("a", "v: pin")
		old := s.applied("old-pin", pinned, tier(1))
		s.applied("fleet", configMap("a", "v: fleet"))
		slow := s.submit("slow", append(slowToRender(), pinned, tier(1))...)
		s.withdraw(old)
		s.catchUp()
		s.stays(pinned, data, `{"v":"pin"}`)
		s.succeeds(slow)
		s.becomes(pinned, note("owner-work"), slow.Name)
		Expect(s.events()).NotTo(ContainElement(ContainSubstring("fleet took over")))
	})

	It("reports no tie while a set has changed a shared object for only one of its works", func() {
		s.allowHubSets()
		cm := configMap("a", "v: base")
		fast, slow := s.applied("fast", cm), s.applied("slow", append(slowToRender(), cm)...)
		s.putOnHub(overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))))
		s.becomes(cm, data, `{"v":"patched"}`)
		s.succeeds(fast)
		s.succeeds(slow)
		Expect(string(s.log.Contents())).NotTo(ContainSubstring("Work failed"))
	})

	It("applies it though the cluster keeps changing, and ends on the last change", func() {
		cm := configMap("a", "")
		byRegion := overrideSet("region", "", rule("r", "configmaps/a", mergePatch(`{data: {region: "${{ cluster.labels.region }}"}}`)))
		slow := s.submit("slow", append(slowToRender(), cm, byRegion)...)
		changes := 0
		Eventually(func() string {
			changes++
			s.relabel(fmt.Sprint("region: r", changes))
			return s.condition(slow, "Applied")()
		}).WithTimeout(3 * time.Minute).WithPolling(200 * time.Millisecond).Should(HavePrefix("True"))
		Eventually(s.field(cm, "{.data.region}")).WithTimeout(3 * time.Minute).Should(Equal(fmt.Sprint("r", changes)))
	})

	It("applies and records the rest of a work while one of its objects waits to change hands", func() {
		s.applied("fleet", configMap("a", "v: fleet"))
		slow := s.submit("slow", slowToRender()...)
		writes := s.writes()
		run := job("run", "app:1", "ttlSecondsAfterFinished: 0")
		pin := s.submit("pin", configMap("a", "v: pin"), run, tier(1))
		Eventually(func() []fleet.Request { return only("create", "jobs")(writes()) }).ShouldNot(BeEmpty())
		Expect(s.sheets(slow)()).To(BeEmpty())
		s.succeeds(slow)
		s.succeeds(pin)
		Expect(only("create", "jobs")(writes())).To(HaveLen(1))
	})

	It("applies only the last of the revisions that arrive during a render", func() {
		first, last := configMap("first", ""), configMap("last", "")
		writes := s.writes()
		slow := s.submit("slow", append(slowToRender(), first)...)
		s.catchUp()
		s.revise(slow, last)
		s.succeeds(slow)
		Expect(s.inventory(slow)()).To(ConsistOf("last"))
		Expect(writes()).NotTo(ContainElement(HaveField("Name", "first")))
	})
}
