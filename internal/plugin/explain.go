package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// explanation says where one object and its fields come from.
type explanation struct {
	Object string `json:"object"`
	// Source is the manifest or Bundle that it comes from, or the rule that omits it.
	Source string `json:"source"`
	// When are its turns among the work's waves and hooks, if that has any.
	When []string `json:"when,omitempty"`
	// Claims are the works that want it, the winner first.
	Claims []claim        `json:"claims,omitempty"`
	Fields []fieldHistory `json:"fields,omitempty"`
}

// claim is one work's part in an object.
type claim struct {
	// work has its tier too, unless it only reads the object.
	work     string
	standing tier.Standing
}

// readsOnly is the standing of a work that claims nothing, since its manifest is ReadOnly.
const readsOnly tier.Standing = "only reads it"

// MarshalText gives scripts the standing's stored value.
func (c claim) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s: %s", c.work, c.standing), nil
}

func (c claim) String() string {
	if c.standing == tier.Wins {
		return c.work + ": wins"
	}
	return c.work + ": " + string(c.standing)
}

type fieldHistory struct {
	Path  string `json:"path"`
	Steps []step `json:"steps"`
	// Marks say what the steps can't, such as that only the spoke knows the value.
	Marks []string `json:"marks,omitempty"`
}

// step is a field's value in the base manifest, or after a rule. Null is an absent field.
type step struct {
	By    string `json:"by"`
	Value any    `json:"value"`
}

// explainOptions runs `kubectl bespoke explain`.
type explainOptions struct{ *session }

func (o *explainOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "explain WORK --cluster NAME [OBJECT [PATH]]", Short: "Show why a field has its value", Args: cobra.RangeArgs(1, 3),
		Long: "Show why a field has its value. WORK is a ManifestWork or a ManifestWorkReplicaSet. OBJECT is a name, after any of " +
			"its kind, resource and namespace, with slashes between. PATH is a JSON Pointer, or field names with dots between. " +
			"For a chart's values, OBJECT is bundle/NAME.",
		Example: "  kubectl bespoke explain shop --cluster prod-eu deployment/web /spec/replicas",
		RunE: func(command *cobra.Command, args []string) error {
			args = append(args, "", "")
			return o.run(command.Context(), args[0], args[1], args[2])
		},
		ValidArgsFunction: o.completeSet,
	}
	o.addFiles(command, false)
	o.addCluster(command, "The cluster to explain it for")
	_ = command.MarkFlagRequired("cluster") // it was just defined
	o.addShowSecrets(command)
	o.addChartFlags(command)
	return command
}

func (o *explainOptions) run(ctx context.Context, workName, objectName, path string) error {
	hub, change, err := o.readChange(ctx)
	if err != nil {
		return err
	}
	result, err := preview.Fleet(ctx, &o.renderer, hub, change, o.cluster)
	if err != nil || len(result.Clusters) == 0 {
		return cmp.Or(err, errors.New("there is no cluster"))
	}
	o.printNotes(o.setNotes(ctx, hub, change)...)
	cluster := result.Clusters[0]
	index := slices.IndexFunc(cluster.Works, func(w *preview.Work) bool {
		return w.Name == workName || w.HubName == workName || w.Name == o.namespace()+"/"+workName
	})
	if index < 0 {
		var names []string
		for _, w := range cluster.Works {
			names = append(names, w.Name)
		}
		return fmt.Errorf("cluster %s has no work %s, nor one of a ManifestWorkReplicaSet %s/%[2]s; it has %[4]s", o.cluster, workName, o.namespace(), source.Abridge(names))
	}
	w := cluster.Works[index]
	var explanations []explanation
	switch {
	case w.Unknown != nil:
		explanations, err = o.explainUnknown(ctx, w, objectName, pointer(path))
	case w.Rendered == nil:
		err = fmt.Errorf("work %s is held: %s", w.Name, strings.Join(w.Errors, "; "))
	default:
		explanations, err = o.explain(ctx, cluster, w, objectName, pointer(path))
	}
	if err != nil {
		return err
	}
	o.printNotes(prefixWork(w, w.Caveats)...)
	if o.output != "" {
		return o.emit(explanations)
	}
	o.print(explanations)
	return nil
}

