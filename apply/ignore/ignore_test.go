package ignore_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/ignore"
)

func sample(t *testing.T) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(object.UnmarshalJSON([]byte(`{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"},
		"spec":{"a.b/c":9007199254740993,"list":[{"name":"x","v":1},{"name":"y","v":2}]}}`))).To(Succeed())
	return object
}

func TestStrip(t *testing.T) {
	type field = workv1.IgnoreField
	const big, list = `"a.b/c":9007199254740993`, `"list":[{"name":"x","v":1},{"name":"y","v":2}]`
	for _, c := range []struct {
		field       field
		spec, fault string
	}{
		{field: field{JSONPaths: []string{`.spec.a\.b/c`}}, spec: `{` + list + `}`},
		{field: field{JSONPaths: []string{`.spec.list[?(@.name=="y")].v`}}, spec: `{` + big + `,"list":[{"name":"x","v":1},{"name":"y"}]}`},
		{field: field{JSONPaths: []string{`.spec.list[7].v`, `.no.such.field`}}, spec: `{` + big + `,` + list + `}`},
		{field: field{JSONPointers: []string{"/spec/a.b~1c", "/spec/list/7", "/no/such"}}, spec: `{` + list + `}`},
		{field: field{JQPathExpressions: []string{`.spec.list[] | select(.v == 1)`}}, spec: `{` + big + `,"list":[{"name":"y","v":2}]}`},
		{field: field{Condition: workv1.IgnoreFieldsConditionOnSpokeChange, JSONPaths: []string{".spec.list"}}, spec: `{` + big + `,` + list + `}`},
		{field: field{JSONPaths: []string{".spec.list[0]"}}, fault: "must end in"},
		{field: field{JSONPointers: []string{"/metadata/name"}}, fault: "can't be ignored"},
		{field: field{JQPathExpressions: []string{"."}}, fault: "exactly one object"},
		{field: field{JQPathExpressions: []string{".spec |"}}, fault: "unexpected"},
		{field: field{JSONPaths: []string{"range .spec.list[*]}{[0]}{end.v"}}, fault: "one expression"},
		{field: field{JSONPaths: []string{"['spec','spec'].list[0,0].v"}}, spec: `{` + big + `,"list":[{"name":"x"},{"name":"y","v":2}]}`},
		{field: field{JSONPointers: []string{strings.Repeat("/a", 33)}}, fault: "limit of 32"},
	} {
		g, original := NewWithT(t), sample(t)
		stripped, err := ignore.Strip(t.Context(), original, []field{c.field}, workv1.IgnoreFieldsConditionOnSpokePresent)
		g.Expect(original).To(Equal(sample(t)))
		if c.fault != "" {
			g.Expect(err).To(MatchError(ContainSubstring(c.fault)))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred(), "%+v", c.field)
		g.Expect(stripped.MarshalJSON()).To(ContainSubstring(`"spec":`+c.spec+`}`), "%+v", c.field)
	}
}

func TestHashIsThatOfOCM(t *testing.T) {
	// printf '&{map[kind:Thing spec:map[replicas:2]]}' | md5sum
	object := &unstructured.Unstructured{Object: map[string]any{"kind": "Thing", "spec": map[string]any{"replicas": int64(2)}}}
	NewWithT(t).Expect(ignore.Hash(object)).To(Equal("885cd556984684e35d087a62325effb9"))
}

func TestACancelledCallBlamesNoSelector(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := ignore.Strip(ctx, sample(t), []workv1.IgnoreField{jq(".spec")}, workv1.IgnoreFieldsConditionOnSpokePresent)
	NewWithT(t).Expect(err).To(BeIdenticalTo(context.Canceled))
}
