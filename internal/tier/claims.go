package tier

import (
	"encoding/json"
	"strings"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// By returns what all claims of a work have in common.
func By(work *workv1.ManifestWork) Claim {
	claim := Claim{Work: work.Name, Name: work.Name, Created: work.CreationTimestamp.Time}
	if _, set, found := strings.Cut(manifest.ReplicaSetOf(work), "."); found {
		claim.Name = set
	}
	return claim
}

// Claims returns the claims on the objects that a work renders, other than its hooks.
func Claims(work *workv1.ManifestWork, rendered *render.Result) map[manifest.Key]Claim {
	claims, claim := make(map[manifest.Key]Claim, len(rendered.Objects)), By(work)
	claim.Tier, claim.Waiting = rendered.Settings.Tier, rendered.Ordered
	if work.Spec.Executor != nil {
		claim.Access = Unchecked
	}
	for i := range rendered.Objects {
		object := &rendered.Objects[i]
		options := rendered.OptionsFor(work, object)
		if object.Err != nil || object.Hook != nil || options.Strategy == workv1.UpdateStrategyTypeReadOnly {
			continue
		}
		claim.Digest, claim.Keys = object.Digest, NamespaceKeys(object.Key, object.JSON)
		claim.Strategy, claim.Manager = options.Strategy, options.ServerSideApply.FieldManager
		claim.Inherits = !options.Orphan && work.Spec.Executor == nil
		claims[object.Key] = claim
	}
	return claims
}

// ListedClaims returns the claims of a held work on the objects that it lists, or of any work on its hooks.
func ListedClaims(work *workv1.ManifestWork, listed []render.Object) map[manifest.Key]Claim {
	claims, claim := make(map[manifest.Key]Claim, len(listed)), By(work)
	claim.Listed, claim.Frozen = true, true
	if work.Spec.Executor != nil {
		claim.Access = Unchecked
	}
	for i := range listed {
		options := manifest.OptionsFor(&work.Spec, listed[i].Key)
		if options.Strategy != workv1.UpdateStrategyTypeReadOnly {
			claim.Inherits, claim.Hook = !options.Orphan, listed[i].Hook != nil
			claims[listed[i].Key] = claim
		}
	}
	return claims
}

// NamespaceKeys returns the Keys of a claim on an object, which are nil unless it is a Namespace.
func NamespaceKeys(key manifest.Key, object []byte) map[string]string {
	var namespace struct {
		Metadata struct{ Labels, Annotations map[string]string }
	}
	if !key.IsNamespace() || json.Unmarshal(object, &namespace) != nil {
		return nil
	}
	return Keys(namespace.Metadata.Labels, namespace.Metadata.Annotations)
}

// Keys puts labels and annotations in one map, as "labels/NAME" and "annotations/NAME".
func Keys(labels, annotations map[string]string) map[string]string {
	keys := map[string]string{}
	for name, value := range labels {
		keys["labels/"+name] = value
	}
	for name, value := range annotations {
		keys["annotations/"+name] = value
	}
	return keys
}
