package plugin

import (
	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

func (s *session) completeCluster(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return s.offer(command, func(hub *source.Fleet) []string { return hub.Clusters.Names() })
}

// completeSet offers ManifestWorkReplicaSets for the first argument.
func (s *session) completeSet(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return s.offer(command, func(hub *source.Fleet) []string { return hub.ReplicaSets.Names() })
}

func (s *session) offer(command *cobra.Command, names func(*source.Fleet) []string) ([]string, cobra.ShellCompDirective) {
	// No work has this label, and names are all that is needed.
	hub, err := s.readHub(command.Context(), source.Scope{Namespace: s.namespace(), Works: "bespoke.dev/none"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names(hub), cobra.ShellCompDirectiveNoFileComp
}
