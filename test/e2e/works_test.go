//go:build e2e

package e2e

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

// app is a namespace that holds the Deployment web, whose pods are ready once they serve.
func app(namespace, image, argument string) []string {
	return []string{fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %q}}`, namespace), fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %q}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: %q
        args: [/workload, %q]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
`, namespace, image, argument)}
}

// pooled is an app whose one pod is wanted on the nodes of one of two pools.
func pooled(blue, green int) []string {
	return append(app("pooled", workloadImage, "serve"), fmt.Sprintf(`
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata: {name: nodes}
spec:
  overrides:
  - name: pools
    resources: [{group: apps, resource: deployments, namespace: pooled, name: web}]
    nodePools:
    - {name: blue, replicas: %d}
    - {name: green, replicas: %d, nodeSelector: {pool: green}}
`, blue, green))
}

// deliver creates or changes a work on the hub.
func (s *site) deliver(ctx context.Context, name string, manifests ...string) {
	GinkgoHelper()
	s.deliverTo(ctx, clusterName, name, manifests...)
}

func (s *site) deliverTo(ctx context.Context, cluster, name string, manifests ...string) {
	GinkgoHelper()
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: name}}
	must.Get(controllerutil.CreateOrPatch(ctx, s.Hub.Client, work, func() error {
		work.Spec.Workload.Manifests = nil
		for _, manifest := range manifests {
			raw := runtime.RawExtension{Raw: must.Get(yaml.YAMLToJSON([]byte(manifest)))}
			work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: raw})
		}
		return nil
	}))
}

// conditionsOf gives the conditions that are about a work's latest generation.
func (s *site) conditionsOf(name string) func(context.Context) ([]metav1.Condition, error) {
	return s.conditionsIn(clusterName, name)
}

func (s *site) conditionsIn(cluster, name string) func(context.Context) ([]metav1.Condition, error) {
	return func(ctx context.Context) (current []metav1.Condition, err error) {
		var work workv1.ManifestWork
		err = s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: cluster, Name: name}, &work)
		for _, condition := range work.Status.Conditions {
			if condition.ObservedGeneration == work.Generation {
				current = append(current, condition)
			}
		}
		return current, err
	}
}

func haveCondition(kind string, status metav1.ConditionStatus, message ...OmegaMatcher) OmegaMatcher {
	return ContainElement(And(HaveField("Type", kind), HaveField("Status", status), HaveField("Message", And(message...))))
}

func beHealthy() OmegaMatcher {
	return And(haveCondition(workv1.WorkApplied, metav1.ConditionTrue), haveCondition(workv1.WorkProgressing, metav1.ConditionFalse))
}

// expectAgentAtWork sends a change from the hub to the spoke, and waits for its status to come back.
func (s *site) expectAgentAtWork(ctx context.Context) {
	GinkgoHelper()
	token := rand.String(8)
	s.deliver(ctx, "echo", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: echo, namespace: default}, data: {token: %q}}`, token))
	Eventually(ctx, s.conditionsOf("echo")).Should(beHealthy())
	var echo corev1.ConfigMap
	Expect(s.spoke.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "echo"}, &echo)).To(Succeed())
	Expect(echo.Data).To(HaveKeyWithValue("token", token))
}
