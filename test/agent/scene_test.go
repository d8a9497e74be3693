package agent_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/clock"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/agent"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// storeNamespace has the stored revisions of all specs.
const storeNamespace = "default"

// scene is one spec's share of the fleet.
type scene struct {
	fleet  *fleet.Fleet
	hub    *fleet.Hub
	spoke  *fleet.Spoke
	engine engine.Program

	ctx context.Context
	// ns names the cluster on the hub and a namespace on the spoke, and replaces $ns in manifests.
	ns                 string
	hubUser, spokeUser *fleet.User
	// config takes effect at the next start.
	config  agent.Config
	metrics *prometheus.Registry
	log     *gbytes.Buffer
	agent   *agent.Agent
	stopRun func()
}

func (s *scene) begin() {
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	s.ctx, s.ns, s.log = ctx, "n"+utilrand.String(6), gbytes.NewBuffer()
	s.hubUser = must.Get(s.hub.Register(ctx, s.ns, map[string]string{"cluster.open-cluster-management.io/clusterset": "prod", "region": "eu"}))
	s.spokeUser = must.Get(s.spoke.NewUser(s.ns))
	s.create(`{apiVersion: v1, kind: Namespace, metadata: {name: $ns}}`)
	Expect(s.spokeUser.Grant(ctx, fleet.SpokeRights(s.ns))).To(Succeed())
	s.config = agent.Config{
		ClusterName: s.ns, AgentID: s.ns, Namespace: storeNamespace, Hub: s.hubUser.Config, Spoke: s.spokeUser.Config, Workers: 4,
		PollInterval: 200 * time.Millisecond, EvictionGrace: time.Hour, DataGrace: time.Hour, ReadGrace: time.Second, DependentGrace: time.Hour, OfflineAfter: time.Hour,
		Render: render.Work, RenderBudget: time.Minute, RenderMemory: 1 << 30, Clock: clock.RealClock{},
		Engine: s.engine, Fetch: fetch.Limits{Budget: time.Minute, Wait: time.Minute, Patience: time.Hour, VersionAge: time.Hour},
		Health: health.Options{MaxRawLength: 1024, Patience: time.Hour, StatusGrace: time.Second},
	}
	s.start()
	DeferCleanup(s.end)
}

