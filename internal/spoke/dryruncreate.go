package spoke

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func (d dryRunner) create(ctx context.Context, ref Ref, object *unstructured.Unstructured, request kube.Request) (*unstructured.Unstructured, error) {
	if live, _ := d.overlay.peek(ref); live != nil {
		return nil, apierrors.NewAlreadyExists(ref.GroupResource(), ref.Name)
	}
	result, err := d.ask(ctx, request)
	unchecked := ""
	switch missing := d.missingFor(ref, object, err); {
	case apierrors.IsAlreadyExists(err) && d.overlay.written(ref.Key):
		// The server finds out that the name is taken only after all other checks.
		result, err = d.createBeside(ctx, ref, object), nil
	case d.takesFreedPort(object, err):
		result, unchecked, err = object.DeepCopy(), "the server still has its node port in use", nil
	case missing != "":
		unchecked = "admission can't be asked until " + missing + " exists"
		result, err = d.createElsewhere(ctx, ref, object)
	default:
		result, unchecked, err = d.underNewSchema(ref, object, result, err)
	}
	if err != nil {
		return nil, err
	}
	result.SetUID(uuid.NewUUID())
	result.SetCreationTimestamp(metav1.Now())
	return d.overlay.write(ref, result, unchecked), nil
}

// createBeside returns an object that replaces one of its name, with the defaults that the server gives it under another.
func (d dryRunner) createBeside(ctx context.Context, ref Ref, object *unstructured.Unstructured) *unstructured.Unstructured {
	renamed := object.DeepCopy()
	renamed.SetName("dry-run-" + rand.String(12))
	result, err := d.ask(ctx, d.collection(ref).Create(renamed.Object))
	if err != nil {
		return object.DeepCopy()
	}
	name, _ := json.Marshal(ref.Name) // it is text
	return decodeOrNil(bytes.ReplaceAll(encode(result), []byte(renamed.GetName()), name[1:len(name)-1]))
}

// takesFreedPort reports whether a Service is refused only for its node ports, of which the dry run has freed one.
func (d dryRunner) takesFreedPort(service *unstructured.Unstructured, err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	if !BlamesFields(err) || slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return !strings.HasSuffix(cause.Field, ".nodePort") }) {
		return false
	}
	for effect := range d.overlay.Effects() {
		if effect.Key.Is("services") && nodePortsOf(effect.Before).Difference(nodePortsOf(effect.After)).Intersection(nodePortsOf(service)).Len() > 0 {
			return true
		}
	}
	return false
}

func nodePortsOf(service *unstructured.Unstructured) sets.Set[int32] {
	var typed corev1.Service
	_ = json.Unmarshal(encode(service), &typed) // what is absent or malformed has no ports
	ports := sets.New[int32]()
	for _, port := range typed.Spec.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}

// missingFor names what the dry run has created, and for lack of which the server has refused an object.
func (d dryRunner) missingFor(ref Ref, object *unstructured.Unstructured, err error) string {
	if key, lacks := d.overlay.Lacks(ref.Namespace, err); lacks {
		return key.String()
	}
	account, _, _ := unstructured.NestedString(object.Object, "spec", "serviceAccountName")
	key := manifest.Key{Resource: "serviceaccounts", Namespace: ref.Namespace, Name: account}
	if ref.Is("pods") && apierrors.IsForbidden(err) && d.overlay.created(key) {
		return key.String()
	}
	return ""
}

// createElsewhere has the server check an object's fields in a namespace that exists. Any other refusal there says nothing.
func (d dryRunner) createElsewhere(ctx context.Context, ref Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	moved := object.DeepCopy()
	if !d.overlay.created(ref.NamespaceKey()) {
		return moved, nil
	}
	moved.SetNamespace(metav1.NamespaceDefault)
	result, err := d.ask(ctx, d.client.Collection(ref.resource(), metav1.NamespaceDefault).Create(moved.Object))
	result, _, err = d.underNewSchema(ref, moved, result, err)
	if BlamesFields(err) || apierrors.IsBadRequest(err) && !byWebhook(err) {
		return nil, err
	}
	if err != nil {
		result = moved
	}
	result.SetNamespace(ref.Namespace)
	return result, nil
}
