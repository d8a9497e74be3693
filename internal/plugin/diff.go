package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// The exit codes of kubectl diff.
const diffFound, diffFailed = 1, 2

type fleetDiff struct {
	Unchanged []string `json:"unchanged"`
	Changed   []*group `json:"changed"`
	Failed    []*group `json:"failed"`
	Notes     []string `json:"notes,omitempty"`
}

// diffOptions runs `kubectl bespoke diff`.
type diffOptions struct {
	*session
	live    bool
	timeout time.Duration
	// from is the checkout to compare with, in place of the hub.
	from string
	// commentLimit is the most bytes of Markdown.
	commentLimit int
}

func (o *diffOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "diff -f FILE...|-k DIR", Short: "Show what a change would do to the fleet",
		Long:    "Show what a change would do to the fleet. Exits 0 without differences, 1 with some, and 2 if a cluster would fail or on an error.",
		Example: "  kubectl bespoke diff -f examples/shop.yaml\n  kubectl bespoke diff --live -f examples/shop.yaml\n  kubectl bespoke diff --from ../main -f fleet -o markdown",
		RunE:    func(command *cobra.Command, args []string) error { return o.run(command.Context(), args) },
	}
	o.addFiles(command, true)
	o.addCluster(command, "Compare only this cluster")
	o.addShowSecrets(command)
	o.addChartFlags(command)
	command.Flags().BoolVar(&o.live, "live", false, "Ask the agents what the change would do to their real clusters")
	command.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "How long --live waits for the agents")
	command.MarkFlagsMutuallyExclusive("live", "show-secrets")
	o.addValidate(command)
	o.addFrom(command)
	o.addMarkdown(command)
	return command
}

func (o *diffOptions) run(ctx context.Context, args []string) error {
	if o.from != "" {
		return o.runFrom(ctx, args)
	}
	change, err := o.readFiles(args...)
	if err != nil {
		return err
	}
	hub, err := o.readHub(ctx, source.Scope{Cluster: o.cluster})
	if err != nil {
		return err
	}
	if o.live {
		return o.runLive(ctx, hub, change)
	}
	before, err := o.previewFleet(ctx, hub, &source.Fleet{CRDs: change.CRDs})
	if err != nil {
		return err
	}
	after, err := o.previewFleet(ctx, hub, change)
	if err != nil {
		return err
	}
	return o.report(before, after, slices.Concat(labelOnlyChanges(hub, change), o.setNotes(ctx, hub, change)))
}

// report prints the differences between two previews, and returns the exit status.
func (o *diffOptions) report(before, after *preview.Result, notes []string) (err error) {
	result := o.compareFleets(before.Clusters, after.Clusters)
	result.Notes = slices.Concat(after.Notes, caveatsOf(before.Clusters, after.Clusters), remarksOn(before.Clusters, after.Clusters), notes)
	switch o.output {
	case "":
		o.printDiff(result)
	case markdown:
		_, err = fmt.Fprint(o.Out, asComment(result, o.commentLimit))
	default:
		err = o.emit(result)
	}
	return cmp.Or(err, diffStatus(len(result.Changed), len(result.Failed)))
}

func diffStatus(changed, failed int) error {
	switch {
	case failed > 0:
		return exitError(diffFailed)
	case changed > 0:
		return exitError(diffFound)
	}
	return nil
}

func (o *diffOptions) compareFleets(before, after []*preview.Cluster) fleetDiff {
	// Scripts iterate over these, so none is null.
	result := fleetDiff{Unchanged: []string{}, Changed: []*group{}, Failed: []*group{}}
	previous := clustersByName(before)
	for _, cluster := range after {
		earlier := cmp.Or(previous[cluster.Name], &preview.Cluster{})
		unknown := unknownWorks(earlier, cluster)
		was, now := snapshotOf(earlier, unknown), snapshotOf(cluster, unknown)
		now.errors = append(now.errors, slices.DeleteFunc(now.elsewhere, func(fault string) bool { return slices.Contains(was.elsewhere, fault) })...)
		now.errors = append(now.errors, faultsOfChange(earlier, cluster)...)
		if len(now.errors) > 0 {
			result.Failed = addToGroups(result.Failed, cluster.Name, fmt.Sprint(now.errors), func() *group { return &group{Errors: now.errors} })
		} else if text := o.compare(was, now); text != "" {
			result.Changed = addToGroups(result.Changed, cluster.Name, text, func() *group { return &group{Diff: text} })
		} else {
			result.Unchanged = append(result.Unchanged, cluster.Name)
		}
	}
	return result
}

// caveatsOf says, once for all clusters, what the comparison can't see of the affected works.
func caveatsOf(before, after []*preview.Cluster) []string {
	caveats, previewed := sets.New[string](), sets.New[[2]string]()
	for _, cluster := range after {
		for _, w := range cluster.Works {
			if w.Affected {
				caveats.Insert(prefixWork(w, w.Caveats)...)
			}
			if w.Affected && w.Unknown == nil {
				previewed.Insert([2]string{cluster.Name, w.Name})
			}
		}
	}
	for _, cluster := range before {
		for _, w := range cluster.Works {
			if w.Unknown != nil && previewed.Has([2]string{cluster.Name, w.Name}) {
				caveats.Insert(fmt.Sprintf("work %s: its objects are left out; as the hub has it: %v", w.Name, w.Unknown))
			}
		}
	}
	return sets.List(caveats)
}

func labelOnlyChanges(hub, change *source.Fleet) (notes []string) {
	for name, next := range change.ReplicaSets {
		if old := hub.ReplicaSets[name]; old != nil && !maps.Equal(old.Labels, next.Labels) &&
			preview.SameManifests(old.Spec.ManifestWorkTemplate, next.Spec.ManifestWorkTemplate) {
			notes = append(notes, fmt.Sprintf("the labels of %s change but its manifests don't; an OCM hub sends labels to healthy clusters only with the next change of the template", name))
		}
	}
	slices.Sort(notes)
	return notes
}

func (o *diffOptions) printDiff(result fleetDiff) {
	summary := []string{fmt.Sprint(len(result.Unchanged), " unchanged")}
	for _, g := range result.Changed {
		summary = append(summary, fmt.Sprint(len(g.Clusters), " like ", console.Plain(g.Clusters[0])))
		fmt.Fprintln(o.Out, o.paint(yellow, "# "+g.heading()))
		for line := range strings.Lines(g.Diff) {
			o.printSigned(strings.TrimSuffix(line, "\n"))
		}
	}
	failing := 0
	for _, g := range result.Failed {
		failing += len(g.Clusters)
		for _, fault := range g.Errors {
			fmt.Fprintln(o.Out, o.paint(red, fitted(o.Out, "#", g.heading()+" would fail: "+fault)))
		}
	}
	if failing == 1 {
		summary = append(summary, "1 fails")
	} else if failing > 1 {
		summary = append(summary, fmt.Sprint(failing, " fail"))
	}
	for _, note := range result.Notes {
		fmt.Fprintln(o.Out, fitted(o.Out, "# note:", note))
	}
	fmt.Fprintln(o.Out, strings.Join(summary, ", "))
}
