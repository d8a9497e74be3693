package plugin_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	awaiting = "Applied Available Progressing/AwaitingApproval"
	windowed = "!Applied Progressing/WaitingForWindow"
)

// approvals has the Approved conditions of the hub's works, by cluster.
func (s *scene) approvals(ctx context.Context) map[string]metav1.Condition {
	found := map[string]metav1.Condition{}
	for _, w := range s.works(ctx) {
		if c := meta.FindStatusCondition(w.Status.Conditions, "Approved"); c != nil {
			found[w.Namespace] = *c
		}
	}
	return found
}

func (s *scene) gateSpecs() {
	var work string
	// user may list works, and has the given verbs on their status, in cluster a alone.
	user := func(ctx context.Context, verbs string) *fleet.User {
		const group = "work.open-cluster-management.io"
		user := must.Get(s.fleet.Hub.NewUser("ada-" + s.namespace))
		rules := []rbacv1.PolicyRule{fleet.Rule(group, "manifestworks", "get list"), fleet.Rule(group, "manifestworks/status", verbs)}
		Expect(user.Grant(ctx, fleet.Rights{{Name: "approve", Namespace: "a", Rules: rules}})).To(Succeed())
		return user
	}
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a b c", "")
		s.apply(ctx, binding("global")+placement("p", "")+shop("{name: p}", "v1"))
		s.await(ctx, "a b c")
		work = rollout.WorkName(s.namespace, "shop")
	})

	It("approves every work that awaits it, once, and keeps the other conditions", func(ctx SpecContext) {
		s.report(ctx, "a", awaiting+" Audited")
		s.report(ctx, "b", awaiting)
		s.report(ctx, "c", degraded)
		before := s.works(ctx)[0].Status.Conditions
		Expect(s.run(ctx, "", "approve shop")).To(And(HaveField("Code", 0), HaveField("Err", ""),
			HaveField("Out", MatchRegexp(`^Approved as \S+:\n  a/%s, generation 1\n  b/%[1]s, generation 1\n$`, work))))
		Expect(s.approvals(ctx)).To(And(HaveLen(2), HaveEach(And(HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", int64(1))))))
		Expect(s.works(ctx)[0].Status.Conditions).To(ContainElements(before))
		Expect(s.run(ctx, "", "approve shop")).To(Equal(result{0, "Nothing to approve: no revision of " + s.namespace + "/shop awaits approval.\n" +
			"Approved already: a, b.\nA revision asks for approval only once it is healthy, which these are not: c.\n", ""}))
		Expect(s.run(ctx, "", "approve shop -o json").Out).To(ContainSubstring(`"approved": []`))
	})

	It("approves one cluster with rights in its namespace alone, and records who did", func(ctx SpecContext) {
		s.report(ctx, "a", awaiting)
		s.report(ctx, "b", awaiting)
		as := " --kubeconfig=" + user(ctx, "patch").Kubeconfig
		Expect(s.run(ctx, "", "approve shop"+as)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(`cannot list resource "manifestworks"`))))
		Expect(s.run(ctx, "", "approve shop --cluster a"+as)).To(Equal(result{0, "Approved as ada-" + s.namespace + ":\n  a/" + work + ", generation 1\n", ""}))
		Expect(s.approvals(ctx)).To(And(HaveLen(1), HaveKeyWithValue("a", HaveField("Message", "Approved by ada-"+s.namespace))))
	})

	It("names the right that is missing", func(ctx SpecContext) {
		s.report(ctx, "a", awaiting)
		Expect(s.run(ctx, "", "approve shop --cluster a --kubeconfig="+user(ctx, "get").Kubeconfig)).To(And(HaveField("Code", 1), HaveField("Out", ""),
			HaveField("Err", ContainSubstring("the right to patch manifestworks/status in namespace a"))))
		Expect(s.approvals(ctx)).To(BeEmpty())
	})

	It("approves past another write to the status, but not a generation that it hasn't seen", func(ctx SpecContext) {
		proxy := must.Get(user(ctx, "patch").StartProxy())
		DeferCleanup(proxy.Stop)
		approveAfter := func(meanwhile func()) result {
			once := sync.OnceFunc(meanwhile)
			proxy.Intercept(func(call *fleet.Call) {
				defer GinkgoRecover()
				if call.Verb == "patch" {
					once()
				}
				call.Pass()
			})
			return s.run(ctx, "", "approve shop --cluster a --kubeconfig="+proxy.Kubeconfig)
		}
		s.report(ctx, "a", awaiting)
		Expect(approveAfter(func() {
			s.apply(ctx, shop("{name: p}", "v2"))
			Eventually(func() int64 { return s.works(ctx)[0].Generation }).Should(BeEquivalentTo(2))
			s.report(ctx, "a", awaiting)
		})).To(And(HaveField("Code", 1), HaveField("Out", ""), HaveField("Err", ContainSubstring("has changed since generation 1"))))
		Expect(s.approvals(ctx)).To(BeEmpty())

		Expect(approveAfter(func() { s.report(ctx, "a", "Audited") })).To(HaveField("Code", 0))
		Expect(s.approvals(ctx)).To(HaveKeyWithValue("a", HaveField("ObservedGeneration", int64(2))))
		Expect(s.works(ctx)[0].Status.Conditions).To(ContainElement(HaveField("Type", "Audited")))
	})

	It("shows and approves a work of no set, also one that has a set's name", func(ctx SpecContext) {
		for _, name := range []string{"alone", "shop"} {
			plain := s.run(ctx, namespace("web"), "pack "+name+" -f - --cluster b").Out
			s.apply(ctx, plain)
			DeferCleanup(func(ctx SpecContext) { Expect(s.fleet.Hub.Client.Delete(ctx, objectsOf(plain)[0])).To(Succeed()) })
		}
		s.report(ctx, "b", awaiting)
		Expect(s.run(ctx, "", "status").Out).To(ContainSubstring("2 waiting works of no set\n  - b/alone (AwaitingApproval): "))
		for argument, approved := range map[string]string{"alone": "alone", "shop": work, "work/shop": "shop"} {
			Expect(s.run(ctx, "", "approve "+argument+" --cluster b").Out).To(And(HaveSuffix(":\n  b/"+approved+", generation 1\n"), HavePrefix("Approved as")))
		}
	})

	It("refuses a mistaken command line, and approves nothing", func(ctx SpecContext) {
		s.report(ctx, "a", awaiting)
		for args, why := range map[string]string{
			"shpo":                        "has no ManifestWorkReplicaSet shpo",
			"shop --cluster z":            "cluster z has no work of the set " + s.namespace + "/shop, and no ManifestWork shop",
			"shop --cluster=":             "--cluster is empty",
			"work/" + work:                "and its --cluster",
			"shop --cluster a --removals": "none of the others can be",
		} {
			Expect(s.run(ctx, "", "approve "+args)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(why))))
		}
		Expect(s.run(ctx, "", "approve shop --removals")).To(HaveField("Code", 0))
		Expect(s.approvals(ctx)).To(BeEmpty())
	})

	It("watches through a window, exits 3 for an approval, and doesn't ask again once that is given", func(ctx SpecContext) {
		watch := func() (*gbytes.Buffer, chan int) {
			out, code := gbytes.NewBuffer(), make(chan int, 1)
			go func() { code <- s.runTo(ctx, out, out, "", "status", "shop", "--watch") }()
			return out, code
		}
		s.report(ctx, "a", awaiting)
		s.report(ctx, "b", windowed)
		s.report(ctx, "c", healthy)
		out, code := watch()
		Eventually(ctx, out).Should(gbytes.Say(`shop: Rolling\n.*1/3\n.*a \(AwaitingApproval\).*\n.*b \(WaitingForWindow\)`))
		s.report(ctx, "b", healthy)
		Eventually(ctx, code).Should(Receive(Equal(3)))
		Expect(out).To(gbytes.Say(`(?s)needs an approval to go on.*To approve: kubectl bespoke approve shop --namespace ` + s.namespace))

		Expect(s.run(ctx, "", "approve shop")).To(HaveField("Code", 0))
		out, code = watch()
		Eventually(ctx, out).Should(gbytes.Say("it is approved, and its agent has yet to report that"))
		s.report(ctx, "a", healthy)
		Eventually(ctx, code).Should(Receive(BeZero()))
	}, NodeTimeout(time.Minute))

	It("goes on watching after a read of the hub has failed, unless that is the first", func(ctx SpecContext) {
		admin := must.Get(s.fleet.Hub.NewUser("admin-" + s.namespace))
		Expect(admin.Grant(ctx, fleet.ClusterAdmin())).To(Succeed())
		proxy := must.Get(admin.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Fail(http.StatusInternalServerError)
		Expect(s.run(ctx, "", "status shop --watch --kubeconfig="+proxy.Kubeconfig)).To(HaveField("Code", 1))

		proxy.Pass()
		out, code := gbytes.NewBuffer(), make(chan int, 1)
		go func() {
			code <- s.runTo(ctx, out, out, "", "status", "shop", "--watch", "--kubeconfig="+proxy.Kubeconfig)
		}()
		Eventually(ctx, out).Should(gbytes.Say("shop: Rolling"))
		var failed atomic.Bool
		proxy.Intercept(func(call *fleet.Call) {
			call.Fail(http.StatusInternalServerError)
			failed.Store(true)
		})
		Eventually(ctx, failed.Load).Should(BeTrue())
		proxy.Pass()
		for cluster := range strings.FieldsSeq("a b c") {
			s.report(ctx, cluster, healthy)
		}
		Eventually(ctx, code).Should(Receive(BeZero()))
	}, NodeTimeout(time.Minute))

	It("shows who was rolled back", func(ctx SpecContext) {
		s.report(ctx, "b", degraded+" RolledBack")
		Expect(s.run(ctx, "", "status shop").Out).To(ContainSubstring("b (Failed, rolled back): the pod says no"))
		Expect(strings.Fields(s.run(ctx, "", "status shop -o yaml").Out)).To(ContainElements("rolledBack:", "b"))
	})
}
