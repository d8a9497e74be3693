// Package rollout plans the rollout of a ManifestWorkReplicaSet: where each cluster stands, which works
// to write or delete next, and what the status says. It is pure, and reads the works of an OCM hub as
// well as those of the standalone hub.
package rollout

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
)

// The labels by which either hub knows the works of a set.
const (
	// OwnerLabel holds the result of Owner.
	OwnerLabel = workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey
	// PlacementLabel names the placement whose strategy governs the work.
	PlacementLabel = workv1alpha1.ManifestWorkReplicaSetPlacementNameLabelKey
)

const digestLength = 12

// Owner is the value of OwnerLabel on a set's works. It is OCM's, unless that is too long for a label.
func Owner(namespace, name string) string {
	owner := namespace + "." + name
	if len(owner) <= validation.LabelValueMaxLength {
		return owner
	}
	return withDigest(owner, owner)
}

// WorkName names a new work. It is the same at every attempt, so the server refuses a duplicate.
func WorkName(namespace, name string) string {
	return withDigest(name, namespace+"."+name)
}

func withDigest(prefix, identity string) string {
	prefix = prefix[:min(len(prefix), validation.LabelValueMaxLength-digestLength-1)]
	return strings.TrimRight(prefix, ".-") + "-" + digest([]byte(identity))
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])[:digestLength]
}

// Set is a ManifestWorkReplicaSet with what planning derives from it.
type Set struct {
	*workv1alpha1.ManifestWorkReplicaSet
	// Revision identifies the template and the labels. A revert gives the earlier revision again.
	Revision string
	// Err, if set, is why nothing of the set is rolled out or deleted.
	Err error

	owner string
	shape string
}

// ReadSet keeps its argument, which must not change afterwards.
func ReadSet(object *workv1alpha1.ManifestWorkReplicaSet) *Set {
	s := &Set{ManifestWorkReplicaSet: object, owner: Owner(object.Namespace, object.Name)}
	template := &object.Spec.ManifestWorkTemplate
	content, err := json.Marshal(struct {
		Labels   map[string]string        `json:"labels,omitempty"`
		Template *workv1.ManifestWorkSpec `json:"template"`
	}{object.Labels, template})
	switch {
	case err != nil:
		s.Err = fmt.Errorf("manifestWorkTemplate: %w", err)
	case len(template.Workload.Manifests) == 0:
		s.Err = errors.New("manifestWorkTemplate has no manifests")
	}
	s.Revision, s.shape = digest(content), shapeOf(template)
	return s
}

// shapeOf digests a spec without its nulls, which an OCM hub drops when it updates a work. It returns ""
// for a spec that isn't JSON.
func shapeOf(spec *workv1.ManifestWorkSpec) string {
	content, err := json.Marshal(spec)
	if err != nil {
		return ""
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return ""
	}
	dropNulls(tree)
	content, _ = json.Marshal(tree) // it was decoded from JSON
	return digest(content)
}

func dropNulls(tree any) {
	switch node := tree.(type) {
	case map[string]any:
		for key, value := range node {
			if dropNulls(value); value == nil {
				delete(node, key)
			}
		}
	case []any:
		for _, value := range node {
			dropNulls(value)
		}
	}
}

// WorkLabels returns the labels that the set gives its works under a placement.
func (s *Set) WorkLabels(placement string) map[string]string {
	labels := make(map[string]string, len(s.Labels)+2)
	maps.Copy(labels, s.Labels)
	labels[OwnerLabel], labels[PlacementLabel] = s.owner, placement
	return labels
}

// Current reports whether a work is this revision, so that its status, if it is about the work's
// generation, is about this revision.
func (s *Set) Current(w *Work, placement string) bool {
	if w.Labels[PlacementLabel] != placement {
		return false
	}
	own := 2
	for key, value := range s.Labels {
		if key == OwnerLabel || key == PlacementLabel {
			continue
		}
		if got, has := w.Labels[key]; !has || got != value {
			return false
		}
		own++
	}
	if w.stamp == nil {
		// An OCM hub wrote it, and that replaces all labels.
		return w.shape == s.shape && len(w.Labels) == own
	}
	// The spec as the server stored it counts as the template, whatever defaults it gained.
	return w.stamp.Revision == s.Revision &&
		(w.Generation == w.stamp.Generation || w.Generation > w.stamp.Generation && w.shape == s.shape)
}

// KeepsGeneration reports whether writing the template to a work may leave its generation as it is. The
// old status would then pass for a verdict on the new labels.
func (s *Set) KeepsGeneration(w *Work) bool {
	return w.shape == s.shape || w.stamp != nil && w.Generation < w.stamp.Generation
}

// Metadata returns the labels and annotations with which to write this revision over a work, or over
// nil. What others have added stays.
func (s *Set) Metadata(w *Work, placement string, now time.Time) (labels, annotations map[string]string) {
	stamp := s.stamp(1, now)
	labels, annotations = map[string]string{}, map[string]string{}
	if w != nil {
		stamp.Generation = w.Generation + 1
		maps.Copy(annotations, w.Annotations)
	}
	if w != nil && w.stamp != nil {
		maps.Copy(labels, w.Labels)
		for _, key := range w.stamp.Labels {
			delete(labels, key)
		}
	}
	maps.Copy(labels, s.WorkLabels(placement))
	annotations[StampAnnotation] = stamp.String()
	return labels, annotations
}

func (s *Set) stamp(generation int64, since time.Time) Stamp {
	return Stamp{Revision: s.Revision, Generation: generation, Labels: slices.Sorted(maps.Keys(s.Labels)), Since: since}
}

// Sparing returns the deleteOption to give a work before deleting it, or nil if its own will do. What the
// template orphans is spared even on a cluster that the template hasn't reached.
func (s *Set) Sparing(w *Work) *workv1.DeleteOption {
	wanted, own := s.Spec.ManifestWorkTemplate.DeleteOption, w.deleteOption
	if wanted == nil || own != nil && own.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan {
		return nil
	}
	if wanted.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan {
		return wanted
	}
	rules := slices.Clone(orphaningRules(own))
	for _, rule := range orphaningRules(wanted) {
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if len(rules) == len(orphaningRules(own)) {
		return nil
	}
	return &workv1.DeleteOption{PropagationPolicy: wanted.PropagationPolicy, SelectivelyOrphan: &workv1.SelectivelyOrphan{OrphaningRules: rules}}
}

func orphaningRules(option *workv1.DeleteOption) []workv1.OrphaningRule {
	if option == nil || option.PropagationPolicy != workv1.DeletePropagationPolicyTypeSelectivelyOrphan || option.SelectivelyOrphan == nil {
		return nil
	}
	return option.SelectivelyOrphan.OrphaningRules
}
