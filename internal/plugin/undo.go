package plugin

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/bespoke-agent/bespoke/internal/hub/history"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
)

// undoReport is what undo prints.
type undoReport struct {
	Set      string           `json:"set"`
	Restored revisionReport   `json:"restored"`
	Changes  []history.Change `json:"changes"`
	DryRun   bool             `json:"dryRun,omitempty"`
}

// undoOptions runs `kubectl bespoke undo`.
type undoOptions struct {
	*session
	number int64
	dryRun bool
}

func (o *undoOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "undo SET [--to-revision NUMBER]", Short: "Give a set an earlier revision, on the standalone hub", Args: cobra.ExactArgs(1),
		Long: "Put an earlier template and labels back into a set: by default, the latest that hasn't failed. The hub rolls " +
			"them out under the set's strategy, and leaves alone the clusters that still have them.",
		Example: "  kubectl bespoke undo shop\n  kubectl bespoke undo shop --to-revision 3 --dry-run",
		RunE: func(command *cobra.Command, args []string) error {
			return o.run(command.Context(), args[0], command.Flags().Changed("to-revision"))
		},
		ValidArgsFunction: o.completeSet,
	}
	command.Flags().Int64Var(&o.number, "to-revision", 0, "The revision's number, as history shows it")
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "Say what would be restored, and change nothing")
	return command
}

func (o *undoOptions) run(ctx context.Context, name string, chosen bool) error {
	set, entries, err := o.readHistory(ctx, name)
	if err != nil {
		return err
	}
	target, found := entries.Previous(set.content.Digest())
	switch {
	case set.DeletionTimestamp != nil:
		return fmt.Errorf("%s is being deleted", set)
	case chosen:
		if target, err = numbered(set, entries, o.number); err != nil {
			return err
		}
	case !found:
		return fmt.Errorf("%s has no earlier revision that didn't fail; choose one from `kubectl bespoke history` with --to-revision", set)
	}
	report := undoReport{Set: set.String(), Restored: set.describe(target), Changes: set.content.ChangesTo(target.Content), DryRun: o.dryRun}
	if !report.Restored.Current {
		if err := o.restore(ctx, set, target.Content); err != nil {
			return fmt.Errorf("revision %d of %s was not restored: %w", target.Number, set, err)
		}
		o.printNotes(undoNotes(set, entries)...)
	}
	if o.output != "" {
		return o.emit(report)
	}
	o.printUndo(report)
	return nil
}

// restore writes only over the revision that was read. The hub writes the status meanwhile, so a conflict is retried.
func (o *undoOptions) restore(ctx context.Context, seen *storedSet, content history.Content) error {
	labels, latest := map[string]string{}, seen
	maps.Copy(labels, content.Labels)
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() (err error) {
		if latest == nil {
			if latest, err = o.readSet(ctx, seen.Name); err != nil {
				return err
			}
		}
		if latest.UID != seen.UID || latest.content.Digest() != seen.content.Digest() {
			return fmt.Errorf("somebody has changed it meanwhile; see `kubectl bespoke history %s`", seen.Name)
		}
		request := setsIn(seen.client, seen.Namespace).Patch(seen.Name, types.JSONPatchType, []kube.Change{
			kube.Put("/spec/"+templateField, content.Template), kube.Put("/metadata/labels", labels), kube.Put("/metadata/resourceVersion", latest.ResourceVersion),
		}).Param("fieldManager", fieldManager)
		if o.dryRun {
			request = request.DryRun()
		}
		latest = nil
		_, err = request.Do(ctx)
		return err
	})
}

func undoNotes(stored *storedSet, entries history.Entries) (notes []string) {
	if warning := managerWarning(stored); warning != "" {
		notes = append(notes, warning)
	}
	if set := rollout.ReadSet(stored.ManifestWorkReplicaSet); set.Paused() {
		notes = append(notes, "the set is paused, so no cluster gets this revision until: "+set.ResumeCommand())
	}
	if entries.Index(stored.content.Digest()) < 0 {
		notes = append(notes, "the revision that this replaces isn't stored: the hub has yet to see it, or refuses it")
	}
	return notes
}

func (o *undoOptions) printUndo(report undoReport) {
	r, verb := report.Restored, "Restored"
	switch {
	case r.Current:
		fmt.Fprintf(o.Out, "%s already has revision %d.\n", report.Set, r.Number)
		return
	case report.DryRun:
		verb = "Would restore"
	}
	fmt.Fprintf(o.Out, "%s revision %d of %s (%s, %s):\n", verb, r.Number, report.Set, r.Outcome, r.Released.Format(time.RFC3339))
	for _, change := range report.Changes {
		o.printSigned(change.String())
	}
}
