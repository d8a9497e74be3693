package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/apply/statefulset"
	"github.com/bespoke-agent/bespoke/internal/inspect"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// recreator answers an update that the server found invalid. If the manifest allows it, and is valid as
// a new object, the fault lies with a field that may not change: the object is then deleted, to be
// created anew.
type recreator struct {
	*pass
	target *target
	// cause is the server's refusal of the update.
	cause error
	// want is the manifest, and enforced the same without its ignored fields.
	want, enforced *unstructured.Unstructured
	// keeper is nil unless the object is a StatefulSet.
	keeper *podKeeper
}

// recreate returns errStale once it has deleted the object, and otherwise why it hasn't.
func recreate(ctx context.Context, p *pass, t *target, update *change, cause error, repair bool) error {
	if !spoke.BlamesFields(cause) || t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly {
		return cause
	}
	r, err := newRecreator(ctx, p, t, cause)
	if inconclusive(t, err) {
		return err
	} else if err != nil {
		return cause
	}
	if err := r.checkPolicy(repair); err != nil {
		return err
	}
	if err := r.checkDeletion(ctx); err != nil {
		return err
	}
	kept := ""
	if r.keeper != nil {
		kept = ", and kept its pods and claims"
		err = r.keeper.deleteSet(ctx, r.want, update)
	} else {
		_, err = p.Spoke.Delete(ctx, t.ref, t.Live)
	}
	if err != nil {
		return err
	}
	p.event(t.Live, corev1.EventTypeNormal, "Recreated", "Work %s deleted the object to change an immutable field%s", p.work.Name, kept)
	return errStale
}

func newRecreator(ctx context.Context, p *pass, t *target, cause error) (*recreator, error) {
	want, err := desired(t, additions{})
	if err != nil {
		return nil, err
	}
	want.SetOwnerReferences(nil)
	p.markTemplate(t, want)
	r := &recreator{pass: p, target: t, cause: cause, want: withoutRemovals(want), enforced: want}
	if t.options.Strategy == workv1.UpdateStrategyTypeServerSideApply {
		variants, err := (&serverSide{pass: p}).variantsOf(ctx, t)
		if err != nil {
			return nil, err
		}
		r.enforced = variants.steady
	}
	if isStatefulSet(t.Key) {
		r.keeper, err = newPodKeeper(p, t, want)
	}
	return r, err
}

// checkPolicy returns nil if the manifest asks for a recreation, or needn't ask.
func (r *recreator) checkPolicy(repair bool) error {
	t := r.target
	policy, _ := annotation(r.want, v1alpha1.OnImmutableKey)
	asOCM := t.options.Strategy == workv1.UpdateStrategyTypeUpdate &&
		(t.Key.Is("secrets") || t.Key.Is("storageclasses.storage.k8s.io") || t.Key.Is("csidrivers.storage.k8s.io"))
	switch {
	case policy != v1alpha1.OnImmutableRecreate && policy != "":
		return annotate(r.cause, fmt.Sprintf("%s must be %q, not %q", v1alpha1.OnImmutableKey, v1alpha1.OnImmutableRecreate, policy))
	case asOCM, policy != "" && !repair:
		return nil
	case repair || r.keeper == nil || !statefulset.OnlyResized(r.keeper.want, r.keeper.live):
		return r.cause
	}
	// A new size needs no annotation as long as the recreation restarts no pod.
	added, err := fields.AddedToTemplate(r.enforced, t.Live)
	if err != nil || len(added) == 0 {
		return err
	}
	return plainError(fmt.Sprintf("a new claim size recreates it, which would restart its pods without what other writers added: "+
		"set the annotation %s to %s, or state %s", v1alpha1.OnImmutableKey, v1alpha1.OnImmutableRecreate, abridge(pathFilterOf(t).all(added))))
}

// checkDeletion returns nil if deleting the object loses nothing, is allowed, and a new one can be created.
func (r *recreator) checkDeletion(ctx context.Context) error {
	t := r.target
	fate, err := r.fate(ctx)
	if err != nil {
		return err
	}
	if fate.Action != prune.Delete {
		return annotate(r.cause, fate.Reason)
	}
	if r.keeper != nil {
		stranded, err := r.keeper.whyStranded(ctx)
		if err != nil {
			return err
		}
		if stranded != "" {
			return annotate(r.cause, "it is not recreated, since "+stranded)
		}
	}
	if executor := r.work.Spec.Executor; executor != nil {
		if err := r.Executors.May(ctx, executor, t.ref, "delete"); inconclusive(t, err) {
			return err
		} else if err != nil {
			return annotate(r.cause, "it is not recreated: "+err.Error())
		}
	}
	if err := r.Spoke.Validate(ctx, t.ref, r.want); inconclusive(t, err) {
		return err
	} else if err != nil {
		return annotate(r.cause, "it is not recreated, since a new one would fail too: "+explain(t, err))
	}
	return nil
}

// inconclusive reports whether a check has failed for a cause that may pass, and so says nothing against the recreation.
func inconclusive(t *target, err error) bool { return passing(t, err) || awaited(err) != "" }

// fate asks prune whether the object may be deleted.
func (r *recreator) fate(ctx context.Context) (prune.Fate, error) {
	t := r.target
	object := prune.Object{Key: t.Key, Live: t.Live, Keep: t.rendered.Keep, Replacement: r.enforced}
	if r.keeper != nil {
		// A StatefulSet is deleted without its dependents.
		object.Data = &prune.Data{}
	}
	return r.replacementFate(ctx, object)
}

// replacementFate decides about an object that would be deleted while its work still lists it.
func (p *pass) replacementFate(ctx context.Context, object prune.Object) (prune.Fate, error) {
	object.Work, object.Cause = p.work.Name, prune.Recreated
	fate := prune.Decide(object, p.Clock.Now())
	if fate.Action != prune.ReadData {
		return fate, nil
	}
	data, err := inspect.New(p.Spoke, p.Kinds).Data(ctx, object.Key, object.Live)
	object.Data = &data
	return prune.Decide(object, p.Clock.Now()), err
}
