package upgrade

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	workAPI    = "work.open-cluster-management.io/"
	clusterAPI = "cluster.open-cluster-management.io/"

	configMap  = "v1 ConfigMap"
	deployment = "apps/v1 Deployment"
	job        = "batch/v1 Job"
	work       = workAPI + "v1 ManifestWork"
	replicaSet = workAPI + "v1alpha1 ManifestWorkReplicaSet"
)

// site is a hub and two spokes, on which either a release's programs run or today's.
type site struct {
	*fleet.Fleet
	hub, canary, prod *fleet.Cluster
	// agents are the agents' identities on their spokes.
	agents []*fleet.User
}

// start leaves the spokes without controllers, which would react to a restore that is half done.
func (s *site) start(ctx context.Context) {
	s.Fleet = must.Get(fleet.Start(ctx, fleet.Options{OverrideSets: true, Progress: GinkgoWriter, Spokes: []fleet.SpokeOptions{
		{Name: "canary", NoControllers: true}, {Name: "prod", NoControllers: true},
	}}))
	DeferCleanup(s.Stop)
	s.hub, s.canary, s.prod = s.Hub.Cluster, s.Spokes[0].Cluster, s.Spokes[1].Cluster
}

func (s *site) clusters() []*fleet.Cluster { return []*fleet.Cluster{s.hub, s.canary, s.prod} }

// hubHash begins the names of the AppliedManifestWorks.
func (s *site) hubHash() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s.hub.URL))) }

// run starts the spokes' controllers, the agents with the stock agent's rights, and the hub with its chart's.
func (s *site) run(ctx context.Context, agentBinary, hubBinary string) (stop func()) {
	var agents []*fleet.Agent
	for _, spoke := range s.Spokes {
		Expect(spoke.StartControllers(ctx, fleet.WorkloadControllers())).To(Succeed())
		must.Get(spoke.StartNode(ctx, "node"))
		onHub, onSpoke := must.Get(s.Hub.Register(ctx, spoke.Name, map[string]string{"ring": spoke.Name})), must.Get(spoke.NewUser("work-agent"))
		Expect(onHub.Grant(ctx, fleet.OverrideSetRights(spoke.Name))).To(Succeed())
		Expect(onSpoke.Grant(ctx, append(fleet.SpokeRights("default"), fleet.Role{
			Name: "widgets", Rules: []rbacv1.PolicyRule{fleet.Rule("example.com", "widgets", "get list watch create update patch delete")},
		}))).To(Succeed())
		s.agents = append(s.agents, onSpoke)
		agents = append(agents, must.Get(s.StartAgent(fleet.AgentOptions{
			Cluster: spoke.Name, HubKubeconfig: onHub.Kubeconfig, SpokeKubeconfig: onSpoke.Kubeconfig, Binary: agentBinary,
		})))
	}
	user := must.Get(s.Hub.NewUser("bespoke-hub"))
	Expect(user.Grant(ctx, fleet.Rights{{Name: "hub", Rules: fleet.StandaloneHubRules()}})).To(Succeed())
	process := must.Get(gexec.Start(exec.Command(hubBinary, "--kubeconfig="+user.Kubeconfig, "--disable-leader-election",
		"--listen="+must.Get(fleet.FreeAddress())), GinkgoWriter, GinkgoWriter))
	DeferCleanup(func() { process.Kill().Wait() })
	return func() {
		Eventually(process.Terminate()).Should(gexec.Exit(0))
		for _, agent := range agents {
			Expect(agent.Stop()).To(BeZero())
		}
	}
}

// named takes a kind as in "apps/v1 Deployment", and a name as in "shop/web".
func named(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	version, kind, _ := strings.Cut(kind, " ")
	object.SetAPIVersion(version)
	object.SetKind(kind)
	if namespace, rest, namespaced := strings.Cut(name, "/"); namespaced {
		object.SetNamespace(namespace)
		name = rest
	}
	object.SetName(name)
	return object
}

// get returns nil for an object that doesn't exist.
func get(ctx context.Context, cluster *fleet.Cluster, kind, name string) *unstructured.Unstructured {
	GinkgoHelper()
	object := named(kind, name)
	if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		Expect(client.IgnoreNotFound(err)).To(Succeed())
		return nil
	}
	return object
}

// patch takes a JSON patch in YAML.
func patch(ctx context.Context, cluster *fleet.Cluster, kind, name, operation string) {
	GinkgoHelper()
	body := must.Get(yaml.YAMLToJSON([]byte("[{" + operation + "}]")))
	Expect(cluster.Client.Patch(ctx, named(kind, name), client.RawPatch(types.JSONPatchType, body))).To(Succeed())
}

func (s *site) works(ctx context.Context) []workv1.ManifestWork {
	var list workv1.ManifestWorkList
	Expect(s.hub.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

// workSays describes a condition of a work on the canary.
func (s *site) workSays(ctx context.Context, name, kind string) string {
	var w workv1.ManifestWork
	Expect(s.hub.Client.Get(ctx, client.ObjectKey{Namespace: s.canary.Name, Name: name}, &w)).To(Succeed())
	return describe(w.Status.Conditions, kind, w.Generation)
}

// rolledOut describes the shop's PlacementRolledOut.
func (s *site) rolledOut(ctx context.Context) string {
	var set workv1alpha1.ManifestWorkReplicaSet
	Expect(s.hub.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "shop"}, &set)).To(Succeed())
	return describe(set.Status.Conditions, workv1alpha1.ManifestWorkReplicaSetConditionPlacementRolledOut, set.Generation)
}

// describe returns "" unless the condition is about the generation.
func describe(conditions []metav1.Condition, kind string, generation int64) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil && c.ObservedGeneration == generation {
		return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
	return ""
}
