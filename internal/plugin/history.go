package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/history"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// revisionReport is one revision, as history and undo print it.
type revisionReport struct {
	Number int64 `json:"number"`
	// Revision is what the set's status calls it.
	Revision string          `json:"revision"`
	Released time.Time       `json:"released"`
	Outcome  history.Outcome `json:"outcome"`
	Current  bool            `json:"current"`
}

// historyOptions runs `kubectl bespoke history`.
type historyOptions struct {
	*session
	number int64
}

func (o *historyOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "history SET [--revision NUMBER]", Short: "List a set's last ten revisions on the standalone hub", Args: cobra.ExactArgs(1),
		Example: "  kubectl bespoke history shop\n  kubectl bespoke history shop --revision 3 | kubectl bespoke diff -f -",
		RunE: func(command *cobra.Command, args []string) error {
			set, entries, err := o.readHistory(command.Context(), args[0])
			switch {
			case err != nil:
				return err
			case command.Flags().Changed("revision"):
				return o.printRevision(set, entries)
			}
			return o.printHistory(set, entries)
		},
		ValidArgsFunction: o.completeSet,
	}
	command.Flags().Int64Var(&o.number, "revision", 0, "Print the set with this revision, and the values of its Secrets")
	return command
}

// readHistory fails if there is no revision.
func (s *session) readHistory(ctx context.Context, name string) (*storedSet, history.Entries, error) {
	set, err := s.readSet(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if err := set.checkHub("keeps no history"); err != nil {
		return nil, nil, err
	}
	record, _ := history.RecordOf(set.Status.Conditions)
	stored, err := kube.List[*appsv1.ControllerRevision](ctx, set.client.Collection(history.Resource(), set.Namespace), kube.ListOptions{LabelSelector: history.Selector(set)})
	if err != nil {
		return nil, nil, fmt.Errorf("read the history of %s: %w", set, err)
	}
	if record.Error != "" {
		s.printNotes("the hub can't store this set's revisions: " + record.Error)
	}
	entries, _ := history.Read(record.Key, stored)
	if len(entries) == 0 {
		return nil, nil, fmt.Errorf("the hub has stored no revision of %s; check that the standalone hub is running", set)
	}
	return set, entries, nil
}

func (s *storedSet) describe(entry history.Entry) revisionReport {
	report := revisionReport{Number: entry.Number, Released: entry.Released, Outcome: entry.Outcome, Current: entry.Digest == s.content.Digest()}
	if earlier, err := entry.Content.In(s.ManifestWorkReplicaSet); err == nil {
		report.Revision = earlier.Revision
	}
	return report
}

func (o *historyOptions) printHistory(set *storedSet, entries history.Entries) error {
	reports := make([]revisionReport, len(entries))
	for i, entry := range entries {
		reports[i] = set.describe(entry)
	}
	if entries.Index(set.content.Digest()) < 0 {
		o.printNotes("the set's present revision isn't stored: the hub has yet to see it, or refuses it")
	}
	if o.output != "" {
		return o.emit(reports)
	}
	table := tabwriter.NewWriter(o.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NUMBER\tREVISION\tRELEASED\tOUTCOME")
	for _, r := range reports {
		outcome := string(r.Outcome)
		if r.Current {
			outcome += " (current)"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", r.Number, r.Revision, r.Released.Format(time.RFC3339), outcome)
	}
	return table.Flush()
}

func (o *historyOptions) printRevision(set *storedSet, entries history.Entries) error {
	entry, err := numbered(set, entries, o.number)
	if err != nil {
		return err
	}
	spec := maps.Clone(set.spec)
	spec[templateField] = entry.Content.Template
	return o.emit(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta          `json:"metadata"`
		Spec            map[string]json.RawMessage `json:"spec"`
	}{
		metav1.TypeMeta{APIVersion: workv1alpha1.GroupVersion.String(), Kind: "ManifestWorkReplicaSet"},
		metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, Labels: entry.Content.Labels}, spec,
	})
}

func numbered(set *storedSet, entries history.Entries, number int64) (history.Entry, error) {
	if i := slices.IndexFunc(entries, func(e history.Entry) bool { return e.Number == number }); i >= 0 {
		return entries[i], nil
	}
	var numbers []string
	for _, entry := range slices.Backward(entries) {
		numbers = append(numbers, fmt.Sprint(entry.Number))
	}
	return history.Entry{}, fmt.Errorf("%s has no revision %d; it has %s", set, number, source.Abridge(numbers))
}
