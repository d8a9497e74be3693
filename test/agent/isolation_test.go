package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/render"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// beforeSpokeRequests restarts the agent with a function that runs in the goroutine of each request.
func (s *scene) beforeSpokeRequests(run func(*http.Request)) {
	s.config.Spoke = rest.CopyConfig(s.config.Spoke)
	s.config.Spoke.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			run(request)
			return next.RoundTrip(request)
		})
	})
	s.restart()
}

// skewedClock is the real clock, set ahead.
type skewedClock struct{ skew atomic.Int64 }

func (c *skewedClock) Now() time.Time {
	return clock.RealClock{}.Now().Add(time.Duration(c.skew.Load()))
}

func (c *skewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// patchUnread patches an object on the hub without decoding the reply.
func (s *scene) patchUnread(apiVersion, kind string, key client.ObjectKey, patch string) {
	GinkgoHelper()
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	Expect(s.hub.Client.Status().Patch(s.ctx, object, client.RawPatch(types.MergePatchType, s.json(patch)))).To(Succeed())
}

func (s *scene) isolationSpecs() {
	cm, other := configMap("a", "v: base"), configMap("other", "")

	It("fails only the work whose render panics", func() {
		s.config.Render = func(ctx context.Context, in render.Input) (*render.Result, error) {
			if in.Work.Labels["bug"] != "" {
				panic("hunter2")
			}
			return render.Work(ctx, in)
		}
		s.restart()
		work := s.submit("w", cm, label("bug", "yes"))
		s.reports(work, "Degraded", "True", "the agent ran into a bug")
		Expect(s.condition(work, "Degraded")()).NotTo(ContainSubstring("hunter2"))
		Eventually(s.log).Should(gbytes.Say("Recovered from a panic.*isolation_test.go"))
		Expect(s.scrape()).To(ContainElement("bespoke_panics_total 1"))
		s.catchUp()
		s.revise(work, cm)
		s.succeeds(work)
	})

	It("fails only the work whose pass panics, and leaves its object unlocked", func() {
		var buggy atomic.Bool
		s.beforeSpokeRequests(func(request *http.Request) {
			if buggy.Load() && request.Method != http.MethodGet && strings.HasSuffix(request.URL.Path, "/configmaps/a") {
				panic("hunter2")
			}
		})
		work := s.applied("w", cm)
		buggy.Store(true)
		s.revise(work, configMap("a", "v: next"))
		s.reports(work, "Degraded", "True", "the agent ran into a bug")
		Expect(s.scrape()).NotTo(ContainElement("bespoke_panics_total 0"))
		s.catchUp()
		s.withdraw(work)
		s.reports(work, "Deleting", "True", "the agent ran into a bug")
		buggy.Store(false)
		s.goes(cm)
	})

	It("reads a work, a set and a cluster whose times Go doesn't parse", func() {
		s.allowHubSets()
		patching := overrideSet("set", "", rule("r", "configmaps/a", "clusterSelector: {matchLabels: {region: eu}}, "+mergePatch("{data: {v: patched}}")))
		s.putOnHub(patching)
		work := s.applied("w", cm)
		s.stop()
		const status = `{status: {conditions: [{type: Reviewed, status: "True", reason: "Yes", message: "", lastTransitionTime: "2026-01-01t00:00:00z"}]}}`
		s.patchUnread(workv1.GroupVersion.String(), "ManifestWork", client.ObjectKeyFromObject(work), status)
		s.patchUnread("bespoke.dev/v1alpha1", "OverrideSet", client.ObjectKey{Namespace: s.ns, Name: "set"}, status)
		s.patchUnread(clusterv1.GroupVersion.String(), "ManagedCluster", client.ObjectKey{Name: s.ns}, status)
		s.delete(cm)
		s.start()
		s.becomes(cm, data, `{"v":"patched"}`)
		Eventually(func() error { return s.hub.Client.Get(s.ctx, client.ObjectKeyFromObject(work), work) }).Should(Succeed())
		Expect(work.Status.Conditions).To(ContainElement(And(HaveField("Type", "Reviewed"),
			HaveField("LastTransitionTime.Time", BeTemporally("==", metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Time)))))
	})

	It("holds the largest works past the bound on memory, and applies them once there is room", func() {
		s.config.RenderMemory = 500 << 10
		s.restart()
		sized := func(name string, kib int) string {
			return bundleOf(configMap(name, "v: "+strings.Repeat("x", kib<<10)))
		}
		large, small := s.applied("large", sized("large", 300)), s.applied("small", sized("small", 100))
		same := s.unmoved(uid, configMap("large", ""))
		medium := s.applied("medium", sized("medium", 200))
		s.reports(large, "Degraded", "True", "among the largest", "--render-memory-limit")
		s.succeeds(small)
		s.remove(medium)
		s.succeeds(large)
		same()
	})

	It("lets no works that wait for one object use up the workers", func() {
		entered, released := make(chan struct{}, 8), make(chan struct{})
		s.admit("CREATE", "configmaps", func(_ *http.Request, request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			response.Allowed = request.Name != "trial"
			if bytes.Contains(request.Object.Raw, []byte("hangs")) {
				entered <- struct{}{}
				<-released
			}
		})
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(configMap("trial", "")), client.DryRunAll) }).Should(HaveOccurred())
		shared := configMap("hangs", "")
		works := []*workv1.ManifestWork{s.submit("holder", shared)}
		func() {
			defer close(released)
			Eventually(entered).Should(HaveLen(1))
			for i := range 2 * s.config.Workers {
				works = append(works, s.submit(fmt.Sprint("sharer-", i), shared))
			}
			s.reports(works[len(works)-1], "Progressing", "True", "another work's write to it is taking long")
			s.catchUp()
			Expect(s.live(shared)).To(BeNil())
		}()
		for _, work := range works {
			s.succeeds(work)
		}
	})

	It("is unhealthy only while it has had a pass under way for ten minutes and finished none", func() {
		skewed, entered, released := &skewedClock{}, make(chan struct{}, 1), make(chan struct{})
		s.config.Clock = skewed
		s.beforeSpokeRequests(func(request *http.Request) {
			if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/configmaps") {
				entered <- struct{}{}
				<-released
			}
		})
		skewed.skew.Add(int64(time.Hour))
		work := s.submit("w", cm)
		func() {
			defer close(released)
			Eventually(entered).Should(Receive())
			Expect(s.agent.Healthy()).To(Succeed())
			skewed.skew.Add(int64(10 * time.Minute))
			Expect(s.agent.Healthy()).To(MatchError(ContainSubstring("none has ended")))
		}()
		s.reports(work, "Applied", "True")
		Eventually(s.agent.Healthy).Should(Succeed())
	})

	It("refuses an inventory that the cluster couldn't store, and lets the work be corrected", func() {
		s.allowAll()
		crd := strings.ReplaceAll(widgetCRD, "$ns.example.com", "$ns."+strings.Repeat("g.", 100)+"example.com")
		s.create(crd)
		var manifests []string
		for i := range 2000 {
			manifests = append(manifests, fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {name: %s-%d, namespace: %s}}",
				s.object(crd).Object["spec"].(map[string]any)["group"], strings.Repeat("n", 245), i, strings.Repeat("s", 63)))
		}
		work := s.submit("w", zippedBundleOf(strings.Join(manifests, "\n---\n")))
		s.reports(work, "Degraded", "True", "inventory", "would pass the limit")
		s.revise(work, cm)
		s.succeeds(work)
		s.remove(work)
	})

	Context("with a tenant whose executor may do nothing", func() {
		It("keeps no revoked object alive for a manifest whose kind isn't served", func() {
			admin := s.applied("admin", role("revoked", ""), other)
			fake := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: roles.rbac.authorization.k8s.io},
 spec: {group: rbac.authorization.k8s.io, scope: Namespaced, names: {kind: Role, plural: roles}, versions: [{name: v9}]}}`
			s.reports(s.submit("tenant", fake, manifest("rbac.authorization.k8s.io/v9", "Role", "revoked", ""), asRobot()), "Applied", "False")
			s.revise(admin, other)
			s.goes(role("revoked", ""))
		})

		It("keeps none alive that it shared while it had rights", func() {
			s.empower(mayManageConfig)
			admin, tenant := s.applied("admin", cm), s.applied("tenant", cm, asRobot())
			s.empower("")
			s.reports(tenant, "Applied", "False")
			s.remove(admin)
			Expect(s.live(cm)).To(BeNil())
		})

		It("keeps no Namespace alive by orphaning something in it", func() {
			space, inside := namespace("$ns-data"), in("$ns-data", cm)
			admin := s.applied("admin", space, inside)
			s.reports(s.submit("tenant", inside, asRobot(), orphaning()), "Applied", "False")
			s.withdraw(admin)
			Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
		})

		It("shows another team's object as absent", func() {
			theirs := deployment("web", "unpullable:secret", 1)
			s.installed("theirs", theirs)
			tenant := s.submit("tenant", theirs, deployment("none", "app:1", 1), asRobot())
			s.reports(tenant, "Applied", "False")
			Expect(s.manifestCondition(tenant, "web", "Available")()).To(And(HavePrefix("False"), Equal(s.manifestCondition(tenant, "none", "Available")())))
			Expect(s.inventory(tenant)()).To(BeEmpty())
		})

		DescribeTable("fails no carrier", func(manifest string) {
			carrier := s.applied("carrier", overrideSet("set", "works: {matchLabels: {role: target}}",
				`{name: r, resources: [{resource: configmaps, namespace: "*", name: "*"}], `+jsonPatch("[{op: replace, path: /data/v, value: x}]")+"}"))
			s.reports(s.submit("tenant", manifest, asRobot(), label("role", "target")), "Degraded", "True")
			s.catchUp()
			Consistently(s.condition(carrier, "Progressing")).Should(HavePrefix("False"))
		},
			Entry("with a manifest that it patches", cm), Entry("with one on which its patch fails", other),
			Entry("with one that has no namespace", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"),
		)
	})

	It("gives a carrier a status though its target's AppliedManifestWork is refused", func() {
		target := s.submit(strings.Repeat("n", 200), cm, label("role", "target"))
		s.reports(target, "Degraded", "True", "AppliedManifestWork")
		carrier := s.submit("carrier", overrideSet("set", "works: {matchLabels: {role: target}}", rule("r", "configmaps/a", mergePatch("{data: {v: x}}"))))
		s.reports(carrier, "Progressing", "True", "has yet to apply this work's sets", "AppliedManifestWork")
	})

	DescribeTable("drops a deleted carrier's patches though its deletion is stuck", func(parts ...string) {
		s.applied("target", cm)
		carrier := s.applied("carrier", append(parts, other, overrideSet("set", "works: {}", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))))...)
		release := s.linger(other)
		s.withdraw(carrier)
		s.becomes(cm, data, `{"v":"base"}`)
		release()
	}, Entry("a plain one"), Entry("a replica set's", ofSet("fleet")))
}
