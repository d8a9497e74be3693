package agent_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func (s *scene) poolSpecs() {
	app, blue, green := deployment("web", "app:1", 2), deployment("web-blue", "", 0), deployment("web-green", "", 0)
	pools := func(target, list string) string {
		return overrideSet("pools", "", rule("r", target, "nodePools: ["+list+"]"))
	}
	// A Deployment that is paused from the start gets no pods until the spec lets it.
	stall := func(name string) {
		s.install("kubectl-create", strings.Replace(workload("Deployment", "web-"+name, "app:1", "paused: true"), "app: web-"+name, "app: web, bespoke.dev/pool: "+name, 2))
		s.edit("by-hand", deployment("web-"+name, "", 0), "{metadata: {annotations: {bespoke.dev/paused-until: until further notice}}}")
	}
	release := func(name string) {
		s.edit("by-hand", deployment("web-"+name, "", 0), "{metadata: {annotations: {bespoke.dev/paused-until: null}}}")
	}

	It("makes before it breaks, from unsplit to blue to green and back, with a restart at each step", func() {
		work := s.applied("w", app)
		stall("blue")
		s.revise(work, app, pools("deployments.apps/web", "{name: blue, replicas: 2, nodeSelector: {pool: m6}}"))
		s.reports(work, "Progressing", "True Applying", "deployments.apps $ns/web is kept until deployments.apps $ns/web-blue is applied")
		s.restart()
		s.stays(app, replicas, "2")
		release("blue")
		s.goes(app)
		Expect(s.field(blue, "{.status.availableReplicas} {.spec.template.spec.nodeSelector}")()).To(Equal(`2 {"pool":"m6"}`))

		stall("green")
		s.revise(work, app, pools("deployments.apps/web", "{name: blue, replicas: 1, nodeSelector: {pool: m6}}, {name: green, replicas: 1}"))
		s.reports(work, "Progressing", "True Applying", "web-blue shrinks once")
		s.restart()
		s.stays(blue, replicas, "2")
		release("green")
		s.becomes(blue, replicas, "1")
		Expect(s.field(green, "{.status.availableReplicas}")()).To(Equal("1"))

		s.revise(work, deployment("web", "unpullable:1", 2))
		s.becomes(app, image, "unpullable:1")
		s.restart()
		s.reports(work, "Progressing", "True Applying", "web-green goes once")
		s.stays(blue, replicas, "1")
		s.revise(work, app)
		s.goes(blue)
		s.goes(green)
	})

	It("remembers that a pool grew, though nothing on the cluster shows it after a restart", func() {
		bad := deployment("web", "unpullable:1", 2)
		work := s.applied("w", app, pools("deployments.apps/web", "{name: blue, replicas: 2}, {name: green, replicas: 1}"))
		s.revise(work, bad, pools("deployments.apps/web", "{name: blue, replicas: 1}, {name: green, replicas: 2}"))
		s.becomes(green, replicas, "2")
		s.restart()
		s.catchUp()
		s.stays(blue, replicas+image, "2app:1")
		// An OCM hub counts a failure only in a work that is Applied.
		s.reports(work, "Applied", "True")
	})

	It("retires a StatefulSet with claims only through replicas: 0, and leaves the claims", func() {
		db := workload("StatefulSet", "db", "app:1",
			"replicas: 1, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
		work := s.applied("w", db)
		volumes := s.unmoved(uid, claim("data-db-0"))
		s.revise(work, db, pools("statefulsets.apps/db", "{name: fast, replicas: 1, storage: {size: 2Gi}}"))
		s.reports(work, "Degraded", "True", "replicas: 0")
		s.stays(db, replicas, "1")
		s.revise(work, db, pools("statefulsets.apps/db", "{name: default, replicas: 0}, {name: fast, replicas: 1, storage: {size: 2Gi}}"))
		s.becomes(db, replicas, "0")
		s.revise(work, db, pools("statefulsets.apps/db", "{name: fast, replicas: 1, storage: {size: 2Gi}}"))
		s.goes(db)
		s.succeeds(work)
		volumes()
	})

	It("doesn't retire a StatefulSet that would delete its claims, though its manifest now says Retain", func() {
		db := func(policy string) string {
			// With no replicas, the policy is all that keeps it.
			return workload("StatefulSet", "db", "app:1", "replicas: 0, persistentVolumeClaimRetentionPolicy: {whenDeleted: "+policy+`},
 volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
		}
		original := db("Delete")
		work := s.applied("w", original)
		same := s.unmoved(uid, original)
		s.revise(work, db("Retain"), pools("statefulsets.apps/db", "{name: fast}"))
		s.reports(work, "Degraded", "True", "statefulsets.apps $ns/db is not retired", "retention policy is Delete")
		same()

		s.revise(work, db("Retain"), pools("statefulsets.apps/db", "{name: default}, {name: fast}"))
		s.succeeds(work)
		s.revise(work, db("Retain"), pools("statefulsets.apps/db", "{name: fast}"))
		s.goes(original)
	})

	It("covers pools with the original's options and orphaning rules", func() {
		work := s.applied("w", app, pools("deployments.apps/web", "{name: blue}"),
			spec(`manifestConfigs: [{resourceIdentifier: {group: apps, resource: deployments, namespace: $ns, name: web}, feedbackRules: [{type: WellKnownStatus}]}]`))
		Expect(s.feedback(work, "web-blue")()).To(ContainSubstring("ReadyReplicas"))
		same := s.unmoved(uid, blue)
		s.stop()
		s.amend(work, spec(`deleteOption: {propagationPolicy: SelectivelyOrphan,
 selectivelyOrphans: {orphaningRules: [{group: apps, resource: deployments, namespace: $ns, name: web}]}}`))
		s.withdraw(work)
		s.start()
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		same()
	})
}
