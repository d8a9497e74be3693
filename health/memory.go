package health

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health/kinds"
)

// Memory is what must outlive the agent for deadlines to hold. Storing it costs a write, so it changes
// only when the work's health does.
type Memory struct {
	Revision string
	// Began is when the revision began, in Unix milliseconds.
	Began int64
	// Paused says that an Assessment or an object was Paused when the revision was last judged.
	Paused bool
	// Earliest is the earliest transition time that Progressing may have, in Unix seconds. A condition
	// with an earlier one was written about something else.
	Earliest int64
	// Superseded is the transition time of a Progressing condition that was written about something else, though
	// it isn't before Earliest, because it came from a clock that ran ahead.
	Superseded int64
	// Succeeded says that the revision has been healthy. For one that was so from the start, and has
	// nothing to roll out, only the status says it.
	Succeeded bool
	// Restarted is when the progress deadline started anew, in Unix milliseconds, while it is running.
	Restarted int64
	// Records is what is known of single objects, packed.
	Records string
	// Faults says since when single objects have had a fault that may pass, packed in the same way.
	Faults string
}

// maxAhead is how far a time may lie in the future. Clocks differ a little, and revisions in quick succession each move
// Progressing by a second. A later time came from a clock that ran ahead, and would delay soaks and deadlines.
const maxAhead = 30 * time.Second

func isFuture(moment, now time.Time) bool { return moment.After(now.Add(maxAhead)) }

// unlessFuture replaces a time that came from a clock that ran ahead.
func unlessFuture(moment, now, instead time.Time) time.Time {
	if isFuture(moment, now) {
		return instead
	}
	return moment
}

// Begin starts the memory of a revision, unless m is already that. Store the result before applying.
func Begin(m Memory, revision string, previous workv1.ManifestWorkStatus, now time.Time) Memory {
	var last time.Time
	if progressing := meta.FindStatusCondition(previous.Conditions, workv1.WorkProgressing); progressing != nil {
		last = progressing.LastTransitionTime.Time
	}
	if m.Revision != revision || m.Began == 0 {
		// The last revision's status may have been written even though previous doesn't show it.
		m = Memory{Revision: revision, Began: now.UnixMilli(), Earliest: max(now.Unix(), m.Earliest+1, last.Unix()+1)}
	}
	if isFuture(time.Unix(m.Earliest, 0), now) {
		m.Earliest = now.Unix()
		if last.Unix() >= m.Earliest {
			m.Superseded = last.Unix()
		}
	}
	m.Began = unlessFuture(m.began(), now, now).UnixMilli()
	m.Restarted = unlessFuture(time.UnixMilli(m.Restarted), now, now).UnixMilli()
	return m
}

// describes reports whether a Progressing condition's time shows that it was written about this revision.
func (m Memory) describes(transition, now time.Time) bool {
	return transition.Unix() >= m.Earliest && transition.Unix() != m.Superseded && !isFuture(transition, now)
}

func (m Memory) began() time.Time { return time.UnixMilli(m.Began) }

// startClock decides from when the progress deadline runs: the revision's beginning, the end of its
// last success, or the end of a time in which it was paused or couldn't be applied, and so couldn't progress.
func (p *pass) startClock(rows []*row) {
	paused := p.Wait != nil && p.Wait.Paused || slices.ContainsFunc(p.Assessments, func(assessment Assessment) bool { return assessment.State == Paused }) ||
		slices.ContainsFunc(rows, func(r *row) bool { return r.reading.Phase == kinds.Paused && r.object.Outcome == Applied })
	if p.succeeded && p.Memory.Restarted == 0 || p.unblocked() || p.Memory.Paused && !paused {
		p.Memory.Restarted = p.Now.UnixMilli()
	}
	p.Memory.Paused = paused
	p.since = later(time.UnixMilli(max(p.Memory.Began, p.Memory.Restarted)), p.StepBegan)
}

func (p *pass) unblocked() bool {
	applied := meta.FindStatusCondition(p.Previous.Conditions, workv1.WorkApplied)
	if p.reported == nil || applied == nil || applied.Status != metav1.ConditionFalse || p.Hold != nil || p.Wait.forWindow() || p.empty() {
		return false
	}
	// The hub goes on showing Applied=False until the next status lands. Restart once, not until then.
	blocked := max(applied.LastTransitionTime.Unix(), p.Memory.Earliest)
	return time.UnixMilli(p.Memory.Restarted).Unix() <= blocked &&
		!slices.ContainsFunc(p.Objects, func(o Object) bool { return o.Outcome.Blocks() })
}

