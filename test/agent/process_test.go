package agent_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/reference"
)

func httpGet(url string, maxTLS uint16) (string, error) {
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, MaxVersion: maxTLS}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body)), err
}

func lease(name, holder string) string {
	return manifest("coordination.k8s.io/v1", "Lease", name,
		fmt.Sprintf("spec: {holderIdentity: %s, leaseDurationSeconds: 3600, renewTime: %q}", holder, time.Now().UTC().Format(metav1.RFC3339Micro)))
}

func (s *scene) processSpecs() {
	var binary string
	build := fleet.BuildOnce("agent")
	BeforeEach(func() { binary = must.Get(build()) })
	BeforeEach(s.stop)
	launch := func(flags ...string) *fleet.Agent {
		GinkgoHelper()
		for i := range flags {
			flags[i] = s.expand(flags[i])
		}
		process := must.Get(s.fleet.StartAgent(fleet.AgentOptions{
			Cluster: s.ns, HubKubeconfig: s.hubUser.Kubeconfig, SpokeKubeconfig: s.spokeUser.Kubeconfig, Flags: flags, Binary: binary,
		}))
		DeferCleanup(func() {
			process.Kill()
			GinkgoWriter.Print(process.Log())
		})
		return process
	}
	elect := func(flags ...string) *fleet.Agent {
		GinkgoHelper()
		return launch(append([]string{"--disable-leader-election=false", "--namespace=$ns", "--leader-election-retry-period=200ms"}, flags...)...)
	}
	serves := func(process *fleet.Agent, path string) func() (string, error) {
		return func() (string, error) { return httpGet("https://"+process.Address+path, 0) }
	}
	leads := func(process *fleet.Agent, leading int) {
		GinkgoHelper()
		Eventually(serves(process, "/metrics")).Should(ContainSubstring(fmt.Sprint("\nbespoke_leader ", leading)))
	}

	It("takes all of OCM's flags, logs JSON, and stops cleanly on SIGTERM", func() {
		plain := must.Get(fleet.FreeAddress())
		process := launch(strings.Fields(`--cluster-name=$ns --workload-source-driver=kube --status-sync-interval=60s
 --appliedmanifestwork-eviction-grace-period=876000h --max-json-raw-length=512 --max-feedback-watch=5 --workload-agent-workers=1
 --kube-api-qps=50 --kube-api-burst=100 --hub-kube-api-qps=50 --hub-kube-api-burst=100 --leader-election-lease-duration=137s
 --leader-election-renew-deadline=107s --leader-election-retry-period=26s --tls-min-version=VersionTLS13
 --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 --feature-gates=RawFeedbackJsonString=true,ExecutorValidatingCaches=true
 --hub-kubeconfig=x --hub-kubeconfig-dir=x --config= --cloudevents-client-id=x --cloudevents-client-codecs=x --v=2 --metrics-bind-address=` + plain)...)
		s.catchUp()
		Expect(serves(process, "/healthz")()).To(Equal("200 ok"))
		Expect(httpGet("https://"+process.Address+"/healthz", tls.VersionTLS12)).Error().To(MatchError(ContainSubstring("version")))
		Expect(httpGet("http://"+plain+"/metrics", 0)).To(ContainSubstring("bespoke_reconcile_duration_seconds"))
		Expect(process.Stop()).To(BeZero())
		Expect(strings.Split(strings.TrimSpace(process.Log()), "\n")).To(HaveEach(MatchRegexp(`^\{"level":.*\}$`)))
	})

	DescribeTable("refuses bad flags in one line", func(flags, cause string) {
		folder := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(folder, "empty"), nil, 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, "garbled"), []byte("a: [\nb"), 0o600)).To(Succeed())
		command := exec.Command(binary, append([]string{
			"agent", "--spoke-cluster-name=" + s.ns, "--workload-source-config=" + s.hubUser.Kubeconfig,
			"--kubeconfig=" + s.spokeUser.Kubeconfig, "--disable-leader-election", "--listen=127.0.0.1:0",
		}, strings.Fields(flags)...)...)
		command.Dir, command.Env = folder, []string{}
		output, err := command.CombinedOutput()
		Expect(err).To(MatchError("exit status 1"))
		Expect(string(output)).To(And(MatchRegexp(`^Error: .*\n$`), ContainSubstring(cause)))
	},
		Entry("no cluster name", "--spoke-cluster-name=", "--spoke-cluster-name is required"),
		Entry("an unknown flag", "--spoke-name=x", `unknown flag: --spoke-name; see "agent agent --help"`),
		Entry("another driver", "--workload-source-driver=grpc", `"grpc" is not supported`),
		Entry("an unknown gate", "--feature-gates=Typo=true", "Typo"),
		Entry("no workers", "--workload-agent-workers=0", "--workload-agent-workers"),
		Entry("a missing hub kubeconfig", "--workload-source-config=missing", "--workload-source-config: stat missing"),
		Entry("an empty hub kubeconfig", "--workload-source-config=empty", "no current context"),
		Entry("a garbled spoke kubeconfig", "--kubeconfig=garbled", "--kubeconfig"),
		Entry("no spoke kubeconfig", "--kubeconfig=", "give --kubeconfig"),
		Entry("a bad address", "--listen=nowhere", "--listen"),
		Entry("impossible lease times", "--disable-leader-election=false --namespace=x --leader-election-lease-duration=2s", "must be at least"),
	)

	It("serves the metrics that the docs list", func() {
		process := launch()
		s.reports(s.submit("w", configMap("Invalid", "")), "Degraded", "True")
		reference.Check(GinkgoT(), "../../docs/metrics.md", "agent", must.Get(reference.Metrics(strings.TrimPrefix(must.Get(serves(process, "/metrics")()), "200 "))))
	})

	It("stays healthy without a hub", func() {
		proxy := must.Get(s.hubUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Fail(http.StatusServiceUnavailable)
		process := launch("--workload-source-config=" + proxy.Kubeconfig)
		Eventually(process.Log).Should(ContainSubstring("Cannot read from the hub"))
		Expect(serves(process, "/healthz")()).To(Equal("200 ok"))
		Expect(process.Stop()).To(BeZero())
	})

	It("hands the lead to a standby, whose probes pass, after a clean stop and after a crash", func() {
		// Only a lease that is given up can pass on within the spec's time.
		first := elect("--leader-election-lease-duration=1h")
		leads(first, 1)
		second := elect("--leader-election-lease-duration=4s", "--leader-election-renew-deadline=3s")
		Eventually(second.Log).Should(ContainSubstring("holds the lease " + s.ns + "/work-agent-lock"))
		Expect(serves(second, "/healthz")()).To(Equal("200 ok"))
		Expect(serves(second, "/readyz")()).To(Equal("200 ok"))
		Expect(first.Stop()).To(BeZero())
		leads(second, 1)
		third := elect()
		second.Kill()
		leads(third, 1)
		s.catchUp()
	})

	It("stops writing when it loses the lease, even if it was suspended meanwhile", func() {
		process, cm := elect("--leader-election-lease-duration=4s", "--leader-election-renew-deadline=2s"), configMap("a", "v: ours")
		s.applied("w", cm)
		Expect(syscall.Kill(process.PID(), syscall.SIGSTOP)).To(Succeed())
		overdue := time.Now().Add(2 * time.Second)
		s.edit("usurper", lease("work-agent-lock", ""), "{spec: {holderIdentity: usurper, leaseDurationSeconds: 3600}}")
		s.edit("usurper", cm, "{data: {v: theirs}}")
		Eventually(time.Now).Should(BeTemporally(">", overdue))
		Expect(syscall.Kill(process.PID(), syscall.SIGCONT)).To(Succeed())
		leads(process, 0)
		s.stays(cm, data, `{"v":"theirs"}`)
		s.delete(lease("work-agent-lock", ""))
		s.becomes(cm, data, `{"v":"ours"}`)
	})

	It("stands by, saying why, while a Singleton klusterlet runs", func() {
		process := elect()
		leads(process, 1)
		s.create(lease("klusterlet-agent-lock", "klusterlet"))
		Eventually(process.Log).Should(ContainSubstring("Singleton"))
		work := s.submit("w", configMap("a", ""))
		s.stays(configMap("a", ""), uid, absent)
		s.delete(lease("klusterlet-agent-lock", ""))
		s.succeeds(work)
	})

	It("exits when a watched file changes", func(ctx SpecContext) {
		file := filepath.Join(GinkgoT().TempDir(), "watched")
		Expect(os.WriteFile(file, []byte("one"), 0o600)).To(Succeed())
		process := launch("--terminate-on-files=" + file)
		s.catchUp()
		Expect(os.WriteFile(file, []byte("two"), 0o600)).To(Succeed())
		Expect(process.Wait(ctx)).To(BeZero())
	}, SpecTimeout(time.Minute))

	It("takes up a rotated hub certificate without a restart", func() {
		process := launch()
		s.catchUp()
		Expect(s.hubUser.Rotate(time.Hour)).To(Succeed())
		Eventually(s.hubUser.Requests).Should(ContainElement(And(HaveField("Credential", s.hubUser.Credential), HaveField("Verb", "watch"), HaveField("Resource", "manifestworks"))))
		s.catchUp()
		Expect(process.Running()).To(BeTrue())
	})

	It("keeps its lease where it runs, and applies to a hosted spoke", func() {
		elect("--kubeconfig="+s.hub.Kubeconfig, "--spoke-kubeconfig="+s.spokeUser.Kubeconfig)
		s.catchUp()
		held := s.object(lease("work-agent-lock", ""))
		Expect(s.hub.Client.Get(s.ctx, keyOf(held), held)).To(Succeed())
		Expect(s.live(lease("work-agent-lock", ""))).To(BeNil())
	})
}
