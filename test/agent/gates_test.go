package agent_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

// closedWindow opens for two hours, in eleven to twelve.
func closedWindow() string {
	return fmt.Sprintf(`windows: [{schedule: "0 %d * * *", duration: 2h}]`, (time.Now().UTC().Hour()+12)%24)
}

func (s *scene) approve(work *workv1.ManifestWork, generation int64) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		latest := s.latest(work)
		meta.SetStatusCondition(&latest.Status.Conditions, metav1.Condition{Type: "Approved", Status: metav1.ConditionTrue, Reason: "Approved", ObservedGeneration: generation})
		return s.hub.Client.Status().Update(s.ctx, latest)
	})).To(Succeed())
}

func (s *scene) windowSpecs() {
	cm := configMap("cm", "")
	const waiting = "True WaitingForWindow: Waiting for the window that opens at 20"
	var closed string
	BeforeEach(func() { closed = policy(closedWindow()) })
	at := func(ahead time.Duration) {
		s.config.Clock = shiftedClock{ahead: ahead}
		s.restart()
	}

	It("installs at once, and keeps the last revision repaired while a change waits past its deadline", func() {
		dropped := configMap("dropped", "v: one")
		work := s.applied("w", closed, configMap("cm", "v: one"), dropped)
		s.revise(work, closed, configMap("cm", "v: two"), configMap("added", ""), deadline("1s"))
		s.reports(work, "Progressing", waiting)
		s.reports(work, "Applied", "False WaitingForWindow")
		s.isQuiet()
		Expect(s.scrape()).To(ContainElement(`bespoke_works_waiting{reason="WaitingForWindow"} 1`))
		for range 2 {
			s.edit("kubectl-edit", cm, "{data: {v: edited}}")
			s.becomes(cm, value, "one")
			s.stop()
			s.delete(cm)
			s.delete(dropped)
			s.start()
			s.becomes(cm, value, "one")
			s.becomes(dropped, value, "one")
		}
		Expect(s.live(configMap("added", ""))).To(BeNil())
		s.reports(work, "Progressing", waiting)

		at(12 * time.Hour)
		s.succeeds(work)
		s.becomes(cm, value, "two")
		s.goes(dropped)
		Expect(s.events()).NotTo(ContainElement(HavePrefix("WorkFailed")))
	})

	It("starts by itself when the window opens, and runs to its end after that has closed", func() {
		work := s.applied("w", closed, configMap("cm", "v: one"))
		s.revise(work, closed, balancer("first"), with(configMap("cm", "v: two"), "annotations: {bespoke.dev/wave: '1'}"), deadline("100h"))
		s.reports(work, "Progressing", waiting)
		_, text, _ := strings.Cut(s.condition(work, "Progressing")(), "opens at ")
		at(time.Until(must.Get(time.Parse(time.RFC3339, text))) - 2*time.Second)
		s.reports(work, "Progressing", "True Applying")
		at(18 * time.Hour)
		s.setHealthy("first", true)
		s.succeeds(work)
		s.becomes(cm, value, "two")
	})

	It("dates Progressing from the window's opening, since an OCM hub runs its deadline from that", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"), balancer("lb"))
		s.reports(work, "Progressing", waiting)
		since := func() time.Time {
			return meta.FindStatusCondition(s.latest(work).Status.Conditions, "Progressing").LastTransitionTime.Time
		}
		began := since()
		at(12 * time.Hour)
		s.reports(work, "Progressing", "True Applying")
		Expect(since()).To(BeTemporally(">", began.Add(time.Hour)))
	})

	It("goes by the windows of the incoming revision, and doesn't wait with one that changes no object", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, closed, configMap("cm", "v: one"))
		s.succeeds(work)
		s.revise(work, closed, configMap("cm", "v: one"), serverSide("configmaps", "force: true"))
		s.reports(work, "Progressing", waiting)
		s.revise(work, configMap("cm", "v: urgent"))
		s.succeeds(work)
	})

	It("takes no object from another work until it starts", func() {
		s.applied("other", configMap("cm", "v: other"), configMap("second", "v: other"))
		work := s.applied("w", closed, tier(200), configMap("cm", "v: own"), configMap("own", ""))
		s.amend(work, tier(1))
		s.reports(work, "Progressing", waiting)
		s.revise(work, closed, tier(1), configMap("cm", "v: own"), configMap("second", "v: own"))
		s.reports(work, "Progressing", waiting)
		s.unmoved(value, cm, configMap("second", ""))()
		Expect(s.field(cm, value)()).To(Equal("other"))
	})

	It("waits with a takeover that would change a workload, but not with one that wouldn't", func() {
		s.create(deployment("same", "app:1", 1))
		s.create(deployment("other", "app:1", 1))
		s.applied("same", closed, deployment("same", "app:1", 1))
		s.reports(s.submit("other", closed, deployment("other", "app:2", 1)), "Progressing", waiting)
		s.stays(deployment("other", "", 1), appImage, "app:1")
	})

	It("leaves a paused object alone while a window is closed", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.edit("kubectl-edit", cm, pausedUntil(time.Now().Add(time.Hour)))
		s.edit("kubectl-edit", cm, "{data: {v: hotfix}}")
		s.stays(cm, value, "hotfix")
	})

	It("keeps a shared object that a waiting revision drops when the other work goes", func() {
		shared := configMap("shared", "v: one")
		other := s.applied("other", shared)
		work := s.applied("w", cm, shared)
		same := s.unmoved(uid, shared)
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.remove(other)
		same()
	})

	It("lets no outranked work overwrite an object that a waiting revision drops", func() {
		work := s.applied("w", tier(1), configMap("cm", "v: own"), configMap("own", ""))
		s.applied("other", configMap("cm", "v: other"))
		s.isStored(work)
		s.revise(work, tier(1), policy(closedWindow()), configMap("own", "v: two"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.stays(cm, value, "own")
		s.restart()
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "own")
		s.revise(work, configMap("own", "v: three"))
		s.becomes(cm, value, "other")
	})

	It("repairs an object that was replaced by hand while a window is closed", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		Expect(s.spoke.Client.Patch(s.ctx, s.object(cm), client.RawPatch(types.MergePatchType, s.json("{metadata: {annotations: null}, data: {v: edited}}")), client.FieldOwner("kubectl-replace"))).To(Succeed())
		s.becomes(cm, value, "one")
	})

	It("doesn't fail another work for a shared object while the revision waits", func() {
		other := s.applied("other", configMap("cm", "v: one"))
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.catchUp()
		Expect(s.condition(other, "Progressing")()).To(HavePrefix("False"))
	})

	It("keeps an object whose tier a waiting revision weakens", func() {
		work := s.applied("w", policy(closedWindow()), tier(1), configMap("cm", "v: own"))
		s.applied("other", configMap("cm", "v: other"))
		s.isStored(work)
		s.amend(work, tier(200))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.stays(cm, value, "own")
		s.restart()
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "own")
		s.revise(work, configMap("own", "v: three"))
		s.becomes(cm, value, "other")
	})

	It("keeps the running revision repaired when the one that waits for a window can't be rendered", func() {
		work := s.applied("w", configMap("cm", "v: one"))
		s.revise(work, policy(closedWindow()), configMap("cm", "v: two"), helmBundle(chartFiles(greeter()), ""))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.config.Engine.Path += "-missing"
		s.restart()
		s.reports(work, "Degraded", "True")
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "one")
	})

	DescribeTable("keeps a change waiting for its window in a work that is made anew", func(how string, extra ...string) {
		s.available("True", time.Now().Add(-time.Hour))
		parts := func(v string) []string {
			return append([]string{policy(closedWindow()), configMap("cm", "v: "+v), ofSet("web")}, extra...)
		}
		work, name := s.applied("first", parts("one")...), "first"
		s.isStored(work)
		switch how {
		case "successor":
			s.outage(work)
			name = "second"
		case "away":
			s.outage(work)
		default:
			s.vanish(work)
		}
		next := s.submit(name, parts("two")...)
		s.reports(next, "Progressing", "True WaitingForWindow")
		s.stays(cm, value, "one")
		s.edit("kubectl-edit", cm, "{data: {v: edited}}")
		s.becomes(cm, value, "one")
		s.delete(cm)
		s.becomes(cm, value, "one")
	},
		Entry("successor", "successor"), Entry("successor with a workload", "successor", deployment("web", "app:1", 1)),
		Entry("same name", "away"), Entry("restored hub", "restored"), Entry("restored hub with a workload", "restored", deployment("web", "app:1", 1)),
	)

	It("counts toward the deadline of no carrier and no dependent", func() {
		work := s.applied("w", closed, label("app", "shop"), cm)
		carrier := s.submit("carrier", deadline("1s"), overrideSet("s", "works: {matchLabels: {app: shop}}", rule("r", "configmaps/cm", mergePatch("{data: {v: patched}}"))))
		s.reports(work, "Progressing", waiting)
		dependent := s.submit("dependent", deadline("1s"), dependsOn("w"), configMap("dependent", ""))
		s.reports(carrier, "Progressing", "True WaitingForWindow")
		s.reports(dependent, "Progressing", "True WaitingForDependency")
		s.reports(dependent, "Applied", "True WaitingForWindow")
		s.isQuiet()
		Expect(s.condition(carrier, "Degraded")() + s.condition(dependent, "Degraded")()).To(BeEmpty())
		s.amend(carrier, deadline("1h"))
		s.amend(dependent, deadline("1h"))
		at(12 * time.Hour)
		s.succeeds(carrier)
		s.succeeds(dependent)
	})

	It("excuses no dependent of a cycle once the window in it has opened", func() {
		work := s.applied("w", cm)
		s.revise(work, policy(closedWindow()+", dependsOn: [{name: $ns-other}]"), configMap("cm", "v: next"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		other := s.submit("other", dependsOn("w"), configMap("other", ""))
		s.reports(other, "Degraded", "True", "cycle")
		s.revise(work, dependsOn("other"), configMap("cm", "v: next"))
		s.reports(work, "Degraded", "True", "cycle")
		dependent := s.submit("dependent", deadline("1s"), dependsOn("w"), configMap("dependent", ""))
		s.reports(dependent, "Degraded", "True")
	})

	It("holds the work for a bad schedule or zone", func() {
		s.reports(s.submit("a", cm, policy(`windows: [{schedule: "0 2 * *", duration: 1h}]`)), "Degraded", "True", "spec.windows[0].schedule")
		s.reports(s.submit("b", cm, policy(`windows: [{schedule: "@daily", duration: 1h, timeZone: Mars}]`)), "Degraded", "True", "spec.windows[0].timeZone")
		Expect(s.live(cm)).To(BeNil())
	})
}

func (s *scene) approvalSpecs() {
	required := policy("approval: Required")
	const awaiting = "True AwaitingApproval"

	It("waits for one for each generation, without a deadline, and holds up no dependent", func() {
		work := s.submit("w", required, deadline("1s"), configMap("cm", "v: one"))
		s.reports(work, "Progressing", awaiting)
		s.reports(work, "Applied", "True")
		s.applied("dependent", dependsOn("w"), configMap("dependent", ""))
		s.isQuiet()
		s.reports(work, "Progressing", awaiting)
		s.approve(work, 1)
		s.succeeds(work)
		s.revise(work, required, configMap("cm", "v: two"))
		s.reports(work, "Progressing", awaiting)
		Expect(s.field(configMap("cm", ""), value)()).To(Equal("two"))
		s.approve(work, 2)
		s.succeeds(work)
		Expect(s.events()).NotTo(ContainElement(HavePrefix("WorkFailed")))
	})

	It("asks only once the revision is healthy, and makes no unhealthy one a success", func() {
		work := s.installed("w", policy(""), balancer("web"), overrideSet("s", "",
			"{name: canary, clusters: [$ns], resources: [{group: bespoke.dev, resource: workpolicies, name: policy}], "+mergePatch("{spec: {approval: Required}}")+"}"))
		s.reports(work, "Progressing", "True Applying")
		s.setHealthy("web", true)
		s.reports(work, "Progressing", awaiting)
		s.setHealthy("web", false)
		s.reports(work, "Progressing", "True Applying")
		s.approve(work, 1)
		Consistently(s.condition(work, "Progressing")).Should(HavePrefix("True Applying"))
		s.setHealthy("web", true)
		s.succeeds(work)
	})

	It("takes no condition rule for an approval", func() {
		work := s.submit("w", required, configMap("cm", ""), configured("configmaps", "conditionRules: [{type: CEL, condition: Approved, celExpressions: ['true']}]"))
		s.reports(work, "Progressing", awaiting)
		Consistently(s.condition(work, "Progressing")).Should(HavePrefix(awaiting))
	})
}
