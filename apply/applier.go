// Package apply writes a work's objects to the spoke, and releases those that it no longer has.
package apply

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// Config is what an Applier works with.
type Config struct {
	Spoke     *spoke.Objects
	Kinds     *spoke.Kinds
	Inventory *inventory.Store
	Executors *executor.Checker
	Claims    *tier.Ledger
	Events    record.EventRecorder
	Clock     clock.PassiveClock
	// DataGrace is how long a Namespace or CRD stays after it was dropped from a work.
	DataGrace time.Duration
}

// Applier writes to the spoke. Calls for different works may run at the same time.
type Applier struct {
	Config

	mu       sync.Mutex
	memories map[string]map[manifest.Key]*memory
	locks    objectLocks
}

// New returns an Applier.
func New(config Config) *Applier {
	return &Applier{Config: config, memories: map[string]map[manifest.Key]*memory{}}
}

// Work is a ManifestWork with what it renders to.
type Work struct {
	*workv1.ManifestWork
	// Rendered is nil for a work that is held.
	Rendered *render.Result
	// Revision stands for Rendered, as the planner names it.
	Revision string
	// SeenGenerated is what earlier passes reported as OtherGenerated, as far as Rendered was made after that.
	SeenGenerated map[manifest.Key]string
	// Stage says which of the rendered objects have their turn.
	Stage order.Stage
	// Listed are the objects that the manifests of a held or deleted work name.
	Listed []render.Object
	// Recreating says that only the AppliedManifestWork was deleted, so that the work gets a new one.
	Recreating bool
	// OrphanAll orphans every object, whatever the work's policy.
	OrphanAll bool
	// Predecessors are the AppliedManifestWorks whose objects the work is taking over, because the hub replaced
	// their works with it while the cluster was away. Successor is set for one of those, as it is evicted.
	Predecessors []*inventory.AppliedWork
	Successor    *inventory.AppliedWork
}

// Report is what a pass did and found.
type Report struct {
	Objects     []health.Object
	Assessments []health.Assessment
	// Drifts are those of objects that the work has dropped.
	Drifts []health.Drift
	// ObjectAssessments are those that belong to a rendered object.
	ObjectAssessments map[manifest.Key]health.Assessment
	// Hooks has the results of the hooks that had their turn, by their index among the rendered objects.
	Hooks map[int]order.Result
	// AwaitsOthers says that a release has got as far as a Namespace or CRD that waits for other works' objects.
	AwaitsOthers bool
	// Kept names an object that was released, and not deleted.
	Kept string
	// Frozen says that a change wasn't applied because the work or its manifest is Complete.
	Frozen bool
	// WaitsForRender says that an object waits for another work's render, which is not worth reporting. The
	// ledger wakes the work when that has ended.
	WaitsForRender bool
	// OtherGenerated has a digest for each live object with generated values that its chart's render hasn't seen. The
	// pass has ended early, and the chart must be rendered again.
	OtherGenerated map[manifest.Key]string
	// Blockers say what keeps a release from ending.
	Blockers []string
	// Unanswered tells of a request that has failed for a passing cause, so that the pass has left something undecided.
	Unanswered string
	// Left has a sentence about each object that was left on the cluster.
	Left []string
	// Writes are the times that writing objects took. Repairs undid drift, and Failures did not succeed.
	Writes            []time.Duration
	Repairs, Failures int
	// Permitted are the objects that the work's executor may apply, if it has one, and those whose check got no answer.
	Permitted []manifest.Key
	Requeue   requeue.Schedule
}

// assess keeps the work from success for the sake of an object that counts as applied.
func (r *Report) assess(key manifest.Key, assessment health.Assessment) {
	r.Assessments = append(r.Assessments, assessment)
	r.attribute(key, assessment)
}

func (r *Report) attribute(key manifest.Key, assessment health.Assessment) {
	if r.ObjectAssessments == nil {
		r.ObjectAssessments = map[manifest.Key]health.Assessment{}
	}
	if assessment.State > r.ObjectAssessments[key].State {
		r.ObjectAssessments[key] = assessment
	}
}

// Forget drops what is remembered about a work that is gone.
func (a *Applier) Forget(work string) {
	a.forget(work, work)
	a.EndRepair(work)
}

func (a *Applier) forget(work, memoryKey string) {
	a.Spoke.Follow(spoke.Follower{Work: work, For: memoryKey}, nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.memories, memoryKey)
}

func (a *Applier) event(object *unstructured.Unstructured, kind, reason, format string, args ...any) {
	a.Events.Eventf(&corev1.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}, kind, reason, format, args...)
}
