package chart

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/bundle"
)

const (
	hookKey             = "helm.sh/hook"
	releaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// fields is an object as JSON has it. It is nil for one that doesn't exist.
type fields map[string]any

// object is one of a chart's manifests.
type object struct {
	fields
	marks bundle.Marks
	// spans has where a Secret's keys have generated strings.
	spans map[string][]span
	// remade are old generated strings in whose place it has others on purpose.
	remade []string
}

func (o *object) setSpans(key string, spans []span) {
	if o.spans == nil {
		o.spans = map[string][]span{}
	}
	o.spans[key] = spans
}

func (o *object) markRandom(pointer string) {
	if !slices.Contains(o.marks.Random, pointer) {
		o.marks.Random = append(o.marks.Random, pointer)
	}
}

// identity is the same for an object in each of its API versions.
type identity struct{ group, kind, namespace, name string }

func (f fields) identity() identity {
	group, _, grouped := strings.Cut(f.text("apiVersion"), "/")
	if !grouped {
		group = ""
	}
	return identity{group, f.text("kind"), f.text("metadata", "namespace"), f.name()}
}

func (f fields) name() string { return f.text("metadata", "name") }

func (f fields) isSecret() bool { return f.text("apiVersion") == "v1" && f.text("kind") == "Secret" }

func (f fields) isCRD() bool {
	id := f.identity()
	return id.group == "apiextensions.k8s.io" && id.kind == "CustomResourceDefinition"
}

func (f fields) isHook() bool {
	_, is := f.table("metadata", "annotations")[hookKey]
	return is
}

func (f fields) annotation(key string) string { return f.text("metadata", "annotations", key) }

// table returns the map at a path, or nil.
func (f fields) table(path ...string) map[string]any {
	table := map[string]any(f)
	for _, key := range path {
		table = mapAt(table[key])
	}
	return table
}

// text returns the string at a path, or "".
func (f fields) text(path ...string) string {
	text, _ := f.table(path[:len(path)-1]...)[path[len(path)-1]].(string)
	return text
}

// set makes the maps on the path that are missing.
func (f fields) set(value string, path ...string) {
	table := map[string]any(f)
	for _, key := range path[:len(path)-1] {
		if mapAt(table[key]) == nil {
			table[key] = map[string]any{}
		}
		table = mapAt(table[key])
	}
	table[path[len(path)-1]] = value
}

// secretData returns a Secret's values as the API server would store them.
func (f fields) secretData() map[string]string {
	data := map[string]string{}
	for key := range f.table("data") {
		if decoded, err := base64.StdEncoding.DecodeString(f.text("data", key)); err == nil {
			data[key] = string(decoded)
		}
	}
	for key := range f.table("stringData") {
		data[key] = f.text("stringData", key)
	}
	return data
}

func mapAt(value any) map[string]any {
	table, _ := value.(map[string]any)
	return table
}

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }

// child returns the JSON Pointer of a key under another pointer.
func child(pointer, key string) string {
	return pointer + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// counterparts returns for each object the one that stands for it in another render, or nil. That is the one of the
// same identity or, failing that, the next one of its kind from its template.
func counterparts(objects, others []*object) []*object {
	unpaired := map[identity][]*object{}
	for _, other := range others {
		unpaired[other.identity()] = append(unpaired[other.identity()], other)
	}
	pairs, paired := make([]*object, len(objects)), map[*object]bool{}
	for i, o := range objects {
		if same := unpaired[o.identity()]; len(same) > 0 {
			pairs[i], paired[same[0]], unpaired[o.identity()] = same[0], true, same[1:]
		}
	}
	for i, o := range objects {
		if pairs[i] != nil {
			continue
		}
		if at := slices.IndexFunc(others, func(other *object) bool {
			return !paired[other] && other.marks.Template == o.marks.Template && other.text("kind") == o.text("kind")
		}); at >= 0 {
			pairs[i], paired[others[at]] = others[at], true
		}
	}
	return pairs
}
