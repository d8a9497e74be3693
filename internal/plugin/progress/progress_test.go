package progress_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// scene is a set of generation 2, whose placement p selects cluster a.
type scene struct {
	strategy, status string
	// health is the work's: "", "Succeeded", "Failed", "AwaitingApproval" or "WaitingForWindow".
	health                     string
	missing, undecided, doomed bool
	// joined adds a cluster that the decisions lack.
	joined bool
	// unwritten adds a cluster to the decisions that has no work.
	unwritten bool
	// departed are clusters that have left, and departure is the annotation on their works.
	departed, departure string
}

func (s scene) hub(g Gomega) *source.Fleet {
	set := &workv1alpha1.ManifestWorkReplicaSet{}
	g.Expect(yaml.UnmarshalStrict([]byte("{metadata: {name: shop, generation: 2}, status: {"+s.status+"}, spec: {placementRefs: [{name: p, rolloutStrategy: {"+
		s.strategy+"}}], manifestWorkTemplate: {workload: {manifests: [{kind: App}]}}}}"), set)).To(Succeed())
	if s.doomed {
		set.DeletionTimestamp = &metav1.Time{}
	}
	p := &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	p.Spec.DecisionStrategy.GroupStrategy.DecisionGroups = []clusterv1beta1.DecisionGroup{{GroupName: "empty"}}
	p.Spec.DecisionStrategy.GroupStrategy.DecisionGroups[0].ClusterSelector.LabelSelector.MatchLabels = map[string]string{"ring": "none"}
	clusters := []string{"a"}
	if s.unwritten {
		clusters = append(clusters, "b")
	}
	layout := placement.NewLayout(p, placement.Outcome{
		Selection: placement.Selection{Groups: []placement.Group{{Clusters: clusters}}},
		Satisfied: metav1.Condition{Type: clusterv1beta1.PlacementConditionSatisfied},
	}, nil)
	if !s.undecided {
		p.Status = layout.Status
	}
	hub := &source.Fleet{
		ReplicaSets: source.Index[workv1alpha1.ManifestWorkReplicaSet]{{Name: "shop"}: set},
		Placements:  source.Index[clusterv1beta1.Placement]{{Name: "p"}: p},
		Decisions:   source.Index[clusterv1beta1.PlacementDecision]{{Name: "p-decision-1"}: layout.Decisions[0]},
	}
	hub.Bindings = source.Index[clusterv1beta2.ManagedClusterSetBinding]{{Name: "global"}: {Spec: clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: "global"}}}
	hub.Clusters = source.Index[clusterv1.ManagedCluster]{{Name: "a"}: {ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
	if s.joined {
		hub.Clusters[types.NamespacedName{Name: "b"}] = &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "b"}}
	}
	if s.missing {
		hub.Placements = nil
	}
	if s.health != "" {
		work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Labels: rollout.ReadSet(set).WorkLabels("p")}, Spec: set.Spec.ManifestWorkTemplate}
		work.Status.Conditions = []metav1.Condition{{Type: "Applied", Status: "True"}, {Type: "Progressing", Status: "False"}}
		switch s.health {
		case "AwaitingApproval":
			work.Status.Conditions[1] = metav1.Condition{Type: "Progressing", Status: "True", Reason: s.health}
		case "WaitingForWindow":
			work.Status.Conditions[0].Status = "False"
			work.Status.Conditions[1] = metav1.Condition{Type: "Progressing", Status: "True", Reason: s.health, Message: "Waiting for the window that opens at 2026-01-03T02:00:00+01:00"}
		case "Failed":
			work.Status.Conditions = []metav1.Condition{{Type: "Degraded", Status: "True", Message: "it crashes"}}
		}
		hub.Works = source.Index[workv1.ManifestWork]{types.NamespacedName{Namespace: "a"}: work}
	}
	for cluster := range strings.FieldsSeq(s.departed) {
		hub.Works[types.NamespacedName{Namespace: cluster}] = &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster, Labels: rollout.ReadSet(set).WorkLabels("p"), Annotations: map[string]string{rollout.DepartureAnnotation: s.departure},
		}}
	}
	return hub
}

