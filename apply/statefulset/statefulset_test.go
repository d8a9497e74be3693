package statefulset_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/apply/statefulset"
)

func parse[T any](g *WithT, text string) *T {
	value := new(T)
	g.Expect(yaml.UnmarshalStrict([]byte(text), value)).To(Succeed())
	return value
}

func set(g *WithT, spec, status string) *appsv1.StatefulSet {
	return parse[appsv1.StatefulSet](g, "{metadata: {name: db, generation: 2}, spec: {"+spec+"}, status: {"+status+"}}")
}

// pods has a word for each ordinal: ready, unready, pending, terminating or absent.
func pods(states string) []corev1.Pod {
	var pods []corev1.Pod
	for ordinal, state := range strings.Fields(states) {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("db-", ordinal), Labels: map[string]string{"app": "db", "tier": "data"}}}
		pod.Status.Phase = corev1.PodRunning
		switch state {
		case "absent":
			continue
		case "ready":
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		case "pending":
			pod.Status.Phase = corev1.PodPending
		case "terminating":
			pod.DeletionTimestamp = &metav1.Time{}
		}
		pods = append(pods, pod)
	}
	return pods
}

func template(name, size, more string) string {
	return fmt.Sprintf("{metadata: {name: %s}, spec: {resources: {requests: {storage: %s}}, %s}}", name, size, more)
}

func templates(list ...string) string {
	return "volumeClaimTemplates: [" + strings.Join(list, ", ") + "]"
}

func TestSettlesOnceAndStalled(t *testing.T) {
	for name, c := range map[string]struct {
		spec, status, waitsFor string
		stalled                bool
	}{
		"at rest":              {"replicas: 2", "observedGeneration: 2, replicas: 2, readyReplicas: 2", "", false},
		"with a surplus pod":   {"replicas: 2", "observedGeneration: 2, replicas: 3, readyReplicas: 2", "pod db-2 is gone", false},
		"with later ordinals":  {"replicas: 0, ordinals: {start: 5}", "observedGeneration: 2, replicas: 1", "pod db-5 is gone", false},
		"with an old status":   {"replicas: 2", "observedGeneration: 1, replicas: 2", "the controller has seen the latest spec of db", false},
		"with no ready pod":    {"replicas: 2", "observedGeneration: 2, replicas: 2", "", true},
		"likewise in parallel": {"replicas: 2, podManagementPolicy: Parallel", "observedGeneration: 2, replicas: 2", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(statefulset.SettlesOnce(set(g, c.spec, c.status))).To(Equal(c.waitsFor))
			g.Expect(statefulset.Stalled(set(g, c.spec, c.status))).To(Equal(c.stalled))
		})
	}
}

func TestRemovalWaitsFor(t *testing.T) {
	const (
		parallel  = "podManagementPolicy: Parallel"
		allowing  = "status: {observedGeneration: 1, desiredHealthy: 2, disruptionsAllowed: 1}"
		exhausted = "status: {observedGeneration: 1, desiredHealthy: 2}"
		budget    = "the PodDisruptionBudget quorum allows pod db-2 to go"
	)
	for name, c := range map[string]struct{ spec, pods, budget, waitsFor string }{
		"no budget":                            {"", "ready ready ready", "", ""},
		"a last pod that was never made":       {"", "unready absent absent", exhausted, ""},
		"an earlier pod that terminates":       {parallel, "terminating ready ready", "", "pod db-0 is gone"},
		"an unready one, in order":             {"", "unready ready ready", "", "pod db-0 is ready"},
		"an unready one, in parallel":          {parallel, "unready ready ready", "", ""},
		"a budget that allows it":              {"", "ready ready ready", allowing, ""},
		"one that doesn't":                     {"", "ready ready ready", exhausted, budget},
		"one whose status lags its pods":       {parallel, "unready ready ready", allowing, budget},
		"one whose status lags its spec":       {"", "ready ready ready", "status: {disruptionsAllowed: 1}", budget},
		"one with an eviction under way":       {"", "ready ready ready", `status: {observedGeneration: 1, desiredHealthy: 2, disruptionsAllowed: 1, disruptedPods: {db-0: null}}`, budget},
		"an unready last pod, budget met":      {"", "ready ready unready", exhausted, ""},
		"an unready last pod, budget not met":  {parallel, "unready ready unready", exhausted, budget},
		"unless the budget always allows that": {parallel, "unready ready unready", "spec: {unhealthyPodEvictionPolicy: AlwaysAllow}, " + exhausted, ""},
		"a pending last pod":                   {parallel, "unready ready pending", exhausted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var budgets []statefulset.Budget
			if c.budget != "" {
				budget := parse[policyv1.PodDisruptionBudget](g, "{metadata: {name: quorum, generation: 1}, "+c.budget+"}")
				budgets = append(budgets, statefulset.Budget{PodDisruptionBudget: *budget, Pods: pods(c.pods)})
			}
			g.Expect(statefulset.RemovalWaitsFor(set(g, "replicas: 3, "+c.spec, ""), pods(c.pods), budgets)).To(Equal(c.waitsFor))
		})
	}
}

