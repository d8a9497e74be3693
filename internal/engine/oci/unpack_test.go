package oci_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/internal/engine/oci"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/test/registry"
)

type files = map[string]string

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	return encoded
}

// namesIn unpacks a layer, and reads the result as the agent does.
func namesIn(layer []byte) (names []string, err error) {
	expansion, err := oci.Unpack(layer)
	if err != nil {
		return nil, err
	}
	var parser document.Parser
	text, err := parser.Gunzip(expansion.Gzip)
	if err != nil {
		return nil, err
	}
	for manifest, err := range parser.Documents(text, "") {
		var object metav1.PartialObjectMetadata
		if err == nil {
			err = json.Unmarshal(manifest, &object)
		}
		if err != nil {
			return nil, err
		}
		names = append(names, object.Name)
	}
	return names, nil
}

func TestUnpackFindsManifests(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"in name order": {files{
			"b.yml": configMap("b") + "---\n# nothing\n---\n" + configMap("c"), "./a.yaml": strings.TrimSpace(configMap("a")),
			"d/e.json": "{\n\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\"metadata\": {\"name\": \"e\"}}",
		}, "a b c e"},
		"in each file's own encoding": {files{
			"a.yaml": configMap("a"), "b.yaml": "\ufeff" + configMap("b"), "c.yaml": utf16(configMap("c") + "---\n" + configMap("d")),
		}, "a b c d"},
		"without what Flux skips": {files{
			"a.yaml": configMap("a"), "README.md": "a: b: c", ".github/workflows/ci.yaml": "on: push", "x/.sops.yaml": "keys: []", "renovate.json": "{} // ours",
		}, "a"},
		"without what .sourceignore lists": {files{
			".sourceignore": "values*.yaml\r\n/old/\r\n", "values.yaml": "a: b", "old/a.yaml": "a: b",
			"web/.sourceignore": "!values-kept.yaml", "web/values-kept.yaml": configMap("kept"),
		}, "kept"},
		"by the root's kustomization": {files{
			"kustomization.yaml":      utf16("namePrefix: x-\nresources: [base, my file.yaml]\nconfigMapGenerator: [{name: c, files: [k=c.txt], options: {disableNameSuffixHash: true}}]\n"),
			"base/kustomization.yaml": "resources: [../a.yaml]\npatches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {url: \"https://example.com\"}}'}]",
			"a.yaml":                  configMap("a"), "my file.yaml": utf16(configMap("b") + "---\n" + configMap("b2")), "c.txt": "c", "unlisted.yaml": configMap("u"),
		}, "x-a x-b x-b2 x-c"},
		"by a kustomization, with lone carriage returns": {files{
			"kustomization.yaml": "resources: [a.yaml]", "a.yaml": strings.ReplaceAll(configMap("a")+"---\n"+configMap("b"), "\n", "\r"),
		}, "a b"},
		"by a folder's kustomization": {files{
			"a.yaml": configMap("a"), "web/Kustomization": "nameSuffix: -web\nresources: [b.yaml]", "web/b.yaml": configMap("b"), "z.yaml": configMap("z"),
		}, "a b-web z"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			layer, err := registry.Archive(c.files)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(namesIn(layer)).To(Equal(strings.Fields(c.want)))
		})
	}
}

func TestUnpackNamesTheFileAndQuotesNothing(t *testing.T) {
	const private, k = registry.Private, "kustomization.yaml"
	const remote = "127.0.0.1:0/" + private + "/repository"
	for _, c := range []struct {
		files files
		words string
	}{
		{files{"README.md": private}, "it has no manifests"},
		{files{"a.yaml": configMap("a") + "---\ndata: *" + private}, `"a.yaml": document 2`},
		{files{"values.yaml": "password: " + private}, `"values.yaml" has a document without apiVersion and kind`},
		{files{"a/../../b.yaml": private}, `"a/../../b.yaml" is absolute or has ".."`},
		{files{"/b.yaml": private}, `"/b.yaml" is absolute`},
		{files{strings.Repeat("a/", 600) + "b": ""}, "longer than 1024 bytes"},
		{files{"a.txt": strings.Repeat(" ", document.MaxWorkBytes), "b.txt": " "}, `at "b.txt", its files pass the limit of 32 MiB`},
		{files{k: private + ": 1"}, `"kustomization.yaml" is malformed`},
		{files{k: "resources: [gone.yaml]"}, `needs "gone.yaml"`},
		{files{k: "resources: [a.yaml]", "a.yaml": "kind: Secret\nstringData: {a: " + private + "}"}, `can't be built, after reading "a.yaml"`},
		{files{k: "resources: [b]", "b/" + k: "bases: ['ssh://" + remote + "']"}, `"b/kustomization.yaml" has a remote entry in resources`},
		{files{k: "components: ['git@" + remote + "']"}, "remote entry in components"},
		{files{k: "patches: [{path: 'https://" + remote + "'}]"}, "remote entry in patches"},
		{files{k: "secretGenerator: [{name: a, files: ['a=https://" + remote + "']}]"}, "remote entry in a generator's files"},
		{files{k: "helmCharts: [{name: " + private + "}]"}, "has helmCharts"},
		{files{k: "generators: [g.yaml]", "g.yaml": "{apiVersion: example.com/v1, kind: G, metadata: {name: " + private + "}}"}, "uses a plugin"},
		{files{k: "transformers: [g.yaml]", "g.yaml": "{apiVersion: example.com/v1, kind: G, metadata: {name: g, annotations: " +
			"{config.kubernetes.io/function: 'exec: {path: ./" + private + "}'}}}"}, "uses a plugin"},
	} {
		t.Run(c.words, func(t *testing.T) {
			layer, err := registry.Archive(c.files)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			_, err = oci.Unpack(layer)
			expectFailure(t, err, c.words, false)
		})
	}
}

func TestUnpackRefusesOddArchives(t *testing.T) {
	archive := func(headers ...tar.Header) []byte {
		var layer bytes.Buffer
		zipper := gzip.NewWriter(&layer)
		writer := tar.NewWriter(zipper)
		for _, header := range headers {
			NewWithT(t).Expect(writer.WriteHeader(&header)).To(Succeed())
		}
		writer.Close()
		zipper.Close()
		return layer.Bytes()
	}
	var many []tar.Header
	for i := range 20_001 {
		many = append(many, tar.Header{Name: fmt.Sprint(i)})
	}
	for words, layer := range map[string][]byte{
		`"soft" is a link`:      archive(tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "a"}),
		`"hard" is a link`:      archive(tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "a"}),
		"more than 20000 files": archive(many...),
		"isn't a whole .tar.gz": archive(tar.Header{Name: "short.yaml", Size: 100}),
		"push it again":         []byte(configMap("a")),
	} {
		_, err := oci.Unpack(layer)
		expectFailure(t, err, words, false)
	}
}
