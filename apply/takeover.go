package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/inventory"
)

// takeoverError is the policy's refusal of an object that somebody else installed. It quotes no value.
type takeoverError string

func (e takeoverError) Error() string { return string(e) }

// appliedByWork reports whether a work agent has ever written or owned the object.
func appliedByWork(live *unstructured.Unstructured) bool {
	return ownerWorkOf(live) != "" || liveDigest(live) != "" || hasWorkOwner(live) || fields.HasWorkManager(live)
}

func limitsTakeover(work Work) bool {
	return work.Rendered != nil && !slices.Contains([]v1alpha1.TakeoverPolicy{"", v1alpha1.TakeoverMerge}, work.Rendered.Policy.Takeover)
}

// checkTakeover returns nil if the work's policy lets it write and own an object that has been read.
func (p *pass) checkTakeover(ctx context.Context, t *target) error {
	if t.Live == nil || !limitsTakeover(p.work) || appliedByWork(t.Live) {
		return nil
	}
	paths, err := p.differingPaths(ctx, t)
	policy := p.work.Rendered.Policy.Takeover
	if err != nil || len(paths) == 0 && policy == v1alpha1.TakeoverIfIdentical {
		return err
	}
	differences := "no stated field differs"
	if len(paths) > 0 {
		differences = "it differs at " + abridge(pathFilterOf(t).all(paths))
	}
	return takeoverError("it exists, no work has applied it, and takeover is " + string(policy) + "; " + differences)
}

// foreignWorkload names a workload that exists, that the work lists and that its policy has kept it from applying, or returns "".
func (a *Applier) foreignWorkload(ctx context.Context, work Work, pending *inventory.PendingUpdate) (string, error) {
	if !limitsTakeover(work) {
		return "", nil
	}
	workloads, err := surveyor{a.begin(work, pending)}.look(ctx, prune.RollsPods)
	for _, t := range workloads {
		if t.Live != nil && !appliedByWork(t.Live) {
			return t.Key.String(), nil
		}
	}
	return "", err
}

// differingPaths leaves out what the work wouldn't write anyway, and the annotations that are meant for the agent.
func (p *pass) differingPaths(ctx context.Context, t *target) ([]string, error) {
	want, err := statedContent(t)
	if err == nil && t.options.Strategy == workv1.UpdateStrategyTypeServerSideApply {
		want, err = (&serverSide{pass: p}).strip(ctx, want, t.options.ServerSideApply.IgnoreFields, workv1.IgnoreFieldsConditionOnSpokePresent)
	}
	if err != nil {
		return nil, err
	}
	stated, _, _ := unstructured.NestedFieldNoCopy(want.Object, "metadata", "annotations")
	annotations, _ := stated.(map[string]any)
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return strings.HasPrefix(name, v1alpha1.GroupName+"/") })
	if _, err := fields.Cede(want, t.Live, fields.Platform{}); err != nil {
		return nil, err
	}
	return fields.Differing(want, t.Live)
}
