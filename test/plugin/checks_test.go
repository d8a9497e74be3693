package plugin_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func (s *scene) checkSpecs() {
	faulty := func(version, value string) string {
		return strings.Replace(shop("{name: p}", version), " data:", " frozen: "+value+", data:", 1)
	}
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a", "")
		s.apply(ctx, binding("global")+placement("p", tolerant)+faulty("v1", "true"))
		s.await(ctx, "a")
	})

	It("blames a change only for the faults that it brings or touches", func(ctx SpecContext) {
		says := func(code int, text string) OmegaMatcher {
			return And(HaveField("Code", code), HaveField("Out", ContainSubstring(text)))
		}
		Expect(s.run(ctx, faulty("v2", "true"), "diff -f -")).To(says(1, "as before the change, configmaps default/settings: /frozen is an unknown field"))
		Expect(s.run(ctx, faulty("v1", "false"), "diff -f -")).To(says(2, "/frozen is an unknown field"))
		Expect(s.run(ctx, faulty("2", "true"), "diff -f - -o markdown")).To(says(2, "#### Would fail: `a`"))
		Expect(s.run(ctx, faulty("2", "true"), "diff -f - --validate=false")).To(says(1, "+  version: 2"))
		Expect(s.run(ctx, faulty("v1", "true"), "render -f -")).To(HaveField("Code", 1))
	})
}
