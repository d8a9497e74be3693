package agent_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

// absent is what field returns for an object that doesn't exist.
const absent = "<absent>"

const (
	uid      = "{.metadata.uid}"
	version  = "{.metadata.resourceVersion}"
	data     = "{.data}"
	image    = "{.spec.template.spec.containers[0].image}"
	replicas = "{.spec.replicas}"
	owners   = "{.metadata.ownerReferences[*].name}"
)

func note(name string) string { return `{.metadata.annotations.bespoke\.dev/` + name + "}" }

func manifest(apiVersion, kind, name, body string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: $ns}, %s}", apiVersion, kind, name, body)
}

// with adds fields to a manifest's metadata.
func with(manifest, metadata string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {"+metadata+", ", 1)
}

func in(namespace, manifest string) string {
	return strings.Replace(manifest, "namespace: $ns", "namespace: "+namespace, 1)
}

func configMap(name, entries string) string {
	return manifest("v1", "ConfigMap", name, "data: {"+entries+"}")
}

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

func claim(name string) string {
	return manifest("v1", "PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

// workload is a Deployment or StatefulSet. The simulated node can't pull an image named unpullable.
func workload(kind, name, image, fields string) string {
	return manifest("apps/v1", kind, name, fmt.Sprintf(`spec: {selector: {matchLabels: {app: %s}},
 template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %q}]}}, %s}`, name, image, fields))
}

func deployment(name, image string, replicas int) string {
	return workload("Deployment", name, image, fmt.Sprint("replicas: ", replicas))
}

func job(name, image, fields string) string {
	return manifest("batch/v1", "Job", name, fmt.Sprintf("spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: %q}]}}, %s}", image, fields))
}

const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$ns.example.com},
 spec: {group: $ns.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, preserveUnknownFields: false,
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func widget(fields string) string {
	return manifest("$ns.example.com/v1", "Widget", "w", "spec: {"+fields+"}")
}

func overrideSet(name, fields string, rules ...string) string {
	return manifest("bespoke.dev/v1alpha1", "OverrideSet", name, "spec: {overrides: ["+strings.Join(rules, ", ")+"], "+fields+"}")
}

// rule selects objects in the spec's namespace, given as "deployments.apps/web".
func rule(name, target, fields string) string {
	groupResource, object, _ := strings.Cut(target, "/")
	resource, group, _ := strings.Cut(groupResource, ".")
	return fmt.Sprintf("{name: %s, resources: [{group: %q, resource: %s, namespace: $ns, name: %q}], %s}", name, group, resource, object, fields)
}

func mergePatch(patch string) string {
	return fmt.Sprintf("patches: [{type: JSONMergePatch, patch: %q}]", patch)
}

func jsonPatch(patch string) string {
	return fmt.Sprintf("patches: [{type: JSONPatch, patch: %q}]", patch)
}

func (s *scene) expand(text string) string { return strings.ReplaceAll(text, "$ns", s.ns) }

func (s *scene) json(text string) []byte {
	GinkgoHelper()
	return must.Get(yaml.YAMLToJSON([]byte(s.expand(text))))
}

func (s *scene) object(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(s.json(manifest))).To(Succeed())
	return object
}

func (s *scene) create(manifest string) {
	GinkgoHelper()
	Expect(s.spoke.Client.Create(s.ctx, s.object(manifest), client.FieldOwner("by-hand"))).To(Succeed())
}

// edit merge-patches an object on the spoke as the given field manager.
func (s *scene) edit(manager, manifest, patch string) {
	GinkgoHelper()
	Expect(s.spoke.Client.Patch(s.ctx, s.object(manifest), client.RawPatch(types.MergePatchType, s.json(patch)), client.FieldOwner(manager))).To(Succeed())
}

func (s *scene) scale(manager, manifest string, replicas int) {
	GinkgoHelper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	Expect(s.spoke.Client.SubResource("scale").Patch(s.ctx, s.object(manifest), patch, client.FieldOwner(manager))).To(Succeed())
}

func (s *scene) delete(manifest string) {
	GinkgoHelper()
	Expect(s.spoke.Client.Delete(s.ctx, s.object(manifest), client.PropagationPolicy("Background"))).To(Succeed())
}

func (s *scene) live(manifest string) *unstructured.Unstructured {
	object := s.object(manifest)
	err := s.spoke.Client.Get(s.ctx, client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return must.Get(object, err)
}

// field returns a function that reads a JSONPath from the live object, or absent.
func (s *scene) field(manifest, path string) func() string {
	return func() string {
		live := s.live(manifest)
		if live == nil {
			return absent
		}
		finder, text := jsonpath.New("").AllowMissingKeys(true), &strings.Builder{}
		Expect(finder.Parse(path)).To(Succeed())
		Expect(finder.Execute(text, live.Object)).To(Succeed())
		return text.String()
	}
}

// becomes waits for a field to have a value.
func (s *scene) becomes(manifest, path, value string) {
	GinkgoHelper()
	Eventually(s.field(manifest, path)).Should(Equal(s.expand(value)))
}

func (s *scene) stays(manifest, path, value string) {
	GinkgoHelper()
	Consistently(s.field(manifest, path)).Should(Equal(s.expand(value)))
}

func (s *scene) goes(manifest string) {
	GinkgoHelper()
	s.becomes(manifest, uid, absent)
}

// unmoved returns a check that a field of each object keeps its present value, and that none is being deleted.
func (s *scene) unmoved(path string, manifests ...string) func() {
	GinkgoHelper()
	read := func() (values []string) {
		for _, manifest := range manifests {
			values = append(values, s.field(manifest, path+"{.metadata.deletionTimestamp}")())
		}
		return values
	}
	Eventually(read).ShouldNot(ContainElement(absent))
	before := read()
	return func() {
		GinkgoHelper()
		Consistently(read).Should(Equal(before))
	}
}
