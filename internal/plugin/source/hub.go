package source

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Scope narrows what is read from a hub. The zero value is everything.
type Scope struct {
	// Cluster limits the works and sets to those of one cluster.
	Cluster string
	// Namespace limits the ManifestWorkReplicaSets, placements and decisions.
	Namespace string
	// Works is a label selector.
	Works string
}

// FromHub reads a fleet.
func FromHub(ctx context.Context, client dynamic.Interface, scope Scope) (*Fleet, error) {
	f, r := &Fleet{Online: true}, &reader{client: client}
	cluster := func(version, resource string) schema.GroupVersionResource {
		return schema.GroupVersionResource{Group: clusterv1.GroupName, Version: version, Resource: resource}
	}
	f.Works = list[workv1.ManifestWork](ctx, r, schema.GroupVersion(workv1.GroupVersion).WithResource("manifestworks"), scope.Cluster, scope.Works)
	f.Clusters = list[clusterv1.ManagedCluster](ctx, r, cluster("v1", "managedclusters"), "", "")
	// A hub may lack any of the rest, and then has none.
	r.optional = true
	f.ClusterSets = list[clusterv1beta2.ManagedClusterSet](ctx, r, cluster("v1beta2", "managedclustersets"), "", "")
	f.Bindings = list[clusterv1beta2.ManagedClusterSetBinding](ctx, r, cluster("v1beta2", "managedclustersetbindings"), scope.Namespace, "")
	f.Placements = list[clusterv1beta1.Placement](ctx, r, cluster("v1beta1", "placements"), scope.Namespace, "")
	f.Decisions = list[clusterv1beta1.PlacementDecision](ctx, r, cluster("v1beta1", "placementdecisions"), scope.Namespace, "")
	replicaSets := list[unstructured.Unstructured](ctx, r, schema.GroupVersion(workv1alpha1.GroupVersion).WithResource("manifestworkreplicasets"), scope.Namespace, "")
	f.Sets = list[unstructured.Unstructured](ctx, r, schema.GroupVersionResource{Group: v1alpha1.GroupName, Version: "v1alpha1", Resource: "overridesets"}, scope.Cluster, "")
	return f, cmp.Or(r.err, f.addReplicaSets(replicaSets))
}

func (f *Fleet) addReplicaSets(objects Index[unstructured.Unstructured]) error {
	f.ReplicaSets, f.Unreadable = Index[workv1alpha1.ManifestWorkReplicaSet]{}, map[types.NamespacedName]error{}
	for name, object := range objects {
		set, err := convert[workv1alpha1.ManifestWorkReplicaSet](object)
		if err != nil {
			f.Unreadable[name] = fmt.Errorf("its spec can't be read: %w", err)
			delete(object.Object, "spec")
			set, err = convert[workv1alpha1.ManifestWorkReplicaSet](object)
		}
		if err != nil {
			return fmt.Errorf("read the hub's ManifestWorkReplicaSet %s: %w", name, err)
		}
		f.ReplicaSets[name] = set
	}
	return nil
}

func convert[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// reader stops at its first error.
type reader struct {
	client   dynamic.Interface
	optional bool
	err      error
}

func list[T any](ctx context.Context, r *reader, resource schema.GroupVersionResource, namespace, selector string) Index[T] {
	if r.err != nil {
		return nil
	}
	index := Index[T]{}
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.client.Resource(resource).Namespace(namespace).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		object, _ := item.(*unstructured.Unstructured) // the dynamic client yields nothing else
		typed, err := convert[T](object)
		index[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = typed
		return err
	})
	if err != nil && (!r.optional || !apierrors.IsNotFound(err)) {
		r.err = fmt.Errorf("read the hub's %s: %w", resource.Resource, err)
	}
	return index
}
