package chart

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/sprig/v3"
)

// token is a random string as it may appear in a field.
type token struct {
	// first and second are its text in the two renders.
	first, second string
	// shape is a regular expression for the text that another render could have given it.
	shape    string
	compiled *regexp.Regexp
	// plain is the token of which this one is another spelling, or itself.
	plain *token
	// spell turns the plain token's text into this one's.
	spell   func(string) string
	encoded bool
	// family is shared by strings that are good only together, such as a certificate, its key and its issuer.
	family *family
	// fits is nil unless the string is a hash of constants. It tells whether an old one is a hash of the same.
	fits func(old string) bool
	// kept is its text on the cluster, once a field has shown that.
	kept string
	// redrawn is its text when drawn from kept strings, as a new certificate is from a kept issuer.
	redrawn string
	// derived strings are drawn with other random ones as arguments.
	derived bool
	// password is nil unless the string is the bcrypt hash of a random one.
	password *token
	// named says that a field has the string outside a list.
	named bool
	// replayable says that another render can be given the kept text in its place.
	replayable bool
	// observed ones are known only from comparing renders, and may contain drawn ones.
	observed bool
	contains []*token
	// sources are the tokens that a hash or a shortened string is made from. Renewing it doesn't renew them.
	sources []*token
	// input is what those make up, or nil if that isn't known in full.
	input *pattern
	// inner is nil unless the string is the base64 of constants and other tokens.
	inner *pattern
	// fromOtherWork says that kept is another work's text, which has replaced this work's.
	fromOtherWork bool
}

type family struct {
	// renewed strings take their fresh text everywhere.
	renewed bool
	// superseded says that one of the strings leads, so that those derived from it must be made again.
	superseded bool
}

func (f *family) absorb(other *family, tokens []*token) {
	for _, t := range tokens {
		if t.family == other {
			t.family = f
		}
	}
}

// tokensOf returns the strings that the second render drew in place of the first's, in their usual spellings.
func tokensOf(second *recorder) []*token {
	var all []*token
	byText := map[string]*token{}
	for _, d := range second.draws {
		if d.earlier == nil {
			continue
		}
		own, derived := &family{}, false
		for _, arg := range texts(d.earlier.args) {
			if source := byText[arg]; source != nil {
				own.absorb(source.family, all)
				derived = true
			}
		}
		firsts, seconds := d.earlier.texts(), d.texts()
		for i, first := range firsts {
			// A function that is given a key returns it too, and that must not count as a second string.
			repeated := byText[first] != nil && byText[first].second == seconds[i]
			if repeated || first == seconds[i] || first == "" || seconds[i] == "" {
				continue
			}
			plain := &token{first: first, second: seconds[i], shape: shapeOf(d.function, first), family: own, fits: d.fits(), derived: derived}
			plain.plain, byText[first], plain.replayable = plain, plain, len(texts(d.results)) == 1
			if d.function == "bcrypt" {
				plain.password = byText[d.earlier.args[0].String()]
			}
			all = append(all, plain.spellings()...)
		}
	}
	return all
}

func (d *draw) texts() []string {
	if d.function == "randInt" {
		return []string{strconv.FormatInt(d.results[0].Int(), 10)}
	}
	return texts(d.results)
}

// fits lets a changed password through, which would otherwise be lost behind its random salt.
func (d *draw) fits() func(string) bool {
	if !sameValues(d.args, d.earlier.args) {
		return nil
	}
	args := texts(d.args)
	switch d.function {
	case "bcrypt":
		return func(old string) bool { return compareBcrypt(old, args[0]) == nil }
	case "encryptAES":
		return func(old string) bool { return decrypt(args[0], old) == args[1] }
	}
	return nil
}

// decrypt returns "" for text that the password didn't encrypt, on some of which sprig panics.
func decrypt(password, text string) (plain string) {
	defer func() { _ = recover() }()
	plain, _ = sprig.TxtFuncMap()["decryptAES"].(func(string, string) (string, error))(password, text)
	return plain
}

func (t *token) spellings() []*token {
	all := []*token{t}
	for _, spell := range []func(string) string{strings.ToLower, strings.ToUpper} {
		if !t.isBlock() {
			all = append(all, t.spelled(spell, "(?i:"+t.shape+")"))
		}
	}
	shape := run(base64Class, len(encode(t.first)))
	if strings.HasPrefix(t.first, pemStart) {
		shape = encode(pemStart[:9]) + base64Class + "+"
	}
	encoded := t.spelled(encode, shape)
	encoded.encoded = true
	return append(all, encoded)
}

