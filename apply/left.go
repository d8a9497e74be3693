package apply

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// leave gives up an object in one write, which also marks it for an admin to find.
func (r *releaser) leave(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, owners []metav1.OwnerReference, reason string) error {
	object, message := live.DeepCopy(), ref.Key.String()+" "+reason
	object.SetOwnerReferences(owners)
	additions{
		labels:      map[string]string{v1alpha1.LeftLabel: "true"},
		annotations: map[string]string{v1alpha1.LeftReasonKey: message},
	}.addTo(object)
	if _, err := r.Spoke.UpdateMetadata(ctx, ref, object, "ownerReferences", "labels", "annotations"); err != nil {
		return err
	}
	r.Left = append(r.Left, message)
	r.event(live, corev1.EventTypeWarning, "DataKept", "%s", message)
	return nil
}

// unmarkLeft removes the marks from an object that was left and that this work has adopted. An object that
// still has them could be taken for one that nobody needs, so the work is no success until they are gone.
func (p *pass) unmarkLeft(ctx context.Context, t *target) {
	if !t.claimed || t.Outcome != health.Applied || t.Live == nil || t.Remembered || !prune.WasLeft(t.Live.GetLabels()) {
		return
	}
	if _, paused := pauseOf(t.Live, time.Now()); paused || p.statesLeft(t) {
		return
	}
	defer p.lock(t.Key)()
	live, err := p.Spoke.RemoveKeys(ctx, t.ref, t.Live, v1alpha1.LeftLabel, v1alpha1.LeftReasonKey)
	if err != nil {
		p.Again(releaseRetry)
		p.trouble(t.Key, health.Concern{State: health.Progressing, Message: t.Key.String() + " keeps the label " + v1alpha1.LeftLabel + ": " + explain(t, err)})
		return
	}
	t.Live = live
}

// statesLeft reports whether the manifest itself has the label, as one does that was exported from a left object.
func (p *pass) statesLeft(t *target) bool {
	want, err := parse(t.rendered)
	return err == nil && prune.WasLeft(want.GetLabels())
}
