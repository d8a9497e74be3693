package hub_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// restartDeaf restarts the hub with watches on some resources that open and then bring nothing. Other
// requests go to the hook.
func (s *scene) restartDeaf(hook func(*fleet.Call), resources ...string) {
	s.stop()
	s.proxy.Intercept(func(call *fleet.Call) {
		if call.Verb != "watch" || !slices.Contains(resources, call.Resource) {
			hook(call)
			return
		}
		call.Writer.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(call.Writer).Flush() // if this fails, the spec waits in vain
		call.Hang()
	})
	s.start()
	Eventually(s.value).WithArguments("bespoke_hub_serving").Should(Equal(1.0))
}

func (s *scene) placement() *clusterv1beta1.Placement {
	return &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "p"}}
}

func (s *scene) faultSpecs() {
	It("deletes nothing for a placement that is missing or not decided", func() {
		s.established("a b")
		s.delete(s.placement())
		for _, d := range s.decisions() {
			s.delete(&d)
		}
		s.rests("a=v1 b=v1", "Placement p doesn't exist")
		Expect(s.verified()).To(HavePrefix("False PlacementDecisionNotFound"))
		Expect(s.status().PlacementsSummary).To(ConsistOf(HaveField("Summary.Total", 2)))

		s.create(clusterAPI+"v1beta1", "Placement", "p", `spec: {}, metadata: {annotations: {`+clusterv1beta1.PlacementDisableAnnotation+`: "true"}}`)
		s.rests("a=v1 b=v1", "Placement p is not decided yet")
	})

	DescribeTable("keeps a tainted cluster when the decisions are lost", func(unreadable string) {
		s.established("a b")
		s.stop()
		s.patch(s.cluster("a"), `spec: {taints: [{key: maintenance, effect: NoSelect, timeAdded: "2020-01-01T00:00:00Z"}]}`)
		for _, d := range s.decisions() {
			s.delete(&d)
		}
		var refusals atomic.Int32
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == unreadable && call.Verb == "list" && refusals.Add(1) <= 2 {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.start()
		Eventually(s.decided).Should(Equal("0: a b"))
		s.rests("a=v1 b=v1", "has succeeded")
	},
		Entry("and all can be read", "nothing"),
		Entry("and the works can't be read at first", "manifestworks"),
		Entry("and the sets can't be read at first", "manifestworkreplicasets"),
	)

	It("halts at a work whose labels admission alters, and doesn't write it over and over", func() {
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "manifestworks" && call.Verb == "create" {
				body := must.Get(io.ReadAll(call.HTTP.Body))
				call.HTTP.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("placementname"), []byte("placementgame"))))
			}
			call.Pass()
		})
		s.join("a", "")
		s.place("p", "")
		s.deploy(allAtOnce, manifests("v1"))
		s.rests("a=v1", "admission alters the labels")
		since := s.requests()
		Consistently(s.writes).WithArguments(since).ShouldNot(ContainElement(HaveField("Resource", "manifestworks")))
	})

	It("deletes nothing for a misspelt cluster set", func() {
		s.established("a")
		s.patch(s.placement(), "spec: {clusterSets: [typo]}")
		s.rests("a=v1", "no such ManagedClusterSet")
	})

	It("starts no cluster that an earlier, unknown placement may select", func() {
		s.join("a", "")
		s.place("p", "")
		s.deploy("{name: missing}, {name: p}", manifests("v1"))
		Eventually(s.decided).Should(Equal("0: a"))
		s.rests("", "missing")
	})

	DescribeTable("deletes nothing while it can't read", func(resource string) {
		s.established("a")
		s.stop()
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == resource {
				call.Fail(http.StatusForbidden)
			} else {
				call.Pass()
			}
		})
		s.start()
		s.rests("a=v1", "Placement p can't be read: list "+resource)
		Expect(s.decided()).To(Equal("0: a"))
		s.proxy.Pass()
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
	}, Entry(nil, "placementdecisions"), Entry(nil, "managedclusters"))

	It("loses no cluster when it stops halfway through rewriting decisions", func() {
		s.join("b c", "")
		s.place("p", withCanary("1"))
		s.deploy(allAtOnce, manifests("v1"))
		s.await("b=v1 c=v1")
		// Once b is in no decision, its taint would keep it out.
		s.patch(s.cluster("b"), "spec: {taints: [{key: maintenance, effect: NoSelect}]}")
		since := s.requests()
		s.restartDeaf(func(call *fleet.Call) {
			if call.IsWrite() && call.Name == "p-decision-2" {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.join("a", "")
		s.rests("b=v1 c=v1", "Placement p is not decided yet")
		Expect(s.decided()).To(HavePrefix("0: a; 1: c; 2: c"))
		Expect(s.value("bespoke_hub_reconcile_errors_total", "placement")).To(BeNumerically(">", 0))

		s.restartDeaf((*fleet.Call).Pass)
		s.await("a=v1 b=v1 c=v1")
		Expect(s.decided()).To(Equal("0: a; 1: b; 2: c"))
		Expect(s.writes(since)).NotTo(ContainElement(And(HaveField("Verb", "delete"), HaveField("Resource", "manifestworks"))))
	})

	It("drops no cluster because it has yet to see a binding", func() {
		s.established("a")
		s.restartDeaf((*fleet.Call).Pass, "managedclustersetbindings")
		s.bind(s.full("new"))
		s.patch(s.placement(), "spec: {clusterSets: ["+s.full("new")+"]}")
		s.rests("a=v1", "Placement p is not decided yet")
		Expect(s.decided()).To(Equal("0: a"))
	})

	It("keeps a slot for a write whose reply was lost, with no watch to tell", func() {
		s.join("b c", "")
		s.place("p", "")
		var lost atomic.Bool
		joined := make(chan struct{})
		s.restartDeaf(func(call *fleet.Call) {
			if call.Verb == "create" && call.Resource == "manifestworks" && !lost.Swap(true) {
				writer := call.Writer
				call.Writer = httptest.NewRecorder()
				call.Pass()
				<-joined
				call.Writer = writer
				call.Fail(http.StatusGatewayTimeout)
			} else {
				call.Pass()
			}
		}, "manifestworks")
		s.deploy(progressive("maxConcurrency: 1"), manifests("v1"))
		s.await("b=v1")
		s.join("a", "")
		Eventually(s.decided).Should(Equal("0: a b c"))
		close(joined)
		s.rests("b=v1", "b (Progressing)")
	})

	It("takes no old verdict for a new one while its watch lags", func() {
		s.established("a b")
		s.restartDeaf((*fleet.Call).Pass, "manifestworks")
		s.patch(s.work("a"), "metadata: {annotations: {unseen: edit}}")
		s.release(manifests("v2"))
		s.rests("a=v2 b=v1", "a (Progressing)")
	})

	It("asks the server itself before it believes that a soak has ended", func() {
		s.join("a b", "")
		s.place("p", "")
		s.deploy(progressive("maxConcurrency: 1, minSuccessTime: 1h"), manifests("v1"))
		s.await("a=v1")
		s.report(healthy, "a")
		s.rests("a=v1", "a (Soaking")
		s.restartDeaf((*fleet.Call).Pass, "manifestworks")
		Eventually(s.value).WithArguments("bespoke_rollout_clusters", s.namespace, "Soaking").Should(Equal(1.0))
		s.report(degraded, "a")
		s.patch(s.replicaSet(), "spec: {placementRefs: ["+progressive("maxConcurrency: 1, minSuccessTime: 1ms")+"]}")
		s.rests("a=v1", "a (Failed)")
	})

	It("stands by when it can't tell whether OCM is running", func() {
		Eventually(s.log).Should(gbytes.Say("Serving"))
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "leases" {
				call.Fail(http.StatusForbidden)
			} else {
				call.Pass()
			}
		})
		Eventually(s.log).Should(gbytes.Say("Standing by.*cannot tell whether OCM's controllers are running"))
		Expect(s.value("bespoke_hub_serving")).To(BeZero())
		s.proxy.Pass()
		Eventually(s.log).Should(gbytes.Say("Serving"))
	})
}
