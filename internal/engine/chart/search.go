package chart

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// surroundings are the constants on either side of a token, and how much of them belongs with it.
type surroundings struct {
	before, after string
	// line and entry are how many bytes on each side are in its own line, and in its own item of a list.
	line, entry [2]int
}

func (p *pattern) surroundingsOf(i int) surroundings {
	s := surroundings{before: p.constants[i], after: p.constants[i+1]}
	// The field's start and end are those of a line, too.
	if i == 0 {
		s.before = "\n" + s.before
	}
	if i == len(p.tokens)-1 {
		s.after += "\n"
	}
	s.line = [2]int{len(s.before) - max(strings.LastIndex(s.before, "\n"), 0), min(strings.Index(s.after+"\n", "\n")+1, len(s.after))}
	s.entry = s.entryOfList()
	// A brace ends an object of JSON.
	s.entry[0] = min(s.entry[0], len(s.before)-strings.LastIndex(s.before, "}")-1)
	s.entry[1] = min(s.entry[1], strings.Index(s.after+"}", "}")+1)
	s.line = [2]int{min(s.line[0], s.entry[0]), min(s.line[1], s.entry[1])}
	return s
}

// entryOfList returns the bounds of the item of a YAML list that has the token. Outside a list the lines above name
// the token, and those below name the next one.
func (s surroundings) entryOfList() [2]int {
	indentOf := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	lines, left := strings.Split(s.before, "\n"), 0
	depth := indentOf(lines[len(lines)-1]) + 1
	for _, line := range slices.Backward(lines[1:]) {
		left += len(line) + 1
		if indentOf(line) >= depth || line == "" {
			continue
		}
		if depth = indentOf(line); !strings.HasPrefix(line[depth:], "- ") {
			continue
		}
		right := s.line[1]
		for below := range strings.Lines(s.after[right:]) {
			if indentOf(below) <= depth {
				break
			}
			right += len(below)
		}
		return [2]int{left, right}
	}
	return [2]int{len(s.before), s.line[1]}
}

// agreement is how many bytes around an old string equal the constants around a token. The nearest count first, since
// lines and entries move.
type agreement struct{ inLine, inEntry, before, after int }

func (s surroundings) agreementWith(before, after string) agreement {
	left, right := commonSuffix(before, s.before), commonPrefix(after, s.after)
	return agreement{min(left, s.line[0]) + min(right, s.line[1]), min(left, s.entry[0]) + min(right, s.entry[1]), left, right}
}

// compare sorts the better one first.
func (a agreement) compare(b agreement) int {
	return cmp.Or(b.inLine-a.inLine, b.inEntry-a.inEntry, b.before-a.before, b.after-a.after)
}

// candidate is a part of an old value that has a token's shape.
type candidate struct {
	token, start, end int
	agreement
}

// search finds a pattern's tokens in an old value whose constants differ.
type search struct {
	*pattern
	// old is the value between two line breaks, and taken says which of its bytes a token has.
	old   string
	taken []bool
	// texts has "" for a token that is decided, but can't be told from another.
	texts   []string
	decided []bool
	// isConstant tells whether the pattern states a text.
	isConstant func(string) bool
}

// search returns each token's text, or "". Most are in an entry that hasn't changed, and only the rest are compared
// with every part of the old value.
func (p *pattern) search(old string) []string {
	s := search{
		pattern: p, old: "\n" + old + "\n", taken: make([]bool, len(old)+2),
		texts: make([]string, len(p.tokens)), decided: make([]bool, len(p.tokens)), isConstant: p.constantTest(),
	}
	for _, l := range p.listsIn(old) {
		for i := l.from; i < l.to; i++ {
			s.take(candidate{token: i})
		}
		s.take(candidate{token: l.from, start: l.start + 1, end: l.end + 1})
		if len(l.items) == l.to-l.from {
			copy(s.texts[l.from:], l.items)
		}
	}
	s.decide(s.inSameEntry)
	s.decide(s.anywhere)
	return s.texts
}

