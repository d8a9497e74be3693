package plugin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// valueOrigin says who has the last word on one of a chart's values. It hasn't the value, which may be a password.
type valueOrigin struct {
	by     string
	byRule bool
	digest string
}

// valueOrigins are by the name of a value, which includes its work and Bundle.
type valueOrigins map[string]valueOrigin

func (o valueOrigins) add(w *preview.Work) {
	if w.Rendered == nil {
		return
	}
	for _, chart := range w.Rendered.Charts {
		values := preview.ValuesOf(chart)
		for _, pointer := range values.Pointers() {
			history := values.History(pointer)
			last := history[len(history)-1]
			origin := valueOrigin{by: "the Bundle", byRule: last.Rule != nil, digest: document.Digest(last.Value)}
			if origin.byRule {
				origin.by = "rule " + last.Rule.String()
			}
			o[fmt.Sprintf("work %s: Bundle %s: value %s", w.Name, chart.Bundle, pointer)] = origin
		}
	}
}

// byRules lists the values that rules set.
func (o valueOrigins) byRules() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if o[name].byRule {
			lines = append(lines, name+" is set by "+o[name].by)
		}
	}
	return lines
}

// changesSince lists the values that differ from earlier ones.
func (o valueOrigins) changesSince(earlier valueOrigins) (lines []string) {
	for name, origin := range o {
		if origin.digest != earlier[name].digest {
			lines = append(lines, name+" changes, and is set by "+origin.by)
		}
	}
	for name, origin := range earlier {
		if _, stays := o[name]; !stays {
			lines = append(lines, name+" is no longer set by "+origin.by)
		}
	}
	slices.Sort(lines)
	return lines
}

// explainValues tells the history of a chart's values, if the object's name fits its Bundle. It masks those that
// hidden reports.
func explainValues(chart render.Chart, objectName, path string, hidden func(any) bool) []explanation {
	key := manifest.Key{Group: v1alpha1.GroupName, Resource: "bundles", Name: chart.Bundle}
	if !matchesName(objectName, key, v1alpha1.BundleKind) {
		return nil
	}
	explained := explanation{Object: key.String(), Source: "a chart, with these values over its own"}
	values, paths := preview.ValuesOf(chart), []string{path}
	if path == "" {
		paths = values.Pointers()
	}
	for _, path := range paths {
		settings, history := values.History(path), fieldHistory{Path: path}
		// A password that a rule replaces reaches no Secret, and is one all the same.
		secret := slices.ContainsFunc(settings, func(setting preview.Setting) bool { return hidden(setting.Value) })
		for _, setting := range settings {
			next := step{By: "base", Value: setting.Value}
			if setting.Rule != nil {
				next.By = setting.Rule.String()
			}
			if secret && next.Value != nil && !preview.IsPlaceholder(next.Value) {
				next.Value = maskOf(next.Value)
			}
			history.Steps = append(history.Steps, next)
		}
		if len(settings) == 0 {
			history.Marks = []string{"neither the Bundle nor a rule sets it, so the chart's default applies"}
		}
		explained.Fields = append(explained.Fields, history)
	}
	return []explanation{explained}
}
