package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) restSpecs() {
	It("sends no request while idle, and neither writes nor reads single objects after a restart", func() {
		s.allowAll()
		s.allowHubSets()
		s.putOnHub(overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))))
		// These are spelled otherwise than the server stores them.
		app := strings.Replace(workload("Deployment", "web", "app:1", "paused: false"), "name: app,",
			`name: app, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], env: [], resources: {requests: {cpu: 0.5, memory: 1024Mi}},`, 1)
		s.applied("update", app, configMap("a", ""), widgetCRD, widget("none: null, empty: {}"), job("run", "app:1", ""),
			manifest("v1", "Secret", "s", "stringData: {a: b}"), manifest("v1", "Service", "web", `spec: {clusterIP: "", ports: [{port: 80}]}`))
		s.applied("server-side", strings.ReplaceAll(app, "web", "two"), serverSide("deployments.apps", "ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.spec.paused]}]"))
		s.applied("sharer", configMap("a", ""))
		s.applied("outranked", configMap("a", "other: x"), tier(200))
		s.catchUp()
		// The hub set's status comes a moment after the works'.
		Eventually(s.setStatus(overrideSet("set", ""))).Should(ContainSubstring("of the 5 works"))

		requests := s.requests()
		Consistently(requests).Should(BeEmpty())
		// A watch that takes longer than this to open has its objects read one by one.
		s.config.PollInterval = time.Hour
		s.restart()
		Eventually(requests).Should(ContainElement(HaveField("Resource", "deployments")))
		Consistently(func() []fleet.Request {
			return slices.DeleteFunc(requests(), func(r fleet.Request) bool { return r.Verb == "list" || r.Resource == "" })
		}, 2*aWhile).Should(BeEmpty())
	})

	It("repairs and revises large objects, and reads again only those that no manifest states", func() {
		large := func(name, letter string) string { return configMap(name, "v: "+strings.Repeat(letter, 300_000)) }
		length := func(cm string) func() int { return func() int { return strings.Count(s.field(cm, data)(), "b") } }
		reads := func(requests func() []fleet.Request) func() []string {
			return func() (names []string) {
				for _, r := range requests() {
					if r.Verb == "get" && r.Resource == "configmaps" {
						names = append(names, r.Name)
					}
				}
				return names
			}
		}
		s.allowAll()
		var works []*workv1.ManifestWork
		for _, name := range []string{"one", "two", "three"} {
			works = append(works, s.applied(name, large(name, "a")))
		}
		s.revise(works[0], large("one", "b"))
		Eventually(length(large("one", "b"))).Should(Equal(300_000))
		s.edit("kubectl-edit", large("one", "b"), "{data: {v: "+strings.Repeat("c", 100_000)+"}}")
		Eventually(length(large("one", "b"))).Should(Equal(300_000))
		s.edit("controller", large("two", "a"), "{metadata: {annotations: {note: "+strings.Repeat("n", 100_000)+"}}}")
		s.catchUp()

		requests := s.requests()
		s.config.PollInterval = time.Hour
		s.restart()
		Eventually(reads(requests)).Should(Equal([]string{"two"}))
		s.catchUp()
		Expect(reads(requests)()).To(HaveEach(Not(BeElementOf("one", "three"))))
		Expect(requests()).NotTo(ContainElement(And(HaveField("Name", BeElementOf("one", "two", "three")), Satisfy(fleet.Request.IsWrite))))
	})

	It("touches only the work that changes, with one watch for all namespaces", func() {
		var parts []string
		for i := range 10 {
			space := fmt.Sprint("$ns-", i)
			parts = append(parts, namespace(space), in(space, configMap("a", "")))
		}
		s.applied("idle", parts...)
		changed, deleted := s.applied("changed", configMap("changed", "")), s.applied("deleted", configMap("deleted", ""))
		requests := s.requests()
		s.revise(changed, configMap("changed", "v: x"))
		s.succeeds(changed)
		s.remove(deleted)
		Expect(requests()).To(HaveEach(HaveField("Name", Or(HaveSuffix("changed"), HaveSuffix("deleted")))))
		watches := slices.DeleteFunc(must.Get(s.spokeUser.Requests()), func(r fleet.Request) bool { return r.Verb != "watch" || r.Resource != "configmaps" })
		Expect(watches).To(HaveLen(1))
	})
}
