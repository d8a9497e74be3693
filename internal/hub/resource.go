package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

const (
	requestTimeout = 30 * time.Second
	fieldManager   = "bespoke-hub"
)

// resource is one kind of object on the hub. Every reply goes into its mirror, so a read is never older
// than the last write.
type resource[T metav1.Object] struct {
	*mirror.Mirror[T]
	api    schema.GroupVersionResource
	client rest.Interface
	decode func([]byte) (T, error)
	// changed is called for a reply as for an event, since the mirror sees no news in the event that follows.
	changed func(types.NamespacedName)
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func pathOf(api schema.GroupVersionResource, namespace string) string {
	if namespace == "" {
		return path.Join("/apis", api.Group, api.Version, api.Resource)
	}
	return path.Join("/apis", api.Group, api.Version, "namespaces", namespace, api.Resource)
}

// API is what the resource is called on the server.
func (r *resource[T]) API() schema.GroupVersionResource { return r.api }

// unreadable is nil while the mirror follows the server.
func (r *resource[T]) unreadable() error {
	if err := r.Err(); err != nil {
		return fmt.Errorf("list %s: %w", r.api.Resource, err)
	}
	return nil
}

func (r *resource[T]) at(request *rest.Request, name types.NamespacedName, subresource ...string) *rest.Request {
	return request.AbsPath(append([]string{pathOf(r.api, name.Namespace), name.Name}, subresource...)...)
}

func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Timeout(requestTimeout).Do(ctx)
	raw, _ := result.Raw()
	return raw, result.Error()
}

func (r *resource[T]) version(name types.NamespacedName) string {
	if object, presence := r.Get(name); presence == mirror.Present {
		return object.GetResourceVersion()
	}
	return ""
}

func (r *resource[T]) exchange(ctx context.Context, name types.NamespacedName, verb string, request *rest.Request) (object T, err error) {
	sent, before := r.Now(), r.version(name)
	raw, err := send(ctx, request)
	switch {
	case err == nil:
		object, err = r.Observe(raw, sent)
	case mirror.Gone(err):
		r.ObserveAbsent(name, sent)
	}
	// A reply without news queues nothing, or a pass that keeps failing would never back off.
	if r.version(name) != before {
		r.changed(name)
	}
	if err != nil {
		return object, fmt.Errorf("%s %s %s: %w", verb, r.api.Resource, name, err)
	}
	return object, nil
}

// refresh asks the server itself for an object, and returns the zero value if there is none.
func (r *resource[T]) refresh(ctx context.Context, name types.NamespacedName) (T, error) {
	object, err := r.exchange(ctx, name, "read", r.at(r.client.Get(), name))
	if mirror.Gone(err) {
		return object, nil
	}
	return object, err
}

// fetch asks the server itself for the objects that match a label selector.
func (r *resource[T]) fetch(ctx context.Context, namespace, selector string) ([]T, error) {
	raws, err := list[json.RawMessage](ctx, r.client, pathOf(r.api, namespace), "labelSelector", selector)
	objects := make([]T, len(raws))
	for i := 0; err == nil && i < len(raws); i++ {
		objects[i], err = r.decode(raws[i])
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", r.api.Resource, err)
	}
	return objects, nil
}

func list[T any](ctx context.Context, client rest.Interface, path, selectorKind, selector string) ([]T, error) {
	var items []T
	for from, more := "", true; more; more = from != "" {
		raw, err := send(ctx, client.Get().AbsPath(path).Param(selectorKind, selector).Param("limit", "500").Param("continue", from))
		if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		if err := json.Unmarshal(raw, &page); err != nil {
			return nil, err
		}
		if page.Metadata.ResourceVersion == "" {
			return nil, fmt.Errorf("the reply from %s is not a list", path)
		}
		items, from = append(items, page.Items...), page.Metadata.Continue
	}
	return items, nil
}

func (r *resource[T]) create(ctx context.Context, name types.NamespacedName, object any) (created T, err error) {
	body, err := json.Marshal(object)
	if err != nil {
		return created, err
	}
	request := r.client.Post().AbsPath(pathOf(r.api, name.Namespace)).Param("fieldManager", fieldManager).Body(body)
	return r.exchange(ctx, name, "create", request)
}

// change sets one field of an object, by its JSON pointer.
type change struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func put(pointer string, value any) change { return change{"add", pointer, value} }

// patch fails with a conflict unless the object is as it was read. It is a JSON patch because a merge
// patch can't carry a null.
func (r *resource[T]) patch(ctx context.Context, object T, changes []change, subresource ...string) (patched T, err error) {
	body, err := json.Marshal(append(changes, put("/metadata/resourceVersion", object.GetResourceVersion())))
	if err != nil {
		return patched, err
	}
	name := nameOf(object)
	request := r.at(r.client.Patch(types.JSONPatchType), name, subresource...).Param("fieldManager", fieldManager).Body(body)
	if patched, err = r.exchange(ctx, name, "update", request); mirror.Gone(err) {
		return patched, errStale
	}
	return patched, err
}

func (r *resource[T]) annotate(ctx context.Context, object T, key, value string) error {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[key] = value
	_, err := r.patch(ctx, object, []change{put("/metadata/annotations", annotations)})
	return err
}

func (r *resource[T]) removeAnnotation(ctx context.Context, object T, key string) error {
	annotations := maps.Clone(object.GetAnnotations())
	delete(annotations, key)
	_, err := r.patch(ctx, object, []change{put("/metadata/annotations", annotations)})
	return err
}

func (r *resource[T]) writeStatus(ctx context.Context, object T, status any) (T, error) {
	return r.patch(ctx, object, []change{put("/status", status)}, "status")
}

// delete fails with a conflict unless the object is as it was read.
func (r *resource[T]) delete(ctx context.Context, object T) error {
	name, uid := nameOf(object), object.GetUID()
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid, ResourceVersion: new(object.GetResourceVersion())}})
	if err != nil {
		return err
	}
	sent := r.Now()
	raw, err := send(ctx, r.at(r.client.Delete(), name).Body(body))
	var reply metav1.TypeMeta
	if err == nil {
		err = json.Unmarshal(raw, &reply)
	}
	switch {
	case mirror.Gone(err), err == nil && reply.Kind == "Status":
		r.ObserveDeleted(name, uid)
	case err != nil:
		return fmt.Errorf("delete %s %s: %w", r.api.Resource, name, err)
	default:
		// Finalizers keep it for now.
		if _, err := r.Observe(raw, sent); err != nil {
			return err
		}
	}
	r.changed(name)
	return nil
}
