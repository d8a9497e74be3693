// Package preview works out what each cluster gets, with the agent's own render and tier. It is pure.
package preview

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// work is a ManifestWork with the sets that it carries. That of a ManifestWorkReplicaSet is named
// NAMESPACE/NAME after it, and so the same on every cluster.
type work struct {
	*workv1.ManifestWork
	carried []*render.Set
	// changed works come from the change that is being previewed.
	changed bool
	// onHub is the work of this name that the hub has for the cluster, if any.
	onHub *workv1.ManifestWork
}

type hubSet struct {
	*render.Set
	changed bool
}

// layout is a fleet's works and sets, by cluster.
type layout struct {
	fleet, change *source.Fleet
	renderer      *Renderer
	kinds         *Kinds
	works         map[string]map[string]work
	sets          map[string]map[string]hubSet
}

// Result is what a fleet gets.
type Result struct {
	Clusters []*Cluster
	// Gone names, by cluster, the works that the change takes away.
	Gone map[string][]string
	// Notes say where the change may do more than is shown, or less.
	Notes []string

	// crds are those that the files have outside any work.
	crds []*render.Object
}

// Fleet previews a hub with a change applied: every cluster, or only the named one. Either fleet may be empty.
func Fleet(ctx context.Context, renderer *Renderer, hub, change *source.Fleet, only string) (*Result, error) {
	l, result, err := newLayout(hub, change, only)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(l.works))
	l.renderer, result.Clusters = renderer, make([]*Cluster, len(names))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		group.Go(func() error {
			result.Clusters[i] = l.cluster(ctx, name)
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	result.noteUnknownBystanders()
	result.noteTimedApprovals(l.fleet)
	result.noteIdleSets(l)
	if only == "" {
		result.noteIdleRules(l)
	}
	for _, crd := range l.fleet.CRDs.Sorted() {
		result.crds = append(result.crds, givenCRD(crd.Object))
	}
	return result, nil
}

// newLayout works out which cluster has which works and sets. The result has no clusters yet.
func newLayout(hub, change *source.Fleet, only string) (*layout, *Result, error) {
	l := &layout{fleet: hub.With(change), change: change, kinds: &Kinds{}, works: map[string]map[string]work{}, sets: map[string]map[string]hubSet{}}
	names := l.clusterNames()
	if err := l.checkChange(hub, names); err != nil {
		return nil, nil, err
	}
	if only != "" {
		if !slices.Contains(names, only) && len(l.fleet.Clusters) > 0 {
			return nil, nil, fmt.Errorf("there is no ManagedCluster %s; there are %s", only, source.Abridge(names))
		}
		names = []string{only}
	}
	for _, name := range names {
		l.works[name], l.sets[name] = map[string]work{}, map[string]hubSet{}
	}
	for _, crd := range l.fleet.CRDs {
		l.kinds.Define(crd.Object)
	}
	l.placeWorks(hub, false)
	l.placeWorks(change, true)
	result := &Result{Gone: map[string][]string{}}
	p := newPlacer(l, hub, result, only != "")
	for _, set := range l.fleet.ReplicaSets.Sorted() {
		if err := p.place(set); err != nil {
			return nil, nil, fmt.Errorf("ManifestWorkReplicaSet %s: %w", set.Name, err)
		}
	}
	return l, result, nil
}

// noteUnknownBystanders names the works that can't be previewed and that no command would otherwise mention.
func (r *Result) noteUnknownBystanders() {
	names := sets.New[string]()
	for _, cluster := range r.Clusters {
		for _, w := range cluster.Works {
			if w.Unknown != nil && !w.Affected {
				names.Insert(w.Name)
			}
		}
	}
	if len(names) > 0 {
		r.Notes = append(r.Notes, "a conflict with these other works wouldn't show, since they can't be previewed here (explain says why): "+source.Abridge(sets.List(names)))
	}
}

// checkChange refuses what would otherwise reach no cluster, and so fail on none.
func (l *layout) checkChange(hub *source.Fleet, clusters []string) error {
	for _, set := range l.change.Sets.Sorted() {
		if err := compile(set).Err; err != nil {
			return fmt.Errorf("set %s, %w", set.GetName(), err)
		}
		if namespace := set.GetNamespace(); namespace != "" && !slices.Contains(clusters, namespace) {
			return fmt.Errorf("set %s: its namespace must be a cluster's, and there is no cluster %s", set.GetName(), namespace)
		}
	}
	for name := range l.change.Works {
		if hub.Online && name.Namespace != "" && hub.Works[name] == nil && l.fleet.Clusters[types.NamespacedName{Name: name.Namespace}] == nil {
			return fmt.Errorf("work %s: its namespace must be a cluster's, and there is no ManagedCluster %s", name.Name, name.Namespace)
		}
	}
	return nil
}

func (l *layout) clusterNames() []string {
	names := sets.New(l.fleet.Clusters.Names()...)
	for name := range l.fleet.Works {
		names.Insert(name.Namespace)
	}
	return sets.List(names.Delete(""))
}

func (l *layout) prepare(object *workv1.ManifestWork, changed bool) work {
	for _, manifest := range object.Spec.Workload.Manifests {
		l.kinds.defineFrom(manifest.Raw)
	}
	return work{ManifestWork: object, carried: render.Carried(context.Background(), object), changed: changed}
}

func (l *layout) put(cluster string, w work) {
	if works := l.works[cluster]; works != nil {
		if w.onHub == nil {
			w.onHub = works[w.Name].onHub
		}
		works[w.Name] = w
	}
}

// targets returns the clusters that a work or set in this namespace is for.
func (l *layout) targets(namespace string) []string {
	if namespace == "" {
		return slices.Collect(maps.Keys(l.works))
	}
	if l.works[namespace] == nil {
		return nil
	}
	return []string{namespace}
}

func (l *layout) placeWorks(from *source.Fleet, changed bool) {
	owners := map[string]string{}
	for name := range l.fleet.ReplicaSets {
		owners[rollout.Owner(name.Namespace, name.Name)] = name.String()
	}
	for _, object := range from.Works.Sorted() {
		named := *object
		if owner := owners[object.Labels[rollout.OwnerLabel]]; owner != "" {
			named.Name = owner
		}
		if clusters := l.targets(object.Namespace); len(clusters) > 0 && object.DeletionTimestamp == nil {
			w := l.prepare(&named, changed)
			if !changed {
				w.onHub = object
			}
			for _, cluster := range clusters {
				l.put(cluster, w)
			}
		}
	}
	for _, object := range from.Sets.Sorted() {
		set := hubSet{compile(object), changed}
		for _, cluster := range l.targets(object.GetNamespace()) {
			l.sets[cluster][object.GetName()] = set
		}
	}
}

func compile(object *unstructured.Unstructured) *render.Set {
	raw, _ := object.MarshalJSON() // it came from JSON
	return render.HubSet(object.GetName(), raw)
}
