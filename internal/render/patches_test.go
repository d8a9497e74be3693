package render_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render"
)

func TestPatches(t *testing.T) {
	const changed = `{"a":"new","b":"base"}`
	strategic := func(containers string) string {
		return patches("StrategicMergePatch", "spec: {template: {spec: {containers: ["+containers+"]}}}")
	}
	for name, c := range map[string]struct{ base, on, action, pointer, want string }{
		"JSON Patch": {settings, onSettings, patches("JSONPatch", `[{op: test, path: /data/a, value: base},
			{op: copy, from: /data/a, path: /data/c}, {op: move, from: /data/b, path: /data/d}, {op: remove, path: /data/a}]`),
			"/data", `{"c":"base","d":"base"}`},
		"merge deletes with null": {settings, onSettings, merge("data: {a: null}"), "/data", `{"b":"base"}`},
		"metadata":                {settings, onSettings, merge("metadata: {labels: {k: v}}"), "/metadata/labels", `{"k":"v"}`},
		"replace":                 {settings, onSettings, patches("Replace", configMap("settings", "new")), "/data", `{"a":"new"}`},
		"strategic merges by name": {web, onWeb, strategic("{name: proxy, image: other}"),
			podSpec + "/containers/1", `{"image":"other","name":"proxy"}`},
		"strategic directive": {web, onWeb, strategic("{name: app, $patch: delete}"), podSpec + "/containers/0/name", `"proxy"`},
		"strategic on a field that the agent doesn't know": {
			strings.Replace(web, "replicas: 2", "future: {list: [1], kept: 1}", 1), onWeb,
			patches("StrategicMergePatch", "spec: {future: {list: [2]}}"), "/spec/future", `{"kept":1,"list":[2]}`},
		"big integers in the base": {`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w","namespace":"shop"},
			"spec":{"a":9007199254740993,"b":123456789012345678901234567890,"c":1.10,"d":"<&> ${{ 1 }}"}}`,
			onWidget, merge("spec: {e: 9223372036854775807, f: '${{ object.spec.a + 2 }}'}"), "/spec",
			`{"a":9007199254740993,"b":123456789012345678901234567890,"c":1.10,"d":"<&> ${{ 1 }}","e":9223372036854775807,"f":9007199254740995}`},

		"CRLF, BOM and comments":   {settings, onSettings, merge("\ufeff# note\r\ndata:\r\n  a: new # why\r\n"), "/data", changed},
		"separators":               {settings, onSettings, merge("--- # start\ndata: {a: new}\n...\n---\n# nothing\n"), "/data", changed},
		"JSON with tabs and pairs": {settings, onSettings, merge("{\n\t\"data\": {\"a\": \"\\ud83d\\ude00\\/\"}}"), "/data/a", `"😀/"`},
		"anchors":                  {settings, onSettings, merge("data: {a: &v new, b: *v}"), "/data/b", `"new"`},

		"a whole expression keeps its type": {web, onWeb,
			patches("JSONPatch", `[{op: replace, path: /spec/replicas, value: "${{ int(cluster.labels.size) }}"}]`), "/spec/replicas", "5"},
		"expressions in text": {settings, onSettings,
			merge(`data: {a: "${{cluster.name}}/${{ cluster.claims.cloud }}/${{ 1 + 1 }}/${{ true }}"}`), "/data/a", `"edge-7/AWS/2/true"`},
		"a value is data": {settings, onSettings, merge(`data: {a: "${{ cluster.annotations.tricky }}"}`), "/data/a", `"x\"}\nkind: ${{ 1 }}"`},
		"a value stays in its segment": {settings, onSettings,
			patches("JSONPatch", `[{op: add, path: "/data/${{ cluster.annotations.path }}", value: v}]`), "/data", `{"a":"base","a/b":"v","b":"base"}`},
		"an expression in a key": {settings, onSettings, merge(`data: {"${{ cluster.labels.region }}": v}`), "/data/eu", `"v"`},
		"a map":                  {settings, onSettings, merge(`metadata: {labels: "${{ {'k': {'x': 'v'}}.k }}"}`), "/metadata/labels", `{"x":"v"}`},
		"a default":              {settings, onSettings, merge(`data: {a: "${{ cluster.labels.?zone.orValue('new') }}"}`), "/data", changed},
		"the cluster as a whole": {settings, onSettings, merge(`data: {a: "${{ cluster['labels'].region }}"}`), "/data/a", `"eu"`},
		"a literal opening":      {settings, onSettings, merge(`data: {a: "${{ '${{' }} x }}"}`), "/data/a", `"${{ x }}"`},
		"object is as the last patch left it": {settings, onSettings,
			`patches: [{type: JSONMergePatch, patch: "data: {a: new}"}, {type: JSONMergePatch, patch: "data: {b: '${{ object.data.a }}'}"}]`,
			"/data/b", `"new"`},
		"images come after patches": {web, onWeb, strategic("{name: app, image: redis}") + ", images: [{from: redis, tag: '8'}]",
			podSpec + "/containers/0/image", `"redis:8"`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result, err := render.Work(t.Context(), input(c.base, set("s", rule("r", c.on, c.action))))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(field(result.Objects[0], c.pointer)).To(Equal(c.want))
		})
	}
}

