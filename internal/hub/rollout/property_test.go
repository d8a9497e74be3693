package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// model is a random rollout beside its own account of it, which reads nothing that the planner records.
type model struct {
	*sim
	byGroup, mandatory     bool
	concurrency, tolerated int
	soak, deadline         time.Duration
	canaries, others       []string
	version                int
	clusters               map[string]*account
}

type account struct {
	version int
	verdict string
	since   time.Time
}

func waits(verdict string) bool { return verdict == awaiting || verdict == windowed }

func newModel(t *rapid.T) *model {
	m := &model{
		byGroup: rapid.Bool().Draw(t, "by group"), mandatory: rapid.Bool().Draw(t, "mandatory"),
		concurrency: rapid.IntRange(1, 3).Draw(t, "concurrency"), tolerated: rapid.IntRange(0, 2).Draw(t, "tolerated"),
		soak:     time.Duration(rapid.IntRange(0, 2).Draw(t, "soak")) * time.Minute,
		deadline: rapid.SampledFrom([]time.Duration{3 * time.Minute, 1000 * time.Hour}).Draw(t, "deadline"),
		clusters: map[string]*account{},
	}
	options := fmt.Sprintf("maxFailures: %d, minSuccessTime: %s, progressDeadline: %s", m.tolerated, m.soak, m.deadline)
	if m.mandatory {
		options += ", " + canaryFirst
	}
	if m.byGroup {
		m.sim = newSim(perGroup(options))
	} else {
		m.sim = newSim(progressive(fmt.Sprintf("%s, maxConcurrency: %d", options, m.concurrency)))
	}
	m.skew = time.Duration(rapid.IntRange(-5, 5).Draw(t, "skew")) * time.Hour
	m.release("0")
	m.regroup(t)
	return m
}

func (m *model) regroup(t *rapid.T) {
	m.canaries, m.others = nil, nil
	for name := range strings.FieldsSeq(numbered(0, 9)) {
		switch rapid.SampledFrom([]string{"other", "other", "other", "canary", "out"}).Draw(t, name) {
		case "canary":
			m.canaries = append(m.canaries, name)
		case "other":
			m.others = append(m.others, name)
		default:
			delete(m.clusters, name)
		}
	}
	var groups []string
	for _, group := range m.groups()[1:] {
		groups = append(groups, strings.Join(group, " "))
	}
	m.place("p", append([]string{"canary: " + strings.Join(m.canaries, " ")}, groups...)...)
}

func (m *model) groups() [][]string {
	return append([][]string{m.canaries}, slices.Collect(slices.Chunk(m.others, 3))...)
}

func (m *model) hear(t *rapid.T) {
	for _, name := range slices.Sorted(maps.Keys(m.clusters)) {
		a, verdict := m.clusters[name], rapid.SampledFrom([]string{healthy, healthy, healthy, "", "", applying, degraded, notApplied, awaiting, windowed}).Draw(t, name)
		if verdict == "" || verdict == a.verdict {
			continue
		}
		if verdict == healthy || a.verdict == healthy || waits(a.verdict) {
			a.since = m.now
		}
		// A second apart, as the agent keeps its transitions.
		m.skew += time.Second
		a.verdict = verdict
		m.report(verdict, name)
	}
}

// tally counts the clusters that are in flight, that have failed and that have succeeded.
func (m *model) tally(names []string) (flying, failed, succeeded int) {
	for _, name := range names {
		a := m.clusters[name]
		if a == nil || a.version != m.version {
			continue
		}
		switch age := m.now.Sub(a.since); {
		case waits(a.verdict):
			flying++
		case a.verdict == healthy && age >= m.soak:
			succeeded++
		case a.verdict != healthy && age >= m.deadline:
			failed++
		case a.verdict == degraded || a.verdict == notApplied:
			flying, failed = flying+1, failed+1
		default:
			flying++
		}
	}
	return flying, failed, succeeded
}

// checkStates has the plan agree with the account on who has failed, and never halt for a wait alone.
func (m *model) checkStates(t *rapid.T) {
	failures := 0
	for _, c := range m.plan.Clusters {
		_, failed, _ := m.tally([]string{c.Name})
		if planned := c.State == rollout.Failed || c.State == rollout.TimedOut; planned != (failed == 1) {
			t.Fatalf("%s, at %v after %+v", c, m.now, m.clusters[c.Name])
		}
		failures += failed
	}
	if m.plan.Phase == rollout.Halted && failures == 0 && (!m.mandatory || len(m.canaries) > 0) {
		t.Fatal(m.condition("PlacementRolledOut"))
	}
}

func (m *model) check(t *rapid.T) {
	// TestDepartureProperties is about when the works of clusters that have left go. Here they go at once.
	for name := range m.works {
		if m.clusters[name] == nil {
			delete(m.works, name)
		}
	}
	started := strings.Fields(m.step())
	if len(m.works) > len(m.canaries)+len(m.others) {
		t.Fatalf("%d works for %v and %v", len(m.works), m.canaries, m.others)
	}
	m.checkStates(t)
	if len(started) == 0 {
		return
	}
	flying, failed, _ := m.tally(slices.Concat(m.canaries, m.others))
	limit := m.concurrency
	if m.byGroup {
		limit, failed = m.placements["p"].GroupSize, 0
		for _, group := range m.groups() {
			_, inGroup, _ := m.tally(group)
			failed = max(failed, inGroup)
		}
	}
	_, failedCanaries, succeededCanaries := m.tally(m.canaries)
	beyondCanaries := slices.ContainsFunc(started, func(name string) bool { return slices.Contains(m.others, name) })
	switch {
	case flying+len(started) > limit:
		t.Fatalf("started %v beside %d in flight, over the limit of %d", started, flying, limit)
	case failed > m.tolerated || m.mandatory && failedCanaries > 0:
		t.Fatalf("started %v after %d failures, and %d among the canaries", started, failed, failedCanaries)
	case m.mandatory && beyondCanaries && succeededCanaries < max(len(m.canaries), 1):
		t.Fatalf("started %v before all of %v had succeeded", started, m.canaries)
	}
	for _, name := range started {
		m.clusters[name] = &account{version: m.version, since: m.now}
	}
}

// Concurrency is never exceeded, nothing starts once failures pass the limit, mandatory groups go first, no wait counts toward a deadline,
// and whatever happened, a fleet that turns healthy completes the rollout.
func TestProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		t.Repeat(map[string]func(*rapid.T){
			"":        m.check,
			"hear":    m.hear,
			"regroup": m.regroup,
			"wait":    func(*rapid.T) { m.wait(time.Minute) },
			"release": func(t *rapid.T) {
				m.version = rapid.IntRange(0, 2).Draw(t, "version")
				m.release(fmt.Sprint(m.version))
			},
		})
		for range 2*len(m.canaries) + 2*len(m.others) + 2 {
			for name, a := range m.clusters {
				if a.verdict != healthy {
					a.verdict, a.since = healthy, m.now
					m.report(healthy, name)
				}
			}
			m.check(t)
			m.wait(m.soak)
		}
		lacksCanary := m.mandatory && len(m.canaries) == 0
		if m.plan.Phase != rollout.Complete && m.plan.Phase != rollout.Empty && !lacksCanary {
			t.Fatal(m.condition("PlacementRolledOut"))
		}
	})
}
