package rollback_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/rollback"
)

type kinds struct{}

func (kinds) Resolve(kind schema.GroupVersionKind) (resource string, namespaced, found bool) {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.Resource, true, true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func object(kind, annotations, body string) string {
	apiVersion := map[string]string{"Job": "batch/", "StatefulSet": "apps/"}[kind] + "v1"
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, namespace: shop, annotations: {%s}}, %s}", apiVersion, kind, annotations, body)
}

func revision(manifests ...string) *render.Result {
	var objects []render.Object
	for _, text := range manifests {
		objects = append(objects, render.Object{JSON: must(yaml.YAMLToJSON([]byte(text)))})
	}
	return &render.Result{Objects: render.Restore(objects, kinds{}), Restored: &render.Restored{}}
}

func parse(text string) *unstructured.Unstructured {
	live := &unstructured.Unstructured{}
	must(0, live.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))))
	return live
}

// One object goes through a rollback. The cluster has it as the failed revision has.
func TestRestore(t *testing.T) {
	const kept, dropped = "kept", "dropped"
	generated := func(keys string) string { return "bespoke.dev/generated-keys: '" + keys + "'" }
	claims := func(size, image string) string {
		return object("StatefulSet", "", "spec: {serviceName: "+image+", volumeClaimTemplates: [{metadata: {name: d}, spec: {resources: {requests: {storage: "+size+"}}}}]}")
	}
	one, two := object("ConfigMap", "", "data: {v: one}"), object("ConfigMap", "", "data: {v: two}")
	claim, job, hook := object("PersistentVolumeClaim", "", ""), object("Job", "", ""), object("ConfigMap", "helm.sh/hook: pre-upgrade", "")
	for name, c := range map[string]struct{ healthy, failed, want string }{
		"changed":           {one, two, one},
		"added":             {"", two, dropped},
		"dropped":           {one, "", one},
		"a claim, changed":  {claim, claim, kept},
		"a claim, added":    {"", claim, kept},
		"a claim that went": {claim, "", claim},
		"a Job that went":   {job, "", kept},
		"a hook, added":     {"", hook, kept},
		"a hook that went":  {hook, "", kept},
		"made a hook":       {one, hook, one},
		"regenerated":       {one, object("ConfigMap", "bespoke.dev/regenerated: '1'", ""), kept},
		"a generated key": {
			object("Secret", generated("p"), "stringData: {p: old, u: one}"), object("Secret", generated("p,q"), "data: {p: bmV3, q: bmV3, u: dHdv}"),
			object("Secret", generated("p,q"), "stringData: {p: old, u: one}, data: {q: bmV3}"),
		},
		"a regenerated key": {
			object("Secret", generated("p"), "stringData: {p: old, u: one}"), object("Secret", generated("p")+", bespoke.dev/regenerated: '1'", "data: {p: bmV3, u: dHdv}"),
			object("Secret", generated("p")+", bespoke.dev/regenerated: '1'", "stringData: {u: one}, data: {p: bmV3}"),
		},
		"claims that grew": {claims("1Gi", "one"), claims("2Gi", "two"), claims("2Gi", "one")},
	} {
		g := NewWithT(t)
		in := rollback.Input{Healthy: revision(c.healthy), Failed: revision(c.failed), Live: map[manifest.Key]*unstructured.Unstructured{}}
		if c.failed != "" {
			in.Live[in.Failed.Objects[0].Key] = parse(c.failed)
		}
		restored := must(rollback.Restore(in))
		if c.want == dropped {
			g.Expect(restored.Objects).To(BeEmpty(), name)
			continue
		}
		g.Expect(restored.Objects).To(HaveLen(1), name)
		g.Expect(restored.Restored.Kept[restored.Objects[0].Key]).To(Equal(c.want == kept), name)
		if c.want != kept {
			g.Expect(restored.Objects[0].Digest).To(Equal(revision(c.want).Objects[0].Digest), "%s: %s", name, restored.Objects[0].JSON)
		}
	}
}

func TestHistory(t *testing.T) {
	g := NewWithT(t)
	old, migration := rollback.Run{ID: "1", Name: "old"}, rollback.Run{ID: "2", Name: "migration"}
	g.Expect(rollback.History{}.After("r1", nil, true)).To(BeZero())
	healthy := rollback.History{}.After("r1", []rollback.Run{old}, false).After("r1", []rollback.Run{old}, true)
	g.Expect(healthy.After("r2", []rollback.Run{old}, false).Allows("r1")).To(BeTrue())
	migrated := healthy.After("r2", []rollback.Run{old, migration}, false).After("r3", nil, false)
	g.Expect(migrated.Migration).To(Equal("migration"))
	g.Expect(migrated.Allows("r1")).To(BeFalse())
	recovered := migrated.After("r4", nil, true)
	g.Expect([]bool{recovered.Allows("r1"), recovered.Allows("r4")}).To(Equal([]bool{false, true}))
}

func TestMayBeMigrating(t *testing.T) {
	created := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		body        string
		age         time.Duration
		stuck, want bool
	}{
		{"", time.Second, false, true},
		{"", time.Minute, false, false},
		{"spec: {suspend: true}", time.Second, false, false},
		{"status: {startTime: x}", time.Minute, false, true},
		{"status: {startTime: x}", time.Minute, true, false},
		{"status: {startTime: x, ready: 1}", time.Hour, true, true},
	} {
		job := parse(object("Job", "", c.body))
		must(0, unstructured.SetNestedField(job.Object, created.Format(time.RFC3339), "metadata", "creationTimestamp"))
		NewWithT(t).Expect(rollback.MayBeMigrating(job, c.stuck, created.Add(c.age))).To(Equal(c.want), "%+v", c)
	}
}
