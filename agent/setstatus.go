package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/planner"
)

const (
	// worksListed bounds a set's status. MatchedWorks counts them all.
	worksListed   = 50
	rulesListed   = 64
	setStatusPace = 200 * time.Millisecond
	setRetry      = 10 * time.Second
)

// setReporter keeps the status of the OverrideSets on the hub.
type setReporter struct {
	*reconciler
	// due is signalled when the sets may need a new status.
	due signal
}

// run returns when the context ends.
func (r setReporter) run(ctx context.Context) {
	var retry <-chan time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-r.due:
		case <-retry:
		}
		retry = nil
		for set, usage := range r.planner.Snapshot().HubUsage() {
			status := statusOf(set, usage)
			if equality.Semantic.DeepEqual(set.Status, status) || ctx.Err() != nil {
				continue
			}
			if err := r.hub.WriteSetStatus(ctx, set, status); err != nil && ctx.Err() == nil {
				r.log.Error(err, "Cannot report on an OverrideSet; retrying", "set", set.Name)
				retry = time.After(setRetry)
			} else {
				r.planner.HubChanged()
			}
		}
	}, setStatusPace)
}

func statusOf(set *hubclient.Set, u planner.Usage) v1alpha1.OverrideSetStatus {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonOverridesApplied,
		ObservedGeneration: set.Generation, Message: fmt.Sprintf("Its rules match objects in %d of the %d works that it selects", len(u.Works), u.Selected),
	}
	switch {
	case u.Set.Err != nil:
		u.Failures = []string{u.Set.Err.Error()}
	case u.Selected == 0:
		ready.Message = "It selects no work"
	case len(u.Unmatched) > 0:
		ready.Message += ". Matched no object: " + health.Summarize(u.Unmatched)
	}
	if len(u.Failures) > 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1alpha1.ReasonOverrideFailed, health.Summarize(u.Failures)
	}
	status := v1alpha1.OverrideSetStatus{Conditions: slices.Clone(set.Status.Conditions), MatchedWorks: int32(len(u.Works)), UnmatchedRules: u.Unmatched}
	for _, work := range u.Works[:min(len(u.Works), worksListed)] {
		status.Works = append(status.Works, v1alpha1.WorkMatch{Name: work.Name, Rules: work.Rules[:min(len(work.Rules), rulesListed)]})
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}
