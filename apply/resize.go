package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/statefulset"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
)

// resizer grows a StatefulSet's claims to the sizes of their templates. Kubernetes uses a template only
// for new claims.
type resizer struct {
	*pass
	reader namespaceReader
}

func newResizer(p *pass, t *target) resizer {
	return resizer{p, namespaceReader{p.Spoke, t.Key.Namespace}}
}

// grow raises the request of each claim that is too small. A claim can't shrink again, so none is
// written until all have passed a dry run.
func (r resizer) grow(ctx context.Context, claims []statefulset.Claim) error {
	for _, step := range []func(context.Context, statefulset.Claim) error{r.check, r.request} {
		for _, claim := range claims {
			if !claim.TooSmall() {
				continue
			}
			if err := step(ctx, claim); err != nil {
				return fmt.Errorf("claim %s can't grow to %s: %w", claim.Name, claim.Size, err)
			}
		}
	}
	return nil
}

func (r resizer) check(ctx context.Context, claim statefulset.Claim) error {
	annotated := &unstructured.Unstructured{}
	annotated.SetAnnotations(claim.Annotations)
	if pause, paused := pauseOf(annotated, r.Clock.Now()); paused {
		return plainError("it " + pause.message)
	}
	ref := r.reader.ref("", "persistentvolumeclaims", claim.Name)
	if executor := r.work.Spec.Executor; executor != nil {
		if err := r.Executors.May(ctx, executor, ref, "get", "patch"); err != nil {
			return err
		}
	}
	return r.Spoke.ValidatePatch(ctx, ref, sizePatch(claim))
}

func (r resizer) request(ctx context.Context, claim statefulset.Claim) error {
	_, err := r.Spoke.Patch(ctx, r.reader.ref("", "persistentvolumeclaims", claim.Name), sizePatch(claim))
	return err
}

func sizePatch(claim statefulset.Claim) map[string]any {
	return map[string]any{
		"metadata": map[string]any{"uid": claim.UID, "resourceVersion": claim.ResourceVersion},
		"spec":     map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": claim.Size.String()}}},
	}
}

// await keeps the work from success until the volumes have the size of the live templates.
func (r resizer) await(ctx context.Context, t *target) {
	if len(r.pending.State(t.Key).Resizing) == 0 || t.Live == nil {
		return
	}
	assessment := r.progress(ctx, t)
	if assessment.State == health.Healthy || r.dryRun() {
		r.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Resizing = nil })
		return
	}
	assessment.Message = t.Key.String() + ": " + assessment.Message
	r.assess(t.Key, assessment)
	r.Requeue.Within(statefulPoll)
}

func (r resizer) progress(ctx context.Context, t *target) health.Assessment {
	set, err := asStatefulSet(t.Live)
	if err != nil {
		return health.Assessment{State: health.Progressing, Message: err.Error()}
	}
	claims, err := r.reader.claimsOf(ctx, set, r.pending.State(t.Key).Resizing)
	if _, paused := r.pauseOf(t); err == nil && !paused {
		// The old StatefulSet may have made one more claim just before it went.
		err = r.grow(ctx, claims)
	}
	if err != nil {
		return health.Assessment{State: health.Progressing, Message: err.Error()}
	}
	var worst health.Assessment
	for _, claim := range claims {
		detail, failed := claim.Growth()
		if failed {
			return health.Assessment{State: health.Degraded, Message: "a volume failed to grow: " + detail}
		}
		if detail != "" && worst.State == health.Healthy {
			worst = health.Assessment{State: health.Progressing, Message: "its volumes are growing: " + detail}
		}
	}
	return worst
}
