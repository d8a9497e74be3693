package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/panics"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/template"
)

const nameRule = "needs a name of at most 253 characters, with no comma or slash"

// Set is a compiled OverrideSet. It never changes, so works may share it and be rendered concurrently.
type Set struct {
	ID SetID
	// Digest changes when the set's spec does.
	Digest string
	// Err says why the set is invalid. Such a set patches nothing. It holds its carrier, and each
	// other work that it selects and in which a rule, as far as it is readable, could select an object.
	Err error

	// works is nil if the set has no such selector.
	works    labels.Selector
	executor *workv1.ManifestWorkExecutor
	rules    []*rule
	size     int
}

// Size is about how many bytes of memory the set takes.
func (s *Set) Size() int { return s.size }

// HubSet compiles an OverrideSet from the hub, given as the JSON of the whole object.
func HubSet(name string, rawJSON []byte) (set *Set) {
	err := panics.Catch(func() error {
		fields, err := document.DecodeObject(rawJSON)
		if err != nil {
			return fmt.Errorf("the manifest %w", err)
		}
		set = compileSet(context.Background(), SetID{Name: name}, fields, &setCompiler{})
		return nil
	})
	if err != nil {
		return &Set{ID: SetID{Name: name}, Digest: document.Digest(string(rawJSON)), Err: err, rules: []*rule{unreadableRule()}}
	}
	return set
}

// Carried compiles the sets that a work carries, in Bundles and Lists too, and returns them by name.
// Sets behind the fault in a bad Bundle can't be seen; Work reports that fault. Once ctx has ended, some may be missing.
func Carried(ctx context.Context, work *workv1.ManifestWork) []*Set {
	contents := &contents{work: work, setsOnly: true}
	for ordinal := range work.Spec.Workload.Manifests {
		_ = contents.read(ctx, ordinal)
	}
	return contents.compileSets(ctx)
}

// Selects reports whether the set applies to a work.
func (s *Set) Selects(work *workv1.ManifestWork) bool {
	// Otherwise an executor's limits could be passed by patching a work that has more rights.
	if s.executor != nil && !reflect.DeepEqual(s.executor, work.Spec.Executor) {
		return false
	}
	if s.works != nil {
		return s.works.Matches(labels.Set(work.Labels))
	}
	return s.ID.Carrier == "" || s.ID.Carrier == work.Name
}

// WorkSelector returns the selector by which a set on the hub picks works.
func (s *Set) WorkSelector() labels.Selector {
	if s.works == nil {
		return labels.Everything()
	}
	return s.works
}

// Shared reports whether the set can apply to a work that doesn't carry it.
func (s *Set) Shared() bool { return s.ID.Carrier == "" || s.works != nil }

// Failing returns a copy of the set that is invalid for the given reason.
func (s *Set) Failing(err error) *Set {
	failing := *s
	failing.Err = cmp.Or(s.Err, err)
	return &failing
}

// setCompiler is shared by the sets of one work, so that its limits hold for them together.
type setCompiler struct {
	parser    document.Parser
	templates template.Compiler
}

// compileSet reads on after an error, because what is readable decides which works the error holds.
func compileSet(ctx context.Context, id SetID, fields document.Fields, compiler *setCompiler) *Set {
	compiler.parser.UniqueKeys = true
	spec := document.Object(fields, "spec")
	set := &Set{ID: id, Digest: document.Digest(spec)}
	text, _ := document.Encode(spec) // it came from JSON
	compiled := compiler.templates.Size()
	var worksErr error
	if spec["works"] != nil {
		set.works, worksErr = compileSelector("works", spec["works"])
	}
	values, valuesErr := compileValues(spec["values"])
	set.Err = cmp.Or(checkEnvelope(id.Name, fields), worksErr, valuesErr, set.compileRules(ctx, spec["overrides"], values, compiler))
	set.size = 2*len(text) + compiler.templates.Size() - compiled
	if set.Err != nil {
		// A null or a field outside the spec can be all that is wrong, and the digest sees neither.
		set.Digest = document.Digest([]any{spec, set.Err.Error()})
		if len(set.rules) == 0 {
			set.rules = []*rule{unreadableRule()}
		}
	}
	return set
}

func checkEnvelope(name string, fields document.Fields) error {
	spec := document.Object(fields, "spec")
	apiVersion, stated := fields["apiVersion"]
	switch {
	case stated && apiVersion != v1alpha1.APIVersion:
		return errors.New("apiVersion must be " + v1alpha1.APIVersion)
	case !validName(name):
		return errors.New("the set " + nameRule)
	case spec == nil:
		return errors.New("spec must be an object")
	}
	return cmp.Or(
		checkFields(fields, "", "apiVersion", "kind", "metadata", "spec", "status"),
		checkFields(spec, "spec.", "works", "values", "overrides"),
		checkNotNull(spec, "works"),
	)
}

