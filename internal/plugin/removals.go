package plugin

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// removalsReport is what approve --removals prints.
type removalsReport struct {
	Set string `json:"set"`
	// Approved are the clusters that lose their works by this approval.
	Approved []string `json:"approved"`
}

func (o *approveOptions) approveRemovals(ctx context.Context, name types.NamespacedName) error {
	hub, err := o.readHub(ctx, source.Scope{Namespace: name.Namespace, Works: rollout.WorkSelector(name.Namespace, name.Name)})
	if err != nil {
		return err
	}
	set := hub.ReplicaSets[name]
	if set == nil {
		return noRollout(hub, name.Namespace, name.Name)
	}
	departures, err := progress.Departures(hub, set, time.Now())
	if err != nil {
		return fmt.Errorf("nothing was approved for %s: %w", name, err)
	}
	held := departures.In(rollout.Held).Clusters()
	if len(held) > 0 {
		if err := o.writeApproval(ctx, name, departures.Approval()); err != nil {
			return fmt.Errorf("approve the removals of %s: %w", name, err)
		}
	}
	if o.output != "" {
		return o.emit(removalsReport{Set: name.String(), Approved: held})
	}
	o.printApproval(name, departures)
	return nil
}

// writeApproval needs no precondition: the value names each departure, and fits no other.
func (o *approveOptions) writeApproval(ctx context.Context, set types.NamespacedName, value string) error {
	client, err := o.hubClient()
	if err != nil {
		return err
	}
	return annotateSet(ctx, client, set, rollout.ApprovalAnnotation, &value)
}

func (o *approveOptions) printApproval(set types.NamespacedName, departures rollout.Departures) {
	if held := departures.In(rollout.Held); len(held) > 0 {
		fmt.Fprintf(o.Out, "Approved. The hub deletes these works of %s:\n", set)
		for _, d := range held {
			fmt.Fprintf(o.Out, "  %s/%s\n", d.Work.Namespace, d.Work.Name)
		}
		return
	}
	fmt.Fprintf(o.Out, "Nothing to approve: no removal of %s awaits approval.\n", set)
	if approved := departures.In(rollout.Approved); len(approved) > 0 {
		say(o.Out, "Approved already: "+source.Abridge(approved.Clusters())+".")
	}
	if waiting := departures.In(rollout.Waiting); len(waiting) > 0 {
		say(o.Out, "Removed without approval when the grace period ends: "+source.Abridge(waiting.Clusters())+".")
	}
}
