package apply

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// raceRetries is how often a write is tried anew, within a pass, after the object changed under it.
const raceRetries = 4

// syncer takes a work's objects, one at a time, through the executor's check, the settlement and the write.
type syncer struct{ *pass }

// sync takes one object through a pass. It fails only if the pass can't go on.
func (s syncer) sync(ctx context.Context, t *target) error {
	if t.rendered.Hook != nil && t.options.Strategy == workv1.UpdateStrategyTypeReadOnly && t.role != order.Ignore {
		t.role = order.Watch
	}
	if t.role != order.Apply && t.role != order.Create && (t.role != order.Remove || s.pending.State(t.Key).Hook.Mark == "") {
		s.look(ctx, t)
		return nil
	}
	if err := t.rendered.Err; err != nil {
		t.fail(err)
		return nil
	}
	unserved := s.awaitKind(ctx, t)
	if s.authorizer().authorize(ctx, t) != nil {
		s.authorizer().reportRefused(ctx, t)
		return nil
	}
	if unserved != nil {
		t.fail(unserved)
		t.mayExist = s.pending.Items[t.Key].UID != ""
		return nil
	}
	if !t.claimed && t.rendered.Hook == nil {
		s.read(ctx, t)
		return nil
	}
	unlock := s.locks.lock(ctx, t.Key)
	if unlock == nil {
		s.Requeue.Within(lockPatience)
		if !s.read(ctx, t) || t.Live == nil || !t.memory.inPlace(s.revisionOf(t)) {
			t.wait("another work's write to it is taking long")
		}
		return ctx.Err()
	}
	defer unlock()
	for try := 0; ; try++ {
		err := s.converge(ctx, t, try == 0)
		if _, fatal := errors.AsType[bookkeepingError](err); fatal || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if err == nil {
			return nil
		}
		if !raced(t, err) || try == raceRetries {
			s.writer().failed(ctx, t, err)
			return nil
		}
	}
}

// look reads an object that doesn't have its turn. What it lacks, such as its kind or a right, may come with an earlier step.
func (s syncer) look(ctx context.Context, t *target) {
	_, _, served := s.Kinds.Resolve(t.rendered.Kind)
	switch {
	case t.rendered.Err != nil || !served:
		t.mayExist = s.pending.Items[t.Key].UID != ""
	case s.authorizer().authorize(ctx, t) != nil:
		s.authorizer().readRefused(ctx, t)
	default:
		s.read(ctx, t)
	}
	_, unknown := errors.AsType[*render.UnknownKindError](t.rendered.Err)
	switch {
	case t.role == order.Keep && t.Live != nil && prune.RollsPods(t.Key):
		// It is judged, so that a rollback isn't called healthy while its pods fail.
	case t.role == order.Keep:
		t.skip("it is not rolled back")
	case t.role != order.Defer:
		hookRunner(s).rest(t)
	case t.rendered.Err != nil && !unknown && t.rendered.Hook == nil:
		t.fail(t.rendered.Err)
	default:
		t.Outcome, t.Message, t.ConditionRules = health.Deferred, t.Name()+": it waits for its turn", nil
	}
}

// errStale asks for another look at the object.
var errStale = errors.New("the object changed while it was being applied")

