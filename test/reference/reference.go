// Package reference keeps the generated parts of the docs true to the code. A test fails if one is
// stale, and rewrites it when run with UPDATE_DOCS=1.
package reference

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"
)

// Check compares what a page has between <!-- begin NAME --> and <!-- end NAME --> with the given text.
func Check(t types.GomegaTestingT, page, name, text string) {
	t.Helper()
	g := gomega.NewWithT(t)
	content, err := os.ReadFile(page)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->"
	before, rest, _ := strings.Cut(string(content), begin)
	written, after, found := strings.Cut(rest, end)
	g.Expect(found).To(gomega.BeTrue(), "%s has no part named %s", page, name)
	if os.Getenv("UPDATE_DOCS") != "" {
		g.Expect(os.WriteFile(page, []byte(before+begin+text+end+after), 0o644)).To(gomega.Succeed())
		return
	}
	g.Expect(strings.Split(written, "\n")).To(gomega.Equal(strings.Split(text, "\n")), "%s is stale: run this test with UPDATE_DOCS=1", page)
}

// Flags returns a table of flags.
func Flags(flags *pflag.FlagSet) string {
	var table strings.Builder
	table.WriteString("| Flag | Default | Meaning |\n|-|-|-|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		value := "`" + flag.DefValue + "`"
		if flag.DefValue == "" || flag.DefValue == "[]" {
			value = ""
		}
		fmt.Fprintf(&table, "| `--%s` | %s | %s |\n", flag.Name, value, flag.Usage)
	})
	return table.String()
}

// Metrics returns a table of the project's own metrics on a scraped page.
func Metrics(page string) (string, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil {
		return "", err
	}
	var table strings.Builder
	table.WriteString("| Metric | Type | Labels | Meaning |\n|-|-|-|-|\n")
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if family := families[name]; strings.HasPrefix(name, "bespoke_") {
			var labels []string
			for _, label := range family.Metric[0].Label {
				labels = append(labels, "`"+label.GetName()+"`")
			}
			fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp())
		}
	}
	return table.String(), nil
}
