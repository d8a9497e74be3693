package hubclient

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
)

// requestTimeout is short because a worker that waits for the hub repairs no drift meanwhile.
const requestTimeout = 10 * time.Second

// AddFinalizer puts OCM's finalizer on the work, and returns the work as it is then.
func (h *Hub) AddFinalizer(ctx context.Context, work *workv1.ManifestWork) (*workv1.ManifestWork, error) {
	if slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) {
		return work, nil
	}
	return h.setFinalizers(ctx, work, append(slices.Clone(work.Finalizers), workv1.ManifestWorkFinalizer))
}

// RemoveFinalizer lets a deleted work go.
func (h *Hub) RemoveFinalizer(ctx context.Context, work *workv1.ManifestWork) error {
	others := slices.DeleteFunc(slices.Clone(work.Finalizers), func(f string) bool { return f == workv1.ManifestWorkFinalizer })
	if len(others) == len(work.Finalizers) {
		return nil
	}
	_, err := h.setFinalizers(ctx, work, others)
	if kube.Gone(err) {
		return nil
	}
	if err == nil && len(others) == 0 {
		h.works.ObserveDeleted(h.inNamespace(work.Name), work.UID)
	}
	return err
}

func (h *Hub) setFinalizers(ctx context.Context, work *workv1.ManifestWork, finalizers []string) (*workv1.ManifestWork, error) {
	if h.dryRun {
		next := *work
		next.Finalizers = finalizers
		return h.keep(&next), nil
	}
	var patch struct {
		Metadata kube.Metadata `json:"metadata"`
	}
	patch.Metadata = kube.Unchanged(work)
	patch.Metadata.Finalizers = &finalizers
	written, err := kube.Observe(ctx, h.worksAPI.Patch(work.Name, types.MergePatchType, patch).WithoutWarnings(), h.works)
	if err != nil {
		return nil, fmt.Errorf("write the work's finalizers: %w", err)
	}
	return written, nil
}

// WriteStatus replaces the work's status, and returns the work as it is then.
func (h *Hub) WriteStatus(ctx context.Context, work *workv1.ManifestWork, status workv1.ManifestWorkStatus) (*workv1.ManifestWork, error) {
	if h.dryRun {
		next := *work
		next.Status = status
		return h.keep(&next), nil
	}
	// The API's types omit empty lists, which in a merge patch would keep the old ones.
	var patch struct {
		Metadata kube.Metadata `json:"metadata"`
		Status   struct {
			Conditions     []metav1.Condition `json:"conditions"`
			ResourceStatus struct {
				Manifests []workv1.ManifestCondition `json:"manifests"`
			} `json:"resourceStatus"`
		} `json:"status"`
	}
	patch.Metadata = kube.Unchanged(work)
	patch.Status.Conditions, patch.Status.ResourceStatus.Manifests = status.Conditions, status.ResourceStatus.Manifests
	written, err := kube.Observe(ctx, h.worksAPI.Patch(work.Name, types.MergePatchType, patch, "status").WithoutWarnings(), h.works)
	if err != nil {
		return nil, fmt.Errorf("write the work's status: %w", err)
	}
	return written, nil
}

// WriteSetStatus replaces the status of a set on the hub.
func (h *Hub) WriteSetStatus(ctx context.Context, set *Set, status v1alpha1.OverrideSetStatus) error {
	var patch struct {
		Metadata kube.Metadata `json:"metadata"`
		Status   struct {
			Conditions     []metav1.Condition   `json:"conditions"`
			Works          []v1alpha1.WorkMatch `json:"works"`
			MatchedWorks   int32                `json:"matchedWorks"`
			UnmatchedRules []string             `json:"unmatchedRules"`
		} `json:"status"`
	}
	patch.Metadata.UID = set.UID
	patch.Status.Conditions, patch.Status.Works = status.Conditions, status.Works
	patch.Status.MatchedWorks, patch.Status.UnmatchedRules = status.MatchedWorks, status.UnmatchedRules
	_, err := kube.Observe(ctx, h.setsAPI.Patch(set.Name, types.MergePatchType, patch, "status").WithoutWarnings(), h.sets)
	if err != nil {
		return fmt.Errorf("write the status of OverrideSet %s: %w", set.Name, err)
	}
	return nil
}

// ConfirmGone asks the hub itself whether a work is absent.
func (h *Hub) ConfirmGone(ctx context.Context, name string) (bool, error) {
	_, err := h.worksAPI.Get(name).Do(ctx)
	if kube.Gone(err) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("ask the hub for the work: %w", err)
	}
	return false, nil
}

// FetchCluster asks the hub itself for the ManagedCluster, whose watch may lag behind that of the works.
// It returns nil if there is none.
func (h *Hub) FetchCluster(ctx context.Context) (*clusterv1.ManagedCluster, error) {
	raw, err := h.clustersAPI.Get(h.clusterName).Do(ctx)
	if kube.Gone(err) {
		return nil, nil
	}
	if err != nil {
		return nil, &UnreadableError{What: "ManagedCluster " + h.clusterName, Err: err}
	}
	return decodeCluster(raw, nil)
}
