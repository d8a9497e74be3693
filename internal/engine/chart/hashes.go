package chart

import (
	"errors"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// origin says what a string is made from.
type origin struct {
	// known says that every random string in it is kept, or is about to be written for the first time.
	known bool
	// kept and constants say that it has one of those.
	kept, constants bool
}

// oldHash is a field's old text of a token that is made from known strings.
type oldHash struct {
	field *randomField
	index int
	origin
}

// newStrings returns the strings that no field had, and that one is about to get. supersedeHashes deals with renewed ones.
func newStrings(fields []*randomField) map[*token]bool {
	found := map[*token]bool{}
	var add func(t *token)
	add = func(t *token) {
		if t.known() == "" && !isRenewed(t) {
			found[t.plain] = true
		}
		if t.inner != nil {
			for _, inner := range t.inner.tokens {
				add(inner)
			}
		}
	}
	for _, f := range fields {
		for i, text := range f.located {
			if text == "" && f.restIsNew {
				add(f.pattern.tokens[i])
			}
		}
	}
	return found
}

// origins relies on each token coming after its sources.
func (d *derivedTokens) origins(isNew map[*token]bool) map[*token]origin {
	origins := map[*token]origin{}
	for _, t := range d.exact {
		kept := t.plain.replayable && t.plain.kept != ""
		o := origin{known: kept, kept: kept}
		if t.input != nil {
			o = origin{known: true, constants: strings.Join(t.input.constants, "") != ""}
			for _, source := range t.input.tokens {
				from := origins[source]
				o = origin{o.known && from.known, o.kept || from.kept, o.constants || from.constants}
			}
		}
		o.known = o.known || isNew[t.plain]
		origins[t] = o
	}
	return origins
}

// holdsChecksum reports whether the field is an annotation, a label or part of a selector. A new hash there would only restart pods.
func (f *randomField) holdsChecksum() bool {
	table := strings.ToLower(f.pointer[:strings.LastIndex(f.pointer, "/")])
	return strings.HasSuffix(table, "annotations") || strings.HasSuffix(table, "labels") || strings.HasSuffix(table, "selector") ||
		strings.Contains(table, "/matchexpressions/")
}

// oldHashes returns those in the work's own objects, except checksums. Only the salted ones can be checked without another render.
func (d *derivedTokens) oldHashes(fields []*randomField) (salted, others []oldHash) {
	origins := d.origins(newStrings(fields))
	for _, f := range fields {
		for i, text := range f.located {
			switch t := f.pattern.tokens[i]; {
			case text == "" || f.foreign || f.holdsChecksum():
			case origins[t.plain.password].known:
				salted = append(salted, oldHash{f, i, origins[t.plain.password]})
			case t.input != nil && origins[t].known:
				others = append(others, oldHash{f, i, origins[t]})
			}
		}
	}
	return salted, others
}

// isOfOtherText is false in doubt.
func (h oldHash) isOfOtherText() bool {
	t, old := h.field.pattern.tokens[h.index], h.field.located[h.index]
	switch {
	case t.lengthAt(old) != len(old):
		return false
	case !h.kept:
		return true
	case t.plain.password != nil:
		return errors.Is(compareBcrypt(t.decoded(old), t.plain.password.kept), bcrypt.ErrMismatchedHashAndPassword)
	}
	return t.redrawn != "" && t.redrawn != old
}

// settle replaces a hash of other text only outside a Secret, and only if it has no constants. Any other may serve as a key.
func (h oldHash) settle() {
	switch f := h.field; {
	case !h.isOfOtherText():
	case h.constants || f.object.isSecret():
		f.hashesOtherText = true
	default:
		t := f.pattern.tokens[h.index]
		// The next render would otherwise be given the old hash.
		t.plain.kept = ""
		f.superseded = append(f.superseded, t)
		f.discard(h.index)
	}
}

// compareBcrypt refuses a cost above sprig's, which is somebody else's hash and could take hours to check.
func compareBcrypt(hash, password string) error {
	if cost, err := bcrypt.Cost([]byte(hash)); err == nil && cost > bcrypt.DefaultCost {
		return bcrypt.InvalidCostError(cost)
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password))
}
