package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/apply/render/document"
	"github.com/bespoke-agent/bespoke/plugin/preview"
	"github.com/bespoke-agent/bespoke/plugin/source"
)

// The exit codes of kubectl diff.
const diffFound, diffFailed = 1, 2

type fleetDiff struct {
	Unchanged []string `json:"unchanged"`
	Changed   []*group `json:"changed"`
	Failed    []*group `json:"failed"`
	Notes     []string `json:"notes,omitempty"`
}

// side is a cluster before or after a change.
type side struct {
	objects map[string]*render.Object
	// settings are what each work says besides its manifests, as YAML.
	settings map[string]string
	errors   []string
	// elsewhere are the errors of works that the change doesn't name.
	elsewhere []string
}

func (s *session) diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "diff -f FILE...", Short: "Show what a change would do to the fleet",
		Long:    "Show what a change would do to the fleet. Exits 0 without differences, 1 with some, and 2 if a cluster would fail or on an error.",
		Example: "  kubectl bespoke diff -f examples/shop.yaml",
		RunE:    func(command *cobra.Command, args []string) error { return s.diff(command.Context(), args) },
	}
	s.addFiles(command, true)
	s.addCluster(command, "Compare only this cluster")
	s.addShowSecrets(command)
	return command
}

func (s *session) diff(ctx context.Context, args []string) error {
	change, err := s.readFiles(args...)
	if err != nil {
		return err
	}
	hub, err := s.readHub(ctx, source.Scope{Cluster: s.cluster})
	if err != nil {
		return err
	}
	before, err := preview.Fleet(hub, &source.Fleet{CRDs: change.CRDs}, s.cluster)
	if err != nil {
		return err
	}
	after, err := preview.Fleet(hub, change, s.cluster)
	if err != nil {
		return err
	}
	result := s.compareFleets(before.Clusters, after.Clusters)
	result.Notes = append(after.Notes, labelOnlyChanges(hub, change)...)
	if s.output != "" {
		err = emit(s, result)
	} else {
		s.printDiff(result)
	}
	switch {
	case err != nil:
		return err
	case len(result.Failed) > 0:
		return exitError(diffFailed)
	case len(result.Changed) > 0:
		return exitError(diffFound)
	}
	return nil
}

func (s *session) compareFleets(before, after []*preview.Cluster) fleetDiff {
	// Scripts iterate over these, so none is null.
	result := fleetDiff{Unchanged: []string{}, Changed: []*group{}, Failed: []*group{}}
	previous := map[string]*preview.Cluster{}
	for _, cluster := range before {
		previous[cluster.Name] = cluster
	}
	var changed, failed grouping
	for _, cluster := range after {
		was, now := sideOf(cmp.Or(previous[cluster.Name], &preview.Cluster{})), sideOf(cluster)
		now.errors = append(now.errors, slices.DeleteFunc(now.elsewhere, func(fault string) bool { return slices.Contains(was.elsewhere, fault) })...)
		if len(now.errors) > 0 {
			if g := failed.add(cluster.Name, fmt.Sprint(now.errors)); g != nil {
				g.Errors = now.errors
			}
		} else if text := s.compare(was, now); text == "" {
			result.Unchanged = append(result.Unchanged, cluster.Name)
		} else if g := changed.add(cluster.Name, text); g != nil {
			g.Diff = text
		}
	}
	result.Changed, result.Failed = append(result.Changed, changed.groups...), append(result.Failed, failed.groups...)
	return result
}

func sideOf(cluster *preview.Cluster) side {
	result := side{objects: map[string]*render.Object{}, settings: map[string]string{}}
	for _, w := range cluster.Works {
		if w.Affected {
			result.errors = append(result.errors, about(w, w.Errors)...)
		} else {
			result.elsewhere = append(result.elsewhere, about(w, w.Errors)...)
		}
		for _, object := range written(cluster, w) {
			name := object.Key.String()
			if result.objects[name] != nil {
				name += ", from work " + w.Name
			}
			result.objects[name] = object
		}
		result.settings["work "+w.Name] = settingsOf(w)
	}
	return result
}