// explainUnknown tells the values of a chart that can't be previewed.
func (o *explainOptions) explainUnknown(ctx context.Context, w *preview.Work, objectName, path string) (explanations []explanation, err error) {
	if chart, found := preview.UnrenderedChart(ctx, w); found && len(w.Errors) == 0 {
		// Without the objects, any text may be bound for a Secret.
		explanations = explainValues(chart, objectName, path, func(value any) bool {
			switch value.(type) {
			case nil, bool, json.Number:
				return false
			}
			return !o.secrets && !preview.IsPlaceholder(value)
		})
	}
	if len(explanations) == 0 {
		return nil, fmt.Errorf("work %s: %w", w.Name, w.Unknown)
	}
	return explanations, nil
}

func (o *explainOptions) explain(ctx context.Context, cluster *preview.Cluster, w *preview.Work, objectName, path string) (explanations []explanation, err error) {
	traced := w.Input
	traced.Trace = true
	rendered, err := o.renderer.Render(ctx, &traced)
	if err != nil {
		return nil, err
	}
	secret := inSecrets(rendered.Objects)
	for _, chart := range rendered.Charts {
		explanations = append(explanations, explainValues(chart, objectName, path, func(value any) bool { return !o.secrets && secret(value) })...)
	}
	schedule := preview.ScheduleOf(rendered)
	for _, i := range schedule.Objects {
		if object := &rendered.Objects[i]; object.Err == nil && matchesName(objectName, object.Key, object.Kind.Kind) {
			explained := explanation{Object: object.Key.String(), Source: fmt.Sprintf("%s %s, reference tier %d", object.Reference.Kind, object.Reference.Name, object.Reference.Tier)}
			if object.Marks != nil {
				explained.Source = object.Marks.Template + " in " + explained.Source
			}
			explained.When, explained.Claims = schedule.Turns[i], claimsOn(cluster, w, object)
			if explained.Fields, err = o.fieldHistories(ctx, w.Input, object, path); err != nil {
				return nil, err
			}
			explanations = append(explanations, explained)
		}
	}
	for _, omission := range rendered.Omitted {
		if matchesName(objectName, omission.Key, strings.TrimSuffix(omission.Key.Resource, "s")) {
			explanations = append(explanations, explanation{Object: omission.Key.String(), Source: "omitted by " + omission.By.String()})
		}
	}
	if len(explanations) == 0 {
		return nil, fmt.Errorf("work %s has no object %s; it has %s", w.Name, objectName, source.Abridge(objectNames(rendered)))
	}
	return explanations, nil
}

// objectNames lists the objects in the form that the OBJECT argument takes.
func objectNames(rendered *render.Result) (names []string) {
	for _, chart := range rendered.Charts {
		names = append(names, "bundles/"+chart.Bundle)
	}
	for _, object := range rendered.Objects {
		if key := object.Key; object.Err == nil {
			names = append(names, strings.ReplaceAll(key.Resource+"/"+key.Namespace+"/"+key.Name, "//", "/"))
		}
	}
	return names
}

func matchesName(text string, key manifest.Key, kind string) bool {
	words := strings.Split(text, "/")
	return text == "" || words[len(words)-1] == key.Name && !slices.ContainsFunc(words[:len(words)-1], func(word string) bool {
		return !strings.EqualFold(word, kind) && !slices.Contains([]string{key.Namespace, key.Resource, key.GroupResource().String()}, word)
	})
}

func claimsOn(cluster *preview.Cluster, w *preview.Work, object *render.Object) (claims []claim) {
	if object.Hook != nil {
		return nil
	}
	settlement, shared := cluster.Settlements[object.Key]
	if !shared && !cluster.Writes(w, object) {
		return []claim{{w.Name, readsOnly}}
	}
	if !shared {
		return []claim{{fmt.Sprintf("%s, tier %d", w.Name, w.Rendered.Settings.Tier), tier.Wins}}
	}
	for _, c := range append([]tier.Claim{settlement.Winner}, settlement.Rivals...) {
		claims = append(claims, claim{fmt.Sprintf("%s, tier %d", c.Work, c.Tier), settlement.Standings[c.Work]})
	}
	return claims
}

