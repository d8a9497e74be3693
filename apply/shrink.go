package apply

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/statefulset"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// shrinker takes pods away from one pool of a StatefulSet, one at a time. It decides each step from the
// cluster alone, so a restart or a reverted move needs no record.
type shrinker struct {
	*pass
	ref  spoke.Ref
	live *unstructured.Unstructured
	set  *appsv1.StatefulSet
}

func newShrinker(p *pass, key manifest.Key, live *unstructured.Unstructured) (*shrinker, error) {
	set, err := asStatefulSet(live)
	return &shrinker{pass: p, ref: spoke.Ref{Key: key, Version: live.GroupVersionKind().Version}, live: live, set: set}, err
}

// shrinkFirst brings a rendered pool down to the replicas that its strategy is about to write. It reports
// whether that write must wait: a new pod template would replace pods while others are being removed.
func shrinkFirst(ctx context.Context, p *pass, t *target, strategy strategy) (waits bool, err error) {
	_, paused := p.pauseOf(t)
	if !isStatefulSet(t.Key) || t.Live == nil || paused || p.pools.familyOf(t.Key) == nil {
		return false, nil
	}
	s, err := newShrinker(p, t.Key, t.Live)
	if err != nil || !p.pools.shrinks(t) && !statefulset.HasSurplus(s.set) {
		return false, err
	}
	change, err := strategy.plan(ctx, t)
	if err != nil || change == nil || change.replicas == nil {
		return false, err
	}
	want, has := int32(*change.replicas), statefulset.Replicas(s.set)
	assessment := health.Assessment{State: health.Progressing}
	switch {
	case want < 0:
		return false, nil // the server will say so
	case want < has:
		assessment, err = s.shrinkTo(ctx, want, asksToDeleteClaims(t))
		t.Live = s.live
	case want == has && change.revised && statefulset.HasSurplus(s.set) && s.set.Status.ReadyReplicas >= has && !p.dryRun():
		// A pool with a pod that isn't ready is written at once, since the revision may be the cure.
		assessment.Message = t.Key.String() + " gets the rest of the revision once " + statefulset.SettlesOnce(s.set)
	default:
		return false, nil
	}
	if err == nil {
		// The work stays Applied, or an OCM hub wouldn't count it as failed when the new pool does.
		p.assess(t.Key, assessment)
	}
	return true, err
}

// asksToDeleteClaims reports whether the manifest itself has a scale-down delete claims. A pool's never does.
func asksToDeleteClaims(t *target) bool {
	want, err := parse(t.rendered)
	if err != nil {
		return false
	}
	set, err := asStatefulSet(want)
	return err == nil && statefulset.DeletesScaledClaims(set)
}

// shrinkTo takes the next step if it may, and says what the pool waits for then.
func (s *shrinker) shrinkTo(ctx context.Context, want int32, mayDeleteClaims bool) (health.Assessment, error) {
	if statefulset.DeletesScaledClaims(s.set) && !mayDeleteClaims {
		return health.Assessment{State: health.Degraded, Message: s.ref.String() +
			" does not shrink: its claim retention policy is Delete; set that to Retain first, with the replicas unchanged"}, nil
	}
	next := max(statefulset.Replicas(s.set)-1, want)
	waitsFor, err := s.waitsFor(ctx)
	if err != nil {
		return health.Assessment{}, err
	}
	if waitsFor == "" {
		if statefulset.Stalled(s.set) || s.dryRun() {
			next = want
		}
		if err := s.scale(ctx, next, want); err != nil {
			return health.Assessment{}, err
		}
		waitsFor = statefulset.SettlesOnce(s.set)
	}
	return health.Assessment{State: health.Progressing, Message: fmt.Sprintf("%s shrinks once %s (replicas: %d, going to %d)",
		s.ref, waitsFor, statefulset.Replicas(s.set), want)}, nil
}

