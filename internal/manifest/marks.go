package manifest

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// Keep is what an object's labels and annotations say about deleting it. It is empty if they say nothing.
type Keep string

const (
	// KeepAlways objects are never deleted.
	KeepAlways Keep = "true"
	// KeepNever objects may be deleted even if they hold data.
	KeepNever Keep = "false"
)

// HelmPolicyKey is the annotation with which a chart keeps an object.
const HelmPolicyKey = "helm.sh/resource-policy"

// HelmReleaseKey is the annotation with which Helm, and the agent, name an object's release.
const HelmReleaseKey = "meta.helm.sh/release-name"

const (
	argoOptionsKey  = "argocd.argoproj.io/sync-options"
	fluxPruningKey  = "kustomize.toolkit.fluxcd.io/prune"
	helmKeep        = "keep"
	fluxPruningNone = "disabled"
)

// KeepOf reads Bespoke's mark, and those of Helm, Argo CD and Flux. Any mark to keep the object wins, and
// so does a misspelt value of Bespoke's: whoever set it may have meant to keep the object.
func KeepOf(labels, annotations map[string]string) Keep {
	var keep Keep
	for _, marks := range []map[string]string{labels, annotations} {
		value, marked := marks[v1alpha1.KeepKey]
		if marked && !says(value, string(KeepNever)) || says(marks[fluxPruningKey], fluxPruningNone) {
			return KeepAlways
		}
		if marked {
			keep = KeepNever
		}
	}
	if says(annotations[HelmPolicyKey], helmKeep) {
		return KeepAlways
	}
	for option := range strings.SplitSeq(annotations[argoOptionsKey], ",") {
		// Nobody is there to confirm a deletion.
		if says(option, "Prune=false", "Delete=false", "Prune=confirm", "Delete=confirm") {
			return KeepAlways
		}
	}
	return keep
}

func says(value string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) })
}

// Pause is a request, on a live object, not to write to it.
type Pause struct {
	// Remaining is zero for a pause without an end.
	Remaining time.Duration
	// Message reads on from the object's name.
	Message string
}

// PauseOf takes a malformed time for a pause too: whoever set it wants to keep what is there.
func PauseOf(annotations map[string]string, now time.Time) (pause Pause, paused bool) {
	text, asked := annotations[v1alpha1.PausedUntilKey]
	if !asked {
		return Pause{}, false
	}
	until, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Pause{Message: "is paused until its " + v1alpha1.PausedUntilKey + " annotation is removed or holds an RFC 3339 time"}, true
	}
	return Pause{Remaining: until.Sub(now), Message: "is paused until " + until.Format(time.RFC3339)}, now.Before(until)
}

// IsSensitive reports whether an object, which may be nil, has values from a Secret of the spoke.
func IsSensitive(object *unstructured.Unstructured) bool {
	if object == nil {
		return false
	}
	mark, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", v1alpha1.SensitiveKey)
	return mark == "true"
}
