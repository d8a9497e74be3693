// Package fetch pulls the artifacts and renders the charts that a preview needs, with the user's own registry logins.
package fetch

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// Fetcher pulls each artifact once. It is safe for concurrent use.
type Fetcher struct {
	// Engine runs charts and kustomizations within the agent's limits, away from the user's files.
	Engine     engine.Program
	Registries *Registries
	// APIVersions are what charts see besides Helm's defaults.
	APIVersions []string

	mutex  sync.Mutex
	layers map[layerKey]func() ([]byte, error)
}

type layerKey struct {
	image string
	chart bool
}

// Expand returns what a source yields on a cluster of that version, which has no objects.
func (f *Fetcher) Expand(ctx context.Context, source bundle.Source, version string) (yield preview.Yield, err error) {
	var layer []byte
	if source.OCI != nil {
		if layer, err = f.pull(ctx, layerKey{source.OCI.Image, source.Release != nil}); err != nil {
			// The cluster has its own network and credentials.
			return yield, &preview.UnknownError{Err: err, Fixable: true}
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, render.Budget, fmt.Errorf("it passed the limit of %s for one chart or artifact", render.Budget))
	defer cancel()
	if source.Release == nil {
		yield.Expansion, err = f.Engine.Unpack(ctx, source, layer)
		return yield, err
	}
	request := engine.Render{Release: *source.Release, Revision: 1, Capabilities: f.capabilities(version)}
	if source.OCI != nil {
		request.Release.Archive = layer
	}
	yield.Expansion, err = f.Engine.Render(ctx, source, request, nil)
	if err != nil && request.Release.Scrambled != nil {
		// The engine has withheld the cause, but here only a placeholder stands for each value from a Secret.
		request.Release.Scrambled = nil
		yield.Expansion, err = f.Engine.Render(ctx, source, request, nil)
	}
	if err != nil {
		return yield, err
	}
	// The engine has found the archive to be within its limits.
	chart, err := loader.LoadArchive(bytes.NewReader(request.Release.Archive))
	yield.ReadsCapabilities = err != nil || readsCapabilities(chart)
	return yield, nil
}

func (f *Fetcher) pull(ctx context.Context, key layerKey) ([]byte, error) {
	f.mutex.Lock()
	if f.layers == nil {
		f.layers = map[layerKey]func() ([]byte, error){}
	}
	if f.layers[key] == nil {
		f.layers[key] = sync.OnceValues(func() ([]byte, error) { return f.Registries.Pull(ctx, key.image, key.chart) })
	}
	once := f.layers[key]
	f.mutex.Unlock()
	return once()
}

func (f *Fetcher) capabilities(version string) *engine.Capabilities {
	capabilities := &engine.Capabilities{}
	if parsed, err := common.ParseKubeVersion(version); err == nil {
		capabilities.GitVersion, capabilities.Major, capabilities.Minor = parsed.Version, parsed.Major, parsed.Minor
	}
	if len(f.APIVersions) > 0 {
		capabilities.APIVersions = slices.Concat(common.DefaultVersionSet, f.APIVersions)
	}
	return capabilities
}

func readsCapabilities(chart *helmchart.Chart) bool {
	return slices.ContainsFunc(chart.Templates, func(file *common.File) bool { return bytes.Contains(file.Data, []byte(".Capabilities")) }) ||
		slices.ContainsFunc(chart.Dependencies(), readsCapabilities)
}
