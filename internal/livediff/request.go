// Package livediff has what the plugin and an agent exchange about a preview: the change, the work that carries it to
// the agent, and the result. It does no I/O.
package livediff

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

const (
	// Lifetime is how long a request is answered. After that it counts as left behind.
	Lifetime = 10 * time.Minute
	// These bound a change after decompression.
	maxChangeBytes = 4 << 20
	maxWorks       = 1000
	resultName     = "result"
)

// Change is what would happen on the hub, as one cluster sees it.
type Change struct {
	// Works are created or replaced. Only their names, labels, annotations and specs count.
	Works []*workv1.ManifestWork `json:"works,omitempty"`
	// Unchanged names works that stay as the hub has them, and Deleted those that go.
	Unchanged []string `json:"unchanged,omitempty"`
	Deleted   []string `json:"deleted,omitempty"`
	// Sets are OverrideSets on the hub.
	Sets    []json.RawMessage         `json:"sets,omitempty"`
	Cluster *clusterv1.ManagedCluster `json:"cluster,omitempty"`
}

// Request returns the work that asks a cluster's agent about the change.
func (c *Change) Request(cluster string, executor *workv1.ManifestWorkExecutor) (*workv1.ManifestWork, error) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(writer).Encode(c), writer.Close()); err != nil {
		return nil, err
	}
	raw, err := json.Marshal(v1alpha1.Preview{
		APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PreviewKind, Metadata: metav1.ObjectMeta{Name: "preview"}, Spec: v1alpha1.PreviewSpec{Gzip: zipped.Bytes()},
	})
	return &workv1.ManifestWork{
		TypeMeta:   metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: "ManifestWork"},
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: "bespoke-preview-" + rand.String(10), Labels: map[string]string{v1alpha1.PreviewLabel: "true"}},
		Spec: workv1.ManifestWorkSpec{
			Executor: executor, Workload: workv1.ManifestsTemplate{Manifests: []workv1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}},
		},
	}, err
}

// HoldsPreview reports whether a work's one manifest is a Preview.
func HoldsPreview(work *workv1.ManifestWork) bool {
	manifests := work.Spec.Workload.Manifests
	var kind metav1.TypeMeta
	return len(manifests) == 1 && bytes.Contains(manifests[0].Raw, []byte(`"`+v1alpha1.PreviewKind+`"`)) &&
		json.Unmarshal(manifests[0].Raw, &kind) == nil && kind == metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.PreviewKind}
}

// IsRequest reports whether an agent is to answer a work instead of applying it. One with the finalizer may have objects,
// and stays an ordinary work whatever its manifests are changed to.
func IsRequest(work *workv1.ManifestWork) bool {
	return !slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) && HoldsPreview(work)
}

// LeftBehind reports whether a request is past its Lifetime.
func LeftBehind(request *workv1.ManifestWork, now time.Time) bool {
	return now.Sub(request.CreationTimestamp.Time) >= Lifetime
}

// ChangeOf reads a request.
func ChangeOf(request *workv1.ManifestWork) (*Change, error) {
	var preview v1alpha1.Preview
	if err := json.Unmarshal(request.Spec.Workload.Manifests[0].Raw, &preview); err != nil {
		return nil, fmt.Errorf("read the Preview: %w", err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(preview.Spec.Gzip))
	if err != nil {
		return nil, fmt.Errorf("read the Preview's spec.gzip: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxChangeBytes+1))
	// The works are counted first, since even an empty one takes room.
	var counted struct{ Works []struct{} }
	if err == nil && len(text) <= maxChangeBytes {
		err = json.Unmarshal(text, &counted)
	}
	if len(text) > maxChangeBytes || len(counted.Works) > maxWorks {
		return nil, fmt.Errorf("the change passes the limit of %d MiB or %d works for one cluster; preview it in parts", maxChangeBytes>>20, maxWorks)
	}
	change := &Change{}
	switch err = cmp.Or(err, json.Unmarshal(text, change)); {
	case err != nil:
		return nil, fmt.Errorf("read the Preview's spec.gzip: %w", err)
	case slices.ContainsFunc(change.Works, func(work *workv1.ManifestWork) bool { return work == nil || work.Name == "" }):
		return nil, errors.New("a work of the change has no name")
	}
	return change, nil
}

// Answer returns a request's status. The result is left out if there is a failure.
func Answer(request *workv1.ManifestWork, result *Result, failure error, now time.Time) workv1.ManifestWorkStatus {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionPreviewed, Status: metav1.ConditionTrue, Reason: "Previewed", ObservedGeneration: request.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if failure != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "PreviewFailed", fmt.Sprintf("%.1000s", failure)
		return workv1.ManifestWorkStatus{Conditions: []metav1.Condition{condition}}
	}
	entry := workv1.ManifestCondition{
		ResourceMeta: workv1.ManifestResourceMeta{Group: v1alpha1.GroupName, Version: v1alpha1.Version, Kind: v1alpha1.PreviewKind}, Conditions: []metav1.Condition{condition},
	}
	entry.StatusFeedbacks.Values = []workv1.FeedbackValue{{Name: resultName, Value: workv1.FieldValue{Type: workv1.String, String: new(string(result.encode(maxResultBytes)))}}}
	return workv1.ManifestWorkStatus{Conditions: []metav1.Condition{condition}, ResourceStatus: workv1.ManifestResourceStatus{Manifests: []workv1.ManifestCondition{entry}}}
}

// Answered reports whether an agent has dealt with a request as it is now, if only by failing to apply it.
func Answered(request *workv1.ManifestWork) bool {
	return slices.ContainsFunc(request.Status.Conditions, func(condition metav1.Condition) bool {
		return condition.ObservedGeneration == request.Generation && (condition.Type == v1alpha1.ConditionPreviewed || condition.Type == workv1.WorkApplied)
	})
}

// ResultOf reads the status of a request that is Answered.
func ResultOf(request *workv1.ManifestWork) (*Result, error) {
	switch condition := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.ConditionPreviewed); {
	case condition == nil:
		return nil, errors.New("its agent knows no previews; it is OCM's, or an earlier Bespoke")
	case condition.Status != metav1.ConditionTrue:
		return nil, errors.New(condition.Message)
	}
	for _, entry := range request.Status.ResourceStatus.Manifests {
		for _, value := range entry.StatusFeedbacks.Values {
			if value.Name == resultName && value.Value.String != nil {
				result := &Result{}
				return result, json.Unmarshal([]byte(*value.Value.String), result)
			}
		}
	}
	return nil, errors.New("its answer has no result")
}
