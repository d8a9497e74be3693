package chart

import (
	"regexp"
	"slices"
	"strings"
)

// learnNamed learns the strings whose constants say which they are.
func (f *randomField) learnNamed() {
	for i := range f.located {
		if !f.isListed(i) && !f.pattern.tokens[i].hashesNamedPassword() {
			f.learnAt(i)
		}
	}
}

// learnHashes comes once the passwords are known. The hash of a user who has gone must not pass to a new one.
func (f *randomField) learnHashes() {
	if f.pattern == nil {
		return
	}
	if !slices.ContainsFunc(f.pattern.tokens, func(t *token) bool { return !t.hashesNamedPassword() }) {
		// Lines with such hashes can be made again.
		hasHash := regexp.MustCompile(bcryptShape).MatchString
		others := slices.DeleteFunc(strings.Split(f.oldText, "\n"), hasHash)
		f.restIsNew = f.restIsNew || f.oldText != "" && isSubset(others, strings.Split(f.pattern.join(f.located), "\n"))
	}
	edited := f.oldText != f.pattern.join(f.located)
	for i, t := range f.pattern.tokens {
		if f.isListed(i) || !t.hashesNamedPassword() {
			continue
		}
		before := f.pattern.surroundingsOf(i).before
		user := before[max(strings.LastIndexAny(before, " \n\"'=,"), 0):]
		if edited && (t.plain.password.kept == "" || !strings.Contains("\n"+f.oldText, user+f.located[i])) {
			f.discard(i)
		}
		f.learnAt(i)
	}
}

func (f *randomField) learnAt(i int) {
	t, text := f.pattern.tokens[i], f.located[i]
	t.learnInner(text)
	switch {
	case text == "":
	case t.isStale(text), f.isSuperseded(t):
		f.discard(i)
	default:
		t.learn(text)
	}
}

// learnRecalled comes after the live strings, since the string may have been regenerated elsewhere while this field lacked it.
func (f *randomField) learnRecalled() {
	for i, text := range f.recalled {
		if text == "" {
			continue
		}
		t := f.pattern.tokens[i]
		f.located[i] = text
		if t.isStale(text) || f.isSuperseded(t) || t.known() != "" || t.hashesNamedPassword() {
			f.discard(i)
		} else {
			t.learn(text)
		}
	}
}

// discard gives up the old text of a token.
func (f *randomField) discard(i int) {
	if f.located[i] != "" {
		f.object.remade = append(f.object.remade, f.located[i])
		f.located[i], f.stale = "", append(f.stale, f.pattern.tokens[i])
	}
}

// supersede marks the strings of the last render that another work has generated otherwise.
func (f *randomField) supersede() {
	replaced, isText := f.replaced.(string)
	if !isText || f.pattern == nil {
		return
	}
	before, _ := f.pattern.locate(replaced)
	for i, t := range f.pattern.tokens {
		if before[i] != "" && f.located[i] != "" && before[i] != f.located[i] {
			t.family.superseded = true
			t.plain.fromOtherWork = true
		}
	}
}

// isSuperseded reports whether the field has a copy of a string that another work has replaced, or something made from it.
func (f *randomField) isSuperseded(t *token) bool {
	return !f.foreign && (t.plain.fromOtherWork || t.family.superseded && t.plain.derived || slices.Contains(f.superseded, t))
}
