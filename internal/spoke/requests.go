package spoke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// requestTimeout leaves room for the slowest admission webhook, which may take 30 s.
const requestTimeout = 35 * time.Second

// ErrNotServed reports a resource that the cluster doesn't serve in the version asked for. It says
// nothing of whether the object exists.
var ErrNotServed = errors.New("the cluster does not serve this resource in this version")

// Peek returns what the watch knows of a followed object: nil if it is absent or not known. It reads one that the
// watch knows to exist, but doesn't have whole.
func (o *Objects) Peek(ctx context.Context, ref Ref) (live *unstructured.Unstructured, known bool) {
	if o.overlay != nil {
		live, err := dryRunner{o}.get(ctx, ref)
		return live, err == nil
	}
	live, presence := o.cached(ctx, ref)
	if presence != mirror.Outdated {
		return live, presence != mirror.Unknown
	}
	live, err := o.read(ctx, ref)
	return live, err == nil
}

// cached returns an object only if it is Present.
func (o *Objects) cached(ctx context.Context, ref Ref) (*unstructured.Unstructured, mirror.Presence) {
	w := o.watchOf(ref)
	w.awaitFirstList(ctx)
	object, presence := w.Get(ref.name())
	if presence != mirror.Present {
		return nil, presence
	}
	live, err := object.decode()
	if err != nil {
		return nil, mirror.Outdated
	}
	return live, presence
}

// LastState returns a deleted object as it was when it went, or nil if that wasn't seen. Of a Secret or a ConfigMap
// it may have only the metadata.
func (o *Objects) LastState(ref Ref) *unstructured.Unstructured {
	if o.overlay != nil {
		return o.overlay.cluster.LastState(ref)
	}
	object, presence := o.watchOf(ref).Get(ref.name())
	if presence != mirror.Absent {
		return nil
	}
	last, _ := object.decode()
	return last
}

// Get returns an object, or nil if it is absent. It asks the server only if the watch doesn't know.
func (o *Objects) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if o.overlay != nil {
		return dryRunner{o}.get(ctx, ref)
	}
	if live, presence := o.cached(ctx, ref); presence == mirror.Present || presence == mirror.Absent {
		return live, nil
	}
	return o.read(ctx, ref)
}

func (o *Objects) read(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	sent := o.watchOf(ref).Now()
	live, err := o.send(ctx, ref, o.collection(ref).Get(ref.Name))
	if apierrors.IsNotFound(err) {
		o.watchOf(ref).ObserveAbsent(ref.name(), sent)
		return nil, nil
	}
	return live, err
}

// Create creates an object.
func (o *Objects) Create(ctx context.Context, ref Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	request := o.collection(ref).Create(object.Object).Param("fieldManager", workv1.DefaultFieldManager)
	if o.overlay != nil {
		return dryRunner{o}.create(ctx, ref, object, request)
	}
	return o.write(ctx, ref, request)
}

