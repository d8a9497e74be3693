package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/planner"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// storeRetry is how soon the store is read again after a failure.
const storeRetry = 3 * time.Second

// earlierRevisions are those of a work that are kept in memory while it is repaired from the store.
type earlierRevisions struct {
	// waiting is the Revision that they were read for.
	waiting   string
	revisions []apply.Work
}

// readEarlier returns the stored revisions other than the waiting one, the latest first.
func (p *pass) readEarlier(ctx context.Context, appliedWork *inventory.AppliedWork, waiting string) []apply.Work {
	state := p.state()
	if state.earlier != nil && state.earlier.waiting == waiting {
		return state.earlier.revisions
	}
	found := &earlierRevisions{waiting: waiting}
	for _, read := range []func(context.Context, types.UID) (*revisions.Revision, error){p.revisions.Applied, p.revisions.Healthy} {
		stored, err := read(ctx, appliedWork.UID)
		if err != nil {
			p.next.Within(storeRetry)
			return nil
		}
		if stored != nil && stored.Name != waiting && !slices.ContainsFunc(found.revisions, func(other apply.Work) bool { return other.Revision == stored.Name }) {
			found.revisions = append(found.revisions, apply.Work{ManifestWork: stored.Work, Rendered: resultOf(stored, p.kinds), Revision: stored.Name})
		}
	}
	state.earlier = found
	return found.revisions
}

// runningRevision names the revision that last started or, after a rollback, was restored.
func runningRevision(record inventory.Record) string {
	if strings.HasSuffix(record.Order.Revision, planner.RollbackSuffix) {
		return record.Rollback.To
	}
	return record.Order.Revision
}

// repairUnreached keeps what a waiting revision has yet to reach as the last one had it.
func (p *pass) repairUnreached(ctx context.Context, subject apply.Work, pending *inventory.PendingUpdate) (apply.Report, error) {
	if pending.Saved == nil || !subject.Stage.Waits() {
		p.endRepair()
		return apply.Report{}, nil
	}
	repair := apply.Repair{Waiting: &subject, Running: runningRevision(pending.Saved.Record)}
	for _, earlier := range p.readEarlier(ctx, pending.Saved, subject.Revision) {
		// The executor and the policy for deleting are the work's as it is now.
		earlier.ManifestWork = subject.ManifestWork
		repair.Revisions = append(repair.Revisions, earlier)
	}
	return p.repair(ctx, repair, pending)
}

func (p *pass) repair(ctx context.Context, repair apply.Repair, pending *inventory.PendingUpdate) (apply.Report, error) {
	if len(repair.Revisions) == 0 {
		return apply.Report{}, nil
	}
	report, err := p.applier.Repair(ctx, repair, pending)
	p.account(report)
	p.next.Merge(report.Requeue)
	return report, err
}

func (p *pass) endRepair() {
	if state := p.state(); state.earlier != nil {
		state.earlier = nil
		p.applier.EndRepair(p.name)
	}
}

// repairOffline is the pass of an agent that has yet to reach its hub.
func (p *pass) repairOffline(ctx context.Context) error {
	appliedWork := p.inventory.Latest(p.name)
	if p.hub.Connected() || appliedWork == nil || !p.inventory.Ours(appliedWork) || isLeaving(appliedWork) {
		return nil
	}
	repair := apply.Repair{Running: runningRevision(appliedWork.Record), Revisions: p.readEarlier(ctx, appliedWork, "")}
	// Only the hub knows whether a work is Complete, after which nothing of it may be applied.
	if len(repair.Revisions) == 0 || mayComplete(repair.Revisions[0].ManifestWork) {
		return nil
	}
	latest := repair.Revisions[0].ManifestWork
	repair.Revisions = slices.Clone(repair.Revisions)
	for i := range repair.Revisions {
		repair.Revisions[i].ManifestWork = latest
	}
	// A revision that has yet to start, or to be stored, may have named another executor.
	if appliedWork.Record.RunsAs != manifest.ExecutorOf(latest) {
		return nil
	}
	p.planner.FollowInventory(p.name)
	pending := p.inventory.Edit(appliedWork)
	if _, err := p.repair(ctx, repair, pending); err != nil {
		return err
	}
	return pending.Save(ctx)
}

// isLeaving reports whether the work had been deleted, or had vanished, when the hub was last seen.
func isLeaving(appliedWork *inventory.AppliedWork) bool {
	record := appliedWork.Record
	return appliedWork.DeletionTimestamp != nil || appliedWork.EvictionStart != nil || record.Away || order.Mode(record.Order.Mode).Deletes()
}

func mayComplete(work *workv1.ManifestWork) bool {
	return slices.ContainsFunc(work.Spec.ManifestConfigs, func(config workv1.ManifestConfigOption) bool {
		return slices.ContainsFunc(config.ConditionRules, func(rule workv1.ConditionRule) bool { return rule.Condition == workv1.ManifestComplete })
	})
}

// resultOf returns a stored revision as it was rendered.
func resultOf(stored *revisions.Revision, kinds *spoke.Kinds) *render.Result {
	objects := make([]render.Object, len(stored.Objects))
	for i, object := range stored.Objects {
		objects[i] = render.Object{JSON: object.Manifest, Ordinal: object.Ordinal, Pool: object.Pool, Reference: render.Reference(object.Reference)}
		objects[i].Source.Name = object.Source
		for _, rule := range object.Rules {
			objects[i].Rules = append(objects[i].Rules, render.RuleID{Set: render.SetID{Carrier: rule.Carrier, Name: rule.Set}, Name: rule.Name})
		}
	}
	settings, _ := render.ReadSettings(stored.Work) // the work was rendered with them
	var policy v1alpha1.WorkPolicySpec
	_ = json.Unmarshal(stored.Policy, &policy) // the agent wrote it
	return &render.Result{
		Policy:  policy,
		Objects: render.Restore(objects, kinds), Settings: settings, Content: stored.Content, Empty: len(objects) == 0,
		Restored: &render.Restored{Configs: stored.Work.Spec.ManifestConfigs},
	}
}
