package agent

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/window"
)

// clockCheck is how often a work that waits for a window looks at the time, since a timer misses a clock that is set.
const clockCheck = time.Minute

// awaitWindow returns nil if a revision may start: a window is open, or it is no change to an installed work.
func (s *syncPass) awaitWindow(ctx context.Context) (*health.Wait, error) {
	windows, _ := window.Parse(s.subject.Rendered.Policy.Windows) // rendering has checked them
	opens, open := windows.Next(s.clock.Now())
	if open {
		return nil, nil
	}
	changes, err := s.changesInstalled(ctx)
	if !changes || err != nil {
		return nil, err
	}
	if s.dryRun {
		s.assume(s.name, "this waits for the window that opens at "+opens.Format(time.RFC3339))
		return nil, nil
	}
	s.next.Within(min(opens.Sub(s.clock.Now()), clockCheck))
	return &health.Wait{Reason: v1alpha1.ReasonWaitingForWindow, Paused: true, Message: "Waiting for the window that opens at " + opens.Format(time.RFC3339)}, nil
}

// changesInstalled looks at the cluster if the record is of another work, or of none.
func (s *syncPass) changesInstalled(ctx context.Context) (bool, error) {
	if last := stateIn(s.pending); strings.HasPrefix(last.Content, keyOf(s.subject)) && !last.Mode.Deletes() {
		recorded := s.pending.Record.Strategies
		return last.Installed != order.NotInstalled && (last.Content != contentOf(s.subject) || recorded != "" && recorded != strategiesOf(s.subject)), nil
	}
	survey, err := s.applier.Survey(ctx, s.subject, s.pending)
	return survey.Installed && (survey.Changed || survey.Partial || survey.Drops), err
}

// strategiesOf stands for what can make a work write with its objects' content unchanged. It matters only with windows.
func strategiesOf(subject apply.Work) string {
	if len(subject.Rendered.Policy.Windows) == 0 {
		return ""
	}
	texts := []string{strconv.Itoa(subject.Rendered.Settings.Tier)}
	for _, config := range subject.Spec.ManifestConfigs {
		if config.UpdateStrategy != nil {
			strategy, _ := json.Marshal(config.UpdateStrategy) // it came from JSON
			texts = append(texts, manifest.Key(config.ResourceIdentifier).String(), string(strategy))
		}
	}
	return inventory.Fingerprint(subject.UID, texts...)
}
