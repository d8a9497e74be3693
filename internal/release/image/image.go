// Package image packs static binaries into a container image, without a container engine.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// User is that of OCM's image. It is numeric so that a kubelet can tell that it isn't root.
	User = "10001:10001"
	// RootsPath is the first place where Go looks for CA roots.
	RootsPath = "etc/ssl/certs/ca-certificates.crt"
)

// Spec describes an image for Linux.
type Spec struct {
	// Reference is the name and tag under which it loads.
	Reference string
	// Arch is as in GOARCH.
	Arch string
	// Programs maps names in the image's root folder to the files that they are copied from.
	Programs map[string]string
	// Command is what a container runs if it is given no arguments. There is never an entrypoint.
	Command []string
}

// Write saves the image as an archive that Docker, Podman, kind and containerd load. The same
// programs give the same bytes.
func (s Spec) Write(archive string) error {
	tag, err := name.NewTag(s.Reference)
	if err != nil {
		return fmt.Errorf("naming the image: %w", err)
	}
	files, err := s.files()
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return fmt.Errorf("compressing the layer: %w", err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: s.Arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{User: User, Cmd: s.Command},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err == nil {
		err = tarball.WriteToFile(archive, tag, image)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", archive, err)
	}
	return nil
}

// files returns the image's one layer, as a tar stream.
func (s Spec) files() ([]byte, error) {
	contents := map[string][]byte{RootsPath: roots()}
	for folder := path.Dir(RootsPath); folder != "."; folder = path.Dir(folder) {
		contents[folder+"/"] = nil
	}
	for program, source := range s.Programs {
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, fmt.Errorf("reading the program /%s: %w", program, err)
		}
		contents[program] = content
	}

	var layer bytes.Buffer
	entries := tar.NewWriter(&layer)
	for _, entry := range slices.Sorted(maps.Keys(contents)) {
		// The writer takes a name that ends in a slash for a folder.
		header := &tar.Header{Name: entry, Mode: 0o755, Size: int64(len(contents[entry]))}
		if entry == RootsPath {
			header.Mode = 0o644
		}
		if err := entries.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := entries.Write(contents[entry]); err != nil {
			return nil, err
		}
	}
	err := entries.Close()
	return layer.Bytes(), err
}

// roots are Mozilla's, so that whatever else the building machine trusts stays out of the image.
func roots() []byte {
	var file []byte
	for root := range bundle.Roots() {
		// A PEM file can't say that a root is trusted only in part.
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
