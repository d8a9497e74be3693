package executor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

func userOf(account types.NamespacedName) string {
	return serviceaccount.MakeUsername(account.Namespace, account.Name)
}

func groupsOf(account types.NamespacedName) []string {
	return append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated)
}

// binding is what a RoleBinding or ClusterRoleBinding says about service accounts.
type binding struct {
	// role has no namespace if it is a ClusterRole.
	role types.NamespacedName
	// subjects are the users and groups that can stand for a service account, sorted. No such user is named like such a group.
	subjects []string
}

// parseBinding reads a binding's JSON. A namespace that isn't empty replaces the one that it states.
func parseBinding(raw []byte, namespace string) (binding, error) {
	var object struct {
		Metadata struct {
			Namespace string `json:"namespace"`
		} `json:"metadata"`
		RoleRef  rbacv1.RoleRef   `json:"roleRef"`
		Subjects []rbacv1.Subject `json:"subjects"`
	}
	if err := mirror.Unmarshal(raw, &object); err != nil {
		return binding{}, fmt.Errorf("decode binding: %w", err)
	}
	namespace = cmp.Or(namespace, object.Metadata.Namespace)
	b := binding{role: types.NamespacedName{Name: object.RoleRef.Name}}
	if object.RoleRef.Kind == "Role" {
		b.role.Namespace = namespace
	}
	for _, subject := range object.Subjects {
		switch name := subject.Name; {
		case subject.Kind == rbacv1.ServiceAccountKind:
			b.subjects = append(b.subjects, userOf(types.NamespacedName{Namespace: cmp.Or(subject.Namespace, namespace), Name: name}))
		case subject.Kind == rbacv1.UserKind && strings.HasPrefix(name, serviceaccount.ServiceAccountUsernamePrefix),
			subject.Kind == rbacv1.GroupKind && (name == user.AllAuthenticated || strings.HasPrefix(name, serviceaccount.AllServiceAccountsGroup)):
			b.subjects = append(b.subjects, name)
		}
	}
	slices.Sort(b.subjects)
	return b, nil
}

// differsFor returns the subjects whose rights may change when one binding replaces another.
func (b binding) differsFor(other binding) []string {
	both := slices.Concat(b.subjects, other.subjects)
	return slices.DeleteFunc(both, func(subject string) bool { return b.role == other.role && b.has(subject) && other.has(subject) })
}

func (b binding) has(subject string) bool {
	_, found := slices.BinarySearch(b.subjects, subject)
	return found
}
