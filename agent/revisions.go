package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// storeRevision has a revision that has started kept on the spoke. It sends no request.
func (s *syncPass) storeRevision(healthy bool) {
	if !s.hasStarted() || s.plan.RolledBack() || s.pending.Saved == nil || s.dryRun {
		return
	}
	// The entry outlives the pass, and must keep only the plan in memory.
	state, plan := s.state(), s.plan
	reported := unstored(s.work, state.storing)
	state.storing = new(s.revisions.Keep(revisions.Entry{
		Work: s.name, Owner: s.pending.Saved.Owner(), ID: s.plan.StoredID, Healthy: healthy, Reported: reported != "",
		Revision: func() *revisions.Revision { return revisionOf(plan) },
	}))
	if unstored(s.work, state.storing) != reported {
		s.next.Within(0)
	}
}

// unstored says why a work's revision isn't stored. Until the store knows, what the status says stands.
func unstored(work *workv1.ManifestWork, state *revisions.State) string {
	reported := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionRevisionStored)
	switch {
	case state != nil && state.Err != nil:
		return fmt.Sprintf("The work is applied all the same, but %.600s", state.Err.Error())
	case (state == nil || state.Pending) && reported != nil:
		return reported.Message
	}
	return ""
}

func revisionOf(plan *planner.Plan) *revisions.Revision {
	work := &workv1.ManifestWork{Spec: plan.Work.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: plan.Work.Name, Namespace: plan.Work.Namespace, UID: plan.Work.UID, Generation: plan.Work.Generation,
		CreationTimestamp: plan.Work.CreationTimestamp, Labels: plan.Work.Labels, Annotations: maps.Clone(plan.Work.Annotations),
	}}
	work.Spec.Workload = workv1.ManifestsTemplate{}
	delete(work.Annotations, corev1.LastAppliedConfigAnnotation)
	revision := &revisions.Revision{ID: plan.StoredID, Name: plan.Revision, Content: plan.Rendered.Content, Work: work, Expansions: fetch.Stored(plan.Rendered.Expansions)}
	revision.Policy, _ = json.Marshal(plan.Rendered.Policy) // it came from JSON
	for i := range plan.Rendered.Objects {
		object := &plan.Rendered.Objects[i]
		// A kind that is unknown now may be served when the revision is read.
		if _, unknown := errors.AsType[*render.UnknownKindError](object.Err); object.Err != nil && !unknown {
			continue
		}
		stored := revisions.Object{Manifest: object.JSON, Ordinal: object.Ordinal, Pool: object.Pool, Reference: revisions.Reference(object.Reference)}
		if object.Pool != "" {
			stored.Source = object.Source.Name
		}
		for _, rule := range object.Rules {
			stored.Rules = append(stored.Rules, revisions.Rule{Carrier: rule.Set.Carrier, Set: rule.Set.Name, Name: rule.Name})
		}
		revision.Objects = append(revision.Objects, stored)
	}
	return revision
}
