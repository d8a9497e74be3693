package preview_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const chartWork = `{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: w}, spec: {workload: {manifests: [
  {apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {helm: {namespace: web, archive: AAAA}}}]}}}`

func TestAChartIsRenderedOnceForEachVersionAndHasNoRandomValues(t *testing.T) {
	g := NewWithT(t)
	input := chartWork
	for i := range 100 {
		input += fmt.Sprintf("\n---\n{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: c%d}, status: {version: {kubernetes: v1.3%d.0}}}", i, i%2)
	}
	documents, err := source.Read("-", strings.NewReader(input))
	g.Expect(err).NotTo(HaveOccurred())
	change, err := source.FromFiles(documents, "default")
	g.Expect(err).NotTo(HaveOccurred())

	var renders atomic.Int32
	renderer := &preview.Renderer{Expand: func(_ context.Context, source bundle.Source, _ string) (preview.Yield, error) {
		renders.Add(1)
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, err := fmt.Fprintf(writer, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"namespace":"a","annotations":{"a/b":%[1]q}},"spec":{"args":["x",%[1]q]}}`+"\n", rand.Text())
		err = errors.Join(err, writer.Close())
		marks := []bundle.Marks{{Random: []string{"/metadata/name", "/metadata/annotations/a~1b", "/spec/args/1", "/spec/absent"}}}
		return preview.Yield{Expansion: &bundle.Expansion{Digest: source.Digest(), Gzip: zipped.Bytes(), Marks: marks}}, err
	}}
	result, err := preview.Fleet(t.Context(), renderer, &source.Fleet{}, change, "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(renders.Load()).To(BeEquivalentTo(2))
	g.Expect(result.Clusters).To(HaveLen(100))
	for _, cluster := range result.Clusters {
		w := cluster.Works[0]
		g.Expect(w.Errors).To(BeEmpty())
		g.Expect(w.Caveats).To(ConsistOf(ContainSubstring("random values of pods a/<random name 1>")))
		g.Expect(w.Rendered.Objects[0].JSON).To(MatchJSON(
			`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"<random name 1>","namespace":"a","annotations":{"a/b":"<random>"}},"spec":{"args":["x","<random>"]}}`))
	}
}
