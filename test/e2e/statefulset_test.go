//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	databaseNamespace = "database"
	databaseMembers   = 3
)

// database is a StatefulSet in one pool, whose controller would stop all of its pods at once.
func database(service, pool string) []string {
	return []string{fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, databaseNamespace), fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: %s, annotations: {bespoke.dev/on-immutable: recreate}}
spec:
  replicas: %d
  serviceName: %s
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - name: db
        image: %q
        args: [/workload, serve, linger]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
`, databaseNamespace, databaseMembers, service, workloadImage), fmt.Sprintf(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: %s}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}
`, databaseNamespace), fmt.Sprintf(`
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata: {name: database}
spec:
  overrides:
  - name: pools
    resources: [{group: apps, resource: statefulsets, namespace: %s, name: db}]
    nodePools: [{name: %s}]
`, databaseNamespace, pool)}
}

// census counts a namespace's pods at one moment.
type census struct{ Ready, Terminating int }

func censusOf(pods map[string]*corev1.Pod) census {
	var c census
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			c.Terminating++
		} else if slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Ready }) {
			c.Ready++
		}
	}
	return c
}

// watchPods returns a function that gives a census for each change of a pod since now, up to the given
// number of deletions.
func (s *site) watchPods(ctx context.Context, namespace string) func(deletions int) []census {
	GinkgoHelper()
	api := s.spoke.Kube.CoreV1().Pods(namespace)
	list, pods := must.Get(api.List(ctx, metav1.ListOptions{})), map[string]*corev1.Pod{}
	for i := range list.Items {
		pods[list.Items[i].Name] = &list.Items[i]
	}
	watcher := must.Get(api.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion}))
	DeferCleanup(watcher.Stop)
	return func(deletions int) (history []census) {
		GinkgoHelper()
		for deletions > 0 {
			var event watch.Event
			Eventually(ctx, watcher.ResultChan()).WithPolling(polling / 20).Should(Receive(&event))
			pod, isPod := event.Object.(*corev1.Pod)
			Expect(isPod).To(BeTrue(), "the watch failed: %v", event.Object)
			pods[pod.Name] = pod
			if event.Type == watch.Deleted {
				delete(pods, pod.Name)
				deletions--
			}
			history = append(history, censusOf(pods))
		}
		return history
	}
}

func (s *site) statefulSetSpecs() {
	It("keeps its quorum through a move to another pool", func(ctx SpecContext) {
		s.deliver(ctx, "database", database("one", "blue")...)
		s.awaitPods(ctx, databaseNamespace, databaseMembers)
		Eventually(ctx, s.conditionsOf("database")).Should(beHealthy())

		history := s.watchPods(ctx, databaseNamespace)
		s.deliver(ctx, "database", database("one", "green")...)
		Expect(history(databaseMembers)).To(HaveEach(And(
			HaveField("Ready", BeNumerically(">=", databaseMembers)), HaveField("Terminating", BeNumerically("<=", 1)))))
		Eventually(ctx, s.conditionsOf("database")).Should(beHealthy())
		Expect(s.awaitPods(ctx, databaseNamespace, databaseMembers)).To(HaveEach(HaveField("Name", HavePrefix("db-green-"))))
	})

	It("keeps its pods through a recreation", func(ctx SpecContext) {
		before := s.awaitPods(ctx, databaseNamespace, databaseMembers)
		s.deliver(ctx, "database", database("two", "green")...)
		Eventually(ctx, s.conditionsOf("database")).Should(beHealthy())

		var set appsv1.StatefulSet
		Expect(s.spoke.Client.Get(ctx, client.ObjectKey{Namespace: databaseNamespace, Name: "db-green"}, &set)).To(Succeed())
		Expect(set.Spec.ServiceName).To(Equal("two"))
		Expect(set.Status.UpdatedReplicas).To(BeEquivalentTo(databaseMembers))
		Expect(s.podsIn(databaseNamespace)(ctx)).To(Equal(before))

		By("deleting the work, which the later specs' rights don't cover")
		Expect(s.Hub.Client.Delete(ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: clusterName, Name: "database"}})).To(Succeed())
		Eventually(ctx, func(ctx context.Context) error {
			_, err := s.conditionsOf("database")(ctx)
			return err
		}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
}
