package hub_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// outcome is that of a command of the plugin.
type outcome struct {
	Code     int
	Out, Err string
}

// kubectl runs a command of the plugin on the scene's set, by default as the admin.
func (s *scene) kubectl(command string, flags ...string) outcome {
	var out, errs strings.Builder
	args := append([]string{command, s.set, "--namespace=" + s.namespace, "--kubeconfig=" + s.fleet.Hub.Kubeconfig, "--cache-dir=" + s.fleet.Dir}, flags...)
	code := new(plugin.Plugin).Run(s.ctx, args, genericiooptions.IOStreams{Out: &out, ErrOut: &errs})
	return outcome{code, s.short(out.String()), s.short(errs.String())}
}

// history describes the revisions as in "1=Complete 2=Failed*", with a star for the current one.
func (s *scene) history() string {
	var revisions []struct {
		Number  int
		Outcome string
		Current bool
	}
	done := s.kubectl("history", "--output=json")
	if json.Unmarshal([]byte(done.Out), &revisions) != nil {
		return done.Err
	}
	var words []string
	for _, r := range revisions {
		words = append(words, fmt.Sprint(r.Number, "=", r.Outcome, map[bool]string{true: "*"}[r.Current]))
	}
	return strings.Join(words, " ")
}

func (s *scene) storedRevisions() []appsv1.ControllerRevision {
	var list appsv1.ControllerRevisionList
	Expect(s.client.List(s.ctx, &list, client.InNamespace(s.namespace))).To(Succeed())
	return list.Items
}

func (s *scene) storedSet() *unstructured.Unstructured {
	set := s.replicaSet()
	Expect(s.client.Get(s.ctx, client.ObjectKeyFromObject(set), set)).To(Succeed())
	return set
}

// haltAt has a release fail on the first of the clusters that established made.
func (s *scene) haltAt(version string) {
	GinkgoHelper()
	s.release(manifests(version))
	Eventually(s.versions).Should(HavePrefix("a=" + version))
	s.report(degraded, "a")
	Eventually(s.stalled).Should(HavePrefix("True Halted"))
}

