package source

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/engine/oci"
)

// Kustomize returns the objects that `kubectl kustomize` builds from a folder.
func Kustomize(folder string) (_ []Document, err error) {
	defer func() {
		// Kustomize panics on some malformed objects.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("build %s: %v", folder, cause)
		}
	}()
	if isKustomization(folder) {
		return nil, fmt.Errorf("%s is a file; give its folder to -k", folder)
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	objects, err := krusty.MakeKustomizer(options).Run(decodingDisk{filesys.MakeFsOnDisk()}, folder)
	if err != nil {
		return nil, fmt.Errorf("build %s: %w", folder, err)
	}
	text, err := objects.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("build %s: %w", folder, err)
	}
	documents, err := parse("what "+folder+" builds", bytes.NewReader(text))
	if err == nil && len(documents) == 0 {
		err = emptyBuildError(folder)
	}
	return documents, err
}

// emptyBuildError is the folder of a kustomization that builds no object.
type emptyBuildError string

func (e emptyBuildError) Error() string { return string(e) + " builds no object" }

func (emptyBuildError) Unwrap() error { return ErrEmpty }

// decodingDisk lets kustomize read YAML as people save it.
type decodingDisk struct{ filesys.FileSystem }

func (d decodingDisk) ReadFile(path string) ([]byte, error) {
	content, err := d.FileSystem.ReadFile(path)
	// Kustomize reads other files well, and a generator must get their bytes as they are.
	misread := !utf8.Valid(content) || !bytes.Contains(content, []byte("\n"))
	if extension := strings.ToLower(filepath.Ext(path)); misread && (extension == ".yaml" || extension == ".yml") {
		content = oci.ForKustomize(content)
	}
	return content, err
}

// isKustomization tells kustomize's own file from a manifest of the same name, such as a Kustomization of Flux.
func isKustomization(path string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		return false
	}
	text, err := os.ReadFile(path)
	var header struct{ APIVersion string }
	_ = yaml.Unmarshal(text, &header) // one that doesn't parse is most likely kustomize's too
	return err == nil && (header.APIVersion == "" || strings.HasPrefix(header.APIVersion, "kustomize.config.k8s.io/"))
}

func hasKustomization(folder string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return isKustomization(filepath.Join(folder, name)) })
}

// checkPlain refuses a file or folder whose manifests have yet to be built.
func checkPlain(path string, isFolder bool) error {
	folder, kustomized := filepath.Dir(path), isKustomization(path)
	if isFolder {
		folder = filepath.Clean(path)
		kustomized = hasKustomization(path)
	}
	switch {
	case kustomized:
		return fmt.Errorf("%s has a kustomization, which -f doesn't build; use -k %[1]s", folder)
	case IsChart(path):
		return fmt.Errorf("%s is a Helm chart, which -f doesn't render; use `kubectl bespoke pack NAME --chart %[1]s`", filepath.Clean(path))
	}
	return nil
}
