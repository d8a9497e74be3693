package render_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// expectSound renders a work twice, and checks what must hold of any result.
func expectSound(t *testing.T, in render.Input) {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), 6*render.Budget)
	defer cancel()
	result, err := render.Work(ctx, in)
	g.Expect(ctx.Err()).NotTo(HaveOccurred())
	if limit, limited := errors.AsType[*expression.LimitError](err); limited && limit.ByClock {
		return
	}
	again, errAgain := render.Work(ctx, in)
	g.Expect(fmt.Sprint(errAgain)).To(Equal(fmt.Sprint(err)))
	g.Expect(again).To(Equal(result))
	usable := render.Listed(context.Background(), in)
	if err == nil {
		for _, object := range result.Objects {
			if object.Err == nil {
				g.Expect(json.Valid(object.JSON)).To(BeTrue())
				usable = append(usable, object)
			}
		}
	}
	for _, object := range usable {
		key := object.Key
		g.Expect([]string{key.Name, key.Resource, object.Kind.Version}).NotTo(ContainElement(BeElementOf("", ".", "..")))
		g.Expect(strings.ContainsAny(key.Group+key.Resource+key.Namespace+key.Name, "/%")).To(BeFalse(), "%+v", key)
	}
}

func FuzzPatch(f *testing.F) {
	types := []string{"JSONPatch", "JSONMergePatch", "StrategicMergePatch", "Replace"}
	f.Add(uint8(0), `[{op: copy, from: /spec/replicas, path: "/metadata/${{ cluster.name }}"}, {op: test, path: /kind, value: Deployment}]`)
	f.Add(uint8(1), `metadata: {labels: {"${{ 'a' }}": "x${{ {'}}': 1}['}}'] }}${{ r'\\' }}", b: "${{ object.spec.selector.matchLabels.map(k, k) }}"}}`)
	f.Add(uint8(2), `spec: {template: {spec: {$setElementOrder/containers: [{name: proxy}], containers: [{name: app, $patch: delete}]}}}`)
	f.Add(uint8(3), web)
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		overrides := fmt.Sprintf(`{"apiVersion":"bespoke.dev/v1alpha1","kind":"OverrideSet","metadata":{"name":"s"},"spec":{"overrides":[{"name":"r",
			"resources":[{"group":"apps","resource":"deployments","namespace":"*","name":"*"}],"patches":[{"type":%q,"patch":%s}]}]}}`,
			types[int(kind)%len(types)], quote(text))
		expectSound(t, input(web, overrides))
	})
}
