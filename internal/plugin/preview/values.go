package preview

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Setting is one of a chart's values as the Bundle or a rule leaves it.
type Setting struct {
	// Rule is nil for the Bundle's own values.
	Rule  *render.RuleID
	Value any
}

// Values are what a work says about one chart's values.
type Values struct {
	layers []valuesLayer
}

type valuesLayer struct {
	rule *render.RuleID
	// leaves are the JSON Pointers that the layer sets, and merged is the result of it and those before it.
	leaves []string
	merged document.Fields
}

// ValuesOf merges a chart's layers as Helm does.
func ValuesOf(chart render.Chart) Values {
	var values Values
	merged := document.Fields{}
	for _, layer := range chart.Values {
		own, _ := document.DecodeObject(layer.JSON) // it was rendered
		merged = loader.MergeMaps(merged, own)
		values.layers = append(values.layers, valuesLayer{layer.Rule, leavesOf("", own), merged})
	}
	return values
}

// leavesOf takes a list for one value, since a later list replaces an earlier one.
func leavesOf(pointer string, values document.Fields) (leaves []string) {
	for key := range maps.Keys(values) {
		at := pointer + "/" + document.Escape(key)
		if table, _ := values[key].(document.Fields); len(table) > 0 {
			leaves = append(leaves, leavesOf(at, table)...)
		} else {
			leaves = append(leaves, at)
		}
	}
	return leaves
}

// Pointers returns those of the values that the Bundle or a rule sets, in order.
func (v Values) Pointers() (pointers []string) {
	for _, layer := range v.layers {
		pointers = append(pointers, layer.leaves...)
	}
	slices.Sort(pointers)
	return slices.Compact(pointers)
}

// History returns a value after each layer that sets it, a part of it, or something around it.
func (v Values) History(pointer string) (history []Setting) {
	var previous any
	for _, layer := range v.layers {
		value := At(layer.merged, pointer)
		sets := slices.ContainsFunc(layer.leaves, func(leaf string) bool { return strings.HasPrefix(leaf+"/", pointer+"/") })
		if sets || document.Digest(value) != document.Digest(previous) {
			history = append(history, Setting{layer.rule, value})
		}
		previous = value
	}
	return history
}

// UnrenderedChart returns the values of the chart that keeps a work from being previewed, if one does.
func UnrenderedChart(ctx context.Context, w *Work) (render.Chart, bool) {
	cause, bySource := errors.AsType[*render.SourceError](w.Unknown)
	if !bySource {
		return render.Chart{}, false
	}
	// Only a work that renders tells its values, so each source yields a stand-in, and only the Bundle's rules run.
	in := w.Input
	in.Fetched, in.Skip = render.Fetched{}, func(rule render.RuleID) bool { return !slices.Contains(cause.Rules, rule) }
	standIns := Renderer{Version: w.Input.Fetched.Version, Expand: standIn}
	rendered, err := standIns.Render(ctx, &in)
	if err != nil {
		return render.Chart{}, false
	}
	for _, chart := range rendered.Charts {
		if w.Input.Fetched.Sources[chart.Expansion.Digest].Err != nil {
			return chart, true
		}
	}
	return render.Chart{}, false
}

func standIn(_ context.Context, source bundle.Source, _ string) (Yield, error) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write([]byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"` + source.Digest() + `"}}`))
	err = errors.Join(err, writer.Close())
	return Yield{Expansion: &bundle.Expansion{Digest: source.Digest(), Gzip: zipped.Bytes()}}, err
}
