package apply

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAbridgeCountsWhatDoesNotFit(t *testing.T) {
	g := NewWithT(t)
	g.Expect(abridge([]string{"a", "b"})).To(Equal("a, b"))
	g.Expect(abridge(slices.Repeat([]string{"12345678"}, 2000))).To(Equal(strings.Repeat("12345678, ", 50) + "… (1950 more)"))
	g.Expect(abridge([]string{strings.Repeat("x", 2*longestList)})).To(Equal("… (1 more)"))
}
