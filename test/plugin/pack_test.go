package plugin_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *scene) packSpecs() {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}"
	deploy := func(ctx context.Context, flags string) {
		GinkgoHelper()
		packed := s.run(ctx, settings, "pack shop -f - --hub-namespace "+s.namespace+" "+flags)
		Expect(packed.Code).To(BeZero(), packed.Err)
		// A server-side apply refuses a field that the CRD lacks.
		s.apply(ctx, packed.Out)
	}
	// rests waits until the hub has counted just these clusters' works, and so has started all that it would.
	rests := func(ctx context.Context, clusters string) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			var set workv1alpha1.ManifestWorkReplicaSet
			g.Expect(s.fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "shop"}, &set)).To(Succeed())
			g.Expect(set.Status.Summary.Total).To(Equal(len(strings.Fields(clusters))))
			g.Expect(meta.FindStatusCondition(set.Status.Conditions, "DiffersOnOCM")).To(BeNil())
		}).Should(Succeed())
		s.await(ctx, clusters)
	}
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a b c", "env: prod")
		s.join(ctx, "d", "env: prod, ring: first")
		s.join(ctx, "e", "env: test")
		s.apply(ctx, binding("global"))
	})

	It("goes to the canary, soaks, and then goes to the selected clusters two at a time", func(ctx SpecContext) {
		deploy(ctx, "--selector env=prod --canary ring=first --max-concurrency 2 --soak 2s --label app=shop --tier 5 "+
			"--create-namespace --server-side --force-conflicts --orphan-object configmaps/"+s.namespace+"/settings --depends-on db@>=1.0.0")
		rests(ctx, "d")
		work := s.works(ctx)[0]
		Expect(work.Labels).To(And(HaveKeyWithValue("app", "shop"), HaveKeyWithValue("bespoke.dev/tier", "5")))
		Expect(work.Spec.Workload.Manifests).To(HaveLen(3))
		Expect(work.Spec.ManifestConfigs).To(HaveEach(HaveField("UpdateStrategy.Type", workv1.UpdateStrategyTypeServerSideApply)))
		Expect(work.Spec.DeleteOption.SelectivelyOrphan.OrphaningRules).To(HaveLen(1))
		reported := time.Now()
		s.report(ctx, "d", healthy)
		rests(ctx, "a b d")
		Expect(time.Since(reported)).To(BeNumerically(">", time.Second))
		s.report(ctx, "a", healthy)
		s.report(ctx, "b", healthy)
		rests(ctx, "a b c d")
	})

	It("goes to one cluster at a time by default, and stops at a failure", func(ctx SpecContext) {
		deploy(ctx, "--selector env=prod -o json")
		rests(ctx, "a")
		s.report(ctx, "a", degraded)
		Expect(s.run(ctx, "", "status shop --watch")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("Halted"))))
		rests(ctx, "a")
	})

	DescribeTable("starts as its strategy says", func(ctx SpecContext, flags, clusters string) {
		deploy(ctx, flags)
		rests(ctx, clusters)
	},
		Entry("All", "--cluster-set global --strategy All --orphan", "a b c d e"),
		Entry("a group at a time", "--selector env!=test --strategy ProgressivePerGroup --max-concurrency 3", "a b c"),
		Entry("a percentage", "--selector env=prod --max-concurrency 50%", "a b"),
	)
}
