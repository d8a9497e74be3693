package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/internal/plugin"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// scene is a hub cluster with the standalone hub running in this process.
type scene struct {
	fleet *fleet.Fleet
	// namespace, if set, is the spec's own, and the plugin's default.
	namespace string
}

func (s *scene) start(ctx context.Context, spokes ...fleet.SpokeOptions) {
	s.fleet = must.Get(fleet.Start(ctx, fleet.Options{Spokes: spokes, OverrideSets: true}))
	DeferCleanup(s.fleet.Stop)
	running, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	config := hub.Config{Server: s.fleet.Hub.Config, Log: logr.Discard(), Metrics: prometheus.NewRegistry(), CheckInterval: time.Second}
	go func() { ended <- hub.Run(running, config) }()
	DeferCleanup(func() {
		stop()
		Eventually(ended).Should(Receive(Succeed()))
	})
}

// begin gives a spec a namespace, and leaves the next a hub without clusters or works.
func (s *scene) begin(ctx SpecContext) {
	s.namespace = "s" + utilrand.String(5)
	s.apply(ctx, namespace(s.namespace))
	DeferCleanup(func(ctx SpecContext) {
		Expect(s.fleet.Hub.Client.DeleteAllOf(ctx, &workv1alpha1.ManifestWorkReplicaSet{}, client.InNamespace(s.namespace))).To(Succeed())
		Expect(s.fleet.Hub.Client.DeleteAllOf(ctx, &clusterv1.ManagedCluster{})).To(Succeed())
		Eventually(s.works).WithArguments(ctx).Should(BeEmpty())
	})
}

type result struct {
	Code     int
	Out, Err string
}

func (s *scene) run(ctx context.Context, input, args string) result {
	var out, errs strings.Builder
	code := s.runTo(ctx, &out, &errs, input, strings.Fields(args)...)
	return result{code, out.String(), errs.String()}
}

// runTo puts the connection flags right after the command, since completion reads the last argument.
func (s *scene) runTo(ctx context.Context, out, errs io.Writer, input string, args ...string) int {
	all := []string{args[0], "--kubeconfig=" + s.fleet.Hub.Kubeconfig, "--cache-dir=" + s.fleet.Dir}
	if s.namespace != "" {
		all = append(all, "--namespace="+s.namespace)
	}
	return new(plugin.Plugin).Run(ctx, append(all, args[1:]...), genericiooptions.IOStreams{In: strings.NewReader(input), Out: out, ErrOut: errs})
}

func (s *scene) apply(ctx context.Context, text string) {
	GinkgoHelper()
	for _, object := range objectsOf(text) {
		if object.GetNamespace() == "" && s.namespace != "" && must.Get(s.fleet.Hub.Client.IsObjectNamespaced(object)) {
			object.SetNamespace(s.namespace)
		}
		Expect(s.fleet.Hub.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("spec"), client.ForceOwnership)).To(Succeed())
	}
}

// join adds clusters with their namespaces.
func (s *scene) join(ctx context.Context, clusters, labels string) {
	for name := range strings.FieldsSeq(clusters) {
		s.apply(ctx, namespace(name)+cluster(name, labels))
	}
}

// works are sorted by cluster.
func (s *scene) works(ctx context.Context) []workv1.ManifestWork {
	var list workv1.ManifestWorkList
	Expect(s.fleet.Hub.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

// await waits until just these clusters have a work.
func (s *scene) await(ctx context.Context, clusters string) {
	GinkgoHelper()
	Eventually(func() string {
		var names []string
		for _, w := range s.works(ctx) {
			names = append(names, w.Namespace)
		}
		return strings.Join(names, " ")
	}).Should(Equal(clusters))
}

func objectsOf(text string) (objects []*unstructured.Unstructured) {
	for _, d := range must.Get(source.Read("-", strings.NewReader(text))) {
		object := &unstructured.Unstructured{}
		Expect(object.UnmarshalJSON(must.Get(json.Marshal(d.Fields)))).To(Succeed())
		objects = append(objects, object)
	}
	return objects
}

const clusterAPI = "cluster.open-cluster-management.io/"

func document(version, kind, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", version, kind, metadata, spec)
}

func namespace(name string) string { return document("v1", "Namespace", name, "") }

func cluster(name, labels string) string {
	return document(clusterAPI+"v1", "ManagedCluster", name+", labels: {"+labels+"}", "hubAcceptsClient: true")
}

func clusterSet(name, labels string) string {
	return document(clusterAPI+"v1beta2", "ManagedClusterSet", name, "clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {"+labels+"}}}")
}

func binding(set string) string {
	return document(clusterAPI+"v1beta2", "ManagedClusterSetBinding", set, "clusterSet: "+set)
}

func placement(name, spec string) string {
	return document(clusterAPI+"v1beta1", "Placement", name, spec)
}

// tolerant keeps an unreachable cluster in a placement on an OCM hub.
const tolerant = "tolerations: [{key: " + clusterAPI + "unreachable, operator: Exists}, {key: " + clusterAPI + "unavailable, operator: Exists}]"

func matching(labels string) string {
	return "predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {" + labels + "}}}}]"
}

// shop is a ManifestWorkReplicaSet.
func shop(refs, version string) string {
	return document("work.open-cluster-management.io/v1alpha1", "ManifestWorkReplicaSet", "shop", "placementRefs: ["+refs+"], manifestWorkTemplate: "+
		"{workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings}, data: {version: "+version+"}}]}}")
}
