package kube

import (
	"context"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
)

// So many missing rights are remembered, each for so long, which saves a review for every retry.
const (
	maxDenials = 1024
	denialLife = 5 * time.Minute
)

// NewConfirmingClient is NewClient for callers that draw conclusions from a missing right. An API server that is starting
// answers 403 to everything, so this client asks whether the right is really missing. Unless the server confirms that,
// the error is ServiceUnavailable in place of Forbidden.
func NewConfirmingClient(config *rest.Config, timeout time.Duration) (*Client, error) {
	client, err := NewClient(config, timeout)
	client.denials = cache.NewLRUExpireCache(maxDenials)
	return client, err
}

// RefusedByRights tells the authorizer's refusal from that of admission. Only the wording does.
func RefusedByRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " is forbidden: User ")
}

// confirm returns a request's error as its caller may rely on it.
func (r Request) confirm(ctx context.Context, err error) error {
	if !apierrors.IsForbidden(err) || r.client == nil || r.client.denials == nil || !r.deniesNeeded(err) || r.client.lacks(ctx, r.needs) {
		return err
	}
	return apierrors.NewServiceUnavailable(err.Error() + " (no access review confirms that)")
}

// deniesNeeded reports whether a refusal is about the client's own right, and not about admission or an impersonated user.
func (r Request) deniesNeeded(err error) bool {
	switch r.needs.Verb {
	case "get", "list":
		return true
	case "impersonate":
		return RefusedByRights(err) && strings.Contains(err.Error(), " cannot impersonate ")
	}
	return RefusedByRights(err)
}

// lacks is false in doubt.
func (c *Client) lacks(ctx context.Context, right authorizationv1.ResourceAttributes) bool {
	if _, known := c.denials.Get(right); known {
		return true
	}
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectAccessReview"},
		Spec:     authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
	}
	request := c.Collection(authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), "").Create(&review)
	request.client = nil
	if err := request.Into(ctx, &review); err != nil || review.Status.Allowed {
		return false
	}
	c.denials.Add(right, struct{}{}, denialLife)
	return true
}
