package oci

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// remotePattern covers all that kustomize would download, or clone by running git.
const remotePattern = `(?i)^(git::|[a-z][a-z0-9+.-]*://|https?:|[a-z][a-z0-9-]*@|github\.com[/:])`

// kustomize builds a kustomization with Flux's options: it may use any file of the artifact, and no plugin.
func kustomize(all files, kustomization string) (built []byte, err error) {
	disk := newKustomizeDisk(all)
	defer func() {
		// Kustomize panics on some malformed objects.
		if recover() != nil || err != nil {
			built, err = nil, disk.explain(kustomization, err)
		}
	}()
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig()}
	objects, err := krusty.MakeKustomizer(options).Run(disk, "/"+path.Dir(kustomization))
	if err != nil {
		return nil, err
	}
	return objects.AsYaml()
}

// kustomizeDisk is an artifact as kustomize reads it. Kustomize has no option to stay off the network, so each
// kustomization is checked as it is read.
type kustomizeDisk struct {
	// The library's own file system in memory refuses names with spaces. It only fills in the methods that a build doesn't call.
	filesys.FileSystem
	files  files
	remote *regexp.Regexp
	// folders and yaml are sets of paths. Only what is listed as YAML is decoded, since a generator copies bytes.
	folders, yaml map[string]bool
	lastRead      string
	refusal       error
}

func newKustomizeDisk(all files) *kustomizeDisk {
	folders := map[string]bool{".": true}
	for name := range all {
		for folder := path.Dir(name); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return &kustomizeDisk{FileSystem: filesys.MakeFsInMemory(), files: all, remote: regexp.MustCompile(remotePattern), folders: folders, yaml: map[string]bool{}}
}

func relative(name string) string { return path.Clean("." + path.Clean("/"+name)) }

func (d *kustomizeDisk) IsDir(name string) bool { return d.folders[relative(name)] }

func (d *kustomizeDisk) Exists(name string) bool {
	_, isFile := d.files[relative(name)]
	return isFile || d.IsDir(name)
}

func (d *kustomizeDisk) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	switch name = path.Clean("/" + name); {
	case d.IsDir(name):
		return filesys.ConfirmedDir(name), "", nil
	case d.Exists(name):
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}
	return "", "", fs.ErrNotExist
}

func (d *kustomizeDisk) ReadFile(name string) ([]byte, error) {
	name = relative(name)
	content, found := d.files[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	d.lastRead = name
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
	if isKustomization || d.yaml[name] {
		content = ForKustomize(content)
	}
	if isKustomization && d.refusal == nil {
		if err := d.check(path.Dir(name), content); err != nil {
			d.refusal = fmt.Errorf("%q %w", name, err)
		}
	}
	if d.refusal != nil {
		return nil, d.refusal
	}
	return content, nil
}

// ForKustomize returns YAML as UTF-8 with line feeds. In other text kustomize misses the separators, and silently
// drops every document but the first.
func ForKustomize(text []byte) []byte {
	text = asUTF8(text)
	if !bytes.Contains(text, []byte("\n")) {
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return text
}

func (d *kustomizeDisk) check(folder string, content []byte) error {
	var k types.Kustomization
	if k.Unmarshal(content) != nil {
		return errors.New("is malformed or has an unknown field; `kubectl kustomize` shows where")
	}
	k.FixKustomization()
	if len(k.HelmCharts) > 0 {
		return errors.New("has helmCharts, which would run helm; put the chart in a Bundle of its own")
	}
	fields := pathsOf(k)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		for _, entry := range fields[field] {
			name := relative(path.Join(folder, entry))
			if path.IsAbs(entry) {
				name = relative(entry)
			}
			switch {
			case d.remote.MatchString(entry):
				return fmt.Errorf("has a remote entry in %s; copy what it names into the artifact", field)
			case entry == "" || strings.ContainsAny(entry, "\n{"):
				// It is a patch or a configuration that is written in place.
			case !d.Exists(name):
				return fmt.Errorf("needs %.200q, which isn't in the artifact; push a folder that holds all its files", name)
			case field != generatorFiles:
				d.yaml[name] = true
			}
		}
	}
	return nil
}

const generatorFiles = "a generator's files"

// pathsOf returns the entries that name a file or folder, by their field.
func pathsOf(k types.Kustomization) map[string][]string {
	fields := map[string][]string{
		"resources": k.Resources, "components": k.Components, "crds": k.Crds, "configurations": k.Configurations,
		"generators": k.Generators, "transformers": k.Transformers, "validators": k.Validators, "openapi": {k.OpenAPI["path"]},
	}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Kustomize still reads the old field.
		fields["patches"] = append(fields["patches"], patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Kustomize still reads the old field.
		fields["patches"] = append(fields["patches"], string(patch))
	}
	for _, replacement := range k.Replacements {
		fields["replacements"] = append(fields["replacements"], replacement.Path)
	}
	var generators []types.GeneratorArgs
	for _, generator := range k.ConfigMapGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range k.SecretGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range generators {
		fields["envs"] = append(fields["envs"], generator.EnvSources...)
		for _, source := range generator.FileSources {
			if _, file, hasKey := strings.Cut(source, "="); hasKey {
				source = file
			}
			fields[generatorFiles] = append(fields[generatorFiles], source)
		}
	}
	return fields
}

// explain words the end of a build anew, since kustomize's errors quote whole objects.
func (d *kustomizeDisk) explain(kustomization string, err error) error {
	switch {
	case d.refusal != nil:
		return d.refusal
	case types.IsErrOnlyBuiltinPluginsAllowed(err):
		return fmt.Errorf("%q uses a plugin, and none is run; push what `kustomize build` gives instead", kustomization)
	}
	return fmt.Errorf("%q can't be built, after reading %q; `kubectl kustomize` shows the cause", kustomization, d.lastRead)
}
