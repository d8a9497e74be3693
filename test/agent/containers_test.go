package agent_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// containerSpecs are about what keeps a Namespace, beyond another work's claim.
func (s *scene) containerSpecs() {
	space, inside := namespace("$ns-data"), in("$ns-data", configMap("a", ""))
	orphanInside := spec(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{resource: configmaps, namespace: $ns-data, name: a}]}}`)

	It("leaves one that contains an object of another agent's work", func() {
		work := s.applied("w", space)
		other := s.object(`{apiVersion: work.open-cluster-management.io/v1, kind: AppliedManifestWork, metadata: {name: $ns-other},
 spec: {hubHash: other, agentID: other, manifestWorkName: foreign}}`)
		Expect(s.spoke.Client.Create(s.ctx, other)).To(Succeed())
		other.Object["status"] = s.object(`{apiVersion: v1, kind: Status,
 status: {appliedResources: [{version: v1, resource: configmaps, namespace: $ns-data, name: a}]}}`).Object["status"]
		Expect(s.spoke.Client.Status().Update(s.ctx, other)).To(Succeed())
		same := s.unmoved(uid, space)
		s.catchUp()
		s.remove(work)
		same()
		Eventually(s.events).Should(ContainElement(ContainSubstring("which work foreign keeps")))
	})

	It("keeps a dropped one while the work reads an object in it", func() {
		s.config.DataGrace = 100 * time.Millisecond
		s.restart()
		work := s.applied("w", space)
		s.create(inside)
		same := s.unmoved(uid, space, inside)
		s.revise(work, inside, spec(`manifestConfigs: [{resourceIdentifier: {resource: configmaps, namespace: $ns-data, name: a}, updateStrategy: {type: ReadOnly}}]`))
		s.reports(work, "Progressing", "False", "which this work lists")
		same()
	})

	It("deletes one only after a paused object in it", func() {
		work := s.applied("w", space, inside)
		s.edit("kubectl-annotate", inside, pausedUntil(time.Now().Add(time.Hour)))
		s.reports(work, "Drifted", "True Paused")
		same := s.unmoved(uid, space, inside)
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "goes after its contents")
		same()
		s.edit("kubectl-annotate", inside, pausedUntil(time.Now()))
		s.goes(space)
	})

	It("leaves one with more orphans than can be noted", func() {
		parts, rules := []string{space}, ""
		for i := range 70 {
			parts = append(parts, in("$ns-data", configMap(fmt.Sprint("c", i), "")))
			rules += fmt.Sprintf("{resource: configmaps, namespace: $ns-data, name: c%d},", i)
		}
		work := s.applied("w", append(parts, spec("deleteOption: {propagationPolicy: SelectivelyOrphan, selectivelyOrphans: {orphaningRules: ["+rules+"]}}"))...)
		same := s.unmoved(uid, space, parts[1], parts[70])
		s.remove(work)
		same()
	})

	It("leaves one that contains what an evicted work orphans", func() {
		work := s.applied("w", space, inside, orphanInside)
		same := s.unmoved(uid, space, inside)
		s.config.EvictionGrace = time.Second
		s.vanish(work)
		Eventually(s.sheets(work)).Should(BeEmpty())
		same()
	})
}