func (s *scene) historySpecs() {
	It("stores a template that differs from the last only in how it is written", func() {
		s.established("a")
		s.release(manifests("v1") + ", manifestConfigs: []")
		Eventually(s.history).Should(Equal("1=Complete 2=Complete*"))
		Expect(s.work("a").Generation).To(BeEquivalentTo(1))
	})

	It("undoes to the latest revision that didn't fail, and leaves alone the clusters that have it", func() {
		s.established("a b")
		s.haltAt("v2")
		s.patch(s.replicaSet(), "metadata: {labels: {added: later}}")
		s.haltAt("v3")
		s.restart()
		Expect(s.history()).To(MatchRegexp(`^1=Complete 2=Failed (3=\w+ 4|3)=Failed\*$`))

		Expect(s.kubectl("undo", "--to-revision=1", "--dry-run").Out).To(MatchRegexp(
			`^Would restore revision 1 of \w+/shop \(Complete, \S+\):\n~ ConfigMap default/shop\n- the label added\n$`))
		Expect(s.storedSet().GetLabels()).To(HaveKey("added"))
		Expect(s.kubectl("undo", "--to-revision=1")).To(And(HaveField("Out", HavePrefix("Restored revision 1")), HaveField("Err", "")))
		s.await("a=v1 b=v1")
		Expect(s.work("b").Generation).To(BeEquivalentTo(1))
		Expect(s.work("a").Labels).NotTo(HaveKey("added"))

		s.report(healthy, "a")
		s.haltAt("v4")
		s.haltAt("v5")
		Expect(s.kubectl("undo").Code).To(BeZero())
		s.await("a=v1 b=v1")
	})

	It("undoes a release that the hub refuses, or has yet to see", func() {
		s.established("a")
		s.release("workload: {manifests: []}")
		Eventually(s.stalled).Should(HavePrefix("True Unverified"))
		Expect(s.kubectl("undo")).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("isn't stored"))))
		Eventually(s.ready).Should(HavePrefix("True"))

		s.stop()
		s.release(manifests("v2"))
		Expect(s.kubectl("undo").Code).To(BeZero())
		s.start()
		Eventually(s.ready).Should(HavePrefix("True"))
		Expect(s.work("a").Generation).To(BeEquivalentTo(1))
	})

	It("changes nothing where there is nothing to go back to", func() {
		s.established("a")
		Expect(s.kubectl("undo")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("no earlier revision"))))
		Expect(s.kubectl("undo", "--to-revision=0").Err).To(ContainSubstring("has no revision 0; it has 1"))
		Expect(s.kubectl("undo", "--to-revision=1").Out).To(ContainSubstring("already has revision 1"))
		Expect(s.kubectl("undo", "--namespace=default").Err).To(ContainSubstring("namespace default has no ManifestWorkReplicaSet"))
		Expect(s.storedSet().GetGeneration()).To(BeEquivalentTo(1))
	})

	DescribeTable("warns of a tool that manages the set", func(metadata, manager, warning string) {
		s.established("a")
		s.haltAt("v2")
		set := s.storedSet()
		set.SetAnnotations(map[string]string{"by": manager})
		Expect(s.client.Update(s.ctx, set, client.FieldOwner(manager))).To(Succeed())
		s.patch(s.replicaSet(), "metadata: {"+metadata+"}")
		Expect(s.kubectl("undo", "--to-revision=1")).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring(warning))))
	},
		Entry("Flux", "labels: {kustomize.toolkit.fluxcd.io/name: apps}", "spec", "Flux manages"),
		Entry("Argo CD", "annotations: {argocd.argoproj.io/tracking-id: apps}", "spec", "Argo CD manages"),
		Entry("Argo CD, tracking by label", "", "argocd-controller", "Argo CD manages"),
		Entry("Helm", "annotations: {meta.helm.sh/release-name: apps}", "helm", "Helm's release apps"),
	)

	It("keeps ten revisions, among them the last that completed, also through kubectl replace", func() {
		s.established("a")
		for i := 2; i <= 13; i++ {
			s.release(manifests(fmt.Sprint("v", i)))
			s.await(fmt.Sprint("a=v", i))
		}
		Eventually(func() error {
			set := s.storedSet()
			set.SetAnnotations(nil)
			delete(set.Object, "status")
			return s.client.Update(s.ctx, set)
		}).Should(Succeed())
		s.restart()
		Expect(strings.Fields(s.history())).To(And(HaveLen(10), ContainElements("1=Complete", "5=Unfinished", "13=Unfinished*")))
		Expect(s.storedRevisions()).To(HaveLen(10))
		Expect(s.kubectl("history", "--revision=5").Out).To(And(ContainSubstring("kind: ManifestWorkReplicaSet"), ContainSubstring("version: v5")))
		Expect(s.kubectl("history").Out).To(MatchRegexp(`^NUMBER +REVISION +RELEASED +OUTCOME\n1 +[0-9a-f]{12} +\S+Z +Complete\n`))
	})

	It("shows a revision only to who may read the set", func() {
		const secret = "correct-horse-battery-staple"
		s.established("a")
		s.haltAt(secret)
		stored := must.Get(json.Marshal(s.storedRevisions()))
		Expect(bytes.Contains(stored, []byte(secret))).To(BeFalse())

		user := must.Get(s.fleet.Hub.NewUser("viewer-" + s.namespace))
		grant := func(name, group, resource, verb string) {
			Expect(user.Grant(s.ctx, fleet.Rights{{Name: name, Namespace: s.namespace, Rules: []rbacv1.PolicyRule{fleet.Rule(group, resource, verb)}}})).To(Succeed())
		}
		read := func() outcome { return s.kubectl("history", "--revision=2", "--kubeconfig="+user.Kubeconfig) }
		grant("view", "apps", "controllerrevisions", "list")
		Expect(read()).To(And(HaveField("Code", 1), HaveField("Out", ""), HaveField("Err", ContainSubstring("forbidden"))))
		grant("sets", workv1.GroupName, "manifestworkreplicasets", "get")
		Eventually(read).Should(HaveField("Out", ContainSubstring(secret)))
	})

	It("gives a cluster that joins or loses its work the last revision that completed, while the rollout is halted", func() {
		s.established("a b")
		s.haltAt("v2")
		s.restart()
		s.delete(s.work("b"))
		s.await("a=v2 b=v1")
		s.report(healthy, "b")
		s.join("c", "ring: one")
		s.await("a=v2 b=v1 c=v1")
		s.report(healthy, "c a")
		s.await("a=v2 b=v2 c=v1")
	})

	It("hands out no revision but the one that the set's status names", func() {
		s.established("a")
		s.haltAt("v2")
		s.stop()
		stored := s.storedRevisions()
		for _, revision := range stored {
			if revision.Revision == 1 {
				s.delete(&revision)
			} else {
				s.patch(&revision, "metadata: {annotations: {bespoke.dev/outcome: Complete}}")
			}
		}
		s.start()
		s.join("b", "ring: one")
		Eventually(s.status).Should(HaveField("Summary.DesiredTotal", 2))
		Expect(s.versions()).To(Equal("a=v2"))
	})

	It("rolls out while it can't store a revision, says so, and stores it later", func() {
		s.proxy.Intercept(func(call *fleet.Call) {
			if call.Resource == "controllerrevisions" && call.IsWrite() {
				call.Fail(http.StatusForbidden)
			} else {
				call.Pass()
			}
		})
		s.established("a")
		Expect(s.describe(s.status().Conditions, "History")).To(HavePrefix("False NotRecorded"))
		Expect(s.history()).To(ContainSubstring("the hub can't store this set's revisions"))
		s.proxy.Pass()
		Eventually(s.history).Should(Equal("1=Complete*"))
	})

	DescribeTable("leaves no revision behind a deleted set", func(policy metav1.DeletionPropagation) {
		s.established("a")
		Expect(s.storedRevisions()).To(HaveLen(1))
		s.collectGarbage()
		Expect(s.client.Delete(s.ctx, s.replicaSet(), client.PropagationPolicy(policy))).To(Succeed())
		Eventually(s.storedRevisions).Should(BeEmpty())
	}, Entry(nil, metav1.DeletePropagationBackground), Entry(nil, metav1.DeletePropagationOrphan))
}
