package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

func (s *replicaSet) hasFinalizer() bool {
	return slices.Contains(s.Finalizers, workv1alpha1.ManifestWorkReplicaSetFinalizer)
}

func (s *replicaSet) markerName() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.MarkerName()}
}

// addFinalizer comes after the marker, because the hub deletes no work of a set that lacks the finalizer.
func (p *pass) addFinalizer(ctx context.Context) error {
	if err := p.decisions.unreadable(); err != nil {
		return err
	}
	if err := p.ensureMarker(ctx); err != nil {
		return err
	}
	return p.setFinalizers(ctx, append(slices.Clone(p.set.Finalizers), workv1alpha1.ManifestWorkReplicaSetFinalizer))
}

// ensureMarker creates the set's orphan marker, or takes over the one that an earlier set of this name left.
func (p *pass) ensureMarker(ctx context.Context) error {
	stored, presence := p.decisions.Get(p.set.markerName())
	if presence == mirror.Unknown || presence == mirror.Present && p.set.Owns(stored) {
		return nil
	}
	// The garbage collector may have just removed the owner, for a deletion that the mirror has yet to see.
	if err := p.confirmSet(ctx); err != nil {
		return err
	}
	wanted := p.set.Marker()
	if presence == mirror.Absent {
		_, err := p.decisions.create(ctx, nameOf(wanted), wanted)
		return err
	}
	_, err := p.decisions.patch(ctx, stored, []kube.Change{
		kube.Put("/metadata/labels", wanted.Labels), kube.Put("/metadata/annotations", wanted.Annotations), kube.Put("/metadata/ownerReferences", wanted.OwnerReferences),
	})
	return err
}

// finalize lets a deleted set go, with or without its works.
func (p *pass) finalize(ctx context.Context) (time.Time, error) {
	if !p.set.hasFinalizer() {
		return time.Time{}, nil
	}
	marker, err := p.liveMarker(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if p.set.Orphans(marker) {
		return time.Time{}, p.orphanWorks(ctx, marker)
	}
	return p.deleteWorks(ctx)
}

// liveMarker asks the server itself, since the mirror may not show yet what the garbage collector did. It returns
// nil if there is no marker.
func (p *pass) liveMarker(ctx context.Context) (*clusterv1beta1.PlacementDecision, error) {
	markers, err := p.decisions.fetch(ctx, p.set.Namespace, rollout.MarkerLabel+"="+p.set.Owner)
	for _, marker := range markers {
		if marker.Name == p.set.MarkerName() {
			return marker, nil
		}
	}
	return nil, err
}

// orphanWorks deletes the marker, which has lost its owner. It first annotates the set to say that the works stay:
// after a crash, a set with neither marker nor annotation would have its works deleted.
func (p *pass) orphanWorks(ctx context.Context, marker *clusterv1beta1.PlacementDecision) error {
	if uid := string(p.set.UID); p.set.Annotations[rollout.OrphanedAnnotation] != uid {
		return p.sets.annotate(ctx, p.set, rollout.OrphanedAnnotation, uid)
	}
	if marker != nil {
		if err := p.decisions.delete(ctx, marker); err != nil {
			return err
		}
	}
	if err := p.state.history.clear(ctx, p.set); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if err := p.removeFinalizer(ctx); err != nil {
		return err
	}
	p.log.Info("Set deleted; its works are orphaned", "set", nameOf(p.set).String())
	return nil
}

// deleteWorks lets the set go as soon as its works are being deleted or, under Foreground, once they are gone.
func (p *pass) deleteWorks(ctx context.Context) (time.Time, error) {
	works := p.worksOf(p.set)
	if !slices.ContainsFunc(works, p.blocksDeletion) {
		// A work that the mirror has yet to see would be left behind for good.
		var err error
		if works, err = p.works.fetch(ctx, "", rollout.WorkSelector(p.set.Namespace, p.set.Name)); err != nil {
			return time.Time{}, err
		}
	}
	if !slices.ContainsFunc(works, p.blocksDeletion) {
		return time.Time{}, p.removeFinalizer(ctx)
	}
	living := slices.DeleteFunc(slices.Clone(works), func(w *rollout.Work) bool { return w.DeletionTimestamp != nil })
	if len(living) > 0 {
		// The cached set may predate OrphanedAnnotation while the marker is already gone. That would look like an ordinary deletion.
		if err := p.confirmSet(ctx); err != nil {
			return time.Time{}, err
		}
	}
	failed := each(limited(living), func(w *rollout.Work) error { return p.writer.remove(ctx, w) })
	if len(living) > 0 && failed == nil {
		return time.Now().Add(debounce), nil
	}
	next, err := p.status.write(ctx, p.set.Deleting(works, p.clock.now()))
	return next, cmp.Or(failed, err)
}

func (p *pass) blocksDeletion(w *rollout.Work) bool {
	return w.DeletionTimestamp == nil || p.set.Spec.CascadeDeletionPolicy == workv1alpha1.Foreground
}

func (p *pass) removeFinalizer(ctx context.Context) error {
	return p.setFinalizers(ctx, slices.DeleteFunc(slices.Clone(p.set.Finalizers), func(finalizer string) bool {
		return finalizer == workv1alpha1.ManifestWorkReplicaSetFinalizer
	}))
}

func (p *pass) setFinalizers(ctx context.Context, finalizers []string) error {
	_, err := p.sets.patch(ctx, p.set, []kube.Change{kube.Put("/metadata/finalizers", finalizers)})
	return err
}
