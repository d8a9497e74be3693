package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/live"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/test/must"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

func (s *scene) requests(ctx context.Context) []workv1.ManifestWork {
	var list workv1.ManifestWorkList
	Expect(s.fleet.Hub.Client.List(ctx, &list, client.HasLabels{"bespoke.dev/preview"})).To(Succeed())
	return list.Items
}

// answering plays the clusters' agents until the spec ends. A nil status is no answer.
func (s *scene) answering(answer func(request *workv1.ManifestWork, change *livediff.Change) *workv1.ManifestWorkStatus) {
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	DeferCleanup(func() {
		stop()
		<-ended
	})
	go func() {
		defer GinkgoRecover()
		defer close(ended)
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, request := range s.requests(context.Background()) {
				if status := answer(&request, must.Get(livediff.ChangeOf(&request))); status != nil && !livediff.Answered(&request) {
					request.Status = *status
					Expect(client.IgnoreNotFound(s.fleet.Hub.Client.Status().Update(context.Background(), &request))).To(Succeed())
				}
			}
		}
	}()
}

func answerWith(request *workv1.ManifestWork, works []livediff.Work, objects ...livediff.Object) *workv1.ManifestWorkStatus {
	result := &livediff.Result{Works: works}
	result.Add(objects...)
	return new(livediff.Answer(request, result, nil, time.Now()))
}

