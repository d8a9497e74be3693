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
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/livediff"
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

// WorksOn returns a cluster's ManifestWorks or, for "", those of every cluster.
func WorksOn(client *kube.Client, cluster string) kube.Collection {
	return client.Collection(schema.GroupVersion(workv1.GroupVersion).WithResource("manifestworks"), cluster)
}

// FromHub reads a fleet.
func FromHub(ctx context.Context, client *kube.Client, scope Scope) (*Fleet, error) {
	f, r := &Fleet{Online: true}, &reader{client: client}
	f.Works = list[workv1.ManifestWork](ctx, r, workv1.GroupVersion, "manifestworks", scope.Cluster, scope.Works)
	for name, work := range f.Works {
		if work.Labels[v1alpha1.PreviewLabel] != "" && livediff.HoldsPreview(work) {
			f.PreviewRequests = append(f.PreviewRequests, work)
			delete(f.Works, name)
		}
	}
	f.Clusters = list[clusterv1.ManagedCluster](ctx, r, clusterv1.GroupVersion, "managedclusters", "", "")
	// A hub may lack any of the rest, and then has none.
	r.optional = true
	f.ClusterSets = list[clusterv1beta2.ManagedClusterSet](ctx, r, clusterv1beta2.GroupVersion, "managedclustersets", "", "")
	f.Bindings = list[clusterv1beta2.ManagedClusterSetBinding](ctx, r, clusterv1beta2.GroupVersion, "managedclustersetbindings", scope.Namespace, "")
	f.Placements = list[clusterv1beta1.Placement](ctx, r, clusterv1beta1.GroupVersion, "placements", scope.Namespace, "")
	f.Decisions = list[clusterv1beta1.PlacementDecision](ctx, r, clusterv1beta1.GroupVersion, "placementdecisions", scope.Namespace, "")
	replicaSets := list[unstructured.Unstructured](ctx, r, workv1alpha1.GroupVersion, "manifestworkreplicasets", scope.Namespace, "")
	if r.err != nil {
		return nil, r.err
	}
	f.Sets = list[unstructured.Unstructured](ctx, r, metav1.GroupVersion{Group: v1alpha1.GroupName, Version: "v1alpha1"}, "overridesets", scope.Cluster, "")
	// No role of OCM's covers OverrideSets, and the server refuses the request even where their CRD isn't installed.
	if apierrors.IsForbidden(r.err) {
		f.SetsForbidden, r.err = true, nil
	}
	return f, cmp.Or(r.err, f.addReplicaSets(replicaSets))
}

func (f *Fleet) addReplicaSets(objects Index[unstructured.Unstructured]) error {
	f.ReplicaSets, f.Unreadable = Index[workv1alpha1.ManifestWorkReplicaSet]{}, map[types.NamespacedName]error{}
	for name, object := range objects {
		set := new(workv1alpha1.ManifestWorkReplicaSet)
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, set)
		if err != nil {
			f.Unreadable[name] = fmt.Errorf("its spec can't be read: %w", err)
			delete(object.Object, "spec")
			set = new(workv1alpha1.ManifestWorkReplicaSet)
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, set)
		}
		if err != nil {
			return fmt.Errorf("read the hub's ManifestWorkReplicaSet %s: %w", name, err)
		}
		f.ReplicaSets[name] = set
	}
	return nil
}

// reader stops at its first error.
type reader struct {
	client   *kube.Client
	optional bool
	err      error
}

func list[T any, P object[T]](ctx context.Context, r *reader, version metav1.GroupVersion, resource, namespace, selector string) Index[T] {
	if r.err != nil {
		return nil
	}
	collection := r.client.Collection(schema.GroupVersion(version).WithResource(resource), namespace)
	objects, err := kube.List[P](ctx, collection, kube.ListOptions{LabelSelector: selector})
	if err != nil && (!r.optional || !apierrors.IsNotFound(err)) {
		r.err = fmt.Errorf("read the hub's %s: %w", resource, err)
	}
	index := Index[T]{}
	for _, object := range objects {
		index[Name(object)] = object
	}
	return index
}