// Validate has the server check an object as a new one, without storing it.
func (o *Objects) Validate(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	// The server finds out that the name is taken only after all other checks.
	_, err := o.collection(ref).Create(object.Object).DryRun().Do(ctx)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// ValidateUpdate has the server check a replacement of an object, without storing it.
func (o *Objects) ValidateUpdate(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	_, err := o.collection(ref).Update(ref.Name, object.Object).DryRun().Do(ctx)
	return err
}

// UnknownFields returns the paths of a manifest's fields that the server doesn't know. It stores nothing.
func (o *Objects) UnknownFields(ctx context.Context, ref Ref, want, live *unstructured.Unstructured) (paths []string, err error) {
	// The server warns as it decodes. The wrong UID then ends the request before any webhook is called.
	probe := want.DeepCopy()
	probe.SetUID("0")
	probe.SetResourceVersion(live.GetResourceVersion())
	if o.overlay.Unproven(ref.CRD()) {
		return nil, nil
	}
	warnings, err := o.collection(ref).Update(ref.Name, probe.Object).DryRun().Warnings(ctx)
	for _, warning := range warnings {
		// A long warning is cut short.
		if path, unknown := strings.CutPrefix(warning, `unknown field "`); unknown {
			paths = append(paths, strings.TrimSuffix(path, `"`))
		}
	}
	// A reply without a Status comes from something in front of the server, which has decoded nothing.
	answered := (apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !apierrors.IsUnexpectedServerError(err)
	if len(paths) > 0 || answered || o.overlay != nil && o.overlay.written(ref.Key) {
		return paths, nil
	}
	return nil, err
}

// Update replaces an object, if its resource version is current.
func (o *Objects) Update(ctx context.Context, ref Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if o.overlay != nil {
		return dryRunner{o}.update(ctx, ref, object)
	}
	return o.write(ctx, ref, o.updateRequest(ref, object))
}

func (o *Objects) updateRequest(ref Ref, object *unstructured.Unstructured) kube.Request {
	return o.collection(ref).Update(ref.Name, object.Object).Param("fieldManager", workv1.DefaultFieldManager)
}

// Apply applies an object server-side.
func (o *Objects) Apply(ctx context.Context, ref Ref, object *unstructured.Unstructured, manager string, force bool) (*unstructured.Unstructured, error) {
	request := o.collection(ref).Patch(ref.Name, types.ApplyYAMLPatchType, object.Object).Param("fieldManager", manager).Param("force", strconv.FormatBool(force))
	if o.overlay != nil {
		return dryRunner{o}.apply(ctx, ref, object, manager, force, request)
	}
	return o.write(ctx, ref, request)
}

// UpdateMetadata writes the named metadata fields of an object, if its resource version is current.
// Maps are merged into the live ones.
func (o *Objects) UpdateMetadata(ctx context.Context, ref Ref, object *unstructured.Unstructured, fields ...string) (*unstructured.Unstructured, error) {
	if ref.IsCRD() {
		// OCM's service account may update CRDs but not patch them.
		return o.Update(ctx, ref, object)
	}
	metadata := map[string]any{"uid": object.GetUID(), "resourceVersion": object.GetResourceVersion()}
	for _, field := range fields {
		metadata[field], _, _ = unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
	}
	return o.Patch(ctx, ref, map[string]any{"metadata": metadata})
}

// Patch sends a merge patch.
func (o *Objects) Patch(ctx context.Context, ref Ref, patch map[string]any) (*unstructured.Unstructured, error) {
	if o.overlay != nil {
		return dryRunner{o}.patch(ctx, ref, patch, o.mergePatch(ref, patch))
	}
	return o.write(ctx, ref, o.mergePatch(ref, patch))
}

// ValidatePatch has the server check a merge patch, without storing the result.
func (o *Objects) ValidatePatch(ctx context.Context, ref Ref, patch map[string]any) error {
	_, err := o.mergePatch(ref, patch).DryRun().Do(ctx)
	return err
}

func (o *Objects) mergePatch(ref Ref, patch map[string]any) kube.Request {
	return o.collection(ref).Patch(ref.Name, types.MergePatchType, patch).Param("fieldManager", workv1.DefaultFieldManager)
}

// Delete deletes an object, only if it is still exactly as given. It returns the object if that
// lingers, as it does with finalizers.
func (o *Objects) Delete(ctx context.Context, ref Ref, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return o.DeleteWithPolicy(ctx, ref, live, metav1.DeletePropagationBackground)
}

// DeleteWithoutDependents is Delete, except that what the object owns stays. The object lingers until the
// garbage collector has removed it from its dependents' owners.
func (o *Objects) DeleteWithoutDependents(ctx context.Context, ref Ref, live *unstructured.Unstructured) error {
	_, err := o.DeleteWithPolicy(ctx, ref, live, metav1.DeletePropagationOrphan)
	return err
}

// DeleteWithPolicy is Delete with a propagation policy.
func (o *Objects) DeleteWithPolicy(ctx context.Context, ref Ref, live *unstructured.Unstructured, policy metav1.DeletionPropagation) (*unstructured.Unstructured, error) {
	if o.overlay != nil {
		return nil, dryRunner{o}.delete(ctx, ref)
	}
	w := o.watchOf(ref)
	sent := w.Now()
	raw, err := o.collection(ref).Delete(ref.Name, live, &policy).Do(ctx)
	if err != nil {
		w.Invalidate(ref.name())
		return nil, asNotServed(err)
	}
	reply, err := decode(raw)
	if err != nil {
		return nil, err
	}
	if reply.GetDeletionTimestamp() == nil {
		w.ObserveDeleted(ref.name(), live.GetUID())
		return nil, nil
	}
	return reply, o.observe(w, ref, raw, sent)
}

func (o *Objects) collection(ref Ref) kube.Collection {
	return o.client.Collection(ref.resource(), ref.Namespace)
}

func (o *Objects) write(ctx context.Context, ref Ref, request kube.Request) (*unstructured.Unstructured, error) {
	live, err := o.send(ctx, ref, request.WithoutWarnings())
	if err != nil && !Rejected(err) {
		o.watchOf(ref).Invalidate(ref.name())
	}
	return live, err
}

func (o *Objects) send(ctx context.Context, ref Ref, request kube.Request) (*unstructured.Unstructured, error) {
	w := o.watchOf(ref)
	sent := w.Now()
	raw, err := request.Do(ctx)
	if err != nil {
		return nil, asNotServed(err)
	}
	if apierrors.IsNotFound(w.Err()) {
		// The resource has appeared since the watch last asked for it.
		w.RetryNow()
	}
	if err := o.observe(w, ref, raw, sent); err != nil {
		return nil, err
	}
	return decode(raw)
}

// asNotServed turns a 404 about the path into ErrNotServed. Only a reply that names what is missing is
// about an object.
func asNotServed(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.ErrStatus.Details; details == nil || details.Name == "" || !kube.Gone(err) {
			return ErrNotServed
		}
	}
	return err
}

// Inaccessible reports whether a read failed because the agent may not read the object, or its kind isn't served.
func Inaccessible(err error) bool { return apierrors.IsForbidden(err) || errors.Is(err, ErrNotServed) }

// Rejected reports whether the server refused a write for what it said, and so changed nothing.
func Rejected(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// BlamesFields tells the server's own validation from an admission policy, which may refuse any update
// as invalid, and which recreating would get around.
func BlamesFields(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil || byWebhook(err) {
		return false
	}
	causes := status.ErrStatus.Details.Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return cause.Field == "" })
}

func byWebhook(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && strings.HasPrefix(status.ErrStatus.Message, "admission webhook")
}

func decode(raw []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(raw, &object.Object); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	return object, nil
}

// Knows reports whether the watch can tell if a followed object exists.
func (o *Objects) Knows(ctx context.Context, ref Ref) bool {
	if o.overlay != nil {
		return true
	}
	w := o.watchOf(ref)
	w.awaitFirstList(ctx)
	_, presence := w.Get(ref.name())
	return presence != mirror.Unknown
}
