package chart

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmengine "helm.sh/helm/v4/pkg/engine"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// placedError is an error whose text may quote a value.
type placedError struct {
	error
	// place says where it arose, and quotes nothing.
	place string
	// keys are the JSON Pointers of the values that the schema refuses.
	keys []string
}

// renderer has what all renders of one run share.
type renderer struct {
	parser       *parser
	release      common.ReleaseOptions
	capabilities *common.Capabilities
}

// input is what differs between the renders of one run.
type input struct {
	chart  *helmchart.Chart
	values map[string]any
	// validate has the values checked against the chart's schemas.
	validate bool
	lookup   func(engine.Lookup) (fields, error)
	// random replaces the template functions whose results vary.
	random template.FuncMap
}

// render runs the templates once.
func (r *renderer) render(ctx context.Context, in input) ([]*object, error) {
	// Helm copies the values, so a template that changes them affects no other render.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(in.chart, in.values, r.release, r.capabilities, !in.validate)
	if err != nil {
		return nil, &placedError{error: errors.New(sortOutline(err.Error())), place: "its values", keys: refusedKeys(err)}
	}
	functions := template.FuncMap{"keys": orderedKeys, "values": orderedValues}
	functions["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := in.lookup(engine.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
		if found == nil {
			return map[string]any{}, err
		}
		return found, err
	}
	maps.Copy(functions, in.random)
	files, err := helmengine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, in.chart, top)
	if err != nil {
		return nil, &placedError{error: err, place: failedLine(in.chart, err)}
	}
	return r.parser.manifests(files)
}

// orderedKeys is sprig's keys, whose order would otherwise pass for randomness.
func orderedKeys(tables ...map[string]any) []string {
	keys := []string{}
	for _, table := range tables {
		keys = append(keys, sortedKeys(table)...)
	}
	return keys
}

func orderedValues(table map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(table) {
		values = append(values, table[key])
	}
	return values
}

func refusedKeys(err error) []string {
	var keys []string
	for _, match := range regexp.MustCompile(`(?m)^\s*- at '(/[^']*)':`).FindAllStringSubmatch(err.Error(), -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// failedLine returns the first file and line that an error names. Helm puts those before any value.
func failedLine(chart *helmchart.Chart, err error) string {
	match := regexp.MustCompile(`([^\s(]+?):(\d+)`).FindStringSubmatch(err.Error())
	if match == nil || !hasTemplate(chart, match[1]) {
		return "a template"
	}
	return match[0]
}

func hasTemplate(chart *helmchart.Chart, name string) bool {
	if !strings.HasPrefix(name, chart.ChartFullPath()) {
		return false
	}
	return slices.ContainsFunc(chart.Templates, func(file *common.File) bool { return path.Join(chart.ChartFullPath(), file.Name) == name }) ||
		slices.ContainsFunc(chart.Dependencies(), func(sub *helmchart.Chart) bool { return hasTemplate(sub, name) })
}
