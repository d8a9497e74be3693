package fleet_test

import (
	"context"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func may(ctx context.Context, user *fleet.User, verb, group, resource, namespace string) bool {
	GinkgoHelper()
	reviews := kubernetes.NewForConfigOrDie(user.Config).AuthorizationV1().SelfSubjectAccessReviews()
	return must.Get(reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: group, Resource: resource, Namespace: namespace,
		}},
	}, metav1.CreateOptions{})).Status.Allowed
}

func (f *running) userSpecs() {
	It("confines a registered cluster to its own works and ManagedCluster", func(ctx SpecContext) {
		name := unique("cluster")
		agent := must.Get(f.Hub.Register(ctx, name, map[string]string{"env": "prod"}))
		works := workclient.NewForConfigOrDie(agent.Config).WorkV1()
		clusters := clusterclient.NewForConfigOrDie(agent.Config).ClusterV1().ManagedClusters()

		Expect(works.ManifestWorks(name).List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
		Expect(errorOf(works.ManifestWorks("default").List(ctx, metav1.ListOptions{}))).To(Satisfy(apierrors.IsForbidden))
		Expect(clusters.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})).
			To(HaveField("Items", ConsistOf(HaveField("Labels", HaveKeyWithValue("env", "prod")))))
		Expect(errorOf(clusters.List(ctx, metav1.ListOptions{}))).To(Satisfy(apierrors.IsForbidden))
		Expect(may(ctx, agent, "get", "", "secrets", name)).To(BeFalse())
	})

	It("grants and revokes OverrideSets in one namespace, with effect on return", func(ctx SpecContext) {
		name := unique("cluster")
		agent := must.Get(f.Hub.Register(ctx, name, nil))
		Expect(may(ctx, agent, "list", "bespoke.dev", "overridesets", name)).To(BeFalse())

		Expect(agent.Grant(ctx, fleet.OverrideSetRights(name))).To(Succeed())
		Expect(may(ctx, agent, "list", "bespoke.dev", "overridesets", name)).To(BeTrue())
		Expect(may(ctx, agent, "list", "bespoke.dev", "overridesets", "")).To(BeFalse())
		Expect(may(ctx, agent, "update", "bespoke.dev", "overridesets", name)).To(BeFalse())

		Expect(agent.Revoke(ctx, fleet.OverrideSetRights(name))).To(Succeed())
		Expect(may(ctx, agent, "list", "bespoke.dev", "overridesets", name)).To(BeFalse())
	})

	It("gives the stock service account less than cluster-admin", func(ctx SpecContext) {
		agent := must.Get(f.Spokes[0].NewUser(unique("agent")))
		Expect(agent.Grant(ctx, fleet.SpokeRights("default"))).To(Succeed())

		Expect(may(ctx, agent, "watch", "apps", "deployments", "")).To(BeTrue())
		Expect(may(ctx, agent, "update", "apiextensions.k8s.io", "customresourcedefinitions", "")).To(BeTrue())
		Expect(may(ctx, agent, "patch", "apiextensions.k8s.io", "customresourcedefinitions", "")).To(BeFalse())
		Expect(may(ctx, agent, "delete", "admissionregistration.k8s.io", "validatingwebhookconfigurations", "")).To(BeFalse())
		Expect(may(ctx, agent, "list", "", "nodes", "")).To(BeFalse())
	})

	It("lists a user's requests, and nobody else's, with a watch counted once", func(ctx SpecContext) {
		user, other := must.Get(f.Hub.NewUser(unique("user"))), must.Get(f.Hub.NewUser(unique("other")))
		Expect(user.Grant(ctx, fleet.ClusterAdmin())).To(Succeed())
		configMaps := kubernetes.NewForConfigOrDie(user.Config).CoreV1().ConfigMaps("default")

		must.Get(configMaps.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})).Stop()
		Expect(may(ctx, other, "get", "", "secrets", "")).To(BeFalse())
		must.Get(configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "audited"}}, metav1.CreateOptions{}))

		Eventually(user.Requests).Should(HaveExactElements(
			And(HaveField("String()", "watch configmaps default"), HaveField("IsWrite()", false)),
			And(HaveField("String()", "create configmaps default/audited"), HaveField("IsWrite()", true), HaveField("Code", 201)),
		))
	})

	It("rotates a key pair under an unchanged kubeconfig", func(ctx SpecContext) {
		user := must.Get(f.Hub.NewUser(unique("user")))
		kubeconfig, first := must.Get(os.ReadFile(user.Kubeconfig)), user.Credential
		Expect(string(kubeconfig)).To(ContainSubstring("client-certificate: tls.crt"))

		Expect(user.Rotate(time.Hour)).To(Succeed())

		Expect(os.ReadFile(user.Kubeconfig)).To(Equal(kubeconfig))
		Expect(user.Credential).NotTo(Equal(first))
		config := rest.CopyConfig(user.Config)
		Expect(rest.LoadTLSFiles(config)).To(Succeed())
		Expect(kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/version").Do(ctx).Error()).To(Succeed())
		Eventually(user.Requests).Should(ConsistOf(HaveField("Credential", user.Credential)))
	})
}
