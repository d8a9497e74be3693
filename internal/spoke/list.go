package spoke

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	// A page of whole objects is small, since each may take a megabyte.
	objectPage, metadataPage = 20, 250
	// An aggregated API may not know the first form, and then sends whole objects.
	acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON
)

// ListObjects reads the objects of a resource from the server, in one namespace or in all, and keeps none.
// An error ends the sequence.
func (o *Objects) ListObjects(ctx context.Context, resource schema.GroupVersionResource, namespace string) iter.Seq2[*unstructured.Unstructured, error] {
	return o.list(ctx, resource, namespace, runtime.ContentTypeJSON, objectPage)
}

// ListMetadata is ListObjects for objects of which only the metadata is needed.
func (o *Objects) ListMetadata(ctx context.Context, resource schema.GroupVersionResource, namespace string) iter.Seq2[*unstructured.Unstructured, error] {
	return o.list(ctx, resource, namespace, acceptMetadata, metadataPage)
}

func (o *Objects) list(ctx context.Context, resource schema.GroupVersionResource, namespace, accept string, limit int) iter.Seq2[*unstructured.Unstructured, error] {
	collection := Ref{Key: manifest.Key{Group: resource.Group, Resource: resource.Resource, Namespace: namespace}, Version: resource.Version}
	return func(yield func(*unstructured.Unstructured, error) bool) {
		for next, more := "", true; more; more = next != "" {
			var page struct {
				Metadata metav1.ListMeta  `json:"metadata"`
				Items    []map[string]any `json:"items"`
			}
			request := o.request(http.MethodGet, collection).SetHeader("Accept", accept).Param("limit", strconv.Itoa(limit))
			if next != "" {
				request = request.Param("continue", next)
			}
			raw, err := do(ctx, request)
			if err == nil {
				err = kjson.Unmarshal(raw, &page)
			}
			if err != nil {
				yield(nil, fmt.Errorf("list %s: %w", resource.GroupResource(), err))
				return
			}
			for _, item := range page.Items {
				if !yield(&unstructured.Unstructured{Object: item}, nil) {
					return
				}
			}
			next = page.Metadata.Continue
		}
	}
}
