package plugin

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/history"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
)

// annotationManager writes the annotations of a set. Flux removes what a manager wrote whose name begins with "kubectl".
const annotationManager = "bespoke"

// storedSet is one ManifestWorkReplicaSet on the hub. Its spec isn't decoded, since a set that the hub refuses must
// still be paused or undone.
type storedSet struct {
	*workv1alpha1.ManifestWorkReplicaSet
	client  *kube.Client
	content history.Content
	// spec is as the server sent it.
	spec map[string]json.RawMessage
}

const templateField = "manifestWorkTemplate"

func setsIn(client *kube.Client, namespace string) kube.Collection {
	return client.Collection(schema.GroupVersion(workv1alpha1.GroupVersion).WithResource("manifestworkreplicasets"), namespace)
}

// readSet needs no right but to get the set.
func (in *input) readSet(ctx context.Context, name string) (*storedSet, error) {
	client, err := in.hubClient()
	if err != nil {
		return nil, err
	}
	body, err := setsIn(client, in.namespace()).Get(name).Do(ctx)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no ManifestWorkReplicaSet %s; choose another with --namespace", in.namespace(), name)
	}
	var parts struct {
		Metadata metav1.ObjectMeta                         `json:"metadata"`
		Spec     map[string]json.RawMessage                `json:"spec"`
		Status   workv1alpha1.ManifestWorkReplicaSetStatus `json:"status"`
	}
	if err == nil {
		err = json.Unmarshal(body, &parts)
	}
	if err != nil {
		return nil, fmt.Errorf("read the set %s: %w", name, err)
	}
	return &storedSet{
		ManifestWorkReplicaSet: &workv1alpha1.ManifestWorkReplicaSet{ObjectMeta: parts.Metadata, Status: parts.Status},
		client:                 client, spec: parts.Spec, content: history.Content{Labels: parts.Metadata.Labels, Template: parts.Spec[templateField]},
	}, nil
}

func (s *storedSet) String() string { return s.Namespace + "/" + s.Name }

// checkHub fails where the hub that drives the set lacks a feature. It passes a set that no hub has seen yet.
func (s *storedSet) checkHub(lacks string) error {
	switch {
	case progress.DrivenByOCM(s.ManifestWorkReplicaSet):
		return fmt.Errorf("an OCM hub drives %s, and %s", s, lacks)
	case len(s.Status.Conditions) > 0 && meta.FindStatusCondition(s.Status.Conditions, rollout.ConditionReady) == nil:
		return fmt.Errorf("an earlier release of the standalone hub drives %s, and %s; upgrade it", s, lacks)
	}
	return nil
}

// annotationPatch is a merge patch that removes the annotations whose value is nil.
type annotationPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// annotateSet sets an annotation, or removes it if the value is nil.
func annotateSet(ctx context.Context, client *kube.Client, set types.NamespacedName, key string, value *string) error {
	var patch annotationPatch
	patch.Metadata.Annotations = map[string]*string{key: value}
	_, err := setsIn(client, set.Namespace).Patch(set.Name, types.MergePatchType, patch).Param("fieldManager", annotationManager).Do(ctx)
	return err
}
