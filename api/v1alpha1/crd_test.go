package v1alpha1_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

const (
	header   = "apiVersion: bespoke.dev/v1alpha1\nkind: OverrideSet\nmetadata: {name: s, namespace: default}\n"
	target   = "resources: [{resource: configmaps, name: a}]"
	complete = header + `spec:
  works: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}
  overrides:
  - {name: a, placements: [p], images: [{from: a, to: b, tag: c}]}
  - {name: b, clusterSets: [s], resources: [{resource: namespaces, name: a}], omit: false, nodePools: []}
  - {name: c, clusterSelector: {}, resources: [{group: "", resource: pods, namespace: "*", name: a}], patches: [{type: JSONPatch, patch: "[]"}]}
  - name: d
    clusters: [c]
    resources: [{group: apps, resource: statefulsets, namespace: a, name: b}]
    nodePools:
    - name: a
      replicas: 0
      nodeSelector: {a: b}
      tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}]
      container: c
      resources: {requests: {cpu: 1}, limits: {memory: 1Gi}}
      storage: {storageClassName: fast, size: 1Gi}
`
)

func TestCRD(t *testing.T) {
	g := NewWithT(t)
	running, err := fleet.Start(t.Context(), fleet.Options{OverrideSets: true})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(running.Stop()).To(Succeed()) })
	hub := running.Hub.Client
	g.Expect(v1alpha1.AddToScheme(hub.Scheme())).To(Succeed())
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
		return object
	}

	t.Run("keeps every field, and takes a status", func(t *testing.T) {
		g := NewWithT(t)
		stored := parse(complete)
		g.Expect(hub.Create(t.Context(), stored)).To(Succeed())
		g.Expect(stored.Object["spec"]).To(Equal(parse(complete).Object["spec"]))
		raw, err := stored.MarshalJSON()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(render.HubSet("s", raw).Err).NotTo(HaveOccurred())

		var set v1alpha1.OverrideSet
		g.Expect(hub.Get(t.Context(), client.ObjectKeyFromObject(stored), &set)).To(Succeed())
		set.Status = v1alpha1.OverrideSetStatus{MatchedWorks: 1, Works: []v1alpha1.WorkMatch{{Name: "w", Rules: []string{"a"}}}}
		g.Expect(hub.Status().Update(t.Context(), &set)).To(Succeed())
		g.Expect(hub.Update(t.Context(), &set)).To(Succeed())
		g.Expect(set.Status.MatchedWorks).To(BeEquivalentTo(1))
		g.Expect(set.Spec.Overrides[1].NodePools).NotTo(BeNil(), "an empty list undoes a split, so it must survive a Go client")
		g.Expect(hub.Delete(t.Context(), &set)).To(Succeed())
	})

	t.Run("accepts the example by server-side apply", func(t *testing.T) {
		g := NewWithT(t)
		text, err := os.ReadFile("../../examples/overrides/pinned-cluster.yaml")
		g.Expect(err).NotTo(HaveOccurred())
		set := parse(string(text))
		set.SetNamespace(metav1.NamespaceDefault)
		g.Expect(hub.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(set), client.FieldOwner("test"))).To(Succeed())
	})

	rule := func(fields string) string { return "spec: {overrides: [{name: r, " + fields + "}]}" }
	for body, want := range map[string]string{
		"spec: {}\nworks: {}":                                        "unknown or null field",
		"spec: {work: {}}":                                           "unknown or null field",
		"spec: {works: null}":                                        "unknown or null field",
		"spec: {works: {matchLabel: {a: b}}}":                        "unknown or null field",
		rule(target + ", cluster: [a]"):                              "unknown or null field",
		rule(target + ", clusters: null"):                            "unknown or null field",
		rule(target + ", clusterSelector: {a: b}"):                   "unknown or null field",
		rule("resources: [{resource: pods, name: a, ns: b}]"):        "unknown or null field",
		rule("images: [{from: a, to: b, newTag: c}]"):                "unknown or null field",
		rule(target + ", nodePools: [{name: a, replica: 1}]"):        "unknown or null field",
		rule(target + ", clusters: []"):                              "at least 1 items",
		rule(target + ", clusters: [a], placements: [b]"):            "at most one of",
		rule("omit: true"):                                           "resources is required",
		rule("images: [{from: a}]"):                                  "one of to, tag and digest",
		rule(target + ", patches: [{type: Merge, patch: a}]"):        "Unsupported value",
		rule(target + ", patches: [{type: Replace, patch: {a: b}}]"): "must be of type string",
		rule(target + ", nodePools: [{name: A}]"):                    "should match",
		rule(target + ", nodePools: [{name: a}, {name: a}]"):         "Duplicate value",
		rule(target + "}, {name: r, " + target):                      "Duplicate value",
	} {
		t.Run("refuses "+body, func(t *testing.T) {
			err := hub.Create(t.Context(), parse(header+body), client.DryRunAll, client.FieldValidation(metav1.FieldValidationIgnore))
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		})
	}
}
