package chart

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

// pattern is a field's text as constants with a random string between each two.
type pattern struct {
	// constants has one more item than tokens. Any may be empty.
	constants []string
	tokens    []*token
	// encoded says that the field has the whole in base64.
	encoded bool
}

// patternOf explains the difference between two renders of a field by the tokens, or returns nil.
func patternOf(first, second string, tokens []*token) *pattern {
	plainFirst, firstErr := base64.StdEncoding.DecodeString(first)
	plainSecond, secondErr := base64.StdEncoding.DecodeString(second)
	if firstErr == nil && secondErr == nil {
		if p := split(string(plainFirst), string(plainSecond), tokens); p != nil {
			p.encoded = true
			return p
		}
	}
	return split(first, second, tokens)
}

// split walks both texts together, so a constant that happens to equal a short token isn't taken for it.
func split(first, second string, tokens []*token) *pattern {
	tokens = within(tokens, first, second)
	p := &pattern{}
	for i := 0; ; {
		at := slices.IndexFunc(tokens, func(t *token) bool {
			return strings.HasPrefix(first[i:], t.first) && strings.HasPrefix(second[i:], t.second)
		})
		switch {
		case at >= 0:
			p.constants, p.tokens = append(p.constants, first[:i]), append(p.tokens, tokens[at])
			first, second, i = first[i+len(tokens[at].first):], second[i+len(tokens[at].second):], 0
		case i == len(first) && i == len(second):
			p.constants = append(p.constants, first)
			return p
		case i == len(first) || i == len(second) || first[i] != second[i]:
			return nil
		default:
			i++
		}
	}
}

// fill returns the field with a text for each token.
func (p *pattern) fill(texts []string) string {
	if p.encoded {
		return encode(p.join(texts))
	}
	return p.join(texts)
}

func (p *pattern) join(texts []string) string {
	var joined strings.Builder
	for i, text := range texts {
		joined.WriteString(p.constants[i] + text)
	}
	return joined.String() + p.constants[len(texts)]
}

// locate returns each token's text in an old value of the field, or "" for one that it can't find there. It also
// reports whether those are new, since the old value has no line that is unaccounted for.
func (p *pattern) locate(old string) (texts []string, restIsNew bool) {
	if p.encoded {
		decoded, err := base64.StdEncoding.DecodeString(old)
		if err != nil {
			return make([]string, len(p.tokens)), false
		}
		old = string(decoded)
	}
	if texts := p.match(old, func(i int, rest string) int { return p.tokens[i].lengthAt(rest) }); texts != nil {
		return texts, false
	}
	if len(p.tokens) == 1 && p.constants[0]+p.constants[1] == "" {
		return []string{old}, old == ""
	}
	texts = p.search(old)
	if !slices.Contains(texts, "") {
		return texts, false
	}
	// Somebody may have put a string of another shape in a token's place.
	if texts := p.match(old, p.lengthToConstant); texts != nil {
		return texts, false
	}
	lines := map[string]bool{"": true}
	for line := range strings.SplitSeq(p.join(texts), "\n") {
		lines[line] = true
	}
	return texts, !slices.ContainsFunc(strings.Split(old, "\n"), func(line string) bool { return !lines[line] })
}

// match returns the tokens' texts if the old value has the same constants, and otherwise nil.
func (p *pattern) match(old string, length func(token int, rest string) int) []string {
	var texts []string
	for i := range p.tokens {
		rest, found := strings.CutPrefix(old, p.constants[i])
		n := length(i, rest)
		if !found || n <= 0 {
			return nil
		}
		texts, old = append(texts, rest[:n]), rest[n:]
	}
	if old != p.constants[len(p.tokens)] {
		return nil
	}
	return texts
}

func (p *pattern) lengthToConstant(i int, rest string) int {
	n := strings.Index(rest, p.constants[i+1])
	if i == len(p.tokens)-1 {
		n = len(rest) - len(p.constants[i+1])
	}
	if n > 0 && strings.Contains(rest[:n], "\n") && !strings.Contains(p.tokens[i].first, "\n") {
		return 0
	}
	return n
}

// candidate is a part of an old value that has a token's shape.
type candidate struct {
	token, start, end int
	// context is how many bytes around it equal the constants around the token, and inLine how many of those are in
	// its own line. The latter count first, since lines move.
	inLine, context int
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(cmp.Compare(other.inLine, c.inLine), cmp.Compare(other.context, c.context))
}

// search finds tokens in an old value whose constants differ. A token gets the candidate with the most context, unless
// another is as good: a wrong guess would replace a password.
func (p *pattern) search(old string) []string {
	var candidates []candidate
	for i := range p.tokens {
		candidates = append(candidates, p.candidates(i, old)...)
	}
	slices.SortStableFunc(candidates, candidate.compare)
	texts, decided := make([]string, len(p.tokens)), make([]bool, len(p.tokens))
	var taken []candidate
	isFree := func(c candidate) bool {
		return !decided[c.token] && !slices.ContainsFunc(taken, func(t candidate) bool { return t.start < c.end && c.start < t.end })
	}
	for i, c := range candidates {
		if !isFree(c) {
			continue
		}
		tied := slices.ContainsFunc(candidates[i+1:], func(other candidate) bool {
			otherText := other.token == c.token && old[other.start:other.end] != old[c.start:c.end]
			otherToken := other.start == c.start && p.tokens[other.token] != p.tokens[c.token]
			return c.compare(other) == 0 && (otherText || otherToken) && isFree(other)
		})
		decided[c.token], taken = true, append(taken, c)
		if !tied {
			texts[c.token] = old[c.start:c.end]
		}
	}
	return texts
}

func (p *pattern) candidates(i int, old string) []candidate {
	// A string below distinctLength needs context on both sides.
	before, after, constants := p.constants[i], p.constants[i+1], strings.Join(p.constants, "\x00")
	// The field's start and end are those of a line, too.
	if i == 0 {
		before = "\n" + before
	}
	if i == len(p.tokens)-1 {
		after += "\n"
	}
	lineBefore, lineAfter := len(before)-max(strings.LastIndex(before, "\n"), 0), strings.Index(after+"\n", "\n")+1
	old = "\n" + old + "\n"
	var found []candidate
	for start := 1; start < len(old)-1; start++ {
		left := commonSuffix(old[:start], before)
		if left == 0 && isAlphanumeric(old[start-1]) {
			continue
		}
		end := start + p.tokens[i].lengthAt(old[start:len(old)-1])
		right := commonPrefix(old[end:], after)
		switch {
		case end == start, right == 0 && isAlphanumeric(old[end]) && isAlphanumeric(old[end-1]):
		case end-start < distinctLength && min(left, right) == 0, left+right == 0 && end-start < len(old)-2:
		case end-start < distinctLength || !strings.Contains(constants, old[start:end]):
			found = append(found, candidate{i, start - 1, end - 1, min(left, lineBefore) + min(right, lineAfter), left + right})
		}
	}
	return found
}

func isAlphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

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
