package hub_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// scene is one spec's part of the shared hub cluster: a namespace with a cluster set bound to it, and a hub
// that runs in this process behind a proxy. Specs call a cluster "a"; its real name begins with the namespace.
type scene struct {
	fleet *fleet.Fleet
	user  *fleet.User

	ctx       context.Context
	client    client.Client
	namespace string
	// set is the name of the spec's ManifestWorkReplicaSet.
	set     string
	proxy   *fleet.Proxy
	log     *gbytes.Buffer
	metrics *prometheus.Registry
	stop    func()
	// grace is the hub's departure grace, which is none unless a spec sets it.
	grace time.Duration
}

func (s *scene) begin() {
	s.ctx, s.client, s.namespace, s.set = context.Background(), s.fleet.Hub.Client, "s"+utilrand.String(5), "shop"
	s.proxy, s.log, s.grace = must.Get(s.user.StartProxy()), gbytes.NewBuffer(), 0
	s.create("v1", "Namespace", s.namespace, "")
	s.bind(s.namespace)
	s.start()
}

// end removes what would keep later hubs busy.
func (s *scene) end() {
	s.stop()
	s.proxy.Stop()
	var leases coordinationv1.LeaseList
	Expect(s.client.List(s.ctx, &leases, client.MatchingFields{"metadata.name": liveness.LeaseName})).To(Succeed())
	for _, lease := range leases.Items {
		s.delete(&lease)
		s.delete(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: lease.Namespace}})
	}
	var sets workv1alpha1.ManifestWorkReplicaSetList
	Expect(s.client.List(s.ctx, &sets, client.InNamespace(s.namespace))).To(Succeed())
	for _, set := range sets.Items {
		s.patch(&set, "metadata: {finalizers: null}")
	}
	for _, kind := range []client.Object{&workv1alpha1.ManifestWorkReplicaSet{}, &clusterv1beta1.Placement{}} {
		Expect(s.client.DeleteAllOf(s.ctx, kind, client.InNamespace(s.namespace))).To(Succeed())
	}
}

func (s *scene) start() {
	ctx, cancel := context.WithCancel(s.ctx)
	s.metrics = prometheus.NewRegistry()
	log := s.log
	config := hub.Config{
		Server: s.proxy.Config, Metrics: s.metrics, CheckInterval: 250 * time.Millisecond, DepartureGrace: s.grace,
		Log: funcr.New(func(_, line string) { fmt.Fprintln(log, line) }, funcr.Options{}),
	}
	ended := make(chan error, 1)
	go func() { ended <- hub.Run(ctx, config) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		Expect(<-ended).To(Succeed())
	})
}

func (s *scene) restart() {
	s.stop()
	s.start()
}

const (
	clusterAPI = "cluster.open-cluster-management.io/"
	workAPI    = "work.open-cluster-management.io/"
)

// create sends YAML as kubectl would, with none of the empty fields of the Go types.
func (s *scene) create(version, kind, name, body string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte("{"+body+"}"), &object.Object)).To(Succeed())
	object.SetAPIVersion(version)
	object.SetKind(kind)
	object.SetName(name)
	if object.GetNamespace() == "" {
		object.SetNamespace(s.namespace)
	}
	Expect(s.client.Create(s.ctx, object, client.FieldValidation("Strict"))).WithOffset(1).To(Succeed())
	return object
}

func (s *scene) patch(object client.Object, body string) {
	patch := client.RawPatch(types.MergePatchType, must.Get(yaml.YAMLToJSON([]byte("{"+body+"}"))))
	Expect(s.client.Patch(s.ctx, object, patch)).WithOffset(1).To(Succeed())
}

func (s *scene) delete(object client.Object) {
	Expect(s.client.Delete(s.ctx, object)).WithOffset(1).To(Succeed())
}

// bind binds a new set that holds all of the scene's clusters.
func (s *scene) bind(set string) {
	s.create(clusterAPI+"v1beta2", "ManagedClusterSet", set,
		"spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {scene: "+s.namespace+"}}}}")
	s.create(clusterAPI+"v1beta2", "ManagedClusterSetBinding", set, "spec: {clusterSet: "+set+"}")
}

func (s *scene) full(cluster string) string { return s.namespace + "-" + cluster }

func (s *scene) short(text string) string { return strings.ReplaceAll(text, s.namespace+"-", "") }

