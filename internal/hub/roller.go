package hub

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// roller carries out the plans of ManifestWorkReplicaSets.
type roller struct {
	*store
	log            logr.Logger
	metrics        *metrics
	departureGrace time.Duration

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

func newRoller(s *store, log logr.Logger, metrics *metrics, departureGrace time.Duration) *roller {
	return &roller{store: s, log: log, metrics: metrics, departureGrace: departureGrace, memories: map[types.NamespacedName]*memory{}}
}

func (r *roller) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	set, presence := r.sets.Get(name)
	if presence == mirror.Absent {
		r.forget(name)
	}
	if presence != mirror.Present || r.sets.Err() != nil || r.works.Err() != nil {
		return time.Time{}, nil //nolint:nilerr // The mirror has logged it, and queues every set once it recovers.
	}
	p := &pass{roller: r, set: set, memory: r.recall(set)}
	if err := p.resolveDoubts(ctx); err != nil {
		return time.Time{}, err
	}
	if set.DeletionTimestamp != nil {
		r.metrics.forget(name)
		return p.finalize(ctx)
	}
	return p.roll(ctx)
}

func (r *roller) recall(set *replicaSet) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.memories[nameOf(set)]
	if m == nil {
		m = &memory{doubts: sets.New[types.NamespacedName]()}
		r.memories[nameOf(set)] = m
	}
	m.follow(set.Revision)
	return m
}

func (r *roller) forget(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, name)
	r.metrics.forget(name)
}
