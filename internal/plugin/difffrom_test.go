package plugin_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

// between compares two versions of a folder.
func between(t *testing.T, old, next, flags string) string {
	inFolder(t, files{"old/fleet.yaml": old, "new/fleet.yaml": next})
	return run(t, "", "diff --from old -f new "+flags)
}

func replicaSet(refs string, manifests ...string) string {
	return "---\n{apiVersion: work.open-cluster-management.io/v1alpha1, kind: ManifestWorkReplicaSet, metadata: {name: shop}, spec: {placementRefs: [" + refs +
		"], manifestWorkTemplate: {workload: {manifests: [" + strings.Join(manifests, ",") + "]}}}}\n"
}

func exits(code int, texts ...string) types.GomegaMatcher {
	all := []types.GomegaMatcher{HavePrefix(fmt.Sprintln(code))}
	for _, text := range texts {
		all = append(all, ContainSubstring(text))
	}
	return And(all...)
}

func TestDiffFromComparesTwoVersions(t *testing.T) {
	const placement = "---\n{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: p}, spec: {}}\n"
	const orphaned = "deleteOption: {propagationPolicy: SelectivelyOrphan, selectivelyOrphans: {orphaningRules: [{resource: configmaps, namespace: shop, name: a}]}}"
	app, far := cluster+work("w", web("replicas: 1")), strings.Replace(cluster, "edge", "far", 1)
	held, typo := work("h, labels: {bespoke.dev/requires: gone}", setting), "{name: a, imag: x}"
	for name, c := range map[string]struct {
		old, next, flags string
		want             types.GomegaMatcher
	}{
		"nothing":               {app, app, "", Equal("0\n1 unchanged\n")},
		"a field":               {app, cluster + work("w", web("replicas: 2")), "", exits(1, "--- old: deployments.apps shop/web\n+++ new:", "+  replicas: 2")},
		"a removed work":        {app + work("v", secret), app, "", And(exits(1, "edge: work v is removed", "-kind: Secret"), Not(ContainSubstring("hunter")))},
		"a removed replica set": {cluster + replicaSet("{name: p}", web("")), cluster, "", exits(1, "work default/shop is removed", "-kind: Deployment")},
		"a removed set":         {app + "---\n" + set(toWeb+merging("spec: {replicas: 5}")), app, "", exits(1, "-  replicas: 5")},
		"a removed cluster":     {app + far, app, "", exits(1, "1 unchanged, 1 like far")},
		"only that cluster":     {app + far, app, "--cluster far", exits(1, "0 unchanged, 1 like far")},
		"all removed":           {app, "", "", exits(1, "new: there is no object in it", "work w is removed")},
		"all new":               {"", app, "", exits(1, "+kind: Deployment")},
		"nothing at all":        {"", "", "", exits(2, "there is no object in it")},
		"no cluster":            {work("w", setting), work("w", secret), "", exits(2, "the files have no ManagedCluster")},
		"a removed placement":   {cluster + placement + replicaSet("{name: p}", web("")), cluster + replicaSet("{name: p}", web("")), "", exits(2, "removes the Placement default/p")},
		"a strategy": {cluster + replicaSet("{name: p}", web("")), cluster + replicaSet("{name: p, rolloutStrategy: {type: All}}", web("")), "",
			exits(0, "the placementRefs of default/shop change", "lack the Placement default/p")},
		"a work that was held":  {app + held, cluster + work("w", web("replicas: 2")) + held, "", exits(1, "work h fails as before")},
		"one that now is":       {app, app + held, "", exits(2, "would fail: work h")},
		"a new fault":           {app, cluster + work("w", web(`replicas: "1"`)), "", exits(2, "would fail: work w: deployments.apps shop/web: /spec/replicas")},
		"an old one that moves": {cluster + work("w", containers(typo)), cluster + work("w", containers("{name: b}, "+typo)), "", exits(1, "as before the change, ", "/1/imag")},
		"one that is repeated":  {cluster + work("w", containers(typo)), cluster + work("w", containers(typo+", "+typo)), "", exits(2, "/1/imag")},
		"one that is touched":   {cluster + work("w", web("replica: 1")), cluster + work("w", web("replica: 2")), "", exits(2, "/spec/replica")},
		"a stricter CRD": {cluster + work("o", widgetCRD) + work("w", widget("size: 1")),
			cluster + work("o", strings.Replace(widgetCRD, "size: {", "count: {", 1)) + work("w", widget("size: 1")), "", exits(2, "work w: widgets.example.com shop/w: /spec/size")},
		"an idle orphaning rule": {app, cluster + with(orphaned, work("w", web(""))), "", exits(1, "note: edge: work w: orphaning rule 1")},
		"one that spares":        {cluster + work("w", web(""), setting), cluster + with(orphaned, work("w", web(""))), "", And(exits(1), Not(ContainSubstring("note:")))},
		"with --live":            {app, app, "--live", exits(2, "[from live]")},
		"Secrets in a comment":   {app, app, "-o markdown --show-secrets", exits(2, "no place for the values of Secrets")},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(between(t, c.old, c.next, c.flags)).To(c.want) })
	}
}

