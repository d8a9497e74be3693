package rollout_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

const grace = 2 * time.Minute

// established has rolled out to some clusters.
func established(clusters string) *sim {
	s := newSim("{}", clusters)
	s.grace = grace
	s.finish()
	return s
}

// move has placement p select other clusters, and lets the hub act on that.
func (s *sim) move(clusters string) {
	s.place("p", clusters)
	s.settle()
}

func (s *sim) settle() {
	s.step()
	s.finish()
}

// after returns the clusters that have a work once some time has passed.
func (s *sim) after(d time.Duration) string {
	s.wait(d)
	s.settle()
	return strings.Join(slices.Sorted(maps.Keys(s.works)), " ")
}

// approve does what the plugin does, and returns the clusters that it approved.
func (s *sim) approve() []string {
	departures := rollout.Make(s.input()).Departures
	metav1.SetMetaDataAnnotation(&s.set.ObjectMeta, rollout.ApprovalAnnotation, departures.Approval())
	return departures.In(rollout.Held).Clusters()
}

func TestWhichDeparturesNeedApproval(t *testing.T) {
	for name, c := range map[string]struct {
		// steps are the selected clusters, a second apart.
		steps []string
		want  string
	}{
		"the only cluster":                      {[]string{"a", ""}, ""},
		"one of two":                            {[]string{"a b", "a"}, "a"},
		"both of two":                           {[]string{"a b", ""}, "a b"},
		"two of three":                          {[]string{"a b c", "a"}, "a b c"},
		"exactly half":                          {[]string{"a b c d", "a b"}, "a b"},
		"three of five":                         {[]string{"a b c d e", "a b"}, "a b c d e"},
		"one after another":                     {[]string{"a b c d", "a b c", "a b", "a"}, "a b c d"},
		"all, while more than those arrive":     {[]string{"a b", "v w x y z"}, "a b v w x y z"},
		"one after another, each replaced":      {[]string{"a b c d", "a b c x", "a b x y", "a x y z"}, "a b c d x y z"},
		"all, and then many arrive":             {[]string{"a b", "", "v w x y z"}, "a b v w x y z"},
		"all, and then all but one return":      {[]string{"a b c d", "", "a b c"}, "a b c d"},
		"one more while others await approval":  {[]string{"a b c d e", "a b", "a b c d", "b c d"}, "a b c d e"},
		"one, after a hold that has ended":      {[]string{"a b c", "", "a b c", "a b"}, "a b"},
		"the old half, after the new have come": {[]string{"a b", "a b x y", "x y"}, "x y"},
	} {
		s := established(c.steps[0])
		for _, clusters := range c.steps[1:] {
			s.wait(time.Second)
			s.move(clusters)
		}
		NewWithT(t).Expect(s.after(1000*time.Hour)).To(Equal(c.want), name)
	}
}

func TestTheGracePeriod(t *testing.T) {
	s, g := established("a b c"), NewWithT(t)
	s.move("a b")
	g.Expect(s.plan.Next).To(Equal(s.now.Add(grace)))
	g.Expect(s.condition("RemovalsPending")).To(And(HavePrefix("True GracePeriod"), HaveSuffix("c until 2026-01-01T00:02:00Z")))
	g.Expect(s.after(grace - time.Nanosecond)).To(Equal("a b c"))
	g.Expect(s.plan.Depart).To(BeEmpty())
	g.Expect(s.after(time.Nanosecond)).To(Equal("a b"))
	g.Expect(s.condition("RemovalsPending")).To(BeEmpty())
}

func TestAClusterThatReturnsKeepsNoTrace(t *testing.T) {
	s, g := established("a b c"), NewWithT(t)
	before := s.works["c"].DeepCopy()
	s.move("a b")
	s.wait(grace - time.Second)
	s.move("a b c")
	g.Expect(s.works["c"]).To(Equal(before))

	s.move("a b")
	g.Expect(s.after(grace-time.Second)).To(Equal("a b c"), "the clock starts again")

	s.release(`"v2"`)
	g.Expect(s.step()).To(Equal("a b"), "a cluster that has left gets no revision")
	s.place("p", "a b c")
	g.Expect(s.step()).To(Equal("c"))
	g.Expect(s.plan.Return).To(BeEmpty(), "a second write would conflict")
	g.Expect(s.works["c"].Annotations).NotTo(HaveKey(rollout.DepartureAnnotation))
}

