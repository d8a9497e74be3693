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
	initial := func(text string) string { return text[:min(len(text), 1)] }
	byInitial := map[string][]*token{}
	for _, t := range tokens {
		if t.first != t.second && strings.Contains(first, initial(t.first)) {
			byInitial[initial(t.first)] = append(byInitial[initial(t.first)], t)
		}
	}
	p := &pattern{}
	for i := 0; ; {
		// A part that varies may be empty in the first render.
		longest := cmp.Or(longestAt(byInitial[initial(first[i:])], first[i:], second[i:]), longestAt(byInitial[""], first[i:], second[i:]))
		switch {
		case longest != nil:
			p.constants, p.tokens = append(p.constants, first[:i]), append(p.tokens, longest)
			first, second, i = first[i+len(longest.first):], second[i+len(longest.second):], 0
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

// longestAt returns the token that two renders of a text begin with, or nil.
func longestAt(tokens []*token, first, second string) (longest *token) {
	for _, t := range tokens {
		if strings.HasPrefix(first, t.first) && strings.HasPrefix(second, t.second) && (longest == nil || len(t.first) > len(longest.first)) {
			longest = t
		}
	}
	return longest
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

// decode returns a value of the field as the constants and tokens describe it.
func (p *pattern) decode(value string) (text string, legible bool) {
	if !p.encoded {
		return value, true
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return "", false
	}
	return string(decoded), true
}

func (p *pattern) isOneToken() bool { return len(p.tokens) == 1 && p.constants[0]+p.constants[1] == "" }

// admits reports whether a text that somebody has chosen can stand for the whole field. Any can if the field states
// nothing, and any file of hashes that has the user if the field is one line of htpasswd.
func (p *pattern) admits(chosen string) bool {
	last := len(p.tokens)
	if last == 1 && p.tokens[0].shape == bcryptShape && strings.TrimSpace(p.constants[1]) == "" {
		user := p.constants[0]
		return !strings.ContainsAny(user, " \n") && strings.Contains("\n"+chosen, "\n"+user)
	}
	return strings.TrimSpace(p.constants[0]+p.constants[last])+strings.Join(p.constants[1:max(last, 1)], "") == ""
}

// locate returns each token's text in an old value of the field, or "" for one that it can't find there. It also
// reports whether those are new, since the old value has nothing that is unaccounted for.
func (p *pattern) locate(old string) (texts []string, restIsNew bool) {
	old, legible := p.decode(old)
	if !legible {
		return make([]string, len(p.tokens)), false
	}
	if texts := p.match(old, func(i int, rest string) int { return p.tokens[i].lengthAt(rest) }); texts != nil {
		return texts, false
	}
	if p.isOneToken() {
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
	joined := p.join(texts)
	// An entry may have been added within a line, beside others that were found.
	isInsertion := strings.Join(texts, "") != "" && commonPrefix(old, joined)+commonSuffix(old, joined) >= len(old)
	return texts, isInsertion || isSubset(strings.Split(old, "\n"), strings.Split(joined, "\n"))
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
	if n > 0 && strings.Contains(rest[:n], "\n") && !p.tokens[i].isBlock() {
		return 0
	}
	return n
}
