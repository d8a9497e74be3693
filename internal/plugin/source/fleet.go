package source

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Index holds objects by namespace and name.
type Index[T any] map[types.NamespacedName]*T

// Name is an object's key in an Index.
func Name(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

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

// Names returns the objects' names in order, without their namespaces.
func (index Index[T]) Names() (names []string) {
	for name := range index {
		names = append(names, name.Name)
	}
	slices.Sort(names)
	return names
}

// namesShown bounds a list of names in text. Structured output has them all.
const namesShown = 8

// Abridge lists the first few names, and counts the rest.
func Abridge(names []string) string {
	text := strings.Join(names[:min(len(names), namesShown)], ", ")
	if more := len(names) - namesShown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return cmp.Or(text, "none")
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
	// Unreadable has the hub's ManifestWorkReplicaSets whose spec the CRD admits and the Go types don't, such as
	// `minSuccessTime: 1d`. They are in ReplicaSets without it.
	Unreadable map[types.NamespacedName]error
	// PreviewRequests are the hub's works that only ask for a preview. They aren't in Works.
	PreviewRequests []*workv1.ManifestWork
	// Online says that a hub was read, so that whatever is missing doesn't exist.
	Online bool
	// SetsForbidden says that the user may not list the hub's OverrideSets, so that there may be some.
	SetsForbidden bool
}

// FromFiles sorts documents by kind. A Placement, binding or ManifestWorkReplicaSet without a namespace
// gets the given one; a work or set without one is for every cluster.
func FromFiles(documents []Document, namespace string) (*Fleet, error) {
	f := &Fleet{}
	readers := map[schema.GroupKind]func(Document) error{
		{Group: clusterv1.GroupName, Kind: "ManagedCluster"}:              into(&f.Clusters, ""),
		{Group: clusterv1.GroupName, Kind: "ManagedClusterSet"}:           into(&f.ClusterSets, ""),
		{Group: clusterv1.GroupName, Kind: "ManagedClusterSetBinding"}:    into(&f.Bindings, namespace),
		{Group: clusterv1.GroupName, Kind: "Placement"}:                   into(&f.Placements, namespace),
		{Group: workv1.GroupName, Kind: "ManifestWork"}:                   into(&f.Works, ""),
		{Group: workv1.GroupName, Kind: "ManifestWorkReplicaSet"}:         into(&f.ReplicaSets, namespace),
		{Group: v1alpha1.GroupName, Kind: "OverrideSet"}:                  into(&f.Sets, ""),
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: into(&f.CRDs, ""),
	}
	for _, d := range documents {
		read := readers[d.Kind.GroupKind()]
		if read == nil {
			return nil, undeliverable(d, maps.Keys(readers))
		}
		if err := read(d); err != nil {
			return nil, d.Errorf("%w", err)
		}
	}
	return f, nil
}

func undeliverable(d Document, known iter.Seq[schema.GroupKind]) error {
	for kind := range known {
		switch {
		case kind.Kind == d.Kind.Kind:
			return d.Errorf("the kind %s is in the API group %s, not %q", kind.Kind, kind.Group, d.Kind.Group)
		case strings.EqualFold(kind.Kind, d.Kind.Kind):
			return d.Errorf("the kind %s is spelt %s", d.Kind.Kind, kind.Kind)
		}
	}
	return d.Errorf("a %s is not something that the hub delivers; `kubectl bespoke pack` puts manifests in a work", d.Kind.Kind)
}

type object[T any] interface {
	*T
	metav1.Object
}

// into makes an index empty, and returns what adds a document to it.
func into[T any, P object[T]](index *Index[T], namespace string) func(Document) error {
	*index = Index[T]{}
	return func(d Document) error {
		value, err := document.Strict[T](d.Fields)
		if err != nil {
			return err
		}
		P(&value).SetNamespace(cmp.Or(P(&value).GetNamespace(), namespace))
		name := Name(P(&value))
		if (*index)[name] != nil {
			return fmt.Errorf("the %s %s is given twice", d.Kind.Kind, name.Name)
		}
		(*index)[name] = &value
		return nil
	}
}

// Selectable returns what placements select from.
func (f *Fleet) Selectable(now time.Time) placement.Fleet {
	return placement.Fleet{Clusters: f.Clusters.Sorted(), Sets: f.ClusterSets.Sorted(), Bindings: f.Bindings.Sorted(), Now: now}
}

// DecisionsOf returns a placement's decisions.
func (f *Fleet) DecisionsOf(placement types.NamespacedName) []*clusterv1beta1.PlacementDecision {
	return slices.DeleteFunc(f.Decisions.Sorted(), func(d *clusterv1beta1.PlacementDecision) bool {
		return d.Namespace != placement.Namespace || d.Labels[clusterv1beta1.PlacementLabel] != placement.Name
	})
}

// WorksOf returns the works that have a ManifestWorkReplicaSet's label.
func (f *Fleet) WorksOf(set metav1.Object) (works []*rollout.Work) {
	owner := rollout.Owner(set.GetNamespace(), set.GetName())
	for _, object := range f.Works {
		if object.Labels[rollout.OwnerLabel] == owner {
			works = append(works, rollout.ReadWork(object))
		}
	}
	return works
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
			applied.Status = old.Status
			if applied.Spec.Taints == nil {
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
