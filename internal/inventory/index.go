package inventory

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// link is something that an AppliedManifestWork refers to.
type link struct {
	kind linkKind
	// group is set only for a resource.
	group, name string
}

type linkKind uint8

const (
	dependsOn linkKind = iota
	awayFromSet
	succeeds
	inNamespace
	ofResource
)

// index finds the names of AppliedManifestWorks without a look at all of them. A link lasts for as long as its
// AppliedManifestWork exists, even if that no longer has it.
type index struct {
	mu sync.Mutex
	// names has the names of each work's AppliedManifestWorks, and works the reverse.
	names map[string][]string
	works map[string]string
	// links has, by name, what each has referred to, and linked the reverse.
	links  map[string][]link
	linked map[link]sets.Set[string]
}

func newIndex() *index {
	return &index{names: map[string][]string{}, works: map[string]string{}, links: map[string][]link{}, linked: map[link]sets.Set[string]{}}
}

func (x *index) add(appliedWork *AppliedWork) {
	x.mu.Lock()
	defer x.mu.Unlock()
	name := appliedWork.Name
	add := func(to link) {
		if x.linked[to] == nil {
			x.linked[to] = sets.New[string]()
		}
		if !x.linked[to].Has(name) {
			x.linked[to].Insert(name)
			x.links[name] = append(x.links[name], to)
		}
	}
	for _, dependency := range appliedWork.Record.DependsOn {
		add(link{kind: dependsOn, name: dependency})
	}
	for _, predecessor := range appliedWork.Record.Predecessors {
		add(link{kind: succeeds, name: string(predecessor)})
	}
	if appliedWork.Record.Away {
		add(link{kind: awayFromSet, name: manifest.ReplicaSetOf(appliedWork)})
	}
	for key := range appliedWork.Items {
		add(link{kind: inNamespace, name: key.Namespace})
		// The API server takes no CRD whose group lacks a dot.
		if strings.Contains(key.Group, ".") {
			add(link{kind: ofResource, group: key.Group, name: key.Resource})
		}
	}
	if work := appliedWork.Spec.ManifestWorkName; !slices.Contains(x.names[work], name) {
		x.names[work], x.works[name] = append(x.names[work], name), work
	}
}

func (x *index) ofWork(work string) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.names[work])
}

func (x *index) linkedTo(to link) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return sets.List(x.linked[to])
}

// unindex returns the work of an AppliedManifestWork, and forgets the pair if the AppliedManifestWork is gone.
func (s *Store) unindex(name string) string {
	x := s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	work := x.works[name]
	if s.get(name) != nil {
		return work
	}
	for _, to := range x.links[name] {
		if x.linked[to].Delete(name).Len() == 0 {
			delete(x.linked, to)
		}
	}
	delete(x.links, name)
	delete(x.works, name)
	x.names[work] = slices.DeleteFunc(x.names[work], func(other string) bool { return other == name })
	if len(x.names[work]) == 0 {
		delete(x.names, work)
	}
	return work
}

// Dependents returns, sorted, the works whose records have had a dependency of one of the names.
func (s *Store) Dependents(dependencies ...string) []string {
	x := s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	works := sets.New[string]()
	for _, dependency := range dependencies {
		for name := range x.linked[link{kind: dependsOn, name: dependency}] {
			works.Insert(x.works[name])
		}
	}
	return sets.List(works)
}

// AwayFrom returns this agent's AppliedManifestWorks for a replica set's works that the hub deleted while the cluster was away.
func (s *Store) AwayFrom(replicaSet string) []*AppliedWork {
	return s.named(s.index.linkedTo(link{kind: awayFromSet, name: replicaSet}), func(appliedWork *AppliedWork) bool {
		return appliedWork.Record.Away && s.Ours(appliedWork) && manifest.ReplicaSetOf(appliedWork) == replicaSet
	})
}

// Successors returns the AppliedManifestWorks that have inherited another's objects, and aren't being deleted.
func (s *Store) Successors(predecessor types.UID) []*AppliedWork {
	return s.named(s.index.linkedTo(link{kind: succeeds, name: string(predecessor)}), func(appliedWork *AppliedWork) bool {
		return appliedWork.DeletionTimestamp == nil && slices.Contains(appliedWork.Record.Predecessors, predecessor)
	})
}

// Inside yields the objects in a Namespace, or of a CRD, that any agent's AppliedManifestWorks list.
func (s *Store) Inside(container manifest.Key) iter.Seq2[*AppliedWork, manifest.Key] {
	to := link{kind: inNamespace, name: container.Name}
	if container.IsCRD() {
		resource := schema.ParseGroupResource(container.Name)
		to = link{kind: ofResource, group: resource.Group, name: resource.Resource}
	}
	return func(yield func(*AppliedWork, manifest.Key) bool) {
		for _, appliedWork := range s.named(s.index.linkedTo(to), func(*AppliedWork) bool { return true }) {
			for key := range appliedWork.Items {
				if container.Contains(key) && !yield(appliedWork, key) {
					return
				}
			}
		}
	}
}

// named returns those of the named AppliedManifestWorks that exist and match.
func (s *Store) named(names []string, matches func(*AppliedWork) bool) (appliedWorks []*AppliedWork) {
	for _, name := range names {
		if appliedWork := s.get(name); appliedWork != nil && matches(appliedWork) {
			appliedWorks = append(appliedWorks, appliedWork)
		}
	}
	return appliedWorks
}
