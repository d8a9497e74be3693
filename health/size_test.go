package health_test

import (
	"fmt"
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
	}
}
