package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Grant gives the user rights on its cluster, and returns once the API server honours them.
func (u *User) Grant(ctx context.Context, rights Rights) error {
	for _, role := range rights {
		if err := u.grant(ctx, role); err != nil {
			return fmt.Errorf("granting %s to %s: %w", role.Name, u.Name, err)
		}
	}
	return nil
}

// Revoke takes back what Grant gave, and returns once the API server knows. As on any cluster,
// watches that are already open stay open; a Proxy can cut them.
func (u *User) Revoke(ctx context.Context, rights Rights) error {
	for _, role := range rights {
		if err := u.revoke(ctx, role); err != nil {
			return fmt.Errorf("revoking %s from %s: %w", role.Name, u.Name, err)
		}
	}
	return nil
}

func (u *User) grant(ctx context.Context, role Role) error {
	for _, object := range u.rbacObjects(role) {
		if err := u.cluster.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return u.awaitAuthorizer(ctx, role, true)
}

func (u *User) revoke(ctx context.Context, role Role) error {
	for _, object := range u.rbacObjects(role) {
		if err := u.cluster.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return u.awaitAuthorizer(ctx, role, false)
}

func (u *User) bindingName(role Role) string {
	return strings.Join([]string{"fleet", u.Name, role.Namespace, role.Name}, ":")
}

// witness is a second subject of a role's binding, and of no other. Asking about its rights tells
// whether that binding is in force, whatever else the user holds.
func (u *User) witness(role Role) string {
	return u.bindingName(role) + ":witness"
}

func (u *User) rbacObjects(role Role) []client.Object {
	name := u.bindingName(role)
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}
	var objects []client.Object
	if !role.Builtin {
		ref.Name = name
		objects = append(objects, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: role.Rules})
	}
	meta := metav1.ObjectMeta{Name: name, Namespace: role.Namespace}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.Name}, {Kind: rbacv1.UserKind, Name: u.witness(role)}}
	if role.Namespace == "" {
		return append(objects, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	}
	return append(objects, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
}

// awaitAuthorizer waits for the authorizer, which reads roles from a cache, to catch up.
func (u *User) awaitAuthorizer(ctx context.Context, role Role, allowed bool) error {
	request, err := u.cluster.sampleRequest(ctx, role)
	if err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) error {
		review := &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: u.witness(role), ResourceAttributes: request},
		}
		if err := u.cluster.Client.Create(ctx, review); err != nil {
			return err
		}
		if review.Status.Allowed != allowed {
			return errors.New("the authorizer has not seen the change")
		}
		return nil
	})
}

// sampleRequest returns a request that the role allows.
func (c *Cluster) sampleRequest(ctx context.Context, role Role) (*authorizationv1.ResourceAttributes, error) {
	rules := role.Rules
	if role.Builtin {
		builtin, err := c.Kube.RbacV1().ClusterRoles().Get(ctx, role.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		rules = builtin.Rules
	}
	for _, rule := range rules {
		if len(rule.Resources) == 0 {
			continue
		}
		request := &authorizationv1.ResourceAttributes{Namespace: role.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
		request.Resource, request.Subresource, _ = strings.Cut(rule.Resources[0], "/")
		if len(rule.ResourceNames) > 0 {
			request.Name = rule.ResourceNames[0]
		}
		return request, nil
	}
	return nil, fmt.Errorf("it allows nothing on any resource; an aggregated role needs the %s controller", roleAggregation)
}
