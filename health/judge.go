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
	// Patience is how long stuck pods or lost availability last before they are Degraded. The intervals
	// between Questions scale with it.
	Patience time.Duration
	// StatusGrace is how long a custom resource has to report a status.
	StatusGrace time.Duration
}

// Judge judges works. It is safe for concurrent use.
type Judge struct {
	patience, statusGrace time.Duration
	feedback              feedback.Reader
	rules                 *rules.Evaluator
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
	rows := p.rows()
	p.keepLastOutcomes(rows)
	p.startClock()
	objects := make(map[manifest.Key]Concern, len(in.Objects))
	for _, row := range rows {
		if row.object == nil {
			continue
		}
		p.describeObject(row)
		if other, found := objects[row.object.Key]; !found || row.fares.State > other.State {
			objects[row.object.Key] = row.fares
		}
	}
	p.describeEntries(rows)

	overall := p.overall(rows)
	p.remember(overall.State, rows)
	return Verdict{
		Status:    p.status(overall, rows),
		Memory:    p.Memory,
		Objects:   objects,
		Questions: p.questions,
		After:     p.after,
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

// pass is one judgement in the making.
type pass struct {
	*Judge
	Input

	// stamp is Now, as precise as a condition can hold it.
	stamp metav1.Time
	// reported is the work's Progressing condition on the hub, if it was written about this revision.
	reported *metav1.Condition
	// succeeded says that this revision has been healthy, and relapsed that it has been unhealthy since.
	succeeded, relapsed bool
	// since is when the progress deadline started to run, or starts to if anything is progressing.
	since time.Time

	recalled  map[subject]record
	records   map[subject]record
	run       *rules.Run
	usable    ruleLists
	reader    *feedback.Run
	questions []Question
	after     time.Duration
}

func (j *Judge) start(in Input) *pass {
	in.ProgressDeadline = cmp.Or(in.ProgressDeadline, v1alpha1.DefaultProgressDeadline)
	in.Memory = Begin(in.Memory, in.Memory.Revision, in.Previous, in.Now)
	p := &pass{
		Judge: j, Input: in, stamp: metav1.Unix(in.Now.Unix(), 0),
		recalled: in.Memory.unpack(), records: map[subject]record{}, reader: j.feedback.Start(), usable: ruleLists{},
	}
	progressing := meta.FindStatusCondition(in.Previous.Conditions, workv1.WorkProgressing)
	if progressing != nil && progressing.ObservedGeneration == in.Generation && progressing.LastTransitionTime.Unix() >= in.Memory.Earliest {
		p.reported = progressing
	}
	p.succeeded = in.Memory.Succeeded || p.reported != nil && p.reported.Status == metav1.ConditionFalse
	p.relapsed = p.succeeded && in.Memory.Restarted != 0

	withRules := 0
	for i := range in.Objects {
		if len(in.Objects[i].ConditionRules) > 0 {
			withRules++
		}
	}
	p.run = j.rules.Start(withRules)
	return p
}

// reached reports whether the moment has come. If it hasn't, the verdict lasts only until then.
func (p *pass) reached(moment time.Time) bool {
	wait := moment.Sub(p.Now)
	if wait > 0 && (p.after == 0 || wait < p.after) {
		p.after = wait
	}
	return wait <= 0
}

func (p *pass) deadline() time.Time { return p.since.Add(p.ProgressDeadline) }

// withDeadline turns progress that has lasted too long into failure.
func (p *pass) withDeadline(concern Concern) Concern {
	if concern.State == Progressing && p.reached(p.deadline()) {
		return Concern{Degraded, concern.Message + " (past the progress deadline of " + p.ProgressDeadline.String() + ")"}
	}
	return concern
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
