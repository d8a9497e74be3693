package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// snapshot is a cluster before or after a change.
type snapshot struct {
	objects map[string]*render.Object
	// settings are what each work says besides its manifests, as YAML.
	settings map[string]string
	values   valueOrigins
	errors   []string
	// elsewhere are the errors of works that the change doesn't name.
	elsewhere []string
}

// unknownWorks names the works that can't be previewed before a change or after it.
func unknownWorks(before, after *preview.Cluster) sets.Set[string] {
	names := sets.New[string]()
	for _, w := range slices.Concat(before.Works, after.Works) {
		if w.Unknown != nil {
			names.Insert(w.Name)
		}
	}
	return names
}

// snapshotOf has only the inputs of the unknown works, so that their objects don't seem to come or go.
func snapshotOf(cluster *preview.Cluster, unknown sets.Set[string]) snapshot {
	result := snapshot{objects: map[string]*render.Object{}, settings: map[string]string{}, values: valueOrigins{}}
	for _, w := range cluster.Works {
		if w.Affected {
			result.errors = append(result.errors, prefixWork(w, w.Errors)...)
		} else {
			result.elsewhere = append(result.elsewhere, prefixWork(w, w.Errors)...)
		}
		if unknown.Has(w.Name) {
			result.settings["work "+w.Name] = inputsOf(w)
			continue
		}
		result.values.add(w)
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

// inputsOf gives digests of what a work is rendered from, which show that it changes, though not how.
func inputsOf(w *preview.Work) string {
	var manifests []any
	for _, manifest := range w.Input.Work.Spec.Workload.Manifests {
		fields, _ := document.Decode(manifest.Raw) // rendering reports a manifest that doesn't parse
		manifests = append(manifests, fields)
	}
	inputs := document.Fields{"labels": w.Input.Work.Labels, "digest of its manifests": document.Digest(manifests)}
	for _, set := range w.Input.Sets {
		if set.ID.Carrier != w.Name && set.Selects(w.Input.Work) {
			inputs["digest of set "+set.ID.Name] = set.Digest
		}
	}
	if cause, bySource := errors.AsType[*render.SourceError](w.Unknown); bySource {
		// A change of the cluster's labels may select other rules, or give other values.
		inputs["rules of its Bundle"] = fmt.Sprint(cause.Rules)
		inputs["digests of its sources"] = slices.Sorted(maps.Keys(w.Input.Fetched.Sources))
	}
	return asYAML(inputs)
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
	settings["settings"] = document.Fields{
		"tier": w.Rendered.Settings.Tier, "requires": append([]string{}, w.Rendered.Settings.Requires...),
		"progress-deadline": w.Rendered.Settings.ProgressDeadline.String(),
	}
	maps.Copy(settings, spokeInputsOf(w))
	if !reflect.ValueOf(w.Rendered.Policy).IsZero() {
		settings["policy"] = w.Rendered.Policy
	}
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

// spokeInputsOf returns what changes a work on the spoke, and may change none of its objects here.
func spokeInputsOf(w *preview.Work) document.Fields {
	inputs := document.Fields{}
	for key := range w.Input.Fetched.Values {
		inputs["reads "+key.String()] = true
	}
	for i := 0; len(w.Rendered.Expansions) > 0 && i < len(w.Input.Work.Spec.Workload.Manifests); i++ {
		fields, _ := document.DecodeObject(w.Input.Work.Spec.Workload.Manifests[i].Raw) // rendering reports a manifest that doesn't parse
		for _, path := range [][]string{{"spec", "oci"}, {"spec", "helm", "regenerate"}} {
			if value := document.At(fields, path...); isBundle(fields) && value != nil {
				inputs["Bundle "+document.Text(fields, "metadata", "name")+" "+strings.Join(path, ".")] = value
			}
		}
	}
	return inputs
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

func (o *diffOptions) compare(was, now snapshot) string {
	var text strings.Builder
	write := func(name, a, b string) {
		_ = difflib.WriteUnifiedDiff(&text, difflib.UnifiedDiff{ // a Builder doesn't fail
			A: slices.Collect(strings.Lines(a)), B: slices.Collect(strings.Lines(b)), FromFile: o.baseName() + ": " + name, ToFile: "new: " + name, Context: 3,
		})
	}
	for _, name := range sets.List(sets.KeySet(was.settings).Union(sets.KeySet(now.settings))) {
		write(name, was.settings[name], now.settings[name])
	}
	for _, name := range sets.List(sets.KeySet(was.objects).Union(sets.KeySet(now.objects))) {
		switch a, b := was.objects[name], now.objects[name]; {
		case a == nil:
			write(name, "", asYAML(o.visible(b, nil, "")))
		case b == nil:
			write(name, asYAML(o.visible(a, nil, "")), "")
		case a.Digest != b.Digest:
			write(name, asYAML(o.visible(a, b, " (before)")), asYAML(o.visible(b, a, " (after)")))
		}
	}
	if text.Len() == 0 {
		return ""
	}
	// A value that changes no object is no difference, but one that may is worth naming.
	var causes strings.Builder
	for _, line := range now.values.changesSince(was.values) {
		fmt.Fprintln(&causes, "#", console.Plain(line))
	}
	return causes.String() + text.String()
}
