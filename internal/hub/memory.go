package hub

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// firstRefusalWait doubles with each refusal of a cluster's work, up to longestRetry.
const firstRefusalWait = time.Second

// memory is what one pass over a set leaves to the next. Losing it costs some requests, and nothing else.
type memory struct {
	// mu is for the writers within a pass. Passes over one set never overlap.
	mu       sync.Mutex
	revision string
	refusals map[string]rollout.Refusal
	waits    map[string]time.Duration
	// doubts are the works to read from the server before the next plan.
	doubts  sets.Set[types.NamespacedName]
	soaking sets.Set[string]

	reported, undecided time.Time
	announced           string
}

func (m *memory) follow(revision string) {
	if m.revision != revision {
		m.revision, m.refusals, m.waits = revision, map[string]rollout.Refusal{}, map[string]time.Duration{}
	}
}

func (m *memory) doubt(work types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.doubts.Insert(work)
}

// doubtSoaked doubts the works whose soak has just ended, and reports whether there are any. No event
// marks that moment, so a watch that has silently stalled would otherwise vouch for a canary.
func (m *memory) doubtSoaked(plan *rollout.Plan) bool {
	soaking := sets.New[string]()
	for _, planned := range plan.Placements {
		for _, group := range planned.Groups {
			for _, c := range group.Clusters {
				if c.State == rollout.Soaking {
					soaking.Insert(planned.Name + "/" + c.Name)
				} else if c.State == rollout.Succeeded && len(m.soaking) > 0 && m.soaking.Has(planned.Name+"/"+c.Name) {
					m.doubts.Insert(nameOf(c.Work))
				}
			}
		}
	}
	m.soaking = soaking
	return len(m.doubts) > 0
}

func (m *memory) refuse(cluster string, refusal rollout.Refusal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits[cluster] = min(max(2*m.waits[cluster], firstRefusalWait), longestRetry)
	refusal.RetryAt = time.Now().Add(m.waits[cluster])
	m.refusals[cluster] = refusal
}

func (m *memory) accept(cluster string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.refusals, cluster)
	delete(m.waits, cluster)
}
