package plugin_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// conditionTypes describes a work's conditions, and then those of each manifest.
func conditionTypes(work workv1.ManifestWork) string {
	describe := func(conditions []metav1.Condition) string {
		var types []string
		for _, c := range conditions {
			types = append(types, c.Type)
		}
		return strings.Join(types, " ")
	}
	text := describe(work.Status.Conditions)
	for _, entry := range work.Status.ResourceStatus.Manifests {
		text += "; " + describe(entry.Conditions)
	}
	return text
}

// The specs are Ordered because they follow the way back, step by step. The spec writes the lease of OCM's agent.
var _ = Describe("Handing a cluster back", Ordered, func() {
	s := new(scene)
	var spoke *fleet.Spoke
	var agent *fleet.Agent
	var remove string
	conditions := func(ctx context.Context) (all []string) {
		for _, work := range s.works(ctx) {
			all = append(all, conditionTypes(work))
		}
		return all
	}
	refuses := func(ctx context.Context, args, why string) {
		GinkgoHelper()
		before := conditions(ctx)
		Expect(s.run(ctx, "", args)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(why)), HaveField("Out", Not(ContainSubstring("Removed")))))
		Expect(conditions(ctx)).To(Equal(before))
	}
	deployment := func(name, args string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + ", namespace: default}, spec: {selector: {matchLabels: {app: a}}, " +
			"template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i, args: [" + args + "]}]}}}}"
	}

	BeforeAll(func(ctx SpecContext) {
		s.start(ctx, fleet.SpokeOptions{Name: "edge"})
		spoke = s.fleet.Spokes[0]
		remove = "handback edge --remove-conditions --agent-namespace default --agent-kubeconfig " + spoke.Kubeconfig
		s.join(ctx, "edge", "")
		// With OCM's lease duration, only the holder's identity shows that this is Bespoke.
		agent = must.Get(s.fleet.StartAgent(fleet.AgentOptions{
			Cluster: "edge", HubKubeconfig: s.fleet.Hub.Kubeconfig, SpokeKubeconfig: spoke.Kubeconfig, Binary: must.Get(fleet.Build(ctx, "agent")),
			Flags: []string{"--disable-leader-election=false", "--leader-election-lease-duration=137s"},
		}))
		work := func(name, spec string) string {
			return document("work.open-cluster-management.io/v1", "ManifestWork", name+", namespace: edge", spec)
		}
		const setting = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}"
		s.apply(ctx, work("failing, labels: {bespoke.dev/progress-deadline: 1s}", "workload: {manifests: ["+deployment("web", "")+"]}")+
			work("listed", "workload: {manifests: [{apiVersion: v1, kind: List, items: ["+strings.Replace(setting, "name: a", "name: b", 1)+"]}]}")+
			work("ruled", "workload: {manifests: ["+setting+"]}, manifestConfigs: [{resourceIdentifier: {resource: configmaps, namespace: default, name: a}, "+
				"conditionRules: [{condition: Progressing, type: CEL, celExpressions: ['false']}]}]"))
		Eventually(conditions).WithArguments(ctx).Should(HaveExactElements(
			MatchRegexp("Degraded.*; .*Degraded"), ContainSubstring("Progressing"), MatchRegexp("Progressing.*; .*Progressing")))
	})

	It("lists the works that OCM's agent can't run", func(ctx SpecContext) {
		Expect(s.run(ctx, "", "handback edge")).To(And(HaveField("Code", 1), HaveField("Err", ""), HaveField("Out", And(
			HavePrefix("failing:\n  - its revision is unfinished"), ContainSubstring("\nlisted:\n  - manifest 1 is a List"),
			ContainSubstring("can't run: 2\nConditions of Bespoke's that are left: 6\n")))))
		Expect(s.run(ctx, "", "handback egde").Err).To(ContainSubstring("no ManagedCluster egde"))
	})

	It("removes nothing without the lease of that very cluster", func(ctx SpecContext) {
		refuses(ctx, "handback edge --remove-conditions", "the hub can't tell which agent leads")
		refuses(ctx, "handback edge --remove-conditions --agent-context nowhere", "nowhere")
		refuses(ctx, remove, "no Deployment there has --spoke-cluster-name=edge")
	})

	It("removes nothing while Bespoke leads, or nobody does", func(ctx SpecContext) {
		Expect(spoke.Client.Create(ctx, objectsOf(deployment("klusterlet-work-agent", "--spoke-cluster-name=edge"))[0])).To(Succeed())
		refuses(ctx, remove, "still held by Bespoke")
		Expect(agent.Stop()).To(BeZero())
		refuses(ctx, remove, "nobody holds the lease")
	})

	It("removes Bespoke's conditions once OCM's agent leads, and keeps those of rules", func(ctx SpecContext) {
		var lease coordinationv1.Lease
		Expect(spoke.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "work-agent-lock"}, &lease)).To(Succeed())
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("stock_1"), LeaseDurationSeconds: new(int32(137)), RenewTime: &metav1.MicroTime{Time: time.Now()}}
		Expect(spoke.Client.Update(ctx, &lease)).To(Succeed())
		Expect(s.run(ctx, "", remove)).To(And(HaveField("Code", 0), HaveField("Err", ""), HaveField("Out", And(
			ContainSubstring("Removed from failing: Progressing, Degraded, Progressing of Deployment default/web, Degraded of Deployment default/web\n"),
			HaveSuffix("are left: 0\n")))))
		Expect(conditions(ctx)).To(HaveExactElements("Applied Available; Applied Available StatusFeedbackSynced",
			Not(ContainSubstring("Progressing")), "Applied Available; Applied Available StatusFeedbackSynced Progressing"))
	})

	It("writes nothing the second time", func(ctx SpecContext) {
		before := s.works(ctx)
		Expect(s.run(ctx, "", remove)).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("as stock_1.\nConditions of Bespoke's that are left: 0\n"))))
		Expect(s.works(ctx)).To(Equal(before))
	})
})
