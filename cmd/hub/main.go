// Command hub serves OCM's Placement and ManifestWorkReplicaSet APIs on a plain Kubernetes cluster.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

func main() { os.Exit(daemon.Main(newCommand())) }

func newCommand() *cobra.Command {
	var options daemon.Options
	var departureGrace time.Duration
	command := &cobra.Command{
		Use:     "hub",
		Short:   "Decide placements and roll out ManifestWorkReplicaSets, on a hub that doesn't run OCM",
		Example: "  hub --kubeconfig=hub.kubeconfig --disable-leader-election",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return run(command.Context(), &options, departureGrace)
		},
	}
	options.AddFlags(command.Flags())
	command.Flags().DurationVar(&departureGrace, "departure-grace", rollout.DefaultDepartureGrace,
		"How long a cluster that has left a ManifestWorkReplicaSet keeps its work")
	return command
}

func run(ctx context.Context, options *daemon.Options, departureGrace time.Duration) error {
	if departureGrace < 0 {
		return fmt.Errorf("--departure-grace (%s) must not be negative", departureGrace)
	}
	if options.RetryPeriod <= 0 {
		return fmt.Errorf("--leader-election-retry-period (%s) must be positive", options.RetryPeriod)
	}
	log := daemon.NewLogger(options.Verbosity)
	server, err := daemon.LoadKubeconfig("--kubeconfig", options.Kubeconfig)
	if err != nil {
		return err
	}
	// The hub bounds its concurrency, and leaves rate limits to the server.
	server.QPS = -1
	// hub.Run looks for OCM's controllers itself, since the daemon calls Program.Rival only under leader election.
	return daemon.Run(ctx, log, options, server, daemon.Program{
		Lease: hub.Lease,
		Lead: func(ctx context.Context, term daemon.Term) error {
			return hub.Run(ctx, hub.Config{
				Server: term.Fenced(server), Log: term.Log, Metrics: term.Metrics, CheckInterval: options.RetryPeriod, DepartureGrace: departureGrace,
			})
		},
	})
}
