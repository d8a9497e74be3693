package plugin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/terminal"
)

func (s *scene) outputSpecs() {
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a b", "")
		s.apply(ctx, binding("global")+placement("p", tolerant)+shop("{name: p}", "v1"))
		s.await(ctx, "a b")
		s.report(ctx, "a", healthy)
		s.report(ctx, "b", healthy)
	})

	DescribeTable("is the same data as JSON and as YAML", func(ctx SpecContext, input, args string, code int, want string) {
		want = string(must.Get(yaml.YAMLToJSON([]byte(strings.ReplaceAll(want, "NAMESPACE", s.namespace)))))
		asJSON, asYAML := s.run(ctx, input, args+" -o json"), s.run(ctx, input, args+" -o yaml")
		Expect(asJSON).To(And(HaveField("Code", code), HaveField("Out", MatchJSON(want))))
		Expect(asYAML).To(And(HaveField("Code", code), HaveField("Out", MatchYAML(want))))
		Expect(json.Valid([]byte(asYAML.Out))).To(BeFalse())
	},
		Entry("for diff without differences", shop("{name: p}", "v1"), "diff -f -", 0, "{unchanged: [a, b], changed: [], failed: []}"),
		Entry("for diff", shop("{name: p}", "v2"), "diff -f -", 1, `{unchanged: [], failed: [], changed: [{clusters: [a, b], diff: `+
			`"--- hub: configmaps default/settings\n+++ new: configmaps default/settings\n@@ -1,6 +1,6 @@\n apiVersion: v1\n data:\n`+
			`-  version: v1\n+  version: v2\n kind: ConfigMap\n metadata:\n   name: settings\n"}]}`),
		Entry("for explain", "", "explain shop --cluster a settings data.version", 0,
			`[{object: configmaps default/settings, source: "ManifestWork NAMESPACE/shop, reference tier 100", claims: ["NAMESPACE/shop, tier 100: holds"], `+
				`fields: [{path: /data/version, steps: [{by: base, value: v1}]}]}]`),
		Entry("for status", "", "status shop --watch", 0,
			"{clusters: 2, rollouts: [{name: shop, phase: Complete, groups: [{name: p/0, total: 2, succeeded: 2, underway: 0, failed: 0}]}]}"),
		Entry("for status without rollouts", "", "status -n default", 0, "{clusters: 2, rollouts: []}"),
	)

	DescribeTable("completes", func(ctx SpecContext, typed, offered string) {
		var out strings.Builder
		Expect(s.runTo(ctx, &out, GinkgoWriter, "", strings.Split("__complete "+typed, " ")...)).To(BeZero())
		// The directive 4 keeps the shell from offering files.
		Expect(strings.Fields(out.String())).To(Equal(strings.Fields(offered + " :4")))
	},
		Entry("the set of status", "status ", "shop"),
		Entry("only one", "status shop ", ""),
		Entry("the set of explain", "explain --cluster a ", "shop"),
		Entry("clusters", "render --cluster ", "a b"),
		Entry("formats", "render -o ", "yaml json"),
		Entry("those of diff", "diff -o ", "yaml json markdown"),
	)

	DescribeTable("wraps sentences on a narrow terminal", func(ctx SpecContext, args, words string) {
		const columns = 50
		tty, written := terminal.Open(columns)
		s.runTo(ctx, tty, tty, "", strings.Fields(args)...)
		must.Get(tty.WriteString("THE END"))
		Eventually(written).Should(gbytes.Say("THE END"))
		screen := terminal.Screen(string(written.Contents()))
		Expect(strings.Join(strings.Fields(screen), " ")).To(ContainSubstring(words))
		Expect(strings.Split(screen, "\n")).To(HaveEach(WithTransform(utf8.RuneCountInString, BeNumerically("<", columns))))
	},
		Entry("of an error", "status typo", "has no ManifestWorkReplicaSet typo; it has shop"),
		Entry("of leave", "leave a --dry-run", "keep the namespace with its OverrideSets"),
		Entry("of approve", "approve shop", "awaits approval."),
		Entry("of explain", "explain shop --cluster a", "reference tier 100"),
	)

	It("tells the groups of placements with long names apart", func(ctx SpecContext) {
		const long = "production-clusters-in-europe"
		s.apply(ctx, placement(long, tolerant)+shop("{name: "+long+"}", "v1"))
		Eventually(func() string { return s.run(ctx, "", "status shop").Out }).Should(ContainSubstring("  " + long + "/0 ["))
	})

	DescribeTable("has colour only on a terminal", func(ctx SpecContext, args, coloured string) {
		input := shop("{name: p}", "v2")
		GinkgoT().Setenv("NO_COLOR", "")
		onTerminal := func() *gbytes.Buffer {
			tty, screen := terminal.Open(0)
			s.runTo(ctx, tty, tty, input, strings.Fields(args)...)
			must.Get(tty.WriteString("THE END"))
			Eventually(screen).Should(gbytes.Say("THE END"))
			return screen
		}
		Expect(string(onTerminal().Contents())).To(ContainSubstring(coloured))

		file := must.Get(os.Create(filepath.Join(GinkgoT().TempDir(), "out")))
		DeferCleanup(file.Close)
		s.runTo(ctx, file, file, input, strings.Fields(args)...)
		colourless := And(ContainSubstring(strings.TrimSuffix(coloured[len("\x1b[32m"):], "\x1b[0m")), Not(ContainSubstring("\x1b")))
		Expect(string(must.Get(os.ReadFile(file.Name())))).To(colourless)

		GinkgoT().Setenv("NO_COLOR", "1")
		Expect(string(onTerminal().Contents())).To(colourless)
	},
		Entry("for status", "status shop", "\x1b[32mComplete\x1b[0m"),
		Entry("for diff", "diff -f -", "\x1b[31m-  version: v1\x1b[0m"),
	)
}
