package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
)

type onlyConfigMaps struct{}

func (onlyConfigMaps) Resolve(kind schema.GroupVersionKind) (string, bool, bool) {
	return "configmaps", true, kind.Kind == "ConfigMap"
}

func configMap(value string) string {
	return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"shop","name":"a"},"data":{"v":"` + value + `"}}`
}

// overrideSet sets a key in the ConfigMaps of all works.
func overrideSet(key, value string) string {
	return `{"apiVersion":"bespoke.dev/v1alpha1","kind":"OverrideSet","metadata":{"name":"` + key + `"},"spec":{"works":{},"overrides":[{"name":"r",` +
		`"resources":[{"resource":"configmaps","namespace":"shop","name":"*"}],"patches":[{"type":"JSONMergePatch","patch":"{data: {` + key + `: '` + value + `'}}"}]}]}}`
}

// rig drives a state as Planner.Run does, but runs each job only when a test says so.
type rig struct {
	*state
	t        *testing.T
	snapshot *Snapshot
	running  []*job
	works    map[string]*workv1.ManifestWork
	view     hubView
}

func newRig(t *testing.T, memory int) *rig {
	r := &rig{
		state: newState(Limits{RestoreGrace: time.Hour, Memory: memory}, onlyConfigMaps{}), t: t, snapshot: newSnapshot(),
		works: map[string]*workv1.ManifestWork{}, view: hubView{connected: true, cluster: render.Cluster{Name: "east", Managed: &clusterv1.ManagedCluster{}}},
	}
	r.now = time.Unix(1e9, 0)
	r.setHub(func(*hubView) {})
	return r
}

func (r *rig) step() {
	r.snapshot, _ = r.advance(r.snapshot)
	r.running = append(r.running, r.startJobs()...)
}

func (r *rig) setHub(change func(*hubView)) {
	r.change++
	change(&r.view)
	r.observeHub(r.view)
	r.step()
}

func (r *rig) see(name string, seen observation) {
	r.change++
	r.works[name] = seen.work
	r.observeWork(name, seen)
	r.step()
}

func (r *rig) newWork(name string, manifests ...string) *workv1.ManifestWork {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: int64(r.change), CreationTimestamp: metav1.NewTime(r.now)}}
	for _, text := range manifests {
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(text)}})
	}
	return work
}

func (r *rig) put(name string, manifests ...string) {
	r.see(name, observation{work: r.newWork(name, manifests...)})
}

func (r *rig) finishWith(i int, outcome *result) {
	j := r.running[i]
	r.running = slices.Delete(r.running, i, i+1)
	// As in Run, a batch without a change of its own has the number that the next change will get.
	r.change++
	r.finishJob(j, outcome)
	r.step()
	r.change--
}

func (r *rig) finish(i int) {
	r.finishWith(i, newPool(render.Work, nil, time.Hour).attempt(r.t.Context(), r.running[i]))
}

// finishAllBut runs every job, except those of the named works.
func (r *rig) finishAllBut(names ...string) {
	for {
		i := slices.IndexFunc(r.running, func(j *job) bool { return !slices.Contains(names, j.entry.name) })
		if i < 0 {
			return
		}
		r.finish(i)
	}
}

// outcome gives a work's plan in one line.
func (r *rig) outcome(name string) string {
	work := r.snapshot.Work(name)
	var parts []string
	if work.Pending {
		parts = append(parts, "pending")
	}
	switch plan := work.Plan; {
	case plan == nil:
	case plan.Work == nil:
		parts = append(parts, "vanished")
	case plan.Hold != nil:
		parts = append(parts, "held: "+plan.Hold.Error())
	default:
		for _, object := range plan.Rendered.Objects {
			_, data, _ := strings.Cut(string(object.JSON), `"data":`)
			data, _, _ = strings.Cut(data, "}")
			parts = append(parts, strings.ReplaceAll(data, `"`, "")+"}")
		}
	}
	return strings.Join(parts, " ")
}

