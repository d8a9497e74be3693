package agent_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
)

func (s *scene) finalizerSpecs() {
	const finalizers = "{.metadata.finalizers[*]}"
	cm := configMap("a", "v: x")
	stating := func(list string) string { return with(cm, "finalizers: ["+list+"]") }

	It("writes those that a revision or a patch adds, removes those that it drops, and leaves other writers'", func() {
		work := s.applied("w", stating("example.com/first"))
		s.edit("backup", cm, "{metadata: {finalizers: [example.com/first, example.com/backup]}}")
		s.revise(work, stating("example.com/second, example.com/backup"))
		s.becomes(cm, finalizers, "example.com/backup example.com/second")
		s.revise(work, cm, overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{metadata: {finalizers: [example.com/patched]}}"))))
		s.becomes(cm, finalizers, "example.com/backup example.com/patched")
		s.revise(work, cm)
		s.becomes(cm, finalizers, "example.com/backup")
	})

	It("puts back one that a controller removed only with its next write", func() {
		work := s.applied("w", stating("example.com/setup"))
		s.edit("operator", cm, "{metadata: {finalizers: null}}")
		untouched := s.unmoved(version, cm)
		s.restart()
		s.catchUp()
		untouched()
		s.succeeds(work)
		s.revise(work, with(stating("example.com/setup"), "labels: {release: two}"))
		s.becomes(cm, finalizers, "example.com/setup")
	})

	It("removes none from a Namespace, which a work that merges with its holder may be writing", func() {
		space := namespace("$ns-both")
		holder := s.applied("holder", with(space, "finalizers: [example.com/keep]"))
		merging := s.applied("merging", with(space, "labels: {two: a}"))
		s.amend(holder, label("bespoke.dev/tier", "x"))
		s.reports(holder, "Degraded", "True")
		s.revise(merging, with(space, "labels: {two: b}"))
		s.becomes(space, "{.metadata.labels.two} "+finalizers, "b example.com/keep")
	})

	It("changes none on a terminating object", func() {
		work := s.applied("w", stating("example.com/old"))
		s.delete(cm)
		s.revise(work, stating("example.com/new"))
		s.reports(work, "Progressing", "True Applying", "terminating", "example.com/old")
		s.stays(cm, finalizers, "example.com/old")
		s.edit("operator", cm, "{metadata: {finalizers: null}}")
		s.becomes(cm, finalizers, "example.com/new")
	})

	It("treats those that OCM's agent wrote from a manifest as its own", func() {
		s.stop()
		work := s.submit("w", stating("example.com/kept, example.com/ignored"))
		s.asStockAgent(work).put("work-agent", "configmaps", stating("example.com/kept, example.com/dropped"))
		s.edit("backup", cm, "{metadata: {finalizers: [example.com/kept, example.com/dropped, example.com/backup]}}")
		s.start()
		s.becomes(cm, finalizers, "example.com/kept example.com/backup example.com/ignored")
	})

	DescribeTable("removes a dropped one across a change of strategy, but not another work agent's", func(from, to string) {
		work := s.applied("w", stating("example.com/dropped"), from)
		// An agent whose hub is this cluster does so to a ManifestWork that a work has delivered.
		s.edit("work-agent", cm, "{metadata: {finalizers: [example.com/dropped, "+workv1.ManifestWorkFinalizer+"]}}")
		s.revise(work, cm, to)
		s.becomes(cm, finalizers, workv1.ManifestWorkFinalizer)
		s.succeeds(work)
		Expect(s.scrape()).To(ContainElement("bespoke_drift_repairs_total 0"))
	},
		Entry("to server-side", configured("configmaps", "updateStrategy: {type: Update}"), serverSide("configmaps", "")),
		Entry("to another manager", serverSide("configmaps", ""), serverSide("configmaps", "fieldManager: work-agent-two")),
		Entry("to Update", serverSide("configmaps", ""), configured("configmaps", "updateStrategy: {type: Update}")),
	)
}
