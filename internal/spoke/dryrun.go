package spoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// DryRun returns Objects that send each write as a dry run, and keep its result for the reads that follow. The kinds
// gain those of the CRDs that are written.
func (o *Objects) DryRun(config *rest.Config, kinds *Kinds, dependents *wake.Index) (*Objects, error) {
	dry, err := NewObjects(o.log, kube.ReadOnly(config), o.pollInterval, dependents)
	if err != nil {
		return nil, err
	}
	dry.overlay = &Overlay{cluster: o, kinds: kinds, dependents: dependents, entries: map[manifest.Key]*overlaid{}}
	return dry, nil
}

// Overlay is nil unless the Objects are those of a DryRun.
func (o *Objects) Overlay() *Overlay { return o.overlay }

// dryRunner is the writes of a dry run. The server knows nothing of the earlier ones, so what builds on those is worked out
// here, and sent as an update of the server's object.
type dryRunner struct{ *Objects }

func (d dryRunner) get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if live, known := d.overlay.peek(ref); known {
		return live, nil
	}
	live, err := d.overlay.cluster.Get(ctx, ref)
	if errors.Is(err, ErrNotServed) && d.overlay.Unproven(ref.CRD()) {
		live, err = d.getAsStored(ctx, ref)
	}
	if err == nil {
		d.overlay.read(ref, live)
	}
	return live, err
}

// getAsStored reads a custom resource in a version that the cluster's CRD serves, if it has that CRD.
func (d dryRunner) getAsStored(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	served := ref
	if served.Version, _ = d.overlay.kinds.cluster.Version(ref.Key); served.Version == "" {
		return nil, nil
	}
	live, err := d.overlay.cluster.Get(ctx, served)
	if live != nil {
		live.SetAPIVersion(ref.resource().GroupVersion().String())
	}
	return live, err
}

func (d dryRunner) ask(ctx context.Context, request kube.Request) (*unstructured.Unstructured, error) {
	raw, err := request.DryRun().WithoutWarnings().Do(ctx)
	if err != nil {
		return nil, asNotServed(err)
	}
	return decode(raw)
}

// underNewSchema disregards what the server makes of a custom resource whose CRD the dry run has written.
func (d dryRunner) underNewSchema(ref Ref, sent, result *unstructured.Unstructured, err error) (_ *unstructured.Unstructured, unchecked string, _ error) {
	if !d.overlay.Unproven(ref.CRD()) || err != nil && !errors.Is(err, ErrNotServed) && !BlamesFields(err) {
		return result, "", err
	}
	if err != nil || fields.Missing(sent, result) != "" {
		result = sent.DeepCopy()
	}
	return result, "the server doesn't have its CRD in this version yet", nil
}

// change sends the request if the server has the object as the dry run does. Otherwise it sends what locally makes of it.
func (d dryRunner) change(ctx context.Context, ref Ref, request *kube.Request, locally func(live *unstructured.Unstructured) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	live, err := d.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, apierrors.NewNotFound(ref.GroupResource(), ref.Name)
	}
	var result *unstructured.Unstructured
	if request != nil && !d.overlay.written(ref.Key) && !d.overlay.Unproven(ref.CRD()) {
		if result, err = d.ask(ctx, *request); err != nil {
			d.overlay.forgetRead(ref)
			return nil, err
		}
		return d.overlay.write(ref, result, ""), nil
	}
	next, err := locally(live)
	if err != nil {
		return nil, err
	}
	if d.overlay.created(ref.Key) {
		return d.overlay.write(ref, next, ""), nil
	}
	result, err = d.replace(ctx, ref, next)
	result, unchecked, err := d.underNewSchema(ref, next, result, err)
	if err != nil {
		return nil, err
	}
	if d.overlay.written(ref.Key) {
		result.SetManagedFields(next.GetManagedFields())
	}
	return d.overlay.write(ref, result, unchecked), nil
}

// replace doesn't mind that the server's object has changed since it was read, as one with a busy status does.
func (d dryRunner) replace(ctx context.Context, ref Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetResourceVersion(d.overlay.storedVersion(ref.Key))
	for try := 0; ; try++ {
		result, err := d.ask(ctx, d.updateRequest(ref, object))
		if !apierrors.IsConflict(err) || try == 3 {
			return result, err
		}
		stored, err := d.send(ctx, ref, d.collection(ref).Get(ref.Name))
		if err != nil {
			return nil, err
		}
		object.SetResourceVersion(stored.GetResourceVersion())
	}
}

func (d dryRunner) update(ctx context.Context, ref Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return d.change(ctx, ref, nil, func(*unstructured.Unstructured) (*unstructured.Unstructured, error) { return object, nil })
}

func (d dryRunner) apply(ctx context.Context, ref Ref, config *unstructured.Unstructured, manager string, force bool, request kube.Request) (*unstructured.Unstructured, error) {
	switch live, err := d.get(ctx, ref); {
	case err != nil:
		return nil, err
	case live == nil && d.overlay.written(ref.Key):
		return d.create(ctx, ref, config, d.collection(ref).Create(config.Object))
	case live == nil:
		return d.create(ctx, ref, config, request)
	}
	return d.change(ctx, ref, &request, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return fields.Apply(config, live, manager, force)
	})
}

func (d dryRunner) patch(ctx context.Context, ref Ref, patch map[string]any, request kube.Request) (*unstructured.Unstructured, error) {
	return d.change(ctx, ref, &request, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		text, err := json.Marshal(patch)
		if err == nil {
			text, err = jsonpatch.MergePatch(encode(live), text)
		}
		if err != nil {
			return nil, fmt.Errorf("patch the object: %w", err)
		}
		return decode(text)
	})
}

// delete takes the finalizers to do their work.
func (d dryRunner) delete(ctx context.Context, ref Ref) error {
	if _, err := d.get(ctx, ref); err != nil {
		return err
	}
	if !d.overlay.created(ref.Key) {
		if _, err := d.collection(ref).DeleteByName(ref.Name).DryRun().Do(ctx); err != nil && !kube.Gone(err) {
			return asNotServed(err)
		}
	}
	d.overlay.write(ref, nil, "")
	return nil
}

// Collect does what the garbage collector would about an object, now that one of its owners is gone.
func (o *Objects) Collect(ctx context.Context, ref Ref, gone metav1.OwnerReference) error {
	live, err := dryRunner{o}.get(ctx, ref)
	if err != nil || live == nil {
		return err
	}
	if owners := live.GetOwnerReferences(); len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID != gone.UID }) {
		o.overlay.write(ref, nil, "")
	}
	return nil
}
