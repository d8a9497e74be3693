package hubclient

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// SameSpec reports whether two states of a work have the same spec. UID and generation don't settle
// that: a hub restored from a backup hands out the same generations again.
func SameSpec(a, b *workv1.ManifestWork) bool {
	return a.UID == b.UID && a.Generation == b.Generation &&
		slices.EqualFunc(a.Spec.Workload.Manifests, b.Spec.Workload.Manifests, func(a, b workv1.Manifest) bool {
			return bytes.Equal(a.Raw, b.Raw)
		}) &&
		reflect.DeepEqual(a.Spec.ManifestConfigs, b.Spec.ManifestConfigs) &&
		reflect.DeepEqual(a.Spec.DeleteOption, b.Spec.DeleteOption) &&
		reflect.DeepEqual(a.Spec.Executor, b.Spec.Executor)
}

func decodeWork(raw []byte, previous *workv1.ManifestWork) (*workv1.ManifestWork, error) {
	work := &workv1.ManifestWork{}
	if err := mirror.Unmarshal(raw, work); err != nil {
		return nil, fmt.Errorf("decode ManifestWork: %w", err)
	}
	work.ManagedFields = nil
	work.Status.ResourceStatus.Manifests = compact(work.Status.ResourceStatus.Manifests)
	work.Spec.Workload.Manifests = slices.Clone(work.Spec.Workload.Manifests)
	if previous != nil && SameSpec(previous, work) {
		// Rendered objects point into the previous spec, so this keeps the manifests in memory once.
		work.Spec = previous.Spec
	}
	return work, nil
}

// compact drops the room that decoding leaves in lists, and keeps in memory once the words that nearly
// every manifest's status repeats.
func compact(manifests []workv1.ManifestCondition) []workv1.ManifestCondition {
	share := func(texts ...*string) {
		for _, text := range texts {
			*text = unique.Make(*text).Value()
		}
	}
	for i := range manifests {
		m := &manifests[i]
		m.Conditions = slices.Clone(m.Conditions)
		for j := range m.Conditions {
			c := &m.Conditions[j]
			share(&c.Type, &c.Reason, &c.Message)
		}
	}
	return slices.Clone(manifests)
}

func decodeSet(raw []byte, _ *Set) (*Set, error) {
	var set struct {
		Metadata struct {
			Name       string    `json:"name"`
			UID        types.UID `json:"uid"`
			Generation int64     `json:"generation"`
		} `json:"metadata"`
		Status v1alpha1.OverrideSetStatus `json:"status"`
	}
	if err := mirror.Unmarshal(raw, &set); err != nil {
		return nil, fmt.Errorf("decode OverrideSet: %w", err)
	}
	return &Set{Name: set.Metadata.Name, UID: set.Metadata.UID, Generation: set.Metadata.Generation, Status: set.Status, JSON: raw}, nil
}

func decodeCluster(raw []byte, _ *clusterv1.ManagedCluster) (*clusterv1.ManagedCluster, error) {
	cluster := &clusterv1.ManagedCluster{}
	if err := mirror.Unmarshal(raw, cluster); err != nil {
		return nil, fmt.Errorf("decode ManagedCluster: %w", err)
	}
	return cluster, nil
}
