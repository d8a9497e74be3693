// Package executor checks that a work's executor may apply its manifests.
package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/mirror"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	requestTimeout = 30 * time.Second
	// settleTime lets the server's authorizer catch up with a change, and gathers a burst of changes.
	settleTime = time.Second
)

// DeniedError reports what an executor may not do.
type DeniedError struct {
	Message string
}

func (e *DeniedError) Error() string { return e.Message }

// Checker asks the spoke what executors may do.
type Checker struct {
	reviews authorizationclient.SubjectAccessReviewInterface
	client  *kube.Client
	changed func()
	// needed closes at the first check. A cluster without executors gets no watch on its RBAC.
	needed chan struct{}
	need   sync.Once

	mu sync.Mutex
	// epochs counts changes of rights by namespace, with "" for those that apply everywhere.
	epochs  map[string]uint64
	pending map[string]bool
}

// New returns a Checker that calls changed when roles or bindings have changed.
func New(config *rest.Config, changed func()) (*Checker, error) {
	reviews, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("authorization client: %w", err)
	}
	client, err := kube.NewClient(config, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("RBAC client: %w", err)
	}
	return &Checker{
		reviews: reviews.SubjectAccessReviews(), client: client, changed: changed,
		needed: make(chan struct{}), epochs: map[string]uint64{}, pending: map[string]bool{},
	}, nil
}

// Run watches roles and bindings, from the first check until the context ends.
func (c *Checker) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-c.needed:
	}
	var running sync.WaitGroup
	for _, resource := range []string{"roles", "rolebindings", "clusterroles", "clusterrolebindings"} {
		events := mirror.New(mirror.Config[struct{}]{
			Client: c.client.REST, Path: c.client.Collection(rbacv1.SchemeGroupVersion.WithResource(resource), "").Path(), Tracked: true,
			Saw: func(name types.NamespacedName) { c.noteChange(name.Namespace) },
			Synced: func(err error) {
				if err == nil {
					c.noteChange("")
				}
			},
		})
		running.Go(func() { events.Run(ctx) })
	}
	running.Wait()
}

func (c *Checker) noteChange(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) == 0 {
		time.AfterFunc(settleTime, c.publish)
	}
	c.pending[namespace] = true
}

func (c *Checker) publish() {
	c.mu.Lock()
	for namespace := range c.pending {
		c.epochs[namespace]++
	}
	clear(c.pending)
	c.mu.Unlock()
	c.changed()
}

// Epoch changes whenever rights in the namespace may have.
func (c *Checker) Epoch(namespace string) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.epochs[""] + c.epochs[namespace]
}

// May returns nil if the executor may use all the verbs on the object, and a *DeniedError if it may not.
func (c *Checker) May(ctx context.Context, executor *workv1.ManifestWorkExecutor, ref spoke.Ref, verbs ...string) error {
	c.need.Do(func() { close(c.needed) })
	user, groups, err := identity(executor)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, verb := range verbs {
		review, err := c.reviews.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, Groups: groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: ref.Group, Version: ref.Version, Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name,
			},
		}}, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("review the executor's access: %w", err)
		}
		if !review.Status.Allowed {
			return &DeniedError{fmt.Sprintf("the executor %s is not allowed to apply the resource: it may not %s it", user, verb)}
		}
	}
	return nil
}

// MayGrant returns a *DeniedError if a role or binding would give out rights that the executor lacks.
// Other kinds pass.
func (c *Checker) MayGrant(ctx context.Context, executor *workv1.ManifestWorkExecutor, ref spoke.Ref, object []byte) error {
	if ref.Group != rbacv1.GroupName {
		return nil
	}
	user, _, err := identity(executor)
	if err != nil {
		return err
	}
	// The server gives an impersonated service account its groups; naming them would take more rights.
	_, err = c.client.Collection(ref.GroupResource().WithVersion(ref.Version), ref.Namespace).
		Create(json.RawMessage(object)).DryRun().Header(transport.ImpersonateUserHeader, user).Do(ctx)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return &DeniedError{fmt.Sprintf("the executor %s is not allowed to apply the resource: permission escalation: %v", user, err)}
	}
	return fmt.Errorf("check the executor for permission escalation: %w", err)
}

func identity(executor *workv1.ManifestWorkExecutor) (user string, groups []string, err error) {
	account := executor.Subject.ServiceAccount
	if executor.Subject.Type != workv1.ExecutorSubjectTypeServiceAccount || account == nil {
		return "", nil, &DeniedError{"the executor is not allowed to apply the resource: its subject must be a service account"}
	}
	return "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		[]string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"}, nil
}

// Denied reports whether the error is a refusal, rather than a failure to find out.
func Denied(err error) bool {
	_, denied := errors.AsType[*DeniedError](err)
	return denied
}
