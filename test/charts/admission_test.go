package charts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/fleet/assets"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	hubAccount = "system:serviceaccount:agents:bespoke-hub"
	deployer   = "system:serviceaccount:shop:deployer"
	// agentItself is OCM's name for the executor of a work that has none.
	agentItself = "system:serviceaccount::klusterlet-work-sa"

	clusterAPI = "cluster.open-cluster-management.io/"
	inHistory  = "labels: {bespoke.dev/history-of: shop}"
)

func workload(version string) string {
	return "workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: web}, data: {version: " + version + "}}]}"
}

func runAs(account string) string {
	return "executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: shop, name: " + account + "}}}"
}

// workKind is a kind that holds a work's spec.
type workKind struct {
	version, kind, namespace string
	// spec is a format that puts the fields of a work's spec in their place.
	spec string
	// scope is the namespace in which an author needs the right, and where is how a refusal says so.
	scope, where string
}

func works() workKind {
	return workKind{"v1", "ManifestWork", "edge", "spec: {%s}", "edge", `in the namespace "edge"`}
}

func replicaSets() workKind {
	return workKind{"v1alpha1", "ManifestWorkReplicaSet", "team", "spec: {placementRefs: [{name: all}], manifestWorkTemplate: {%s}}", "", "in all namespaces"}
}

func (k workKind) with(fields ...string) string {
	return fmt.Sprintf(k.spec, strings.Join(fields, ", "))
}

func (k workKind) new(fields ...string) *unstructured.Unstructured {
	return object(workv1.GroupName+"/"+k.version, k.kind, k.namespace, k.with(append(fields, workload("v1"))...))
}

func (k workKind) lacks(a author, executor string) OmegaMatcher {
	return beForbidden("%s needs the verb execute-as on manifestworks named %s %s", a.Name, executor, k.where)
}

func binding(namespace, name, set string) *unstructured.Unstructured {
	return object(clusterAPI+"v1beta2", "ManagedClusterSetBinding", namespace, "metadata: {name: "+name+"}, spec: {clusterSet: "+set+"}")
}

func inSet(set string) string {
	return "metadata: {labels: {" + clusterAPI + "clusterset: " + set + "}}"
}

func managedCluster(metadata string) *unstructured.Unstructured {
	return object(clusterAPI+"v1", "ManagedCluster", "", "spec: {hubAcceptsClient: true}, "+metadata)
}

func revision(metadata string) *unstructured.Unstructured {
	return object("apps/v1", "ControllerRevision", "team", "revision: 1, data: {}, metadata: {"+metadata+"}")
}

