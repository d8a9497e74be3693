// Package source reads what the plugin works on, from files and from the hub.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const stdinName = "standard input"

// ErrNoKind says that a document isn't a Kubernetes object.
var ErrNoKind = errors.New("apiVersion or kind is missing")

// ErrEmpty says that files have no object.
var ErrEmpty = errors.New("there is no object in it")

// Document is one object from a file.
type Document struct {
	// Place names the file and the document in it.
	Place  string
	Kind   schema.GroupVersionKind
	Fields document.Fields
}

// Errorf returns an error that says where the document is.
func (d Document) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.Place, fmt.Errorf(format, args...))
}

// Read returns the objects in a file, in the YAML and JSON files below a folder, or on standard input
// for "-". Lists are expanded.
func Read(path string, stdin io.Reader) ([]Document, error) {
	return read(path, stdin, func(string) bool { return false })
}

// read leaves out the files and folders below the path for which skip is true.
func read(path string, stdin io.Reader, skip func(path string) bool) (documents []Document, err error) {
	name := path
	if path == "-" {
		name = stdinName
		documents, err = parse(name, stdin)
	} else {
		documents, err = walk(path, skip)
	}
	if err == nil && len(documents) == 0 {
		return nil, fmt.Errorf("%s: %w", name, ErrEmpty)
	}
	return documents, err
}

func walk(root string, skip func(path string) bool) (documents []Document, _ error) {
	switch info, err := os.Stat(root); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist", root)
	case err == nil && info.IsDir():
		// The trailing separator makes the walk enter a folder that is named through a link.
		root += string(filepath.Separator)
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && skip(path) {
			return skipped(entry)
		}
		if err != nil || !entry.IsDir() && path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
			return err
		}
		if err := checkPlain(path, entry.IsDir()); err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		found, err := parse(path, file)
		documents = append(documents, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

func skipped(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func readText(name string, reader io.Reader) ([]byte, error) {
	// The limit counts the bytes before decoding, which may be more than those after it.
	limited := &io.LimitedReader{R: reader, N: document.MaxWorkBytes + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case limited.N == 0 || len(text) > document.MaxWorkBytes:
		return nil, fmt.Errorf("%s is past the limit of %d MiB", name, document.MaxWorkBytes>>20)
	case !utf8.Valid(text):
		return nil, fmt.Errorf("%s is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8", name)
	}
	return text, nil
}

func parse(name string, reader io.Reader) (documents []Document, err error) {
	text, err := readText(name, reader)
	if err != nil {
		return nil, err
	}
	number := 0
	for raw, err := range (&document.Parser{UniqueKind: true}).Documents(text, "") {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		number++
		place := fmt.Sprintf("%s, document %d", name, number)
		if bytes.HasPrefix(raw, []byte("[")) {
			return nil, fmt.Errorf("%s: is a list, not an object; a JSON patch is for `kubectl patch`", place)
		}
		fields, err := document.DecodeObject(raw)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		if documents, err = expand(documents, place, fields); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func expand(documents []Document, place string, fields document.Fields) (_ []Document, err error) {
	d := Document{place, schema.FromAPIVersionAndKind(document.Text(fields, "apiVersion"), document.Text(fields, "kind")), fields}
	if items, isList := fields["items"].([]any); isList && strings.HasSuffix(d.Kind.Kind, "List") {
		for i, item := range items {
			fields, _ := item.(document.Fields)
			if documents, err = expand(documents, fmt.Sprintf("%s, item %d", place, i+1), fields); err != nil {
				return nil, err
			}
		}
		return documents, nil
	}
	switch {
	case d.Kind.Version == "" || d.Kind.Kind == "":
		return nil, d.Errorf("%w", ErrNoKind)
	case document.Text(fields, "metadata", "name") == "":
		return nil, d.Errorf("metadata.name is missing, or is not text")
	}
	return append(documents, d), nil
}
