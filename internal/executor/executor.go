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
	"k8s.io/client-go/rest"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const requestTimeout = 30 * time.Second

// A change of roles or bindings ends a verdict at once. These bound it for other authorizers.
const (
	DenialLife = time.Minute
	GrantLife  = 5 * time.Minute
)

// DeniedError reports what an executor may not do.
type DeniedError struct {
	Message string
}

func (e *DeniedError) Error() string { return e.Message }

// Checker asks the spoke what executors may do.
type Checker struct {
	client  *kube.Client
	changed func(executor string)
	// needed closes at the first check. A cluster without executors gets no watch on its RBAC.
	needed chan struct{}
	need   sync.Once

	mu     sync.Mutex
	epochs epochs
	// unsettled are the changes that wait to be published, oldest first.
	unsettled []change
}

// New returns a Checker that calls changed with each executor, as "namespace/name", that a change of roles or bindings can affect.
func New(config *rest.Config, changed func(executor string)) (*Checker, error) {
	client, err := kube.NewConfirmingClient(config, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("RBAC client: %w", err)
	}
	return &Checker{client: client, changed: changed, needed: make(chan struct{}), epochs: newEpochs()}, nil
}

// Epoch changes whenever the executor's rights in the namespace may have.
func (c *Checker) Epoch(executor *workv1.ManifestWorkExecutor, namespace string) (epoch uint64) {
	c.withAccount(executor, namespace, func(a *account) { epoch = a.epoch(namespace) })
	return epoch
}

// GrantEpoch changes whenever the answer of MayGrant may have.
func (c *Checker) GrantEpoch(executor *workv1.ManifestWorkExecutor, ref spoke.Ref, object []byte) (epoch uint64) {
	var bound binding
	if ref.Resource == "rolebindings" || ref.Resource == "clusterrolebindings" {
		bound, _ = parseBinding(object, ref.Namespace) // the server refuses one that can't be read
	}
	c.withAccount(executor, ref.Namespace, func(a *account) { epoch = a.epoch(ref.Namespace) + a.roleEpoch(bound.role) + a.grantRetries })
	return epoch
}

// withAccount does nothing for an executor that is no service account.
func (c *Checker) withAccount(executor *workv1.ManifestWorkExecutor, namespace string, do func(*account)) {
	if name, err := accountOf(executor); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		do(c.epochs.of(name, namespace))
	}
}

// May returns nil if the executor may use all the verbs on the object, and a *DeniedError if it may not.
func (c *Checker) May(ctx context.Context, executor *workv1.ManifestWorkExecutor, ref spoke.Ref, verbs ...string) error {
	c.need.Do(func() { close(c.needed) })
	name, err := accountOf(executor)
	if err != nil {
		return err
	}
	// A caller that keeps no verdict, and so asks for no epoch, still needs its work woken by a change.
	c.Epoch(executor, ref.Namespace)
	user, groups := userOf(name), groupsOf(name)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, verb := range verbs {
		allowed, err := c.review(ctx, authorizationv1.SubjectAccessReviewSpec{
			User: user, Groups: groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: ref.Group, Version: ref.Version, Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name,
			},
		})
		if apierrors.IsForbidden(err) {
			c.withAccount(executor, ref.Namespace, func(a *account) { a.reviewForbidden = true })
		}
		if err != nil {
			return fmt.Errorf("review the executor's access: %w", err)
		}
		if !allowed {
			return &DeniedError{fmt.Sprintf("the executor %s is not allowed to apply the resource: it may not %s it", user, verb)}
		}
	}
	return nil
}

func (c *Checker) review(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (allowed bool, err error) {
	version := authorizationv1.SchemeGroupVersion
	review := authorizationv1.SubjectAccessReview{TypeMeta: metav1.TypeMeta{APIVersion: version.String(), Kind: "SubjectAccessReview"}, Spec: spec}
	err = c.client.Collection(version.WithResource("subjectaccessreviews"), "").Create(&review).Into(ctx, &review)
	return review.Status.Allowed, err
}

// MayGrant returns a *DeniedError if a role or binding would give out rights that the executor lacks.
// Other kinds pass.
func (c *Checker) MayGrant(ctx context.Context, executor *workv1.ManifestWorkExecutor, ref spoke.Ref, object []byte) error {
	if ref.Group != rbacv1.GroupName {
		return nil
	}
	name, err := accountOf(executor)
	if err != nil {
		return err
	}
	user := userOf(name)
	_, err = c.client.Collection(ref.GroupResource().WithVersion(ref.Version), ref.Namespace).
		Create(json.RawMessage(object)).DryRun().As(name).Do(ctx)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating"):
		c.withAccount(executor, ref.Namespace, func(a *account) { a.grantForbidden = true })
		return &DeniedError{fmt.Sprintf("the executor %s is not allowed to apply the resource: permission escalation: %v", user, err)}
	}
	return fmt.Errorf("check the executor for permission escalation: %w", err)
}

func accountOf(executor *workv1.ManifestWorkExecutor) (types.NamespacedName, error) {
	if executor == nil || executor.Subject.Type != workv1.ExecutorSubjectTypeServiceAccount || executor.Subject.ServiceAccount == nil {
		return types.NamespacedName{}, &DeniedError{"the executor is not allowed to apply the resource: its subject must be a service account"}
	}
	return types.NamespacedName{Namespace: executor.Subject.ServiceAccount.Namespace, Name: executor.Subject.ServiceAccount.Name}, nil
}

// Denied reports whether the error is a refusal, rather than a failure to find out.
func Denied(err error) bool {
	_, denied := errors.AsType[*DeniedError](err)
	return denied
}
