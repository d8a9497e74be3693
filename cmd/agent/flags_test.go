package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/bespoke-agent/bespoke/agent"
	"github.com/bespoke-agent/bespoke/test/reference"
)

func TestTheFlagReferenceIsCurrent(t *testing.T) {
	command, _, err := newCommand().Find([]string{"agent"})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	reference.Check(t, "../../docs/flags.md", "agent", reference.Flags(command.Flags()))
}

// configFor returns the settings that a command line gives. Nothing connects to the server that they name.
func configFor(t *testing.T, args ...string) agent.Config {
	t.Helper()
	g, kubeconfig := NewWithT(t), filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c}}],
 clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]}`), 0o600)).To(Succeed())
	var f flags
	set := pflag.NewFlagSet("agent", pflag.ContinueOnError)
	f.define(set)
	g.Expect(set.Parse(append(args, "--spoke-cluster-name=edge", "--workload-source-config="+kubeconfig, "--kubeconfig="+kubeconfig))).To(Succeed())
	config, _, err := f.config(set)
	g.Expect(err).NotTo(HaveOccurred())
	return config
}

func TestTheWaitsThatHaveNoFlag(t *testing.T) {
	g, config := NewWithT(t), configFor(t)
	g.Expect(config.DataGrace).To(Equal(time.Minute))
	g.Expect(config.Health.Patience).To(Equal(time.Minute))
	g.Expect(config.Health.StatusGrace).To(Equal(15 * time.Second))
}

func TestOnlyTheHubHasARateLimitByDefault(t *testing.T) {
	g, config := NewWithT(t), configFor(t)
	g.Expect(config.Spoke.RateLimiter).To(BeNil())
	g.Expect(config.Spoke.QPS).To(BeNumerically("<", 0), "at zero, client-go would set a limit of its own")
	g.Expect(config.Hub.RateLimiter.QPS()).To(BeEquivalentTo(50))
}

func TestTheSpokeHasTheRateLimitThatIsGiven(t *testing.T) {
	// At this rate no token is added while the test runs.
	g, limiter := NewWithT(t), configFor(t, "--kube-api-qps=0.0001", "--kube-api-burst=2").Spoke.RateLimiter
	g.Expect(limiter).NotTo(BeNil())
	g.Expect(limiter.QPS()).To(Equal(float32(0.0001)))
	g.Expect([]bool{limiter.TryAccept(), limiter.TryAccept(), limiter.TryAccept()}).To(Equal([]bool{true, true, false}))
}
