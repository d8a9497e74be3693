package apply

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestWhichLiveValuesCallForAnotherRender(t *testing.T) {
	const release, generated = "meta.helm.sh/release-name: shop", "bespoke.dev/generated-keys: a"
	secret := func(annotations, data string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		NewWithT(t).Expect(yaml.Unmarshal([]byte("{kind: Secret, metadata: {annotations: {"+annotations+"}}, data: {"+data+"}}"), &object.Object)).To(Succeed())
		return object
	}
	own, random := secret(release+", "+generated, "a: own, b: constant"), []string{"/stringData/a"}
	for name, c := range map[string]struct {
		want, live *unstructured.Unstructured
		random     []string
		values     []string
	}{
		"the same value":           {own, secret(generated, "a: own, b: other"), random, nil},
		"another generated one":    {own, secret(generated, "a: other"), random, []string{"other"}},
		"one of the same release":  {own, secret(release, "a: other"), random, []string{"other"}},
		"one of a plain manifest":  {own, secret("", "a: other"), random, nil},
		"none":                     {own, secret(release, "b: other"), random, nil},
		"one that was looked up":   {own, secret(generated, "a: other"), nil, []string{"other"}},
		"one that is chosen here":  {secret(release, "a: own"), secret(generated, "a: other"), nil, nil},
		"one that the chart lacks": {secret(release, "b: own"), secret(generated, "a: other"), nil, []string{"other"}},
	} {
		NewWithT(t).Expect(otherGenerated(c.want, c.live, c.random)).To(Equal(c.values), name)
	}
}
