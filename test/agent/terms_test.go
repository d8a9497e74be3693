package agent_test

import (
	"crypto/sha256"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

func hubHash(url string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(url))) }

func rules(group, resources, verbs string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{fleet.Rule(group, resources, verbs)}
}

// only narrows requests to one verb on one resource.
func only(verb, resource string) func([]fleet.Request) []fleet.Request {
	return func(requests []fleet.Request) []fleet.Request {
		return slices.DeleteFunc(requests, func(r fleet.Request) bool { return r.Verb != verb || r.Resource != resource })
	}
}

func text(value any) string { return fmt.Sprintf("%+v", value) }

func keyOf(object client.Object) client.ObjectKey { return client.ObjectKeyFromObject(object) }

// fromCache starts a watch in the one way that the pinned etcd allows without a list.
func fromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}