func (s *scene) register(cluster, labels string) {
	s.create(clusterAPI+"v1", "ManagedCluster", s.full(cluster),
		"spec: {hubAcceptsClient: true}, metadata: {labels: {scene: "+s.namespace+", "+labels+"}}")
}

func (s *scene) join(clusters, labels string) {
	for cluster := range strings.FieldsSeq(clusters) {
		s.create("v1", "Namespace", s.full(cluster), "")
		s.register(cluster, labels)
	}
}

func (s *scene) cluster(name string) *clusterv1.ManagedCluster {
	return &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: s.full(name)}}
}

func (s *scene) place(name, spec string) *unstructured.Unstructured {
	return s.create(clusterAPI+"v1beta1", "Placement", name, "spec: {"+spec+"}")
}

func inRing(ring string) string {
	return "predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {ring: " + ring + "}}}}]"
}

func withCanary(perGroup string) string {
	return "decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: " + perGroup +
		", decisionGroups: [{groupName: canary, groupClusterSelector: {labelSelector: {matchLabels: {ring: canary}}}}]}}"
}

const (
	allAtOnce   = "{name: p}"
	canaryFirst = "mandatoryDecisionGroups: [{groupName: canary}]"
)

func progressive(options string) string {
	return "{name: p, rolloutStrategy: {type: Progressive, progressive: {" + options + "}}}"
}

func manifests(version string) string {
	return "workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: shop}, data: {version: " + version + "}}]}"
}

// deploy creates the scene's set.
func (s *scene) deploy(refs, template string) *unstructured.Unstructured {
	return s.create(workAPI+"v1alpha1", "ManifestWorkReplicaSet", s.set, "spec: {placementRefs: ["+refs+"], manifestWorkTemplate: {"+template+"}}")
}

// object has only a name, in the scene's namespace.
func (s *scene) object(version, kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(version)
	object.SetKind(kind)
	object.SetNamespace(s.namespace)
	object.SetName(name)
	return object
}

func (s *scene) replicaSet() *unstructured.Unstructured {
	return s.object(workAPI+"v1alpha1", "ManifestWorkReplicaSet", s.set)
}

func (s *scene) release(template string) {
	patch := must.Get(yaml.YAMLToJSON([]byte("[{op: add, path: /spec/manifestWorkTemplate, value: {" + template + "}}]")))
	Expect(s.client.Patch(s.ctx, s.replicaSet(), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
}

// status is empty until it is about the set's generation.
func (s *scene) status() (status workv1alpha1.ManifestWorkReplicaSetStatus) {
	set := s.replicaSet()
	Expect(s.client.Get(s.ctx, client.ObjectKeyFromObject(set), set)).To(Succeed())
	Expect(yaml.Unmarshal(must.Get(yaml.Marshal(set.Object["status"])), &status)).To(Succeed())
	if c := meta.FindStatusCondition(status.Conditions, "PlacementRolledOut"); c == nil || c.ObservedGeneration != set.GetGeneration() {
		return workv1alpha1.ManifestWorkReplicaSetStatus{}
	}
	return status
}

func (s *scene) describe(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return s.short(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message))
	}
	return ""
}

func (s *scene) verified() string { return s.describe(s.status().Conditions, "PlacementVerified") }

func (s *scene) rolledOut() string { return s.describe(s.status().Conditions, "PlacementRolledOut") }

func (s *scene) ready() string { return s.describe(s.status().Conditions, "Ready") }

func (s *scene) stalled() string { return s.describe(s.status().Conditions, "Stalled") }

func (s *scene) applied() string { return s.describe(s.status().Conditions, "ManifestworkApplied") }

// works are sorted by cluster.
func (s *scene) works() []workv1.ManifestWork {
	var list workv1.ManifestWorkList
	Expect(s.client.List(s.ctx, &list, client.MatchingLabels{rollout.OwnerLabel: rollout.Owner(s.namespace, s.set)})).To(Succeed())
	slices.SortFunc(list.Items, func(a, b workv1.ManifestWork) int { return strings.Compare(a.Namespace, b.Namespace) })
	return list.Items
}

func (s *scene) work(cluster string) *workv1.ManifestWork {
	works := s.works()
	i := slices.IndexFunc(works, func(w workv1.ManifestWork) bool { return w.Namespace == s.full(cluster) })
	Expect(i).WithOffset(1).NotTo(Equal(-1), "cluster %s has no work", cluster)
	return &works[i]
}

