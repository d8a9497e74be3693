package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacconfig "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

// identity names the agent's service account, role and binding in its cluster's namespace.
const identity = v1alpha1.AgentAccount

// access is what join gives a cluster's agent on the hub, and leave takes away.
type access struct {
	kube    kubernetes.Interface
	cluster string
}

func (a access) clusterRole() string { return identity + ":" + a.cluster }

// grant gives the agent its rights. Those to renew its lease and its token are for a cluster that is monitored.
func (a access) grant(ctx context.Context, monitored bool) error {
	rbac, options, own := a.kube.RbacV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}, a.clusterRole()
	rule := func(group, resource string, verbs ...string) *rbacconfig.PolicyRuleApplyConfiguration {
		return rbacconfig.PolicyRule().WithAPIGroups(group).WithResources(resource).WithVerbs(verbs...)
	}
	role := func(kind, name string) *rbacconfig.RoleRefApplyConfiguration {
		return rbacconfig.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
	}
	agent := rbacconfig.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(a.cluster).WithName(identity)
	inNamespace := rbacconfig.Role(identity, a.cluster).WithRules(
		rule(workv1.GroupName, "manifestworks", "get", "list", "watch", "patch"), rule(workv1.GroupName, "manifestworks/status", "patch"),
		rule(v1alpha1.GroupName, "overridesets", "get", "list", "watch"), rule(v1alpha1.GroupName, "overridesets/status", "patch"),
	)
	if monitored {
		inNamespace.WithRules(
			rule(coordinationv1.GroupName, "leases", "get", "update", "patch").WithResourceNames(liveness.LeaseName),
			rule(corev1.GroupName, "serviceaccounts/token", "create").WithResourceNames(identity),
		)
	}
	if _, err := rbac.Roles(a.cluster).Apply(ctx, inNamespace, options); err != nil {
		return err
	}
	if _, err := rbac.ClusterRoles().Apply(ctx, rbacconfig.ClusterRole(own).WithRules(
		rule(clusterv1.GroupName, "managedclusters", "get", "list", "watch").WithResourceNames(a.cluster),
	), options); err != nil {
		return err
	}
	if _, err := rbac.RoleBindings(a.cluster).Apply(ctx, rbacconfig.RoleBinding(identity, a.cluster).WithRoleRef(role("Role", identity)).WithSubjects(agent), options); err != nil {
		return err
	}
	_, err := rbac.ClusterRoleBindings().Apply(ctx, rbacconfig.ClusterRoleBinding(own).WithRoleRef(role("ClusterRole", own)).WithSubjects(agent), options)
	return err
}

// revoke deletes what join made for the agent, and names what there was. The bindings go first, since a server
// takes a deleted account's token for some seconds more.
func (a access) revoke(ctx context.Context, options metav1.DeleteOptions) (deleted []string, err error) {
	rbac := a.kube.RbacV1()
	for _, object := range []struct {
		kind, name string
		delete     func(context.Context, string, metav1.DeleteOptions) error
	}{
		{"RoleBinding", identity, rbac.RoleBindings(a.cluster).Delete},
		{"ClusterRoleBinding", a.clusterRole(), rbac.ClusterRoleBindings().Delete},
		{"ServiceAccount", identity, a.kube.CoreV1().ServiceAccounts(a.cluster).Delete},
		{"Role", identity, rbac.Roles(a.cluster).Delete},
		{"ClusterRole", a.clusterRole(), rbac.ClusterRoles().Delete},
		{"Lease", liveness.LeaseName, a.kube.CoordinationV1().Leases(a.cluster).Delete},
	} {
		switch err := object.delete(ctx, object.name, options); {
		case err == nil:
			deleted = append(deleted, object.kind+"/"+object.name)
		case !apierrors.IsNotFound(err):
			return deleted, fmt.Errorf("delete %s %s: %w", object.kind, object.name, err)
		}
	}
	return deleted, nil
}

// revoked reports whether the agent has lost the binding that lets it release its works.
func (a access) revoked(ctx context.Context) (bool, error) {
	_, err := a.kube.RbacV1().RoleBindings(a.cluster).Get(ctx, identity, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, err
}

// lease returns nil if the cluster has none.
func (a access) lease(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := a.kube.CoordinationV1().Leases(a.cluster).Get(ctx, liveness.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the cluster's lease: %w", err)
	}
	return lease, nil
}

// createLease leaves one that exists as it is. OCM's hub reads renewTime without looking whether there is one.
func (a access) createLease(ctx context.Context) error {
	_, err := a.kube.CoordinationV1().Leases(a.cluster).Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: liveness.LeaseName, Labels: map[string]string{clusterv1.ClusterNameLabelKey: a.cluster}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the cluster's lease: %w", err)
	}
	return nil
}

// ocmRuns reports whether any of OCM's controllers leads on the hub.
func (a access) ocmRuns(ctx context.Context) (bool, error) {
	leases, err := a.kube.CoordinationV1().Leases(liveness.OCMNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("tell whether OCM's controllers are running: %w", err)
	}
	return slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		holder, _ := liveness.Holder(&lease, time.Now())
		return holder != "" && !strings.HasSuffix(holder, v1alpha1.LeaseHolderSuffix)
	}), nil
}
