package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// A change of roles or bindings ends a verdict at once. These bound it for other authorizers.
const (
	denialLife = time.Minute
	grantLife  = 5 * time.Minute
)

// access is a remembered executor check.
type access struct {
	question string
	err      error
	expires  time.Time
	retry    backoff
}

// authorize checks that the work's executor may apply the object, as patched.
func (p *pass) authorize(ctx context.Context, t *target) error {
	if p.work.Spec.Executor == nil {
		return nil
	}
	if t.memory.access == nil {
		t.memory.access = &access{}
	}
	a, now := t.memory.access, time.Now()
	question := fmt.Sprint(p.work.UID, p.work.Generation, t.rendered.Digest, p.Executors.Epoch(t.Key.Namespace))
	if a.question != question || !now.Before(a.expires) || a.err != nil && p.progressed && t.Key.Group == "rbac.authorization.k8s.io" {
		a.question, a.err = question, p.check(ctx, t)
		switch {
		case a.err == nil:
			a.expires, a.retry = now.Add(grantLife), backoff{}
		case executor.Denied(a.err):
			a.expires, a.retry = now.Add(denialLife), backoff{}
		default:
			a.expires = now.Add(a.retry.next(now))
		}
	}
	if a.err == nil {
		if t.Outcome != health.Untouched {
			p.Claims.SetAccess(p.work.Name, t.Key, tier.Granted)
		}
		return nil
	}
	p.Again(max(a.expires.Sub(now), time.Millisecond))
	// Rules would show the executor an object that it may not be allowed to read.
	t.claimed, t.FeedbackRules, t.ConditionRules = false, nil, nil
	if executor.Denied(a.err) && t.Outcome != health.Untouched {
		p.Claims.SetAccess(p.work.Name, t.Key, tier.Denied)
		p.draft.Amend(t.Key, func(note *inventory.Note) { note.Standing = "" })
	}
	return a.err
}

func (p *pass) check(ctx context.Context, t *target) error {
	verbs := []string{"create", "update", "patch", "get"}
	if !t.options.Orphan {
		verbs = append(verbs, "delete")
	}
	if err := p.Executors.May(ctx, p.work.Spec.Executor, t.ref, verbs...); err != nil || t.rendered.JSON == nil {
		return err
	}
	want, err := parse(t.rendered)
	if err != nil {
		return err
	}
	object, err := json.Marshal(withoutRemovals(want).Object)
	if err != nil {
		return err
	}
	return p.Executors.MayGrant(ctx, p.work.Spec.Executor, t.ref, object)
}
