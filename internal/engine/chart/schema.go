package chart

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
)

// withoutExternalRefs returns a values schema in which a reference to another document accepts anything. Helm would
// read that document from a file or the network. A schema that isn't JSON is left for Helm to refuse.
func withoutExternalRefs(schema []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	var root any
	if decoder.Decode(&root) != nil {
		return schema
	}
	// Helm gives every schema this address.
	base := &url.URL{Scheme: "file", Path: "/values.schema.json"}
	own := documents{base.String(): true}
	walkSchema(root, base, func(_ map[string]any, base *url.URL, _ map[string]bool) bool {
		own[base.String()] = true
		return false
	})
	if !walkSchema(root, base, own.dropOthers) {
		return schema
	}
	changed, _ := json.Marshal(root) // it came from JSON
	return changed
}

// documents are the addresses of a schema and of those embedded in it.
type documents map[string]bool

func (d documents) dropOthers(schema map[string]any, base *url.URL, changed map[string]bool) (dropped bool) {
	for _, keyword := range []string{"$ref", "$dynamicRef", "$recursiveRef"} {
		if ref, is := schema[keyword].(string); is && !strings.HasPrefix(ref, "#") && !d[resolve(base, ref).String()] {
			delete(schema, keyword)
			dropped = true
		}
	}
	// The validator has the standard dialects built in.
	if dialect, is := schema["$schema"].(string); is && resolve(base, dialect).Host != "json-schema.org" {
		delete(schema, "$schema")
		dropped = true
	}
	// Under these keywords, a part that accepts more would make the whole accept less.
	for _, keyword := range []string{"not", "if"} {
		if changed[keyword] {
			delete(schema, keyword)
		}
	}
	if changed["oneOf"] {
		if schema["anyOf"] == nil {
			schema["anyOf"] = schema["oneOf"]
		}
		delete(schema, "oneOf")
	}
	return dropped
}

// schemaVisitor is given a schema, its document's address and the keywords under which a visit changed something. It
// reports whether it changes the schema itself.
type schemaVisitor func(schema map[string]any, base *url.URL, changed map[string]bool) bool

// walkSchema visits the innermost schemas first, and reports whether any visit changed something.
func walkSchema(node any, base *url.URL, visit schemaVisitor) (anyChanged bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			anyChanged = walkSchema(item, base, visit) || anyChanged
		}
	case map[string]any:
		if id, is := node["$id"].(string); is {
			base = resolve(base, id)
		}
		changed := map[string]bool{}
		for keyword, value := range node {
			if walkSchema(subschemas(keyword, value), base, visit) {
				changed[keyword] = true
			}
		}
		anyChanged = visit(node, base, changed) || len(changed) > 0
	}
	return anyChanged
}

// subschemas keeps data, and the names of properties, from being taken for keywords.
func subschemas(keyword string, value any) any {
	switch keyword {
	case "const", "enum", "default", "examples":
		return nil
	case "properties", "patternProperties", "dependentSchemas", "dependencies", "definitions", "$defs":
		var schemas []any
		for _, schema := range mapAt(value) {
			schemas = append(schemas, schema)
		}
		return schemas
	}
	return value
}

// resolve returns the address of the document that a reference points into, which is empty if it is malformed.
func resolve(base *url.URL, ref string) *url.URL {
	document, _, _ := strings.Cut(ref, "#")
	resolved, err := base.Parse(document)
	if err != nil {
		return &url.URL{}
	}
	return resolved
}
