package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Forecast is what releasing all objects of a deleted work would do.
type Forecast struct {
	// Stays says why one of them would not be deleted, and Undecided why that isn't known of one yet. If a read has
	// failed, the report's Unanswered says so in place of both.
	Stays, Undecided string
	Report
}

// Forecast decides as Release does, and sends only reads.
func (a *Applier) Forecast(ctx context.Context, work Work, pending *inventory.PendingUpdate) (forecast Forecast) {
	switch foreign, err := a.foreignWorkload(ctx, work, pending); {
	case err != nil:
		forecast.Requeue.Within(releaseRetry)
		forecast.Unanswered = err.Error()
		return forecast
	case foreign != "":
		return Forecast{Stays: foreign + " was never taken over"}
	}
	p := a.newPass(work, pending)
	p.recordListed()
	r := newReleaser(p, work.endCause())
	r.forecasting, r.inspector.Disregarded = true, sets.New[types.UID]()
	for _, key := range r.inOrder(func(manifest.Key) bool { return true }) {
		_, live, err := r.find(ctx, key)
		if unfinished := (unfinishedRecreation{p}); err == nil && unfinished.applies(key, live) {
			if live, err = unfinished.outline(key); err == nil {
				live.SetUID(pending.Items[key].UID)
			}
		}
		var fate prune.Fate
		if err == nil && live != nil {
			_, fate, err = r.decide(ctx, key, live, &prune.Object{})
		}
		byChart := false
		if err == nil {
			byChart, err = r.keptByChart(ctx, key, live, fate)
		}
		switch {
		case err != nil:
			// The forecast ends here, since the object's Namespace or CRD could seem to stay for its sake.
			r.Requeue.Within(releaseRetry)
			r.Unanswered = key.String() + " can't be read: " + describe(key, err, live)
			return Forecast{Report: r.Report}
		case fate.Action == prune.Delete || byChart:
			r.inspector.Disregarded.Insert(live.GetUID())
		case live != nil && r.stays(key, fate):
			return Forecast{Stays: key.String() + " is not deleted with the work"}
		case fate.Action == prune.Wait && !fate.Terminating:
			forecast.Undecided = key.String() + " " + fate.Reason
			if fate.Retry > 0 {
				r.Requeue.Within(fate.Retry)
			}
		}
	}
	forecast.Report = r.Report
	return forecast
}

// stays reports whether an existing object's fate is that it outlives a work that had a part in it.
func (r *releaser) stays(key manifest.Key, fate prune.Fate) bool {
	claimed := r.pending.State(key).Standing != ""
	return fate.Action == prune.Leave || claimed && (fate.Action == prune.Forget || fate.Action == prune.Disown || fate.Action == prune.HandOver)
}

// keptByChart reports whether an object is left only for Helm's mark in its own manifest, and holds no data. The
// chart's hooks were written with that in mind, and may be all that keeps its uninstallation from doing harm.
func (r *releaser) keptByChart(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, fate prune.Fate) (bool, error) {
	if fate.Action != prune.Leave || !fields.WrittenByWorks(live, manifest.HelmPolicyKey) {
		return false, nil
	}
	unmarked := live.DeepCopy()
	unstructured.RemoveNestedField(unmarked.Object, "metadata", "annotations", manifest.HelmPolicyKey)
	data, err := r.inspector.Data(ctx, key, live)
	if err != nil {
		return false, err
	}
	// With this cause, all that holds data is left.
	object := prune.Object{Key: key, Live: unmarked, Owned: true, Cause: prune.SetWorkDeleted, Data: &data, Marks: &prune.Marks{}}
	return prune.Decide(object, r.Clock.Now()).Action == prune.Delete, nil
}
