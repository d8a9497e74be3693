package progress_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
)

func TestAWaitForAWindowHasItsTime(t *testing.T) {
	g := NewWithT(t)
	fleet := progress.Read(scene{health: "WaitingForWindow"}.hub(g), "", time.Now())
	g.Expect(fleet.Rollouts[0].Waiting).To(ConsistOf(And(
		HaveField("For", rollout.WindowGate), HaveField("Until", BeTemporally("==", time.Date(2026, 1, 3, 1, 0, 0, 0, time.UTC))))))
}

func TestAWorkThatTheServerRefusesDoesNotHideAnApproval(t *testing.T) {
	for status, want := range map[string]progress.Verdict{
		"": progress.Waiting,
		"conditions: [{type: WorksRefused, reason: Rolling, observedGeneration: 2}]": progress.NeedsApproval,
	} {
		g, now, watch := NewWithT(t), time.Now(), progress.Watch{}
		fleet := progress.Read(scene{health: "AwaitingApproval", unwritten: true, status: status}.hub(g), "", now)
		g.Expect(watch.Judge(fleet, now)).To(Equal(progress.Waiting))
		g.Expect(watch.Judge(fleet, now.Add(5*time.Second))).To(Equal(want))
	}
}

func TestAWatchOfSeveralAsksForApprovalLast(t *testing.T) {
	for health, want := range map[string]progress.Verdict{"": progress.Waiting, "Succeeded": progress.NeedsApproval, "Failed": progress.Stopped} {
		g, now := NewWithT(t), time.Now()
		gated, other := progress.Read(scene{health: "AwaitingApproval"}.hub(g), "", now), progress.Read(scene{health: health}.hub(g), "", now)
		for _, rollouts := range [][]progress.Rollout{{gated.Rollouts[0], other.Rollouts[0]}, {other.Rollouts[0], gated.Rollouts[0]}} {
			g.Expect(new(progress.Watch).Judge(progress.Fleet{Rollouts: rollouts}, now)).To(Equal(want), health)
		}
	}
}

func TestAnApprovalIsOnlyForWhatWasSeen(t *testing.T) {
	g, now := NewWithT(t), metav1.Now()
	seen := scene{health: "AwaitingApproval"}.hub(g).Works[types.NamespacedName{Namespace: "a"}]
	for refusal, change := range map[string]func(*workv1.ManifestWork){
		"has changed":      func(w *workv1.ManifestWork) { w.UID = "successor" },
		"since generation": func(w *workv1.ManifestWork) { w.Generation++ },
		"no longer awaits": func(w *workv1.ManifestWork) { w.Status.Conditions[1].Reason = "Applying" },
		"awaits approval":  func(w *workv1.ManifestWork) { w.DeletionTimestamp = &now },
		"another revision": func(w *workv1.ManifestWork) { w.Status.Conditions[1].LastTransitionTime = now },
	} {
		latest := seen.DeepCopy()
		change(latest)
		g.Expect(progress.Approve(seen, latest, "ada", now)).Error().To(MatchError(ContainSubstring(refusal)))
	}

	latest := seen.DeepCopy()
	latest.Status.Conditions = append(latest.Status.Conditions, metav1.Condition{Type: "Approved", Status: "True", ObservedGeneration: -1, Message: "Approved by bob"})
	g.Expect(progress.Approve(seen, latest, "ada", now)).To(Equal(append(seen.Status.Conditions,
		metav1.Condition{Type: "Approved", Status: "True", Reason: "Approved", Message: "Approved by ada", LastTransitionTime: now})))
}
