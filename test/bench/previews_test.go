package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

// BenchmarkLiveDiff previews a new work of ten objects for 100 clusters. Each has an agent, and all share one API server.
func BenchmarkLiveDiff(b *testing.B) {
	const clusters, objects = 100, 10
	g, ctx := NewWithT(b), b.Context()
	f, err := fleet.Start(ctx, fleet.Options{Spokes: []fleet.SpokeOptions{{Name: "spoke", NoControllers: true}}, OverrideSets: true})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(f.Stop()).To(Succeed()) })
	binary, err := fleet.Build(ctx, "agent")
	g.Expect(err).NotTo(HaveOccurred())
	for i := range clusters {
		name := fmt.Sprint("edge-", i)
		user, err := f.Hub.Register(ctx, name, nil)
		g.Expect(err).NotTo(HaveOccurred())
		_, err = f.StartAgent(fleet.AgentOptions{Cluster: name, HubKubeconfig: user.Kubeconfig, SpokeKubeconfig: f.Spokes[0].Kubeconfig, Binary: binary})
		g.Expect(err).NotTo(HaveOccurred())
	}
	var manifests []string
	for i := range objects {
		manifests = append(manifests, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: c%d}, data: {v: one}}", i))
	}
	work := "{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: w}, spec: {workload: {manifests: [" + strings.Join(manifests, ", ") + "]}}}"
	diff := func() time.Duration {
		var out strings.Builder
		began := time.Now()
		code := new(plugin.Plugin).Run(ctx, []string{"diff", "--live", "-f", "-", "--kubeconfig", f.Hub.Kubeconfig, "--timeout", "5m"},
			genericiooptions.IOStreams{In: strings.NewReader(work), Out: &out, ErrOut: &out})
		g.Expect(code).To(Equal(1), out.String())
		g.Expect(out.String()).To(And(ContainSubstring(fmt.Sprintf(" more: %d created\n", objects)), HaveSuffix(fmt.Sprintf("0 unchanged, %d would change\n", clusters))))
		return time.Since(began)
	}
	diff() // the agents are starting
	times := []time.Duration{diff(), diff(), diff()}
	slices.Sort(times)
	b.ReportMetric(times[1].Seconds(), "s/diff")
	b.ReportMetric(0, "ns/op")
}
