package render

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Input is everything that rendering one work depends on.
type Input struct {
	Work *workv1.ManifestWork
	// Sets are the sets carried by works and those on the hub, in any order. The ones that Work itself
	// carries are ignored here and read from Work.
	Sets    []*Set
	Cluster Cluster
	Kinds   Kinds
	Fetched Fetched
	// Trace asks for Object.Origins and Result.Charts, which cost time and memory.
	Trace bool
	// Skip, if set, leaves rules out, to show what an object is like before they are applied.
	Skip func(RuleID) bool
}

// Cluster is the spoke that a work is rendered for.
type Cluster struct {
	Name string
	// Managed is nil when the ManagedCluster is not known, and Err then says why. Only a rule that
	// reads it fails, with an error that wraps Err.
	Managed *clusterv1.ManagedCluster
	Err     error
}

// Kinds maps a kind to its resource, without I/O.
type Kinds interface {
	Resolve(schema.GroupVersionKind) (resource string, namespaced, found bool)
}

// Result is a work as one cluster gets it.
type Result struct {
	Settings Settings
	Policy   v1alpha1.WorkPolicySpec
	// Content is equal for equal objects, in whichever order.
	Content string
	// Ordered says that the work has dependencies, windows, a rollback, hooks, or more than one wave.
	Ordered bool
	// Objects are in manifest order. Those without Err have distinct keys.
	Objects []Object
	// Entries are the manifests that don't stand for exactly one object of their own.
	Entries []Entry
	// Omitted are the objects that a rule keeps from this cluster.
	Omitted []Omission
	// Sets are the valid sets that select the work, in the order in which they apply.
	Sets []SetUse
	// Expansions are what the work's charts and artifacts yielded.
	Expansions []*bundle.Expansion
	// Charts needs Input.Trace.
	Charts []Chart
	// Restored is nil for a result that was just rendered.
	Restored *Restored
	// Empty says that the work has no manifest, but its policy, or that its Bundles yield nothing but sets.
	Empty bool
}

// Settings are a work's bespoke.dev labels and annotations, with defaults filled in.
type Settings struct {
	Tier             int
	Requires         []string
	ProgressDeadline time.Duration
}

// Object is one object to put on the spoke.
type Object struct {
	Key  manifest.Key
	Kind schema.GroupVersionKind
	// Source is the key of the workload that a node pool was split from, and otherwise Key.
	Source manifest.Key
	// Pool is the name of the node pool, if the object is one.
	Pool string
	// Ordinal is the index of the work's manifest that yields the object.
	Ordinal int
	// Bundled objects come from a Bundle, and are listed in status only when there is something to say.
	Bundled bool
	// JSON is the object after all overrides. It may share memory with the work: don't change it.
	JSON []byte
	// Digest is equal for objects of equal content, however they were spelled.
	Digest string
	// Keep is what the manifest's labels and annotations say about deleting the object.
	Keep manifest.Keep
	Wave int
	// Hook is nil for an ordinary object.
	Hook      *manifest.Hook
	Reference Reference
	// Marks is nil unless the object comes from a chart.
	Marks *bundle.Marks
	// RandomChecksum says that a chart's pod template has a random annotation, with which Helm would roll its pods at each
	// upgrade. It keeps its value here, and so can't roll them when a mounted file changes.
	RandomChecksum bool
	// Sensitive says that the object has values from a Secret of the spoke, so that no message may quote it.
	Sensitive bool
	// Rules are the rules that matched the object or its Bundle, in the order in which they were applied.
	Rules []RuleID
	// Origins tells, by JSON Pointer, which rules changed or removed a field, in order. It needs Input.Trace.
	Origins map[string][]RuleID
	// Err says why this manifest alone can't be applied: it doesn't parse, it lacks a namespace, or
	// its kind is unknown (an *UnknownKindError, and Key.Resource is empty).
	Err error

	// sharesJSON says that JSON is the work's own memory.
	sharesJSON bool
}

// Reference names the source of an object inside its work.
type Reference struct {
	// Kind is ManifestWork or Bundle.
	Kind string
	Name string
	Tier int
}

// Entry is a manifest that is consumed rather than applied.
type Entry struct {
	Meta workv1.ManifestResourceMeta
	// Note says what became of it, such as "omitted by set shop, rule no-debug".
	Note string
	// Yields are the objects that must exist for the entry to count as Available.
	Yields []manifest.Key
}

// Omission is an object that this cluster doesn't get.
type Omission struct {
	Key manifest.Key
	By  RuleID
}

// SetID identifies an override set.
type SetID struct {
	// Carrier is the name of the work that carries the set, and empty for a set on the hub.
	Carrier string `json:"carrier,omitempty"`
	Name    string `json:"name"`
}

// RuleID identifies a rule.
type RuleID struct {
	Set  SetID
	Name string
}

// String gives the rule as the overrides annotation lists it: "set/rule".
func (r RuleID) String() string { return r.Set.Name + "/" + r.Name }

// SetUse is what one set did to a work.
type SetUse struct {
	ID SetID
	// Digest is the Digest of the set that was used.
	Digest string
	// Matched are the rules that select this cluster and matched an object, in list order.
	Matched []string
	// Unmatched are the rules that select this cluster and matched nothing in this work.
	Unmatched []string
}

// UnknownKindError reports a kind that the spoke doesn't serve.
type UnknownKindError struct {
	Kind schema.GroupVersionKind
}

func (e *UnknownKindError) Error() string {
	return "the cluster serves no kind " + e.Kind.Kind + " in " + e.Kind.GroupVersion().String() +
		"; it is applied once its CRD or API service is there"
}

// SetError reports a work held because of an override set.
type SetError struct {
	Set SetID
	// Err names the rule, patch, path and object, as far as they are known.
	Err error
}

func (e *SetError) Error() string { return "set " + e.Set.Name + ", " + e.Err.Error() }

func (e *SetError) Unwrap() error { return e.Err }

// MissingSetError reports a required set that doesn't select the work.
type MissingSetError struct {
	Name string
}

func (e *MissingSetError) Error() string {
	return "the required OverrideSet " + e.Name + " does not exist or does not select this work"
}
