package agent_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// proposed returns a work as submit or revise would make it.
func (s *scene) proposed(name string, parts ...string) *workv1.ManifestWork {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: s.ns + "-" + name}}
	s.compose(work, parts)
	return work
}

func (s *scene) requestPreview(change livediff.Change, executor *workv1.ManifestWorkExecutor) *workv1.ManifestWork {
	GinkgoHelper()
	request := must.Get(change.Request(s.ns, executor))
	Expect(s.hub.Client.Create(s.ctx, request)).To(Succeed())
	return request
}

// changesSomething is true of a request to the spoke that is neither a read, a review, a dry run nor an event of an earlier pass.
func changesSomething(r fleet.Request) bool {
	return r.IsWrite() && !strings.Contains(r.URI, "dryRun=All") && !strings.HasSuffix(r.Resource, "reviews") && r.Resource != "events"
}

// ask also checks that the agent writes nothing for it but the answer.
func (s *scene) ask(change livediff.Change, executor *workv1.ManifestWorkExecutor) (*livediff.Result, error) {
	GinkgoHelper()
	requests := s.requests()
	request := s.requestPreview(change, executor)
	Eventually(func() bool { return livediff.Answered(s.latest(request)) }).Should(BeTrue())
	answered := s.latest(request)
	s.withdraw(request)
	Expect(slices.DeleteFunc(requests(), func(r fleet.Request) bool {
		return !changesSomething(r) || r.Name == request.Name && r.Subresource == "status"
	})).To(BeEmpty())
	return livediff.ResultOf(answered)
}

// preview asks about one work, as its own executor.
func (s *scene) preview(name string, parts ...string) *livediff.Result {
	GinkgoHelper()
	work := s.proposed(name, parts...)
	return must.Get(s.ask(livediff.Change{Works: []*workv1.ManifestWork{work}}, work.Spec.Executor))
}

// actions returns "action name" for each object, with "restarts" after one whose pods do.
func actions(result *livediff.Result) (lines []string) {
	for _, object := range result.Objects {
		line := fmt.Sprint(object.Action, " ", object.Name[strings.LastIndexAny(object.Name, " /")+1:])
		if object.Restarts {
			line += " restarts"
		}
		lines = append(lines, line)
	}
	return lines
}

func plan(result *livediff.Result) string { return strings.Join(result.Lines(0), "\n") }

