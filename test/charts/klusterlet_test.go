package charts

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

var _ = Describe("The agent's chart in a Klusterlet's namespace", Ordered, ContinueOnFailure, func() {
	var spoke cluster
	// namespace also names each spec's release.
	var namespace *corev1.Namespace

	BeforeAll(func(ctx SpecContext) {
		f := must.Get(fleet.Start(ctx, fleet.Options{Spokes: []fleet.SpokeOptions{{Name: "spoke"}}, Progress: GinkgoWriter}))
		DeferCleanup(f.Stop)
		spoke.Cluster = f.Spokes[0].Cluster
		Expect(spoke.InstallCRDs("testdata/klusterlets.yaml")).To(Succeed())
	})

	BeforeEach(func(ctx SpecContext) {
		namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "k" + utilrand.String(6)}}
		Expect(spoke.Client.Create(ctx, namespace)).To(Succeed())
	})

	install := func(ctx context.Context, values string) (notes string) {
		GinkgoHelper()
		return must.Get(run(ctx, spoke.Kubeconfig, values, "upgrade", "--install", namespace.Name, helm.AgentChart, "--namespace", namespace.Name, "--reset-values"))
	}
	rights := func(ctx context.Context) (objects []metav1.PartialObjectMetadata) {
		for _, kind := range []string{"ClusterRoleList", "ClusterRoleBindingList", "RoleBindingList"} {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind("rbac.authorization.k8s.io/v1", kind))
			Expect(spoke.Client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/instance": namespace.Name})).To(Succeed())
			objects = append(objects, list.Items...)
		}
		return objects
	}
	policies := func(ctx context.Context) []networkingv1.NetworkPolicy {
		var list networkingv1.NetworkPolicyList
		Expect(spoke.Client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/instance": namespace.Name})).To(Succeed())
		return list.Items
	}

	DescribeTable("leaves no rights behind when that namespace is deleted", func(ctx SpecContext, values string) {
		install(ctx, values)
		Expect(rights(ctx)).NotTo(BeEmpty())
		Expect(spoke.Client.Delete(ctx, namespace)).To(Succeed())
		Eventually(ctx, rights).WithTimeout(time.Minute).Should(BeEmpty())
	},
		Entry("of the Klusterlet's account", "kind: None"),
		Entry("of its own, in other namespaces too", edge+"rbac: {clusterRoles: [view], namespaces: [default]}"),
	)

	DescribeTable("grants rights unless the Klusterlet manages another cluster", func(ctx SpecContext, mode string, granted bool) {
		Expect(spoke.Client.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "operator.open-cluster-management.io/v1", "kind": "Klusterlet",
			"metadata": map[string]any{"name": namespace.Name}, "spec": map[string]any{"deployOption": map[string]any{"mode": mode}},
		}})).To(Succeed())
		notes := install(ctx, "kind: None\nklusterlet: {extendRights: true, name: "+namespace.Name+"}")
		if granted {
			Expect(rights(ctx)).To(HaveLen(4))
			return
		}
		Expect(rights(ctx)).To(BeEmpty())
		Expect(notes).To(ContainSubstring("grants no rights"))
	},
		Entry(nil, "Default", true),
		Entry(nil, "Hosted", false),
		Entry(nil, "SingletonHosted", false),
	)

	It("lets metrics through OCM's NetworkPolicies, and adds no policy without them or when told not to", func(ctx SpecContext) {
		install(ctx, "kind: None")
		Expect(policies(ctx)).To(BeEmpty())

		Expect(spoke.Client.Create(ctx, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "default-deny-all", Namespace: namespace.Name},
			Spec:       networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}},
		})).To(Succeed())
		install(ctx, "kind: None")
		Expect(policies(ctx)).To(ConsistOf(HaveField("Spec", And(
			HaveField("PodSelector.MatchLabels", Equal(map[string]string{"app": "klusterlet-manifestwork-agent"})),
			HaveField("Ingress", ConsistOf(And(HaveField("From", HaveLen(1)), HaveField("Ports", ContainElement(HaveField("Port.IntVal", int32(8443))))))),
			HaveField("Egress", BeEmpty()),
		))))

		install(ctx, "kind: None\nnetworkPolicy: {enabled: false}")
		Expect(policies(ctx)).To(BeEmpty())
	})
})
