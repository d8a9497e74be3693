package fields

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Kubernetes' schemas don't say which fields exclude or follow each other; only its validation does.

func handlers() []string { return []string{"exec", "httpGet", "tcpSocket", "grpc", "sleep"} }

func needsHandler(name string) bool {
	return slices.Contains([]string{"livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"}, name)
}

// alternatives returns the fields of a map of which at most one may be set.
func alternatives(at place) []string {
	switch name := at.name(); {
	case needsHandler(name):
		return handlers()
	case name == "volumes", name == "valueFrom", name == "resourceClaims", name == "defaultBackend":
		all := slices.AppendSeq(slices.Collect(maps.Keys(at.want)), maps.Keys(at.live))
		return slices.DeleteFunc(all, func(field string) bool { return field == "name" })
	case name == "env":
		return []string{"value", "valueFrom"}
	case name == "volumeMounts":
		return []string{"subPath", "subPathExpr"}
	case name == "clientConfig":
		return []string{"url", "service"}
	case name == "spec":
		return []string{"minAvailable", "maxUnavailable"}
	}
	return nil
}

// dependent is a field that may be set only while another of its map has one value.
type dependent struct {
	name, on, value string
}

func dependentIn(at place) (d dependent, found bool) {
	switch at.name() {
	case "strategy", "updateStrategy":
		return dependent{"rollingUpdate", "type", "RollingUpdate"}, true
	case "seccompProfile", "appArmorProfile":
		return dependent{"localhostProfile", "type", "Localhost"}, true
	case "conversion":
		return dependent{"webhook", "strategy", "Webhook"}, true
	case "spec":
		return dependent{"loadBalancerSourceRanges", "type", "LoadBalancer"}, true
	}
	return dependent{}, false
}

// unions finds the live fields that can't stay once a manifest is written, whoever wrote them.
type unions struct {
	entries []entry
	// own matches the entries whose fields go when the manifest stops stating them.
	own func(entry) bool
	// builtIn is false for a custom resource, whose fields may only be named like Kubernetes' own.
	builtIn bool
	// conflicting is a field that the server was seen to refuse beside the manifest's, if any.
	conflicting fieldpath.Path
}

// BuiltIn reports whether an API group is one of Kubernetes' own.
func BuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || lacksGoType(group)
}

func (u unions) dropped(at place, path ...string) bool {
	stated, _, _ := unstructured.NestedFieldNoCopy(at.want, path...)
	return stated == nil && writtenOnlyBy(u.entries, slices.Concat(at.path, pathTo(path...)), u.own)
}

// excluded returns, sorted, the names of the fields of a map that must go.
func (u unions) excluded(at place) (names []string) {
	for name := range at.live {
		if at.want[name] == nil && at.live[name] != nil && (u.builtIn && u.excludes(at, name) || u.conflicting != nil && u.conflicting.Equals(at.pathOf(name))) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (u unions) excludes(at place, name string) bool {
	stated := func(name string) bool { return at.want[name] != nil }
	if d, found := dependentIn(at); found && name == d.name {
		return stated(d.on) && at.want[d.on] != d.value || u.dropped(at, d.on) && !defaultsTo(d)
	}
	if name == "serviceAccount" || name == "serviceAccountName" {
		// The server copies whichever of the two is left into the other.
		wanted, _ := at.want["serviceAccountName"].(string)
		alias, _ := at.want["serviceAccount"].(string)
		return at.live[name] != cmp.Or(wanted, alias) &&
			(stated("serviceAccountName") || stated("serviceAccount") || u.dropped(at, "serviceAccountName") || u.dropped(at, "serviceAccount"))
	}
	if needsHandler(name) {
		return slices.ContainsFunc(handlers(), func(handler string) bool { return u.dropped(at, name, handler) })
	}
	choices := alternatives(at)
	return slices.Contains(choices, name) && slices.ContainsFunc(choices, stated)
}

// defaultsTo reports whether the dependent field stays valid when the one that it depends on is dropped.
func defaultsTo(d dependent) bool { return d.value == "RollingUpdate" }

// removeFrom deletes the excluded fields from an object that is about to be written, and returns them.
func (u unions) removeFrom(merged, want map[string]any) (removed []mismatch) {
	eachPlace(want, merged, u.entries, func(at place) {
		for _, name := range u.excluded(at) {
			removed = append(removed, mismatch{path: at.pathOf(name), live: at.live[name]})
			delete(at.live, name)
		}
	})
	return removed
}

func (u unions) pathsIn(live, want map[string]any) (paths []fieldpath.Path) {
	eachPlace(want, live, u.entries, func(at place) {
		for _, name := range u.excluded(at) {
			paths = append(paths, at.pathOf(name))
		}
	})
	return paths
}

// Removal says which fields a server-side apply must remove beyond those that its manager owns.
type Removal struct {
	Manager string
	// Full is the manifest, and Enforced the same without its ignored fields.
	Full, Enforced *unstructured.Unstructured
	// Ignoring says that the work ignores fields, which may be ones that the manifest doesn't state.
	Ignoring bool
	// Conflicting is as in History.
	Conflicting fieldpath.Path
}

// takeExcluded gives the manager what its manifest excludes, so that its next apply removes that. Another work's
// fields stay that work's.
func (r Removal) takeExcluded(entries []entry, live *unstructured.Unstructured) (_ []entry, moved bool) {
	u := unions{entries: entries, own: func(e entry) bool { return e.appliedBy(r.Manager) }, builtIn: BuiltIn(live.GroupVersionKind().Group), conflicting: r.Conflicting}
	paths := u.pathsIn(live.Object, r.Full.Object)
	if r.Ignoring {
		enforced := fieldpath.NewSet(u.pathsIn(live.Object, r.Enforced.Object)...)
		paths = slices.DeleteFunc(paths, func(path fieldpath.Path) bool { return !enforced.Has(path) })
	} else {
		paths = append(paths, addedRights(r.Full, live)...)
	}
	paths = slices.DeleteFunc(paths, func(path fieldpath.Path) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.ours() && !u.own(e) && e.owns(path) })
	})
	if len(paths) == 0 {
		return entries, false
	}
	entries, index := withApplier(entries, r.Manager, r.Full.GetAPIVersion())
	taken := fieldpath.NewSet(paths...)
	for i := range entries {
		if i != index {
			entries[i].set = entries[i].set.RecursiveDifference(taken)
		}
	}
	entries[index].set = entries[index].set.Union(taken)
	return entries, true
}

// Siblings returns the live fields that no work wrote and the manifest doesn't state, in the maps in which a
// stated field is missing or has another value. If the server refuses the manifest, one of them may be why.
func Siblings(want, live *unstructured.Unstructured) (paths []fieldpath.Path) {
	entries, _ := entriesOf(live) // a write has failed for that already
	eachPlace(want.Object, live.Object, entries, func(at place) {
		differs := false
		for name, stated := range at.want {
			_, isMap := stated.(map[string]any)
			differs = differs || stated != nil && (at.live[name] == nil || !isMap && !new(merger).covers(stated, at.live[name]))
		}
		for _, name := range slices.Sorted(maps.Keys(at.live)) {
			byWork := func(e entry) bool { return e.ours() && e.owns(at.pathOf(name)) }
			if differs && at.want[name] == nil && (len(at.path) > 0 || name != "status") && !slices.ContainsFunc(entries, byWork) {
				paths = append(paths, at.pathOf(name))
			}
		}
	})
	return paths
}
