package health_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func TestAPlainWorkLooksAsUnderOCM(t *testing.T) {
	a := newAgent(t, configMap("a")).expect(succeeded)
	a.has("Applied=True/AppliedManifestWorkComplete", "Available=True/ResourcesAvailable", "Progressing=False/Completed")
	a.entryHas(0, "Applied=True/AppliedManifestComplete", "Available=True/ResourceAvailable", "StatusFeedbackSynced=True/NoStatusFeedbackSynced")
	equal(t, "conditions", len(a.Previous.Conditions)+len(a.entry(0).Conditions), 6)

	a.wait(time.Hour).revise(configMap("b"), configMap("a")).sync()
	applied, available := find(a.entry(1).Conditions, "Applied"), find(a.entry(1).Conditions, "Available")
	equal(t, "Applied", []int64{applied.ObservedGeneration, applied.LastTransitionTime.Unix()}, []int64{2, a.Now.Unix()})
	equal(t, "Available", []int64{available.ObservedGeneration, available.LastTransitionTime.Unix()}, []int64{0, epoch().Unix()})

	newAgent(t).expect(toApply).has("Applied=/", "Available=Unknown/ResourcesStatusUnknown")
}

func TestOutcomes(t *testing.T) {
	broken := web{want: 2, stalledAt: epoch()}.object()
	newAgent(t, with(broken, outcome(health.Outranked), rule("Degraded"))).expect(succeeded).
		has("Conflict=True/Outranked").entryHas(0, "Applied=False/Outranked")
	newAgent(t, with(configMap("a"), outcome(health.Tied)), with(configMap("b"), outcome(health.Outranked))).expect(toApply).
		has("Conflict=True/TierTie", "Degraded=True/Failed").entryHas(0, "Applied=False/TierTie", "Degraded=/")
	newAgent(t, with(web{want: 1, available: 1}.object(), outcome(health.Failed))).expect(toApply, "not applied here").
		has("Available=True/ResourcesAvailable", "Degraded=True/Failed").entryHas(0, "Applied=False/AppliedManifestFailed", "Degraded=True/Failed")

	unknown := with(configMap("a"), outcome(health.Failed), absent, func(o *health.Object) { o.Key.Resource, o.Meta.Resource = "", "" })
	newAgent(t, unknown, unknown).expect(toApply).entryHas(1, "Available=Unknown/IncompleteResourceMeta")
}

func TestTakingOverFromTheStockAgent(t *testing.T) {
	then := metav1.Unix(epoch().Add(-day).Unix(), 0)
	old := func(conditionType, status, reason string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(status), Reason: reason, ObservedGeneration: 1, LastTransitionTime: then}
	}
	a := newAgent(t, web{want: 2}.object())
	a.Previous.Conditions = []metav1.Condition{
		old("Audited", "True", "ByAnother"), old("Applied", "True", "AppliedManifestWorkComplete"),
		old("Progressing", "False", "ConditionRulesAggregated"), old("Degraded", "False", "ConditionRulesAggregated"),
		old("Dropped", "True", "ConditionRulesAggregated"),
	}
	a.Previous.ResourceStatus.Manifests = []workv1.ManifestCondition{{ResourceMeta: a.Objects[0].Meta, Conditions: a.Previous.Conditions[:1]}}
	a.expect(progressing).has("Audited=True/ByAnother", "Degraded=/", "Dropped=/").entryHas(0, "Audited=True/ByAnother")
	equal(t, "Applied's time", a.condition("Applied").LastTransitionTime, then)
}

func bundleOf(objects ...health.Object) health.Entry {
	entry := health.Entry{Meta: workv1.ManifestResourceMeta{Group: "bespoke.dev", Kind: "Bundle", Name: "base"}}
	for _, o := range objects {
		entry.Yields = append(entry.Yields, o.Key)
	}
	return entry
}

func (a *agent) names() (names []string) {
	for _, entry := range a.Previous.ResourceStatus.Manifests {
		names = append(names, entry.ResourceMeta.Name)
	}
	return names
}

func TestABundleListsOnlyWhatMatters(t *testing.T) {
	a := newAgent(t, with(configMap("quiet"), bundled), with(configMap("gone"), bundled, absent), with(configMap("asked"), bundled, reports("k", ".data.k")))
	a.Entries = []health.Entry{bundleOf(a.Objects...)}
	a.expect(progressing).entryHas(0, "Applied=True/AppliedManifestComplete", "Available=False/ResourceNotAvailable")
	equal(t, "entries", a.names(), []string{"base", "gone", "asked"})

	a.Objects[1] = with(configMap("gone"), bundled)
	equal(t, "entries", a.expect(succeeded).entryHas(0, "Available=True/ResourceAvailable").names(), []string{"base", "asked"})
	a.Objects[0] = with(a.Objects[0], outcome(health.Failed))
	a.expect(toApply).entryHas(0, "Applied=False/AppliedManifestFailed")
}

