package probe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/health/kinds"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/probe"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func TestProbe(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Probe")
}

var _ = Describe("A prober", Ordered, ContinueOnFailure, func() {
	var spoke *fleet.Spoke
	// stock has the rights of OCM's agent, and stranger has none.
	var admin, stock, stranger *probe.Prober

	BeforeAll(func(ctx SpecContext) {
		running := must.Get(fleet.Start(ctx, fleet.Options{
			Spokes: []fleet.SpokeOptions{{Name: "spoke", Controllers: append(fleet.WorkloadControllers(), "persistentvolume-binder"), Node: true}},
		}))
		DeferCleanup(running.Stop)
		spoke = running.Spokes[0]
		user := must.Get(spoke.NewUser("stock"))
		Expect(user.Grant(ctx, fleet.SpokeRights("default"))).To(Succeed())
		admin, stock = must.Get(probe.New(spoke.Config)), must.Get(probe.New(user.Config))
		stranger = must.Get(probe.New(must.Get(spoke.NewUser("stranger")).Config))
	})

	apply := func(ctx context.Context, text string) *unstructured.Unstructured {
		GinkgoHelper()
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(text), &object.Object)).To(Succeed())
		Expect(spoke.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"))).To(Succeed())
		return object
	}
	workload := func(ctx context.Context, kind, name, labels, image, spec string) *unstructured.Unstructured {
		GinkgoHelper()
		return apply(ctx, fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {namespace: default, name: %s}, spec: {%s
			selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[4]s}}, spec: {containers: [{name: app, image: %s}]}}}}`,
			kind, name, spec, labels, image))
	}
	asking := func(ctx context.Context, prober *probe.Prober, object *unstructured.Unstructured) func() health.ProbeResult {
		return func() health.ProbeResult {
			Expect(spoke.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
			resource := must.Get(spoke.Client.RESTMapper().RESTMapping(object.GroupVersionKind().GroupKind())).Resource
			key := manifest.Key{Group: resource.Group, Resource: resource.Resource, Namespace: object.GetNamespace(), Name: object.GetName()}
			return prober.Probe(ctx, health.ProbeRequest{Key: key, Live: object}, time.Now())
		}
	}
	blame := func(ailment kinds.Severity, detail string) OmegaMatcher {
		return And(HaveField("Worst", Not(BeNil())), HaveField("Worst.Severity", ailment), HaveField("Worst.Detail", ContainSubstring(detail)))
	}
	blameNone := func(viable int) OmegaMatcher {
		return And(HaveField("Err", BeNil()), HaveField("Worst", BeNil()), HaveField("Viable", viable))
	}

	DescribeTable("blames only pods of the current revision", func(ctx SpecContext, kind, name, frozen string) {
		object := workload(ctx, kind, name, "app: "+name, "unpullable", frozen)
		Eventually(asking(ctx, stock, object)).Should(blame(kinds.Stuck, "ImagePullBackOff"))
		workload(ctx, kind, name, "app: "+name, "crashloop", frozen)
		if frozen == "" {
			Eventually(asking(ctx, stock, object)).Should(blame(kinds.Stuck, "CrashLoopBackOff"))
			return
		}
		Eventually(asking(ctx, stock, object)).Should(blameNone(0))
		Expect(must.Get(spoke.Kube.CoreV1().Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})).Items).To(HaveLen(1))
	},
		Entry("of a Deployment", "Deployment", "web", ""),
		Entry("of a DaemonSet", "DaemonSet", "daemon", ""),
		Entry("of a StatefulSet that keeps its old pod", "StatefulSet", "db", "updateStrategy: {rollingUpdate: {partition: 1}},"),
	)

	It("doesn't blame a workload for the pods of a pool that its selector covers", func(ctx SpecContext) {
		pool := workload(ctx, "Deployment", "shop-green", "app: shop, pool: green", "unpullable", "")
		original := workload(ctx, "Deployment", "shop", "app: shop", "fine", "replicas: 2,")
		Eventually(asking(ctx, stock, pool)).Should(blame(kinds.Stuck, "ImagePullBackOff"))
		Eventually(asking(ctx, stock, original)).Should(blameNone(2))
	})

	It("tells how a Job's pod ended", func(ctx SpecContext) {
		job := apply(ctx, `{apiVersion: batch/v1, kind: Job, metadata: {namespace: default, name: migrate},
			spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: failing}]}}}}`)
		Eventually(asking(ctx, stock, job)).Should(blame(kinds.Ended, "exit code 1"))
	})

	It("counts pods past the first page", func(ctx SpecContext) {
		Eventually(asking(ctx, stock, workload(ctx, "ReplicaSet", "many", "app: many", "fine", "replicas: 105,"))).Should(blameNone(105))
	})

	It("says when it may not look", func(ctx SpecContext) {
		object := workload(ctx, "Deployment", "hidden", "app: hidden", "fine", "")
		Expect(asking(ctx, stranger, object)().Err).To(MatchError(ContainSubstring("forbidden")))
	})

	DescribeTable("knows whether a claim waits for a consumer", func(ctx SpecContext, name, mode string, waits bool) {
		apply(ctx, fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: example.com/none, volumeBindingMode: %s}", name, mode))
		claim := apply(ctx, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: %s},
			spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name))
		Expect(asking(ctx, admin, claim)()).To(And(HaveField("AwaitsConsumer", waits), HaveField("Err", BeNil())))

		By("reading its events, where storage classes are forbidden")
		Eventually(func() []corev1.Event {
			return must.Get(spoke.Kube.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})).Items
		}).ShouldNot(BeEmpty())
		Eventually(asking(ctx, stock, claim)).Should(HaveField("AwaitsConsumer", waits))
	},
		Entry("when it does", "late", "WaitForFirstConsumer", true),
		Entry("when it doesn't", "early", "Immediate", false),
	)
})
