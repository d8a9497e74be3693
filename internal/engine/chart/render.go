// Package chart renders a Helm chart with Helm's own engine, and keeps what earlier renders generated.
//
// It learns about a chart by comparing renders. What differs between two renders of the same input is random, and
// what differs when a Secret's text is scrambled depends on that Secret.
package chart

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
)

// Render returns a chart's manifests. With a nil lookup the cluster reads as empty. Only the end of the process stops
// a template that is running.
func Render(ctx context.Context, request engine.Render, lookup LookupFunc) (*bundle.Expansion, error) {
	cluster := &cluster{lookup: lookup, answers: map[engine.Lookup]engine.Answer{}}
	expansion, err := expand(ctx, request, cluster)
	switch {
	case cluster.failure != nil:
		return nil, cluster.failure
	case err != nil:
		// Helm spreads an error over lines, and a condition's message has one.
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return expansion, nil
}

func expand(ctx context.Context, request engine.Render, cluster *cluster) (*bundle.Expansion, error) {
	job, err := newJob(request, cluster)
	if err != nil {
		return nil, err
	}
	objects, err := job.renderer.render(ctx, job.secrecy.real)
	if err != nil {
		return nil, job.explain(ctx, err)
	}
	fromLookup, err := job.secrecy.mark(ctx, objects)
	if err != nil {
		return nil, err
	}
	if err := job.keepRandom(ctx, objects); err != nil {
		return nil, err
	}
	for i, o := range objects {
		switch {
		case o.isSecret():
			err = job.history.markGenerated(o, job.lookups.secrets[o.identity()], fromLookup[i].pointers)
		case job.unchanged:
			err = job.history.keepDependent(o, fromLookup[i])
		}
		if err != nil {
			return nil, err
		}
	}
	expansion, err := pack(append(job.crds, objects...))
	if err != nil {
		return nil, err
	}
	expansion.Revision, expansion.LookedUp = job.renderer.release.Revision, len(job.lookups.asked) > 0
	return expansion, nil
}

// job is a request whose chart is loaded and may be installed.
type job struct {
	// unchanged says that the cluster already runs this chart with these values.
	unchanged bool
	crds      []*object
	renderer  *renderer
	history   *history
	lookups   *lookups
	secrecy   *secrecy
}

func newJob(request engine.Render, cluster *cluster) (*job, error) {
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
	var scrambled map[string]any
	if release.Scrambled != nil {
		if scrambled, err = mergeValues(release.Scrambled); err != nil {
			return nil, err
		}
	}
	chart, err := load(release.Archive, values)
	if err != nil {
		return nil, redactLoad(err, release.Archive, scrambled)
	}
	parser := &parser{release: release.Name, namespace: release.Namespace, converted: map[string][]byte{}}
	crds, err := parser.crds(chart)
	if err != nil {
		return nil, err
	}
	served := capabilities(request.Capabilities, crds)
	if err := checkKubeVersion(chart, served.KubeVersion); err != nil {
		return nil, err
	}
	revision, unchanged, err := revisionOf(request, chart, values, cluster)
	if err != nil {
		return nil, err
	}

	j := &job{crds: crds, unchanged: unchanged}
	j.renderer = &renderer{parser: parser, capabilities: served, release: common.ReleaseOptions{
		Name: release.Name, Namespace: release.Namespace, Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1,
	}}
	j.history = &history{
		cluster: cluster, regenerate: release.Regenerate, work: request.Work,
		previous: sync.OnceValue(func() storedObjects { return unpack(request.Previous) }),
	}
	j.lookups = &lookups{
		history: j.history, release: release.Name, namespace: release.Namespace,
		asked: map[engine.Lookup]bool{}, secrets: map[identity]bool{},
	}
	draws := &recorder{}
	j.secrecy = &secrecy{
		renderer: j.renderer, lookups: j.lookups, archive: release.Archive, draws: draws, scrambled: scrambled,
		real: input{chart: chart, values: values, validate: true, lookup: j.lookups.read, random: draws.functions()},
	}
	return j, nil
}

// explain returns what may be said about an error of the first render.
func (j *job) explain(ctx context.Context, err error) error {
	err = j.secrecy.redact(ctx, err)
	if j.lookups.hid {
		return fmt.Errorf("%w (a Secret read as absent because regenerate asks for new values, which some charts refuse in an upgrade)", err)
	}
	return err
}

// keepRandom renders a second time, unless the first render called nothing that varies.
func (j *job) keepRandom(ctx context.Context, objects []*object) error {
	if len(j.secrecy.draws.draws) == 0 {
		return nil
	}
	return j.history.keepRandom(objects, j.secrecy.draws, func(draws *recorder) ([]*object, error) {
		in := j.secrecy.real
		in.validate, in.random = false, draws.functions()
		again, err := j.renderer.render(ctx, in)
		if placed, is := errors.AsType[*placedError](err); is {
			// The error may quote a random string, or a Secret.
			return nil, fmt.Errorf("the chart fails at %s when it is rendered again with other random values and a later date", placed.place)
		}
		return again, err
	})
}
