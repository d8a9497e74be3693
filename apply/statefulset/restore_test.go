package statefulset_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/statefulset"
)

func TestOrphansAreOnlyWhatWasTheStatefulSetsOwn(t *testing.T) {
	const owned, going = "ownerReferences: [{apiVersion: v1, kind: Other, name: o, uid: o, controller: true}]", "deletionTimestamp: '2020-01-01T00:00:00Z'"
	for _, test := range []struct{ pod, revision, want string }{
		{"name: db-0", "name: db-abc", "pod db-0"},
		{"name: db-tool", "name: db-abc", "ControllerRevision db-abc"},
		{"name: db-blue-0", "name: db-blue-abc", ""},
		{"name: web-0", "name: web-abc", ""},
		{"name: db-0, " + owned, "name: db-abc, " + owned, ""},
		{"name: db-0, " + going, "name: db-abc, " + going, ""},
	} {
		g := NewWithT(t)
		pods, revisions := parse[[]corev1.Pod](g, "[{metadata: {"+test.pod+"}}]"), parse[[]appsv1.ControllerRevision](g, "[{metadata: {"+test.revision+"}}]")
		g.Expect(statefulset.OrphansOf(set(g, "", ""), *pods, *revisions).First()).To(Equal(test.want), test.pod)
	}
}

func TestARestoredStatefulSetHasItsLatestTemplateAndStartsNoPodsAnew(t *testing.T) {
	g := NewWithT(t)
	object := func(metadata, fields string) *unstructured.Unstructured {
		return parse[unstructured.Unstructured](g, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop, labels: {a: b}, "+metadata+"}, "+fields+"}")
	}
	revision := func(number int) appsv1.ControllerRevision {
		return *parse[appsv1.ControllerRevision](g, fmt.Sprintf("{revision: %d, data: {spec: {template: {$patch: replace, spec: {priority: %[1]d}}}}}", number))
	}
	text, err := statefulset.Outline(object("uid: old, annotations: {bespoke.dev/digest: d, note: private}",
		"spec: {replicas: 3, serviceName: one, template: {spec: {hostname: private}}}, status: {replicas: 3}"))
	g.Expect(text, err).NotTo(ContainSubstring("private"))
	outline, err := statefulset.FromOutline(text)
	g.Expect(err).NotTo(HaveOccurred())

	revisions := []appsv1.ControllerRevision{revision(1), revision(10), revision(2)}
	for replicas, pods := range map[int][]corev1.Pod{3: pods("ready"), 0: nil} {
		g.Expect(statefulset.Orphans{Pods: pods, Revisions: revisions}.Restore(outline)).To(Equal(object("annotations: {bespoke.dev/digest: d}",
			fmt.Sprintf("spec: {replicas: %d, serviceName: one, template: {spec: {priority: 10}}}", replicas))))
	}
	g.Expect(statefulset.Orphans{}.Restore(outline)).To(BeNil())
	pod := parse[corev1.Pod](g, "{metadata: {name: db-0, labels: {app: db}}, spec: {nodeName: one, hostname: db-0, containers: [{name: app}]}}")
	g.Expect(statefulset.Orphans{Pods: []corev1.Pod{*pod}}.Restore(outline)).To(Equal(object("annotations: {bespoke.dev/digest: d}",
		"spec: {replicas: 3, serviceName: one, updateStrategy: {type: OnDelete}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, resources: {}}]}}}")))
	g.Expect(statefulset.Orphans{Revisions: make([]appsv1.ControllerRevision, 1)}.Restore(outline)).Error().To(MatchError(ContainSubstring("no pod template")))
}
