package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Input is all that is known about one work after an apply pass.
type Input struct {
	Generation int64
	// Previous is the status on the hub.
	Previous workv1.ManifestWorkStatus
	// Memory is what the last verdict asked to have remembered, after Begin.
	Memory           Memory
	Now              time.Time
	ProgressDeadline time.Duration
	// MaxStatusBytes is the room that the rest of the work leaves for its status, as JSON. Zero, or more
	// than DefaultMaxStatusBytes, means that. The work's own conditions are kept even if there is no room.
	MaxStatusBytes int

	Objects []Object
	Entries []Entry
	// Hold is set when the work could not be rendered. Objects are then those of Previous, Untouched.
	Hold *Hold
	// Wait is set while the revision waits for a dependency, a wave or a hook. With a Hold, the work is held for
	// something that a dependency may bring.
	Wait *Wait
	// StepBegan is when the work's present wave or hook began, if it has those. Each has the whole deadline.
	StepBegan time.Time
	// Frozen says that the work, or a manifest of it, changed after it was Complete.
	Frozen bool
	// Overrides becomes the OverridesApplied condition; nil leaves that out.
	Overrides *Overrides
	// NeedsApproval keeps a healthy revision from success until Previous has Approved=True for the Generation.
	NeedsApproval bool
	// Rollback is set for a revision that has been rolled back, or that has failed and can't be.
	Rollback *Rollback
	// Unstored says why the revision can't be stored on the spoke, if it can't.
	Unstored string
	// OthersWindow says that the Assessments that are Paused wait for the window of a work which this one's sets patch.
	OthersWindow bool
	// Assessments are of what the work depends on besides its own objects: a pool to retire,
	// or the objects that its sets patch in other works.
	Assessments []Assessment
	// Drifts are those of objects that the work has dropped.
	Drifts []Drift
}

// Hold says why a work's objects are left as they are.
type Hold struct {
	Message string
	// Waiting holds are expected to pass, like a required set that hasn't arrived. They count as
	// progress until the deadline.
	Waiting bool
}

// Wait says what keeps a revision from going on.
type Wait struct {
	// Reason replaces that of the Progressing condition, if it is set.
	Reason, Message string
	// Failed says that waiting won't help.
	Failed bool
	// Paused says that the wait uses up none of the deadline.
	Paused bool
}

// Rollback becomes the RolledBack condition.
type Rollback struct {
	// Cause is the revision's first failure. It is empty if the rollback was refused.
	Cause   string
	Message string
}

// Overrides says what override sets did to a work.
type Overrides struct {
	Applied         bool
	Reason, Message string
}

// Outcome is what the apply pass did about an object.
type Outcome int

const (
	// Applied objects are on the cluster in this revision. ReadOnly ones always count as Applied.
	Applied Outcome = iota
	// Failed objects could not be applied.
	Failed
	// Waiting objects will be applied once something passes: a pause, a deletion, another work's write.
	Waiting
	// Outranked objects are those that a work of a lower tier wins.
	Outranked
	// Tied objects are those that a work of the same tier wins with other content.
	Tied
	// Untouched objects were only looked at, because the work is held or frozen.
	Untouched
	// Deferred objects are left as they are until the revision reaches them.
	Deferred
	// Skipped objects are hooks that aren't running. They needn't exist.
	Skipped
)

// Blocks reports whether the outcome keeps the work from being Applied.
func (o Outcome) Blocks() bool { return o == Failed || o == Waiting || o == Tied }

// Object is one of a work's objects, with what is on the cluster.
type Object struct {
	Key  manifest.Key
	Meta workv1.ManifestResourceMeta
	// Bundled objects are listed only when they have trouble, feedback or rules.
	Bundled        bool
	FeedbackRules  []workv1.FeedbackRule
	ConditionRules []workv1.ConditionRule

	Outcome Outcome
	// Reason overrides AppliedManifestFailed as the reason of a Failed object.
	Reason string
	// Message explains any Outcome but Applied and Untouched, and names the object.
	Message string
	// Awaits names what a Failed object lacks, if that may be about to arrive: its kind, its namespace or a webhook.
	// The object counts as Waiting for as long as the Judge's patience.
	Awaits string
	// Drift is set while the object is paused or contested.
	Drift *Drift
	// Dropped are the paths of stated fields that the API server dropped because it doesn't know them.
	// They make an Applied object Degraded, whatever its status and its rules say.
	Dropped []string

	// Live is at least as new as the last write. It is nil if the object is absent or can't be read.
	Live *unstructured.Unstructured
	// ReadErr is set when it is not known whether the object exists.
	ReadErr error
	// Remembered says that Live is a finished Job that its TTL removed, rebuilt from its recorded outcome.
	Remembered bool
	// Unproven says that Live is the result of a dry run, which is taken to become healthy.
	Unproven bool
	// HasStatus says that the object's resource has a status subresource.
	HasStatus bool
	// Probe is the result of the latest ProbeRequest about this object.
	Probe *ProbeResult
}

// Drift becomes the Drifted condition.
type Drift struct {
	Reason, Message string
}

// Entry is a manifest that is consumed rather than applied: a Bundle, a carried set, an omitted manifest.
type Entry struct {
	Meta workv1.ManifestResourceMeta
	Note string
	// Yields are the Objects that must exist for the entry to count as Available.
	Yields []manifest.Key
}

// State is the health of an object or a work.
type State int

// The states, from best to worst.
const (
	Healthy State = iota
	// Paused is progress that an admin has put off. It uses up none of the deadline.
	Paused
	Progressing
	Degraded
)

// Assessment is a state with its explanation.
type Assessment struct {
	State   State
	Message string
}

// forWindow reports whether the wait is for a window, so that nothing of the revision is applied.
func (w *Wait) forWindow() bool { return w != nil && w.Reason == v1alpha1.ReasonWaitingForWindow }

// ForAnyWindow reports whether the wait is for the work's own window, or for a dependency that waits for one.
func (w *Wait) ForAnyWindow() bool {
	return w.forWindow() || w != nil && w.Paused && w.Reason == v1alpha1.ReasonWaitingForDependency
}

// Verdict is the judgement of one work.
type Verdict struct {
	Status workv1.ManifestWorkStatus
	// Memory must be stored, and handed back as Input.Memory.
	Memory Memory
	// Objects has the health of each object, which takes its Outcome into account.
	Objects map[manifest.Key]Assessment
	// Failure is the message of the Degraded condition, and empty without one. Overdue says that the work is past its deadline.
	Failure string
	Overdue bool
	// Probes must be run, and the work judged again with their results, before using this verdict.
	Probes []ProbeRequest
	// After is when the verdict may change with nothing but time passing. Zero means never.
	After time.Duration
}
