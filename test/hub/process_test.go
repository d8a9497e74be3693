package hub_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/reference"
)

// replica is bin/hub, running.
type replica struct {
	*gexec.Session
	address string
}

func (r replica) get(path string) (string, error) {
	response, err := http.Get("http://" + r.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (s *scene) processSpecs() {
	var binary string
	build := fleet.BuildOnce("hub")
	BeforeEach(func() { binary = must.Get(build()) })
	BeforeEach(func() { s.stop() })

	run := func(kubeconfig, flag string) replica {
		address := must.Get(fleet.FreeAddress())
		session := must.Get(gexec.Start(exec.Command(binary, "--kubeconfig="+kubeconfig, flag, "--listen="+must.Get(fleet.FreeAddress()),
			"--metrics-bind-address="+address, "--leader-election-retry-period=200ms"), GinkgoWriter, GinkgoWriter))
		DeferCleanup(func() { session.Kill().Wait() })
		return replica{session, address}
	}

	It("has one leader, probes and metrics, and hands over when it stops", func() {
		leader := run(s.user.Kubeconfig, "--namespace=default")
		Eventually(leader.Err).Should(gbytes.Say("Serving"))
		standby := run(s.user.Kubeconfig, "--namespace=default")
		Eventually(standby.Err).Should(gbytes.Say("Standing by.*holds the lease default/bespoke-hub-lock"))
		s.established("a")
		Expect(standby.get("/healthz")).To(Equal("ok"))
		Expect(standby.get("/readyz")).To(Equal("ok"))
		Expect(standby.get("/metrics")).NotTo(ContainSubstring("bespoke_rollouts"))
		Expect(leader.get("/metrics")).To(And(ContainSubstring(`bespoke_rollouts{state="Complete"} 1`),
			ContainSubstring(`bespoke_hub_reconcile_duration_seconds_count{controller="rollout"}`)))

		Eventually(leader.Terminate()).Should(gexec.Exit(0))
		s.release(manifests("v2"))
		s.await("a=v2")
	})

	It("serves the metrics that the docs list", func() {
		process := run(s.user.Kubeconfig, "--disable-leader-election")
		s.established("a")
		s.giveLeases("a", 60)
		Eventually(process.get).WithArguments("/metrics").Should(ContainSubstring("bespoke_cluster_credential"))
		page := must.Get(process.get("/metrics"))
		Expect(page).To(And(ContainSubstring(`bespoke_workqueue_depth{name="placement"}`), ContainSubstring(`bespoke_workqueue_depth{name="rollout"}`)))
		reference.Check(GinkgoT(), "../../docs/metrics.md", "hub", must.Get(reference.Metrics(page)))
	})

	It("stands by while OCM holds one of its leases, even without an election", func() {
		renewed := func(ago time.Duration) string {
			return fmt.Sprintf("renewTime: %q", time.Now().Add(-ago).UTC().Format(metav1.RFC3339Micro))
		}
		s.join("a", "")
		s.place("p", "")
		s.create("v1", "Namespace", "open-cluster-management-hub", "")
		process := run(s.user.Kubeconfig, "--disable-leader-election")
		for _, c := range []struct{ namespace, name, holder string }{
			{s.namespace, "placement-lock", "ocm"},
			{s.namespace, "work-manager-lock", "''"},
			{"open-cluster-management-hub", "registration-controller-lock", "ocm"},
		} {
			Eventually(process.Err).Should(gbytes.Say("Serving"))
			lease := s.create("coordination.k8s.io/v1", "Lease", c.name,
				fmt.Sprintf("metadata: {namespace: %s}, spec: {holderIdentity: %s, leaseDurationSeconds: 137, %s}", c.namespace, c.holder, renewed(0)))
			Eventually(process.Err).Should(gbytes.Say("Standing by.*OCM's controllers are running: they hold the lease %s/%s", c.namespace, c.name))
			Expect(process.get("/metrics")).To(ContainSubstring("bespoke_hub_serving 0"))
			s.patch(lease, "spec: {"+renewed(time.Hour)+"}")
		}
		s.deploy(allAtOnce, manifests("v1"))
		s.await("a=v1")
	})

	It("keeps the work of a cluster that leaves, by default", func() {
		run(s.user.Kubeconfig, "--disable-leader-election")
		s.established("a")
		s.relabel("a", "two")
		Eventually(s.removals).Should(HavePrefix("True GracePeriod"))
		Expect(s.versions()).To(Equal("a=v1"))
	})

	It("refuses a negative grace period", func() {
		process := run(s.user.Kubeconfig, "--departure-grace=-1s")
		Eventually(process.Session).Should(gexec.Exit(1))
		Expect(process.Err).To(gbytes.Say("--departure-grace .* must not be negative"))
	})

	It("names the CRDs that are missing", func() {
		process := run(hubUser(s.ctx, s.fleet.Spokes[0].Cluster).Kubeconfig, "--disable-leader-election")
		Eventually(process.Err).Should(gbytes.Say("OCM's CRDs are missing.*placements.cluster.open-cluster-management.io.*manifestworks.work"))
		Expect(process.get("/healthz")).To(Equal("ok"))
	})
}
