package health_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
)

const day = 24 * time.Hour

func TestOldPodsNeverVouchForANewSpec(t *testing.T) {
	a := newAgent(t, web{want: 4, available: 4}.object()).expect(succeeded)
	a.wait(day).revise(web{image: 2, want: 4, available: 4, lag: 1}.object()).expect(progressing, "has not seen generation 2")
	a.see(web{image: 2, want: 4, available: 4, old: 2}.object()).expect(progressing, "deployments.apps shop/web")
	a.restart().wait(time.Minute).expect(progressing)
	a.see(web{image: 2, want: 4, available: 3}.object()).expect(progressing)
	a.see(web{image: 2, want: 4, available: 4}.object()).expect(succeeded)

	a.override(web{image: 3, want: 4, available: 4, lag: 1}.object()).expect(progressing)
	a.see(web{image: 3, want: 4, available: 4}.object()).expect(succeeded)

	// Someone restarts it, which is no revision of the work.
	a.wait(day).see(web{image: 4, want: 4, available: 4, lag: 1}.object()).expect(progressing)
}

func TestEveryRevisionStartsTheSoakAgain(t *testing.T) {
	a := newAgent(t, configMap("a")).expect(succeeded)
	for _, next := range []func(...health.Object) *agent{a.revise, a.override, a.override} {
		before := a.soakStart()
		next(configMap("a")).expect(succeeded)
		equal(t, "the move within one second", a.soakStart().Sub(before), time.Second)
	}

	// The agent dies between Begin and the status, and is away for an hour.
	a.wait(day).override(configMap("a")).wait(time.Hour).restart().expect(succeeded)
	equal(t, "soak start", a.soakStart().Unix(), a.Now.Unix())
}

func TestSoakMovesWhenBeginSawAStaleStatus(t *testing.T) {
	a := newAgent(t, configMap("a")).expect(succeeded)
	before := a.soakStart()
	a.Memory = health.Begin(a.Memory, "next", workv1.ManifestWorkStatus{}, a.Now)
	equal(t, "moved", a.expect(succeeded).soakStart().After(before), true)
}

func TestARelapseThatTheHubMissedStartsTheSoakAgain(t *testing.T) {
	a := newAgent(t, web{want: 2, available: 2}.object()).expect(succeeded)
	onHub := a.Previous
	a.wait(time.Hour).see(web{want: 2}.object()).expect(progressing)
	a.Previous = onHub
	a.wait(time.Minute).see(web{want: 2, available: 2}.object()).expect(succeeded)
	equal(t, "soak start", a.soakStart().Unix(), a.Now.Unix())
}

func TestQuietWorksCostNothing(t *testing.T) {
	for name, objects := range map[string][]health.Object{
		"plain":       {configMap("a"), configMap("b")},
		"rolling out": {web{want: 2}.object(), web{want: 1, available: 1}.named("done")},
	} {
		a := newAgent(t, objects...)
		begun := a.Memory
		first := a.sync().Previous
		a.wait(10 * time.Second).restart().sync()
		equal(t, name+": memory", a.Memory, begun)
		equal(t, name+": status", a.Previous, first)
		equal(t, name+": probes", len(a.asked), 0)
	}

	a := newAgent(t, web{want: 2, available: 2}.object(), job(jobComplete)).expect(succeeded)
	equal(t, "a healthy work's next look", a.verdict.After, 0)
	equal(t, "a healthy work's probes", len(a.asked), 0)
}

func TestStuckPodsDegradeAfterAMinute(t *testing.T) {
	a := newAgent(t, web{want: 1, available: 1}.named("fine"), web{want: 2}.object())
	a.pods = cannotPull(a.Now)
	a.expect(progressing).idle(15*time.Second).shows(progressing, "ImagePullBackOff")
	a.restart().sync().idle(44 * time.Second).shows(progressing)
	a.idle(time.Second).shows(failed, "deployments.apps shop/web", "pod web-x: ImagePullBackOff")
	a.entryHas(0, "Progressing=False/Completed", "Degraded=/").entryHas(1, "Progressing=True/Failed", "Degraded=True/Failed")

	written := a.Previous
	equal(t, "status after a restart", a.wait(time.Second).restart().sync().Previous, written)
	a.pods = func(answer *health.ProbeResult) { answer.Err = errors.New("forbidden") }
	equal(t, "status when pods can't be read", a.restart().sync().Previous, written)

	a.see(web{want: 1, available: 1}.named("fine"), web{want: 2, available: 2}.object()).expect(succeeded).has("Degraded=/")
}

func TestAPodThatRecoversInTimeNeverDegrades(t *testing.T) {
	a := newAgent(t, web{want: 2}.object())
	a.pods = cannotPull(a.Now)
	a.sync().idle(59 * time.Second)
	a.pods = func(*health.ProbeResult) {}
	a.idle(time.Second).shows(progressing)
}

