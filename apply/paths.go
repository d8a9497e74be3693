package apply

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// pathFilter cuts the path of a field where it may begin to quote a Secret of the spoke. A key can come from one, and
// so can the name by which a path selects a list's item.
type pathFilter struct {
	// sensitive are the JSON Pointers of the manifest's fields that depend on a Secret. Without any, paths stay whole.
	sensitive []string
	manifest  any
}

// whollySensitive is the filter for an object of which it isn't known what comes from a Secret.
func whollySensitive() pathFilter { return pathFilter{sensitive: []string{""}} }

func pathFilterOf(t *target) pathFilter { return pathFilterSince(t, t.Live) }

// pathFilterSince also covers what the object had before a write.
func pathFilterSince(t *target, before *unstructured.Unstructured) pathFilter {
	switch marks := t.rendered.Marks; {
	case !t.rendered.Sensitive && !manifest.IsSensitive(before):
		return pathFilter{}
	case marks == nil || len(marks.Sensitive) == 0 || t.Key.Is("secrets"):
		// A rule may put a value anywhere in a Secret.
		return whollySensitive()
	}
	filter := pathFilter{sensitive: t.rendered.Marks.Sensitive}
	_ = json.Unmarshal(t.rendered.JSON, &filter.manifest) // it was rendered
	return filter
}

// stated returns a path as far as it leads through the manifest's public keys, with * for the rest.
func (f pathFilter) stated(path string) string {
	if len(f.sensitive) == 0 {
		return path
	}
	if slices.Contains(f.sensitive, "") {
		known := regexp.MustCompile(`^(\.?(?:metadata(?:\.labels|\.annotations)?|spec|data|stringData|binaryData|type|immutable))(?:$|[.[])`)
		if match := known.FindStringSubmatch(path); match != nil {
			return cutPath(path, len(match[1]))
		}
		return cutPath(path, 0)
	}
	value, pointer, length := f.manifest, "", 0
	for !slices.Contains(f.sensitive, pointer) {
		key, inner, spelled := nextStep(value, path[length:])
		if spelled == 0 || f.quotesValue(key) {
			break
		}
		value, pointer, length = inner, pointer+"/"+jsonpointer.Escape(key), length+spelled
	}
	return cutPath(path, length)
}

// refused is stated for a path in the server's refusal, which may name a field that the manifest lacks. Such a name
// is the schema's if only single values come from a Secret.
func (f pathFilter) refused(path string) string {
	onlyValues := !slices.ContainsFunc(f.sensitive, func(pointer string) bool {
		_, isText := valueAt(f.manifest, pointer).(string)
		return !isText
	})
	if onlyValues && !f.quotesValue(path) && !regexp.MustCompile(`\[\d*[^\d\]]`).MatchString(path) {
		return path
	}
	return f.stated(path)
}

// all is stated for several paths, of which some may then be the same.
func (f pathFilter) all(paths []string) []string {
	var public []string
	for _, path := range paths {
		public = append(public, f.stated(path))
	}
	return slices.Compact(public)
}

// quotesValue finds a sensitive value that a rule has copied into a key. A very short one is met by chance.
func (f pathFilter) quotesValue(text string) bool {
	const distinctLength = 4
	return slices.ContainsFunc(f.sensitive, func(pointer string) bool {
		value, _ := valueAt(f.manifest, pointer).(string)
		return len(value) >= distinctLength && strings.Contains(text, value)
	})
}

// nextStep returns the key or index with which a path begins, the value there, and its length in the path. The length
// is zero if the value has no such key.
func nextStep(value any, path string) (key string, inner any, length int) {
	try := func(name string, item any, spellings ...string) {
		for _, spelled := range spellings {
			rest, found := strings.CutPrefix(path, spelled)
			if found && len(spelled) > length && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				key, inner, length = name, item, len(spelled)
			}
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for name, item := range value {
			try(name, item, name, "."+name, "["+name+"]")
		}
	case []any:
		for i, item := range value {
			try(strconv.Itoa(i), item, "["+strconv.Itoa(i)+"]")
		}
	}
	return key, inner, length
}

func cutPath(path string, length int) string {
	switch length {
	case len(path):
		return path
	case 0:
		return "*"
	}
	return path[:length] + ".*"
}
