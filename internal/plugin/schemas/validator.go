// Package schemas finds unknown fields and wrong types in rendered objects, with the code that an API server uses for
// that. It is pure.
package schemas

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Validator checks each distinct object once. It is not safe for concurrent use.
type Validator struct {
	// definitions are by the digest of their CRD.
	definitions map[string]*definition
	faults      map[checked][]Fault
	// hugeExponent matches text that would take minutes to parse as a quantity.
	hugeExponent *regexp.Regexp
}

// checked has the digests of an object and of its CRD, if it has one.
type checked struct{ object, crd string }

// NewValidator returns a Validator that has seen no object.
func NewValidator() *Validator {
	return &Validator{
		definitions: map[string]*definition{}, faults: map[checked][]Fault{},
		hugeExponent: regexp.MustCompile(`" *[-+]?[0-9.]+[eE][-+]?[0-9]{4,} *"`),
	}
}

// Check returns an object's faults. A custom resource is checked against the first of the CRDs that defines its kind.
// Of a kind without a schema, only the metadata is checked.
func (v *Validator) Check(object *render.Object, crds []*render.Object) []Fault {
	key := checked{object: object.Digest}
	var defined *definition
	if newBuiltIn(object.Kind) == nil {
		defined, key.crd = v.definitionOf(object.Kind.GroupKind(), crds)
	}
	faults, known := v.faults[key]
	if !known {
		faults = faultsOf(object.Kind, v.contentOf(object), defined)
		v.faults[key] = faults
	}
	return faults
}

func (v *Validator) definitionOf(kind schema.GroupKind, crds []*render.Object) (found *definition, digest string) {
	for _, crd := range crds {
		if !strings.HasSuffix(crd.Key.Name, "."+kind.Group) {
			continue
		}
		if v.definitions[crd.Digest] == nil {
			v.definitions[crd.Digest] = newDefinition(crd.JSON)
		}
		if defined := v.definitions[crd.Digest]; defined.kind == kind && len(defined.versions) > 0 {
			return defined, crd.Digest
		}
	}
	return nil, ""
}

// contentOf returns an object with its numbers as the agent sends them, and without what the server sets.
func (v *Validator) contentOf(object *render.Object) (fields document.Fields) {
	// The replacement is valid wherever the original may be: as text, as a quantity and as base64.
	_ = kjson.Unmarshal(v.hugeExponent.ReplaceAll(object.JSON, []byte(`"1000"`)), &fields) // it was rendered
	delete(fields, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		delete(document.Object(fields, "metadata"), name)
	}
	for _, name := range []string{"labels", "annotations"} {
		// Such a key only removes another, whatever its value is.
		maps.DeleteFunc(document.Object(fields, "metadata", name), func(key string, _ any) bool { return strings.HasSuffix(key, "-") })
	}
	return fields
}

func faultsOf(kind schema.GroupVersionKind, fields document.Fields, defined *definition) []Fault {
	if newBuiltIn(kind) != nil {
		return locate(fields, decodesAs(func() runtime.Object { return newBuiltIn(kind) }))
	}
	faults := locate(document.Fields{"metadata": fields["metadata"]}, decodesAs(func() runtime.Object { return &metav1.PartialObjectMetadata{} }))
	if defined == nil {
		return faults
	}
	fits, served := defined.versions[kind.Version]
	if !served {
		problem := fmt.Sprintf("is %s, which its CRD doesn't serve", kind.GroupVersion())
		return append(faults, Fault{Pointer: "/apiVersion", Problem: problem, Identity: problem})
	}
	delete(fields, "metadata")
	return slices.Concat(faults, locate(fields, fits))
}

// newBuiltIn returns nil for a kind whose Go type isn't at hand.
func newBuiltIn(kind schema.GroupVersionKind) runtime.Object {
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return &apiextensionsv1.CustomResourceDefinition{}
	}
	object, _ := scheme.Scheme.New(kind)
	return object
}