func TestAnApprovalCoversOnlyWhatItSaw(t *testing.T) {
	s, g := established("a b c d e f g"), NewWithT(t)
	s.move("a b c")
	g.Expect(s.condition("RemovalsPending")).To(And(HavePrefix("True AwaitingApproval"), ContainSubstring(": d, e, f, g."),
		HaveSuffix("kubectl bespoke approve shop --namespace apps --removals")))
	g.Expect(s.approve()).To(Equal([]string{"d", "e", "f", "g"}))
	s.move("g")
	g.Expect(s.after(time.Hour)).To(Equal("a b c g"), "g came back in time, and the others left later")
	s.move("a b c g")
	s.move("a")
	g.Expect(s.after(time.Hour)).To(Equal("a b c g"), "g has left again")
}

func TestNoDepartureBeginsOrEndsWhileAPlacementIsUnknown(t *testing.T) {
	s, g := established("a b c d"), NewWithT(t)
	s.move("a b c")
	delete(s.placements, "p")
	g.Expect(s.after(time.Hour)).To(Equal("a b c d"))
	g.Expect(s.plan.Departures.Clusters()).To(Equal([]string{"d"}))
	s.move("a b")
	g.Expect(s.after(0)).To(Equal("a b c"))
}

func TestAHoldIsRecordedBeforeNewClustersStart(t *testing.T) {
	s, g := established("a b"), NewWithT(t)
	s.place("p", "x y z")
	g.Expect(s.step()).To(BeEmpty())
	g.Expect(s.step()).To(Equal("x y z"))
}

func TestOnePlacementsArrivalsDoNotHideAnothersDepartures(t *testing.T) {
	s, g := established("a"), NewWithT(t)
	s.refer("q", "{}")
	s.place("q", "b c")
	s.settle()
	s.undecided = "q"
	s.move("a x y z")
	s.undecided = ""
	s.place("q")
	s.settle()
	g.Expect(s.after(time.Hour)).To(Equal("a b c x y z"))
}

func TestASetThatIsCreatedAgainStartsTheClockAgainAndKeepsTheHold(t *testing.T) {
	s, g := established("a b c"), NewWithT(t)
	s.move("a b")
	s.wait(time.Hour)
	s.set.UID = "second"
	g.Expect(s.after(0)).To(Equal("a b c"))

	s.move("")
	s.move("a b")
	s.approve()
	s.set.UID = "third"
	g.Expect(s.after(time.Hour)).To(Equal("a b c"))
	g.Expect(s.after(time.Hour)).To(Equal("a b c"))
}

func TestADamagedDepartureStartsAgain(t *testing.T) {
	for _, text := range []string{"", "yesterday", "{}", "null", `{"set":"first","since":3}`} {
		s, g := established("a b"), NewWithT(t)
		s.works["b"].Annotations[rollout.DepartureAnnotation] = text
		s.move("a")
		g.Expect(s.after(grace-time.Second)).To(Equal("a b"), text)
		g.Expect(s.after(time.Second)).To(Equal("a"), text)
	}
}

func TestDuplicatesCountAsOneCluster(t *testing.T) {
	s, g := established("a b"), NewWithT(t)
	twin := s.works["b"].DeepCopy()
	twin.Name, s.works["b/twin"] = "twin", twin
	s.move("a")
	g.Expect(s.after(0)).To(Equal("a b b/twin"))
	g.Expect(s.after(grace)).To(Equal("a"))
}

