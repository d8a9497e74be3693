package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	shortestBackoff = 250 * time.Millisecond
	longestBackoff  = time.Minute
)

// writer sends the changes that strategies plan, and paces those that fail or are undone.
type writer struct{ *pass }

func (p *pass) writer() writer { return writer{p} }

// strategy is one way of writing an object.
type strategy interface {
	// plan returns the write that the target needs, given what is live, or nil.
	plan(ctx context.Context, t *target) (*change, error)
}

// change is a write that is called for.
type change struct {
	fields.Difference
	// send returns the object as written, or nil if it was deleted to be created anew.
	send func(context.Context) (*unstructured.Unstructured, error)
	// revised is false if the object already has this revision, and has only drifted from it.
	revised bool
	// replicas is what the write would set spec.replicas to. It is nil if the write leaves that alone, or can't set it.
	replicas *int64
	// created is what the write sends, if it creates the object from nothing but its manifest.
	created *unstructured.Unstructured
	// stated is the manifest, if the write lays it over a live object.
	stated *unstructured.Unstructured
}

// memory is what is worth knowing about an object between passes. A restart can do without it.
type memory struct {
	// applied is the revision last written or found in place, and checked the resource version at
	// which it was last compared.
	applied, checked string
	written          time.Time
	// unconfirmed is set while a creation may have gone through without a reply.
	unconfirmed bool
	failure     *failure
	unreadable  requeue.Backoff
	repairs     repairLimiter
	// access is nil for a work without an executor.
	access *access
	notice string
	// complete is the digest of the manifest of which the object was seen to have every field.
	complete string
	dropped  *droppedFields
	config   *configUse
	ceded    fields.Ceded
	// autoscaler names the HorizontalPodAutoscaler that explains the workload's replicas, if they have no writer.
	autoscaler string
}

func (m *memory) inPlace(revision string) bool {
	return m.failure == nil && m.applied != "" && strings.HasPrefix(m.applied, revision)
}

// failure keeps a write that failed from being repeated while nothing has changed.
type failure struct {
	requeue.Backoff
	err error
	// revision, preconditions and schema are what it failed with.
	revision, preconditions, schema string
}

func retryPolicy() requeue.Policy { return requeue.Policy{First: shortestBackoff, Max: longestBackoff} }

// attempt makes the write that plan calls for, unless a pause, a recent failure or the limit on repairs forbids it.
func (w writer) attempt(ctx context.Context, t *target, revision string, plan func(context.Context, *target) (*change, error)) error {
	now, m := w.Clock.Now(), t.memory
	pause, paused := w.pauseOf(t)
	if paused {
		t.Drift = new(pause.drift(t.Key))
		if pause.left > 0 {
			w.Requeue.Within(pause.left)
		}
	} else {
		defer w.reportRepairLimit(t)
	}
	if m.applied == revision && t.Live != nil && m.checked == t.Live.GetResourceVersion() {
		return nil
	}
	if f := m.failure; f != nil && f.revision != revision {
		m.failure = nil
	} else if f != nil && !paused && !w.progressed && now.Before(f.Due) && f.preconditions == w.preconditions(ctx, t, f.err) && f.schema == w.schemaOf(ctx, t) {
		w.reportFailure(t)
		return nil
	}
	change, err := plan(ctx, t)
	switch {
	case err != nil:
		m.beginFailure(revision)
		return err
	case change == nil || w.accepts(t, change.Fingerprint):
		m.applied, m.checked, m.failure = revision, t.Live.GetResourceVersion(), nil
		return nil
	case paused && change.revised && m.applied != revision:
		t.wait("it %s", pause.message)
		return nil
	case paused:
		return nil
	}
	repair := m.applied == revision || !change.revised
	if repair && !m.repairs.allows(now, change.Writer) {
		if t.Live == nil {
			t.wait("it keeps being deleted, and is created again in a while")
		}
		return nil
	}
	if err := w.write(ctx, t, change, repair); err != nil {
		m.beginFailure(revision)
		return err
	}
	m.applied, m.checked, m.written, m.failure = revision, t.Live.GetResourceVersion(), now, nil
	accepted := ""
	// Most new objects are stored as they were sent, which is far cheaper to see than by planning again.
	if change.created == nil || !fields.Covers(change.created, t.Live) {
		if residue, err := plan(ctx, t); err == nil && residue != nil {
			accepted = inventory.Fingerprint(w.work.UID, t.rendered.Digest, residue.Fingerprint)
		}
	}
	w.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Accepted = accepted })
	return nil
}

// accepts reports whether the object departs from its manifest only as it did right after the last write.
func (p *pass) accepts(t *target, fingerprint string) bool {
	accepted := p.pending.State(t.Key).Accepted
	return t.Live != nil && accepted != "" && accepted == inventory.Fingerprint(p.work.UID, t.rendered.Digest, fingerprint)
}

