package chart

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// recall returns for each token the dropped string that had its place, or "". located has what was found in the live
// value, whose own generated strings keep the tokens that they fit as well.
func (p *pattern) recall(dropped, live []placedString, located []string) []string {
	droppedAfter, liveByText, tokensAfter := map[string][]int{}, map[string][]placedString{}, map[string]int{}
	for at, s := range dropped {
		before, _ := s.inLine()
		droppedAfter[before] = append(droppedAfter[before], at)
	}
	for _, s := range live {
		liveByText[s.Text] = append(liveByText[s.Text], s)
	}
	for i := range p.tokens {
		before, _ := p.placeOf(i).inLine()
		tokensAfter[before]++
	}
	var candidates []candidate
	for i := range p.tokens {
		around, place := p.surroundingsOf(i), p.placeOf(i)
		before, _ := place.inLine()
		for _, at := range droppedAfter[before] {
			s := dropped[at]
			if !p.tokens[i].canReturnTo(place, s, tokensAfter[before] > 1, around) {
				continue
			}
			fit := s.agreementWith(around)
			if !slices.ContainsFunc(liveByText[located[i]], func(other placedString) bool { return other.agreementWith(around).compare(fit) <= 0 }) {
				candidates = append(candidates, candidate{token: i, start: at, agreement: fit})
			}
		}
	}
	// Of two that fit alike, the one that was dropped last wins. It goes to the last token, so that a list keeps its order.
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(a.compare(b.agreement), b.start-a.start, b.token-a.token) })
	texts, used := make([]string, len(p.tokens)), map[int]bool{}
	for _, c := range candidates {
		if texts[c.token] == "" && !used[c.start] {
			texts[c.token], used[c.start] = dropped[c.start].Text, true
		}
	}
	return texts
}

// placeOf returns the constants around a token.
func (p *pattern) placeOf(i int) placedString {
	return placedString{Before: p.constants[i], After: p.constants[i+1]}
}

// agreementWith takes the ends of what is known around the string for those of lines, as at a field's start and end.
func (s placedString) agreementWith(around surroundings) agreement {
	return around.agreementWith("\n"+s.Before, s.After+"\n")
}

// canReturnTo reports whether a dropped string, whose line starts as the token's does, can be the token's. If other
// tokens' lines start alike, as in a list of users, the line above or the rest of the entry must say whose it is.
func (t *token) canReturnTo(place, s placedString, repeats bool, around surroundings) bool {
	if repeats && !s.hasEntry(around) {
		return false
	}
	_, after := s.inLine()
	_, ownAfter := place.inLine()
	return after == ownAfter || t.lengthAt(s.Text) == len(s.Text)
}

// hasEntry compares the string's line with the token's and with the one above, as far as those are in its entry, and
// the entry's further lines.
func (s placedString) hasEntry(around surroundings) bool {
	before := around.before[len(around.before)-min(around.entry[0], reach):]
	if end := strings.LastIndex(before, "\n"); end >= 0 {
		before = before[strings.LastIndex(before[:end], "\n")+1:]
	}
	fit := s.agreementWith(around)
	return fit.before >= len(strings.ToValidUTF8(before, "")) && (around.entry[1] == around.line[1] || fit.after >= min(around.entry[1], reach-utf8.UTFMax))
}
