package preview

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// ClusterChange is the part of a change that reaches one cluster.
type ClusterChange struct {
	Cluster string
	// Parts has one for each executor, or just one if something in the change runs without any.
	Parts []*Part
	// Names has, by the name of a work on the hub, that of its ManifestWorkReplicaSet.
	Names map[string]string
}

// Part is what one request asks an agent about.
type Part struct {
	livediff.Change
	Executor *workv1.ManifestWorkExecutor
}

// Changes returns what the hub would send to each cluster that a change reaches. It renders nothing.
func Changes(hub, change *source.Fleet, only string) (changes []ClusterChange, notes []string, err error) {
	l, result, err := newLayout(hub, change, only)
	if err != nil {
		return nil, nil, err
	}
	for _, cluster := range slices.Sorted(maps.Keys(l.works)) {
		if c := l.changeOf(hub, cluster, result.Gone[cluster]); len(c.Parts) > 0 {
			changes = append(changes, c)
		}
	}
	return changes, result.Notes, nil
}

func (l *layout) changeOf(hub *source.Fleet, cluster string, gone []string) ClusterChange {
	c, parts := ClusterChange{Cluster: cluster, Names: map[string]string{}}, map[string]*Part{}
	partOf := func(work *workv1.ManifestWork) *Part {
		executor := manifest.ExecutorOf(work)
		if parts[executor] == nil {
			parts[executor] = &Part{Executor: work.Spec.Executor}
		}
		return parts[executor]
	}
	for _, name := range slices.Sorted(maps.Keys(l.works[cluster])) {
		w := l.works[cluster][name]
		next := w.asOnHub()
		c.Names[next.Name] = name
		switch {
		case !w.changed:
		case w.onHub != nil && sameWork(w.onHub, next):
			partOf(next).Unchanged = append(partOf(next).Unchanged, next.Name)
		default:
			partOf(next).Works = append(partOf(next).Works, next)
		}
	}
	for _, name := range gone {
		namespace, set, _ := strings.Cut(name, "/")
		for _, work := range hub.Works.Sorted() {
			if work.Namespace == cluster && work.Labels[rollout.OwnerLabel] == rollout.Owner(namespace, set) {
				partOf(work).Deleted, c.Names[work.Name] = append(partOf(work).Deleted, work.Name), name
			}
		}
	}
	for _, set := range l.change.Sets.Sorted() {
		if set.GetNamespace() == "" || set.GetNamespace() == cluster {
			raw, _ := json.Marshal(set) // it came from JSON
			part := partOf(&workv1.ManifestWork{})
			part.Sets = append(part.Sets, raw)
		}
	}
	if name := (types.NamespacedName{Name: cluster}); l.change.Clusters[name] != nil {
		partOf(&workv1.ManifestWork{}).Cluster = l.fleet.Clusters[name]
	}
	for _, executor := range slices.Sorted(maps.Keys(parts)) {
		part, all := parts[executor], parts[""]
		if executor == "" || all == nil {
			c.Parts = append(c.Parts, part)
			continue
		}
		// A request without an executor may ask about any work, and shows how the works affect each other.
		all.Works, all.Unchanged, all.Deleted = append(all.Works, part.Works...), append(all.Unchanged, part.Unchanged...), append(all.Deleted, part.Deleted...)
	}
	return c
}

// asOnHub returns a work with the name that the hub has for it, or would give it.
func (w work) asOnHub() *workv1.ManifestWork {
	next := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: w.Name, Labels: w.Labels, Annotations: w.Annotations}, Spec: w.Spec}
	namespace, set, ofSet := strings.Cut(w.Name, "/")
	switch {
	case ofSet && w.onHub != nil:
		next.Name, next.Annotations = w.onHub.Name, w.onHub.Annotations
	case ofSet:
		next.Name = rollout.WorkName(namespace, set)
	}
	return next
}

// sameWork disregards how manifests are spelled, and the annotations that are nothing to the agent.
func sameWork(a, b *workv1.ManifestWork) bool {
	settings := func(work *workv1.ManifestWork) map[string]string {
		annotations := maps.Clone(work.Annotations)
		maps.DeleteFunc(annotations, func(name, _ string) bool { return !strings.HasPrefix(name, v1alpha1.GroupName+"/") })
		return annotations
	}
	restOfA, restOfB := a.Spec, b.Spec
	restOfA.Workload, restOfB.Workload = workv1.ManifestsTemplate{}, workv1.ManifestsTemplate{}
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(settings(a), settings(b)) && reflect.DeepEqual(restOfA, restOfB) && SameManifests(a.Spec, b.Spec)
}

// SameManifests reports whether two works have the same manifests, however those are spelled.
func SameManifests(a, b workv1.ManifestWorkSpec) bool {
	digest := func(manifest workv1.Manifest) string {
		value, _ := document.Decode(manifest.Raw) // rendering reports a manifest that doesn't parse
		return document.Digest(value)
	}
	return slices.EqualFunc(a.Workload.Manifests, b.Workload.Manifests, func(a, b workv1.Manifest) bool { return digest(a) == digest(b) })
}
