package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/render/template"
)

// step is a rule that selects this cluster and an object of the work.
type step struct {
	*rule
	id RuleID
	// bound has the values that the rule reads.
	bound map[string]template.Value
}

// fail attributes an error, which reads on from the rule's name, to the step.
func (s *step) fail(format string, args ...any) error {
	return &SetError{Set: s.id.Set, Err: fmt.Errorf("rule %s%w", s.name, fmt.Errorf(format, args...))}
}

// selectSets returns the work's own sets and the others that select it, in the order in which they apply within a level.
func selectSets(in Input, own []*Set) []*Set {
	sets := own
	for _, set := range in.Sets {
		if (set.ID.Carrier == "" || set.ID.Carrier != in.Work.Name) && set.Selects(in.Work) {
			sets = append(sets, set)
		}
	}
	distance := func(set *Set) int {
		switch set.ID.Carrier {
		case in.Work.Name:
			return 0
		case "":
			return 2
		}
		return 1
	}
	slices.SortFunc(sets, func(a, b *Set) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(a.ID.Carrier, b.ID.Carrier))
	})
	return sets
}

// checkSets returns the error of the first invalid set that is the work's own, or could patch one of the objects.
func checkSets(ctx context.Context, in Input, sets []*Set, objects []*candidate) error {
	for _, set := range sets {
		if err := stopped(ctx); err != nil {
			return err
		}
		if set.Err != nil && (set.ID.Carrier == in.Work.Name || set.couldPatch(ctx, in, objects)) {
			return &SetError{Set: set.ID, Err: set.Err}
		}
	}
	return nil
}

func (s *Set) couldPatch(ctx context.Context, in Input, objects []*candidate) bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool {
		selected, unknown := r.clusters.selects(in.Work, in.Cluster)
		return (selected || unknown != nil) && anyObject(ctx, objects, r.couldSelect)
	})
}

// anyObject gives up once ctx has ended. Work then discards the result.
func anyObject(ctx context.Context, objects []*candidate, test func(*candidate) bool) bool {
	return slices.ContainsFunc(objects, func(object *candidate) bool { return ctx.Err() != nil || test(object) })
}

func checkRequired(names []string, sets []*Set, work *workv1.ManifestWork) error {
	for _, name := range names {
		if !slices.ContainsFunc(sets, func(set *Set) bool { return set.ID.Name == name && set.Selects(work) }) {
			return &MissingSetError{Name: name}
		}
	}
	return nil
}

// plan returns the steps in the order in which they apply, and what each valid set matched. If the objects are
// complete, a rule of the work's own that names another is an error.
func plan(ctx context.Context, in Input, sets []*Set, objects []*candidate, complete bool) (steps []*step, uses []SetUse, err error) {
	for _, set := range sets {
		if set.Err != nil || !set.Selects(in.Work) {
			continue
		}
		use := SetUse{ID: set.ID, Digest: set.Digest}
		for _, rule := range set.rules {
			if err := stopped(ctx); err != nil {
				return nil, nil, err
			}
			selected, unknown := rule.clusters.selects(in.Work, in.Cluster)
			if !selected && unknown == nil || in.Skip != nil && in.Skip(RuleID{Set: set.ID, Name: rule.name}) {
				continue
			}
			step := &step{rule: rule, id: RuleID{Set: set.ID, Name: rule.name}}
			var missingTarget *target
			if complete && !set.Shared() {
				missingTarget = rule.missingTarget(ctx, objects)
			}
			matched := anyObject(ctx, objects, rule.couldSelect)
			switch {
			case unknown != nil && (matched || missingTarget != nil):
				return nil, nil, step.fail(": %w", unknown)
			case unknown != nil:
				// Whichever clusters the rule is for, it has nothing to do here.
			case missingTarget != nil:
				return nil, nil, step.fail(": the work has no %s", missingTarget)
			case matched:
				steps, use.Matched = append(steps, step), append(use.Matched, rule.name)
			default:
				use.Unmatched = append(use.Unmatched, rule.name)
			}
		}
		uses = append(uses, use)
	}
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.clusters.level, b.clusters.level) })
	return steps, uses, nil
}

// missingTarget returns a target that names, with no wildcard, an object that isn't there.
func (r *rule) missingTarget(ctx context.Context, objects []*candidate) *target {
	for i := range r.targets {
		if target := &r.targets[i]; target.exact() && !anyObject(ctx, objects, target.couldSelect) {
			return target
		}
	}
	return nil
}
