// Package live asks agents, through the hub, what a change would do to their clusters.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const (
	parallelRequests = 16
	pollInterval     = 200 * time.Millisecond
	// writeTimeout bounds the writes that go on after an interrupt, so that no request stays behind.
	writeTimeout = 15 * time.Second
)

// Answer is one cluster's. It has a Result or an Err.
type Answer struct {
	Result *livediff.Result
	Err    error
}

// Asker sends requests, waits for their answers, and deletes them.
type Asker struct {
	Client *kube.Client
	// Namespace is the cluster's if only one is asked, which takes no rights to the others.
	Namespace string
	Timeout   time.Duration
	// Progress is told how many requests have an answer.
	Progress func(done, total int64)
}

type request struct {
	work *workv1.ManifestWork
	// sent says that the hub may have it, and seen is the version in which it had no answer.
	sent bool
	seen string
	// answer is nil while it is awaited.
	answer *Answer
}

// Ask returns an answer for each change. Its requests are gone when it returns, unless the notes say otherwise.
func (a *Asker) Ask(ctx context.Context, changes []preview.ClusterChange) (answers map[string]Answer, notes []string, err error) {
	var requests []*request
	for _, change := range changes {
		for _, part := range change.Parts {
			work, err := part.Request(change.Cluster, part.Executor)
			if err != nil {
				return nil, nil, err
			}
			requests = append(requests, &request{work: work})
		}
	}
	defer func() {
		var sent []*workv1.ManifestWork
		for _, r := range requests {
			if r.sent {
				sent = append(sent, r.work)
			}
		}
		notes = a.delete(ctx, sent)
	}()
	each(requests, func(r *request) { a.send(ctx, r) })
	if err := a.await(ctx, requests); err != nil {
		return nil, nil, err
	}
	answers = map[string]Answer{}
	for _, r := range requests {
		switch earlier, known := answers[r.work.Namespace]; {
		case !known || r.answer.Err != nil:
			answers[r.work.Namespace] = *r.answer
		case earlier.Err == nil:
			earlier.Result.Merge(r.answer.Result)
		}
	}
	return answers, nil, nil
}

func each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // none fails
}

// send isn't interrupted, since a creation that is cut off could arrive after its deletion.
func (a *Asker) send(ctx context.Context, r *request) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	_, err := source.WorksOn(a.Client, r.work.Namespace).Create(r.work).Do(ctx)
	r.sent = !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err)
	if err != nil {
		// Without its name and namespace, the refusal is the same for every cluster.
		cause := strings.NewReplacer(r.work.Name, "…", strconv.Quote(r.work.Namespace), "of the cluster").Replace(err.Error())
		r.answer = &Answer{Err: errors.New("the hub refuses the request: " + cause)}
	}
}

// await gives every request an answer, unless the context ends first.
func (a *Asker) await(ctx context.Context, requests []*request) error {
	limited, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var lastErr error
	_ = wait.PollUntilContextCancel(limited, pollInterval, true, func(context.Context) (bool, error) { // the requests tell how it ended
		waiting := map[types.NamespacedName]*request{}
		for _, r := range requests {
			if r.answer == nil {
				waiting[source.Name(r.work)] = r
			}
		}
		a.Progress(int64(len(requests)-len(waiting)), int64(len(requests)))
		if len(waiting) == 0 {
			return true, nil
		}
		if err := a.look(limited, waiting); limited.Err() == nil {
			lastErr = err
		}
		return !slices.ContainsFunc(requests, func(r *request) bool { return r.answer == nil }), nil
	})
	for _, r := range requests {
		if r.answer == nil {
			r.answer = &Answer{Err: cmp.Or(lastErr, fmt.Errorf("nothing came within %s", a.Timeout))}
		}
	}
	return context.Cause(ctx)
}

// look reads only the requests that have changed, since each holds the whole change.
func (a *Asker) look(ctx context.Context, waiting map[types.NamespacedName]*request) error {
	listed, err := kube.List[*metav1.PartialObjectMetadata](ctx, source.WorksOn(a.Client, a.Namespace), kube.ListOptions{LabelSelector: v1alpha1.PreviewLabel, MetadataOnly: true})
	if err != nil {
		return fmt.Errorf("read the answers: %w", err)
	}
	each(listed, func(item *metav1.PartialObjectMetadata) {
		r := waiting[source.Name(item)]
		if r == nil || r.seen == item.ResourceVersion {
			return
		}
		var latest workv1.ManifestWork
		if err := source.WorksOn(a.Client, item.Namespace).Get(item.Name).Into(ctx, &latest); err != nil {
			return // the next look tries again
		}
		if r.seen = latest.ResourceVersion; livediff.Answered(&latest) {
			result, err := livediff.ResultOf(&latest)
			r.answer = &Answer{result, err}
		}
	})
	return nil
}

// DeleteLeftBehind deletes the requests that no agent answers any more. It returns a note if any stays.
func (a *Asker) DeleteLeftBehind(ctx context.Context, requests []*workv1.ManifestWork, now time.Time) (notes []string) {
	return a.delete(ctx, slices.DeleteFunc(slices.Clone(requests), func(work *workv1.ManifestWork) bool { return !livediff.LeftBehind(work, now) }))
}

// delete goes on after the context has ended.
func (a *Asker) delete(ctx context.Context, requests []*workv1.ManifestWork) (notes []string) {
	var mu sync.Mutex
	var failures []error
	each(requests, func(work *workv1.ManifestWork) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
		defer cancel()
		if _, err := source.WorksOn(a.Client, work.Namespace).DeleteByName(work.Name).Do(ctx); err != nil && !kube.Gone(err) {
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, err)
		}
	})
	if len(failures) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the works with the label %s can't be deleted: %v", len(failures), v1alpha1.PreviewLabel, failures[0])}
}
