// Package fetch gets what a render needs from outside its work: the spoke's version, its ConfigMaps and Secrets, and
// what charts and artifacts yield. It checks each read against the work's executor, and tells when a result is outdated.
package fetch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const requestTimeout = 30 * time.Second

// Limits are the times that fetching depends on.
type Limits struct {
	// Budget is how long a chart may take to render.
	Budget time.Duration
	// Wait is how long a render waits for a source, and other works for its claims, before the work says what it waits for.
	Wait time.Duration
	// Patience is how long a failure that is likely to pass counts as progress.
	Patience time.Duration
	// VersionAge is how often the spoke's version is read, while an expression depends on it.
	VersionAge time.Duration
}

// Config is what a Fetcher works with.
type Config struct {
	Limits
	Engine    engine.Program
	Spoke     *rest.Config
	Kinds     *spoke.Kinds
	Objects   *spoke.Objects
	Executors *executor.Checker
	Inventory *inventory.Store
	Revisions *revisions.Store
	// Wake is called when an attempt at a work's source has ended. It must not block.
	Wake func(work string)
}

// Fetcher is safe for concurrent use.
type Fetcher struct {
	config   Config
	cluster  *cluster
	expander *expander
	running  sync.WaitGroup

	mu    sync.Mutex
	works map[string]*workState
}

// workState is kept only for a work that has needed something.
type workState struct {
	executor string
	// tasks has the latest attempt at each source, by the source's key.
	tasks map[string]*task
	// access has the executor's right to each value.
	access map[manifest.Key]access
}

// Reads stands for what one render has fetched. It holds no value.
type Reads struct {
	// Version is empty if the render didn't need it, or couldn't read it.
	NeedsVersion bool
	Version      string
	// Values has a digest of what came of reading each.
	Values map[manifest.Key]string
	// Sources has, by the digest of each, what stands for its failure, or "" if it was expanded.
	Sources map[string]string
}

// New returns a Fetcher. It sends no request.
func New(config Config) (*Fetcher, error) {
	client, err := kube.NewConfirmingClient(config.Spoke, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("client for charts: %w", err)
	}
	f := &Fetcher{config: config, works: map[string]*workState{}}
	f.cluster = &cluster{client: client, kinds: config.Kinds, executors: config.Executors}
	f.expander = newExpander(config, f.cluster)
	return f, nil
}

// DryRun returns a Fetcher that reads what a dry run has made of the cluster. It shares this one's slots for charts and
// pulls, and waits for those as long as it is told.
func (f *Fetcher) DryRun(kinds *spoke.Kinds, objects *spoke.Objects, store *inventory.Store, wait time.Duration) *Fetcher {
	config := f.config
	config.Kinds, config.Objects, config.Inventory, config.Wake = kinds, objects, store, func(string) {}
	config.Wait, config.Patience = wait, 0
	dry := &Fetcher{config: config, works: map[string]*workState{}, cluster: &cluster{client: f.cluster.client, kinds: kinds, executors: config.Executors}}
	dry.expander = &expander{Config: config, cluster: dry.cluster, renders: f.expander.renders, pulls: f.expander.pulls}
	return dry
}

// Stop ends all pulls and renders, and returns once they have. Nothing may be fetched afterwards.
func (f *Fetcher) Stop() {
	f.mu.Lock()
	for _, state := range f.works {
		state.drop(func(*task) bool { return true })
	}
	f.mu.Unlock()
	f.running.Wait()
}

// stateOf needs the lock. Nothing that was read with one executor's rights is kept for another.
func (f *Fetcher) stateOf(work *workv1.ManifestWork) *workState {
	state := f.works[work.Name]
	if state != nil && state.executor == manifest.ExecutorOf(work) {
		return state
	}
	if state != nil {
		state.drop(func(*task) bool { return true })
	}
	f.works[work.Name] = &workState{executor: manifest.ExecutorOf(work), tasks: map[string]*task{}, access: map[manifest.Key]access{}}
	return f.works[work.Name]
}

// Fetch adds what a render needs. A value or a source that fails is added with its error, for the render to report.
// It returns a *WaitError if the cluster's version can't be read.
func (f *Fetcher) Fetch(ctx context.Context, work *workv1.ManifestWork, needed *render.NeededError, into *render.Fetched) (err error) {
	if needed.Version {
		into.Version, err = f.cluster.gitVersion(ctx, f.config.VersionAge)
		if into.VersionUnknown = err != nil; err != nil {
			return &WaitError{err}
		}
	}
	for _, key := range needed.Values {
		if into.Values == nil {
			into.Values = map[manifest.Key]render.Value{}
		}
		into.Values[key] = f.readValue(ctx, work, key)
	}
	if needed.Source != nil {
		if into.Sources == nil {
			into.Sources = map[string]render.Expanded{}
		}
		into.Sources[needed.Source.Digest()] = f.await(ctx, work, *needed.Source)
	}
	return ctx.Err()
}

// ReadsOf returns what a render that is over has fetched, or nil if that is nothing.
func ReadsOf(fetched render.Fetched) *Reads {
	if fetched.Version == "" && !fetched.VersionUnknown && len(fetched.Values)+len(fetched.Sources) == 0 {
		return nil
	}
	reads := &Reads{NeedsVersion: fetched.Version != "" || fetched.VersionUnknown, Version: fetched.Version, Values: map[manifest.Key]string{}, Sources: map[string]string{}}
	for digest, expanded := range fetched.Sources {
		reads.Sources[digest] = failureOf(expanded)
	}
	for key, value := range fetched.Values {
		reads.Values[key] = digestOf(value)
	}
	return reads
}

// Outdated reports whether a render would now fetch something else. It has the work woken when a value changes, tries
// failed sources again when their time has come, and ends those that the work no longer has.
func (f *Fetcher) Outdated(ctx context.Context, work *workv1.ManifestWork, reads *Reads, held bool, next *requeue.Schedule) bool {
	if reads == nil {
		f.Forget(work.Name)
		return false
	}
	outdated := f.tend(work, reads.Sources, held, next)
	outdated = f.valuesChanged(ctx, work, reads.Values, next) || outdated
	if reads.NeedsVersion {
		version, err := f.cluster.gitVersion(ctx, f.config.VersionAge)
		outdated = outdated || err == nil && version != reads.Version
		next.Within(f.config.VersionAge)
		if err != nil {
			next.Within(readRetry)
		}
	}
	return outdated
}

// Forget ends all that is under way for a work.
func (f *Fetcher) Forget(work string) {
	f.mu.Lock()
	state := f.works[work]
	delete(f.works, work)
	if state != nil {
		state.drop(func(*task) bool { return true })
	}
	f.mu.Unlock()
	if state != nil {
		f.config.Objects.Follow(valuesFollower(work), nil)
	}
}

// WaitError reports something that a work waits for, and that is expected to come.
type WaitError struct{ Err error }

func (e *WaitError) Error() string { return e.Err.Error() }

func (e *WaitError) Unwrap() error { return e.Err }
