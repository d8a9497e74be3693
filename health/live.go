package health

import (
	"fmt"
	"time"

	"github.com/bespoke-agent/bespoke/health/kinds"
)

// builtIn judges a live object by its kind, its record and its latest probe.
func (a *assessor) builtIn(r *row, reading kinds.Reading) Assessment {
	o := r.object
	switch {
	case reading.Replicas != nil || reading.HasPods:
		return a.workload(r, reading)
	case reading.Unbound:
		return a.claim(o, reading)
	case reading.Phase == kinds.Ready && reading.Undated && o.HasStatus && a.mayYetReport(o):
		return o.assessment(Progressing, "its controller has not reported yet")
	case reading.Phase == kinds.Failing:
		lasted := a.noteFault(faultKeyOf(o, inStatus))
		if !lasted {
			reading.Phase = kinds.Pending
		}
	case reading.Phase == kinds.Failed && reading.Undated && a.mayBeInherited(kinds.StatusWritten(o.Live)):
		reading.Phase = kinds.Pending
	}
	return o.assessment(stateOf(reading.Phase), reading.Detail)
}

func stateOf(phase kinds.Phase) State {
	switch phase {
	case kinds.Ready:
		return Healthy
	case kinds.Paused:
		return Paused
	case kinds.Pending:
		return Progressing
	}
	return Degraded
}

// assessment returns a state with a message that names the object.
func (o *Object) assessment(state State, detail string) Assessment {
	if state == Healthy {
		return Assessment{}
	}
	return Assessment{state, o.Name() + ": " + detail}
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
func (a *assessor) mayYetReport(o *Object) bool {
	var written time.Time
	if kinds.Silent(o.Live) {
		written = o.Live.GetCreationTimestamp().Time
		if written.IsZero() {
			written = a.Memory.began()
		}
	}
	if !a.succeeded && o.Live.GetGeneration() > 1 {
		if asked := kinds.SpecWritten(o.Live); asked.After(unlessFuture(kinds.StatusWritten(o.Live), a.Now, time.Time{})) {
			written = later(written, asked)
		}
	}
	written = unlessFuture(written, a.Now, a.Memory.began())
	// The server cuts its times down to the second.
	return !a.hasReached(written.Add(time.Second + a.statusGrace))
}

// mayBeInherited reports whether a failure dates from before the revision, which still has time to put it right.
func (a *assessor) mayBeInherited(failedAt time.Time) bool {
	began := later(a.Memory.began(), a.StepBegan)
	inherited := !failedAt.IsZero() && failedAt.Unix() < began.Unix() || isFuture(failedAt, a.Now)
	return inherited && !a.hasReached(began.Add(a.patience))
}

func (a *assessor) claim(o *Object, reading kinds.Reading) Assessment {
	key := recordKeyOf(o)
	schedule := a.newProbeSchedule(o, key, a.since)
	result := schedule.result()
	if a.lastRecords[key].readiness == awaitsConsumer || result != nil && result.AwaitsConsumer {
		a.records[key] = record{readiness: awaitsConsumer}
		return Assessment{}
	}
	schedule.urgent = true
	if result != nil && result.Err != nil {
		// The event that says why the claim waits may come soon, so the next probe does too.
		schedule.shortest /= 8
		reading.Detail += "; " + o.probeFailure(result.Err)
	}
	schedule.deadlines = []time.Time{a.deadline()}
	a.requestProbe(schedule)
	return o.assessment(Progressing, reading.Detail)
}

// workload judges something that runs pods, or a Pod.
func (a *assessor) workload(r *row, reading kinds.Reading) Assessment {
	o, replicas := r.object, reading.Replicas
	key := recordKeyOf(o)
	if reading.Phase == kinds.Ready {
		if o.Outcome == Applied {
			a.records[key] = record{readiness: fullyAvailable, size: replicas.Want}
		}
		return Assessment{}
	}
	if past, rolledOut := a.lastRecords[key]; rolledOut && replicas != nil && reading.Phase == kinds.Pending && !replicas.Outdated {
		return a.afterRollout(r, key, past, reading)
	}

	// A Deployment can carry the failure of its last spec into the first status of the next.
	if a.mayBeInherited(reading.FailedAt) {
		reading.Phase = kinds.Pending
	}
	schedule := a.newProbeSchedule(o, key, a.since)
	schedule.urgent = reading.Phase == kinds.Failed
	schedule.deadlines = []time.Time{a.deadline()}
	return a.withPods(r, schedule, reading, stateOf(reading.Phase))
}

// afterRollout judges a workload that was fully available on this template and now isn't. Scaling up
// and rescheduling a pod must not disturb a rollout, but failing pods must.
func (a *assessor) afterRollout(r *row, key recordKey, past record, reading kinds.Reading) Assessment {
	replicas := reading.Replicas
	present := record{size: min(past.size, replicas.Want)}
	switch {
	case replicas.BelowMinimum(present.size):
		present.readiness = belowMinimum
	case replicas.Available < replicas.Want:
		present.readiness = partlyAvailable
	default:
		a.records[key] = present
		return Assessment{}
	}
	present.since = past.since
	if present.readiness != past.readiness {
		present.since = time.UnixMilli(a.Now.UnixMilli())
	}
	a.records[key] = present

	schedule := a.newProbeSchedule(r.object, key, present.since)
	if reading.HasPods {
		reading.Detail = fmt.Sprintf("%d of %d pods are available", replicas.Available, replicas.Want)
	}
	if present.readiness == partlyAvailable {
		return a.withPods(r, schedule, reading, Healthy)
	}

	// A small Deployment is below its minimum whenever one pod moves. Only a probe tells that from a failure.
	schedule.urgent = replicas.Available > 0 && replicas.Available == present.size-1
	moving := schedule.urgent && schedule.current() && schedule.result().Viable >= present.size
	limit := present.since.Add(a.patience)
	schedule.deadlines = []time.Time{limit, a.deadline()}
	state := Progressing
	late := a.hasReached(limit)
	switch {
	case moving && !late:
		state = Healthy
	case !moving && late:
		state = Degraded
	}
	reading.Detail = "it lost its minimum availability: " + reading.Detail
	return a.withPods(r, schedule, reading, state)
}

// withPods adds what the pods say to a workload's own state, and requests a probe of them when one is due.
func (a *assessor) withPods(r *row, schedule *probeSchedule, reading kinds.Reading, state State) Assessment {
	pod, result := reading.Pod, schedule.result()
	if result != nil {
		pod = result.Worst
	}
	if isStuck(pod) {
		limit := later(unlessFuture(pod.Created, a.Now, schedule.since), schedule.since).Add(a.patience)
		schedule.deadlines = append(schedule.deadlines, limit)
		state = max(state, Progressing)
		if a.hasReached(limit) {
			state = Degraded
		}
	}
	// Until the controller has seen the spec, there is no telling which pods are current.
	if reading.HasPods && !reading.Lagging {
		a.requestProbe(schedule)
	}

	switch {
	case result == nil:
	case result.Err != nil:
		if last, degraded := a.wasDegraded(r); degraded && state != Degraded {
			return last
		}
		reading.Detail += "; " + r.object.probeFailure(result.Err)
	case pod != nil && (pod.Severity >= kinds.Unschedulable || state == Degraded || !a.Now.Before(a.deadline())):
		reading.Detail += "; pod " + pod.Name + ": " + r.object.podDetail(pod)
	}
	return r.object.assessment(state, reading.Detail)
}