func TestPatchErrors(t *testing.T) {
	const object = "configmaps shop/settings "
	operations := func(text string) string { return patches("JSONPatch", text) }
	for action, want := range map[string]string{
		operations("[{op: add, path: /x, value: 1}, {op: replace, path: /data/c, value: x}, {op: remove, path: /y}]"): object + "has no /data/c",
		operations("[{op: add, path: /no/such, value: x}]"):                                                           object + "has no place for /no/such",
		operations("[{op: move, from: /nope, path: /data/a}]"):                                                        object + "has no /nope to move",
		operations("[{op: test, path: /data/a, value: x}]"):                                                           object + "fails the test of /data/a",
		operations("[{op: remove, path: x/data}]"):                                                                    "operation 1: path: x/data must start with /",
		operations("[{op: remove, path: /data//a}]"):                                                                  "operation 1: path: /data//a must start with / and have no empty",
		operations("[{op: add, path: /data/a, vaule: x}]"):                                                            "operation 1: add takes exactly the fields op, path, value: it has op, path, vaule",
		operations(`[{op: "${{ 'remove' }}", path: /data}]`):                                                          "operation 1: op must be",
		operations("[{op: replace, path: '', value: []}]"):                                                            object + "after the patch is not an object",
		operations("[{op: remove, path: /metadata}]"):                                                                 object + "must keep its /metadata/name",
		operations("data: {}"):                                                                                        "must be a list of operations",
		merge("[]"):                                                                                                   "must be an object",
		merge("# nothing"):                                                                                            "is empty",
		merge("a: 1\n---\nb: 1"):                                                                                      "has more than one document",
		merge("{a: 1}\n{b: 1}"):                                                                                       "document 1 has text after its end",
		merge("data: {a: x}\ndata: {b: x}"):                                                                           "document 1 repeats a key in line 2",
		merge("b: c: d"):                                                                                              "document 1 is not valid YAML: line 1: mapping values are not allowed",
		merge("```yaml\na: 1"):                                                                                        "document 1 is not valid YAML: line 1: found character that cannot start any token",
		merge("a: 1\nb: c: d"):                                                                                        "document 1 is not valid YAML: line 2",
		merge("kind: Secret"):                                                                                         object + "must keep its /kind",
		merge("apiVersion: apps/v1"):                                                                                  object + "must keep its group",
		merge("metadata: {name: x}"):                                                                                  object + "must keep its /metadata/name",
		merge("metadata: {namespace: null}"):                                                                          object + "must keep its /metadata/namespace",
		merge("metadata: {ownerReferences: [{name: x}]}"):                                                             object + "must keep its /metadata/ownerReferences",
		merge("data: {a: '${{ cluster.labels.zone }}'}"):                                                              object + "can't be patched: at /data/a, an expression failed: no such key: zone",
		merge("data: {a: '${{ object.data.c }}'}"):                                                                    object + "can't be patched: at /data/a, an expression failed: no such key: c",
		merge("data: {a: 'x${{ [1] }}'}"):                                                                             object + "can't be patched: at /data/a, an expression inside text must give",
		merge("data: {a: '${{ clustr.name }}'}"):                                                                      "at /data/a, an expression doesn't compile: clustr.name: column 1: undeclared",
		merge("data: {a: '${{ 1 }'}"):                                                                                 "at /data/a, an expression has no closing }}",
		patches("StrategicMergePatch", `data: "${{ {'$patch': 'delete'} }}"`):                                         object + "can't be patched: at /data, an expression may not give a patch directive",
		patches("Merge", "{}"):                                                                                        "type must be JSONPatch",
		"patches: [{type: JSONMergePatch, patch: {data: {a: null}}}]":                                                 `patch must be text, so write "patch: |"; when the hub updates a work it drops every null`,
	} {
		t.Run(want, func(t *testing.T) {
			g := NewWithT(t)
			err := failure(input(settings, set("s", rule("r", onSettings, action))))
			g.Expect(err).To(MatchError(HavePrefix("set s, rule r, patch 1: " + want)))
			setErr, _ := errors.AsType[*render.SetError](err)
			g.Expect(setErr.Set).To(Equal(render.SetID{Carrier: "shop", Name: "s"}))
		})
	}
}

