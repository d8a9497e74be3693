package hub_test

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) markers() []clusterv1beta1.PlacementDecision {
	var list clusterv1beta1.PlacementDecisionList
	Expect(s.client.List(s.ctx, &list, client.InNamespace(s.namespace), client.HasLabels{rollout.MarkerLabel})).To(Succeed())
	return list.Items
}

// collectGarbage runs a garbage collector for the rest of the spec. It lists what exists before it acts, so it
// knows the markers that were made before.
func (s *scene) collectGarbage() { DeferCleanup(must.Get(s.fleet.Hub.StartGarbageCollector())) }

// deleteSet returns once the garbage collector has removed its finalizer, if the policy gives it one.
func (s *scene) deleteSet(policy metav1.DeletionPropagation) {
	GinkgoHelper()
	Expect(s.client.Delete(s.ctx, s.replicaSet(), client.PropagationPolicy(policy))).To(Succeed())
	Eventually(func() ([]string, error) {
		set := s.replicaSet()
		err := s.client.Get(s.ctx, client.ObjectKeyFromObject(set), set)
		return set.GetFinalizers(), client.IgnoreNotFound(err)
	}).Should(Or(BeEmpty(), ConsistOf(workv1alpha1.ManifestWorkReplicaSetFinalizer)))
}

func (s *scene) awaitSetGone() {
	GinkgoHelper()
	Eventually(s.exists).WithArguments(s.replicaSet()).Should(BeFalse())
	Eventually(s.markers).Should(BeEmpty())
}

func (s *scene) orphanSpecs() {
	BeforeEach(func() { s.established("a b") })

	DescribeTable("with a real garbage collector", func(policy metav1.DeletionPropagation, hubIsDown bool, left string) {
		s.collectGarbage()
		if hubIsDown {
			s.stop()
			s.deleteSet(policy)
			s.start()
		} else {
			s.deleteSet(policy)
		}
		s.awaitSetGone()
		Expect(s.versions()).To(Equal(left))
	},
		Entry("leaves the works of an orphaning deletion", metav1.DeletePropagationOrphan, false, "a=v1 b=v1"),
		Entry("leaves them also if the hub was down", metav1.DeletePropagationOrphan, true, "a=v1 b=v1"),
		Entry("deletes them in the background", metav1.DeletePropagationBackground, true, ""),
		Entry("deletes them in the foreground", metav1.DeletePropagationForeground, true, ""),
	)

	It("leaves the works before the garbage collector has acted, and a new set of the name adopts them", func() {
		before := s.identities()
		Expect(s.client.Delete(s.ctx, s.replicaSet(), client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		Eventually(s.log).Should(gbytes.Say("its works are orphaned"))
		s.collectGarbage()
		s.awaitSetGone()

		s.restart()
		s.deploy(allAtOnce, manifests("v1"))
		Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
		Expect(s.identities()).To(Equal(before))
		s.deleteSet(metav1.DeletePropagationBackground)
		s.awaitSetGone()
		Expect(s.versions()).To(BeEmpty())
	})

	It("leaves the works when it stops between deleting the marker and letting the set go", func() {
		s.collectGarbage()
		s.stop()
		s.deleteSet(metav1.DeletePropagationOrphan)
		var markerDeleted atomic.Bool
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.IsWrite() && markerDeleted.Load() {
				call.Fail(http.StatusInternalServerError)
				return
			}
			if call.Verb == "delete" && call.Resource == "placementdecisions" {
				markerDeleted.Store(true)
			}
			call.Pass()
		})
		s.start()
		Eventually(s.markers).Should(BeEmpty())
		s.stop()
		s.proxy.Pass()
		s.start()
		s.awaitSetGone()
		Expect(s.versions()).To(Equal("a=v1 b=v1"))
	})

	DescribeTable("leaves the works while a watch lags", func(resource string) {
		s.collectGarbage()
		// The hub does nothing for a set while it can't list works, so it never sees the orphan finalizer.
		var collected atomic.Bool
		s.restartDeaf(func(call *fleet.Call) {
			if call.Resource == "manifestworks" && !collected.Load() {
				call.Fail(http.StatusInternalServerError)
				return
			}
			call.Pass()
		}, resource)
		s.deleteSet(metav1.DeletePropagationOrphan)
		collected.Store(true)
		s.awaitSetGone()
		Expect(s.versions()).To(Equal("a=v1 b=v1"))
	},
		Entry("on the set", "manifestworkreplicasets"),
		Entry("on the marker", "placementdecisions"),
	)

	It("restores a marker that was deleted, or that lost its owner", func() {
		s.delete(&s.markers()[0])
		Eventually(s.markers).Should(HaveLen(1))
		s.patch(&s.markers()[0], "metadata: {ownerReferences: null}")
		Eventually(s.markers).Should(ConsistOf(HaveField("OwnerReferences", HaveLen(1))))
	})

	It("deletes the works of a set that never had a marker", func() {
		s.stop()
		s.delete(&s.markers()[0])
		s.deleteSet(metav1.DeletePropagationBackground)
		s.start()
		s.awaitSetGone()
		Expect(s.versions()).To(BeEmpty())
	})
}
