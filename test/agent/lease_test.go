package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

type pluginResult struct {
	Code     int
	Out, Err string
}

func (s *scene) plugin(args string) pluginResult {
	var out, errs strings.Builder
	all := append(strings.Fields(s.expand(args)), "--kubeconfig="+s.hub.Kubeconfig, "--cache-dir="+s.fleet.Dir)
	code := new(plugin.Plugin).Run(s.ctx, all, genericiooptions.IOStreams{Out: &out, ErrOut: &errs})
	return pluginResult{code, out.String(), errs.String()}
}

// join returns the agent's credential, once the hub takes it.
func (s *scene) join() *rest.Config {
	GinkgoHelper()
	joined := s.plugin("join $ns")
	Expect(joined.Code).To(BeZero(), joined.Err)
	config := must.Get(clientcmd.RESTConfigFromKubeConfig([]byte(joined.Out)))
	config.QPS = -1
	Eventually(s.readsCluster).WithArguments(config).Should(Succeed())
	return config
}

func (s *scene) readsCluster(config *rest.Config) error {
	hub, err := client.New(config, client.Options{Scheme: s.hub.Client.Scheme(), Mapper: s.hub.Client.RESTMapper()})
	if err != nil {
		return err
	}
	return hub.Get(s.ctx, types.NamespacedName{Name: s.ns}, &clusterv1.ManagedCluster{})
}

// startJoined restarts the agent with a new credential from join.
func (s *scene) startJoined() {
	GinkgoHelper()
	s.stop()
	s.config.Hub = s.join()
	s.start()
}

func (s *scene) patchCluster(patch string) {
	GinkgoHelper()
	cluster := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: s.ns}}
	Expect(s.hub.Client.Patch(s.ctx, cluster, client.RawPatch(types.MergePatchType, s.json(patch)))).To(Succeed())
}

func (s *scene) setPeriod(seconds int) {
	GinkgoHelper()
	s.patchCluster(fmt.Sprintf("{spec: {leaseDurationSeconds: %d}}", seconds))
}

func (s *scene) acceptByOCM() {
	GinkgoHelper()
	patch := `{status: {conditions: [{type: HubAcceptedManagedCluster, status: "True", reason: Accepted, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`
	cluster := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: s.ns}}
	Expect(s.hub.Client.Status().Patch(s.ctx, cluster, client.RawPatch(types.MergePatchType, s.json(patch)))).To(Succeed())
}

// asFirstRelease takes from a joined cluster what the first release's join didn't give.
func (s *scene) asFirstRelease() {
	GinkgoHelper()
	s.patchCluster("{metadata: {annotations: null}}")
	s.withoutRenewalRights()
	Expect(s.hub.Client.Delete(s.ctx, s.hubLease())).To(Succeed())
}

func (s *scene) withoutRenewalRights() {
	GinkgoHelper()
	roles := s.hub.Kube.RbacV1().Roles(s.ns)
	role := must.Get(roles.Get(s.ctx, v1alpha1.AgentAccount, metav1.GetOptions{}))
	role.Rules = role.Rules[:4]
	must.Get(roles.Update(s.ctx, role, metav1.UpdateOptions{}))
}

func (s *scene) hubLease() *coordinationv1.Lease {
	return must.Get(s.hub.Kube.CoordinationV1().Leases(s.ns).Get(s.ctx, liveness.LeaseName, metav1.GetOptions{}))
}

// renewed returns a function that reports whether the lease has been renewed since now.
func (s *scene) renewed() func() bool {
	before := s.hubLease().Spec.RenewTime
	return func() bool { return !s.hubLease().Spec.RenewTime.Equal(before) }
}

// joinedRequests returns the requests for some resources that were made with tokens from join.
func (s *scene) joinedRequests(resources ...string) []fleet.Request {
	return requestsFor(must.Get(s.hub.AccountRequests(s.ns, v1alpha1.AgentAccount)), resources...)
}

func requestsFor(requests []fleet.Request, resources ...string) []fleet.Request {
	return slices.DeleteFunc(requests, func(r fleet.Request) bool { return !slices.Contains(resources, r.Resource) })
}