func TestStrategicMergeErrors(t *testing.T) {
	g := NewWithT(t)
	g.Expect(failure(input(widget, set("s", rule("r", onWidget, patches("StrategicMergePatch", "spec: {}")))))).
		To(MatchError(HaveSuffix("use JSONPatch, JSONMergePatch or Replace")))
	// The library panics on a merge key that can't be compared.
	g.Expect(failure(input(web, set("s", rule("r", onWeb,
		patches("StrategicMergePatch", "spec: {template: {spec: {containers: [{name: {}}, {name: {}}]}}}")))))).
		To(MatchError(ContainSubstring("deployments.apps shop/web doesn't fit the patch")))
}

func TestWildcardNamesTheObjectThatFails(t *testing.T) {
	err := failure(input(settings, configMap("odd", "x"), set("s", rule("r", onAllMaps, patches("JSONPatch", "[{op: remove, path: /data/b}]")))))
	NewWithT(t).Expect(err).To(MatchError("set s, rule r, patch 1: configmaps shop/odd has no /data/b"))
}

func TestErrorsNeverQuoteASecret(t *testing.T) {
	const (
		secret   = `{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: hunter2}}`
		onSecret = `resources: [{resource: secrets, namespace: shop, name: db}]`
	)
	texts := []string{"a: *hunter2", "a: !!int hunter2", "{[hunter2]: 1}", "--- hunter2", "a: 'hunter2", `"hunter2"`, "a: hunter2: x", "{null: hunter2}"}
	actions := []string{
		patches("JSONPatch", "[{op: test, path: /stringData/password, value: hunter22}]"),
		patches("JSONPatch", "[{op: add, path: /stringData/password, value:hunter2}]"),
		patches("JSONPatch", "[{op: hunter2}]"),
		patches("JSONPatch", "[{op: remove, path: '/${{ object.stringData.password }}'}]"),
		patches("StrategicMergePatch", "{$patch: hunter2, stringData: {a: hunter2}}"),
		patches("StrategicMergePatch", "{$retainKeys: [x], stringData: {a: hunter2}}"),
		patches("Replace", "{stringData: {a: hunter2}}"),
		merge("a: '${{ cluster.labels[object.stringData.password] }}'"),
		merge("a: '${{ timestamp(object.stringData.password) }}'"),
		merge(`a: "${{ timestamp('hunter2') }}"`),
		merge("a: 'x${{hunter2}}'"),
		"patches: [{type: Replace, patch: {stringData: {a: hunter2}}}]",
		"patches: hunter2",
	}
	inputs := map[string]render.Input{"rivals": input(secret, strings.Replace(secret, "hunter2", "hunter22", 1))}
	for _, text := range texts {
		actions = append(actions, merge(text))
		inputs["bundle "+text] = input(bundle("b", 1, text))
	}
	for _, action := range actions {
		inputs[action] = input(secret, set("s", rule("r", onSecret, action)))
	}
	for name, in := range inputs {
		err := failure(in)
		NewWithT(t).Expect(err).To(HaveOccurred(), name)
		for ; err != nil; err = errors.Unwrap(err) {
			NewWithT(t).Expect(err.Error()).NotTo(ContainSubstring("hunter2"), name)
		}
	}
}

