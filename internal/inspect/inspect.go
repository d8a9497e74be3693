// Package inspect finds out what deleting an object would take along. It reads from the spoke only when a
// deletion depends on the answer, and watches nothing.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const claimResource = "persistentvolumeclaims"

// Inspector serves one round over the objects that a work releases, since it remembers what it has read.
type Inspector struct {
	objects *spoke.Objects
	kinds   *spoke.Kinds

	owners map[types.UID]*unstructured.Unstructured
	// claimOwners are by namespace, with "" for the whole cluster.
	claimOwners map[string]*claimOwners
}

// New returns an Inspector. It sends no request.
func New(objects *spoke.Objects, kinds *spoke.Kinds) *Inspector {
	return &Inspector{objects: objects, kinds: kinds, owners: map[types.UID]*unstructured.Unstructured{}, claimOwners: map[string]*claimOwners{}}
}

// Data tells whether a Namespace, a CRD, a StatefulSet or a custom resource holds data. What the agent may
// not read counts as data. An error is expected to pass.
func (i *Inspector) Data(ctx context.Context, key manifest.Key, live *unstructured.Unstructured) (prune.Data, error) {
	var reason string
	var err error
	switch {
	case key.IsNamespace():
		reason, err = i.dataInNamespace(ctx, key.Name)
	case key.IsCRD():
		reason, err = i.dataInDefinition(ctx, live)
	default:
		reason, err = i.ownedClaim(ctx, key.Namespace, live.GetUID())
	}
	if unreadable(err) {
		return prune.Data{Reason: fmt.Sprintf("it may hold data, and the agent can't tell (%v)", err)}, nil
	}
	return prune.Data{Reason: reason}, err
}

// unreadable tells what the agent will never be able to read from what failed for a moment.
func unreadable(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || errors.Is(err, spoke.ErrNotServed)
}

func (i *Inspector) dataInNamespace(ctx context.Context, namespace string) (string, error) {
	claims := corev1.SchemeGroupVersion.WithResource(claimResource)
	claim, err := i.firstLasting(ctx, i.objects.ListMetadata(ctx, claims, namespace), func(*unstructured.Unstructured) bool { return true })
	if claim != nil || err != nil {
		return contains(claims, claim), err
	}
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	secret, err := i.firstLasting(ctx, i.objects.ListObjects(ctx, secrets, namespace), func(secret *unstructured.Unstructured) bool {
		return len(prune.GeneratedKeys(secret)) > 0
	})
	if secret == nil {
		return "", err
	}
	return contains(secrets, secret) + ", which has a key that no work wrote", nil
}

func (i *Inspector) dataInDefinition(ctx context.Context, crd *unstructured.Unstructured) (string, error) {
	resource := resourceOf(crd)
	instance, err := i.firstLasting(ctx, i.objects.ListMetadata(ctx, resource, ""), func(*unstructured.Unstructured) bool { return true })
	return contains(resource, instance), err
}

// firstLasting returns the first chosen object that isn't on its way out already, or nil.
func (i *Inspector) firstLasting(ctx context.Context, objects iter.Seq2[*unstructured.Unstructured, error], chosen func(*unstructured.Unstructured) bool) (*unstructured.Unstructured, error) {
	for object, err := range objects {
		if err != nil {
			return nil, err
		}
		if object.GetDeletionTimestamp() == nil && chosen(object) && !i.garbage(ctx, object) {
			return object, nil
		}
	}
	return nil, nil
}

func contains(resource schema.GroupVersionResource, object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return "it contains " + keyOf(resource, object).String()
}

func keyOf(resource schema.GroupVersionResource, object *unstructured.Unstructured) manifest.Key {
	return manifest.Key{Group: resource.Group, Resource: resource.Resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// resourceOf prefers the stored version, which can be read without a conversion webhook.
func resourceOf(crd *unstructured.Unstructured) schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion("")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if version["served"] == true && (resource.Version == "" || version["storage"] == true) {
			resource.Version, _ = version["name"].(string)
		}
	}
	return resource
}

// Marks finds, in a Namespace or CRD, an object that is marked to keep, was left or is paused. It passes
// over the kinds that the agent may not read, since it has applied none of those.
func (i *Inspector) Marks(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, now time.Time) (prune.Marks, error) {
	resources, namespace := []schema.GroupVersionResource{resourceOf(live)}, ""
	if key.IsNamespace() {
		if _, err := i.kinds.Load(ctx); err != nil {
			return prune.Marks{}, err
		}
		resources, namespace = i.kinds.Namespaced(), key.Name
	}
	var marks prune.Marks
	for _, resource := range resources {
		if resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io") {
			continue
		}
		err := i.addMarks(ctx, &marks, resource, namespace, now)
		if marks.Kept != "" || err != nil && !unreadable(err) {
			return marks, err
		}
	}
	return marks, nil
}

func (i *Inspector) addMarks(ctx context.Context, marks *prune.Marks, resource schema.GroupVersionResource, namespace string, now time.Time) error {
	for object, err := range i.objects.ListMetadata(ctx, resource, namespace) {
		if err != nil {
			return err
		}
		// Controllers copy marks, as from a Deployment to its ReplicaSets. A claim's are its own.
		copied := metav1.GetControllerOf(object) != nil && resource.Resource != claimResource || resource.Resource == "endpoints"
		if object.GetDeletionTimestamp() != nil || copied {
			continue
		}
		name := keyOf(resource, object).String()
		pause, paused := manifest.PauseOf(object.GetAnnotations(), now)
		switch {
		case manifest.KeepOf(object.GetLabels(), object.GetAnnotations()) == manifest.KeepAlways:
			marks.Kept = name + ", which is marked to keep"
			return nil
		case prune.WasLeft(object.GetLabels()):
			marks.Kept = name + ", which was left"
			return nil
		case paused && marks.Paused == "":
			marks.Paused = name + ", which " + pause.Message
		}
	}
	return nil
}
