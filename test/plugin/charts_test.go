package plugin_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/registry"
	"github.com/bespoke-agent/bespoke/test/terminal"
)

// release is a ManifestWorkReplicaSet with a chart, whose one rule gives values and may read a ConfigMap as site.
func release(chart map[string]string, values, site string) string {
	bundle := fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {helm: {namespace: web, archive: %s}}}",
		base64.StdEncoding.EncodeToString(chartfile.Archive(chart)))
	set := fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: shop}, spec: {values: [{name: site, configMap: {namespace: web, name: %s}}], "+
		"overrides: [{name: r, resources: [{group: bespoke.dev, resource: bundles, name: shop}], helmValues: %q}]}}", site, values)
	return document("work.open-cluster-management.io/v1alpha1", "ManifestWorkReplicaSet", "shop",
		"placementRefs: [{name: p}], manifestWorkTemplate: {workload: {manifests: ["+bundle+", "+set+"]}}")
}

func (s *scene) chartSpecs() {
	build := fleet.BuildOnce("kubectl-bespoke")
	// run uses the real program, which has to be its own engine.
	run := func(ctx context.Context, input, args string) result {
		var out, errs strings.Builder
		command := exec.CommandContext(ctx, must.Get(build()), append(strings.Fields(args), "--namespace="+s.namespace)...)
		command.Env = []string{"HOME=" + GinkgoT().TempDir(), "KUBECONFIG=" + s.fleet.Hub.Kubeconfig}
		command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &out, &errs
		Expect(command.Run()).To(Or(Succeed(), BeAssignableToTypeOf(&exec.ExitError{})))
		return result{command.ProcessState.ExitCode(), out.String(), errs.String()}
	}
	chart := map[string]string{
		"templates/a.yaml":   `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {size: "{{ .Values.size }}", host: "{{ .Values.host }}"}}`,
		"templates/b.yaml":   `{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {password: {{ randAlphaNum 16 | quote }} }}`,
		"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
	}
	deliver := func(ctx context.Context, set string) {
		s.join(ctx, "a b", "")
		s.apply(ctx, binding("global")+placement("p", tolerant)+set)
		s.await(ctx, "a b")
	}
	gives := func(code int, parts ...string) OmegaMatcher {
		matchers := []OmegaMatcher{HaveField("Code", code)}
		for _, part := range parts {
			matchers = append(matchers, HaveField("Out", ContainSubstring(part)))
		}
		return And(matchers...)
	}

	It("is compared by its objects, with the rule that changes a value", func(ctx SpecContext) {
		const values = `{size: 1, host: "${{ values.site.host }}"}`
		deliver(ctx, release(chart, values, "site"))
		Expect(run(ctx, release(chart, values, "site"), "diff -f -")).To(gives(0, "only the cluster has configmaps web/site", "2 unchanged"))
		Expect(run(ctx, release(chart, strings.Replace(values, "1", "2", 1), "site"), "diff -f -")).To(
			gives(1, "value /size changes, and is set by rule shop/r", `+  size: "2"`, "2 like a"))
		// Another value has the chart rendered anew, with another password.
		Expect(run(ctx, release(chart, strings.Replace(values, "size", "unused: 1, size", 1), "site"), "diff -f -")).To(gives(0, "random values of secrets web/b"))
		Expect(run(ctx, release(chart, values, "other"), "diff -f -")).To(gives(1, "+reads configmaps web/other"))
		Expect(run(ctx, release(chart, "size: big", "site"), "diff -f -")).To(gives(2, "would fail", "/size"))
	})

	It("is compared by its inputs where it refuses a placeholder", func(ctx SpecContext) {
		const values = `size: "${{ int(values.site.size) }}"`
		deliver(ctx, release(chart, values, "site"))
		Expect(run(ctx, release(chart, values, "site"), "diff -f -")).To(gives(0, "can't be previewed here", "2 unchanged"))
		Expect(run(ctx, cluster("a", "new: label"), "diff -f -")).To(gives(0, "a conflict with these other works wouldn't show"))
		changed := run(ctx, release(chart, "size: 1", "site"), "diff -f -")
		Expect(changed).To(gives(1, "+digest of its manifests", "as the hub has it"))
		Expect(changed.Out).NotTo(ContainSubstring("kind: ConfigMap"))
	})

	It("is read from a kustomize folder for diff", func(ctx SpecContext) {
		deliver(ctx, release(chart, "size: 1", "site"))
		folder := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(folder, "kustomization.yaml"), []byte("resources: [shop.yaml]"), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, "shop.yaml"), []byte(release(chart, "size: 2", "site")), 0o600)).To(Succeed())
		Expect(run(ctx, "", "diff -k "+folder)).To(gives(1, `+  size: "2"`))
	})

	It("is a problem for handback, which doesn't render it", func(ctx SpecContext) {
		deliver(ctx, release(chart, "size: 1", "site"))
		Expect(s.run(ctx, "", "handback a")).To(gives(1, "it needs a chart"))
	})

	It("shows a slow transfer on a terminal, and only there", func(ctx SpecContext) {
		r := must.Get(registry.Start(registry.Options{}))
		DeferCleanup(r.Close)
		folder := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(folder, "ca.crt"), r.CA, 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, "logins.json"), r.DockerConfig(), 0o600)).To(Succeed())
		args := []string{
			"pack", "shop", "oci://" + must.Get(r.PushChart("shop", chartfile.Archive(chart))),
			"--ca-file", filepath.Join(folder, "ca.crt"), "--registry-config", filepath.Join(folder, "logins.json"),
		}
		r.SetFault(registry.Stall)
		tty, screen := terminal.Open(0)
		var piped strings.Builder
		pulling, stop := context.WithCancel(ctx)
		defer stop()
		codes := make(chan int, 2)
		go func() { codes <- s.runTo(pulling, &piped, &piped, "", args...) }()
		go func() { codes <- s.runTo(pulling, tty, tty, "", args...) }()
		for range 2 {
			Eventually(screen).Should(gbytes.Say(`Pulling \S+/shop: \d+% of`))
		}
		stop()
		for range 2 {
			Eventually(codes).Should(Receive(Equal(1)))
		}
		Eventually(screen).Should(gbytes.Say("\r\x1b\\[Kerror: "))
		Expect(piped.String()).To(HavePrefix("error: "))
	})
}