func TestWhyNotAdopted(t *testing.T) {
	const same = "selector: {matchLabels: {app: db}}, "
	data := template("data", "1Gi", "")
	for name, c := range map[string]struct {
		want, pods string
		reason     OmegaMatcher
	}{
		"the same selector":            {same + templates(data), "ready", BeEmpty()},
		"another that matches":         {"selector: {matchLabels: {tier: data}}", "ready", BeEmpty()},
		"one that doesn't":             {"selector: {matchLabels: {app: other}}", "ready", ContainSubstring("doesn't match pod db-0")},
		"a new template":               {same + templates(data, template("logs", "1Gi", "")), "ready", ContainSubstring("new template logs")},
		"anything, when it has no pod": {"selector: {matchLabels: {app: other}}, " + templates(template("logs", "1Gi", "")), "", BeEmpty()},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(statefulset.WhyNotAdopted(set(g, c.want, ""), set(g, same+templates(data), ""), pods(c.pods))).To(c.reason)
		})
	}
}

func TestOnlyResized(t *testing.T) {
	larger := templates(template("data", "2Gi", ""))
	for want, only := range map[string]bool{
		larger:                      true,
		larger + ", replicas: 5":    true,
		larger + ", serviceName: a": false,
		larger + ", podManagementPolicy: Parallel":                    false,
		larger + ", selector: {matchLabels: {a: b}}":                  false,
		templates(template("data", "1024Mi", "")):                     false,
		templates(template("data", "2Gi", "storageClassName: other")): false,
		templates(template("other", "2Gi", "")):                       false,
	} {
		g := NewWithT(t)
		live := set(g, "podManagementPolicy: OrderedReady, "+templates(template("data", "1Gi", "volumeMode: Filesystem")), "")
		g.Expect(statefulset.OnlyResized(set(g, want, ""), live)).To(Equal(only), want)
	}
}

func TestKeptReplicasYieldToANewStatedNumber(t *testing.T) {
	g := NewWithT(t)
	recreation := statefulset.Recreation{Replicas: new(int64(5)), StatedReplicas: new(int64(2))}
	g.Expect(recreation.KeptReplicas(new(int64(2)))).To(HaveValue(BeEquivalentTo(5)))
	g.Expect(recreation.KeptReplicas(nil)).To(HaveValue(BeEquivalentTo(5)))
	g.Expect(recreation.KeptReplicas(new(int64(3)))).To(BeNil())
}

func TestClaimsGoByName(t *testing.T) {
	g := NewWithT(t)
	var all []corev1.PersistentVolumeClaim
	for name := range strings.FieldsSeq("data-db-0 data-db-1 data-db-2 data-db-01 data-db-1-0 data-db-blue-0 logs-db-1 3") {
		all = append(all, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	inUse := map[string]bool{}
	db := set(g, "replicas: 1, ordinals: {start: 1}, "+templates(template("data", "1Gi", ""), template("logs", "1Gi", "")), "")
	for _, claim := range statefulset.Claims(db, []string{"data"}, all) {
		inUse[claim.Name] = claim.InUse
	}
	g.Expect(inUse).To(Equal(map[string]bool{"data-db-0": false, "data-db-1": true, "data-db-2": false}))
}

func TestResizingAClaim(t *testing.T) {
	for name, c := range map[string]struct {
		size, request, status string
		refusal, growth       OmegaMatcher
	}{
		"larger":                     {"3Gi", "2Gi", "phase: Bound, capacity: {storage: 2Gi}", BeEmpty(), Equal("claim data-db-0 has 2Gi of 3Gi")},
		"larger, but not bound":      {"3Gi", "2Gi", "phase: Pending", ContainSubstring("until it is bound"), Not(BeEmpty())},
		"larger, and grown by hand":  {"3Gi", "5Gi", "phase: Bound, capacity: {storage: 5Gi}", BeEmpty(), BeEmpty()},
		"smaller than the claim":     {"1Gi", "2Gi", "phase: Bound, capacity: {storage: 2Gi}", ContainSubstring("can't shrink to 1Gi"), BeEmpty()},
		"smaller, like the claim":    {"1Gi", "1Gi", "phase: Bound, capacity: {storage: 1Gi}", BeEmpty(), BeEmpty()},
		"waiting for the pod's node": {"3Gi", "3Gi", `conditions: [{type: FileSystemResizePending, status: "True"}]`, BeEmpty(), HaveSuffix("; FileSystemResizePending")},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			claim := parse[corev1.PersistentVolumeClaim](g, fmt.Sprintf("{metadata: {name: data-db-0}, spec: {resources: {requests: {storage: %s}}}, status: {%s}}", c.request, c.status))
			claims := statefulset.Claims(set(g, templates(template("data", c.size, "")), ""), []string{"data"}, []corev1.PersistentVolumeClaim{*claim})
			g.Expect(statefulset.WhyNotResized(set(g, templates(template("data", "2Gi", "")), ""), claims)).To(c.refusal)
			detail, _ := claims[0].Growth()
			g.Expect(detail).To(c.growth)
		})
	}
}
