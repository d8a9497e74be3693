package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/rollback"
	"github.com/bespoke-agent/bespoke/internal/spoke"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// lastHealthy is what the store had when a revision was first found to fail, so that it is read once.
type lastHealthy struct {
	// failed is that revision, and name is empty if the store had no healthy one.
	failed, name string
	generation   int64
	sameContent  bool
}

// considerRollback gives up a revision that has failed without ever having been healthy. It only records that: the
// next pass has the planner put the last healthy revision in its place. It returns why it refuses, if it does.
func (s *syncPass) considerRollback(ctx context.Context, verdict health.Verdict, result *outcome) (refusal string) {
	if !s.hasStarted() || s.plan.RolledBack() || s.pending.Saved == nil {
		return ""
	}
	runs := s.noteRuns(ctx, result.healthy)
	history := rollback.History(s.pending.Record.Runs)
	s.pending.Record.Rollback = inventory.Rollback{}
	if s.plan.Rendered.Policy.Rollback != v1alpha1.RollbackOnFailure || !result.fails || verdict.Memory.Succeeded {
		return ""
	}
	healthy, err := s.readLastHealthy(ctx)
	switch err = cmp.Or(err, runs.unreadable); {
	case err != nil:
		s.next.Within(storeRetry)
		return "The rollback waits: " + err.Error()
	case healthy.name == s.plan.Revision:
		return ""
	case healthy.name == "":
		return "There is nothing to go back to: the store has no healthy revision of the work"
	case healthy.sameContent:
		return "There is nothing to go back to: the last healthy revision has the same objects"
	case history.Migration != "":
		return "The rollback is refused, since " + history.Migration + " has run and may have migrated data. Send a revision that corrects the fault"
	case !history.Allows(healthy.name):
		return "The rollback is refused, since the store lacks the last healthy revision, whose Jobs or hooks may have migrated data"
	}
	for _, key := range slices.SortedFunc(maps.Keys(runs.unfinished), manifest.Key.Compare) {
		if rollback.MayBeMigrating(runs.unfinished[key], verdict.Objects[key].State == health.Degraded, s.clock.Now()) {
			s.next.Within(time.Second)
			return "The rollback waits for the end of " + key.String() + ", which may be migrating data"
		}
	}
	s.pending.Record.Rollback = inventory.Rollback{
		Attempt: s.plan.Attempt, To: healthy.name, Generation: healthy.generation,
		Cause: fmt.Sprintf("%.1000s", verdict.Failure), Carriers: result.failedCarriers(),
	}
	s.next.Within(0)
	return ""
}

func (s *syncPass) readLastHealthy(ctx context.Context) (*lastHealthy, error) {
	state, plan := s.state(), s.plan
	if state.lastHealthy != nil && state.lastHealthy.failed == plan.Revision {
		return state.lastHealthy, nil
	}
	stored, err := s.revisions.Healthy(ctx, s.pending.Saved.UID)
	if err != nil {
		return nil, err
	}
	state.lastHealthy = &lastHealthy{failed: plan.Revision}
	if stored != nil {
		state.lastHealthy.name, state.lastHealthy.generation = stored.Name, stored.Work.Generation
		state.lastHealthy.sameContent = stored.Content == plan.Rendered.Content && reflect.DeepEqual(stored.Work.Spec.ManifestConfigs, plan.Work.Spec.ManifestConfigs)
	}
	return state.lastHealthy, nil
}

