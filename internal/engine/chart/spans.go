package chart

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// span is the start and the end of a generated string in a value.
type span [2]int

// layout says where a value has generated strings. The next render can't tell that once the chart has dropped one.
type layout struct {
	// Length is the value's, and shows whether it has been edited. Both fields are empty if the whole value is generated.
	Length int    `json:"length,omitempty"`
	Spans  []span `json:"spans,omitempty"`
}

// spansOf returns where the texts are once the pattern is filled with them.
func (p *pattern) spansOf(texts []string) []span {
	var spans []span
	at := 0
	for i, text := range texts {
		at += len(p.constants[i])
		if text != "" {
			spans = append(spans, span{at, at + len(text)})
		}
		at += len(text)
	}
	return spans
}

// locateByRecord corrects the located texts where a constant that is joined to a string has changed. Only the record of
// a Secret's generated strings tells that from a chosen password.
func (p *pattern) locateByRecord(recorded []placedString, located []string) {
	if p.isOneToken() {
		located[0] = p.tokens[0].among(recorded)
		return
	}
	byPlace, tokensIn := map[[2]string][]string{}, map[[2]string]int{}
	for _, s := range recorded {
		byPlace[s.aroundWord()] = append(byPlace[s.aroundWord()], s.Text)
	}
	places := make([][2]string, len(p.tokens))
	for i := range p.tokens {
		places[i] = p.placeOf(i).aroundWord()
		tokensIn[places[i]]++
	}
	for i, t := range p.tokens {
		old := byPlace[places[i]]
		if len(old) != 1 || tokensIn[places[i]] != 1 || slices.Contains(located, old[0]) {
			continue
		}
		if t.lengthAt(old[0]) == len(old[0]) && (strings.Contains(old[0], located[i]) || strings.Contains(located[i], old[0])) {
			located[i] = old[0]
		}
	}
}

// among returns the only one of a key's generated strings that can be the token's, or "".
func (t *token) among(recorded []placedString) string {
	if len(recorded) > 1 {
		recorded = slices.DeleteFunc(slices.Clone(recorded), func(s placedString) bool { return t.lengthAt(s.Text) != len(s.Text) })
	}
	if len(recorded) != 1 {
		return ""
	}
	return recorded[0].Text
}

// aroundWord returns what the string's line has before and after the word that contains it.
func (s placedString) aroundWord() [2]string {
	before, after := s.inLine()
	return [2]string{strings.TrimRightFunc(before, isWordRune), strings.TrimLeftFunc(after, isWordRune)}
}

// recordedSpans returns those of a Secret's keys whose values fit its annotation.
func (f fields) recordedSpans() map[string][]span {
	var layouts map[string]layout
	if json.Unmarshal([]byte(f.annotation(v1alpha1.GeneratedSpansKey)), &layouts) != nil {
		return nil
	}
	spans := map[string][]span{}
	for key, value := range f.secretData() {
		if recorded, listed := layouts[key]; listed && value != "" {
			spans[key] = recorded.spansFor(len(value))
		}
	}
	return spans
}

// spansFor returns nil unless the layout fits a value of that length.
func (l layout) spansFor(length int) []span {
	switch {
	case len(l.Spans) == 0:
		return []span{{0, length}}
	case l.Length != length:
		return nil
	}
	end := 0
	for _, s := range l.Spans {
		if s[0] < end || s[1] <= s[0] || s[1] > length {
			return nil
		}
		end = s[1]
	}
	return l.Spans
}

// recordSpans writes the annotation that recordedSpans reads.
func (o *object) recordSpans() {
	layouts, data, varies := map[string]layout{}, o.secretData(), false
	for key, spans := range o.spans {
		switch {
		case slices.Equal(spans, []span{{0, len(data[key])}}):
			layouts[key] = layout{}
		case len(spans) > 0:
			layouts[key], varies = layout{len(data[key]), spans}, true
		}
	}
	if len(layouts) == 0 {
		return
	}
	encoded, _ := json.Marshal(layouts) // it has only strings and numbers
	o.set(string(encoded), "metadata", "annotations", v1alpha1.GeneratedSpansKey)
	if varies {
		// The length of a key or a number is random too.
		o.markRandom(child("/metadata/annotations", v1alpha1.GeneratedSpansKey))
	}
}

// guessedSpans takes every long word of a file or a URL for generated. It serves where nothing was recorded.
func guessedSpans(value string) []span {
	if strings.HasPrefix(value, pemStart) || !strings.ContainsAny(strings.TrimRight(value, "=\n"), " \n:=") {
		return []span{{0, len(value)}}
	}
	var spans []span
	for _, at := range regexp.MustCompile(pemShape+`|`+bcryptShape+`|[A-Za-z0-9][A-Za-z0-9+/-]{7,}=*`).FindAllStringIndex(value, -1) {
		if isName := strings.HasSuffix(value[:at[1]], "=") && at[1] < len(value) && inWord(value[at[1]]) || strings.HasPrefix(value[at[1]:], ":"); !isName {
			spans = append(spans, span(at))
		}
	}
	return spans
}
