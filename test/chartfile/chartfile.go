// Package chartfile builds the archives of the charts that tests write.
package chartfile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"slices"
)

// Archive returns a chart's .tgz, which is the same for the same files. Their names are relative to the chart's
// folder. Without a Chart.yaml among them, the chart is shop 1.0.0.
func Archive(files map[string]string) []byte {
	all := map[string]string{"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}
	maps.Copy(all, files)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	var err error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		headerErr := archive.WriteHeader(&tar.Header{Name: "shop/" + name, Mode: 0o644, Size: int64(len(all[name]))})
		_, contentErr := archive.Write([]byte(all[name]))
		err = errors.Join(err, headerErr, contentErr)
	}
	if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		// Writing to memory fails only for a name that no archive can hold.
		panic(err)
	}
	return packed.Bytes()
}