func (w writer) write(ctx context.Context, t *target, change *change, repair bool) error {
	adopts := w.adopts(t, repair)
	if t.Live != nil && w.pending.State(t.Key).New && ownerWorkOf(t.Live) != w.work.Name && !ownedBy(t.Live, w.pending.Saved) {
		w.pending.Update(t.Key, func(state *inventory.ObjectState) { state.New = false })
	}
	if err := w.recordIntent(ctx, t); err != nil {
		return err
	}
	before, began := t.Live, w.Clock.Now()
	live, err := change.send(ctx)
	w.Writes = append(w.Writes, w.Clock.Since(began))
	if before == nil {
		t.memory.unconfirmed = err != nil && !spoke.Rejected(err) && !apierrors.IsNotFound(err)
		t.mayExist = err == nil || t.memory.unconfirmed
	}
	if apierrors.IsInvalid(err) && before != nil {
		if err := w.findConflicting(ctx, t, change); err != nil {
			return err
		}
		return recreate(ctx, w.pass, t, change, err, repair)
	}
	if err != nil {
		return err
	}
	t.Live = live
	if before != nil && before.GetResourceVersion() == live.GetResourceVersion() {
		return nil
	}
	t.revised = t.revised || !repair
	w.progressed = w.progressed || !repair || before == nil
	previous, winner := ownerWorkOf(before), ownerWorkOf(live)
	switch {
	case adopts:
		w.announceAdoption(t, before)
	case previous != "" && previous != winner:
		w.event(live, corev1.EventTypeNormal, "Handover", "Work %s took over from work %s", winner, previous)
	case repair:
		t.memory.repairs.record(w.Clock.Now())
		w.Repairs++
		w.event(live, corev1.EventTypeNormal, "DriftRepaired", "Work %s %s", w.work.Name, describeRepair(t, before, change.Difference))
	}
	return nil
}

// findConflicting looks for the other side of an either-or field in a custom resource that the server has found
// invalid. Only the server knows those, so it is asked about the object without one field after another.
// It returns errStale once it has found the field, and nil if there is none.
func (w writer) findConflicting(ctx context.Context, t *target, change *change) error {
	const maxTries = 8
	if change.stated == nil || t.conflicting != nil || fields.BuiltIn(t.Key.Group) {
		return nil
	}
	siblings := fields.Siblings(change.stated, t.Live)
	for _, path := range siblings[:min(len(siblings), maxTries)] {
		without, _, err := fields.Update(change.stated, t.Live, fields.History{Adopted: true, Conflicting: path})
		if err != nil {
			continue
		}
		switch err := w.Spoke.ValidateUpdate(ctx, t.ref, without); {
		case err == nil:
			t.conflicting = path
			return errStale
		case !spoke.Rejected(err):
			return err
		}
	}
	return nil
}

// beginFailure starts a record of failure for the revision, which failed completes.
func (m *memory) beginFailure(revision string) {
	if m.failure == nil {
		m.failure = &failure{revision: revision}
	}
	m.failure.Due, m.checked = time.Time{}, ""
}

// failed reports an error, and has the write retried with a growing delay.
func (w writer) failed(ctx context.Context, t *target, err error) {
	if errors.Is(err, spoke.ErrNotServed) {
		_ = w.Kinds.Lookup(ctx, t.rendered.Kind.GroupVersion()) // the work is rendered again if the kind has gone
	}
	w.Failures++
	t.memory.beginFailure("")
	f := t.memory.failure
	f.err, f.preconditions = err, w.preconditions(ctx, t, err)
	if schema := w.schemaOf(ctx, t); schema != f.schema {
		// The server takes a moment to act on a changed CRD.
		f.schema, f.Backoff = schema, requeue.Backoff{}
	}
	f.Fail(retryPolicyAfter(f.Failures, err), w.Clock.Now())
	w.reportFailure(t)
}

func (w writer) reportFailure(t *target) {
	f := t.memory.failure
	w.Requeue.Within(f.Due.Sub(w.Clock.Now()))
	if apierrors.HasStatusCause(f.err, corev1.NamespaceTerminatingCause) {
		t.wait("its namespace is terminating")
	} else {
		t.failIfLasting(f.err, f.Failures)
	}
}

// preconditions returns a digest that changes when a failed write is worth another try: when the object has changed in more
// than its status, or when the namespace that it lacked has.
func (w writer) preconditions(ctx context.Context, t *target, err error) string {
	if w.dryRun() {
		// No time passes in a dry run, and nothing but its own writes can help.
		return strconv.Itoa(w.Spoke.Overlay().Writes())
	}
	subject := t.Live
	if t.Key.Namespace != "" && (apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)) {
		namespace := spoke.Ref{Key: t.Key.NamespaceKey(), Version: "v1"}
		w.also = append(w.also, namespace)
		subject, _ = w.Spoke.Peek(ctx, namespace)
	}
	if subject == nil {
		return ""
	}
	stable := maps.Clone(subject.Object)
	delete(stable, "status")
	var owners []string
	for _, entry := range subject.GetManagedFields() {
		if entry.Subresource != "status" && entry.FieldsV1 != nil {
			owners = append(owners, entry.Manager+entry.FieldsV1.GetRawString())
		}
	}
	stable["metadata"] = []any{subject.GetUID(), subject.GetLabels(), subject.GetAnnotations(), owners}
	text, _ := json.Marshal(stable) // it came from JSON
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// recordIntent makes sure that the saved inventory covers a write that gives the object this work as an
// owner. The first one covers all that the work lacks, which saves a request for each.
func (w writer) recordIntent(ctx context.Context, t *target) error {
	item, listed := w.pending.Saved.Items[t.Key]
	if listed && (item.UID == "" || t.Live != nil && item.UID == t.Live.GetUID()) {
		return nil
	}
	w.pending.Items[t.Key] = inventory.Item{Version: t.ref.Version}
	for key, other := range w.byKey {
		if _, listed := w.pending.Items[key]; !listed && other.claimed && other.mayExist && other.role == order.Apply {
			w.pending.Items[key] = inventory.Item{Version: other.ref.Version}
		}
	}
	if err := w.pending.Save(ctx); err != nil {
		return bookkeepingError{err}
	}
	return nil
}
