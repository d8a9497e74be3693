package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// renderOptions runs `kubectl bespoke render`.
type renderOptions struct{ *session }

func (o *renderOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "render -f FILE...|-k DIR [--cluster NAME]", Short: "Show what each cluster gets",
		Example: "  kubectl bespoke render -f examples/shop.yaml -f examples/clusters.yaml \\\n    --cluster prod-eu",
		RunE:    func(command *cobra.Command, args []string) error { return o.run(command.Context(), args) },
	}
	o.addFiles(command, true)
	o.addCluster(command, "Print plain manifests for this cluster")
	o.addShowSecrets(command)
	o.addChartFlags(command)
	o.addValidate(command)
	return command
}

func (o *renderOptions) run(ctx context.Context, args []string) error {
	hub, change, err := o.readChange(ctx, args...)
	if err != nil {
		return err
	}
	if len(hub.Works)+len(hub.ReplicaSets)+len(change.Works)+len(change.ReplicaSets) == 0 {
		return errors.New("there is no ManifestWork or ManifestWorkReplicaSet to render")
	}
	result, err := o.previewFleet(ctx, hub, change)
	if err != nil {
		return err
	}
	var groups []*group
	for _, cluster := range result.Clusters {
		groups = o.group(groups, cluster, result.Gone[cluster.Name], change.Clusters[types.NamespacedName{Name: cluster.Name}] != nil)
	}
	o.printNotes(slices.Concat(result.Notes, o.setNotes(ctx, hub, change))...)
	if err := o.printGroups(groups); err != nil {
		return err
	}
	if slices.ContainsFunc(groups, func(g *group) bool { return len(g.Errors) > 0 }) {
		return exitError(1)
	}
	return nil
}

// group groups a cluster by the works that the change affects, or by all if its ManagedCluster is in the change.
func (o *renderOptions) group(groups []*group, cluster *preview.Cluster, gone []string, changed bool) []*group {
	var objects []*render.Object
	var faults, notes, steps, digests []string
	origins := valueOrigins{}
	for _, work := range gone {
		notes = append(notes, "work "+work+": no placement selects this cluster any more, so it goes away")
	}
	for _, w := range cluster.Works {
		if !w.Affected && !changed {
			continue
		}
		faults = slices.Concat(faults, prefixWork(w, w.Errors), prefixWork(w, w.Violations.Messages()))
		notes = slices.Concat(notes, prefixWork(w, unmatchedIn(w, nil)), prefixWork(w, w.Notes), prefixWork(w, w.Caveats))
		steps = append(steps, stepsOf(w)...)
		origins.add(w)
		for _, object := range written(cluster, w) {
			objects, digests = append(objects, object), append(digests, object.Digest)
		}
	}
	values := origins.byRules()
	return addToGroups(groups, cluster.Name, fmt.Sprint(faults, notes, steps, values, digests), func() *group {
		g := &group{Errors: faults, Notes: slices.Compact(notes), Order: steps, Values: values}
		for _, object := range objects {
			g.Items = append(g.Items, o.visible(object, nil, ""))
		}
		return g
	})
}

func stepsOf(w *preview.Work) (steps []string) {
	if w.Rendered == nil || !w.Rendered.Ordered {
		return nil
	}
	for _, line := range preview.ScheduleOf(w.Rendered).Steps {
		if !strings.HasPrefix(line, " ") {
			line = "work " + w.Name + ": " + line
		}
		steps = append(steps, line)
	}
	return steps
}

// written returns the objects in the order of their turns.
func written(cluster *preview.Cluster, w *preview.Work) (objects []*render.Object) {
	if w.Rendered == nil {
		return nil
	}
	for _, i := range preview.ScheduleOf(w.Rendered).Objects {
		if object := &w.Rendered.Objects[i]; cluster.Writes(w, object) {
			objects = append(objects, object)
		}
	}
	return objects
}

func prefixWork(w *preview.Work, messages []string) (prefixed []string) {
	for _, message := range messages {
		prefixed = append(prefixed, "work "+w.Name+": "+message)
	}
	return prefixed
}

func (o *renderOptions) printGroups(groups []*group) error {
	if o.cluster == "" && o.output != "" {
		return o.emit(groups)
	}
	for _, g := range groups {
		for _, note := range g.Notes {
			o.printNotes(g.heading() + ": " + note)
		}
		for _, fault := range g.Errors {
			o.printErrors(g.heading() + ": " + fault)
		}
		if o.cluster == "" {
			fmt.Fprintln(o.Out, o.paint(yellow, "# "+g.heading()))
		}
		switch {
		case len(g.Errors) > 0:
			// Half a result, piped to kubectl, would be worse than none.
		case o.output == "json":
			return o.emit(document.Fields{"apiVersion": "v1", "kind": "List", "items": append([]document.Fields{}, g.Items...)})
		default:
			for _, comment := range slices.Concat(g.Order, g.Values) {
				fmt.Fprintln(o.Out, "#", console.Plain(comment))
			}
			for _, item := range g.Items {
				fmt.Fprintln(o.Out, "---")
				if err := o.emit(item); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
