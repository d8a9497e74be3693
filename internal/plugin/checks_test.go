package plugin_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com,
 scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
 type: object, required: [size], properties: {size: {type: integer, minimum: 1}, port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]},
 free: {type: object, x-kubernetes-preserve-unknown-fields: true}, tags: {type: object, additionalProperties: {type: string}},
 inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}},
 parts: {type: array, items: {type: object, properties: {name: {type: string}}}}}}}}}}]}}`
	toWeb = "resources: [{group: apps, resource: deployments, namespace: shop, name: web}], "
)

func web(spec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {" + spec + "}}"
}

func containers(list string) string { return web("template: {spec: {containers: [" + list + "]}}") }

func widget(spec string) string {
	return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}, spec: {" + spec + "}}"
}

func merging(patch string) string { return "patches: [{type: JSONMergePatch, patch: '" + patch + "'}]" }

// with adds fields to the spec of a work.
func with(fields, work string) string {
	return strings.Replace(work, "spec: {workload", "spec: {"+fields+", workload", 1)
}

func stream(manifests ...string) string { return "---\n" + strings.Join(manifests, "\n---\n") + "\n" }

func TestRenderAndPackNameAFaultyField(t *testing.T) {
	for want, manifests := range map[string][]string{
		"deployments.apps shop/web: /spec/replicas must be a 32-bit integer, not this string": {web(`replicas: "1"`)},
		"/spec/replicas must be a 32-bit integer, not this number":                            {web("replicas: 1.5")},
		"/spec/Replicas is an unknown field":                                                  {web("Replicas: 1")},
		"/spec/template/spec/containers/1/imag is an unknown field":                           {containers("{name: 1}, {name: b, imag: x}")},
		"/containers/0/env/0/value must be a string, not this number; put it in quotes":       {containers("{env: [{name: a, value: 1}]}")},
		"/resources/limits/memory must be a quantity":                                         {containers("{resources: {limits: {memory: 1GB}}}")},
		"/containers must be a list, not this object":                                         {web("template: {spec: {containers: {name: a}}}")},
		"(the object's rules: set/r)":                                                         {web("replicas: 1"), set(toWeb + merging(`spec: {replicas: "2"}`))},
		"/spec/paused must be a boolean":                                                      {web(""), set("clusters: [edge], " + toWeb + merging(`spec: {paused: "no"}`))},
		"secrets shop/s: /data/key must be a string in base64":                                {strings.Replace(secret, "stringData", "data", 1)},
		"/stringData/key must be a string, not this list":                                     {strings.Replace(secret, "hunter2", "[hunter2]", 1)},
		"/metadata/labels/a.b~1c must be a string, not this boolean":                          {strings.Replace(widget(""), "name: w", "name: w, labels: {a.b/c: true}", 1)},
		"widgets.example.com shop/w: /spec/size must be an integer, not this string":          {widgetCRD, widget("size: hunter2")},
		"/spec/parts/1/title is an unknown field":                                             {widgetCRD, widget("parts: [{name: a}, {title: b}]")},
		"/spec/port must be an integer or a string, not this boolean":                         {widgetCRD, widget("port: true")},
		"/spec/tags/a must be a string":                                                       {widgetCRD, widget("tags: {a: 1}")},
		"/apiVersion is example.com/v2, which its CRD doesn't serve":                          {widgetCRD, strings.Replace(widget(""), "/v1", "/v2", 1)},
		"widgets.example.com: /spec/scpoe is an unknown field":                                {strings.Replace(widgetCRD, "scope", "scpoe", 1)},
	} {
		fails := And(HavePrefix("1"), ContainSubstring(want), Not(ContainSubstring("hunter")), Not(ContainSubstring("kind:")))
		g := NewWithT(t)
		g.Expect(run(t, cluster+work("w", manifests...), "render -f - --cluster edge")).To(fails)
		g.Expect(run(t, stream(manifests...), "pack w -f -")).To(fails)
		g.Expect(run(t, cluster+work("w", manifests...), "render -f - --validate=false")).To(HavePrefix("0"))
		g.Expect(run(t, stream(manifests...), "pack w -f - --validate=false")).To(HavePrefix("0"))
	}
}

func TestWhatAServerAcceptsPasses(t *testing.T) {
	fromSpoke := func(patch string) string {
		return strings.Replace(set(toWeb+merging(patch)), "spec: {", "spec: {values: [{name: site, configMap: {namespace: a, name: b}}], ", 1)
	}
	for name, manifests := range map[string][]string{
		"int-or-string":        {web("strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 10%}}")},
		"quantities":           {containers(`{resources: {limits: {cpu: 0.5, memory: 1Gi, a: 2, b: "1e-999999999"}}}`)},
		"a whole float":        {`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}, "spec": {"replicas": 2.0}}`},
		"nulls":                {web("replicas: null, gone: null, template: {metadata: {creationTimestamp: null}}")},
		"a key to remove":      {strings.Replace(web(""), "name: web", "name: web, labels: {a-: null, b-: '', c-: true}", 1)},
		"what the server sets": {strings.Replace(web(""), "shop}", "shop, resourceVersion: 1}, status: {old: 1}", 1)},
		"placeholders":         {web(""), fromSpoke(`spec: {replicas: "${{ int(values.site.n) }}", template: {spec: {overhead: {cpu: "${{ values.site.n }}m"}}}}`)},
		"a corrected base":     {web("replicas: SET-ME"), set(toWeb + merging("spec: {replicas: 2}"))},
		"one for each cluster": {web("replicas: SET-ME"), set(toWeb + merging(`spec: {replicas: "${{ size(cluster.labels) }}"}`))},
		"one for some":         {web("replicas: SET-ME"), set("clusters: [edge], " + toWeb + merging("spec: {replicas: 2}"))},
		"an omitted object":    {setting, web("replica: 1"), set(toWeb + "omit: true")},
		"a partial resource":   {widgetCRD, widget("port: http, free: {any: [thing]}, parts: null, tags: {a: null}, inner: {apiVersion: v1, kind: A, metadata: {name: a}}")},
		"a kind without a CRD": {widget("any: thing")},
		"an APIService":        {"{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com}, spec: {group: example.com, versionPriority: 1}}"},
	} {
		g := NewWithT(t)
		g.Expect(run(t, cluster+work("w", manifests...), "render -f -")).To(HavePrefix("0"), name)
		g.Expect(run(t, stream(manifests...), "pack w -f -")).To(HavePrefix("0"), name)
	}
	readOnly := "manifestConfigs: [{resourceIdentifier: {group: apps, resource: deployments, namespace: shop, name: web}, updateStrategy: {type: ReadOnly}}]"
	NewWithT(t).Expect(run(t, cluster+with(readOnly, work("w", web("any: thing"))), "render -f -")).To(Equal("0\n# edge\n"))
	NewWithT(t).Expect(run(t, cluster+work("w", web(""), fromSpoke(`spec: {replica: "${{ values.site.n }}"}`)), "render -f -")).To(ContainSubstring("/spec/replica is an unknown"))
}

func TestACRDCountsWhereverItIsGiven(t *testing.T) {
	g, faulty := NewWithT(t), widget("size: big")
	inFolder(t, files{"crd.yaml": widgetCRD, "other.yaml": setting, "shop/Chart.yaml": chartYAML, "shop/crds/a.yaml": widgetCRD, "shop/templates/a.yaml": faulty})
	fails := And(HavePrefix("1"), ContainSubstring("/spec/size must be an integer"))
	g.Expect(run(t, cluster+work("operator", widgetCRD)+work("w", faulty), "render -f -")).To(fails)
	g.Expect(run(t, cluster+work("w", faulty), "render -f - -f crd.yaml")).To(fails)
	g.Expect(run(t, faulty, "pack w -f - --crd crd.yaml")).To(fails)
	g.Expect(run(t, "", "pack w shop -n shop")).To(fails)
	g.Expect(run(t, web("replica: 1"), "pack w shop -n shop -f - --skip-render")).To(And(HavePrefix("1"), ContainSubstring("/spec/replica is")))
	g.Expect(run(t, widget("size: 1"), "pack w -f - --crd crd.yaml")).To(And(HavePrefix("0"), Not(ContainSubstring("CustomResourceDefinition"))))
	g.Expect(run(t, faulty, "pack w -f - --crd other.yaml")).To(ContainSubstring("other.yaml has no CustomResourceDefinition"))
	write(t, files{"broken.yaml": strings.Replace(widgetCRD, "served: true", "served: 'true'", 1), "scope.yaml": strings.Replace(widgetCRD, "Namespaced", "cluster", 1)})
	g.Expect(run(t, cluster+work("w", faulty), "render -f - -f broken.yaml")).To(ContainSubstring("may check nothing, since its own /spec/versions/0/served"))
	g.Expect(run(t, faulty, "pack w -f - --crd broken.yaml")).To(ContainSubstring("may check nothing"))
	g.Expect(run(t, faulty, "pack w -f - --crd scope.yaml")).To(ContainSubstring("must be Namespaced or Cluster"))
	g.Expect(run(t, strings.Replace(setting, "ConfigMap", "Configmap", 1), "pack w -f -")).To(HavePrefix("0\nnote: Configmap a isn't checked"))
	newer := strings.Replace(widgetCRD, "type: integer, minimum: 1", "type: string", 1)
	g.Expect(run(t, cluster+work("w", newer, faulty), "render -f - -f crd.yaml")).To(HavePrefix("0"))
}

func TestWhatMatchesNothingIsPointedOut(t *testing.T) {
	config := func(identifier string) string { return "manifestConfigs: [{resourceIdentifier: {" + identifier + "}}]" }
	orphan := func(policy, rule string) string {
		return "deleteOption: {propagationPolicy: " + policy + ", selectivelyOrphans: {orphaningRules: [{" + rule + "}]}}"
	}
	const named, absent = "group: apps, resource: deployments, namespace: shop, name: web", `resources: [{resource: services, namespace: shop, name: "*"}], omit: true`
	app := work("w", web(""))
	shared := func(rule string) string { return "---\n" + set(rule) + "\n" }
	for want, input := range map[string]string{
		"manifestConfigs entry 1 (* */*) matches no object; * works only in name and namespace":       with(config(`resource: "*", namespace: "*", name: "*"`), app),
		"(deployments shop/web) matches no object; the work has deployments.apps shop/web":            with(config("resource: deployments, namespace: shop, name: web"), app),
		"orphaning rule 1 (deployments.apps shop/*) matches no object; orphaning rules take no *":     with(orphan("SelectivelyOrphan", strings.Replace(named, "web", `"*"`, 1)), app),
		"its orphaning rules have no effect; set deleteOption.propagationPolicy to SelectivelyOrphan": with(orphan("Foreground", named), app),
		"work w: rule set/r matches no object":                                                        work("w", web(""), set(absent)),
		"rule set/r selects no cluster":                                                               work("w", web(""), set("clusters: [egde], "+toWeb+"omit: true")),
		"set set selects no work on edge":                                                             app + strings.Replace(shared(absent), "spec: {", "spec: {works: {matchLabels: {a: b}}, ", 1),
	} {
		NewWithT(t).Expect(run(t, cluster+input, "render -f -")).To(And(HavePrefix("0\nnote: "), ContainSubstring(want)))
	}
	for name, input := range map[string]string{
		"an omitted object":     with(config(named), work("w", setting, web(""), set(toWeb+"omit: true"))),
		"a split workload":      with(config(named)+", "+orphan("SelectivelyOrphan", named), work("w", web("selector: {matchLabels: {a: b}}, template: {spec: {}}"), set(toWeb+"nodePools: [{name: a}]"))),
		"a rule for other work": app + work("v", setting) + shared(toWeb+merging("spec: {replicas: 2}")),
	} {
		NewWithT(t).Expect(run(t, cluster+input, "render -f -")).To(And(HavePrefix("0"), Not(ContainSubstring("note:"))), name)
	}
	g := NewWithT(t)
	g.Expect(run(t, stream(web(""), set("clusterSets: [prod], "+absent)), "pack w -f -")).To(HavePrefix("0\nnote: rule set/r matches no object\n"))
	g.Expect(run(t, stream(setting[4:], set(toWeb+"omit: true")), "pack w -f -")).To(And(HavePrefix("0\nnote: "), ContainSubstring("the work has no deployments.apps shop/web")))
	g.Expect(run(t, stream(web(""), set(`resources: [{resource: "*", name: "*"}], omit: true`)), "pack w -f -")).To(And(HavePrefix("1"), ContainSubstring("* works only in name")))
}

func TestAnEmptyFileIsNamed(t *testing.T) {
	g := NewWithT(t)
	inFolder(t, files{"empty.yaml": "# nothing\n", "cluster.yaml": cluster, "work.yaml": work("w", setting)})
	t.Setenv("KUBECONFIG", "nowhere")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, args := range []string{"render", "diff", "pack w", "render -f cluster.yaml", "diff -f cluster.yaml", "explain w --cluster edge -f work.yaml"} {
		g.Expect(run(t, "", args+" -f empty.yaml")).To(And(HaveSuffix("error: empty.yaml: there is no object in it\n"), Not(ContainSubstring("kubeconfig"))), args)
	}
	g.Expect(run(t, "", "render -f -")).To(Equal("1\nerror: standard input: there is no object in it\n"))
	g.Expect(run(t, "", "render -f cluster.yaml empty.yaml work.yaml")).To(HavePrefix("0\nnote: empty.yaml: there is no object in it\n"))
}
