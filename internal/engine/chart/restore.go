package chart

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
)

// Restore returns an earlier expansion with what later renders have generated in its Secrets. It needs no chart, and
// fails if the expansion would bring back a value that has been replaced.
func Restore(request engine.Restore, lookup LookupFunc) (*bundle.Expansion, error) {
	objects, err := objectsOf(request.Earlier)
	if err != nil {
		return nil, err
	}
	h := &history{
		cluster:  &cluster{lookup: lookup, answers: map[engine.Lookup]engine.Answer{}},
		previous: sync.OnceValue(func() storedObjects { return unpack(request.Previous) }),
	}
	for _, o := range objects {
		if !o.isSecret() {
			continue
		}
		p, err := h.pastOf(o, false)
		if err != nil {
			return nil, err
		}
		if err := o.catchUp(p); err != nil {
			return nil, err
		}
	}
	packed, err := pack(objects)
	if err != nil {
		return nil, err
	}
	restored := *request.Earlier
	restored.Gzip, restored.Marks = packed.Gzip, packed.Marks
	return &restored, nil
}

// replacedSince returns the generated strings of a stored Secret in whose place the cluster has had other text since.
func (o *object) replacedSince(p past) (lost []placedString) {
	had, data, live, dropped := past{previous: o.fields}.oldStrings(), o.secretData(), p.latest().secretData(), p.droppedStrings()
	for key, all := range had.live {
		since := newEdit(data[key], live[key])
		for _, s := range all {
			if isUnset(live[key]) || s.indexIn(live[key]) >= 0 {
				continue
			}
			// A guessed string may be a constant, which is never listed as dropped.
			isDropped := had.guessed[key] || slices.ContainsFunc(dropped, func(other placedString) bool { return other.Text == s.Text })
			// The rest of its line may have changed in the same revision.
			s.After = strings.ToValidUTF8(s.After[:min(len(s.After), 1)], "")
			if !isDropped || since.replaces(s) {
				lost = append(lost, s)
			}
		}
	}
	return lost
}

// catchUp adds to a stored Secret what has been generated since it was rendered.
func (o *object) catchUp(p past) error {
	if p.latest() == nil {
		return nil
	}
	own, outdated := o.generatedKeys(), o.replacedSince(p)
	o.spans = o.recordedSpans()
	delete(o.table("data"), v1alpha1.DroppedStringsKey)
	delete(o.table("metadata", "annotations"), v1alpha1.GeneratedSpansKey)
	delete(o.spans, v1alpha1.DroppedStringsKey)
	o.carryOver(p.latest())
	replaced := slices.DeleteFunc(o.keepDropped(p), func(s placedString) bool { return !slices.Contains(own, s.Key) })
	// A salted hash changes with a stated password, and a certificate with its names. Those go back with the values.
	isHash, data, live := regexp.MustCompile(bcryptShape).MatchString, o.secretData(), p.latest().secretData()
	if slices.ContainsFunc(replaced, func(s placedString) bool { return !isHash(s.Text) && !haveSameKey(s.Text, data[s.Key]) }) ||
		p.latest().regenerated() > o.regenerated() {
		return fmt.Errorf("a Secret of %s has newer generated values than the stored revision", o.marks.Template)
	}
	if slices.ContainsFunc(outdated, func(s placedString) bool { return !isHash(s.Text) && !haveSameKey(s.Text, live[s.Key]) }) {
		return fmt.Errorf("a Secret of %s has newer values in place of those that the stored revision generated", o.marks.Template)
	}
	o.recordSpans()
	generated := slices.DeleteFunc(sortedKeys(o.secretData()), func(key string) bool {
		return !slices.Contains(own, key) && !coversKey(o.marks.Random, key) && len(o.spans[key]) == 0
	})
	if len(generated) > 0 {
		o.set(strings.Join(generated, ","), "metadata", "annotations", v1alpha1.GeneratedKeysKey)
	}
	return nil
}
