package preview

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// clusterScoped are the built-in kinds that have no namespace. Go's types don't tell.
const clusterScoped = `APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle ComponentStatus
CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass IPAddress MutatingAdmissionPolicy
MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration
ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersion StorageVersionMigration ValidatingAdmissionPolicy
ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`

// Kinds resolves kinds without a cluster: built-in ones, those of the CRDs that it is given, and guessed ones.
type Kinds struct {
	known sync.Map
}

type mapping struct {
	resource            string
	namespaced, guessed bool
}

// Define adds the kind of a CRD. Any other object is ignored.
func (k *Kinds) Define(object document.Fields) {
	if spec := document.Object(object, "spec"); object["kind"] == "CustomResourceDefinition" {
		kind := schema.GroupKind{Group: document.Text(spec, "group"), Kind: document.Text(spec, "names", "kind")}
		k.known.Store(kind, mapping{resource: document.Text(spec, "names", "plural"), namespaced: spec["scope"] != "Cluster"})
	}
}

func (k *Kinds) defineFrom(manifest []byte) {
	if bytes.Contains(manifest, []byte(`"CustomResourceDefinition"`)) {
		object, _ := document.DecodeObject(manifest) // rendering reports a manifest that doesn't parse
		k.Define(object)
	}
}

// Resolve maps a kind to its resource.
func (k *Kinds) Resolve(kind schema.GroupVersionKind) (resource string, namespaced, found bool) {
	m, found := k.find(kind)
	return m.resource, m.namespaced, found
}

func (k *Kinds) find(kind schema.GroupVersionKind) (mapping, bool) {
	if known, found := k.known.Load(kind.GroupKind()); found {
		m, _ := known.(mapping)
		return m, true
	}
	if !builtIn(kind) {
		return mapping{}, false
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return mapping{resource: plural.Resource, namespaced: !slices.Contains(strings.Fields(clusterScoped), kind.Kind)}, true
}

func builtIn(kind schema.GroupVersionKind) bool {
	switch kind.String() {
	case "apiextensions.k8s.io/v1, Kind=CustomResourceDefinition", "apiregistration.k8s.io/v1, Kind=APIService":
		return true
	}
	return scheme.Scheme.Recognizes(kind)
}

// Guess gives a custom kind the usual plural. It refuses a kind in a built-in group, which is a typo.
func (k *Kinds) Guess(kind schema.GroupVersionKind, namespaced bool) bool {
	if !strings.Contains(kind.Group, ".") || scheme.Scheme.IsGroupRegistered(kind.Group) {
		return false
	}
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	if stem, endsInY := strings.CutSuffix(singular.Resource, "y"); endsInY && strings.TrimRight(stem, "aeou") != stem {
		plural.Resource = singular.Resource + "s"
	}
	k.known.LoadOrStore(kind.GroupKind(), mapping{resource: plural.Resource, namespaced: namespaced, guessed: true})
	return true
}

// guessAll guesses the kinds that a render didn't know, and reports whether it is worth repeating.
func (k *Kinds) guessAll(rendered *render.Result) (guessed bool) {
	for _, object := range rendered.Objects {
		if _, unknown := errors.AsType[*render.UnknownKindError](object.Err); unknown {
			guessed = k.Guess(object.Kind, object.Key.Namespace != "") || guessed
		}
	}
	return guessed
}
