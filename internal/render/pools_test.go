package render_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	database = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 3,
		selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{spec: {resources: {requests: {storage: 1Gi}}}}],
		template: {spec: {nodeSelector: {os: linux, pool: old}, tolerations: [{key: a}],
		containers: [{name: agent}, {name: db, resources: {requests: {cpu: "1", memory: 1Gi}}}]}}}}`
	onDatabase = `resources: [{group: apps, resource: statefulsets, namespace: shop, name: db}]`
	autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: hpa, namespace: shop},
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
)

func TestPoolsSplitAfterAllPatches(t *testing.T) {
	g := NewWithT(t)
	result := must(render.Work(t.Context(), input(database, set("s",
		rule("late", "clusters: [edge-7]", onDatabase, merge("spec: {replicas: 7}")),
		rule("pools", onDatabase, `nodePools: [{name: blue}, {name: green, replicas: 0, nodeSelector: {pool: m7}, tolerations: [{key: b}],
			container: db, resources: {requests: {cpu: 2}}, storage: {storageClassName: fast, size: 50Gi}}]`)))))
	g.Expect(names(result)).To(Equal([]string{"db-blue", "db-green"}))
	g.Expect(entries(result)[0]).To(Equal("0 StatefulSet: split by set s, rule pools into the node pools blue, green -> db-blue db-green"))
	blue, green := result.Objects[0], result.Objects[1]
	g.Expect(field(blue, "/spec/replicas")).To(Equal("7"))
	g.Expect(field(blue, podSpec+"/tolerations")).To(Equal(`[{"key":"a"}]`))
	g.Expect(green).To(And(HaveField("Pool", "green"), HaveField("Source.Name", "db"), HaveField("Ordinal", 0), HaveField("Rules", HaveLen(2))))
	g.Expect(field(green, "")).To(MatchJSON(toJSON(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-green, namespace: shop},
		spec: {replicas: 0, selector: {matchLabels: {app: db, bespoke.dev/pool: green}},
		volumeClaimTemplates: [{spec: {storageClassName: fast, resources: {requests: {storage: 50Gi}}}}],
		template: {metadata: {labels: {bespoke.dev/pool: green}}, spec: {nodeSelector: {os: linux, pool: m7}, tolerations: [{key: a}, {key: b}],
		containers: [{name: agent}, {name: db, resources: {requests: {cpu: "2", memory: 1Gi}}}]}}}}`)))
}

// This is for the race detector: a Quantity caches its text.
func TestWorksShareASetConcurrently(t *testing.T) {
	in := input(database)
	in.Sets = []*render.Set{hubSet("s", rule("r", onDatabase, "nodePools: [{name: a, storage: {size: 8Gi}, resources: {limits: {memory: 8Gi}}}]"))}
	var renders errgroup.Group
	for range 4 {
		renders.Go(func() error { return failure(in) })
	}
	NewWithT(t).Expect(renders.Wait()).To(Succeed())
}

func TestDefaultPoolIsTheOriginal(t *testing.T) {
	g := NewWithT(t)
	result := must(render.Work(t.Context(), input(web, autoscaler, set("s", rule("r", onWeb, "nodePools: [{name: default}, {name: green}]")))))
	g.Expect(names(result)).To(Equal([]string{"web", "web-green", "hpa"}))
	g.Expect(result.Objects[0].Digest).To(Equal(must(render.Work(t.Context(), input(web))).Objects[0].Digest))
	g.Expect(entries(result)).To(HaveExactElements(HavePrefix("2 OverrideSet")))
}

func TestLastRuleDecidesThePools(t *testing.T) {
	for finer, want := range map[string]string{"nodePools: [{name: b}]": "web-b", "nodePools: []": "web", "omit: false": "web-a"} {
		result := must(render.Work(t.Context(), input(web, set("s", rule("fine", "clusters: [edge-7]", onWeb, finer), rule("coarse", onWeb, "nodePools: [{name: a}]")))))
		NewWithT(t).Expect(names(result)).To(Equal([]string{want}))
	}
}

func TestPoolErrors(t *testing.T) {
	retaining := func(policy string) string {
		return strings.Replace(database, "replicas: 3", "persistentVolumeClaimRetentionPolicy: {"+policy+": Delete}", 1)
	}
	for _, c := range []struct {
		base            []string
		on, pools, want string
	}{
		{[]string{web}, onWeb, "{replicas: 1}", "node pool 1 needs a name"},
		{[]string{web}, onWeb, "{name: Blue}", "node pool 1 needs a name that is a DNS label"},
		{[]string{web}, onWeb, "{name: a}, {name: a}", "two node pools are named a"},
		{[]string{web}, onWeb, "{name: a, replicas: -1}", "negative replicas"},
		{[]string{web}, onWeb, "{name: a, selector: {}}", `unknown field "nodePools[0].selector"`},
		{[]string{web}, onWeb, "{name: a, resources: {limits: {cpu: '1e-999999999'}}}", "exponent is out of range"},
		{[]string{web}, onWeb, "{name: a, container: nope}", "node pool a: deployments.apps shop/web has no container nope"},
		{[]string{web}, onWeb, "{name: a, storage: {size: 1Gi}}", "has no volumeClaimTemplates"},
		{[]string{settings}, onSettings, "{name: a}", "not on configmaps shop/settings"},
		{[]string{web, autoscaler}, onWeb, "{name: a}", "horizontalpodautoscalers.autoscaling shop/hpa scales deployments.apps shop/web"},
		{[]string{web, strings.Replace(web, "name: web", "name: web-a", 1)}, onWeb, "{name: a}", "already has a deployments.apps shop/web-a"},
		{[]string{strings.Replace(web, "selector:", "x:", 1)}, onWeb, "{name: a}", "needs a selector"},
		{[]string{database}, onDatabase, "{name: " + strings.Repeat("a", 50) + "}", "limit of 52 characters"},
		{[]string{retaining("whenDeleted")}, onDatabase, "{name: a}", "would delete its volume claims"},
		{[]string{retaining("whenScaled")}, onDatabase, "{name: default}", "would delete its volume claims"},
	} {
		err := failure(input(append(c.base, set("s", rule("r", c.on, "nodePools: ["+c.pools+"]")))...))
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("set s, rule r"), ContainSubstring(c.want))))
	}
}
