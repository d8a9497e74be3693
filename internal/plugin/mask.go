package plugin

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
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
	document.EachSecret(fields, counterpart, func(secret, other document.Fields) { maskSecret(secret, other, remark) })
	return fields
}

// maskOf hides a value, but not that it is a placeholder or has one.
func maskOf(value any) string {
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text) // what isn't base64 has no placeholder in that form
	switch {
	case text == preview.Random:
		return text
	case preview.HasPlaceholder(value) || preview.HasPlaceholder(string(decoded)):
		return masked + " <on the cluster>"
	}
	return masked
}

// inSecrets returns a test for the values of a chart that have text which ends up in one of the Secrets.
func inSecrets(objects []render.Object) func(any) bool {
	var texts []string
	for _, object := range objects {
		if !object.Key.Is("secrets") {
			continue
		}
		fields, _ := document.DecodeObject(object.JSON) // it was rendered
		for _, field := range []string{"data", "stringData"} {
			for _, value := range document.Object(fields, field) {
				text := fmt.Sprint(value)
				decoded, _ := base64.StdEncoding.DecodeString(text) // the text itself counts too
				texts = append(texts, text, string(decoded))
			}
		}
	}
	var found func(any) bool
	found = func(value any) bool {
		switch value := value.(type) {
		case []any:
			return slices.ContainsFunc(value, found)
		case document.Fields:
			return slices.ContainsFunc(slices.Collect(maps.Values(value)), found)
		case string, json.Number:
			// A short value, such as a number of replicas, is a part of most Secrets by chance.
			const distinctive = 4
			part := fmt.Sprint(value)
			return part != "" && slices.ContainsFunc(texts, func(text string) bool {
				return text == part || len(part) >= distinctive && strings.Contains(text, part)
			})
		}
		return false
	}
	return found
}

func maskSecret(secret, counterpart document.Fields, remark string) {
	for _, field := range []string{"data", "stringData"} {
		values, isMap := secret[field].(document.Fields)
		if !isMap && secret[field] != nil {
			secret[field] = masked
		}
		for key, value := range values {
			values[key] = maskOf(value)
			if document.Digest(value) != document.Digest(document.At(counterpart, field, key)) {
				values[key] = maskOf(value) + remark
			}
		}
	}
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	if annotations := document.Object(secret, "metadata", "annotations"); annotations[lastApplied] != nil {
		annotations[lastApplied] = masked
	}
}
