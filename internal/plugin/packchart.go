package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const ociScheme = "oci://"

// releaseFlags are the flags of pack that describe a release.
type releaseFlags struct {
	chart, version, release string
	values                  source.ValueFlags
}

func (f *releaseFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.chart, "chart", "", "A Helm chart: a folder, a .tgz, or oci://REGISTRY/REPOSITORY, which is pinned to its digest")
	flags.StringVar(&f.version, "version", "", "The version of an oci:// chart, or a range; the highest by default")
	flags.StringVar(&f.release, "release", "", "The release's name; NAME by default")
	flags.StringSliceVar(&f.values.Files, "values", nil, "A file of the chart's values, or - for standard input; repeatable")
	flags.StringArrayVar(&f.values.Set, "set", nil, "Set values, as in a.b=1,c=2; repeatable")
	flags.StringArrayVar(&f.values.SetString, "set-string", nil, "Set values as strings; repeatable")
	flags.StringArrayVar(&f.values.SetFile, "set-file", nil, "Set values to the text of files, as in a.b=PATH; repeatable")
	flags.StringArrayVar(&f.values.SetJSON, "set-json", nil, "Set values in JSON, as in a.b=[1,2]; repeatable")
	flags.StringArrayVar(&f.values.SetLiteral, "set-literal", nil, "Set one value to a string, commas and all; repeatable")
}

func (f *releaseFlags) isRemote() bool { return strings.HasPrefix(f.chart, ociScheme) }

// takeChart finds a chart among the arguments after the name, as in `helm install NAME CHART`, and returns the others.
func (f *releaseFlags) takeChart(args []string, hasFiles bool) (files []string, err error) {
	for _, arg := range args {
		switch {
		case hasFiles && !strings.HasPrefix(arg, ociScheme) && !source.IsChart(arg):
			// The shell has expanded a pattern after -f.
			files = append(files, arg)
		case f.chart != "":
			return nil, fmt.Errorf("both %s and %s are given as the chart; pack one at a time, and give manifests to -f", f.chart, arg)
		case strings.HasSuffix(arg, ".yaml") || strings.HasSuffix(arg, ".yml") || strings.HasSuffix(arg, ".json"):
			return nil, fmt.Errorf("%s isn't a chart; give manifests to -f", arg)
		default:
			f.chart = arg
		}
	}
	return files, nil
}

func (f *releaseFlags) check(command *cobra.Command, namespace string) error {
	for _, name := range []string{"version", "release", "values", "set", "set-string", "set-file", "set-json", "set-literal"} {
		if f.chart == "" && command.Flags().Changed(name) {
			return fmt.Errorf("--%s needs a chart; give one with --chart", name)
		}
	}
	switch {
	case f.version != "" && !f.isRemote():
		return errors.New("--version chooses among the tags of an oci:// chart; leave it out for a folder or an archive")
	case f.chart != "" && namespace == "":
		return errors.New("a chart needs --namespace, which is the release's on each cluster")
	}
	return nil
}

// readRelease returns the spec of the release's Bundle and, unless the chart is in a registry, its Chart.yaml as JSON.
func (o *packOptions) readRelease(ctx context.Context) (spec v1alpha1.BundleSpec, metadata []byte, err error) {
	values, err := o.values.Merge(o.stdin)
	if err != nil {
		return spec, nil, err
	}
	if hasLargeInteger(values) {
		o.printNotes("a chart gets each number as from a values file, so that it may print 1000000 as 1e+06; --set-string keeps the digits")
	}
	spec.Helm = &v1alpha1.HelmRelease{Release: o.release, Namespace: *o.flags.Namespace}
	if len(values) > 0 {
		text, err := json.Marshal(values)
		if err == nil {
			text, err = toYAML(text)
		}
		if err != nil {
			return spec, nil, fmt.Errorf("write the values: %w", err)
		}
		spec.Helm.Values = string(text)
	}
	if o.isRemote() {
		image, err := o.registries.Pin(ctx, strings.TrimPrefix(o.chart, ociScheme), o.version)
		spec.OCI = &v1alpha1.OCISource{Image: image, PullSecret: o.pullSecret}
		return spec, nil, err
	}
	chart, err := source.ReadChart(o.chart)
	spec.Helm.Archive = chart.Archive
	return spec, chart.Metadata, err
}

// hasLargeInteger finds a number of --set that helm would keep as an integer, and that prints otherwise as a float.
func hasLargeInteger(value any) bool {
	switch value := value.(type) {
	case int64:
		return max(value, -value) >= 1_000_000
	case []any:
		return slices.ContainsFunc(value, hasLargeInteger)
	case document.Fields:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasLargeInteger)
	}
	return false
}
