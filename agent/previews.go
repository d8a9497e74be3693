package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/panics"
)

const (
	previewTimeout = 2 * time.Minute
	// previewPoll is how soon a preview ends once its request has gone, and an answer that the hub didn't take is made again.
	previewPoll = time.Second
	answerRetry = 5 * time.Second
)

// previewer answers the requests for previews, one at a time, beside the works' passes.
type previewer struct {
	*reconciler
	// due is signalled when a request has arrived.
	due signal
}

// run returns when the context ends.
func (p previewer) run(ctx context.Context) {
	for {
		var retry <-chan time.Time
		requests := p.hub.PreviewRequests()
		slices.SortFunc(requests, func(a, b *workv1.ManifestWork) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		for _, request := range requests {
			if livediff.Answered(request) || livediff.LeftBehind(request, p.clock.Now()) || request.DeletionTimestamp != nil {
				continue
			}
			if err := p.answer(ctx, request); err != nil && ctx.Err() == nil {
				p.log.Info("Cannot answer a preview; retrying", "request", request.Name, "cause", err.Error())
				retry = time.After(answerRetry)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-p.due:
		case <-retry:
		}
	}
}

func (p previewer) answer(ctx context.Context, request *workv1.ManifestWork) error {
	limited, cancel := context.WithTimeoutCause(ctx, previewTimeout, fmt.Errorf("the preview passes the limit of %s", previewTimeout))
	defer cancel()
	withdrawn := func() bool {
		return !slices.ContainsFunc(p.hub.PreviewRequests(), func(other *workv1.ManifestWork) bool { return other.UID == request.UID })
	}
	go func() {
		poll(limited, previewPoll, withdrawn)
		cancel()
	}()
	var result *livediff.Result
	failure := panics.Catch(func() (err error) {
		result, err = p.preview(limited, request)
		return err
	})
	if fault, panicked := errors.AsType[*panics.Error](failure); panicked {
		p.logPanic(request.Name, fault)
	}
	if withdrawn() || ctx.Err() != nil {
		return nil
	}
	_, err := p.hub.WriteStatus(ctx, request, livediff.Answer(request, result, failure, p.clock.Now()))
	return err
}

func (p previewer) preview(ctx context.Context, request *workv1.ManifestWork) (*livediff.Result, error) {
	change, err := livediff.ChangeOf(request)
	if err = cmp.Or(hubclient.DecodeError(request), err); err != nil {
		return nil, err
	}
	d, err := p.newDryRun(ctx)
	if err != nil {
		return nil, err
	}
	defer d.close()
	if request.Spec.Executor != nil {
		if err := d.confine(change, request); err != nil {
			return nil, err
		}
	}
	asked, err := d.assumeChange(change)
	if err == nil {
		err = d.settle(ctx)
	}
	if err != nil {
		return nil, err
	}
	return d.result(asked.Has)
}

// confine keeps a preview to the request's executor, the only one that the hub has checked. A work of the change that the
// hub has with another executor is previewed as a new one.
func (d *dryRun) confine(change *livediff.Change, request *workv1.ManifestWork) error {
	executor := manifest.ExecutorOf(request)
	d.covers = func(name string) bool {
		work, appliedWorks := d.hub.Work(name), d.inventory.With(name, true)
		return (work == nil || manifest.ExecutorOf(work) == executor) &&
			!slices.ContainsFunc(appliedWorks, func(appliedWork *inventory.AppliedWork) bool { return appliedWork.Record.RunsAs != executor })
	}
	if len(change.Sets) > 0 || change.Cluster != nil {
		return errors.New("a request with an executor can't change the hub's sets or the ManagedCluster, which affect other executors' works")
	}
	for _, name := range slices.Concat(change.Unchanged, change.Deleted) {
		if !d.covers(name) {
			return fmt.Errorf("work %.253s doesn't run as the request's executor", name)
		}
	}
	for _, work := range change.Works {
		work.Spec.Executor = request.Spec.Executor
		if d.covers(work.Name) {
			continue
		}
		for _, appliedWork := range d.inventory.With(work.Name, true) {
			d.inventory.Hide(appliedWork)
		}
		d.hub.Hide(work.Name)
		d.assume(work.Name, "it has had another executor, so what it would delete or leave isn't shown")
	}
	return nil
}

// assumeChange returns the works that the change names.
func (d *dryRun) assumeChange(change *livediff.Change) (sets.Set[string], error) {
	now, asked := metav1.NewTime(d.clock.Now()), sets.New(slices.Concat(change.Unchanged, change.Deleted)...)
	for _, work := range change.Works {
		d.hub.AssumeWork(work, now)
		asked.Insert(work.Name)
	}
	for _, name := range change.Deleted {
		d.hub.AssumeDeleted(name, now)
	}
	for _, set := range change.Sets {
		if err := d.hub.AssumeSet(set); err != nil {
			return nil, err
		}
	}
	if _, err := d.hub.Sets(); err != nil && len(change.Sets) > 0 {
		return nil, fmt.Errorf("the change's sets would have no effect: %w", err)
	}
	if change.Cluster != nil {
		d.hub.AssumeCluster(change.Cluster)
	}
	d.planner.HubChanged()
	for name := range asked {
		d.planner.WorkChanged(name)
	}
	return asked, nil
}
