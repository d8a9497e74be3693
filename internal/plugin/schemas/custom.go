package schemas

import (
	"cmp"
	"regexp"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// definition is what a CRD says about its kind.
type definition struct {
	kind schema.GroupKind
	// versions are those that it serves. A CRD that can't be read has none.
	versions map[string]judge
}

func newDefinition(raw []byte) *definition {
	var crd struct {
		Spec apiextensionsv1.CustomResourceDefinitionSpec `json:"spec"`
	}
	if err := kjson.Unmarshal(raw, &crd); err != nil {
		return &definition{}
	}
	d := &definition{kind: schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, versions: map[string]judge{}}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			// Most of an operator's kinds have no object in a work, so a schema is compiled at its first use.
			compiled := sync.OnceValue(func() judge { return compile(version.Schema, crd.Spec.PreserveUnknownFields) })
			d.versions[version.Name] = func(fields document.Fields) *objection { return compiled()(fields) }
		}
	}
	return d
}

// compile gives a judge that accepts everything if the version has no structural schema.
func compile(validation *apiextensionsv1.CustomResourceValidation, preserveUnknown bool) judge {
	shape := structuralOf(validation)
	if shape == nil {
		return func(document.Fields) *objection { return nil }
	}
	// Required fields and rules for values hold only for the whole object, with its defaults and other managers' fields.
	(&structural.Visitor{Structural: func(s *structural.Structural) bool {
		s.ValueValidation = nil
		return true
	}}).Visit(shape)
	types := shape.ToKubeOpenAPI()
	asServed(types)
	validator, wanted := validate.NewSchemaValidator(types, nil, "", strfmt.Default), regexp.MustCompile(`must be of type ([a-z,]+)`)
	return func(fields document.Fields) *objection {
		if result := validator.Validate(fields); !result.IsValid() {
			return &objection{wanted: typeNamed(wanted.FindStringSubmatch(result.Errors[0].Error()))}
		}
		tracked := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
		if !preserveUnknown && len(pruning.PruneWithOptions(runtime.DeepCopyJSON(fields), shape, true, tracked)) > 0 {
			return &objection{unknownField: true}
		}
		return nil
	}
}

func structuralOf(validation *apiextensionsv1.CustomResourceValidation) *structural.Structural {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return nil
	}
	var properties apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &properties, nil); err != nil {
		return nil
	}
	shape, err := structural.NewStructural(&properties)
	if err != nil {
		return nil
	}
	return shape
}

// asServed adds what a server knows beyond OpenAPI: the types of an int-or-string, and that it drops a null before it validates.
func asServed(s *spec.Schema) {
	s.Nullable = true
	if either, _ := s.Extensions.GetBool("x-kubernetes-int-or-string"); either {
		s.Type = spec.StringOrArray{"integer", "string"}
	}
	for name, property := range s.Properties {
		asServed(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		asServed(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		asServed(s.AdditionalProperties.Schema)
	}
}

// typeNamed takes the match of a type in the validator's message, which is the only place that has it.
func typeNamed(match []string) string {
	if match == nil {
		return anotherType
	}
	return cmp.Or(map[string]string{
		"string": aString, "boolean": "a boolean", "integer": "an integer", "number": "a number", "object": "an object", "array": "a list",
		"integer,string": "an integer or a string",
	}[match[1]], anotherType)
}
