// Package health turns what is known about a work's objects into the work's status: its conditions,
// which gate the hub's rollout, and its feedback. It does no I/O and is told the time.
package health

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health/feedback"
	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/health/rules"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// The defaults of Options.
const (
	DefaultPatience    = time.Minute
	DefaultStatusGrace = 15 * time.Second
)

// Options tune a Judge. A zero length or duration means its default.
type Options struct {
	// RawFeedback allows feedback values that are JSON, of at most MaxRawLength bytes.
	RawFeedback  bool
	MaxRawLength int
	// Patience is how long a fault that may pass by itself lasts before it is Degraded: stuck pods, lost availability,
	// a custom resource's passing state, or what an object awaits. The intervals between probes scale with it.
	Patience time.Duration
	// StatusGrace is how long a custom resource has to report a status.
	StatusGrace time.Duration
}

// Judge judges works. It is safe for concurrent use.
type Judge struct {
	patience, statusGrace time.Duration
	feedback              feedback.Reader
	rules                 *rules.Evaluator
	catalog               kinds.Catalog
}

// New returns a Judge.
func New(options Options) *Judge {
	return &Judge{
		patience:    cmp.Or(options.Patience, DefaultPatience),
		statusGrace: cmp.Or(options.StatusGrace, DefaultStatusGrace),
		feedback:    feedback.Reader{Raw: options.RawFeedback, MaxRawLength: options.MaxRawLength},
		rules:       rules.NewEvaluator(),
	}
}

// Work judges one work. It changes nothing in its input, though the verdict may share parts of Previous.
func (j *Judge) Work(in Input) Verdict {
	p := j.start(in)
	p.markAwaited()
	rows := p.rows()
	p.keepLastOutcomes(rows)
	p.read(rows)
	p.startClock(rows)
	assessor := &assessor{pass: p, lastRecords: p.unpack(p.Memory.Records), records: map[recordKey]record{}}
	writer := newRowWriter(p, assessor)
	objects := make(map[manifest.Key]Assessment, len(in.Objects))
	for _, row := range rows {
		if row.object == nil {
			continue
		}
		writer.describeObject(row)
		if other, found := objects[row.object.Key]; !found || row.health.State > other.State {
			objects[row.object.Key] = row.health
		}
	}
	writer.describeEntries(rows)

	overall := p.overall(rows)
	assessor.remember(overall.State, rows)
	var failure string
	if overall.State == Degraded {
		failure = overall.Message
	}
	return Verdict{
		Failure: failure, Overdue: !p.Now.Before(p.deadline()),
		Status:  (&workWriter{p}).status(overall, rows),
		Memory:  p.Memory,
		Objects: objects,
		Probes:  assessor.probes,
		After:   p.after,
	}
}

// RolledOut reports whether a workload is fully healthy on its current spec.
func RolledOut(live *unstructured.Unstructured) bool {
	return live != nil && kinds.Read(live, time.Time{}).Phase == kinds.Ready
}

// JobOutcome reports whether a Job has ended, whether it failed, and the reason that it gives.
func JobOutcome(live *unstructured.Unstructured) (finished, failed bool, reason string) {
	if live == nil {
		return false, false, ""
	}
	return kinds.JobOutcome(live)
}

// pass is what the stages of one judgement share: the input, the revision's past, and the time.
type pass struct {
	*Judge
	Input

	// stamp is Now, as precise as a condition can hold it.
	stamp metav1.Time
	// reported is the work's Progressing condition on the hub, if it was written about this revision.
	reported *metav1.Condition
	// succeeded says that this revision has been healthy, and regressed that it has been unhealthy since.
	succeeded, regressed bool
	// progresses says that something is under way which isn't paused.
	progresses bool
	// since is when the progress deadline started to run, or starts to if anything is progressing.
	since time.Time
	// after is when the verdict may change with nothing but time passing.
	after time.Duration
	// lastFaults and faults say since when each object has had a fault that may pass, before and after this judgement.
	lastFaults, faults map[recordKey]record
}

func (j *Judge) start(in Input) *pass {
	in.ProgressDeadline = cmp.Or(in.ProgressDeadline, v1alpha1.DefaultProgressDeadline)
	in.Memory = Begin(in.Memory, in.Memory.Revision, in.Previous, in.Now)
	p := &pass{Judge: j, Input: in, stamp: metav1.Unix(in.Now.Unix(), 0)}
	progressing := meta.FindStatusCondition(in.Previous.Conditions, workv1.WorkProgressing)
	if progressing != nil && progressing.ObservedGeneration == in.Generation && in.Memory.describes(progressing.LastTransitionTime.Time, in.Now) {
		p.reported = progressing
	}
	p.succeeded = in.Memory.Succeeded || p.reported != nil && p.reported.Status == metav1.ConditionFalse
	p.regressed = p.succeeded && in.Memory.Restarted != 0
	p.lastFaults, p.faults = p.unpack(in.Memory.Faults), map[recordKey]record{}
	return p
}

// read notes what each live object says about itself.
func (p *pass) read(rows []*row) {
	for _, r := range rows {
		if r.object != nil && r.object.exists() {
			r.reading = p.catalog.Read(withoutQuotes(r.object.Live), p.Now)
		}
	}
}

// hasReached reports whether the moment has come. If it hasn't, the verdict lasts only until then.
func (p *pass) hasReached(moment time.Time) bool {
	wait := moment.Sub(p.Now)
	if wait > 0 && (p.after == 0 || wait < p.after) {
		p.after = wait
	}
	return wait <= 0
}

func (p *pass) empty() bool { return len(p.Objects)+len(p.Entries) == 0 }

func (p *pass) deadline() time.Time { return p.since.Add(p.ProgressDeadline) }

// withDeadline turns progress that has lasted too long into failure.
func (p *pass) withDeadline(assessment Assessment) Assessment {
	if assessment.State == Progressing && p.hasReached(p.deadline()) {
		return Assessment{Degraded, assessment.Message + " (past the progress deadline of " + p.ProgressDeadline.String() + ")"}
	}
	return assessment
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