func TestImagesReachEveryContainer(t *testing.T) {
	const (
		containers = `{initContainers: [{image: a}], containers: [{image: b}, {image: quay.io/c}], ephemeralContainers: [{image: d}]}`
		want       = `{"containers":[{"image":"eu.example.com/b"},{"image":"quay.io/c"}],` +
			`"ephemeralContainers":[{"image":"eu.example.com/d"}],"initContainers":[{"image":"eu.example.com/a"}]}`
	)
	mirror := set("s", rule("r", `images: [{from: docker.io/library, to: "${{ cluster.labels.region }}.example.com"}]`))
	for _, c := range []struct{ apiVersion, kind, pointer string }{
		{"v1", "Pod", "/spec"},
		{"v1", "PodTemplate", "/template/spec"},
		{"v1", "ReplicationController", podSpec},
		{"apps/v1", "Deployment", podSpec},
		{"apps/v1", "ReplicaSet", podSpec},
		{"apps/v1", "StatefulSet", podSpec},
		{"apps/v1", "DaemonSet", podSpec},
		{"batch/v1", "Job", podSpec},
		{"batch/v1", "CronJob", "/spec/jobTemplate" + podSpec},
	} {
		t.Run(c.kind, func(t *testing.T) {
			body := strings.ReplaceAll(c.pointer[1:], "/", ": {") + ": " + containers + strings.Repeat("}", strings.Count(c.pointer, "/")-1)
			object := "{apiVersion: " + c.apiVersion + ", kind: " + c.kind + ", metadata: {name: a, namespace: shop}, " + body + "}"
			NewWithT(t).Expect(field(must(render.Work(t.Context(), input(object, mirror))).Objects[0], c.pointer)).To(Equal(want))
		})
	}

	g := NewWithT(t)
	in := input(strings.Replace(widget, "{size: 1}", containers, 1), mirror)
	custom := must(render.Work(t.Context(), in)).Objects[0]
	g.Expect(custom.JSON).To(Equal(in.Work.Spec.Workload.Manifests[0].Raw))
	g.Expect(custom.Rules).To(BeEmpty())

	g.Expect(failure(input(web, set("s", rule("r", `images: [{from: nginx, tag: "${{ cluster.labels.v }}"}]`))))).To(MatchError(
		"set s, rule r: deployments.apps shop/web, container app, image 1: in tag, an expression failed: no such key: v"))
}

func TestOrigins(t *testing.T) {
	g := NewWithT(t)
	env := func(entry string) string {
		return patches("StrategicMergePatch", "spec: {template: {spec: {containers: [{name: app, env: ["+entry+"]}]}}}")
	}
	in := input(web, set("s",
		rule("a", onWeb, env("{name: A, value: changed}")),
		rule("b", onWeb, env("{name: B, value: b}")),
		rule("c", onWeb, merge("spec: {replicas: 3}"), "images: [{from: nginx, tag: '2'}]"),
		rule("d", onWeb, patches("JSONPatch", "[{op: remove, path: /spec/replicas}, {op: remove, path: "+podSpec+"/containers/1}]")),
		rule("e", onWeb, "nodePools: [{name: default, nodeSelector: {a/b: c}}]"),
	))
	g.Expect(must(render.Work(t.Context(), in)).Objects[0].Origins).To(BeNil())
	in.Trace = true
	object := must(render.Work(t.Context(), in)).Objects[0]
	origins := map[string]string{}
	for pointer, rules := range object.Origins {
		for _, rule := range rules {
			origins[pointer] += rule.Name
		}
	}
	const app = podSpec + "/containers/0"
	g.Expect(field(object, app+"/env/1/name")).To(Equal(`"A"`), "B went in front, and A's history moved with it")
	g.Expect(origins).To(Equal(map[string]string{
		app + "/env/1/value": "a", app + "/env/0/name": "b", app + "/env/0/value": "b", app + "/image": "c",
		"/spec/replicas": "cd", podSpec + "/containers": "d", podSpec + "/nodeSelector/a~1b": "e",
	}))
}
