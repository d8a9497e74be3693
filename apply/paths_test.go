package apply

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestPathsAreCutWhereASecretMayBegin(t *testing.T) {
	var manifest any
	NewWithT(t).Expect(yaml.Unmarshal([]byte(`{data: {a.b: x, HIDDEN: x, copy-VALUE: x}, spec: {env: [{name: VALUE, value: x}]}}`), &manifest)).To(Succeed())
	const name = "/spec/env/0/name"
	for _, c := range []struct {
		sensitive             []string
		path, stated, refused string
	}{
		{nil, "data[any]", "data[any]", "data[any]"},
		{[]string{"/data"}, "data[HIDDEN]", "data.*", "data.*"},
		{[]string{"/data"}, ".data.HIDDEN", ".data.*", ".data.*"},
		{[]string{"/data"}, "spec.env[0].value", "spec.env[0].value", "spec.env[0].value"},
		{[]string{"/data"}, "spec.unstated", "spec.*", "spec.*"},
		{[]string{name}, "spec.unstated", "spec.*", "spec.unstated"},
		{[]string{name}, ".data.a.b", ".data.a.b", ".data.a.b"},
		{[]string{name}, "spec.env[0].name", "spec.env[0].name", "spec.env[0].name"},
		{[]string{name}, `.spec.env[name="value"].value`, ".spec.env.*", ".spec.env.*"},
		{[]string{name}, "data.copy-VALUE", "data.*", "data.*"},
		{[]string{""}, "HIDDEN", "*", "*"},
		{[]string{""}, "dataHIDDEN", "*", "*"},
		{[]string{""}, "metadata.labels[HIDDEN]", "metadata.labels.*", "metadata.labels.*"},
	} {
		g, filter := NewWithT(t), pathFilter{sensitive: c.sensitive, manifest: manifest}
		g.Expect(filter.stated(c.path)).To(Equal(c.stated), "%v", c)
		g.Expect(filter.refused(c.path)).To(Equal(c.refused), "%v", c)
	}
}
