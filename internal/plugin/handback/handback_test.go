package handback_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/plugin/handback"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

func TestOnlyBespokesOwnConditionsAreLeftovers(t *testing.T) {
	for condition, want := range map[string]int{
		"Progressing Applying": 2, "Progressing Completed": 2, "Progressing Failed": 2, "Degraded Failed": 2, "Degraded Frozen": 2,
		"Conflict TierTie": 2, "Conflict Outranked": 2, "Drifted Contested": 2, "Drifted Paused": 2,
		"OverridesApplied OverridesApplied": 2, "OverridesApplied OverrideFailed": 2, "OverridesApplied OverrideSetMissing": 2,
		"Progressing WaitingForWindow": 2, "Progressing AwaitingApproval": 2, "RolledBack RolledBack": 2, "RolledBack RollbackRefused": 2,
		"RevisionStored StoreFailed": 2, "Approved Approved": 0, "Applied WaitingForWindow": 0,
		"Progressing ConditionRulesAggregated": 0, "Degraded ConditionRuleEvaluated": 0, "Drifted ConditionRuleExpressionError": 0,
		"Complete ConditionRulesAggregated": 0, "Applied Applying": 0, "Applied TierTie": 0, "Deleting WorkDeleting": 0,
		"Degraded SaysAnAddOn": 0, "Audited Failed": 0,
	} {
		kind, reason, _ := strings.Cut(condition, " ")
		work := &workv1.ManifestWork{Status: workv1.ManifestWorkStatus{Conditions: []metav1.Condition{{Type: kind, Reason: reason}}}}
		work.Status.ResourceStatus.Manifests = []workv1.ManifestCondition{{Conditions: work.Status.Conditions}}
		NewWithT(t).Expect(handback.Leftovers(work)).To(HaveLen(want), condition)
	}
}

func TestWhoLeads(t *testing.T) {
	now := time.Now()
	type leases = []coordinationv1.Lease
	lease := func(name, holder string, seconds int32, age time.Duration) coordinationv1.Lease {
		return coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name + "-agent-lock"}, Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: &seconds, RenewTime: &metav1.MicroTime{Time: now.Add(-age)},
		}}
	}
	stock, singleton := lease("work", "ocm", 137, 0), lease("klusterlet", "ocm", 137, 0)
	for name, c := range map[string]struct {
		cluster string
		leases  leases
		refusal string
	}{
		"OCM's work agent":             {"edge", leases{stock}, ""},
		"a Singleton klusterlet":       {"edge", leases{lease("work", "pod_bespoke", 35, time.Minute), singleton}, ""},
		"Bespoke, with any duration":   {"edge", leases{lease("work", "pod_bespoke", 137, 0)}, "held by Bespoke"},
		"Bespoke, without its mark":    {"edge", leases{lease("work", "pod", 35, 0)}, "held by Bespoke"},
		"Bespoke, beside a Singleton":  {"edge", leases{singleton, lease("work", "pod_bespoke", 35, 0)}, "held by Bespoke"},
		"a lease that is overdue":      {"edge", leases{lease("work", "ocm", 137, time.Hour)}, "nobody holds"},
		"one that was given up":        {"edge", leases{lease("work", "", 1, 0)}, "nobody holds"},
		"only the registration agent":  {"edge", leases{lease("registration", "ocm", 137, 0)}, "nobody holds"},
		"the agent of another cluster": {"edge-2", leases{stock}, "--spoke-cluster-name=edge-2"},
	} {
		var agent appsv1.Deployment
		agent.Spec.Template.Spec.Containers = []corev1.Container{{Args: []string{"/work", "agent", "--spoke-cluster-name=edge"}}}
		leader, err := handback.AgentNamespace{Deployments: []appsv1.Deployment{agent}, Leases: c.leases}.StockLeader(c.cluster, now)
		if c.refusal == "" {
			NewWithT(t).Expect(leader, err).To(Equal("ocm"), name)
		} else {
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.refusal)), name)
		}
	}
}

