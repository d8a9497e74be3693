package chart

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// placedString is a generated string in a Secret's key, with the constants around it. A Secret keeps a list of those
// that it has lost, since a slip in the values may be the cause.
type placedString struct {
	Key    string `json:"key"`
	Before string `json:"before"`
	Text   string `json:"text"`
	After  string `json:"after"`
}

// reach is how many bytes of the constants a placedString has on either side.
const reach = 120

// placedIn returns the strings at the spans of a key's value.
func placedIn(key, value string, spans []span) []placedString {
	var all []placedString
	for i, s := range spans {
		start, end := max(s[0]-reach, 0), min(s[1]+reach, len(value))
		if i > 0 {
			start = max(start, spans[i-1][1])
		}
		if i+1 < len(spans) {
			end = min(end, spans[i+1][0])
		}
		all = append(all, placedString{key, strings.ToValidUTF8(value[start:s[0]], ""), value[s[0]:s[1]], strings.ToValidUTF8(value[s[1]:end], "")})
	}
	return all
}

// oldStrings are the generated strings of a Secret's past, by key.
type oldStrings struct {
	live, dropped map[string][]placedString
	// guessed has the keys whose live strings weren't recorded.
	guessed map[string]bool
}

func (p past) oldStrings() oldStrings {
	old := oldStrings{map[string][]placedString{}, map[string][]placedString{}, map[string]bool{}}
	data, recorded := p.latest().secretData(), p.latest().recordedSpans()
	for _, key := range p.latest().generatedKeys() {
		if data[key] == "" || key == v1alpha1.DroppedStringsKey {
			continue
		}
		spans := recorded[key]
		if spans == nil {
			spans, old.guessed[key] = guessedSpans(data[key]), true
		}
		old.live[key] = placedIn(key, data[key], spans)
	}
	for _, s := range p.droppedStrings() {
		old.dropped[s.Key] = append(old.dropped[s.Key], s)
	}
	return old
}

func (f fields) droppedStrings() []placedString {
	var all []placedString
	if !f.isSecret() || json.Unmarshal([]byte(f.secretData()[v1alpha1.DroppedStringsKey]), &all) != nil {
		return nil
	}
	return slices.DeleteFunc(all, func(s placedString) bool { return s.Text == "" })
}

// droppedStrings adds to the Secret's own list the strings of the last render that a rollback has taken from a key.
func (p past) droppedStrings() []placedString {
	all := p.latest().droppedStrings()
	if p.live.regenerated() != p.previous.regenerated() {
		return all
	}
	had, has := p.previous.recordedSpans(), p.live.recordedSpans()
	previous, live := p.previous.secretData(), p.live.secretData()
	for _, key := range p.previous.generatedKeys() {
		if has[key] == nil || len(had[key]) <= len(has[key]) {
			continue
		}
		rollback := newEdit(previous[key], live[key])
		for _, s := range placedIn(key, rollback.old, had[key]) {
			if s.indexIn(rollback.value) < 0 && !rollback.replaces(s) && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// inLine returns the constants that share the string's line.
func (s placedString) inLine() (before, after string) {
	after, _, _ = strings.Cut(s.After, "\n")
	return s.Before[strings.LastIndex(s.Before, "\n")+1:], after
}

// edit is a key's old value and its new one.
type edit struct {
	old, value string
	// stillFilled caches, by the shape of a line, whether the new value has as many such lines as the old.
	stillFilled map[string]bool
}

func newEdit(old, value string) edit { return edit{old, value, map[string]bool{}} }

// replaces reports whether the new value states other text in a string's place, as a user does who chooses a password.
func (e edit) replaces(s placedString) bool {
	if s.Text == e.old {
		return !isUnset(e.value)
	}
	before, after := s.inLine()
	if strings.TrimSpace(before+after) == "" || !strings.Contains(e.value, before) {
		return false
	}
	shape := regexp.QuoteMeta(before) + `([^\s"',]+)` + regexp.QuoteMeta(after)
	if strings.HasPrefix(e.old, before+s.Text) || strings.Contains(e.old, "\n"+before+s.Text) {
		shape = `(?m)^` + shape
	}
	if _, known := e.stillFilled[shape]; !known {
		place := regexp.MustCompile(shape)
		filled := func(text string) int {
			return len(slices.DeleteFunc(place.FindAllStringSubmatch(text, -1), func(match []string) bool { return isUnset(match[1]) }))
		}
		// Several sections of a file may have such a line.
		e.stillFilled[shape] = filled(e.value) >= max(filled(e.old), 1)
	}
	return e.stillFilled[shape]
}

// isUnset reports whether a text is what templates write for a missing value.
func isUnset(text string) bool {
	return slices.Contains([]string{"", "~", "null", "nil", "none", "false", "<nil>", "%!s(<nil>)"}, strings.ToLower(strings.Trim(text, " \n\"'")))
}

// keepDropped lists in a Secret the generated strings that its keys have lost, and records where the others are. It
// returns those that other text has replaced.
func (o *object) keepDropped(p past) (replaced []placedString) {
	data, old := o.secretData(), p.latest().secretData()
	dropped := slices.DeleteFunc(p.droppedStrings(), func(s placedString) bool { return o.accountsFor(s, data[s.Key]) })
	had := p.oldStrings()
	for _, key := range sortedKeys(had.live) {
		all, change := had.live[key], newEdit(old[key], data[key])
		if !had.guessed[key] && o.spans[key] == nil {
			o.setSpans(key, spansIn(data[key], all))
		}
		for _, s := range all {
			switch {
			case data[key] == old[key] || o.accountsFor(s, data[key]):
			case change.replaces(s):
				replaced = append(replaced, s)
			case !slices.Contains(dropped, s):
				dropped = append(dropped, s)
			}
		}
	}
	if len(dropped) > 0 {
		encoded, _ := json.Marshal(dropped) // it has only strings
		pointer := child("/data", v1alpha1.DroppedStringsKey)
		o.set(encode(string(encoded)), "data", v1alpha1.DroppedStringsKey)
		o.markRandom(pointer)
		// The text around a string may have come from another Secret.
		o.marks.Sensitive = slices.Compact(slices.Sorted(slices.Values(append(o.marks.Sensitive, pointer))))
	}
	return replaced
}

// accountsFor reports whether a key's new value has the string, or one that was made in its place.
func (o *object) accountsFor(s placedString, value string) bool {
	return slices.Contains(o.remade, s.Text) || s.indexIn(value) >= 0 ||
		slices.ContainsFunc(o.spans[s.Key], func(at span) bool { return at[1] <= len(value) && value[at[0]:at[1]] == s.Text })
}

// indexIn returns the string's position in a value, or -1. A short one counts only with the text before it.
func (s placedString) indexIn(value string) int {
	var before string
	if len(s.Text) < distinctLength {
		before, _ = s.inLine()
	}
	if at := strings.Index(value, before+s.Text); at >= 0 && (len(s.Text) >= distinctLength || before != "" || s.Text == value) {
		return at + len(before)
	}
	return -1
}

// spansIn finds old strings in a value that isn't random, because the chart has looked them up or no longer states it.
func spansIn(value string, all []placedString) []span {
	var spans []span
	from := 0
	for _, s := range all {
		if at := s.indexIn(value[from:]); at >= 0 {
			spans = append(spans, span{from + at, from + at + len(s.Text)})
			from += at + len(s.Text)
		}
	}
	return spans
}
