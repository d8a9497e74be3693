package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Chart is a chart on this machine.
type Chart struct {
	// Archive is its .tgz, and Metadata its Chart.yaml as JSON.
	Archive, Metadata []byte
}

// IsChart reports whether a path is that of a chart's folder or archive.
func IsChart(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")
	}
	// The name is compared here because a file system may ignore case, and chart.yaml may be a manifest.
	entries, _ := os.ReadDir(path) // whoever reads the folder reports that it can't
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "Chart.yaml" })
}

// ReadChart reads an archive as it is, or packages a folder.
func ReadChart(path string) (Chart, error) {
	var read Chart
	var chart *helmchart.Chart
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return read, fmt.Errorf("%s does not exist; a chart is a folder, a .tgz or oci://…, and `helm pull` gets one from a chart repository", path)
	case err != nil:
		return read, err
	case filepath.Base(path) == "Chart.yaml":
		return read, fmt.Errorf("%s is only a part of a chart; name its folder", path)
	case info.IsDir():
		if chart, err = loader.LoadDir(path); err == nil {
			read.Archive, err = archiveOf(chart)
		}
	case info.Size() > document.MaxWorkBytes:
		return read, fmt.Errorf("%s is past the limit of %d MiB", path, document.MaxWorkBytes>>20)
	default:
		if read.Archive, err = os.ReadFile(path); err == nil {
			chart, err = loader.LoadArchive(bytes.NewReader(read.Archive))
		}
	}
	if err != nil {
		return read, fmt.Errorf("read the chart %s: %w", path, err)
	}
	read.Metadata, err = json.Marshal(chart.Metadata)
	return read, err
}

// archiveOf packages the files that Helm has read. Helm's own packaging records times, and orders subcharts by
// chance, so each pack would roll out again.
func archiveOf(chart *helmchart.Chart) ([]byte, error) {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	archive := tar.NewWriter(zipper)
	var err error
	for _, file := range slices.SortedFunc(slices.Values(chart.Raw), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }) {
		headerErr := archive.WriteHeader(&tar.Header{Name: chart.Name() + "/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))})
		_, contentErr := archive.Write(file.Data)
		err = errors.Join(err, headerErr, contentErr)
	}
	err = errors.Join(err, archive.Close(), zipper.Close())
	return packed.Bytes(), err
}
