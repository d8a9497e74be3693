package chart

import (
	"reflect"
	"slices"
	"strings"
	"text/template"
)

// call is the nth call of a template function in a render.
type call struct {
	function string
	nth      int
}

// transform is a string that a template function has made, and that may be random.
type transform struct {
	call
	input, result string
	// mixed says that it is the base64 of a text that may have constants. Otherwise it has none.
	mixed bool
}

// transforms records those of one render. They tell exactly where a hash or an encoded string begins and ends, which
// two renders can't: those may have a few characters in common by chance.
type transforms struct {
	all   []transform
	calls map[string]int
	// random has the strings that have no constant part.
	random map[string]bool
}

// functions returns sprig's functions that hash, shorten or respell a string, each recording its results.
func (t *transforms) functions(sprigs template.FuncMap) template.FuncMap {
	*t = transforms{calls: map[string]int{}, random: map[string]bool{}}
	functions := template.FuncMap{}
	for _, name := range []string{
		"sha1sum", "sha256sum", "sha512sum", "b64enc", "b32enc", "trunc", "substr", "lower", "upper", "nospace", "replace",
	} {
		function := reflect.ValueOf(sprigs[name])
		functions[name] = reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
			results := function.Call(args)
			t.note(name, args[len(args)-1].String(), results[0].String())
			return results
		}).Interface()
	}
	return functions
}

func (t *transforms) noteDrawn(texts []string) {
	for _, text := range texts {
		t.random[text] = true
	}
}

func (t *transforms) note(function, input, result string) {
	made := transform{call: call{function, t.calls[function]}, input: input, result: result}
	t.calls[function]++
	switch {
	case len(t.random) == 0:
	case t.random[input] || strings.HasPrefix(function, "sha"):
		t.all, t.random[result] = append(t.all, made), true
	case function == "b64enc":
		made.mixed = true
		t.all = append(t.all, made)
	}
}

// addTransforms adds a token for each transform that differs between two renders.
func (d *derivedTokens) addTransforms(first, second *transforms) {
	seconds := map[call]transform{}
	for _, made := range second.all {
		seconds[made.call] = made
	}
	for _, made := range first.all {
		texts := part{made.result, seconds[made.call].result}
		if texts.first == texts.second || texts.first == "" || texts.second == "" {
			continue
		}
		if !made.mixed {
			t := d.tokenFor(texts)
			if !slices.Contains(d.exact, t) {
				d.setSources(t, part{made.input, seconds[made.call].input})
				t.contains = slices.DeleteFunc(t.contains, isShort)
				d.exact = append(d.exact, t)
			}
		} else if inner := patternOf(texts.first, texts.second, d.exact); inner != nil && inner.encoded {
			t := d.tokenFor(texts)
			t.inner, t.contains = inner, inner.tokens
			d.exact = append(d.exact, t)
		}
	}
}

// isShort reports whether a text may contain the token by chance.
func isShort(t *token) bool { return len(t.first) < distinctLength }

// setSources notes what a token is made from, given two renders of its input.
func (d *derivedTokens) setSources(t *token, input part) {
	if t.input = split(input.first, input.second, d.exact); t.input != nil {
		t.sources = slices.Clone(t.input.tokens)
	} else {
		t.sources = slices.DeleteFunc(within(d.exact, input.first, input.second), isShort)
	}
	// So far only random names are renewed. A password that is made from one must stay.
	t.sources = slices.DeleteFunc(t.sources, isRenewed)
}

// madeFromRenewed tells which tokens are made from a string that is being renewed. Each comes after its sources.
func (d *derivedTokens) madeFromRenewed() map[*token]bool {
	made := map[*token]bool{}
	for _, t := range d.exact {
		made[t] = slices.ContainsFunc(t.sources, func(source *token) bool { return made[source] || isRenewed(source) })
	}
	return made
}

// innerTexts returns the random strings in an old text of an encoded token, or nil unless it has them all.
func (t *token) innerTexts(old string) []string {
	if t.inner == nil {
		return nil
	}
	if texts, _ := t.inner.locate(old); !slices.Contains(texts, "") {
		return texts
	}
	return nil
}

// learnInner keeps the strings inside an encoded token, also if another of them is renewed.
func (t *token) learnInner(old string) {
	for i, text := range t.innerTexts(old) {
		if inner := t.inner.tokens[i]; !inner.isStale(text) {
			inner.learn(text)
		}
	}
}

// encodedWord returns the base64 at the start of a text.
func encodedWord(text string) string {
	end := 0
	for end < len(text) && inWord(text[end]) {
		end++
	}
	for end < len(text) && end%4 != 0 && text[end] == '=' {
		end++
	}
	return text[:end]
}
