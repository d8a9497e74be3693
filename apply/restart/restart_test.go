package restart_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/apply/restart"
)

func TestReferences(t *testing.T) {
	const volumes = `[{name: plain, configMap: {name: c}}, {name: chosen, secret: {secretName: s, items: [{key: a, path: dir/one}, {key: b, path: directory}]}},
 {name: mixed, projected: {sources: [{configMap: {name: c}}, {secret: {name: s, items: [{key: a, path: x}]}}]}}, {name: scratch, emptyDir: {}}]`
	for name, c := range map[string]struct {
		mode, container string
		want            []string
	}{
		"variables": {"", "env: [{name: A, value: a}, {valueFrom: {secretKeyRef: {name: s, key: k}}}, {valueFrom: {configMapKeyRef: {name: c, key: k}}}]",
			[]string{"configmaps c k", "secrets s k"}},
		"whole sources, once each": {"", "envFrom: [{configMapRef: {name: c}}, {configMapRef: {name: c}, prefix: X}, {secretRef: {name: s}}]", []string{"configmaps c ", "secrets s "}},
		"an ordinary mount":        {"", "volumeMounts: [{name: plain}]", nil},
		"a file by its key":        {"", "volumeMounts: [{name: plain, subPath: ./k}]", []string{"configmaps c k"}},
		"a folder of items":        {"", "volumeMounts: [{name: chosen, subPath: dir/}]", []string{"secrets s a"}},
		"a path that is computed":  {"", "volumeMounts: [{name: chosen, subPathExpr: $(A)}]", []string{"secrets s a", "secrets s b"}},
		"a projected file":         {"", "volumeMounts: [{name: mixed, subPath: x}]", []string{"configmaps c x", "secrets s a"}},
		"another kind of volume":   {"", "volumeMounts: [{name: scratch, subPath: x}, {name: absent, subPath: x}]", nil},
		"mounts on request":        {"true", "volumeMounts: [{name: plain}]", []string{"configmaps c "}},
		"nothing on request":       {"false", "envFrom: [{configMapRef: {name: c}}]", nil},
		"a malformed manifest":     {"", "envFrom: text", nil},
	} {
		for _, list := range []string{"containers", "initContainers"} {
			g, annotations := NewWithT(t), "null"
			if c.mode != "" {
				annotations = "{bespoke.dev/restart-on-change: '" + c.mode + "'}"
			}
			manifest, err := yaml.YAMLToJSON([]byte("{metadata: {annotations: " + annotations + "}, spec: {template: {spec: {" + list + ": [{" + c.container + "}], volumes: " + volumes + "}}}}"))
			g.Expect(err).NotTo(HaveOccurred())
			references, err := restart.References(manifest, false)
			g.Expect(err).NotTo(HaveOccurred())
			var got []string
			for _, r := range references {
				got = append(got, r.Resource+" "+r.Name+" "+r.Key)
			}
			g.Expect(got).To(Equal(c.want), name)
		}
	}
}

func TestContentDiffersExactlyWhereTheDataDoes(t *testing.T) {
	g := NewWithT(t)
	data := func(field string, values map[string]any) map[string]any { return map[string]any{field: values} }
	base := restart.ContentOf(data("data", map[string]any{"a": "1", "b": ""}))
	for name, object := range map[string]map[string]any{
		"a changed key": data("data", map[string]any{"a": "1", "b": "2"}),
		"a missing key": data("data", map[string]any{"a": "1"}),
		"a binary key":  {"data": map[string]any{"a": "1"}, "binaryData": map[string]any{"b": ""}},
	} {
		other := restart.ContentOf(object)
		g.Expect(other["a"]).To(Equal(base["a"]), name)
		g.Expect(other["b"]).NotTo(Equal(base["b"]), name)
		g.Expect(other[""]).NotTo(Equal(base[""]), name)
	}
	g.Expect(restart.ContentOf(data("data", map[string]any{"a": "1", "b": "", "generated": "x"}), "generated")).To(Equal(base))
}
