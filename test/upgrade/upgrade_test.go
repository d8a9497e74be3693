package upgrade

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// essence is what an upgrade must not change about an object.
type essence struct {
	UID        types.UID
	Generation int64
	Deleted    bool
	Content    string
}

// essences leaves out what today's programs add for themselves in their own namespace.
func essences(objects []*unstructured.Unstructured) map[string]essence {
	all := map[string]essence{}
	for _, o := range objects {
		_, isMarker := o.GetLabels()[rollout.MarkerLabel]
		if isMarker || o.GetNamespace() == "default" && o.GetKind() == "Secret" {
			continue
		}
		content := must.Get(json.Marshal([]any{o.Object["spec"], o.Object["data"]}))
		all[path.Join(o.GetKind(), o.GetNamespace(), o.GetName())] = essence{o.GetUID(), o.GetGeneration(), o.GetDeletionTimestamp() != nil, string(content)}
	}
	return all
}

// verdicts are the conditions that a hub acts on, and the hub's own clocks, by work.
func verdicts(works []workv1.ManifestWork) map[string]string {
	all := map[string]string{}
	for _, w := range works {
		all[path.Join(w.Namespace, w.Name, "clocks")] = w.Annotations[rollout.StampAnnotation]
		for _, kind := range []string{"Applied", "Progressing", "Degraded", "Conflict", "OverridesApplied"} {
			if c := meta.FindStatusCondition(w.Status.Conditions, kind); c != nil {
				all[path.Join(w.Namespace, w.Name, kind)] = string(c.Status) + " since " + c.LastTransitionTime.String()
			}
		}
	}
	return all
}

// awaitPasses returns once the agents have been over every work, and the hub over the set. They have no other reason
// to write, so it takes a condition from each status, and waits for it to come back.
func (s *site) awaitPasses(ctx context.Context) {
	for _, w := range s.works(ctx) {
		Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			Expect(s.hub.Client.Get(ctx, client.ObjectKeyFromObject(&w), &w)).To(Succeed())
			meta.RemoveStatusCondition(&w.Status.Conditions, workv1.WorkAvailable)
			return s.hub.Client.Status().Update(ctx, &w)
		})).To(Succeed())
	}
	Eventually(s.works).WithArguments(ctx).Should(HaveEach(HaveField("Status.Conditions", ContainElement(HaveField("Type", workv1.WorkAvailable)))))
	cleared := client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":null}}`))
	Expect(s.hub.Client.Status().Patch(ctx, named(replicaSet, "default/shop"), cleared)).To(Succeed())
	Eventually(s.rolledOut).WithArguments(ctx).ShouldNot(BeEmpty())
}

// field returns one field of an object as JSON, or "" if there is no such object.
func field(ctx context.Context, cluster *fleet.Cluster, kind, name string, fields ...string) func() string {
	return func() string {
		object := get(ctx, cluster, kind, name)
		if object == nil {
			return ""
		}
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, fields...)
		return string(must.Get(json.Marshal(value)))
	}
}

func awaitGone(ctx context.Context, cluster *fleet.Cluster, kind string, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Eventually(get).WithArguments(ctx, cluster, kind, name).Should(BeNil(), name)
	}
}

