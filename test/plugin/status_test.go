package plugin_test

import (
	"cmp"
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

// report gives a cluster's works an agent's conditions, where "!" makes one False and a reason may follow a slash.
func (s *scene) report(ctx context.Context, cluster, conditions string) {
	GinkgoHelper()
	for _, w := range s.works(ctx) {
		if w.Namespace != cluster {
			continue
		}
		before := w.DeepCopy()
		for word := range strings.FieldsSeq(conditions) {
			word, reason, _ := strings.Cut(word, "/")
			c := metav1.Condition{Type: word, Status: metav1.ConditionTrue, Reason: cmp.Or(reason, "Simulated"), Message: "the pod says no", ObservedGeneration: w.Generation}
			if kind, isFalse := strings.CutPrefix(word, "!"); isFalse {
				c.Type, c.Status = kind, metav1.ConditionFalse
			}
			meta.SetStatusCondition(&w.Status.Conditions, c)
		}
		Expect(s.fleet.Hub.Client.Status().Patch(ctx, &w, client.MergeFrom(before))).To(Succeed())
	}
}

const (
	healthy  = "Applied Available !Progressing"
	degraded = "Applied Progressing Degraded"
)

func (s *scene) statusSpecs() {
	progressive := func(options string) string {
		return shop("{name: p, rolloutStrategy: {type: Progressive, progressive: {"+options+"}}}", "v1")
	}
	hubSays := func(ctx context.Context) string {
		var set workv1alpha1.ManifestWorkReplicaSet
		status := objectsOf(shop("", ""))[0]
		Expect(s.fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "shop"}, status)).To(Succeed())
		Expect(yaml.Unmarshal(must.Get(yaml.Marshal(status.Object["status"])), &set.Status)).To(Succeed())
		if c := meta.FindStatusCondition(set.Status.Conditions, "PlacementRolledOut"); c != nil {
			return c.Message
		}
		return ""
	}
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a", "")
		s.apply(ctx, binding("global"))
	})

	DescribeTable("--watch exits 1, with the hub's reason", func(ctx SpecContext, objects, phase, reason string) {
		s.apply(ctx, objects)
		Expect(s.run(ctx, "", "status shop --watch")).To(And(
			HaveField("Code", 1), HaveField("Err", ""), HaveField("Out", And(ContainSubstring("shop: "+phase), ContainSubstring(reason)))))
		Eventually(hubSays).WithArguments(ctx).Should(ContainSubstring(reason))
	},
		Entry("for a misspelt mandatory group", placement("p", "")+progressive("mandatoryDecisionGroups: [{groupName: canray}]"),
			"Unverified", "no group named canray", NodeTimeout(time.Minute)),
		Entry("for an empty mandatory group", placement("p", "decisionStrategy: {groupStrategy: {decisionGroups: "+
			"[{groupName: canary, groupClusterSelector: {labelSelector: {matchLabels: {ring: canary}}}}]}}")+progressive("mandatoryDecisionGroups: [{groupName: canary}]"),
			"Halted", "mandatory group canary has no cluster", NodeTimeout(time.Minute)),
		Entry("for a strategy that can't be read", placement("p", "")+progressive("minSuccessTime: 1d"),
			"Unverified", `unknown unit "d"`, NodeTimeout(time.Minute)),
		Entry("for a refused Placement", placement("p", "sortBy: Score")+progressive(""),
			"Unverified", "doesn't implement spec.sortBy", NodeTimeout(time.Minute)),
		Entry("for a missing Placement", progressive(""), "Unverified", "p doesn't exist", NodeTimeout(time.Minute)),
		Entry("for a Placement without clusters", placement("p", matching("ring: none"))+progressive(""),
			"Empty", "p selects no cluster", NodeTimeout(time.Minute)),
		Entry("for a work that the hub can't write", cluster("homeless", "ring: one")+placement("p", matching("ring: one"))+progressive(""),
			"Halted", "homeless (Undeliverable): its namespace doesn't exist", NodeTimeout(time.Minute)),
	)

	It("--watch waits for a Placement to be decided", func(ctx SpecContext) {
		s.apply(ctx, placement(`p, annotations: {`+clusterAPI+`experimental-scheduling-disable: "true"}`, "")+progressive(""))
		out, code := gbytes.NewBuffer(), make(chan int, 1)
		go func() { code <- s.runTo(ctx, out, out, "", "status", "shop", "--watch") }()
		Eventually(out).Should(gbytes.Say("p is not decided yet"))
		s.apply(ctx, placement("p", ""))
		s.await(ctx, "a")
		s.report(ctx, "a", healthy)
		Eventually(code).Should(Receive(BeZero()))
	})

	It("goes on, as diff does, beside a set that can't be read", func(ctx SpecContext) {
		s.apply(ctx, placement("p", tolerant)+progressive("")+strings.Replace(progressive("minSuccessTime: 1d"), "name: shop", "name: other", 1))
		s.await(ctx, "a")
		Expect(s.run(ctx, "", "status shop")).To(And(HaveField("Code", 0), HaveField("Out", HavePrefix("shop: Rolling"))))
		Expect(s.run(ctx, progressive("maxConcurrency: 1"), "diff -f -")).To(Equal(result{0, "1 unchanged\n", ""}))
	})

	It("without a name lists the Degraded works, also those of no set", func(ctx SpecContext) {
		s.join(ctx, "b", "")
		s.apply(ctx, placement("p", "numberOfClusters: 1")+progressive(""))
		alone := s.run(ctx, namespace("web"), "pack alone -f - --cluster b").Out
		s.apply(ctx, alone)
		DeferCleanup(func(ctx SpecContext) { Expect(s.fleet.Hub.Client.Delete(ctx, objectsOf(alone)[0])).To(Succeed()) })
		s.await(ctx, "a b")
		s.report(ctx, "a", healthy)
		s.report(ctx, "b", degraded)
		Expect(s.run(ctx, "", "status")).To(And(HaveField("Code", 0),
			HaveField("Out", HavePrefix("2 clusters, 1 degraded works\n  - b/alone: the pod says no\nshop: Complete\n"))))
	})
}
