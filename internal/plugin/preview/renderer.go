package preview

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// Yield is what a chart or an artifact gives without a cluster.
type Yield struct {
	Expansion *bundle.Expansion
	// ReadsCapabilities says that the chart may ask what the cluster serves.
	ReadsCapabilities bool
}

// UnknownError says why a work can't be previewed, though its cluster may well render it.
type UnknownError struct {
	Err error
	// Fixable says that the user can do something about it, such as log in to a registry. That fails the command.
	Fixable bool
}

func (e *UnknownError) Error() string { return "it can't be previewed here: " + e.Err.Error() }

// Renderer renders works with their charts and artifacts. It expands each of those once for each Kubernetes version,
// and is safe for concurrent use. The zero value expands none.
type Renderer struct {
	// Expand pulls and renders a source. The version is empty if it isn't known.
	Expand func(ctx context.Context, source bundle.Source, version string) (Yield, error)
	// Version stands in where a ManagedCluster's status has none.
	Version string

	mutex  sync.Mutex
	yields map[yieldKey]func() (Yield, error)
}

type yieldKey struct{ digest, version string }

// Render renders a work, and adds what it had to fetch to the input. What only the spoke has gives placeholders.
func (r *Renderer) Render(ctx context.Context, in *render.Input) (*render.Result, error) {
	for {
		rendered, err := renderOnce(ctx, *in)
		needed, lacks := errors.AsType[*render.NeededError](err)
		if lacks && ctx.Err() == nil {
			r.fetch(ctx, in, needed)
			continue
		}
		_, bySet := errors.AsType[*render.SetError](err)
		if bySet && hasUnknowns(in.Fetched) && strings.Contains(err.Error(), template.Placeholder) {
			err = &UnknownError{Err: fmt.Errorf("a rule fails on a placeholder: %w", err)}
		}
		return rendered, err
	}
}

// renderOnce gives a work the time that an agent gives it.
func renderOnce(ctx context.Context, in render.Input) (*render.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, render.Budget, fmt.Errorf("it passed the limit of %s for one work", render.Budget))
	defer cancel()
	return render.Work(ctx, in)
}

func hasUnknowns(fetched render.Fetched) bool {
	return fetched.VersionUnknown || len(fetched.Values) > 0
}

func (r *Renderer) fetch(ctx context.Context, in *render.Input, needed *render.NeededError) {
	fetched, version := &in.Fetched, r.versionOf(in.Cluster)
	if fetched.Values == nil {
		fetched.Values, fetched.Sources = map[manifest.Key]render.Value{}, map[string]render.Expanded{}
	}
	if needed.Version {
		fetched.Version, fetched.VersionUnknown = version, version == ""
	}
	for _, key := range needed.Values {
		fetched.Values[key] = render.Value{Unknown: true}
	}
	if source := needed.Source; source != nil {
		yield, err := r.yield(ctx, *source, version)
		fetched.Sources[source.Digest()] = render.Expanded{Expansion: yield.Expansion, Err: err}
		// Only a trace tells which rule set a value.
		in.Trace = in.Trace || source.Release != nil
	}
}

func (r *Renderer) versionOf(cluster render.Cluster) string {
	if cluster.Managed != nil && cluster.Managed.Status.Version.Kubernetes != "" {
		return cluster.Managed.Status.Version.Kubernetes
	}
	return r.Version
}

func (r *Renderer) yield(ctx context.Context, source bundle.Source, version string) (Yield, error) {
	if r.Expand == nil {
		return Yield{}, &UnknownError{Err: errors.New("this command expands no chart or artifact")}
	}
	key := yieldKey{source.Digest(), version}
	if source.Release == nil {
		key.version = ""
	}
	r.mutex.Lock()
	if r.yields == nil {
		r.yields = map[yieldKey]func() (Yield, error){}
	}
	if r.yields[key] == nil {
		r.yields[key] = sync.OnceValues(func() (Yield, error) { return r.expand(ctx, source, version) })
	}
	once := r.yields[key]
	r.mutex.Unlock()
	return once()
}

func (r *Renderer) readsCapabilities(chart render.Chart, cluster render.Cluster) bool {
	r.mutex.Lock()
	once := r.yields[yieldKey{chart.Expansion.Digest, r.versionOf(cluster)}]
	r.mutex.Unlock()
	yield, _ := once() // it has succeeded
	return yield.ReadsCapabilities
}

func (r *Renderer) expand(ctx context.Context, source bundle.Source, version string) (Yield, error) {
	yield, err := r.Expand(ctx, withScrambledPlaceholders(source), version)
	if err == nil {
		yield.Expansion, err = withoutRandomValues(yield.Expansion)
		return yield, err
	}
	known, hadPlaceholders := withoutPlaceholders(source)
	if _, unknown := errors.AsType[*UnknownError](err); unknown || !hadPlaceholders {
		return Yield{}, err
	}
	// A fault is the chart's own if it is there both with the placeholders and without them.
	if _, remaining := r.Expand(ctx, known, version); remaining != nil && repeats(err, remaining) {
		return Yield{}, remaining
	}
	return Yield{}, &UnknownError{Err: fmt.Errorf("the chart needs the cluster's own values, and fails on their placeholders: %w", err)}
}

// repeats reports whether an error has every part of another. A schema's error has a dash before each fault.
func repeats(err, other error) bool {
	for part := range strings.SplitSeq(other.Error(), " - ") {
		if !strings.Contains(err.Error(), part) {
			return false
		}
	}
	return true
}