func TestDiffFromFindsTheSamePathsInACheckout(t *testing.T) {
	g, one, two := NewWithT(t), work("w", web("replicas: 1")), work("w", web("replicas: 2"))
	inFolder(t, files{
		"clusters.yaml": cluster, "main/.git": "", "pr/.git": "", "main/ci.yaml": "on: push",
		"main/fleet/w.yaml": one, "pr/fleet/w.yaml": two, "pr/fleet/.github/ci.yaml": "on: push", "main/gone/v.yaml": work("v", setting), "pr/added/v.yaml": work("v", setting),
		"main/built/w.yaml": one, "pr/built/w.yaml": two, "pr/built/kustomization.yaml": "resources: [w.yaml]",
		"nested/w.yaml": cluster + two, "nested/base/w.yaml": cluster + one,
	})
	t.Chdir("pr")
	t.Setenv("KUBECONFIG", "nowhere")
	const diff = "diff --from ../main -f ../clusters.yaml "
	g.Expect(run(t, "", diff+"-f fleet")).To(exits(1, "+  replicas: 2", "../clusters.yaml is outside the working directory"))
	g.Expect(run(t, "", diff+"-k built")).To(exits(1, "-  replicas: 1"))
	g.Expect(run(t, "", diff+"-f gone")).To(exits(1, "work v is removed"))
	g.Expect(run(t, "", diff+"-f added")).To(exits(1, "all of added counts as new"))
	g.Expect(run(t, "", diff+"-f feelt")).To(exits(2, "feelt does not exist"))
	g.Expect(run(t, two, diff+"-f fleet -f -")).To(exits(2, "standard input has no old version"))
	g.Expect(run(t, cluster+two, "diff --from ../main/fleet -f -")).To(exits(1, "+  replicas: 2"))
	g.Expect(run(t, "", "diff --from ../mian -f fleet")).To(exits(2, "../mian does not exist"))
	t.Chdir("../nested")
	g.Expect(run(t, "", "diff --from base -f .")).To(exits(1, "+  replicas: 2"))
}

func TestDiffKnowsWhichPoolsTheAgentKeeps(t *testing.T) {
	const claims = ", volumeClaimTemplates: [{metadata: {name: data}}]"
	db := func(extra, pools string) string {
		return work("w", "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 3, selector: {matchLabels: {a: b}}, template: {spec: {}}"+extra+"}}",
			set("resources: [{group: apps, resource: statefulsets, namespace: shop, name: db}], nodePools: ["+pools+"]"))
	}
	const moving, refused, unknown = "{name: blue, replicas: 0}, {name: green}", " has volume claims and is not retired by omission", "as if the last move had ended"
	for name, c := range map[string]struct {
		old, next string
		want      types.GomegaMatcher
	}{
		"a move":                   {db(claims, "{name: blue}"), db(claims, moving), exits(1, unknown)},
		"its revert":               {db(claims, moving), db(claims, "{name: blue}"), exits(2, "shop/db-green"+refused)},
		"a move back":              {db(claims, moving), db(claims, "{name: blue}, {name: green, replicas: 0}"), exits(1, unknown)},
		"its end":                  {db(claims, moving), db(claims, "{name: green}"), exits(1, "shop/db-blue goes only if it has shrunk to 0")},
		"a split":                  {db(claims, ""), db(claims, "{name: blue}"), exits(2, "shop/db"+refused)},
		"a split undone":           {db(claims, "{name: blue}"), db(claims, ""), exits(2, "shop/db-blue"+refused)},
		"a revert without data":    {db("", moving), db("", "{name: blue}"), exits(1, unknown)},
		"an orphaned pool":         {db(claims, moving), with("deleteOption: {propagationPolicy: Orphan}", db(claims, "{name: blue}")), exits(1)},
		"the whole workload":       {db(claims, moving), work("w", setting), And(exits(1), Not(ContainSubstring("note:")))},
		"a change that is no move": {db(claims, moving), db(claims+", minReadySeconds: 1", moving), And(exits(1), Not(ContainSubstring("note:")))},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(between(t, cluster+c.old, cluster+c.next, "")).To(c.want) })
	}
}

