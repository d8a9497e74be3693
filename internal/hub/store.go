package hub

import (
	"context"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// store is the hub's copy of all that it reads.
type store struct {
	client *kube.Client
	clock  *serverClock
	log    logr.Logger
	on     handlers

	clusters    *resource[*clusterv1.ManagedCluster]
	leases      *resource[*storedLease]
	clusterSets *resource[*clusterv1beta2.ManagedClusterSet]
	bindings    *resource[*clusterv1beta2.ManagedClusterSetBinding]
	placements  *resource[*storedPlacement]
	decisions   *resource[*clusterv1beta1.PlacementDecision]
	sets        *resource[*replicaSet]
	works       *resource[*rollout.Work]

	// The indexes have the works by their rollout.OwnerLabel, the decisions by their placement, and the sets
	// by what their works are labelled with and by the name of their orphan marker.
	worksByOwner         index[string]
	decisionsByPlacement index[types.NamespacedName]
	setsByOwner          index[string]
	setsByMarker         index[types.NamespacedName]
}

// handlers are told what has changed.
type handlers struct {
	fleet func()
	// cluster is called for a change to a ManagedCluster, and lease, with the cluster's name, for one to its lease.
	cluster, lease func(types.NamespacedName)
	// followingClusters and followingLeases are called when the watch on that resource begins or ends.
	followingClusters, followingLeases func()
	// placement is also called for a change to a placement's decisions, and set for one to a set's works or marker.
	placement, set func(types.NamespacedName)
	// readable is called when a kind of object becomes readable, or stops being so.
	readable func()
}

// source is a resource of any kind.
type source interface {
	Run(context.Context)
	Tried() <-chan struct{}
	API() schema.GroupVersionResource
}

func (s *store) sources() []source {
	return []source{s.clusters, s.leases, s.clusterSets, s.bindings, s.placements, s.decisions, s.sets, s.works}
}

func newResource[T metav1.Object](s *store, version metav1.GroupVersion, name string, decode func([]byte) (T, error), changed func(types.NamespacedName), options ...func(*mirror.Config[T])) *resource[T] {
	api := schema.GroupVersion(version).WithResource(name)
	config := mirror.Config[T]{
		Client: s.client.REST, Path: s.client.Collection(api, "").Path(), Changed: changed,
		Decode: func(raw []byte, _ T) (T, error) { return decode(raw) },
		Synced: func(err error) {
			if err != nil {
				s.log.Info("Cannot read from the hub; what depends on this waits", "resource", name, "cause", err.Error())
			}
			s.on.readable()
		},
	}
	for _, option := range options {
		option(&config)
	}
	return &resource[T]{api: api, client: s.client, decode: decode, changed: changed, Mirror: mirror.New(config)}
}

// connect creates the resources, which read nothing until they are Run.
func (s *store) connect(on handlers) {
	s.on = on
	fleet := func(types.NamespacedName) { on.fleet() }
	s.clusters = newResource(s, clusterv1.GroupVersion, "managedclusters", decodeCluster, on.cluster, func(config *mirror.Config[*clusterv1.ManagedCluster]) {
		config.WatchChanged = on.followingClusters
	})
	s.leases = newResource(s, metav1.GroupVersion(coordinationv1.SchemeGroupVersion), "leases", decodeLease, func(name types.NamespacedName) {
		on.lease(types.NamespacedName{Name: name.Namespace})
	}, func(config *mirror.Config[*storedLease]) {
		config.FieldSelector, config.WatchChanged = "metadata.name="+liveness.LeaseName, on.followingLeases
	})
	s.clusterSets = newResource(s, clusterv1beta2.GroupVersion, "managedclustersets", decodeWhole[clusterv1beta2.ManagedClusterSet], fleet)
	s.bindings = newResource(s, clusterv1beta2.GroupVersion, "managedclustersetbindings", decodeWhole[clusterv1beta2.ManagedClusterSetBinding], fleet)
	s.placements = newResource(s, clusterv1beta1.GroupVersion, "placements", decodePlacement, on.placement)
	s.decisions = newResource(s, clusterv1beta1.GroupVersion, "placementdecisions", decodeWhole[clusterv1beta1.PlacementDecision], func(name types.NamespacedName) {
		for _, owner := range reindex(&s.decisionsByPlacement, s.decisions, name, placementOf) {
			on.placement(owner)
		}
		for _, set := range s.setsByMarker.names(name) {
			on.set(set)
		}
	})
	s.sets = newResource(s, workv1alpha1.GroupVersion, "manifestworkreplicasets", decodeSet, func(name types.NamespacedName) {
		reindex(&s.setsByOwner, s.sets, name, func(set *replicaSet) string { return set.Owner })
		reindex(&s.setsByMarker, s.sets, name, (*replicaSet).markerName)
		on.set(name)
	})
	s.works = newResource(s, workv1.GroupVersion, "manifestworks", decodeWork, func(name types.NamespacedName) {
		for _, owner := range reindex(&s.worksByOwner, s.works, name, ownerOf) {
			for _, set := range s.setsByOwner.names(owner) {
				on.set(set)
			}
		}
	})
}

func ownerOf(w *rollout.Work) string { return w.Labels[rollout.OwnerLabel] }

// placementOf returns the zero name for a decision of no placement, such as an orphan marker.
func placementOf(d *clusterv1beta1.PlacementDecision) types.NamespacedName {
	if d.Labels[clusterv1beta1.PlacementLabel] == "" {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: d.Namespace, Name: d.Labels[clusterv1beta1.PlacementLabel]}
}

func (s *store) worksOf(set *replicaSet) []*rollout.Work {
	return byIndex(&s.worksByOwner, s.works, set.Owner, ownerOf)
}
