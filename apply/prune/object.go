// Package prune decides what becomes of an object that a work releases, and in what order. It is pure:
// the caller gathers the facts, and sends what is decided.
package prune

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Cause is why an object is released.
type Cause int

const (
	// Dropped objects are no longer listed by a work that lives on.
	Dropped Cause = iota + 1
	// Omitted objects are kept from this cluster by an override.
	Omitted
	// WorkDeleted objects go with a work that no replica set made.
	WorkDeleted
	// SetWorkDeleted objects go with the work of a replica set, which a wrong label is enough to delete.
	SetWorkDeleted
	// Evicted objects are those of an AppliedManifestWork that goes without its work having been deleted.
	Evicted
	// Recreated objects would be deleted and created anew, to change an immutable field.
	Recreated
)

// workLives reports whether the work goes on without the object.
func (c Cause) workLives() bool { return c == Dropped || c == Omitted }

// clause reads on from the name of the work.
func (c Cause) clause() string {
	switch c {
	case Dropped:
		return "dropped it"
	case Omitted:
		return "omits it"
	case Evicted:
		return "was evicted"
	case SetWorkDeleted:
		return "was deleted by its replica set"
	}
	return "was deleted"
}

// Object is all that is known about a released object.
type Object struct {
	Key manifest.Key
	// Live is nil if the object doesn't exist.
	Live *unstructured.Unstructured
	// Work is the name of the work that releases it.
	Work  string
	Cause Cause
	// Keep is the mark in the manifest that was last applied.
	Keep manifest.Keep

	// Replacement is the manifest that a Recreated object would be created from.
	Replacement *unstructured.Unstructured

	// Owned says that the object has the work as an owner, and Shared that it has another work as one.
	Owned, Shared bool
	// Replaced says that the object has another UID than the one that the work applied.
	Replaced bool
	// Orphaned says that the work's deleteOption keeps the object.
	Orphaned bool
	// Claimant is a work that lists the object.
	Claimant string
	// ClaimsUnknown says that a work could list it unseen, because the hub isn't read and rendered in full.
	ClaimsUnknown bool

	// Revision matters only while the work lives on.
	Revision Revision
	Siblings Siblings
	// Pool says that the object is a node pool, or an unsplit workload, whose pods move to other pools.
	Pool bool
	// GraceEnds is when a Namespace or CRD has waited long enough for other works: to claim it if it is
	// dropped, and to be deleted too if its work is.
	GraceEnds time.Time
	// LeftInside names something in a Namespace or CRD that was left along with it.
	LeftInside string
	// Needed names something in a Namespace or CRD that a work lists or has orphaned.
	Needed string
	// Undeletable says that the agent lacks the right to delete the object.
	Undeletable bool

	// Data and Marks cost requests. They are nil until Decide has asked for them.
	Data  *Data
	Marks *Marks
}

// Revision is how far a living work has come with the revision that drops an object.
type Revision struct {
	// Empty says that it yields no object.
	Empty bool
	// Restored says that the work's generation has gone backwards.
	Restored bool
	// Unapplied names a manifest that fails or waits.
	Unapplied string
	// Unplaced are the names of the manifests that don't say which object they are, as with a misspelt
	// kind. One without a name has "".
	Unplaced []string
	// Rolling names a workload that may have pods of an earlier revision.
	Rolling string
}

// Data is what deleting an object would destroy.
type Data struct {
	// Reason is a clause about the object, and empty if it holds no data.
	Reason string
	// Unreadable says that the reason is only that the agent can't tell.
	Unreadable bool
	// Finalizing says that a CRD has an instance which is being deleted.
	Finalizing bool
}

// Marks are what the objects ask for that a deletion would take along.
type Marks struct {
	// Kept is a clause about one that is marked to keep or was left, and Paused about one that is paused.
	Kept, Paused string
}

// Action is what to do about an object.
type Action int

const (
	// Forget takes an object that isn't the work's out of the inventory.
	Forget Action = iota + 1
	// Disown removes the work as an owner.
	Disown
	// HandOver makes the claimant the owner, in the work's place.
	HandOver
	// Leave removes the work as an owner, and labels the object for an admin to find.
	Leave
	// Wait keeps the object in the inventory, as it is.
	Wait
	// Delete deletes the object.
	Delete
	// Collect keeps the owner, so that the garbage collector deletes the object with the AppliedManifestWork.
	Collect
	// ReadData asks for Object.Data, and then for another decision.
	ReadData
	// ReadMarks does the same for Object.Marks.
	ReadMarks
)

// Fate is the decision about an object.
type Fate struct {
	Action Action
	// Reason explains a Wait or a Leave. It reads on from the object's name.
	Reason string
	// State is what a Wait means for the work's health.
	State health.State
	// Retry is when a Wait may end with nothing on the object changing. Zero means never.
	Retry time.Duration
	// Terminating says that the Wait is for a deletion that has begun.
	Terminating bool
	// Idle says that no other object has to wait because this one does.
	Idle bool
}
