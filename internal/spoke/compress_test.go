package spoke

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestCachedObjectsComeBackAsTheyWere(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 1))
	for _, words := range []int{0, 100, 20_000} {
		var c compressor
		var stored, plain int
		for range 10 * compressAfter {
			var text strings.Builder
			for i := range words/2 + random.IntN(words/2+1) {
				fmt.Fprintf(&text, `"f:field-%d":{"value":%d},`, i, random.IntN(2))
			}
			raw := []byte("{" + text.String() + "}")
			want := string(raw)
			object, err := c.compress(raw, cached{})
			g.Expect(err).NotTo(HaveOccurred())
			clear(raw) // the caller reuses its buffer
			got, err := object.json()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(string(got)).To(Equal(want))
			stored, plain = stored+len(object.data), plain+len(want)
		}
		if words > 0 {
			g.Expect(stored).To(BeNumerically("<", plain/2))
		}
	}
}
