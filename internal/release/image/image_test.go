package image_test

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/release/image"
)

func TestImage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image")
}

type file struct {
	Mode    int64
	Content string
}

func filesOf(loaded v1.Image) map[string]file {
	stream := mutate.Extract(loaded)
	defer stream.Close()
	files := map[string]file{}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		Expect(err).NotTo(HaveOccurred())
		content, err := io.ReadAll(entries)
		Expect(err).NotTo(HaveOccurred())
		if header.Typeflag != tar.TypeDir {
			files[header.Name] = file{header.Mode, string(content)}
		}
	}
}

var _ = Describe("An image", func() {
	var (
		spec    image.Spec
		archive string
	)

	BeforeEach(func() {
		dir := GinkgoT().TempDir()
		archive = filepath.Join(dir, "image.tar")
		spec = image.Spec{Reference: "localhost:5000/bespoke:1", Arch: "arm64", Programs: map[string]string{"work": filepath.Join(dir, "agent")}}
		Expect(os.WriteFile(spec.Programs["work"], []byte("a program"), 0o600)).To(Succeed())
	})

	It("holds the programs and CA roots, runs as a number, and has no entrypoint", func() {
		Expect(spec.Write(archive)).To(Succeed())

		loaded, err := tarball.ImageFromPath(archive, new(name.MustParseReference("localhost:5000/bespoke:1").(name.Tag)))
		Expect(err).NotTo(HaveOccurred())
		Expect(validate.Image(loaded)).To(Succeed())
		Expect(loaded.ConfigFile()).To(And(
			HaveField("OS", "linux"), HaveField("Architecture", "arm64"), HaveField("Config", v1.Config{User: "10001:10001"})))
		files := filesOf(loaded)
		Expect(files).To(And(HaveLen(2), HaveKeyWithValue("work", file{0o755, "a program"})))
		Expect(x509.NewCertPool().AppendCertsFromPEM([]byte(files[image.RootsPath].Content))).To(BeTrue())
	})

	It("is the same each time", func() {
		Expect(spec.Write(archive)).To(Succeed())
		Expect(spec.Write(archive + "2")).To(Succeed())
		first, err := os.ReadFile(archive)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(archive + "2")).To(Equal(first))
	})

	It("is not written with a bad name, or without a program", func() {
		misnamed := spec
		misnamed.Reference = "no spaces"
		Expect(misnamed.Write(archive)).To(MatchError(ContainSubstring("naming the image")))
		spec.Programs["hub"] = archive + ".absent"
		Expect(spec.Write(archive)).To(MatchError(ContainSubstring("/hub")))
		Expect(archive).NotTo(BeAnExistingFile())
	})
})
