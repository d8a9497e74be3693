package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// load returns the chart in an archive that has passed checkArchive, with the subcharts that the values enable.
func load(packed []byte, values map[string]any) (*helmchart.Chart, error) {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("read the chart's archive: %w", err)
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("load the chart: %w", err)
	}
	if err := checkInstallable(chart); err != nil {
		return nil, fmt.Errorf("chart %s: %w", chart.Name(), err)
	}
	prepare(chart)
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, &placedError{place: "the values of its subcharts", error: fmt.Errorf("process the chart's dependencies: %w", err)}
	}
	return chart, nil
}

func checkInstallable(chart *helmchart.Chart) error {
	if version := chart.Metadata.APIVersion; version != helmchart.APIVersionV1 && version != helmchart.APIVersionV2 {
		return fmt.Errorf("its Chart.yaml has the apiVersion %q; only v1 and v2 are supported", version)
	}
	if kind := chart.Metadata.Type; kind != "" && kind != "application" {
		return fmt.Errorf("%s charts are not installable", kind)
	}
	var missing []string
	for _, wanted := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(sub *helmchart.Chart) bool { return sub.Name() == wanted.Name }) {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("charts/ lacks the dependencies %s; run helm dependency build before packing it", strings.Join(missing, ", "))
	}
	return nil
}

// prepare makes each schema self-contained, and sorts the subcharts, which the loader leaves in a map's order.
func prepare(chart *helmchart.Chart) {
	chart.Schema = withoutExternalRefs(chart.Schema)
	slices.SortFunc(chart.Dependencies(), func(a, b *helmchart.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	for _, sub := range chart.Dependencies() {
		prepare(sub)
	}
}

// mergeValues merges the layers as helm merges the files of --values.
func mergeValues(layers []json.RawMessage) (map[string]any, error) {
	merged := map[string]any{}
	for i, layer := range layers {
		var values map[string]any
		if json.Unmarshal(layer, &values) != nil {
			// The decoder's error may quote a Secret.
			return nil, fmt.Errorf("layer %d of the values is no map", i+1)
		}
		merged = loader.MergeMaps(merged, values)
	}
	return merged, nil
}
