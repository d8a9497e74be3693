package apply

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// hookRunAnnotation ties a hook's object to the run that the record has.
const hookRunAnnotation = v1alpha1.GroupName + "/hook-run"

// hookRunner runs hooks, each once for its step. A run is recorded before its object is created, and the object
// carries the run's mark. A Job gets its TTL only once its outcome is recorded. So after a crash at any point,
// an object with the mark has started, and without one nothing has.
type hookRunner struct{ *pass }

// RunHooks does a stage's part for the hooks of a work that is being deleted.
func (a *Applier) RunHooks(ctx context.Context, work Work, pending *inventory.PendingUpdate) (Report, error) {
	p := a.newPass(work, pending)
	for i := range work.Rendered.Objects {
		if role := work.Stage.Role(i); role == order.Create || role == order.Remove {
			t := p.add(&work.Rendered.Objects[i], i)
			p.also = append(p.also, t.ref)
		}
	}
	// A deleted work has no plan that would follow them.
	p.Spoke.Follow(spoke.Follower{Work: work.Name, For: p.memoryKey}, p.also)
	for _, t := range p.targets {
		if err := (syncer{p}).sync(ctx, t); err != nil {
			return Report{}, err
		}
		p.recordResult(t)
	}
	return p.end(), ctx.Err()
}

func (h hookRunner) report(t *target, result order.Result) {
	if h.Hooks == nil {
		h.Hooks = map[int]order.Result{}
	}
	h.Hooks[t.index] = result
}

func (t *target) skip(note string) {
	t.Outcome, t.Message = health.Skipped, note
}

// rest is for a hook that this pass doesn't create. It must have been read, unless it can't be.
func (h hookRunner) rest(t *target) {
	t.skip(fmt.Sprintf("a %.60q hook, which is not due", t.rendered.Hook.Stated))
	if t.role == order.Ignore {
		return
	}
	digest, _ := annotation(t.Live, digestAnnotation)
	if t.role != order.Watch || !t.Key.RunsToCompletion() || digest != t.rendered.Digest {
		mayBeRunning := t.Key.RunsToCompletion() && h.authorizer().unanswered(t) || t.readFailed()
		h.report(t, order.Result{Done: !mayBeRunning})
		return
	}
	t.Outcome, t.Message = health.Applied, ""
	h.reportRun(t, h.outcomeOf(t.Key, t.Live))
}

// converge does a hook's part of the present step.
func (h hookRunner) converge(ctx context.Context, t *target) error {
	if !h.read(ctx, t) {
		t.failUnread()
		return nil
	}
	if t.role == order.Remove {
		return h.remove(ctx, t)
	}
	run := h.runOf(t)
	if run.Outcome == "" && !hasMark(t.Live, run) && (t.Live != nil || !hasMark(h.Spoke.LastState(t.ref), run)) {
		started, err := h.start(ctx, t, run)
		if !started || err != nil {
			return err
		}
	}
	return h.follow(ctx, t, run)
}

// runOf returns the record of the present step's run, which may be new.
func (h hookRunner) runOf(t *target) inventory.HookRun {
	stage, last := h.work.Stage, h.pending.State(t.Key).Hook
	run := inventory.HookRun{Serial: stage.Serial, Event: string(stage.Event), Manifest: inventory.Fingerprint(h.work.UID, t.rendered.Digest)}
	run.Mark = inventory.Fingerprint(h.work.UID, string(h.pending.Saved.UID), strconv.Itoa(run.Serial), run.Event)
	// An install hook runs once, also if other content supersedes the installation.
	once := (stage.Event == manifest.PreInstall || stage.Event == manifest.PostInstall) && t.Key.RunsToCompletion() &&
		last.Manifest == run.Manifest && h.hasSucceeded(t, last)
	if last.Event == run.Event && (last.Serial == run.Serial || once) {
		last.Serial = run.Serial
		return last
	}
	return run
}

// hasSucceeded also asks the hook's object, since a run may have ended after the last pass that followed it.
func (h hookRunner) hasSucceeded(t *target, run inventory.HookRun) bool {
	if !run.Ended() && hasMark(t.Live, run) {
		run = h.outcomeOf(t.Key, t.Live)
	}
	return run.Outcome == inventory.HookSucceeded
}

func hasMark(live *unstructured.Unstructured, run inventory.HookRun) bool {
	mark, _ := annotation(live, hookRunAnnotation)
	return mark != "" && mark == run.Mark
}

func (h hookRunner) record(t *target, run inventory.HookRun) {
	h.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Hook, state.Orphan = run, t.options.Orphan })
}

// start clears the way for a hook and writes it. It reports false if that has to wait, or won't happen.
func (h hookRunner) start(ctx context.Context, t *target, run inventory.HookRun) (started bool, err error) {
	if err := h.checkTakeover(ctx, t); err != nil {
		t.fail(err)
		return false, nil
	}
	if t.Live != nil {
		stays, err := h.clearWay(ctx, t)
		if err != nil || t.Live != nil && stays == "" {
			return false, err
		}
		if t.Live != nil && t.Key.RunsToCompletion() {
			return false, plainError("it can't run, since an object of that name exists and " + stays)
		}
	}
	rival, claimed := h.rivalFor(t)
	if claimed && t.Key.RunsToCompletion() {
		return false, plainError("it can't run, since work " + rival + " applies an object of that name")
	}
	if claimed || t.Live != nil && t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly {
		t.skip("a hook whose object is left as it is")
		h.report(t, order.Result{Done: t.Live != nil})
		return false, nil
	}
	if stopped, err := h.stopSuperseded(ctx, t); !stopped || err != nil {
		return false, err
	}
	h.record(t, run)
	if err := h.writer().recordIntent(ctx, t); err != nil {
		return false, err
	}
	if err := h.pending.Save(ctx); err != nil {
		return false, bookkeepingError{err}
	}
	strategy := &update{pass: h.pass, added: additions{annotations: map[string]string{
		hookRunAnnotation: run.Mark, digestAnnotation: t.rendered.Digest, v1alpha1.OwnerWorkKey: h.work.Name,
	}}}
	err = h.writer().attempt(ctx, t, run.Mark, func(ctx context.Context, t *target) (*change, error) {
		if hasMark(t.Live, run) {
			return nil, nil
		}
		change, err := strategy.plan(ctx, t)
		if change != nil && change.created != nil && t.Key.Is("jobs.batch") {
			unstructured.RemoveNestedField(change.created.Object, ttlPath()...)
		}
		return change, err
	})
	return hasMark(t.Live, run), err
}