var _ = DescribeTableSubtree("Today's programs, on what was stored by", Ordered, ContinueOnFailure, func(release string) {
	s := new(site)
	stored := map[*fleet.Cluster][]*unstructured.Unstructured{}
	var storedWorks []workv1.ManifestWork
	var storedRollout string
	deleteWork := func(ctx context.Context, name string) {
		GinkgoHelper()
		Expect(s.hub.Client.Delete(ctx, named(work, "canary/"+name))).To(Succeed())
		awaitGone(ctx, s.hub, work, "canary/"+name)
	}

	BeforeAll(func(ctx SpecContext) {
		agent, hub := must.Get(fleet.Build(ctx, "agent")), must.Get(fleet.Build(ctx, "hub"))
		s.start(ctx)
		now := time.Now()
		for _, cluster := range s.clusters() {
			stored[cluster] = s.read(release, cluster, now)
			restore(ctx, cluster, stored[cluster])
			Eventually(func() map[string]essence { return essences(s.dump(ctx, cluster)) }).Should(Equal(essences(stored[cluster])))
		}
		storedWorks, storedRollout = s.works(ctx), s.rolledOut(ctx)
		s.run(ctx, agent, hub)
		s.awaitPasses(ctx)
	})

	// The specs that change nothing come first.
	It("keep every object, its generation and its content, and add no pod or Job", func(ctx SpecContext) {
		Consistently(func(g Gomega) {
			for _, cluster := range s.clusters() {
				g.Expect(essences(s.dump(ctx, cluster))).To(BeComparableTo(essences(stored[cluster])), cluster.Name)
			}
		}).WithTimeout(2 * time.Second).Should(Succeed())
		for _, agent := range s.agents {
			Expect(must.Get(agent.Requests())).NotTo(ContainElement(Or(
				HaveField("Verb", HavePrefix("delete")), And(HaveField("Verb", "create"), HaveField("Resource", "jobs")))))
		}
	})

	It("keep the inventories, and the owners of what the works list", func(ctx SpecContext) {
		isDropped := func(o *unstructured.Unstructured) bool {
			return o.GetNamespace() == "dropped" || strings.HasSuffix(o.GetName(), "-dropped")
		}
		for _, cluster := range []*fleet.Cluster{s.canary, s.prod} {
			for _, was := range slices.DeleteFunc(slices.Clone(stored[cluster]), isDropped) {
				now := get(ctx, cluster, was.GetAPIVersion()+" "+was.GetKind(), path.Join(was.GetNamespace(), was.GetName()))
				Expect(now.GetOwnerReferences()).To(Equal(was.GetOwnerReferences()), was.GetName())
				if was.GetKind() == "AppliedManifestWork" {
					Expect(now.Object["status"]).To(Equal(was.Object["status"]), was.GetName())
				}
			}
		}
	})

	It("leave a claim that was waiting to be deleted", func(ctx SpecContext) {
		Eventually(field(ctx, s.canary, "v1 PersistentVolumeClaim", "dropped/data", "metadata", "labels")).Should(Equal(`{"bespoke.dev/left":"true"}`))
		Expect(get(ctx, s.canary, "v1 PersistentVolumeClaim", "dropped/data").GetOwnerReferences()).To(BeEmpty())
	})

	It("give every work the verdict that it had, and restart no clock", func(ctx SpecContext) {
		now := verdicts(s.works(ctx))
		for name, verdict := range verdicts(storedWorks) {
			Expect(now).To(HaveKeyWithValue(name, verdict))
		}
		Expect(s.rolledOut(ctx)).To(And(Equal(storedRollout), ContainSubstring("canary (Soaking until")))
	})

	It("go on with the rollout when the soak ends, under the hub's OverrideSet", func(ctx SpecContext) {
		canary := field(ctx, s.canary, deployment, "shop/web", "metadata", "generation")
		before := canary()
		patch(ctx, s.hub, replicaSet, "default/shop", "op: add, path: /spec/placementRefs/0/rolloutStrategy/progressive/minSuccessTime, value: 1ms")
		Eventually(s.rolledOut).WithArguments(ctx).Should(HavePrefix("True Complete"))
		Expect(field(ctx, s.prod, deployment, "shop/web", "spec")()).To(And(ContainSubstring(`"web:2"`), ContainSubstring(`"replicas":2`)))
		Expect(canary()).To(Equal(before))
	})

	It("repair drift", func(ctx SpecContext) {
		patch(ctx, s.canary, configMap, "platform/limits", "op: add, path: /data/size, value: edited")
		Eventually(field(ctx, s.canary, configMap, "platform/limits", "data")).Should(Equal(`{"size":"large"}`))
	})

	It("prune what a held work dropped, once it is corrected", func(ctx SpecContext) {
		patch(ctx, s.hub, work, "canary/held", "op: remove, path: /spec/workload/manifests/2")
		awaitGone(ctx, s.canary, configMap, "held/obsolete")
		Expect(field(ctx, s.canary, configMap, "held/current", "data")()).To(Equal(`{"revision":"second"}`))
	})

	It("prune what a dropped Bundle had", func(ctx SpecContext) {
		patch(ctx, s.hub, work, "canary/bundles", "op: remove, path: /spec/workload/manifests/1")
		awaitGone(ctx, s.canary, configMap, "platform/extra")
		Eventually(field(ctx, s.canary, configMap, "platform/limits", "data")).Should(Equal(`{"size":"small"}`))
	})

	It("hand an object back in place when the work that outranks another is deleted", func(ctx SpecContext) {
		uid := field(ctx, s.canary, configMap, "platform/banner", "metadata", "uid")
		before := uid()
		deleteWork(ctx, "incident")
		Eventually(field(ctx, s.canary, configMap, "platform/banner", "data")).Should(Equal(`{"text":"welcome"}`))
		Expect(uid()).To(Equal(before))
	})

	It("delete the objects of deleted works, but for what they orphan", func(ctx SpecContext) {
		deleteWork(ctx, "pools")
		awaitGone(ctx, s.canary, "apps/v1 StatefulSet", "pools/db-blue", "pools/db-green")
		deleteWork(ctx, "strategies")
		awaitGone(ctx, s.canary, deployment, "strategies/api")
		awaitGone(ctx, s.canary, "apiextensions.k8s.io/v1 CustomResourceDefinition", "widgets.example.com")
		Expect(get(ctx, s.canary, configMap, "default/orphaned")).NotTo(BeNil())
	})

	It("give the set an orphan marker, and delete its works with it", func(ctx SpecContext) {
		Expect(s.dump(ctx, s.hub)).To(ContainElement(HaveField("GetLabels()", HaveKey(rollout.MarkerLabel))))
		Expect(s.hub.Client.Delete(ctx, named(replicaSet, "default/shop"))).To(Succeed())
		for _, spoke := range []*fleet.Cluster{s.canary, s.prod} {
			awaitGone(ctx, spoke, deployment, "shop/web")
			awaitGone(ctx, s.hub, work, path.Join(spoke.Name, rollout.WorkName("default", "shop")))
		}
	})
},
	Entry("commit 35be6b3", "35be6b3"),
)
