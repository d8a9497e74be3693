package hub

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
)

// Rules are the rights that the hub needs on the whole cluster.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow(clusterv1.GroupName, []string{"managedclusters", "managedclustersets", "managedclustersetbindings", "placements"}, "list", "watch"),
		allow(clusterv1.GroupName, []string{"placementdecisions"}, "list", "watch", "create", "patch", "delete"),
		allow(clusterv1.GroupName, []string{"placements/status", "placementdecisions/status"}, "patch"),
		allow(workv1.GroupName, []string{"manifestworkreplicasets"}, "get", "list", "watch", "patch"),
		allow(workv1.GroupName, []string{"manifestworkreplicasets/status"}, "patch"),
		allow(workv1.GroupName, []string{"manifestworks"}, "get", "list", "watch", "create", "patch", "delete"),
		allow(coordinationv1.GroupName, []string{"leases"}, "list"),
	}
}

// ElectionRules are the rights that it needs in the namespace of its Lease.
func ElectionRules() []rbacv1.PolicyRule {
	own := allow(coordinationv1.GroupName, []string{"leases"}, "get", "update")
	own.ResourceNames = []string{Lease}
	return []rbacv1.PolicyRule{own, allow(coordinationv1.GroupName, []string{"leases"}, "create")}
}

func allow(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}
