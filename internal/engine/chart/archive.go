package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	// maxExpandedBytes bounds a chart together with the archives inside it. Helm's own limit is for each archive.
	maxExpandedBytes = 64 << 20
	maxArchiveDepth  = 10
)

var errExpansion = fmt.Errorf("it expands to more than %d MiB", maxExpandedBytes>>20)

// archiveCheck reads through a chart's archives without holding them in memory.
type archiveCheck struct{ expanded int64 }

// checkArchive refuses an archive that Helm's loader would misread, or that would exhaust its memory.
func checkArchive(packed []byte) error {
	return new(archiveCheck).archive(bytes.NewReader(packed), 1)
}

func (c *archiveCheck) archive(packed io.Reader, depth int) error {
	if depth > maxArchiveDepth {
		return fmt.Errorf("archives are nested more than %d deep", maxArchiveDepth)
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return fmt.Errorf("it is no .tgz file: %w", err)
	}
	entries := tar.NewReader(countedReader{unzipped, c})
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := c.entry(header, entries, depth); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

func (c *archiveCheck) entry(header *tar.Header, content io.Reader, depth int) error {
	// Helm takes either slash for a separator.
	name := strings.ReplaceAll(header.Name, `\`, "/")
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case path.IsAbs(name) || strings.Index(name, ":/") == 1:
		return errors.New("the path is absolute")
	case slices.Contains(strings.Split(name, "/"), ".."):
		return errors.New("the path has .. in it")
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		return errors.New("it is a link")
	case header.Typeflag == tar.TypeDir:
		return nil
	case header.Typeflag != tar.TypeReg || isSparse(header):
		return errors.New("it is no regular file")
	case header.Size > maxExpandedBytes-c.expanded:
		return errExpansion
	case isSubchartArchive(path.Clean(name)):
		return c.archive(content, depth+1)
	}
	return nil
}

// isSparse tells a file whose holes take no room in the archive, and so would escape the count.
func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return false
}

func isSubchartArchive(name string) bool {
	folder, file := path.Split(name)
	return path.Base(folder) == "charts" && path.Ext(file) == ".tgz" && strings.IndexAny(file, "_.") != 0
}

// countedReader fails once all archives together have passed the limit.
type countedReader struct {
	from  io.Reader
	check *archiveCheck
}

func (r countedReader) Read(into []byte) (int, error) {
	if r.check.expanded > maxExpandedBytes {
		return 0, errExpansion
	}
	n, err := r.from.Read(into)
	r.check.expanded += int64(n)
	return n, err
}
