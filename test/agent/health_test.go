package agent_test

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) soakStart(work *workv1.ManifestWork) time.Time {
	return meta.FindStatusCondition(s.latest(work).Status.Conditions, "Progressing").LastTransitionTime.Time
}

// history returns a function that lists every state of a work's condition since now.
func (s *scene) history(work *workv1.ManifestWork, kind string) func() []string {
	watcher := must.Get(s.hub.Client.Watch(s.ctx, &workv1.ManifestWorkList{}, client.InNamespace(s.ns), client.MatchingFields{"metadata.name": work.Name}, fromCache()))
	DeferCleanup(watcher.Stop)
	var (
		states []string
		seen   = &workv1.ManifestWork{}
	)
	return func() []string {
		latest := &workv1.ManifestWork{}
		Expect(s.hub.Client.Get(s.ctx, client.ObjectKeyFromObject(work), latest)).To(Succeed())
		for seen.ResourceVersion != latest.ResourceVersion {
			var event watch.Event
			Eventually(watcher.ResultChan()).Should(Receive(&event))
			seen = event.Object.(*workv1.ManifestWork)
			states = append(states, show(meta.FindStatusCondition(seen.Status.Conditions, kind)))
		}
		return states
	}
}

func (s *scene) healthSpecs() {
	impatient := func() {
		s.config.Health.Patience = time.Second
		s.restart()
	}

	DescribeTable("names the one bad workload and its pod's reason, and recovers", func(kind, badImage, reason string) {
		impatient()
		good, options := deployment("good", "app:1", 1), ""
		if kind == "StatefulSet" {
			// An ordered StatefulSet would wait for its bad pod forever.
			options = "podManagementPolicy: Parallel"
		}
		work := s.submit("w", good, workload(kind, "bad", badImage, options))
		s.reports(work, "Degraded", "True", "$ns/bad", reason)
		s.reports(work, "Progressing", "True Failed")
		s.reports(work, "Applied", "True")
		Eventually(s.condition(work, "Degraded")).ShouldNot(ContainSubstring("/good"))
		s.revise(work, good, workload(kind, "bad", "app:1", options))
		s.succeeds(work)
		Expect(meta.FindStatusCondition(s.latest(work).Status.Conditions, "Degraded")).To(BeNil())
	},
		Entry("a Deployment that can't pull", "Deployment", "unpullable:1", "ImagePullBackOff"),
		Entry("a StatefulSet that crash-loops", "StatefulSet", "crashloop:1", "CrashLoopBackOff"),
		Entry("a DaemonSet that can't pull", "DaemonSet", "unpullable:1", "ImagePullBackOff"),
	)

	It("is never Degraded by a rolling update, a lost pod or a scale-up", func() {
		app := deployment("web", "app:1", 4)
		work := s.applied("w", app)
		degraded := s.history(work, "Degraded")
		s.revise(work, deployment("web", "app:2", 4))
		s.succeeds(work)
		soak := s.soakStart(work)
		var pods corev1.PodList
		Expect(s.spoke.Client.List(s.ctx, &pods, client.InNamespace(s.ns))).To(Succeed())
		Expect(s.spoke.Client.Delete(s.ctx, &pods.Items[0])).To(Succeed())
		s.becomes(app, "{.status.availableReplicas}", "4")
		s.scale("kube-controller-manager", app, 8)
		s.becomes(app, "{.status.availableReplicas}", "8")
		s.catchUp()
		Expect(degraded()).To(HaveEach(BeEmpty()))
		Expect(s.soakStart(work)).To(Equal(soak))
	})

	It("starts the soak again for a change of a ConfigMap, or of an override alone", func() {
		s.allowHubSets()
		work := s.applied("w", configMap("a", "v: one"))
		first := s.soakStart(work)
		s.revise(work, configMap("a", "v: two"))
		s.succeeds(work)
		second := s.soakStart(work)
		Expect(second).To(BeTemporally(">", first))
		s.putOnHub(overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: three}}"))))
		Eventually(s.soakStart).WithArguments(work).Should(BeTemporally(">", second))
	})

	It("reports no success for a bad override, with the deadline kept across a restart", func() {
		s.allowHubSets()
		work := s.applied("w", deployment("web", "example.com/app:1", 1), label("bespoke.dev/progress-deadline", "1h"))
		s.putOnHub(overrideSet("set", "", rule("r", "deployments.apps/web", "images: [{from: example.com, to: unpullable.example.org}]")))
		s.reports(work, "Progressing", "True Applying")
		began, progress := s.soakStart(work), s.history(work, "Progressing")
		s.restart()
		s.catchUp()
		Expect(s.soakStart(work)).To(Equal(began))
		s.amend(work, label("bespoke.dev/progress-deadline", "1ms"))
		s.reports(work, "Degraded", "True", "ImagePullBackOff")
		Expect(progress()).To(HaveEach(HavePrefix("True")))
	})

	It("doesn't let a stale watch vouch for a new spec", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		work := s.applied("w", deployment("web", "app:1", 1))
		proxy.Intercept(func(call *fleet.Call) {
			if call.Verb == "watch" && call.Resource == "deployments" {
				call.Writer.WriteHeader(http.StatusOK)
				Expect(http.NewResponseController(call.Writer).Flush()).To(Succeed())
				call.Hang()
				return
			}
			call.Pass()
		})
		s.config.Spoke = proxy.Config
		s.restart()
		s.catchUp()
		s.revise(work, deployment("web", "unpullable:1", 1))
		s.reports(work, "Applied", "True")
		Consistently(s.condition(work, "Progressing")).Should(HavePrefix("True"))
	})

	It("doesn't let a custom resource's old status vouch for its new spec", func() {
		s.allowAll()
		s.config.Health.StatusGrace = time.Hour
		s.restart()
		crd := strings.Replace(widgetCRD, "storage: true,", "storage: true, subresources: {status: {}},", 1)
		report := func(message string) {
			patch := client.RawPatch(types.MergePatchType, s.json(`{status: {conditions: [{type: Ready, status: "True", message: `+message+`}]}}`))
			Expect(s.spoke.Client.Status().Patch(s.ctx, s.object(widget("")), patch)).To(Succeed())
		}
		work := s.submit("w", crd, widget("size: 1"))
		s.reports(work, "Applied", "True")
		report("one")
		s.succeeds(work)
		// The server notes when a field was written to the second.
		Eventually(time.Now).Should(BeTemporally(">", time.Now().Add(time.Second)))
		s.revise(work, crd, widget("size: 2"))
		s.reports(work, "Progressing", "True Applying", "has not reported")
		report("two")
		s.succeeds(work)
	})

	It("reports no success for a shared object before its holder has written it", func() {
		app := deployment("web", "app:1", 1)
		holder := s.applied("holder", app, tier(10))
		s.edit("kubectl-annotate", app, pausedUntil(time.Now().Add(time.Hour)))
		next := strings.Replace(app, "app:1", "app:2", 1)
		s.revise(holder, next, tier(10))
		sharer := s.submit("sharer", next)
		s.reports(sharer, "Progressing", "True Applying")
		Consistently(s.condition(sharer, "Progressing")).Should(HavePrefix("True"))
	})
}
