package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Question asks for what an object doesn't show: how the pods of a workload's current revision fare,
// or whether a claim waits for its first consumer.
type Question struct {
	Key  manifest.Key
	Live *unstructured.Unstructured

	subject subject
}

// Answer replies to a Question. Start one with Question.Reply.
type Answer struct {
	At time.Time
	// Err says why the rest is unknown.
	Err error

	// Worst is the most telling of the pods that aren't ready.
	Worst *kinds.PodNote
	// Viable counts the pods that are ready or starting.
	Viable int
	// AwaitsConsumer says that the claim won't be bound until a pod uses it.
	AwaitsConsumer bool

	subject         subject
	resourceVersion string
}

// Reply returns an empty answer to the question.
func (q Question) Reply(now time.Time) Answer {
	return Answer{At: now, subject: q.subject, resourceVersion: q.Live.GetResourceVersion()}
}

// inquiry decides when an object is asked about.
type inquiry struct {
	object  *Object
	subject subject
	// since is when the object began to need watching. The gaps between questions grow with its age.
	since time.Time
	// urgent inquiries don't wait, at first or when the object changes.
	urgent bool
	// shortest is the first gap.
	shortest time.Duration
	// deadlines are when the object may become Degraded, which only a fresh answer can explain.
	deadlines []time.Time
}

func (p *pass) newInquiry(o *Object, subject subject, since time.Time) *inquiry {
	return &inquiry{object: o, subject: subject, since: since, shortest: p.patience / 4}
}

// answer returns the latest answer, unless it was about another incarnation or template.
func (q *inquiry) answer() *Answer {
	if answer := q.object.Answer; answer != nil && answer.subject == q.subject {
		return answer
	}
	return nil
}

// current reports whether there is an answer, and the object hasn't changed since.
func (q *inquiry) current() bool {
	return q.answer() != nil && q.answer().resourceVersion == q.object.Live.GetResourceVersion()
}

func (q *inquiry) due() time.Time {
	if q.urgent && !q.current() {
		return time.Time{}
	}
	var asked time.Time
	due := q.since.Add(q.shortest)
	if answer := q.answer(); answer != nil {
		asked = answer.At
		due = asked.Add(max(q.shortest, asked.Sub(q.since)/2))
		if isStuck(answer.Worst) && !q.current() {
			// The workload has moved, so its pods may have recovered.
			due = asked.Add(q.shortest)
		}
	}
	for _, deadline := range q.deadlines {
		if deadline.After(asked) && deadline.Before(due) {
			due = deadline
		}
	}
	return due
}

func (p *pass) inquire(q *inquiry) {
	if q.object.Outcome != Applied || q.object.Remembered || !p.reached(q.due()) {
		return
	}
	p.questions = append(p.questions, Question{Key: q.object.Key, Live: q.object.Live, subject: q.subject})
	// A question can fall due between asking and judging again. It must not be left at that.
	p.reached(p.Now.Add(q.shortest / 4))
}

func isStuck(pod *kinds.PodNote) bool { return pod != nil && pod.Ailment == kinds.Stuck }
