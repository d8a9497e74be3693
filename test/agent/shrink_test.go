package agent_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/must"
)

const claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"

func statefulSet(name, fields string) string { return workload("StatefulSet", name, "app:1", fields) }

func pod(name string) string { return manifest("v1", "Pod", name, "") }

// linger keeps a deleted object from going, until the returned function is called.
func (s *scene) linger(manifest string) (release func()) {
	GinkgoHelper()
	s.edit("by-hand", manifest, "{metadata: {finalizers: [example.com/linger]}}")
	return func() {
		GinkgoHelper()
		s.edit("by-hand", manifest, "{metadata: {finalizers: null}}")
	}
}

// runImage changes what the simulated node makes of a pod.
func (s *scene) runImage(name, image string) {
	GinkgoHelper()
	object := s.live(pod(name))
	containers := object.Object["spec"].(map[string]any)["containers"].([]any)
	containers[0].(map[string]any)["image"] = image
	s.edit("by-hand", pod(name), fmt.Sprintf("{spec: {containers: %s}}", must.Get(json.Marshal(containers))))
}

func (s *scene) shrinkSpecs() {
	db, blue, green := statefulSet("db", "replicas: 3, podManagementPolicy: Parallel"), statefulSet("db-blue", ""), statefulSet("db-green", "")
	pools := func(list string) string {
		return overrideSet("pools", "", rule("r", "statefulsets.apps/db", "nodePools: ["+list+"]"))
	}
	both := func(blue, green int) string {
		return pools(fmt.Sprintf("{name: blue, replicas: %d}, {name: green, replicas: %d}", blue, green))
	}
	update, apply := configured("statefulsets.apps", "updateStrategy: {type: Update}"), serverSide("statefulsets.apps", "")

	DescribeTable("removes each pod once the last is gone, across restarts",
		func(strategy, before, after, name, end string) {
			old := statefulSet(name, "")
			work := s.applied("w", db, pools(before), strategy)
			releases := []func(){s.linger(pod(name + "-0")), s.linger(pod(name + "-1")), s.linger(pod(name + "-2"))}
			s.revise(work, strings.Replace(db, "app:1", "app:2", 1), pools(after), strategy)
			for left := 2; left >= 0; left-- {
				s.reports(work, "Progressing", "True Applying", fmt.Sprintf("once pod %s-%d is gone", name, left))
				s.restart()
				s.catchUp()
				s.stays(old, replicas+image, fmt.Sprint(left, "app:1"))
				releases[left]()
			}
			s.becomes(old, replicas+image, end)
			s.succeeds(work)
			Expect(s.events()).To(BeEmpty())
		},
		Entry("to zero", update, "{name: blue}", "{name: blue, replicas: 0}, {name: green}", "db-blue", "0app:2"),
		Entry("to zero, server-side", apply, "{name: blue}", "{name: blue, replicas: 0}, {name: green}", "db-blue", "0app:2"),
		Entry("when it is the only pool", update, "{name: blue}", "{name: blue, replicas: 0}", "db-blue", "0app:2"),
		Entry("when the pool is no longer listed", apply, "{name: blue}", "{name: green}", "db-blue", absent),
		Entry("when the workload is first split", update, "", "{name: green}", "db", absent),
	)

	It("takes one pod at a time from pools that shrink together", func() {
		work := s.applied("w", db, both(2, 2))
		release := s.linger(pod("db-blue-1"))
		s.revise(work, db, both(1, 1))
		s.reports(work, "Progressing", "True Applying", "db-green shrinks once pod db-blue-1 is gone")
		s.stays(green, replicas, "2")
		release()
		s.succeeds(work)
		Expect(s.field(green, replicas)()).To(Equal("1"))
	})

	It("stops half-way while a pool that stays is unhealthy, and sends no request meanwhile", func() {
		work := s.applied("w", db, both(3, 1))
		release := s.linger(pod("db-blue-2"))
		s.revise(work, db, both(0, 1))
		s.becomes(blue, replicas, "2")
		s.runImage("db-green-0", "crashloop:1")
		s.reports(work, "Progressing", "True Applying", "db-blue shrinks once statefulsets.apps $ns/db-green is healthy")
		requests := s.requests()
		release()
		s.becomes(blue, "{.status.replicas}", "2")
		s.stays(blue, replicas, "2")
		Expect(only("list", "poddisruptionbudgets")(requests())).To(BeEmpty())
		s.runImage("db-green-0", "app:1")
		s.becomes(blue, replicas, "0")
	})

	It("goes no further than a disruption budget allows, and then falls silent", func() {
		budget := manifest("policy/v1", "PodDisruptionBudget", "quorum", "spec: {minAvailable: 3, selector: {matchLabels: {app: db}}}")
		s.create(budget)
		requests := s.requests()
		work := s.applied("w", db, both(3, 0))
		Expect(only("list", "poddisruptionbudgets")(requests())).To(BeEmpty())
		s.revise(work, db, both(0, 1))
		s.reports(work, "Progressing", "True Applying", "the PodDisruptionBudget quorum allows pod db-blue-1 to go")
		s.stays(blue, replicas, "2")
		s.edit("by-hand", budget, "{spec: {minAvailable: 1}}")
		s.succeeds(work)
		Expect(s.field(blue, "{.status.replicas}")()).To(Equal("0"))
		s.catchUp()
		Consistently(s.requests()).Should(BeEmpty())
	})

	DescribeTable("turns back half-way, and makes before it breaks again",
		func(strategy string) {
			work := s.applied("w", db, both(3, 0), strategy)
			releaseBlue := s.linger(pod("db-blue-2"))
			s.revise(work, db, both(0, 3), strategy)
			s.becomes(blue, replicas, "2")
			releaseGreen := s.linger(pod("db-green-2"))

			s.revise(work, db, both(3, 0), strategy)
			s.reports(work, "Progressing", "True Applying", "db-green shrinks once statefulsets.apps $ns/db-blue is healthy")
			s.stays(green, replicas, "3")
			releaseBlue()
			s.reports(work, "Progressing", "True Applying", "once pod db-green-2 is gone")
			s.stays(green, replicas, "2")
			releaseGreen()
			s.succeeds(work)
			Expect(s.field(blue, replicas)() + s.field(green, replicas)()).To(Equal("30"))
			Expect(s.events()).To(BeEmpty())
		},
		Entry("under Update", update),
		Entry("under ServerSideApply", apply),
	)

	DescribeTable("leaves replicas that aren't the manifest's to set",
		func(manager, strategy, condition, status string) {
			work := s.applied("w", db, both(1, 1), strategy)
			s.scale(manager, blue, 3)
			s.revise(work, with(db, "labels: {release: two}"), both(1, 1), strategy)
			s.reports(work, condition, status)
			s.stays(blue, replicas, "3")
		},
		Entry("an autoscaler's", "autoscaler", update, "Progressing", "False Completed"),
		Entry("ignored ones", "kubectl", serverSide("statefulsets.apps", "force: true, ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.spec.replicas]}]"), "Progressing", "False Completed"),
		Entry("a person's, without force", "kubectl", apply, "Applied", "False"),
	)

	It("keeps replicas that a server-side pool stops stating", func() {
		work := s.applied("w", db, pools("{name: blue}"), apply)
		s.revise(work, statefulSet("db", "podManagementPolicy: Parallel"), pools("{name: blue}"), apply)
		s.succeeds(work)
		Expect(s.field(blue, replicas)()).To(Equal("3"))
	})

	It("doesn't shrink a StatefulSet that would delete its claims, though its manifest now says Retain", func() {
		scaled := func(policy string) string {
			return statefulSet("db", "replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: "+policy+"}, "+claimTemplate)
		}
		work := s.applied("w", scaled("Delete"))
		same := s.unmoved(uid, claim("data-db-0"), claim("data-db-1"))
		s.revise(work, scaled("Retain"), pools("{name: default, replicas: 0}, {name: green}"))
		s.reports(work, "Degraded", "True", "does not shrink", "retention policy is Delete")
		s.revise(work, scaled("Retain"), pools("{name: default}, {name: green}"))
		s.succeeds(work)
		s.revise(work, scaled("Retain"), pools("{name: default, replicas: 0}, {name: green}"))
		s.succeeds(work)
		same()
	})

	It("waits for an ordered pool's earlier pod, unless none of its pods is ready", func() {
		ordered := statefulSet("db", "replicas: 2")
		work := s.applied("w", ordered, pools("{name: blue}"))
		s.runImage("db-blue-0", "crashloop:1")
		s.revise(work, ordered, pools("{name: green}"))
		s.reports(work, "Progressing", "True Applying", "db-blue shrinks once pod db-blue-0 is ready")
		s.runImage("db-blue-1", "crashloop:1")
		s.goes(blue)
	})

	It("adopts a larger StatefulSet as a pool, and still removes what its installer stated", func() {
		s.install("helm", statefulSet("db", "replicas: 3, podManagementPolicy: Parallel, minReadySeconds: 1"))
		s.applied("w", db, pools("{name: default, replicas: 1}, {name: green, replicas: 1}"))
		Expect(s.field(db, replicas+"{.spec.minReadySeconds}")()).To(Equal("1"))
	})

	It("removes one pod at a time from a pool that it couldn't read at first", func() {
		proxy := s.spokeViaProxy()
		work := s.applied("w", db, both(3, 0))
		release := s.linger(pod("db-blue-2"))
		s.stop()
		failed := failFirstRead(proxy, "statefulsets", "db-blue")
		s.revise(work, db, both(1, 1))
		s.start()
		Eventually(s.field(blue, replicas)).ShouldNot(Equal("3"))
		Expect(failed()).To(BeTrue())
		s.stays(blue, replicas, "2")
		release()
		s.succeeds(work)
	})
}
