package health_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

func many(n int, build func(name string) health.Object) (objects []health.Object) {
	for i := range n {
		objects = append(objects, build(fmt.Sprint(strings.Repeat("n", 200), i)))
	}
	return objects
}

func TestTroubleAndFeedbackAreListedFirst(t *testing.T) {
	a := newAgent(t, append(many(1998, configMap), with(configMap("asked"), reports("k", ".data.k")), with(configMap("gone"), absent))...)
	names := a.expect(progressing, "shop/gone").names()
	equal(t, "the last entries", names[len(names)-2:], []string{"asked", "gone"})
	if message := a.condition("Available").Message; !strings.Contains(message, fmt.Sprint(2000-len(names), " are left out")) {
		t.Fatalf("%d entries are listed, and the message is %q", len(names), message)
	}
}

func extremes(t *testing.T) map[string]*agent {
	nasty := strings.Repeat("<\x00\xff界\"", 10_000)
	big := func(name string) health.Object {
		o := with(configMap(name), reports("v", ".data.v"), reports("v", ".data.k"), reports("all", ".data"), reports("", ".data.k"))
		o.Live.Object["data"] = map[string]any{"k": "v", "v": strings.Repeat("<", 30_000)}
		return o
	}
	ruled := func(name string) health.Object {
		o := with(configMap(name), rule(""), rule(nasty), rule("Available"), rule("Twice"), rule("Twice"))
		for i := range 100 {
			o.ConditionRules = append(o.ConditionRules, workv1.ConditionRule{Type: "CEL", Condition: fmt.Sprint("R", i, name[195:]), Message: nasty})
		}
		return o
	}
	broken := func(name string) health.Object {
		o := web{}.named(name)
		o.Outcome, o.Reason, o.Message, o.Drift = health.Failed, "not a reason", nasty[:5000], &health.Drift{Message: nasty[:5000]}
		return o
	}
	held := newAgent(t, with(configMap(nasty), outcome(health.Untouched)))
	held.Hold, held.Overrides = &health.Hold{Message: nasty}, &health.Overrides{Reason: nasty, Message: nasty}
	return map[string]*agent{
		"plain": newAgent(t, many(2000, configMap)...), "feedback": newAgent(t, many(50, big)...),
		"rules": newAgent(t, many(5, ruled)...), "errors": newAgent(t, many(2000, broken)...), "held": held,
	}
}

func TestAStatusShrinksToItsRoom(t *testing.T) {
	for name, a := range extremes(t) {
		for _, room := range []int{100 << 10, 20 << 10, 7 << 10, 1} {
			a.MaxStatusBytes = room
			status := a.sync().Previous
			deleting := health.Deleting(status, a.Generation, slices.Repeat([]string{strings.Repeat("<", 2000)}, 20), a.Now)
			if size := len(show(deleting)); size > max(room, 7<<10) {
				t.Errorf("%s: a status of %d bytes is too large for %d", name, size, room)
			}
			if a.condition("Applied").Message == "" || a.condition("Progressing").Message == "" {
				t.Errorf("%s: in %d bytes, the work's conditions are %s", name, room, show(status.Conditions))
			}
		}
	}
}

func TestALimitDoesNotThawACompleteWork(t *testing.T) {
	done := with(configMap("a"), rule("Complete", "!object.data.k.matches('x{1000}')"))
	a := newAgent(t, done).sync().has("Complete=True/ConditionRulesAggregated")
	done.Live.Object["data"] = map[string]any{"k": strings.Repeat("v", 1<<20)}
	a.see(done).sync().has("Complete=True/ConditionRulesAggregated")
}

func TestTheHubTakesAnyStatusBesideTheLargestWork(t *testing.T) {
	if testing.Short() {
		t.Skip("needs an API server")
	}
	running := must(fleet.Start(t.Context(), fleet.Options{}))
	t.Cleanup(func() { must(0, running.Stop()) })
	hub := running.Hub.Client

	largest := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"` + strings.Repeat("x", 511_900) + `"}}`
	for name, a := range extremes(t) {
		work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, Annotations: map[string]string{"k": strings.Repeat("x", 255<<10)},
		}}
		work.Spec.Workload.Manifests = []workv1.Manifest{{RawExtension: runtime.RawExtension{Raw: []byte(largest)}}}
		must(0, hub.Create(t.Context(), work))

		status := a.sync().Previous
		work.Status = *status.DeepCopy()
		if err := hub.Status().Update(t.Context(), work); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if size := len(show(status)); size > 680<<10 || show(work.Status) != show(status) {
			t.Errorf("%s: a status of %d bytes is too large, or came back changed", name, size)
		}
		if len(a.names()) == 0 {
			t.Errorf("%s: nothing is listed", name)
		}

		// A hub without OCM's webhook takes a far larger spec.
		huge := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name + "-huge"}}
		huge.Spec.Workload.Manifests = slices.Repeat(work.Spec.Workload.Manifests, 3)
		must(0, hub.Create(t.Context(), huge))
		a.MaxStatusBytes = 1536<<10 - len(show(huge)) - 4<<10
		huge.Status = a.sync().Previous
		if err := hub.Status().Update(t.Context(), huge); err != nil {
			t.Fatalf("%s, beside a huge spec: %v", name, err)
		}
	}
}