const held = `{"since":"2026-01-01T00:00:00Z","clusters":3,"held":true}`

func TestOnlyRecordedDeparturesCanBeApproved(t *testing.T) {
	g := NewWithT(t)
	departures := func(annotation string) (rollout.Departures, error) {
		hub := scene{health: "Succeeded", departed: "b c", departure: annotation}.hub(g)
		return progress.Departures(hub, hub.ReplicaSets.Sorted()[0], time.Now())
	}
	g.Expect(departures(held)).To(HaveEach(HaveField("State", rollout.Held)))
	g.Expect(departures("")).Error().To(MatchError(ContainSubstring("has yet to record that b, c left")))
}

func TestVerdicts(t *testing.T) {
	const (
		misspelt = "type: Progressive, progressive: {mandatoryDecisionGroups: [{groupName: canray}]}"
		empty    = "type: Progressive, progressive: {mandatoryDecisionGroups: [{groupName: empty}]}"
		ocm      = "conditions: [{type: PlacementVerified, status: 'True'}]"
		ocmDone  = "summary: {desiredTotal: 1}, conditions: [{type: PlacementVerified, status: 'True'}, {type: PlacementRolledOut, status: 'True'}]"
		ocmName  = "conditions: [{type: ManifestworkApplied, reason: InvalidManifestWorkName, message: too long}]"
		waiting  = progress.Waiting
		done     = progress.Done
		stopped  = progress.Stopped
		asks     = progress.NeedsApproval
	)
	current := func(kind, reason, generation string) string {
		return "conditions: [{type: " + kind + ", reason: " + reason + ", observedGeneration: " + generation + ", message: so says the hub}]"
	}
	for name, c := range map[string]struct {
		scene        scene
		phase        rollout.Phase
		blocker      string
		first, later progress.Verdict
	}{
		"under way":                    {scene{}, rollout.Rolling, "", waiting, waiting},
		"complete":                     {scene{health: "Succeeded"}, rollout.Complete, "", done, done},
		"a failed cluster":             {scene{health: "Failed"}, rollout.Halted, "a (Failed): it crashes", stopped, stopped},
		"an approval":                  {scene{health: "AwaitingApproval"}, rollout.Rolling, "a (AwaitingApproval)", asks, asks},
		"one under OCM":                {scene{health: "AwaitingApproval", status: ocm}, rollout.Rolling, "a (AwaitingApproval)", asks, asks},
		"a window":                     {scene{health: "WaitingForWindow"}, rollout.Rolling, "opens at 2026-01-03T02:00:00+01:00", waiting, waiting},
		"a window under OCM":           {scene{health: "WaitingForWindow", status: ocm}, rollout.Rolling, "a (WaitingForWindow)", waiting, waiting},
		"an undecided placement":       {scene{undecided: true}, rollout.Unverified, "not decided yet", waiting, waiting},
		"a missing placement":          {scene{missing: true}, rollout.Unverified, "doesn't exist", waiting, stopped},
		"a refused strategy":           {scene{strategy: misspelt}, rollout.Unverified, "canray", waiting, stopped},
		"which OCM goes on with":       {scene{strategy: misspelt, status: ocm}, rollout.Rolling, "yet to write", waiting, waiting},
		"and finishes":                 {scene{strategy: misspelt, status: ocmDone, health: "Succeeded"}, rollout.Complete, "", done, done},
		"before its status says so":    {scene{status: ocm, health: "Succeeded"}, rollout.Complete, "", waiting, done},
		"or its scheduler has run":     {scene{status: ocmDone, health: "Succeeded", joined: true}, rollout.Complete, "", waiting, done},
		"works that OCM leaves behind": {scene{status: ocmDone, health: "Succeeded", departed: "b c"}, rollout.Complete, "", done, done},
		"a name that OCM refuses":      {scene{status: ocmName, health: "Succeeded"}, rollout.Unverified, "too long", waiting, stopped},
		"an empty mandatory group":     {scene{strategy: empty}, rollout.Halted, "group empty has no cluster", waiting, stopped},
		"which OCM skips":              {scene{strategy: empty, status: ocm}, rollout.Rolling, "yet to write", waiting, waiting},
		"a cluster that has left":      {scene{health: "Succeeded", departed: "b"}, rollout.Complete, "", done, done},
		"most, not yet recorded":       {scene{health: "Succeeded", departed: "b c"}, rollout.Complete, "", waiting, waiting},
		"most, awaiting approval":      {scene{health: "Succeeded", departed: "b c", departure: held}, rollout.Complete, "--removals", waiting, stopped},
		"refused by the hub alone":     {scene{status: current("PlacementVerified", "NotAsExpected", "2"), health: "Succeeded"}, rollout.Unverified, "so says the hub", waiting, stopped},
		"halted by a refused work":     {scene{status: current("WorksRefused", "Halted", "2")}, rollout.Halted, "so says the hub", waiting, stopped},
		"going on beside one":          {scene{status: current("WorksRefused", "Rolling", "2")}, rollout.Rolling, "so says the hub", waiting, waiting},
		"which has been written":       {scene{status: current("WorksRefused", "Halted", "2"), health: "Succeeded"}, rollout.Complete, "", done, done},
		"an earlier generation's":      {scene{status: current("WorksRefused", "Halted", "1")}, rollout.Rolling, "", waiting, waiting},
		"a set that is on its way out": {scene{doomed: true, health: "Succeeded"}, rollout.Halted, "being deleted", waiting, stopped},
	} {
		t.Run(name, func(t *testing.T) {
			g, now, watch := NewWithT(t), time.Now(), progress.Watch{}
			fleet := progress.Read(c.scene.hub(g), "", now)
			blockers := BeEmpty()
			if c.blocker != "" {
				blockers = ConsistOf(ContainSubstring(c.blocker))
			}
			g.Expect(fleet.Rollouts).To(ConsistOf(And(HaveField("Phase", c.phase), HaveField("Blockers", blockers))))
			g.Expect(watch.Judge(fleet, now)).To(Equal(c.first))
			g.Expect(watch.Judge(fleet, now.Add(5*time.Second))).To(Equal(c.later))
		})
	}
}

