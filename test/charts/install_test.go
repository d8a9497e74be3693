package charts

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	recordsCRD   = "appliedmanifestworks.work.open-cluster-management.io"
	worksCRD     = "manifestworks.work.open-cluster-management.io"
	setsCRD      = "overridesets.bespoke.dev"
	agentAccount = "system:serviceaccount:agents:bespoke-agent"
)

// cluster is an API server to install on.
type cluster struct{ *fleet.Cluster }

func (c *cluster) install(ctx context.Context, chart, values string) {
	GinkgoHelper()
	must.Get(run(ctx, c.Kubeconfig, values, "upgrade", "--install", "bespoke", chart, "--namespace", "agents", "--create-namespace", "--reset-values"))
}

func (c *cluster) uninstall(ctx context.Context) {
	GinkgoHelper()
	must.Get(run(ctx, c.Kubeconfig, "", "uninstall", "bespoke", "--namespace", "agents", "--ignore-not-found"))
}

// crds gives the generation of each CRD that isn't being deleted, and whether Helm has a hand in it.
func (c *cluster) crds(ctx context.Context) map[string]crdState {
	GinkgoHelper()
	var list apiextensionsv1.CustomResourceDefinitionList
	Expect(c.Client.List(ctx, &list)).To(Succeed())
	states := map[string]crdState{}
	for _, crd := range list.Items {
		if crd.DeletionTimestamp == nil {
			states[crd.Name] = crdState{crd.Generation, crd.Annotations["meta.helm.sh/release-name"]}
		}
	}
	return states
}

type crdState struct {
	Generation int64
	Release    string
}

// allowed returns a function that keeps those of the requests, each "VERB RESOURCE [NAMESPACE [NAME]]", that someone may make.
func (c *cluster) allowed(user string, groups []string, requests []string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (granted []string, err error) {
		for _, request := range requests {
			words := append(strings.Fields(request), "", "")
			target, subresource, _ := strings.Cut(words[1], "/")
			resource := schema.ParseGroupResource(target)
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user, Groups: groups, ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: words[0], Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Namespace: words[2], Name: words[3],
				},
			}}
			if err := c.Client.Create(ctx, review); err != nil {
				return nil, err
			}
			if review.Status.Allowed {
				granted = append(granted, request)
			}
		}
		return granted, nil
	}
}