// remember brings Memory up to date with the verdict.
func (a *assessor) remember(overall State, rows []*row) {
	rolling, unreadable := false, false
	for _, row := range rows {
		rolling = rolling || row.health.State == Progressing || row.health.State == Paused
		unreadable = unreadable || row.object != nil && row.object.ReadErr != nil
	}
	for key, record := range a.records {
		// Workloads that finish one after another are recorded in one write, after the last.
		if _, known := a.lastRecords[key]; rolling && !known && record.readiness != awaitsConsumer {
			delete(a.records, key)
		}
	}
	if unreadable {
		// Which records are those of the unreadable objects can't be told without reading them.
		for _, key := range slices.Sorted(maps.Keys(a.lastRecords)) {
			if _, fresh := a.records[key]; !fresh && len(a.records) < len(a.Objects) {
				a.records[key] = a.lastRecords[key]
			}
		}
	}
	a.Memory.Records, a.Memory.Faults = a.pack(a.records), a.pack(a.faults)

	if overall != Healthy {
		a.Memory.Succeeded = a.succeeded
		return
	}
	if a.regressed {
		// The hub may not have seen the unhealthy status, and its soak time must start again anyway.
		a.Memory.Earliest = max(a.Memory.Earliest, a.Now.Unix())
	}
	progressed := a.reported != nil && a.reported.Status == metav1.ConditionTrue
	a.Memory.Succeeded = a.Memory.Succeeded || progressed || a.NeedsApproval || a.rolledBack() || len(a.records) > 0
	a.Memory.Restarted = 0
}

// recordKey identifies an object by its UID and its pod template. A record lapses when either
// changes, so that a record of old pods is never applied to new ones.
type recordKey string

const recordKeyBytes = 6

func recordKeyOf(o *Object) recordKey {
	identity := []any{o.Key, o.Live.GetUID()}
	for _, name := range []string{"template", "updateStrategy", "containers"} {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Live.Object, "spec", name)
		identity = append(identity, value)
	}
	hash := sha256.New()
	// The values were decoded from JSON, so this can't fail.
	_ = json.NewEncoder(hash).Encode(identity)
	return recordKey(hash.Sum(nil)[:recordKeyBytes])
}

// readiness is the state of an object that has been healthy.
type readiness uint64

const (
	fullyAvailable readiness = iota
	// partlyAvailable workloads lack some pods, but have their minimum availability.
	partlyAvailable
	belowMinimum
	// awaitsConsumer is for claims.
	awaitsConsumer
	readinessCount
)

// record is kept of a workload once it has rolled out, and of a claim that waits for a consumer.
type record struct {
	readiness readiness
	// size is the number of replicas with which the workload was last fully available.
	size int
	// since is when it became partly available or fell below its minimum.
	since time.Time
}

// pack stores each record as its recordKey and two varints: 14 bytes or so at the most.
func (p *pass) pack(records map[recordKey]record) string {
	var packed []byte
	for _, key := range slices.Sorted(maps.Keys(records)) {
		record := records[key]
		packed = append(packed, key...)
		packed = binary.AppendUvarint(packed, uint64(record.size)*uint64(readinessCount)+uint64(record.readiness))
		packed = binary.AppendUvarint(packed, uint64(max(record.since.UnixMilli()-p.Memory.Began, 0)))
	}
	return base64.RawStdEncoding.EncodeToString(packed)
}

// unpack returns nothing if the records are damaged. Their workloads must then become fully available again.
func (p *pass) unpack(encoded string) map[recordKey]record {
	packed, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || len(packed) == 0 {
		return nil
	}
	records := map[recordKey]record{}
	for len(packed) > recordKeyBytes {
		key := recordKey(packed[:recordKeyBytes])
		packed = packed[recordKeyBytes:]
		var numbers [2]uint64
		for i := range numbers {
			number, length := binary.Uvarint(packed)
			if length <= 0 {
				return nil
			}
			numbers[i], packed = number, packed[length:]
		}
		records[key] = record{
			readiness: readiness(numbers[0]) % readinessCount,
			size:      int(numbers[0] / uint64(readinessCount)),
			since:     unlessFuture(time.UnixMilli(p.Memory.Began+int64(numbers[1])), p.Now, time.UnixMilli(p.Now.UnixMilli())),
		}
	}
	return records
}