func (s *scene) previewSpecs() {
	cm := configMap("cm", "")

	It("tells what is created, adopted, changed, restarted, recreated, deleted, left and orphaned, with the gravest first", func() {
		reader := strings.Replace(deployment("reader", "app:1", 1), "name: app,", "name: app, envFrom: [{configMapRef: {name: cm}}],", 1)
		frozen := func(v string) string {
			return with(manifest("v1", "ConfigMap", "frozen", "immutable: true, data: {v: "+v+"}"), "annotations: {bespoke.dev/on-immutable: recreate}")
		}
		spares := sparing("configmaps", "$ns", "spared")
		s.applied("w", configMap("cm", "v: one"), reader, deployment("web", "app:1", 1), deployment("scaled", "app:1", 1), configMap("same", ""), frozen("one"),
			configMap("old", ""), with(configMap("kept", ""), keep("true")), configMap("spared", ""))
		s.install("helm", configMap("theirs", "v: theirs, stale: x"))
		result := s.preview("w", configMap("cm", "v: two"), reader, deployment("web", "app:2", 1), deployment("scaled", "app:1", 2), configMap("same", ""), frozen("two"),
			configMap("new", ""), configMap("theirs", "v: ours"), spares)
		Expect(actions(result)).To(Equal([]string{
			"deleted old", "recreated frozen", "changed reader restarts", "changed web restarts", "left kept", "orphaned spared", "adopted theirs", "changed cm", "changed scaled", "created new",
		}), plan(result))
		Expect(result.Works).To(BeEmpty())
		Expect(result.Summary()).To(Equal("1 deleted, 1 recreated, 2 restarted, 1 left, 1 orphaned, 1 adopted, 4 changed, 1 created"))
		Expect(plan(result)).To(And(
			ContainSubstring("    .data.stale\n-     \"x\"\n    .data.v\n-     \"theirs\"\n+     \"ours\""), ContainSubstring("but it is marked to keep"),
			ContainSubstring(".spec.template.spec.containers[0].image\n-     \"app:1\"\n+     \"app:2\"")))
	})

	It("tells what the server or a policy refuses, and that nothing is pruned then", func() {
		s.enforce("CREATE", "configmaps", `expression: "object.metadata.name != 'banned'", message: "not here"`)
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(configMap("banned", "")), client.DryRunAll) }).ShouldNot(Succeed())
		s.applied("w", configMap("old", ""))
		s.create(configMap("cm", "v: theirs"))
		result := s.preview("w", takeover("Never"), refused(), configMap("banned", ""), cm, manifest("v1", "Gadget", "g", ""), manifest("v1", "ConfigMap", "typo", "dat: {v: x}"))
		Expect(actions(result)).To(ConsistOf("refused refused", "refused banned", "refused cm", "refused g", "created typo"), plan(result))
		Expect(plan(result)).To(And(ContainSubstring("not here"), ContainSubstring("Nonsense"), ContainSubstring("takeover is Never"), ContainSubstring("serves no kind Gadget")))
		Expect(s.preview("w", manifest("v1", "ConfigMap", "old", "dat: {v: x}")).Works).To(ConsistOf(HaveField("Degraded", ContainSubstring("dropped dat"))))
		Expect(s.preview("w", cm, tier(0)).Works).To(ConsistOf(And(HaveField("Degraded", ContainSubstring("tier")), HaveField("Unapplied", true))))
	})

	It("goes through a first installation whose namespace, kind and dependency come with it", func() {
		s.allowAll()
		operator := s.proposed("operator", namespace("$ns-new"), widgetCRD, in("$ns-new", deployment("operator", "app:1", 1)))
		app := s.proposed("app", dependsOn("operator"), in("$ns-new", widget("size: 1")), inWave(1, in("$ns-new", configMap("later", ""))), helmHook("pre-install", "", in("$ns-new", quickJob("setup"))))
		result := must.Get(s.ask(livediff.Change{Works: []*workv1.ManifestWork{app, operator}}, nil))
		Expect(actions(result)).To(ConsistOf("created "+s.ns+"-new", "created widgets."+s.ns+".example.com", "created operator", "created w", "created later", "hook setup"), plan(result))
		Expect(result.Works).To(BeEmpty())
		Expect(plan(result)).To(ContainSubstring("* not fully checked: admission can't be asked until namespaces " + s.ns + "-new exists"))
		Expect(actions(s.preview("w", namespace("$ns-new"), in("$ns-new", refused())))).To(ContainElement("refused refused"))
	})

	It("doesn't hold a custom resource to the schema that the change replaces", func() {
		s.allowAll()
		s.applied("w", widgetCRDWith("properties: {size: {type: integer, maximum: 1}}"), widget("size: 1"))
		result := s.preview("w", widgetCRDWith("properties: {size: {type: integer}, colour: {type: string}}"), widget("size: 2, colour: red"))
		Expect(result.Fails()).To(BeFalse(), plan(result))
		Expect(plan(result)).To(And(ContainSubstring(".spec.colour\n+     \"red\""), ContainSubstring("doesn't have its CRD in this version")))
	})

	It("lists the hooks that would run, goes past a closed window, and stops at what really waits", func() {
		migrate := helmHook("pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded", job("migrate", "app:1", "ttlSecondsAfterFinished: 5"))
		s.applied("w", configMap("cm", "v: one"), migrate)
		result := s.preview("w", policy(closedWindow()), configMap("cm", "v: two"), migrate)
		Expect(actions(result)).To(Equal([]string{"changed cm", "hook migrate"}), plan(result))
		Expect(plan(result)).To(ContainSubstring("this waits for the window that opens at 20"))
		result = s.preview("w", dependsOn("missing"), configMap("cm", "v: two"))
		Expect(result.Objects).To(BeEmpty())
		Expect(result.Works).To(ConsistOf(HaveField("Waits", ContainSubstring("which is not on this cluster"))))
	})

	It("follows an object to the next work, a set to its targets, and a deletion to what it leaves", func() {
		s.allowHubSets()
		s.applied("base", configMap("cm", "v: base"), label("app", "shop"), configMap("patched", "v: one"))
		special := s.installed("special", tier(1), ofSet("special"), configMap("cm", "v: special"), configMap("own", ""), claim("data"), helmHook("pre-delete", "", quickJob("bye")))
		s.catchUp()
		set := s.json(overrideSet("s", "works: {matchLabels: {app: shop}}", rule("r", "configmaps/patched", mergePatch("{data: {v: two}}"))))
		result := must.Get(s.ask(livediff.Change{Deleted: []string{special.Name}, Sets: []json.RawMessage{set}}, nil))
		Expect(actions(result)).To(Equal([]string{"deleted own", "left data", "changed cm", "changed patched"}), plan(result))
		Expect(plan(result)).To(ContainSubstring("it passes from work %s to work %s-base", special.Name, s.ns))
		Expect(actions(s.preview("rival", tier(1), configMap("cm", "v: rival")))).To(Equal([]string{"tied cm"}))
		s.stays(cm, value, "special")
	})

	It("counts what the garbage collector takes with a deleted work", func() {
		work := s.applied("w", servedWebhook, cm)
		Expect(actions(must.Get(s.ask(livediff.Change{Deleted: []string{work.Name}}, nil)))).To(ConsistOf("deleted cm", "deleted "+s.ns+"-served"))
		s.remove(work)
	})

	It("shows where a pool move ends, also when it is reverted half-way", func() {
		db := statefulSet("db", "replicas: 3, podManagementPolicy: Parallel")
		pools := func(list string) string {
			return overrideSet("pools", "", rule("r", "statefulsets.apps/db", "nodePools: ["+list+"]"))
		}
		work := s.applied("w", db, pools("{name: blue}"))
		Expect(actions(s.preview("w", db, pools("{name: green}")))).To(Equal([]string{"deleted db-blue", "created db-green"}))
		release := s.linger(pod("db-blue-2"))
		s.revise(work, db, pools("{name: blue, replicas: 0}, {name: green}"))
		s.reports(work, "Progressing", "True", "once pod db-blue-2 is gone")
		result := s.preview("w", db, pools("{name: blue}"))
		Expect(actions(result)).To(Equal([]string{"deleted db-green", "changed db-blue"}), plan(result))
		Expect(plan(result)).To(ContainSubstring(".spec.replicas\n-     2\n+     3"))
		release()
	})

	It("shows no value of a Secret, none that comes from one, and none that a chart generates", func() {
		s.create(secret("db", "password: "+localSecret))
		s.install("helm", secret("plain", "key: "+localSecret))
		s.install("helm", configMap("shop", "greeting: "+localSecret))
		token := chartObject("ConfigMap", "token", `data: {v: "{{ randAlphaNum 20 }}"}`)
		s.applied("w", helmBundle(chartFiles(token), ""))
		files := chartFiles(token, greeter())
		result := s.preview("w", secret("plain", "key: "+localSecret+"2"), helmBundle(files, `regenerate: {"*": 1}`), overrideSet("s", readsDB, helmValues("login", `greeting: "to ${{ values.db.password }}"`)))
		Expect(actions(result)).To(ConsistOf("adopted plain", "adopted shop", "changed token"), plan(result))
		Expect(plan(result)).To(And(ContainSubstring(".data.key\n-     ***\n+     ***"), ContainSubstring(".data.v\n-     ***\n+     ***")))
		Expect(text(result)).NotTo(Or(ContainSubstring(localSecret), ContainSubstring(encoded(localSecret)[:8])))
	})

	It("runs as the request's executor, and tells it nothing of other executors' works", func() {
		s.empower(mayManageConfig)
		robot := s.proposed("w", asRobot()).Spec.Executor
		admins := s.applied("admins", secret("hidden", "k: v"), deployment("hidden", "app:1", 1))
		s.applied("own", asRobot(), cm)
		Expect(actions(s.preview("own", asRobot(), configMap("new", "")))).To(Equal([]string{"deleted cm", "created new"}))

		result := must.Get(s.ask(livediff.Change{Works: []*workv1.ManifestWork{s.proposed("admins", configMap("new", ""), deployment("web", "app:1", 1))}}, robot))
		Expect(actions(result)).To(Equal([]string{"refused web", "created new"}), plan(result))
		Expect(text(result)).To(And(Not(ContainSubstring("hidden")), ContainSubstring("it has had another executor")))
		Expect(s.ask(livediff.Change{Deleted: []string{admins.Name}}, robot)).Error().To(MatchError(ContainSubstring("doesn't run as the request's executor")))
		Expect(s.ask(livediff.Change{Sets: []json.RawMessage{s.json(overrideSet("s", ""))}}, robot)).Error().To(MatchError(ContainSubstring("can't change the hub's sets")))
	})

	It("cuts a result that is too large, and keeps its counts", func() {
		var before, after []string
		for i := range 250 {
			before = append(before, configMap(fmt.Sprint("cm", i), "v: "+strings.Repeat("a", 700)))
			after = append(after, configMap(fmt.Sprint("cm", i), "v: "+strings.Repeat("b", 700)))
		}
		s.applied("w", before...)
		result := s.preview("w", after...)
		Expect(result).To(And(HaveField("Cut", true), HaveField("Objects", HaveLen(250)), HaveField("Summary()", "250 changed")))
		Expect(result.Objects[0].Fields).To(HaveLen(1))
	})

	It("gives a request no finalizer, says why it can't read one, and answers none that was left behind", func() {
		broken := s.submit("broken", manifest("bespoke.dev/v1alpha1", "Preview", "p", "spec: {gzip: AAAA}"))
		s.reports(broken, "Previewed", "False", "spec.gzip")
		Expect(s.latest(broken).Finalizers).To(BeEmpty())
		Expect(s.appliedWorks(broken)()).To(BeEmpty())
		s.restartAhead(livediff.Lifetime + time.Minute)
		late := s.requestPreview(livediff.Change{}, nil)
		s.catchUp()
		Consistently(func() []metav1.Condition { return s.latest(late).Status.Conditions }).Should(BeEmpty())
	})

	It("takes no installed work for a request, whatever it is changed to", func() {
		work := s.applied("w", cm)
		same := s.unmoved(uid, cm)
		s.revise(work, label("bespoke.dev/preview", "true"), manifest("bespoke.dev/v1alpha1", "Preview", "p", ""))
		s.reports(work, "Applied", "False")
		same()
	})

	s.previewEffectSpecs()

	Describe("of random changes", s.randomPreviewSpecs)
}