func TestAWorkKeepsItsPlanWhileItIsPending(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("app", configMap("one"))
	g.Expect(r.outcome("app")).To(Equal("pending"))
	r.finishAllBut()
	first := r.snapshot

	r.put("app", configMap("two"))
	g.Expect(r.outcome("app")).To(Equal("pending {v:one}"))
	g.Expect(r.progress(r.change, true).Reached).To(Equal(r.change - 1))
	r.finishAllBut()
	g.Expect(r.outcome("app")).To(Equal("{v:two}"))
	g.Expect(r.progress(r.change, true).Reached).To(Equal(r.change))
	g.Expect(string(first.Work("app").Plan.Rendered.Objects[0].JSON)).To(ContainSubstring("one"), "a snapshot never changes")
}

func TestAChangeStopsTheRenderOfTheLastRevision(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("app", configMap("one"))
	r.put("app", configMap("two"))
	g.Expect(r.running[0].stop).To(BeClosed())
	r.finish(0)
	g.Expect(r.outcome("app")).To(Equal("pending"))
	r.see("app", observation{})
	g.Expect(r.running[0].stop).To(BeClosed())
	r.finishAllBut()
	g.Expect(r.entries).To(BeEmpty())
}

func TestASetIsInForceForEveryWorkThatComesAfterIt(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("carrier", overrideSet("k", "x"))
	r.put("app", configMap("one"))
	r.finishAllBut("carrier")
	g.Expect(r.outcome("app")).To(Equal("pending"))
	r.finishAllBut()
	g.Expect(r.outcome("app")).To(Equal("{k:x,v:one}"))
	g.Expect(r.snapshot.Work("app").PatchedBy("carrier")).To(BeTrue())
}

func TestACarriersChangeIsInTheClaimsOnlyOnceItsTargetsArePlanned(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("app", configMap("one"))
	r.finishAllBut()
	r.put("carrier", overrideSet("k", "x"))
	r.finishAllBut("app")
	g.Expect(r.progress(r.change, true).Reached).To(Equal(r.change - 1))
	r.finishAllBut()
	g.Expect(r.progress(r.change, true).Reached).To(Equal(r.change))
}

func TestClaimsBecomeKnownThoughChangesComeFasterThanRenders(t *testing.T) {
	for name, change := range map[string]func(r *rig, value string){
		"the work": func(r *rig, value string) { r.put("app", configMap(value)) },
		"a set": func(r *rig, value string) {
			r.setHub(func(view *hubView) { view.sets = []*hubclient.Set{{Name: "k", JSON: []byte(overrideSet("k", value))}} })
		},
	} {
		g, r := NewWithT(t), newRig(t, 1<<20)
		r.put("app", configMap("first"))
		for i := range 20 {
			change(r, fmt.Sprint("v", i))
			r.finish(0)
		}
		g.Expect(r.progress(r.change, true).Reached).To(BeNumerically(">=", r.change-maxRestarts-2), name)
		r.finishAllBut()
		g.Expect(r.outcome("app")).To(MatchRegexp(`^{.*v19`), name)
	}
}

func TestWhatBecomesOfTheWorksThatACarrierPatches(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"it changes": {func(r *rig) { r.put("carrier", overrideSet("k", "y")) }, `^{k:y,v:one}$`},
		"it is gone": {func(r *rig) { r.see("carrier", observation{}) }, `^{v:one}$`},
		"it is being deleted": {func(r *rig) {
			deleted := r.works["carrier"].DeepCopy()
			deleted.DeletionTimestamp = new(metav1.NewTime(r.now))
			r.see("carrier", observation{work: deleted, applied: &inventory.AppliedWork{}, awaited: true})
		}, `^{v:one}$`},
		"it vanishes": {func(r *rig) {
			r.see("carrier", observation{applied: &inventory.AppliedWork{}, awaited: true})
		}, `^held: .*work carrier, has vanished`},
		"it is held": {func(r *rig) {
			r.put("carrier", overrideSet("k", "y"), `{"apiVersion":"bespoke.dev/v1alpha1","kind":"Bundle","metadata":{"name":"b"},"spec":{"gzip":"?"}}`)
		}, `^held: set k, its carrier, work carrier, is held`},
		"the hub stops answering": {func(r *rig) { r.setHub(func(view *hubView) { view.connected = false }) }, `^{k:x,v:one}$`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1<<20)
			r.put("carrier", overrideSet("k", "x"))
			r.put("app", configMap("one"))
			r.finishAllBut()
			c.change(r)
			r.finishAllBut()
			NewWithT(t).Expect(r.outcome("app")).To(MatchRegexp(c.want))
		})
	}
}

