// Package chart renders a Helm chart with Helm's own engine, and keeps what earlier renders generated.
package chart

import (
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
)

// Render returns a chart's manifests.
func Render(ctx context.Context, request engine.Render, lookup LookupFunc) (*bundle.Expansion, error) {
	release := request.Release
	if err := chartutil.ValidateReleaseName(release.Name); err != nil {
		return nil, fmt.Errorf("release name %q: %w", release.Name, err)
	}
	if err := checkArchive(release.Archive); err != nil {
		return nil, fmt.Errorf("the chart's archive is refused: %w", err)
	}
	values, err := mergeValues(release.Values)
	if err != nil {
		return nil, err
	}
	chart, err := load(release.Archive, values)
	if err != nil {
		return nil, err
	}
	parser := &parser{release: release.Name, namespace: release.Namespace, converted: map[string][]byte{}}
	crds, err := parser.crds(chart)
	if err != nil {
		return nil, err
	}
	cluster := &cluster{lookup: lookup, answers: map[engine.Lookup]engine.Answer{}}
	revision, err := revisionOf(request, chart, values, cluster)
	if err != nil {
		return nil, err
	}
	r := &renderer{parser: parser, capabilities: capabilities(request.Capabilities, crds), release: common.ReleaseOptions{
		Name: release.Name, Namespace: release.Namespace, Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1,
	}}
	if err := checkKubeVersion(chart, r.capabilities.KubeVersion); err != nil {
		return nil, err
	}
	lookedUp := false
	objects, err := r.render(ctx, input{chart: chart, values: values, validate: true, lookup: func(lookup engine.Lookup) (fields, error) {
		lookedUp = true
		return cluster.read(lookup)
	}})
	if err != nil {
		return nil, err
	}
	expansion, err := pack(append(crds, objects...))
	if err != nil {
		return nil, err
	}
	expansion.Revision, expansion.LookedUp = revision, lookedUp
	return expansion, nil
}
