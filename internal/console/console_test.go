package console

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestLinesFitTheTerminal(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		columns int
		want    []string
	}{
		"a pipe":       {"one  two three four", 0, []string{"note: one  two three four"}},
		"a short line": {"one  two", 16, []string{"note: one  two"}},
		"a long line":  {"one two three four", 16, []string{"note: one two", "      three", "      four"}},
		"a command":    {"go: kubectl get pods", 16, []string{"note: go:", "      kubectl get pods"}},
		"a long word":  {"ééééééééééé end", 16, []string{"note: ééééééééé", "      éé end"}},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Fit("note:", c.text, c.columns)).To(Equal(c.want))
		})
	}
}

func TestALineKeepsItsIndentation(t *testing.T) {
	g := NewWithT(t)
	g.Expect(FitLine("one two three four", 12)).To(Equal([]string{"one two", "three four"}))
	g.Expect(FitLine("  - one two three", 12)).To(Equal([]string{"  - one two", "    three"}))
	g.Expect(FitLine("    one two three", 12)).To(Equal([]string{"    one two", "    three"}))
	g.Expect(FitLine("  - one  two three", 0)).To(Equal([]string{"  - one  two three"}))
}

func TestALongLineTakesSeveralRows(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Rows([]string{"", "12345", "\x1b[32m12345\x1b[0m"}, 5)).To(Equal(3))
	g.Expect(Rows([]string{"123456", "12345678901"}, 5)).To(Equal(5))
}
