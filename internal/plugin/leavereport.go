package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/plugin/membership"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// leaveReport is what leave prints.
type leaveReport struct {
	Cluster       string `json:"cluster"`
	KeepWorkloads bool   `json:"keepWorkloads"`
	DryRun        bool   `json:"dryRun,omitempty"`
	// Agent says how the wait for it ended.
	Agent membership.Outcome `json:"agent"`
	// Released are the works that the agent let go, Abandoned those that went without it, and Unapplied those that it never took up.
	Released  []string `json:"released,omitempty"`
	Abandoned []string `json:"abandoned,omitempty"`
	Unapplied []string `json:"unapplied,omitempty"`
	// Remaining are the works that others' finalizers keep on the hub. ClusterFinalizers keep the ManagedCluster.
	Remaining         []string `json:"remaining,omitempty"`
	ClusterFinalizers []string `json:"clusterFinalizers,omitempty"`
	// Revoked are the objects that gave the agent its access, as KIND/NAME.
	Revoked []string `json:"revoked,omitempty"`
}

func (r leaveReport) lines() []string {
	if r.DryRun {
		return r.forecast()
	}
	lines := []string{r.Cluster + " has left the hub.", "On the cluster:"}
	list := func(names []string, format string) {
		if len(names) > 0 {
			lines = append(lines, "  - "+fmt.Sprintf(format, source.Abridge(names)))
		}
	}
	if r.KeepWorkloads {
		lines = append(lines, "  - Nothing was removed: the workloads keep running.")
		list(r.Released, "The agent has orphaned the objects of: %s")
		list(r.Abandoned, r.withoutAgent()+", so keep the AppliedManifestWorks, which still own the objects of: %s")
	} else {
		list(r.Released, "The agent has removed the objects of: %s")
		if len(r.Released) > 0 {
			lines = append(lines, "    It leaves what a work orphans or marks to keep, and a replica set's data.")
		}
		list(r.Abandoned, r.withoutAgent()+". These works' objects were not removed, and may still run: %s")
	}
	list(r.Unapplied, "No agent had taken up: %s")
	lines = append(lines, "  - The agent is still installed; remove it with helm uninstall.", "On the hub:")
	if slices.Contains(r.Revoked, "ServiceAccount/"+identity) || r.Agent == membership.Revoked {
		lines = append(lines, "  - The cluster's access is revoked.")
	} else {
		lines = append(lines, "  - The cluster had no service account from join. Revoke any other credential yourself.")
		list(r.Abandoned, "Do that first, or an agent that returns with it may evict the objects of: %s")
	}
	list(r.Remaining, "Others' finalizers still keep these works: %s")
	list(r.ClusterFinalizers, "The ManagedCluster stays until these finalizers are removed: %s")
	return append(lines, fmt.Sprintf("  - The namespace %s stays, with its OverrideSets.", r.Cluster))
}

func (r leaveReport) withoutAgent() string {
	switch r.Agent {
	case membership.Offline:
		return "The cluster is offline"
	case membership.Silent:
		return "The agent showed no reaction"
	case membership.Revoked:
		return "The agent had lost its access"
	}
	return "The agent was not waited for"
}

func (r leaveReport) forecast() []string {
	lines := []string{"This is a dry run, and nothing was changed. For " + r.Cluster + ", leave would:"}
	list := func(names []string, text string) {
		if len(names) > 0 {
			lines = append(lines, "  - "+text+": "+strings.Join(names, ", "))
		}
	}
	if r.KeepWorkloads {
		list(slices.Concat(r.Released, r.Abandoned), "Delete these works, and keep their objects on the cluster")
	} else {
		list(r.Released, "Delete these works, and have the agent remove their objects from the cluster")
		list(r.Abandoned, "Delete these works without waiting for the agent, so that their objects may stay on the cluster")
	}
	list(r.Unapplied, "Delete these works, which no agent has taken up")
	list(r.Revoked, "Revoke its access, by deleting")
	return append(lines, "  - Delete the ManagedCluster, and keep the namespace with its OverrideSets")
}
