package apply

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// handOver passes ownership to the work that claims the object, in one write, so that the object is
// never without an owner that would delete it in the end.
func (r *releaser) handOver(ctx context.Context, ref spoke.Ref, object prune.Object, owners []metav1.OwnerReference) (prune.Fate, error) {
	key, live := ref.Key, object.Live
	appliedWork := r.successor(key, live)
	var inherits bool
	if appliedWork != nil {
		inherits = !appliedWork.Record.State(key).Orphan
	} else {
		if r.waitsForRender(ctx, key, live) {
			return prune.Fate{Action: prune.Wait, Reason: "is handed over once every work is rendered"}, nil
		}
		heir, found := r.Claims.Heir(key, contentOn(key, live))
		appliedWork, inherits = r.Inventory.Latest(heir.Work), heir.Inherits
		if !found || heir.Work == object.Work || inherits && !isReady(appliedWork, heir.Vanished, key, live) {
			return waitAWhile("is being handed over to work %s", object.Claimant), nil
		}
	}
	if inherits {
		owners, _ = withOwner(owners, appliedWork.Owner(), true)
	}
	_, err := r.owners.write(ctx, ref, live, owners)
	return prune.Fate{Action: prune.HandOver}, err
}

// isReady reports whether an AppliedManifestWork lists an object, without which the garbage collector
// would delete it past every rule. That of a vanished work has nobody to bring its UID up to date.
func isReady(appliedWork *inventory.AppliedWork, vanished bool, key manifest.Key, live *unstructured.Unstructured) bool {
	if appliedWork == nil || appliedWork.DeletionTimestamp != nil {
		return false
	}
	item, listed := appliedWork.Items[key]
	return item.UID == live.GetUID() || listed && vanished
}

// successor returns the AppliedManifestWork that has taken the place of an evicted one, if that lists the
// object: the one from a new address of the hub, or that of a replica set's next work.
func (r *releaser) successor(key manifest.Key, live *unstructured.Unstructured) *inventory.AppliedWork {
	latest := cmp.Or(r.work.Successor, r.Inventory.Latest(r.pending.Saved.Spec.ManifestWorkName))
	if r.cause != prune.Evicted || !isReady(latest, true, key, live) || latest.UID == r.pending.Saved.UID {
		return nil
	}
	return latest
}
