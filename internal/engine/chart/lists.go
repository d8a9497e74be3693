package chart

import (
	"slices"
	"strings"
)

// listPunctuation is what may stand between two items of a list, in plain text, YAML or JSON.
const listPunctuation = " \t\r\n,;\"'-"

// list is a row of like tokens with only punctuation between them, so that no constant says which is which.
type list struct {
	// from and to bound its tokens.
	from, to int
	// items are the strings that an old value has in their place, between start and end.
	items      []string
	start, end int
}

// listsIn returns the lists that can be found in an old value. A single token is a list if that has several items.
func (p *pattern) listsIn(old string) []list {
	var lists []list
	isConstant, marked := p.constantTest(), "\x00\n"+old
	var to int
	for from := 0; from < len(p.tokens); from = to {
		for to = from + 1; to < len(p.tokens) && p.continuesList(to); {
			to++
		}
		// Somebody may have put a chain in the place of one certificate, and a hash of constants needs no place.
		if t := p.tokens[from]; isShort(t) || t.hashesConstants() || to-from == 1 && t.isBlock() {
			continue
		}
		if heading := p.headingOf(from); strings.Count(marked, heading) == 1 {
			l := list{from: from, to: to, start: strings.Index(marked, heading) + len(heading) - len("\x00\n")}
			if p.readItems(&l, old, isConstant); len(l.items) > 0 && max(len(l.items), to-from) > 1 {
				lists = append(lists, l)
			}
		}
	}
	return lists
}

func (p *pattern) continuesList(i int) bool {
	last, next, separator := p.tokens[i-1], p.tokens[i], p.constants[i]
	return strings.Trim(separator, listPunctuation) == "" && (separator != "" || last.isBlock()) && last.lengthAt(next.first) == len(next.first)
}

// headingOf returns the constant before a token from its last line with a word. A NUL marks the field's start.
func (p *pattern) headingOf(i int) string {
	constant := p.constants[i]
	if i == 0 {
		constant = "\x00\n" + constant
	}
	return constant[max(strings.LastIndex(constant[:strings.LastIndexFunc(constant, isWordRune)+1], "\n"), 0):]
}

func (p *pattern) readItems(l *list, old string, isConstant func(string) bool) {
	t := p.tokens[l.from]
	for at := max(l.start, 0); ; {
		end := at + t.lengthAt(old[at:])
		isWhole := end == len(old) || t.isBlock() || strings.ContainsRune(listPunctuation+"]", rune(old[end]))
		if end == at || !isWhole || isConstant(old[at:end]) {
			return
		}
		l.items, l.end = append(l.items, old[at:end]), end
		// An item may itself begin with punctuation.
		if separator := p.constants[l.from+1]; l.to-l.from > 1 && strings.HasPrefix(old[end:], separator) {
			at = end + len(separator)
		} else {
			at = len(old) - len(strings.TrimLeft(old[end:], listPunctuation))
		}
	}
}

func (f *randomField) isListed(i int) bool {
	return slices.ContainsFunc(f.lists, func(l list) bool { return l.from <= i && i < l.to })
}

// learnLists comes after the fields that name their strings have been learnt.
func (f *randomField) learnLists() {
	for _, l := range f.lists {
		if !f.isUnchanged(l) {
			f.place(l)
			f.restIsNew = isSubset(wordsOf(f.oldText), wordsOf(f.pattern.join(f.located)))
		}
		for i := l.from; i < l.to; i++ {
			f.learnAt(i)
		}
	}
}

// isUnchanged reports whether each of a list's tokens has been found where it belongs.
func (f *randomField) isUnchanged(l list) bool {
	for i := l.from; i < l.to; i++ {
		known := f.pattern.tokens[i].known()
		if f.located[i] == "" || known != f.located[i] && slices.Contains(l.items, known) {
			return false
		}
	}
	return len(l.items) <= l.to-l.from
}

// place gives each token the item that another field has for it, and the others theirs by position. If items would be
// left over, nothing tells which are to go, and those tokens get none.
func (f *randomField) place(l list) {
	var unknown []int
	rest := slices.Clone(l.items)
	for i := l.from; i < l.to; i++ {
		t := f.pattern.tokens[i]
		if f.located[i] = ""; t.known() == "" {
			unknown = append(unknown, i)
		} else if at := slices.Index(rest, t.known()); at >= 0 {
			f.located[i], rest = t.known(), slices.Delete(rest, at, at+1)
		}
		if t.plain.named {
			f.recalled[i] = ""
		}
	}
	// A chain that somebody has supplied may have any length.
	placeable := len(rest) <= len(unknown) && !f.pattern.tokens[l.from].isBlock()
	for n, i := range unknown {
		if n < len(rest) {
			f.recalled[i] = ""
			if placeable {
				f.located[i] = rest[n]
			}
		}
	}
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(listPunctuation+"[]", r) })
}

func isSubset(part, whole []string) bool {
	has := map[string]bool{"": true}
	for _, item := range whole {
		has[item] = true
	}
	return !slices.ContainsFunc(part, func(item string) bool { return !has[item] })
}
