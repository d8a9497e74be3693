package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

const (
	// statusInterval spaces the status writes that bring only new counts and messages.
	statusInterval = time.Second
	// settling is how long a placement may be undecided, as it is at every change, before a status says so.
	settling = 2 * time.Second
)

// report returns when to come back, if it puts the write off or the placements are in flux.
func (p *pass) report(ctx context.Context, plan *rollout.Plan) (time.Time, error) {
	now, m := time.Now(), p.memory
	var recheck time.Time
	if slices.ContainsFunc(plan.Placements, func(planned *rollout.Placement) bool { return errors.Is(planned.Err, placement.ErrUndecided) }) {
		// The fleet may change back, and then no decision is written that would queue the set.
		m.undecided, recheck = cmp.Or(m.undecided, now), now.Add(settling)
		if end := m.undecided.Add(settling); now.Before(end) {
			return end, nil
		}
	} else {
		m.undecided = time.Time{}
	}
	if news := string(plan.Phase) + " " + p.set.Revision; news != m.announced {
		m.announced = news
		p.log.Info("Rollout", "set", nameOf(p.set).String(), "revision", p.set.Revision, "phase", plan.Phase)
	}
	next, err := p.writeStatus(ctx, plan.Status(now))
	return earliest(next, recheck), err
}

func (p *pass) writeStatus(ctx context.Context, status workv1alpha1.ManifestWorkReplicaSetStatus) (time.Time, error) {
	if equality.Semantic.DeepEqual(p.set.Status, status) {
		return time.Time{}, nil
	}
	sameVerdicts := slices.EqualFunc(p.set.Status.Conditions, status.Conditions, func(a, b metav1.Condition) bool {
		return a.Reason == b.Reason && a.ObservedGeneration == b.ObservedGeneration
	})
	if due := p.memory.reported.Add(statusInterval); sameVerdicts && time.Now().Before(due) {
		return due, nil
	}
	p.memory.reported = time.Now()
	_, err := p.sets.writeStatus(ctx, p.set, status)
	return time.Time{}, err
}
