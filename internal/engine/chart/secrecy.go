package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const withheld = "the rest is withheld, as it may quote a Secret"

// secrecy finds out what depends on a Secret, by rendering with other text in its place.
type secrecy struct {
	renderer *renderer
	lookups  *lookups
	archive  []byte
	// real is the first render's input, and draws what it drew.
	real  input
	draws *recorder
	// scrambled is nil unless a value comes from a Secret.
	scrambled map[string]any
}

// render repeats the first render with the values scrambled, the looked-up Secrets, or both.
func (s *secrecy) render(ctx context.Context, values, secrets, validate bool) ([]*object, error) {
	in := s.real
	in.validate, in.lookup, in.random = validate, s.lookups.repeat, (&recorder{first: s.draws, replay: true}).functions()
	if secrets {
		in.lookup = s.lookups.repeatScrambled
	}
	if values {
		var err error
		in.values = s.scrambled
		if in.chart, err = load(s.archive, s.scrambled); err != nil {
			return nil, err
		}
	}
	return s.renderer.render(ctx, in)
}

// dependence is what in an object depends on a looked-up Secret.
type dependence struct {
	pointers []string
	// scrambled is the object as it is with other data in those Secrets, or nil.
	scrambled *object
}

// mark sets Marks.Sensitive, and returns each object's dependence.
func (s *secrecy) mark(ctx context.Context, objects []*object) ([]dependence, error) {
	fromValues, fromLookup := make([][]string, len(objects)), make([]dependence, len(objects))
	// A render that fails gives no counterparts, which makes every object sensitive.
	if s.scrambled != nil {
		others, _ := s.render(ctx, true, false, false)
		for i, other := range counterparts(objects, others) {
			if s.isNamedBySecret(objects[i], other) {
				return nil, fmt.Errorf("%s: an object's name or namespace depends on a value from a Secret; "+
					"names are reported to the hub, so take that value from elsewhere", objects[i].marks.Template)
			}
			fromValues[i] = dependentFields(objects[i], other)
		}
	}
	if len(s.lookups.secrets) > 0 {
		others, _ := s.render(ctx, false, true, false)
		for i, other := range counterparts(objects, others) {
			fromLookup[i] = dependence{dependentFields(objects[i], other), other}
		}
	}
	for i, o := range objects {
		o.marks.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(fromValues[i], fromLookup[i].pointers))))
		if slices.Contains(o.marks.Sensitive, "") {
			o.marks.Sensitive = []string{""}
		}
	}
	return fromLookup, nil
}

func dependentFields(o, other *object) []string {
	if other == nil {
		return []string{""}
	}
	var pointers []string
	for _, d := range differences(o.fields, other.fields, nil) {
		pointers = append(pointers, d.pointer)
	}
	return pointers
}

func (s *secrecy) isNamedBySecret(o, other *object) bool {
	if other != nil {
		return o.identity() != other.identity() || o.text("metadata", "generateName") != other.text("metadata", "generateName")
	}
	// With nothing to compare, only the value itself can be looked for. A very short one is met by chance.
	const distinctLength = 4
	names := strings.ToLower(o.text("metadata", "namespace") + "/" + o.name() + "/" + o.text("metadata", "generateName"))
	return slices.ContainsFunc(differences(s.real.values, s.scrambled, nil), func(d difference) bool {
		value, _ := d.first.(string)
		return len(value) >= distinctLength && strings.Contains(names, strings.ToLower(value))
	})
}

// redact returns the first render's error if that says nothing of a Secret, and otherwise only where it arose.
func (s *secrecy) redact(ctx context.Context, err error) error {
	if s.scrambled == nil && len(s.lookups.secrets) == 0 {
		return err
	}
	if _, other := s.render(ctx, s.scrambled != nil, true, true); other != nil && sameWords(err.Error(), other.Error()) {
		return err
	}
	placed, is := errors.AsType[*placedError](err)
	if !is {
		return errors.New("the chart fails; " + withheld)
	}
	if len(placed.keys) == 0 {
		return fmt.Errorf("the chart fails at %s; %s", placed.place, withheld)
	}
	var keys []string
	for _, key := range placed.keys {
		keys = append(keys, s.publicPart(key))
	}
	slices.Sort(keys)
	return fmt.Errorf("the values don't meet the chart's schema at %s; %s", strings.Join(slices.Compact(keys), ", "), withheld)
}

// redactLoad is redact for an error of load.
func redactLoad(err error, archive []byte, scrambled map[string]any) error {
	placed, quotesValues := errors.AsType[*placedError](err)
	if !quotesValues || scrambled == nil {
		return err
	}
	if _, other := load(archive, scrambled); other != nil && other.Error() == err.Error() {
		return err
	}
	return fmt.Errorf("the chart fails at %s; %s", placed.place, withheld)
}

// publicPart cuts a pointer into the values before any key that comes from a Secret.
func (s *secrecy) publicPart(pointer string) string {
	if s.scrambled == nil {
		return pointer
	}
	// A subchart's schema has pointers that start below the top, so the key is looked for at any depth.
	public, all := map[string]bool{}, map[string]bool{}
	collectKeys(s.scrambled, public)
	collectKeys(s.real.values, all)
	keys := strings.Split(pointer, "/")
	if at := slices.IndexFunc(keys, func(key string) bool { return all["/"+key] && !public["/"+key] }); at >= 0 {
		keys = append(keys[:at], "*")
	}
	return strings.Join(keys, "/")
}

func collectKeys(value any, into map[string]bool) {
	for key, inner := range mapAt(value) {
		into[child("", key)] = true
		collectKeys(inner, into)
	}
	items, _ := value.([]any)
	for _, item := range items {
		collectKeys(item, into)
	}
}

// sameWords ignores their order, since a schema's complaints come in that of a map.
func sameWords(a, b string) bool {
	words := func(text string) []string {
		return slices.Sorted(slices.Values(strings.Fields(strings.ReplaceAll(text, "',", "'"))))
	}
	return slices.Equal(words(a), words(b))
}
