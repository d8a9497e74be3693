package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// The spoke is asked for an unknown kind at these intervals.
const firstLookup, lastLookup = 500 * time.Millisecond, 4 * time.Second

// discovery paces a work's requests for the kinds that its plan lacks.
type discovery struct {
	versions []schema.GroupVersion
	backoff  requeue.Backoff
}

// discoverKinds asks the spoke about the unknown kinds that a plan has reached. It reports whether one is served now, so that
// the planner is about to render the work again.
func (s *syncPass) discoverKinds(ctx context.Context, stage order.Stage) (found bool) {
	d := &s.state().discovery
	var kinds []schema.GroupVersionKind
	var versions []schema.GroupVersion
	if s.plan.Rendered != nil {
		for i := range s.plan.Rendered.Objects {
			unknown, is := errors.AsType[*render.UnknownKindError](s.plan.Rendered.Objects[i].Err)
			if !is || stage.Role(i) != order.Apply && stage.Role(i) != order.Create {
				continue
			}
			if _, _, served := s.kinds.Resolve(unknown.Kind); !served {
				kinds = append(kinds, unknown.Kind)
			}
			if !slices.Contains(versions, unknown.Kind.GroupVersion()) {
				versions = append(versions, unknown.Kind.GroupVersion())
			}
		}
	}
	if !slices.Equal(versions, d.versions) {
		*d = discovery{versions: versions}
	}
	if len(versions) == 0 {
		return false
	}
	if !s.clock.Now().Before(d.backoff.Due) {
		for _, version := range versions {
			// A version that can't be one has no path of its own to ask for.
			if !strings.ContainsAny(version.Group+version.Version, "/%?") && strings.Trim(version.Version, ".") != "" {
				_ = s.kinds.Lookup(ctx, version) // the kind stays unknown, and the work's status says so
			}
		}
	}
	s.next.Within(d.backoff.Fail(requeue.Policy{First: firstLookup, Max: lastLookup}, s.clock.Now()))
	return slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool {
		_, _, served := s.kinds.Resolve(kind)
		return served
	})
}