func raced(t *target, err error) bool {
	return errors.Is(err, errStale) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && t.Live != nil ||
		apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// converge settles who wins an object, and does this work's part.
func (s syncer) converge(ctx context.Context, t *target, mayGuess bool) error {
	t.Outcome, t.Message, t.Drift = health.Applied, "", nil
	if t.uncompared {
		s.postpone(ctx, t)
		return nil
	}
	if t.rendered.Hook != nil {
		return hookRunner(s).converge(ctx, t)
	}
	guessed := mayGuess && s.likelyNew(ctx, t)
	if !guessed && !s.read(ctx, t) {
		if !t.memory.inPlace(s.revisionOf(t)) {
			t.failUnread()
		}
		return nil
	}
	if generatedCheck(s).check(t, t.Live) {
		return nil
	}
	if s.waitsForRender(ctx, t.Key, t.Live) {
		s.WaitsForRender = true
		t.wait("it changes hands once every work is rendered")
		return nil
	}
	settlement := s.Claims.Settle(t.Key, contentOn(t.Key, t.Live))
	standing := settlement.Standings[s.work.Name]
	t.settlement = settlement
	if standing == "" {
		t.wait("the work has changed and is rendered again")
		return nil
	}
	s.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Standing = inventory.Standing(standing) })
	if guessed && standing != tier.Wins {
		return errStale
	}
	if standing.Lost() {
		return s.lose(ctx, t, settlement)
	}
	s.jobs.inherit(t, settlement)
	over := s.jobs.restore(t)
	if over {
		return nil
	}
	if s.complete(t) {
		s.Frozen = s.Frozen || s.changedSinceApplied(t)
		return nil
	}
	if t.Live != nil && t.Live.GetDeletionTimestamp() != nil {
		unfinishedRecreation(s).noteMarks(t.Key, t.Live)
		t.wait("it is terminating%s, and is restored once it is gone", prune.Finalizers(t.Live))
		return nil
	}
	if err := s.checkTakeover(ctx, t); err != nil {
		t.fail(err)
		return nil
	}
	return s.write(ctx, t, guessed)
}

// postpone keeps an object that is uncompared as it is, since after a write nothing would tell what it was before.
func (s syncer) postpone(ctx context.Context, t *target) {
	if !s.read(ctx, t) {
		t.failUnread()
		return
	}
	s.Requeue.Within(time.Second)
	t.wait("a read has failed that must come before it is written; retrying")
}

// write does the part of a work that hasn't lost an object, and then checks what the server has stored.
func (s syncer) write(ctx context.Context, t *target, guessed bool) error {
	settlement, standing := t.settlement, t.settlement.Standings[s.work.Name]
	existed, writes := t.Live != nil, len(s.Writes)
	err := restarter(s).prepare(t)
	if err != nil {
		return err
	}
	if standing == tier.Wins || standing == tier.Coexists || s.repairsForWinner(t, settlement) {
		err = s.writeByStrategy(ctx, t, settlement)
	} else {
		err = s.share(ctx, t, settlement)
	}
	if err != nil && guessed && !apierrors.IsAlreadyExists(err) && s.read(ctx, t) && t.Live != nil {
		// Creating something that exists can fail in other ways first, for one by exceeding a quota.
		return errStale
	}
	if err == nil && guessed && t.Live == nil {
		s.read(ctx, t)
	}
	if err != nil {
		return err
	}
	s.jobs.record(t)
	if err := restarter(s).finish(ctx, t, existed); err != nil {
		return err
	}
	return fieldCheck(s).check(ctx, t, len(s.Writes) > writes)
}

// likelyNew reports whether to create an object without asking first if it exists, which would cost a
// request for every new object.
func (s syncer) likelyNew(ctx context.Context, t *target) bool {
	if s.pending.Items[t.Key].UID != "" || t.memory.failure != nil || s.complete(t) ||
		t.options.Strategy == workv1.UpdateStrategyTypeServerSideApply || s.pending.State(t.Key).Job.Started {
		return false
	}
	return !s.Spoke.Knows(ctx, t.ref)
}

// lose reports the winner, and gives up ownership once the winner has written the object.
func (s syncer) lose(ctx context.Context, t *target, settlement tier.Settlement) error {
	winner := settlement.Winner
	t.memory.applied = ""
	t.Outcome = health.Outranked
	t.Message = fmt.Sprintf("%s: work %s wins it at tier %d; this work has tier %d", t.Key, winner.Work, winner.Tier, s.work.Rendered.Settings.Tier)
	if settlement.Standings[s.work.Name] == tier.Tied {
		t.Outcome = health.Tied
		t.Message += " and other content: give one of them a lower " + v1alpha1.TierKey
	} else if winner.Vanished {
		t.Message += " (that work has vanished from the hub; deleting its AppliedManifestWork frees the object)"
	}
	if t.Live == nil || t.Live.GetAnnotations()[v1alpha1.OwnerWorkKey] != winner.Work {
		return nil
	}
	if _, paused := pauseOf(t.Live, s.Clock.Now()); paused {
		return nil
	}
	live, err := s.owners.set(ctx, t.ref, t.Live, false)
	if err == nil {
		t.Live = live
	} else if !raced(t, err) {
		// Still being an owner harms nothing: a release looks at the claims.
		s.Requeue.Within(longestBackoff)
		return nil
	}
	return err
}

