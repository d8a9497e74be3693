package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// fixture is what one cluster held.
type fixture struct {
	Recorded time.Time                    `json:"recorded"`
	HubHash  string                       `json:"hubHash"`
	Objects  []*unstructured.Unstructured `json:"objects"`
}

func fixturePath(release string, cluster *fleet.Cluster) string {
	return filepath.Join("testdata", release, cluster.Name+".yaml")
}

// dump returns all of a cluster that the scenario led to. A CRD comes before its instances.
func (s *site) dump(ctx context.Context, cluster *fleet.Cluster) (objects []*unstructured.Unstructured) {
	kinds := []string{
		workAPI + "v1 AppliedManifestWork", "apiextensions.k8s.io/v1 CustomResourceDefinition", "v1 Namespace", configMap, "v1 Secret",
		"v1 PersistentVolumeClaim", deployment, "apps/v1 ReplicaSet", "apps/v1 StatefulSet", "apps/v1 ControllerRevision", job, "v1 Pod",
		"example.com/v1 Widget",
	}
	if cluster == s.hub {
		kinds = []string{
			clusterAPI + "v1beta2 ManagedClusterSetBinding", clusterAPI + "v1beta1 Placement", clusterAPI + "v1beta1 PlacementDecision",
			replicaSet, work, "bespoke.dev/v1alpha1 OverrideSet",
		}
	}
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{Object: named(kind+"List", "").Object}
		if err := cluster.Client.List(ctx, list); !meta.IsNoMatchError(err) {
			Expect(err).NotTo(HaveOccurred())
		}
		for _, object := range list.Items {
			objects = append(objects, &object)
		}
	}
	return slices.DeleteFunc(objects, comesWithCluster)
}

func comesWithCluster(object *unstructured.Unstructured) bool {
	name := object.GetName()
	return strings.HasPrefix(object.GetNamespace(), "kube-") || strings.HasSuffix(name, ".open-cluster-management.io") ||
		object.GetKind() == "Namespace" && (name == "default" || strings.HasPrefix(name, "kube-"))
}

// read returns a fixture's objects as if the release had stored them for this site's hub, just before a given time.
func (s *site) read(release string, cluster *fleet.Cluster, now time.Time) []*unstructured.Unstructured {
	text := must.Get(yaml.YAMLToJSON(must.Get(os.ReadFile(fixturePath(release, cluster)))))
	var stored, moved fixture
	Expect(json.Unmarshal(text, &stored)).To(Succeed())
	text = bytes.ReplaceAll(text, []byte(stored.HubHash), []byte(s.hubHash()))
	Expect(json.Unmarshal(shiftTimes(text, now.Sub(stored.Recorded).Truncate(time.Second)), &moved)).To(Succeed())
	return moved.Objects
}

// shiftTimes moves every time in some JSON: those in RFC 3339, and the Unix times in the agent's record and the
// hub's rollout annotation.
func shiftTimes(text []byte, by time.Duration) []byte {
	const layout = "2006-01-02T15:04:05"
	text = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`).ReplaceAllFunc(text, func(match []byte) []byte {
		return must.Get(time.Parse(layout, string(match))).Add(by).AppendFormat(nil, layout)
	})
	for prefix, unit := range map[string]time.Duration{
		`"(?:began|restarted)\\":`: time.Millisecond, `"(?:earliest|dropped)\\":`: time.Second, `"healthy\\":\\"\d+/`: time.Second,
	} {
		pattern := regexp.MustCompile(`(` + prefix + `)(\d+)`)
		text = pattern.ReplaceAllFunc(text, func(match []byte) []byte {
			parts := pattern.FindSubmatch(match)
			return strconv.AppendInt(slices.Clone(parts[1]), must.Get(strconv.ParseInt(string(parts[2]), 10, 64))+int64(by/unit), 10)
		})
	}
	return text
}

// restore writes objects into the cluster's etcd, since its API server would give each a new UID and generation.
func restore(ctx context.Context, cluster *fleet.Cluster, objects []*unstructured.Unstructured) {
	etcd, prefix := cluster.Storage()
	for _, object := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		group := resource.Group
		if !strings.Contains(group, ".") {
			// The keys of the oldest built-in kinds name no group.
			group = ""
		}
		stored := object.DeepCopy()
		stored.SetResourceVersion("")
		body := must.Get(json.Marshal(map[string][]byte{
			"key":   []byte(path.Join(prefix, group, resource.Resource, object.GetNamespace(), object.GetName())),
			"value": must.Get(stored.MarshalJSON()),
		}))
		request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, etcd+"/v3/kv/put", bytes.NewReader(body)))
		response, err := http.DefaultClient.Do(request)
		Expect(err).NotTo(HaveOccurred())
		Expect(response).To(HaveHTTPStatus(http.StatusOK))
		Expect(response.Body.Close()).To(Succeed())
	}
}
