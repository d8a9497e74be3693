package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	kindPatience = 5 * time.Second
	kindPoll     = 50 * time.Millisecond
)

// rank puts prerequisites first. It is OCM's order, except that roles come before their bindings.
func rank(key manifest.Key) int {
	switch key.Resource {
	case "priorityclasses", "namespaces", "customresourcedefinitions", "storageclasses", "persistentvolumes":
		return 0
	case "clusterroles", "roles":
		return 1
	case "clusterrolebindings", "rolebindings":
		return 2
	case "networkpolicies", "resourcequotas", "limitranges", "poddisruptionbudgets", "serviceaccounts":
		return 3
	case "secrets", "configmaps", "persistentvolumeclaims":
		return 4
	case "services":
		return 5
	case "daemonsets", "pods", "replicationcontrollers", "replicasets", "deployments",
		"horizontalpodautoscalers", "statefulsets", "jobs", "cronjobs":
		return 6
	case "apiservices", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
		"validatingadmissionpolicies", "validatingadmissionpolicybindings":
		return 7
	}
	return 8
}

// inApplyOrder puts a pool that shrinks after the pools that it waits for.
func inApplyOrder(targets []*target, shrinks func(*target) bool) []*target {
	place := func(t *target) int {
		if shrinks(t) {
			return 2*rank(t.Key) + 1
		}
		return 2 * rank(t.Key)
	}
	ordered := slices.Clone(targets)
	slices.SortStableFunc(ordered, func(a, b *target) int { return cmp.Compare(place(a), place(b)) })
	return ordered
}

// awaitKind gives a CRD of the same work a moment to be served, so that one pass applies both it and
// its resources.
func (s syncer) awaitKind(ctx context.Context, t *target) error {
	kind := t.rendered.Kind
	if _, _, served := s.Kinds.Resolve(kind); served {
		return nil
	}
	crd := s.byKey[t.Key.CRD()]
	patience := time.Duration(0)
	if crd != nil && crd.Outcome == health.Applied {
		patience = kindPatience - s.Clock.Since(crd.memory.written)
	}
	err := wait.PollUntilContextTimeout(ctx, kindPoll, max(patience, 0), true, func(context.Context) (bool, error) {
		_ = s.Kinds.Lookup(ctx, kind.GroupVersion()) // a kind that can't be looked up isn't served yet
		_, _, served := s.Kinds.Resolve(kind)
		return served, nil
	})
	t.HasStatus = s.Kinds.HasStatus(kind)
	if err != nil {
		s.Requeue.Within(kindPatience)
		return &render.UnknownKindError{Kind: kind}
	}
	return nil
}
