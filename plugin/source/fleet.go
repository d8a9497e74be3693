package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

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
	"github.com/bespoke-agent/bespoke/apply/render/document"
)

// Index holds objects by namespace and name.
type Index[T any] map[types.NamespacedName]*T

// Sorted returns the objects by namespace and name.
func (index Index[T]) Sorted() []*T {
	var objects []*T
	for _, name := range slices.SortedFunc(maps.Keys(index), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		objects = append(objects, index[name])
	}
	return objects
}

// Fleet is what a hub has, or would have.
type Fleet struct {
	Clusters    Index[clusterv1.ManagedCluster]
	ClusterSets Index[clusterv1beta2.ManagedClusterSet]
	Bindings    Index[clusterv1beta2.ManagedClusterSetBinding]
	Placements  Index[clusterv1beta1.Placement]
	Decisions   Index[clusterv1beta1.PlacementDecision]
	Works       Index[workv1.ManifestWork]
	ReplicaSets Index[workv1alpha1.ManifestWorkReplicaSet]
	// Sets and CRDs are left as they were written.
	Sets, CRDs Index[unstructured.Unstructured]
	// Online says that a hub was read, so that whatever is missing doesn't exist.
	Online bool
}

// FromFiles sorts documents by kind. A Placement, binding or ManifestWorkReplicaSet without a namespace
// gets the given one; a work or set without one is for every cluster.
func FromFiles(documents []Document, namespace string) (*Fleet, error) {
	f := &Fleet{}
	for _, d := range documents {
		var err error
		switch d.Kind.GroupKind().String() {
		case "ManagedCluster." + clusterv1.GroupName:
			err = put(&f.Clusters, d, "")
		case "ManagedClusterSet." + clusterv1.GroupName:
			err = put(&f.ClusterSets, d, "")
		case "ManagedClusterSetBinding." + clusterv1.GroupName:
			err = put(&f.Bindings, d, namespace)
		case "Placement." + clusterv1.GroupName:
			err = put(&f.Placements, d, namespace)
		case "ManifestWork." + workv1.GroupName:
			err = put(&f.Works, d, "")
		case "ManifestWorkReplicaSet." + workv1.GroupName:
			err = put(&f.ReplicaSets, d, namespace)
		case "OverrideSet." + v1alpha1.GroupName:
			err = put(&f.Sets, d, "")
		case "CustomResourceDefinition.apiextensions.k8s.io":
			err = put(&f.CRDs, d, "")
		default:
			err = fmt.Errorf("a %s is not something that the hub delivers; `kubectl bespoke pack` puts manifests in a work", d.Kind.Kind)
		}
		if err != nil {
			return nil, d.Errorf("%w", err)
		}
	}
	return f, nil
}

type object[T any] interface {
	*T
	metav1.Object
}

func put[T any, P object[T]](index *Index[T], d Document, namespace string) error {
	value, err := document.Strict[T](d.Fields)
	if err != nil {
		return err
	}
	P(&value).SetNamespace(cmp.Or(P(&value).GetNamespace(), namespace))
	name := types.NamespacedName{Namespace: P(&value).GetNamespace(), Name: P(&value).GetName()}
	if (*index)[name] != nil {
		return fmt.Errorf("the %s %s is given twice", d.Kind.Kind, name.Name)
	}
	if *index == nil {
		*index = Index[T]{}
	}
	(*index)[name] = &value
	return nil
}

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
	f.ReplicaSets = list[workv1alpha1.ManifestWorkReplicaSet](ctx, r, schema.GroupVersion(workv1alpha1.GroupVersion).WithResource("manifestworkreplicasets"), scope.Namespace, "")
	f.Sets = list[unstructured.Unstructured](ctx, r, schema.GroupVersionResource{Group: v1alpha1.GroupName, Version: "v1alpha1", Resource: "overridesets"}, scope.Cluster, "")
	return f, r.err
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
		typed := new(T)
		index[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = typed
		return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
	})
	if err != nil && (!r.optional || !apierrors.IsNotFound(err)) {
		r.err = fmt.Errorf("read the hub's %s: %w", resource.Resource, err)
	}
	return index
}

// DecisionsOf returns a placement's decisions.
func (f *Fleet) DecisionsOf(placement types.NamespacedName) []*clusterv1beta1.PlacementDecision {
	return slices.DeleteFunc(f.Decisions.Sorted(), func(d *clusterv1beta1.PlacementDecision) bool {
		return d.Namespace != placement.Namespace || d.Labels[clusterv1beta1.PlacementLabel] != placement.Name
	})
}

// With returns the fleet as it would be with a change applied.
func (f *Fleet) With(change *Fleet) *Fleet {
	return &Fleet{
		Clusters: f.clustersWith(change.Clusters), ClusterSets: over(f.ClusterSets, change.ClusterSets),
		Bindings: over(f.Bindings, change.Bindings), Placements: over(f.Placements, change.Placements), Decisions: f.Decisions,
		Works: over(f.Works, change.Works), ReplicaSets: over(f.ReplicaSets, change.ReplicaSets),
		Sets: over(f.Sets, change.Sets), CRDs: over(f.CRDs, change.CRDs), Online: f.Online,
	}
}

// clustersWith keeps what applying a ManagedCluster leaves alone: its status and, unless it lists some, its taints.
func (f *Fleet) clustersWith(changed Index[clusterv1.ManagedCluster]) Index[clusterv1.ManagedCluster] {
	clusters := over(f.Clusters, changed)
	for name, given := range changed {
		if old := f.Clusters[name]; old != nil {
			applied := *given
			if applied.Status = old.Status; applied.Spec.Taints == nil {
				applied.Spec.Taints = old.Spec.Taints
			}
			clusters[name] = &applied
		}
	}
	return clusters
}

func over[T any](below, above Index[T]) Index[T] {
	both := Index[T]{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}