// rollsBack reports whether the plan is of a revision that was given up, which is never applied again. It has the planner
// replace the plan, with what it reads from the store.
func (s *syncPass) rollsBack(ctx context.Context) (bool, error) {
	plan, record := s.plan, s.pending.Record.Rollback
	if !plan.Writes() || plan.RolledBack() || record.Attempt == "" || record.Attempt != plan.Attempt {
		return false, nil
	}
	in := rollback.Input{Failed: plan.Rendered}
	if owner := s.inventory.Latest(s.name); owner != nil {
		stored, err := s.revisions.Healthy(ctx, owner.UID)
		if err != nil {
			return true, err
		}
		if stored != nil && stored.Name == record.To {
			in.Healthy = resultOf(stored, s.kinds)
		}
	}
	if err := s.readRestored(ctx, &in); err != nil {
		return true, err
	}
	restored, err := rollback.Restore(in)
	if err == nil {
		s.planner.RollBack(s.name, plan.Attempt, restored)
	}
	return true, err
}

// readRestored finds out what the cluster has of the healthy revision, and which of its objects another work has by now.
func (s *syncPass) readRestored(ctx context.Context, in *rollback.Input) error {
	if in.Healthy == nil {
		return nil
	}
	in.Live, in.Taken, in.Adopted = map[manifest.Key]*unstructured.Unstructured{}, map[manifest.Key]bool{}, map[manifest.Key]bool{}
	digests := map[manifest.Key]string{}
	for _, object := range s.plan.Rendered.Objects {
		_, exists := s.pending.Items[object.Key]
		state := s.pending.State(object.Key)
		digests[object.Key], in.Adopted[object.Key] = object.Digest, exists && !state.New && state.Standing != "" && !tier.Standing(state.Standing).Lost()
	}
	for _, object := range in.Healthy.Objects {
		live, err := s.objects.Get(ctx, spoke.Ref{Key: object.Key, Version: object.Kind.Version})
		if err != nil && !spoke.Inaccessible(err) {
			return fmt.Errorf("read %s for a rollback: %w", object.Key, err)
		}
		if live != nil {
			in.Live[object.Key] = live
		}
		if _, claimed := s.claims.Applier(object.Key, s.name, ""); claimed && digests[object.Key] != object.Digest {
			standing := tier.Standing(s.pending.State(object.Key).Standing)
			writtenByOther := live != nil && live.GetAnnotations()[v1alpha1.OwnerWorkKey] != s.name && standing != tier.Coexists
			in.Taken[object.Key] = standing == "" || standing.Lost() || writtenByOther
		}
	}
	return nil
}

// rollbackOf returns what the status says of a plan that stands in for a failed one, or nil.
func rollbackOf(plan *planner.Plan, record inventory.Rollback, carriesSets bool) *health.Rollback {
	if !plan.RolledBack() {
		return nil
	}
	message := fmt.Sprintf("The last healthy revision, of generation %d, runs in its place", record.Generation)
	if adopted := plan.Rendered.Restored.Adopted; len(adopted) > 0 {
		message += ", but for what the work has adopted since: " + health.Summarize(adopted)
	}
	if carriesSets {
		message += ". The sets that the work carries for other works are not rolled back"
	}
	if plan.Rendered.Restored.Lost {
		message = "The store has lost the last healthy revision, so the work's objects are left as they are until its next change"
	}
	return &health.Rollback{Cause: record.Cause, Message: message}
}

// assessRolledBack keeps every carrier whose sets patch the failed revision from success. Those that patched what failed fail too.
func assessRolledBack(plan *planner.Plan, record inventory.Rollback) map[string][]health.Assessment {
	assessments := map[string][]health.Assessment{}
	carriers := slices.Clone(record.Carriers)
	for _, set := range plan.Rendered.Patchers(plan.Work.Name) {
		carriers = append(carriers, set.Carrier)
	}
	for _, carrier := range carriers {
		assessment := health.Assessment{State: health.Progressing, Message: "work " + plan.Work.Name + " " + yetToApply + ": it was rolled back"}
		if slices.Contains(record.Carriers, carrier) {
			assessment = health.Assessment{State: health.Degraded, Message: "work " + plan.Work.Name + " was rolled back: " + record.Cause}
		}
		assessments[carrier] = []health.Assessment{assessment}
	}
	return assessments
}
