package v1alpha1

import "time"

// Settings of a ManifestWork. Each is read from the work's label, or else from its annotation.
const (
	// TierKey ranks the work against others that claim the same object: an integer from 1, and the lowest wins.
	TierKey = GroupName + "/tier"
	// RequiresKey names the OverrideSets that must select the work before it is applied.
	RequiresKey = GroupName + "/requires"
	// ProgressDeadlineKey says how long a revision may progress before it is Degraded.
	ProgressDeadlineKey = GroupName + "/progress-deadline"

	// DefaultTier is the tier of a work, and the reference tier of a manifest, that states none.
	DefaultTier = 100
	// DefaultProgressDeadline applies to a work without ProgressDeadlineKey.
	DefaultProgressDeadline = 10 * time.Minute
)

// Annotations that people put on objects.
const (
	// OnImmutableKey, in a manifest, says what to do about a change to an immutable field.
	OnImmutableKey = GroupName + "/on-immutable"
	// OnImmutableRecreate is the value of OnImmutableKey that has the object deleted and created again.
	OnImmutableRecreate = "recreate"
	// PausedUntilKey, on a live object, suspends all writes to it until an RFC 3339 time.
	PausedUntilKey = GroupName + "/paused-until"
	// KeepKey is "true" on an object that is never deleted, and "false" on one whose data may go.
	KeepKey = GroupName + "/keep"
	// WaveKey is an integer, 0 by default. An object is applied once those of lower waves are healthy.
	WaveKey = GroupName + "/wave"
	// RestartOnChangeKey, on a workload, is "true" to restart it for a change of any ConfigMap or Secret that it
	// mounts, and "false" to restart it for none.
	RestartOnChangeKey = GroupName + "/restart-on-change"
	// ConfigRevisionKey is what the agent changes in a pod template to restart the pods.
	ConfigRevisionKey = GroupName + "/config-revision"
)

// Annotations that rendering adds to a manifest.
const (
	// GeneratedKeysKey lists, with commas, the keys of a Secret that a chart generated. Such a Secret holds data.
	GeneratedKeysKey = GroupName + "/generated-keys"
	// GeneratedSpansKey says, in JSON, where the generated strings are in each of those keys.
	GeneratedSpansKey = GroupName + "/generated-spans"
	// DroppedStringsKey is no annotation, but a key in a Secret's data. It has the generated strings that other keys have lost.
	DroppedStringsKey = ".bespoke-dropped"
	// RegeneratedKey is the highest number in a Bundle's regenerate that the object's random values have followed.
	RegeneratedKey = GroupName + "/regenerated"
	// OutdatedFieldKey is the JSON Pointer of a field that lacks a change of its chart, because that might lose the
	// generated part of its live value, or whose certificate has expired or has another CA. The work is Degraded.
	OutdatedFieldKey = GroupName + "/outdated-field"
	// SensitiveKey is "true" on an object with values from a Secret of the spoke. Only its status reaches the hub.
	SensitiveKey = GroupName + "/sensitive"
)

// Marks on an object that a work has released and the agent has not deleted.
const (
	// LeftLabel is "true" until a work adopts the object.
	LeftLabel = GroupName + "/left"
	// LeftReasonKey is the annotation that says why the object was left.
	LeftReasonKey = GroupName + "/left-reason"
)

// LeaseHolderSuffix ends the identity under which Bespoke holds a lease. Nothing else tells it from OCM's work agent,
// whose lease it shares.
const LeaseHolderSuffix = "_bespoke"

// PoolLabel is in the selector and the pod labels of a workload that is a node pool.
const PoolLabel = GroupName + "/pool"

// Annotations that the agent puts on the objects it writes. They are a record for people, and never
// justify a deletion.
const (
	OwnerWorkKey     = GroupName + "/owner-work"
	OwnerTierKey     = GroupName + "/owner-tier"
	ReferenceKindKey = GroupName + "/reference-kind"
	ReferenceNameKey = GroupName + "/reference-name"
	ReferenceTierKey = GroupName + "/reference-tier"
	OverridesKey     = GroupName + "/overrides"
)

// Condition types. Ready is an OverrideSet's; the others are a ManifestWork's.
const (
	ConditionReady            = "Ready"
	ConditionConflict         = "Conflict"
	ConditionDrifted          = "Drifted"
	ConditionOverridesApplied = "OverridesApplied"
	ConditionRolledBack       = "RolledBack"
	// ConditionApproved is written by whoever approves the work's generation, and only read by the agent.
	ConditionApproved       = "Approved"
	ConditionRevisionStored = "RevisionStored"
)

// Condition reasons.
const (
	// ReasonOutranked means that a work of a lower tier wins the object.
	ReasonOutranked = "Outranked"
	// ReasonTierTie means that a work of the same tier wins the object, with different content.
	ReasonTierTie = "TierTie"
	// ReasonContested means that another writer keeps undoing the agent's repairs.
	ReasonContested = "Contested"
	// ReasonPaused means that PausedUntilKey suspends writes to the object.
	ReasonPaused = "Paused"
	// ReasonTakeoverRefused means that the object exists, and that the work's policy keeps the work from adopting it.
	ReasonTakeoverRefused = "TakeoverRefused"
	// ReasonFrozen means that the work changed after it was Complete.
	ReasonFrozen = "Frozen"
	// ReasonWaitingForDependency means that a revision has yet to start, since a work that it depends on isn't ready.
	ReasonWaitingForDependency = "WaitingForDependency"
	// ReasonWaitingForWindow means that a change has yet to start, since none of its windows is open. The message has the time.
	ReasonWaitingForWindow = "WaitingForWindow"
	// ReasonAwaitingApproval means that the revision is healthy, and that its generation has yet to be approved.
	ReasonAwaitingApproval = "AwaitingApproval"
	// ReasonRolledBack means that the last healthy revision has replaced the work's own.
	ReasonRolledBack = "RolledBack"
	// ReasonRollbackRefused means that going back isn't safe, or that there is nothing to go back to.
	ReasonRollbackRefused = "RollbackRefused"
	// ReasonStoreFailed means that the work's revision can't be written to the store on the spoke.
	ReasonStoreFailed = "StoreFailed"
	// ReasonOverridesApplied means that every set that selects the work was applied.
	ReasonOverridesApplied = "OverridesApplied"
	// ReasonOverrideFailed means that a set is invalid, or one of its rules could not be applied.
	ReasonOverrideFailed = "OverrideFailed"
	// ReasonOverrideSetMissing means that a set named by RequiresKey doesn't select the work.
	ReasonOverrideSetMissing = "OverrideSetMissing"
)
