package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/agent"
	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/credential"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// advancingClock runs ahead by a time that a spec sets.
type advancingClock struct{ ahead atomic.Int64 }

func (c *advancingClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *advancingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (s *scene) tokenSpecs() {
	const day, signed = 24 * time.Hour, "JTI=signed"
	// sign returns a token that was issued and ends these many days from now.
	sign := func(issued, expires int) string {
		return must.Get(s.hub.SignToken(s.ctx, s.ns, v1alpha1.AgentAccount, time.Now().Add(time.Duration(issued)*day), time.Now().Add(time.Duration(expires)*day)))
	}
	restartWith := func(token string) {
		s.stop()
		s.config.Hub = rest.CopyConfig(s.config.Hub)
		s.config.Hub.BearerToken = token
		s.start()
	}
	secret := func() *corev1.Secret {
		var secret corev1.Secret
		Expect(client.IgnoreNotFound(s.spoke.Client.Get(s.ctx, types.NamespacedName{Namespace: storeNamespace, Name: "bespoke-hub-token-" + s.ns}, &secret))).To(Succeed())
		return &secret
	}
	stored := func() string { return string(secret().Data["token"]) }
	tamper := func(key, value string) {
		s.stop()
		changed := secret()
		changed.Data[key] = []byte(value)
		Expect(s.spoke.Client.Update(s.ctx, changed)).To(Succeed())
	}
	// lastCredential is that of the agent's latest write to a work.
	lastCredential := func() string {
		s.catchUp()
		var last string
		for _, request := range s.joinedRequests("manifestworks") {
			if request.IsWrite() {
				last = request.Credential
			}
		}
		return last
	}
	expiryOf := func(token string) string {
		return fmt.Sprint("bespoke_hub_credential_expiry_timestamp_seconds ", float64(credential.ParseToken(token).Expires.Unix()))
	}
	announced := func() string { return s.hubLease().Annotations[v1alpha1.CredentialExpiresKey] }
	// renewOld has the agent renew a token that is past half its life, and returns that.
	renewOld := func() string {
		old := sign(-20, 10)
		restartWith(old)
		Eventually(stored).ShouldNot(BeEmpty())
		return old
	}
	BeforeEach(func() {
		s.stop()
		s.setPeriod(1)
		s.config.Hub = s.join()
	})

	It("does so at half its life, uses the new one at once, and starts from that once the kubeconfig's has ended", func() {
		restartWith(sign(-10, 20))
		Expect(lastCredential()).To(Equal(signed))
		Expect(s.joinedRequests("serviceaccounts")).To(BeEmpty())

		old := renewOld()
		Expect(secret().Type).To(BeEquivalentTo("bespoke.dev/hub-token"))
		Expect(credential.ParseToken(stored()).Lifetime()).To(Equal(30 * day))
		Expect(lastCredential()).To(And(HavePrefix("JTI="), Not(Equal(signed))))
		Eventually(s.scrape).Should(ContainElements(expiryOf(stored()), "bespoke_hub_credential_renewing 1"))
		Eventually(announced).Should(BeEmpty())

		restartWith(sign(-31, -1))
		Expect(lastCredential()).NotTo(Equal(signed))
		Expect(s.joinedRequests("serviceaccounts")).To(HaveLen(1))
		for _, token := range []string{old, stored()} {
			Expect(string(s.log.Contents())).NotTo(ContainSubstring(strings.Split(token, ".")[2]))
		}
	})

	It("goes on from token to token, also when its clock is far ahead of the hub's", func() {
		clock := new(advancingClock)
		s.config.Clock = clock
		renewOld()
		for i := range 2 {
			last := stored()
			clock.ahead.Add(int64(16 * day))
			s.patchCluster(fmt.Sprintf("{metadata: {labels: {wake: x%d}}}", i))
			Eventually(stored).ShouldNot(Equal(last))
		}
		s.patchCluster("{metadata: {labels: {wake: last}}}")
		Consistently(func() []fleet.Request { return s.joinedRequests("serviceaccounts") }).Should(HaveLen(3))
	})

	It("falls back on the kubeconfig's token if the hub refuses the stored one, and replaces that", func() {
		renewOld()
		refused := stored()[:strings.LastIndex(stored(), ".")] + ".AAAA"
		tamper("token", refused)
		s.start()
		s.catchUp()
		Eventually(stored).ShouldNot(Equal(refused))
		Expect(lastCredential()).NotTo(Equal(signed))
	})

	It("doesn't send a token that was stored for another address", func() {
		renewOld()
		tamper("server", "https://another.invalid")
		restartWith(sign(-1, 29))
		Expect(lastCredential()).To(Equal(signed))
	})

	It("prefers the kubeconfig of a later join, and that of a new service account however old it is", func() {
		renewOld()
		Eventually(time.Now).Should(BeTemporally(">", credential.ParseToken(stored()).Issued.Add(time.Second)))
		restartWith(sign(0, 1))
		Expect(lastCredential()).To(Equal(signed))

		s.stop()
		Expect(s.plugin("leave $ns --force").Code).To(BeZero())
		s.join()
		restartWith(sign(-1, 29))
		Expect(lastCredential()).To(Equal(signed))
	})

	It("tells when the kubeconfig's token ends while it can't store the new one", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "secrets" && call.IsWrite() {
				call.Fail(http.StatusForbidden)
			} else {
				call.Pass()
			}
		})
		s.config.Spoke = proxy.Config
		old := sign(-20, 10)
		restartWith(old)
		Eventually(s.log).Should(gbytes.Say("Cannot store the renewed token"))
		Expect(lastCredential()).NotTo(Equal(signed))
		Eventually(s.scrape).Should(ContainElements(expiryOf(old), "bespoke_hub_credential_renewing 0"))
		Eventually(announced).Should(Equal(credential.ParseToken(old).Expires.UTC().Format(time.RFC3339)))
		Expect(s.plugin("clusters -l region=eu").Out).To(MatchRegexp(s.ns + ` +Online .*\n(  - works.*\n)?  - its credential ends at`))

		proxy.Pass()
		Eventually(announced).Should(BeEmpty())
		Expect(s.scrape()).To(ContainElement(expiryOf(stored())))
		Expect(s.joinedRequests("serviceaccounts")).To(HaveLen(1))
	})

	It("tells when it ends while it may not ask for another", func() {
		s.withoutRenewalRights()
		old := sign(-20, 10)
		restartWith(old)
		Eventually(s.log).Should(gbytes.Say("Cannot renew the token"))
		Eventually(s.scrape).Should(ContainElements(expiryOf(old), "bespoke_hub_credential_renewing 0"))
		s.join()
		Eventually(s.scrape).Should(ContainElement("bespoke_hub_credential_renewing 1"))
	})

	It("takes a certificate in a file for rotated until it is nearly over, and one in the kubeconfig for fixed", func() {
		clock := new(advancingClock)
		Expect(s.hubUser.Rotate(10 * day)).To(Succeed())
		s.config.Clock, s.config.Hub = clock, s.hubUser.Config
		s.start()
		Expect(s.scrape()).To(ContainElement("bespoke_hub_credential_renewing 1"))
		clock.ahead.Store(int64(9 * day))
		Expect(s.scrape()).To(ContainElement("bespoke_hub_credential_renewing 0"))

		clock.ahead.Store(0)
		s.config.Hub = rest.CopyConfig(s.hubUser.Config)
		Expect(rest.LoadTLSFiles(s.config.Hub)).To(Succeed())
		s.restart()
		Expect(s.scrape()).To(ContainElement("bespoke_hub_credential_renewing 0"))
	})

	It("uses the stored token in a dry run, and renews nothing there", func() {
		renewOld()
		tamper("token", sign(-20, 10))
		before := len(s.joinedRequests("leases", "serviceaccounts"))
		config := s.config
		config.Hub, config.Log, config.Metrics = rest.CopyConfig(config.Hub), logr.Discard(), prometheus.NewRegistry()
		config.Hub.BearerToken = sign(-31, -1)
		Expect(must.Get(agent.New(config)).DryRun(s.ctx)).Error().NotTo(HaveOccurred())
		Expect(s.joinedRequests("leases", "serviceaccounts")).To(HaveLen(before))
	})
}
