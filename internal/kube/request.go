package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"path"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// Request is a request that has not been sent.
type Request struct {
	rest *rest.Request
	err  error
	// client is nil if a refusal needn't be confirmed, and needs is the right that the request takes.
	client *Client
	needs  authorizationv1.ResourceAttributes
}

func (r Request) named(name string, subresource ...string) Request {
	r.rest, r.needs.Name, r.needs.Subresource = r.rest.Name(name).SubResource(subresource...), name, path.Join(subresource...)
	// The authorizer takes a Namespace to be inside itself.
	if r.needs.Group == "" && r.needs.Resource == "namespaces" {
		r.needs.Namespace = name
	}
	return r
}

func (r Request) withBody(contentType string, body any) Request {
	raw, err := json.Marshal(body)
	r.rest, r.err = r.rest.SetHeader("Content-Type", contentType).Body(raw), err
	return r
}

// Param adds a query parameter.
func (r Request) Param(name, value string) Request {
	r.rest = r.rest.Param(name, value)
	return r
}

// Header sets a header.
func (r Request) Header(name, value string) Request {
	r.rest = r.rest.SetHeader(name, value)
	return r
}

// As impersonates a service account. The server adds its groups; naming them would take more rights.
func (r Request) As(account types.NamespacedName) Request {
	r.needs = authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Namespace: account.Namespace, Name: account.Name}
	return r.Header(transport.ImpersonateUserHeader, serviceaccount.MakeUsername(account.Namespace, account.Name))
}

// DryRun has the server check a write without storing it.
func (r Request) DryRun() Request { return r.Param("dryRun", metav1.DryRunAll) }

// WithoutWarnings saves the server from looking for unknown fields in a write. It drops them either way,
// and the warnings would go unread.
func (r Request) WithoutWarnings() Request {
	return r.Param("fieldValidation", metav1.FieldValidationIgnore)
}

// MetadataOnly has the server reply with only the object's metadata.
func (r Request) MetadataOnly() Request { return r.Header("Accept", mirror.AcceptMetadata) }

// Do sends the request, and returns the body of the reply.
func (r Request) Do(ctx context.Context) ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	result := r.rest.Do(ctx)
	// Raw's error lacks the Status that the server sent.
	raw, _ := result.Raw()
	return raw, r.confirm(ctx, result.Error())
}

// Into sends the request, and decodes the reply.
func (r Request) Into(ctx context.Context, reply runtime.Object) error {
	raw, err := r.Do(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, reply)
}

// Warnings sends a write with the server's check for unknown fields, and returns its warnings. Those come
// with a refusal too.
func (r Request) Warnings(ctx context.Context) (warnings []string, err error) {
	if r.err != nil {
		return nil, r.err
	}
	result := r.rest.Param("fieldValidation", metav1.FieldValidationWarn).Do(ctx)
	for _, warning := range result.Warnings() {
		warnings = append(warnings, warning.Text)
	}
	return warnings, r.confirm(ctx, result.Error())
}

// Observe sends a request and stores the reply in the mirror, so that no later read is older.
func Observe[T any](ctx context.Context, request Request, into *mirror.Mirror[T]) (object T, err error) {
	sent := into.Now()
	raw, err := request.Do(ctx)
	if err != nil {
		return object, err
	}
	return into.Observe(raw, sent)
}

// Gone tells the server's own "no such object" from the 404 of a proxy or of an unknown path.
func Gone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// ListOptions say what to list. The zero value lists whole objects, 500 to a page.
type ListOptions struct {
	LabelSelector, FieldSelector string
	PageSize                     int
	// MetadataOnly is a wish: an aggregated API may send whole objects anyway.
	MetadataOnly bool
}

// Items reads a collection from the server, one page at a time. An error ends the sequence.
func Items[T any](ctx context.Context, c Collection, options ListOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for next, more := "", true; more; more = next != "" {
			var page struct {
				Kind     string          `json:"kind"`
				Metadata metav1.ListMeta `json:"metadata"`
				Items    []T             `json:"items"`
			}
			raw, err := c.page(options, next).Do(ctx)
			if err == nil {
				err = mirror.Unmarshal(raw, &page)
			}
			// Any JSON object would decode as an empty list. An aggregated API's list may have no resource version.
			if err == nil && page.Metadata.ResourceVersion == "" && !strings.HasSuffix(page.Kind, "List") {
				err = fmt.Errorf("the reply from %s is not a list", c.Path())
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			next = page.Metadata.Continue
		}
	}
}

// List returns all that Items yields, or nothing and an error.
func List[T any](ctx context.Context, c Collection, options ListOptions) (items []T, _ error) {
	for item, err := range Items[T](ctx, c, options) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (c Collection) page(options ListOptions, from string) Request {
	request := c.request(http.MethodGet, "list").Param("limit", strconv.Itoa(cmp.Or(options.PageSize, 500)))
	for name, value := range map[string]string{"labelSelector": options.LabelSelector, "fieldSelector": options.FieldSelector, "continue": from} {
		if value != "" {
			request = request.Param(name, value)
		}
	}
	if options.MetadataOnly {
		request = request.Header("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,"+runtime.ContentTypeJSON)
	}
	return request
}
