package fleet_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (f *running) proxySpecs() {
	var (
		user       *fleet.User
		proxy      *fleet.Proxy
		namespaces corev1client.NamespaceInterface
	)

	BeforeEach(func(ctx SpecContext) {
		user = must.Get(f.Hub.NewUser(unique("user")))
		Expect(user.Grant(ctx, fleet.ClusterAdmin())).To(Succeed())
		proxy = must.Get(user.StartProxy())
		DeferCleanup(proxy.Stop)
		namespaces = kubernetes.NewForConfigOrDie(must.Get(clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig))).CoreV1().Namespaces()
	})

	It("forwards as its user", func(ctx SpecContext) {
		Expect(namespaces.Get(ctx, "default", metav1.GetOptions{})).To(HaveField("Name", "default"))
		Eventually(user.Requests).Should(ConsistOf(HaveField("Name", "default")))
	})

	It("cuts watches when it starts to fail, and recovers", func(ctx SpecContext) {
		watch := must.Get(namespaces.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"}))
		Eventually(watch.ResultChan()).Should(Receive())

		proxy.Fail(http.StatusServiceUnavailable)
		Eventually(watch.ResultChan()).Should(BeClosed())
		Expect(errorOf(namespaces.List(ctx, metav1.ListOptions{}))).To(Satisfy(apierrors.IsServiceUnavailable))

		proxy.Pass()
		Expect(namespaces.List(ctx, metav1.ListOptions{})).To(HaveField("Items", Not(BeEmpty())))
	})

	It("holds a request until it is switched", func(ctx SpecContext) {
		arrived, ended := make(chan struct{}, 1), make(chan error, 1)
		proxy.Intercept(func(call *fleet.Call) {
			arrived <- struct{}{}
			call.Hang()
		})
		go func() { ended <- namespaces.Delete(ctx, "default", metav1.DeleteOptions{}) }()
		Eventually(arrived).Should(Receive())
		Consistently(ended).ShouldNot(Receive())

		proxy.Pass()
		Eventually(ended).Should(Receive(HaveOccurred()))
		Expect(user.Requests()).To(BeEmpty())
	})

	It("lets a hook choose by verb and resource", func(ctx SpecContext) {
		proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "list" && call.Resource == "namespaces" {
				call.Fail(http.StatusForbidden)
				return
			}
			call.Pass()
		})
		Expect(errorOf(namespaces.List(ctx, metav1.ListOptions{}))).To(Satisfy(apierrors.IsForbidden))
		Expect(namespaces.Get(ctx, "default", metav1.GetOptions{})).To(HaveField("Name", "default"))
	})
}
