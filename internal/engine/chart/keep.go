package chart

import (
	"encoding/base64"
	"maps"
	"slices"
	"unicode/utf8"
)

// randomField is a field that differs between two renders of the same input.
type randomField struct {
	difference
	object *object
	// fresh is its value if it is to have a new one.
	fresh any
	// pattern is nil if the tokens don't explain the field.
	pattern *pattern
	// located has the old text of each of the pattern's tokens, or "".
	located []string
	// restIsNew says that the old value has nothing to lose.
	restIsNew bool
	// stale are the tokens whose old text was found, and must go.
	stale []*token
}

// renderFunc renders the first render's input again.
type renderFunc func(*recorder) ([]*object, error)

// keepRandom gives the random fields of the first render their old values, and marks them.
func (h *history) keepRandom(objects []*object, first *recorder, render renderFunc) error {
	second := &recorder{first: first}
	seconds, err := render(second)
	if err != nil {
		return err
	}
	seconds = counterparts(objects, seconds)
	tokens := withNames(tokensOf(second), objects, seconds)
	var all []*randomField
	for i, o := range objects {
		if seconds[i] == nil {
			continue
		}
		found, err := h.randomFields(o, seconds[i], tokens)
		if err != nil {
			return err
		}
		all = append(all, found...)
	}
	// Every field is read before any is written, since a new field may come before the one that has its string.
	for _, field := range all {
		field.learn()
	}
	if slices.ContainsFunc(all, (*randomField).needsFresh) {
		deriveFromKept(all, objects, tokens, first, render)
	}
	for _, field := range all {
		field.set(field.value(tokens))
	}
	for _, o := range objects {
		o.moveBinaryData()
	}
	return nil
}

// deriveFromKept renders with the kept strings in place of the fresh ones, so that a new hash or certificate belongs to
// the password or issuer that stays. If the chart can't use those strings, the fresh values remain.
func deriveFromKept(all []*randomField, objects []*object, tokens []*token, first *recorder, render renderFunc) {
	third, plain := &recorder{first: first, replay: true, kept: map[string]string{}}, map[string]*token{}
	for _, t := range tokens {
		plain[t.plain.first] = t.plain
		if t.plain.kept != "" {
			third.kept[t.plain.first] = t.plain.kept
		}
	}
	if len(third.kept) == 0 {
		return
	}
	thirds, err := render(third)
	if err != nil {
		return
	}
	for _, d := range third.draws {
		if d.earlier == nil {
			continue
		}
		for i, text := range d.earlier.texts() {
			if t := plain[text]; t != nil {
				t.redrawn = d.texts()[i]
			}
		}
	}
	type place struct {
		object  *object
		pointer string
	}
	derived := map[place]any{}
	for i, other := range counterparts(objects, thirds) {
		if other == nil || other.identity() != objects[i].identity() {
			continue
		}
		for _, d := range differences(objects[i].fields, other.fields, nil) {
			derived[place{objects[i], d.pointer}] = d.second
		}
	}
	for _, field := range all {
		if value := derived[place{field.object, field.pointer}]; value != nil {
			field.fresh = value
		}
	}
}

// withNames adds the random names of objects, and renews the strings in them.
func withNames(tokens []*token, objects, seconds []*object) []*token {
	for i, o := range objects {
		if seconds[i] == nil || o.name() == seconds[i].name() || o.name() == "" || seconds[i].name() == "" {
			continue
		}
		split(o.name(), seconds[i].name(), tokens).renew()
		tokens = append(tokens, nameToken(o.name(), seconds[i].name()))
	}
	return tokens
}

func (p *pattern) renew() {
	if p == nil {
		return
	}
	for _, t := range p.tokens {
		t.family.renewed = true
	}
}

// randomFields marks an object's random fields, and returns them. Those that are due have no old value.
func (h *history) randomFields(o, second *object, tokens []*token) ([]*randomField, error) {
	if len(differences(o.fields, second.fields, nil)) == 0 {
		return nil, nil
	}
	var p past
	if o.identity() == second.identity() {
		var err error
		if p, err = h.pastOf(o, true); err != nil {
			return nil, err
		}
	}
	due := h.isDue(p)
	earlier := differences(o.fields, second.fields, withBothData(p.previous))
	var found []*randomField
	for i, d := range differences(o.fields, second.fields, withBothData(p.live)) {
		o.marks.Random = append(o.marks.Random, d.pointer)
		if d.old == nil {
			d.old = earlier[i].old
		}
		field := &randomField{difference: d, object: o, fresh: d.first}
		if first, second, are := d.texts(); are {
			field.pattern = patternOf(first, second, tokens)
		}
		if due {
			field.old = nil
			field.pattern.renew()
		}
		found = append(found, field)
	}
	o.markRegenerated(p, h.wanted(o.name()))
	return found, nil
}

func (d difference) texts() (first, second string, are bool) {
	first, isText := d.first.(string)
	second, are = d.second.(string)
	return first, second, isText && are
}

func (f *randomField) learn() {
	if f.pattern == nil {
		return
	}
	old, isText := f.old.(string)
	if !isText {
		f.located, f.restIsNew = make([]string, len(f.pattern.tokens)), f.old == nil
		return
	}
	f.located, f.restIsNew = f.pattern.locate(old)
	for i, t := range f.pattern.tokens {
		switch {
		case f.located[i] == "":
		case t.isStale(f.located[i]):
			f.located[i], f.stale = "", append(f.stale, t)
		default:
			t.learn(f.located[i])
		}
	}
}

func (f *randomField) needsFresh() bool {
	if f.pattern == nil {
		return f.old == nil && f.first != nil
	}
	return slices.ContainsFunc(f.pattern.tokens, func(t *token) bool { return t.known() == "" && !isRenewed(t) })
}

// value returns what the field is to be. In doubt that is its old value.
func (f *randomField) value(tokens []*token) any {
	if f.pattern == nil {
		return f.unexplainedValue(tokens)
	}
	texts, sure := slices.Clone(f.located), true
	for i, t := range f.pattern.tokens {
		if texts[i] == "" {
			texts[i] = t.known()
		}
		if texts[i] == "" {
			texts[i], sure = t.fresh(), sure && (f.restIsNew || slices.Contains(f.stale, t))
		}
	}
	if sure || slices.ContainsFunc(f.pattern.tokens, isRenewed) {
		return f.pattern.fill(texts)
	}
	return f.old
}

func (f *randomField) unexplainedValue(tokens []*token) any {
	first, second, _ := f.texts()
	plainFirst, _ := base64.StdEncoding.DecodeString(first)
	plainSecond, _ := base64.StdEncoding.DecodeString(second)
	if f.old == nil || slices.ContainsFunc(within(tokens, first+string(plainFirst), second+string(plainSecond)), isRenewed) {
		return f.fresh
	}
	return f.old
}

func isRenewed(t *token) bool { return t.family.renewed }

// withBothData returns a Secret with each key under data and under stringData, as a manifest may use either.
func withBothData(old fields) fields {
	if !old.isSecret() {
		return old
	}
	both := maps.Clone(old)
	both["data"], both["stringData"] = nil, nil
	for key, value := range old.secretData() {
		both.set(encode(value), "data", key)
		both.set(value, "stringData", key)
	}
	return both
}

// moveBinaryData moves from stringData what JSON would corrupt there.
func (o *object) moveBinaryData() {
	for key := range o.table("stringData") {
		if value := o.text("stringData", key); o.isSecret() && !utf8.ValidString(value) {
			o.set(encode(value), "data", key)
			delete(o.table("stringData"), key)
		}
	}
}
