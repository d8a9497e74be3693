package apply

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
)

// surveyor reads what the cluster has of a work, before its sequence starts. It writes nothing.
type surveyor struct{ *pass }

// look reads the chosen objects that the work would write. One that is beyond its rights counts as absent.
func (s surveyor) look(ctx context.Context, chosen func(manifest.Key) bool) (targets []*target, err error) {
	for _, t := range s.targets {
		if !chosen(t.Key) || t.rendered.Err != nil || t.options.Strategy == workv1.UpdateStrategyTypeReadOnly {
			continue
		}
		if err := s.authorizer().checkVerbs(ctx, t); executor.Denied(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Key, err)
		}
		if !s.read(ctx, t) && t.readFailed() {
			return nil, fmt.Errorf("read %s: %s", t.Key, explain(t, t.ReadErr))
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// Survey tells an installation from an upgrade, and from a takeover of the same content.
func (a *Applier) Survey(ctx context.Context, work Work, pending *inventory.PendingUpdate) (survey order.Survey, err error) {
	s := surveyor{a.begin(work, pending)}
	for key, item := range pending.Items {
		survey.Installed = survey.Installed || !key.IsContainer() && item.UID != "" && pending.State(key).Standing != ""
		survey.Drops = survey.Drops || s.byKey[key] == nil
	}
	workloads, err := s.look(ctx, prune.RollsPods)
	for _, t := range workloads {
		survey.Installed = survey.Installed || t.Live != nil && t.rendered.Hook == nil
	}
	if err != nil || !survey.Installed {
		return survey, err
	}
	// A Namespace may have the keys of several works.
	all, err := s.look(ctx, func(key manifest.Key) bool { return !key.IsNamespace() })
	written, added := false, false
	for _, t := range all {
		switch _, listed := pending.Items[t.Key]; {
		case t.Live == nil:
			survey.Partial = survey.Partial || t.rendered.Hook == nil
			added = added || t.rendered.Hook == nil && !listed && !pending.State(t.Key).Job.Started
		case t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly:
		case liveDigest(t.Live) != "":
			written, survey.Changed = true, survey.Changed || liveDigest(t.Live) != t.rendered.Digest
		case t.rendered.Hook == nil:
			survey.Changed = survey.Changed || differs(t)
		}
	}
	// What an installer or OCM's agent left out says nothing of a change.
	survey.Changed = survey.Changed || written && added
	return survey, err
}

// NewCharts names the Bundles whose charts the work has never applied, and of which the cluster has no workload.
func (a *Applier) NewCharts(ctx context.Context, work Work, pending *inventory.PendingUpdate) ([]string, error) {
	bundles := sets.New[string]()
	for _, expansion := range work.Rendered.Expansions {
		if _, applied := pending.Record.Releases[expansion.Key]; !applied && expansion.Revision == 1 {
			bundles.Insert(expansion.Bundle)
		}
	}
	if bundles.Len() == 0 {
		return nil, nil
	}
	s := surveyor{a.begin(work, pending)}
	_, err := s.look(ctx, prune.RollsPods)
	for _, t := range s.targets {
		applied := !t.Key.IsContainer() && pending.Items[t.Key].UID != "" && pending.State(t.Key).Standing != ""
		if t.rendered.Hook == nil && t.rendered.Marks != nil && (t.Live != nil || applied) {
			bundles.Delete(t.rendered.Reference.Name)
		}
	}
	return sets.List(bundles), err
}

func differs(t *target) bool {
	want, err := statedContent(t)
	if err != nil {
		return true
	}
	if _, err := fields.Cede(want, t.Live, fields.Platform{}); err != nil {
		return true
	}
	difference, err := fields.Compare(want, t.Live)
	return err != nil || difference.Body != ""
}

// LostWorkload names a workload that the work renders and that another work has or its policy refuses, or returns "".
func (a *Applier) LostWorkload(ctx context.Context, work Work, pending *inventory.PendingUpdate) (string, error) {
	s := surveyor{a.begin(work, pending)}
	workloads, err := s.look(ctx, func(key manifest.Key) bool {
		return prune.RollsPods(key) && (a.Claims.Contested(key) || limitsTakeover(work))
	})
	for _, t := range workloads {
		if _, refused := errors.AsType[takeoverError](s.checkTakeover(ctx, t)); refused {
			return "the takeover of " + t.Key.String() + " is refused", nil
		}
		if winner, loses := a.Claims.WouldLose(work.Name, t.Key, contentOn(t.Key, t.Live)); loses {
			return fmt.Sprintf("work %s has %s", winner, t.Key), nil
		}
	}
	return "", err
}