func TestABrokenWorkloadIsAskedAboutEverLessOften(t *testing.T) {
	a := newAgent(t, web{want: 2}.object())
	a.pods = cannotPull(a.Now)
	a.sync().idle(day).shows(failed)
	equal(t, "first question", a.asked[0].Sub(epoch()), 15*time.Second)
	if len(a.asked) > 25 {
		t.Fatalf("asked %d times in a day", len(a.asked))
	}
}

func TestTheDeadlineSurvivesRestartsAndLostWrites(t *testing.T) {
	a := newAgent(t, web{want: 2}.object())
	a.wait(9 * time.Minute).restart().expect(progressing)
	a.Previous = workv1.ManifestWorkStatus{}
	a.expect(progressing).idle(time.Minute).shows(failed, "progress deadline of 10m0s")
}

func TestAShortDeadlineStillNamesThePod(t *testing.T) {
	a := newAgent(t, web{want: 2}.object())
	a.ProgressDeadline, a.pods = 3*time.Second, cannotPull(a.Now)
	a.sync().idle(3*time.Second).shows(failed, "ImagePullBackOff")
}

func TestADeploymentPastItsOwnDeadline(t *testing.T) {
	stalled := web{want: 2, stalledAt: epoch().Add(5 * time.Second)}
	a := newAgent(t, stalled.object()).wait(5 * time.Second)
	a.pods = cannotPull(a.Now)
	a.expect(failed, "ProgressDeadlineExceeded", "ImagePullBackOff")

	// The fix arrives, and the controller's first status still has the old condition.
	stalled.image, a.pods = 2, func(*health.ProbeResult) {}
	a.wait(time.Hour).revise(stalled.object()).expect(progressing).idle(time.Minute).shows(failed)
}

func TestOrdinaryLifeIsNotProgress(t *testing.T) {
	a := newAgent(t, web{want: 2, available: 2}.object()).expect(succeeded)
	written := a.Previous
	for _, step := range []web{
		{want: 8, available: 2, lag: 1}, {want: 8, available: 2}, {want: 8, available: 8}, // scaling up
		{want: 8, available: 6}, {want: 8, available: 8}, // a drain
		{want: 1, available: 8, lag: 1}, {want: 1, available: 1}, {want: 0}, {want: 3}, // down, to zero, and back
	} {
		a.see(step.object()).restart().sync().idle(time.Hour)
		equal(t, fmt.Sprintf("status at %+v", step), a.Previous, written)
	}
}

func TestLosingMinimumAvailability(t *testing.T) {
	for name, now := range map[string]web{
		"all die":                       {want: 8},
		"past maxUnavailable":           {want: 8, available: 5},
		"old pods die during a scaling": {want: 20, available: 5},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, web{want: 8, available: 8}.object()).expect(succeeded).wait(day)
			a.see(now.object()).expect(progressing, "minimum availability").idle(30 * time.Second)
			a.restart().sync().idle(29 * time.Second).shows(progressing).idle(time.Second).shows(failed)
			a.see(web{want: 8, available: 8}.object()).expect(succeeded)
			equal(t, "soak start", a.soakStart().Unix(), a.Now.Unix())
		})
	}
}

func TestOnlyPodsTellAMoveFromADeath(t *testing.T) {
	oneShort := func(viable int) *agent {
		a := newAgent(t, web{want: 3, available: 3}.object()).expect(succeeded).wait(day)
		a.pods = func(answer *health.ProbeResult) { answer.Viable = viable }
		return a.see(web{want: 3, available: 2}.object())
	}
	oneShort(2).expect(progressing).idle(time.Minute).shows(failed)
	oneShort(3).expect(succeeded).idle(59 * time.Second).shows(succeeded).
		idle(5 * time.Minute).shows(progressing).idle(10 * time.Minute).shows(failed)
}

func TestACrashLoopAboveTheMinimumIsNoticed(t *testing.T) {
	a := newAgent(t, web{want: 8, available: 8}.object()).expect(succeeded).wait(day)
	a.pods = cannotPull(epoch())
	a.see(web{want: 8, available: 7}.object()).expect(succeeded)
	a.idle(15 * time.Second).shows(progressing).idle(45 * time.Second).shows(failed)
}

func TestAReadErrorIsNeitherHealthNorFailureNorRecovery(t *testing.T) {
	scaling := web{want: 8, available: 2}.object()
	a := newAgent(t, web{want: 2, available: 2}.object()).expect(succeeded).wait(day)
	a.see(with(scaling, unreadable)).expect(progressing, "can't be read").has("Available=Unknown/ResourcesStatusUnknown")
	a.entryHas(0, "Available=Unknown/FetchingResourceFailed").see(scaling).expect(succeeded)

	newAgent(t, job(jobFailed)).expect(failed, "BackoffLimitExceeded").see(with(job(""), unreadable)).expect(failed)
	newAgent(t, with(configMap("a"), absent)).expect(progressing, "does not exist").idle(10 * time.Minute).shows(failed)
}