func (s *scene) leaseSpecs() {
	everRenewed := func() bool { return liveness.Renewed(s.hubLease()) }

	It("does so at its start and when the period changes, and then with one request each period", func() {
		s.config.Version = "v1.2.3"
		s.setPeriod(3600)
		s.startJoined()
		Eventually(everRenewed).Should(BeTrue())
		Expect(s.hubLease().Annotations).To(Equal(map[string]string{
			v1alpha1.AgentVersionKey: "v1.2.3", v1alpha1.KubernetesVersionKey: must.Get(s.spoke.Kube.Discovery().ServerVersion()).GitVersion,
		}))
		s.patchCluster("{metadata: {labels: {other: change}}}")
		Consistently(s.renewed()).Should(BeFalse())

		before, began := len(s.joinedRequests("leases")), time.Now()
		s.setPeriod(1)
		Eventually(func() int { return len(s.joinedRequests("leases")) }).Should(BeNumerically(">=", before+3))
		Expect(time.Since(began)).To(BeNumerically(">=", 2*time.Second))
		Expect(s.joinedRequests("leases", "serviceaccounts")).To(HaveEach(And(HaveField("Verb", "patch"), HaveField("Code", http.StatusOK))))
	})

	It("starts without a restart when a cluster of the first release is joined again, and is idle until then", func() {
		s.stop()
		s.config.Hub = s.join()
		s.asFirstRelease()
		s.setPeriod(1)
		s.start()
		s.catchUp()
		requests := s.requests()
		Consistently(requests, 2*aWhile).Should(BeEmpty())
		Expect(s.joinedRequests("leases", "serviceaccounts")).To(BeEmpty())
		Expect(s.scrape()).To(ContainElement("bespoke_hub_credential_renewing 0"))
		s.setPeriod(3600)
		s.join()
		Eventually(everRenewed).Should(BeTrue())
		Eventually(s.scrape).Should(ContainElement("bespoke_hub_credential_renewing 1"))
	})

	It("sends an OCM hub no such request, even for a cluster that was joined before, until it has a token from join again", func() {
		s.stop()
		s.setPeriod(1)
		fromJoin := s.join()
		s.acceptByOCM()
		s.start()
		s.catchUp()
		Consistently(func() []fleet.Request {
			return requestsFor(must.Get(s.hubUser.Requests()), "leases", "serviceaccounts")
		}, 2*aWhile).Should(BeEmpty())
		s.config.Hub = fromJoin
		s.restart()
		Eventually(everRenewed).Should(BeTrue())
	})

	It("stops while it can't reach its own cluster", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		s.config.Spoke = proxy.Config
		s.setPeriod(1)
		s.startJoined()
		Eventually(everRenewed).Should(BeTrue())
		proxy.Fail(http.StatusServiceUnavailable)
		Eventually(s.log).Should(gbytes.Say("Cannot renew the cluster's lease"))
		renewed := s.renewed()
		Consistently(renewed, 3*aWhile).Should(BeFalse())
		proxy.Pass()
		Eventually(renewed).Should(BeTrue())
	})

	It("retries a failure within seconds, and renews when the hub is back", func() {
		s.stop()
		s.setPeriod(3600)
		s.join()
		Expect(s.hubUser.Grant(s.ctx, fleet.ClusterAdmin())).To(Succeed())
		proxy := must.Get(s.hubUser.StartProxy())
		DeferCleanup(proxy.Stop)
		var attempts atomic.Int32
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "leases" && attempts.Add(1) <= 3 {
				call.Fail(http.StatusInternalServerError)
			} else {
				call.Pass()
			}
		})
		s.config.Hub = proxy.Config
		s.start()
		Eventually(everRenewed, 20*time.Second).Should(BeTrue())
		proxy.Fail(http.StatusServiceUnavailable)
		Eventually(s.scrape).Should(ContainElement("bespoke_hub_connected 0"))
		renewed := s.renewed()
		proxy.Pass()
		Eventually(renewed).Should(BeTrue())
	})

	It("logs a refusal once, and asks ever more slowly", func() {
		s.stop()
		s.config.Hub = s.join()
		s.withoutRenewalRights()
		s.setPeriod(1)
		s.start()
		refusals := func() int { return len(s.joinedRequests("leases")) }
		Eventually(refusals).Should(BeNumerically(">=", 4))
		Consistently(refusals, 3*aWhile).Should(Equal(refusals()))
		Expect(strings.Count(string(s.log.Contents()), "Cannot renew the cluster's lease")).To(Equal(1))
	})
}
