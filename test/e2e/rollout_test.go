//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// configured is an app that reads its MODE from a ConfigMap when it starts, and fails if that is "crash".
func configured(namespace, mode string) []string {
	manifests := app(namespace, workloadImage, "serve")
	manifests[1] += "        envFrom: [{configMapRef: {name: settings}}]\n"
	return append(manifests, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %s}, data: {MODE: %s}}`, namespace, mode))
}

func (s *site) applyToHub(ctx context.Context, text string) {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	Expect(s.Hub.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("kubectl"))).To(Succeed())
}

// inFlow joins manifests as the items of a list in YAML's flow style.
func inFlow(manifests []string) string {
	var items []string
	for _, manifest := range manifests {
		items = append(items, string(must.Get(yaml.YAMLToJSON([]byte(manifest)))))
	}
	return strings.Join(items, ", ")
}

// rollOut gives a set that goes to this cluster first, and then to one that is only registered.
func (s *site) rollOut(ctx context.Context, manifests []string) {
	GinkgoHelper()
	s.applyToHub(ctx, `{apiVersion: work.open-cluster-management.io/v1alpha1, kind: ManifestWorkReplicaSet, metadata: {name: settings, namespace: default},
 spec: {placementRefs: [{name: fleet, rolloutStrategy: {type: Progressive, progressive: {maxConcurrency: 1, mandatoryDecisionGroups: [{groupName: canary}]}}}],
  manifestWorkTemplate: {workload: {manifests: [`+inFlow(manifests)+`]}}}}`)
}

func (s *site) settingsInProduction(ctx context.Context) (string, error) {
	var works workv1.ManifestWorkList
	if err := s.Hub.Client.List(ctx, &works, client.InNamespace("production")); err != nil || len(works.Items) == 0 {
		return "", err
	}
	return string(works.Items[0].Spec.Workload.Manifests[2].Raw), nil
}

func (s *site) rolloutStatus(ctx context.Context) (string, error) {
	var set workv1alpha1.ManifestWorkReplicaSet
	err := s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "settings"}, &set)
	return fmt.Sprint(set.Status.Conditions), err
}

func (s *site) rolloutSpecs() {
	It("rolls the canary back from a release and a setting that its pods can't start with, and the rollout stays halted", func(ctx SpecContext) {
		must.Get(s.Hub.Register(ctx, "production", nil))
		s.applyToHub(ctx, `{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding,
 metadata: {name: global, namespace: default}, spec: {clusterSet: global}}`)
		s.applyToHub(ctx, `{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: `+clusterName+`, labels: {ring: canary}}}`)
		s.applyToHub(ctx, `{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: fleet, namespace: default},
 spec: {decisionStrategy: {groupStrategy: {decisionGroups: [{groupName: canary, groupClusterSelector: {labelSelector: {matchLabels: {ring: canary}}}}]}}}}`)
		Expect(s.Run(context.WithoutCancel(ctx), func(context.Context) error { return nil }, filepath.Join(s.Root, "bin", "hub"),
			"--kubeconfig="+s.Hub.Kubeconfig, "--disable-leader-election", "--listen="+must.Get(fleet.FreeAddress()))).To(Succeed())

		// One release has both faults, so that the suite waits for one verdict.
		s.rollOut(ctx, slices.Concat(configured("settings", "good"), app("release", workloadImage, "serve")))
		Eventually(ctx, s.settingsInProduction).Should(ContainSubstring(`"MODE":"good"`))
		old, released := s.awaitPods(ctx, "settings", 1), s.awaitPods(ctx, "release", 1)

		const policy = `{apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: policy}, spec: {rollback: OnFailure}}`
		s.rollOut(ctx, slices.Concat(configured("settings", "crash"), app("release", workloadImage, "crash"), []string{policy}))
		crashing := And(HaveField("Ready", false), HaveField("Restarts", Not(BeZero())))
		Eventually(ctx, s.podsIn("settings")).Should(ConsistOf(old[0], crashing))
		Eventually(ctx, s.podsIn("release")).Should(ConsistOf(released[0], crashing))
		Eventually(ctx, func(ctx context.Context) (string, error) {
			for _, namespace := range []string{"settings", "release"} {
				if pods, err := s.podsIn(namespace)(ctx); err == nil && !slices.ContainsFunc(pods, func(pod podState) bool { return pod.Ready }) {
					return "", StopTrying("no pod serves in "+namespace).Attach("pods", pods)
				}
			}
			return s.rolloutStatus(ctx)
		}).Should(And(ContainSubstring("is halted"), ContainSubstring(clusterName+" (Failed, rolled back)"), ContainSubstring("It is healthy")))
		Eventually(ctx, s.podsIn("release")).Should(Equal(released))
		// The pods that read the restored setting are rolled, since any of them may have started with the bad one.
		old = s.awaitPods(ctx, "settings", 1)
		Expect(s.kubectl(ctx, "", "get", "configmap/settings", "--namespace=settings", "--output=jsonpath={.data.MODE}")).To(Equal("good"))
		Expect(s.rolloutStatus(ctx)).To(ContainSubstring("is halted"))
		Expect(s.settingsInProduction(ctx)).To(ContainSubstring(`"MODE":"good"`))

		s.rollOut(ctx, configured("settings", "corrected"))
		Eventually(ctx, s.settingsInProduction).Should(ContainSubstring(`"MODE":"corrected"`))
		Expect(s.awaitPods(ctx, "settings", 1)).NotTo(Equal(old))
	})

	It("halts a rollout at the canary for a pre-upgrade Job that fails, and the old version goes on serving", func(ctx SpecContext) {
		migration := func(argument string) string {
			return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: settings, annotations: {helm.sh/hook: pre-upgrade}},
 spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: %q, args: [/workload, %s]}]}}}}`, workloadImage, argument)
		}
		web := s.podsIn("settings", client.MatchingLabels{"app": "web"})
		old := must.Get(web(ctx))
		s.rollOut(ctx, append(configured("settings", "migrated"), migration("crash")))
		Eventually(ctx, s.rolloutStatus).Should(And(ContainSubstring("is halted"), ContainSubstring(clusterName+" (Failed)")))
		Expect(s.settingsInProduction(ctx)).To(ContainSubstring(`"MODE":"corrected"`))
		Expect(web(ctx)).To(And(Equal(old), beRunning(1)))

		s.rollOut(ctx, append(configured("settings", "migrated"), migration("finish")))
		Eventually(ctx, s.settingsInProduction).Should(ContainSubstring(`"MODE":"migrated"`))
		Eventually(ctx, web).Should(And(beRunning(1), Not(Equal(old))))
	})

	It("restarts no pod when it takes over from an earlier release", func(ctx SpecContext) {
		if s.earlierAgent == "" {
			Skip("EARLIER_AGENT is not set")
		}
		const cluster = "upgraded"
		run := func(binary string) *fleet.Agent {
			return must.Get(s.StartAgent(fleet.AgentOptions{
				Cluster: cluster, HubKubeconfig: s.Hub.Kubeconfig, SpokeKubeconfig: s.spoke.Kubeconfig, Binary: binary,
			}))
		}
		deliver := func(manifests ...string) {
			s.deliverTo(ctx, cluster, "app", manifests...)
			Eventually(ctx, s.conditionsIn(cluster, "app")).Should(beHealthy())
		}
		must.Get(s.Hub.Register(ctx, cluster, nil))
		earlier := run(s.earlierAgent)
		deliver(configured(cluster, "first")...)
		deliver(configured(cluster, "second")...)
		pods := s.awaitPods(ctx, cluster, 1)
		Expect(earlier.Stop()).To(BeZero())

		DeferCleanup(run("").Kill)
		deliver(append(configured(cluster, "second"), `{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated, namespace: upgraded}}`)...)
		Expect(s.podsIn(cluster)(ctx)).To(Equal(pods))
		deliver(configured(cluster, "third")...)
		Expect(s.awaitPods(ctx, cluster, 1)).NotTo(Equal(pods))
	})
}
