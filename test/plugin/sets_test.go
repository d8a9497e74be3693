package plugin_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// permit lets a group list a resource in a cluster's namespace, and returns what takes that back.
func (s *scene) permit(ctx context.Context, cluster, group, api, resource string) (revoke func()) {
	head := fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %s, namespace: %s}, ", resource, cluster)
	role := head + fmt.Sprintf("kind: Role, rules: [{apiGroups: [%s], resources: [%s], verbs: [list, watch]}]}\n", api, resource)
	s.apply(ctx, role+head+fmt.Sprintf("kind: RoleBinding, roleRef: {kind: Role, name: %s}, subjects: [{kind: Group, name: %q}]}\n", resource, group))
	return func() { Expect(s.fleet.Hub.Client.Delete(ctx, objectsOf(role)[0])).To(Succeed()) }
}

// ocmReader may list what the plugin reads of OCM's APIs.
func ocmReader() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		fleet.Rule("work.open-cluster-management.io", "manifestworks manifestworkreplicasets", "list"),
		fleet.Rule("cluster.open-cluster-management.io", "managedclusters managedclustersets managedclustersetbindings placements placementdecisions", "list"),
	}
}

func (s *scene) setSpecs() {
	const (
		workAPI    = "work.open-cluster-management.io"
		chartFix   = "add the cluster to `clusters` in the values of the bespoke-hub chart"
		refused    = "list ManifestWorks, but not OverrideSets"
		unreported = "no agent has reported on"
	)
	var edge, set string
	setWith := func(omit bool) string {
		return document("bespoke.dev/v1alpha1", "OverrideSet", "local, namespace: "+edge,
			fmt.Sprintf("overrides: [{name: r, omit: %t, resources: [{resource: secrets, namespace: default, name: s}]}]", omit))
	}
	// report does what an agent does once it has read the set.
	report := func(ctx context.Context) {
		status := `{"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Simulated", "message": "",
			"observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`
		Expect(s.fleet.Hub.Client.Status().Patch(ctx, objectsOf(set)[0], client.RawPatch(types.MergePatchType, []byte(status)))).To(Succeed())
	}
	notes := func(ctx context.Context, args string) string {
		printed := s.run(ctx, "", args)
		Expect(printed.Code).To(BeZero(), printed.Err)
		return printed.Err
	}
	BeforeEach(func(ctx SpecContext) {
		edge = "edge-" + utilrand.String(5)
		set = setWith(true)
		s.join(ctx, edge, "")
		s.apply(ctx, binding("global")+placement("p", "")+shop("{name: p}", "v1")+set)
		DeferCleanup(func(ctx SpecContext) {
			Expect(client.IgnoreNotFound(s.fleet.Hub.Client.Delete(ctx, objectsOf(set)[0]))).To(Succeed())
		})
		s.await(ctx, edge)
	})

	DescribeTable("is pointed out by every command, until its cluster has the right", func(ctx SpecContext, prefix string) {
		s.permit(ctx, edge, prefix+edge, workAPI, "manifestworks")
		pointsOut := And(ContainSubstring(edge+"/local"), ContainSubstring(refused), ContainSubstring(chartFix), Not(ContainSubstring(unreported)))
		for _, args := range []string{"status", "status shop", "status -o json", "explain shop --cluster " + edge} {
			Eventually(notes).WithArguments(ctx, args).Should(pointsOut, args)
		}
		Expect(s.run(ctx, shop("{name: p}", "v1"), "render -f -")).To(And(HaveField("Code", 0), HaveField("Err", pointsOut)))
		Expect(s.run(ctx, shop("{name: p}", "v1"), "diff -f -")).To(And(HaveField("Code", 0), HaveField("Out", pointsOut)))

		revoke := s.permit(ctx, edge, prefix+edge, "bespoke.dev", "overridesets")
		report(ctx)
		Eventually(notes).WithArguments(ctx, "status").Should(BeEmpty())

		By("taking the right away, which leaves the set Ready")
		revoke()
		Eventually(notes).WithArguments(ctx, "status").Should(pointsOut)
	},
		Entry("for a cluster that registered by certificate", "system:open-cluster-management:"),
		Entry("for one that registered by AWS IAM", "open-cluster-management:"),
	)

	It("is pointed out before it is applied", func(ctx SpecContext) {
		s.permit(ctx, edge, "system:open-cluster-management:"+edge, workAPI, "manifestworks")
		Expect(s.fleet.Hub.Client.Delete(ctx, objectsOf(set)[0])).To(Succeed())
		Eventually(s.run).WithArguments(ctx, set, "diff -f -").Should(HaveField("Out", And(ContainSubstring(edge+"/local"), ContainSubstring(refused))))
	})

	It("is mended by joining again, if the cluster has joined", func(ctx SpecContext) {
		report(ctx)
		Expect(s.run(ctx, "", "join "+edge).Code).To(BeZero())
		s.apply(ctx, fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: bespoke-agent, namespace: %s}, "+
			"rules: [{apiGroups: [%s], resources: [manifestworks], verbs: [list]}]}", edge, workAPI))
		Eventually(notes).WithArguments(ctx, "status").Should(And(ContainSubstring(refused), ContainSubstring("kubectl bespoke join"), Not(ContainSubstring(chartFix))))
		Expect(s.run(ctx, "", "join "+edge).Code).To(BeZero())
		Eventually(notes).WithArguments(ctx, "status").Should(BeEmpty())
	})

	It("is judged by its status alone where the agent's identity is of another kind", func(ctx SpecContext) {
		s.permit(ctx, edge, "our-agents", workAPI, "manifestworks")
		Expect(notes(ctx, "status")).To(And(ContainSubstring(unreported), ContainSubstring(edge+"/local"), Not(ContainSubstring(refused))))
		report(ctx)
		Expect(notes(ctx, "status")).To(BeEmpty())
		s.apply(ctx, setWith(false))
		Expect(notes(ctx, "status")).To(ContainSubstring(unreported))
	})

	It("is judged by its status alone for a user who may not review rights", func(ctx SpecContext) {
		s.permit(ctx, edge, "system:open-cluster-management:"+edge, workAPI, "manifestworks")
		Eventually(notes).WithArguments(ctx, "status").Should(ContainSubstring(refused))
		reader := must.Get(s.fleet.Hub.NewUser(edge + "-reader"))
		Expect(reader.Grant(ctx, fleet.Rights{{Name: "read", Rules: append(ocmReader(), fleet.Rule("bespoke.dev", "overridesets", "list"))}})).To(Succeed())
		status := "status --kubeconfig=" + reader.Kubeconfig
		Expect(notes(ctx, status)).To(And(ContainSubstring(unreported), ContainSubstring(chartFix), Not(ContainSubstring(refused))))
		report(ctx)
		Expect(notes(ctx, status)).To(BeEmpty())
	})

	It("is left out for a rollout or a cluster that it has nothing to do with", func(ctx SpecContext) {
		s.join(ctx, "elsewhere", "ring: other")
		s.apply(ctx, placement("q", matching("ring: other"))+strings.Replace(shop("{name: q}", "v1"), "name: shop", "name: other", 1))
		s.await(ctx, edge+" elsewhere elsewhere")
		Expect(notes(ctx, "status shop")).To(ContainSubstring(edge + "/local"))
		Expect(notes(ctx, "status other")).To(BeEmpty())
		Expect(notes(ctx, "explain other --cluster elsewhere")).To(BeEmpty())
	})
}
