package plugin_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/reference"
)

const examples = "../../examples/"

func example(name string) string { return string(must.Get(os.ReadFile(examples + name))) }

// Only the canary, dev, has an agent, so a rollout gets past it and no further. The specs are Ordered
// because they follow docs/cli.md, each from the state that the last one leaves.
var _ = Describe("The plugin, with an agent", Ordered, func() {
	var f *fleet.Fleet
	var kubeconfig string
	s := new(scene)
	run, apply := s.run, s.apply
	// applied checks that the spoke has what render gives for dev.
	applied := func(ctx context.Context, text string) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			rendered := run(ctx, text, "render -f - --cluster dev")
			g.Expect(rendered.Code).To(BeZero(), rendered.Err)
			for _, want := range objectsOf(rendered.Out) {
				live := want.DeepCopy()
				g.Expect(f.Spokes[0].Client.Get(ctx, client.ObjectKeyFromObject(want), live)).To(Succeed())
				g.Expect(fields.Compare(want, live)).To(BeZero())
			}
		}).Should(Succeed())
	}

	BeforeAll(func(ctx SpecContext) {
		s.start(ctx, fleet.SpokeOptions{Name: "dev", Controllers: fleet.WorkloadControllers(), Node: true})
		f = s.fleet
		apply(ctx, example("clusters.yaml")+"---\n"+example("placement.yaml"))
	})

	It("joins a cluster, twice, with a credential that reads nothing of another", func(ctx SpecContext) {
		for _, name := range []string{"prod-eu", "prod-us", "dev", "dev"} {
			joined := run(ctx, "", "join "+name)
			Expect(joined).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("lasts until"))))
			kubeconfig = filepath.Join(f.Dir, name+".kubeconfig")
			Expect(os.WriteFile(kubeconfig, []byte(joined.Out), 0o600)).To(Succeed())
		}
		agent := must.Get(client.New(must.Get(clientcmd.BuildConfigFromFlags("", kubeconfig)), client.Options{Scheme: f.Hub.Client.Scheme()}))
		Eventually(func() error { return agent.List(ctx, &workv1.ManifestWorkList{}, client.InNamespace("dev")) }).Should(Succeed())
		for _, kind := range []string{"work.open-cluster-management.io/v1 ManifestWork", "bespoke.dev/v1alpha1 OverrideSet", "v1 Secret", "cluster.open-cluster-management.io/v1 ManagedCluster"} {
			version, kind, _ := strings.Cut(kind, " ")
			other := objectsOf(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: prod-eu, namespace: prod-eu}}", version, kind))[0]
			Expect(agent.Get(ctx, client.ObjectKeyFromObject(other), other)).To(MatchError(apierrors.IsForbidden, "forbidden"))
			Expect(agent.List(ctx, &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind + "List"}})).To(MatchError(apierrors.IsForbidden, "forbidden"))
		}
	})

	It("renders what the agent applies with that credential, and shows the rollout", func(ctx SpecContext) {
		must.Get(f.StartAgent(fleet.AgentOptions{Cluster: "dev", HubKubeconfig: kubeconfig, SpokeKubeconfig: f.Spokes[0].Kubeconfig, Binary: must.Get(fleet.Build(ctx, "agent"))}))
		apply(ctx, example("shop.yaml"))
		applied(ctx, example("shop.yaml"))
		Eventually(run).WithArguments(ctx, "", "status shop").Should(HaveField("Out", And(ContainSubstring("] 1/1"), ContainSubstring("prod-us (Progressing)"))))
		reference.Check(GinkgoT(), "../../docs/cli.md", "status", "```console\n$ kubectl bespoke status shop\n"+run(ctx, "", "status shop").Out+"```\n")
		Expect(run(ctx, "", "explain shop --cluster prod-eu settings /data/currency").Out).To(HaveSuffix("base: \"USD\"\n    shop/euro: \"EUR\"\n"))
	})

	It("diffs a change against the hub, with kubectl's exit codes", func(ctx SpecContext) {
		shop := example("shop.yaml")
		Expect(run(ctx, shop, "diff -f -")).To(Equal(result{0, "3 unchanged\n", ""}))
		changed := run(ctx, strings.Replace(shop, "value: 3", "value: 4", 1), "diff -f -")
		Expect(changed.Code).To(Equal(1))
		reference.Check(GinkgoT(), "../../docs/cli.md", "diff", "```console\n$ kubectl bespoke diff -f shop.yaml\n"+changed.Out+"```\n")
		Expect(run(ctx, strings.Replace(shop, "path: /spec/replicas", "path: /spec/replica", 1), "diff -f -")).To(
			And(HaveField("Code", 2), HaveField("Out", And(ContainSubstring("/spec/replica"), HaveSuffix("1 unchanged, 2 fail\n")))))
		Expect(run(ctx, strings.Replace(shop, "    app: shop", "    app: store", 1), "diff -f -").Out).To(ContainSubstring("next change of the template"))
		Expect(run(ctx, example("incident.yaml"), "diff -f -").Out).To(ContainSubstring("+settings:\n+  progress-deadline: 10m0s\n+  requires: []\n+  tier: 10\n"))
		relabelled := "{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSet, metadata: {name: prod}, spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {}}}}"
		Expect(run(ctx, relabelled, "diff -f -")).To(And(HaveField("Code", 2), HaveField("Out", ContainSubstring("use clusterSelector"))))
		Expect(run(ctx, "kind: [", "diff -f -").Code).To(Equal(2))
	})

	It("asks the agent what a change would do", func(ctx SpecContext) {
		shop := example("shop.yaml")
		Expect(run(ctx, shop, "diff --live -f - --cluster dev")).To(Equal(result{0, "Clusters: 1 unchanged\n", ""}))
		changed := run(ctx, strings.NewReplacer("nginx:1.27", "nginx:1.28", "name: settings", "name: config").Replace(shop), "diff --live -f - --timeout 2s")
		Expect(changed).To(And(HaveField("Code", 2), HaveField("Out", ContainSubstring("# dev: 1 deleted, 1 restarted, 1 changed, 1 created"))))
		reference.Check(GinkgoT(), "../../docs/previews.md", "live", "```console\n$ kubectl bespoke diff --live -f shop.yaml --timeout 2s\n"+changed.Out+"```\n")
	})

	It("shows what the example's app waits for, and then its failed migration", func(ctx SpecContext) {
		sets := strings.Split(example("stack.yaml"), "\n---\n")
		status := func() string { return run(ctx, "", "status orders").Out }
		Expect(run(ctx, sets[2], "render -f -")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("dependency queue-operator, which is not on this cluster"))))
		apply(ctx, sets[2]+"\n---\n"+sets[1])
		Eventually(status).Should(MatchRegexp(`Waiting since \S+ for dependency queue-operator, which is not on this cluster`))
		apply(ctx, sets[0])
		Eventually(status).Should(ContainSubstring("] 1/1"))
		Expect(run(ctx, strings.Replace(sets[0], "version: 1.4.0", "version: 1.3.0", 1), "diff -f -")).To(
			And(HaveField("Code", 2), HaveField("Out", ContainSubstring("has version 1.3.0, and must have >=1.4.0"))))

		apply(ctx, strings.Replace(sets[2], "orders-migrations", "failing", 1))
		Eventually(status).Should(And(ContainSubstring("Halted"), ContainSubstring("pre-upgrade hook jobs.batch orders/migrate failed")))
		for _, set := range objectsOf(example("stack.yaml")) {
			Expect(f.Hub.Client.Delete(ctx, set)).To(Succeed())
		}
		Eventually(func() string { return run(ctx, "", "status").Out }).Should(And(ContainSubstring("0 degraded works"), Not(ContainSubstring("orders"))))
	})

	It("says what to do when it is pointed at a spoke, or at another namespace", func(ctx SpecContext) {
		Expect(run(ctx, "", "status --kubeconfig="+f.Spokes[0].Kubeconfig).Err).To(
			And(ContainSubstring(strings.TrimSuffix(f.Spokes[0].Config.Host, "/")), ContainSubstring("is not a hub"), ContainSubstring("--context")))
		Expect(run(ctx, "", "status shop -n shop").Err).To(HaveSuffix("has no ManifestWorkReplicaSet shop; choose another with --namespace\n"))
		Expect(run(ctx, "", "status shpo").Err).To(HaveSuffix("has no ManifestWorkReplicaSet shpo; it has shop\n"))
		Expect(run(ctx, "", "status -n shop")).To(And(HaveField("Code", 0), HaveField("Err", HavePrefix("note: namespace shop has no ManifestWorkReplicaSet;"))))
	})

	It("packs a work that the hub takes, and shows that its Secret changes but not to what", func(ctx SpecContext) {
		pack := func(value string) string {
			return run(ctx, "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {same: hunter0, key: "+value+"}}", "pack keys -f - -n default --cluster dev").Out
		}
		apply(ctx, pack("hunter1"))
		Expect(run(ctx, pack("hunter2"), "diff -f -").Out).To(And(ContainSubstring("+  key: '*** (after)'"), ContainSubstring("same: '***'"), Not(ContainSubstring("hunter"))))
	})

	It("watches until a rollout halts, and until it is complete", func(ctx SpecContext) {
		apply(ctx, "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: all, namespace: default}, spec: {numberOfClusters: 1}}")
		job := func(name string) string {
			manifest := fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: %[1]s}]}}}}", name)
			return strings.Replace(run(ctx, manifest, "pack run -f - -n default --placement all").Out, "\n  name: run\n", "\n  name: run\n  namespace: default\n", 1)
		}
		apply(ctx, job("failing"))
		Expect(run(ctx, "", "status run --watch")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("jobs.batch default/failing"))))
		apply(ctx, job("fine"))
		Expect(run(ctx, "", "status run --watch")).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("run: Complete"))))
	}, SpecTimeout(time.Minute))

	It("renders what the agent applies, for every example of overrides", func(ctx SpecContext) {
		paths := slices.DeleteFunc(must.Get(filepath.Glob(examples+"overrides/*.yaml")), func(path string) bool { return filepath.Base(path) == "clusters.yaml" })
		Expect(paths).NotTo(BeEmpty())
		// dev becomes the examples' production cluster, which their rules select.
		model := objectsOf(example("overrides/clusters.yaml"))[1]
		name := model.GetName()
		model.SetName("dev")
		apply(ctx, string(must.Get(model.MarshalJSON())))
		if model.Object["status"] != nil {
			Expect(f.Hub.Client.Status().Patch(ctx, model, client.Merge)).To(Succeed())
		}
		for _, path := range paths {
			By(path)
			text := string(must.Get(os.ReadFile(path)))
			if !strings.Contains(text, "kind: ManifestWork") {
				text += "\n---\n" + example("overrides/replicas-by-environment.yaml")
			}
			text = strings.ReplaceAll(text, name, "dev")
			// Each example gets a namespace and names of its own.
			own := strings.TrimSuffix(filepath.Base(path), ".yaml")
			text = strings.ReplaceAll(text, "shop", own)
			Expect(f.Spokes[0].Client.Create(ctx, objectsOf("{apiVersion: v1, kind: Namespace, metadata: {name: " + own + "}}")[0])).To(Succeed())
			apply(ctx, text)
			applied(ctx, text)
		}
	})
})
