package chart

import (
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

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
	derived := newDerivedTokens(tokens)
	derived.addTransforms(&first.transforms, &second.transforms)
	var all []*randomField
	for i, o := range objects {
		if seconds[i] == nil {
			continue
		}
		found, err := h.randomFields(o, seconds[i], derived)
		if err != nil {
			return err
		}
		all = append(all, found...)
	}
	// Every field is read before any is written, since a new field may come before the one that has its string.
	// Those of other works come first, as this work's copies must follow them.
	replayer := replayer{objects: objects, fields: all, tokens: tokens, first: first, render: render}
	foreign := slices.DeleteFunc(slices.Clone(all), func(f *randomField) bool { return !f.foreign })
	own := slices.DeleteFunc(slices.Clone(all), func(f *randomField) bool { return f.foreign })
	inTurn(foreign, (*randomField).learnNamed, (*randomField).learnLists, (*randomField).learnHashes, (*randomField).supersede)
	replayer.supersedeHashes(derived.madeFromRenewed())
	inTurn(own, (*randomField).learnNamed, (*randomField).learnLists, (*randomField).learnHashes)
	inTurn(all, (*randomField).learnRecalled)
	salted, hashes := derived.oldHashes(all)
	inTurn(salted, oldHash.settle)
	certificates := certificates{drawn: drawnCertificates(second), tokens: tokens, fields: all, now: time.Now()}
	certificates.reissueUnfit()
	if len(hashes) > 0 || slices.ContainsFunc(all, (*randomField).needsFresh) {
		replayer.deriveFromKept()
	}
	inTurn(hashes, oldHash.settle)
	inTurn(all, (*randomField).write)
	certificates.markUnfit()
	for _, o := range objects {
		o.moveBinaryData()
	}
	return nil
}

// inTurn takes all items through a step before the next.
func inTurn[T any](items []T, steps ...func(T)) {
	for _, step := range steps {
		for _, item := range items {
			step(item)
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
		for _, inner := range t.contains {
			inner.family.renewed = true
		}
	}
}

// randomFields marks an object's random fields, and returns them. Those that are due have no old value.
func (h *history) randomFields(o, second *object, tokens *derivedTokens) ([]*randomField, error) {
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
	var had oldStrings
	if !due {
		had = p.oldStrings()
	}
	earlier := differences(o.fields, second.fields, withBothData(p.previous))
	var found []*randomField
	for i, d := range differences(o.fields, second.fields, withBothData(p.live)) {
		o.marks.Random = append(o.marks.Random, d.pointer)
		if d.old == nil {
			d.old = earlier[i].old
		}
		field := &randomField{difference: d, object: o, fresh: d.first, foreign: h.isForeign(p.live)}
		if field.foreign && slices.ContainsFunc(p.live.generatedKeys(), func(key string) bool { return coversKey([]string{d.pointer}, key) }) {
			field.replaced = earlier[i].old
		}
		if first, second, are := d.texts(); are {
			field.pattern = tokens.patternOf(first, second)
		}
		if due {
			field.old = nil
			field.pattern.renew()
		}
		field.locate(had)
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

func isRenewed(t *token) bool { return t.family.renewed || slices.ContainsFunc(t.contains, isRenewed) }

// markOutdated notes a field that lacks a change, so that the agent keeps the work from success.
func (o *object) markOutdated(pointer string) {
	if o.annotation(v1alpha1.OutdatedFieldKey) == "" {
		o.set(pointer, "metadata", "annotations", v1alpha1.OutdatedFieldKey)
	}
}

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
