package oci

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Unpack returns the manifests in a layer, as Flux would find them. An error is an *engine.Error, and quotes no
// file's content, which may be a Secret.
func Unpack(layer []byte) (*bundle.Expansion, error) {
	zipped, err := unpack(layer)
	if err != nil {
		return nil, &engine.Error{Message: "unpack the artifact: " + err.Error()}
	}
	return &bundle.Expansion{Gzip: zipped}, nil
}

func unpack(layer []byte) ([]byte, error) {
	files, err := extract(layer)
	if err != nil {
		return nil, err
	}
	files.dropIgnored()
	var zipped bytes.Buffer
	out := manifestWriter{to: gzip.NewWriter(&zipped)}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		kustomization, kustomized := files.outermostKustomization(name)
		switch extension := path.Ext(name); {
		case kustomized && name == kustomization:
			var built []byte
			if built, err = kustomize(files, name); err == nil {
				err = out.add(name, built, "")
			}
		case kustomized:
		case extension == ".yaml" || extension == ".yml":
			err = out.add(name, files[name], "")
		case extension == ".json":
			// Flux reads no JSON, so its artifacts may have other programs' files of that kind.
			err = out.add(name, files[name], `"apiVersion"`)
		}
		if err != nil {
			return nil, err
		}
	}
	if out.size == 0 {
		// Otherwise pushing the wrong folder would prune all that the work has applied.
		return nil, errors.New("it has no manifests; push a folder with .yaml, .yml or .json files")
	}
	err = out.to.Close()
	return zipped.Bytes(), err
}

// manifestWriter writes JSON, one manifest on each line, so that files of any encoding can be joined.
type manifestWriter struct {
	to     *gzip.Writer
	parser document.Parser
	size   int
}

// add skips the documents that lack the word.
func (w *manifestWriter) add(name string, text []byte, word string) error {
	for manifest, err := range w.parser.Documents(text, word) {
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		var header struct{ APIVersion, Kind string }
		if json.Unmarshal(manifest, &header) != nil || strings.TrimSpace(header.APIVersion) == "" || header.Kind == "" {
			return fmt.Errorf("%q has a document without apiVersion and kind; leave the file out, or list it in .sourceignore", name)
		}
		var line bytes.Buffer
		if err := json.Compact(&line, manifest); err != nil {
			return fmt.Errorf("%q has a document that isn't valid JSON", name)
		}
		line.WriteByte('\n')
		if w.size += line.Len(); w.size > document.MaxWorkBytes {
			return fmt.Errorf("%q passes the limit of %d MiB for a work after expansion", name, document.MaxWorkBytes>>20)
		}
		if _, err := line.WriteTo(w.to); err != nil {
			return err
		}
	}
	return nil
}
