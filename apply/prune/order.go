package prune

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// stage is an object's place in the order of deletion.
type stage int

const (
	customResources stage = iota
	// Deleting a CRD deletes its instances, so their operator must outlast it too.
	definitions
	webhooks
	workloads
	others
	rights
	// A claim follows the workloads of every wave, since one that is left keeps it.
	claims
	volumes
	namespaces
	// A work may have given the agent the right to look into its Namespaces.
	clusterRights
)

func stageOf(key manifest.Key) stage {
	switch {
	case IsCustom(key):
		return customResources
	case key.IsCRD():
		return definitions
	case key.Group == "admissionregistration.k8s.io", key.Group == "apiregistration.k8s.io":
		return webhooks
	case isWorkload(key):
		return workloads
	case key.Group == "rbac.authorization.k8s.io" && key.Namespace == "":
		return clusterRights
	case key.Group == "rbac.authorization.k8s.io":
		return rights
	case key.Is("persistentvolumeclaims"):
		return claims
	case key.Is("persistentvolumes"), key.Is("storageclasses.storage.k8s.io"):
		return volumes
	case key.IsNamespace():
		return namespaces
	}
	return others
}

// IsCustom reports whether a CRD or an aggregated API serves the object.
func IsCustom(key manifest.Key) bool {
	return !scheme.Scheme.IsGroupRegistered(key.Group) && key.Group != "apiextensions.k8s.io" && key.Group != "apiregistration.k8s.io"
}

func isWorkload(key manifest.Key) bool {
	return slices.ContainsFunc([]string{
		"deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "replicationcontrollers", "pods", "jobs.batch", "cronjobs.batch",
	}, key.Is)
}

func readByPods(key manifest.Key) bool {
	return key.Is("configmaps") || key.Is("secrets") || key.Is("serviceaccounts")
}

// GoesLast reports whether an object is released only after the work's post-delete hooks.
func GoesLast(key manifest.Key) bool { return stageOf(key) >= namespaces }

// Sort puts objects in the order in which they are released. Waves run backwards among the custom resources,
// and among the objects that come after the webhooks and before the volumes: the stages around those keep
// an object from losing what serves it.
func (s *Sequence) Sort(keys []manifest.Key) {
	group := func(key manifest.Key) stage {
		if stage := stageOf(key); stage < workloads || stage > rights {
			return stage
		}
		return workloads
	}
	slices.SortFunc(keys, func(a, b manifest.Key) int {
		return cmp.Or(cmp.Compare(group(a), group(b)), cmp.Compare(s.Waves[b], s.Waves[a]), cmp.Compare(stageOf(a), stageOf(b)), a.Compare(b))
	})
}

// Siblings is what an object's fate takes from the fates of those that were released before it.
type Siblings struct {
	// Finalizing names a custom resource or CRD that is neither gone nor left.
	Finalizing string
	// Running names a workload that waits to be deleted.
	Running string
	// PendingInside names an object in a Namespace or CRD that waits.
	PendingInside string
	// LaterWave names an object of a later wave that is neither gone nor left.
	LaterWave string
	// Serves is set for an object that a webhook, a workload or a claim depends on.
	Serves Dependent
}

// Dependent is a released object that still exists, and needs others.
type Dependent struct {
	Key manifest.Key
	// Action is what that means for an object that serves it: Leave, Wait or Collect.
	Action Action
}

// Sequence gathers the fates of objects that are released together, in the order of Sort. The zero value
// is ready for use.
type Sequence struct {
	// Waves has the wave of each object for which that isn't 0.
	Waves map[manifest.Key]int

	// latest is the object of the latest wave that waits, if any does.
	latest              *manifest.Key
	finalizing, running string
	terminating         bool
	pending             map[manifest.Key]string
	served              map[manifest.Key]Dependent
}

// Siblings returns what the fates so far mean for the next object.
func (s *Sequence) Siblings(key manifest.Key) Siblings {
	siblings := Siblings{Finalizing: s.finalizing, Running: s.running, PendingInside: s.pending[key], Serves: s.served[key]}
	if s.latest != nil && s.Waves[*s.latest] > s.Waves[key] {
		siblings.LaterWave = s.latest.String()
	}
	return siblings
}

// Terminating reports whether the deletion of an object other than a Namespace or CRD is under way.
func (s *Sequence) Terminating() bool { return s.terminating }

// Record takes in what became of an object.
func (s *Sequence) Record(key manifest.Key, fate Fate) {
	if s.pending == nil {
		s.pending = map[manifest.Key]string{}
	}
	waiting := fate.Action == Wait && !fate.Idle
	s.terminating = s.terminating || fate.Terminating && !key.IsContainer()
	if waiting && (s.latest == nil || s.Waves[key] > s.Waves[*s.latest]) {
		s.latest = &key
	}
	for _, container := range key.Containers() {
		if waiting && !fate.Terminating {
			s.pending[container] = cmp.Or(s.pending[container], key.String())
		}
	}
	switch {
	case waiting && stageOf(key) <= definitions:
		s.finalizing = cmp.Or(s.finalizing, key.String())
	case waiting && stageOf(key) == workloads:
		s.running = cmp.Or(s.running, key.String())
	}
}

// Serve ties the fate of some objects to that of a dependent which still exists. Of several, the one that
// stays longest counts.
func (s *Sequence) Serve(dependent manifest.Key, fate Action, servers []manifest.Key) {
	if s.served == nil {
		s.served = map[manifest.Key]Dependent{}
	}
	if fate != Wait && fate != Collect {
		fate = Leave
	}
	lasts := func(action Action) int { return slices.Index([]Action{Collect, Wait, Leave}, action) }
	for _, key := range servers {
		if lasts(fate) > lasts(s.served[key].Action) {
			s.served[key] = Dependent{dependent, fate}
		}
	}
}

// Terminating is the fate of an object whose deletion has begun.
func Terminating(live *unstructured.Unstructured) Fate {
	return Fate{Action: Wait, Reason: "is being deleted" + Finalizers(live), Terminating: true}
}

// Finalizers says what an object that is being deleted waits for, as a clause.
func Finalizers(live *unstructured.Unstructured) string {
	finalizers := live.GetFinalizers()
	if live.GetKind() == "Namespace" {
		own, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "finalizers")
		finalizers = append(finalizers, own...)
	}
	if len(finalizers) == 0 {
		return ""
	}
	return ", held by the finalizer " + strings.Join(finalizers, ", ")
}
