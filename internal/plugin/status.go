package plugin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const (
	watchInterval = time.Second
	// watchPatience outlasts a restart of the hub's API server, which a pipeline must not take for a failed rollout.
	watchPatience = 2 * time.Minute
)

// exitNeedsApproval lets a pipeline tell a manual gate from a failure. It isn't 2, which is an error to diff.
const exitNeedsApproval = 3

// statusOptions runs `kubectl bespoke status`.
type statusOptions struct {
	*session
	watch bool
}

func (o *statusOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "status [SET] [--watch]", Short: "Show the fleet, and each rollout by group", Args: cobra.MaximumNArgs(1),
		Example: "  kubectl bespoke status shop --watch",
		RunE: func(command *cobra.Command, args []string) error {
			return o.run(command.Context(), strings.Join(args, ""))
		},
		ValidArgsFunction: o.completeSet,
	}
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Follow until rolled out (exit 0), unable to go on (exit 1) or in need of an approval (exit 3)")
	return command
}

func (o *statusOptions) run(ctx context.Context, name string) error {
	scope := source.Scope{Namespace: o.namespace()}
	if name != "" {
		scope.Works = rollout.WorkSelector(scope.Namespace, name)
	}
	var shown []string
	var judge progress.Watch
	var lastRead time.Time
	for {
		began := time.Now()
		hub, err := o.readHub(ctx, scope)
		if err != nil && time.Since(lastRead) < watchPatience && daemon.Pause(ctx, watchInterval) {
			continue
		}
		if err != nil {
			return err
		}
		lastRead = time.Now()
		status := progress.Read(hub, name, time.Now())
		if len(status.Rollouts) == 0 {
			err := noRollout(hub, scope.Namespace, name)
			if name != "" || o.watch {
				return err
			}
			if o.output == "" {
				o.printNotes(err.Error())
			}
		}
		if shown == nil {
			o.noteUnreadSets(ctx, hub, name == "")
		}
		shown, err = o.show(status, name == "", shown)
		if err != nil || !o.watch {
			return err
		}
		switch judge.Judge(status, began) {
		case progress.Done:
			return nil
		case progress.Stopped:
			return exitError(1)
		case progress.NeedsApproval:
			return exitError(exitNeedsApproval)
		}
		// A large hub is asked less often.
		if !daemon.Pause(ctx, max(watchInterval, 4*time.Since(began))) {
			return ctx.Err()
		}
	}
}

// noteUnreadSets covers the whole fleet, or else the clusters whose works were read.
func (o *statusOptions) noteUnreadSets(ctx context.Context, hub *source.Fleet, wholeFleet bool) {
	clusters := sets.New[string]()
	for name := range hub.Works {
		clusters.Insert(name.Namespace)
	}
	o.printNotes(o.unreadSets(ctx, hub, &source.Fleet{}, func(cluster string) bool { return wholeFleet || clusters.Has(cluster) })...)
}

func noRollout(hub *source.Fleet, namespace, name string) error {
	advice := "choose another with --namespace"
	if len(hub.ReplicaSets) > 0 {
		advice = "it has " + source.Abridge(hub.ReplicaSets.Names())
	}
	return fmt.Errorf("namespace %s has no %s; %s", namespace, strings.TrimSpace("ManifestWorkReplicaSet "+name), advice)
}