func ttlPath() []string { return []string{"spec", "ttlSecondsAfterFinished"} }

// waitInPlace keeps the work Applied, as any wait for a hook does.
func (h hookRunner) waitInPlace(t *target, why string) {
	t.Outcome, t.Message = health.Deferred, t.Key.String()+": "+why
	h.assess(t.Key, health.Assessment{State: health.Progressing, Message: t.Message})
}

// follow records what has become of a run.
func (h hookRunner) follow(ctx context.Context, t *target, run inventory.HookRun) error {
	if run.Outcome == "" && t.Live != nil {
		var err error
		if run.Dropped, err = h.firstDropped(ctx, t); err != nil {
			return err
		}
	}
	if !run.Ended() {
		last := t.Live
		if last == nil {
			last = h.Spoke.LastState(t.ref)
		}
		ended := inventory.HookRun{Outcome: inventory.HookStarted}
		if hasMark(last, run) {
			ended = h.outcomeOf(t.Key, last)
		}
		if !ended.Ended() && !hasMark(t.Live, run) {
			ended = inventory.HookRun{Outcome: inventory.HookFailed, Reason: "it was deleted before it was seen to end"}
		}
		run.Outcome, run.Reason = ended.Outcome, ended.Reason
	}
	h.record(t, run)
	if !hasMark(t.Live, run) || t.Live.GetDeletionTimestamp() != nil && run.Ended() {
		t.skip("a hook that has run")
	} else if run.Ended() {
		if err := h.restoreTTL(ctx, t); err != nil {
			return err
		}
	}
	h.reportRun(t, run)
	return nil
}

// firstDropped returns a field of a hook's manifest that the server doesn't know, or "".
func (h hookRunner) firstDropped(ctx context.Context, t *target) (string, error) {
	want, err := statedContent(t)
	if err != nil {
		return "", err
	}
	if t.Key.Is("jobs.batch") {
		unstructured.RemoveNestedField(want.Object, ttlPath()...)
	}
	if fields.Missing(want, t.Live) == "" {
		return "", nil
	}
	paths, err := h.Spoke.UnknownFields(ctx, t.ref, want, t.Live)
	if len(paths) == 0 {
		return "", err
	}
	return fmt.Sprintf("%.200s", pathFilterOf(t).stated(paths[0])), nil
}

// reportDropped keeps a work from success for as long as it lists a hook that ran without one of its fields.
func (h hookRunner) reportDropped(t *target) {
	if t.rendered.Hook == nil {
		return
	}
	if run := h.pending.State(t.Key).Hook; run.Dropped != "" && run.Manifest == inventory.Fingerprint(h.work.UID, t.rendered.Digest) && t.role != order.Defer {
		h.assess(t.Key, health.Assessment{
			State: health.Degraded, Message: t.Key.String() + ": the API server dropped " + run.Dropped + " as unknown; correct the field",
		})
	}
}

func (h hookRunner) reportRun(t *target, run inventory.HookRun) {
	result := order.Result{Done: run.Outcome == inventory.HookSucceeded}
	if run.Outcome == inventory.HookFailed {
		result.Failure = fmt.Sprintf("%s hook %s failed: %.200s", h.work.Stage.Event, t.Key, run.Reason)
	}
	h.report(t, result)
}

// outcomeOf takes the creation of anything but a Job or Pod for its success.
func (h hookRunner) outcomeOf(key manifest.Key, live *unstructured.Unstructured) inventory.HookRun {
	finished, failed, reason := true, false, ""
	if key.Is("jobs.batch") {
		finished, failed, reason = health.JobOutcome(live)
	} else if key.Is("pods") {
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		failed, reason = phase == string(corev1.PodFailed), "the pod failed"
		finished = failed || phase == string(corev1.PodSucceeded)
	}
	switch {
	case failed:
		return inventory.HookRun{Outcome: inventory.HookFailed, Reason: fmt.Sprintf("%.100s", reason)}
	case finished || h.Spoke.Overlay().Unproven(key):
		return inventory.HookRun{Outcome: inventory.HookSucceeded}
	}
	return inventory.HookRun{Outcome: inventory.HookStarted}
}

func (h hookRunner) restoreTTL(ctx context.Context, t *target) error {
	if ttl, _, _ := unstructured.NestedFieldNoCopy(t.Live.Object, ttlPath()...); ttl != nil || !t.Key.Is("jobs.batch") {
		return nil
	}
	want, err := parse(t.rendered)
	if err != nil {
		return err
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(want.Object, ttlPath()...)
	if ttl == nil {
		return nil
	}
	if err := h.pending.Save(ctx); err != nil {
		return bookkeepingError{err}
	}
	patch := map[string]any{"metadata": map[string]any{"uid": t.Live.GetUID()}}
	_ = unstructured.SetNestedField(patch, ttl, ttlPath()...) // the maps are new
	live, err := h.Spoke.Patch(ctx, t.ref, patch)
	if err == nil {
		t.Live = live
	}
	return err
}
