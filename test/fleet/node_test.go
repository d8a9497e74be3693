package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (f *running) nodeSpecs() {
	var (
		meta     metav1.ObjectMeta
		selector *metav1.LabelSelector
	)
	BeforeEach(func() {
		meta = metav1.ObjectMeta{Namespace: "default", Name: unique("app")}
		selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": meta.Name}}
	})

	template := func(image string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
		}
	}
	created := func(ctx context.Context, object client.Object) AsyncAssertion {
		Expect(f.Spokes[0].Client.Create(ctx, object)).To(Succeed())
		return Eventually(ctx, func() (client.Object, error) {
			return object, f.Spokes[0].Client.Get(ctx, client.ObjectKeyFromObject(object), object)
		})
	}
	pods := func(ctx context.Context) ([]corev1.Pod, error) {
		var list corev1.PodList
		err := f.Spokes[0].Client.List(ctx, &list, client.MatchingLabels(selector.MatchLabels))
		return list.Items, err
	}

	It("makes a Deployment available, and lets its pods go with it", func(ctx SpecContext) {
		deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: selector, Template: template("example.com/app:1"),
		}}
		created(ctx, deployment).Should(HaveField("Status.AvailableReplicas", BeEquivalentTo(2)))

		Expect(f.Spokes[0].Client.Delete(ctx, deployment)).To(Succeed())
		Eventually(pods).WithContext(ctx).Should(BeEmpty())
	}, SpecTimeout(deadline))

	It("runs a DaemonSet", func(ctx SpecContext) {
		created(ctx, &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
			Selector: selector, Template: template("example.com/app:1"),
		}}).Should(HaveField("Status.NumberAvailable", BeEquivalentTo(1)))
	}, SpecTimeout(deadline))

	DescribeTable("keeps a bad image waiting", func(ctx SpecContext, image string, phase corev1.PodPhase, reason string) {
		created(ctx, &corev1.Pod{ObjectMeta: meta, Spec: template(image).Spec}).Should(And(
			HaveField("Status.Phase", phase),
			HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting.Reason", reason))),
			HaveField("Status.Conditions", ContainElement(And(
				HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionFalse)))),
		))
	},
		Entry("unpullable", SpecTimeout(deadline), "example.com/app:unpullable", corev1.PodPending, "ImagePullBackOff"),
		Entry("crashing", SpecTimeout(deadline), "example.com/crashloop:1", corev1.PodRunning, "CrashLoopBackOff"),
	)

	DescribeTable("finishes a Job", func(ctx SpecContext, image string, outcome batchv1.JobConditionType) {
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template(image)}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		created(ctx, job).Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", outcome))))
	},
		Entry("that works", SpecTimeout(deadline), "example.com/task:1", batchv1.JobComplete),
		Entry("that fails", SpecTimeout(deadline), "example.com/failing:1", batchv1.JobFailed),
	)
}
