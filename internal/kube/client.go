// Package kube sends single JSON requests and paged lists to an API server. Watches are in package mirror.
package kube

import (
	"net/http"
	"path"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Client is a connection to one server.
type Client struct {
	// REST has no timeout, and is for watches.
	REST    rest.Interface
	timeout time.Duration
	// denials has the rights that the client is known to lack. It is nil unless the client confirms refusals.
	denials *cache.LRUExpireCache
}

// NewClient returns a client whose requests each end after the timeout.
func NewClient(config *rest.Config, timeout time.Duration) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	// With the default, client-go's errors would put every resource in the group meta.k8s.io.
	config.GroupVersion = &schema.GroupVersion{}
	// A warning can quote the object, which may be a Secret.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{REST: client, timeout: timeout}, err
}

// Discover asks for the resources of a group version.
func (c *Client) Discover(version schema.GroupVersion) Request {
	return Request{rest: c.REST.Get().AbsPath(prefix(version)).Timeout(c.timeout)}
}

func prefix(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

// Collection builds requests for the objects of one resource. A request for an object fails, unsent, if
// the name is empty or if the name or namespace would change the path, as one with a slash does.
type Collection struct {
	client    *Client
	resource  schema.GroupVersionResource
	namespace string
}

// Collection returns a resource's objects in one namespace or, given "", in the whole cluster.
func (c *Client) Collection(resource schema.GroupVersionResource, namespace string) Collection {
	return Collection{c, resource, namespace}
}

// Path is the collection's path on the server.
func (c Collection) Path() string {
	if c.namespace == "" {
		return path.Join(prefix(c.resource.GroupVersion()), c.resource.Resource)
	}
	return path.Join(prefix(c.resource.GroupVersion()), "namespaces", c.namespace, c.resource.Resource)
}

// Get reads an object.
func (c Collection) Get(name string) Request {
	return c.request(http.MethodGet, "get").named(name)
}

// Create creates an object.
func (c Collection) Create(object any) Request {
	return c.request(http.MethodPost, "create").withBody(runtime.ContentTypeJSON, object)
}

// CreateSubresource posts to one of an object's subresources.
func (c Collection) CreateSubresource(name, subresource string, object any) Request {
	return c.request(http.MethodPost, "create").named(name, subresource).withBody(runtime.ContentTypeJSON, object)
}

// Update replaces an object.
func (c Collection) Update(name string, object any) Request {
	return c.request(http.MethodPut, "update").named(name).withBody(runtime.ContentTypeJSON, object)
}

// Patch patches an object, or one of its subresources.
func (c Collection) Patch(name string, patchType types.PatchType, patch any, subresource ...string) Request {
	return c.request(http.MethodPatch, "patch").named(name, subresource...).withBody(string(patchType), patch)
}

// Delete fails with a conflict unless the object still has the UID and resource version that were read.
// A nil policy is the resource's default.
func (c Collection) Delete(name string, read metav1.Object, policy *metav1.DeletionPropagation) Request {
	return c.request(http.MethodDelete, "delete").named(name).withBody(runtime.ContentTypeJSON, metav1.DeleteOptions{
		PropagationPolicy: policy,
		Preconditions:     &metav1.Preconditions{UID: new(read.GetUID()), ResourceVersion: new(read.GetResourceVersion())},
	})
}

// DeleteByName deletes whichever object has the name.
func (c Collection) DeleteByName(name string) Request {
	return c.request(http.MethodDelete, "delete").named(name)
}

func (c Collection) request(method, verb string) Request {
	return Request{
		rest: c.client.REST.Verb(method).AbsPath(prefix(c.resource.GroupVersion())).
			NamespaceIfScoped(c.namespace, c.namespace != "").Resource(c.resource.Resource).Timeout(c.client.timeout),
		client: c.client,
		needs: authorizationv1.ResourceAttributes{
			Verb: verb, Group: c.resource.Group, Version: c.resource.Version, Resource: c.resource.Resource, Namespace: c.namespace,
		},
	}
}

// Metadata is the metadata of a merge patch. The server refuses the patch if the object has another UID
// or, where one is given, another resource version.
type Metadata struct {
	UID             types.UID         `json:"uid"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      *[]string         `json:"finalizers,omitempty"`
}

// Unchanged returns Metadata that makes a merge patch fail unless the object is still as it was read.
func Unchanged(read metav1.Object) Metadata {
	return Metadata{UID: read.GetUID(), ResourceVersion: read.GetResourceVersion()}
}
