package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// pauseReport is what pause and resume print.
type pauseReport struct {
	Set    string `json:"set"`
	Paused bool   `json:"paused"`
	// Changed is false if the set already was as asked.
	Changed bool `json:"changed"`
}

// pauseOptions runs `kubectl bespoke pause` or, without pause, `resume`.
type pauseOptions struct {
	*session
	pause bool
}

func (o *pauseOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "resume SET", Short: "Go on with a paused rollout", Example: "  kubectl bespoke resume shop", Args: cobra.ExactArgs(1),
		RunE:              func(command *cobra.Command, args []string) error { return o.run(command.Context(), args[0]) },
		ValidArgsFunction: o.completeSet,
	}
	if o.pause {
		command.Use, command.Short, command.Example = "pause SET", "Stop a rollout on the standalone hub", "  kubectl bespoke pause shop"
		command.Long = "Stop a rollout on the standalone hub. Clusters that have the revision go on applying it. No other gets it, " +
			"or any later revision, until `kubectl bespoke resume SET`."
	}
	return command
}

func (o *pauseOptions) run(ctx context.Context, name string) error {
	stored, err := o.readSet(ctx, name)
	if err != nil {
		return err
	}
	var value *string
	if o.pause {
		if err := stored.checkHub("can't pause a rollout"); err != nil {
			return err
		}
		value = new("true")
	}
	set := rollout.ReadSet(stored.ManifestWorkReplicaSet)
	report := pauseReport{Set: stored.String(), Paused: o.pause, Changed: set.Paused() != o.pause}
	if report.Changed {
		if err := annotateSet(ctx, stored.client, source.Name(stored), v1alpha1.PausedKey, value); err != nil {
			return fmt.Errorf("annotate %s: %w", stored, err)
		}
	}
	switch {
	case o.output != "":
		return o.emit(report)
	case o.pause:
		fmt.Fprintf(o.Out, "%s is paused: no further cluster gets a revision.\nTo go on: %s\n", stored, set.ResumeCommand())
	case report.Changed:
		fmt.Fprintf(o.Out, "%s is resumed.\n", stored)
	default:
		fmt.Fprintf(o.Out, "%s wasn't paused.\n", stored)
	}
	return nil
}
