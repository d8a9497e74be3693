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
)

// Memory is what must outlive the agent for deadlines to hold. Storing it costs a write, so it changes
// only when a work's fortunes do.
type Memory struct {
	Revision string `json:"revision,omitempty"`
	// Began is when the revision began, in Unix milliseconds.
	Began int64 `json:"began,omitempty"`
	// Paused says that a Concern was, when the revision was last judged.
	Paused bool `json:"paused,omitempty"`
	// Earliest is the earliest transition time that Progressing may have, in Unix seconds. A condition
	// with an earlier one was written about something else.
	Earliest int64 `json:"earliest,omitempty"`
	// Succeeded says that the revision has been healthy. For one that was so from the start, and has
	// nothing to roll out, only the status says it.
	Succeeded bool `json:"succeeded,omitempty"`
	// Restarted is when the progress deadline started anew, in Unix milliseconds, while it is running.
	Restarted int64 `json:"restarted,omitempty"`
	// Records is what is known of single objects, packed.
	Records string `json:"records,omitempty"`
}

// Begin starts the memory of a revision, unless m is already that. Store the result before applying.
func Begin(m Memory, revision string, previous workv1.ManifestWorkStatus, now time.Time) Memory {
	if m.Revision == revision && m.Began != 0 {
		return m
	}
	// The last revision's status may have been written even though previous doesn't show it.
	earliest := max(now.Unix(), m.Earliest+1)
	if progressing := meta.FindStatusCondition(previous.Conditions, workv1.WorkProgressing); progressing != nil {
		earliest = max(earliest, progressing.LastTransitionTime.Unix()+1)
	}
	return Memory{Revision: revision, Began: now.UnixMilli(), Earliest: earliest}
}

func (m Memory) began() time.Time { return time.UnixMilli(m.Began) }

// startClock decides from when the progress deadline runs: the revision's beginning, the end of its
// last success, or the end of a time in which it was paused or couldn't be applied, and so couldn't progress.
func (p *pass) startClock() {
	paused := slices.ContainsFunc(p.Concerns, func(concern Concern) bool { return concern.State == Paused })
	if p.succeeded && p.Memory.Restarted == 0 || p.unblocked() || p.Memory.Paused && !paused {
		p.Memory.Restarted = p.Now.UnixMilli()
	}
	p.Memory.Paused = paused
	p.since = time.UnixMilli(max(p.Memory.Began, p.Memory.Restarted))
}

func (p *pass) unblocked() bool {
	applied := meta.FindStatusCondition(p.Previous.Conditions, workv1.WorkApplied)
	if p.reported == nil || applied == nil || applied.Status != metav1.ConditionFalse || p.Hold != nil || p.empty() {
		return false
	}
	// The hub goes on showing Applied=False until the next status lands. Restart once, not until then.
	blocked := max(applied.LastTransitionTime.Unix(), p.Memory.Earliest)
	return time.UnixMilli(p.Memory.Restarted).Unix() <= blocked &&
		!slices.ContainsFunc(p.Objects, func(o Object) bool { return o.Outcome.Blocks() })
}

// remember brings Memory up to date with the verdict.
func (p *pass) remember(overall State, rows []*row) {
	rolling, unreadable := false, false
	for _, row := range rows {
		rolling = rolling || row.fares.State == Progressing || row.fares.State == Paused
		unreadable = unreadable || row.object != nil && row.object.ReadErr != nil
	}
	for subject, record := range p.records {
		// Workloads that finish one after another are recorded in one write, after the last.
		if _, known := p.recalled[subject]; rolling && !known && record.standing != awaitsConsumer {
			delete(p.records, subject)
		}
	}
	if unreadable {
		// Which records are those of the unreadable objects can't be told without reading them.
		for _, subject := range slices.Sorted(maps.Keys(p.recalled)) {
			if _, fresh := p.records[subject]; !fresh && len(p.records) < len(p.Objects) {
				p.records[subject] = p.recalled[subject]
			}
		}
	}
	p.Memory.pack(p.records)

	if overall != Healthy {
		p.Memory.Succeeded = p.succeeded
		return
	}
	if p.relapsed {
		// The hub may never have heard of the relapse. Its soak must start again all the same.
		p.Memory.Earliest = max(p.Memory.Earliest, p.Now.Unix())
	}
	progressed := p.reported != nil && p.reported.Status == metav1.ConditionTrue
	p.Memory.Succeeded = p.Memory.Succeeded || progressed || len(p.records) > 0
	p.Memory.Restarted = 0
}

// subject identifies one incarnation of an object with one pod template. A record lapses when either
// changes, so that what was learnt about old pods never vouches for new ones.
type subject string

const subjectBytes = 6

func subjectOf(o *Object) subject {
	identity := []any{o.Key, o.Live.GetUID()}
	for _, name := range []string{"template", "updateStrategy", "containers"} {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Live.Object, "spec", name)
		identity = append(identity, value)
	}
	hash := sha256.New()
	// The values were decoded from JSON, so this can't fail.
	_ = json.NewEncoder(hash).Encode(identity)
	return subject(hash.Sum(nil)[:subjectBytes])
}

// standing is how an object that has been healthy is doing.
type standing uint64

const (
	whole standing = iota
	// short workloads lack some pods, but have their minimum availability.
	short
	belowMinimum
	// awaitsConsumer is for claims.
	awaitsConsumer
	standings
)

// record is kept of a workload once it has rolled out, and of a claim that waits for a consumer.
type record struct {
	standing standing
	// size is the number of replicas with which the workload was last whole.
	size int
	// since is when it became short or fell below its minimum.
	since time.Time
}

// pack stores each record as its subject and two varints: 14 bytes or so at the most.
func (m *Memory) pack(records map[subject]record) {
	var packed []byte
	for _, subject := range slices.Sorted(maps.Keys(records)) {
		record := records[subject]
		packed = append(packed, subject...)
		packed = binary.AppendUvarint(packed, uint64(record.size)*uint64(standings)+uint64(record.standing))
		packed = binary.AppendUvarint(packed, uint64(max(record.since.UnixMilli()-m.Began, 0)))
	}
	m.Records = base64.RawStdEncoding.EncodeToString(packed)
}

// unpack returns nothing if the records are damaged. Their workloads must then be wholly healthy again.
func (m Memory) unpack() map[subject]record {
	packed, err := base64.RawStdEncoding.DecodeString(m.Records)
	if err != nil || len(packed) == 0 {
		return nil
	}
	records := map[subject]record{}
	for len(packed) > subjectBytes {
		subject := subject(packed[:subjectBytes])
		packed = packed[subjectBytes:]
		var numbers [2]uint64
		for i := range numbers {
			number, length := binary.Uvarint(packed)
			if length <= 0 {
				return nil
			}
			numbers[i], packed = number, packed[length:]
		}
		records[subject] = record{
			standing: standing(numbers[0]) % standings,
			size:     int(numbers[0] / uint64(standings)),
			since:    time.UnixMilli(m.Began + int64(numbers[1])),
		}
	}
	return records
}
