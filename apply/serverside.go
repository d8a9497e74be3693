package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/ignore"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// selectorBudget is how long the ignoreFields selectors of one pass may run together.
const selectorBudget = 10 * time.Second

// serverSide is the ServerSideApply strategy.
type serverSide struct {
	*pass
	added additions
}

// variants are a manifest with more and more of its ignored fields left out.
type variants struct {
	// full creates the object, changed follows a change of the manifest, and steady repairs drift.
	full, changed, steady *unstructured.Unstructured
}

func (s *serverSide) plan(ctx context.Context, t *target) (*change, error) {
	manager := t.options.ServerSideApply.FieldManager
	if !strings.HasPrefix(manager, workv1.DefaultFieldManager) {
		return nil, plainError(fmt.Sprintf("the field manager %q must start with %s", manager, workv1.DefaultFieldManager))
	}
	want, err := s.variantsOf(ctx, t)
	if err != nil {
		return nil, err
	}
	if t.Live == nil {
		carryOver(want.full, s.pending.State(t.Key).Recreation)
		return &change{
			Difference: fields.Difference{Fingerprint: "absent"}, revised: true,
			send: func(ctx context.Context) (*unstructured.Unstructured, error) { return s.apply(ctx, t, want.full, nil) },
		}, nil
	}
	base := want.steady
	hash, _ := annotation(want.full, workv1.ManifestConfigSpecHashAnnotationKey)
	if liveHash, _ := annotation(t.Live, workv1.ManifestConfigSpecHashAnnotationKey); s.isWinner(t) && liveHash != hash ||
		!s.isWinner(t) && !carries(t.Live, s.added) {
		base = want.changed
	}
	object, migrated, err := fields.Take(t.Live, s.migration(t), fields.Removal{
		Manager: manager, Full: want.full, Enforced: base, Ignoring: len(t.options.ServerSideApply.IgnoreFields) > 0, Conflicting: t.conflicting,
	})
	if err != nil {
		return nil, err
	}
	inherited := object != t.Live
	retainable := want.full
	if isStatefulSet(t.Key) && s.pools.familyOf(t.Key) != nil && statedReplicas(retainable) == nil {
		// The server would answer replicas that are no longer stated by removing all pods of the pool but one.
		retainable = retainable.DeepCopy()
		_ = unstructured.SetNestedField(retainable.Object, replicasOf(object), "spec", "replicas") // the server names a malformed spec
	}
	config, err := fields.Retain(retainable, base, object, manager)
	if err != nil {
		return nil, err
	}
	config, platform := config.DeepCopy(), platformOf(t, s.added)
	ceded, err := fields.Cede(config, object, platform)
	if err != nil {
		return nil, err
	}
	t.memory.remember(platform, ceded)
	difference, err := fields.Compare(config, t.Live)
	if err != nil {
		return nil, err
	}
	if difference.Fingerprint == "" && !inherited {
		return s.owners.planOwnersOnly(ctx, t)
	}
	if inherited {
		difference.Fingerprint += "inherited"
	}
	replicas := statedReplicas(config)
	if replicas != nil && *replicas != replicasOf(object) && !t.options.ServerSideApply.Force && fields.ReplicasConflict(object, manager) {
		replicas = nil
	}
	return &change{
		Difference: difference, stated: config, replicas: replicas, revised: !carries(t.Live, s.added) || migrated || t.restartMark() != "",
		send: func(ctx context.Context) (*unstructured.Unstructured, error) {
			if inherited {
				if object, err = s.Spoke.UpdateMetadata(ctx, t.ref, object, "managedFields"); err != nil {
					return nil, err
				}
				t.Live = object
			}
			return s.apply(ctx, t, config, object)
		},
	}, nil
}

func (s *serverSide) isWinner(t *target) bool { return t.settlement.Winner.Work == s.work.Name }