var _ = Describe("Installing", Ordered, ContinueOnFailure, func() {
	// Each has the CRDs that OCM would give it, and so lacks the other's.
	hub, spoke := new(cluster), new(cluster)

	BeforeAll(func(ctx SpecContext) {
		f := must.Get(fleet.Start(ctx, fleet.Options{Spokes: []fleet.SpokeOptions{{Name: "spoke", NoControllers: true}}, Progress: GinkgoWriter}))
		DeferCleanup(f.Stop)
		hub.Cluster, spoke.Cluster = f.Hub.Cluster, f.Spokes[0].Cluster
		for _, name := range []string{"shop", "mail"} {
			for _, c := range []*cluster{hub, spoke} {
				Expect(c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
			}
		}
	})

	AfterEach(func(ctx SpecContext) {
		hub.uninstall(ctx)
		spoke.uninstall(ctx)
	})

	DescribeTable("leaves OCM's own CRDs alone", func(ctx SpecContext, c *cluster, chart, values, crd string) {
		before := c.crds(ctx)[crd]
		c.install(ctx, chart, values)
		Expect(c.crds(ctx)).To(HaveKeyWithValue(crd, before))
	},
		Entry("with the agent", spoke, helm.AgentChart, edge, recordsCRD),
		Entry("with the hub", hub, helm.HubChart, "standalone: true", worksCRD),
	)

	DescribeTable("adds the CRDs that are missing, keeps them in later upgrades, and never deletes them",
		func(ctx SpecContext, c *cluster, chart, values, crd string) {
			Expect(c.crds(ctx)).NotTo(HaveKey(crd))
			c.install(ctx, chart, values)
			installed := c.crds(ctx)
			Expect(installed).To(HaveKeyWithValue(crd, HaveField("Release", "bespoke")))

			c.install(ctx, chart, values)
			Expect(run(ctx, c.Kubeconfig, "", "get", "manifest", "bespoke", "--namespace", "agents")).To(ContainSubstring("name: " + crd))
			c.uninstall(ctx)
			Expect(c.crds(ctx)).To(Equal(installed))
			c.install(ctx, chart, values)
		},
		Entry("with the agent", hub, helm.AgentChart, edge, recordsCRD),
		Entry("with the hub", spoke, helm.HubChart, "standalone: true", worksCRD),
	)

	It("lets each listed cluster read its own OverrideSets, and nobody else's", func(ctx SpecContext) {
		hub.install(ctx, helm.HubChart, "clusters: [shop, mail]")
		Expect(hub.crds(ctx)).To(HaveKey(setsCRD))
		own := []string{"list " + setsCRD + " shop", "watch " + setsCRD + " shop", "patch " + setsCRD + "/status shop"}
		others := []string{"list " + setsCRD, "get " + setsCRD + " mail a", "patch " + setsCRD + "/status mail", "create " + setsCRD + " shop", "patch " + setsCRD + " shop"}
		for _, prefix := range []string{"system:open-cluster-management:", "open-cluster-management:"} {
			Eventually(ctx, hub.allowed("agent", []string{prefix + "shop", prefix + "managed-clusters"}, append(others, own...))).Should(Equal(own))
		}

		hub.install(ctx, helm.HubChart, "clusters: [mail]")
		Eventually(ctx, hub.allowed("agent", []string{"open-cluster-management:shop"}, own)).Should(BeEmpty())
	})

	const (
		record      = "patch " + recordsCRD + "/status"
		lease       = "update leases.coordination.k8s.io agents work-agent-lock"
		otherLease  = "update leases.coordination.k8s.io agents klusterlet-agent-lock"
		impersonate = "impersonate serviceaccounts mail deployer"
		shopApp     = "create deployments.apps shop"
		mailApp     = "create deployments.apps mail"
		secrets     = "get secrets shop"
		escalate    = "escalate clusterroles.rbac.authorization.k8s.io"
	)
	all := []string{record, lease, otherLease, impersonate, shopApp, mailApp, secrets, escalate}
	DescribeTable("grants the agent", func(ctx SpecContext, values, account string, want []string) {
		spoke.install(ctx, helm.AgentChart, edge+values)
		Eventually(ctx, spoke.allowed(account, nil, all)).Should(ConsistOf(want))
	},
		Entry("everything by default", "", agentAccount, all),
		Entry("what the example lists", read("examples/values/narrow-rights.yaml"), agentAccount, []string{record, lease, shopApp, mailApp}),
		Entry("what it needs itself, given no rules", "rbac: {rules: []}", agentAccount, []string{record, lease, impersonate}),
		Entry("a role in some namespaces", "rbac: {rules: [], clusterRoles: [cluster-admin], namespaces: [shop], executors: false}",
			agentAccount, []string{record, lease, shopApp, secrets}),
		Entry("no rights on workloads, if a Klusterlet runs it", "kind: None", "system:serviceaccount:agents:klusterlet-work-sa", []string{record, impersonate}),
		Entry("those too, if asked", "kind: None\nklusterlet: {name: k, extendRights: true}", "system:serviceaccount:agents:k-work-sa", all),
	)

	It("lets the agent keep its store in its own namespace, unless that is turned off", func(ctx SpecContext) {
		store := []string{"list secrets agents", "get secrets agents a", "create secrets agents", "update secrets agents a", "patch secrets agents a", "delete secrets agents a"}
		spoke.install(ctx, helm.AgentChart, edge+"rbac: {rules: []}")
		Eventually(ctx, spoke.allowed(agentAccount, nil, append(store, secrets))).Should(Equal(store))
		spoke.install(ctx, helm.AgentChart, edge+"rbac: {rules: [], store: false}")
		Eventually(ctx, spoke.allowed(agentAccount, nil, store)).Should(BeEmpty())
	})

	It("makes valid objects with every option of the pods on, under an awkward release name", func(ctx SpecContext) {
		name := "7." + strings.Repeat("a", 51)
		must.Get(run(ctx, spoke.Kubeconfig, edge+`
kind: DaemonSet
hub: {kubeconfig: config}
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
metrics: {dashboard: {enabled: true}}
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
affinity: {nodeAffinity: {}}
`, "install", name, helm.AgentChart, "--namespace", "shop"))
		var services corev1.ServiceList
		Expect(spoke.Client.List(ctx, &services, client.InNamespace("shop"))).To(Succeed())
		Expect(services.Items).To(ConsistOf(HaveField("Name", HavePrefix("bespoke-7-a"))))
	})
})
