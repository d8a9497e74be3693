package preview

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// Random stands for a value that a chart makes anew in each render. The spoke keeps the one that it has.
const Random = "<random>"

// withoutRandomValues makes two renders of one chart equal, before any rule, tier or comparison sees them.
func withoutRandomValues(expansion *bundle.Expansion) (*bundle.Expansion, error) {
	if !slices.ContainsFunc(expansion.Marks, func(marks bundle.Marks) bool { return len(marks.Random) > 0 }) {
		return expansion, nil
	}
	text, err := new(document.Parser).Gunzip(expansion.Gzip)
	if err != nil {
		return nil, fmt.Errorf("what it yields %w", err)
	}
	lines, names := slices.Collect(bytes.Lines(text)), 0
	for i, marks := range expansion.Marks[:min(len(lines), len(expansion.Marks))] {
		if len(marks.Random) == 0 {
			continue
		}
		fields, err := document.DecodeObject(lines[i])
		if err != nil {
			return nil, fmt.Errorf("an object of %s %w", marks.Template, err)
		}
		for _, pointer := range marks.Random {
			replace(fields, pointer)
		}
		if document.Text(fields, "metadata", "name") == Random {
			// Two objects can't have one name.
			names++
			document.Object(fields, "metadata")["name"] = fmt.Sprintf("<random name %d>", names)
		}
		line, _ := document.Encode(fields) // it came from JSON
		lines[i] = append(line, '\n')
	}
	var zipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed) // the level is valid
	if _, err := writer.Write(bytes.Join(lines, nil)); err != nil {
		return nil, err
	}
	err = writer.Close()
	settled := *expansion
	settled.Gzip = zipped.Bytes()
	return &settled, err
}

// replace puts Random at a JSON Pointer, if the object has that field.
func replace(object document.Fields, pointer string) {
	end := strings.LastIndex(pointer, "/")
	if end < 0 {
		return
	}
	switch parent, last := At(object, pointer[:end]), unescape(pointer[end+1:]); parent := parent.(type) {
	case document.Fields:
		if _, has := parent[last]; has {
			parent[last] = Random
		}
	case []any:
		if i, err := strconv.Atoi(last); err == nil && i >= 0 && i < len(parent) {
			parent[i] = Random
		}
	}
}

// At returns the value at a JSON Pointer, or nil.
func At(value any, pointer string) any {
	for _, segment := range strings.Split(pointer, "/")[1:] {
		if list, isList := value.([]any); isList {
			i, err := strconv.Atoi(segment)
			if err != nil || i < 0 || i >= len(list) {
				return nil
			}
			value = list[i]
			continue
		}
		fields, _ := value.(document.Fields)
		value = fields[unescape(segment)]
	}
	return value
}

func unescape(segment string) string {
	return strings.NewReplacer("~1", "/", "~0", "~").Replace(segment)
}

// IsPlaceholder reports whether a value is one placeholder and nothing else.
func IsPlaceholder(value any) bool {
	text, _ := value.(string)
	return strings.LastIndex(text, template.Placeholder) == 0 && strings.HasSuffix(text, ">")
}

// HasPlaceholder reports whether any text in a value has a part that only the spoke knows.
func HasPlaceholder(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, template.Placeholder)
	case []any:
		return slices.ContainsFunc(value, HasPlaceholder)
	case document.Fields:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), HasPlaceholder)
	}
	return false
}

// withScrambledPlaceholders lets the engine mark the fields that depend on a Secret. Rendering leaves a placeholder
// the same among the scrambled values. One that stands for a ConfigMap looks alike, and so gets its fields marked too.
func withScrambledPlaceholders(source bundle.Source) bundle.Source {
	if source.Release == nil {
		return source
	}
	// JSON may have the bracket escaped.
	words := strings.TrimPrefix(template.Placeholder, "<")
	release := *source.Release
	release.Scrambled = slices.Clone(release.Scrambled)
	for i, layer := range release.Scrambled {
		release.Scrambled[i] = bytes.ReplaceAll(layer, []byte(words), []byte(strings.ToUpper(words)))
	}
	source.Release = &release
	return source
}

// withoutPlaceholders returns a source without the values that have one.
func withoutPlaceholders(source bundle.Source) (known bundle.Source, had bool) {
	if source.Release == nil {
		return source, false
	}
	release := *source.Release
	release.Values, release.Scrambled = nil, nil
	for _, layer := range source.Release.Values {
		values, _ := document.DecodeObject(layer) // it was rendered
		had = had || HasPlaceholder(values)
		dropPlaceholders(values)
		data, _ := json.Marshal(values) // it came from JSON
		release.Values = append(release.Values, data)
	}
	source.Release = &release
	return source, had
}

func dropPlaceholders(values document.Fields) {
	for key, value := range values {
		if table, isTable := value.(document.Fields); isTable {
			dropPlaceholders(table)
		} else if HasPlaceholder(value) {
			delete(values, key)
		}
	}
}

// caveats says where a work's preview isn't what its cluster gets. They name no cluster's version, so that they split no group.
func (r *Renderer) caveats(w *Work) (caveats []string) {
	const shown = "; a placeholder, " + template.Placeholder + "…>, stands in for it, also in what is computed from it"
	for _, key := range slices.SortedFunc(maps.Keys(w.Input.Fetched.Values), manifest.Key.Compare) {
		caveats = append(caveats, "only the cluster has "+key.String()+shown)
	}
	if w.Input.Fetched.VersionUnknown {
		caveats = append(caveats, "neither the ManagedCluster's status nor --kube-version gives cluster.version"+shown)
	}
	var random []string
	for _, object := range w.Rendered.Objects {
		if object.Marks != nil && len(object.Marks.Random) > 0 {
			random = append(random, object.Key.String())
		}
	}
	if len(random) > 0 {
		caveats = append(caveats, "a placeholder, "+Random+", stands in for the random values of "+source.Abridge(random))
	}
	for _, chart := range w.Rendered.Charts {
		if chart.Expansion.LookedUp {
			caveats = append(caveats, "Bundle "+chart.Bundle+": its chart calls lookup, which finds nothing here and may on the cluster")
		}
		switch {
		case !r.readsCapabilities(chart, w.Input.Cluster):
		case r.versionOf(w.Input.Cluster) == "":
			caveats = append(caveats, "Bundle "+chart.Bundle+": its chart reads .Capabilities, and sees Helm's defaults here, not the cluster's version and APIs")
		default:
			caveats = append(caveats, "Bundle "+chart.Bundle+": its chart reads .Capabilities, and sees Helm's default APIs here, not the cluster's")
		}
	}
	return caveats
}