// waitsFor says, as a clause, what must happen before the next step, or returns "". What the watch can
// tell comes first, so that a pool which waits for another sends no request.
func (s *shrinker) waitsFor(ctx context.Context) (string, error) {
	if pools := s.pools.awaitedBy(s.ref.Key); pools != "" {
		return pools, nil
	}
	if !statefulset.Stalled(s.set) && !s.dryRun() {
		waitsFor, err := s.waitsForPods(ctx)
		if err != nil || waitsFor != "" {
			return waitsFor, err
		}
	}
	if !s.Claims.AwaitRendered(ctx, s.work.Name) || !s.Claims.IsLatest(s.work.ManifestWork, s.work.Revision) {
		s.Requeue.Within(statefulPoll)
		return "the work's latest change is rendered", nil
	}
	return "", nil
}

func (s *shrinker) waitsForPods(ctx context.Context) (string, error) {
	if waitsFor := statefulset.SettlesOnce(s.set); waitsFor != "" {
		return waitsFor, nil
	}
	waitsFor, err := s.waitsForOtherPools(ctx)
	if err != nil || waitsFor != "" {
		return waitsFor, err
	}
	reader := namespaceReader{s.Spoke, s.ref.Namespace}
	pods, err := reader.podsOf(ctx, s.set)
	last := statefulset.LastPod(s.set, pods)
	if err != nil || last == nil {
		return "", err
	}
	budgets, err := reader.budgetsOf(ctx, last)
	if err != nil {
		return "", err
	}
	waitsFor = statefulset.RemovalWaitsFor(s.set, pods, budgets)
	if waitsFor != "" {
		s.Requeue.Within(statefulPoll)
	}
	return waitsFor, nil
}

// waitsForOtherPools keeps pools that shrink together from each losing a pod at the same time.
func (s *shrinker) waitsForOtherPools(ctx context.Context) (string, error) {
	for _, ref := range s.pools.familyOf(s.ref.Key).refs() {
		live, err := s.Spoke.Get(ctx, ref)
		if err != nil {
			return "", err
		}
		if live == nil || ref.Key == s.ref.Key {
			continue
		}
		other, err := asStatefulSet(live)
		if err != nil {
			return "", err
		}
		if waitsFor := statefulset.SettlesOnce(other); waitsFor != "" && !statefulset.Stalled(other) {
			return waitsFor, nil
		}
	}
	return "", nil
}

// scale writes the replicas and nothing else of the revision. Under Update it notes where they are headed,
// so that a revert counts as a change of the manifest's number, and not as drift.
func (s *shrinker) scale(ctx context.Context, replicas, want int32) error {
	metadata := map[string]any{"uid": s.live.GetUID(), "resourceVersion": s.live.GetResourceVersion()}
	if _, recorded := annotation(s.live, replicasAnnotation); recorded {
		metadata["annotations"] = map[string]any{replicasAnnotation: strconv.Itoa(int(want))}
	}
	began := s.Clock.Now()
	live, err := s.Spoke.Patch(ctx, s.ref, map[string]any{"metadata": metadata, "spec": map[string]any{"replicas": replicas}})
	s.Writes = append(s.Writes, s.Clock.Since(began))
	if err != nil {
		return fmt.Errorf("scale to %d replicas: %w", replicas, err)
	}
	s.live = live
	s.set, err = asStatefulSet(live)
	return err
}

// retire empties a pool that is no longer rendered, and reports whether it must stay for now.
func (s *shrinker) retire(ctx context.Context) (health.Assessment, bool, error) {
	waiting := health.Assessment{State: health.Progressing}
	switch {
	case statefulset.Stalled(s.set):
		return health.Assessment{}, false, nil
	case statefulset.Replicas(s.set) == 0:
		waitsFor := statefulset.SettlesOnce(s.set)
		waiting.Message = s.ref.String() + " goes once " + waitsFor
		return waiting, waitsFor != "" && !s.dryRun(), nil
	}
	assessment, err := s.shrinkTo(ctx, 0, false)
	return assessment, true, err
}