func (s *scene) liveSpecs() {
	BeforeEach(func(ctx SpecContext) {
		s.join(ctx, "a b c d e f", "")
		s.apply(ctx, binding("global")+placement("p", tolerant)+shop("{name: p}", "v1"))
		s.await(ctx, "a b c d e f")
	})

	It("groups clusters by result, names those that don't answer, and leaves no request", func(ctx SpecContext) {
		s.answering(func(request *workv1.ManifestWork, change *livediff.Change) *workv1.ManifestWorkStatus {
			switch name := change.Works[0].Name; request.Namespace {
			case "a", "b":
				return answerWith(request, nil, livediff.Object{Name: "secrets s/old", Action: livediff.Left, Detail: "work " + name + " dropped it\x1b[2J\n# forged"})
			case "c":
				return answerWith(request, []livediff.Work{{Name: name, Degraded: "no"}})
			case "d":
				return answerWith(request, nil)
			case "e":
				return &workv1.ManifestWorkStatus{Conditions: []metav1.Condition{{Type: "Applied", Status: "False", Reason: "Failed", ObservedGeneration: 1, LastTransitionTime: metav1.Now()}}}
			}
			return nil
		})
		Expect(s.run(ctx, shop("{name: p}", "v2"), "diff --live -f - --timeout 3s")).To(Equal(result{2, strings.ReplaceAll(`# c: no object changes
! work NS/shop is Degraded: no

# a, b: 1 left
~ left      secrets s/old: work NS/shop dropped it [2J # forged

# e didn't answer: its agent knows no previews; it is OCM's, or an earlier Bespoke
# f didn't answer: nothing came within 3s
Clusters: 1 unchanged, 2 would change, 1 would fail, 2 didn't answer
`, "NS", s.namespace), ""}))
		Expect(s.requests(ctx)).To(BeEmpty())

		one := s.run(ctx, shop("{name: p}", "v2"), "diff --live -f - --cluster a -o json")
		Expect(one.Code).To(Equal(1))
		Expect(json.RawMessage(one.Out)).To(And(ContainSubstring(`"unanswered": []`), ContainSubstring(`"left": 1`)))
		Expect(s.run(ctx, shop("{name: p}", "v2"), "diff --live -f - --cluster d").Code).To(BeZero())
	})

	It("asks each cluster about what reaches it, as the work's executor", func(ctx SpecContext) {
		s.answering(func(request *workv1.ManifestWork, change *livediff.Change) *workv1.ManifestWorkStatus {
			told := fmt.Sprintf("as %q: %d works, %d unchanged, %d deleted, %d sets, cluster %t",
				manifest.ExecutorOf(request), len(change.Works), len(change.Unchanged), len(change.Deleted), len(change.Sets), change.Cluster != nil)
			return answerWith(request, nil, livediff.Object{Name: told, Action: livediff.Changed})
		})
		ask := func(text string) string { return s.run(ctx, text, "diff --live -f -").Out }
		work := func(name, account string) string {
			return document("work.open-cluster-management.io/v1", "ManifestWork", name+", namespace: a",
				"executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: ops, name: "+account+"}}}, workload: {manifests: []}")
		}
		set := document("bespoke.dev/v1alpha1", "OverrideSet", "s, namespace: a", "overrides: [{name: r, resources: [{resource: configmaps, namespace: ops, name: c}], omit: true}]")
		Expect(ask(shop("{name: p}", "v1"))).To(And(HavePrefix("# a, b, c, d, e, f: "), ContainSubstring("0 works, 1 unchanged")))
		Expect(ask(placement("p", tolerant+", numberOfClusters: 5"))).To(And(ContainSubstring("1 deleted"), HaveSuffix("0 unchanged, 1 would change\n")))
		Expect(ask(cluster("b", "ring: canary"))).To(And(HavePrefix("# b: "), ContainSubstring("cluster true")))
		Expect(ask(work("first", "one") + work("second", "two"))).To(And(HavePrefix("# a: 2 changed"), ContainSubstring(`as "ops/one": 1 works`), ContainSubstring(`as "ops/two": 1 works`)))
		Expect(ask(work("first", "one") + set)).To(And(HavePrefix("# a: 1 changed"), ContainSubstring(`as "": 1 works, 0 unchanged, 0 deleted, 1 sets`)))
	})

	It("deletes its requests after an interrupt, and is no work to the other commands meanwhile", func(ctx SpecContext) {
		before := s.run(ctx, "", "status")
		command := exec.Command(must.Get(fleet.Build(ctx, "kubectl-bespoke")), "diff", "--live", "-f", "-", "--kubeconfig", s.fleet.Hub.Kubeconfig, "-n", s.namespace)
		command.Stdin = strings.NewReader(shop("{name: p}", "v2"))
		session := must.Get(gexec.Start(command, GinkgoWriter, GinkgoWriter))
		Eventually(s.requests).WithArguments(ctx).Should(HaveLen(6))
		Expect(s.run(ctx, "", "status")).To(Equal(before))
		Expect(s.run(ctx, "", "handback a").Out).NotTo(ContainSubstring("preview"))
		Eventually(session.Signal(os.Interrupt)).Should(gexec.Exit(2))
		Expect(s.requests(ctx)).To(BeEmpty())
	})

	It("deletes the requests of others only once they are left behind, and no work that merely has their label", func(ctx SpecContext) {
		Expect(s.fleet.Hub.Client.Create(ctx, must.Get(new(livediff.Change).Request("a", nil)))).To(Succeed())
		labelled := document("work.open-cluster-management.io/v1", "ManifestWork", "real, namespace: a, labels: {bespoke.dev/preview: 'true'}", "workload: {manifests: []}")
		s.apply(ctx, labelled)
		asker := &live.Asker{Client: must.Get(kube.NewClient(s.fleet.Hub.Config, time.Minute))}
		requests := must.Get(source.FromHub(ctx, asker.Client, source.Scope{})).PreviewRequests
		Expect(asker.DeleteLeftBehind(ctx, requests, time.Now())).To(BeEmpty())
		Expect(s.requests(ctx)).To(HaveLen(2))
		Expect(asker.DeleteLeftBehind(ctx, requests, time.Now().Add(livediff.Lifetime))).To(BeEmpty())
		Expect(s.requests(ctx)).To(ConsistOf(HaveField("Name", "real")))
		Expect(s.fleet.Hub.Client.Delete(ctx, &s.requests(ctx)[0])).To(Succeed())
	})

	It("says which right is missing", func(ctx SpecContext) {
		reader := must.Get(s.fleet.Hub.NewUser("reader-" + s.namespace))
		Expect(reader.Grant(ctx, fleet.Rights{{Name: "read", Rules: []rbacv1.PolicyRule{fleet.Rule("*", "*", "get list")}}})).To(Succeed())
		Eventually(s.run).WithArguments(ctx, shop("{name: p}", "v2"), "diff --live -f - --kubeconfig="+reader.Kubeconfig).Should(And(HaveField("Code", 2),
			HaveField("Out", And(HavePrefix("# a, b, c, d, e, f didn't answer: the hub refuses the request"), ContainSubstring(`cannot create resource "manifestworks"`)))))
	})
}
