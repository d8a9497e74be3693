package guides_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) specs(g *guide) {
	It("prints what it shows, fits the terminal, and leaves no work for the next guide", func(ctx SpecContext) {
		Expect(g.steps).NotTo(BeEmpty())
		DeferCleanup(func() {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Println(s.Logs())
			}
		})
		reader := openShell(s.script)
		var printed []string
		for _, block := range g.steps {
			output := reader.follow(block)
			for line := range strings.SplitSeq(strings.Join(block.commands, "")+output, "\n") {
				Expect(utf8.RuneCountInString(line)).To(BeNumerically("<=", columns), "the width of: %s", line)
			}
			printed = append(printed, output)
		}
		var works workv1.ManifestWorkList
		Expect(s.Fleet.Hub.Client.List(ctx, &works)).To(Succeed())
		Expect(works.Items).To(BeEmpty())

		if os.Getenv("UPDATE_DOCS") != "" {
			Expect(os.WriteFile(g.path, []byte(g.withOutput(printed)), 0o644)).To(Succeed())
			return
		}
		for i, block := range g.steps {
			Expect(strings.Split(mask(printed[i]), "\n")).To(Equal(strings.Split(mask(block.shown), "\n")),
				"the output of\n%sis stale: run this test with UPDATE_DOCS=1", strings.Join(block.commands, ""))
		}
	})

	if len(g.excerpts) > 0 {
		It("quotes YAML as the examples have it", func() {
			for _, e := range g.excerpts {
				Expect(yaml.YAMLToJSONStrict([]byte(e.text))).Error().NotTo(HaveOccurred())
				if e.file != "" {
					file := string(must.Get(os.ReadFile(filepath.Join(root, e.file))))
					Expect(file).To(ContainSubstring(indentLike(file, e.text)), e.file)
				}
			}
		})
	}

	if len(g.elsewhere) > 0 {
		It("uses real flags and files where it needs another tool", func() {
			for _, block := range g.elsewhere {
				s.checkFlags(block)
			}
		})
	}
}

// indentLike indents an excerpt as far as the file indents its first line.
func indentLike(file, text string) string {
	first, _, _ := strings.Cut(text, "\n")
	match := regexp.MustCompile(`(?m)^( *)` + regexp.QuoteMeta(first) + `$`).FindStringSubmatch(file)
	if match == nil {
		return text
	}
	return regexp.MustCompile(`(?m)^.`).ReplaceAllString(text, match[1]+"$0")
}