func TestConcernsGetAFullDeadline(t *testing.T) {
	a := newAgent(t, configMap("a"))
	a.Assessments = []health.Assessment{{Message: "set unused matches no work"}}
	a.expect(succeeded, "set unused").wait(day)
	a.Assessments = []health.Assessment{{State: health.Progressing, Message: "waits for shop"}}
	a.expect(progressing, "waits for shop").idle(9 * time.Minute).restart().expect(progressing).idle(time.Minute).shows(failed)
	a.Assessments = []health.Assessment{{State: health.Degraded, Message: "shop is held"}}
	a.revise(configMap("a")).expect(failed, "shop is held")
}

func TestAPauseUsesUpNoneOfTheDeadline(t *testing.T) {
	rolling := web{want: 2}.object()
	a := newAgent(t, with(rolling, outcome(health.Waiting), paused)).sync().idle(day).sync()
	a.has("Applied=False/AppliedManifestWorkFailed", "Progressing=True/Applying", "Degraded=/", "Drifted=True/Paused")
	a.entryHas(0, "Applied=False/Applying")
	a.see(rolling).expect(progressing).has("Drifted=/").idle(9 * time.Minute).shows(progressing).idle(time.Minute).shows(failed)

	a = newAgent(t, configMap("a"))
	a.Assessments = []health.Assessment{{State: health.Paused, Message: "web is paused"}}
	a.expect(progressing, "web is paused").idle(day).restart().expect(progressing)
	a.Assessments = []health.Assessment{{State: health.Progressing, Message: "web rolls out"}}
	a.expect(progressing).idle(9 * time.Minute).restart().expect(progressing).idle(time.Minute).shows(failed)

	newAgent(t, with(rolling, outcome(health.Waiting))).sync().idle(10 * time.Minute).has("Degraded=True/Failed")
}

func TestACustomResourceGetsTimeToReport(t *testing.T) {
	widget := func(body string) health.Object {
		return with(object("example.com/v1", "Widget", "w", body), func(o *health.Object) { o.HasStatus = true })
	}
	a := newAgent(t, widget("metadata: {creationTimestamp: '2030-01-01T00:00:00Z'}"))
	a.expect(progressing, "has not reported").idle(15 * time.Second).shows(progressing).idle(time.Second).shows(succeeded)

	edited := func(answered string) health.Object {
		return widget(`status: {conditions: [{type: Ready, status: "True"}]}, metadata: {generation: 2, managedFields: [
			{time: '2030-01-01T00:00:00Z', fieldsV1: {"f:spec": {}}}, {time: '` + answered + `', subresource: status, fieldsV1: {}}]}`)
	}
	newAgent(t, edited("2029-01-01T00:00:00Z")).expect(progressing).see(edited("2030-01-01T00:00:01Z")).expect(succeeded)

	newAgent(t, object("example.com/v1", "Widget", "no-subresource", "")).expect(succeeded)
	newAgent(t, with(object("networking.k8s.io/v1", "Ingress", "built-in", ""), func(o *health.Object) { o.HasStatus = true })).expect(succeeded)
}

func TestAClaimThatWaitsForAConsumerIsAskedAboutOnce(t *testing.T) {
	claim := func(annotations string) health.Object {
		return object("v1", "PersistentVolumeClaim", "data",
			"metadata: {annotations: {"+annotations+"}}, spec: {storageClassName: local}, status: {phase: Pending}")
	}
	a := newAgent(t, claim("")).expect(progressing)
	a.pods = func(answer *health.ProbeResult) { answer.AwaitsConsumer = true }
	a.idle(15 * time.Second).shows(succeeded).restart().wait(day).expect(succeeded)
	equal(t, "probes", len(a.asked), 2)
	a.see(claim("volume.kubernetes.io/selected-node: n1")).expect(progressing)
}

func TestMemoryOfTheLargestWorkFitsAnAnnotation(t *testing.T) {
	fleet := func(w web) (objects []health.Object) {
		for i := range 2000 {
			objects = append(objects, w.named(fmt.Sprint("web-", i)))
		}
		return objects
	}
	a := newAgent(t, fleet(web{want: 4000, available: 4000})...).expect(succeeded)
	a.wait(1000 * day).see(fleet(web{want: 4000, available: 3999})...).expect(succeeded)
	if size := len(show(a.Memory)); size > 40<<10 {
		t.Fatalf("memory takes %d bytes", size)
	}
}

func TestDamagedMemoryErrsOnTheSafeSide(t *testing.T) {
	for _, damage := range []string{"not base64!", "AAAAAAAA/w"} {
		a := newAgent(t, web{want: 8, available: 8}.object()).expect(succeeded)
		a.Memory.Records = damage
		a.see(web{want: 8, available: 7}.object()).expect(progressing)
	}
}

func BenchmarkTenObjects(b *testing.B) {
	objects := []health.Object{web{want: 2, available: 2}.object(), web{want: 2, available: 2}.named("api")}
	for i := range 8 {
		objects = append(objects, configMap(fmt.Sprint(i)))
	}
	a := newAgent(b, objects...).expect(succeeded)
	b.ReportAllocs()
	for b.Loop() {
		a.judge.Work(a.Input)
	}
}
