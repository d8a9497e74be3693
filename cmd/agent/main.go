// Command agent is Bespoke's work agent. It runs as `agent agent …` or, in the image, as `/work agent …`,
// and takes the flags of OCM's work agent.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/agent"
	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

func main() {
	if os.Getenv("GOGC") == "" {
		paceGC()
	}
	os.Exit(daemon.Main(newCommand()))
}

func newCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:     "agent",
		Short:   "Apply a cluster's ManifestWorks from the hub, and report their health",
		Example: "  agent agent --spoke-cluster-name=edge-7 --workload-source-config=hub.kubeconfig \\\n    --kubeconfig=edge-7.kubeconfig --disable-leader-election",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return run(command, &f) },
	}
	f.define(command.Flags())
	root := &cobra.Command{
		Use:   "agent",
		Short: "Bespoke, a work agent for Open Cluster Management",
		// The flags are those of a command that was forgotten.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New(`no command given; run "agent agent --help"`)
		},
	}
	root.AddCommand(command)
	return root
}

func run(command *cobra.Command, f *flags) error {
	log := daemon.NewLogger(f.Verbosity)
	config, home, err := f.config(command.Flags())
	if err != nil {
		return err
	}
	if f.dryRun {
		config.Namespace = f.Namespace
		return dryRun(command, config)
	}
	return daemon.Run(command.Context(), log, &f.Options, home, daemon.Program{
		Lease: liveness.WorkLease,
		Rival: singleton,
		Lead: func(ctx context.Context, term daemon.Term) error {
			config := config
			config.Log, config.Metrics, config.Namespace = term.Log, term.Metrics, f.Namespace
			config.Hub, config.Spoke = term.Fenced(config.Hub), term.Fenced(config.Spoke)
			a, err := agent.New(config)
			if err != nil {
				return err
			}
			term.CheckLiveness(a.Healthy)
			return a.Run(ctx)
		},
	})
}

func singleton(ctx context.Context, leases daemon.Leases) (string, error) {
	holder, err := leases.Holder(ctx, liveness.SingletonLease)
	if holder == "" {
		return "", err
	}
	return "a Singleton klusterlet (" + holder + ") holds the lease " + liveness.SingletonLease +
		" and runs OCM's work agent; move the Klusterlet to Default mode", nil
}
