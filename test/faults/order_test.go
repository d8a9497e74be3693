package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// crashes lets each life of an agent make a few writes to the spoke, and kills it in the last: before that
// is sent, or once it is stored and before its reply.
type crashes struct {
	ctx   context.Context
	spoke *fleet.Spoke
	agent *fleet.Agent
	count int

	mu     sync.Mutex
	random *rand.Rand
	// left is how many writes this life may still make, and due says that it has made them.
	left  int
	due   bool
	early []string
}

func (c *crashes) intercept(call *fleet.Call) {
	if !call.IsWrite() || call.Resource == "events" {
		call.Pass()
		return
	}
	c.mu.Lock()
	c.left--
	left, stored := c.left, c.random.IntN(3) > 0
	if call.Resource == "configmaps" && call.Verb != "delete" && !c.rolledOut("database") || call.Resource == "jobs" && call.Verb == "create" && !c.rolledOut("operator") {
		c.early = append(c.early, call.Verb+" "+call.Resource)
	}
	c.mu.Unlock()
	if left > 0 {
		call.Pass()
		return
	}
	if left == 0 && stored {
		writer := call.Writer
		call.Writer = httptest.NewRecorder()
		call.Pass()
		call.Writer = writer
	}
	c.mu.Lock()
	c.due = c.due || left == 0
	c.mu.Unlock()
	call.Hang()
}

func (c *crashes) rolledOut(name string) bool {
	var d appsv1.Deployment
	err := c.spoke.Client.Get(c.ctx, client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: name}, &d)
	return err == nil && d.Status.ObservedGeneration == d.Generation && d.Status.Replicas == 1 && d.Status.UpdatedReplicas == 1 && d.Status.AvailableReplicas == 1
}

// until kills and starts the agent whenever that is due, until the check holds.
func (c *crashes) until(check func(Gomega)) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		c.mu.Lock()
		due := c.due
		c.mu.Unlock()
		if due {
			c.agent.Kill()
			c.mu.Lock()
			c.left, c.due, c.count = 1+c.random.IntN(4), false, c.count+1
			c.mu.Unlock()
			Expect(c.agent.Restart()).To(Succeed())
		}
		check(g)
	}).WithPolling(polling/5).Should(Succeed(), c.agent.Log)
}

func orderedWorks(revision int) (operator, app []string) {
	object := func(apiVersion, kind, name, annotations, body string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: default, annotations: {%s}}, %s}", apiVersion, kind, name, annotations, body)
	}
	// A Deployment takes longer to be available than the agent takes to start.
	deployment := func(name, annotations string, image int) string {
		return object("apps/v1", "Deployment", name, annotations, fmt.Sprintf(`spec: {minReadySeconds: 3, selector: {matchLabels: {app: %s}},
 template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "app:%d"}]}}}`, name, image))
	}
	hook := func(name, annotations, fields string) string {
		return object("batch/v1", "Job", name, annotations, "spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: run}]}}, "+fields+"}")
	}
	const policy = "{apiVersion: bespoke.dev/v1alpha1, kind: WorkPolicy, metadata: {name: policy}, spec: {%s}}"
	return []string{fmt.Sprintf(policy, "version: 1.0.0"), deployment("operator", "", 1)}, []string{
		fmt.Sprintf(policy, "dependsOn: [{name: operator}]"),
		hook("migrate", "helm.sh/hook: 'pre-install,pre-upgrade'", "ttlSecondsAfterFinished: 0"),
		hook("notify", "helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: hook-succeeded", ""),
		hook("drain", "helm.sh/hook: pre-delete", ""), hook("sweep", "helm.sh/hook: post-delete", ""),
		deployment("database", "bespoke.dev/wave: '-1'", revision), object("v1", "ConfigMap", "settings", "", fmt.Sprintf("data: {revision: '%d'}", revision)),
	}
}

// crashThroughOrder installs, upgrades and deletes a work with a dependency, waves and hooks.
func crashThroughOrder(ctx context.Context, o options) {
	f := must.Get(fleet.Start(ctx, fleet.Options{
		Spokes: []fleet.SpokeOptions{{Name: "spoke", Controllers: append(fleet.WorkloadControllers(), "ttl-after-finished"), Node: true}}, Progress: GinkgoWriter,
	}))
	DeferCleanup(f.Stop)
	if o.binary == "" {
		o.binary = must.Get(fleet.Build(ctx, "agent"))
	}
	onHub, onSpoke := must.Get(f.Hub.Register(ctx, cluster, nil)), must.Get(f.Spokes[0].NewUser("agent"))
	Expect(onSpoke.Grant(ctx, fleet.SpokeRights(corev1.NamespaceDefault))).To(Succeed())
	link, c := must.Get(onSpoke.StartProxy()), &crashes{ctx: ctx, spoke: f.Spokes[0], random: rand.New(rand.NewPCG(o.seed, 1)), left: 1}
	link.Intercept(c.intercept)
	c.agent = must.Get(f.StartAgent(fleet.AgentOptions{Cluster: cluster, HubKubeconfig: onHub.Kubeconfig, SpokeKubeconfig: link.Kubeconfig, Binary: o.binary}))

	deliver := func(name string, manifests []string) *workv1.ManifestWork {
		work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: name}}
		must.Get(controllerutil.CreateOrPatch(ctx, f.Hub.Client, work, func() error {
			work.Spec.Workload.Manifests = nil
			for _, text := range manifests {
				work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: must.Get(yaml.YAMLToJSON([]byte(text)))}})
			}
			return nil
		}))
		return work
	}
	var app, operator *workv1.ManifestWork
	for revision := 1; revision <= 1+max(o.faults/20, 1); revision++ {
		forOperator, forApp := orderedWorks(revision)
		app, operator = deliver("app", forApp), deliver("operator", forOperator)
		c.until(func(g Gomega) {
			g.Expect(f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(app), app)).To(Succeed())
			Expect(meta.FindStatusCondition(app.Status.Conditions, workv1.WorkDegraded)).To(BeNil())
			g.Expect(meta.FindStatusCondition(app.Status.Conditions, workv1.WorkProgressing)).To(
				And(Not(BeNil()), HaveField("Status", metav1.ConditionFalse), HaveField("ObservedGeneration", app.Generation)))
		})
		Eventually(func() ([]batchv1.Job, error) {
			var jobs batchv1.JobList
			err := c.spoke.Client.List(ctx, &jobs)
			return jobs.Items, err
		}).Should(BeEmpty(), "the TTL and the delete policy are followed")
	}
	revisions := int(app.Generation)
	Expect(f.Hub.Client.Delete(ctx, app)).To(Succeed())
	Expect(f.Hub.Client.Delete(ctx, operator)).To(Succeed())
	c.until(func(g Gomega) {
		g.Expect(f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(operator), operator)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	var writes []string
	for _, r := range must.Get(onSpoke.Requests()) {
		if r.Code < 300 && r.Namespace != "" && r.Resource != "events" && !strings.HasPrefix(r.Name, "bespoke-revision-") && (r.Verb == "create" || r.Resource != "jobs" && r.IsWrite()) {
			writes = append(writes, r.Verb+" "+r.Name)
		}
	}
	Expect(strings.Join(writes, ", ")).To(Equal("create operator, create migrate, create database, create settings, create notify, " +
		strings.Repeat("create migrate, update database, update settings, create notify, ", revisions-1) +
		"create drain, delete settings, delete database, create sweep, delete operator"))
	Expect(c.early).To(BeEmpty())
	Expect(c.count).To(BeNumerically(">", 10))
	AddReportEntry("crashes", c.count)
}
