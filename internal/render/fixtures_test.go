package render_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: base, b: base}}`
	web      = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 2,
		selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {
		containers: [{name: app, image: "nginx:1.27", env: [{name: A, value: a}]}, {name: proxy, image: "quay.io/proxy:1"}]}}}}`
	widget = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}, spec: {size: 1}}`

	onSettings = `resources: [{resource: configmaps, namespace: shop, name: settings}]`
	onWeb      = `resources: [{group: apps, resource: deployments, namespace: shop, name: web}]`
	onAllMaps  = `resources: [{resource: configmaps, namespace: "*", name: "*"}]`
	onWidget   = `resources: [{group: example.com, resource: widgets, namespace: shop, name: w}]`

	podSpec = "/spec/template/spec"
)

// spoke serves a few built-in kinds, and Widgets.
type spoke struct{}

func (spoke) Resolve(kind schema.GroupVersionKind) (resource string, namespaced, found bool) {
	resource = strings.ToLower(kind.Kind) + "s"
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "v1 ConfigMap", "v1 Secret", "v1 Service", "v1 Pod", "apps/v1 Deployment", "apps/v1 StatefulSet", "batch/v1 CronJob",
		"v1 PodTemplate", "v1 ReplicationController", "apps/v1 ReplicaSet", "apps/v1 DaemonSet", "batch/v1 Job",
		"autoscaling/v2 HorizontalPodAutoscaler", "example.com/v1 Widget":
		return resource, true, true
	case "v1 Namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition":
		return resource, false, true
	}
	return "", false, false
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func toJSON(text string) []byte {
	if json.Valid([]byte(text)) {
		return []byte(text)
	}
	return must(yaml.YAMLToJSON([]byte(text)))
}

func quote(text string) string { return string(must(json.Marshal(text))) }

func newWork(name string, manifests ...string) *workv1.ManifestWork {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		"app": "shop", "work.open-cluster-management.io/placementname": "aws",
	}}}
	for _, text := range manifests {
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: toJSON(text)}})
	}
	return work
}

// input is a work named "shop" on the cluster "edge-7".
func input(manifests ...string) render.Input {
	return render.Input{
		Fetched: render.Fetched{Version: "v1.34.3"}, Work: newWork("shop", manifests...), Kinds: spoke{}, Cluster: render.Cluster{
			Name: "edge-7",
			Managed: &clusterv1.ManagedCluster{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      map[string]string{"region": "eu", "size": "5", "cluster.open-cluster-management.io/clusterset": "prod"},
					Annotations: map[string]string{"tricky": "x\"}\nkind: ${{ 1 }}", "path": "a/b"},
				},
				Status: clusterv1.ManagedClusterStatus{ClusterClaims: []clusterv1.ManagedClusterClaim{{Name: "cloud", Value: "AWS"}}},
			},
		}}
}

func configMap(name, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"namespace":"shop"},"data":{"a":%q}}`, name, value)
}

func setWith(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

func set(name string, rules ...string) string {
	return setWith(name, "overrides: ["+strings.Join(rules, ", ")+"]")
}

// sharedSet selects the works of newWork.
func sharedSet(name string, rules ...string) string {
	return setWith(name, "works: {matchLabels: {app: shop}}, overrides: ["+strings.Join(rules, ", ")+"]")
}

func hubSet(name string, rules ...string) *render.Set {
	return render.HubSet(name, toJSON(set(name, rules...)))
}

func rule(name string, fields ...string) string {
	return "{name: " + name + ", " + strings.Join(fields, ", ") + "}"
}

func patches(kind, text string) string {
	return "patches: [{type: " + kind + ", patch: " + quote(text) + "}]"
}

func merge(text string) string { return patches("JSONMergePatch", text) }

func bundleWith(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"bespoke.dev/v1alpha1","kind":"Bundle","metadata":{"name":%q},"spec":{%s}}`, name, spec)
}

func bundle(name string, tier int, documents ...string) string {
	return bundleWith(name, fmt.Sprintf(`"tier":%d,"manifests":%s`, tier, quote(strings.Join(documents, "\n---\n"))))
}

func zipped(text string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	must(writer.Write([]byte(text)))
	must(0, writer.Close())
	return buffer.Bytes()
}

func zippedBundle(name string, data []byte) string {
	return bundleWith(name, `"gzip":"`+base64.StdEncoding.EncodeToString(data)+`"`)
}

// field returns the JSON at a pointer whose segments need no escaping, and "null" if there is none.
func field(object render.Object, pointer string) string {
	value := must(document.Decode(object.JSON))
	for _, segment := range strings.Split(pointer, "/")[1:] {
		if list, isList := value.([]any); isList {
			value = list[must(strconv.Atoi(segment))]
		} else {
			fields, _ := value.(document.Fields)
			value = fields[segment]
		}
	}
	return string(must(document.Encode(value)))
}

func names(result *render.Result) []string {
	var names []string
	for _, object := range result.Objects {
		names = append(names, object.Key.Name)
	}
	return names
}

// entries gives each entry as "ordinal kind: note -> names".
func entries(result *render.Result) []string {
	var lines []string
	for _, entry := range result.Entries {
		line := fmt.Sprintf("%d %s: %s ->", entry.Meta.Ordinal, entry.Meta.Kind, entry.Note)
		for _, key := range entry.Yields {
			line += " " + key.Name
		}
		lines = append(lines, line)
	}
	return lines
}

func failure(in render.Input) error {
	_, err := render.Work(context.Background(), in)
	return err
}
