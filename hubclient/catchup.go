package hubclient

import (
	"context"
	"errors"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// arrivals numbers the generations and labels of works as they arrive, to order them against the lists of the sets.
type arrivals struct {
	mu     sync.Mutex
	byName map[string]arrival
	last   uint64
	// listed is the last arrival that the latest list came after, and listing says that another list is under way.
	listed  uint64
	listing bool
	// failure is why the latest list that has ended got no answer.
	failure error
}

type arrival struct {
	uid        types.UID
	generation int64
	labels     map[string]string
	number     uint64
}

// see takes in a work as it is now, or nil if it is gone.
func (a *arrivals) see(name string, work *workv1.ManifestWork) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if work == nil {
		delete(a.byName, name)
		return
	}
	if known := a.byName[name]; known.uid != work.UID || known.generation != work.Generation || !maps.Equal(known.labels, work.Labels) {
		a.last++
		a.byName[name] = arrival{uid: work.UID, generation: work.Generation, labels: work.Labels, number: a.last}
	}
}

// beginList returns a nil end if no list is to be sent: the latest one came after the work, or another is under way.
// In the second case it returns the failure of the one before that.
func (a *arrivals) beginList(work *workv1.ManifestWork) (caughtUp bool, end func(failure error), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, covers := a.byName[work.Name], a.last
	if known.uid == work.UID && known.generation >= work.Generation && maps.Equal(known.labels, work.Labels) && known.number <= a.listed {
		return true, nil, nil
	}
	if a.listing {
		return false, nil, a.failure
	}
	a.listing = true
	return false, func(failure error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.listing, a.failure = false, failure
		if failure == nil {
			a.listed = covers
		}
	}, nil
}

// Arrivals counts the works that have arrived or changed. It grows during a list too.
func (h *Hub) Arrivals() uint64 {
	h.arrivals.mu.Lock()
	defer h.arrivals.mu.Unlock()
	return h.arrivals.last
}

// CatchUpSets makes Sets at least as new as a work's generation and labels, which arrive on another watch. One list serves all that
// have arrived by then. While another caller's is under way it returns false, with the error of the last list if that failed.
func (h *Hub) CatchUpSets(ctx context.Context, work *workv1.ManifestWork) (done bool, err error) {
	caughtUp, end, err := h.arrivals.beginList(work)
	if end == nil {
		return caughtUp, err
	}
	// The next list must be possible after a panic too.
	failure := errors.New("the list of the hub's OverrideSets was cut short")
	defer func() { end(failure) }()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch err := h.sets.Refresh(ctx); {
	case err == nil:
		// If the watch was refused, the right has been granted since.
		h.sets.Recheck()
	case !mirror.Refused(err):
		failure = &UnreadableError{What: "the hub's OverrideSets", Err: err}
		return false, failure
	}
	failure = nil
	return true, nil
}
