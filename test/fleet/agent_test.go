package fleet_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// echoArguments stands in for the agent: it prints its arguments, and exits with 7 on SIGTERM.
const echoArguments = `#!/bin/sh
trap 'exit 7' TERM
echo "$@"
while :; do sleep 0.05; done
`

func (f *running) startScript(flags ...string) *fleet.Agent {
	GinkgoHelper()
	script := filepath.Join(GinkgoT().TempDir(), "agent")
	Expect(os.WriteFile(script, []byte(echoArguments), 0o700)).To(Succeed())
	agent := must.Get(f.StartAgent(fleet.AgentOptions{Binary: script, Cluster: "edge", Flags: flags}))
	DeferCleanup(agent.Kill)
	Eventually(agent.Log).Should(HaveSuffix("\n"))
	return agent
}

func (f *running) agentSpecs() {
	It("lets a flag replace the usual one", func() {
		agent := f.startScript("--agent-id=other", "--extra")
		Expect(strings.Fields(agent.Log())).To(And(
			ContainElements("agent", "--spoke-cluster-name=edge", "--listen="+agent.Address, "--agent-id=other", "--extra"),
			Not(ContainElement("--agent-id=edge")),
		))
	})

	It("reports the exit status after SIGTERM", func() {
		agent := f.startScript()
		Expect(agent.Stop()).To(Equal(7))
		Expect(agent.Running()).To(BeFalse())
	})

	It("restarts after a kill, and keeps the log", func(ctx SpecContext) {
		agent := f.startScript()
		agent.Kill()
		Expect(agent.Wait(ctx)).To(Equal(-1))

		Expect(agent.Restart("--agent-id=second")).To(Succeed())
		Eventually(agent.Log).Should(MatchRegexp(`--agent-id=edge .*\n.*--agent-id=second\n`))
		Expect(agent.Running()).To(BeTrue())
	})
}

func (f *running) stopSpecs() {
	// processes lists those whose command line mentions the fleet's folder.
	processes := func() []int {
		var pids []int
		for _, path := range must.Get(filepath.Glob("/proc/[0-9]*/cmdline")) {
			if line, err := os.ReadFile(path); err == nil && strings.Contains(string(line), f.Dir) {
				pids = append(pids, must.Get(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
			}
		}
		return pids
	}

	It("leaves no process and no file", func() {
		GinkgoT().Setenv("FLEET_KEEP", "")
		agent := f.startScript()
		Expect(processes()).To(HaveLen(4), "etcd, two API servers and a controller manager")

		Expect(f.Stop()).To(Succeed())

		Expect(processes()).To(BeEmpty())
		Expect(agent.Running()).To(BeFalse())
		Expect(f.Dir).NotTo(BeADirectory())
	})
}
