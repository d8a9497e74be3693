package health

import (
	"fmt"
	"time"

	"github.com/bespoke-agent/bespoke/health/kinds"
)

// builtIn judges a live object in the light of its past, and of what has been answered about it.
func (p *pass) builtIn(r *row, reading kinds.Reading) Concern {
	o := r.object
	switch {
	case reading.Replicas != nil || reading.HasPods:
		return p.workload(r, reading)
	case reading.Unbound:
		return p.claim(o, reading)
	case reading.Phase == kinds.Ready && o.HasStatus && kinds.Custom(o.Live) && p.mayYetReport(o):
		return o.concern(Progressing, "its controller has not reported yet")
	}
	return o.concern(stateOf(reading.Phase), reading.Detail)
}

func stateOf(phase kinds.Phase) State {
	switch phase {
	case kinds.Ready:
		return Healthy
	case kinds.Pending:
		return Progressing
	}
	return Degraded
}

// concern puts the object's name to a state.
func (o *Object) concern(state State, detail string) Concern {
	if state == Healthy {
		return Concern{}
	}
	return Concern{state, o.Name() + ": " + detail}
}

// Name gives the object as messages show it, also if its kind is unknown.
func (o *Object) Name() string {
	key := o.Key
	if key.Resource == "" {
		key.Resource = o.Meta.Kind
	}
	return key.String()
}

// mayYetReport reports whether a custom resource's controller is still within its time to react.
func (p *pass) mayYetReport(o *Object) bool {
	var written time.Time
	if kinds.Silent(o.Live) {
		written = o.Live.GetCreationTimestamp().Time
		if written.IsZero() {
			written = p.Memory.began()
		}
	}
	if !p.succeeded {
		written = later(written, kinds.UnansweredSince(o.Live))
	}
	// The server cuts its times down to the second.
	return !p.reached(written.Add(time.Second + p.statusGrace))
}

func (p *pass) claim(o *Object, reading kinds.Reading) Concern {
	subject := subjectOf(o)
	inquiry := p.newInquiry(o, subject, p.since)
	answer := inquiry.answer()
	if p.recalled[subject].standing == awaitsConsumer || answer != nil && answer.AwaitsConsumer {
		p.records[subject] = record{standing: awaitsConsumer}
		return Concern{}
	}
	inquiry.urgent = true
	if answer != nil && answer.Err != nil {
		// The event that tells may be only a moment away.
		inquiry.shortest /= 8
		reading.Detail += "; " + answer.Err.Error()
	}
	inquiry.deadlines = []time.Time{p.deadline()}
	p.inquire(inquiry)
	return o.concern(Progressing, reading.Detail)
}

// workload judges something that runs pods, or a Pod.
func (p *pass) workload(r *row, reading kinds.Reading) Concern {
	o, replicas := r.object, reading.Replicas
	subject := subjectOf(o)
	if reading.Phase == kinds.Ready {
		if o.Outcome == Applied {
			p.records[subject] = record{standing: whole, size: replicas.Want}
		}
		return Concern{}
	}
	if past, rolledOut := p.recalled[subject]; rolledOut && replicas != nil && reading.Phase == kinds.Pending && !replicas.Outdated {
		return p.afterRollout(r, subject, past, reading)
	}

	// A Deployment can carry the failure of its last spec into the first status of the next.
	inherited := !reading.FailedAt.IsZero() && reading.FailedAt.Unix() < p.Memory.began().Unix()
	if inherited && !p.reached(p.Memory.began().Add(p.patience)) {
		reading.Phase = kinds.Pending
	}
	inquiry := p.newInquiry(o, subject, p.since)
	inquiry.urgent = reading.Phase == kinds.Failed
	inquiry.deadlines = []time.Time{p.deadline()}
	return p.withPods(r, inquiry, reading, stateOf(reading.Phase))
}

// afterRollout judges a workload that was whole on this template and now isn't. Growing and moving
// are a workload's ordinary life, and must not disturb a rollout; dying must.
func (p *pass) afterRollout(r *row, subject subject, past record, reading kinds.Reading) Concern {
	replicas := reading.Replicas
	present := record{size: min(past.size, replicas.Want)}
	switch {
	case replicas.BelowMinimum(present.size):
		present.standing = belowMinimum
	case replicas.Available < replicas.Want:
		present.standing = short
	default:
		p.records[subject] = present
		return Concern{}
	}
	present.since = past.since
	if present.standing != past.standing {
		present.since = time.UnixMilli(p.Now.UnixMilli())
	}
	p.records[subject] = present

	inquiry := p.newInquiry(r.object, subject, present.since)
	if reading.HasPods {
		reading.Detail = fmt.Sprintf("%d of %d pods are available", replicas.Available, replicas.Want)
	}
	if present.standing == short {
		return p.withPods(r, inquiry, reading, Healthy)
	}

	// A small Deployment is below its minimum whenever one pod moves. Only the pods can tell that from a death.
	inquiry.urgent = replicas.Available > 0 && replicas.Available == present.size-1
	moving := inquiry.urgent && inquiry.current() && inquiry.answer().Viable >= present.size
	limit := present.since.Add(p.patience)
	inquiry.deadlines = []time.Time{limit, p.deadline()}
	state := Progressing
	late := p.reached(limit)
	switch {
	case moving && !late:
		state = Healthy
	case !moving && late:
		state = Degraded
	}
	reading.Detail = "it lost its minimum availability: " + reading.Detail
	return p.withPods(r, inquiry, reading, state)
}

// withPods adds what the pods say to a workload's own state, and asks about them when that is due.
func (p *pass) withPods(r *row, inquiry *inquiry, reading kinds.Reading, state State) Concern {
	pod, answer := reading.Pod, inquiry.answer()
	if answer != nil {
		pod = answer.Worst
	}
	if isStuck(pod) {
		limit := later(pod.Created, inquiry.since).Add(p.patience)
		inquiry.deadlines = append(inquiry.deadlines, limit)
		state = max(state, Progressing)
		if p.reached(limit) {
			state = Degraded
		}
	}
	// Until the controller has seen the spec, there is no telling which pods are current.
	if reading.HasPods && !reading.Lagging {
		p.inquire(inquiry)
	}

	switch {
	case answer == nil:
	case answer.Err != nil:
		if last, degraded := p.wasDegraded(r); degraded && state != Degraded {
			return last
		}
		reading.Detail += "; " + answer.Err.Error()
	case pod != nil && (pod.Ailment >= kinds.Unschedulable || state == Degraded || !p.Now.Before(p.deadline())):
		reading.Detail += "; pod " + pod.Name + ": " + pod.Detail
	}
	return r.object.concern(state, reading.Detail)
}
