package inventory

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// emptyStore isn't run, and so sends no request.
func emptyStore(g Gomega) *Store {
	store, err := NewStore(logr.Discard(), clock.RealClock{}, &rest.Config{Host: "127.0.0.1:1"}, Identity{HubHash: "hub", AgentID: "agent"}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return store.DryRun()
}

func TestInsideFindsWhatALookAtEveryInventoryWould(t *testing.T) {
	g := NewWithT(t)
	store, random := emptyStore(g), rand.New(rand.NewPCG(1, 0))
	var keys []manifest.Key
	for _, namespace := range []string{"a", "b", "widgets.example.com"} {
		keys = append(keys,
			manifest.Key{Resource: "configmaps", Namespace: namespace, Name: "x"},
			manifest.Key{Group: "example.com", Resource: "widgets", Namespace: namespace, Name: "x"},
			manifest.Key{Group: "more.example.com", Resource: "widgets", Name: namespace})
	}
	found := 0
	for range 200 {
		changed := store.keep(&AppliedWork{}, func(next *AppliedWork) {
			next.Name = fmt.Sprint("w", random.IntN(5))
			next.Items = map[manifest.Key]Item{keys[random.IntN(len(keys))]: {}, keys[random.IntN(len(keys))]: {}}
		})
		if random.IntN(4) == 0 {
			store.Hide(changed)
		}
		for _, container := range []manifest.Key{keys[0].NamespaceKey(), keys[6].NamespaceKey(), keys[1].CRD(), keys[2].CRD()} {
			got, want := sets.New[string](), sets.New[string]()
			for appliedWork, key := range store.Inside(container) {
				got.Insert(appliedWork.Name + " " + key.String())
			}
			for _, appliedWork := range store.All() {
				for key := range appliedWork.Items {
					if container.Contains(key) {
						want.Insert(appliedWork.Name + " " + key.String())
					}
				}
			}
			g.Expect(got).To(Equal(want), container.String())
			found += got.Len()
		}
	}
	g.Expect(found).To(BeNumerically(">", 200))
}

func TestPredecessorsAndSuccessorsAreFoundWithoutLookingAtOtherWorks(t *testing.T) {
	g := NewWithT(t)
	store := emptyStore(g)
	add := func(name, set string, record Record) *AppliedWork {
		return store.keep(&AppliedWork{}, func(next *AppliedWork) {
			next.Name, next.UID, next.Record = store.nameFor(name), types.UID(name), record
			next.Labels = map[string]string{workv1alpha1.ManifestWorkReplicaSetControllerNameLabelKey: set}
			next.Spec.HubHash, next.Spec.AgentID, next.Spec.ManifestWorkName = "hub", "agent", name
		})
	}
	old, successor := add("old", "ns.web", Record{Away: true}), add("new", "ns.web", Record{Predecessors: []types.UID{"old"}})
	find := func() { store.AwayFrom("ns.web"); store.Successors("old") }
	alone := testing.AllocsPerRun(10, find)
	for i := range 1000 {
		add(fmt.Sprint("w", i), fmt.Sprint("ns.s", i), Record{Away: true})
	}
	g.Expect(testing.AllocsPerRun(10, find)).To(Equal(alone))
	g.Expect(store.AwayFrom("ns.web")).To(ConsistOf(old))
	g.Expect(store.Successors("old")).To(ConsistOf(successor))

	add("old", "ns.web", Record{})
	g.Expect(store.AwayFrom("ns.web")).To(BeEmpty())
	for _, appliedWork := range store.All() {
		store.Hide(appliedWork)
	}
	g.Expect(len(store.index.links) + len(store.index.linked)).To(BeZero())
}