func TestASetThatCanNotBeReadIsNotTakenForRemoved(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.setHub(func(view *hubView) { view.sets = []*hubclient.Set{{Name: "k", JSON: []byte(overrideSet("k", "x"))}} })
	r.put("app", configMap("one"))
	r.finishAllBut()
	r.setHub(func(view *hubView) {
		view.sets, view.setsErr = nil, &hubclient.UnreadableError{What: "the sets", Err: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))}
	})
	r.finishAllBut()
	g.Expect(r.outcome("app")).To(MatchRegexp("^held: .*the sets"))
	r.setHub(func(view *hubView) { view.setsErr = nil })
	g.Expect(r.outcome("app")).To(Equal("{v:one}"))
}

func TestARestoredWorkWaitsForItsSetsUntilTheGraceEnds(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	record := inventory.Record{Work: inventory.Fingerprint("earlier"), Sets: []inventory.Set{{Name: "k"}}}
	r.see("app", observation{work: r.newWork("app", configMap("one")), applied: &inventory.AppliedWork{Record: record}})
	r.finishAllBut()
	g.Expect(r.outcome("app")).To(ContainSubstring("the hub may be being restored"))
	due, _ := r.nextRetry()
	g.Expect(due).To(Equal(r.now.Add(time.Hour)))

	r.setHub(func(view *hubView) { view.connected = false })
	r.now = due
	r.step()
	_, again := r.nextRetry()
	g.Expect(again).To(BeFalse(), "nothing is due while the hub is away")
	r.setHub(func(view *hubView) { view.connected = true })
	g.Expect(r.outcome("app")).To(Equal("{v:one}"))
}

func TestARenderPastItsBudgetIsTriedAgainAloneAndLessOften(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("other", configMap("one"))
	r.finishAllBut()
	r.put("app", configMap("one"))
	var waits []time.Duration
	for range 3 {
		g.Expect(r.running).To(HaveLen(1))
		r.finishWith(0, &result{hold: budgetError{time.Second}})
		g.Expect(r.outcome("app")).To(Equal("held: the work passes the limit of 1s for a render"))
		due, _ := r.nextRetry()
		waits, r.now = append(waits, due.Sub(r.now)), due
		r.step()
	}
	g.Expect(waits).To(Equal([]time.Duration{firstRerender, 2 * firstRerender, 4 * firstRerender}))
	r.finishAllBut()
	g.Expect(r.outcome("app")).To(Equal("{v:one}"))
}

func TestAWorkIsPlannedHoweverOftenItsSetsChange(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 1<<20)
	r.put("app", configMap("one"))
	for i := range maxRestarts + 2 {
		r.setHub(func(view *hubView) {
			view.sets = []*hubclient.Set{{Name: "k", JSON: []byte(overrideSet("k", fmt.Sprint(i)))}}
		})
	}
	for range maxRestarts + 1 {
		r.finish(0)
	}
	g.Expect(r.outcome("app")).To(Equal(fmt.Sprintf("pending {k:%d,v:one}", maxRestarts-1)))
}

func TestTheLargestWorksAreHeldUntilThereIsRoom(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 100<<10)
	r.put("carrier", overrideSet("k", "x"))
	r.put("large", configMap(strings.Repeat("x", 70<<10)))
	r.finishAllBut()
	r.put("medium", configMap(strings.Repeat("x", 50<<10)))
	r.finishAllBut()
	g.Expect(r.outcome("large")).To(ContainSubstring("among the largest"))
	g.Expect(r.snapshot.Work("large").Plan.Listed).To(HaveLen(1))
	g.Expect(r.outcome("medium")).To(HavePrefix("{k:x"))
	r.see("medium", observation{})
	r.finishAllBut()
	g.Expect(r.outcome("large")).To(HavePrefix("{k:x"))
}

