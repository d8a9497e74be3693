package chart

import (
	"slices"
	"strings"
)

// randomField is a field that differs between two renders of the same input.
type randomField struct {
	difference
	object *object
	// fresh is its value if it is to have a new one.
	fresh any
	// pattern is nil if the field isn't text.
	pattern *pattern
	// oldText is the old value as the pattern describes it.
	oldText string
	// lists are those of the pattern that the old value has.
	lists []list
	// located has the old text of each of the pattern's tokens, or "".
	located []string
	// recalled has the text of each token that the Secret had dropped, or "".
	recalled []string
	// written has the text that each token has been given, or "" if the old value stays and lacks it.
	written []string
	// restIsNew says that the old value has nothing to lose.
	restIsNew bool
	// mayBeChosen says that an old value in which the tokens aren't found is still what the chart asks for.
	mayBeChosen bool
	// stale are the tokens whose old text was found, and must go.
	stale []*token
	// foreign says that another work has written the field's object.
	foreign bool
	// replaced is the field's value in the last render, if the other work has generated the live one.
	replaced any
	// superseded are hashes of strings that are renewed, or that another work has replaced.
	superseded []*token
	// hashesOtherText says that a hash stays although what it was made from has changed.
	hashesOtherText bool
}

// secretKey returns the key of a Secret whose plain value the pattern describes, or "".
func (f *randomField) secretKey() string {
	table := "/stringData/"
	if f.pattern.encoded {
		table = "/data/"
	}
	if key, is := strings.CutPrefix(f.pointer, table); is && f.object.isSecret() {
		return key
	}
	return ""
}

// locate finds the tokens in the old value, and among the strings that its Secret has dropped.
func (f *randomField) locate(had oldStrings) {
	if f.pattern == nil {
		return
	}
	f.located, f.recalled, f.restIsNew = make([]string, len(f.pattern.tokens)), make([]string, len(f.pattern.tokens)), f.old == nil
	if old, isText := f.old.(string); isText {
		f.located, f.restIsNew = f.pattern.locate(old)
		f.oldText, _ = f.pattern.decode(old)
		f.lists = f.pattern.listsIn(f.oldText)
	}
	f.markNamed()
	key := f.secretKey()
	isRecorded := len(had.live[key]) > 0 && !had.guessed[key]
	f.mayBeChosen = !isRecorded && f.pattern.admits(f.oldText) && (len(f.lists) == 0 || f.pattern.tokens[0].isBlock())
	if f.pattern.hashesConstants() {
		// Hashes of stated passwords can be made again, and a user who is removed must not stay in the file.
		f.restIsNew = true
		for _, s := range had.live[key] {
			f.object.remade = append(f.object.remade, s.Text)
		}
	}
	// The old value may have a chosen password in the place of one that was dropped before.
	isComplete := f.old == f.pattern.fill(f.located) && !slices.ContainsFunc(f.located, isUnset)
	if isRecorded {
		f.pattern.locateByRecord(had.live[key], f.located)
	}
	if len(had.dropped[key]) == 0 || isComplete {
		return
	}
	f.recalled = f.pattern.recall(had.dropped[key], had.live[key], f.located)
	for i, text := range f.recalled {
		if text != "" {
			f.located[i] = ""
		}
	}
}

// markNamed marks the tokens that aren't items of a list, in the chart or in the old value.
func (f *randomField) markNamed() {
	for i, t := range f.pattern.tokens {
		inRow := i > 0 && f.pattern.continuesList(i) || i+1 < len(f.pattern.tokens) && f.pattern.continuesList(i+1)
		t.plain.named = t.plain.named || !inRow && !f.isListed(i)
	}
}

func (f *randomField) needsFresh() bool {
	if f.pattern == nil {
		return f.old == nil && f.first != nil
	}
	return len(f.superseded) > 0 || slices.ContainsFunc(f.pattern.tokens, func(t *token) bool {
		// A renewed string may be encoded with kept ones, or be their hash.
		return t.known() == "" && (!isRenewed(t) || t.inner != nil || len(t.sources) > 0)
	})
}

// write gives the field its value, and marks the object if that lacks a constant of the chart's.
func (f *randomField) write() {
	value, asWritten := f.value()
	f.set(value)
	if !asWritten || f.hashesOtherText {
		f.object.markOutdated(f.pointer)
	}
}

// value returns what the field is to be, and whether that has the chart's constants. In doubt it is the old value.
func (f *randomField) value() (value any, asWritten bool) {
	switch {
	case f.pattern == nil && f.old == nil:
		return f.fresh, true
	case f.pattern == nil:
		return f.old, true
	}
	texts, sure, asWritten := slices.Clone(f.located), true, true
	for i, t := range f.pattern.tokens {
		// A checksum may have kept the old text of a superseded hash.
		if texts[i] == "" && !slices.Contains(f.superseded, t) {
			texts[i] = t.known()
		}
		if texts[i] == "" {
			texts[i], sure = t.fresh(), sure && (f.restIsNew || slices.Contains(f.stale, t))
		}
		if inner := t.innerTexts(texts[i]); inner != nil {
			f.object.remade = append(f.object.remade, texts[i])
			texts[i] = t.inner.fill(inner)
		}
		asWritten = asWritten && !t.hasOtherConstants(texts[i])
	}
	if sure || slices.ContainsFunc(f.pattern.tokens, isRenewed) {
		f.written = texts
		if key := f.secretKey(); key != "" {
			f.object.setSpans(key, f.pattern.spansOf(texts))
		}
		return f.pattern.fill(texts), asWritten
	}
	f.written = f.located
	return f.old, f.mayBeChosen
}
