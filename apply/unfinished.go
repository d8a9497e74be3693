package apply

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/apply/statefulset"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// unfinishedRecreation deals with a StatefulSet that is released in the middle of its recreation. It puts the old one back, so
// that the pods and ControllerRevisions share its fate by the usual rules. OCM's default rights allow no other way to
// delete a ControllerRevision.
type unfinishedRecreation struct{ *pass }

func (u unfinishedRecreation) recorded(key manifest.Key) bool {
	return u.pending.State(key).Recreation.Outline != ""
}

// applies reports whether the old StatefulSet has been deleted, and no new one created.
func (u unfinishedRecreation) applies(key manifest.Key, live *unstructured.Unstructured) bool {
	return u.recorded(key) && (live == nil || live.GetUID() == u.pending.State(key).Recreation.UID && live.GetDeletionTimestamp() != nil)
}

// noteMarks records a mark to keep that somebody has put on the old StatefulSet since its deletion began.
func (u unfinishedRecreation) noteMarks(key manifest.Key, live *unstructured.Unstructured) {
	if !u.applies(key, live) || manifest.KeepOf(live.GetLabels(), live.GetAnnotations()) != manifest.KeepAlways {
		return
	}
	if outline, err := statefulset.Outline(live); err == nil && outline != u.pending.State(key).Recreation.Outline {
		u.pending.Update(key, func(state *inventory.ObjectState) { state.Recreation.Outline = outline })
	}
}

// outline returns the old StatefulSet without its pod template, which is enough to decide its fate.
func (u unfinishedRecreation) outline(key manifest.Key) (*unstructured.Unstructured, error) {
	state := u.pending.State(key)
	set, err := statefulset.FromOutline(state.Recreation.Outline)
	if err == nil && !state.Orphan {
		set.SetOwnerReferences([]metav1.OwnerReference{u.pending.Saved.Owner()})
	}
	return set, err
}

// awaitOld is the fate of the old StatefulSet until it is gone. It isn't Terminating, since its pods may yet stay.
func awaitOld(live *unstructured.Unstructured) prune.Fate {
	return prune.Fate{Action: prune.Wait, Reason: "was being recreated, and is released once the old one is gone" + prune.Finalizers(live)}
}

// restore creates the old StatefulSet again. It returns nil if there is nothing for that to adopt.
func (u unfinishedRecreation) restore(ctx context.Context, ref spoke.Ref) (*unstructured.Unstructured, error) {
	outline, err := u.outline(ref.Key)
	if err != nil {
		return nil, err
	}
	orphans, err := namespaceReader{u.Spoke, ref.Namespace}.orphansOf(ctx, outline)
	if err != nil {
		return nil, err
	}
	set, err := orphans.Restore(outline)
	if set == nil || err != nil {
		return nil, err
	}
	u.pending.Items[ref.Key] = inventory.Item{Version: ref.Version}
	if err := u.pending.Save(ctx); err != nil {
		return nil, err
	}
	live, err := u.Spoke.Create(ctx, ref, set)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, nil
	}
	if err != nil {
		return nil, plainError("it can't be restored for the pods of its unfinished recreation (to go on without it, delete those and its ControllerRevisions): " +
			describe(ref.Key, err, set))
	}
	u.pending.Items[ref.Key] = inventory.Item{Version: ref.Version, UID: live.GetUID()}
	return live, nil
}

// unadopted names a pod or ControllerRevision that deleting a new StatefulSet would leave behind, or returns "".
func (u unfinishedRecreation) unadopted(ctx context.Context, key manifest.Key, live *unstructured.Unstructured) (string, error) {
	observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if !isStatefulSet(key) || u.dryRun() || observed > 0 && !u.recorded(key) {
		return "", nil
	}
	orphans, err := namespaceReader{u.Spoke, key.Namespace}.orphansOf(ctx, live)
	if spoke.Inaccessible(err) {
		return "", nil
	}
	return orphans.First(), err
}

func (r namespaceReader) orphansOf(ctx context.Context, object *unstructured.Unstructured) (none statefulset.Orphans, _ error) {
	set, err := asStatefulSet(object)
	if err != nil {
		return none, err
	}
	pods, err := r.pods(ctx, set.Spec.Selector)
	if err != nil {
		return none, err
	}
	selector, _ := metav1.LabelSelectorAsSelector(set.Spec.Selector) // it has served for the pods
	revisions, err := spoke.ListAs[appsv1.ControllerRevision](ctx, r.objects, r.ref(appsv1.GroupName, "controllerrevisions", ""), selector.String())
	if spoke.Inaccessible(err) {
		// The controller adopts the revisions before the pods, so the pods stand for both.
		err = nil
	}
	return statefulset.OrphansOf(set, pods, revisions), err
}