func (t *token) spelled(spell func(string) string, shape string) *token {
	return &token{first: spell(t.first), second: spell(t.second), shape: shape, plain: t, spell: spell, family: t.family}
}

// nameToken returns the token for an object's random name, however the chart made that.
func nameToken(first, second string) *token {
	name := &token{first: first, second: second, shape: run(`[a-z0-9.-]`, len(first)), family: &family{renewed: true}}
	name.plain = name
	return name
}

const (
	// distinctLength is that of a string which is not met by chance.
	distinctLength = 8

	base64Class = `[A-Za-z0-9+/=]`
	pemStart    = "-----BEGIN "
	bcryptShape = `\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}`
)

func shapeOf(function, text string) string {
	if label, is := strings.CutPrefix(text, pemStart); is {
		label, _, _ = strings.Cut(label, "-")
		return pemStart + label + `-----\n[^-]+-----END ` + label + `-----\n`
	}
	switch function {
	case "randAlphaNum":
		return run(`[A-Za-z0-9]`, len(text))
	case "randAlpha":
		return run(`[A-Za-z]`, len(text))
	case "randNumeric":
		return run(`[0-9]`, len(text))
	case "randInt":
		return `-?[0-9]+`
	case "randBytes":
		return run(base64Class, len(text))
	case "encryptAES":
		return base64Class + `{44,}`
	case "uuidv4":
		return `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	case "bcrypt":
		return bcryptShape
	}
	return run(`[ -~]`, len(text))
}

func run(class string, length int) string {
	const maxRepeat = 1000 // of package regexp
	if length > maxRepeat {
		return class + "+"
	}
	return fmt.Sprintf("%s{%d}", class, length)
}

// lengthAt returns how much of the text's start has the token's shape.
func (t *token) lengthAt(text string) int {
	if t.inner != nil && t.innerTexts(encodedWord(text)) != nil {
		// Its length changes with its constants.
		return len(encodedWord(text))
	}
	if t.compiled == nil {
		t.compiled = regexp.MustCompile(`^(?:` + t.shape + `)`)
	}
	return len(t.compiled.FindString(text))
}

func (t *token) isBlock() bool { return strings.Contains(t.first, "\n") }

// hashesConstants reports whether the string can be made again from what the chart states.
func (t *token) hashesConstants() bool {
	return t.plain.fits != nil || t.inner != nil && t.inner.hashesConstants()
}

func (p *pattern) hashesConstants() bool {
	return !slices.ContainsFunc(p.tokens, func(t *token) bool { return !t.hashesConstants() })
}

// hashesNamedPassword reports whether the string can be made again from a password that a field has.
func (t *token) hashesNamedPassword() bool { return t.plain.password != nil && t.plain.password.named }

// isStale reports whether an old text of the token must give way to the fresh one.
func (t *token) isStale(old string) bool {
	for i, text := range t.innerTexts(old) {
		if t.inner.tokens[i].isStale(text) {
			return true
		}
	}
	if isRenewed(t) || t.plain.fits == nil {
		return isRenewed(t)
	}
	return (t.plain == t || t.encoded) && !t.plain.fits(t.decoded(old))
}

// decoded returns a text of the token without its base64, if it has that.
func (t *token) decoded(text string) string {
	if decoded, err := base64.StdEncoding.DecodeString(text); t.encoded && err == nil {
		return string(decoded)
	}
	return text
}

// learn notes the token's text on the cluster for the fields that don't have one. The first text wins.
func (t *token) learn(old string) {
	if decoded, err := base64.StdEncoding.DecodeString(old); t.encoded && err == nil {
		t.plain.learn(string(decoded))
	}
	if t.kept == "" {
		t.kept = old
	}
}

// known returns the token's text on the cluster, or "".
func (t *token) known() string {
	if t.kept == "" && t.plain.kept != "" {
		return t.spell(t.plain.kept)
	}
	return t.kept
}

// fresh returns the text for a token that has no old one.
func (t *token) fresh() string {
	switch {
	case t.plain.redrawn == "":
		return t.first
	case t.plain == t:
		return t.redrawn
	}
	return t.spell(t.plain.redrawn)
}

// within returns the tokens that two renders of a field contain, the longest first.
func within(tokens []*token, first, second string) []*token {
	var found []*token
	for _, t := range tokens {
		if t.first != t.second && strings.Contains(first, t.first) && strings.Contains(second, t.second) {
			found = append(found, t)
		}
	}
	slices.SortStableFunc(found, func(a, b *token) int { return len(b.first) - len(a.first) })
	return found
}
