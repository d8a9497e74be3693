package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// access is what is remembered of the checks of a work's executor against one object.
type access struct {
	// verbs is the check for the rights on the object, and grants that for the rights which it gives out.
	verbs, grants review
}

func (a *access) failures() int { return a.verbs.retry.Failures + a.grants.retry.Failures }

// review is one remembered check.
type review struct {
	// subject stands for all that the verdict depends on.
	subject string
	err     error
	expires time.Time
	retry   requeue.Backoff
}

// run repeats the check if its subject has changed or its verdict has expired.
func (r *review) run(subject string, now time.Time, check func() error) error {
	if r.subject == subject && now.Before(r.expires) {
		return r.err
	}
	r.subject, r.err = subject, check()
	switch {
	case r.err == nil:
		r.expires, r.retry = now.Add(executor.GrantLife), requeue.Backoff{}
	case executor.Denied(r.err):
		r.expires, r.retry = now.Add(executor.DenialLife), requeue.Backoff{}
	default:
		r.expires = now.Add(r.retry.Fail(retryPolicyAfter(r.retry.Failures, r.err), now))
	}
	return r.err
}

// authorizer checks a work's executor, and tells the ledger which of the work's claims count.
type authorizer struct{ *pass }

func (p *pass) authorizer() authorizer { return authorizer{p} }

// checkAll runs before anything else in a pass, so that no other fault can keep a refused claim in the ledger.
// What a role or binding grants is checked at its turn, since that may depend on what the work applies first.
func (a authorizer) checkAll(ctx context.Context) {
	for _, t := range a.targets {
		if t.rendered.Err == nil {
			_ = a.record(t, a.checkVerbs(ctx, t)) // the verdict is remembered, and reported at the object's turn
		}
	}
}

// unanswered reports whether the pass has failed to find out if the executor may apply the object.
func (a authorizer) unanswered(t *target) bool {
	return t.unauthorized != nil && !executor.Denied(t.unauthorized) && !a.Claims.Denied(a.work.Name, t.Key)
}

// authorize returns an error unless the executor may apply the object, as patched.
func (a authorizer) authorize(ctx context.Context, t *target) error {
	if a.work.Spec.Executor == nil {
		return nil
	}
	// The pass has gone on without the object, so a better verdict must wait for the next one.
	if t.unauthorized != nil {
		return t.unauthorized
	}
	err := a.checkVerbs(ctx, t)
	if err == nil {
		err = a.checkGrants(ctx, t)
	}
	if err == nil {
		a.Claims.SetAccess(a.work.Name, t.Key, tier.Granted)
		a.Permitted = append(a.Permitted, t.Key)
	}
	return a.record(t, err)
}

func (a authorizer) record(t *target, err error) error {
	if err == nil {
		return nil
	}
	// Rules would show the executor an object that it may not be allowed to read.
	t.unauthorized, t.claimed, t.FeedbackRules, t.ConditionRules = err, false, nil, nil
	if executor.Denied(err) {
		a.Claims.SetAccess(a.work.Name, t.Key, tier.Denied)
		a.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Standing = "" })
	} else if a.unanswered(t) {
		a.Permitted = append(a.Permitted, t.Key)
	}
	return err
}

func (a authorizer) checkVerbs(ctx context.Context, t *target) error {
	if a.work.Spec.Executor == nil {
		return nil
	}
	if t.memory.access == nil {
		t.memory.access = &access{}
	}
	verbs := []string{"create", "update", "patch", "get"}
	if !t.options.Orphan {
		verbs = append(verbs, "delete")
	}
	epoch := a.Executors.Epoch(a.work.Spec.Executor, t.Key.Namespace)
	return a.review(&t.memory.access.verbs, "", epoch, func() error { return a.Executors.May(ctx, a.work.Spec.Executor, t.ref, verbs...) })
}

func (a authorizer) checkGrants(ctx context.Context, t *target) error {
	if t.Key.Group != rbacv1.GroupName || t.rendered.JSON == nil {
		return nil
	}
	grants := &t.memory.access.grants
	if grants.err != nil && a.progressed {
		grants.expires = time.Time{}
	}
	epoch := a.Executors.GrantEpoch(a.work.Spec.Executor, t.ref, t.rendered.JSON)
	return a.review(grants, t.rendered.Digest, epoch, func() error {
		want, err := parse(t.rendered)
		if err != nil {
			return err
		}
		object, err := json.Marshal(withoutRemovals(want).Object)
		if err != nil {
			return err
		}
		err = a.Executors.MayGrant(ctx, a.work.Spec.Executor, t.ref, object)
		if _, lacks := a.Spoke.Overlay().Lacks(t.Key.Namespace, err); lacks {
			return nil
		}
		return err
	})
}

func (a authorizer) review(r *review, content string, epoch uint64, check func() error) error {
	now := a.Clock.Now()
	err := r.run(fmt.Sprint(a.work.UID, "/", a.work.Generation, "/", content, "/", epoch), now, check)
	if err != nil {
		a.Requeue.Within(r.expires.Sub(now))
	}
	return err
}

// reportRefused is for an object that has its turn, and whose check was refused or has failed.
func (a authorizer) reportRefused(ctx context.Context, t *target) {
	t.failIfLasting(t.unauthorized, t.memory.access.failures())
	a.readRefused(ctx, t)
}

// readRefused shows a refused object only if the work's own inventory lists it. Any other reads as absent.
func (a authorizer) readRefused(ctx context.Context, t *target) {
	if _, listed := a.pending.Items[t.Key]; listed {
		a.read(ctx, t)
	} else {
		t.mayExist = false
	}
}