func TestReviews(t *testing.T) {
	const (
		setting = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {v: one}}"
		job     = "{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: shop}, spec: {ttlSecondsAfterFinished: 0}}"
		failed  = "status: 'True', reason: Failed, observedGeneration: 2}, {type: Degraded, status: 'True', observedGeneration: 2}, "
		owned   = "w, labels: {work.open-cluster-management.io/manifestworkreplicaset: default.shop, work.open-cluster-management.io/placementname: p}"
	)
	work := func(name, manifests, more string) string {
		return "---\n{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {namespace: edge, name: " + name +
			"}, spec: {workload: {manifests: [" + manifests + "]}, " + more + "}}\n"
	}
	set := func(cluster string) string {
		return "{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: s, namespace: edge}, spec: {overrides: [{name: r, clusters: [" + cluster +
			"], omit: true, resources: [{resource: configmaps, namespace: shop, name: a}]}]}}"
	}
	replicaSet := func(strategy string) string {
		return "---\n{apiVersion: work.open-cluster-management.io/v1alpha1, kind: ManifestWorkReplicaSet, metadata: {name: shop}, " +
			"spec: {placementRefs: [{name: p, rolloutStrategy: {type: " + strategy + "}}]}}"
	}
	annotated := func(annotation string) string {
		return strings.Replace(setting, "name: a", "name: a, annotations: {"+annotation+"}", 1)
	}
	config := func(group, resource, option string) string {
		return "manifestConfigs: [{resourceIdentifier: {group: '" + group + "', resource: " + resource + ", namespace: shop, name: a}, " + option + "}]"
	}
	reported := func(progressing string) string {
		return strings.TrimSuffix(work("w, generation: 2", setting, ""), "}\n") + ", status: {conditions: [{type: Progressing, " + progressing + "}]}}\n"
	}
	for name, c := range map[string]struct{ objects, problem, warning string }{
		"a plain work":                {objects: work("w", setting, "")},
		"a Bundle":                    {objects: work("w", "{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: b}, spec: {manifests: '"+setting+"'}}", ""), problem: "manifest 1 is a Bundle"},
		"a List":                      {objects: work("w", "{apiVersion: v1, kind: List, items: ["+setting+"]}", ""), problem: "manifest 1 is a List"},
		"a carried set":               {objects: work("w", setting+","+set("other"), ""), problem: "manifest 2 is an OverrideSet"},
		"a set on the hub":            {objects: work("w", setting, "") + "---\n" + set("edge"), problem: "patched by s/r"},
		"one for other clusters":      {objects: work("w", setting, "") + "---\n" + set("other")},
		"a held work":                 {objects: work("w, labels: {bespoke.dev/requires: gone}", setting, ""), problem: "required OverrideSet gone"},
		"an outranked work":           {objects: work("v, labels: {bespoke.dev/tier: '1'}", strings.Replace(setting, "one", "two", 1), "") + work("w", setting, ""), problem: "work v wins it"},
		"a tie":                       {objects: work("v", strings.Replace(setting, "one", "two", 1), "") + work("w", setting, ""), problem: "work v wins it"},
		"an object shared as it is":   {objects: work("v", setting, "") + work("w", setting, "")},
		"a needless namespace":        {objects: work("w", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a, namespace: shop}}", ""), problem: "cluster-scoped"},
		"one that OCM ignores":        {objects: work("w", "{apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: shop}}", "")},
		"a mark to keep":              {objects: work("w", annotated("helm.sh/resource-policy: keep"), ""), warning: "marked to keep"},
		"on an orphaned object":       {objects: work("w", annotated("helm.sh/resource-policy: keep"), "deleteOption: {propagationPolicy: Orphan}")},
		"a recreation":                {objects: work("w", annotated("bespoke.dev/on-immutable: recreate"), ""), warning: "on-immutable"},
		"a Job with a TTL":            {objects: work("w", job, ""), warning: "run it again"},
		"and a rule":                  {objects: work("w", job, config("batch", "jobs", "conditionRules: [{condition: Complete, type: WellKnownConditions}]"))},
		"a StatefulSet's feedback":    {objects: work("w", "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a, namespace: shop}}", config("apps", "statefulsets", "feedbackRules: [{type: WellKnownStatus}]")), warning: "JSONPaths"},
		"a progressive rollout":       {objects: work(owned, setting, "") + replicaSet("Progressive"), warning: "stalls"},
		"with a rule":                 {objects: work(owned, setting, config("", "configmaps", "conditionRules: [{condition: Progressing, type: CEL}]")) + replicaSet("Progressive")},
		"a finished revision":         {objects: reported("status: 'False', reason: Completed, observedGeneration: 2")},
		"one that fails":              {objects: reported("status: 'True', reason: Failed, observedGeneration: 2"), problem: "volumes included"},
		"one that is yet to be seen":  {objects: reported("status: 'False', reason: Completed, observedGeneration: 1"), problem: "volumes included"},
		"one that waits for a window": {objects: reported("status: 'True', reason: WaitingForWindow, observedGeneration: 2"), problem: "would apply it at once"},
		"or for an approval":          {objects: reported("status: 'True', reason: AwaitingApproval, observedGeneration: 2"), problem: "approve it"},
		"one that was rolled back":    {objects: reported(failed + "{type: RolledBack, status: 'True', observedGeneration: 2"), problem: "the failed one again"},
		"one that couldn't be":        {objects: reported(failed + "{type: RolledBack, status: 'False', observedGeneration: 2"), problem: "volumes included"},
		"a rollout to all, together":  {objects: work(owned, setting, "") + replicaSet("All")},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			documents, err := source.Read("-", strings.NewReader(c.objects))
			g.Expect(err).NotTo(HaveOccurred())
			hub, err := source.FromFiles(documents, "default")
			g.Expect(err).NotTo(HaveOccurred())
			result, err := preview.Fleet(t.Context(), new(preview.Renderer), hub, &source.Fleet{}, "edge")
			g.Expect(err).NotTo(HaveOccurred())
			want := BeEmpty()
			if c.problem != "" {
				want = ConsistOf(And(HaveField("Work", "w"), HaveField("Problems", ConsistOf(ContainSubstring(c.problem))), HaveField("Warnings", BeEmpty())))
			} else if c.warning != "" {
				want = ConsistOf(And(HaveField("Work", "w"), HaveField("Problems", BeEmpty()), HaveField("Warnings", ConsistOf(ContainSubstring(c.warning)))))
			}
			g.Expect(handback.Reviews(hub, result.Clusters[0])).To(want)
		})
	}
}