// constantTest returns a test for the texts that the pattern's constants contain.
func (p *pattern) constantTest() func(string) bool {
	all, answers := strings.Join(p.constants, "\x00"), map[string]bool{}
	return func(text string) bool {
		if _, asked := answers[text]; !asked {
			answers[text] = strings.Contains(all, text)
		}
		return answers[text]
	}
}

func (s search) take(c candidate) {
	s.decided[c.token] = true
	for at := c.start; at < c.end; at++ {
		s.taken[at] = true
	}
}

func (s search) isFree(c candidate) bool {
	return !s.decided[c.token] && !slices.Contains(s.taken[c.start:c.end], true)
}

// decide gives each token its best candidate, unless another is as good: a wrong guess would replace a password.
func (s search) decide(candidatesOf func(token int) []candidate) {
	var all []candidate
	byToken, byStart := map[int][]candidate{}, map[int][]candidate{}
	for i := range s.tokens {
		if s.decided[i] {
			continue
		}
		byToken[i] = candidatesOf(i)
		for _, c := range byToken[i] {
			all, byStart[c.start] = append(all, c), append(byStart[c.start], c)
		}
	}
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(a.compare(b.agreement), a.token-b.token, a.start-b.start) })
	for _, c := range all {
		if !s.isFree(c) {
			continue
		}
		isRival := func(other candidate) bool {
			differs := s.old[other.start:other.end] != s.old[c.start:c.end] || s.tokens[other.token] != s.tokens[c.token]
			return differs && other.agreement == c.agreement && s.isFree(other)
		}
		if !slices.ContainsFunc(byToken[c.token], isRival) && !slices.ContainsFunc(byStart[c.start], isRival) {
			s.texts[c.token] = s.old[c.start:c.end]
		}
		s.take(c)
	}
}

// inSameEntry returns a token's candidate if exactly one has the token's whole entry around it.
func (s search) inSameEntry(i int) []candidate {
	around := s.surroundingsOf(i)
	before, after := around.before[len(around.before)-around.entry[0]:], around.after[:min(around.entry[1], len(around.after))]
	if !strings.ContainsFunc(before, isWordRune) {
		return nil
	}
	var found []candidate
	for start := 0; ; {
		at := strings.Index(s.old[start:], before)
		if at < 0 {
			return found
		}
		start += at + len(before)
		end := start + len(s.tokens[i].first)
		if end >= len(s.old) || !strings.HasPrefix(s.old[end:], after) {
			continue
		}
		if c, is := s.candidateAt(i, around, start); is && c.end == end {
			if found = append(found, c); len(found) > 1 {
				return nil
			}
		}
	}
}

func (s search) anywhere(i int) []candidate {
	around := s.surroundingsOf(i)
	var found []candidate
	for start := 1; start < len(s.old)-1; start++ {
		if s.taken[start] || isAlphanumeric(s.old[start-1]) && !strings.HasSuffix(around.before, s.old[start-1:start]) {
			continue
		}
		if c, is := s.candidateAt(i, around, start); is {
			found = append(found, c)
		}
	}
	return found
}

func (s search) candidateAt(i int, around surroundings, start int) (_ candidate, is bool) {
	end := start + s.tokens[i].lengthAt(s.old[start:len(s.old)-1])
	if end == start {
		return candidate{}, false
	}
	c := candidate{i, start, end, around.agreementWith(s.old[:start], s.old[end:])}
	switch {
	case c.after == 0 && isAlphanumeric(s.old[end]) && isAlphanumeric(s.old[end-1]):
		return c, false
	case end-start < distinctLength:
		// A short string needs agreement on both sides.
		return c, min(c.before, c.after) > 0
	}
	return c, (c.before+c.after > 0 || end-start == len(s.old)-2) && !s.isConstant(s.old[start:end])
}

func isAlphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