// versions describes the works as in "a=v2 b=v1".
func (s *scene) versions() string {
	var words []string
	for _, w := range s.works() {
		var settings struct{ Data struct{ Version string } }
		Expect(yaml.Unmarshal(w.Spec.Workload.Manifests[0].Raw, &settings)).To(Succeed())
		words = append(words, s.short(w.Namespace)+"="+settings.Data.Version)
	}
	return strings.Join(words, " ")
}

func (s *scene) await(versions string) { Eventually(s.versions).WithOffset(1).Should(Equal(versions)) }

// rests waits for the hub to say why it goes no further, and only then looks at how far it went.
func (s *scene) rests(versions, why string) {
	Eventually(s.rolledOut).WithOffset(1).Should(ContainSubstring(why))
	Expect(s.versions()).WithOffset(1).To(Equal(versions))
}

type verdict int

const (
	healthy verdict = iota
	degraded
	applying
	waitingForWindow
	awaitingApproval
)

// conditions are an agent's, from a spoke whose clock is a day behind.
func (v verdict) conditions(w *workv1.ManifestWork) []metav1.Condition {
	condition := func(kind string, status metav1.ConditionStatus) metav1.Condition {
		return metav1.Condition{
			Type: kind, Status: status, Reason: "Simulated", Message: "the pod says no",
			ObservedGeneration: w.Generation, LastTransitionTime: metav1.NewTime(time.Now().Add(-24 * time.Hour)),
		}
	}
	progressing := condition("Progressing", "True")
	switch v {
	case degraded:
		return []metav1.Condition{condition("Applied", "False"), progressing, condition("Degraded", "True")}
	case applying:
		return []metav1.Condition{condition("Applied", "True"), progressing}
	case waitingForWindow:
		progressing.Reason = "WaitingForWindow"
		return []metav1.Condition{condition("Applied", "False"), progressing}
	case awaitingApproval:
		progressing.Reason = "AwaitingApproval"
		return []metav1.Condition{condition("Applied", "True"), progressing}
	}
	return []metav1.Condition{condition("Applied", "True"), condition("Available", "True"), condition("Progressing", "False")}
}

func (s *scene) report(v verdict, clusters string) {
	for cluster := range strings.FieldsSeq(clusters) {
		Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			w := s.work(cluster)
			w.Status.Conditions = v.conditions(w)
			return s.client.Status().Update(s.ctx, w)
		})).To(Succeed())
	}
}

// established rolls v1 out to clusters, one at a time.
func (s *scene) established(clusters string) {
	s.join(clusters, "ring: one")
	s.place("p", inRing("one"))
	s.deploy(progressive("maxConcurrency: 1"), manifests("v1"))
	for i, cluster := range strings.Fields(clusters) {
		Eventually(s.works).Should(HaveLen(i + 1))
		s.report(healthy, cluster)
	}
	Eventually(s.rolledOut).Should(HavePrefix("True Complete"))
}

// metric sums the series of a gauge or counter that have all of the label values, and counts them.
func (s *scene) metric(name string, values ...string) (sum float64, series int) {
	for _, family := range must.Get(s.metrics.Gather()) {
		for _, m := range family.GetMetric() {
			matches := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(values, label.GetValue()) {
					matches++
				}
			}
			if family.GetName() == name && matches == len(values) {
				sum, series = sum+m.GetGauge().GetValue()+m.GetCounter().GetValue(), series+1
			}
		}
	}
	return sum, series
}

func (s *scene) value(name string, values ...string) float64 {
	sum, _ := s.metric(name, values...)
	return sum
}

// writes are those that the hub has sent since it had made the given number of requests.
func (s *scene) writes(since int) []fleet.Request {
	return slices.DeleteFunc(must.Get(s.user.Requests())[since:], func(r fleet.Request) bool { return !r.IsWrite() })
}

// countWrites counts the hub's writes from now on, as they are sent.
func (s *scene) countWrites() *atomic.Int32 {
	writes := new(atomic.Int32)
	s.proxy.Intercept(func(call *fleet.Call) {
		if call.IsWrite() {
			writes.Add(1)
		}
		call.Pass()
	})
	return writes
}

func (s *scene) requests() int { return len(must.Get(s.user.Requests())) }