func TestCarriedSetsCountTowardTheBoundOnMemory(t *testing.T) {
	g, r := NewWithT(t), newRig(t, 100<<10)
	r.put("large", overrideSet("large", strings.Repeat("x", 30<<10)))
	r.put("medium", overrideSet("medium", strings.Repeat("x", 25<<10)))
	r.finishAllBut()
	g.Expect(r.outcome("large")).To(ContainSubstring("among the largest"))
	g.Expect(r.entries["large"].sets).To(BeEmpty())
	g.Expect(r.outcome("medium")).To(BeEmpty())
	r.see("medium", observation{})
	r.finishAllBut()
	g.Expect(r.outcome("large")).To(BeEmpty())
	g.Expect(r.entries["large"].sets).To(HaveLen(1))
}

func TestAHeldWorkListsOnlyTheBindingsThatItsExecutorCanBeCheckedAgainst(t *testing.T) {
	object := func(group, name string, size int) render.Object {
		return render.Object{Key: manifest.Key{Group: group, Name: name}, JSON: make([]byte, size)}
	}
	objects := []render.Object{object("", "map", 9), object(rbacv1.GroupName, "small", 9), object(rbacv1.GroupName, "huge", maxListedBytes)}
	sizes := func(executor *workv1.ManifestWorkExecutor) map[string]int {
		sizes := map[string]int{}
		for _, listed := range compact(&workv1.ManifestWork{Spec: workv1.ManifestWorkSpec{Executor: executor}}, objects) {
			sizes[listed.Key.Name] = len(listed.JSON)
		}
		return sizes
	}
	NewWithT(t).Expect(sizes(nil)).To(Equal(map[string]int{"map": 0, "small": 0, "huge": 0}))
	NewWithT(t).Expect(sizes(&workv1.ManifestWorkExecutor{})).To(Equal(map[string]int{"map": 0, "small": 9}))
}

func TestPlansEndTheSameInWhateverOrderChangesAndRendersCome(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	rapid.Check(t, func(rt *rapid.T) {
		r, value := newRig(t, 1<<20), rapid.SampledFrom([]string{"x", "y"})
		g := NewWithT(rt)
		for range rapid.IntRange(1, 40).Draw(rt, "steps") {
			if progress := r.progress(r.change, true); progress.Complete && progress.Reached == r.change {
				expectFinal(g, r, names)
			}
			name := rapid.SampledFrom(names).Draw(rt, "work")
			switch action := rapid.IntRange(0, 9).Draw(rt, "action"); {
			case action == 0:
				r.put(name, configMap(value.Draw(rt, "value")))
			case action == 1:
				r.put(name, configMap("own"), overrideSet(name, value.Draw(rt, "value")))
			case action == 2:
				r.see(name, observation{})
			case action == 3:
				r.setHub(func(view *hubView) {
					view.sets = []*hubclient.Set{{Name: "hub", JSON: []byte(overrideSet("hub", value.Draw(rt, "value")))}}
				})
			case action == 4:
				r.setHub(func(view *hubView) { view.connected = !view.connected })
			case len(r.running) > 0:
				r.finish(rapid.IntRange(0, len(r.running)-1).Draw(rt, "job"))
			}
		}
		r.setHub(func(view *hubView) { view.connected = true })
		r.finishAllBut()
		g.Expect(r.progress(r.change, true)).To(And(HaveField("Reached", r.change), HaveField("Complete", true)))
		expectFinal(g, r, names)
	})
}

// expectFinal compares the plans with those of a planner that has seen only the latest state.
func expectFinal(g *WithT, r *rig, names []string) {
	fresh := newRig(r.t, r.memory.limit)
	fresh.setHub(func(view *hubView) { *view = r.view })
	for name, work := range r.works {
		fresh.see(name, observation{work: work})
	}
	fresh.finishAllBut()
	for _, name := range names {
		g.Expect(r.outcome(name)).To(Equal(fresh.outcome(name)), name)
	}
}
