package agent

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// result tells what the passes have done. Of a work that isn't asked about, it tells only what is new.
func (d *dryRun) result(asked func(work string) bool) (*livediff.Result, error) {
	result, manifests := &livediff.Result{}, map[manifest.Key][]*render.Object{}
	var objects []livediff.Object
	for _, name := range slices.Sorted(maps.Keys(d.passed)) {
		err := d.passed[name]
		if err != nil && !isPermanent(err) {
			return nil, fmt.Errorf("work %s: %w", name, err)
		}
		plan := d.planner.Snapshot().Work(name).Plan
		addManifests(manifests, plan)
		// What runs now may have generated values where the new manifests have none.
		addManifests(manifests, d.live.planner.Snapshot().Work(name).Plan)
		work := d.hub.Work(name)
		if work == nil {
			continue
		}
		state := standingOf(work)
		if err != nil {
			state.Degraded, state.Unapplied = err.Error(), true
		}
		if before := d.live.hub.Work(name); !asked(name) && before != nil && reflect.DeepEqual(standingOf(before), state) {
			continue
		}
		state.Notes = append(state.Notes, sets.List(d.stateOf(name).assumptions)...)
		if state.Degraded+state.Waits != "" || len(state.Notes) > 0 {
			result.Works = append(result.Works, state)
		}
		if plan != nil && plan.Writes() {
			objects = append(objects, refusalsOf(work)...)
		}
	}
	for effect := range d.objects.Overlay().Effects() {
		if object, matters := apply.Describe(effect, manifests[effect.Key]); matters {
			objects = append(objects, object)
		}
	}
	result.Add(objects...)
	return result, nil
}

func addManifests(manifests map[manifest.Key][]*render.Object, plan *planner.Plan) {
	if plan == nil || plan.Rendered == nil {
		return
	}
	for i := range plan.Rendered.Objects {
		object := &plan.Rendered.Objects[i]
		manifests[object.Key] = append(manifests[object.Key], object)
	}
}

// assume notes what a dry run takes for granted about a work.
func (r *reconciler) assume(work, assumption string) {
	state := r.stateOf(work)
	state.assumptions = state.assumptions.Union(sets.New(assumption))
}

// standingOf reads a work's status.
func standingOf(work *workv1.ManifestWork) livediff.Work {
	message := func(kind string, status metav1.ConditionStatus) string {
		if condition := meta.FindStatusCondition(work.Status.Conditions, kind); condition != nil && condition.Status == status && condition.ObservedGeneration == work.Generation {
			return condition.Message
		}
		return ""
	}
	state := livediff.Work{Name: work.Name, Degraded: message(workv1.WorkDegraded, metav1.ConditionTrue), Unapplied: message(workv1.WorkApplied, metav1.ConditionFalse) != ""}
	if state.Degraded == "" {
		state.Waits = cmp.Or(message(workv1.WorkDeleting, metav1.ConditionTrue), message(workv1.WorkProgressing, metav1.ConditionTrue))
	}
	notes := []string{message(v1alpha1.ConditionDrifted, metav1.ConditionTrue)}
	if conflict := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionConflict); conflict != nil && conflict.Reason == v1alpha1.ReasonOutranked {
		notes = append(notes, conflict.Message)
	}
	if rollback := message(v1alpha1.ConditionRolledBack, metav1.ConditionTrue); rollback != "" {
		notes = append(notes, "it is rolled back. "+rollback)
	}
	state.Notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return state
}

// refusalsOf returns the objects that a work's status shows as failed or tied.
func refusalsOf(work *workv1.ManifestWork) (objects []livediff.Object) {
	for _, entry := range work.Status.ResourceStatus.Manifests {
		applied := meta.FindStatusCondition(entry.Conditions, workv1.ManifestApplied)
		// An entry that stands for others only repeats what theirs say.
		if applied == nil || applied.Status != metav1.ConditionFalse || health.StandsForOthers(entry) ||
			applied.Reason == workv1.WorkProgressingReasonApplying || applied.Reason == v1alpha1.ReasonOutranked {
			continue
		}
		key := manifest.KeyOf(entry.ResourceMeta)
		object := livediff.Object{Name: key.String(), Action: livediff.Refused, Detail: applied.Message}
		if _, rest, named := strings.Cut(applied.Message, object.Name); named {
			object.Detail = strings.TrimLeft(rest, ": ")
		}
		if key.Resource == "" {
			object.Name = entry.ResourceMeta.Kind + " " + object.Name
		}
		if applied.Reason == v1alpha1.ReasonTierTie {
			object.Action = livediff.Tied
		}
		objects = append(objects, object)
	}
	return objects
}