func (s *serverSide) variantsOf(ctx context.Context, t *target) (v variants, err error) {
	if v.full, err = parse(t.rendered); err != nil {
		return v, err
	}
	dropNullTimestamps(v.full.Object)
	ignored := t.options.ServerSideApply.IgnoreFields
	if v.changed, err = s.strip(ctx, v.full, ignored, workv1.IgnoreFieldsConditionOnSpokePresent); err != nil {
		return v, err
	}
	if v.steady, err = s.strip(ctx, v.changed, ignored, workv1.IgnoreFieldsConditionOnSpokeChange); err != nil {
		return v, err
	}
	var hash additions
	// There is only one such annotation, and managers that coexist would fight over it.
	if len(ignored) > 0 && s.isWinner(t) {
		hash.annotations = map[string]string{workv1.ManifestConfigSpecHashAnnotationKey: ignore.Hash(v.changed)}
	}
	for _, object := range []*unstructured.Unstructured{v.full, v.changed, v.steady} {
		if t.Key.Is("secrets") {
			if err := foldStringData(object.Object); err != nil {
				return v, err
			}
		}
		s.added.addTo(object)
		hash.addTo(object)
		s.markTemplate(t, object)
		withoutRemovals(object)
	}
	return v, nil
}

// strip keeps a work with many slow selectors from occupying a worker for long.
func (s *serverSide) strip(ctx context.Context, object *unstructured.Unstructured, ignored []workv1.IgnoreField,
	condition workv1.IgnoreFieldsCondition,
) (*unstructured.Unstructured, error) {
	if len(ignored) == 0 {
		return object.DeepCopy(), nil
	}
	if s.selectorTime >= selectorBudget {
		return nil, plainError(fmt.Sprintf("the work's ignoreFields selectors together ran for more than the limit of %s; it is tried again", selectorBudget))
	}
	began := s.Clock.Now()
	defer func() { s.selectorTime += s.Clock.Since(began) }()
	return ignore.Strip(ctx, object, ignored, condition)
}

func (s *serverSide) migration(t *target) fields.Migration {
	migration := fields.Migration{Manager: t.options.ServerSideApply.FieldManager}
	if !s.isWinner(t) {
		return migration
	}
	migration.Winner, migration.Annotations = true, append(trackingKeys(), workv1.ManifestConfigSpecHashAnnotationKey)
	for _, rival := range t.settlement.Rivals {
		if standing := t.settlement.Standings[rival.Work]; standing == tier.Coexists {
			migration.Active = append(migration.Active, rival.Manager)
		} else {
			migration.Displaced = append(migration.Displaced, rival.Manager)
		}
	}
	return migration
}

// apply sends the owners along, so that the object never exists without them. It states those of
// other works too: one of them may have been applied under the same manager.
func (s *serverSide) apply(ctx context.Context, t *target, config, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	config = config.DeepCopy()
	owners, _ := s.owners.of(t)
	owners = slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool { return !isWork(o) })
	owners = slices.Concat(slices.DeleteFunc(config.GetOwnerReferences(), isWork), owners)
	if len(owners) > 0 {
		config.SetOwnerReferences(owners)
	}
	if live != nil {
		config.SetResourceVersion(live.GetResourceVersion())
	}
	applied, err := s.Spoke.Apply(ctx, t.ref, config, t.options.ServerSideApply.FieldManager, t.options.ServerSideApply.Force)
	if err != nil {
		return nil, err
	}
	// Leaving an owner out removes it only if no other manager has stated it.
	return s.owners.set(ctx, t.ref, applied, !t.options.Orphan)
}

// dropNullTimestamps removes what Go programs leave in nested metadata, and the server refuses in an apply.
func dropNullTimestamps(value any) {
	switch value := value.(type) {
	case map[string]any:
		if metadata, isMap := value["metadata"].(map[string]any); isMap && metadata["creationTimestamp"] == nil {
			delete(metadata, "creationTimestamp")
		}
		for _, child := range value {
			dropNullTimestamps(child)
		}
	case []any:
		for _, child := range value {
			dropNullTimestamps(child)
		}
	}
}
