package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/types"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// setStatus merges JSON into the status of the object that the text names.
func (s *scene) setStatus(ctx context.Context, text, status string) {
	GinkgoHelper()
	object := objectsOf(text)[0]
	object.SetNamespace(s.namespace)
	Expect(s.fleet.Hub.Client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`)))).To(Succeed())
}

// ocmCondition has no observedGeneration, like all that OCM's hub writes.
func ocmCondition(kind, status, reason string) string {
	return fmt.Sprintf(`{"type": %q, "status": %q, "reason": %q, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}`, kind, status, reason)
}

// These specs run no controller on the hub, and write what OCM's would.
var _ = Describe("The plugin, on an OCM hub", Ordered, ContinueOnFailure, func() {
	s := new(scene)
	says := func(ctx context.Context, status, reason string) {
		s.setStatus(ctx, shop("", ""), `{"conditions": [`+ocmCondition("PlacementVerified", "True", "AsExpected")+", "+ocmCondition("PlacementRolledOut", status, reason)+"]}")
	}
	deploy := func(ctx context.Context, options string) {
		s.apply(ctx, shop("{name: p, rolloutStrategy: {type: Progressive, progressive: {"+options+"}}}", "v1"))
		says(ctx, "False", "Progressing")
	}
	deliver := func(ctx context.Context, cluster, conditions string) {
		var set workv1alpha1.ManifestWorkReplicaSet
		Expect(s.fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "shop"}, &set)).To(Succeed())
		spec := string(must.Get(json.Marshal(set.Spec.ManifestWorkTemplate)))
		work := document("work.open-cluster-management.io/v1", "ManifestWork", fmt.Sprintf("shopx7k2p, namespace: %s, labels: {%s: %s.shop, %s: p}", cluster,
			workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey, s.namespace, workv1alpha1.ManifestWorkReplicaSetPlacementNameLabelKey), spec[1:len(spec)-1])
		s.apply(ctx, work)
		DeferCleanup(func(ctx SpecContext) { Expect(s.fleet.Hub.Client.Delete(ctx, objectsOf(work)[0])).To(Succeed()) })
		s.report(ctx, cluster, conditions)
	}
	watch := func(ctx context.Context) (*gbytes.Buffer, chan int) {
		out, code := gbytes.NewBuffer(), make(chan int, 1)
		go func() { code <- s.runTo(ctx, out, out, "", "status", "shop", "--watch") }()
		return out, code
	}

	BeforeAll(func(ctx SpecContext) {
		s.fleet = must.Get(fleet.Start(ctx, fleet.Options{OverrideSets: true}))
		DeferCleanup(s.fleet.Stop)
	})
	BeforeEach(func(ctx SpecContext) {
		s.begin(ctx)
		s.join(ctx, "a b c", "")
		decision := "{apiVersion: " + clusterAPI + "v1beta1, kind: PlacementDecision, metadata: {name: p-decision-1, labels: {" +
			clusterAPI + "placement: p, " + clusterAPI + "decision-group-index: '0', " + clusterAPI + "decision-group-name: ''}}}"
		s.apply(ctx, binding("global")+placement("p", "")+"---\n"+decision)
		s.setStatus(ctx, decision, `{"decisions": [{"clusterName": "a", "reason": ""}, {"clusterName": "b", "reason": ""}, {"clusterName": "c", "reason": ""}]}`)
		s.setStatus(ctx, placement("p", ""), `{"numberOfSelectedClusters": 3, "conditions": [`+ocmCondition("PlacementSatisfied", "True", "AllDecisionsScheduled")+
			`], "decisionGroups": [{"decisionGroupIndex": 0, "decisions": ["p-decision-1"], "clusterCount": 3}]}`)
	})

	DescribeTable("watches for as long as OCM goes on past a bad cluster", func(ctx SpecContext, options, conditions string) {
		deploy(ctx, options)
		deliver(ctx, "a", conditions)
		deliver(ctx, "b", "Applied Progressing")
		out, code := watch(ctx)
		Eventually(ctx, out).Should(gbytes.Say("shop: Rolling"))
		s.report(ctx, "b", healthy)
		deliver(ctx, "c", healthy)
		Eventually(ctx, code).Should(Receive(Equal(1)))
		Expect(out).To(gbytes.Say(`shop: Halted\n.* 2/3\n.*a \(Failed\): the pod says no`))
	},
		Entry("that can't apply its work", "maxConcurrency: 2", "!Applied Progressing Degraded", NodeTimeout(15*time.Second)),
		Entry("within a percentage that it rounds up", "maxConcurrency: 2, maxFailures: 10%", degraded, NodeTimeout(15*time.Second)),
	)

	It("ends a watch when only the labels differ, and says so", func(ctx SpecContext) {
		deploy(ctx, "maxConcurrency: 1")
		for _, cluster := range []string{"a", "b", "c"} {
			deliver(ctx, cluster, healthy)
		}
		says(ctx, "True", "Complete")
		s.apply(ctx, strings.Replace(shop("{name: p}", "v1"), "name: shop", "name: shop, labels: {team: web}", 1))
		Expect(s.run(ctx, "", "status shop --watch")).To(And(HaveField("Code", 0),
			HaveField("Out", And(HavePrefix("shop: Complete"), ContainSubstring("next change of the template: a, b, c")))))
	}, NodeTimeout(15*time.Second))

	It("asks for an approval, says when OCM times it out, and approves also after that", func(ctx SpecContext) {
		deploy(ctx, "maxConcurrency: 1, progressDeadline: 1h")
		deliver(ctx, "a", awaiting)
		Expect(s.run(ctx, "", "status shop --watch")).To(And(HaveField("Code", 3), HaveField("Out", ContainSubstring("a (AwaitingApproval, which an OCM hub times out at 20"))))
		deploy(ctx, "maxConcurrency: 1, progressDeadline: 1s")
		Eventually(ctx, s.run).WithArguments("", "status shop").Should(HaveField("Out", And(ContainSubstring("a (TimedOut)"), ContainSubstring("To approve: "))))
		Expect(s.run(ctx, "", "approve shop")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("a/shopx7k2p, generation 1\n"))))
		Expect(s.approvals(ctx)).To(HaveKey("a"))
	}, NodeTimeout(time.Minute))

	It("works for a user who may not list OverrideSets", func(ctx SpecContext) {
		deploy(ctx, "maxConcurrency: 1")
		deliver(ctx, "a", healthy)
		reader := must.Get(s.fleet.Hub.NewUser("reader"))
		Expect(reader.Grant(ctx, fleet.Rights{{Name: "read", Rules: ocmReader()}})).To(Succeed())
		as := " --kubeconfig=" + reader.Kubeconfig
		Expect(s.run(ctx, "", "status shop"+as)).To(And(HaveField("Code", 0), HaveField("Out", HavePrefix("shop: Rolling")), HaveField("Err", "")))
		const leftOut = "you may not list OverrideSets"
		change := shop("{name: p}", "v2")
		Expect(s.run(ctx, change, "diff -f -"+as)).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring(leftOut))))
		Expect(s.run(ctx, change, "render -f -"+as)).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring(leftOut))))
		Expect(s.run(ctx, "", "explain shop --cluster a"+as)).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring(leftOut))))
	})
})