// repairsForWinner reports whether the work writes an object that it only shares. While the object exists, that
// takes Update on both sides: under other options it might undo what the winner allows.
func (s syncer) repairsForWinner(t *target, settlement tier.Settlement) bool {
	repairer, found := settlement.Repairer()
	alike := repairer.Strategy == workv1.UpdateStrategyTypeUpdate && settlement.Winner.Strategy == repairer.Strategy
	return found && repairer.Work == s.work.Name && (alike || t.Live == nil || ownerWorkOf(t.Live) == s.work.Name)
}

// share owns an object whose content another work writes.
func (s syncer) share(ctx context.Context, t *target, settlement tier.Settlement) error {
	if t.Live == nil {
		t.wait("it is shared with work %s, which has yet to create it", settlement.Winner.Work)
		return nil
	}
	if !winnerHasWritten(t, settlement) {
		t.wait("it is shared with work %s, which has yet to write it", settlement.Winner.Work)
	}
	return s.writer().attempt(ctx, t, s.revisionOf(t), s.owners.planOwnersOnly)
}

func winnerHasWritten(t *target, settlement tier.Settlement) bool {
	winner := settlement.Winner
	switch {
	case t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly || winner.Strategy == workv1.UpdateStrategyTypeCreateOnly:
		return true
	case t.Key.IsNamespace():
		return hasKeys(t.Live, tier.NamespaceKeys(t.Key, t.rendered.JSON))
	}
	return winner.Frozen || t.Live.GetAnnotations()[digestKey(winner.Manager)] == winner.Digest
}

// writeByStrategy is the part of a work that wins the object, or writes it beside or for its winner.
func (s syncer) writeByStrategy(ctx context.Context, t *target, settlement tier.Settlement) error {
	if waitsFor := s.pools.awaitedBy(t.Key); waitsFor != "" && s.pools.shrinks(t) && !isStatefulSet(t.Key) {
		// The work stays Applied, or an OCM hub wouldn't count it as failed when the new pool does.
		s.assess(t.Key, health.Assessment{State: health.Progressing, Message: t.Key.String() + " shrinks once " + waitsFor})
		return nil
	}
	added := additionsFor(s.work, t, settlement)
	revision := s.revisionOf(t) + added.digest(t.restartMark())
	strategy, err := s.strategyFor(t, added)
	if err != nil {
		return err
	}
	if err := s.resumeRecreation(ctx, t); err != nil {
		return err
	}
	if err := s.findAutoscaler(ctx, t); err != nil {
		return err
	}
	waits, err := shrinkFirst(ctx, s.pass, t, strategy)
	if err == nil && !waits {
		err = s.writer().attempt(ctx, t, revision, strategy.plan)
	}
	if err == nil {
		newResizer(s.pass, t).await(ctx, t)
	}
	return err
}

func (p *pass) strategyFor(t *target, added additions) (strategy, error) {
	switch t.options.Strategy {
	case workv1.UpdateStrategyTypeUpdate:
		return &update{pass: p, added: added}, nil
	case workv1.UpdateStrategyTypeServerSideApply:
		return &serverSide{pass: p, added: added}, nil
	case workv1.UpdateStrategyTypeCreateOnly:
		return &createOnly{pass: p, added: added}, nil
	}
	return nil, fmt.Errorf("the update strategy %q is unknown", t.options.Strategy)
}

// revisionOf stands for everything that the work wants of an object, short of its annotations.
func (p *pass) revisionOf(t *target) string {
	return shortDigest(string(p.work.UID), strconv.FormatInt(p.work.Generation, 10), string(p.pending.Saved.UID), t.rendered.Digest)
}

// shortDigest is for what stays in memory, so that it needn't be keyed like an inventory.Fingerprint, which costs far more.
func shortDigest(texts ...string) string {
	joined := make([]byte, 0, 512)
	for _, text := range texts {
		joined = append(binary.AppendUvarint(joined, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(joined)
	return string(sum[:8])
}

func (t *target) wait(format string, args ...any) {
	t.Outcome, t.Message = health.Waiting, t.Key.String()+": "+fmt.Sprintf(format, args...)
}
