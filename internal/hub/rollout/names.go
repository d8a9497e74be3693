package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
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

// WorkSelector is the label selector for a set's works.
func WorkSelector(namespace, name string) string { return OwnerLabel + "=" + Owner(namespace, name) }

// WorkName names a new work. It is the same at every attempt, so the server refuses a duplicate.
func WorkName(namespace, name string) string {
	return withDigest(name, namespace+"."+name)
}

// DependentName names an object of the set's by what tells it from the others.
func (s *Set) DependentName(identity []byte) string { return withDigest(s.Name, string(identity)) }

func withDigest(prefix, identity string) string {
	prefix = prefix[:min(len(prefix), validation.LabelValueMaxLength-digestLength-1)]
	return strings.TrimRight(prefix, ".-") + "-" + digest([]byte(identity))
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])[:digestLength]
}
