package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	// These together, at their limits, fit in the chart's default limit on the agent's memory.
	renderSlots, pullSlots = 2, 4
	pullTimeout            = 5 * time.Minute
	caKey                  = "ca.crt"
)

// expander makes one attempt at a source.
type expander struct {
	Config
	cluster        *cluster
	renders, pulls slots
}

func newExpander(config Config, cluster *cluster) *expander {
	return &expander{Config: config, cluster: cluster, renders: newSlots(renderSlots), pulls: newSlots(pullSlots)}
}

type request struct {
	work    *workv1.ManifestWork
	source  bundle.Source
	applied *bundle.Expansion
	retry   bool
	// again says that no stored expansion will do, since the cluster has other generated values.
	again bool
}

type outcome struct {
	expansion *bundle.Expansion
	// applied is set even if the attempt fails.
	applied *bundle.Expansion
}

// slots bound the programs that run at a time. Sources that have failed before get only half, so that however many
// hang, they keep no new one waiting.
type slots struct{ all, retries chan struct{} }

func newSlots(count int) slots {
	return slots{make(chan struct{}, count), make(chan struct{}, count/2)}
}

func (s slots) run(ctx context.Context, retry bool, limit time.Duration, overrun error, run func(context.Context) error) error {
	needed := []chan struct{}{s.all}
	if retry {
		needed = []chan struct{}{s.retries, s.all}
	}
	for _, slot := range needed {
		select {
		case slot <- struct{}{}:
			defer func() { <-slot }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, overrun)
	defer cancel()
	return run(ctx)
}

func temporary(err error) error { return &engine.Error{Message: err.Error(), Temporary: true} }

func (e *expander) expand(ctx context.Context, r request) (out outcome, err error) {
	key, digest := r.source.Key(), r.source.Digest()
	appliedWork := e.appliedWorkOf(r.work)
	if out.applied = r.applied; out.applied == nil && appliedWork != nil {
		revision, err := e.Revisions.Applied(ctx, appliedWork.UID)
		if err != nil {
			return out, temporary(err)
		}
		out.applied = expansionIn(revision, r.work, key)
	}
	// The store lags behind the record, for good if it can't be written. A later revision may have generated more.
	lags := appliedWork != nil && out.applied != nil && appliedWork.Record.Releases[key].Revision > out.applied.Revision
	if out.applied != nil && out.applied.Digest == digest && !r.again && !lags {
		out.expansion = out.applied
		return out, nil
	}
	layer, err := e.pull(ctx, r)
	if err != nil && appliedWork != nil && !r.again {
		var refusal error
		if out.expansion, refusal = e.goBack(ctx, r, out.applied, appliedWork); out.expansion != nil {
			return out, nil
		}
		if refusal != nil {
			// Only the pull's failure says whether the work waits.
			err = fmt.Errorf("%w; the stored revision can't serve instead: %s", err, refusal.Error())
		}
	}
	if err != nil {
		return out, err
	}
	err = e.withinBudget(ctx, r, func(ctx context.Context) (err error) {
		if r.source.Release == nil {
			out.expansion, err = e.Engine.Unpack(ctx, r.source, layer)
		} else {
			out.expansion, err = e.render(ctx, r, layer, out.applied, appliedWork)
		}
		return err
	})
	return out, err
}

func (e *expander) withinBudget(ctx context.Context, r request, run func(context.Context) error) error {
	return e.renders.run(ctx, r.retry, e.Budget, fmt.Errorf("it passes the limit of %s for a render", e.Budget), run)
}

// goBack returns a stored expansion of the source, which needs no registry, or nil if there is none. It fails if that
// would bring back replaced passwords.
func (e *expander) goBack(ctx context.Context, r request, applied *bundle.Expansion, appliedWork *inventory.AppliedWork) (restored *bundle.Expansion, err error) {
	earlier := applied
	if earlier == nil || earlier.Digest != r.source.Digest() {
		revision, err := e.Revisions.Healthy(ctx, appliedWork.UID)
		if err != nil {
			return nil, err
		}
		earlier = expansionIn(revision, r.work, r.source.Key())
	}
	switch {
	case earlier == nil || earlier.Digest != r.source.Digest():
		return nil, nil
	case applied != nil && applied.Regenerated > earlier.Regenerated:
		return nil, errors.New("values have been regenerated since")
	case r.source.Release == nil:
		return earlier, nil
	}
	err = e.withinBudget(ctx, r, func(ctx context.Context) (err error) {
		restored, err = e.Engine.Restore(ctx, r.source, engine.Restore{Earlier: earlier, Previous: applied}, e.lookupFor(r.work))
		return err
	})
	return restored, err
}

func (e *expander) lookupFor(work *workv1.ManifestWork) engine.LookupFunc {
	return func(ctx context.Context, lookup engine.Lookup) (engine.Answer, error) {
		return e.cluster.lookup(ctx, work, lookup)
	}
}

// appliedWorkOf also finds that of a replica set's earlier work, which went while the cluster was away.
func (e *expander) appliedWorkOf(work *workv1.ManifestWork) *inventory.AppliedWork {
	own, set := e.Inventory.Latest(work.Name), manifest.ReplicaSetOf(work)
	if set == "" || own != nil && own.Record.Order.Revision != "" {
		return own
	}
	for _, earlier := range e.Inventory.AwayFrom(set) {
		if earlier.Record.Executor == manifest.ExecutorOf(work) {
			return earlier
		}
	}
	return own
}

func (e *expander) pull(ctx context.Context, r request) (layer []byte, err error) {
	artifact := r.source.OCI
	if artifact == nil {
		return r.source.Release.Archive, nil
	}
	pull := engine.Pull{Image: artifact.Image, Chart: r.source.Release != nil}
	if name := artifact.PullSecret; name != nil {
		if err := e.readPullSecret(ctx, r.work, manifest.Key{Resource: "secrets", Namespace: name.Namespace, Name: name.Name}, &pull); err != nil {
			return nil, fmt.Errorf("the pull secret %s/%s %w", name.Namespace, name.Name, err)
		}
	}
	overrun := temporary(fmt.Errorf("the pull of %s passes the limit of %s", artifact.Image, pullTimeout))
	err = e.pulls.run(ctx, r.retry, pullTimeout, overrun, func(ctx context.Context) (err error) {
		layer, err = e.Engine.Pull(ctx, pull)
		return err
	})
	return layer, err
}

func (e *expander) readPullSecret(ctx context.Context, work *workv1.ManifestWork, key manifest.Key, into *engine.Pull) error {
	answer, err := e.cluster.lookup(ctx, work, engine.Lookup{APIVersion: "v1", Kind: "Secret", Namespace: key.Namespace, Name: key.Name})
	var secret corev1.Secret
	switch {
	case err != nil:
		return fmt.Errorf("can't be read: %w", err)
	case answer.Forbidden != "":
		return errors.New("can't be read: " + answer.Forbidden)
	case answer.Object == nil:
		return temporary(errors.New("does not exist on the cluster; it can't come from this work, which is held until it is there"))
	case json.Unmarshal(answer.Object, &secret) != nil:
		return errors.New("can't be decoded")
	}
	into.DockerConfig, into.CA = secret.Data[corev1.DockerConfigJsonKey], secret.Data[caKey]
	if len(into.DockerConfig)+len(into.CA) == 0 {
		return fmt.Errorf("has neither of the keys %s and %s", corev1.DockerConfigJsonKey, caKey)
	}
	return nil
}

func (e *expander) render(ctx context.Context, r request, archive []byte, applied *bundle.Expansion, appliedWork *inventory.AppliedWork) (*bundle.Expansion, error) {
	capabilities, err := e.cluster.capabilities(ctx)
	if err != nil {
		return nil, temporary(err)
	}
	var record inventory.Record
	if appliedWork != nil {
		record = appliedWork.Record
	}
	render := engine.Render{Release: *r.source.Release, Work: r.work.Name, Capabilities: capabilities, Previous: applied}
	render.Release.Archive = archive
	// By the record, a chart that is rendered again without the store sees the same release.
	last, recorded := record.Releases[r.source.Key()]
	render.FirstRender, render.Unchanged = !recorded, last.Input == inventory.Fingerprint(r.work.UID, r.source.Digest())
	render.Revision = last.Revision + 1
	if render.Unchanged || last.Revision == 1 && record.Order.State().AwaitsPreInstall(r.source.Bundle) {
		render.Revision = last.Revision
	}
	expansion, err := e.Engine.Render(ctx, r.source, render, e.lookupFor(r.work))
	if err != nil {
		return nil, err
	}
	for _, number := range r.source.Release.Regenerate {
		expansion.Regenerated += number
	}
	return expansion, nil
}

// ReleasesOf returns what a work's record says of the charts that it has begun to apply.
func ReleasesOf(work *workv1.ManifestWork, expansions []*bundle.Expansion) (releases map[string]inventory.Release) {
	for _, expansion := range expansions {
		if expansion.Revision == 0 {
			continue
		}
		if releases == nil {
			releases = map[string]inventory.Release{}
		}
		releases[expansion.Key] = inventory.Release{Input: inventory.Fingerprint(work.UID, expansion.Digest), Revision: expansion.Revision}
	}
	return releases
}
