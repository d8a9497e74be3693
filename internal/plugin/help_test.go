package plugin_test

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestHelpFitsEightyColumns(t *testing.T) {
	g := NewWithT(t)
	pages := []string{"--help"}
	for _, listed := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(run(t, "", "--help"), -1) {
		pages = append(pages, listed[1]+" --help")
	}
	g.Expect(pages).To(ContainElements("pack --help", "undo --help"))
	for _, args := range pages {
		for line := range strings.SplitSeq(run(t, "", args), "\n") {
			g.Expect(len(line)).To(BeNumerically("<=", 80), "%s: %s", args, line)
		}
	}
}

func TestOnlyTheFirstHelpPageListsEveryConnectionFlag(t *testing.T) {
	g := NewWithT(t)
	g.Expect(run(t, "", "--help")).To(ContainSubstring("--client-key"))
	g.Expect(run(t, "", "status --help")).To(And(ContainSubstring("--watch"), ContainSubstring("--namespace"), ContainSubstring("--output"), Not(ContainSubstring("--client-key"))))
}
