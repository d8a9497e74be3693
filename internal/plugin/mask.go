package plugin

import (
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const masked = "***"

// visible returns an object as it may be shown. A Secret's values are masked, with the remark added to
// those that the other version of it doesn't share.
func (p *printer) visible(object, other *render.Object, remark string) document.Fields {
	fields, _ := document.DecodeObject(object.JSON) // it was rendered
	if p.secrets {
		return fields
	}
	var counterpart document.Fields
	if other != nil {
		counterpart, _ = document.DecodeObject(other.JSON)
	}
	maskWithin(fields, counterpart, remark)
	return fields
}

// maskWithin also finds the Secrets that other objects carry, as policies and templates do.
func maskWithin(value, counterpart any, remark string) {
	switch value := value.(type) {
	case []any:
		others, _ := counterpart.([]any)
		others = append(others, make([]any, len(value))...)
		for i, item := range value {
			maskWithin(item, others[i], remark)
		}
	case document.Fields:
		other, _ := counterpart.(document.Fields)
		if value["apiVersion"] == "v1" && value["kind"] == "Secret" {
			maskSecret(value, other, remark)
			return
		}
		for name, child := range value {
			maskWithin(child, other[name], remark)
		}
	}
}

func maskSecret(secret, counterpart document.Fields, remark string) {
	for _, field := range []string{"data", "stringData"} {
		values, isMap := secret[field].(document.Fields)
		if !isMap && secret[field] != nil {
			secret[field] = masked
		}
		for key, value := range values {
			values[key] = masked
			if document.Digest(value) != document.Digest(document.At(counterpart, field, key)) {
				values[key] = masked + remark
			}
		}
	}
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	if annotations := document.Object(secret, "metadata", "annotations"); annotations[lastApplied] != nil {
		annotations[lastApplied] = masked
	}
}