func TestIncumbents(t *testing.T) {
	s, g := established("m n"), NewWithT(t)
	ranks := func(decided ...string) (texts []string) {
		for _, rank := range rollout.Incumbents("p", sets.New(decided...), s.input().Works, s.now) {
			texts = append(texts, strings.Join(sets.List(rank), " "))
		}
		return texts
	}
	g.Expect(ranks("m", "n")).To(Equal([]string{"m n"}))
	g.Expect(ranks("m")).To(Equal([]string{"m", "n", ""}), "a smaller numberOfClusters stands")
	s.wait(time.Hour)
	g.Expect(ranks("a", "m")).To(Equal([]string{"m", "n", "a"}))
	s.move("a m")
	s.wait(time.Minute)
	g.Expect(ranks("a", "m")).To(Equal([]string{"m", "n", "a"}), "n takes its place back from a")
	s.move("m n")
	g.Expect(ranks("m", "n")).To(Equal([]string{"m n", "a", ""}), "and a doesn't take it again")
}

// departureModel is a fleet beside its own account of who has left, which reads nothing that the planner records.
type departureModel struct {
	*sim
	selected sets.Set[string]
	left     map[string]time.Time
	// held are the clusters that have been among over half that had left, and approved those that may go.
	held, approved sets.Set[string]
}

func (m *departureModel) check(t *rapid.T) {
	had := sets.KeySet(m.works)
	for cluster := range had.Difference(m.selected) {
		if _, known := m.left[cluster]; !known {
			m.left[cluster] = m.now
		}
	}
	for cluster := range m.selected {
		delete(m.left, cluster)
		m.held.Delete(cluster)
		m.approved.Delete(cluster)
	}
	if away := sets.KeySet(m.left).Difference(m.approved); len(away) > 1 && 2*len(away) > len(had.Difference(m.approved)) {
		m.held = m.held.Union(away)
	}
	m.settle()
	for cluster := range had.Difference(sets.KeySet(m.works)) {
		since, hasLeft := m.left[cluster]
		if !hasLeft || !m.approved.Has(cluster) && (m.held.Has(cluster) || m.now.Sub(since) < grace) {
			t.Fatalf("%s lost its work; left %v, held %v, approved %v", cluster, m.left, m.held, m.approved)
		}
		delete(m.left, cluster)
		m.held.Delete(cluster)
		m.approved.Delete(cluster)
	}
	if len(m.plan.Depart)+len(m.plan.Return)+len(m.plan.Delete) > 0 {
		t.Fatalf("the plan doesn't come to rest: %+v", m.plan)
	}
	for cluster, w := range m.works {
		if _, annotated := w.Annotations[rollout.DepartureAnnotation]; annotated == m.selected.Has(cluster) {
			t.Fatalf("%s has the annotations %v while %v are selected", cluster, w.Annotations, m.selected)
		}
	}
}

// No work goes before its grace period has ended or, if over half had left, without an approval of that very
// departure. Whatever happened, an approval and the grace period leave just the selected clusters.
func TestDepartureProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := strings.Fields(numbered(0, 7))
		m := &departureModel{sim: established(numbered(0, 4)), selected: sets.New(names[:4]...), left: map[string]time.Time{}, held: sets.New[string](), approved: sets.New[string]()}
		choose := func(selected sets.Set[string]) {
			m.wait(time.Millisecond)
			m.selected = selected
			m.place("p", strings.Join(sets.List(selected), " "))
		}
		t.Repeat(map[string]func(*rapid.T){
			"":        m.check,
			"replace": func(t *rapid.T) { choose(sets.New(rapid.SliceOf(rapid.SampledFrom(names)).Draw(t, "selected")...)) },
			"relabel": func(t *rapid.T) {
				choose(m.selected.SymmetricDifference(sets.New(rapid.SampledFrom(names).Draw(t, "cluster"))))
			},
			"wait":    func(*rapid.T) { m.wait(grace / 2) },
			"approve": func(*rapid.T) { m.approved.Insert(m.approve()...) },
		})
		m.approve()
		if got := m.after(grace); got != strings.Join(sets.List(m.selected), " ") {
			t.Fatalf("%s have works, and %v are selected", got, m.selected)
		}
	})
}
