package render_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/render"
)

const examples = "../../examples/overrides"

func example(name string) string {
	return string(must(os.ReadFile(filepath.Join(examples, name+".yaml"))))
}

func TestExamples(t *testing.T) {
	const image = podSpec + "/containers/0/image"
	cases := map[string]struct {
		// work names the file with the work, if the example is a set on the hub.
		work, pointer, dev, prod string
	}{
		"replicas-by-environment": {"", "/spec/replicas", "web 1", "web 6"},
		"requests-by-capacity":    {"", podSpec + "/containers/0/resources/requests/cpu", `web "100m"`, `web "1600m"`},
		"security-by-compliance":  {"", podSpec + "/securityContext/runAsNonRoot", "web null", "web true"},
		"images-by-region":        {"", image, `web "eu.mirror.example.com/hub/library/nginx:1.27"`, `web "us.mirror.example.com/hub/library/nginx:1.27"`},
		"settings-by-cloud":       {"", "/data", `uploads {"bucket":"uploads-dev-1","driver":"gcs"}`, `uploads {"bucket":"uploads-prod-1","driver":"s3"}`},
		"pinned-cluster":          {"replicas-by-environment", image, `web "nginx:1.27"`, `web "nginx:1.26"`},
		"blue-green-pools":        {"", "/spec/replicas", "web 1", "web-blue 0, web-green 3"},
	}
	NewWithT(t).Expect(os.ReadDir(examples)).To(HaveLen(len(cases)+1), "every example has a case, and there is clusters.yaml")
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := render.Input{Kinds: spoke{}}
			if c.work != "" {
				in.Sets = []*render.Set{render.HubSet("pin", toJSON(example(name)))}
				name = c.work
			}
			var replicaSet workv1alpha1.ManifestWorkReplicaSet
			g.Expect(yaml.UnmarshalStrict([]byte(example(name)), &replicaSet)).To(Succeed())
			in.Work = &workv1.ManifestWork{ObjectMeta: replicaSet.ObjectMeta, Spec: replicaSet.Spec.ManifestWorkTemplate}

			got := map[string]string{}
			for text := range strings.SplitSeq(example("clusters"), "\n---\n") {
				var cluster clusterv1.ManagedCluster
				g.Expect(yaml.UnmarshalStrict([]byte(text), &cluster)).To(Succeed())
				in.Cluster = render.Cluster{Name: cluster.Name, Managed: &cluster}
				var fields []string
				for _, object := range must(render.Work(t.Context(), in)).Objects {
					g.Expect(object.Err).NotTo(HaveOccurred())
					fields = append(fields, object.Key.Name+" "+field(object, c.pointer))
				}
				got[cluster.Name] = strings.Join(fields, ", ")
			}
			g.Expect(got).To(Equal(map[string]string{"dev-1": c.dev, "prod-1": c.prod}))
		})
	}
}
