package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/plugin/membership"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/reference"
)

func mergePatch(text string) client.Patch {
	return client.RawPatch(types.MergePatchType, must.Get(yaml.YAMLToJSON([]byte(text))))
}

func conditionsPatch(conditions ...string) client.Patch {
	for i, condition := range conditions {
		conditions[i] = "{" + condition + `, reason: Spec, message: as the spec says, lastTransitionTime: "2020-01-01T00:00:00Z"}`
	}
	return mergePatch("{status: {conditions: [" + strings.Join(conditions, ", ") + "]}}")
}

func (s *scene) memberSpecs() {
	const accepted = `type: HubAcceptedManagedCluster, status: "True"`
	var hub client.Client
	var edge string
	managed := func(ctx context.Context, name string) *clusterv1.ManagedCluster {
		var cluster clusterv1.ManagedCluster
		if err := hub.Get(ctx, types.NamespacedName{Name: name}, &cluster); !apierrors.IsNotFound(err) {
			return must.Get(&cluster, err)
		}
		return nil
	}
	leaseOf := func(name string) *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: liveness.LeaseName}}
	}
	join := func(ctx context.Context, args string) result {
		GinkgoHelper()
		joined := s.run(ctx, "", "join "+args)
		Expect(joined.Code).To(BeZero(), joined.Err)
		return joined
	}
	renew := func(ctx context.Context, name string, at time.Time, annotations string) {
		patch := fmt.Sprintf("{metadata: {annotations: {%s}}, spec: {holderIdentity: agent, renewTime: %q}}", annotations, at.UTC().Format(metav1.RFC3339Micro))
		Expect(hub.Patch(ctx, leaseOf(name), mergePatch(patch), client.FieldOwner("registration"))).To(Succeed())
	}
	lapse := func(ctx context.Context, name string) {
		GinkgoHelper()
		join(ctx, name)
		Expect(hub.Patch(ctx, managed(ctx, name), mergePatch("{spec: {leaseDurationSeconds: 1}}"))).To(Succeed())
		Eventually(managed).WithArguments(ctx, name).Should(Satisfy(liveness.Offline))
	}
	// work makes one that an agent has taken up.
	work := func(ctx context.Context, cluster, name string, conditions ...string) *workv1.ManifestWork {
		w := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: name, Finalizers: []string{workv1.ManifestWorkFinalizer}}}
		Expect(hub.Create(ctx, w)).To(Succeed())
		Expect(hub.Status().Patch(ctx, w, conditionsPatch(conditions...))).To(Succeed())
		DeferCleanup(func(ctx SpecContext) {
			Expect(client.IgnoreNotFound(hub.Patch(ctx, w, mergePatch("{metadata: {finalizers: null}}")))).To(Succeed())
			Expect(client.IgnoreNotFound(hub.Delete(ctx, w))).To(Succeed())
		})
		return w
	}
	BeforeEach(func() { hub, edge = s.fleet.Hub.Client, s.namespace })

	It("lets a joined agent renew its own lease and token, and no other", func(ctx SpecContext) {
		agent := must.Get(kubernetes.NewForConfig(must.Get(clientcmd.RESTConfigFromKubeConfig([]byte(join(ctx, edge).Out)))))
		lease := leaseOf(edge)
		Expect(hub.Get(ctx, client.ObjectKeyFromObject(lease), lease)).To(Succeed())
		Expect(lease).To(And(HaveField("Spec.RenewTime", Not(BeNil())), HaveField("Spec.HolderIdentity", BeNil()), HaveField("Labels", HaveKeyWithValue(clusterv1.ClusterNameLabelKey, edge))))
		write := func(name string) error {
			_, err := agent.CoordinationV1().Leases(edge).Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			return err
		}
		token := func(account string) error {
			_, err := agent.CoreV1().ServiceAccounts(edge).CreateToken(ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
			return err
		}
		Eventually(write).WithArguments(liveness.LeaseName).Should(Succeed())
		Expect(token(v1alpha1.AgentAccount)).To(Succeed())
		Expect(write("other")).To(MatchError(apierrors.IsForbidden, "forbidden"))
		Expect(token("default")).To(MatchError(apierrors.IsForbidden, "forbidden"))

		Expect(hub.Patch(ctx, managed(ctx, edge), mergePatch("{metadata: {annotations: {bespoke.dev/leaving: x, ours: z}}}"))).To(Succeed())
		join(ctx, edge)
		Expect(managed(ctx, edge).Annotations).To(And(HaveKeyWithValue(v1alpha1.JoinedKey, "true"), HaveKey("ours"), Not(HaveKey(v1alpha1.LeavingKey))))
	})

	It("removes the taints that OCM left on a cluster which it had lost touch with", func(ctx SpecContext) {
		join(ctx, edge)
		Expect(hub.Patch(ctx, managed(ctx, edge), mergePatch(fmt.Sprintf("{spec: {taints: [{key: %s, %s}, {key: ours, %[2]s}, {key: %s, %[2]s}]}}",
			clusterv1.ManagedClusterTaintUnreachable, `effect: NoSelect, timeAdded: "2020-01-01T00:00:00Z"`, clusterv1.ManagedClusterTaintUnavailable)))).To(Succeed())
		join(ctx, edge)
		Expect(managed(ctx, edge).Spec).To(And(HaveField("Taints", ConsistOf(HaveField("Key", "ours"))), HaveField("HubAcceptsClient", true)))
	})

	It("leaves a cluster's lease to OCM's registration, and won't take that cluster out, until the lease has run out", func(ctx SpecContext) {
		join(ctx, edge)
		Expect(hub.Status().Patch(ctx, managed(ctx, edge), conditionsPatch(accepted))).To(Succeed())
		renew(ctx, edge, time.Now(), "")
		refused := And(HaveField("Code", 1), HaveField("Err", ContainSubstring("clusteradm unjoin")))
		Expect(s.run(ctx, "", "leave "+edge)).To(refused)
		Expect(join(ctx, edge).Err).To(ContainSubstring("OCM's registration manages"))
		Expect(managed(ctx, edge).Annotations).To(BeEmpty())
		role := must.Get(s.fleet.Hub.Kube.RbacV1().Roles(edge).Get(ctx, v1alpha1.AgentAccount, metav1.GetOptions{}))
		Expect(role.Rules).To(HaveEach(HaveField("ResourceNames", BeEmpty())))

		renew(ctx, edge, time.Now().Add(-time.Hour), "")
		Expect(s.run(ctx, "", "leave "+edge)).To(refused)
		Expect(join(ctx, edge).Err).To(ContainSubstring("The agent renews it"))
		Expect(s.run(ctx, "", "leave "+edge).Code).To(BeZero())
	})

	It("lists them in 80 columns, with three requests", func(ctx SpecContext) {
		const versions, long = `bespoke.dev/kubernetes-version: v1.34.1, bespoke.dev/agent-version: "v0.2.0, commit 1234"`, "a-name-that-is-too-long-for-its-column"
		for _, name := range []string{"edge-1", "edge-2", "edge-3"} {
			join(ctx, name+" --label listed=yes")
		}
		s.join(ctx, "edge-4", `listed: "yes"`)
		join(ctx, long)
		renew(ctx, "edge-1", time.Now().Add(-24*time.Hour), versions)
		renew(ctx, "edge-2", time.Now(), versions+`, bespoke.dev/credential-expires: "2020-01-01T00:00:00Z"`)
		renew(ctx, long, time.Now(), `bespoke.dev/kubernetes-version: "\e[2J\n\t界界界界界界界界界界", bespoke.dev/agent-version: v0.0.0-20260101000000-0123456789ab`)
		const applied = `type: Applied, status: "True", observedGeneration: 1`
		work(ctx, "edge-1", "healthy", applied, `type: Progressing, status: "False", observedGeneration: 1`)
		work(ctx, "edge-1", "degraded", applied, `type: Degraded, status: "True", observedGeneration: 1`)
		work(ctx, "edge-1", "new")
		work(ctx, "edge-4", "of-ocm", applied, `type: Available, status: "True", observedGeneration: 1`)
		Expect(hub.Status().Patch(ctx, managed(ctx, "edge-4"), mergePatch("{status: {version: {kubernetes: v1.33.5}}}"))).To(Succeed())

		var listed []membership.Cluster
		Expect(json.Unmarshal([]byte(s.run(ctx, "", "clusters -o json -l listed").Out), &listed)).To(Succeed())
		Expect(listed).To(HaveExactElements(
			And(HaveField("LastSeen.Time", BeTemporally("~", time.Now(), time.Minute)), HaveField("Works", membership.Works{Healthy: 1, Degraded: 1, Progressing: 1})),
			HaveField("CredentialExpires.Time.Year()", BeNumerically("<=", 2020)), HaveField("Contact", membership.NeverSeen),
			And(HaveField("Contact", membership.NotMonitored), HaveField("Online", true)),
		))
		text := regexp.MustCompile(`\d+s ago +`).ReplaceAllString(s.run(ctx, "", "clusters -l listed").Out, "12s ago        ")
		reference.Check(GinkgoT(), "../../docs/cli.md", "clusters", "```console\n$ kubectl bespoke clusters\n"+text+"```\n")
		lapse(ctx, "edge-4")
		text = s.run(ctx, "", "clusters").Out
		Expect(text).To(And(MatchRegexp(`\n`+long+`\n +Online .* 0123456 `), MatchRegexp(`edge-4 +Offline`)))
		Expect(strings.Split(text, "\n")).To(HaveEach(MatchRegexp(`^[ -~]{0,80}$`)))

		viewer := must.Get(s.fleet.Hub.NewUser(edge))
		Expect(viewer.Grant(ctx, fleet.Rights{{Name: edge, Rules: []rbacv1.PolicyRule{
			fleet.Rule(clusterv1.GroupName, "managedclusters", "list"), fleet.Rule(workv1.GroupName, "manifestworks", "list"),
		}}})).To(Succeed())
		Expect(s.run(ctx, "", "clusters --kubeconfig="+viewer.Kubeconfig)).To(
			And(HaveField("Code", 0), HaveField("Out", MatchRegexp(`edge-4 +Offline +unknown +v1.33.5`)), HaveField("Err", ContainSubstring("may not list leases"))))
		Eventually(viewer.Requests).Should(HaveLen(3))
		Expect(s.run(ctx, "", "clusters -l none -o json").Out).To(Equal("[]\n"))
		Expect(s.run(ctx, "", "clusters -l =").Err).To(HavePrefix("error: --selector"))
	})

	It("lists, follows and takes out a cluster whose work has a time that Go doesn't parse", func(ctx SpecContext) {
		lapse(ctx, edge)
		odd := objectsOf(document("work.open-cluster-management.io/v1", "ManifestWork", "odd, namespace: "+edge, ""))[0]
		Expect(hub.Create(ctx, odd)).To(Succeed())
		Expect(hub.Status().Patch(ctx, odd, mergePatch(
			`{status: {conditions: [{type: Applied, status: "True", reason: Spec, message: "", lastTransitionTime: "2026-01-01t00:00:00z"}]}}`))).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(hub.Delete(ctx, odd))).To(Succeed()) })
		for _, command := range []string{"clusters", "status", "leave " + edge} {
			done := s.run(ctx, "", command)
			Expect(done.Code).To(BeZero(), done.Err)
		}
	})

	It("changes nothing for an unknown cluster, or in a dry run", func(ctx SpecContext) {
		join(ctx, edge)
		work(ctx, edge, "w")
		admin := must.Get(s.fleet.Hub.NewUser(edge))
		Expect(admin.Grant(ctx, fleet.ClusterAdmin())).To(Succeed())
		as := " --kubeconfig=" + admin.Kubeconfig
		Expect(s.run(ctx, "", "leave typo"+as)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("has no cluster typo"))))
		Expect(s.run(ctx, "", "leave "+edge+" --dry-run"+as)).To(
			And(HaveField("Code", 0), HaveField("Out", And(ContainSubstring("remove their objects from the cluster: w\n"), ContainSubstring("ServiceAccount/bespoke-agent")))))
		Expect(slices.DeleteFunc(must.Get(admin.Requests()), func(r fleet.Request) bool { return !r.IsWrite() })).To(HaveEach(HaveField("Verb", "delete")))
		Expect(s.run(ctx, "", "leave "+edge+" --dry-run -o json").Out).To(And(ContainSubstring("Lease/"), ContainSubstring("ClusterRoleBinding/"), ContainSubstring(`"w"`)))
		Expect(managed(ctx, edge).Annotations).NotTo(HaveKey(v1alpha1.LeavingKey))
	})

	It("takes an offline cluster out at once, and leaves its namespace and others' finalizers", func(ctx SpecContext) {
		lapse(ctx, edge)
		work(ctx, edge, "plain")
		guarded := work(ctx, edge, "guarded")
		guarded.Finalizers = append(guarded.Finalizers, "example.com/guard")
		Expect(hub.Update(ctx, guarded)).To(Succeed())
		Expect(s.run(ctx, "", "leave "+edge+" --agent-timeout=1h").Out).To(And(
			ContainSubstring("The cluster is offline. These works' objects were not removed, and may still run: guarded, plain"), ContainSubstring("still keep these works: guarded")))
		Expect(s.works(ctx)).To(ConsistOf(HaveField("Finalizers", ConsistOf("example.com/guard"))))
		Expect(managed(ctx, edge)).To(BeNil())
		Expect(hub.Get(ctx, types.NamespacedName{Name: edge}, &corev1.Namespace{})).To(Succeed())
		Expect(hub.Get(ctx, types.NamespacedName{Name: "bespoke-agent:" + edge}, &rbacv1.ClusterRole{})).To(MatchError(apierrors.IsNotFound, "not found"))
	}, SpecTimeout(time.Minute))

	It("deletes no work that has lost its policy to orphan, and goes on keeping when it is run again", func(ctx SpecContext) {
		join(ctx, edge)
		w := work(ctx, edge, "w")
		admin := must.Get(s.fleet.Hub.NewUser(edge))
		Expect(admin.Grant(ctx, fleet.ClusterAdmin())).To(Succeed())
		proxy := must.Get(admin.StartProxy())
		DeferCleanup(proxy.Stop)
		var deletions atomic.Int32
		proxy.Intercept(func(call *fleet.Call) {
			defer GinkgoRecover()
			if call.Verb == "delete" && deletions.Add(1) == 1 {
				Expect(hub.Patch(ctx, w.DeepCopy(), mergePatch("{spec: {deleteOption: null}}"))).To(Succeed())
			}
			call.Pass()
		})
		Expect(s.run(ctx, "", "leave "+edge+" --keep-workloads --timeout=1ms --kubeconfig="+proxy.Kubeconfig).Code).To(Equal(1))
		Expect(deletions.Load()).To(BeEquivalentTo(2))
		orphaning := And(HaveField("DeletionTimestamp", Not(BeNil())), HaveField("Spec.DeleteOption.PropagationPolicy", workv1.DeletePropagationPolicyTypeOrphan))
		Expect(s.works(ctx)).To(ConsistOf(orphaning))

		work(ctx, edge, "late")
		Expect(s.run(ctx, "", "leave "+edge+" --timeout=1ms").Err).To(ContainSubstring("an earlier run had --keep-workloads"))
		Expect(s.works(ctx)).To(ConsistOf(orphaning, orphaning))
		Expect(s.run(ctx, "", "leave "+edge+" --force").Out).To(ContainSubstring("Nothing was removed"))
		Expect(s.works(ctx)).To(BeEmpty())
	})
}