// settingsOf spells defaults the same way whether or not the hub's API server has filled them in.
func settingsOf(w *preview.Work) string {
	work := w.Input.Work
	settings := document.Fields{"labels": work.Labels}
	if work.Spec.Executor != nil {
		settings["executor"] = work.Spec.Executor.Subject
	}
	if w.Rendered == nil {
		settings["held"] = w.Errors
		return asYAML(settings)
	}
	settings["settings"] = fmt.Sprintf("%+v", w.Rendered.Settings)
	for i := range w.Rendered.Objects {
		options := w.Options(&w.Rendered.Objects[i])
		options.ServerSideApply = *options.ServerSideApply.DeepCopy()
		for j := range options.ServerSideApply.IgnoreFields {
			ignored := &options.ServerSideApply.IgnoreFields[j]
			ignored.Condition = cmp.Or(ignored.Condition, workv1.IgnoreFieldsConditionOnSpokePresent)
		}
		if options.Orphan || options.Strategy != workv1.UpdateStrategyTypeUpdate || len(options.FeedbackRules)+len(options.ConditionRules) > 0 {
			settings[w.Rendered.Objects[i].Key.String()] = options
		}
	}
	return asYAML(settings)
}

func asYAML(fields document.Fields) string {
	raw, _ := json.Marshal(fields) // it all came from JSON
	text, err := toYAML(raw)
	if err != nil {
		// A difference must still show.
		return string(raw) + "\n"
	}
	return string(text)
}

func (s *session) compare(was, now side) string {
	var text strings.Builder
	write := func(name, a, b string) {
		_ = difflib.WriteUnifiedDiff(&text, difflib.UnifiedDiff{ // a Builder doesn't fail
			A: slices.Collect(strings.Lines(a)), B: slices.Collect(strings.Lines(b)), FromFile: "hub: " + name, ToFile: "new: " + name, Context: 3,
		})
	}
	for _, name := range union(was.settings, now.settings) {
		write(name, was.settings[name], now.settings[name])
	}
	for _, name := range union(was.objects, now.objects) {
		switch a, b := was.objects[name], now.objects[name]; {
		case a == nil:
			write(name, "", asYAML(s.visible(b, nil, "")))
		case b == nil:
			write(name, asYAML(s.visible(a, nil, "")), "")
		case a.Digest != b.Digest:
			write(name, asYAML(s.visible(a, b, " (before)")), asYAML(s.visible(b, a, " (after)")))
		}
	}
	return text.String()
}

func union[T any](a, b map[string]T) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

func labelOnlyChanges(hub, change *source.Fleet) (notes []string) {
	manifests := func(spec workv1.ManifestWorkSpec) (digests []string) {
		for _, manifest := range spec.Workload.Manifests {
			value, _ := document.Decode(manifest.Raw) // rendering reports a manifest that doesn't parse
			digests = append(digests, document.Digest(value))
		}
		return digests
	}
	for name, next := range change.ReplicaSets {
		if old := hub.ReplicaSets[name]; old != nil && !maps.Equal(old.Labels, next.Labels) &&
			slices.Equal(manifests(old.Spec.ManifestWorkTemplate), manifests(next.Spec.ManifestWorkTemplate)) {
			notes = append(notes, fmt.Sprintf("the labels of %s change but its manifests don't; an OCM hub sends labels to healthy clusters only with the next change of the template", name))
		}
	}
	slices.Sort(notes)
	return notes
}

func (s *session) printDiff(result fleetDiff) {
	summary := []string{fmt.Sprint(len(result.Unchanged), " unchanged")}
	for _, g := range result.Changed {
		summary = append(summary, fmt.Sprint(len(g.Clusters), " like ", plain(g.Clusters[0])))
		fmt.Fprintln(s.Out, s.paint(yellow, "# "+g.heading()))
		for line := range strings.Lines(g.Diff) {
			line = plain(strings.TrimSuffix(line, "\n"))
			if colour := map[byte]int{'-': red, '+': green}[line[0]]; colour != 0 {
				line = s.paint(colour, line)
			}
			fmt.Fprintln(s.Out, line)
		}
	}
	failing := 0
	for _, g := range result.Failed {
		failing += len(g.Clusters)
		for _, fault := range g.Errors {
			fmt.Fprintln(s.Out, s.paint(red, "# "+g.heading()+" would fail: "+plain(fault)))
		}
	}
	if failing == 1 {
		summary = append(summary, "1 fails")
	} else if failing > 1 {
		summary = append(summary, fmt.Sprint(failing, " fail"))
	}
	for _, note := range result.Notes {
		fmt.Fprintln(s.Out, "# note:", plain(note))
	}
	fmt.Fprintln(s.Out, strings.Join(summary, ", "))
}