// prose returns what Markdown would not show as code. It fails on a block that isn't closed.
func prose(t *testing.T, comment string) string {
	var text strings.Builder
	fence := ""
	for line := range strings.Lines(comment) {
		trimmed := strings.TrimSpace(line)
		ticks := trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, "`"))]
		switch {
		case fence != "":
			if trimmed == ticks && len(ticks) >= len(fence) {
				fence = ""
			}
		case len(ticks) >= 3:
			fence = ticks
		default:
			before, span, isSpan := strings.Cut(line, "`")
			if opening := "`" + regexp.MustCompile("^`*").FindString(span); isSpan {
				_, after, closed := strings.Cut(span[len(opening)-1:], opening)
				NewWithT(t).Expect(closed).To(BeTrue(), line)
				before += after
			}
			text.WriteString(before)
		}
	}
	NewWithT(t).Expect(fence).To(BeEmpty())
	return text.String()
}

func TestInACommentUsersTextStaysText(t *testing.T) {
	g := NewWithT(t)
	const text = "\"```\\n````\\r~~~\\n</details> <b>@team</b> [x](y) #1 \\u2028`\""
	odd := strings.Replace(cluster, "edge", "\"` @team <b>\\n``\"", 1)
	value := strings.Replace(setting, "größe", text, 1)
	changed := between(t, odd+work("w", setting)+work(text, secret), odd+work("w", value, strings.Replace(web(""), "web", "x", 1)), "-o markdown")
	g.Expect(changed).To(exits(1, "### Clusters: 0 would fail, 1 would change, 0 unchanged", "@team</b>", "#### Notes"))
	failed := between(t, odd+work("w", setting), odd+work("w", web(text+": 1")), "-o markdown")
	g.Expect(failed).To(exits(2, "#### Would fail: ", "is an unknown field"))
	for _, comment := range []string{changed, failed} {
		g.Expect(prose(t, comment)).NotTo(MatchRegexp("[@<`~\\[]"))
		g.Expect(comment).NotTo(MatchRegexp("[\r\u2028]|Cut to fit"))
	}
}

func TestACommentIsCutToFit(t *testing.T) {
	var fleet strings.Builder
	for i := range 150 {
		fleet.WriteString(strings.Replace(cluster, "edge", fmt.Sprint("edge-", i), 1))
	}
	long := strings.Replace(setting, "größe", `"`+strings.Repeat("größe ```\\n", 100)+strings.Repeat("ß", 2000)+`"`, 1)
	own := set("resources: [{resource: configmaps, namespace: shop, name: a}], " + merging(`data: {a: "${{ cluster.name }}"}`))
	for _, limit := range []int{2000, 2345, 10_000, 60_000} {
		g := NewWithT(t)
		comment := between(t, fleet.String()+work("w", setting), fleet.String()+work("w", long, own), fmt.Sprint("-o markdown --comment-limit ", limit))
		g.Expect(comment).To(exits(1, "150 would change", "+  a: edge-0\n", "… and more\n"))
		g.Expect(len(comment) - len("1\n")).To(And(BeNumerically("<=", limit), BeNumerically(">", limit*3/4)))
		g.Expect(utf8.ValidString(comment)).To(BeTrue())
		g.Expect(prose(t, comment)).To(ContainSubstring("Cut to fit a comment."))
	}
}
