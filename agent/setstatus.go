package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/render"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/hubclient"
)

const (
	// worksListed bounds a set's status. MatchedWorks counts them all.
	worksListed   = 50
	rulesListed   = 64
	setStatusPace = 200 * time.Millisecond
	setRetry      = 10 * time.Second
)

// reportSets keeps the status of the sets on the hub, until the context ends.
func (a *Agent) reportSets(ctx context.Context) {
	var retry <-chan time.Time
	for sleep(ctx, setStatusPace) {
		select {
		case <-ctx.Done():
		case <-a.planner.reportDue:
		case <-retry:
		}
		retry = nil
		for set, status := range a.planner.setStatuses() {
			if equality.Semantic.DeepEqual(set.Status, status) || ctx.Err() != nil {
				continue
			}
			if err := a.hub.WriteSetStatus(ctx, set, status); err != nil && ctx.Err() == nil {
				a.log.Error(err, "Cannot report on an OverrideSet; retrying", "set", set.Name)
				retry = time.After(setRetry)
			} else {
				a.planner.touchHub()
			}
		}
	}
}

// usage is what a set does across all works.
type usage struct {
	selected  int
	works     []v1alpha1.WorkMatch
	unmatched []string
	matched   map[string]bool
	failures  []string
}

func (p *planner) usageOf(set *render.Set) usage {
	u := usage{matched: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(p.plans)) {
		plan := p.plans[name]
		if cause, bySet := errors.AsType[*render.SetError](plan.hold); bySet && cause.Set == set.ID {
			u.failures = append(u.failures, fmt.Sprintf("work %s: %v", name, cause))
		}
		if plan.work == nil || !set.Selects(plan.work) {
			continue
		}
		if u.selected++; plan.rendered == nil {
			continue
		}
		for _, use := range plan.rendered.Sets {
			if use.ID != set.ID {
				continue
			}
			if len(use.Matched) > 0 {
				u.works = append(u.works, v1alpha1.WorkMatch{Name: name, Rules: use.Matched[:min(len(use.Matched), rulesListed)]})
			}
			for _, rule := range use.Matched {
				u.matched[rule] = true
			}
			u.unmatched = append(u.unmatched, use.Unmatched...)
		}
	}
	slices.Sort(u.unmatched)
	u.unmatched = slices.DeleteFunc(slices.Compact(u.unmatched), func(rule string) bool { return u.matched[rule] })
	return u
}

func (p *planner) setStatuses() map[*hubclient.Set]v1alpha1.OverrideSetStatus {
	p.refresh()
	p.mu.Lock()
	defer p.mu.Unlock()
	statuses := map[*hubclient.Set]v1alpha1.OverrideSetStatus{}
	for _, set := range p.view.hubSets {
		if p.view.connected {
			statuses[set.source] = statusOf(set, p.usageOf(set.compiled))
		}
	}
	return statuses
}

func statusOf(set hubSet, u usage) v1alpha1.OverrideSetStatus {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonOverridesApplied,
		ObservedGeneration: set.source.Generation, Message: fmt.Sprintf("Its rules match objects in %d of the %d works that it selects", len(u.works), u.selected),
	}
	switch {
	case set.compiled.Err != nil:
		u.failures = []string{set.compiled.Err.Error()}
	case u.selected == 0:
		ready.Message = "It selects no work"
	case len(u.unmatched) > 0:
		ready.Message += ". Matched no object: " + health.Summarize(u.unmatched)
	}
	if len(u.failures) > 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1alpha1.ReasonOverrideFailed, health.Summarize(u.failures)
	}
	status := v1alpha1.OverrideSetStatus{
		Conditions: slices.Clone(set.source.Status.Conditions), MatchedWorks: int32(len(u.works)),
		Works: u.works[:min(len(u.works), worksListed)], UnmatchedRules: u.unmatched,
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}
