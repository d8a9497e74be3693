package hubclient

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// DryRun returns a copy of the hub as it is now. Its writes change only the copy.
func (h *Hub) DryRun() *Hub {
	dry := &Hub{
		Hash: h.Hash, clusterName: h.clusterName, worksAPI: h.worksAPI, clustersAPI: h.clustersAPI, dryRun: true,
		works: h.works.Copy(), sets: h.sets.Copy(), cluster: h.cluster.Copy(),
	}
	dry.connected.Store(h.Connected())
	return dry
}

// AssumeWork has a DryRun take a work's labels, annotations and spec as the hub would.
func (h *Hub) AssumeWork(work *workv1.ManifestWork, now metav1.Time) {
	next := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: work.Name, Namespace: h.clusterName, UID: uuid.NewUUID(), CreationTimestamp: now}}
	current := h.Work(work.Name)
	if current != nil && current.DeletionTimestamp == nil {
		next = new(*current)
	}
	next.Labels, next.Annotations, next.Spec = work.Labels, work.Annotations, work.Spec
	if current == nil || !manifest.SameSpec(current, next) {
		next.Generation++
	}
	h.keep(next)
}

// Hide has a DryRun go on as if a work didn't exist.
func (h *Hub) Hide(name string) { h.works.Untrack(h.inNamespace(name)) }

// AssumeDeleted has a DryRun delete a work.
func (h *Hub) AssumeDeleted(name string, now metav1.Time) {
	if current := h.Work(name); current != nil && current.DeletionTimestamp == nil {
		next := *current
		next.DeletionTimestamp, next.Generation = &now, next.Generation+1
		h.keep(&next)
	}
}

// AssumeSet has a DryRun create or replace an OverrideSet.
func (h *Hub) AssumeSet(raw []byte) error {
	set, err := decodeSet(raw, nil)
	if err == nil {
		h.sets.Set(h.inNamespace(set.Name), set)
	}
	return err
}

// AssumeCluster has a DryRun replace the ManagedCluster.
func (h *Hub) AssumeCluster(cluster *clusterv1.ManagedCluster) {
	h.cluster.Set(types.NamespacedName{Name: h.clusterName}, cluster)
}

// keep stores a work in a DryRun, unless nothing is left to hold up its deletion.
func (h *Hub) keep(work *workv1.ManifestWork) *workv1.ManifestWork {
	h.works.Set(h.inNamespace(work.Name), work)
	if work.DeletionTimestamp != nil && !slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) {
		h.Hide(work.Name)
	}
	return work
}