// fieldHistories renders the work once for each of the object's rules, without those that come after it.
func (o *explainOptions) fieldHistories(ctx context.Context, in render.Input, object *render.Object, path string) (histories []fieldHistory, err error) {
	paths := []string{path}
	if path == "" {
		paths = slices.Collect(maps.Keys(object.Origins))
		if object.Marks != nil {
			paths = slices.DeleteFunc(slices.Concat(paths, object.Marks.Random, object.Marks.Sensitive), func(path string) bool { return path == "" })
		}
		slices.Sort(paths)
		paths = slices.Compact(paths)
	}
	for _, path := range paths {
		histories = append(histories, fieldHistory{Path: path, Marks: marksAt(object, path)})
	}
	previous := make([]string, len(paths))
	for done := 0; done <= len(object.Rules) && len(paths) > 0; done++ {
		// Only this object's rules so far are kept: another's may depend on one that is left out.
		in.Skip = func(rule render.RuleID) bool { return !slices.Contains(object.Rules[:done], rule) }
		rendered, err := o.renderer.Render(ctx, &in)
		if _, bySource := errors.AsType[*render.SourceError](err); bySource {
			// The chart needs a value that a later rule gives.
			continue
		}
		if err != nil {
			return nil, err
		}
		state := stateOf(rendered, object)
		if state == nil {
			continue
		}
		shown, by := o.visible(state, nil, ""), "base"
		actual, _ := document.DecodeObject(state.JSON) // it was rendered
		if done > 0 {
			by = object.Rules[done-1].String()
		}
		for i, path := range paths {
			if digest := document.Digest(preview.At(actual, path)); digest != previous[i] {
				previous[i], histories[i].Steps = digest, append(histories[i].Steps, step{by, preview.At(shown, path)})
			}
		}
	}
	return histories, nil
}

// marksAt says why the cluster has another value at a path, or within it, than the chart gives here.
func marksAt(object *render.Object, path string) (marks []string) {
	if object.Marks == nil {
		return nil
	}
	overlaps := func(marked string) bool {
		return strings.HasPrefix(marked+"/", path+"/") || strings.HasPrefix(path+"/", marked+"/")
	}
	if slices.ContainsFunc(object.Marks.Random, overlaps) {
		marks = append(marks, "the chart makes it at random, and the cluster keeps the value that it has")
	}
	if slices.ContainsFunc(object.Marks.Sensitive, overlaps) {
		marks = append(marks, "the chart makes it from a value that only the cluster has")
	}
	return marks
}

// stateOf finds an object in another rendering, where it may not have been split into pools yet.
func stateOf(rendered *render.Result, object *render.Object) *render.Object {
	for _, key := range []manifest.Key{object.Key, object.Source} {
		if i := slices.IndexFunc(rendered.Objects, func(o render.Object) bool { return o.Key == key }); i >= 0 {
			return &rendered.Objects[i]
		}
	}
	return nil
}

func pointer(path string) string {
	if path == "" || strings.HasPrefix(path, "/") {
		return path
	}
	return "/" + strings.NewReplacer(".", "/", "[", "/", "]", "").Replace(strings.TrimPrefix(path, "."))
}

func (o *explainOptions) print(explanations []explanation) {
	for _, explained := range explanations {
		fmt.Fprintln(o.Out, o.paint(yellow, console.Plain(explained.Object)))
		fmt.Fprintln(o.Out, fitted(o.Out, "  source:", explained.Source))
		if len(explained.When) > 0 {
			fmt.Fprintln(o.Out, fitted(o.Out, "  when:", strings.Join(explained.When, ", ")))
		}
		for _, claim := range explained.Claims {
			fmt.Fprintln(o.Out, "  work", console.Plain(claim.String()))
		}
		for _, field := range explained.Fields {
			fmt.Fprintln(o.Out, " ", console.Plain(field.Path))
			for _, step := range field.Steps {
				value := []byte("(absent)")
				if step.Value != nil {
					value, _ = document.Encode(step.Value) // it came from JSON
				}
				fmt.Fprintf(o.Out, "    %s: %s\n", console.Plain(step.By), console.Plain(string(value)))
			}
			for _, mark := range field.Marks {
				say(o.Out, "    ("+mark+")")
			}
		}
	}
}