func TestAHeldWorkKeepsItsEntries(t *testing.T) {
	app, debug := with(web{want: 2, available: 2}.object(), reports("n", ".status.replicas")), configMap("debug")
	debug.Meta.Ordinal = 1
	a := newAgent(t, app)
	a.Entries = []health.Entry{bundleOf(app), {Meta: debug.Meta, Note: "omitted"}}
	before := a.expect(succeeded).Previous.ResourceStatus.Manifests

	app.Live = web{want: 3, available: 3}.object().Live
	a.Entries, a.Hold = nil, &health.Hold{Message: "set shop is missing", Waiting: true}
	a.Overrides = &health.Overrides{Reason: "OverrideSetMissing"}
	a.revise(with(app, outcome(health.Untouched)), with(debug, outcome(health.Untouched), absent)).expect(toApply, "set shop")
	a.has("Progressing=True/Applying", "Available=True/ResourcesAvailable", "OverridesApplied=False/OverrideSetMissing")
	equal(t, "consumed manifests", []workv1.ManifestCondition{a.entry(0), a.entry(2)}, []workv1.ManifestCondition{before[0], before[2]})
	equal(t, "Applied", find(a.entry(1).Conditions, "Applied"), find(before[1].Conditions, "Applied"))
	equal(t, "feedback", *a.entry(1).StatusFeedbacks.Values[0].Value.Integer, 3)
	a.idle(10 * time.Minute).has("Degraded=True/Failed")

	a.Hold.Waiting = false
	a.revise(a.Objects...).expect(toApply).has("Applied=False/AppliedManifestWorkFailed", "Progressing=True/Failed", "Degraded=True/Failed")
}

func TestACompleteWork(t *testing.T) {
	done, settings := with(job(jobComplete), completes), configMap("a")
	a := newAgent(t, with(job(""), completes), settings).expect(progressing).has("Complete=False/ConditionRulesAggregated")
	a.see(done, settings).expect(succeeded).has("Complete=True/ConditionRulesAggregated")
	a.see(with(done, absent), with(settings, absent)).expect(succeeded).wait(day).expect(succeeded)

	a.Frozen = true
	a.revise(with(done, absent, outcome(health.Untouched))).expect(failed)
	a.has("Degraded=True/Frozen", "Complete=True/ConditionRulesAggregated")
	equal(t, "entries", a.names(), []string{"migrate", "a"})
}

func TestCompletionHidesNoFailure(t *testing.T) {
	broken := with(job(jobFailed), completes)
	newAgent(t, broken).expect(failed).has("Complete=True/ConditionRulesAggregated").see(with(broken, absent)).expect(failed)

	done, rolling := with(job(jobComplete), completes), web{want: 2}.object()
	newAgent(t, done, with(configMap("never-there"), absent)).expect(progressing).wait(time.Second).expect(progressing)
	newAgent(t, done, rolling).expect(progressing).see(done, with(rolling, absent)).expect(progressing)
}

func TestCompletionAppliesNothing(t *testing.T) {
	done := with(job(jobComplete), completes)
	for last, want := range map[health.Outcome]rollout{
		health.Failed: toApply, health.Waiting: toApply, health.Tied: toApply, health.Outranked: succeeded,
	} {
		for _, next := range []health.Outcome{health.Applied, health.Untouched} {
			a := newAgent(t, done, with(configMap("a"), outcome(last))).expect(want)
			written := a.Previous
			equal(t, "status", a.see(done, with(configMap("a"), outcome(next))).sync().Previous, written)
		}
	}
}

func TestARememberedJobKeepsItsLastWords(t *testing.T) {
	asked := []func(*health.Object){reports("n", ".status.succeeded"), rule("Once", "object.status.succeeded == 1"), completes}
	rebuilt := with(with(object("batch/v1", "Job", "migrate", "status: {conditions: ["+jobComplete+"]}"), asked...), remembered)
	a := newAgent(t, with(job(jobComplete), asked...)).expect(succeeded)
	written := a.Previous
	equal(t, "status", a.wait(time.Hour).see(rebuilt).sync().Previous, written)
	a.revise(rebuilt).expect(succeeded).has("Once=True/ConditionRulesAggregated")
	equal(t, "generation", find(a.entry(0).Conditions, "Once").ObservedGeneration, 2)

	// The status that told of the end never reached the hub.
	newAgent(t, with(job(""), asked...)).expect(progressing).see(rebuilt).expect(succeeded).has("Complete=True/ConditionRulesAggregated")
}