func TestEachObstacleGetsItsOwnTime(t *testing.T) {
	g, now, watch := NewWithT(t), time.Now(), progress.Watch{}
	for _, s := range []scene{{missing: true}, {missing: true}, {undecided: true}, {missing: true}, {strategy: "type: Other"}, {strategy: "type: Other"}} {
		now = now.Add(4 * time.Second)
		g.Expect(watch.Judge(progress.Read(s.hub(g), "", now), now)).To(Equal(progress.Waiting))
	}
}

func TestAnEmptyPlacementIsNamedAndBlocksNoOther(t *testing.T) {
	g, now, watch := NewWithT(t), time.Now(), progress.Watch{}
	hub, empty := scene{health: "Succeeded"}.hub(g), &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "q"}}
	layout := placement.NewLayout(empty, placement.Outcome{Satisfied: metav1.Condition{Type: clusterv1beta1.PlacementConditionSatisfied}}, nil)
	empty.Status = layout.Status
	hub.Placements[source.Name(empty)], hub.Decisions[source.Name(layout.Decisions[0])] = empty, layout.Decisions[0]
	set := hub.ReplicaSets.Sorted()[0]
	set.Spec.PlacementRefs = append(set.Spec.PlacementRefs, workv1alpha1.LocalPlacementReference{Name: "q"})

	fleet := progress.Read(hub, "", now)
	g.Expect(fleet.Rollouts).To(ConsistOf(And(HaveField("Phase", rollout.Complete), HaveField("Blockers", BeEmpty()), HaveField("EmptyPlacements", ConsistOf("q")))))
	g.Expect(watch.Judge(fleet, now)).To(Equal(progress.Done))
}
