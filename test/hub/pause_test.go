package hub_test

import (
	"fmt"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
	"github.com/bespoke-agent/bespoke/test/gitops"
	"github.com/bespoke-agent/bespoke/test/must"
)

// seenByGitOps is what the shipped health checks make of the set, as in "Current Healthy".
func (s *scene) seenByGitOps() string {
	set := s.storedSet()
	flux, _ := gitops.Flux("../..", set) // a set without a status is an error to Flux, which goes on waiting
	return fmt.Sprint(flux, " ", must.Get(gitops.ArgoCD("../..", set)).Status)
}

func (s *scene) pauseSpecs() {
	It("starts no cluster while it is paused, also after a restart", func() {
		s.established("a b")
		s.release(manifests("v2"))
		s.await("a=v2 b=v1")
		Expect(s.kubectl("pause").Out).To(ContainSubstring("is paused"))
		Expect(s.storedSet().GetManagedFields()).NotTo(ContainElement(HaveField("Manager", HavePrefix("kubectl"))), "Flux would end the pause")
		s.report(healthy, "a")
		s.restart()
		s.release(manifests("v3"))
		s.rests("a=v2 b=v1", "Placement p is paused")
		Expect(s.value("bespoke_rollouts", "Paused")).To(Equal(1.0))
		Expect(s.kubectl("status", "--watch")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("kubectl bespoke resume shop"))))
		Expect(s.kubectl("undo").Err).To(ContainSubstring("the set is paused"))

		Expect(s.kubectl("resume").Out).To(ContainSubstring("is resumed"))
		s.await("a=v2 b=v2")
		Expect(s.kubectl("resume").Out).To(ContainSubstring("wasn't paused"))
	})

	DescribeTable("doesn't claim to pause a hub that can't", func(generation int, hub string) {
		s.stop()
		set := s.deploy(allAtOnce, manifests("v1"))
		set.Object["status"] = map[string]any{"conditions": []any{map[string]any{
			"type": "PlacementVerified", "status": "True", "reason": "AsExpected", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z", "observedGeneration": int64(generation),
		}}}
		Expect(s.client.Status().Update(s.ctx, set)).To(Succeed())
		for _, command := range []string{"pause", "history", "undo"} {
			Expect(s.kubectl(command)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(hub))))
		}
		Expect(s.storedSet().GetAnnotations()).To(BeEmpty())
	}, Entry("OCM's", 0, "an OCM hub drives"), Entry("an earlier release", 1, "an earlier release"))

	It("tells kubectl wait, Flux and Argo CD where the rollout stands", func() {
		wait := func(condition, timeout string) error {
			return exec.Command(filepath.Join(s.fleet.Assets, assets.Kubectl), "--kubeconfig="+s.fleet.Hub.Kubeconfig, "--cache-dir="+s.fleet.Dir, "--namespace="+s.namespace,
				"wait", "mwrs", s.set, "--for=condition="+condition, "--timeout="+timeout).Run()
		}
		s.established("a b")
		Expect(wait("Ready", "1m")).To(Succeed())
		Expect(s.seenByGitOps()).To(Equal("Current Healthy"))

		s.stop()
		s.release(manifests("v2"))
		Expect(wait("Ready", "0s")).NotTo(Succeed())
		Expect(s.seenByGitOps()).To(Equal("InProgress Progressing"))
		s.start()
		s.await("a=v2 b=v1")
		s.report(awaitingApproval, "a")
		Eventually(s.seenByGitOps).Should(Equal("InProgress Suspended"))
		s.report(degraded, "a")
		Expect(wait("Stalled", "1m")).To(Succeed())
		Expect(s.seenByGitOps()).To(Equal("Failed Degraded"))
		s.kubectl("pause")
		s.report(healthy, "a")
		Eventually(s.seenByGitOps).Should(Equal("InProgress Suspended"))
	})
}