// end stops the agent, and removes what a later agent would read: every agent lists all AppliedManifestWorks,
// counts those with its ID when it evicts, and looks through every kind before it deletes a Namespace.
func (s *scene) end() {
	s.stop()
	// CRDs go first, or the garbage collector would delete them during the next spec.
	s.purge(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinitionList"), s.ns)
	s.purge(schema.GroupVersion(workv1.GroupVersion).WithKind("AppliedManifestWorkList"), "")
	// The agent recovers from a panic, and a spec could pass all the same. Only those about isolation cause one.
	for line := range strings.Lines(string(s.log.Contents())) {
		if strings.Contains(line, "Recovered from a panic") {
			Expect(line).To(ContainSubstring("isolation_test.go"))
		}
	}
}

// purge deletes the spoke's objects whose names contain the text, without waiting for finalizers.
func (s *scene) purge(listKind schema.GroupVersionKind, text string) {
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(listKind)
	Expect(s.spoke.Client.List(s.ctx, &all)).To(Succeed())
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	for _, object := range all.Items {
		if strings.Contains(object.Name, text) {
			Expect(client.IgnoreNotFound(s.spoke.Client.Delete(s.ctx, &object))).To(Succeed())
			Expect(client.IgnoreNotFound(s.spoke.Client.Patch(s.ctx, &object, noFinalizers))).To(Succeed())
		}
	}
}

func (s *scene) start() {
	config, out := s.config, io.MultiWriter(s.log, GinkgoWriter)
	s.metrics = prometheus.NewRegistry()
	config.Metrics = s.metrics
	config.Log = funcr.New(func(_, line string) { fmt.Fprintln(out, line) }, funcr.Options{LogTimestamp: true})
	a := must.Get(agent.New(config))
	s.agent = a
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	s.stopRun = func() {
		cancel()
		Eventually(ended).Should(Receive(Succeed()))
	}
}

func (s *scene) stop() {
	if s.stopRun != nil {
		s.stopRun()
		s.stopRun = nil
	}
}

func (s *scene) restart() {
	s.stop()
	s.start()
}

// viaProxy restarts the agent with a proxy between it and the hub.
func (s *scene) viaProxy() *fleet.Proxy {
	proxy := must.Get(s.hubUser.StartProxy())
	DeferCleanup(proxy.Stop)
	s.config.Hub = proxy.Config
	s.restart()
	return proxy
}

func (s *scene) allowHubSets() {
	Expect(s.hubUser.Grant(s.ctx, fleet.OverrideSetRights(s.ns))).To(Succeed())
	s.restart()
}

func (s *scene) allowAll() {
	Expect(s.spokeUser.Grant(s.ctx, fleet.ClusterAdmin())).To(Succeed())
}

// catchUp returns once the agent has dealt with a work that came after all that the spec has done.
func (s *scene) catchUp() {
	GinkgoHelper()
	name := "probe-" + utilrand.String(8)
	s.succeeds(s.submit(name, configMap(name, "")))
}

// requests is allRequests without the store's, which follow a revision after a moment.
func (s *scene) requests() func() []fleet.Request {
	all := s.allRequests()
	return func() []fleet.Request { return slices.DeleteFunc(all(), isToStore) }
}

func isToStore(r fleet.Request) bool { return r.Resource == "secrets" && r.Namespace == storeNamespace }

// allRequests returns a function that lists the requests made since now, watches aside.
func (s *scene) allRequests() func() []fleet.Request {
	hub, spoke := len(must.Get(s.hubUser.Requests())), len(must.Get(s.spokeUser.Requests()))
	return func() []fleet.Request {
		since := slices.Concat(must.Get(s.hubUser.Requests())[hub:], must.Get(s.spokeUser.Requests())[spoke:])
		// These specs' agents may not read OverrideSets, and ask now and then whether that has changed.
		return slices.DeleteFunc(since, func(r fleet.Request) bool { return r.Verb == "watch" || r.Resource == "overridesets" && r.Code == 403 })
	}
}

func (s *scene) writes() func() []fleet.Request {
	all := s.requests()
	return func() []fleet.Request {
		return slices.DeleteFunc(all(), func(r fleet.Request) bool { return !r.IsWrite() })
	}
}

// appliedWorks returns the work's AppliedManifestWorks.
func (s *scene) appliedWorks(work *workv1.ManifestWork) func() []workv1.AppliedManifestWork {
	return func() []workv1.AppliedManifestWork {
		var all workv1.AppliedManifestWorkList
		Expect(s.spoke.Client.List(s.ctx, &all)).To(Succeed())
		return slices.DeleteFunc(all.Items, func(appliedWork workv1.AppliedManifestWork) bool {
			return appliedWork.Spec.ManifestWorkName != work.Name
		})
	}
}

// inventory returns the names of the objects that the work's one AppliedManifestWork lists.
func (s *scene) inventory(work *workv1.ManifestWork) func() (names []string) {
	return func() (names []string) {
		for _, appliedWork := range s.appliedWorks(work)() {
			for _, resource := range appliedWork.Status.AppliedResources {
				names = append(names, resource.Name)
			}
		}
		return names
	}
}

// events returns "reason: message" for the spoke's events that mention this spec.
func (s *scene) events() (events []string) {
	var all corev1.EventList
	Expect(s.spoke.Client.List(s.ctx, &all, client.MatchingFields{"source": "bespoke"})).To(Succeed())
	for _, event := range all.Items {
		if strings.Contains(event.Namespace+event.Name, s.ns) {
			events = append(events, event.Reason+": "+event.Message)
		}
	}
	return events
}

// scrape returns the lines of the agent's metrics page.
func (s *scene) scrape() []string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	return strings.Split(page.Body.String(), "\n")
}
