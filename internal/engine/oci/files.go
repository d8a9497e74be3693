package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	maxEntries = 20_000
	// maxPathBytes also bounds how deep folders go, and what a message quotes.
	maxPathBytes = 1024
	// maxArchiveBytes leaves room for the entries' headers.
	maxArchiveBytes = 2 * document.MaxWorkBytes
)

// files has the content of a layer's regular files, by their clean relative paths.
type files map[string][]byte

func extract(layer []byte) (files, error) {
	damaged := errors.New("its layer isn't a whole .tar.gz; push it again")
	tooLarge := fmt.Errorf("its files pass the limit of %d MiB after expansion; split it", document.MaxWorkBytes>>20)
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return nil, damaged
	}
	limited := &io.LimitedReader{R: unzipped, N: maxArchiveBytes}
	archive, found, room := tar.NewReader(limited), files{}, int64(document.MaxWorkBytes)
	for range maxEntries + 1 {
		header, err := archive.Next()
		switch {
		case limited.N == 0:
			return nil, tooLarge
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, damaged
		}
		if err := checkEntry(header); err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if room -= header.Size; room < 0 {
			return nil, fmt.Errorf("at %q, %w", header.Name, tooLarge)
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, content); err != nil {
			return nil, damaged
		}
		found[path.Clean(header.Name)] = content
	}
	return nil, fmt.Errorf("it has more than %d files and folders; leave out those that aren't manifests", maxEntries)
}

func checkEntry(header *tar.Header) error {
	parts := strings.Split(strings.ReplaceAll(header.Name, `\`, "/"), "/")
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
		// `git archive` records its commit in one.
		return nil
	case len(header.Name) > maxPathBytes:
		return fmt.Errorf("the path that starts with %.60q is longer than %d bytes", header.Name, maxPathBytes)
	case parts[0] == "" || slices.Contains(parts, ".."):
		return fmt.Errorf("the path %q is absolute or has \"..\"; push a folder that holds all its files", header.Name)
	case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir:
		return fmt.Errorf("%q is a link or a special file; put a copy in its place", header.Name)
	}
	return nil
}

// dropIgnored follows Flux: the patterns of .sourceignore files take the place of its defaults, except those for Git.
func (f files) dropIgnored() {
	var patterns []gitignore.Pattern
	// A deeper file's patterns come later, and so win.
	names := slices.SortedFunc(maps.Keys(f), func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, name := range names {
		if parts := strings.Split(name, "/"); path.Base(name) == sourceignore.IgnoreFile {
			patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(asUTF8(f[name])), parts[:len(parts)-1])...)
		}
	}
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(nil)
	}
	ignored := sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
	maps.DeleteFunc(f, func(name string, _ []byte) bool { return ignored.Match(strings.Split(name, "/"), false) })
}

// outermostKustomization returns the kustomization of the first folder on the way to a file that has one.
func (f files) outermostKustomization(name string) (string, bool) {
	folder := "."
	for part := range strings.SplitSeq(name, "/") {
		for _, base := range konfig.RecognizedKustomizationFileNames() {
			if _, found := f[path.Join(folder, base)]; found {
				return path.Join(folder, base), true
			}
		}
		folder = path.Join(folder, part)
	}
	return "", false
}

// asUTF8 decodes text that starts with a byte order mark.
func asUTF8(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is invalid is replaced
	return decoded
}
