package plugin

import (
	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

func (in *input) completeCluster(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return in.offer(command, func(hub *source.Fleet) []string { return hub.Clusters.Names() })
}

// completeSet offers ManifestWorkReplicaSets for the first argument.
func (in *input) completeSet(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return in.offer(command, func(hub *source.Fleet) []string { return hub.ReplicaSets.Names() })
}

func (in *input) offer(command *cobra.Command, names func(*source.Fleet) []string) ([]string, cobra.ShellCompDirective) {
	// No work has this label, and names are all that is needed.
	hub, err := in.readHub(command.Context(), source.Scope{Namespace: in.namespace(), Works: "bespoke.dev/none"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names(hub), cobra.ShellCompDirectiveNoFileComp
}