func (s *Set) compileRules(ctx context.Context, overrides any, values []value, compiler *setCompiler) (err error) {
	list, isList := overrides.([]any)
	if !isList && overrides != nil {
		return errors.New("spec.overrides must be a list")
	}
	if len(list) > v1alpha1.MaxRules {
		err = fmt.Errorf("%d rules pass the limit of %d for a set", len(list), v1alpha1.MaxRules)
	}
	names := map[string]bool{}
	for i, element := range list {
		fields, _ := element.(document.Fields)
		rule, selectorErr := compileSelectors(fields)
		s.rules = append(s.rules, rule)
		switch {
		case err != nil:
		case ctx.Err() != nil:
			err = stopped(ctx)
		case !validName(rule.name):
			err = fmt.Errorf("rule %d %s", i+1, nameRule)
		case names[rule.name]:
			err = fmt.Errorf("rule %s: another rule has that name", rule.name)
		case selectorErr != nil:
			err = fmt.Errorf("rule %s: %w", rule.name, selectorErr)
		default:
			err = rule.compileActions(ctx, fields, values, compiler)
		}
		names[rule.name] = true
	}
	return err
}

// compileSelector returns, with an error, a selector for all that the unreadable one could have meant.
func compileSelector(field string, value any) (labels.Selector, error) {
	spec, err := document.Strict[metav1.LabelSelector](value)
	// The library would report one of several bad labels at random.
	for _, key := range slices.Sorted(maps.Keys(spec.MatchLabels)) {
		_, labelErr := labels.NewRequirement(key, selection.Equals, []string{spec.MatchLabels[key]})
		err = cmp.Or(err, labelErr)
	}
	var selector labels.Selector
	if err == nil {
		selector, err = metav1.LabelSelectorAsSelector(&spec)
	}
	if err != nil {
		return labels.Everything(), fmt.Errorf("%s: %w", field, err)
	}
	return selector, nil
}

// validName keeps the overrides annotation, "set/rule,set/rule", unambiguous.
func validName(name string) bool {
	return name != "" && len(name) <= validation.DNS1123SubdomainMaxLength && !strings.ContainsAny(name, ",/")
}

func checkFields(fields document.Fields, prefix string, known ...string) error {
	if unknown := sets.List(sets.KeySet(fields).Delete(known...)); len(unknown) > 0 {
		return fmt.Errorf("unknown field %.100q", prefix+unknown[0])
	}
	return nil
}

// checkNotNull refuses a selector that was left blank, since without it more would be selected.
func checkNotNull(fields document.Fields, key string) error {
	if value, stated := fields[key]; stated && value == nil {
		return errors.New(key + " is null; fill it in or leave it out")
	}
	return nil
}

// carriedSet is a set as it was found in a work.
type carriedSet struct {
	fields document.Fields
	tier   int
}

// compileSets gives one set per name. As between objects, the lowest reference tier wins.
func (c *contents) compileSets(ctx context.Context) []*Set {
	name := func(found carriedSet) string { return document.Text(found.fields, "metadata", "name") }
	slices.SortStableFunc(c.sets, func(a, b carriedSet) int {
		return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(a.tier, b.tier))
	})
	var compiled []*Set
	var compiler setCompiler
	var winner carriedSet
	for i, found := range c.sets {
		repeated := i > 0 && name(found) == name(winner)
		if repeated && found.tier > winner.tier {
			continue
		}
		set := compileSet(ctx, SetID{Carrier: c.work.Name, Name: name(found)}, found.fields, &compiler)
		set.executor = c.work.Spec.Executor.DeepCopy()
		if !repeated {
			compiled, winner = append(compiled, set), found
		} else if first := compiled[len(compiled)-1]; first.Digest != set.Digest {
			first.collide(set)
		}
	}
	return compiled
}

// collide makes the set invalid because another has its name. It then holds the works that either selects.
func (s *Set) collide(other *Set) {
	s.Err = errors.New("the work carries two different sets of that name")
	s.Digest = document.Digest([]any{s.Digest, other.Digest})
	s.rules = append(s.rules, other.rules...)
	if s.works == nil {
		s.works = other.works
	} else if other.works != nil && other.works.String() != s.works.String() {
		s.works = labels.Everything()
	}
}