func TestRulesReplaceTheVerdict(t *testing.T) {
	healthy, rolling, stalled := web{want: 2, available: 2}.object(), web{want: 2}.object(), web{want: 2, stalledAt: epoch()}.object()
	for name, test := range map[string]struct {
		object    health.Object
		now, late rollout
	}{
		"done by rule":            {with(stalled, rule("Progressing", "false")), succeeded, succeeded},
		"progressing by rule":     {with(healthy, rule("Progressing", "true")), progressing, failed},
		"degraded by rule":        {with(healthy, rule("Progressing", "false"), rule("Degraded", "true")), failed, failed},
		"not degraded, not done":  {with(stalled, rule("Degraded", "false")), progressing, failed},
		"not degraded, and done":  {with(healthy, rule("Degraded", "false")), succeeded, succeeded},
		"Progressing errs":        {with(healthy, rule("Progressing", "object.nope")), progressing, failed},
		"Degraded errs":           {with(healthy, rule("Progressing", "false"), rule("Degraded", "1 +")), progressing, failed},
		"the status is stale":     {with(web{want: 2, available: 2, lag: 1}.object(), rule("Progressing", "false")), progressing, failed},
		"the rule sees to that":   {with(web{want: 2, available: 2, lag: 1}.object(), rule("Progressing", "!has(object.status.observedGeneration)")), succeeded, succeeded},
		"a rule only names it":    {with(web{want: 2, available: 2, lag: 1}.object(), rule("Progressing", "'observedGeneration' == ''")), progressing, failed},
		"only one rule does":      {with(web{want: 2, available: 2, lag: 1}.object(), rule("Progressing", "!has(object.status.observedGeneration)"), rule("Degraded", "true")), progressing, failed},
		"the object is absent":    {with(rolling, rule("Progressing", "false"), absent), progressing, failed},
		"another rule is no part": {with(healthy, rule("Tuned", "object.nope")), succeeded, succeeded},
	} {
		t.Run(name, func(t *testing.T) { newAgent(t, test.object).expect(test.now).idle(time.Hour).shows(test.late) })
	}
}

func TestRuleConditions(t *testing.T) {
	a := newAgent(t, with(configMap("a"), rule("Tuned"), rule("Applied", "false"), rule("no good"), rule("Lone", "false")),
		with(configMap("b"), rule("Tuned", "false")), configMap("c")).expect(succeeded)
	a.has("Tuned=False/ConditionRulesAggregated", "RulesValid=Unknown/ConditionRulesAggregated")
	a.entryHas(0, "Tuned=True/ConditionRuleEvaluated", "Applied=True/AppliedManifestComplete", "RulesValid=Unknown/ConditionRuleInvalid")
	equal(t, "a lone message", a.condition("Lone").Message, "Manifest is not Lone")

	a.see(with(a.Objects[0], unreadable)).sync().has("Tuned=True/ConditionRulesAggregated")
	a.revise(a.Objects[0]).sync().has("Tuned=/")
	a.revise(configMap("a")).sync().has("RulesValid=/").entryHas(0, "Lone=/")
}

func TestFeedbackTimeFollowsItsValues(t *testing.T) {
	sized := func(n int) health.Object {
		return with(web{want: n, available: n}.object(), reports("n", ".status.replicas"))
	}
	a := newAgent(t, sized(1)).sync().entryHas(0, "StatusFeedbackSynced=True/StatusFeedbackSynced")
	a.wait(time.Hour).see(sized(2)).sync()
	changed := a.Now.Unix()
	a.wait(time.Hour).see(with(sized(3), unreadable)).sync()
	equal(t, "time", find(a.entry(0).Conditions, "StatusFeedbackSynced").LastTransitionTime.Unix(), changed)
	equal(t, "value", *a.entry(0).StatusFeedbacks.Values[0].Value.Integer, 2)
	a.see(with(sized(3), reports("bad", ".["))).expect(succeeded).entryHas(0, "StatusFeedbackSynced=False/StatusFeedbackSyncFailed")
}

func TestObjectsTellHowEachFares(t *testing.T) {
	a := newAgent(t, configMap("a"), web{want: 1}.object(), with(configMap("b"), outcome(health.Failed))).sync()
	states := map[manifest.Key]health.State{}
	for key, assessment := range a.verdict.Objects {
		states[key] = assessment.State
	}
	equal(t, "states", states, map[manifest.Key]health.State{
		a.Objects[0].Key: health.Healthy, a.Objects[1].Key: health.Progressing, a.Objects[2].Key: health.Degraded,
	})
	equal(t, "rolled out", []bool{
		health.RolledOut(nil), health.RolledOut(web{want: 1, available: 1, lag: 1}.object().Live), health.RolledOut(web{want: 1, available: 1}.object().Live),
	}, []bool{false, false, true})
}

func TestDeleting(t *testing.T) {
	a := newAgent(t, configMap("a")).sync()
	blockers := slices.Repeat([]string{"configmaps shop/a has the finalizer example.com/keep"}, 500)
	first := health.Deleting(a.Previous, 2, blockers, a.Now)
	a.has("Deleting=/").check(first.Conditions, []string{"Deleting=True/WorkDeleting", "Available=True/ResourcesAvailable"})
	equal(t, "summary", strings.HasSuffix(find(first.Conditions, "Deleting").Message, "example.com/keep; and 490 more"), true)
	equal(t, "a second call", health.Deleting(stored(first), 2, blockers, a.Now.Add(time.Hour)), stored(first))
}

func TestSummarize(t *testing.T) {
	equal(t, "short", health.Summarize([]string{"a", "b"}), "a; b")
	long := health.Summarize(slices.Repeat([]string{"\xff" + strings.Repeat("界", 5000)}, 5))
	if !utf8.ValidString(long) || len(long) > 3200 || !strings.HasSuffix(long, " more") {
		t.Fatalf("got %d bytes: %q", len(long), long)
	}
}
