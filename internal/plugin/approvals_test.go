package plugin_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnApprovalWithADeadlineIsPointedOut(t *testing.T) {
	g := NewWithT(t)
	example, err := os.ReadFile("../../examples/shop.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	const render = "render -f - -f ../../examples/clusters.yaml -f ../../examples/placement.yaml"
	withPolicy := func(spec string) string {
		return string(example) + "      - {apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: policy}, spec: {" + spec + "}}\n"
	}
	const forCanary = "      - {apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: gate}, spec: {overrides: [{name: canary, clusters: [dev], " +
		"resources: [{group: bespoke.dev, resource: workpolicies, name: policy}], patches: [{type: JSONMergePatch, patch: '{spec: {approval: Required}}'}]}]}}\n"
	warns := func(clusters string) OmegaMatcher {
		return ContainSubstring("default/shop, placement fleet: an OCM hub counts the wait for approval on " + clusters + " toward the progressDeadline")
	}
	silent := And(HavePrefix("0"), Not(ContainSubstring("OCM hub")))
	g.Expect(run(t, withPolicy("approval: Required"), render)).To(And(HavePrefix("0"), warns("dev, prod-eu, prod-us")))
	g.Expect(run(t, withPolicy("")+forCanary, render)).To(warns("dev"))
	g.Expect(run(t, withPolicy(""), render)).To(silent)
	g.Expect(run(t, strings.Replace(withPolicy("approval: Required"), "progressDeadline: 10m", "progressDeadline: None", 1), render)).To(silent)
}