var _ = Describe("The hub's admission policy", Ordered, ContinueOnFailure, func() {
	var f *fleet.Fleet
	var admin, stranger, agent, ownAccount author
	var misnamed *unstructured.Unstructured
	c := new(cluster)

	BeforeAll(func(ctx SpecContext) {
		f = must.Get(fleet.Start(ctx, fleet.Options{Progress: GinkgoWriter}))
		DeferCleanup(f.Stop)
		c.Cluster = f.Hub.Cluster
		admin, stranger, ownAccount = author{client: c.Client}, c.author(ctx), authorOf(must.Get(c.NewUser(hubAccount)))
		agent = authorOf(must.Get(f.Hub.Register(ctx, "edge", map[string]string{clusterAPI + "clusterset": "shops"})))
		for _, name := range []string{"team", "other"} {
			Expect(admin.create(ctx, object("v1", "Namespace", "", "metadata: {name: "+name+"}"))).To(Succeed())
		}
		misnamed = binding("other", "vault", "shops")
		Expect(stranger.create(ctx, misnamed)).To(Succeed())

		c.install(ctx, helm.HubChart, "standalone: true")
		// The API server loads policies in the background.
		for _, refused := range []*unstructured.Unstructured{
			works().new(runAs("deployer")), replicaSets().new(runAs("deployer")), binding("team", "a", "a"), managedCluster(inSet("a")), revision(inHistory),
		} {
			Eventually(ctx, stranger.try).WithArguments(refused).Should(MatchError(ContainSubstring("needs the verb")))
		}
		Eventually(ctx, ownAccount.try).WithArguments(revision("")).Should(MatchError(ContainSubstring("the hub may write only")))
	})

	DescribeTableSubtree("on executors", func(k workKind) {
		var owner author
		var owned *unstructured.Unstructured
		BeforeEach(func(ctx SpecContext) {
			owner, owned = c.author(ctx, executeAs(deployer, k.scope)), k.new(runAs("deployer"))
			Expect(owner.create(ctx, owned)).To(Succeed())
			DeferCleanup(func(ctx SpecContext) { Expect(stranger.client.Delete(ctx, owned)).To(Succeed()) })
		})

		It("needs the right for that executor, wherever the work may go", func(ctx SpecContext) {
			Expect(stranger.try(ctx, k.new(runAs("deployer")))).To(k.lacks(stranger, deployer))
			Expect(owner.try(ctx, k.new(runAs("root")))).To(k.lacks(owner, "system:serviceaccount:shop:root"))
			local := c.author(ctx, executeAs(deployer, "team"))
			Expect(local.try(ctx, k.new(runAs("deployer")))).To(k.lacks(local, deployer))
		})

		It("needs it for a new executor", func(ctx SpecContext) {
			const root = "system:serviceaccount:shop:root"
			Expect(owner.patch(ctx, owned, k.with(runAs("root")))).To(k.lacks(owner, root))
			Expect(c.author(ctx, executeAs(root, k.scope)).patch(ctx, owned, k.with(runAs("root")))).To(Succeed())
		})

		It("needs it for new manifests, whatever generation they claim, but not for metadata", func(ctx SpecContext) {
			Expect(stranger.patch(ctx, owned, k.with(workload("v2")))).To(k.lacks(stranger, deployer))
			Expect(stranger.patch(ctx, owned, "metadata: {generation: 0}, "+k.with(workload("v2")))).To(k.lacks(stranger, deployer))
			Expect(stranger.patch(ctx, owned, "metadata: {labels: {a: b}, annotations: {bespoke.dev/paused: now}}")).To(Succeed())
			Expect(owner.patch(ctx, owned, k.with(workload("v2")))).To(Succeed())
		})

		It("needs the right to the agent's own account to remove the executor", func(ctx SpecContext) {
			Expect(owner.patch(ctx, owned, k.with("executor: null"))).To(k.lacks(owner, agentItself))
			Expect(owner.patch(ctx, owned, "spec: null")).To(k.lacks(owner, agentItself))
			Expect(c.author(ctx, executeAs(agentItself, k.scope)).patch(ctx, owned, k.with("executor: null"))).To(Succeed())
		})

		It("needs no right where there never was an executor", func(ctx SpecContext) {
			plain := k.new()
			Expect(stranger.create(ctx, plain)).To(Succeed())
			Expect(stranger.patch(ctx, plain, k.with(workload("v2")))).To(Succeed())
			Expect(stranger.patch(ctx, plain, k.with(runAs("deployer")))).To(k.lacks(stranger, deployer))
			Expect(stranger.client.Delete(ctx, plain)).To(Succeed())
		})

		It("refuses an executor without an account", func(ctx SpecContext) {
			Expect(admin.try(ctx, k.new("executor: {subject: {type: ServiceAccount}}"))).To(MatchError(HaveSuffix("the executor names no service account")))
		})
	},
		Entry("of works", works()),
		Entry("of sets", replicaSets()),
	)

	It("lets an agent write the finalizers and status of a work that has an executor, to its end", func(ctx SpecContext) {
		work := works().new(runAs("deployer"))
		Expect(admin.create(ctx, work)).To(Succeed())
		Expect(agent.patch(ctx, work, "metadata: {finalizers: [example.com/agent]}")).To(Succeed())
		Expect(agent.client.Status().Patch(ctx, work, mergePatch("status: {resourceStatus: {}}"))).To(Succeed())
		Expect(agent.patch(ctx, work, works().with(workload("v2")))).To(works().lacks(agent, deployer))
		Expect(admin.client.Delete(ctx, work)).To(Succeed())
		Expect(agent.patch(ctx, work, "metadata: {finalizers: null}")).To(Succeed())
	})

	It("needs the right to bind a set, and the set's name", func(ctx SpecContext) {
		binder, bound := c.author(ctx, onSets("bind", "labs")), binding("other", "labs", "labs")
		Expect(stranger.try(ctx, bound)).To(beForbidden("%s needs the verb create on managedclustersets/bind named labs", stranger.Name))
		Expect(binder.try(ctx, binding("other", "shops", "shops"))).To(beForbidden("bind named shops"))
		wrongName := MatchError(HaveSuffix("a binding must have the name of its spec.clusterSet"))
		Expect(binder.try(ctx, binding("other", "labs", "shops"))).To(wrongName)
		Expect(binder.create(ctx, bound)).To(Succeed())
		Expect(binder.patch(ctx, bound, "spec: {clusterSet: shops}")).To(wrongName)
		Expect(stranger.patch(ctx, bound, "metadata: {labels: {a: b}}")).To(Succeed())
	})

	It("leaves an earlier binding of another name alone, until its set changes", func(ctx SpecContext) {
		Expect(stranger.patch(ctx, misnamed, "metadata: {labels: {a: b}}")).To(Succeed())
		Expect(stranger.patch(ctx, misnamed, "spec: {clusterSet: vault}")).To(beForbidden("bind named vault"))
	})

	It("needs the right to join both the set that a cluster leaves and the one that it enters", func(ctx SpecContext) {
		red, blue, both := c.author(ctx, onSets("join", "red")), c.author(ctx, onSets("join", "blue")), c.author(ctx, onSets("join", "red", "blue"))
		member := managedCluster(inSet("red"))
		Expect(stranger.try(ctx, managedCluster(""))).To(Succeed())
		Expect(blue.try(ctx, member)).To(beForbidden("to put a cluster in a set, %s needs the verb create on managedclustersets/join named red", blue.Name))
		Expect(red.create(ctx, member)).To(Succeed())
		Expect(stranger.patch(ctx, member, "metadata: {labels: {ring: canary}}")).To(Succeed())
		Expect(red.patch(ctx, member, inSet("blue"))).To(beForbidden("join named blue"))
		Expect(blue.patch(ctx, member, inSet("blue"))).To(beForbidden("out of its set, %s needs the verb create on managedclustersets/join named red", blue.Name))
		Expect(both.patch(ctx, member, inSet("blue"))).To(Succeed())
		Expect(red.patch(ctx, member, "metadata: {labels: null}")).To(beForbidden("join named blue"))
		Expect(blue.patch(ctx, member, "metadata: {labels: null}")).To(Succeed())
	})

	It("confines the hub to the ControllerRevisions of histories", func(ctx SpecContext) {
		own, foreign := revision(inHistory), revision("")
		confined := beForbidden("the hub may write only ControllerRevisions with the label bespoke.dev/history-of")
		Expect(ownAccount.try(ctx, foreign)).To(confined)
		Expect(stranger.create(ctx, foreign)).To(Succeed())
		Expect(ownAccount.patch(ctx, foreign, "revision: 2")).To(confined)
		Expect(ownAccount.patch(ctx, foreign, "metadata: {"+inHistory+"}")).To(confined)
		Expect(ownAccount.client.Delete(ctx, foreign)).To(confined)

		Expect(ownAccount.create(ctx, own)).To(Succeed())
		Expect(ownAccount.patch(ctx, own, "revision: 2")).To(Succeed())
		Expect(ownAccount.patch(ctx, own, "metadata: {labels: null}")).To(confined)
		Expect(ownAccount.client.Delete(ctx, own)).To(Succeed())
	})

	It("lets others collect a history, but not forge one", func(ctx SpecContext) {
		forger, kept, plain := c.author(ctx, executeAs(deployer, "")), revision(inHistory+", finalizers: [orphan]"), revision("")
		refused := beForbidden("%s needs the verb execute-as on all manifestworks in all namespaces", forger.Name)
		Expect(forger.try(ctx, kept)).To(refused)
		Expect(forger.create(ctx, plain)).To(Succeed())
		Expect(forger.patch(ctx, plain, "metadata: {"+inHistory+"}")).To(refused)

		Expect(admin.create(ctx, kept)).To(Succeed())
		for _, change := range []string{"revision: 9", "metadata: {labels: {a: b}}", "metadata: {annotations: {a: b}}"} {
			Expect(forger.patch(ctx, kept, change)).To(refused)
		}
		Expect(forger.patch(ctx, kept, "metadata: {finalizers: null}")).To(Succeed())
		Expect(forger.client.Delete(ctx, kept)).To(Succeed())
	})

	It("tells the author of a live diff which right it lacks, once for all clusters", func(ctx SpecContext) {
		must.Get(f.Hub.Register(ctx, "edge-2", nil))
		dir := GinkgoT().TempDir()
		for _, namespace := range []string{"edge", "edge-2"} {
			work := works().new(runAs("deployer"))
			work.SetNamespace(namespace)
			Expect(os.WriteFile(filepath.Join(dir, namespace+".json"), must.Get(work.MarshalJSON()), 0o600)).To(Succeed())
		}
		diff := func(a author) string {
			var out strings.Builder
			args := []string{"diff", "--live", "--timeout=100ms", "--filename=" + dir, "--kubeconfig=" + a.Kubeconfig, "--cache-dir=" + f.Dir}
			Expect(new(plugin.Plugin).Run(ctx, args, genericiooptions.IOStreams{Out: &out, ErrOut: &out})).To(Equal(2))
			GinkgoWriter.Print(out.String())
			return out.String()
		}
		Expect(strings.Count(diff(stranger), "execute-as on manifestworks named "+deployer+" in the namespace of the cluster")).To(Equal(1))
		// No agent runs, so a request that the hub has taken goes unanswered.
		Expect(diff(c.author(ctx, executeAs(deployer, "")))).To(And(ContainSubstring("nothing came within"), Not(ContainSubstring("refuses"))))
	})

	It("has no warnings from type checking", func(ctx SpecContext) {
		Expect(f.Run(ctx, nil, filepath.Join(f.Assets, assets.ControllerManager), "--kubeconfig="+c.Kubeconfig,
			"--controllers=validatingadmissionpolicy-status-controller", "--secure-port=0", "--leader-elect=false")).To(Succeed())
		// A kind whose schema isn't found gets no warnings, so a faulty policy shows that these are checked.
		faulty := object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", `spec: {validations: [{expression: has(object.spec.typo)}],
			matchConstraints: {resourceRules: [{apiGroups: [`+workv1.GroupName+`], apiVersions: [v1], resources: [manifestworks], operations: [CREATE]}]}}`)
		Expect(admin.create(ctx, faulty)).To(Succeed())

		var policies admissionv1.ValidatingAdmissionPolicyList
		Eventually(ctx, func() ([]admissionv1.ValidatingAdmissionPolicy, error) {
			err := c.Client.List(ctx, &policies)
			return policies.Items, err
		}).Should(HaveEach(HaveField("Status.TypeChecking", Not(BeNil()))))
		for _, policy := range policies.Items {
			if policy.Name == faulty.GetName() {
				Expect(policy.Status.TypeChecking.ExpressionWarnings).To(ConsistOf(HaveField("Warning", ContainSubstring("typo"))))
			} else {
				Expect(policy.Status.TypeChecking.ExpressionWarnings).To(BeEmpty(), policy.Name)
				Expect(policy.Spec.MatchConstraints.ResourceRules).NotTo(ContainElement(HaveField("APIVersions", ContainElement("*"))), "a wildcard isn't checked")
			}
		}
	})

	Context("with requireExecutor", func() {
		BeforeAll(func(ctx SpecContext) {
			c.install(ctx, helm.HubChart, "standalone: true\nadmissionPolicy: {requireExecutor: true}")
		})

		DescribeTable("needs the right to the agent's own account to go without an executor", func(ctx SpecContext, k workKind) {
			owner := c.author(ctx, executeAs(deployer, k.scope))
			Eventually(ctx, owner.try).WithArguments(k.new()).Should(k.lacks(owner, agentItself))
			Expect(owner.try(ctx, k.new(runAs("deployer")))).To(Succeed())
			Expect(c.author(ctx, executeAs(agentItself, k.scope)).try(ctx, k.new())).To(Succeed())
		},
			Entry("in a work", works()),
			Entry("in a set", replicaSets()),
		)

		It("lets the hub roll out sets with and without an executor, on the chart's own rights", func(ctx SpecContext) {
			serving, stop := context.WithCancel(ctx)
			ended := make(chan error, 1)
			go func() {
				ended <- hub.Run(serving, hub.Config{Server: ownAccount.Config, Metrics: prometheus.NewRegistry(), CheckInterval: time.Second, Log: GinkgoLogr})
			}()
			defer func() {
				stop()
				Expect(<-ended).To(Succeed())
			}()
			owner, confined := c.author(ctx, executeAs(deployer, ""), onSets("bind", "shops")), replicaSets().new(runAs("deployer"))
			for _, o := range []*unstructured.Unstructured{
				object(clusterAPI+"v1beta2", "ManagedClusterSet", "", "metadata: {name: shops}"), binding("team", "shops", "shops"),
				object(clusterAPI+"v1beta1", "Placement", "team", "metadata: {name: all}, spec: {}"), confined,
			} {
				Expect(owner.create(ctx, o)).To(Succeed())
			}
			Expect(admin.create(ctx, replicaSets().new())).To(Succeed())

			delivered := func() ([]workv1.ManifestWork, error) {
				var list workv1.ManifestWorkList
				err := c.Client.List(ctx, &list, client.InNamespace("edge"))
				return list.Items, err
			}
			asDeployer := HaveField("Spec.Executor", And(Not(BeNil()), HaveField("Subject.ServiceAccount.Name", "deployer")))
			Eventually(ctx, delivered).Should(ConsistOf(asDeployer, HaveField("Spec.Executor", BeNil())))
			Expect(owner.patch(ctx, confined, replicaSets().with(workload("v2")))).To(Succeed())
			Eventually(ctx, delivered).Should(ContainElement(And(asDeployer, HaveField("Generation", int64(2)))))
		})
	})

	It("is gone once it is turned off", func(ctx SpecContext) {
		c.install(ctx, helm.HubChart, "standalone: true\nadmissionPolicy: {enabled: false}")
		Eventually(ctx, stranger.try).WithArguments(works().new(runAs("deployer"))).Should(Succeed())
	})
})
