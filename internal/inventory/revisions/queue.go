package revisions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/panics"
)

const (
	// writeDelay lets a revision that is healthy at once be stored with one write, and applying go first.
	writeDelay = 500 * time.Millisecond
	writers    = 4

	firstRetry, lastRetry = 500 * time.Millisecond, 5 * time.Minute
	// quietFailures is how often a write may fail, other than by a refusal, before the work says so.
	quietFailures = 3
	// flushTimeout is how long a stopping agent spends on what it has yet to store.
	flushTimeout = 3 * time.Second
)

// State says how the storing of a work's revision stands. The zero value says that it is stored.
type State struct {
	// Pending says that the revision has yet to be written, and Err why that has failed so far.
	Pending bool
	Err     error
}

// backlog is what has yet to be written for a work: its latest revision, after the last healthy one if that is another.
type backlog struct {
	entries []*Entry
	err     error
}

// Keep has a revision stored as the last applied one. It sends no request.
func (s *Store) Keep(entry Entry) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.queued[entry.Work]
	if stored := s.index[entry.Owner.UID]; waiting == nil && stored != nil && stored.has(entry.ID, entry.Healthy) {
		return State{}
	}
	if waiting == nil {
		waiting = &backlog{}
		s.queued[entry.Work] = waiting
	}
	if waiting.add(&entry) {
		s.queue.AddAfter(entry.Work, writeDelay)
	}
	return State{Pending: true, Err: waiting.err}
}

// add reports whether the entry is news.
func (b *backlog) add(entry *Entry) bool {
	if len(b.entries) > 0 {
		last := b.entries[len(b.entries)-1]
		if last.ID == entry.ID && last.Owner.UID == entry.Owner.UID && (last.Healthy || !entry.Healthy) {
			return false
		}
	}
	b.entries = append(slices.DeleteFunc(b.entries, func(earlier *Entry) bool {
		return !earlier.Healthy || entry.Healthy || earlier.Owner.UID != entry.Owner.UID
	}), entry)
	return true
}

// unwritten returns the latest entry of an AppliedManifestWork that waits to be written, among the healthy ones if so asked.
func (s *Store) unwritten(owner types.UID, healthy bool) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiting := range s.queued {
		for _, entry := range slices.Backward(waiting.entries) {
			if entry.Owner.UID == owner && (entry.Healthy || !healthy) {
				return entry
			}
		}
	}
	return nil
}

// Failing counts the works whose revisions can't be stored.
func (s *Store) Failing() (works int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiting := range s.queued {
		if waiting.err != nil {
			works++
		}
	}
	return works
}

// Run writes until the context ends, and then spends a moment on what is left.
func (s *Store) Run(ctx context.Context) {
	_, _ = s.open(ctx) // each write tries again, and reports the failure
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for s.writeNext(ctx) {
			}
		})
	}
	<-ctx.Done()
	s.queue.ShutDown()
	running.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	s.mu.Lock()
	left := maps.Clone(s.queued)
	maps.DeleteFunc(left, func(_ string, waiting *backlog) bool { return waiting.err != nil })
	s.mu.Unlock()
	for work := range left {
		_ = s.write(ctx, work) // the next start finds what is missing
	}
}

func (s *Store) writeNext(ctx context.Context) (more bool) {
	work, stopped := s.queue.Get()
	if stopped || ctx.Err() != nil {
		return false
	}
	defer s.queue.Done(work)
	err := panics.Catch(func() error { return s.write(ctx, work) })
	if err == nil {
		s.queue.Forget(work)
		return true
	}
	refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
	if ctx.Err() == nil && (refused || s.queue.NumRequeues(work) >= quietFailures) {
		s.fail(work, err)
	}
	s.queue.AddRateLimited(work)
	return true
}

func (s *Store) write(ctx context.Context, work string) error {
	for entry := s.next(work, nil); entry != nil; entry = s.next(work, entry) {
		secrets, err := s.open(ctx)
		if err != nil {
			return err
		}
		found := s.slotsOf(entry.Owner.UID)
		if found.has(entry.ID, entry.Healthy) {
			continue
		}
		found.work = work
		err = secrets.write(ctx, &found, *entry)
		s.mu.Lock()
		if s.queued[work] != nil {
			s.index[entry.Owner.UID] = &found
		}
		s.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// next drops the entry that has been written, if any, and returns the one that is due.
func (s *Store) next(work string, written *Entry) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.queued[work]
	if waiting == nil {
		return nil
	}
	waiting.entries = slices.DeleteFunc(waiting.entries, func(entry *Entry) bool { return entry == written })
	if len(waiting.entries) > 0 {
		return waiting.entries[0]
	}
	delete(s.queued, work)
	if waiting.err != nil || written != nil && written.Reported {
		s.config.Changed(work)
	}
	return nil
}

// fail keeps the first cause, so that a message which differs each time costs no status writes.
func (s *Store) fail(work string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.queued[work]
	if waiting == nil || waiting.err != nil && apierrors.ReasonForError(waiting.err) == apierrors.ReasonForError(cause) {
		return
	}
	waiting.err = fmt.Errorf("the revision can't be stored in a Secret on the cluster: %w", cause)
	s.config.Log.Info("Cannot store a revision", "work", work, "cause", cause.Error())
	s.config.Changed(work)
}
